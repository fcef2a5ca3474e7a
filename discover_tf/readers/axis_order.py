"""Which axis of a stored array belongs to which coordinate, to the runs, or to the components.

Between coordinates it is never guessed.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations

import numpy as np

from ..errors import DiscoverError, unknown
from .names import CHANNEL, RUN, further_axis, usual_axis
from .options import Options
from .roles import could_be_coordinate, is_monotonic, varying_axes
from .variable import NoGridError, Variable, at

_MOST_FURTHER_AXES = 3  # the runs, and a tensor's two
_MOST_COMPONENTS = 9  # of an unnamed axis: a tensor's
_FEWEST_IN_SPACE = 4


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


def of_run(variable: Variable, run: int) -> Variable:
    dims = (dim for dim in variable.long_dims if further_axis(dim) == RUN)
    return variable.part(dict.fromkeys(dims, at(run)))


def axis_called(word: str, coords: Mapping[str, Variable]) -> str | None:
    """The data set's name, RUN or CHANNEL for an axis that an option names."""
    names = {v.name.casefold(): name for name, v in coords.items()}
    names |= {name.casefold(): name for name in coords}
    return names.get(word.casefold()) or names.get(usual_axis(word) or "") or further_axis(word)


def named_order(coords: Mapping[str, Variable], options: Options) -> list[str]:
    """The `axes` option in the data set's names, less the coordinates of length 1."""
    order = []
    for word in options.axes:
        if (name := axis_called(word, coords)) is None:
            raise unknown("axis in axes", word, [*coords, RUN, CHANNEL])
        order.append(name)
    needed = [name for name, v in coords.items() if v.size > 1]
    order = [name for name in order if name in needed or name not in coords]
    listed = [name for name in order if name in coords]
    if options.axes and (sorted(listed) != sorted(needed) or order.count(RUN) > 1):
        raise DiscoverError(
            f"axes must list each of {', '.join(needed)} once, in stored order; if one of them is "
            "no coordinate, list the others in coords"
        )
    return order


@dataclass
class AxisFinder:
    """Names the axes of arrays. `notes` says where that went by custom."""

    coords: Mapping[str, Variable]  # each with more than one value
    given: Sequence[str]  # from `named_order`
    others: Sequence[Variable]  # everything else in the source
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.coords = {
            name: of_run(v, 0) if len(v.lengths) > 1 else v for name, v in self.coords.items()
        }
        self.lengths = {name: len(vector(v)) for name, v in self.coords.items()}

    def surplus(self, array: Variable) -> list[int] | None:
        """The lengths of its axes beyond the grid's; None if it does not span the grid."""
        left = list(array.lengths)
        for length in self.lengths.values():
            if length not in left:
                return None
            left.remove(length)
        return left if len(left) <= _MOST_FURTHER_AXES else None

    def named(self, array: Variable, beside: Sequence[Variable]) -> Variable:
        """With a coordinate's name, RUN or CHANNEL for each axis. `beside` are all the fields."""
        if self.surplus(array) is None:
            raise NoGridError(
                f"{array.key!r} has shape {array.lengths} but the coordinates have lengths "
                f"{self.lengths}; check coords and fields"
            )
        stated = [self._stated(array, k) for k in range(len(array.lengths))]
        order = (
            self._as_given(array, stated) if self.given else self._inferred(array, stated, beside)
        )
        pairs = [(a, n) for a, n in zip(order, array.lengths, strict=False) if a in self.lengths]
        if len(order) != len(array.lengths) or sorted(pairs) != sorted(self.lengths.items()):
            raise DiscoverError(
                f"{array.key!r} has shape {array.lengths}, which does not fit axes in the order "
                f"{','.join(order)} with lengths {self.lengths}; check axes and coords"
            )
        return array.named(order)

    def _stated(self, array: Variable, k: int) -> str | None:
        """What dimension names or meshgrid arrays put along axis `k`."""
        dim = array.long_dims[k]
        for name, v in self.coords.items():
            if len(v.lengths) == 1:
                if dim and dim in (*v.long_dims, v.name, usual_axis(v.name)):
                    return name
            elif dim and v.dims and v.long_dims[varying_axes(v.values)[0]] == dim:
                return name
        for name, mesh in self._meshes if not dim else ():
            # A mesh of space alone lies along neighbouring axes of the array.
            blocks = [array.lengths[s : s + len(mesh.lengths)] for s in range(len(array.lengths))]
            starts = [s for s, block in enumerate(blocks) if block == mesh.lengths]
            if len(starts) == 1 and varying_axes(mesh.values) == [k - starts[0]]:
                return name
        return further_axis(dim)

    @cached_property
    def _meshes(self) -> list[tuple[str, Variable]]:
        """The coordinates that are meshgrid arrays, and such copies of the others."""
        copies = [(usual_axis(v.name) or "", v) for v in self.others]
        arrays = [(a, v) for a, v in (*self.coords.items(), *copies) if a in self.coords]
        return [(a, v) for a, v in arrays if len(v.lengths) > 1 and could_be_coordinate(v)]

    def _as_given(self, array: Variable, stated: list[str | None]) -> list[str]:
        """An array with fewer axes, such as a scalar beside a vector, lacks the further ones."""
        order = list(self.given)
        for further in (CHANNEL, CHANNEL, RUN):
            if len(order) > len(stated) and further in order:
                order.remove(further)
        pairs = zip(stated, order, strict=False)
        if not array.is_presumed and any(own in self.lengths and own != its for own, its in pairs):
            raise DiscoverError(f"the source orders the axes of {array.key!r} otherwise; omit axes")
        return order

    def _inferred(
        self, array: Variable, stated: list[str | None], beside: Sequence[Variable]
    ) -> list[str]:
        free = [name for name in self.lengths if name not in stated]
        open_axes = [k for k, name in enumerate(stated) if name is None]
        orders = [
            [dict(zip(places, free, strict=True)).get(k, name) for k, name in enumerate(stated)]
            for places in permutations(open_axes, len(free))
            if [array.lengths[k] for k in places] == [self.lengths[name] for name in free]
        ]
        all_named = all(array.long_dims) and all(v.dims for v in self.coords.values())
        if not orders or (free and all_named):
            raise DiscoverError(
                f"{array.key!r} lies on dimensions {array.long_dims}, not those of the coordinates "
                f"{tuple(self.coords)}; choose other fields or coords, or match them up with axes"
            )
        if len(orders) > 1:
            usual = max(orders, key=lambda order: order[0] is None)
            example = [name or (CHANNEL if k else RUN) for k, name in enumerate(usual)]
            raise DiscoverError(
                f"{array.key!r} has shape {array.lengths} and the coordinates have lengths "
                f"{self.lengths}, so its axis order is ambiguous; give the stored order with axes, "
                f"such as axes={tuple(example)} or --axes {','.join(example)}"
            )
        return self._with_further_axes(array, orders[0], beside)

    def _with_further_axes(
        self, array: Variable, order: list[str | None], beside: Sequence[Variable]
    ) -> list[str]:
        """By custom the runs come first and the components last."""

        def option(kind: str) -> str:
            return "--axes " + ",".join(name or kind for name in order)

        on_grid = [k for k, name in enumerate(order) if name in self.lengths]
        has_scalar = any(self.surplus(each) == [] for each in beside)
        all_lead_alike = all(each.lengths[0] == array.lengths[0] for each in beside)
        filled = list(order)
        for k in (k for k, name in enumerate(order) if name is None):
            length, dim = array.lengths[k], array.long_dims[k]
            if not dim and not self._may_be_space(length):
                if k == 0 and RUN not in order and all_lead_alike and not has_scalar:
                    filled[k] = RUN
                elif length == len(self.lengths) - 1 or (  # a vector in space
                    k > on_grid[-1] and length <= _MOST_COMPONENTS and not has_scalar
                ):
                    filled[k] = CHANNEL
            if filled[k] is None:
                pick = f"; or pick one entry, as in --select {dim}=0" * bool(dim)
                raise DiscoverError(
                    f"{array.key!r} has shape {array.lengths}, and no coordinate for its axis "
                    f"{dim or f'of length {length}'}; if that holds runs, give {option(RUN)}; if "
                    f"fields, {option(CHANNEL)}; if it is space, add it to --coords{pick}"
                )
        if order.count(None) == 1:
            kind, other = ("runs", CHANNEL) if filled[order.index(None)] == RUN else ("fields", RUN)
            self.notes.append(
                f"The axis of length {array.lengths[order.index(None)]} in {array.key!r} is read "
                f"as {kind}; {option(other)} reads it the other way."
            )
        return [str(name) for name in filled]

    def _may_be_space(self, length: int) -> bool:
        """Whether the source has an unused vector that could be such an axis' coordinate."""
        vectors = (v for v in self.others if v.lengths == (length,) and not further_axis(v.name))
        return length >= _FEWEST_IN_SPACE and any(map(is_monotonic, vectors))
