"""From a row per point to arrays: on a grid, if the points form one."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import DiscoverError
from ..task.arrays import real_array
from . import limits
from .variable import Variable, check_total

_ROUNDING = 1e-12  # of the extent of an axis, so that 0.1 + 0.2 and 0.3 are one grid line


class Arranged(NamedTuple):
    coords: dict[str, Variable]
    fields: list[Variable]
    is_scattered: bool  # then each still has an entry per row


def split_runs(
    coords: Mapping[str, Variable], labels: Sequence[Variable]
) -> tuple[Variable | None, list[Any]]:
    """The first of `labels` that tells runs apart, and each run's rows.

    A column called "sample" may as well number the rows, the frames or the probes. It tells runs
    apart if most rows are in groups that vary in both space and time, over the same times.
    """
    import pandas as pd

    *space, time = coords
    for label in (v for v in labels if v.lengths == coords[time].lengths):
        points = pd.DataFrame({axis: v.values for axis, v in coords.items()})
        # A row with no coordinates is in no run.
        keys = np.where(points.isna().all(axis=1), np.nan, np.nan_to_num(label.values, nan=-np.inf))
        groups = points.groupby(keys, sort=False)
        starts, ends, sizes = groups.min(), groups.max(), groups.size()
        spans = (ends > starts)[time] & (ends > starts)[space or [time]].any(axis=1)
        if len(sizes) < 2 or 2 * sizes[spans].sum() <= label.size:
            continue
        if starts[time][spans].max() >= ends[time][spans].min() and spans.sum() > 1:
            continue
        runs = list(groups.indices.values())
        for rows in (rows for rows in runs if points.iloc[rows, -1].nunique() < 2):
            raise DiscoverError(
                f"the {label.key!r} of data row {rows[0] + 1} has just one time; check its spelling"
            )
        return label, runs
    return None, [slice(None)]


def arrange(coords: Mapping[str, Variable], fields: Sequence[Variable]) -> Arranged:
    check_total([*coords.values(), *fields])
    used = np.any([~np.isnan(v.values) for v in fields], axis=0)
    if not used.any():
        raise DiscoverError("the fields hold no values; choose others with fields")
    lines, indices = zip(*(_grid_lines(v, used) for v in coords.values()), strict=True)
    axes = dict(zip(coords, lines, strict=True))
    shape = tuple(map(len, lines))
    if math.prod(shape) > limits.MAX_POINTS_PER_ROW * int(used.sum()):
        along = {
            name: v.holding(line[index] if len(line) > 1 else line, ("row",))
            for (name, v), line, index in zip(coords.items(), lines, indices, strict=True)
        }
        return Arranged(along, [v.holding(v.values[used], ("row",)) for v in fields], True)
    limits.check_size("grid values", math.prod(shape) * len(fields), limits.MAX_VALUES)
    places = np.asarray(np.ravel_multi_index(indices, shape))
    return Arranged(
        {name: v.holding(axes[name], (name,)) for name, v in coords.items()},
        [v.holding(_scatter(v.key, v.values[used], places, axes), tuple(axes)) for v in fields],
        False,
    )


def _grid_lines(coordinate: Variable, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, rising, and the index among them of each used row."""
    import pandas as pd

    values = real_array(f"coordinate {coordinate.key!r}", coordinate.values)
    for row in np.flatnonzero(np.isnan(values) & used)[:1]:
        raise DiscoverError(
            f"coordinate {coordinate.key!r} is empty in data row {row + 1}; give it in every row"
        )
    codes, distinct = pd.factorize(values, sort=True)
    starts_line = np.diff(distinct, prepend=-np.inf) > _ROUNDING * np.ptp(distinct)
    return distinct[starts_line], (np.cumsum(starts_line) - 1)[codes[used]]


def _scatter(
    key: str, values: np.ndarray, places: np.ndarray, axes: Mapping[str, np.ndarray]
) -> np.ndarray:
    known = ~np.isnan(values)
    values, places = values[known], places[known]
    grid = np.full([len(line) for line in axes.values()], np.nan, np.result_type(values, float))
    grid.put(places, values)
    for row in np.flatnonzero(grid.take(places) != values)[:1]:
        index = np.unravel_index(places[row], grid.shape)
        point = ", ".join(f"{a}={axes[a][i]:g}" for a, i in zip(axes, index, strict=True))
        raise DiscoverError(
            f"{key!r} is both {values[row]} and {grid[index]} at {point}; "
            "remove one row, or tell them apart by a column in coords, or by one called run"
        )
    return grid
