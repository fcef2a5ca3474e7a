"""Putting a search together from data and a config, and turning its end state into a result."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from . import stability
from .aggregate import Aggregator
from .aggregate.bank import Bank
from .aggregate.verdict import Judge
from .config import DiscoverConfig
from .equation import Equation
from .errors import DiscoverError
from .functions import number_token
from .memory import Candidate
from .monomial import expand
from .program import Batch, Program
from .result import Entry, Result
from .task.pde.pde import PDETask
from .task.problem import Problem, make_problems
from .task.task import Data, Task
from .train import Search
from .train_stats import Record

_PROGRAMS_PRUNED = 20


def discover(data: Data, config: DiscoverConfig, watch: Callable[[DiscoverConfig], Any]) -> Result:
    """One search per left side. `watch(config)` is a context that gives a search's observer."""
    first, *others = (_solve(problem, watch) for problem in make_problems(data, config))
    return replace(first, others=tuple(others))


def _solve(problem: Problem, watch: Callable[[DiscoverConfig], Any]) -> Result:
    task, config = problem.task, problem.config
    if isinstance(task, PDETask) and not task.space.target().any():
        nothing = Equation(task.lhs, (), task.library.variables)
        best = Entry(nothing, Program((number_token(0),)), 0.0, 1.0, 0)
        return _result(problem, {"best": best, "verdict": "none", "front": ()}, "constant_field")
    bank = Bank(task.space) if isinstance(task, PDETask) and config.selection == "front" else None
    if bank and len(bank.required) == config.max_terms:
        return _result(problem, Judge(bank, problem.lhs).conclude(bank.propose([])), "max_terms")

    aggregator = Aggregator(problem.bank_space, task.library) if problem.bank_space else None
    search = Search(problem.search_task, config, aggregator)
    with watch(config) as observer:
        stop_reason = search.run(observer)
    with search.stopwatch("conclusion"):
        fame = entries(task, search.hall_of_fame.items[: config.hall_of_fame])
        answer = _by_front(bank, problem, search) if bank else _by_reward(task, search)
        result = _result(problem, answer, stop_reason, fame, search.history)
    return replace(result, seconds=dict(search.stopwatch.seconds))


def entries(task: Task, found: Sequence[Candidate]) -> tuple[Entry, ...]:
    fits = task.explain(Batch.of([candidate.codes for candidate in found]))
    return tuple(
        Entry(task.equation(fit), fit.program, fit.reward, fit.nmse, fit.size)
        for fit in fits
        if fit.reason is None
    )


def _result(
    problem: Problem,
    answer: dict[str, Any],
    stop_reason: str,
    hall_of_fame: tuple[Entry, ...] = (),
    history: Sequence[Record] = (),
) -> Result:
    return Result(
        **answer,
        hall_of_fame=hall_of_fame,
        history=pd.DataFrame(history, columns=Record._fields),
        config=problem.config,
        dataset_name=problem.name,
        stop_reason=stop_reason,
        seconds={},
        preview=problem.preview(answer["best"].equation),
        n_points=problem.n_points,
        n_left_out=problem.n_left_out,
        data=problem.data,
    )


def _by_front(bank: Bank, problem: Problem, search: Search) -> dict[str, Any]:
    """Without the aggregator, terms may be dropped from a program but never joined across two."""
    found = [*search.hall_of_fame.items[:_PROGRAMS_PRUNED], *search.front.entries()]
    variables = bank.space.variables
    pools = [set(expand(each.program, variables)[-1]) for each in entries(problem.task, found)]
    if search.aggregator:
        pools = [set(search.aggregator.terms).union(*pools)]
    proposals = {each.terms: each for pool in pools for each in bank.propose(pool)}
    if not proposals:
        return _by_reward(problem.task, search) | {"verdict": "none"}
    return Judge(bank, problem.lhs, set().union(*pools)).conclude(sorted(proposals.values()))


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
