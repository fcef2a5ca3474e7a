"""Which row of a table is its header."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from ..errors import DiscoverError
from . import cells
from .names import usual_axis

HEAD_ROWS = 200  # the header is sought among these
NO_ROWS = "found no rows of numbers; a table needs a header and rows under it"
_MOST_BY_CHANCE = 9  # cells of a first row of data that count 0, 1, 2, ...
_BRACKETED = re.compile(r"|\(.*\)|\[.*\]")


def find_header(rows: Mapping[int, Sequence[str]]) -> tuple[list[str], int]:
    """The header, if any, and the number of its last row. Titles and notes above are narrower."""
    reach = {n: max(i for i, c in enumerate(row) if c) for n, row in rows.items() if any(row)}
    with_values = [n for n in reach if any(map(cells.is_value, rows[n]))]
    if not with_values:
        raise DiscoverError(NO_ROWS)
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
    is_numbered = header == list(map(str, range(len(header)))) and len(header) > _MOST_BY_CHANCE
    return [], number if is_numbered else number - 1  # pandas numbers columns that have no names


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
