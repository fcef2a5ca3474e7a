"""Joining a series of snapshots into the variables of one run."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import DiscoverError
from . import limits, roles
from .given_coords import FROM_NAMES, Even, given_by
from .names import usual_axis
from .options import Choice, Options
from .series import ENDS_WITH_TIME, Member, Series
from .variable import Index, Variable, listed, look_up


class _Snapshot(NamedTuple):
    member: Member
    time: np.ndarray | None
    held: dict[str, np.ndarray]  # its coordinates; or, with a row per point, all its columns


def joined(series: Series, options: Options) -> tuple[list[Variable], Options]:
    choice = next((c for c in options.coords if usual_axis(c.name or c.key) == "t"), None)
    with ExitStack() as files:
        first = series.members[0].open(files)[0]
        clock = _clock(first, choice)
        first = [v for v in first if v.size > 1 and v is not clock]
        keys = [each.key for each in options.coords if each is not choice]
        space = [v for key in keys if key and (v := look_up(key, first, "coordinate"))]
        space = space or [v for v in roles.recognised(first, options) if roles.axis_of(v) != "t"]
    is_rows = bool(space) and len({v.lengths for v in first}) == 1 and len(first[0].lengths) == 1
    held = first if is_rows else space
    limits.check_size("values", len(series.members) * sum(v.size for v in held), limits.MAX_VALUES)
    snapshots = [_snapshot(series, each, clock, held, first, is_rows) for each in series.members]
    time, shared = _time(series, snapshots, clock, choice)
    order = np.argsort(time.values, kind="stable") if clock else np.arange(len(snapshots))
    snapshots, time = [snapshots[k] for k in order], time.holding(time.values[order], ("t",))
    variables = _rows(first, snapshots, time) if is_rows else _arrays(first, snapshots, time)
    names = {v.name for v in variables}
    variables += [v for v in shared if v.name not in names and not is_rows]

    coords = [each for each in options.coords if each is not choice]
    if any(given_by(each, variables) is None for each in coords):
        coords.append(Choice(choice.name if choice else None, time.key))
    axes = [axis for axis in options.axes if usual_axis(axis) != "t"]
    return variables, replace(
        options, coords=tuple(coords), axes=("t", *axes) if axes else (), sheet=None
    )


def _clock(variables: Sequence[Variable], choice: Choice | None) -> Variable | None:
    """The variable in which a snapshot states its time: a number, or a constant column."""
    if choice:
        return look_up(choice.key, variables, "coordinate") if choice.key else None
    times = [v for v in variables if (v.is_time or roles.axis_of(v) == "t") and len(v.lengths) < 2]
    times = [v for v in times if len(np.unique(v.stored())) == 1]
    return min(times, key=lambda v: (v.name == "T", not usual_axis(v.name)), default=None)


def _snapshot(
    series: Series,
    member: Member,
    clock: Variable | None,
    held: Sequence[Variable],
    first: Sequence[Variable],
    is_rows: bool,
) -> _Snapshot:
    with ExitStack() as files:
        own = {v.key: v for v in series.contents(member, files)[0]}
        for v in (*first, *filter(None, [clock])):
            other = own.get(v.key)
            if not other or other.unit != v.unit or not (is_rows or other.lengths == v.lengths):
                raise DiscoverError(
                    f"{member.name} differs from {series.members[0].name}, which has {listed([v])}"
                    f"{f' in {v.unit}' * bool(v.unit)}; snapshots must all be alike"
                )
        time = np.unique(own[clock.key].stored()) if clock else None
        if time is not None and len(time) > 1:
            raise DiscoverError(f"{member.name} has several times; a snapshot has one")
        return _Snapshot(
            member, time, {v.key: np.array(own[v.key].stored(), ndmin=1) for v in held}
        )


def _time(
    series: Series, snapshots: Sequence[_Snapshot], clock: Variable | None, choice: Choice | None
) -> tuple[Variable, list[Variable]]:
    """From the snapshots, the options, a shared vector or the names; and what else is shared."""
    count, numbers = len(snapshots), [each.numbers for each in series.members]

    def variable(values: np.ndarray, like: Variable | None = None) -> Variable:
        unit, is_time = (like.unit, like.is_time) if like else (None, False)
        if values.shape != (count,):
            raise DiscoverError(f"there are {count} snapshots but {values.size} times")
        return Variable("t", "t", (count,), values.__getitem__, ("t",), unit, is_time)

    if clock:
        return variable(np.concatenate([each.time for each in snapshots]), clock), series.shared
    vectors = [v for v in series.shared if len(v.lengths) == 1 and roles.axis_of(v) == "t"]
    given = given_by(choice, series.shared) if choice else None
    if choice and given is None and choice.key != FROM_NAMES:
        vectors = [v for v in [look_up(choice.key, series.shared, "coordinate")] if v]
    rest = [v for v in series.shared if v not in vectors]
    has_numbers = all(len(each) == 1 for each in numbers)
    if len(numbers[0]) > 1 and (isinstance(given, Even) or (given is None and not vectors)):
        raise DiscoverError(
            f"the names from {series.members[0].name} to {series.members[-1].name} differ in "
            "several numbers; pick one run with a pattern, or give the times: --coords t=times.txt"
        )
    if isinstance(given, Even):
        steps = np.diff(np.ravel(numbers)) if has_numbers else np.ones(1)
        if not np.allclose(steps, steps[0]):
            after = series.members[int(np.argmax(np.abs(steps - np.median(steps))))].name
            raise DiscoverError(
                f"the numbers in the names skip after {after}, so one spacing cannot hold; "
                f"give a file of times, or --coords t={FROM_NAMES} if the numbers are the times"
            )
        return variable(given.values(count)), rest
    if given is not None:
        return variable(given), rest
    if vectors and not (choice and choice.key == FROM_NAMES):
        return variable(vectors[0].stored(), vectors[0]), rest
    # t_0010 may as well count steps, but t=10 and t_0.25 do not.
    is_named = ENDS_WITH_TIME.search(series.prefix) and not choice
    is_named = is_named and (series.prefix.endswith("=") or any(n % 1 for n in np.ravel(numbers)))
    if has_numbers and (is_named or (choice and choice.key == FROM_NAMES)):
        return variable(np.ravel(numbers)), rest
    raise DiscoverError(
        f"these {count} snapshots do not state their times; give their spacing, as in --coords "
        "t=0.1"
        + f", or --coords t={FROM_NAMES} if the numbers in their names are the times"
        * has_numbers
    )


def _rows(
    first: Sequence[Variable], snapshots: Sequence[_Snapshot], time: Variable
) -> list[Variable]:
    """A row per point, since snapshots may differ in their points."""
    counts = [len(each.held[first[0].key]) for each in snapshots]
    columns = [
        v.holding(np.concatenate([each.held[v.key] for each in snapshots]), ("row",))
        for v in first
        if not v.is_time
    ]
    others = [replace(v, key="T", name="T") if v.name == "t" else v for v in columns]
    return [time.holding(np.repeat(time.values, counts), ("row",)), *others]


def _arrays(
    first: Sequence[Variable], snapshots: Sequence[_Snapshot], time: Variable
) -> list[Variable]:
    variables = [time]
    for v in first:
        if v.key in snapshots[0].held:
            values = snapshots[0].held[v.key]
            for each in (e for e in snapshots if not np.array_equal(e.held[v.key], values)):
                raise DiscoverError(f"{each.member.name} has another {v.key!r}; use one grid")
            variables.append(replace(v.holding(values, v.long_dims), dims=v.dims and v.long_dims))
        elif not v.is_time:
            read, dims = partial(_stacked, v.key, snapshots), ("t", *v.long_dims)
            stack = replace(v, shape=(len(snapshots), *v.lengths), read=read, dims=dims)
            variables.append(replace(stack, key="T", name="T") if v.key == "t" else stack)
    return variables


def _stacked(key: str, snapshots: Sequence[_Snapshot], index: Index) -> np.ndarray:
    """Files are opened one at a time, as a process may have only so many."""
    frames = []
    for snapshot in snapshots[index[0]]:
        with ExitStack() as files:
            v = next(v for v in snapshot.member.open(files)[0] if v.key == key)
            dims = list(map(str, range(len(v.lengths))))
            part = v.named(dims).part(dict(zip(dims, index[1:], strict=True)))
            frames.append(np.array(part.stored()))
    return np.stack(frames)
