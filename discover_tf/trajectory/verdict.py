"""The answer to a trajectory problem. The tests are those of grids, on its tangent rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ..answer.candidates import Pools
from ..answer.finalist import Finalist
from ..answer.rows import MARGIN, Rows
from ..answer.verdict import concluded, distinct
from ..equation.monomial import expand
from ..open_form.law import Law, unknown_number
from ..program import Program
from ..result.records import Answer
from ..runtime.arrays import Floats
from ..task.problem import Problem
from .collocation import FROM_AFAR, Fit
from .doubts import doubts_of, unbounded_coefficients
from .problem import TrajectoryProblem

_NO_SOLUTION = "No solution of it was found that follows the measurements."
_EXPLAINED = 0.9  # the least share of the field's change, in chi-square, of an approximate law


def chosen(problem: TrajectoryProblem, pools: Pools) -> tuple[Answer, TrajectoryProblem]:
    """The best sum of plain terms, and the problem with rows that are tangent to it."""
    pool, lhs = problem.pool.union(*pools), problem.lhs
    problem.study.choose(pool)
    selection = problem.study.selection
    problem = problem.about(selection.collocation, selection.leader.fit)

    def compare(_rows: Rows, lhs: str, others: Pools, _leader: Finalist) -> list[Finalist]:
        allowed = set().union(*others)
        sums = (
            each for each in problem.study.survey.sums(allowed, 3) if allowed >= set(each.terms)
        )
        return selection.finalists(lhs, selection.fitted_from_afar(sums))

    found = selection.finalists(lhs, selection.ranked)
    # Ill-posed sums are out of the running already.
    answer, (best, *others), rows = concluded(found, [pool], [], compare), found, selection.rows
    if best.residual > rows.plausible:
        # A misfit builds up along a trajectory, so it is no measure of the law's own.
        is_close = best.residual - rows.plausible < (1 - _EXPLAINED) * rows.signal
        is_close |= len(rows.required) >= rows.most_terms  # given terms are always reported
        close = (each for each in others if each.score(rows) < best.score(rows) + 2 * MARGIN)
        answer = replace(
            answer,
            verdict="approximate" if is_close else "none",
            rivals=tuple(each.entry() for each in distinct(best, close)) * bool(is_close),
        )
    return answer, problem


def second_opinion(found: Answer, problem: TrajectoryProblem) -> Answer:
    """A verdict on an equation that was found otherwise, as from a network's derivatives."""
    equation = found.best.equation
    judged, problem = chosen(problem, [set(expand(found.best.program, equation.variables)[-1])])
    judged = finished(problem, judged)
    notes = (*found.notes, *judged.notes)
    if judged.best.equation.terms.keys() == equation.terms.keys():
        return replace(judged, notes=notes, stability_votes=found.stability_votes)
    is_rival = any(equation.has_the_form_of(each.equation) for each in judged.rivals)
    if is_rival and judged.verdict == "ambiguous":
        return replace(found, verdict="ambiguous", rivals=(judged.best,), notes=notes)
    if judged.verdict == "none":
        return replace(found, verdict="none", notes=notes)
    better = f"The solution of {judged.best.equation} is a better account of the measurements."
    return replace(found, verdict="approximate", notes=(*found.notes, better))


def with_formulas(
    problem: TrajectoryProblem, find: Callable[[Problem], Answer | None], plain: Answer | None
) -> tuple[Answer | None, TrajectoryProblem]:
    """`find` works on tangent rows, so it is asked again on those of its own first answer."""
    first = problem
    for _ in range(2):
        if not (found := find(problem)) or (plain and found.best is plain.best):
            return found, first
        collocation, (law, weights) = problem.collocation, _law_of(found)
        if not (fit := collocation.fit(Fit(law, weights, problem.fit.coefficients), FROM_AFAR)):
            return replace(
                found, verdict="approximate", notes=(*found.notes, _NO_SOLUTION)
            ), problem
        problem = problem.about(*problem.study.adapted(collocation, fit))
    return found, problem


def _law_of(answer: Answer) -> tuple[Law, Floats]:
    """With its inner numbers as unknowns again, but for those that were snapped."""
    weights, parts = zip(*answer.best.equation.parts, strict=True)
    terms = [list(part.tokens) for part in parts]
    free = [each for each in answer.inner_numbers if not each.is_snapped]
    for index, number in enumerate(free):
        for at in number.positions:
            terms[number.part][at] = unknown_number(index)
    written = (Program(tuple(term)).with_curves_written_out().tokens for term in terms)
    return Law(tuple(written), tuple(each.value for each in free)), np.array(weights)


def finished(problem: TrajectoryProblem, found: Answer) -> Answer:
    """After the last tests, and with the noise that was assumed."""
    doubts = tuple(doubts_of(problem, found.best.equation)) if found.verdict != "none" else ()
    # Where rivals are listed, they already say that the law is open.
    if found.verdict == "settled":
        doubts += tuple(unbounded_coefficients(problem.space, found.best.equation))
    smoothers = problem.collocation.smoothers
    return replace(
        found,
        verdict="approximate" if doubts else found.verdict,
        noise={name: float(each.noise.size / each.spread) for name, each in smoothers.items()},
        notes=(*_descriptions(problem), *found.notes, *doubts),
    )


def _descriptions(problem: TrajectoryProblem) -> Iterator[str]:
    data, axes = problem.study.data, problem.space.variables.axes
    thinned = f" of the {data.n_values}" * (data.n_values > problem.n_points)
    yield (
        f"Equations were judged by fitting their solutions to {problem.n_points}{thinned} "
        "measurements, with the start and the edges unknown."
    )
    for name, smoother in problem.collocation.smoothers.items():
        noise, how = smoother.noise, "estimated" if problem.config.noise is None else "taken"
        parts = [
            f"Noise is {how} to be {100 * noise.size / smoother.spread:.3g}% of {name}'s spread"
        ]
        if name in data.runs[0].errors:
            bars = np.sqrt(np.mean(smoother.measured.bars**2))
            parts.append(f"{noise.size / bars:.2f} times its error bars")
        parts += ["growing with the signal"] * noise.grows
        parts += [
            f"shared along {axes[axis]} (neighbours correlate by {memory.neighbours:.2f})"
            for axis, memory in noise.memories.items()
        ] or ["independent from point to point"]
        outliers = np.count_nonzero(~noise.kept)
        yield ", ".join(parts) + "." + f" Outliers that were left out: {outliers}." * bool(outliers)
