"""Kills the daemon or a QEMU at random moments, and compares what is left with a model."""

import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import HTTPException

import pytest
from guest import mark, marks

from harness import ApiError, process, wait_until
from harness.daemon import LAUNCHERS

OPERATIONS = ("create", "pause", "resume", "fork", "remove")
STATE_AFTER = {"pause": "paused", "resume": "running", "fork": "running", "remove": "removed"}
NEW_SANDBOXES = {"create": 1, "fork": 2}
MOST_SANDBOXES = 4


@dataclass
class Expected:
    state: str = "running"
    marks: list = field(default_factory=list)


@dataclass
class Attempt:
    operation: str
    target: object
    acknowledged: bool = False
    created: list = field(default_factory=list)


class CrashRun:
    """The model is what each live sandbox must be. A state is `running`, `paused` or a reason."""

    def __init__(self, daemon, seed):
        self.daemon = daemon
        self.random = random.Random(seed)
        self.model = {}
        self.known = set(self._states())
        self.seconds = {}

    def _states(self):
        entries = self.daemon.api.get("/sandboxes", all=True)
        return {
            self.daemon.sandbox(e["id"]): e["reason" if e["state"] == "ended" else "state"]
            for e in entries
        }

    def _in_state(self, state):
        return [sandbox for sandbox, expected in self.model.items() if expected.state == state]

    def _perform(self, attempt):
        if attempt.operation == "create":
            attempt.created = [self.daemon.create(timeout_ms=3_600_000)]
        elif attempt.operation == "fork":
            attempt.created = attempt.target.fork(NEW_SANDBOXES["fork"], timeout_ms=3_600_000)
        else:
            getattr(attempt.target, attempt.operation)()
        attempt.acknowledged = True

    def undisturbed(self, operation, target=None):
        """Also learns how long the operation takes, so that kills fall all over it."""
        attempt = Attempt(operation, target or self._pick_target(operation))
        start = time.monotonic()
        self._perform(attempt)
        self.seconds[operation] = time.monotonic() - start
        self._compare(attempt)

    def _pick_target(self, operation):
        if operation == "create":
            return None
        if operation == "remove" and self.model:
            return self.random.choice(list(self.model))
        state = "paused" if operation == "resume" else "running"
        if not self._in_state(state):
            self.undisturbed("pause" if state == "paused" else "create")
        return self.random.choice(self._in_state(state))

    def disturbed(self, operation, kill_daemon):
        while len(self.model) > MOST_SANDBOXES:
            self.undisturbed("remove")
        attempt = Attempt(operation, self._pick_target(operation))
        owners = {sandbox.qemu_pid: sandbox for sandbox in self._in_state("running")}
        moment = self.random.uniform(0, 1.1)
        print(f"{operation} {attempt.target}: kill at {moment:.2f}, daemon: {kill_daemon}")

        with ThreadPoolExecutor(1) as thread:
            request = thread.submit(self._perform, attempt)
            time.sleep(moment * self.seconds[operation])
            victim = self.daemon.kill() if kill_daemon else self._kill_qemu(attempt, owners)
            with suppress(*((OSError, HTTPException) if kill_daemon else (ApiError,))):
                request.result()
        assert attempt.acknowledged or kill_daemon or victim, request.exception()

        if kill_daemon:
            self.daemon.start()
        if victim:
            wait_until(lambda: victim not in self._listed_pids(), "the daemon has noticed")
        self._compare(attempt, self._may_have_crashed(attempt, victim, owners))

    def _listed_pids(self):
        return {e["machine"]["pid"] for e in self.daemon.api.get("/sandboxes") if "machine" in e}

    def _kill_qemu(self, attempt, owners):
        """Kills one that the operation works on, if there is any."""
        involved = [p for p in self.daemon.qemu_pids() if owners.get(p) in (None, attempt.target)]
        share = self.random.random()
        if not involved:
            return None
        victim = sorted(involved)[int(share * len(involved))]
        with suppress(ProcessLookupError):
            os.kill(victim, signal.SIGKILL)
        wait_until(lambda: not process.is_alive(victim), "the QEMU has exited")
        return victim

    def _may_have_crashed(self, attempt, victim, owners):
        """A kill may cost one running sandbox, but never the saved state of a paused one."""
        if victim is None or (attempt.operation == "pause" and attempt.acknowledged):
            return set()
        if victim in owners:
            return {owners[victim]}
        if attempt.operation == "resume" and attempt.acknowledged:
            return {attempt.target}
        return set(attempt.created)

    def _compare(self, attempt, may_have_crashed=frozenset()):
        states = self._states()
        self._admit_newcomers(attempt, states)
        for sandbox, expected in self.model.items():
            allowed = {expected.state}
            if sandbox == attempt.target:
                after = {STATE_AFTER[attempt.operation]}
                allowed = after if attempt.acknowledged else allowed | after
            if sandbox in may_have_crashed:
                allowed.add("crashed")
            assert states[sandbox] in allowed, (sandbox.describe(), attempt)
            expected.state = states[sandbox]
        assert len(self._in_state("crashed")) <= 1
        self.model = {s: e for s, e in self.model.items() if e.state in ("running", "paused")}
        self._check_contents()
        self._check_leaks()

    def _admit_newcomers(self, attempt, states):
        """All or none of them exist."""
        new_sandboxes = [sandbox for sandbox in states if sandbox not in self.known]
        self.known.update(new_sandboxes)
        if attempt.acknowledged:
            assert set(new_sandboxes) == set(attempt.created)
        assert len(new_sandboxes) in (0, NEW_SANDBOXES.get(attempt.operation, 0)), attempt
        inherited = self.model[attempt.target].marks if attempt.target else []
        for sandbox in new_sandboxes:
            self.model[sandbox] = Expected(marks=list(inherited))

    def _check_contents(self):
        for sandbox in self._in_state("running"):
            expected = self.model[sandbox]
            expected.marks.append(f"{self.random.getrandbits(24):x}")
            mark(sandbox, expected.marks[-1])
            assert marks(sandbox) == expected.marks

    def _check_leaks(self):
        self.daemon.wait_for_machines(len(self._in_state("running")))
        assert self.daemon.qemu_pids() == self._listed_pids()
        wait_until(
            lambda: len(self.daemon.snapshot_dirs()) == len(self._in_state("paused")),
            "only paused sandboxes have saved state",
        )

    def finish(self):
        for sandbox in self._in_state("paused"):
            self.undisturbed("resume", sandbox)
        while self.model:
            self.undisturbed("remove")


@pytest.fixture(params=LAUNCHERS)
def sole_daemon(request, sole_daemon):
    sole_daemon.restart(launcher=request.param)
    return sole_daemon


@pytest.mark.parametrize(
    "points", [15, pytest.param(200, marks=[pytest.mark.slow, pytest.mark.timeout(3600)])]
)
def test_a_crash_at_any_point_keeps_what_was_acknowledged_and_leaks_nothing(sole_daemon, points):
    run = CrashRun(sole_daemon, int(os.environ.get("HUTCH_TEST_SEED", points)))
    for operation in ("create", "remove", *OPERATIONS):
        run.undisturbed(operation)
    # Five and three have no common factor, so fifteen points give every operation both victims.
    for point in range(points):
        run.disturbed(OPERATIONS[point % 5], kill_daemon=point % 3 != 0)
    run.finish()
    assert sole_daemon.machine_dirs() == sole_daemon.snapshot_dirs() == []
