"""Putting a search together from data and a config, and turning its end state into a result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from . import stability
from .config import DiscoverConfig
from .errors import DiscoverError
from .memory import Candidate
from .program import Batch
from .result import Entry, Result
from .task.problem import Problem, make_problems
from .task.task import Data, Task
from .train import Search
from .train_stats import Record

Observer = Callable[[Search], None]


def discover(data: Data, config: DiscoverConfig, watch: Callable[[DiscoverConfig], Any]) -> Result:
    """One search per left side. `watch(config)` is a context that gives an `Observer` or None."""
    results = []
    for problem in make_problems(data, config):
        search = Search(problem.task, problem.config)
        with watch(problem.config) as observer:
            stop_reason = search.run(observer)
        with search.stopwatch("conclusion"):
            result = summarise(problem, search, stop_reason)
        results.append(replace(result, seconds=dict(search.stopwatch.seconds)))
    return replace(results[0], others=tuple(results[1:]))


def entries(task: Task, found: Sequence[Candidate]) -> tuple[Entry, ...]:
    fits = task.explain(Batch.of([candidate.codes for candidate in found]))
    return tuple(
        Entry(task.equation(fit), fit.program, fit.reward, fit.nmse, fit.size)
        for fit in fits
        if fit.reason is None
    )


def summarise(problem: Problem, search: Search, stop_reason: str) -> Result:
    answer = _by_reward(problem.task, search)
    return Result(
        **answer,
        hall_of_fame=entries(
            problem.task, search.hall_of_fame.items[: problem.config.hall_of_fame]
        ),
        history=pd.DataFrame(search.history, columns=Record._fields),
        config=problem.config,
        dataset_name=problem.name,
        stop_reason=stop_reason,
        seconds={},
        preview=problem.preview(answer["best"].equation),
        n_points=problem.n_points,
        n_left_out=problem.n_left_out,
        data=problem.data,
    )


def _by_reward(task: Task, search: Search) -> dict[str, Any]:
    config, winner = search.config, search.hall_of_fame.winner()
    if winner is None:
        reason = task.explain(search.controller.sample(0)[0])[0].reason
        raise DiscoverError(f"no draw was valid; a typical reason: {reason}")
    votes: tuple[tuple[Entry, int], ...] = ()
    if config.stability_selection:
        pool = search.hall_of_fame.items[: config.stability_queue_capacity]
        finalists = stability.shortlist(pool, config.stability_selection)
        fits = task.explain(Batch.of([candidate.codes for candidate in finalists]))
        counts = stability.vote([task.design(fit) for fit in fits], search.rng)
        votes = tuple(zip(entries(task, finalists), counts, strict=True))
        winner = finalists[counts.index(max(counts))]
    return {
        "best": entries(task, [winner])[0],
        "verdict": "unchecked",
        "front": entries(task, search.front.entries()),
        "stability_votes": votes,
    }
