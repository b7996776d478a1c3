"""The main paths through the asynchronous Python clients."""

import asyncio
from contextlib import suppress

import e2b_code_interpreter
from e2b import AsyncSandbox, FilesystemEventType, PtySize, SandboxQuery, SandboxState


def test_a_sandbox_is_made_used_paused_and_killed():
    async def scenario():
        sandbox = await AsyncSandbox.create(metadata={"client": "async"}, envs={"WHO": "Ada"})
        await sandbox.files.write("greeting", "hello")
        await sandbox.pause()
        (info,) = await AsyncSandbox.list(SandboxQuery(metadata={"client": "async"})).next_items()
        assert (info.sandbox_id, info.state) == (sandbox.sandbox_id, SandboxState.PAUSED)

        sandbox = await AsyncSandbox.connect(info.sandbox_id)
        assert (await sandbox.commands.run("echo $(<greeting) $WHO")).stdout == "hello Ada\n"
        assert await sandbox.kill()
        assert not await sandbox.is_running()

    asyncio.run(scenario())


def test_commands_run_side_by_side(box, folder):
    async def scenario():
        sandbox = await AsyncSandbox.connect(box.sandbox_id)
        await sandbox.commands.run("mkfifo pipe", cwd=folder)
        reader, _ = await asyncio.gather(
            sandbox.commands.run("cat pipe", cwd=folder),
            sandbox.commands.run("echo met > pipe", cwd=folder),
        )
        return reader.stdout

    assert asyncio.run(scenario()) == "met\n"


def test_a_watch_streams_what_is_done_in_a_terminal(box, folder):
    async def scenario():
        sandbox = await AsyncSandbox.connect(box.sandbox_id)
        events = asyncio.Queue()
        watch = await sandbox.files.watch_dir(folder, events.put_nowait)
        terminal = await sandbox.pty.create(PtySize(24, 80), lambda _: None, cwd=folder)
        await sandbox.pty.send_stdin(terminal.pid, b"touch typed\n")
        event = await events.get()
        await watch.stop()
        assert await terminal.kill()
        return event.name, event.type

    assert asyncio.run(scenario()) == ("typed", FilesystemEventType.CREATE)


def test_a_cancelled_cell_is_interrupted_and_keeps_its_variables(notebook):
    async def scenario():
        sandbox = await e2b_code_interpreter.AsyncSandbox.connect(notebook.sandbox_id)
        started = asyncio.Event()
        code = "import time; reached = 'the sleep'; print('started'); time.sleep(1000)"
        cell = asyncio.create_task(sandbox.run_code(code, on_stdout=lambda _: started.set()))
        await started.wait()
        cell.cancel()
        with suppress(asyncio.CancelledError):
            await cell
        return (await sandbox.run_code("print(reached)")).logs.stdout

    assert "".join(asyncio.run(scenario())) == "the sleep\n"
