"""Measures hutch beside baselines. The exit status is 1 if a target is missed."""

import argparse
import os
import sys

from . import report
from .figure import Figure
from .groups import GROUPS
from .reaper import continue_under_reaper
from .rig import open_rig


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of: {', '.join(GROUPS)}")
    parser.add_argument("--rounds", type=int, default=7, help="samples of each time (default: 7)")
    parser.add_argument("--template", default="base", help="of every guest (default: base)")
    formats = parser.add_mutually_exclusive_group()
    for flag, formatter in (("--json", report.as_json), ("--markdown", report.as_markdown)):
        formats.add_argument(flag, dest="format", action="store_const", const=formatter)
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - GROUPS.keys():
        parser.error(f"no group '{unknown.pop()}': choose from {', '.join(GROUPS)}")
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    if os.geteuid() != 0:
        parser.error("the benchmarks start hutchd and libvirt's driver, which needs root")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    continue_under_reaper()
    figures: list[Figure] = []
    with open_rig(arguments.template, arguments.rounds) as rig:
        conditions = rig.conditions()
        for name in arguments.groups or GROUPS:
            print(f"Measuring '{name}'.", file=sys.stderr)
            figures += GROUPS[name](rig)
    print((arguments.format or report.as_text)(conditions, figures))
    return 0 if all(figure.met for figure in figures) else 1


sys.exit(main())
