"""The part of a run that the checks of an equation use, so that their work is bounded."""

from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import NDArray

from ..runtime.arrays import Floats
from .law import Orders
from .run import Run

# As shares of the run. They avoid its ends, where smoothing is worst and a start may have kinks.
_STARTS, _LONGEST = (0.1, 0.37, 0.64), 0.27
# A segment ends once the field has changed by this share of its standard deviation. That is
# plain to see, and is less than the time in which chaos doubles an error. An equation of
# second order in time gets twice that, since at first the given velocity decides the change.
_CLEAR_CHANGE = 0.5
_MOST_INTERVALS = 12  # which is plenty to interpolate a change of that size
_LONGEST_SIDE = {0: 1, 1: 512, 2: 40, 3: 14}  # by the number of space axes
# An axis is thinned while it keeps (k h)^2 below this, which is 25 points to a wavelength.
_RESOLVED = 0.06
# A fourth difference of this many standard deviations of the field marks a jump: a front of the
# field's own size that is under four points wide, or a step of a sixth of that size.
_JUMP = 0.5
_STENCIL_REACH = 3  # of the first two derivatives; every two more orders add a point


def starts(run: Run) -> list[int]:
    return sorted({int(share * (len(run.times) - 1)) for share in _STARTS})


def box(run: Run, field: str) -> list[slice]:
    """All of a small grid. A larger one is thinned, and then cut to where the field is active."""
    slices = run.fields[field][[*starts(run), -1]]
    side, parts = _LONGEST_SIDE[len(run.space)], []
    for axis in range(1, slices.ndim):
        lines, step = np.moveaxis(slices, axis, 0), 1
        while len(lines) > side * step and _is_resolved(lines[:: 2 * step]):
            step *= 2
        changes = np.square(np.diff(lines[::step], axis=1))
        activity = np.nansum(changes, axis=tuple(range(1, lines.ndim)))
        # A taper centres the box on the activity, away from the edges that the data gives.
        window = np.hanning(min(side, len(activity)))
        first = int(np.convolve(activity, window, "valid").argmax())
        parts.append(slice(first * step, (first + side) * step, step))
        slices = np.moveaxis(lines[parts[-1]], 0, axis)
    return parts


def _is_resolved(lines: Floats) -> bool:
    second, fourth = (np.nansum(np.diff(lines, n, axis=0) ** 2) for n in (2, 4))
    return bool(fourth <= _RESOLVED**2 * second)


def segment(run: Run, field: str, order: int, start: int) -> tuple[slice, int]:
    """The slices to interpolate in, from `start`, and how many of them a forecast covers."""
    values = run.fields[field][start : start + int(_LONGEST * len(run.times)) + 2]
    known = ~np.isnan(changes := (values - values[0]).reshape(len(values), -1))
    squares = np.sum(changes**2, axis=1, where=known)
    variance = np.nanvar(values) if known.any() else 0.0
    is_clear = squares > (order * _CLEAR_CHANGE) ** 2 * variance * known.sum(axis=1)
    length = int(is_clear.argmax()) or len(values) - 1
    step = -(-length // _MOST_INTERVALS)
    # Slices beyond the end steady the splines, and give a velocity to a short segment.
    return slice(start, start + length + 4 * step + 1, step), length // step + 1


def held(run: Run, field: str, derivatives: Sequence[Orders]) -> NDArray[np.bool_]:
    """Where a stencil reaches an edge, the path of a jump, or a point that was never measured.

    The law may not hold in such a gap. At an edge or a jump, a forecast and its cruder twin would
    make nearly the same error, and so hide it.
    """
    values = run.fields[field][starts(run)[0] :]
    marked = np.isnan(values).all(axis=0)
    for missing in np.isnan(run.fields[field][starts(run)]):
        if not missing.all():  # such a slice is skipped; a wide hole is too much to fill
            marked |= scipy.ndimage.binary_erosion(missing)
    jump = _JUMP * (0.0 if marked.all() else np.nanstd(values))
    orders = [(index, order) for index, order in enumerate(np.max(derivatives, axis=0)) if order]
    for index, _ in orders:
        is_rough = (np.abs(np.diff(values, 4, axis=index + 1)) > jump).any(axis=0)
        np.moveaxis(marked, index, 0)[2:-2] |= np.moveaxis(is_rough, index, 0)
    for index, order in orders:
        lines = np.moveaxis(marked, index, 0)
        for _ in range(_STENCIL_REACH + (order - 1) // 2):
            lines |= np.roll(lines, 1, axis=0) | np.roll(lines, -1, axis=0)
            lines[[0, -1]] |= run.space[index].period is None
    return np.asarray(marked)
