"""From variables to a data set, whatever format they came from."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import DiscoverError
from ..task.pde.dataset import PDEDataset
from ..task.pde.scattered import ScatteredDataset
from ..task.regression.dataset import TabularDataset
from . import roles
from .axis_order import named_order, oriented, vector
from .options import Options
from .points import arrange
from .variable import Variable, check_total, find, listed

_IMAGINARY_ROUNDING = 1e-7  # of the real part; a spectral solver leaves this on a real field


def build_table(
    variables: Sequence[Variable], target: str, options: Options, name: str
) -> TabularDataset:
    options.refuse("to a table with a target", "lhs", "coords", "axes", "periodic")
    y = find(target, variables, "target column")
    if len(y.lengths) != 1:
        raise DiscoverError(f"target {y.key!r} has shape {y.shape}, not a column's; try lhs")
    chosen = [(new, find(key, variables, "column")) for new, key in options.fields]
    chosen = chosen or [(None, v) for v in variables if v is not y and v.lengths == y.lengths]
    if not chosen or any(v is y or v.lengths != y.lengths for _, v in chosen):
        raise DiscoverError(f"a table needs other columns of numbers as long as {y.key!r}")
    columns = roles.by_name([(y.name, y), *((new or v.name, v) for new, v in chosen)], "fields")
    check_total(list(columns.values()))
    features = list(columns)[1:]
    X = np.column_stack([columns[feature].values for feature in features])
    return TabularDataset(X, y.values, features, y.name, name=name, units=_units(columns))


def build_grid(variables: Sequence[Variable], options: Options, name: str) -> PDEDataset:
    coords = roles.choose_coordinates(variables, options)
    others = [v for v in variables if v not in coords.values()]
    fields = [find(key, others, "field") for _, key in options.fields]
    if _is_row_per_point(coords, fields or others):
        options.refuse("where each row is a point", "axes")
        coords, fields = _columns(coords, variables, fields, options)
        coords, fields, is_scattered = arrange(coords, fields)
        if is_scattered:
            named = roles.name_fields(fields, coords := _squeezed(coords), options)
            rows = {axis: v.values for axis, v in coords.items()}
            return _dataset(ScatteredDataset, rows, coords, named, options, name)
    given_order = named_order(coords, options)
    coords = _squeezed(coords)
    vectors = {axis: vector(v) for axis, v in coords.items()}
    lengths = {axis: len(values) for axis, values in vectors.items()}
    fields = fields or _fields_on(lengths, others)
    check_total(fields)
    named = roles.name_fields(fields, coords, options)
    for each, v in named.items():
        _check_fit(v, lengths)
        named[each] = v.holding(oriented(v, coords, lengths, given_order), tuple(coords))
    return _dataset(PDEDataset, vectors, coords, named, options, name)


def _dataset(
    kind: type[PDEDataset],
    vectors: Mapping[str, np.ndarray],
    coords: dict[str, Variable],
    fields: Mapping[str, Variable],
    options: Options,
    name: str,
) -> PDEDataset:
    named, left_sides = _real_fields(fields, options.lhs, time=list(coords)[-1])
    arrays = {each: v.values for each, v in named.items()}
    units = _units(coords | named)
    return kind.from_arrays(vectors, arrays, left_sides, options.periodic, name, units)


def _is_row_per_point(coords: Mapping[str, Variable], others: Sequence[Variable]) -> bool:
    shapes = {v.lengths for v in coords.values()}
    return len(shapes) == 1 and len(shapes.pop()) == 1 and all(len(v.lengths) < 2 for v in others)


def _columns(
    coords: dict[str, Variable],
    variables: Sequence[Variable],
    fields: list[Variable],
    options: Options,
) -> tuple[dict[str, Variable], list[Variable]]:
    """The coordinate columns and the field columns."""
    *space, time = coords
    rows = coords[time].lengths
    others = [v for v in variables if v not in coords.values()]
    fields = fields or [
        v for v in others if v.lengths == rows and not v.is_time and not _repeats_axis(v, coords)
    ]
    ends_with_space = len(space) > 1 and variables[-1] is coords[space[-1]]
    if not fields and ends_with_space and not options.coords:  # x, t, y; but not x, y, T
        return {a: v for a, v in coords.items() if a != space[-1]}, [coords[space[-1]]]
    if not fields or any(v.lengths != rows for v in fields):
        raise DiscoverError(
            f"found no field with a value for each row of {listed(list(coords.values()))}; "
            "add one, or name a target to read a table"
        )
    return coords, fields


def _repeats_axis(column: Variable, coords: Mapping[str, Variable]) -> bool:
    """Such as "timestamp" beside "t". "T" beside "t" is a field."""
    return len(column.name) > 1 and roles.usual_axis(column.name) in coords


def _squeezed(coords: Mapping[str, Variable]) -> dict[str, Variable]:
    kept = {axis: v for axis, v in coords.items() if v.size > 1}
    time = list(coords)[-1]
    if time not in kept or len(kept) < 2:
        single = listed([v for v in coords.values() if v.size < 2])
        raise DiscoverError(f"{single} has just one value; save several times and positions")
    return kept


def _fits(variable: Variable, lengths: Mapping[str, int]) -> bool:
    return sorted(variable.lengths) == sorted(lengths.values())


def _check_fit(field: Variable, lengths: Mapping[str, int]) -> None:
    if not _fits(field, lengths):
        raise DiscoverError(
            f"{field.key!r} has shape {field.lengths} but the coordinates have lengths "
            f"{dict(lengths)}; check coords and fields"
        )


def _fields_on(lengths: Mapping[str, int], variables: Sequence[Variable]) -> list[Variable]:
    fields = [v for v in variables if _fits(v, lengths) and not v.is_time]
    # Meshgrid copies of the coordinates have the shape of a field.
    fields = [v for v in fields if not (roles.usual_axis(v.name) and roles.could_be_coordinate(v))]
    if not fields:
        raise DiscoverError(
            f"no array fits coordinates of lengths {dict(lengths)} (found {listed(variables)}); "
            "list one coordinate for each axis in coords"
        )
    return fields


def _real_fields(
    fields: Mapping[str, Variable], lhs: Sequence[str], time: str
) -> tuple[dict[str, Variable], list[str]]:
    """A complex u becomes u_re and u_im, and its equation becomes two."""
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
    return real, left_sides or [f"{name}_{time}" for name in real]


def _is_complex(values: np.ndarray) -> bool:
    if not np.iscomplexobj(values):
        return False
    real, imaginary = (np.fmax.reduce(np.abs(part), None) for part in (values.real, values.imag))
    return bool(imaginary > _IMAGINARY_ROUNDING * real)


def _units(variables: Mapping[str, Variable]) -> dict[str, str]:
    return {name: v.values_unit for name, v in variables.items() if v.values_unit}
