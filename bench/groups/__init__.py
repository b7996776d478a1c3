"""One module for each group of figures."""

from collections.abc import Callable, Iterator

from ..figure import Figure
from ..rig import Rig
from . import e2b, memory, network, pause, preview, resume, start, templates, workspace

GROUPS: dict[str, Callable[[Rig], Iterator[Figure]]] = {
    "start": start.measure,
    "pause": pause.measure,
    "resume": resume.measure,
    "memory": memory.measure,
    "network": network.measure,
    "e2b": e2b.measure,
    "templates": templates.measure,
    "preview": preview.measure,
    "workspace": workspace.measure,
}
