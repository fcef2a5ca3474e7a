"""The layout of a table: where its header is, and whether it is columns or one matrix."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import DiscoverError
from . import cells, limits
from .array_files import BARE, in_memory
from .names import RUN, further_axis, usual_axis
from .options import Choice, Options
from .variable import Variable, whole

HEAD_ROWS = 200  # the header is sought among these
_NO_ROWS = "found no rows of numbers; a table needs a header and rows under it"
_INDEX_NAME = re.compile(r"|index|unnamed: \d+(\.\d+)?", re.IGNORECASE)
_BRACKETED = re.compile(r"|\(.*\)|\[.*\]")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)
_CORNER_SPLIT = re.compile(r"[\\/](?![^(\[]*[)\]])")  # not the slash in a unit


@dataclass(frozen=True)
class Table:
    header: list[str]  # empty if there is none
    body: pd.DataFrame  # columns by position; the index holds the row numbers that a user sees
    decimal: str = "."


def find_header(rows: Mapping[int, Sequence[str]]) -> tuple[list[str], int]:
    """The header, if any, and the number of its last row. Titles and notes above are narrower."""
    reach = {n: max(i for i, c in enumerate(row) if c) for n, row in rows.items() if any(row)}
    with_values = [n for n in reach if any(map(cells.is_value, rows[n]))]
    if not with_values:
        raise DiscoverError(_NO_ROWS)
    usual = Counter(reach[n] for n in reversed(with_values)).most_common(1)[0][0]
    number, *below = (n for n in reach if reach[n] >= usual)
    header = list(rows[number])
    for n in below:
        if n in with_values or all(cell.lower() in cells.MISSING for cell in rows[n]):
            break
        number, units = n, list(rows[n]) + [""] * len(header)
        if any(map(usual_axis, header)) and not any(map(usual_axis, units)):
            units = [unit if _BRACKETED.fullmatch(unit) else f"({unit})" for unit in units]
        if all(map(_BRACKETED.fullmatch, units)):
            header = [f"{name} {unit}".strip() for name, unit in zip(header, units, strict=False)]
        else:
            header = list(rows[n])
    margin = min(next(k for k, cell in enumerate(rows[n]) if cell) for n in (number, *below))
    if not _is_data(header[margin:], rows[below[0]][margin:] if below else ()):
        return header, number
    above = max((n for n in reach if n < number), default=0)
    if (
        above
        and reach[above] == usual - 1
        and _are_row_names([rows[n][0] for n in (number, *below)])
    ):
        return ["", *rows[above]], above
    if any(cell and not _is_number_or_gap(cell) for cell in header):
        raise DiscoverError(f"row {number} holds values but no header names all of its columns")
    return [], number - 1


def _is_number_or_gap(cell: str) -> bool:
    return cells.is_value(cell) or cell.lower() in {*cells.MISSING, "inf", "-inf"}


def _is_data(row: Sequence[str], following: Sequence[str]) -> bool:
    """A matrix's header has values too, but its corner is empty or names the values under it."""
    first, *rest = row or [""]
    names_values = not _is_number_or_gap(first) and any(map(cells.is_value, following[:1]))
    if not first or names_values:
        return False
    return any(map(cells.is_value, row)) and all(map(_is_number_or_gap, rest))


def _are_row_names(column: Sequence[str]) -> bool:
    """R writes no header over them. They are distinct, and whole numbers or text."""
    is_name = (cell.isdecimal() or not cells.is_value(cell) for cell in column)
    return len(set(column)) == len(column) and all(is_name)


def read_parquet(path: Path) -> Table:
    from pyarrow import parquet

    stored = parquet.read_metadata(path)
    limits.check_size("bytes", path.stat().st_size, limits.MAX_FILE_BYTES)
    limits.check_size("cells", stored.num_rows * stored.num_columns, limits.MAX_CELLS)
    return from_frame(pd.read_parquet(path))


def from_frame(frame: pd.DataFrame) -> Table:
    header, levels = [cells.text(label) for label in frame.columns], frame.index.names
    if isinstance(frame.index, pd.DatetimeIndex | pd.TimedeltaIndex) and not levels[0]:
        levels = ["time"]
    if any(levels) or (len(levels) == 1 and _is_matrix(["", *header])):
        corner = [cells.text(level) for level in levels]
        if frame.columns.name and _is_matrix(["", *header]):
            corner[-1] += f"\\{frame.columns.name}"
        header, frame = corner + header, frame.reset_index(allow_duplicates=True)
    body = frame.set_axis(range(len(header)), axis=1).set_axis(range(1, len(frame) + 1))
    return Table(header, body)


def table_variables(table: Table, options: Options) -> tuple[list[Variable], Options]:
    """The columns, and the options that remain to be applied."""
    limits.check_size("columns", table.body.shape[1], limits.MAX_COLUMNS)
    body = _without_footer(table.body.dropna(how="all"))
    header = table.header + [""] * body.shape[1]
    used = [k for k in body if header[k] or len(cells.present(body[k].dropna().head(HEAD_ROWS)))]
    names, columns = [header[k] for k in used], [body[k].rename(header[k]) for k in used]
    if body.empty:
        raise DiscoverError(_NO_ROWS)
    if not table.header:
        return _headerless(columns, table.decimal, options), options
    if _is_matrix(names) and options.target is None:
        return _matrix(names, columns, table.decimal, options)
    variables = []
    for k, name, column in zip(used, names, columns, strict=True):
        if further_axis(name) == RUN and column.dtype.kind == "O":
            variables += _run_labels(name, column)
            continue
        if cells.kind(column) == "labels" or _is_row_counter(name, column):
            continue
        if not name:
            row = column.first_valid_index()
            raise DiscoverError(
                f"column {k + 1} has a value in row {row} but no name; add one to the header"
            )
        variables.append(_variable(name, column, table.decimal))
    return variables, options


def _run_labels(name: str, column: pd.Series) -> list[Variable]:
    labels = column.astype(str).str.strip().str.casefold()
    return [replace(v, is_label=True) for v in in_memory(name, pd.factorize(labels)[0])]


def _headerless(columns: list[pd.Series], decimal: str, options: Options) -> list[Variable]:
    """One matrix; or, if an option speaks of them, column1, column2 and so on."""
    columns = [column.rename(f"column{k}") for k, column in enumerate(columns, 1)]
    keys = {options.target or "", *(each.key for each in (*options.coords, *options.fields))}
    if any(re.fullmatch(r"column\d+", key, re.IGNORECASE) for key in keys):
        return [_variable(str(column.name), column, decimal) for column in columns]
    matrix = np.column_stack([cells.numbers(column, decimal) for column in columns])
    return in_memory(BARE, matrix)


def _without_footer(body: pd.DataFrame) -> pd.DataFrame:
    """Notes and totals under the data are not data."""
    for _ in range(min(len(body), HEAD_ROWS)):
        row = [cell for cell in map(cells.text, body.iloc[-1]) if cell]
        is_note = len(row) == 1 and not cells.is_value(row[0])
        if row and not is_note and not _SUMMARY.fullmatch(row[0]):
            break
        body = body.iloc[:-1]
    return body


def _is_row_counter(name: str, column: pd.Series) -> bool:
    """The index that pandas writes. A column called "index" must count the rows to be one."""
    if not _INDEX_NAME.fullmatch(name):
        return False
    values = pd.to_numeric(column, errors="coerce")
    if name.lower() == "index":
        return values.min() in (0, 1) and bool((np.diff(np.sort(values)) == 1).all())
    return bool((values % 1 == 0).all())


def _variable(header: str, column: pd.Series, decimal: str) -> Variable:
    name, unit = cells.name_and_unit(header)
    is_time = cells.kind(column) == "times"
    read = partial(cells.times, column) if is_time else partial(cells.numbers, column, decimal)
    return Variable(
        header, name, column.shape, whole(read, column.shape), unit=unit, is_time=is_time
    )


def _is_matrix(header: Sequence[str]) -> bool:
    """Whether the header is a corner cell and then values, bare or written as "t=0.1"."""
    values = sum(cells.is_value(h.rpartition("=")[2].strip()) for h in header[1:])
    return len(header) > 2 and 2 * values > len(header) - 1  # any other cell is refused by name


def _matrix(
    header: list[str], columns: list[pd.Series], decimal: str, options: Options
) -> tuple[list[Variable], Options]:
    """As a row per point, so that it is sorted and checked like any other table."""
    down_name, across_name = _matrix_axes(header, options)
    labels = pd.Series([h.rpartition("=")[2] for h in header[1:]], name="header")
    down, across = (
        _variable(down_name, columns[0], decimal),
        _variable(across_name, labels, decimal),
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
