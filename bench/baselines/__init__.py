"""The same machine without hutch: started by QEMU's command line, or by libvirt alone."""

from harness import Daemon, Sandbox

from .baseline import Baseline
from .libvirt import Libvirt
from .model import Model
from .qemu import Qemu

__all__ = ["Baseline", "take_baseline"]


def take_baseline(daemon: Daemon, sandbox: Sandbox, launcher: str) -> Baseline:
    """Copies the description of the machine of a new sandbox, which `launcher` has started."""
    model = Model.of(daemon, sandbox)
    scratch = daemon.directory / f"baseline-{launcher}"
    scratch.mkdir(exist_ok=True)
    if launcher == "libvirt":
        return Baseline(model, Libvirt(daemon, sandbox, scratch), scratch)
    return Baseline(model, Qemu(sandbox), scratch)
