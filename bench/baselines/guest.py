"""The files and settings that make a baseline's guest the same as a sandbox's."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from harness.paths import CACHE, INITRAMFS

CPUS, MEMORY_MB, DISK_MB = 2, 512, 4096
LINK_PORT = "hutch.link"


@dataclass(frozen=True)
class Guest:
    template: str
    accelerator: str
    tsc_khz: int
    scratch: Path

    kernel = CACHE / "kernel/vmlinux"
    initramfs = INITRAMFS

    @property
    def image(self) -> Path:
        return CACHE / "templates" / self.template / "root.erofs"

    @property
    def link_socket(self) -> Path:
        return self.scratch / "link.sock"

    @property
    def kernel_arguments(self) -> str:
        """Those of daemon/vm/domain.c. The link is serial, which needs nothing of the host."""
        arguments = (
            "console=ttyS0 quiet panic=-1 reboot=t mitigations=off no5lvl pci=off tsc=reliable "
            "no_timer_check rcupdate.rcu_expedited=1 dummy.numdummies=0 hutch.link=serial"
        )
        if self.accelerator == "tcg":
            arguments += f" tsc_early_khz={self.tsc_khz}"
        return arguments

    def new_disk(self) -> Path:
        self.scratch.mkdir(exist_ok=True)
        disk = self.scratch / "disk.img"
        disk.unlink(missing_ok=True)
        command = ["mkfs.ext4", "-q", "-O", "^has_journal", str(disk), f"{DISK_MB}M"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        return disk
