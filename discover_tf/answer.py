"""From what a search found to the equation that is reported."""

from collections.abc import Sequence
from dataclasses import replace

from . import stability
from .aggregate.bank import Bank
from .aggregate.noisy_verdict import answer_under_noise
from .aggregate.verdict import Judge
from .equation import Equation
from .errors import DiscoverError
from .functions import number_token
from .memory import Candidate
from .monomial import Monomial, expand
from .program import Batch, Program
from .result import Answer, Entry
from .task.pde.pde import PDETask
from .task.problem import Problem
from .task.task import Fit, Task
from .train import Search

_PROGRAMS_PRUNED = 20


def entry(task: Task, fit: Fit) -> Entry:
    return Entry(task.equation(fit), fit.program, fit.reward, fit.nmse, fit.size)


def entries(task: Task, found: Sequence[Candidate]) -> tuple[Entry, ...]:
    return tuple(entry(task, fit) for fit in _fits(task, found))


def without_search(problem: Problem) -> tuple[Answer, str] | None:
    """The answer and the stop reason, where there is nothing to search for."""
    task = problem.task
    if isinstance(task, PDETask) and not task.space.target().any():
        nothing = Equation(task.lhs, (), task.library.variables)
        best = Entry(nothing, Program((number_token(0),)), 0.0, 1.0, 0)
        return Answer(best=best, verdict="none", front=()), "constant_field"
    bank = _bank(problem)
    if bank and len(bank.required) == problem.config.max_terms:
        answer = _judged(bank, problem.lhs, [set()])
        return (_with_noise(answer, task), "max_terms") if answer else None
    return None


def by_search(problem: Problem, search: Search) -> Answer:
    bank = _bank(problem)
    answer = _judged(bank, problem.lhs, term_pools(problem.task, search)) if bank else None
    if not answer:
        answer = _by_reward(problem.task, search)
        answer = replace(answer, verdict="none") if bank else answer
    return _with_noise(answer, problem.task)


def _fits(task: Task, found: Sequence[Candidate]) -> list[Fit]:
    fits = task.explain(Batch.of([candidate.codes for candidate in found]))
    return [fit for fit in fits if fit.reason is None]


def _bank(problem: Problem) -> Bank | None:
    task = problem.task
    return (
        Bank(task.space) if isinstance(task, PDETask) and task.config.selection == "front" else None
    )


def term_pools(task: Task, search: Search) -> list[set[Monomial]]:
    """Without the aggregator, terms may be dropped from a program but never joined across two."""
    found = [*search.hall_of_fame.items[:_PROGRAMS_PRUNED], *search.front.entries()]
    pools = [set(expand(fit.program, task.library.variables)[-1]) for fit in _fits(task, found)]
    return [set(search.aggregator.terms).union(*pools)] if search.aggregator else pools


def _with_noise(answer: Answer, task: Task) -> Answer:
    noise = task.space.noise if isinstance(task, PDETask) else None
    if not noise:
        return answer
    how = "with" if answer.selection_rates else "with no further"
    note = f"{noise.description} {how} allowance for the noise."
    return replace(answer, noise=noise.shares, notes=(note,))


def _judged(bank: Bank, lhs: str, pools: list[set[Monomial]]) -> Answer | None:
    """The best sum of terms from any one pool; None if no term is usable."""
    if bank.space.noise:
        return answer_under_noise(bank, lhs, pools)
    proposals = bank.propose_from(pools)
    return Judge(bank, lhs, set().union(*pools)).conclude(proposals) if proposals else None


def _by_reward(task: Task, search: Search) -> Answer:
    config, winner = search.config, search.hall_of_fame.winner()
    if winner is None:
        reason = task.explain(search.controller.sample(0)[0])[0].reason
        raise DiscoverError(f"no draw was valid; a typical reason: {reason}")
    votes: tuple[tuple[Entry, int], ...] = ()
    if config.stability_selection:
        pool = search.hall_of_fame.items[: config.stability_queue_capacity]
        finalists = stability.shortlist(pool, config.stability_selection)
        counts = stability.vote([task.design(fit) for fit in _fits(task, finalists)], search.rng)
        votes = tuple(zip(entries(task, finalists), counts, strict=True))
        winner = finalists[counts.index(max(counts))]
    return Answer(
        best=entries(task, [winner])[0],
        verdict="unchecked",
        front=entries(task, search.front.entries()),
        stability_votes=votes,
    )
