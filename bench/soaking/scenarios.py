"""What a client does from a create to the remove. Each scenario checks every result."""

from collections.abc import Callable

from harness import Sandbox, refused, wait_until
from harness.cell import Cell
from harness.workspace import Workspace

from .client import Client

STATE_TIMEOUT = 240


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r:.200}, got {found!r:.200}")


def mark(client: Client, sandbox: Sandbox) -> str:
    """Leaves a new token in the guest's memory and on its disk."""
    token = client.token()
    sandbox.run(f"echo {token} > /dev/shm/mark; echo {token} > mark")
    return token


def expect_mark(sandbox: Sandbox, token: str) -> None:
    expect(sandbox.run(["cat", "/dev/shm/mark", "mark"]).split(), [token, token])


def await_state(sandbox: Sandbox, state: str) -> None:
    wait_until(lambda: sandbox.state == state, f"the sandbox is {state}", STATE_TIMEOUT)


def commands(client: Client) -> None:
    token = client.token()
    with client.sandbox(env={"TOKEN": token}) as sandbox:
        for code in range(5):
            result = sandbox.exec(f"echo $TOKEN; echo {code} >&2; exit {code}")
            expect(
                (result["stdout"], result["stderr"], result["exit"]),
                (f"{token}\n", f"{code}\n", {"code": code}),
            )
        expect(sandbox.run(["seq", "20000"]).split(), [str(n + 1) for n in range(20000)])
        expect(sandbox.exec(["sleep", "600"], timeout_ms=300)["exit"].get("cause"), "timeout")
        pid = sandbox.start(["sleep", "600"])
        expect("exit" in sandbox.processes()[pid], False)


def files(client: Client) -> None:
    with client.sandbox() as sandbox:
        sizes = {"empty": 0, "small": 1000, "large": client.generator.randrange(1 << 21)}
        for name, size in sizes.items():
            data = client.generator.randbytes(size)
            sandbox.write(f"data/{name}", data)
            expect(sandbox.read(f"data/{name}"), data)
        entries = client.api.get(f"{sandbox.route}/directory", path="data")
        expect({entry["name"]: entry["size"] for entry in entries}, sizes)


def cells(client: Client) -> None:
    number = client.generator.randrange(1 << 30)
    with client.sandbox(template="base") as sandbox:
        expect(Cell.run(sandbox, f"x = {number}; print(x)").text, str(number))
        expect(Cell.run(sandbox, "x / 0").exception["name"], "ZeroDivisionError")
        expect(Cell.run(sandbox, "x * 2").text, str(number * 2))


def listings(client: Client) -> None:
    name = f"soak-{client.token()}"

    def states(**query: bool) -> list[str]:
        entries = client.api.get("/sandboxes", **query)
        return [entry["state"] for entry in entries if entry.get("name") == name]

    with client.sandbox(name=name):
        expect(states(), ["running"])
    expect((states(), states(all=True)), ([], ["ended"]))


def pause(client: Client) -> None:
    with client.sandbox() as sandbox:
        token = mark(client, sandbox)
        expect(sandbox.pause()["state"], "paused")
        expect(client.retry_until_admitted("resume", sandbox.resume)["state"], "running")
        expect_mark(sandbox, token)


def snapshot(client: Client) -> None:
    with client.sandbox() as sandbox:
        token = mark(client, sandbox)
        saved = sandbox.snapshot()["id"]
        with client.owning(f"/snapshots/{saved}"):
            mark(client, sandbox)
            sandbox.rollback(saved)
            expect_mark(sandbox, token)
            sandbox.remove()
            with client.sandbox(**{"from": saved}) as copy:
                expect_mark(copy, token)


def fork(client: Client) -> None:
    with client.sandbox() as parent:
        token = mark(client, parent)
        if client.fork_lock.acquire(blocking=False):
            try:
                (child,) = client.retry_until_admitted("fork", parent.fork)
            finally:
                client.fork_lock.release()
        else:
            parent.pause()
            (child,) = client.retry_until_admitted("fork of a paused one", parent.fork)
        with client.owning(child.route):
            expect_mark(child, token)
            mark(client, child)
            if parent.state == "running":
                expect_mark(parent, token)


def expiry(client: Client) -> None:
    with client.sandbox() as sandbox:
        client.api.post(f"{sandbox.route}/timeout", {"timeout_ms": 300})
        await_state(sandbox, "ended")
        with refused(410, "sandbox_expired"):
            sandbox.exec(["true"])


def wake(client: Client) -> None:
    with client.sandbox(on_timeout="pause", wake=True) as sandbox:
        token = mark(client, sandbox)
        client.api.post(f"{sandbox.route}/timeout", {"timeout_ms": 300})
        await_state(sandbox, "paused")
        # Returns once that pause is over, so that its end is not timed as part of a refusal.
        sandbox.pause()
        client.retry_until_admitted("wake", lambda: expect_mark(sandbox, token))


def workspace(client: Client) -> None:
    token = client.token().encode()
    folder = Workspace.create(client.api, {"in": token})
    with client.owning(folder.route):
        with client.sandbox(workspaces=folder.mounts) as sandbox:
            sandbox.run("cat in in > out; rm in", cwd="/workspace")
        expect(folder.tree(), {"out": token * 2})


Scenario = Callable[[Client], None]

# How often each is chosen.
WEIGHTS: dict[Scenario, int] = {
    commands: 4,
    files: 3,
    cells: 1,
    listings: 2,
    pause: 2,
    snapshot: 2,
    fork: 2,
    expiry: 1,
    wake: 1,
    workspace: 2,
}
