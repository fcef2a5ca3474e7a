"""The `discover-tf` command. Heavy imports wait inside the commands, so `--help` is instant."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import discover_tf as kd

from .errors import DiscoverError

_BAD_INPUT, _INTERRUPTED = 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DiscoverError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="discover-tf", description="Find the PDE behind a data set.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {kd.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    fit = commands.add_parser("fit", help="search for an equation")
    fit.set_defaults(action=_fit)
    fit.add_argument("data", metavar="DATA", help="a data set's name (see `discover-tf data`)")
    fit.add_argument("--preset", default="auto", help="auto, chafee, burgers, paper or paper-CASE")
    fit.add_argument("--generations", type=int, metavar="N", help="number of iterations")
    fit.add_argument("--seed", type=int, metavar="N")
    fit.add_argument("--max-seconds", type=float, metavar="S", help="time limit for the search")
    fit.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="FIELD=VALUE",
        help="change a config field; VALUE is JSON or a bare word; may be repeated",
    )
    fit.add_argument("--device", default="auto", help="auto or cpu")
    fit.add_argument("--json", action="store_true", help="print the result as one JSON object")
    fit.add_argument("--quiet", action="store_true", help="show no progress")

    data = commands.add_parser("data", help="list the named data sets, or download them")
    data.set_defaults(action=_list_data)
    actions = data.add_subparsers(metavar="ACTION")
    actions.add_parser("list", help="list the named data sets (the default)")
    fetch = actions.add_parser("fetch", help="download the published sets for use offline")
    fetch.set_defaults(action=_fetch_data)
    fetch.add_argument("--wheel", type=Path, help="take them from this copy of KD's wheel")
    return parser


def _assignment(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise DiscoverError(f"--set takes FIELD=VALUE, not {text!r}")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except json.JSONDecodeError:
        return name, value


def _fit(args: argparse.Namespace) -> None:
    fields = dict(map(_assignment, args.set))
    preset = f"paper-{args.data}" if args.preset == "paper" else args.preset
    settings = (
        fields if preset == "auto" else {"config": kd.DiscoverConfig.preset(preset, **fields)}
    )
    options = {"generations": args.generations, "seed": args.seed, "device": args.device}
    given = {name: value for name, value in options.items() if value is not None}
    model = kd.Model(verbose=not args.quiet, **(settings | given))
    result = model.fit(kd.load_dataset(args.data), max_seconds=args.max_seconds).result_
    if args.json:
        summary = {
            "equation": str(result.equation),
            "rhs": str(result.equation.to_sympy()),
            "latex": result.equation.to_latex(),
            "expression": result.best.expression,
            "reward": result.reward,
            "nmse": result.nmse,
            "iterations": len(result.history),
            "stop_reason": result.stop_reason,
            "seconds": result.seconds,
        }
        print(json.dumps(summary))
    else:
        print(result.equation)
        print(
            f"reward {result.reward:.4f}, nmse {result.nmse:.3g}, {len(result.history)} iterations"
        )


def _list_data(_args: argparse.Namespace) -> None:
    from .task.pde.download import data_dir, registry

    for name, entry in registry()["datasets"].items():
        print(f"{name:22}{entry['source']:13}{entry['equation']}")
    print()
    for name, source in registry()["sources"].items():
        print(f"{name}: {source['credit']}. Licence: {source['licence']}.")
    print(f"Published sets are downloaded on first use to {data_dir()}")


def _fetch_data(args: argparse.Namespace) -> None:
    from .task.pde.download import fetch

    print(fetch(args.wheel))


def main(argv: Sequence[str] | None = None) -> int:
    try:
        args = _parser().parse_args(argv)
        args.action(args)
    except DiscoverError as error:
        print(f"discover-tf: {error}", file=sys.stderr)
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
