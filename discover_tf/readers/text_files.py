"""Delimited text: CSV, TSV, and columns between spaces."""

import bz2
import csv
import gzip
import io
import lzma
import re
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import DiscoverError
from . import cells, limits
from .header import HEAD_ROWS, find_header
from .table import Table

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_SPACES = r"\s+"
_COMMENT = re.compile(r"^ *(#(?!\d|[A-Z/0]+[!?]|N/A)|%).*", re.MULTILINE)  # not "#1" or "#N/A"


def read_text(path: Path) -> Table:
    from bs4.dammit import UnicodeDammit

    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        content = file.read(limits.MAX_TEXT_BYTES + 1)
    limits.check_size("bytes of text, or more,", len(content), limits.MAX_TEXT_BYTES)
    # A byte-order mark decides; without one, the first of these that is valid.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if decoded is None or "\0" in decoded:
        raise DiscoverError("this is not text; check its extension, or save it as UTF-8 CSV")
    text = decoded.replace("\r\n", "\n").replace("\r", "\n")
    *head, _ = (text + "\n").split("\n", HEAD_ROWS)
    lines = _uncommented(head)
    separator = _separator([line for line in lines if line.strip()])
    rows = _split(lines, separator)
    header, last = find_header(rows)
    width = max(map(len, rows.values())) + 1  # one to spare, for a separator that ends a line
    return _read_body("".join(text.split("\n", last)[last:]), header, last, separator, width)


def _uncommented(lines: list[str]) -> list[str]:
    """Blank for comments, except the last one above bare numbers, where NumPy puts its header."""
    kept = [_COMMENT.sub("", line) for line in lines]
    first = next((i for i, line in enumerate(kept) if line.strip()), 0)
    if (
        first
        and re.fullmatch(r"([-+\d\s.,;|eEdD]|nan)+", kept[first])
        and kept[first][0] not in ",;"
    ):
        kept[first - 1] = lines[first - 1].lstrip("#% ")
    return kept


def _separator(lines: list[str]) -> str:
    """The first that most lines have. Commas come last, as they may be decimal."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines]
    return next((s for s in ";\t|," if 2 * sum(s in u for u in unquoted) > len(lines)), _SPACES)


def _split(lines: list[str], separator: str) -> dict[int, list[str]]:
    """Cells by line number."""
    if separator == _SPACES:
        # A unit stays with its name, and so does COMSOL's "@ t=0.1".
        cell = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]])?(?: @ \S+)?')
        return {n: [c.strip('"') for c in cell.findall(line)] for n, line in enumerate(lines, 1)}
    reader = csv.reader((f"{s}\n" for s in lines), delimiter=separator, skipinitialspace=True)
    rows = {}
    for row in reader:  # a quoted cell may span lines
        rows[reader.line_num] = [" ".join(cell.split()) for cell in row]
    return rows


def _read_body(text: str, header: list[str], last: int, separator: str, width: int) -> Table:
    text = _COMMENT.sub("", text) if "#" in text or "%" in text else text
    limits.check_size("columns", width - 1, limits.MAX_COLUMNS)
    limits.check_size("cells", (text.count("\n") + 1) * (width - 1), limits.MAX_CELLS)
    decimal = cells.decimal_mark(text, separator)
    try:
        body = pd.read_csv(
            io.BytesIO(("\n" * last + text).encode()),  # so that pandas counts the file's lines
            skiprows=last,
            sep=separator,
            decimal=decimal,
            names=range(width),
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise DiscoverError(
            f"rows must have the header's columns and close quotes: {cause}"
        ) from None
    body.index = pd.RangeIndex(last + 1, last + 1 + len(body))
    if separator == _SPACES:
        _refuse_short_rows(text, len(header) or width - 1, last)
    return Table(header, body, decimal)


def _refuse_short_rows(text: str, width: int, last: int) -> None:
    """Between spaces, an empty cell would shift the rest of its row to the left."""
    for number, line in enumerate(text.split("\n"), last + 1):
        row = line.split()
        if 0 < len(row) < width and any(map(cells.is_value, row)):
            raise DiscoverError(
                f"row {number} has {len(row)} of {width} cells; put nan in the gaps"
            )
