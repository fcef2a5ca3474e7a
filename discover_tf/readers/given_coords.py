"""Coordinates that the user gives, for arrays that come without them."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import DiscoverError
from ..task.arrays import real_array
from . import roles
from .array_files import BARE, in_memory
from .axis_order import of_run, vector
from .formats import open_file
from .names import further_axis, usual_axis
from .options import Choice, Options
from .variable import NoGridError, Variable, find, look_up

FROM_NAMES = "name"  # as in --coords t=name
_FEWEST_JOINED = 10  # columns; an axis needs as many points
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


class Even(NamedTuple):
    """From `first` to `last`, or from 0 in steps of `step`; the array says how many points."""

    first: float = 0.0
    last: float | None = None
    step: float = 0.0

    def values(self, count: int) -> np.ndarray:
        if self.last is None:
            return self.step * np.arange(count)
        return np.linspace(self.first, self.last, count)


def given_by(choice: Choice, variables: Sequence[Variable]) -> Even | np.ndarray | None:
    """None if the choice is a key."""
    name, text, value = choice
    if isinstance(value, Real):
        return Even(step=float(value))
    if value is not None:
        return real_array(f"coordinate {name!r}", value).squeeze()
    if not name or look_up(text, variables, "coordinate"):
        return None
    if match := re.fullmatch(rf"({_NUMBER})(?::({_NUMBER}))?", text):
        return Even(float(match[1]), float(match[2])) if match[2] else Even(step=float(text))
    return _in_file(path) if (path := Path(text).expanduser()).is_file() else None


def _in_file(path: Path) -> np.ndarray:
    with ExitStack() as files:
        variables, _ = open_file(path, Options.of(), files)
        if len(variables) != 1:
            raise DiscoverError(f"{path} must hold just the coordinate's values")
        return np.array(variables[0].values)


def with_given(
    variables: list[Variable], options: Options, notes: list[str]
) -> tuple[list[Variable], Options]:
    """Each given coordinate becomes a variable, which the options then list by its key."""
    values = {each.name or "": given_by(each, variables) for each in options.coords}
    if any(c.key == FROM_NAMES and not look_up(c.key, variables, "") for c in options.coords):
        raise NoGridError(f"t={FROM_NAMES} is for a series of numbered snapshots")
    given = {name: value for name, value in values.items() if value is not None}
    if not given:
        return variables, options
    choices = [
        Choice(each.name, f"given {each.name}") if each.name in given else each
        for each in options.coords
    ]
    keys = [each.key for each in options.coords if each.name not in given]
    stored = [find(key, variables, "coordinate, spacing or file") for key in keys]
    if len(given) == len(choices):  # then the others are recognised as usual
        taken = {usual_axis(name) or name for name in given}
        found = roles.recognised(variables, options)
        stored = [
            v for v in found if ("t" if v.is_time else roles.axis_of(v) or v.name) not in taken
        ]
        variables = [v for v in variables if v in stored or v not in found]
        choices[:0] = [Choice("t" if v.is_time else roles.axis_of(v), v.key) for v in stored]
    variables = _with_columns_joined(variables, stored, notes) if len(choices) == 2 else variables
    vectors = {name: value for name, value in given.items() if not isinstance(value, Even)}
    if even := {name: value for name, value in given.items() if isinstance(value, Even)}:
        known = {name: len(np.atleast_1d(each)) for name, each in vectors.items()}
        known |= {v.name: len(vector(of_run(v, 0))) for v in stored if v.size > 1}
        array = _main_array(variables, options)
        order = options.axes or _stored_order(array, known, list(even), notes)
        if len(order) != len(array.lengths):
            raise NoGridError(f"axes must list the {len(array.lengths)} axes of {array.key!r}")
        lengths = {_plain(name): n for name, n in zip(order, array.lengths, strict=True)}
        vectors |= {name: each.values(lengths.get(_plain(name), 1)) for name, each in even.items()}
        options = options if all(array.long_dims) else replace(options, axes=tuple(order))
    added = [
        Variable(f"given {name}", name, each.shape, each.__getitem__)
        for name, each in vectors.items()
    ]
    return [*variables, *added], replace(options, coords=tuple(choices))


def _with_columns_joined(
    variables: list[Variable], stored: Sequence[Variable], notes: list[str]
) -> list[Variable]:
    """Columns such as u0, u1, u2, ... are one field along the axis that is given."""
    columns = [v for v in variables if v not in stored]
    stems = {(re.sub(r"\d+$", "", v.name), v.lengths) for v in columns}
    if len(stems) != 1 or len(columns[0].lengths) != 1 or len(columns) < _FEWEST_JOINED:
        return variables
    notes.append(f"The columns {columns[0].key} to {columns[-1].key} are read as one field.")
    return [*stored, *in_memory(BARE, np.column_stack([v.values for v in columns]))]


def _plain(axis: str) -> str:
    return usual_axis(axis) or axis.casefold()


def _main_array(variables: Sequence[Variable], options: Options) -> Variable:
    chosen = [v for each in options.fields if (v := look_up(each.key, variables, "field"))]
    if not (chosen or variables):
        raise DiscoverError("found no numbers")
    return max(chosen or variables, key=lambda v: v.size)


def _stored_order(
    array: Variable, known: dict[str, int], even: list[str], notes: list[str]
) -> list[str]:
    """Axes that no name or length accounts for take the even coordinates in the order given."""
    called = {_plain(name): name for name in (*known, *even)}
    order = [called.get(_plain(dim)) or further_axis(dim) for dim in array.long_dims]
    for name, length in known.items():
        places = [k for k, n in enumerate(array.lengths) if n == length and not order[k]]
        if name not in order and len(places) == 1:
            order[places[0]] = name
    free = [name for name in even if name not in order]
    if len(order) != len(called) and len(called) < 2:
        raise DiscoverError(
            f"{array.key!r} has shape {array.lengths}; give each of its axes in coords, in their "
            "stored order, such as --coords x=0.1,t=0.01"
        )
    if order.count(None) != len(free) or not known.keys() <= set(order):
        further = ["sample", "channel"][: max(len(order) - len(called), 0)]
        example = ",".join([*further[:1], *called.values(), *further[1:]])
        raise (NoGridError if len(order) < len(called) else DiscoverError)(
            f"{array.key!r} has shape {array.lengths}, and coords has "
            f"{', '.join(called.values())}; list its axes in their stored order, "
            f"such as --axes {example}"
        )
    names = iter(free)
    filled = [name or next(names) for name in order]
    if len(free) > 1:
        sizes = ", ".join(f"{name} ({n})" for name, n in zip(filled, array.lengths, strict=True))
        notes.append(f"The axes of {array.key!r} are taken in the order of coords: {sizes}.")
    return filled
