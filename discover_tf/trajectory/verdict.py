"""The answer to a trajectory problem. The tests are those of grids, on its tangent rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import compress

import numpy as np
import scipy

from ..answer.candidates import Pools
from ..answer.doubts import ILL_POSED, MEAN_FIELD, an_interpolation, at_fixed_time
from ..answer.finalist import Finalist
from ..answer.rows import MARGIN, Rows
from ..answer.verdict import concluded, distinct
from ..equation import Equation
from ..equation.monomial import expand
from ..open_form.law import Law, unknown_number
from ..program import Program
from ..result.records import Answer
from ..runtime.arrays import Floats
from ..stridge import solve_precisely
from ..task.problem import Problem
from .collocation import FROM_AFAR, Fit
from .problem import TrajectoryProblem

_FALSE_ALARMS = 1e-3
_MISFIT = "Its solution misses the measurements by more than their noise."
_UNRESOLVED = "Its solution may have finer detail than the fit could follow."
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
    doubts = tuple(_doubts(problem, found.best.equation)) if found.verdict != "none" else ()
    smoothers = problem.collocation.smoothers
    return replace(
        found,
        verdict="approximate" if doubts else found.verdict,
        noise={name: float(each.noise.size / each.spread) for name, each in smoothers.items()},
        notes=(*descriptions(problem), *found.notes, *doubts),
    )


def _doubts(problem: TrajectoryProblem, equation: Equation) -> Iterator[str]:
    space, fit, data = problem.space, problem.fit, problem.study.data
    if problem.collocation.residual(fit) > Rows(space).plausible:
        yield _MISFIT
    if not problem.study.is_resolved:
        yield _UNRESOLVED
    if problem.study.is_cut_short:
        yield "The comparison of equations was cut short."
    if fit.is_ill_posed:
        yield ILL_POSED
    yield from filter(None, [an_interpolation(equation, data.runs)])
    for axis in filter(equation.symbols().__contains__, data.short_axes):
        yield f"With so few values of {axis}, an error of each could pass for a function of it."
    parts = [part.with_curves_written_out() for _, part in equation.parts]
    values, runs = space.values(parts), problem.collocation.node_runs
    if not np.isfinite(values).all():
        return

    def chi_square(*forcings: Floats) -> float:
        columns = np.vstack([space.effects(np.vstack(forcings)), target := space.target()])
        return float(solve_precisely(columns.T)[1] * (target @ target))

    clock = equation.variables.axes[-1]
    if data.runs[1:]:
        gain = chi_square(values) - chi_square(*(values * (runs == r) for r in np.unique(runs)))
        if gain > scipy.special.chdtri(len(values) * (len(data.runs) - 1), _FALSE_ALARMS):
            yield "The runs are fitted better with coefficients of their own; fit each alone."
    elif equation.variables.space and clock in equation.symbols():
        names = (Program.of(equation.variables, [name]) for name in (clock, data.field))
        times, field = space.values(list(names))
        frames = np.unique(times, return_inverse=True)[1]
        mean = (np.bincount(frames, field) / np.bincount(frames))[frames]
        frozen = at_fixed_time(parts, clock, times.max())
        varying = list(compress(frozen, (a != b for a, b in zip(frozen, parts, strict=True))))
        imitation = chi_square(space.values(frozen), space.values(varying) * (mean - mean.mean()))
        if imitation < chi_square(values) + MARGIN:
            yield MEAN_FIELD.format(clock=clock, field=data.field)


def descriptions(problem: TrajectoryProblem) -> Iterator[str]:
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
