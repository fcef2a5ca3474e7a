"""Fields on a grid, checked once so that nothing downstream has to."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import DiscoverError, unknown
from ...library import Variables, refuse_reserved
from ..arrays import (
    ReadOnlyState,
    check_names,
    checked_errors,
    checked_parameters,
    checked_units,
    real_array,
)

MAX_SPACE_AXES = 3
MAX_TIME_ORDER = 2


@dataclass(frozen=True, eq=False, repr=False)
class PDEDataset(ReadOnlyState):
    """One run of a system. Build it with `from_arrays` or a loader; its arrays are read-only."""

    coords: Mapping[str, NDArray[np.float64]]
    fields: Mapping[str, NDArray[np.float64]]  # NaN where a value is missing
    left_sides: tuple[str, ...]  # one equation is sought for each
    periodic: frozenset[str]
    name: str
    units: Mapping[str, str]
    notes: tuple[str, ...] = ()  # on how a file was read, a sentence each
    # The user's error bars, for some fields: a standard deviation for each value.
    errors: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    parameters: Mapping[str, float] = field(default_factory=dict)  # numbers that terms may use
    # Set by the loaders alone, and lost by any copy with changes.
    published_as: str | None = field(default=None, init=False)

    @classmethod
    def from_arrays(
        cls,
        coords: Mapping[str, ArrayLike],
        fields: Mapping[str, ArrayLike],
        lhs: str | Sequence[str] = "u_t",
        periodic: Iterable[str] | Mapping[str, bool] | str | bool | None = None,
        name: str = "data",
        units: Mapping[str, str] | None = None,
        *,
        errors: Mapping[str, ArrayLike] | None = None,
        parameters: Mapping[str, float] | None = None,
    ) -> "PDEDataset":
        """Every field has one axis per entry of `coords`, in that order.

        `lhs` names a field and the time axis, such as "u_t" or "u_tt"; a list asks for several
        equations. `periodic` names the space axes that wrap around, or is True for all of them.
        `errors` has error bars by field, in any shape that broadcasts to the field's.
        `parameters` has this run's settings, such as {"nu": 0.1}, which terms may use.
        """
        numbers = checked_parameters(parameters)
        check_names(names := [*coords, *fields, *numbers])
        refuse_reserved(names)
        axes = {axis: _coordinate(axis, values) for axis, values in coords.items()}
        arrays = {each: real_array(f"field {each!r}", values) for each, values in fields.items()}
        dataset = cls(
            MappingProxyType(axes),
            MappingProxyType(arrays),
            (lhs,) if isinstance(lhs, str) else tuple(lhs),
            frozenset(),
            name,
            checked_units(units, names),
            parameters=numbers,
        )
        if periodic is True:
            periodic = dataset.variables.space
        elif isinstance(periodic, Mapping):
            periodic = [axis for axis, wraps in periodic.items() if wraps]
        elif isinstance(periodic, str):
            periodic = [periodic]
        bars = checked_errors(errors, arrays)
        return replace(dataset, periodic=frozenset(periodic or ()), errors=bars)

    def __post_init__(self) -> None:
        if not 0 <= len(self.coords) - 1 <= MAX_SPACE_AXES:
            raise DiscoverError(
                f"coords must have time and up to {MAX_SPACE_AXES} space axes, "
                f"not {list(self.coords)}"
            )
        for name, values in self.fields.items():
            if values.shape != self.shape:
                raise DiscoverError(
                    f"field {name!r} has shape {values.shape} but coords {tuple(self.coords)} give "
                    f"{self.shape}; its axes must be in the order of coords"
                )
        sides = [self.parse_left_side(lhs) for lhs in self.left_sides]
        if len({time for _, time, _ in sides}) != 1 or len({f for f, *_ in sides}) < len(sides):
            raise DiscoverError(
                f"lhs must be derivatives of different fields along one axis, not {self.left_sides}"
            )
        for axis in self.periodic - set(self.variables.space):
            raise unknown("periodic space axis", axis, self.variables.space)

    @property
    def lhs(self) -> str:
        return self.left_sides[0]

    @property
    def remarks(self) -> tuple[str, ...]:
        """What a reader of any result on this data must know."""
        angles = [axis for axis in self.coords if _is_geographic(axis, self.units.get(axis, ""))]
        flat = (
            f"The grid in {' and '.join(angles)} is treated as flat: derivatives are per unit of "
            "angle, not of length, and leave out the sphere's curvature."
        )
        return (*self.notes, flat) if angles else self.notes

    @property
    def contents(self) -> dict[str, object]:
        """Everything that a fit depends on."""
        rest = {"left_sides": self.left_sides, "periodic": sorted(self.periodic)}
        bars = {"errors": self.errors} if self.errors else {}
        numbers = {"parameters": self.parameters} if self.parameters else {}
        return {"coords": self.coords, "fields": self.fields, **rest, **bars, **numbers}

    @property
    def inputs(self) -> dict[str, NDArray[np.float64]]:
        """An array for each of `variables.fields`: the fields, and then the parameters."""
        constants = {name: np.broadcast_to(n, self.shape) for name, n in self.parameters.items()}
        return {**self.fields, **constants}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(values) for values in self.coords.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def left_side(self) -> tuple[str, str, int]:
        return self.parse_left_side(self.lhs)

    @property
    def variables(self) -> Variables:
        time, parameters = self.left_side[1], tuple(self.parameters)
        axes = (*(axis for axis in self.coords if axis != time), time)
        return Variables((*self.fields, *parameters), axes, parameters=parameters)

    def is_steady(self, lhs: str) -> bool:
        return self.variables.is_steady(self.parse_left_side(lhs)[2])

    def parse_left_side(self, lhs: str) -> tuple[str, str, int]:
        """The field, the time axis and the order of a derivative such as "u_tt"."""
        choices = {
            f"{name}_{axis * order}": (name, axis, order)
            for name in self.fields
            for axis in reversed(list(self.coords))
            for order in range(1, MAX_TIME_ORDER + 1)
        }
        if lhs not in choices:
            raise unknown("left side", lhs, choices)
        return choices[lhs]

    def __repr__(self) -> str:
        grid = " x ".join(f"{axis}: {len(values)}" for axis, values in self.coords.items())
        sides = ", ".join(self.left_sides)
        numbers = "".join(f", {name} = {value:g}" for name, value in self.parameters.items())
        return f"PDEDataset({self.name!r}, {sides}, fields {list(self.fields)}, {grid}{numbers})"


def _is_geographic(axis: str, unit: str) -> bool:
    """By name, or by the units that the CF conventions give to latitude and longitude."""
    is_named = re.fullmatch(r"(.*_)?(lats?|lons?|long|latitudes?|longitudes?)", axis, re.IGNORECASE)
    return bool(is_named or re.fullmatch(r"(degrees?_?|°)(north|east|N|E)", unit))


def _coordinate(axis: str, values: ArrayLike) -> NDArray[np.float64]:
    array = real_array(f"coordinate {axis!r}", values)
    if not array.size or array.size != max(array.shape, default=0):
        raise DiscoverError(f"coordinate {axis!r} must be a vector, not of shape {array.shape}")
    steps = np.diff(array := array.ravel())
    if np.isnan(array).any() or not ((steps > 0).all() or (steps < 0).all()):
        raise DiscoverError(f"coordinate {axis!r} must strictly rise or fall")
    return array
