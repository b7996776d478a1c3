"""File systems of a chosen type and size, on loop devices."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def loop_mount(kind: str, megabytes: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="hutch-fs-") as scratch:
        image, mount_point = Path(scratch, "image"), Path(scratch, "mnt")
        mount_point.mkdir()
        with image.open("wb") as file:
            file.truncate(megabytes << 20)
        # Blocks that ext4 reserves for root could be filled by a test, and never used by hutchd.
        options = ["-m", "0"] if kind == "ext4" else []
        subprocess.run([f"mkfs.{kind}", "-q", *options, image], check=True)
        subprocess.run(["mount", "-o", "loop", image, mount_point], check=True)
        try:
            yield mount_point
        finally:
            subprocess.run(["umount", "--lazy", mount_point], check=True)
