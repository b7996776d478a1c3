"""RUN --mount, and what else a step's command is given."""

import base64
import secrets

import pytest

from harness import refused, temporary_daemon
from harness.builds import attempt, build
from harness.images import file, symlink

TOKEN, KEY = secrets.token_hex(20), secrets.token_hex(20)
DOCKERFILE = r"""
FROM tiny AS tools
USER root
RUN mkdir /out && echo staged >/out/tool && ln -s gone/away /var/dangling && \
    stat -c %y /home/user >/tmp/time && touch /tmp/before && find / -xdev | sort >/tmp/before

FROM tools
RUN --mount=target=/src \
    --mount=type=cache,target=/src/inner/cache,uid=1000,mode=0700 \
    --mount=type=bind,source=data/one,target=/var/dangling/one \
    --mount=type=bind,source=data,target=/home/user/a/b,rw \
    --mount=from=tools,source=/out,target=/usr/local \
    --mount=from=tiny,target=/image \
    --mount=type=tmpfs,target=/scratch,size=1m \
    --mount=type=secret,id=key,uid=1000 \
    --mount=type=secret,id=token,env=TOKEN \
    --mount=type=secret,id=absent \
    --mount=type=ssh <<'END'
echo "context: $(cat /src/data/one /var/gone/away/one)"
touch /src/new 2>/dev/null || echo "read-only: yes"
echo changed >/home/user/a/b/one && echo "discarded: $(cat /src/data/one)"
echo "stage: $(cat /usr/local/tool)"
echo "image: $(ls /image/bin/sh)"
echo "tmpfs: $(df -k /scratch | awk 'END {print $1, $2}')"
echo "cache: $(stat -c '%u %a' /src/inner/cache) $(ls /src/inner/cache)"
echo "secrets: $(stat -c '%n %u %a %s' /run/secrets/*) ${#TOKEN}"
echo "printed: $TOKEN $(cat /run/secrets/key)"
echo "devices: $(stat -fc %T /dev/shm /dev/pts /dev/mqueue /sys/fs/cgroup /proc/sys | xargs)"
echo "node: $(mknod /dev/another c 1 3 && echo made)"
touch /scratch/file /src/inner/cache/first
END
RUN find / -xdev | sort >/dev/shm/after && diff /dev/shm/after /tmp/before && \
    stat -c %y /home/user | diff - /tmp/time && \
    echo "left: nothing${TOKEN-}"
ENTRYPOINT ["sh", "-c", "echo $PWD $*; exit 3", "name"]
CMD ["by", "default"]
"""
CACHED = "FROM tiny\nRUN --mount=type=cache,id=/src/inner/cache,target=/c,uid=1000,mode=700 {}"


@pytest.fixture(scope="module")
def daemon():
    settings = {"max_template_size": "32M", "build_memory": "256M"}
    with temporary_daemon(listen="127.0.0.1:0", **settings) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "data").mkdir()
    (project / "data/one").write_text("1")
    (project / "Dockerfile").write_text(DOCKERFILE)
    return project


@pytest.fixture(scope="module")
def build_project(daemon, project, tmp_path_factory):
    key = tmp_path_factory.mktemp("keys") / "key"
    key.write_bytes(KEY.encode() + b"\n\0")

    def build_project(token):
        result = daemon.cli(
            *("template", "build", "app", project, "--cpus", 1, "--memory", "128M"),
            *("--secret", f"id=key,src={key}", "--secret", "id=token,env=MY_TOKEN"),
            env={**daemon.cli.env, "MY_TOKEN": token},
        )
        assert result.status == 0, result.stderr
        return result.stderr

    return build_project


@pytest.fixture(scope="module")
def log(build_project):
    return build_project(TOKEN)


@pytest.mark.parametrize(
    "line",
    [
        "context: 11",
        "read-only: yes",
        "discarded: 1",
        "stage: staged",
        "image: /image/bin/sh",
        "tmpfs: none 1024",
        "cache: 1000 700 ",
        "secrets: /run/secrets/key 1000 400 42 40",
        "printed: *** ***",
        "node: made",
    ],
)
def test_a_command_sees_its_mounts(log, line):
    assert f"  | {line}" in log.splitlines(), log


def test_a_command_has_the_file_systems_of_a_container(log):
    assert log.count("devices: tmpfs devpts ") == 1 and "No such file" not in log, log


def test_mounts_leave_no_file_mount_point_or_new_time(log):
    assert "  | left: nothing" in log.splitlines(), log


def test_a_secret_reaches_no_file_of_the_host(daemon, log):
    hidden = [text.encode() for text in (TOKEN, KEY)]
    hidden += [base64.b64encode(text[:39]) for text in hidden]
    build_id = daemon.api.get("/builds")[0]["id"]
    texts = [log.encode(), daemon.log.encode(), daemon.api.download(f"/builds/{build_id}/log")]
    for text in texts + [path.read_bytes() for path in small_files(daemon)]:
        assert not any(secret in text for secret in hidden)


def small_files(daemon):
    """All but the sparse disks, and the images that the host came with."""
    paths = [path for path in daemon.state_dir.rglob("*") if path.is_file()]
    return [path for path in paths if path.stat().st_size <= 128 << 20]


def test_another_value_of_a_secret_rebuilds_nothing(daemon, build_project, log):
    version = daemon.api.get("/templates/app")["version"]
    assert "  |" not in build_project("another")
    assert daemon.api.get("/templates/app")["version"] == version


def test_without_a_command_the_entrypoint_gets_cmd_in_the_root(daemon, log):
    result = daemon.cli("run", "-t", "app")
    assert (result.status, result.text) == (3, "/ by default")


@pytest.mark.slow
def test_the_entrypoint_takes_other_arguments_only_when_asked(daemon, log):
    result = daemon.cli("run", "-t", "app", "-w", "/tmp", "--with-entrypoint", "--", "-x", "y")
    assert (result.status, result.text) == (3, "/tmp -x y")
    assert daemon.cli.ok("run", "-t", "app", "--", "pwd") == "/root"
    assert "tiny has no ENTRYPOINT or CMD" in daemon.cli("run", "-t", "tiny").stderr
    assert "too few arguments" in daemon.cli("run").stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "status", "output"),
    [
        ("ENV A=b", 3, "/ by default"),
        ("WORKDIR /tmp\nCMD other", 3, "/tmp /bin/sh -c other"),
        ('ENTRYPOINT ["echo", "alone"]', 0, "alone"),
        ('CMD ["ignored"]\nENTRYPOINT echo $PWD', 0, "/"),
        ('ENTRYPOINT [""]\nCMD echo $((6 * 7))', 0, "42"),
    ],
)
def test_entrypoint_and_cmd_are_inherited_by_dockers_rules(daemon, log, settings, status, output):
    build(daemon.api, "child", f"FROM app\n{settings}")
    result = daemon.cli("run", "-t", "child")
    assert (result.status, result.text) == (status, output)


@pytest.mark.slow
def test_a_cache_lasts_through_failures_and_restarts_until_it_is_pruned(daemon, log):
    def listing(command, **members):
        return attempt(daemon.api, "x", CACHED.format(f"ls /c; {command}; false"), **members).output

    assert listing("mv /c/first /c/second") == ["first"]
    daemon.restart()
    assert listing("stat -c '%u %a' /c") == ["second", "1000 700"]
    assert listing("touch /c/third", no_cache=True) == []
    assert listing("true") == ["third"]
    daemon.cli.ok("template", "prune")
    assert listing("true") == []


@pytest.mark.slow
def test_a_cache_is_one_tenants_and_counts_in_its_storage(daemon):
    def stored(name):
        return daemon.api.get(f"/tenants/{name}")["usage"]["stored_mb"]

    fill = CACHED.format("ls /c; head -c 3145728 /dev/urandom >/c/$(date +%s%N); false")
    ann, bob = daemon.tenant("ann"), daemon.tenant("bob", stored_mb=1)
    assert attempt(ann, "x", fill).output == []
    assert stored("ann") in (3, 4)

    over_quota = attempt(bob, "x", fill)
    assert over_quota.output == [] and stored("bob") == 0
    assert "is not kept: the tenant's quota" in over_quota.lines[-2]["text"]

    daemon.api.delete("/tenants/ann")
    daemon.tenant("ann")
    assert stored("ann") == 0


@pytest.mark.slow
def test_a_cache_may_begin_with_a_stages_files(daemon):
    mount = "RUN --mount=type=cache,from=first,source=/home/user,target=/c"
    dockerfile = f"FROM tiny AS first\nRUN touch ~/given\nFROM tiny\n{mount} touch /c/added\n"
    assert attempt(daemon.api, "x", f"{dockerfile}RUN false").error
    outcome = attempt(daemon.api, "x", f"{dockerfile}{mount} stat -c %U /c; ls /c; false")
    assert outcome.output == ["user", "added", "given"]


@pytest.mark.slow
def test_a_step_runs_again_when_a_file_that_it_binds_changes(daemon):
    dockerfile = "FROM tiny\nRUN --mount=source=link,target=/in cat /in/*"

    def output(bound, other):
        context = file("d/bound", bound), file("other", other), symlink("link", "/d")
        return build(daemon.api, "x", dockerfile, *context).output

    assert [output("a", "a"), output("a", "b"), output("b", "b")] == [["a"], [], ["b"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("source=missing,target=/m", "there is no missing in the context"),
        ("source=one,target=/etc", "cannot mount /etc: Is a directory"),
        ("type=secret,id=key,required", "the secret key is required"),
        ("type=secret,id=zero,env=ZERO", "the secret zero has a zero byte"),
    ],
)
def test_a_mount_that_cannot_be_made_is_named(daemon, options, cause):
    dockerfile = f"FROM tiny\nRUN --mount={options} true"
    outcome = attempt(daemon.api, "x", dockerfile, file("one"), secret_values={"zero": "AA=="})
    assert outcome.error["message"].startswith(f"line 2: {cause}")


def test_a_secret_that_is_not_in_base64_is_refused(daemon):
    with refused(400, "invalid", "the secret key is not in base64"):
        attempt(daemon.api, "x", "FROM tiny", secret_values={"key": "plain text"})
