"""The thinned copy of the data and the fit that a result carries."""

import math
from collections.abc import Iterable

import numpy as np

from ..const import fair_order
from ..equation import Equation
from ..program import MAX_PROGRAM_LENGTH, Program
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from ..task.pde.grid import Run
from ..task.pde.terms import TermSpace
from ..task.pde.weak_form import taper
from ..task.regression.dataset import TabularDataset
from .preview import Preview

MOST_ROWS = 5000
# By the number of space axes: the most points kept along each of them, and along time.
_MOST_POINTS = {0: (0, 2000), 1: (256, 200), 2: (96, 5), 3: (24, 3)}


def table_preview(table: TabularDataset, equation: Equation) -> Preview:
    rows = np.sort(fair_order(len(table.y))[:MOST_ROWS])
    columns = dict(zip(table.var_names, table.X[rows].T, strict=True))
    observed, predicted = table.y[rows], equation.evaluate(columns)
    shares = contributions(equation.evaluate_terms(columns), observed)
    return Preview({}, table.target_name, None, observed, predicted, shares, dict(table.units), {})


def grid_preview(
    fitted: TermSpace, dataset: PDEDataset, equation: Equation, shown: TermSpace | None = None
) -> Preview:
    """Of the first run, which is `dataset`. `shown` is a regular grid, if `fitted` is none."""
    in_space, in_time = _MOST_POINTS[len(fitted.variables.space)]
    space = (shown or fitted).thinned(0, in_time)
    run, name = space.runs[0], dataset.parse_left_side(equation.lhs)[0]
    counts = [min(len(axis.values), in_space) for axis in run.axes[:-1]] + [len(run.grid.times)]
    kept = [
        np.linspace(0, len(axis.values) - 1, count).round().astype(int)
        for axis, count in zip(run.axes, counts, strict=True)
    ]
    terms = _terms_at_points(space, equation)
    windows: dict[str, Floats] = {}
    if fitted.config.weak_form:
        windows, observed, predicted = _window_rows(fitted, equation)
        shares = contributions((_averaged(run, each) for each in terms), _averaged(run, run.target))
    else:
        observed, parts = run.target[np.ix_(*kept)], _for_kernels(equation)
        columns = [w * space.values([term])[0] for w, term in parts] or terms
        predicted = sum((each[np.ix_(*kept)] for each in columns), 0 * observed)
        shares = contributions(terms, np.where(run.inner, run.target, np.nan))
    field = run.unflatten(run.grid.inputs[space.variables.fields.index(name)], masked=False)
    return Preview(
        coords={axis.name: axis.values[at] for axis, at in zip(run.axes, kept, strict=True)},
        field_name=name,
        field=field[np.ix_(*kept)],
        observed=observed,
        predicted=predicted,
        contributions=shares,
        units=dict(dataset.units),
        windows=windows,
    )


def _terms_at_points(space: TermSpace, equation: Equation) -> list[Floats]:
    symbols = {key: space.values([program])[0] for key, program in equation.symbols().items()}
    shape = space.runs[0].target.shape
    return [np.broadcast_to(each, shape) for each in equation.evaluate_terms(symbols)]


def _for_kernels(equation: Equation) -> list[tuple[float, Program]]:
    """The parts; or none if one is too long for a kernel, so that the tidy terms must serve."""
    parts = [(weight, term.with_curves_written_out()) for weight, term in equation.parts]
    return parts if all(len(term.tokens) <= MAX_PROGRAM_LENGTH for _, term in parts) else []


def _window_rows(space: TermSpace, equation: Equation) -> tuple[dict[str, Floats], Floats, Floats]:
    """The first run's windows, and the averages of both sides over them."""
    run = space.runs[0]
    centres = {a.name: w @ a.values for a, w in zip(run.axes, _weights(run), strict=True)}
    *in_space, in_time = map(len, centres.values())
    observed, parts = space.target(), _for_kernels(equation)
    predicted = sum((w * space.vectors([term])[0] for w, term in parts), 0 * observed)
    rows = np.array([observed, predicted])[:, : in_time * math.prod(in_space)]
    rows = np.moveaxis(rows.reshape(2, in_time, *in_space), 1, -1)
    if not parts:
        rows[1] = sum(_averaged(run, each) for each in _terms_at_points(space, equation))
    if run.grid.has_holes:
        rows[:, _averaged(run, np.ones(run.target.shape)) == 0] = np.nan
    return centres, rows[0], rows[1]


def _weights(run: Run) -> list[Floats]:
    """(windows, points) for each axis."""
    windows = run.grid.windows
    return [w[:count, :n] for w, (n, _, count) in zip(windows.weights, windows.layout, strict=True)]


def _averaged(run: Run, values: Floats) -> Floats:
    """Over each window. As in a fit, a point that is left out counts as zero."""
    values = np.where(np.isfinite(values) & np.isfinite(run.target), values, 0)
    if run.is_tapered:
        values = values * taper(np.isfinite(run.target))
    for weights in _weights(run):
        values = np.tensordot(values, weights, (0, 1))
    return values


def contributions(terms: Iterable[Floats], observed: Floats) -> tuple[float, ...]:
    def size(values: Floats) -> float:
        values = np.broadcast_to(values, observed.shape)
        return float(np.linalg.norm(values[np.isfinite(values) & np.isfinite(observed)]))

    return tuple(size(term) / (size(observed) or 1) for term in terms)
