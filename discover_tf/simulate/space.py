"""Space derivatives as sparse matrices, and the holes and the noise in the data."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline, make_interp_spline

from ..functions import Token
from ..runtime.arrays import Floats
from ..task.pde.finite_diff import SCHEMES, Axis, lagrange_derivative


def edge_layers(order: int) -> int:
    """How many points at each end a derivative of this order needs to be given."""
    return (order + 1) // 2


def derivative_matrix(space: Sequence[Axis], derivatives: Sequence[Token]) -> sparse.csr_array:
    """The product of `derivatives`, acting on a flat time slice."""
    factors = [sparse.identity(len(axis.values)) for axis in space]
    for token in derivatives:
        factors[token.index] = _along(space[token.index], token.order) @ factors[token.index]
    return sparse.csr_array(reduce(lambda a, b: sparse.kron(a, b, "csr"), factors))


def _along(axis: Axis, order: int) -> sparse.csr_array:
    stencil, n = SCHEMES["sixth-order"].stencil(axis, order, wrapped=True), len(axis.values)
    points, weights = stencil.points, stencil.weights / stencil.divisor
    # One-sided rows have modes that grow without limit, so central ones narrow towards an edge.
    for depth in range(edge_layers(order), stencil.margin) if axis.period is None else ():
        for row in (depth, n - 1 - depth):
            near = np.arange(row - depth, row + depth + 1)
            distances = (axis.values[near] - axis.values[row])[:, None]
            points[:, row], weights[:, row] = row, 0
            points[: len(near), row] = near
            weights[: len(near), row] = lagrange_derivative(distances, order)[:, 0]
    rows = np.broadcast_to(np.arange(n), points.shape)
    return sparse.csr_array((weights.ravel(), (rows.ravel(), points.ravel())), (n, n))


def spline(at: Floats, values: Floats, degree: int = 3) -> BSpline:
    """Through `values`, along their first axis."""
    order = np.argsort(at)
    return make_interp_spline(at[order], values[order], min(degree, len(at) - 1))


def filled(values: Floats, axes: Sequence[Axis], first: int = 0) -> Floats:
    """A copy with NaN interpolated along each of `axes`, which are dimensions `first` onwards."""
    values = values.copy()
    for position, axis in enumerate(axes, first):
        lines = np.moveaxis(values, position, -1)
        holes = np.isnan(lines)
        for index in np.argwhere(holes.any(axis=-1) & ~holes.all(axis=-1)):
            _fill_line(lines[tuple(index)], axis)
    return values


def _fill_line(line: Floats, axis: Axis) -> None:
    holes = np.isnan(line)
    at, known = axis.values[~holes], line[~holes]
    if axis.period is not None:
        at, known = np.concatenate([at - axis.period, at, at + axis.period]), np.tile(known, 3)
    line[holes] = spline(at, known)(np.clip(axis.values[holes], at.min(), at.max()))
