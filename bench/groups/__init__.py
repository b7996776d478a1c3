"""One module for each group of figures."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..figure import Figure
from ..rig import Rig
from . import (
    commands,
    create,
    datasets,
    e2b,
    fork,
    idle,
    isolates,
    memory,
    network,
    outbound,
    pause,
    preview,
    rate,
    restore,
    resume,
    scale,
    start,
    templates,
    throughput,
    workspace,
)


class Group(NamedTuple):
    measure: Callable[[Rig], Iterator[Figure]]
    per_launcher: bool = False


GROUPS = {
    "create": Group(create.measure, per_launcher=True),
    "restore": Group(restore.measure, per_launcher=True),
    "start": Group(start.measure, per_launcher=True),
    "exec": Group(commands.measure_exec),
    "cell": Group(commands.measure_cell),
    "rate": Group(rate.measure, per_launcher=True),
    "fork": Group(fork.measure, per_launcher=True),
    "throughput": Group(throughput.measure),
    "density": Group(idle.measure_memory, per_launcher=True),
    "idle": Group(idle.measure_cpu, per_launcher=True),
    "pause": Group(pause.measure, per_launcher=True),
    "resume": Group(resume.measure),
    "memory": Group(memory.measure, per_launcher=True),
    "network": Group(network.measure),
    "e2b": Group(e2b.measure),
    "templates": Group(templates.measure),
    "preview": Group(preview.measure),
    "workspace": Group(workspace.measure),
    "datasets": Group(datasets.measure, per_launcher=True),
    "isolates": Group(isolates.measure),
    "isolates-scale": Group(isolates.measure_scale),
    "outbound": Group(outbound.measure),
    "scale": Group(scale.measure, per_launcher=True),
}
