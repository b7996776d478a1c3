"""The sandbox commands of E2B's command-line client."""

import json

import pytest
from e2b import Sandbox, SandboxQuery, SandboxState

from harness import wait_until
from harness.terminal import on_terminal

from .clients import E2bCli


@pytest.fixture
def cli(client_env):
    return E2bCli(client_env)


def test_a_sandbox_is_created_paused_resumed_and_killed(cli):
    created = cli.ok("create", "--detach", "tiny")
    (info,) = Sandbox.list(SandboxQuery(template="tiny")).next_items()
    assert info.sandbox_id in created

    cli.ok("pause", info.sandbox_id)
    assert Sandbox.get_info(info.sandbox_id).state == SandboxState.PAUSED
    cli.ok("resume", info.sandbox_id)
    assert Sandbox.get_info(info.sandbox_id).state == SandboxState.RUNNING
    cli.ok("kill", info.sandbox_id)
    assert Sandbox.list(SandboxQuery(template="tiny")).next_items() == []


def test_list_and_info_describe_a_sandbox(cli):
    sandbox = Sandbox.create("tiny", metadata={"client": "cli"})

    listed = cli.json("list", "--metadata", "client=cli", "--format", "json")
    assert [entry["sandboxId"] for entry in listed] == [sandbox.sandbox_id]
    assert cli.json("info", "--format", "json", sandbox.sandbox_id)["metadata"] == {"client": "cli"}


def test_exec_passes_on_input_output_and_status(cli, box):
    result = cli("exec", box.sandbox_id, "tr a-z A-Z; exit 4", stdin=b"piped")

    assert (result.status, result.stdout) == (4, b"PIPED")


def test_connect_opens_a_shell(cli, box):
    with on_terminal(cli, "connect", box.sandbox_id, rows=31, columns=91) as terminal:
        terminal.expect("$ ")
        terminal.type("stty size; exit\r")
        terminal.expect("31 91")
        assert terminal.wait() == 0


def test_logs_tell_of_commands(cli, box):
    box.commands.run("true worth a mention")

    assert "true worth a mention" in cli.ok("logs", box.sandbox_id)


def test_metrics_are_shown(cli, box):
    sample = wait_until(box.get_metrics, "there is a sample")[0]

    shown = cli.ok("metrics", "--format", "json", box.sandbox_id)
    assert json.loads(shown.splitlines()[0])["memTotal"] == sample.mem_total


def test_snapshots_are_created_listed_and_deleted(cli):
    sandbox = Sandbox.create("tiny")

    cli.ok("snapshot", "create", sandbox.sandbox_id)
    (snapshot,) = sandbox.list_snapshots().next_items()
    assert snapshot.snapshot_id in cli.ok("snapshot", "list", sandbox.sandbox_id)
    cli.ok("snapshot", "delete", snapshot.snapshot_id)
    assert sandbox.list_snapshots().next_items() == []
