"""What a report shows of a trajectory fit: the measurements, and the solution that follows them."""

import numpy as np

from ..const import fair_order
from ..equation import Equation
from ..result.preview import Preview
from ..result.thinning import MOST_ROWS, contributions
from .mesh import points_of
from .problem import TrajectoryProblem

_POINTS = {1: (400,), 2: (160, 80), 3: (48, 48, 5)}  # by the number of axes


def trajectory_preview(problem: TrajectoryProblem, equation: Equation) -> Preview:
    """Of the first run."""
    data, space, axes = problem.study.data, problem.space, equation.variables.axes
    smoothers = problem.collocation.smoothers
    smoother, fitted = (
        smoothers[data.field],
        problem.fit.coefficients[:, list(smoothers).index(data.field)],
    )
    pairs = zip(data.places[0], _POINTS[len(axes)], strict=True)
    grid = [np.linspace(places[0], places[-1], count) for places, count in pairs]
    measured = smoother.measured
    shown = np.sort(fair_order(int(np.sum(measured.runs == 0)))[:MOST_ROWS])
    symbols = {name: space.values([each])[0] for name, each in equation.symbols().items()}
    return Preview(
        coords=dict(zip(axes, grid, strict=True)),
        field_name=data.field,
        field=smoother.at(*points_of([grid]), fitted).reshape(_POINTS[len(axes)]),
        observed=measured.values[shown],
        predicted=smoother.values(fitted)[shown],
        contributions=contributions(equation.evaluate_terms(symbols), space.samples([])[-1]),
        units=dict(data.runs[0].units),
        windows={},
        points=dict(zip(axes, measured.points[:, shown], strict=True)),
    )
