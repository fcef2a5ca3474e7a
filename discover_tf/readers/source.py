"""`load`: what kind of source this is, and the data sets in it."""

import glob
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..config.presets import canonical_name
from ..errors import DiscoverError, unknown
from ..task.pde.data_load import list_datasets, load_dataset
from ..task.pde.dataset import PDEDataset
from ..task.regression.dataset import TabularDataset
from . import array_files
from .build import build_table
from .formats import is_readable, open_file, stem_and_suffix
from .options import Choices, Names, Options, Selection
from .runs import layouts
from .series import Contents, Series, in_files
from .variable import NoGridError

Loaded = PDEDataset | TabularDataset | list[PDEDataset]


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
    select: Selection | None = None,
) -> Any:
    """A data set, or a list of runs, from a file, a folder, a glob, a data set's name, a DataFrame,
    an xarray object, or a list of these.

    `lhs` is the left side, or several; by default every field gets a first-order equation.
    `coords` and `fields` choose variables, as a list, or rename them, as {our name: its key}.
    In place of a key, a coordinate may have its spacing, "first:last", its values or their file.
    `axes` is the order of the stored axes, which may include "sample" and "channel".
    `periodic` names the space axes that wrap around, or is True for all of them.
    `target` makes the source a table for regression, and names the column to explain.
    `sheet` is a workbook's sheet, by name or counted from 1.
    `select` reads only a part, by index: "sample=0:8,t=::2", or {"sample": slice(8)}.
    """
    options = Options.of(lhs, coords, fields, axes, periodic, target, sheet, select)
    if isinstance(source, list | tuple):
        return _several(source, options)
    return _one(source, options)


def is_name(source: Any, folder: Path = Path()) -> bool:
    """Whether it is taken for the name of a data set."""
    if not isinstance(source, str) or source != Path(source).stem or glob.has_magic(source):
        return False
    # A folder called "burgers" more likely holds that set's report than other data.
    is_folder = os.path.isdir(folder / source) and canonical_name(source) not in list_datasets()
    return not (is_folder or os.path.isfile(folder / source))


def _one(source: Any, options: Options) -> Loaded:
    if is_name(source):
        return _named(source, options)
    with opened(source, options) as (contents, name):
        return from_contents(contents, options, name)


def _several(sources: Sequence[Any], options: Options) -> Loaded:
    if not sources:
        raise DiscoverError("the list of sources is empty")
    try:
        first = _one(sources[0], options)
    except NoGridError:  # snapshots, as from a pattern that the shell has expanded
        if not all(isinstance(each, str | os.PathLike) for each in sources) or len(sources) < 2:
            raise
        with opened(sources, options) as (contents, name):
            return from_contents(contents, options, name)
    loaded = [first, *(_one(each, options) for each in sources[1:])]
    runs: list[Any] = [
        run for each in loaded for run in (each if isinstance(each, list) else [each])
    ]
    return runs if len(runs) > 1 else runs[0]


@contextmanager
def opened(source: Any, options: Options) -> Iterator[tuple[Contents | Series, str]]:
    """What a source holds, and its name. An error within says which source it was."""
    if isinstance(source, list | tuple):
        paths = [Path(each).expanduser() for each in source]
        with ExitStack() as files:
            yield in_files(paths, options, files), _folder_name(paths)
        return
    if not isinstance(source, str | os.PathLike):
        yield _in_memory(source, options), "data"
        return
    path = Path(os.path.expanduser(source))
    try:
        with ExitStack() as files:
            if path.is_dir() or (glob.has_magic(str(path)) and not path.exists()):
                if not (paths := _files_in(path)):
                    raise DiscoverError("found no data file there; check the path")
                yield in_files(paths, options, files), _folder_name(paths)
            else:
                yield open_file(path, options, files), stem_and_suffix(path)[0]
    except DiscoverError as error:
        raise type(error)(f"{path}: {error}") from error.__cause__


def _files_in(path: Path) -> list[Path]:
    """Those that match a pattern; or those of a folder, or else of the folders in it."""
    searches = map(path.glob, ("*", "*/*")) if path.is_dir() else [map(Path, glob.iglob(str(path)))]
    found = (sorted(p for p in each if is_readable(p) and p.is_file()) for each in searches)
    return next(filter(None, found), [])


def _folder_name(paths: Sequence[Path]) -> str:
    return Path(os.path.commonpath([path.resolve().parent for path in paths])).name or "data"


def _in_memory(source: Any, options: Options) -> Contents:
    options.refuse("without a workbook", "sheet")
    # Whoever holds one of these objects has imported its package.
    xarray, pandas = sys.modules.get("xarray"), sys.modules.get("pandas")
    if xarray and isinstance(source, xarray.Dataset | xarray.DataArray):
        return [v for v in array_files.from_xarray(source) if v.size], options
    if pandas and isinstance(source, pandas.DataFrame):
        from .table import from_frame, table_variables

        return table_variables(from_frame(source), options)
    raise DiscoverError(
        f"cannot load a {type(source).__name__}; give a path, a data set's name, a DataFrame "
        "or an xarray object, or use PDEDataset.from_arrays"
    )


def from_contents(contents: Contents | Series, options: Options, name: str) -> Loaded:
    if options.target is not None:
        if isinstance(contents, Series):
            raise DiscoverError("a table with a target is read from one file")
        return build_table(*contents, name)
    with ExitStack() as files:
        runs = [each.read(name) for each in layouts(contents, options, files)]
    return runs if len(runs) > 1 else runs[0]


def _named(name: str, options: Options) -> PDEDataset | TabularDataset:
    reason = f"to the named data set {name!r}"
    data = load_dataset(name)
    options.refuse(reason, "coords", "fields", "axes", "sheet", "select")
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
