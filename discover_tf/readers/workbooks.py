"""Excel workbooks."""

import warnings
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import pandas as pd

from ..errors import DiscoverError, unknown
from . import cells, limits
from .header import HEAD_ROWS, find_header
from .table import Table


def read_workbook(path: Path, sheet: str | int | None) -> Table:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        unzipped = sum(member.file_size for member in archive.infolist())
    limits.check_size("unzipped bytes", unzipped, limits.MAX_TEXT_BYTES)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles
        with closing(load_workbook(path, read_only=True)) as book:
            title = _choose_sheet(book, sheet)
            rows = _rows(book[title])
        if formulas := _formulas(rows):
            with closing(load_workbook(path, read_only=True, data_only=True)) as book:
                rows = _rows(book[title])
            if all(rows[n][k] is None for n, k in formulas):
                raise DiscoverError("its formulas have no results; open and save it in Excel")
    header, last = _header(rows)
    body = {n: row for n, row in rows.items() if n > last}
    frame = pd.DataFrame(list(body.values()), index=list(body))
    texts = (cell for row in body.values() for cell in row if isinstance(cell, str))
    return Table(header, frame, cells.decimal_mark("\t".join(filter(cells.is_value, texts)), "\t"))


def _choose_sheet(book: Any, sheet: str | int | None) -> str:
    titles = [each.title for each in book.worksheets]
    if sheet is not None:
        by_number = {str(n): title for n, title in enumerate(titles, 1)}
        known = by_number | {title.strip().casefold(): title for title in titles}
        if (wanted := str(sheet).strip().casefold()) not in known:
            raise unknown("sheet", sheet, titles)
        return known[wanted]
    tables, matrices = [], []
    for each in book.worksheets:
        with suppress(DiscoverError):  # a cover page or notes
            rows = _rows(each, HEAD_ROWS) if each.sheet_state == "visible" else {}
            header, last = _header(rows)
            if sum(map(bool, header)) > 1:
                tables.append(each.title)
            elif not header and sum(cell is not None for cell in rows[last + 1]) > 1:
                matrices.append(each.title)
    if len(tables := tables or matrices) > 1:
        raise DiscoverError(f"sheets {', '.join(map(repr, tables))} hold tables; choose with sheet")
    return (tables or titles)[0]


def _rows(sheet: Any, most: int | None = None) -> dict[int, tuple[Any, ...]]:
    """The rows that have cells, by number."""
    sheet.reset_dimensions()  # the declared size is often wrong
    rows, width = {}, 0
    for number, row in enumerate(sheet.iter_rows(max_row=most, values_only=True), 1):
        width = max(width, len(row), 1)
        limits.check_size("cells", number * width, limits.MAX_CELLS)
        if row:
            rows[number] = row
    return rows


def _formulas(rows: dict[int, tuple[Any, ...]]) -> list[tuple[int, int]]:
    return [
        (n, k)
        for n, row in rows.items()
        for k, cell in enumerate(row)
        if (isinstance(cell, str) and cell.startswith("=")) or hasattr(cell, "ref")
    ]


def _header(rows: dict[int, tuple[Any, ...]]) -> tuple[list[str], int]:
    return find_header({n: [*map(cells.text, row)] for n, row in rows.items() if n <= HEAD_ROWS})
