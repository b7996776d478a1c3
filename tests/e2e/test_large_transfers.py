"""256 MB in and out, while the daemon's memory stays flat."""

import filecmp
import random

import pytest
from guest import MB

from harness import process

SIZE_MB = 256


@pytest.fixture
def original(tmp_path):
    path, generator = tmp_path / "original", random.Random(256)
    with path.open("wb") as file:
        for _ in range(SIZE_MB):
            file.write(generator.randbytes(MB))
    yield path
    for file in tmp_path.iterdir():
        file.unlink()


@pytest.fixture
def daemon_growth(daemon):
    """Tells by how much the daemon's peak memory has exceeded what it held at first."""
    process.reset_peak_memory(daemon.pid)
    before = process.memory(daemon.pid, "VmRSS")
    return lambda: process.memory(daemon.pid, "VmHWM") - before


def test_a_large_file_is_copied_in_and_out_unchanged(hutch, fresh, original, daemon_growth):
    copy = original.with_name("copy")
    hutch.ok("cp", original, f"{fresh.id}:large")
    hutch.ok("cp", f"{fresh.id}:large", copy)
    assert filecmp.cmp(original, copy, shallow=False)
    assert daemon_growth() < 16 * MB


@pytest.mark.slow
def test_a_large_pipe_passes_through_unchanged(hutch, fresh, original, daemon_growth):
    copy = original.with_name("copy")
    with (
        original.open("rb") as source,
        copy.open("wb") as sink,
        hutch.spawn("exec", fresh.id, "--", "cat", stdin=source, stdout=sink) as client,
    ):
        assert client.wait() == 0
    assert filecmp.cmp(original, copy, shallow=False)
    assert daemon_growth() < 16 * MB
