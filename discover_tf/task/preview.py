"""The thinned copy of the data and the fit that a result carries."""

from collections.abc import Mapping

import numpy as np

from ..equation import Equation
from ..execute.linear import Floats
from ..preview import Preview
from ..program import Program
from .constants import fair_order
from .pde.dataset import PDEDataset
from .pde.terms import TermSpace
from .regression.dataset import TabularDataset

_MOST_ROWS = 5000
# By the number of space axes: the most points kept along each of them, and along time.
_MOST_POINTS = {1: (256, 200), 2: (96, 5), 3: (24, 3)}


def table_preview(table: TabularDataset, equation: Equation) -> Preview:
    rows = np.sort(fair_order(len(table.y))[:_MOST_ROWS])
    columns = dict(zip(table.var_names, table.X[rows].T, strict=True))
    observed, predicted = table.y[rows], equation.evaluate(columns)
    shares = _contributions(equation, columns, observed)
    return Preview({}, table.target_name, None, observed, predicted, shares, dict(table.units))


def grid_preview(space: TermSpace, dataset: PDEDataset, equation: Equation) -> Preview:
    """Of the first run, which is `dataset`."""
    in_space, in_time = _MOST_POINTS[len(space.variables.space)]
    space = space.thinned(0, in_time)
    run, name = space.runs[0], dataset.parse_left_side(equation.lhs)[0]
    counts = [min(len(axis.values), in_space) for axis in run.axes[:-1]] + [len(run.grid.times)]
    kept = [
        np.linspace(0, len(axis.values) - 1, count).round().astype(int)
        for axis, count in zip(run.axes, counts, strict=True)
    ]

    def shown(program: Program) -> Floats:
        return np.asarray(space.values([program])[0][np.ix_(*kept)])

    observed = run.target[np.ix_(*kept)]
    predicted = sum((weight * shown(term) for weight, term in equation.parts), 0 * observed)
    symbols = {symbol: shown(program) for symbol, program in equation.symbols().items()}
    field = run.unflatten(run.grid.inputs[space.variables.fields.index(name)], masked=False)
    return Preview(
        coords={axis.name: axis.values[at] for axis, at in zip(run.axes, kept, strict=True)},
        field_name=name,
        field=field[np.ix_(*kept)],
        observed=observed,
        predicted=predicted,
        contributions=_contributions(equation, symbols, observed, run.inner[np.ix_(*kept)]),
        units=dict(dataset.units),
    )


def _contributions(
    equation: Equation,
    symbols: Mapping[str, Floats],
    observed: Floats,
    where: np.ndarray | bool = True,
) -> tuple[float, ...]:
    def size(values: Floats) -> float:
        values = np.broadcast_to(values, observed.shape)
        return float(np.linalg.norm(values[where & np.isfinite(values) & np.isfinite(observed)]))

    return tuple(size(term) / (size(observed) or 1) for term in equation.evaluate_terms(symbols))
