"""`discover-tf report`"""

import argparse
from pathlib import Path
from typing import Any

import discover_tf as kd

from ..errors import DiscoverError
from .reading import READING_OPTIONS, add_reading_options, load


def add_arguments(report: argparse.ArgumentParser) -> None:
    report.set_defaults(action=_report)
    report.add_argument("result", type=Path, metavar="RESULT", help="a file from `fit --save`")
    report.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="default: RESULT_report"
    )
    report.add_argument("--data", metavar="DATA", help="the data, to simulate the equation on")
    report.add_argument(
        "--simulation-seconds", type=float, default=3.0, metavar="S", help="time limit for that"
    )
    add_formats_option(report)
    report.add_argument(
        "--force", action="store_true", help="replace files that a report did not write"
    )
    add_reading_options(report)


def add_formats_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--formats", metavar="LIST", help="of the figures (default: png,pdf,svg)")


def engine(folder: Path, args: argparse.Namespace, **options: Any) -> "kd.VizEngine":
    options |= {} if args.formats is None else {"formats": args.formats}
    return kd.VizEngine(folder, force=args.force, **options)


def _report(args: argparse.Namespace) -> None:
    if not args.data and any(getattr(args, name) for name in READING_OPTIONS):
        raise DiscoverError("the options for reading a file need --data")
    result = kd.Result.load(args.result)
    folder = args.output or args.result.with_name(f"{args.result.stem}_report")
    drawing = engine(folder, args, simulation_seconds=args.simulation_seconds)
    print(drawing.render_all(result, dataset=args.data and load([args.data], args)))
