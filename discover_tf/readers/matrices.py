"""Tables with a column for each time or place."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ..errors import DiscoverError
from . import cells
from .array_files import BARE, in_memory
from .names import usual_axis
from .options import Choice, Options
from .variable import Variable

_CORNER_SPLIT = re.compile(r"[\\/](?![^(\[]*[)\]])")  # not the slash in a unit
_AT_A_TIME = re.compile(r"(.+?) ?@ ?t=(\S+)")  # as COMSOL writes: u (K) @ t=0.1


def bare(columns: Sequence[pd.Series], decimal: str) -> list[Variable]:
    named = (column.rename(f"column{k}") for k, column in enumerate(columns, 1))
    return in_memory(BARE, np.column_stack([cells.numbers(each, decimal) for each in named]))


def by_time(header: list[str], columns: list[pd.Series], decimal: str) -> list[Variable]:
    """A row per point, if there is a column for each field at each time; otherwise nothing."""
    fields: dict[str, dict[str, pd.Series]] = defaultdict(dict)
    others = []
    for name, column in zip(header, columns, strict=True):
        if match := _AT_A_TIME.fullmatch(name):
            fields[match[1]][match[2]] = column
        else:
            others.append((name, column))
    if len({tuple(each) for each in fields.values()}) != 1:
        return []
    times = list(next(iter(fields.values())))
    stacked = [(name, [column] * len(times)) for name, column in others]
    stacked += [("t", [pd.Series(times).repeat(len(columns[0]))])]
    stacked += [(name, list(each.values())) for name, each in fields.items()]
    return [
        cells.variable(name, pd.concat(parts, ignore_index=True).rename(name), decimal)
        for name, parts in stacked
    ]


def is_matrix(header: Sequence[str]) -> bool:
    """Whether the header is a corner cell and then values, bare or written as "t=0.1"."""
    values = sum(cells.is_value(h.rpartition("=")[2].strip()) for h in header[1:])
    return len(header) > 2 and 2 * values > len(header) - 1  # any other cell is refused by name


def matrix(
    header: list[str], columns: list[pd.Series], decimal: str, options: Options
) -> tuple[list[Variable], Options]:
    """As a row per point, so that it is sorted and checked like any other table."""
    if len(options.coords) == 2 and all(each.seems_given for each in options.coords):
        return bare(columns[1:], decimal), options  # its labels are only an index
    down_name, across_name = _matrix_axes(header, options)
    labels = pd.Series([h.rpartition("=")[2] for h in header[1:]], name=cells.HEADER)
    for place in labels.index.difference(cells.present(labels).index)[:1]:
        raise DiscoverError(
            f"column {place + 2} has no {across_name} in the header; write it there"
        )
    down, across = (
        cells.variable(down_name, columns[0], decimal),
        cells.variable(across_name, labels, decimal),
    )
    u = np.concatenate([cells.numbers(column, decimal) for column in columns[1:]])
    variables = [
        down.holding(np.tile(down.values, across.size), ("row",)),
        across.holding(np.repeat(across.values, down.size), ("row",)),
        Variable("u", "u", u.shape, u.__getitem__),
    ]
    both = tuple(Choice(None, v.key) for v in variables[:2])
    return variables, replace(options, axes=(), coords=options.coords or both)


def _matrix_axes(header: Sequence[str], options: Options) -> list[str]:
    """The names of the axis down the first column and of the one across the header."""
    down, across, *_ = (*(part.strip() for part in _CORNER_SPLIT.split(header[0])), "")
    across = across or header[1].rpartition("=")[0].strip()
    usual = [usual_axis(cells.name_and_unit(name)[0]) for name in (down, across)]
    if len(options.axes) == 2:
        given = [usual_axis(name) for name in options.axes]
        if any(ours and ours == other for ours, other in zip(usual, given[::-1], strict=True)):
            raise DiscoverError(f"axes contradicts the corner cell {header[0]!r}; change one")
        names = zip((down, across), usual, options.axes, given, strict=True)
        return [own if axis and axis == same else name for own, axis, name, same in names]
    if not options.axes and down and (across or usual[0]):
        return [down, across or ("x" if usual[0] == "t" else "t")]
    raise DiscoverError(
        f"this is a matrix, and its corner cell {header[0]!r} does not name its two axes; write "
        "x\\t there if x runs down and t across, or give them in that order: axes x,t"
    )
