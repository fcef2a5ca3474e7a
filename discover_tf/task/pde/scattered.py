"""Fields measured at points that form no grid."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...errors import DiscoverError
from ...library import refuse_reserved
from ..arrays import check_names, checked_errors, checked_parameters, checked_units, real_array
from .dataset import PDEDataset

_FLAT = 1e-6  # a cloud this thin, relative to its extent, has no derivative across it


@dataclass(frozen=True, eq=False, repr=False)
class ScatteredDataset(PDEDataset):
    """Every coordinate and every field is a vector with an entry per point."""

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
    ) -> "ScatteredDataset":
        """Points may come in any order, and may repeat. NaN in a field is a missing value."""
        if periodic:
            raise DiscoverError("periodic does not apply to scattered points; leave it out")
        numbers = checked_parameters(parameters)
        check_names(names := [*coords, *fields, *numbers])
        refuse_reserved(names)
        return cls(
            _vectors("coordinate", coords),
            vectors := _vectors("field", fields),
            (lhs,) if isinstance(lhs, str) else tuple(lhs),
            frozenset(),
            name,
            checked_units(units, names),
            errors=checked_errors(errors, vectors),
            parameters=numbers,
        )

    def __post_init__(self) -> None:
        lengths = {name: len(values) for name, values in {**self.coords, **self.fields}.items()}
        if len(set(lengths.values())) > 1:
            raise DiscoverError(
                f"scattered coords and fields need one entry per point, not lengths {lengths}; "
                "for a grid, use PDEDataset.from_arrays"
            )
        super().__post_init__()
        for axis, values in self.coords.items():
            if np.isnan(values).any():
                raise DiscoverError(f"coordinate {axis!r} has NaN; give it at every point")
        points = np.array(list(self.coords.values()))
        spans = np.ptp(points, axis=1, keepdims=True)
        extents = np.linalg.svd(
            (points - points[:, :1]) / np.where(spans, spans, 1), compute_uv=False
        )
        if len(extents) < len(points) or extents[-1] <= _FLAT * extents[0]:
            raise DiscoverError(
                f"the scattered points lie on a line or plane of {list(self.coords)}; "
                "derivatives need points that vary along each axis separately"
            )

    @property
    def shape(self) -> tuple[int, ...]:
        return super().shape[:1]

    def __repr__(self) -> str:
        where = f"{self.size} points in {', '.join(self.coords)}"
        sides = ", ".join(self.left_sides)
        return f"ScatteredDataset({self.name!r}, {sides}, fields {list(self.fields)}, {where})"


def _vectors(kind: str, given: Mapping[str, ArrayLike]) -> Mapping[str, NDArray[np.float64]]:
    arrays = {name: real_array(f"{kind} {name!r}", values) for name, values in given.items()}
    for name, array in arrays.items():
        if not array.size or array.size != max(array.shape, default=0):
            raise DiscoverError(
                f"{kind} {name!r} must be a vector with an entry per point, not of shape "
                f"{array.shape}; for a grid, use PDEDataset.from_arrays"
            )
    return MappingProxyType({name: array.ravel() for name, array in arrays.items()})
