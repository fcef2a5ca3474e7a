"""Laying a data set out for the kernels: crop, axes, stencils, and the time derivatives."""

import math
from collections.abc import Sequence

import numpy as np

from ...config import Crop, DiscoverConfig
from ...errors import DiscoverError, unknown
from ...execute.forest import stencil_number
from ...execute.linear import Floats
from ...execute.pointwise import GUARDS
from ...execute.tiles import Grid
from ...functions import DERIVATIVE_ORDERS
from .dataset import PDEDataset
from .finite_diff import SCHEMES, Axis, pack, time_derivative
from .weak_form import make_windows

_SEAM_POINTS = 4


def prepare(dataset: PDEDataset, config: DiscoverConfig) -> tuple[Grid, list[Axis]]:
    """The kernels' view of `dataset`, and its axes as used: space in order, then time."""
    scheme = SCHEMES[str(config.stencils)]
    names = dataset.variables.axes
    order = [list(dataset.coords).index(name) for name in (names[-1], *names[:-1])]
    periodic = frozenset() if scheme.tokens_choose_wrapping else dataset.periodic
    used = {name: _used_axis(dataset, name, config.crop or (), name in periodic) for name in names}
    kept = tuple(used[name][1] for name in dataset.coords)
    *space, time = axes = [axis for axis, _ in used.values()]
    sizes = [len(axis.values) for axis in space]
    strides = [math.prod(sizes[index + 1 :]) for index in range(len(space))]
    stencils = {
        stencil_number(index, degree, wrapped): (
            scheme.stencil(axis, degree, bool(wrapped)),
            stride,
        )
        for index, (axis, stride) in enumerate(zip(space, strides, strict=True))
        for degree in DERIVATIVE_ORDERS
        if degree not in scheme.composed
        for wrapped in (0, 1)
    }

    target_field, _, time_order = dataset.left_side
    n_fields = len(dataset.fields)
    inputs = np.empty((time_order * n_fields + 1, len(time.values) * math.prod(sizes)))
    for index, (name, values) in enumerate(dataset.fields.items()):
        inputs[index].reshape(len(time.values), *sizes)[...] = values[kept].transpose(order)
        for degree in range(1, time_order):
            time_derivative(scheme, time, degree, inputs[index], inputs[degree * n_fields + index])
        if name == target_field:
            time_derivative(scheme, time, time_order, inputs[index], inputs[-1])
            _require_change(name, inputs[index].reshape(len(time.values), -1))

    mesh = np.meshgrid(*(axis.values for axis in space), indexing="ij")
    grid = Grid(
        inputs,
        np.array(mesh).reshape(len(space), -1),
        time.values,
        pack(stencils),
        make_windows(axes, [*strides, 0]),
        GUARDS[str(config.guards)],
    )
    return grid, axes


def _require_change(name: str, slices: Floats) -> None:
    if not np.ptp(slices, axis=0).any():
        raise DiscoverError(f"field {name!r} does not change in time, so no equation explains it")


def _used_axis(
    dataset: PDEDataset, name: str, crops: Sequence[Crop], periodic: bool
) -> tuple[Axis, slice]:
    """An axis after its crop and without a repeated end point, and the slice that makes it."""
    values = _without_rounding(dataset.coords[name])
    kept, period = range(len(values)), None
    if periodic and len(values) > 2 * _SEAM_POINTS:
        repeats_end = _repeats_end(dataset, name)
        if not repeats_end and not Axis(name, values).is_even:
            raise DiscoverError(
                f"the period of the uneven axis {name!r} is unknown; repeat its first point at the end"
            )
        kept = kept[:-1] if repeats_end else kept
        period = float(values[-1] - values[0]) * len(kept) / (len(values) - 1)
    whole = len(kept)
    for crop in crops:
        if crop.axis not in dataset.coords:
            raise unknown("axis to crop", crop.axis, dataset.coords)
        if crop.axis == name:
            kept = kept[crop.start : crop.stop : crop.step]
    still_closed = len(kept) * kept.step == whole
    selection = slice(kept.start, kept.stop, kept.step)
    return Axis(name, values[selection].copy(), period if still_closed else None), selection


def _without_rounding(values: Floats) -> Floats:
    """An even grid that was stored to a few decimals or in single precision, made even again."""
    if len(values) < 3:
        return values
    index = np.arange(len(values))
    step, start = np.polyfit(index, values, 1)
    error, largest = np.abs(start + step * index - values).max(), np.abs(values).max()
    if not 1e-13 * largest < error < 0.1 * abs(step):
        return values
    last_digit = 10.0 ** math.ceil(math.log10(error))
    rounded = np.allclose(values / last_digit, np.round(values / last_digit), rtol=0, atol=1e-3)
    # The second bound is that of six significant digits, which also covers single precision.
    return start + step * index if rounded or error < 1e-5 * largest else values


def _repeats_end(dataset: PDEDataset, name: str) -> bool:
    """Whether the fields cross the seam much more smoothly without their last point."""

    def roughness(values: Floats, dropped: int) -> float:
        seam = [*range(-_SEAM_POINTS - dropped, -dropped), *range(_SEAM_POINTS)]
        return float(np.square(np.diff(values[seam], _SEAM_POINTS, axis=0)).sum())

    position = list(dataset.coords).index(name)
    votes = 0
    for field in dataset.fields.values():
        values = np.moveaxis(field, position, 0)
        without, with_last = roughness(values, 1), roughness(values, 0)
        votes += (4 * without < with_last) - (4 * with_last < without)
    return votes > 0
