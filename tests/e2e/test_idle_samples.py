"""Samples of a sandbox that nobody uses, whose guest is not asked each time."""

import pytest
from guest import MB

from harness import wait_until


@pytest.mark.slow
def test_samples_go_on_while_idle_and_show_what_a_background_command_then_does(fresh):
    def samples():
        return fresh.api.get(f"{fresh.route}/samples")

    fresh.start(f"sleep 25; head -c {64 * MB} /dev/zero > /dev/shm/held")
    first = wait_until(samples, "there is a sample")[0]
    wait_until(
        lambda: samples()[-1]["memory_used_bytes"] > first["memory_used_bytes"] + 48 * MB,
        "a sample shows the memory that was taken",
    )
    times = [sample["time"] for sample in samples()]
    assert len(times) > 2
    assert times == sorted(set(times))
