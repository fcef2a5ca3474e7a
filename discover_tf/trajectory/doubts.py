"""Reasons to doubt an equation whose trajectories were fitted. Each is a sentence for the user."""

from collections.abc import Iterator

import numpy as np
import scipy

from ..answer import doubts
from ..answer.rows import MARGIN
from ..equation import Equation
from ..program import Program
from ..result import RUNS_DIFFER
from ..result.records import HALF_INTERVAL
from ..runtime.arrays import Floats
from ..stridge import solve_precisely
from .problem import TrajectoryProblem
from .rows import TangentSpace

_FALSE_ALARMS = 1e-3
_MOST_CHANGE = 1 / 3  # each way, which is a factor of 2 over the field's range
_INDEPENDENT = 1e-8


def doubts_of(problem: TrajectoryProblem, equation: Equation) -> Iterator[str]:
    study, collocation = problem.study, problem.collocation
    if not collocation.is_adequate(problem.fit):
        yield "Its solution misses the measurements by more than their noise."
    elif study.may_hide_misfit:
        yield "Its residuals are smooth, which may be shared noise or a missing term."
    if not study.is_resolved:
        yield "Its solution may have finer detail than the fit could follow."
    if study.is_cut_short:
        yield "The comparison of equations was cut short."
    if problem.fit.is_ill_posed:
        yield doubts.ILL_POSED
    runs = study.data.runs
    yield from filter(
        None, [doubts.ill_posed(equation, []), doubts.an_interpolation(equation, runs)]
    )
    for axis in filter(equation.symbols().__contains__, study.data.short_axes):
        yield f"With so few values of {axis}, an error of each could pass for a function of it."
    parts = [part.with_curves_written_out() for _, part in equation.parts]
    if np.isfinite(problem.space.values(parts)).all():
        test = _differing_runs if runs[1:] else _a_mean_field
        yield from test(problem, equation, parts)


def unbounded_coefficients(space: TangentSpace, equation: Equation) -> Iterator[str]:
    """Transport often varies with the field, and sparse data may be too weak to show it."""
    name, (weights, parts) = equation.left_side.field, zip(*equation.parts, strict=True)
    (field,) = space.values([Program.of(equation.variables, [name])])
    values = np.array(weights)[:, None] * space.values(parts)
    share = (field - field.min()) / np.ptp(field)
    for at, part in enumerate(parts):
        if not any(token.order for token in part.tokens):
            continue
        varied = np.vstack([values, values[at] * (2 * share - 1)])
        lengths = np.linalg.norm(varied, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
        if np.linalg.matrix_rank(varied / lengths, rtol=_INDEPENDENT) == len(varied):
            slope, error = _estimates(space, varied)[-1]
            if (reach := abs(slope) + HALF_INTERVAL * error) > _MOST_CHANGE:
                term = equation.part_text(at)
                yield f"The coefficient of {term} could vary with {name} by up to {reach:.0%}."


def _differing_runs(
    problem: TrajectoryProblem, equation: Equation, parts: list[Program]
) -> Iterator[str]:
    """A score test of a coefficient for each run, and their values after that one step."""
    space, runs = problem.space, problem.collocation.node_runs
    values = space.values(parts)
    own = np.vstack([values * (runs == run) for run in np.unique(runs)])
    gain = _chi_square(space, values) - _chi_square(space, own)
    if gain < scipy.special.chdtri(len(own) - len(values), _FALSE_ALARMS):
        return
    yield RUNS_DIFFER
    for run, pairs in enumerate(_estimates(space, own).reshape(-1, len(parts), 2)):
        texts = (
            f"{weight:.4g} +/- {HALF_INTERVAL * error:.2g} for {equation.part_text(at)}"
            for at, (weight, error) in enumerate(pairs)
        )
        yield f"Run {run} has about {', '.join(texts)}."


def _a_mean_field(
    problem: TrajectoryProblem, equation: Equation, parts: list[Program]
) -> Iterator[str]:
    """As `doubts.a_mean_field` does on a grid."""
    space, clock, name = problem.space, equation.variables.axes[-1], equation.left_side.field
    if clock not in equation.symbols() or equation.is_steady:
        return
    times, field = space.values([Program.of(equation.variables, [n]) for n in (clock, name)])
    frames = np.unique(times, return_inverse=True)[1]
    mean = np.bincount(frames, field - field.mean()) / np.bincount(frames)
    frozen = doubts.at_fixed_time(parts, clock, times.max())
    varying = space.values([each for each in frozen if each not in parts])
    imitation = _chi_square(space, np.vstack([space.values(frozen), varying * mean[frames]]))
    if doubt := doubts.a_monotonic_series(equation, mean):
        yield doubt
    elif imitation < _chi_square(space, space.values(parts)) + MARGIN:
        yield doubts.MEAN_FIELD.format(clock=clock, field=name)


def _estimates(space: TangentSpace, forcings: Floats) -> Floats:
    """(forcings, 2): the weight of each, and its standard error."""
    columns = space.effects(forcings)
    lengths = np.linalg.norm(columns, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
    inverse = np.linalg.pinv((columns / lengths).T) / lengths
    return np.column_stack([inverse @ space.target(), np.linalg.norm(inverse, axis=1)])


def _chi_square(space: TangentSpace, forcings: Floats) -> float:
    target = space.target()
    columns = np.vstack([np.nan_to_num(space.effects(forcings)), target])
    return float(solve_precisely(columns.T)[1] * (target @ target))
