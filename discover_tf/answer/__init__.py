"""From what a search found to the equation that is reported, for every kind of data."""

from dataclasses import replace

from ..aggregate.bank import Bank
from ..equation import Equation
from ..equation.monomial import Monomial, expand
from ..functions import number_token
from ..memory import valid_fits
from ..program import Program
from ..result.records import Answer, Entry
from ..task.data import runs_of
from ..task.pde.noise.model import NoisySpace
from ..task.pde.terms import TermSpace
from ..task.problem import Problem
from ..train import Search
from .doubts import a_mean_field, an_interpolation, drifting, ill_posed
from .rows import Rows
from .runs import run_by_run
from .unchecked import best_sums, highest_rewards, voted
from .verdict import judged

_PROGRAMS_PRUNED = 20


def answer(problem: Problem, search: Search, is_final: bool = True) -> Answer:
    """Only a final answer is put to the stability vote."""
    space, n_voters = problem.space, problem.config.stability_selection * is_final
    if not space or problem.config.selection == "reward":
        found = voted(highest_rewards(problem.task, search, n_voters), n_voters, search.rng)
    elif problem.is_measured:
        found = _judged(problem, term_pools(problem, search)) or replace(
            voted(highest_rewards(problem.task, search, 0), 0, search.rng), verdict="none"
        )
    else:
        finalists = best_sums(space, problem.lhs, term_pools(problem, search), n_voters)
        found = voted(finalists, n_voters, search.rng)
    return with_noise(found, space, bool(found.selection_rates))


def without_search(problem: Problem) -> tuple[Answer, str] | None:
    """The answer and the stop reason, where there is nothing to search for."""
    space, config = problem.space, problem.config
    if space and not space.target().any():
        nothing = Equation(problem.lhs, (), space.variables)
        best = Entry(nothing, Program((number_token(0),)), 0.0, 1.0, 0)
        return Answer(best=best, verdict="none", front=()), "constant_field"
    if not (space and problem.is_measured and config.selection == "front"):
        return None
    all_are_given = len(Bank(space).required) == config.max_terms and not config.template
    found = _judged(problem, [set()]) if all_are_given else None
    return (with_noise(found, space, True), "max_terms") if found else None


def term_pools(problem: Problem, search: Search) -> list[set[Monomial]]:
    """Without the aggregator, terms may be dropped from a program but never joined across two."""
    found = [*search.hall_of_fame.items[:_PROGRAMS_PRUNED], *search.front.entries()]
    variables = problem.task.library.variables
    pools = [set(expand(fit.program, variables)[-1]) for fit in valid_fits(problem.task, found)]
    return [set(search.aggregator.terms).union(*pools)] if search.aggregator else pools


def _judged(problem: Problem, pools: list[set[Monomial]]) -> Answer | None:
    assert problem.space
    return judged(Rows(problem.space), problem.lhs, pools, problem.observed())


def against_trajectories(problem: Problem, found: Answer) -> Answer:
    """The last tests of an answer, whether of plain terms or an open form."""
    if not problem.space:
        return found
    found = run_by_run(problem, found) or found
    found = replace(found, notes=(*found.notes, *problem.space.remarks))
    if found.verdict != "settled":
        return found
    equation, observed = found.best.equation, problem.observed()
    doubt = (
        an_interpolation(equation, runs_of(problem.data))
        or ill_posed(equation, observed)
        or drifting(equation, observed)
        or a_mean_field(equation, problem.space)
    )
    return replace(found, verdict="approximate", notes=(*found.notes, doubt)) if doubt else found


def with_noise(found: Answer, space: TermSpace | None, is_allowed_for: bool) -> Answer:
    if not isinstance(space, NoisySpace):
        return found
    how = "with" if is_allowed_for else "with no further"
    note = f"{space.noise.description} {how} allowance for the noise."
    return replace(found, noise=space.noise.shares, notes=(note, *found.notes))
