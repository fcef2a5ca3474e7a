"""`discover-tf fit`"""

import argparse
import json
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import discover_tf as kd

from ..errors import DiscoverError
from ..runtime.atomic import free_name
from .reading import add_reading_options, load
from .report import add_formats_option, engine

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(fit: argparse.ArgumentParser) -> None:
    fit.set_defaults(action=_fit)
    fit.add_argument(
        "data",
        nargs="*",
        metavar="DATA",
        help="a file, a folder or a named data set; several are runs, or snapshots of one",
    )
    add_reading_options(fit)
    settings = fit.add_mutually_exclusive_group()
    settings.add_argument(
        "--preset", help="auto (the default), chafee, burgers, paper or paper-CASE"
    )
    settings.add_argument("--config", type=Path, metavar="FILE", help="a config of the original")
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
    add_formats_option(fit)
    fit.add_argument(
        "--log-dir", type=Path, metavar="FOLDER", help="write the original's CSV files"
    )
    fit.add_argument(
        "--force",
        action="store_true",
        help="let --save, --save-controller and --report replace any file",
    )
    fit.add_argument(
        "--checkpoint-dir",
        type=Path,
        metavar="FOLDER",
        help="keep checkpoints and result.json here; the same command carries on",
    )
    fit.add_argument(
        "--checkpoint-every",
        type=int,
        metavar="N",
        help="iterations between them (default: by time)",
    )
    fit.add_argument("--resume-from", type=Path, metavar="FOLDER", help="start from another folder")
    fit.add_argument("--warm-start", metavar="FILE", help="start from a saved controller")
    fit.add_argument("--save-controller", type=Path, metavar="FILE", help="write its weights")
    fit.add_argument("--tensorboard", metavar="FOLDER", help="log the history for TensorBoard")
    fit.add_argument("--device", help="auto (the default), cpu or cuda")
    fit.add_argument("--json", action="store_true", help="print the result as one JSON object")
    fit.add_argument("--quiet", action="store_true", help="show no progress")


def assignment(text: str) -> tuple[str, Any]:
    name, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise DiscoverError(f"--set takes FIELD=VALUE, not {text!r}")
    try:
        return name, json.loads(
            {"True": "true", "False": "false", "None": "null"}.get(value, value)
        )
    except json.JSONDecodeError:
        return name, value


def _fields(args: argparse.Namespace) -> dict[str, Any]:
    fields = dict(map(assignment, args.set))
    for name, terms in (("required_terms", args.require), ("forbidden_terms", args.forbid)):
        fields |= {name: re.split(r",(?![^()]*\))", terms)} if terms else {}
    return fields | _given(args, "warm_start")


def _callbacks(args: argparse.Namespace, others: tuple[Any, ...]) -> dict[str, Any]:
    return {"callbacks": [*others, kd.TensorBoard(args.tensorboard)]} if args.tensorboard else {}


def _given(args: argparse.Namespace, *options: str) -> dict[str, Any]:
    return {name: value for name in options if (value := getattr(args, name)) is not None}


def _from_config(args: argparse.Namespace) -> tuple["kd.Model", Any]:
    fields = _fields(args) | _given(args, "seed", "device")
    fields |= {} if args.generations is None else {"n_iterations": args.generations}
    optimizer = kd.DeepSymbolicOptimizer_PDE(args.config)
    optimizer.override(fields, args.data, args.log_dir)
    data = load(args.data or optimizer.sources(), args)
    options = _given(args, "checkpoint_dir", "checkpoint_every")
    options |= _callbacks(args, optimizer.settings.callbacks)
    return optimizer.model(data, **options, **{"verbose": False} if args.quiet else {}), data


def _from_preset(args: argparse.Namespace) -> tuple["kd.Model", Any]:
    if not args.data:
        raise DiscoverError("DATA is required without --config (see discover-tf fit --help)")
    data, fields = load(args.data, args), _fields(args)
    fields |= _callbacks(args, kd.DiscoverConfig(callbacks=fields.get("callbacks", ())).callbacks)
    from ..config.presets import canonical_name

    if (preset := canonical_name(args.preset or "auto")) != "auto":
        preset = f"paper-{args.data[0]}" if preset == "paper" else preset
        fields = {"config": kd.DiscoverConfig.preset(preset, **fields)}
    options = "generations", "seed", "device", "checkpoint_dir", "checkpoint_every", "log_dir"
    arguments: dict[str, Any] = fields | _given(args, *options) | {"verbose": not args.quiet}
    return kd.Model(**arguments), data


def _is_superseded(args: argparse.Namespace) -> bool:
    """Whether the file to save is a copy of the result that the checkpoint folder holds."""
    if not args.checkpoint_dir:
        return False
    from ..checkpoint.folder import outline

    try:
        kept, saved = map(kd.Result.load, (args.checkpoint_dir / "result.json", args.save))
    except DiscoverError:
        return False
    return outline(kept) == outline(saved)


def _may_save(args: argparse.Namespace) -> bool:
    return args.force or not args.save.exists() or _is_superseded(args)


def _fit(args: argparse.Namespace) -> None:
    if args.save and not _may_save(args):
        raise DiscoverError(f"{args.save} exists; choose another name or add --force")
    if args.save_controller and not args.force:
        kd.ControllerWeights.check_replaceable(args.save_controller)
    if args.report:
        engine(args.report, args).check_folder()
    elif args.formats:
        raise DiscoverError("--formats needs --report")
    was_there = args.save and args.save.exists()
    model, data = _from_config(args) if args.config else _from_preset(args)
    try:
        model.fit(data, args.resume_from, max_seconds=args.max_seconds)
    finally:  # a signal ends the command, but leaves a result
        if hasattr(model, "result_"):
            if args.save and not was_there and not _may_save(args):
                args.save, taken = free_name(args.save), args.save
                print(f"{taken} has appeared meanwhile; saving as {args.save}", file=sys.stderr)
            _deliver(model.result_, args)
        if model.log_path_ and not args.quiet:
            print(f"log: {model.log_path_}", file=sys.stderr)


def _deliver(result: "kd.Result", args: argparse.Namespace) -> None:
    try:
        print(json.dumps(_summary(result)) if args.json else result, flush=True)
    finally:
        if args.save:
            result.save(args.save, force=args.force)
        if args.save_controller and result.controller:
            result.controller.save(args.save_controller, force=args.force)
        elif args.save_controller:
            print("there was no search, so no controller is saved", file=sys.stderr)
    if args.report:
        print(f"report: {engine(args.report, args).render_all(result)}", file=sys.stderr)


def _records(table: "pd.DataFrame") -> Any:
    """JSON has no infinity, so an unbounded interval is null."""
    is_finite = table.notna() & ~table.isin([math.inf, -math.inf])
    return table.astype(object).where(is_finite, None).to_dict("records")


def _summary(result: "kd.Result") -> dict[str, Any]:
    equation = result.equation
    terms = equation.terms if equation else {}
    return {
        "equation": equation and str(equation),
        "short_form": equation and equation.short_form(),
        "rhs": equation and str(equation.to_sympy()),
        "latex": equation and equation.to_latex(),
        "reward": result.reward,
        "nmse": result.nmse,
        "verdict": result.verdict,
        "message": " ".join([result.headline(), result.verdict_line(), *result.remarks()]),
        "coefficients": {str(term): weight for term, weight in terms.items()},
        "uncertainties": dict(zip(map(str, terms), result.uncertainties, strict=False)),
        "numbers": _records(result.numbers()),
        "curves": {name: _records(curve.table()) for name, curve in result.curves.items()},
        "noise": result.noise,
        "selection_rates": result.selection_rates,
        "rivals": [str(rival.equation) for rival in result.rivals],
        "points_left_out": result.n_left_out,
        "iterations": len(result.history),
        "stop_reason": result.stop_reason,
        "seconds": result.seconds,
        "provenance": result.provenance,
        "others": [_summary(other) for other in result.others],
    }
