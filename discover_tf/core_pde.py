"""Putting a search together from data and a config, and turning its end state into a result."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace

import pandas as pd

from .aggregate import Aggregator
from .answer import by_search, entries, without_search
from .checkpoint import Checkpoints
from .collector import full_collections_rare
from .config import DiscoverConfig
from .cycles import CycledSearch
from .execute.precompile import precompiling
from .execute.threads import one_blas_thread
from .pinn.problem import PointProblem, point_problems
from .provenance import data_hash, versions
from .result import Answer, Entry, Result
from .task.problem import Problem, Reuse, make_problems, needs_network, runs_of
from .task.regression.dataset import TabularDataset
from .task.task import Data
from .train import Observer, Recorder, Search
from .train_stats import Record


@dataclass(frozen=True)
class Surroundings:
    """How a run is watched, stored and stopped. None of it changes an iteration."""

    watch: Callable[[Search], AbstractContextManager[Observer | None]] = lambda _: nullcontext()
    recorders: Callable[[Problem], dict[str, Recorder]] = lambda _: {}
    checkpoints: Checkpoints = field(default_factory=lambda: Checkpoints(None, None, None))
    stop: threading.Event = field(default_factory=threading.Event)
    reuse: Reuse | None = None


def discover(data: Data, config: DiscoverConfig, around: Surroundings) -> Result:
    """One search per left side."""
    results: list[Result] = []
    problems = (
        point_problems(data, config)
        if needs_network(data, config)
        else make_problems(data, config, reuse=around.reuse)
    )
    kind = "table" if isinstance(data, TabularDataset) else "grid"
    with (
        around.checkpoints,
        full_collections_rare(),
        one_blas_thread,
        precompiling(kind) as is_first_run,
    ):
        if is_first_run:  # while the other process compiles
            from . import controller  # noqa: F401
        for problem in problems:
            digest = results[0].provenance["data_sha256"] if results else data_hash(data)
            results.append(_solve(problem, len(results) + 1, digest, around))
        result = replace(results[0], others=tuple(results[1:]))
        around.checkpoints.keep_result(result)
    return result


def _solve(problem: Problem, number: int, digest: str, around: Surroundings) -> Result:
    config, devices = problem.config, {"scorer": problem.task.device}
    awaits_network = isinstance(problem, PointProblem) and problem.left_size
    if not awaits_network and (known := without_search(problem)):
        return _result(problem, *known, digest, devices)

    search = _search(problem, around)
    saver = around.checkpoints.attach(search, number, digest)
    with around.watch(search) as observer:
        stop_reason = search.run([saver, observer] if observer else [saver], around.stop)
    saver.save()
    with search.stopwatch("conclusion"):
        if isinstance(search, CycledSearch):
            answer, problem = search.conclude(), search.problem
        else:
            answer = by_search(problem, search)
        fame = entries(problem.task, search.hall_of_fame.items[: config.hall_of_fame])
        devices |= {"controller": search.controller.device}
        result = _result(problem, answer, stop_reason, digest, devices, fame, search.history)
    result = replace(result, seconds=dict(search.stopwatch.seconds))
    for recorder in search.recorders.values():
        recorder.finish(search, result)
    return result


def _search(problem: Problem, around: Surroundings) -> Search:
    if isinstance(problem, PointProblem):
        return CycledSearch(problem, around.recorders)
    space = problem.bank_space
    aggregator = Aggregator(space, problem.task.library) if space else None
    return Search(problem.search_task, problem.config, aggregator, around.recorders(problem))


def _result(
    problem: Problem,
    answer: Answer,
    stop_reason: str,
    digest: str,
    devices: dict[str, str],
    hall_of_fame: tuple[Entry, ...] = (),
    history: Sequence[Record] = (),
) -> Result:
    runs = [] if isinstance(problem.data, TabularDataset) else runs_of(problem.data)
    remarks = dict.fromkeys(remark for run in runs for remark in run.remarks)
    return Result(
        **vars(replace(answer, notes=(*answer.notes, *remarks))),
        hall_of_fame=hall_of_fame,
        history=pd.DataFrame(history, columns=Record._fields),
        config=problem.config,
        dataset_name=problem.name,
        stop_reason=stop_reason,
        seconds={},
        preview=problem.preview(answer.best.equation),
        n_points=problem.n_points,
        n_left_out=problem.n_left_out,
        provenance={"data_sha256": digest, "versions": versions(), "devices": devices},
        data=problem.data,
    )
