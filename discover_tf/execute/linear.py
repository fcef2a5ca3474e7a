"""Linear operations on one tile: stencils, window averages, products and QR.

A tile is a flat C-ordered array of whole time slices. Along an axis of `n` points it is a series
of lines of `n * stride` numbers.
"""

import math
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints
from .jit import REORDERED_SUMS, helper, kernel

VECTOR = 8  # floats in a cache line, and in the widest register


class Stencils(NamedTuple):
    """Stencil s gives at point i: sum_k weights[s, k, i] f[points[s, k, i]] / divisors[s].

    The sum runs in that order, which lets a table repeat a reference's rounding exactly.
    """

    points: Ints
    weights: Floats
    divisors: Floats
    # A row each: n, stride, the taps and the number of points at each end where `points - i`
    # differs from the interior's, and the interior's taps.
    layout: Ints


class Windows(NamedTuple):
    """Window w of axis a weighs the points from spans[a, w, 0] up to spans[a, w, 1]."""

    weights: Floats  # (axes, windows, points)
    spans: Ints
    layout: Ints  # a row per axis: points, stride, windows


@helper(_nrt=False, forceinline=True)
def whole_vectors(count: int) -> int:
    """A loop over padding as well is faster than one that ends on single numbers."""
    return -(-count // VECTOR) * VECTOR


@helper(fastmath=REORDERED_SUMS, _nrt=False)
def dot(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@kernel()
def row_products(rows: Floats, pairs: Ints) -> Floats:
    products = np.empty(len(pairs))
    for at in range(len(pairs)):
        products[at] = dot(rows[pairs[at, 0]], rows[pairs[at, 1]])
    return products


@helper(_nrt=False)
def fill(out: Floats, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@helper(_nrt=False)
def copy(source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] = source[i]


@helper(_nrt=False)
def _add_multiple(factor: float, source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] += factor * source[i]


@helper(_nrt=False)
def _stencil_along_last_axis(stencils: Stencils, which: int, source: Floats, out: Floats) -> None:
    n, _, edge_taps, margin, taps = stencils.layout[which]
    points, weights = stencils.points[which], stencils.weights[which]
    for line in range(0, len(source), n):
        interior = out[line + margin : line + n - margin]
        for tap in range(taps):
            shifted, factors = source[line + points[tap, margin] :], weights[tap, margin:]
            for i in range(len(interior)):
                interior[i] += factors[i] * shifted[i]
        for edge in range(2 * margin):
            i, total = edge if edge < margin else n - 2 * margin + edge, 0.0
            for tap in range(edge_taps):
                total += weights[tap, i] * source[line + points[tap, i]]
            out[line + i] = total


@kernel(_nrt=False)
def differentiate(stencils: Stencils, which: int, source: Floats, out: Floats) -> None:
    n, stride, edge_taps, _, _ = stencils.layout[which]
    fill(out, 0.0)
    if stride == 1:
        _stencil_along_last_axis(stencils, which, source, out)
    else:
        for line in range(0, len(source), n * stride):
            for i in range(n):
                for tap in range(edge_taps):
                    weight = stencils.weights[which, tap, i]
                    start = line + stencils.points[which, tap, i] * stride
                    if weight:
                        _add_multiple(
                            weight, source[start : start + stride], out[line + i * stride :]
                        )
    divisor = stencils.divisors[which]
    for i in range(len(out)):
        out[i] /= divisor


@kernel(_nrt=False)
def average(windows: Windows, axis: int, stride: int, source: Floats, out: Floats) -> int:
    """Replace one axis of `source` by its windows; returns how much of `out` was written."""
    n, _, n_windows = windows.layout[axis]
    written = 0
    for line in range(0, len(source), n * stride):
        for window in range(n_windows):
            start, stop = windows.spans[axis, window]
            weights = windows.weights[axis, window]
            if stride == 1:
                out[written] = dot(weights[start:stop], source[line + start : line + stop])
            else:
                total = out[written : written + stride]
                fill(total, 0.0)
                for i in range(start, stop):
                    at = line + i * stride
                    _add_multiple(weights[i], source[at : at + stride], total)
            written += stride
    return written


@helper(_nrt=False)
def update_triangle(columns: Floats, n_columns: int, length: int, triangle: Floats) -> None:
    """Make the flat `triangle` the R factor of itself stacked on `columns`, by Householder."""
    for j in range(n_columns):
        pivot, diagonal = columns[j, :length], triangle[j * n_columns + j]
        below = dot(pivot, pivot)
        norm = math.copysign(math.sqrt(diagonal * diagonal + below), diagonal)
        head = diagonal + norm
        if not abs(head * norm) > 1e-300:  # nothing to reflect, and the division would overflow
            continue
        triangle[j * n_columns + j] = -norm
        for k in range(j + 1, n_columns):
            other, at = columns[k, :length], j * n_columns + k
            along = (head * triangle[at] + dot(pivot, other)) / (head * norm)
            triangle[at] -= along * head
            _add_multiple(-along, pivot, other)
