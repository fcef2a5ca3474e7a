"""From variables to data sets, whatever format they came from. Fields are read last."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import DiscoverError, unknown
from ..task.pde.dataset import PDEDataset
from ..task.pde.scattered import ScatteredDataset
from ..task.regression.dataset import TabularDataset
from . import limits, roles
from .axis_order import AxisFinder, axis_called, named_order, of_run, vector
from .fields import Chosen, as_real, on_grid, without_derivatives
from .given_coords import with_given
from .names import CHANNEL, DOUBTFUL_TIMES, RUN, further_axis, usual_axis
from .options import Options
from .points import arrange, split_runs
from .variable import NoGridError, Variable, check_total, find, foremost, listed


@dataclass(frozen=True)
class Layout:
    """One run. Each field's dims are names of `coords`, unless the points are scattered."""

    coords: dict[str, Variable]  # vectors, with time last
    fields: dict[str, Variable]
    options: Options
    notes: tuple[str, ...]
    is_scattered: bool = False

    @property
    def size(self) -> int:
        return sum(v.size for v in self.fields.values())

    def ending(self) -> "Layout":
        """Its last two frames, which are enough to show what reading it would give."""
        part = {} if self.is_scattered else {list(self.coords)[-1]: slice(-2, None)}
        coords, fields = (
            {k: v.part(part) for k, v in each.items()} for each in (self.coords, self.fields)
        )
        return replace(self, coords=coords, fields=fields)

    def read(self, name: str) -> PDEDataset:
        def oriented(v: Variable) -> Variable:
            order = [v.long_dims.index(axis) for axis in self.coords]
            return v.holding(v.stored().transpose(order), tuple(self.coords))

        fields = {key: v if self.is_scattered else oriented(v) for key, v in self.fields.items()}
        fields, left_sides = as_real(fields, self.options.lhs, time=list(self.coords)[-1])
        dataset = (ScatteredDataset if self.is_scattered else PDEDataset).from_arrays(
            {axis: v.values for axis, v in self.coords.items()},
            {key: v.values for key, v in fields.items()},
            left_sides,
            self.options.periodic,
            name,
            _units(self.coords | fields),
        )
        return replace(dataset, notes=self.notes)


def build_table(variables: Sequence[Variable], options: Options, name: str) -> TabularDataset:
    options.refuse("to a table with a target", "lhs", "coords", "axes", "periodic", "select")
    y = find(str(options.target), variables, "target column")
    if len(y.lengths) != 1:
        raise DiscoverError(f"target {y.key!r} has shape {y.shape}, not a column's; try lhs")
    chosen = [(new, find(key, variables, "column")) for new, key, _ in options.fields]
    alike = foremost(
        [v for v in variables if v is not y and v.lengths == y.lengths and not v.is_label]
    )
    chosen = chosen or [(None, v) for v in alike]
    if not chosen or any(v is y or v.lengths != y.lengths for _, v in chosen):
        raise DiscoverError(f"a table needs other columns of numbers as long as {y.key!r}")
    columns = roles.by_name([(y.name, y), *((new or v.name, v) for new, v in chosen)], "fields")
    check_total(list(columns.values()))
    features = list(columns)[1:]
    X = np.column_stack([columns[feature].values for feature in features])
    return TabularDataset(X, y.values, features, y.name, name=name, units=_units(columns))


def lay_out(variables: list[Variable], options: Options) -> list[Layout]:
    """A layout for each run."""
    notes: list[str] = []
    variables, options = with_given(variables, options, notes)
    coords = roles.choose_coordinates(variables, options)
    variables, options = _along_other_dims(variables, coords, options)
    others = [v for v in variables if v not in coords.values()]
    if _is_row_per_point(coords, others, options):
        return _from_rows(coords, variables, options, notes)
    finder = AxisFinder(_squeezed(coords), named_order(coords, options), others, notes)
    fields = on_grid(finder, options)
    return _runs(_squeezed(coords), fields, options, notes)


def picked(word: str, part: slice, length: int) -> range:
    if not (kept := range(length)[part]):
        raise DiscoverError(f"select leaves nothing of {word}, which runs from 0 to {length - 1}")
    return kept


def _along_other_dims(
    variables: list[Variable], coords: Mapping[str, Variable], options: Options
) -> tuple[list[Variable], Options]:
    """Applies `select` to named dimensions that are neither coordinates nor runs."""
    lengths = {d: n for v in variables for d, n in zip(v.long_dims, v.lengths, strict=True) if d}
    spellings = {dim.casefold(): dim for dim in lengths}
    parts, remaining = {}, []
    for word, part in options.select:
        if (dim := spellings.get(word.casefold())) and axis_called(word, coords) in (None, CHANNEL):
            picked(word, part, lengths[dim])
            parts[dim] = part
        else:
            remaining.append((word, part))
    cut = [v if v in coords.values() else v.part(parts) for v in variables]
    return cut, replace(options, select=tuple(remaining))


def _runs(
    coords: dict[str, Variable], fields: Chosen, options: Options, notes: list[str]
) -> list[Layout]:
    counts = {n for _, v in fields for d, n in zip(v.long_dims, v.lengths, strict=True) if d == RUN}
    if len(counts) > 1:
        raise DiscoverError(
            f"{listed([v for _, v in fields])} differ in their number of runs; choose with fields"
        )
    parts, runs = {}, range(max(counts, default=1))
    limits.check_size("runs", len(runs), limits.MAX_MEMBERS)
    for word, part in options.select:
        axis = axis_called(word, coords)
        if axis == RUN:
            runs = picked(word, part, len(runs))
        elif axis in coords:
            kept = picked(word, part, length := len(vector(of_run(coords[axis], 0))))
            wraps = options.periodic is True or axis in (options.periodic or ())
            is_cut = 1 < len(kept) < length // kept.step or length % kept.step > 1
            if wraps and is_cut and axis != list(coords)[-1]:
                raise DiscoverError(
                    f"that part of {axis} is not periodic; select or wrap it, not both"
                )
            parts[axis] = part
        elif axis == CHANNEL:
            raise DiscoverError("components are fields; choose them with fields, such as u2")
        else:
            raise unknown("axis in select", word, [*coords, RUN])

    def layout(run: int) -> Layout:
        own = {a: of_run(v, run) if len(v.lengths) > 1 else v for a, v in coords.items()}
        kept = _squeezed({a: v.holding(vector(v), (a,)).part(parts) for a, v in own.items()})
        cut = [(name, of_run(v, run).part(parts)) for name, v in fields]
        named = roles.name_fields(cut, kept, options)
        return Layout(kept, named, options, tuple(dict.fromkeys(notes)))

    first = layout(runs[0])
    check_runs(first, len(runs) * first.size)
    return [first, *map(layout, runs[1:])]


def check_runs(first: Layout, total: int) -> None:
    """Refuses too many values, with a selection that would do."""
    if total <= limits.MAX_VALUES:
        return
    time = list(first.coords)[-1]
    advice = f"{RUN}=0:{min(limits.MAX_VALUES // first.size, 8)}"
    if first.size > limits.MAX_VALUES:
        frames = limits.MAX_VALUES * first.coords[time].size // first.size
        thinned = ",".join(f"{axis}=::4" for axis in first.coords if axis != time)
        advice = f"{RUN}=0," * (total > first.size) + (
            f"{time}=0:{frames}" if frames > 9 else thinned
        )
    sizes = ", ".join(f"{axis}: {v.size}" for axis, v in first.coords.items())
    advice = f"a run has {sizes}; read a part, as in --select {advice}"
    limits.check_size("values", total, limits.MAX_VALUES, advice)


def _is_row_per_point(
    coords: Mapping[str, Variable], others: Sequence[Variable], options: Options
) -> bool:
    shapes = {v.lengths for v in coords.values()}
    if len(shapes) > 1 or len(shapes.pop()) != 1:
        return False
    keys = {each.key.casefold().strip("/") for each in options.fields}
    chosen = [v for v in others if keys & {v.key.casefold(), v.name.casefold()}]
    return all(len(v.lengths) < 2 for v in chosen or foremost(others))


def _from_rows(
    coords: dict[str, Variable], variables: Sequence[Variable], options: Options, notes: list[str]
) -> list[Layout]:
    options.refuse("where each row is a point", "axes")
    coords, fields = _columns(coords, variables, options, notes)
    named_so = [v for v in variables if further_axis(v.name) == RUN and v not in coords.values()]
    label, runs = split_runs(coords, named_so)
    fields = [(name, v) for name, v in fields if v is not label]
    for word, part in options.select:
        runs = (
            [runs[k] for k in picked(word, part, len(runs))] if further_axis(word) == RUN else runs
        )
    options = replace(options, select=tuple(s for s in options.select if further_axis(s[0]) != RUN))
    layouts = []
    for rows in runs:
        own = {axis: v.holding(v.values[rows], ("row",)) for axis, v in coords.items()}
        own, arrays, is_scattered = arrange(
            own, [v.holding(v.values[rows], ("row",)) for _, v in fields]
        )
        chosen = [(name, v) for (name, _), v in zip(fields, arrays, strict=True)]
        if is_scattered:
            options.refuse("to scattered points", "select")
            named = roles.name_fields(chosen, own := _squeezed(own), options)
            layouts.append(Layout(own, named, options, tuple(notes), is_scattered=True))
        else:
            layouts += _runs(_squeezed(own), chosen, options, notes)
    return layouts


def _columns(
    coords: dict[str, Variable], variables: Sequence[Variable], options: Options, notes: list[str]
) -> tuple[dict[str, Variable], Chosen]:
    """The coordinate columns and the field columns."""
    *space, time = coords
    rows = coords[time].lengths
    others = [v for v in variables if v not in coords.values()]
    fields: Chosen = [(name, find(key, others, "field")) for name, key, _ in options.fields]
    if not fields:
        alike = [v for v in others if v.lengths == rows and not (v.is_time or v.is_label)]
        alike = foremost([v for v in alike if not _repeats_axis(v, coords)])
        fields = [(None, v) for v in without_derivatives(alike, coords, notes)]
    if len(space) > 1 and not options.coords and not options.fields and _is_height(coords):
        height = coords[space[-1]]
        notes.append(f"{height.key!r} is read as a field, as the other coordinates form a grid.")
        return {a: v for a, v in coords.items() if v is not height}, [(None, height), *fields]
    ends_with_space = len(space) > 1 and variables[-1] is coords[space[-1]]
    if not fields and ends_with_space and not options.coords:  # x, t, y; but not x, y, T
        return {a: v for a, v in coords.items() if a != space[-1]}, [(None, coords[space[-1]])]
    if not fields or any(v.lengths != rows for _, v in fields):
        raise NoGridError(
            f"found no field with a value for each row of {listed(list(coords.values()))}; "
            "add one, or name a target to read a table"
        )
    return coords, fields


def _is_height(coords: Mapping[str, Variable]) -> bool:
    """Whether the last space column has one value at each point of a full grid in the others, and
    changes with time, as a surface z(x, t) does."""
    *space, last, time = coords.values()
    if not all(roles.varies_at_one(v, last) for v in (*space, time)):
        return False
    counts = [len(np.unique(v.values)) for v in (*space, time, last)]
    return math.prod(counts[:-1]) == last.size and counts[-1] > limits.MAX_POINTS_PER_ROW


def _repeats_axis(column: Variable, coords: Mapping[str, Variable]) -> bool:
    """Such as "timestamp" beside "t". "T" beside "t" is a field."""
    axis = coords.get(usual_axis(column.name) or "")
    if not axis or len(column.name) == 1:
        return False
    return not (column.name in DOUBTFUL_TIMES and roles.varies_at_one(axis, column))


def _squeezed(coords: Mapping[str, Variable]) -> dict[str, Variable]:
    kept = {axis: v for axis, v in coords.items() if v.size > 1}
    time = list(coords)[-1]
    if time not in kept or len(kept) < min(len(coords), 2):
        single = listed([v for v in coords.values() if v.size < 2])
        raise NoGridError(f"{single} has just one value; save several times and positions")
    return kept


def _units(variables: Mapping[str, Variable]) -> dict[str, str]:
    return {name: v.values_unit for name, v in variables.items() if v.values_unit}
