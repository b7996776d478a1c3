"""The build engine: what steps do to files, the cache, and what a build leaves behind."""

import gzip
import json

import pytest

from harness import refused, temporary_daemon, wait_until
from harness.builds import attempt, build, upload
from harness.images import directory, file, hard_link, symlink, tar

CONTEXT = (
    file("one.txt", "one"),
    file("two.txt", "two"),
    file("[id].js", "brackets"),
    file("tree/grüße", "deep", mode=0o640, uid=77),
    file("tree/.hidden"),
    hard_link("tree/twin", "tree/grüße"),
    symlink("tree/link", "../one.txt"),
    directory("tree/empty"),
    symlink("absolute", "/two.txt"),
    file("tools/bin/tool", "#!/bin/sh\necho tool\n", mode=0o755),
    file("bundle.tgz", gzip.compress(tar(file("in/bundle", "unpacked", uid=9)), mtime=0)),
)
DOCKERFILE = """\
FROM tiny AS maker
USER root
RUN mkdir /out && echo made >/out/made && chown 5:6 /out/made

FROM tiny
USER root
COPY *.txt [id].js absolute tree /copied/
COPY --chown=user --chmod=604 one.txt /new/parents/renamed
ADD bundle.tgz tools /
COPY --from=maker /out /from-stage
RUN <<END
#!/bin/sh -e
rm /usr/bin/vi
mv /var/log /var/moved
rm -r /usr/local && mkdir /usr/local
sleep 1000 &
mount -t tmpfs none /mnt || echo cannot mount
END
USER user
WORKDIR /home/user/app
ARG WHO=nobody
RUN echo "$WHO $(id -un) $HOME $PWD" | tee said
"""


@pytest.fixture(scope="module")
def daemon():
    settings = {"max_template_size": "32M", "build_memory": "256M"}
    with temporary_daemon(listen="127.0.0.1:0", **settings) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def first(daemon):
    return build(daemon.api, "app", DOCKERFILE, *CONTEXT, args={"WHO": "world"})


@pytest.fixture(scope="module")
def box(daemon, first):
    sandbox = daemon.create(template="app", timeout_ms=3_600_000)
    yield sandbox
    sandbox.remove()


def builders(daemon, **query):
    return [s for s in daemon.api.get("/sandboxes", **query) if s["template"] == "builder"]


def assert_nothing_is_left(daemon, version):
    assert builders(daemon) == []
    assert list((daemon.state_dir / "builds").iterdir()) == []
    daemon.wait_for_machines(len(daemon.sandboxes()))
    assert daemon.api.get("/templates/app")["version"] == version


def test_copy_takes_globs_and_the_contents_of_directories_and_follows_only_named_symlinks(box):
    assert box.run("cd /copied; stat -c '%n %F %u %a %h' * .hidden").splitlines() == [
        "[id].js regular file 0 644 1",
        "absolute regular file 0 644 1",
        "empty directory 0 755 2",
        "grüße regular file 0 640 2",
        "link symbolic link 0 777 1",
        "one.txt regular file 0 644 1",
        "twin regular file 0 640 2",
        "two.txt regular file 0 644 1",
        ".hidden regular empty file 0 644 1",
    ]
    assert box.read("/copied/absolute") == b"two"


def test_copy_sets_owners_and_modes_and_keeps_those_from_a_stage(box):
    found = box.run("stat -c '%u:%g %a' /new/parents /new/parents/renamed /from-stage/made")
    assert found.splitlines() == ["1000:1000 755", "1000:1000 604", "5:6 644"]
    assert not box.succeeds("ls /out")


def test_add_unpacks_an_archive_and_a_directory_goes_through_a_symlink(box):
    assert box.run("cat /in/bundle; stat -c ' %u' /in/bundle") == "unpacked 9"
    assert box.run("/usr/bin/tool; readlink /bin") == "tool\nusr/bin"


def test_what_a_command_removes_and_moves_stays_so(box):
    found = box.run("find /usr/bin/vi /var/log /var/moved /usr/local 2>/dev/null; true")
    assert found.split() == ["/var/moved", "/usr/local"]


def test_changes_are_those_against_all_layers_together(box):
    box.run("rm /copied/two.txt; touch /from-stage/made /usr/bin/vi", user="root")
    changes = {c["path"]: c["change"] for c in box.api.get(f"{box.route}/changes")}
    assert changes == {"/copied/two.txt": "deleted", "/usr/bin/vi": "added"}
    box.run("rm /usr/bin/vi; printf two >/copied/two.txt", user="root")


def test_a_command_has_its_user_directory_and_arguments_and_no_power_over_the_kernel(first, box):
    assert first.output[-2:] == ["cannot mount", "world user /home/user /home/user/app"]
    assert box.run("cat said") == first.output[-1]


def test_an_unchanged_rebuild_needs_no_guest(daemon, first):
    before = builders(daemon, all=True)
    again = build(daemon.api, "app", DOCKERFILE, *CONTEXT, args={"WHO": "world"})
    assert (again.version, again.output) == (first.version, [])
    assert builders(daemon, all=True) == before


def test_only_steps_after_an_edit_are_done_again_whatever_else_the_context_gains(daemon, first):
    check = "RUN test ! -e /usr/bin/vi -a ! -e /usr/local/bin -a -d /var/moved && exit 7"
    edited = DOCKERFILE[: DOCKERFILE.rindex("RUN")] + check
    outcome = attempt(daemon.api, "app", edited, *CONTEXT, file("unrelated"))
    assert outcome.cached == [3, 7, 8, 9, 10, 11, 20]
    assert outcome.error["message"] == "line 22: the command ended with exit status 7"
    assert_nothing_is_left(daemon, first.version)


def test_a_changed_file_is_copied_again_and_a_missing_one_is_named(daemon, first):
    start = DOCKERFILE[: DOCKERFILE.index("COPY --chown")] + "COPY missing /\n"
    outcome = attempt(daemon.api, "app", start, *CONTEXT, file("two.txt", "2"))
    assert outcome.cached == []
    assert outcome.error["message"] == "line 8: there is no missing in the context"


def test_tenants_share_no_step_archive_or_build(daemon, first):
    tenant = daemon.tenant("other")
    digest, identity = upload(daemon.api, tar(*CONTEXT)), first.lines[0]["id"]
    for route in (f"/archives/{digest}", f"/builds/{identity}", f"/builds/{identity}/log"):
        with refused(404, "not_found"):
            tenant.get(route)
    with refused(404, "not_found", "no archive"):
        attempt(tenant, "app", DOCKERFILE, context=digest)
    outcome = attempt(tenant, "app", DOCKERFILE[: DOCKERFILE.index("\n\n")] + "\nRUN false")
    assert outcome.error and outcome.cached == []

    assert tenant.get("/build-cache")["bytes"] > 0
    daemon.api.delete("/tenants/other")
    namesake = daemon.tenant("other")
    assert (namesake.get("/build-cache"), namesake.get("/builds")) == ({"bytes": 0}, [])


def test_the_log_is_read_from_any_offset_after_the_end(daemon, first):
    route = f"/builds/{first.lines[0]['id']}"
    assert daemon.api.get(route)["state"] == "succeeded"
    lines = daemon.api.download(f"{route}/log", offset=3).splitlines()
    assert list(map(json.loads, lines)) == first.lines[4:]


ENDLESS = {"template": "app", "dockerfile": "FROM tiny\nRUN echo waiting; sleep 10000"}


def read_until_waiting(response):
    assert any(json.loads(line).get("text") == "waiting" for line in response)


def start_endless(daemon):
    route = "/builds/" + daemon.api.post("/builds", {**ENDLESS, "detach": True})["id"]
    with daemon.api.open("GET", f"{route}/log", follow=True) as response:
        read_until_waiting(response)
    return route


def test_hanging_up_cancels_a_build(daemon, first):
    with daemon.api.open("POST", "/builds", ENDLESS) as response:
        route = "/builds/" + json.loads(response.readline())["id"]
        read_until_waiting(response)
    error = wait_until(lambda: daemon.api.get(route).get("error"), "the build has ended")
    assert error["code"] == "cancelled"
    assert_nothing_is_left(daemon, first.version)


def test_a_crash_in_a_build_leaves_nothing_behind_and_keeps_the_cache(daemon, first):
    route = start_endless(daemon)
    assert daemon.api.get(route)["state"] == "running" and len(builders(daemon)) == 1
    daemon.kill()
    daemon.start()
    assert_nothing_is_left(daemon, first.version)
    again = build(daemon.api, "app", DOCKERFILE, *CONTEXT, args={"WHO": "world"})
    assert (again.version, again.output) == (first.version, [])


@pytest.mark.slow
@pytest.mark.parametrize("how", ["delete", "stop", "remove the sandbox"])
def test_any_other_interruption_leaves_nothing_behind(daemon, first, how):
    route = start_endless(daemon)
    if how == "delete":
        daemon.api.delete(route)
    elif how == "stop":
        assert daemon.stop() == 0
        daemon.start()
    else:
        daemon.sandbox(builders(daemon)[0]["id"]).remove()
        wait_until(lambda: daemon.api.get(route)["state"] == "failed", "the build has failed")
    assert_nothing_is_left(daemon, first.version)


@pytest.mark.slow
def test_a_build_ends_at_its_limits_of_time_and_size(new_daemon):
    daemon = new_daemon(max_template_size="8M", build_memory="256M")
    sparse = attempt(daemon.api, "x", "FROM tiny\nRUN truncate -s 100G /tmp/sparse").error
    assert sparse["code"] == "too_large"
    daemon.restart(build_timeout="3s")
    assert attempt(daemon.api, **ENDLESS).error["code"] == "timed_out"
    assert builders(daemon) == []


@pytest.mark.slow
def test_scratch_gets_nothing_but_what_its_steps_put_there(daemon):
    dockerfile = """\
FROM scratch AS bare
COPY --from=tiny /usr/bin/busybox /
COPY <<END /note
hello
END
RUN ["/busybox", "sh", "-c", "/busybox cat /note /etc/hosts >/dev/stdout; echo >/dev/null"]
FROM tiny
COPY --from=bare / /bare
RUN ls -A /bare
"""
    output = build(daemon.api, "bare", dockerfile).output
    assert output[0] == "hello" and output[-2:] == ["busybox", "note"]


@pytest.mark.slow
def test_a_template_of_several_layers_is_built_upon_and_one_of_none_boots(daemon, first):
    more = build(daemon.api, "more", "FROM app\nRUN test ! -e /usr/bin/vi && cat /from-stage/made")
    assert more.output == ["made"]
    sandbox = daemon.create(template="more")
    sandbox.run("echo later >>said")
    sandbox.pause()
    sandbox.resume(cold=True)
    assert sandbox.run("cat /from-stage/made; tail -n 1 said") == "made\nlater"
    assert build(daemon.api, "nothing", "FROM scratch").version


@pytest.mark.slow
def test_a_large_base_is_not_sent_to_the_builder(new_daemon):
    daemon = new_daemon(build_memory="256M")
    dockerfile = "FROM base\nRUN sudo touch /made && python3 -c 'print(6 * 7)'"
    outcome = build(daemon.api, "large", dockerfile, description={"warm": []})
    assert outcome.output == ["42"]
    assert all(line.get("total", 0) < 10_000_000 for line in outcome.lines)
    assert daemon.create(template="large").run("ls /made /usr/bin/gcc") == "/made\n/usr/bin/gcc"
    wait_until(
        lambda: "builder" not in [template["name"] for template in daemon.api.get("/templates")],
        "the builder's own version is collected",
    )
