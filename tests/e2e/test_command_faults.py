"""Commands that misbehave, and readers that do."""

import os
import signal

import pytest
from guest import MB, SMALL, count_processes, wait_for_processes

from harness import process, refused, wait_until

# Three sleepers: a child, one in a session of its own, and one orphaned by a double fork.
FAMILY = "sleep 1000 & setsid sleep 1000 & (setsid sleep 1000 &); wait"


def test_a_lost_guest_is_an_error_and_never_an_exit_status(fresh):
    stream = fresh.stream("echo started; sleep 1000")
    stream.read_until(b"started")
    os.kill(fresh.qemu_pid, signal.SIGKILL)
    assert stream.finish()["error"]["code"] in ("guest_lost", "sandbox_ended")
    assert not any("exit" in event for event in stream.events)


def test_the_client_fails_when_its_guest_is_lost(hutch, fresh):
    with hutch.spawn("exec", fresh.id, "--", "sh", "-c", "echo started; sleep 1000") as client:
        assert client.stdout.readline() == b"started\n"
        os.kill(fresh.qemu_pid, signal.SIGKILL)
        assert client.wait() == 125
        assert client.stderr.read()


def test_a_stalled_reader_stalls_nothing_else_and_costs_bounded_memory(daemon, box):
    size = 24 * MB
    with (
        process.growing_less_than(12 * MB, daemon.pid),
        box.stream(f"read -r go; head -c {size} /dev/zero", stdin=True) as stalled,
    ):
        reader = box.output(stalled.pid, follow=True)
        box.send(stalled.pid, b"go\n")
        assert reader.finish() == {"exit": {"code": 0}}
        assert len(reader.stdout) == size
        assert box.run("echo others go on") == "others go on"
        assert stalled.finish() == {"exit": {"code": 0}}
    assert len(stalled.stdout) + sum(event.get("gap", 0) for event in stalled.events) == size


def test_a_command_waits_for_its_only_reader_and_loses_nothing(box):
    stream = box.stream(f"head -c {8 * MB} /dev/zero")
    assert box.run("echo others go on") == "others go on"
    assert "exit" not in box.processes()[stream.pid]
    assert stream.finish() == {"exit": {"code": 0}}
    assert len(stream.stdout) == 8 * MB


def test_kill_ends_the_whole_tree(box):
    pid = box.start(FAMILY)
    wait_for_processes(box, "sleep", 3)
    box.signal(pid, signal.SIGKILL)
    wait_for_processes(box, "sleep", 0)
    assert box.output(pid, follow=True).finish() == {"exit": {"signal": signal.SIGKILL}}


def test_a_time_out_ends_the_whole_tree(box):
    stream = box.stream(FAMILY, timeout_ms=2000)
    wait_for_processes(box, "sleep", 3)
    assert stream.finish()["exit"]["cause"] == "timeout"
    wait_for_processes(box, "sleep", 0)


def test_a_command_returns_with_all_its_output_though_its_child_lives_on(box):
    result = box.exec("sleep 1000 & seq 50000")
    assert result["exit"] == {"code": 0}
    assert result["stdout"].split() == [str(n) for n in range(1, 50001)]
    assert count_processes(box, "sleep") == 1
    box.signal(result["pid"], signal.SIGKILL)
    wait_for_processes(box, "sleep", 0)


def test_a_command_returns_though_its_child_never_stops_writing(box):
    result = box.exec("yes >&2 & echo done")
    box.signal(result["pid"], signal.SIGKILL)
    assert (result["exit"], result["stdout"]) == ({"code": 0}, "done\n")


def test_orphans_are_reaped(box):
    box.run("for i in $(seq 30); do (true &); done")
    wait_until(lambda: "Z" not in box.run("ps -o stat"), "no zombie is left")


def test_a_command_that_exhausts_memory_dies_with_the_cause_and_the_sandbox_goes_on(daemon):
    sandbox = daemon.create(**SMALL)
    bystander = sandbox.start(["sleep", "1000"])
    result = sandbox.exec(["tail", "/dev/zero"], user="root")
    assert result["exit"] == {"signal": signal.SIGKILL, "cause": "out_of_memory"}
    assert "exit" not in sandbox.processes()[bystander]
    assert sandbox.run("echo alive") == "alive"


@pytest.mark.parametrize("user", ["user", pytest.param("root", marks=pytest.mark.slow)])
def test_a_fork_bomb_leaves_the_sandbox_answering(daemon, hutch, box, user):
    sandbox = daemon.create(**SMALL)
    script = "bomb() { while :; do (bomb &); done; }; bomb & exec sleep 1000"
    with sandbox.stream(script, user=user) as bomb:
        wait_until(lambda: _has_complained(sandbox, bomb.pid), "the bomb can fork no more")
        assert hutch.ok("exec", sandbox.id, "--", "echo", "alive") == "alive"
        assert str(bomb.pid) in hutch.ok("ps", sandbox.id)
        assert box.run("echo unharmed") == "unharmed"
        hutch.ok("rm", sandbox.id)
    assert sandbox.describe()["reason"] == "removed"


def _has_complained(sandbox, pid):
    stream = sandbox.output(pid)
    stream.finish()
    return b"fork" in stream.stderr


def test_a_full_disk_leaves_the_sandbox_answering(daemon, hutch):
    sandbox = daemon.create(**SMALL)
    result = sandbox.exec("dd if=/dev/zero of=/filler bs=1M", user="root")
    assert "No space left" in result["stderr"]
    assert sandbox.stat("/filler")["size"] <= 64 * MB
    with refused(507, "guest_full", "more"):
        sandbox.write("more", bytes(4 * MB))
    assert hutch.ok("exec", sandbox.id, "--", "echo", "alive") == "alive"
    assert "filler" in hutch.ok("ps", "--json", sandbox.id)
    hutch.ok("rm", sandbox.id)


def test_a_character_split_over_two_writes_arrives_whole(box):
    stream = box.stream(r"printf 'a\342\202'; read -r go; printf '\254b'", stdin=True)
    stream.read_until(b"a\xe2\x82")
    box.send(stream.pid, b"\n")
    stream.finish()
    assert stream.stdout.decode() == "a€b"


def test_exec_never_splits_a_character(box):
    interleaved = box.exec(r"printf '\342\202'; sleep 0.1; echo x >&2; sleep 0.1; printf '\254'")
    assert (interleaved["stdout"], interleaved["stderr"]) == ("€", "x\n")
    assert box.exec("yes €€ | head -n 100000")["stdout"] == "€€\n" * 100000


def test_exec_replaces_bytes_that_are_not_text(box):
    assert box.exec(r"printf 'a\377b\000c'")["stdout"] == "a\ufffdb\0c"
