"""Measures hutch beside baselines. The exit status is 1 if a target is missed or a group fails."""

import argparse
import os
import sys
import time
import traceback
from dataclasses import replace
from pathlib import Path

from harness.daemon import LAUNCHERS
from harness.paths import TOP

from . import report
from .compare import Build, Comparison
from .groups import GROUPS
from .reaper import continue_under_reaper
from .report import Failure, Results
from .rig import Options, Rig, open_rig


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP", help=f"of: {', '.join(GROUPS)} (default: all)")
    add("--launcher", choices=LAUNCHERS, help="measure under this one alone (default: both)")
    add("--rounds", type=int, default=3, help="scales the number of samples (default: 3)")
    add("--template", default="base", help="of every guest (default: base)")
    add("--scale", type=int, default=200, help="live sandboxes in the group scale (default: 200)")
    add("--keep", type=Path, metavar="DIR", help="keep the paused sandboxes of scale there")
    add("--output", type=Path, metavar="DIR", help="also write the table, JSON and a plot there")
    add("--against", type=Path, metavar="CHECKOUT", help="compare with the build in that checkout")
    formats = parser.add_mutually_exclusive_group()
    for flag, formatter in (("--json", report.as_json), ("--markdown", report.as_markdown)):
        formats.add_argument(flag, dest="format", action="store_const", const=formatter)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - GROUPS.keys():
        parser.error(f"no group '{unknown.pop()}': choose from {', '.join(GROUPS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if arguments.scale < 10:
        parser.error("--scale must be at least 10")
    if arguments.against and (arguments.keep or arguments.output or arguments.format):
        parser.error("--against does not go with --keep, --output, --json or --markdown")
    if arguments.against and not (arguments.against / "build/hutchd").exists():
        parser.error(f"{arguments.against} has no build/hutchd: run `scripts/test build` there")
    if os.geteuid() != 0:
        parser.error("the benchmarks start hutchd and libvirt's driver, which needs root")
    for directory in filter(None, (arguments.output, arguments.keep)):
        try:
            directory.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            parser.error(f"cannot make {directory}: {error.strerror}")
    return arguments


def measure(rig: Rig, name: str, launcher: str, results: Results) -> None:
    """A group that fails keeps the figures that it has yielded."""
    group = GROUPS[name]
    print(f"Measuring '{name}' ({launcher}).", file=sys.stderr)
    start = time.monotonic()
    try:
        rig.begin(launcher)
        for figure in group.measure(rig):
            shown = launcher if group.per_launcher else None
            results.figures.append(replace(figure, group=name, launcher=shown))
            print(f"  {report.in_brief(figure)}", file=sys.stderr)
    except Exception as error:
        traceback.print_exc()
        results.failures.append(Failure(name, launcher, f"{type(error).__name__}: {error}"))
    print(f"  took {time.monotonic() - start:.0f} s", file=sys.stderr)


def write(results: Results, directory: Path) -> None:
    (directory / "results.md").write_text(report.as_markdown(results) + "\n")
    (directory / "results.json").write_text(report.as_json(results) + "\n")
    if results.figures:
        # libvirt forks this process for its baselines, which matplotlib's bulk would slow.
        from . import plot

        plot.draw(results, directory / "results.png")


def compare(arguments: argparse.Namespace) -> int:
    options = ["--template", arguments.template, "--scale", str(arguments.scale)]
    if arguments.launcher:
        options += ["--launcher", arguments.launcher]
    comparison = Comparison(Build(arguments.against.resolve()), Build(TOP))
    try:
        comparison.measure(arguments.groups or list(GROUPS), arguments.rounds, options)
    finally:
        print(comparison.as_text(), flush=True)
    return 0 if comparison.passed else 1


def main() -> int:
    arguments = parse_arguments()
    if arguments.against:
        return compare(arguments)
    continue_under_reaper()
    launchers = [arguments.launcher] if arguments.launcher else LAUNCHERS
    options = Options(arguments.template, arguments.rounds, arguments.scale, arguments.keep)
    with open_rig(options, launchers[0]) as rig:
        results = Results(rig.conditions)
        try:
            for name in arguments.groups or GROUPS:
                for launcher in launchers if GROUPS[name].per_launcher else launchers[:1]:
                    measure(rig, name, launcher, results)
        finally:
            # Also after an interrupt.
            print((arguments.format or report.as_text)(results), flush=True)
            if arguments.output:
                write(results, arguments.output)
    return 0 if results.passed else 1


sys.exit(main())
