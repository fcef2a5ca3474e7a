"""A table's columns as variables, without its index, labels and footer."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import DiscoverError
from . import cells, limits, matrices
from .array_files import in_memory
from .header import HEAD_ROWS, NO_ROWS
from .names import RUN, further_axis
from .options import Options
from .variable import Variable

_INDEX_NAME = re.compile(r"|index|unnamed: \d+(\.\d+)?", re.IGNORECASE)
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    header: list[str]  # empty if there is none
    body: pd.DataFrame  # columns by position; the index holds the row numbers that a user sees
    decimal: str = "."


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
    if any(levels) or (len(levels) == 1 and matrices.is_matrix(["", *header])):
        corner = [cells.text(level) for level in levels]
        if frame.columns.name and matrices.is_matrix(["", *header]):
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
        raise DiscoverError(NO_ROWS)
    if not table.header:
        return matrices.bare(columns, table.decimal), options
    if variables := matrices.by_time(names, columns, table.decimal):
        return variables, options
    if matrices.is_matrix(names) and options.target is None:
        return matrices.matrix(names, columns, table.decimal, options)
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
        variables.append(cells.variable(name, column, table.decimal))
    return variables, options


def _run_labels(name: str, column: pd.Series) -> list[Variable]:
    labels = column.astype(str).str.strip().str.casefold()
    return [replace(v, is_label=True) for v in in_memory(name, pd.factorize(labels)[0])]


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
