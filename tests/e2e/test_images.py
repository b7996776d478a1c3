"""Container images become templates."""

import gzip
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from harness import images, refused, temporary_daemon
from harness.builds import attempt, build, upload
from harness.images import Image, Platforms, directory, file, hard_link, symlink, tar
from harness.registry import PASSWORD, USERNAME, temporary_registry

MIB = 1024 * 1024
READS_ANY_FILE = {"security.capability": "\x01\x00\x00\x02\x02" + "\x00" * 15}

EARLIER = tar(
    file("gone/file"),
    file("kept/removed"),
    file("kept/stays", "stays"),
    file("opaque/old"),
    file("opaque/sub/old"),
    file("was-directory/file"),
    file("was-file"),
    symlink("was-link", "kept"),
    file("linked", "linked"),
)
LATER = tar(
    file(".wh.gone"),
    file("kept/.wh.removed"),
    file("opaque/sub/new"),
    file("opaque/.wh..wh..opq"),
    file("same-layer"),
    file(".wh.same-layer"),
    file("was-directory", "now a file"),
    directory("was-file"),
    directory("was-link"),
    hard_link("second-name", "linked"),
    file("bin/through-a-link", "#!/bin/sh\necho through\n", mode=0o755),
    file("owned", uid=1001, gid=50, mode=0o6750),
    file("capable/cat", images.BUSYBOX.read_bytes(), mode=0o755, xattrs=READS_ANY_FILE),
    file("private", "seen", mode=0o600),
    file("grüße/" + "long" * 40, "far"),
    file("../../outside", "inside"),
    file("fifo", type=tarfile.FIFOTYPE),
    directory("run/server/sockets", uid=1001, gid=50, mode=0o2775),
    directory("home/app", uid=1001, gid=1002, mode=0o700),
)
CONFIG = {
    "User": "app",
    "Env": ["PATH=/bin", "GREETING=a=b c"],
    "WorkingDir": "/kept",
    "Entrypoint": ["sh", "-c"],
    "Cmd": ["true"],
    "ExposedPorts": {"80/tcp": {}},
    "Labels": {"maker": "test", "hutch.run.awk": "awk -f"},
}


@pytest.fixture(scope="module")
def daemon():
    settings = {"max_template_size": "32M", "build_memory": "256M", "allow_private": "127.0.0.1"}
    with temporary_daemon(listen="127.0.0.1:0", **settings) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def registry():
    with temporary_registry(private=True) as registry:
        yield registry


@pytest.fixture(scope="module")
def layered():
    return Image([images.busybox_layer(), EARLIER, LATER], CONFIG, ("gzip", "none", "zstd"))


@pytest.fixture(scope="module")
def pushed(registry, layered):
    return registry.push("team/layered:v1", Platforms([Image([], architecture="arm64"), layered]))


@pytest.fixture(scope="module")
def imported(daemon, pushed):
    return build(daemon.api, "layered", image=pushed, username=USERNAME, password=PASSWORD)


@pytest.fixture(scope="module")
def box(daemon, imported):
    sandbox = daemon.create(template="layered", timeout_ms=3_600_000)
    yield sandbox
    sandbox.remove()


def import_archive(api, name, archive, **members):
    return attempt(api, name, image_archive=upload(api, archive), **members)


def layout_of(*layers, **options):
    return images.archive_of(images.layout_files(image=Image(list(layers), **options)))


def test_whiteouts_hide_what_earlier_layers_brought_and_nothing_else(box):
    found = box.run("cd /; find gone kept opaque same-layer 2>/dev/null | sort").split()
    assert found == ["kept", "kept/stays", "opaque", "opaque/sub", "opaque/sub/new", "same-layer"]
    assert box.run("find / -xdev -name '.wh.*'", user="root") == ""


def test_a_later_layer_changes_the_kind_of_a_path_and_writes_through_symlinks(box):
    kinds = box.run("stat -c %F /was-directory /was-file /was-link /bin /fifo").splitlines()
    assert kinds == ["regular file", "directory", "directory", "symbolic link", "fifo"]
    assert box.run("/usr/bin/through-a-link; cat /outside") == "through\ninside"


def test_owners_modes_times_links_names_and_attributes_are_kept(box):
    assert box.run("stat -c '%u %g %a %Y' /owned") == f"1001 50 6750 {images.MTIME}"
    first, second = box.run("stat -c '%i %h' /linked /second-name").splitlines()
    assert first == second and first.endswith(" 2")
    assert box.read("/grüße/" + "long" * 40) == b"far"
    assert box.run("cat /private || /capable/cat /private /private") == "seenseen"


def test_the_directories_of_an_image_beneath_run_are_there(box):
    assert box.run("stat -c '%u %g %a' /run/server/sockets") == "1001 50 2775"


def test_the_configuration_of_the_image_is_that_of_the_template(daemon, box):
    assert box.run('id -un; pwd; echo "$GREETING"') == "app\n/kept\na=b c"
    template = daemon.api.get("/templates/layered")
    assert (template["entrypoint"], template["cmd"]) == (["sh", "-c"], ["true"])
    assert (template["ports"], template["labels"]["maker"]) == (["80/tcp"], "test")
    assert template["files"][".awk"] == ["awk", "-f"]


def test_importing_an_unchanged_image_again_needs_no_guest(daemon, pushed, imported):
    before = daemon.api.get("/sandboxes", all=True)
    again = build(daemon.api, "layered", image=pushed, username=USERNAME, password=PASSWORD)
    assert again.version == imported.version
    assert len(daemon.api.get("/sandboxes", all=True)) == len(before)


def test_a_tenant_gets_a_private_image_neither_from_the_cache_nor_by_a_wrong_password(
    daemon, pushed, imported
):
    tenant = daemon.tenant("stranger")
    assert attempt(tenant, "mine", f"FROM {pushed}").error["code"] == "denied"
    wrong = attempt(tenant, "mine", image=pushed, username=USERNAME, password="guess").error
    assert "refuses access" in wrong["message"]


def test_an_archive_of_docker_without_a_shell_runs(daemon, tmp_path):
    image = Image([tar(file("echo", images.BUSYBOX.read_bytes(), mode=0o755))], {"User": "65532"})
    saved = gzip.compress(images.docker_archive(image, tmp_path), 1)
    assert import_archive(daemon.api, "bare", saved).version
    sandbox = daemon.create(template="bare")
    assert sandbox.run(["/echo", "hello"]) == "hello"
    sandbox.remove()


def damaged():
    files = images.layout_files(image=Image([tar(file("a", "sound"))], compressions=("none",)))
    return images.archive_of({k: v.replace(b"sound", b"found") for k, v in files.items()})


def two_images():
    return images.archive_of(images.layout_files(one=Image([]), two=Image([])))


def cut_short():
    return layout_of(tar(file("a", bytes(9999)))[:5000])


BAD_ARCHIVES = {
    "bytes": (lambda: layout_of(tar(file("zeros", bytes(33 * MIB)))), "too_large", "32 MiB"),
    "damaged": (damaged, "invalid", "does not match its digest"),
    "no image": (lambda: tar(file("hello")), "invalid", "neither an OCI layout"),
}
RARER_ARCHIVES = {
    "files": (lambda: layout_of(tar(*map(file, map(str, range(4097))))), "too_large", "4096 files"),
    "no tar": (lambda: b"hello" * 200, "invalid", "not a valid tar archive"),
    "cut short": (cut_short, "invalid", "not a valid tar archive"),
    "two images": (two_images, "invalid", "it has one, two"),
    "arm": (lambda: layout_of(architecture="arm64"), "invalid", "is for linux/arm64"),
}


@pytest.mark.parametrize(
    "case", [*BAD_ARCHIVES, *(pytest.param(k, marks=pytest.mark.slow) for k in RARER_ARCHIVES)]
)
def test_a_bad_archive_is_refused_with_its_fault(daemon, case):
    make, code, words = {**BAD_ARCHIVES, **RARER_ARCHIVES}[case]
    error = import_archive(daemon.api, "bad", make()).error
    assert error["code"] == code and words in error["message"]
    assert list((daemon.state_dir / "builds").iterdir()) == []


def test_an_upload_past_the_limit_is_refused(daemon):
    with refused(413, "too_large", "max-template-size"):
        upload(daemon.api, bytes(33 * MIB))
    assert list((daemon.state_dir / "builds").iterdir()) == []


class Scripted(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, headers, body = self.server.answer(self)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(cleanup):
    """Starts a server on loopback that replies with answer(request)."""

    def start(answer, host="127.0.0.1"):
        server = cleanup.enter_context(ThreadingHTTPServer((host, 0), Scripted))
        server.answer, server.seen, server.address = answer, [], f"{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        cleanup.callback(server.shutdown)
        return server

    return start


def test_no_reference_redirect_token_server_or_url_reaches_a_forbidden_address(daemon, serve):
    forbidden = serve(lambda _: (200, {}, b"{}"), "127.0.0.2")
    url = f"http://{forbidden.address}/x"
    redirecting = serve(lambda _: (307, {"Location": url}, b""))
    challenging = serve(lambda _: (401, {"WWW-Authenticate": f'Bearer realm="{url}"'}, b""))
    tenant = daemon.tenant("curious")
    outcomes = [
        *(
            attempt(tenant, "x", image=f"{s.address}/x")
            for s in (forbidden, redirecting, challenging)
        ),
        attempt(tenant, "x", f"FROM scratch\nADD {url} /", allow=["internet"]),
    ]
    assert [outcome.error["code"] for outcome in outcomes] == ["denied"] * 4
    assert redirecting.seen and challenging.seen and not forbidden.seen


def test_a_redirect_cannot_name_a_file_of_the_host(daemon, serve):
    server = serve(lambda _: (302, {"Location": "file:///etc/hostname"}, b""))
    dockerfile = f"FROM scratch\nADD http://{server.address}/x /"
    error = attempt(daemon.api, "x", dockerfile, allow=["internet"]).error
    assert "not an HTTP or HTTPS address" in error["message"]


def test_the_password_of_a_stage_that_is_skipped_goes_to_no_other_registry(daemon, serve):
    other = serve(lambda _: (401, {"WWW-Authenticate": 'Basic realm="other"'}, b""))
    dockerfile = f"FROM 127.0.0.1:1/private AS unneeded\nFROM {other.address}/x"
    assert attempt(daemon.api, "x", dockerfile, username="u", password="p").error
    assert {authorization for _, authorization in other.seen} == {None}


@pytest.mark.slow
def test_downloads_count_together_against_their_tenant_until_the_build_ends(daemon, serve):
    server = serve(lambda _: (200, {}, bytes(30 * MIB)))
    urls = " ".join(f"http://{server.address}/{number}" for number in range(9))
    error = attempt(daemon.api, "x", f"FROM scratch\nADD {urls} /", allow=["internet"]).error
    assert (error["code"], len(server.seen)) == ("quota_exceeded", 5)
    assert upload(daemon.api, tar())


def test_a_token_goes_to_the_registry_alone_and_what_it_sends_is_checked(daemon, serve):
    blobs = {}
    manifest = blobs[Image([]).store(blobs)["digest"]]
    store = serve(lambda _: (200, {}, b"something else"))
    tokens = serve(lambda _: (200, {}, b'{"token": "secret"}'))

    def answer(request):
        if request.headers["Authorization"] != "Bearer secret":
            challenge = f'Bearer realm="http://{tokens.address}/token",service="the registry"'
            return 401, {"WWW-Authenticate": challenge}, b"who are you?"
        if "/manifests/" in request.path:
            return 200, {}, manifest
        return 307, {"Location": f"http://{store.address}/blob"}, b""

    reference = f"{serve(answer).address}/a/b"
    error = attempt(daemon.api, "x", image=reference, username="u", password="p").error
    assert "has another digest" in error["message"]
    assert tokens.seen == [
        ("/token?scope=repository:a/b:pull&service=the%20registry", "Basic dTpw")
    ]
    assert store.seen == [("/blob", None)]


@pytest.mark.slow
def test_a_client_supplies_an_image_once(daemon, layered):
    api, order = daemon.api, {"template": "x", "dockerfile": "FROM in/use", "client_pulls": True}
    archive = upload(api, images.archive_of(images.layout_files(image=layered)))
    with api.open("POST", "/builds", order) as response:
        lines = map(json.loads, response)
        route = f"/builds/{next(lines)['id']}/images"
        assert next(line for line in lines if line["type"] == "pull")["reference"] == "in/use"
        with refused(409, "conflict"):
            api.post(route, {"reference": "another", "archive": archive})
        api.post(route, {"reference": "in/use", "archive": archive})
        assert list(lines)[-1]["type"] == "done"
    assert build(api, **order).cached == [1]
