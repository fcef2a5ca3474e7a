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
_READING_OPTIONS = {
    "lhs": "the left sides, such as u_t or u_tt (default: a first-order equation for each field)",
    "coords": "the coordinates: x,t or x=position,t=age",
    "fields": "the fields: u,v or u=height",
    "axes": "the order of the axes in the file, where their lengths do not tell",
    "periodic": "the space axes that wrap around (alone: all of them)",
    "target": "treat the file as a table, and find a formula for this column",
    "sheet": "the workbook's sheet, by name or number",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise DiscoverError(f"{message} (see {self.prog} --help)")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading a file (lists are separated by commas)")
    for name, meaning in _READING_OPTIONS.items():
        alone = {"nargs": "?", "const": True} if name == "periodic" else {}
        group.add_argument(f"--{name}", help=meaning, **alone)  # type: ignore[arg-type]


def _load(source: str, args: argparse.Namespace) -> Any:
    return kd.load(source, **{name: getattr(args, name) for name in _READING_OPTIONS})


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="discover-tf", description="Find the PDE behind a data set.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {kd.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    fit = commands.add_parser("fit", help="search for an equation")
    fit.set_defaults(action=_fit)
    fit.add_argument(
        "data",
        nargs="+",
        metavar="DATA",
        help="a file or a named data set; several are several runs",
    )
    _add_reading_options(fit)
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
    fit.add_argument("--require", metavar="TERMS", help="terms that the answer must have: u_xx,u^3")
    fit.add_argument("--forbid", metavar="TERMS", help="terms that it must not have")
    fit.add_argument("--save", type=Path, metavar="FILE", help="write the result as JSON")
    fit.add_argument("--report", type=Path, metavar="FOLDER", help="write figures and report.html")
    fit.add_argument("--force", action="store_true", help="let --save replace an existing file")
    fit.add_argument("--device", default="auto", help="auto or cpu")
    fit.add_argument("--json", action="store_true", help="print the result as one JSON object")
    fit.add_argument("--quiet", action="store_true", help="show no progress")

    report = commands.add_parser("report", help="draw the report of a saved result")
    report.set_defaults(action=_report)
    report.add_argument("result", type=Path, metavar="RESULT", help="a file from `fit --save`")
    report.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="default: RESULT_report"
    )
    report.add_argument("--data", metavar="DATA", help="the data, to simulate the equation on")
    report.add_argument(
        "--simulation-seconds", type=float, default=3.0, metavar="S", help="time limit for that"
    )
    _add_reading_options(report)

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


def _model(args: argparse.Namespace) -> "kd.Model":
    fields = dict(map(_assignment, args.set))
    for name, terms in (("required_terms", args.require), ("forbidden_terms", args.forbid)):
        fields |= {name: terms.split(",")} if terms else {}
    if args.preset != "auto":
        preset = f"paper-{args.data[0]}" if args.preset == "paper" else args.preset
        fields = {"config": kd.DiscoverConfig.preset(preset, **fields)}
    options = {"generations": args.generations, "seed": args.seed, "device": args.device}
    given = {name: value for name, value in options.items() if value is not None}
    arguments: dict[str, Any] = fields | given | {"verbose": not args.quiet}
    return kd.Model(**arguments)


def _fit(args: argparse.Namespace) -> None:
    if args.save and args.save.exists() and not args.force:
        raise DiscoverError(f"{args.save} exists; choose another name or add --force")
    runs = [_load(source, args) for source in args.data]
    data = runs if len(runs) > 1 else runs[0]
    result = _model(args).fit(data, max_seconds=args.max_seconds).result_
    print(json.dumps(_summary(result)) if args.json else result, flush=True)
    if args.save:
        result.save(args.save)
    if args.report:
        print(f"report: {kd.VizEngine(args.report).render_all(result)}", file=sys.stderr)


def _summary(result: "kd.Result") -> dict[str, Any]:
    equation = result.equation
    terms = equation.terms if equation else {}
    return {
        "equation": equation and str(equation),
        "rhs": equation and str(equation.to_sympy()),
        "latex": equation and equation.to_latex(),
        "reward": result.reward,
        "nmse": result.nmse,
        "verdict": result.verdict,
        "message": " ".join([result.headline(), *result.remarks()]),
        "coefficients": {str(term): weight for term, weight in terms.items()},
        "uncertainties": dict(zip(map(str, terms), result.uncertainties, strict=False)),
        "rivals": [str(rival.equation) for rival in result.rivals],
        "points_left_out": result.n_left_out,
        "iterations": len(result.history),
        "stop_reason": result.stop_reason,
        "seconds": result.seconds,
        "others": [_summary(other) for other in result.others],
    }


def _report(args: argparse.Namespace) -> None:
    if not args.data and any(getattr(args, name) for name in _READING_OPTIONS):
        raise DiscoverError("the options for reading a file need --data")
    result = kd.Result.load(args.result)
    folder = args.output or args.result.with_name(f"{args.result.stem}_report")
    engine = kd.VizEngine(folder, simulation_seconds=args.simulation_seconds)
    print(engine.render_all(result, dataset=args.data and _load(args.data, args)))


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
