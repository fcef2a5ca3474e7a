"""A field over space and time as a tensor product of B-splines, with a block for each run."""

import math
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
import scipy

from ..execute.band import band_of
from ..runtime.arrays import Floats, Ints
from ..task.pde.splines import DEGREE, spread

Orders = tuple[int, ...]

_ROUGHNESS = 3  # the derivative whose square the prior charges for
_LOWER_DEGREE = 5  # with three axes, where the work grows as the cube of the degree


class Splines:
    """Along one axis of one run, with `knots` from 0 to 1."""

    def __init__(self, places: Floats, intervals: int, degree: int, is_even: bool) -> None:
        self.low, self.span, self.degree = places[0], places[-1] - places[0], degree
        shares = np.array([0.0, 1.0]) if is_even else (places - self.low) / self.span
        self.knots, self.count = spread(shares, intervals + 1), intervals + degree
        padded = np.pad(self.knots, degree, "edge")
        self._basis = scipy.interpolate.BSpline(padded, np.eye(self.count), degree)
        # Greville's points, one for each spline.
        self.nodes = self.low + self.span * np.convolve(
            padded[1:-1], [1 / degree] * degree, "valid"
        )

    def at(self, places: Floats, order: int) -> tuple[Ints, Floats]:
        """Both (places, degree + 1): the splines that are not zero there, and their derivatives."""
        shares, inverse = np.unique((places - self.low) / self.span, return_inverse=True)
        first = np.searchsorted(self.knots[1:-1], shares, "right")
        near = first[:, None] + np.arange(self.degree + 1)
        values = np.take_along_axis(self._basis(shares, order), near, 1) / self.span**order
        return near[inverse], values[inverse]

    def matrix(self, places: Floats) -> Floats:
        return np.asarray(self._basis((places - self.low) / self.span))

    @cached_property
    def products(self) -> tuple[Floats, Floats]:
        """The integrals of each two splines' product, and of that of their rough derivatives."""
        nodes, weights = np.polynomial.legendre.leggauss(self.degree + 1)
        halves = np.diff(self.knots)[:, None] / 2
        at, roots = self.knots[:-1, None] + halves * (nodes + 1), np.sqrt(halves * weights)
        plain, rough = (self._basis(at.ravel(), n) * roots.reshape(-1, 1) for n in (0, _ROUGHNESS))
        return plain.T @ plain, rough.T @ rough

    @cached_property
    def spectrum(self) -> Floats:
        plain, rough = self.products
        values = scipy.linalg.eigh(rough, plain, eigvals_only=True)
        return np.asarray(np.abs(values) * (np.arange(self.count) >= _ROUGHNESS))


class Mesh:
    """The longest run has so many `intervals` along each axis. In time they follow the frames."""

    def __init__(self, places: Sequence[Sequence[Floats]], intervals: Sequence[int]) -> None:
        self.intervals, self.degree = (
            tuple(intervals),
            DEGREE if len(intervals) < 3 else _LOWER_DEGREE,
        )
        spans = np.array([list(map(np.ptp, own)) for own in places])
        counts = np.ceil(np.round(spans / spans.max(axis=0) * intervals, 6)).astype(int).tolist()
        self.splines = [
            [Splines(p, ns[axis], self.degree, axis < len(own) - 1) for axis, p in enumerate(own)]
            for own, ns in zip(places, counts, strict=True)
        ]
        # With the longest axis slowest, the matrices have the narrowest band.
        self._order = np.argsort(intervals)[::-1].tolist()
        self._starts = np.cumsum([0, *(math.prod(s.count for s in own) for own in self.splines)])
        self.size = int(self._starts[-1])

    @property
    def work(self) -> float:
        """Multiplications in one step of a fit to a single field."""
        reach = self.degree * math.prod(self.intervals[a] + self.degree for a in self._order[1:])
        return self.size * (reach**2 + 4.0 * (self.degree + 1) ** (2 * len(self.intervals)))

    def local(self, runs: Ints, points: Floats, orders: Orders) -> tuple[Ints, Floats]:
        """Both (points, neighbours): the coefficients that a derivative there is a sum of, and
        their weights. `runs` must rise."""
        parts = []
        for run, own in enumerate(self.splines):
            count = np.count_nonzero(runs == run)
            indices, weights = np.zeros((count, 1), np.int64), np.ones((count, 1))
            for axis in self._order:
                near, values = own[axis].at(points[axis, runs == run], orders[axis])
                shape = count, indices.shape[1] * near.shape[1]
                indices = (indices[:, :, None] * own[axis].count + near[:, None]).reshape(shape)
                weights = (weights[:, :, None] * values[:, None]).reshape(shape)
            parts.append((indices + self._starts[run], weights))
        return np.vstack([each for each, _ in parts]), np.vstack([each for _, each in parts])

    def nodes(self, dropped: Sequence[tuple[int, int]]) -> tuple[Ints, Floats]:
        """The runs and points of the grid of nodes, less so many at the two ends of each axis."""
        grids = [
            [s.nodes[low : s.count - high] for s, (low, high) in zip(own, dropped, strict=True)]
            for own in self.splines
        ]
        return points_of(grids)

    def coefficients_of(self, other: "Mesh", coefficients: Floats) -> Floats:
        """(size, fields): those of fields that equal the `other` mesh's at the nodes."""
        parts = []
        for run, (new, old) in enumerate(zip(self.splines, other.splines, strict=True)):
            block = coefficients[other._starts[run] : other._starts[run + 1]]
            block = block.reshape(*(old[axis].count for axis in other._order), -1)
            block = block.transpose(*np.argsort(other._order)[self._order], -1)
            for at, axis in enumerate(self._order):
                own, theirs = (each.matrix(new[axis].nodes) for each in (new[axis], old[axis]))
                moved = np.tensordot(np.linalg.solve(own, theirs), block, (1, at))
                block = np.moveaxis(moved, 0, at)
            parts.append(block.reshape(-1, coefficients.shape[1]))
        return np.vstack(parts)

    @cached_property
    def penalties(self) -> Floats:
        return np.array([self.penalty(axis) for axis in (None, *range(len(self.intervals)))])

    def penalty(self, rough: int | None, edge: int | None = None) -> Floats:
        """The band of the integral of the square of a field, or of its derivative along `rough`.

        With an `edge`, only over the start of that axis if it is time, and otherwise over its ends,
        where two coefficients give the value and the slope.
        """

        def factor(splines: Splines, axis: int) -> "scipy.sparse.coo_array":
            if axis != edge:
                return scipy.sparse.coo_array(splines.products[axis == rough])
            ends = (
                [0]
                if axis == len(self.intervals) - 1
                else [0, 1, splines.count - 2, splines.count - 1]
            )
            return scipy.sparse.coo_array(([1.0] * len(ends), (ends, ends)), [splines.count] * 2)

        blocks = [
            reduce(
                lambda a, b: scipy.sparse.kron(a, b, "coo"),
                [factor(own[a], a) for a in self._order],
            )
            for own in self.splines
        ]
        return band_of(scipy.sparse.block_diag(blocks))

    def log_determinant(self, flat: float, weights: Floats) -> float:
        """Of flat * penalty(None) + the sum of weights * penalty(axis), up to a constant."""
        spectra = (
            [w * s.spectrum for w, s in zip(weights, own, strict=True)] for own in self.splines
        )
        plain = sum(
            np.linalg.slogdet(s.products[0])[1] * math.prod(e.count for e in own) / s.count
            for own in self.splines
            for s in own
        )
        return plain + sum(
            float(np.log(flat + reduce(np.add.outer, each)).sum()) for each in spectra
        )


def points_of(grids: Sequence[Sequence[Floats]]) -> tuple[Ints, Floats]:
    """From each run's axes to the run and the coordinates of every point."""
    parts = [np.reshape(np.meshgrid(*own, indexing="ij"), (len(own), -1)) for own in grids]
    return np.repeat(range(len(parts)), [each.shape[1] for each in parts]), np.hstack(parts)


def sparse_rows(indices: Ints, weights: Floats, size: int) -> "scipy.sparse.csr_array":
    starts = np.arange(len(indices) + 1) * indices.shape[1]
    return scipy.sparse.csr_array((weights.ravel(), indices.ravel(), starts), (len(indices), size))
