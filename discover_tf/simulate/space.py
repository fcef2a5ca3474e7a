"""The points of a time slice in the machine's order, and space derivatives on them."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ..functions import MAX_DERIVATIVE_ORDER
from ..runtime.arrays import Floats, Ints
from ..task.pde.finite_diff import SCHEMES, Axis, Scheme, lagrange_derivative
from .law import Orders

Rows = tuple[Ints, Floats]  # a sparse matrix: the columns and the weights, both (rows, taps)


class Space:
    """`order` lists the flat indices of the free points, and then of those that follow the data."""

    def __init__(
        self,
        axes: Sequence[Axis],
        derivatives: Sequence[Orders],
        scheme: Scheme = SCHEMES["sixth-order"],
        held: NDArray[np.bool_] | None = None,
    ) -> None:
        """The edge layers follow the data, and so do the points that `held` marks."""
        self.shape = tuple(len(axis.values) for axis in axes)
        layers = [
            _edge_layers(order) if axis.period is None else 0
            for axis, order in zip(axes, np.max(derivatives, axis=0), strict=True)
        ]
        free = np.zeros(self.shape, bool)
        free[tuple(slice(n, size - n) for n, size in zip(layers, self.shape, strict=True))] = True
        free = free.ravel() if held is None else (free & ~held).ravel()
        banded = _banded_order(axes)
        self.free, self.held = banded[free[banded]], banded[~free[banded]]
        self.order = np.concatenate([self.free, self.held])
        self.places = np.unravel_index(self.free, self.shape) if axes else ()

        self._along = cache(lambda index, order: _along(axes[index], order, scheme))
        columns, weights = zip(*map(self._matrix, derivatives), strict=True)
        counts = np.array([np.count_nonzero(each, axis=1) for each in weights])
        ends = counts.cumsum().reshape(counts.shape)
        self.row_starts = np.hstack([(ends - counts)[:, :1], ends]).astype(np.uint32)
        weight, column = (np.concatenate(each, axis=None) for each in (weights, columns))
        column = np.argsort(self.order)[column[weight != 0]]
        self.weights, self.columns = weight[weight != 0], column.astype(np.uint32)
        rows = np.repeat(np.tile(np.arange(len(self.free)), len(counts)), counts.ravel())
        # How far from the diagonal the matrices reach, among the free points.
        self.reach = int(np.abs(column - rows).max(where=column < len(self.free), initial=0))

    def _matrix(self, orders: Orders) -> Rows:
        """The Kronecker product of the derivatives along each axis, at the free points."""
        columns, weights = np.zeros((len(self.free), 1), np.int64), np.ones((len(self.free), 1))
        for index, (order, at) in enumerate(zip(orders, self.places, strict=True)):
            points, factors = self._along(index, order)
            shape = (len(at), columns.shape[1] * points.shape[1])
            columns = (columns[:, :, None] * len(points) + points[at, None]).reshape(shape)
            weights = (weights[:, :, None] * factors[at, None]).reshape(shape)
        return columns, weights


def _edge_layers(order: int) -> int:
    """How many points at each end a derivative of this order needs to be given."""
    return (order + 1) // 2


def _banded_order(axes: Sequence[Axis]) -> Ints:
    """Flat indices with the longest axis slowest, which keeps neighbours close in the list.

    If that axis is periodic it is taken from both ends in turn, so that its seam is no exception.
    """
    if not (shape := [len(axis.values) for axis in axes]):
        return np.zeros(1, np.int64)
    longest = int(np.argmax(shape))
    indices = np.moveaxis(np.arange(np.prod(shape)).reshape(shape), longest, 0)
    if axes[longest].period is not None:
        steps = np.arange(len(indices))
        indices = indices[np.argsort(np.minimum(steps, steps[::-1]), kind="stable")]
    return indices.ravel()


def _along(axis: Axis, order: int, scheme: Scheme) -> Rows:
    n = len(axis.values)
    if not order:
        return np.arange(n)[:, None], np.ones((n, 1))
    if order > MAX_DERIVATIVE_ORDER:
        outer, factors = _along(axis, MAX_DERIVATIVE_ORDER, scheme)
        inner, weights = _along(axis, order - MAX_DERIVATIVE_ORDER, scheme)
        return inner[outer].reshape(n, -1), (factors[:, :, None] * weights[outer]).reshape(n, -1)
    stencil = scheme.stencil(axis, order, wrapped=True)
    points, weights = stencil.points, stencil.weights / stencil.divisor
    # One-sided rows have modes that grow without limit, so central ones narrow towards an edge.
    for depth in range(_edge_layers(order), stencil.margin) if axis.period is None else ():
        rows = np.array([depth, n - 1 - depth])
        near = rows + np.arange(-depth, depth + 1)[:, None]
        points[:, rows], weights[:, rows] = rows, 0
        points[: len(near), rows] = near
        weights[: len(near), rows] = lagrange_derivative(
            axis.values[near] - axis.values[rows], order
        )
    return points.T, weights.T
