"""`discover-tf sweep`"""

import argparse
import re
from pathlib import Path

from ..errors import DiscoverError
from .fit import assignment

_SOME_RUNS_LACKING = 1


def add_arguments(sweep: argparse.ArgumentParser) -> None:
    sweep.set_defaults(action=_sweep)
    sweep.add_argument("spec", type=Path, metavar="SPEC", help="a TOML or JSON file")
    sweep.add_argument("-o", "--output", type=Path, metavar="FOLDER", help="default: SPEC_sweep")
    sweep.add_argument("--quiet", action="store_true", help="show no line per run")
    sweep.add_argument(
        "--force", action="store_true", help="replace tables and figures that a sweep did not write"
    )
    instead = sweep.add_mutually_exclusive_group()
    instead.add_argument("--check", action="store_true", help="check the spec, and run nothing")
    instead.add_argument(
        "--merge", action="store_true", help="write the tables from the runs so far; run nothing"
    )
    where = sweep.add_argument_group("where it runs (default: a process for each CPU)")
    where.add_argument("--workers", type=int, metavar="N", help="processes, or a cluster's jobs")
    where.add_argument("--threads", type=int, metavar="N", help="threads for each run")
    where.add_argument("--shard", metavar="I/N", help="run only part I of N, counted from 1")
    where.add_argument("--scheduler", metavar="ADDRESS", help="use this Dask scheduler's workers")
    where.add_argument("--cluster", help="slurm or pbs: submit jobs through dask-jobqueue")
    where.add_argument(
        "--cluster-option",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="an argument of SLURMCluster or PBSCluster, such as queue=short; may be repeated",
    )


def _shard(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)):
        raise DiscoverError(f"--shard takes I/N, such as 3/8, not {text!r}")
    return int(found[1]), int(found[2])


def _sweep(args: argparse.Namespace) -> int:
    from ..sweep import check_sweep, merge_sweep, run_sweep

    for option in args.cluster_option:
        if "=" not in option:
            raise DiscoverError(f"--cluster-option takes NAME=VALUE, not {option!r}")
    where = {
        "workers": args.workers,
        "threads": args.threads,
        "shard": None if args.shard is None else _shard(args.shard),
        "scheduler": args.scheduler,
        "cluster": args.cluster,
        "cluster_options": dict(map(assignment, args.cluster_option)) or None,
    }
    if (args.check or args.merge) and any(value is not None for value in where.values()):
        raise DiscoverError("--check and --merge run nothing, so leave out where to run")
    if args.check and args.force:
        raise DiscoverError("--check writes nothing, so leave out --force")
    if args.check:
        print(f"{check_sweep(args.spec)} runs")
        return 0
    folder = args.output or args.spec.parent / f"{args.spec.stem}_sweep"
    if args.merge:
        result = merge_sweep(args.spec, folder, force=args.force)
    else:
        result = run_sweep(args.spec, folder, force=args.force, verbose=not args.quiet, **where)
    print(result)
    return 0 if result.is_complete else _SOME_RUNS_LACKING
