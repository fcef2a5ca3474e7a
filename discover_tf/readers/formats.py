"""Which reader takes a file."""

import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from ..errors import DiscoverError
from . import array_files, limits, matlab
from .options import Options
from .variable import Variable, reading

_ARRAY_READERS = {
    ".npz": array_files.read_npz,
    ".npy": array_files.read_npy,
    ".mat": matlab.read_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), array_files.read_hdf5),
    **dict.fromkeys((".nc", ".nc4", ".cdf"), array_files.read_netcdf),
}
_TEXT, _WORKBOOKS, _PARQUET = (
    (".csv", ".tsv", ".txt", ".dat"),
    (".xlsx", ".xlsm"),
    (".parquet", ".pq"),
)
_COMPRESSED = (".gz", ".bz2", ".xz")
_SUFFIXES = (*_ARRAY_READERS, *_TEXT, *_WORKBOOKS, *_PARQUET)


def stem_and_suffix(path: Path) -> tuple[str, str]:
    """Of run.csv.gz: "run" and ".csv"."""
    inner = Path(path.stem)
    is_compressed = path.suffix.lower() in _COMPRESSED and inner.suffix.lower() in _TEXT
    return (inner.stem, inner.suffix.lower()) if is_compressed else (path.stem, path.suffix.lower())


def is_readable(path: Path) -> bool:
    """By its name. Hidden files and Excel's lock files do not count."""
    return stem_and_suffix(path)[1] in _SUFFIXES and not path.name.startswith((".", "~$"))


def open_file(path: Path, options: Options, files: ExitStack) -> tuple[list[Variable], Options]:
    """What it holds, and the options that remain to be applied."""
    suffix = stem_and_suffix(path)[1]
    if suffix not in _WORKBOOKS:
        options.refuse("without a workbook", "sheet")
    with reading(f"it as a {suffix} file"):
        _check(path, suffix)
        if suffix in _ARRAY_READERS:
            variables = _ARRAY_READERS[suffix](path, files)
        else:
            variables, options = _in_table(path, suffix, options)
    return [v for v in _by_column(variables, options) if v.size], replace(options, sheet=None)


def _by_column(variables: list[Variable], options: Options) -> list[Variable]:
    """A bare matrix is column1, column2 and so on, if an option speaks of them."""
    keys = {options.target or "", *(each.key for each in (*options.coords, *options.fields))}
    is_matrix = [(v.key, len(v.lengths)) for v in variables] == [(array_files.BARE, 2)]
    if not (is_matrix and any(re.fullmatch(r"column\d+", key, re.IGNORECASE) for key in keys)):
        return variables
    limits.check_size("columns", variables[0].lengths[1], limits.MAX_COLUMNS)
    columns = enumerate(variables[0].values.T, 1)
    return [v for k, column in columns for v in array_files.in_memory(f"column{k}", column)]


def _in_table(path: Path, suffix: str, options: Options) -> tuple[list[Variable], Options]:
    from . import table, text_files, workbooks  # they import pandas

    if suffix in _TEXT:
        found = text_files.read_text(path)
    elif suffix in _WORKBOOKS:
        found = workbooks.read_workbook(path, options.sheet)
    else:
        found = table.read_parquet(path)
    return table.table_variables(found, options)


def _check(path: Path, suffix: str) -> None:
    if not path.is_file():
        problem = "this is not a file" if path.exists() else "no such file"
        raise DiscoverError(f"{problem}; check the path")
    if suffix not in _SUFFIXES:
        raise DiscoverError(f"unknown file type; save or rename it as one of {' '.join(_SUFFIXES)}")
    if not path.stat().st_size:
        raise DiscoverError("the file is empty; save or copy it again")
