"""Sequences of API requests that all succeed. Each scenario removes what it makes.

`call` is a Contract, and `box` the id of a sandbox that has the workspace `shared`.
"""

from functools import partial

from harness import images, wait_until
from harness.stream import Stream

ARCHIVE = images.tar(images.file("packed", "text\n"), images.symlink("link", "packed"))


def host(call, box):
    for name in ("ping", "checkReady", "getDescription", "getStatus", "getMetrics"):
        call(name)


def dashboard(call, box):
    call("createDashboardToken", {"lifetime_ms": 60_000})
    call("revokeDashboardTokens")
    wait_until(lambda: call("listSamples", sandbox=box), "there is a sample")
    assert call("listAllSamples", last=2)[box]


def records(call, box):
    assert call("readEvents", sandbox=box, type="sandbox")
    assert call("readAudit", since="2h")
    assert call("verifyAudit")
    assert call("getUsage", by="sandbox", per="day")


def tenants(call, box):
    call("setTenant", {"sandboxes": 1, "budget_cents": 100}, tenant="demo")
    key = call("createKey", {"tenant": "demo", "label": "laptop"})["id"]
    call("setNetworkCap", {"allow": ["pip"]}, tenant="demo")
    for name in ("listTenants", "listKeys"):
        assert call(name)
    call("revokeKey", key=key)
    for name in ("getTenant", "getNetworkCap", "resetNetworkCap", "removeTenant"):
        call(name, tenant="demo")


def secrets(call, box):
    terms = {"host": "api.test", "basic_user": "me", "methods": ["GET"], "paths": ["/a/*"]}
    call("setSecret", {"value": "words", **terms}, secret="demo")
    assert call("listSecrets")
    call("getSecret", secret="demo")
    call("removeSecret", secret="demo")


def commands(call, box):
    inside = partial(call, sandbox=box)
    inside("runCommand", {"argv": ["uname"]})
    size = {"rows": 24, "cols": 80}
    pid = inside("startProcess", {"argv": ["cat"], "pty": size, "stdin": True, "tag": "t"})["pid"]
    inside("sendInput", b"words\n", pid=pid)
    inside("resizeTerminal", size, pid=pid)
    inside("signalProcess", {"signal": 9}, pid=pid)
    inside("readOutput", pid=pid, follow=True)
    assert inside("listProcesses")

    with call.api.open("GET", f"/sandboxes/{box}/processes/{pid}/output") as reply:
        output = Stream(reply)
        output.finish()
    for event in output.events:
        call.check_value({"$ref": "#/components/schemas/OutputEvent"}, event)


def programs(call, box):
    archive = call("uploadArchive", images.tar(images.file("a.ts", "console.log(1 as number)")))
    for program in (
        {"code": "console.log(1)", "args": ["a"], "sandbox": {"env": {"A": "b"}}},
        {"files": {"a.js": "import './b.js'", "b.js": "console.log(1)"}, "entry": "a.js"},
        {"archive": archive["digest"]},
    ):
        assert call("runProgram", program)["stdout"] == "1\n"
    isolate = call("createSandbox", {"template": "isolate"})["id"]
    call("runProgramInSandbox", {"code": "throw 1", "timeout_ms": 60_000}, sandbox=isolate)
    call("removeSandbox", sandbox=isolate)


def services(call, box):
    inside = partial(call, sandbox=box)
    options = {"name": "demo", "argv": ["sleep", "999"], "restart": "never", "stop_timeout_ms": 9}
    inside("createService", options)
    inside("createService", options)
    assert inside("listServices")
    inside("stopService", {"timeout_ms": 0}, service="demo")
    inside("readServiceLogs", service="demo", tail=1, follow=True)
    for name in ("startService", "restartService", "getService", "removeService"):
        inside(name, service="demo")


def files(call, box):
    inside = partial(call, sandbox=box)
    inside("makeDirectory", path="demo")
    inside("writeFile", b"text", path="demo/a", mode="600")
    inside("moveFile", path="demo/a", to="demo/b")
    inside("writeTree", ARCHIVE, path="demo")
    inside("readFile", path="demo/b")
    for name in ("statFile", "listDirectory", "readTree", "watchDirectory"):
        assert inside(name, path="demo")
    assert inside("listChanges")
    inside("removeFile", path="demo", recursive=True)


def network(call, box):
    inside = partial(call, sandbox=box)
    inside("setNetwork", {"allow": ["api.test"], "max_connections": 9, "bytes_per_second": 4096})
    inside("amendNetwork", {"add": {"deny": ["other.test"]}, "remove": ["api.test"]})
    inside("getNetwork")


def ports(call, box):
    inside = partial(call, sandbox=box)
    inside("exposePort", {"public": True, "host": "localhost"}, port=8000)
    assert inside("listPorts")
    inside("hidePort", port=8000)

    inside("runCommand", {"argv": ["httpd", "-p", "8000"]})
    case = call.case("openConnection", sandbox=box, port=8000)
    with call.open(case) as (request, reply):
        inside("writeConnection", b"GET / HTTP/1.0\r\n\r\n", connection=reply.read(32).decode())
        assert call.check(case, request, reply, reply.read()).startswith(b"HTTP/")

    case = call.case("openSsh", {"user": "root"}, sandbox=box)
    with call.open(case) as (request, reply):
        inside("writeConnection", b"", connection=reply.read(32).decode())
        assert call.check(case, request, reply, reply.read()).startswith(b"SSH-2.0-")


def workspaces(call, box):
    call("createWorkspace", {"name": "demo", "max_files": 99})
    within = partial(call, workspace="demo")
    within("limitWorkspace", {"max_bytes": 1 << 20})
    within("writeWorkspaceFile", b"text\n", path="a", mode=0o644)
    within("readWorkspaceFile", path="a")
    within("importWorkspaceFiles", ARCHIVE)
    within("removeWorkspaceFile", path="a")
    within("rollBackWorkspace", {"version": 1, "path": "a"})
    for name in ("listVersions", "compareVersions", "diffVersions", "listWorkspaceDirectory"):
        assert within(name)
    within("exportWorkspaceFiles")
    within("exportWorkspaceRepository")
    within("pruneWorkspace", {"keep": 1})

    key = call("createKey", {"tenant": "guest"})["id"]
    within("grantAccess", {"key": key, "access": "read"})
    assert within("getWorkspace")["grants"]
    within("revokeAccess", key=key)
    assert call("listWorkspaces")
    within("removeWorkspace")

    call("runCommand", {"argv": ["touch", "/workspace/made"]}, sandbox=box)
    call("saveWorkspaces", sandbox=box)
    assert call("listVersions", workspace="shared", sandbox=box)


def sandboxes(call, box):
    options = {"template": "tiny", "name": "demo", "metadata": {"a": "b"}, "idle_pause_ms": 10**7}
    call("createSandbox", options)
    call("createSandbox", options)
    inside = partial(call, sandbox="demo")
    inside("setSandboxTimeout", {"timeout_ms": 600_000})
    inside("changeSandbox", {"on_timeout": "pause", "idle_pause_ms": 0, "wake": False})
    inside("pauseSandbox")
    inside("takeSnapshot", {"name": "demo"})
    assert call("listSnapshots")
    call("getSnapshot", snapshot="demo")
    call("removeSnapshot", snapshot="demo")
    inside("resumeSandbox", {})
    inside("removeSandbox")
    assert inside("getSandbox")["reason"]
    call("listSandboxes", all=True)


def copies(call, box):
    (fork,) = call("forkSandbox", {"count": 1}, sandbox=box)
    taken = call("takeSnapshot", {}, sandbox=fork["id"])["id"]
    call("rollBackSandbox", {"snapshot": taken}, sandbox=fork["id"])
    call("keepBranches", sandbox=fork["id"])
    assert call("listBranches", workspace="shared")
    call("compareVersions", workspace="shared", branch=fork["id"], from_branch="main")
    call("removeSandbox", sandbox=fork["id"])
    imported = call("importSnapshot", call("exportSnapshot", snapshot=taken))["id"]
    for snapshot in (taken, imported):
        call("removeSnapshot", snapshot=snapshot)


def maintenance(call, box):
    assert call("examineHost")
    assert call("drainHost")["paused"]
    assert call("reopenHost")["resumed"]


def interpreter(call, box):
    inside = partial(call, sandbox=call("createSandbox", {"template": "base"})["id"])
    context = inside("createContext", {"language": "python"})["id"]
    assert inside("listContexts")
    events = inside("runCode", {"code": "print(1); [2]", "context": context})
    events += inside("runCode", {"code": "1 / 0", "context": context})
    assert {event["type"] for event in events} == {"stdout", "result", "exception", "done"}
    inside("restartContext", context=context)
    inside("removeContext", context=context)
    inside("removeSandbox")


def builds(call, box):
    layout = images.archive_of(images.layout_files(image=images.Image([images.busybox_layer()])))
    digest = call("uploadArchive", layout)["digest"]
    call("getArchive", digest=digest)
    order = {"template": "demo", "dockerfile": "FROM in/use\nRUN echo words", "client_pulls": True}
    build = call("startBuild", {**order, "detach": True})["id"]
    wait_until(
        lambda: any(line.get("type") == "pull" for line in call("readBuildLog", build=build)),
        "the build asks for its image",
    )
    call("supplyImage", {"reference": "in/use", "archive": digest}, build=build)
    assert "version" in call("readBuildLog", build=build, follow=True)[-1]
    assert "version" in call("startBuild", order)[-1]
    for name in ("getBuild", "cancelBuild"):
        call(name, build=build)
    for name in ("listBuilds", "getBuildCache", "clearBuildCache", "listTemplates"):
        call(name)
    call("tagTemplate", {"tags": ["stable"]}, template="demo")
    call("getTemplate", template="demo:stable")
    call("removeTemplate", template="demo")


def datasets(call, box):
    call("importDataset", ARCHIVE, dataset="demo", shared=True)
    assert call("listDatasets")
    reader = call("createSandbox", {"template": "tiny", "datasets": [{"name": "demo"}]})["id"]
    call("removeSnapshot", snapshot=call("takeSnapshot", {}, sandbox=reader)["id"])
    call("removeSandbox", sandbox=reader)
    for name in ("getDataset", "removeDataset"):
        call(name, dataset="demo")


def workers(call, box):
    code = "console.log('loaded'); export default { fetch: () => new Response() };"
    call("deployWorker", {"code": code, "env": {"A": "b"}, "public": True}, worker="demo")
    call("deployWorker", {"code": code, "fresh": True}, worker="demo")
    assert call("rollBackWorker", {}, worker="demo")["version"] == 1
    assert call("listWorkers")
    for name in ("readWorkerLog", "getWorker", "removeWorker"):
        call(name, worker="demo")


QUICK = [
    workers,
    host,
    tenants,
    secrets,
    commands,
    programs,
    services,
    files,
    network,
    ports,
    workspaces,
    sandboxes,
    records,
]
LONG = [dashboard, copies, maintenance, interpreter, builds, datasets]
