"""The weak form: fit averages of the terms over smooth windows, instead of their point values.

It is a linear map of finite-difference columns, so it works for any term. The windows vanish
smoothly at their ends, which mutes the error of one-sided stencils without a crop.
"""

from collections.abc import Sequence

import numpy as np

from ...execute.linear import Floats, Windows
from .finite_diff import Axis

_SMOOTHNESS = 6
# By the number of space axes: windows per axis, and the share of the axis that each covers.
_LAYOUTS = {1: (20, 0.2), 2: (8, 0.4), 3: (5, 0.5)}
_FEWEST_POINTS_IN_WINDOW = 8


def make_windows(axes: Sequence[Axis], strides: Sequence[int]) -> Windows:
    count, share = _LAYOUTS[len(axes) - 1]
    sizes = [len(axis.values) for axis in axes]
    counts = [min(count, max(n // 2, 1)) for n in sizes]
    weights = np.zeros((len(axes), count, max(sizes)))
    for own, axis, n, wanted in zip(weights, axes, sizes, counts, strict=True):
        width = min(max(share * (n - 1), _FEWEST_POINTS_IN_WINDOW), n - 1)
        own[:wanted, :n] = _bumps(axis.values, wanted, width)
    inside = weights > 0
    spans = np.stack([inside.argmax(2), max(sizes) - inside[..., ::-1].argmax(2)], axis=-1)
    return Windows(weights, spans, np.column_stack([sizes, strides, counts]))


def _bumps(values: Floats, count: int, width: float) -> Floats:
    """(1 - s^2)^6 over `width` grid steps, as quadrature weights that sum to one."""
    centres = np.linspace(width / 2, len(values) - 1 - width / 2, count)
    distance = (np.arange(len(values)) - centres[:, None]) / (width / 2)
    bumps = np.maximum(1 - distance**2, 0) ** _SMOOTHNESS * np.abs(np.gradient(values))
    return np.asarray(bumps / bumps.sum(axis=1, keepdims=True))
