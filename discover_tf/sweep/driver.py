"""Running what a sweep's folder still lacks."""

import itertools
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any

from ..checkpoint import StopSignals
from ..errors import DiscoverError, unknown
from ..runtime import host
from ..runtime.user_code import importing_from, search_path
from .folder import Folder
from .local import block, run_locally, share_cpus
from .outputs import NAMES, derived_files
from .plan import Plan, Run, make_plan
from .spec import Spec, SpecSource, read_spec
from .table import SweepResult
from .worker import Job

_CLUSTERS = ("slurm", "pbs")


@dataclass(frozen=True)
class _Where:
    workers: int | None
    threads: int | None
    shard: tuple[int, int] | None
    scheduler: str | None
    cluster: str | None
    cluster_options: Mapping[str, Any] | None

    def __post_init__(self) -> None:
        for name, value in (("workers", self.workers), ("threads", self.threads)):
            if value is not None and not (isinstance(value, Integral) and value > 0):
                raise DiscoverError(f"{name} must be a whole number above 0, not {value!r}")
        if self.shard and not 1 <= self.shard[0] <= self.shard[1]:
            raise DiscoverError("shard I of N needs I from 1 to N; start the job array at 1")
        if self.cluster not in (None, *_CLUSTERS):
            raise unknown("cluster", self.cluster, _CLUSTERS)
        if self.scheduler and (self.cluster or self.workers):
            raise DiscoverError("a scheduler has its own workers; leave out workers and cluster")
        if self.cluster_options and not self.cluster:
            raise DiscoverError("cluster options need a cluster, slurm or pbs")
        if self.cluster and not self.workers:
            raise DiscoverError("a cluster needs workers, the number of jobs to submit")
        needed = ["distributed"] if self.scheduler else ["dask_jobqueue", "cryptography"]
        if (self.scheduler or self.cluster) and not all(map(find_spec, needed)):
            raise DiscoverError("this needs Dask: pip install 'discover_tf[cluster]'")


def check_sweep(spec: SpecSource) -> int:
    """Check a spec against its data, and count its runs."""
    return len(make_plan(read_spec(spec)).runs)


def run_sweep(
    spec: SpecSource,
    folder: str | PathLike[str],
    *,
    workers: int | None = None,
    threads: int | None = None,
    shard: tuple[int, int] | None = None,
    scheduler: str | None = None,
    cluster: str | None = None,
    cluster_options: Mapping[str, Any] | None = None,
    force: bool = False,
    verbose: bool = True,
) -> SweepResult:
    """Do the runs of `spec` that `folder` lacks, and write the tables and figures there.

    `shard=(i, n)` does only part i of n, counted from 1, and leaves writing to `merge_sweep`.
    `scheduler` is a Dask scheduler's address. `cluster`, "slurm" or "pbs", submits `workers` jobs.
    `force` lets the tables and figures replace files that are not as a sweep wrote them.
    Ctrl-C, SIGTERM and SIGUSR1 take effect once the runs in hand are saved.
    """
    if host.is_worker:
        raise DiscoverError(
            "workers import your script; put run_sweep under if __name__ == '__main__'"
        )
    where = _Where(workers, threads, shard, scheduler, cluster, cluster_options)
    if shard and force:
        raise DiscoverError("a shard writes no tables, so force applies to the merge")
    given, store = read_spec(spec), _folder(folder)
    plan = make_plan(given)
    if not shard:
        derived_files(store, force).check(NAMES)
    store.start(plan)
    if shard:
        plan = plan._replace(runs=list(block(plan.runs, shard[0] - 1, shard[1])))
    lacking = {run.key: run for run in plan.runs if not store.finished(run.key)}
    for key in lacking:
        store.forget_error(key)

    def say(text: str) -> None:
        if verbose:
            print(f"{text}\n", end="", file=sys.stderr, flush=True)  # one write: threads share it

    counter = itertools.count(1)

    def report(job: Job) -> None:
        if news := _news(store, job.key):
            say(f"[{next(counter)}/{len(lacking)}] {lacking[job.key]}: {news}")

    say(f"{len(lacking)} of {len(plan.runs)} runs to do in {store.path}")
    if lacking:
        with StopSignals() as signals:
            jobs = [_job(run, given, plan, store) for run in lacking.values()]
            _dispatch(jobs, report, signals.stop, where, say)
    result = SweepResult.of(plan, store)
    return result if shard else result.write(force=force)


def merge_sweep(
    spec: SpecSource, folder: str | PathLike[str], *, force: bool = False
) -> SweepResult:
    """Write the tables and figures from the runs of `spec` that `folder` has. It runs nothing."""
    store = _folder(folder)
    store.plan()
    plan = make_plan(read_spec(spec))
    store.start(plan)
    return SweepResult.of(plan, store).write(force=force)


def _folder(path: str | PathLike[str]) -> Folder:
    return Folder(Path(path).expanduser().resolve())


def _job(run: Run, spec: Spec, plan: Plan, store: Folder) -> Job:
    entry = next(each for each in spec.data if each.name == run.data)
    digest, config = plan.subjects[run.data].sha256, run.config | {"seed": run.seed}
    with importing_from(spec.folder):
        folders = search_path()
    return Job(str(store.path), run.key, entry.sources, entry.reading, digest, config, folders)


def _news(store: Folder, key: str) -> str | None:
    if record := store.finished(key):
        found = (each["equation"] or "no equation" for each in record["outcomes"].values())
        return f"{'; '.join(found)} ({record['wall_seconds']:.1f} s)"
    error = store.error(key)
    return error and f"failed: {error}"


def _dispatch(
    jobs: list[Job],
    report: Callable[[Job], None],
    stop: threading.Event,
    where: _Where,
    say: Callable[[str], None],
) -> None:
    if not (where.scheduler or where.cluster):
        workers, threads = share_cpus(len(jobs), where.workers, where.threads)
        say(f"worker processes: {workers}, threads in each: {threads}")
        return run_locally(jobs, report, stop, workers, threads)
    from .cluster import connected, queued, run_on_dask

    if where.cluster:
        count, options = min(where.workers or 1, len(jobs)), where.cluster_options or {}
        connection = queued(where.cluster, count, options, Path(jobs[0].folder))
    else:
        connection = connected(str(where.scheduler))
    with connection as client:
        say(f"Dask scheduler: {client.scheduler.address}; runs start as its workers come free")
        return run_on_dask(jobs, report, stop, client, where.threads or 1)
