"""Pause and resume."""

import hashlib
import itertools
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from guest import MB, RAM, Echo, checksum, fill, mark, marks

from harness import process, refused, wait_until


def _cycle(sandbox):
    sandbox.pause()
    sandbox.resume()


def test_a_pause_frees_the_qemu_and_refuses_work_until_the_resume(fresh):
    pid = fresh.qemu_pid
    paused = fresh.pause()
    assert (paused["state"], fresh.pause()["state"]) == ("paused", "paused")
    assert paused["stored_bytes"] > 0
    assert not {"machine", "expires_at"} & paused.keys()
    wait_until(lambda: not process.is_alive(pid), "its QEMU has exited")
    with refused(409, "sandbox_paused", "is paused"):
        fresh.exec(["true"])
    assert fresh.resume()["machine"] == fresh.resume()["machine"]
    assert fresh.run("echo awake") == "awake"


def test_processes_open_files_ptys_and_connections_come_back(fresh):
    piped, on_pty = Echo(fresh), Echo(fresh, pty={"rows": 24, "cols": 80})
    unlinked = "seq 3 > f; exec 3< f; rm f; read -r a <&3; echo open; read -r go; cat <&3"
    reader = fresh.stream(unlinked, stdin=True)
    reader.read_until(b"open\n")
    fresh.start("nc -l -p 7000 -e cat")
    wait_until(lambda: ":7000" in fresh.run("netstat -ltn"), "the server listens")
    client = fresh.stream("nc 127.0.0.1 7000", stdin=True)
    fresh.send(client.pid, b"before\n")
    client.read_until(b"before\n")
    for echo in (piped, on_pty):
        echo.assert_answers(fresh, "before", 1)

    _cycle(fresh)

    for echo in (piped, on_pty):
        echo.assert_answers(fresh, "after", 2)
    fresh.send(reader.pid, b"\n")
    assert reader.finish() == {"exit": {"code": 0}}
    assert reader.stdout == b"open\n2\n3\n"
    with client:
        fresh.send(client.pid, b"after\n")
        client.read_until(b"before\nafter\n")


def test_output_and_exit_from_before_a_pause_can_be_read_after_it(fresh):
    pid = fresh.exec("echo out; echo err >&2; exit 5")["pid"]
    _cycle(fresh)
    stream = fresh.output(pid)
    assert stream.finish() == {"exit": {"code": 5}}
    assert (stream.stdout, stream.stderr) == (b"out\n", b"err\n")


def test_output_that_flows_through_pauses_arrives_exactly_once(fresh):
    data = random.Random(1).randbytes(6 * MB)
    fresh.write("data", data)
    stream = fresh.stream(["cat", "data"])
    for offset in (1000, MB // 2, MB):
        stream.read_until(data[offset : offset + 16])
        assert "exit" not in fresh.processes()[stream.pid]
        _cycle(fresh)
    assert stream.finish() == {"exit": {"code": 0}}
    assert stream.stdout == data


def _cycle_in_mid_upload(sandbox, cut):
    """The upload goes on until the resume. The pause begins after about `cut` bytes."""
    under_way, over = threading.Event(), threading.Event()
    sent = bytearray()

    def chunks():
        for number in itertools.count():
            if len(sent) > cut:
                under_way.set()
            if over.is_set():
                return
            sent.extend(chunk := b"%4099d" % number)
            yield chunk

    with ThreadPoolExecutor(1) as thread:
        upload = thread.submit(sandbox.write, "sink", chunks())
        try:
            wait_until(under_way.is_set, "the upload is under way")
            _cycle(sandbox)
        finally:
            over.set()
    upload.result()
    assert sandbox.run("md5sum <sink").split()[0] == hashlib.md5(sent).hexdigest()


@pytest.mark.parametrize("rounds", [4, pytest.param(60, marks=pytest.mark.slow)])
def test_the_link_comes_back_wherever_a_pause_cuts_a_transfer(fresh, rounds):
    generator = random.Random(rounds)
    for _ in range(rounds):
        download = fresh.stream(["cat", "/dev/zero"])
        with ThreadPoolExecutor(1) as thread:
            reader = thread.submit(download.finish)
            try:
                _cycle_in_mid_upload(fresh, cut=generator.randrange(MB, 3 * MB))
            finally:
                fresh.signal(download.pid, signal.SIGKILL)
        assert reader.result() == {"exit": {"signal": signal.SIGKILL}}
        data = generator.randbytes(MB)
        fresh.write("data", data)
        assert fresh.read("data") == data


@pytest.mark.slow
def test_twenty_rounds_keep_every_write_and_a_short_disk_chain(sole_daemon):
    sandbox = sole_daemon.create()
    totals = {}
    for n in range(20):
        mark(sandbox, n)
        for path in (f"{RAM}/{n}", f"/home/user/{n}"):
            data = random.Random(path).randbytes(200_000)
            sandbox.write(path, data)
            totals[path] = hashlib.md5(data).hexdigest()
        sandbox.pause()
        for directory in sole_daemon.snapshot_dirs():
            assert len(list(directory.glob("disk-*.qcow2"))) <= 8
        sandbox.resume()
    assert marks(sandbox) == [str(n) for n in range(20)]
    assert sandbox.run(["md5sum", *totals]).split()[::2] == list(totals.values())


def _free_mb_above_4_gib(sandbox):
    script = "awk '/zone +Normal/ { found = 1 } found && /pages free/ { print $3; exit }'"
    return int(sandbox.run(f"{script} /proc/zoneinfo")) * 4096 / MB


@pytest.mark.slow
def test_memory_above_4_gib_survives_pauses(daemon):
    sandbox = daemon.create(memory_mb=5120)
    totals = {}
    for path in (f"{RAM}/first", f"{RAM}/second"):
        free = _free_mb_above_4_gib(sandbox)
        totals[path] = fill(sandbox, path, 32)
        assert free - _free_mb_above_4_gib(sandbox) > 16, "the data did not land in high memory"
        _cycle(sandbox)
    assert {path: checksum(sandbox, path) for path in totals} == totals


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_the_whole_memory_of_a_5_gb_guest_survives_pauses(daemon):
    sandbox = daemon.create(memory_mb=5120, timeout_ms=3_600_000)
    sandbox.run("mount -t tmpfs -o size=5g,mode=1777 tmpfs /mnt", user="root")
    totals = {}
    for files in (range(10), range(10, 19), range(0, 19, 6)):
        totals |= {n: fill(sandbox, f"/mnt/{n}", 250) for n in files}
        _cycle(sandbox)
    assert {n: checksum(sandbox, f"/mnt/{n}") for n in totals} == totals


def test_a_cold_resume_boots_from_the_disk_alone(fresh):
    mark(fresh, "kept")
    fresh.start(["sleep", "1000"])
    fresh.run("echo never synced > recent")
    fresh.pause()
    fresh.resume(cold=True)
    assert fresh.processes() == {}
    assert fresh.run("cat marks recent") == "kept\nnever synced"
    assert not fresh.succeeds(f"test -e {RAM}/marks")


def test_a_sandbox_can_pause_at_its_time_out_and_get_a_new_one(daemon):
    sandbox = daemon.create(timeout_ms=1500, on_timeout="pause")
    mark(sandbox, "kept")
    sandbox.wait_for("paused")
    assert sandbox.resume(timeout_ms=600_000)["timeout_ms"] == 600_000
    assert marks(sandbox) == ["kept"]


def test_an_idle_sandbox_pauses_and_the_next_requests_wake_it(daemon):
    sandbox = daemon.create(idle_pause_ms=1000, wake=True)
    mark(sandbox, "kept")
    sandbox.wait_for("paused")
    with ThreadPoolExecutor(4) as threads:
        answers = list(threads.map(sandbox.read, [f"{RAM}/marks"] * 4))
    assert answers == [b"kept\n"] * 4
    sandbox.wait_for("paused")


def test_a_sandbox_is_not_idle_while_a_request_lasts(daemon):
    sandbox = daemon.create(idle_pause_ms=1000)
    pid = sandbox.qemu_pid
    sandbox.run(["sleep", "2.5"])
    assert sandbox.qemu_pid == pid


def test_pauses_and_resumes_that_race_leave_the_sandbox_whole(fresh):
    mark(fresh, "kept")
    with ThreadPoolExecutor(6) as threads:
        for attempt in [threads.submit(action) for action in [fresh.pause, fresh.resume] * 3]:
            attempt.result()
    fresh.resume()
    assert marks(fresh) == ["kept"]
