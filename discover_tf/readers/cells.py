"""What the cells of a table mean: numbers, dates, missing values, and names with units."""

import re
import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from ..errors import DiscoverError
from ..functions import OPERATORS
from .variable import Variable, whole

HEADER = object()  # the name of a column whose cells come from the header
MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "nat", "<na>", "-", "--", "?"}
MISSING |= {"missing", "indeterminate", "missing[]", "nan(ind)", "-nan(ind)", "-1.#ind", "1.#qnan"}
_EXPONENT = r"(?<=[\d.,])(?:[dD]|\*\^)(?=[-+\u2212]?\d+$)"  # Fortran's and Mathematica's
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DATE_ORDERS = (
    rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*\d{{2,4}}",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+\d{{2,4}}",
    rf"{_MONTH}[-/, ]+\d{{4}}",
    rf"\d{{4}}[-/ ]{_MONTH}(?:[-/ ]{_DAY})?",
)
# With any weekday before it, and any time of day after it.
_SPELT_DATE = rf"(?i:(?:[a-z]{{3,9}},? )?(?:{'|'.join(_DATE_ORDERS)})(?:,? \d[\w:.+ -]*)?)"
_VALUE = re.compile(  # a number or a date
    rf"[-+\u2212]?[.,]?\d(?:[-+\u2212\d\s.,:/eETZ]|{_EXPONENT})*|{_SPELT_DATE}"
)
_NEARLY_VALUE = r"\W{0,3}\d"  # also "5 kg" and "$5", which must not pass for labels
_COMMA_NUMBER = r"[-+\u2212]?[\d.\xa0]*,\d+(?:[eEdD][-+\u2212]?\d+)?"
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_DATE = re.compile(r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}\b")
_CLOCK = re.compile(r"(\d+ days? )?\d+:\d\d:\d\d")
_UNIT = re.compile(r"(.*?\S)(\s*)(?:\((.*)\)|\[(.*)\])")


def text(cell: Any) -> str:
    return "" if pd.isna(cell) else " ".join(str(cell).split())


def is_value(cell: str) -> bool:
    return bool(_VALUE.fullmatch(cell))


def name_and_unit(header: str) -> tuple[str, str | None]:
    """Of "x (m)" or "u [m/s]". Neither "log(x)" nor "u(x,t)" has a unit."""
    match = _UNIT.fullmatch(header)
    if not match or (not match[2] and match[1].lower() in {*OPERATORS, "ln", "log10", "abs"}):
        return header, None
    unit = (match[3] or match[4] or "").strip()
    return match[1], unit if unit and "," not in unit else None


def present(column: pd.Series) -> pd.Series:
    """The cells that hold something, as text."""
    cells = column.dropna().astype(str).str.strip()
    return cells[~cells.str.lower().isin(MISSING)]


def kind(column: pd.Series) -> str:
    """One of "numbers", "times" and "labels", which an empty column is too."""
    if column.dtype.kind in "iufcmM":
        filled = "times" if column.dtype.kind in "mM" else "numbers"
        return filled if column.notna().any() else "labels"
    cells = present(column)
    if len(cells) and re.fullmatch(_SPELT_DATE, cells.iloc[0]):
        return "times"
    if not cells.str.match(_NEARLY_VALUE).any():
        return "labels"
    return "times" if _DATE.match(cells.iloc[0]) or _CLOCK.match(cells.iloc[0]) else "numbers"


def decimal_mark(text: str, separator: str) -> str:
    """The one mark of a whole table, whose cells are in `text`."""
    if ('"' if separator == "," else ",") not in text:
        return "."
    cell = f'" *({_COMMA_NUMBER}) *"'
    if separator != ",":
        cell = rf'(?<![^\s;|"])({_COMMA_NUMBER})(?![^\s;|"])'
    example = None
    for match in re.finditer(cell, text):
        example = match[1]
        if separator == ";" or not _THOUSANDS.fullmatch(example):
            return ","
    if example:
        raise DiscoverError(
            f"the comma in {example!r} may mark decimals or thousands; "
            "save numbers with decimal points and no thousands separators"
        )
    return "."


def numbers(column: pd.Series, decimal: str) -> np.ndarray:
    if column.dtype.kind in "iufc":
        return column.to_numpy(complex if column.dtype.kind == "c" else float, na_value=np.nan)
    cells = present(column)
    other = "." if decimal == "," else ","
    # The other mark groups thousands only where the decimal mark follows; else it is refused.
    grouping = rf"(?<=\d)[{other}' \xa0](?=\d\d\d(?:[{other}' \xa0]\d\d\d)*[{decimal}]\d)"
    spelt = cells.str.replace(re.compile(grouping), "", regex=True)
    spelt = spelt.str.replace(re.compile(_EXPONENT), "e", regex=True)
    spelt = spelt.str.translate(str.maketrans({"\u2212": "-", decimal: ".", other: "?"}))
    if decimal == ",":  # a workbook mixes text with true numbers, which print with a point
        spelt = spelt.mask(column[cells.index].map(lambda c: isinstance(c, float)), cells)
    mark = "comma, as elsewhere in the file," if decimal == "," else "point"
    _refuse_any(
        cells[pd.to_numeric(spelt, errors="coerce").isna()],
        f"is not a number; write it with a decimal {mark} and no thousands separator or unit, "
        "empty the cell, or leave the column out with fields",
    )
    return spelt.astype(float).reindex(column.index).to_numpy()


def times(column: pd.Series) -> np.ndarray:
    """As datetime64 or timedelta64."""
    if column.dtype.kind in "mM":
        return _without_zone(column)
    cells = present(column)
    if _CLOCK.match(cells.iloc[0]):
        readings = [pd.to_timedelta(cells, errors="coerce")]
    else:
        formats = _date_formats(cells.iloc[0])
        readings = [pd.to_datetime(cells, format=f, errors="coerce", utc=True) for f in formats]
    best, *others = sorted(readings, key=lambda reading: reading.isna().sum())
    _refuse_any(cells[best.isna()], "is not a date; write dates as 2024-01-31 13:00:00")
    for other in (reading for reading in others if reading.notna().all()):
        _refuse_any(cells[other != best], "may be day first or month first; write it as 2024-01-31")
    return _without_zone(best.reindex(column.index))


def _without_zone(column: pd.Series) -> np.ndarray:
    zoned = isinstance(column.dtype, pd.DatetimeTZDtype)
    return (column.dt.tz_convert(None) if zoned else column).to_numpy()


def _date_formats(example: str) -> list[str]:
    if re.fullmatch(_SPELT_DATE, example):
        return ["mixed"]  # which reads "May" beside both "Jun" and "June"
    if example[:4].isdigit():
        return ["ISO8601"]
    orders = [True] if "." in example[:3] else [True, False]  # dotted dates start with the day
    with warnings.catch_warnings(action="ignore"):  # that the date rules out one order
        formats = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return [each for each in formats if each] or ["ISO8601"]


def _refuse_any(cells: pd.Series, problem: str) -> None:
    for line, cell in cells.head(1).items():
        place = "in the header" if cells.name is HEADER else f"row {line}, column {cells.name!r}"
        raise DiscoverError(f"{place}: {cell[:40]!r} {problem}")


def variable(header: str, column: pd.Series, decimal: str) -> Variable:
    name, unit = name_and_unit(header)
    is_time = kind(column) == "times"
    read = partial(times, column) if is_time else partial(numbers, column, decimal)
    return Variable(
        header, name, column.shape, whole(read, column.shape), unit=unit, is_time=is_time
    )
