"""What a baseline takes from a real sandbox, so that the machine is described only once."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from harness import Daemon, Sandbox


@dataclass(frozen=True)
class Model:
    snapshot: Path  # the template snapshot
    layers: int  # of the disk
    disk_mb: int
    transport: str
    kernel_arguments: str

    @classmethod
    def of(cls, daemon: Daemon, sandbox: Sandbox) -> Self:
        machine = daemon.machine_dir(sandbox)
        memories = daemon.state_dir.glob("snapshots/template-*/memory")
        (snapshot,) = [path.parent for path in memories if path.samefile(machine / "memory")]
        manifest = json.loads((snapshot / "snapshot.json").read_text())
        return cls(
            snapshot,
            len(list(machine.glob("disk-*.qcow2"))),
            manifest["disk_mb"],
            manifest["transport"],
            sandbox.run(["cat", "/proc/cmdline"]),
        )
