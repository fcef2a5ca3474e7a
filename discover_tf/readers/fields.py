"""Which arrays are the fields. One with a channel axis gives a field for each component."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from ..errors import DiscoverError
from . import limits, roles
from .axis_order import AxisFinder
from .names import CHANNEL, differentiated, usual_axis
from .options import Options
from .variable import NoGridError, Variable, at, find, foremost, listed, look_up

_IMAGINARY_ROUNDING = 5e-6  # of the real part; a spectral solver leaves this on a real field

Chosen = list[tuple[str | None, Variable]]  # each with the name that the user gave it


def on_grid(finder: AxisFinder, options: Options) -> Chosen:
    """The fields, with their axes named. What is left out is added to the finder's notes."""
    if not options.fields:
        fields = [each for array in _spanning(finder) for each in _components(array)]
        return [(None, v) for v in without_derivatives(fields, finder.coords, finder.notes)]
    arrays = [look_up(each.key, finder.others, "field") for each in options.fields]
    components = [] if all(arrays) else [c for each in _spanning(finder) for c in _components(each)]
    chosen: Chosen = []
    for (name, key, _), array in zip(options.fields, arrays, strict=True):
        if array:
            named = finder.named(array, list(filter(None, arrays)))
            parts = _components(replace(named, name=name or named.name))
            chosen += [(name and each.name, each) for each in parts]
        else:
            chosen.append((name, find(key, [*components, *finder.others], "field")))
    return chosen


def _spanning(finder: AxisFinder) -> list[Variable]:
    arrays = [v for v in finder.others if finder.surplus(v) is not None and not v.is_time]
    # Meshgrid copies of the coordinates have the shape of a field.
    arrays = foremost(
        [v for v in arrays if not (usual_axis(v.name) and roles.could_be_coordinate(v))]
    )
    if not arrays:
        raise NoGridError(
            f"no array fits coordinates of lengths {finder.lengths} (found "
            f"{listed(finder.others)}); list one coordinate for each axis in coords"
        )
    roles.by_name([(v.name, v) for v in arrays if not finder.surplus(v)], "fields")
    named, doubtful = [], []
    for array in arrays:
        try:
            named.append(finder.named(array, arrays))
        except DiscoverError as error:
            if not finder.surplus(array):
                raise
            doubtful.append(error)
    if not named:
        raise doubtful[0]
    finder.notes += [f"An array is left out: {error}." for error in doubtful]
    return named


def _components(array: Variable) -> list[Variable]:
    """Numbered from 1, as velocity1 and velocity2, since velocity_x would be a derivative."""
    dims = [f"{dim} {k}" if dim == CHANNEL else dim for k, dim in enumerate(array.long_dims)]
    counts = {d: n for d, n in zip(dims, array.lengths, strict=True) if d.startswith(f"{CHANNEL} ")}
    if not counts:
        return [array]
    limits.check_size(f"fields in {array.key!r}", math.prod(counts.values()), limits.MAX_FIELDS)
    components = []
    for index in product(*map(range, counts.values())):
        part = array.named(dims).part(dict(zip(counts, map(at, index), strict=True)))
        number = "".join(str(k + 1) for k in index)
        has_labels = len(array.labels) == max(counts.values())
        label = array.labels[index[0]] if has_labels else ""
        name = label if label.isidentifier() and not usual_axis(label) else array.name + number
        components.append(replace(part, key=f"{array.key}[{number}]", name=name))
    return components


def without_derivatives(
    fields: Sequence[Variable], axes: Iterable[str], notes: list[str]
) -> list[Variable]:
    """A stored u_t would explain the left side by itself, and get an equation of its own."""
    kept = []
    for v in fields:
        if of := differentiated(v.name, (f.name for f in fields if f is not v), list(axes)):
            notes.append(
                f"{v.key!r} is left out, as its name makes it a derivative of {of!r}; to use it "
                f"as a field, list it under another name: --fields {of},w={v.name}."
            )
        else:
            kept.append(v)
    return kept


def as_real(
    fields: Mapping[str, Variable], lhs: Sequence[str], time: str
) -> tuple[dict[str, Variable], list[str]]:
    """The fields and left sides. A complex u becomes u_re and u_im, and its equation two."""
    pairs, parts_of = [], {}
    for name, v in fields.items():
        parts = {name: v.values.real}
        if _is_complex(v.values):
            parts = {f"{name}_re": v.values.real, f"{name}_im": v.values.imag}
            parts_of[name] = list(parts)
        pairs += [(part, v.holding(values, v.long_dims)) for part, values in parts.items()]
    real = roles.by_name(pairs, "fields")
    left_sides = []
    for side in lhs:
        name, _, derivative = side.rpartition("_")
        left_sides += [f"{part}_{derivative}" for part in parts_of.get(name, ())] or [side]
    return real, left_sides or [f"{name}_{time}" for name, v in real.items() if not v.is_input]


def _is_complex(values: np.ndarray) -> bool:
    if not np.iscomplexobj(values):
        return False
    real, imaginary = (np.fmax.reduce(np.abs(part), None) for part in (values.real, values.imag))
    return bool(imaginary > _IMAGINARY_ROUNDING * real)
