"""env.WORKSPACE and env.SANDBOXES."""

import json

import pytest

from harness import isolate
from harness.api import refused
from harness.wait import wait_until
from harness.worker import Worker
from harness.workspace import Workspace, key_id

# attempt(f) gives the code of the error that f throws.
PRELUDE = """
const { WORKSPACE, SANDBOXES } = env;
const attempt = (f) => f().then(() => "allowed", (e) => e.code ?? e.name);
const tiny = (options) => SANDBOXES.create({ template: "tiny", ...options });
"""


def program(body):
    return f"console.log(JSON.stringify(await (async () => {{ {PRELUDE} {body} }})() ?? null))"


def result(api, body, **options):
    return json.loads(isolate.run(api, program(body), **options).text)


def result_in(sandbox, body):
    return json.loads(isolate.run_in(sandbox, program(body)).text)


def test_an_isolate_reads_lists_writes_and_removes_with_a_version_for_each_change(isolates):
    workspace = Workspace.create(isolates.api, {"old.txt": b"old", "a b+&/é.txt": b"odd"})
    before = workspace.version
    box = isolate.create(isolates.api, workspaces=workspace.mounts)

    seen = result_in(
        box,
        """
        const old = await (await WORKSPACE.read("old.txt")).text();
        const { version } = await WORKSPACE.write("new/text.txt", old + "er");
        await WORKSPACE.write("/workspace/bytes", new Uint8Array([0, 255]));
        await WORKSPACE.write("copy", await WORKSPACE.read("a b+&/é.txt"));
        await WORKSPACE.write("empty", "");
        await WORKSPACE.remove("old.txt");
        return [version, await WORKSPACE.read("old.txt"),
                (await WORKSPACE.list()).map((entry) => entry.path),
                (await WORKSPACE.list("new")).map((entry) => [entry.path, entry.size]),
                await attempt(() => WORKSPACE.write("x", { not: "bytes" }))];
        """,
    )

    assert seen == [
        before + 1,
        None,
        ["a b+&", "bytes", "copy", "empty", "new"],
        [["new/text.txt", 5]],
        "TypeError",
    ]
    assert [workspace.read(path) for path in ("new/text.txt", "bytes", "copy", "empty")] == [
        b"older",
        b"\0\xff",
        b"odd",
        b"",
    ]
    assert workspace.version == before + 5
    assert workspace.log()[0]["sandbox"] == box.id


@pytest.mark.slow
def test_a_file_larger_than_the_isolates_memory_streams_through_it(isolates):
    workspace = Workspace.create(isolates.api)

    size = result(
        isolates.api,
        """
        let left = 160, size = 0;
        await WORKSPACE.write("large", new ReadableStream({
          pull: (out) => (left-- ? out.enqueue(new Uint8Array(1 << 20)) : out.close()),
        }));
        for await (const chunk of (await WORKSPACE.read("large")).body) size += chunk.length;
        return size;
        """,
        workspaces=workspace.mounts,
    )

    assert size == 160 << 20


def test_an_isolate_reaches_only_its_own_workspaces_and_only_as_it_was_given_them(isolates):
    first, second = (Workspace.create(isolates.api, {"name": name}) for name in (b"1", b"2"))
    mounts = [*first.mounts, {"name": second.name, "path": "/data", "read_only": True}]
    attempts = """return [
        await (await WORKSPACE.read("name")).text(),
        await (await WORKSPACE.read("/data/name")).text(),
        await attempt(() => WORKSPACE.write("/data/name", "x")),
        await attempt(() => WORKSPACE.remove("/data/name")),
        await attempt(() => WORKSPACE.write("../name", "x")),
    ];"""

    assert result(isolates.api, attempts, workspaces=mounts) == [
        *("1", "2", "denied", "denied", "invalid")
    ]
    assert "--workspace" in isolate.run(isolates.api, "await env.WORKSPACE.list()").stderr


def test_grants_hold_in_an_isolate(isolates):
    tenant = isolates.tenant("granted", isolates=2)
    workspace = Workspace.create(isolates.api, {"open/a": b"a", "read/b": b"b", "hidden/c": b"c"})
    workspace.grant(tenant, "write", "open/**")
    workspace.grant(tenant, "read", "read/**")

    seen = result(
        tenant,
        """return [
          await attempt(() => WORKSPACE.write("open/a", "x")),
          await attempt(() => WORKSPACE.write("read/b", "x")),
          await WORKSPACE.read("hidden/c"),
          (await WORKSPACE.list()).map((entry) => entry.path),
        ];""",
        workspaces=workspace.mounts,
    )

    assert seen == ["allowed", "denied", None, ["open", "read"]]


def test_an_isolate_drives_a_machine_and_both_see_the_workspace(isolates):
    workspace = Workspace.create(isolates.api)
    box = isolate.create(isolates.api, workspaces=workspace.mounts)

    seen = result_in(
        box,
        f"""
        const machine = await tiny({{ name: "job", workspaces: {json.dumps(workspace.mounts)} }});
        await WORKSPACE.write("in", "from the isolate");
        const ran = await machine.exec("tr a-z A-Z </workspace/in >/workspace/out; exit 3");
        await machine.write("/tmp/a b", "file");
        const running = await machine.stream(["cat", "/tmp/a b"]);
        const streamed = await new Response(running.output).text();
        await machine.pause();
        await (await SANDBOXES.get("job")).resume();
        const [fork] = await machine.fork();
        return {{
          exit: [ran.exit, running.exit],
          texts: [await (await WORKSPACE.read("out")).text(), streamed,
                  await (await fork.read("/tmp/a b")).text()],
          listed: (await SANDBOXES.list()).map((each) => each.id),
          made: [machine.id, fork.id],
        }};
        """,
    )

    assert seen["exit"] == [{"code": 3}, {"code": 0}]
    assert seen["texts"] == ["FROM THE ISOLATE", "file", "file"]
    assert seen["listed"] == seen["made"]
    machine, fork = map(isolates.sandbox, seen["made"])
    assert machine.describe()["controller"] == f"isolate/{box.id}"

    (own,) = machine.fork()
    box.remove()
    wait_until(lambda: machine.state == fork.state == "ended", "the machines end with the isolate")
    assert own.state == "running"


@pytest.mark.parametrize(
    "options",
    [
        {"network": {"allow": ["internet"]}},
        {"network": {"allow": ["own.test"]}},
        {"secrets": ["withheld"]},
        {"workspaces": [{"name": "withheld"}]},
        {"workspaces": [{"name": "read-only"}]},
        {"template": "isolate"},
        {"outbound": {"own.test": "signer"}},
    ],
    ids=json.dumps,
)
def test_a_machine_gets_nothing_that_its_isolate_lacks(isolates, options):
    api = isolates.api
    api.put("/secrets/withheld", {"host": "own.test", "value": "not for this code"})
    for name in {"withheld", "read-only"} - {each["name"] for each in api.get("/workspaces")}:
        api.post("/workspaces", {"name": name})

    outcome = result(
        api,
        f"return attempt(() => tiny({json.dumps(options)}));",
        network={"allow": ["own.test:443"]},
        workspaces=[{"name": "read-only", "read_only": True}],
    )

    assert outcome == "denied"


def test_a_machine_is_under_its_isolates_denials_and_limits(isolates):
    network = {"allow": ["*.a.test"], "deny": ["x.a.test"], "max_connections": 5}
    asked = {"network": {"allow": ["x.a.test"], "max_connections": 9}}

    given = result(
        isolates.api,
        f"return (await (await tiny({json.dumps(asked)})).inspect()).network;",
        network=network,
    )

    assert given == {"allow": ["x.a.test"], "deny": ["x.a.test"], "max_connections": 5}


def test_an_isolate_sees_no_sandbox_that_it_did_not_make(isolates):
    other = isolate.create(isolates.api, name="theirs")

    seen = result(
        isolates.api,
        f"""return [await SANDBOXES.get("theirs"), await SANDBOXES.get("{other.id}"),
                    await SANDBOXES.list(), (await tiny({{ name: "theirs" }})).id];""",
    )

    assert seen[:3] == [None, None, []]
    assert seen[3] != other.id


def test_an_isolates_machines_are_its_tenants_until_its_key_is_revoked(isolates):
    tenant, second_key = (isolates.tenant("front", isolates=1, sandboxes=2) for _ in range(2))
    box = isolate.create(tenant)
    create = "return attempt(() => tiny());"

    assert [result_in(box, create), result_in(box, create)] == ["allowed", "quota_exceeded"]
    assert {each["tenant"] for each in tenant.get("/sandboxes")} == {"front"}

    isolates.api.delete(f"/keys/{key_id(tenant)}")
    box = type(box)(second_key, box.id)
    assert result_in(box, "return attempt(() => SANDBOXES.list());") == "unauthorized"
    with refused(401, "unauthorized"):
        tenant.get("/sandboxes")


def test_an_isolate_cannot_fork_past_its_limit_of_machines(isolates):
    outcome = result(
        isolates.api,
        """const machine = await tiny();
           return [await attempt(() => machine.fork(16)), (await SANDBOXES.list()).length];""",
    )

    assert outcome == ["quota_exceeded", 1]


@pytest.mark.slow
def test_an_isolate_runs_a_cell_in_a_machine(isolates):
    cell = result(
        isolates.api,
        """const machine = await SANDBOXES.create();
           return machine.runCode("print('out'); 6 * 7");""",
    )

    assert (cell["text"], cell["stdout"], cell["outcome"]) == ("42", "out\n", "ok")


def test_a_workers_new_version_cannot_use_a_machine_that_has_more_than_itself(isolates):
    workspace = Workspace.create(isolates.api, {"file": b"private"})
    worker, mock = Worker(isolates.api, "door"), Worker(isolates.api, "mock")
    handler = f"""export default {{ async fetch(request, env) {{ {PRELUDE}
        const [earlier] = await SANDBOXES.list();
        const machine = earlier ?? await tiny({{ workspaces: {json.dumps(workspace.mounts)} }});
        if (request.method === "DELETE") return new Response(await attempt(() => machine.remove()));
        return new Response(await attempt(() => machine.read("/workspace/file")));
    }} }}"""
    mock.deploy("export default { fetch: () => new Response() }")

    def outcome(method="GET", **options):
        site = worker.deploy(handler, **{"workspaces": workspace.mounts, **options})
        return site.send(method, "/").getresponse().read()

    assert outcome() == outcome() == b"allowed"
    assert outcome(workspaces=[]) == b"denied"
    assert outcome(network={"deny": ["a.test"]}) == b"denied"
    assert outcome(network={"max_connections": 1}) == b"denied"
    assert outcome(outbound={"a.test": "mock"}) == b"denied"
    assert outcome("DELETE", workspaces=[]) == b"allowed"
    for each in (worker, mock):
        isolates.api.delete(each.route)


def test_a_machine_has_its_isolates_outbound_workers(isolates):
    mock = Worker(isolates.api, "mock")
    mock.deploy("export default { fetch: () => new Response() }")
    routes = {"A.test:443": "mock"}

    given = result(
        isolates.api, "return (await (await tiny()).inspect()).outbound;", outbound=routes
    )

    assert {host.lower(): worker for host, worker in given.items()} == {"a.test:443": "mock"}
    isolates.api.delete(mock.route)
