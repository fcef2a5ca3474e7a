"""Fields on a grid, checked once so that nothing downstream has to."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import DiscoverError, unknown
from ...library import Variables, refuse_reserved

MAX_SPACE_AXES = 3
MAX_TIME_ORDER = 2


@dataclass(frozen=True, eq=False, repr=False)
class PDEDataset:
    """One run of a system. Build it with `from_arrays` or a loader; its arrays are read-only."""

    coords: Mapping[str, NDArray[np.float64]]
    fields: Mapping[str, NDArray[np.float64]]
    lhs: str = "u_t"
    periodic: frozenset[str] = frozenset()
    name: str = "data"
    # Set by the loaders alone, and lost by any copy with changes.
    published_as: str | None = field(default=None, init=False)

    @classmethod
    def from_arrays(
        cls,
        coords: Mapping[str, ArrayLike],
        fields: Mapping[str, ArrayLike],
        lhs: str = "u_t",
        periodic: Iterable[str] | Mapping[str, bool] | str | bool | None = None,
        name: str = "data",
    ) -> "PDEDataset":
        """Every field has one axis per entry of `coords`, in that order.

        `lhs` names a field and the time axis, such as "u_t" or "u_tt". `periodic` names the space
        axes that wrap around, or is True for all of them.
        """
        axes = {axis: _coordinate(axis, values) for axis, values in coords.items()}
        arrays = {each: real_array(f"field {each!r}", values) for each, values in fields.items()}
        if periodic is True:
            periodic = set(axes) - {_left_side(lhs, arrays, axes)[1]}
        elif isinstance(periodic, Mapping):
            periodic = [axis for axis, wraps in periodic.items() if wraps]
        elif isinstance(periodic, str):
            periodic = [periodic]
        wrapped = frozenset(periodic or ())
        return cls(MappingProxyType(axes), MappingProxyType(arrays), lhs, wrapped, name)

    def __post_init__(self) -> None:
        _check_names([*self.coords, *self.fields])
        if not 1 <= len(self.coords) - 1 <= MAX_SPACE_AXES:
            raise DiscoverError(
                f"coords must have time and 1 to {MAX_SPACE_AXES} space axes, not {list(self.coords)}"
            )
        for name, values in self.fields.items():
            if values.shape != self.shape:
                raise DiscoverError(
                    f"field {name!r} has shape {values.shape} but coords {tuple(self.coords)} give "
                    f"{self.shape}; its axes must be in the order of coords"
                )
            if not np.isfinite(values).all():
                count = np.count_nonzero(~np.isfinite(values))
                raise DiscoverError(f"field {name!r} has {count} NaN or infinite values")
        for axis in self.periodic - set(self.variables.space):
            raise unknown("periodic space axis", axis, self.variables.space)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.coords.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def left_side(self) -> tuple[str, str, int]:
        """The field, the time axis and the order of the derivative on the left."""
        return _left_side(self.lhs, self.fields, self.coords)

    @property
    def variables(self) -> Variables:
        time = self.left_side[1]
        return Variables(tuple(self.fields), (*(a for a in self.coords if a != time), time))

    def __repr__(self) -> str:
        grid = " x ".join(f"{axis}: {len(values)}" for axis, values in self.coords.items())
        return f"PDEDataset({self.name!r}, {self.lhs}, fields {list(self.fields)}, {grid})"


def real_array(what: str, values: ArrayLike) -> NDArray[np.float64]:
    """A read-only float64 copy, with masked entries as NaN."""
    try:
        array = np.ma.asarray(values)
        if array.dtype.kind == "c" and not array.imag.any():
            array = array.real
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        result = np.array(array.astype(np.float64, copy=False).filled(np.nan))
    except (TypeError, ValueError) as error:
        raise DiscoverError(f"{what} must be an array of real numbers: {error}") from None
    result.flags.writeable = False
    return result


def _coordinate(axis: str, values: ArrayLike) -> NDArray[np.float64]:
    array = real_array(f"coordinate {axis!r}", values)
    if not array.size or array.size != max(array.shape, default=0):
        raise DiscoverError(f"coordinate {axis!r} must be a vector, not of shape {array.shape}")
    steps = np.diff(array := array.ravel())
    if not (np.isfinite(array).all() and ((steps > 0).all() or (steps < 0).all())):
        raise DiscoverError(f"coordinate {axis!r} must be finite and strictly rise or fall")
    return array


def _check_names(names: list[str]) -> None:
    for name in names:
        if not isinstance(name, str) or not name:
            raise DiscoverError(f"names of fields and axes must be text, not {name!r}")
        if names.count(name) > 1:
            raise DiscoverError(f"{name!r} names both a field and an axis")
    refuse_reserved(names)


def _left_side(lhs: str, fields: Iterable[str], axes: Iterable[str]) -> tuple[str, str, int]:
    choices = {
        f"{name}_{axis * order}": (name, axis, order)
        for name in fields
        for axis in axes
        for order in range(1, MAX_TIME_ORDER + 1)
    }
    if lhs not in choices:
        raise unknown("left side", lhs, choices)
    return choices[lhs]
