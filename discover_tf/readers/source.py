"""`load`: what kind of source this is, and which reader takes it."""

import os
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ..errors import DiscoverError, unknown
from ..task.pde.data_load import load_dataset
from ..task.pde.dataset import PDEDataset
from ..task.regression.dataset import TabularDataset
from . import array_files, limits
from .build import build_grid, build_table
from .options import Choices, Names, Options, choices, names
from .variable import Variable, reading

_ARRAY_READERS = {
    ".npz": array_files.read_npz,
    ".mat": array_files.read_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), array_files.read_hdf5),
    **dict.fromkeys((".nc", ".nc4", ".cdf"), array_files.read_netcdf),
}
_TEXT, _WORKBOOKS = (".csv", ".tsv", ".txt", ".dat"), (".xlsx", ".xlsm")


def load(
    source: Any,
    *,
    lhs: Names | None = None,
    coords: Choices | None = None,
    fields: Choices | None = None,
    axes: Names | None = None,
    periodic: Names | Mapping[str, bool] | bool | None = None,
    target: str | None = None,
    sheet: str | int | None = None,
) -> PDEDataset | TabularDataset:
    """A data set from a path, a data set's name, a DataFrame, or an xarray Dataset or DataArray.

    `lhs` is the left side, or several; by default every field gets a first-order equation.
    `coords` and `fields` choose variables, as a list, or rename them, as {our name: its key}.
    `axes` is the order of the stored axes, needed where two have the same length.
    `periodic` names the space axes that wrap around, or is True for all of them.
    `target` makes the source a table for regression, and names the column to explain.
    `sheet` is a workbook's sheet, by name or counted from 1.
    """
    options = Options(
        names("lhs", lhs),
        choices("coords", coords),
        choices("fields", fields),
        names("axes", axes),
        names("periodic", periodic) if isinstance(periodic, str) else periodic,
        None if target is None else str(target).strip(),
        sheet,
    )
    if not isinstance(source, str | os.PathLike):
        return _build(*_in_memory(source, options), name="data")
    path = Path(os.path.expanduser(source))
    if isinstance(source, str) and source == path.stem and not os.path.isfile(path):
        return _named(source, options)
    try:
        with ExitStack() as files:
            with reading(f"it as a {path.suffix} file"):
                variables, options = _in_file(path, options, files)
            return _build(variables, options, path.stem)
    except DiscoverError as error:
        raise DiscoverError(f"{path}: {error}") from error.__cause__


def _build(variables: list[Variable], options: Options, name: str) -> PDEDataset | TabularDataset:
    variables = [v for v in variables if v.size]
    if options.target is None:
        return build_grid(variables, options, name)
    return build_table(variables, options.target, options, name)


def _in_memory(source: Any, options: Options) -> tuple[list[Variable], Options]:
    options.refuse("without a workbook", "sheet")
    # Whoever holds one of these objects has imported its package.
    xarray, pandas = sys.modules.get("xarray"), sys.modules.get("pandas")
    if xarray and isinstance(source, xarray.Dataset | xarray.DataArray):
        return array_files.from_xarray(source), options
    if pandas and isinstance(source, pandas.DataFrame):
        from .table import from_frame, table_variables

        return table_variables(from_frame(source), options)
    raise DiscoverError(
        f"cannot load a {type(source).__name__}; give a path, a data set's name, a DataFrame "
        "or an xarray object, or use PDEDataset.from_arrays"
    )


def _in_file(path: Path, options: Options, files: ExitStack) -> tuple[list[Variable], Options]:
    _check_file(path)
    suffix = path.suffix.lower()
    if suffix not in _WORKBOOKS:
        options.refuse("without a workbook", "sheet")
    if suffix in _ARRAY_READERS:
        return _ARRAY_READERS[suffix](path, files), options
    from .table import table_variables
    from .text_files import read_text
    from .workbooks import read_workbook

    table = read_text(path) if suffix in _TEXT else read_workbook(path, options.sheet)
    return table_variables(table, options)


def _check_file(path: Path) -> None:
    if not path.is_file():
        problem = "this is not a file" if path.exists() else "no such file"
        raise DiscoverError(f"{problem}; check the path")
    suffixes = [*_ARRAY_READERS, *_TEXT, *_WORKBOOKS]
    if path.suffix.lower() not in suffixes:
        raise DiscoverError(f"unknown file type; save or rename it as one of {' '.join(suffixes)}")
    if not path.stat().st_size:
        raise DiscoverError("the file is empty; save or copy it again")
    limits.check_size("bytes", path.stat().st_size, limits.MAX_FILE_BYTES)


def _named(name: str, options: Options) -> PDEDataset | TabularDataset:
    reason = f"to the named data set {name!r}"
    data = load_dataset(name)
    options.refuse(reason, "coords", "fields", "axes", "sheet")
    if isinstance(data, TabularDataset):
        options.refuse(reason, "lhs", "periodic")
        if options.target is not None and options.target.lower() != data.target_name.lower():
            raise unknown(f"target of {name!r}", options.target, [data.target_name])
        return data
    options.refuse(reason, "target")
    lhs = options.lhs or data.left_sides
    periodic = data.periodic if options.periodic is None else options.periodic
    changed = PDEDataset.from_arrays(data.coords, data.fields, lhs, periodic, data.name, data.units)
    # Only the original counts as the published set.
    return data if (lhs, changed.periodic) == (data.left_sides, data.periodic) else changed
