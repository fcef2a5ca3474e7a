"""Laying a data set out for the kernels: crop, axes, stencils, and the time derivatives."""

import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...config import Crop, DiscoverConfig
from ...errors import DiscoverError
from ...execute.forest import stencil_number
from ...execute.linear import Stencils
from ...execute.pointwise import GUARDS
from ...execute.tiles import Grid
from ...functions import DERIVATIVE_ORDERS
from ...library import Derivative
from ...runtime.arrays import Floats
from .dataset import PDEDataset
from .finite_diff import SCHEMES, Axis, Scheme, pack, time_derivative
from .holes import leave_out_near_holes
from .weak_form import make_windows, taper

_SEAM_POINTS = 4
_EDGE_POINTS = 4


class Run(NamedTuple):
    """One data set as the kernels see it, for one left side."""

    grid: Grid
    axes: list[Axis]  # as used: space in order, then time
    left_side: Derivative | None = None  # None where no stencil can differentiate it
    units: Mapping[str, str] = MappingProxyType({})
    is_tapered: bool = False

    @property
    def size(self) -> int:
        return int(self.grid.inputs.shape[1])

    @property
    def n_left_out(self) -> int:
        return int(np.isnan(self.grid.inputs[-1]).sum()) if self.grid.has_holes else 0

    @property
    def target(self) -> Floats:
        return self.unflatten(self.grid.inputs[-1], masked=False)

    @property
    def inner(self) -> NDArray[np.bool_]:
        """The points that lie clear of the edges in space."""
        inner = np.zeros(self.target.shape, bool)
        margins = (min(_EDGE_POINTS, len(axis.values) // 4) for axis in self.axes[:-1])
        inner[tuple(slice(margin, -margin) for margin in margins)] = True
        return inner

    def unflatten(self, flat: Floats, masked: bool = True) -> Floats:
        """Flat values by space axes and then time; if `masked`, NaN at the points left out."""
        *space, times = (len(axis.values) for axis in self.axes)
        if masked and self.grid.has_holes:
            flat = np.where(np.isnan(self.grid.inputs[-1]), np.nan, flat)
        return np.moveaxis(flat.reshape(*flat.shape[:-1], times, *space), flat.ndim - 1, -1)

    def tapered(self) -> "Run":
        """With windows that fade out towards the holes, if it has any."""
        if not (self.grid.has_holes and self.axes[1:]):
            return self
        windows = make_windows(self.axes, _strides(self.axes), is_tapered=True)
        return self._replace(grid=self.grid._replace(windows=windows), is_tapered=True)

    @property
    def evaluated(self) -> Grid:
        """For an evaluator: after the inputs come any taper, and the left side once more."""
        if not self.is_tapered:
            return self.grid
        inputs, factor = self.grid.inputs, np.moveaxis(taper(~np.isnan(self.target)), -1, 0)
        return self.grid._replace(inputs=np.vstack([inputs, factor.ravel(), inputs[-1]]))

    def thinned(self, most_points: int, fewest_slices: int) -> "Run":
        """Evenly chosen time slices. Time derivatives are inputs, so they keep their accuracy."""
        grid, (*space, time) = self.grid, self.axes
        n_times, points = len(time.values), grid.space.shape[1]
        count = max(most_points // points, fewest_slices)
        if count >= n_times:
            return self
        kept = ((np.arange(count) + 0.5) * n_times / count).astype(int)
        inputs = grid.inputs.reshape(-1, n_times, points).take(kept, axis=1)
        axes = [*space, time._replace(values=time.values[kept])]
        windows = make_windows(axes, _strides(axes), self.is_tapered)
        flat = inputs.reshape(len(inputs), -1)
        grid = grid._replace(inputs=flat, times=axes[-1].values, windows=windows)
        return self._replace(grid=grid, axes=axes)


def prepare(dataset: PDEDataset, lhs: str, config: DiscoverConfig) -> Run:
    scheme = SCHEMES[str(config.stencils)]
    names = dataset.variables.axes
    order = [list(dataset.coords).index(name) for name in (names[-1], *names[:-1])]
    periodic = frozenset() if scheme.tokens_choose_wrapping else dataset.periodic
    used = {name: used_axis(dataset, name, config.crop or (), name in periodic) for name in names}
    kept = tuple(used[name][1] for name in dataset.coords)
    *space, time = axes = [axis for axis, _ in used.values()]
    sizes, strides = [len(axis.values) for axis in space], _strides(axes)
    stencils = space_stencils(scheme, axes)

    target_field, _, time_order = dataset.parse_left_side(lhs)
    n_fields = len(dataset.inputs)
    inputs = np.empty((time_order * n_fields + 1, len(time.values) * math.prod(sizes)))
    for index, (name, values) in enumerate(dataset.inputs.items()):
        inputs[index].reshape(len(time.values), *sizes)[...] = values[kept].transpose(order)
        for degree in range(1, time_order):
            time_derivative(scheme, time, degree, inputs[index], inputs[degree * n_fields + index])
        if name == target_field:
            time_derivative(scheme, time, time_order, inputs[index], inputs[-1])
            _zero_if_rounding(inputs[-1], inputs[index], time, time_order)
    has_holes = any(np.isnan(row).any() for row in inputs[:n_fields])
    if has_holes:
        leave_out_near_holes(inputs, n_fields, stencils, scheme, len(space))

    mesh = np.meshgrid(*(axis.values for axis in space), indexing="ij")
    grid = Grid(
        inputs,
        np.array(mesh).reshape(len(space), math.prod(sizes)),
        time.values,
        stencils,
        make_windows(axes, strides),
        GUARDS[str(config.guards)],
        has_holes,
    )
    left_side = Derivative(target_field, (*[0] * len(space), time_order))
    return Run(grid, axes, left_side, dict(dataset.units))


def space_stencils(scheme: Scheme, axes: Sequence[Axis]) -> Stencils:
    return pack(
        {
            stencil_number(index, order, wrapped): (scheme.stencil(axis, order, wrapped), stride)
            for index, (axis, stride) in enumerate(zip(axes[:-1], _strides(axes), strict=False))
            for order in DERIVATIVE_ORDERS
            if order not in scheme.composed
            for wrapped in (False, True)
        }
    )


def _strides(axes: Sequence[Axis]) -> list[int]:
    """Within a time slice."""
    sizes = [len(axis.values) for axis in axes[:-1]]
    return [math.prod(sizes[index + 1 :]) for index in range(len(axes))]


def _zero_if_rounding(derivative: Floats, field: Floats, time: Axis, order: int) -> None:
    """A field that does not change leaves rounding noise, which a term could fit by accident."""

    def largest(values: Floats) -> float:
        return float(max(np.fmax.reduce(values), -np.fmin.reduce(values)))

    if largest(derivative) * np.abs(np.diff(time.values)).min() ** order < 1e-13 * largest(field):
        derivative *= 0


def used_axis(
    dataset: PDEDataset, name: str, crops: Sequence[Crop], periodic: bool
) -> tuple[Axis, slice]:
    """An axis after its crop and without a repeated end point, and the slice that makes it."""
    values = _without_rounding(dataset.coords[name])
    kept, period = range(len(values)), None
    if periodic and len(values) > 2 * _SEAM_POINTS:
        repeats_end = _repeats_end(dataset, name)
        if not repeats_end and not Axis(name, values).is_even:
            raise DiscoverError(
                f"the period of the uneven axis {name!r} is unknown; "
                "repeat its first point at the end"
            )
        kept = kept[:-1] if repeats_end else kept
        period = float(values[-1] - values[0]) * len(kept) / (len(values) - 1)
    whole = len(kept)
    for crop in crops:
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
        return float(np.nansum(np.square(np.diff(values[seam], _SEAM_POINTS, axis=0))))

    position = list(dataset.coords).index(name)
    votes = 0
    for field in dataset.fields.values():
        values = np.moveaxis(field, position, 0)[np.r_[-_SEAM_POINTS - 1 : _SEAM_POINTS]]
        values = np.roll(values, _SEAM_POINTS, 0) + 0 * values.sum(axis=0)  # whole lines only
        without, with_last = roughness(values, 1), roughness(values, 0)
        votes += (4 * without < with_last) - (4 * with_last < without)
    return votes > 0
