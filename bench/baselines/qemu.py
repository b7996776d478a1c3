"""A cold boot on bare QEMU: no manager, no jail, no snapshot."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .guest import CPUS, LINK_PORT, MEMORY_MB, Guest


def _command(guest: Guest, disk: Path) -> list[str]:
    options = [
        ("-machine", "microvm,acpi=on,rtc=on"),
        ("-accel", guest.accelerator),
        ("-cpu", "host" if guest.accelerator == "kvm" else "max"),
        ("-serial", "null"),
        ("-smp", CPUS),
        ("-m", MEMORY_MB),
        ("-display", "none"),
        ("-kernel", guest.kernel),
        ("-initrd", guest.initramfs),
        ("-append", guest.kernel_arguments),
        ("-drive", f"if=none,id=image,format=raw,readonly=on,file={guest.image}"),
        ("-device", "virtio-blk-device,drive=image"),
        ("-drive", f"if=none,id=disk,format=raw,file={disk}"),
        ("-device", "virtio-blk-device,drive=disk"),
        ("-device", "virtio-rng-device"),
        ("-device", "virtio-serial-device"),
        ("-chardev", f"socket,id=link,server=on,wait=off,path={guest.link_socket}"),
        ("-device", f"virtserialport,chardev=link,name={LINK_PORT}"),
    ]
    words = [str(word) for option in options for word in option]
    return ["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", *words]


@contextmanager
def bare_qemu(guest: Guest, disk: Path) -> Iterator[None]:
    with subprocess.Popen(_command(guest, disk), stdin=subprocess.DEVNULL) as qemu:
        try:
            yield
        finally:
            qemu.kill()
