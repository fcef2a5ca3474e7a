"""The weak form: fit averages of the terms over smooth windows, instead of their point values.

It is a linear map of finite-difference columns, so it works for any term. The windows vanish
smoothly at their ends, which mutes the error of one-sided stencils without a crop.
"""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from ...execute.linear import Windows
from ...runtime.arrays import Floats
from .finite_diff import Axis
from .splines import FEWEST, b_splines

_SMOOTHNESS = 6
# By the number of space axes: windows per axis, and the share of the axis that each covers.
_LAYOUTS = {0: (200, 0.02), 1: (20, 0.2), 2: (8, 0.4), 3: (5, 0.5)}
_TAPERED_LAYOUT = (12, 0.4)  # wider, since the taper narrows them
_FEWEST_POINTS_IN_WINDOW = 8

# For noisy data: the order to which windows vanish at an edge, and their numbers.
_VANISHING_IN_SPACE, _VANISHING_IN_TIME = 4, 2
_PER_RANK, _FEWEST_WINDOWS, _FEWEST_ROWS, _MOST_ROWS = 0.8, 6, 80, 600


def make_windows(axes: Sequence[Axis], strides: Sequence[int], is_tapered: bool = False) -> Windows:
    count, share = _TAPERED_LAYOUT if is_tapered else _LAYOUTS[len(axes) - 1]
    by_axis = []
    for axis in axes:
        n = len(axis.values)
        width = min(max(share * (n - 1), _FEWEST_POINTS_IN_WINDOW), n - 1)
        by_axis.append(_bumps(axis.values, min(count, max(n // 2, 1)), width))
    return _pack(axes, by_axis, strides)


def taper(is_used: NDArray[np.bool_]) -> Floats:
    """A factor for all windows, which rises smoothly from the holes over half a window's width.

    Averaging a second derivative cancels a mesh's errors only if the window and its slope vanish
    where it ends, as they do not where a hole cuts it.
    """
    steps = 2 / (_TAPERED_LAYOUT[1] * np.array(is_used.shape))
    distance = scipy.ndimage.distance_transform_edt(is_used, steps)
    return np.asarray((1 - np.maximum(1 - distance, 0) ** 2) ** 2)


def windows_for_noise(
    axes: Sequence[Axis], strides: Sequence[int], ranks: Sequence[int], n_runs: int
) -> Windows:
    """Splines about as fine as the detail that stands above the noise; finer ones see only noise.

    `ranks` is the number of splines that the signal needs along each axis.
    """
    dropped = np.array([_VANISHING_IN_SPACE] * (len(axes) - 1) + [_VANISHING_IN_TIME])
    room = np.array([max(len(axis.values) // 2, 1) for axis in axes])
    wanted = np.maximum(_PER_RANK * np.array(ranks) - dropped, _FEWEST_WINDOWS)
    counts = np.minimum(wanted, room).astype(int)
    while counts.prod() < _FEWEST_ROWS and (counts < room).any():
        counts[np.where(counts < room, counts, np.inf).argmin()] += 1
    while counts.prod() > max(_MOST_ROWS // n_runs, 2 * _FEWEST_ROWS):
        counts[counts.argmax()] -= 1
    by_axis = [
        b_splines(axis.values, total, axis.values).toarray().T[(total - count) // 2 :][:count]
        for axis, count, total in zip(
            axes, counts, np.maximum(counts + 2 * dropped, FEWEST), strict=True
        )
    ]
    return _pack(axes, by_axis, strides)


def _pack(axes: Sequence[Axis], by_axis: Sequence[Floats], strides: Sequence[int]) -> Windows:
    """From (windows, points) shapes to quadrature weights that sum to one."""
    counts, sizes = np.transpose([shapes.shape for shapes in by_axis])
    weights = np.zeros((len(axes), max(counts), max(sizes)))
    for own, axis, shapes in zip(weights, axes, by_axis, strict=True):
        shapes = shapes * np.abs(np.gradient(axis.values))
        own[: len(shapes), : len(axis.values)] = shapes / shapes.sum(axis=1, keepdims=True)
    inside = weights > 0
    spans = np.stack([inside.argmax(2), max(sizes) - inside[..., ::-1].argmax(2)], axis=-1)
    return Windows(weights, spans, np.column_stack([sizes, strides, counts]))


def _bumps(values: Floats, count: int, width: float) -> Floats:
    """(1 - s^2)^6 over `width` grid steps."""
    centres = np.linspace(width / 2, len(values) - 1 - width / 2, count)
    distance = (np.arange(len(values)) - centres[:, None]) / (width / 2)
    return np.asarray(np.maximum(1 - distance**2, 0) ** _SMOOTHNESS)
