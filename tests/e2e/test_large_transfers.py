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


@pytest.mark.slow
def test_a_large_file_is_copied_in_and_out_unchanged(daemon, hutch, fresh, original):
    copy = original.with_name("copy")
    with process.growing_less_than(16 * MB, daemon.pid):
        hutch.ok("cp", original, f"{fresh.id}:large")
        hutch.ok("cp", f"{fresh.id}:large", copy)
    assert filecmp.cmp(original, copy, shallow=False)


@pytest.mark.slow
def test_a_large_pipe_passes_through_unchanged(daemon, hutch, fresh, original):
    copy = original.with_name("copy")
    with (
        process.growing_less_than(16 * MB, daemon.pid),
        original.open("rb") as source,
        copy.open("wb") as sink,
        hutch.spawn("exec", fresh.id, "--", "cat", stdin=source, stdout=sink) as client,
    ):
        assert client.wait() == 0
    assert filecmp.cmp(original, copy, shallow=False)
