"""Which axis of a stored array belongs to which coordinate. It is never guessed."""

from collections.abc import Mapping

import numpy as np

from ..errors import DiscoverError, unknown
from .options import Options
from .roles import usual_axis, varying_axes
from .variable import Variable


def vector(coordinate: Variable) -> np.ndarray:
    """The values along a coordinate, which may be stored as a meshgrid array."""
    values = coordinate.values
    if values.ndim == 1:
        return values
    varying = varying_axes(values)
    if len(varying) != 1:
        raise DiscoverError(
            f"coordinate {coordinate.key!r} varies along {len(varying)} axes; "
            "interpolate onto a rectangular grid, or choose other coords"
        )
    return values[tuple(slice(None) if k in varying else 0 for k in range(values.ndim))]


def named_order(coords: Mapping[str, Variable], options: Options) -> list[str]:
    """The `axes` option in the data set's names, less the axes of length 1."""
    names = {v.name.casefold(): name for name, v in coords.items()}
    names |= {name.casefold(): name for name in coords}
    order = []
    for axis in options.axes:
        name = names.get(axis.casefold()) or names.get(usual_axis(axis) or "")
        if name is None:
            raise unknown("axis in axes", axis, coords)
        order.append(name)
    needed = [name for name, v in coords.items() if v.size > 1]
    order = [name for name in order if name in needed]
    if options.axes and sorted(order) != sorted(needed):
        raise DiscoverError(f"axes must list each of {', '.join(needed)} once, in stored order")
    return order


def oriented(
    field: Variable, coords: Mapping[str, Variable], lengths: Mapping[str, int], given: list[str]
) -> np.ndarray:
    """The field with its axes in the order of `coords`."""
    stated = [_stated_axis(field, k, coords) for k in range(len(field.lengths))]
    if any(name and name != chosen for name, chosen in zip(stated, given, strict=False)):
        raise DiscoverError(f"the source orders the axes of {field.key!r} otherwise; omit axes")
    if None in stated and not given and field.dims and all(v.dims for v in coords.values()):
        raise DiscoverError(
            f"{field.key!r} lies on dimensions {field.long_dims}, not those of the coordinates "
            f"{tuple(coords)}; choose other fields or coords, or match them up with axes"
        )
    order = given or [
        name or _axis_of_length(field, n, {a: m for a, m in lengths.items() if a not in stated})
        for name, n in zip(stated, field.lengths, strict=True)
    ]
    if sorted(order) != sorted(coords) or field.lengths != tuple(lengths[a] for a in order):
        raise DiscoverError(
            f"{field.key!r} has shape {field.lengths}, which does not fit axes in the order "
            f"{','.join(order)} with lengths {dict(lengths)}; check axes and coords"
        )
    return field.values.transpose([order.index(name) for name in coords])


def _stated_axis(field: Variable, k: int, coords: Mapping[str, Variable]) -> str | None:
    """The coordinate that dimension names or meshgrid arrays put along axis `k`."""
    for name, v in coords.items():
        if len(v.lengths) == 1 and field.dims:
            if field.long_dims[k] in (*v.long_dims, v.name):
                return name
        elif v.dims and field.dims:
            if v.long_dims[varying_axes(v.values)[0]] == field.long_dims[k]:
                return name
        elif v.lengths == field.lengths and varying_axes(v.values) == [k]:
            return name
    return None


def _axis_of_length(field: Variable, length: int, free: Mapping[str, int]) -> str:
    matches = [name for name, n in free.items() if n == length]
    if len(matches) > 1:
        raise DiscoverError(
            f"{' and '.join(matches)} have {length} points each, so the axis order of "
            f"{field.key!r} is ambiguous; give the stored order with axes, such as "
            f"axes={tuple(free)} or --axes {','.join(free)}"
        )
    return matches[0] if matches else "?"
