"""Which variables are coordinates, which one is time, and what everything is called."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..errors import DiscoverError
from .names import CHANNEL, DOUBTFUL_TIMES, RUN, SPELLINGS, further_axis, loose_axis, usual_axis
from .options import Options
from .variable import NoGridError, Variable, find, foremost, listed, look_up

_MOST_UNNAMED_COLUMNS = 9  # a grid needs more points than that


def varying_axes(values: np.ndarray) -> list[int]:
    """A meshgrid array varies along just one."""
    return [k for k in range(values.ndim) if (values != values.take([0], axis=k)).any()]


def could_be_coordinate(variable: Variable) -> bool:
    """A vector, one for each run, or a meshgrid array."""
    if sum(further_axis(dim) != RUN for dim in variable.long_dims) < 2:
        return True
    # A block from the middle unmasks most fields, which may be too large to read.
    dims = [str(k) for k in range(len(variable.lengths))]
    block = {
        dim: slice(n // 2 - 1, n // 2 + 2) for dim, n in zip(dims, variable.lengths, strict=True)
    }
    if len(varying_axes(variable.named(dims).part(block).values)) > 1:
        return False
    return len(varying_axes(variable.values)) == 1


def is_monotonic(variable: Variable) -> bool:
    if len(variable.lengths) != 1:
        return False
    steps = np.diff(variable.values.real.astype(float))
    return bool((steps > 0).all() or (steps < 0).all())


def choose_coordinates(variables: Sequence[Variable], options: Options) -> dict[str, Variable]:
    """By their names in the data set, with time last."""
    if options.coords:
        found = [(name, find(key, variables, "coordinate")) for name, key, _ in options.coords]
    else:
        found = [(None, v) for v in recognised(variables, options)]
    time = _time(found, options)
    if time and _is_time_series(time, [v for _, v in found], variables, options):
        name = next(name for name, v in found if v is time)
        return {name or _axis_name(time, True, options): time}
    if not found and [v.key for v in variables] == ["u"]:
        raise NoGridError(_no_coordinates(variables[0]))
    if time is None or len(found) < 2:
        lacking = "time" if time is None else "space"
        among = [v for _, v in found] if options.coords else variables
        for_odes = "; for time series, name the left sides with lhs" * (time is not None)
        raise NoGridError(
            f"found no {lacking} coordinate among {listed(among)}; for a grid, list space and time "
            "in coords, by key (--coords x=position,t=age), or by spacing in the order of the "
            "stored axes (--coords x=0.1,t=0.01); for a table, name the column to explain "
            f"with target{for_odes}"
        )
    named = [(name or _axis_name(v, v is time, options), v) for name, v in found]
    for name in (name for name, _ in named if further_axis(name) and len(named) > 2):
        raise DiscoverError(
            f"{name!r} names runs or components, not a coordinate; leave it out of coords, or "
            "call it y or z"
        )
    named = [("x" if further_axis(name) else name, v) for name, v in named]
    return by_name(sorted(named, key=lambda pair: pair[1] is time), "coords")


def _is_time_series(
    time: Variable, found: Sequence[Variable], variables: Sequence[Variable], options: Options
) -> bool:
    """Whether the options ask for ODEs, of vectors as long as `time`.

    Their fields may be called x, y and z. In rows of x, t and y, though, x is a position.
    """
    if len(time.lengths) != 1 or any(v.lengths[1:] for v in foremost(variables)):
        return False
    space = [v.name.casefold() for v in found if v is not time]
    if not space or options.coords:
        return not space and bool(options.lhs or options.coords)
    on_left = {lhs.rpartition("_")[0].casefold() for lhs in options.lhs}
    return space[0] in on_left or (bool(on_left.intersection(space)) and is_monotonic(time))


def _no_coordinates(array: Variable) -> str:
    spacings = ",".join(f"{axis}=0.1" for axis in "xyz"[: max(len(array.lengths) - 1, 1)])
    by_column = (
        "; if it is a table with no header, name its columns: --coords x=column1,t=column2"
    ) * (len(array.lengths) == 2 and array.lengths[1] <= _MOST_UNNAMED_COLUMNS)
    return (
        f"this is an array of shape {array.lengths} with no coordinates; give each axis' spacing, "
        f"first:last or file, in their stored order: --coords {spacings},t=0:5{by_column}"
    )


def recognised(variables: Sequence[Variable], options: Options) -> list[Variable]:
    """The coordinates that their names or dimensions give away."""
    taken = [v for each in options.fields if (v := look_up(each.key, variables, "field"))]
    variables = [v for v in variables if v not in taken]
    by_axis = {}
    for axis in SPELLINGS:
        spelt = [v for v in variables if usual_axis(v.name) == axis and could_be_coordinate(v)]
        if spelt:
            by_axis[axis] = _likeliest(axis, spelt)
    if "t" in by_axis:
        by_axis["t"] = _truer_time(by_axis["t"], variables)
    found = list(by_axis.values())
    # Dimensions such as "lon" have coordinates of their own name.
    largest = max(taken or foremost(variables), key=lambda v: v.size, default=None)
    covered = {dim for v in found for dim in v.dims or (v.name,)}
    dims = set(largest.long_dims if largest else ()) - covered
    own = [v for v in variables if v.name in dims and v.dims == (v.name,)]
    found += [v for v in own if not further_axis(v.name)]
    if all(map(_is_time, found)):  # with no other space, channels are places, as along a fibre
        found += [v for v in own if further_axis(v.name) == CHANNEL]
    dates = [v for v in variables if v.is_time and v not in found]
    if len(dates) == 1 and not any(map(_is_time, found)):
        found += dates
    return found + _loosely_named([v for v in variables if v not in found], found)


def _loosely_named(variables: Sequence[Variable], found: Sequence[Variable]) -> list[Variable]:
    """Such as "t_save", where time or space is still lacking. In a row per point, "y_obs" or
    "t_air" may as well be a field, so there the rest of the name must be a usual one."""
    has_arrays = any(len(v.lengths) > 1 for v in variables)
    loose = {
        v: named
        for v in variables
        if loose_axis(v.name, any_suffix=has_arrays and len(v.lengths) == 1)
        and (named := loose_axis(v.name, has_arrays and is_monotonic(v)))
        and could_be_coordinate(v)
    }
    lacking = ["t"] * (not any(map(_is_time, found))) + [*"xyz"] * all(map(_is_time, found))
    chosen: dict[str, Variable] = {}
    for axis in lacking:
        spelt = [v for v, (own, _) in loose.items() if own == axis and (v.size > 1 or axis == "t")]
        if "x" in chosen:  # y_mm goes with x_mm, and y_data with no other
            spelt = [v for v in spelt if loose[v][1] == loose[chosen["x"]][1]]
        if spelt:
            chosen[axis] = _likeliest(axis, spelt)
    return list(chosen.values())


def _likeliest(axis: str, variables: Sequence[Variable]) -> Variable:
    def rank(v: Variable) -> tuple[bool, ...]:
        # Beside any other name for time, "T" is a temperature.
        by_name = v.name == "T", v.name != axis, v.name.casefold() not in (axis, "time")
        return v.size == 1, v.is_aside, *by_name

    best = min(map(rank, variables))
    tied = [v for v in variables if rank(v) == best]
    if len(tied) > 1:
        raise DiscoverError(f"{axis} could be any of {listed(tied)}; choose with coords")
    return tied[0]


def _truer_time(time: Variable, variables: Sequence[Variable]) -> Variable:
    """A scalar gives way to any other time. So does a "T" or a "tau", and a column "t" that has
    several values at one "time", as ERA5's temperature has."""
    others = [v for v in variables if v is not time and v.size > 1]
    if time.size == 1 or time.name in DOUBTFUL_TIMES:
        return next(filter(_is_time, _loosely_named(others, [])), time)
    for other in others if time.name.casefold() == "t" else ():
        if other.name.casefold() in ("time", "valid_time") and varies_at_one(other, time):
            return other
    return time


def varies_at_one(coordinate: Variable, column: Variable) -> bool:
    """Whether `column` differs between two rows at one of several values of `coordinate`."""
    if len(column.lengths) != 1 or column.lengths != coordinate.lengths:
        return False
    pairs = coordinate.values + 1j * column.values
    return 1 < len(np.unique(coordinate.values)) < len(np.unique(pairs))


def _is_time(variable: Variable) -> bool:
    return variable.is_time or axis_of(variable) == "t"


def axis_of(coordinate: Variable) -> str | None:
    loose = loose_axis(coordinate.name, any_suffix=True)
    return usual_axis(coordinate.name) or (loose[0] if loose else None)


def _time(found: Sequence[tuple[str | None, Variable]], options: Options) -> Variable | None:
    for matches in (
        [v for name, v in found if name and usual_axis(name) == "t"],
        [v for _, v in found if v.is_time or usual_axis(v.name) == "t"],
        [v for name, v in found if _spelling_in_lhs(name or v.name, options)],
        [v for _, v in found if axis_of(v) == "t"],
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
        # One that is listed, or is a dimension's own, needs no guess and keeps its name.
        is_guessed = not options.coords and variable.dims != (variable.name,)
        usual = axis_of(variable) if is_guessed else usual_axis(variable.name)
        return usual or variable.name.lower()
    if _spelling_in_lhs("t", options):  # so "u_tt" is second order, even if the key is "tt"
        return "t"
    return _spelling_in_lhs(variable.name, options) or "t"


def name_fields(
    fields: Sequence[tuple[str | None, Variable]], axes: Iterable[str], options: Options
) -> dict[str, Variable]:
    """Lower case, unless the user spells a name otherwise or case alone tells two apart."""
    in_lhs = [lhs.rpartition("_")[0] for lhs in options.lhs]
    if [given for given, _ in fields] == [None] and in_lhs == ["u"]:
        return {"u": fields[0][1]}
    axes = list(axes)
    lowered = [name.lower() for name in (*axes, *(v.name for _, v in fields))]
    spellings = {name.lower(): name for name in in_lhs}

    def usual(name: str) -> str:
        if name in axes:  # a temperature t, now that time has that name
            return name.upper()
        lower = name.lower()
        return name if lowered.count(lower) > 1 else spellings.get(lower, lower)

    return by_name([(given or usual(v.name), v) for given, v in fields], "fields")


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
