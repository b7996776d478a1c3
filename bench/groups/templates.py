"""A custom template beside a built-in one, and a rebuild beside the first build."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from ..figure import Figure, Series, Target
from ..rig import Rig

NAME = "measured"
CREATES_PER_ROUND = 5

DOCKERFILE = """
FROM tiny
COPY app /srv/app
RUN sha256sum /srv/app/* > /tmp/sums
ENV GREETING=hello
"""


def _write_context(directory: Path) -> None:
    (directory / "Dockerfile").write_text(DOCKERFILE)
    (directory / "app").mkdir()
    for number in range(100):
        (directory / f"app/{number}.txt").write_text(f"line {number}\n" * 1000)


def _build(rig: Rig, directory: Path, *options: object) -> float:
    return rig.time(lambda: rig.daemon.cli.ok("template", "build", *options, NAME, directory))


def _builds(rig: Rig, directory: Path) -> tuple[float, float]:
    times = _build(rig, directory), _build(rig, directory)
    rig.daemon.cli.ok("template", "rm", NAME)
    rig.daemon.api.delete("/build-cache")
    return times


def _create(rig: Rig, template: str) -> float:
    seconds = rig.time(lambda: rig.daemon.create(template=template))
    rig.clear()
    return seconds


def _measure_creates(rig: Rig, directory: Path) -> Figure:
    base = rig.template
    _build(rig, directory, "--pool-size", 2, "--start", "sleep 99999", "--ready", "pidof sleep")
    count = rig.rounds * CREATES_PER_ROUND
    pairs = [(_create(rig, NAME), _create(rig, base)) for _ in range(count)]
    rig.daemon.cli.ok("template", "rm", NAME)
    rig.daemon.api.delete("/build-cache")
    customs, bases = zip(*pairs, strict=True)
    return Figure(
        Series("create from a custom template's pool", customs),
        Series(f"create from the pool of `{base}`", bases),
        "seconds",
        Target("within", 1.2),
    )


def measure(rig: Rig) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        _write_context(directory)
        # This also boots the builder's own template, which only a host's very first build does.
        yield _measure_creates(rig, directory)
        firsts, rebuilds = zip(*[_builds(rig, directory) for _ in range(rig.rounds)], strict=True)
    yield Figure(
        Series("unchanged rebuild", rebuilds),
        Series("first build", firsts),
        "seconds",
        Target("faster", 20),
    )
