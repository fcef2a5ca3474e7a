"""A fit from top to bottom: prepare, search, answer, result.

Only this module tells grids, tables and scattered points apart.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial

import pandas as pd

from .aggregate import Aggregator
from .answer import against_trajectories, answer, term_pools, without_search
from .checkpoint import Checkpoints
from .config import DiscoverConfig
from .equation import Equation
from .errors import DiscoverError
from .execute.threads import one_blas_thread
from .memory import entries
from .open_form import from_stated, widened
from .open_form.limit import Limit
from .pinn.problem import PointProblem, point_problems, setups
from .result import Result
from .result.history import Record
from .result.preview import Preview
from .result.provenance import data_hash, versions
from .result.records import Answer, Entry
from .result.thinning import grid_preview, table_preview
from .runtime.collector import full_collections_rare
from .task.added_noise import with_added_noise
from .task.data import Data, first_of, runs_of
from .task.pde.scattered import ScatteredDataset
from .task.precompile import precompiling
from .task.problem import Problem, Reuse, grid_problem, table_problem
from .task.regression.dataset import TabularDataset
from .task.settings import settle_grid, settle_table
from .train import UNFINISHED_REASONS, Observer, Recorder, Search
from .train.cycles import CycledSearch
from .train.stopwatch import searching
from .trajectory.need import uses_trajectories
from .trajectory.preview import trajectory_preview
from .trajectory.problem import TrajectoryProblem, settle_trajectories, trajectory_problem
from .trajectory.verdict import chosen, finished, second_opinion, with_formulas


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
    problems = make_problems(data, config, reuse=around.reuse, stop=around.stop)
    # Formulas are fitted by the kernels of tables.
    is_open = config.open_form is not False
    kinds = ["table"] if isinstance(data, TabularDataset) else ["grid", *["table"] * is_open]
    with (
        around.checkpoints,
        full_collections_rare(),
        one_blas_thread,
        precompiling(*kinds) as is_first_run,
    ):
        if is_first_run:  # while the other process compiles
            from . import controller  # noqa: F401
        for problem in problems:
            digest = results[0].provenance["data_sha256"] if results else data_hash(data)
            results.append(_solve(problem, len(results) + 1, digest, around))
        result = replace(results[0], others=tuple(results[1:]))
        around.checkpoints.keep_result(result)
    return result


def make_problems(
    data: Data,
    config: DiscoverConfig,
    tokens: Sequence[str] | None = None,
    reuse: Reuse | None = None,
    stop: threading.Event | None = None,
) -> Iterator[Problem]:
    """A problem per left side, over `tokens` or else the config's library."""
    data = with_added_noise(data, config.added_noise, config.seed)
    if _uses_trajectories(data, config):
        if tokens is not None:
            raise DiscoverError(
                "this data is judged by trajectories, which give no terms until a law is fitted; "
                "use Model.fit, or give a grid and trajectories=False"
            )
        for lhs in first_of(data).left_sides:
            limit = Limit(config.max_seconds, 0.0, stop or threading.Event())
            yield trajectory_problem(data, lhs, config, limit.is_reached)
    elif _needs_network(data, config):
        if tokens is not None:
            raise DiscoverError(
                "scattered points, or a config with pinn, have no derivatives until a network is "
                "trained; use Model.fit, or give a grid and pinn=None"
            )
        yield from point_problems(data, config)
    elif isinstance(data, TabularDataset):
        yield table_problem(data, config, tokens, reuse or Reuse())
    else:
        for lhs in first_of(data).left_sides:
            yield grid_problem(data, lhs, config, tokens, reuse or Reuse())


def settled_configs(data: Data, config: DiscoverConfig) -> list[DiscoverConfig]:
    """For each left side. It refuses what a fit would, as far as that needs no device."""
    if _uses_trajectories(data, config):
        runs = runs_of(data)
        return [settle_trajectories(config, runs, s) for s in runs[0].left_sides]
    if _needs_network(data, config):
        return [setup.config for setup in setups(data, config)]
    if isinstance(data, TabularDataset):
        return [settle_table(config, data, with_library=True)]
    runs = runs_of(data)
    return [settle_grid(config, runs, lhs, with_library=True) for lhs in runs[0].left_sides]


def _uses_trajectories(data: Data, config: DiscoverConfig) -> bool:
    return not isinstance(data, TabularDataset) and uses_trajectories(runs_of(data), config)


def _needs_network(data: Data, config: DiscoverConfig) -> bool:
    sets = data if isinstance(data, list | tuple) else [data]
    return bool(config.pinn) or any(isinstance(each, ScatteredDataset) for each in sets)


def _solve(problem: Problem, number: int, digest: str, around: Surroundings) -> Result:
    config, devices = problem.config, {"scorer": problem.task.device}
    if known := without_search(problem):
        found, reason = known
        if isinstance(problem, TrajectoryProblem) and reason == "max_terms":
            found, problem = chosen(problem, [])
        return _result(problem, found, reason, digest, devices)
    limit = Limit(config.max_seconds, problem.seconds, around.stop)
    stated, problem = _with_formulas(problem, partial(from_stated, is_stopped=limit.is_reached))
    if stated:
        return _result(problem, stated, limit.reason or "template", digest, devices)

    judge = _judge_of(problem) if isinstance(problem, PointProblem) else None
    search = _search(problem, around, digest)
    saver = around.checkpoints.attach(search, number, digest)
    earlier = searching(search.stopwatch.seconds)
    if problem.seconds:
        search.stopwatch.seconds["trajectories"] += problem.seconds
    with around.watch(search) as observer:
        observers: list[Observer] = [saver, observer] if observer else [saver]
        stop_reason = search.run(observers, around.stop, problem.seconds)
    saver.save()
    with search.stopwatch("conclusion"):
        if isinstance(search, CycledSearch):
            found, problem = search.conclude(), search.problem
            if judge and stop_reason not in UNFINISHED_REASONS:
                found = second_opinion(found, judge())
        elif isinstance(problem, TrajectoryProblem):
            found, problem = chosen(problem, term_pools(problem, search))
        else:
            found = answer(problem, search)
    if config.open_form and search.aggregator:
        spent = searching(search.stopwatch.seconds) - earlier
        limit = Limit(config.max_seconds, spent, around.stop)
        if stop_reason in UNFINISHED_REASONS:
            limit.reason = stop_reason
        with search.stopwatch("open_form"):
            terms = search.aggregator.terms
            widen = partial(widened, plain=found, terms=terms, is_stopped=limit.is_reached)
            wider, problem = _with_formulas(problem, widen, found)
            found = wider or found
        stop_reason = limit.reason or stop_reason
    with search.stopwatch("conclusion"):
        fame = entries(problem.task, search.hall_of_fame.items[: config.hall_of_fame])
        weights = search.controller.trained()
        devices |= {"controller": search.controller.device}
        result = _result(problem, found, stop_reason, digest, devices, fame, search.history)
    result = replace(result, seconds=dict(search.stopwatch.seconds), controller=weights)
    for recorder in search.recorders.values():
        recorder.finish(search, result)
    return result


def _judge_of(problem: PointProblem) -> Callable[[], TrajectoryProblem] | None:
    """Makes the problem of fitting trajectories to what the network saw, if the config allows."""
    config = problem.config.replace(pinn=None, stability_selection=0, open_form=False)
    points = problem.setup.observed_points()
    if config.trajectories is False or not uses_trajectories([points], config):
        return None
    return partial(trajectory_problem, points, problem.lhs, config, lambda: False)


def _with_formulas(
    problem: Problem, find: Callable[[Problem], Answer | None], plain: Answer | None = None
) -> tuple[Answer | None, Problem]:
    if isinstance(problem, TrajectoryProblem):
        return with_formulas(problem, find, plain)
    return find(problem), problem


def _search(problem: Problem, around: Surroundings, digest: str) -> Search:
    subject = problem.name, digest, problem.lhs
    if isinstance(problem, PointProblem):
        return CycledSearch(problem, around.recorders, answer, subject)
    space = problem.bank_space
    aggregator = Aggregator(space, problem.task.library) if space else None
    return Search(
        problem.search_task, problem.config, aggregator, around.recorders(problem), subject
    )


def _result(
    problem: Problem,
    found: Answer,
    stop_reason: str,
    digest: str,
    devices: dict[str, str],
    hall_of_fame: tuple[Entry, ...] = (),
    history: Sequence[Record] = (),
) -> Result:
    runs = [] if isinstance(problem.data, TabularDataset) else runs_of(problem.data)
    remarks = list(dict.fromkeys(remark for run in runs for remark in run.remarks))
    if level := problem.config.added_noise:
        remarks.append(f"Noise of {100 * level:g}% was added to the data.")
    if isinstance(problem, TrajectoryProblem):
        found = finished(problem, found)
    else:
        found = against_trajectories(problem, found)
    return Result(
        **vars(replace(found, notes=(*found.notes, *remarks))),
        hall_of_fame=hall_of_fame,
        history=pd.DataFrame(history, columns=Record._fields),
        config=problem.config,
        dataset_name=problem.name,
        stop_reason=stop_reason,
        seconds={},
        preview=preview(problem, found.best.equation),
        n_points=problem.n_points,
        n_left_out=problem.n_left_out,
        provenance={"data_sha256": digest, "versions": versions(), "devices": devices},
        data=problem.data,
    )


def preview(problem: Problem, equation: Equation) -> Preview:
    first = first_of(problem.data)
    if isinstance(first, TabularDataset):
        return table_preview(first, equation)
    if isinstance(problem, TrajectoryProblem):
        return trajectory_preview(problem, equation)
    assert problem.space
    on_network = isinstance(problem, PointProblem) and problem.setup.regular_space(problem.weights)
    return grid_preview(problem.space, first, equation, on_network or None)
