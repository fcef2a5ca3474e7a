"""Splines through the data, in time and across holes.

Importing SciPy's would take longer than the forecasts that check a fit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import solve_banded

from ..runtime.arrays import Floats
from ..task.pde.finite_diff import Axis, lagrange_derivative


def spline(at: Floats, values: Floats, degree: int) -> Floats:
    """(intervals, 4, lines): through (points, lines) `values`, linear or cubic; `at` rises.

    Each piece is in powers of the distance from its start, lowest first. At each end, a cubic
    spline has the slope of the polynomial through the nearest four points.
    """
    steps = np.diff(at)[:, None]
    chords = np.diff(values, axis=0) / steps
    pieces = np.zeros((len(steps), 4, values.shape[1]))
    pieces[:, 0], pieces[:, 1] = values[:-1], chords
    if degree == 1 or not values.size:
        return pieces
    # The slopes at which the second derivative is continuous solve a tridiagonal system.
    before, after = steps[:-1], steps[1:]
    band, right = np.zeros((3, len(at), 1)), np.empty(values.shape)
    band[0, 2:], band[1, 1:-1], band[2, :-2] = before, 2 * (before + after), after
    right[1:-1] = 3 * (after * chords[:-1] + before * chords[1:])
    for end, near in ((0, slice(4)), (-1, slice(-4, None))):
        weights = lagrange_derivative((at[near] - at[end])[:, None], 1)[:, 0]
        band[1, end], right[end] = 1, weights @ (values[near] - values[end])
    slopes = solve_banded((1, 1), band[..., 0], right, check_finite=False)
    excess = slopes[:-1] + slopes[1:] - 2 * chords
    pieces[:, 1], pieces[:, 3] = slopes[:-1], excess / steps**2
    pieces[:, 2] = (chords - slopes[:-1] - excess) / steps
    return pieces


def filled(values: Floats, axes: Sequence[Axis], first: int, degree: int) -> Floats:
    """A copy with NaN interpolated along each of `axes`, which are dimensions `first` onwards."""
    values = values.copy()
    for position, axis in enumerate(axes, first):
        lines = np.moveaxis(values, position, -1)
        holes = np.isnan(lines)
        alike: dict[bytes, list[Any]] = {}  # lines with the same holes share one spline
        for index in np.argwhere(holes.any(axis=-1) & ~holes.all(axis=-1)):
            alike.setdefault(holes[tuple(index)].tobytes(), []).append(index)
        for indices in alike.values():
            chosen = tuple(np.transpose(indices))
            lines[chosen] = _filled_alike(lines[chosen].T, axis, degree).T
    return values


def _filled_alike(lines: Floats, axis: Axis, degree: int) -> Floats:
    holes = np.isnan(lines[:, 0])
    at, known = axis.values[~holes], lines[~holes]
    if axis.period is not None:
        at, known = np.concatenate([at - axis.period, at, at + axis.period]), np.tile(known, (3, 1))
    rising = np.argsort(at)
    at, wanted = at[rising], np.clip(axis.values[holes], at.min(), at.max())
    if len(at) == 1:
        return np.broadcast_to(known, lines.shape)
    pieces = np.searchsorted(at[1:-1], wanted, side="right")
    powers = np.vander(wanted - at[pieces], 4, increasing=True)
    lines[holes] = np.einsum("pk,pkl->pl", powers, spline(at, known[rising], degree)[pieces])
    return lines
