"""Which variables are coordinates, which one is time, and what everything is called."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import DiscoverError
from .options import Options
from .variable import Variable, find, listed

_TIME = ("t", "time", "tt", "times", "ts", "tspan", "tau", "timestamp", "datetime", "date")
_SPELLINGS = {**{a: (a, a * 2, f"{a}s", f"{a}grid") for a in "xyz"}, "t": _TIME}


def usual_axis(name: str) -> str | None:
    """The "x", "y", "z" or "t" that a name such as "XX", "time" or "x-coordinate" stands for."""
    name = name.casefold().removesuffix("coordinate").removesuffix("coord").rstrip("_- ")
    return next((axis for axis, names in _SPELLINGS.items() if name in names), None)


def varying_axes(values: np.ndarray) -> list[int]:
    """A meshgrid array varies along just one."""
    return [k for k in range(values.ndim) if (values != values.take([0], axis=k)).any()]


def could_be_coordinate(variable: Variable) -> bool:
    return len(variable.lengths) < 2 or len(varying_axes(variable.values)) == 1


def choose_coordinates(variables: Sequence[Variable], options: Options) -> dict[str, Variable]:
    """By their names in the data set, with time last."""
    if options.coords:
        found = [(name, find(key, variables, "coordinate")) for name, key in options.coords]
    else:
        taken = [find(key, variables, "field") for _, key in options.fields]
        found = [(None, v) for v in _recognised([v for v in variables if v not in taken])]
    time = _time(found, options)
    if time is None or len(found) < 2:
        lacking = "time" if time is None else "space"
        among = [v for _, v in found] if options.coords else variables
        raise DiscoverError(
            f"found no {lacking} coordinate among {listed(among)}; "
            "for a grid, list space and time in coords, such as x=position,t=age; "
            "for a table, name the column to explain with target"
        )
    named = [(name or _axis_name(v, v is time, options), v) for name, v in found]
    return by_name(sorted(named, key=lambda pair: pair[1] is time), "coords")


def _recognised(variables: Sequence[Variable]) -> list[Variable]:
    found = []
    for axis in _SPELLINGS:
        spelt = [v for v in variables if usual_axis(v.name) == axis and could_be_coordinate(v)]
        if spelt:
            found.append(_likeliest(axis, spelt))
    # Dimensions such as "lon" have coordinates of their own name.
    largest = max(variables, key=lambda v: v.size, default=None)
    covered = {dim for v in found for dim in v.dims or (v.name,)}
    dims = set(largest.long_dims if largest else ()) - covered
    found += [v for v in variables if v.name in dims and v.dims == (v.name,)]
    dates = [v for v in variables if v.is_time and v not in found]
    has_time = any(v.is_time or usual_axis(v.name) == "t" for v in found)
    return found + dates if len(dates) == 1 and not has_time else found


def _likeliest(axis: str, variables: Sequence[Variable]) -> Variable:
    def rank(v: Variable) -> tuple[bool, ...]:
        # Beside any other name for time, "T" is a temperature.
        return v.size == 1, v.name == "T", v.name != axis, v.name.casefold() not in (axis, "time")

    best = min(map(rank, variables))
    tied = [v for v in variables if rank(v) == best]
    if len(tied) > 1:
        raise DiscoverError(f"{axis} could be any of {listed(tied)}; choose with coords")
    return tied[0]


def _time(found: Sequence[tuple[str | None, Variable]], options: Options) -> Variable | None:
    for matches in (
        [v for name, v in found if name and usual_axis(name) == "t"],
        [v for _, v in found if v.is_time or usual_axis(v.name) == "t"],
        [v for name, v in found if _spelling_in_lhs(name or v.name, options)],
    ):
        if matches:
            return matches[0]
    return None


def _spelling_in_lhs(axis: str, options: Options) -> str | None:
    for lhs in options.lhs:
        if lhs.casefold().endswith((f"_{axis.casefold()}", f"_{axis.casefold() * 2}")):
            return lhs[-len(axis) :]
    return None


def _axis_name(variable: Variable, is_time: bool, options: Options) -> str:
    if not is_time:
        return usual_axis(variable.name) or variable.name.lower()
    if _spelling_in_lhs("t", options):  # so "u_tt" is second order, even if the key is "tt"
        return "t"
    return _spelling_in_lhs(variable.name, options) or "t"


def name_fields(
    fields: Sequence[Variable], axes: Iterable[str], options: Options
) -> dict[str, Variable]:
    """Lower case, unless the user spells a name otherwise or case alone tells two apart."""
    given = [name for name, _ in options.fields] or [None] * len(fields)
    in_lhs = [lhs.rpartition("_")[0] for lhs in options.lhs]
    if given == [None] and in_lhs == ["u"]:
        return {"u": fields[0]}
    lowered = [name.lower() for name in (*axes, *(v.name for v in fields))]
    spellings = {name.lower(): name for name in in_lhs}

    def usual(name: str) -> str:
        lower = name.lower()
        return name if lowered.count(lower) > 1 else spellings.get(lower, lower)

    return by_name([(n or usual(v.name), v) for n, v in zip(given, fields, strict=True)], "fields")


def by_name(pairs: Sequence[tuple[str, Variable]], option: str) -> dict[str, Variable]:
    named: dict[str, Variable] = {}
    for name, variable in pairs:
        if name in named:
            raise DiscoverError(
                f"{listed([named[name], variable])} would both be called {name!r}; "
                f"choose or rename them with {option}, such as a={variable.key}"
            )
        named[name] = variable
    return named
