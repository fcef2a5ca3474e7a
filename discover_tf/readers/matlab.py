"""MATLAB files. A struct's fields get keys such as sol/u, and the items of a cell such as U/1."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from . import cf, limits
from .array_files import hdf5_values, in_memory, is_hdf5_array
from .variable import Index, Variable, whole

_NUMBERS = {"double", "single"} | {f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}


def read_mat(path: Path, files: ExitStack) -> list[Variable]:
    from scipy.io import matlab

    is_hdf5 = matlab.matfile_version(path)[0] == 2
    items = _of_version_73(path, files) if is_hdf5 else _of_earlier_versions(path)
    found = list(islice(items, limits.MAX_MEMBERS + 1))
    limits.check_size("arrays, structs and cells", len(found), limits.MAX_MEMBERS)
    return [replace(v, name=_name(v.key), is_aside="/" in v.key) for v in found if v]


def _name(key: str) -> str:
    """The second item of the cell U is U2."""
    return re.sub(r"/(\d+)$", r"\1", key).rpartition("/")[2]


# Each walk yields None for what is no array of numbers, so that the limit counts every step.
Walk = Iterator[Variable | None]


def _of_earlier_versions(path: Path) -> Walk:
    from scipy.io import matlab

    def read(key: str) -> Any:
        return matlab.loadmat(path, variable_names=[key])[key]

    limits.check_size("bytes", path.stat().st_size, limits.MAX_FILE_BYTES)
    for key, shape, kind in matlab.whosmat(path):
        if kind in _NUMBERS:
            yield Variable(key, key, shape, whole(partial(read, key), shape))
        elif kind in ("struct", "cell"):
            yield from _inside(key, read(key))


def _inside(key: str, item: Any, depth: int = 0) -> Walk:
    _check_depth(depth)
    yield None
    if type(item) is not np.ndarray:  # a sparse matrix, a function or an object
        return
    if item.dtype.names:
        for prefix, record in _numbered(key, item.ravel(order="F")):
            for field in item.dtype.names:
                yield from _inside(f"{prefix}/{field}", record[field], depth + 1)
    elif item.dtype == object:
        for inner, each in _numbered(key, item.ravel(order="F")):
            yield from _inside(inner, each, depth + 1)
    else:
        yield from in_memory(key, item)


def _of_version_73(path: Path, files: ExitStack) -> Walk:
    """HDF5 with the axes reversed. Cells and arrays of structs hold references."""
    import h5py

    file = files.enter_context(h5py.File(path, "r"))

    def referred(references: Any) -> list[Any]:
        limits.check_size("cells", references.size, limits.MAX_MEMBERS)
        return [file[each] for each in references[()].ravel()]

    def walk(key: str, item: Any, depth: int = 0) -> Walk:
        _check_depth(depth)
        yield None
        kind = cf.text(item.attrs.get("MATLAB_class", ""))
        if "MATLAB_empty" in item.attrs or "MATLAB_sparse" in item.attrs:
            return
        if isinstance(item, h5py.Group):
            for field, each in item.items():
                yield from walk(f"{key}/{field}", each, depth + 1)
        elif h5py.check_ref_dtype(item.dtype):
            # Without a class it is one field of every struct in an array: runs/2/u, not runs/u/2.
            outer, _, field = key.rpartition("/")
            for inner, each in _numbered(key if kind else outer, referred(item)):
                yield from walk(inner if kind else f"{inner}/{field}", each, depth + 1)
        elif is_hdf5_array(item) and (kind or "double") in _NUMBERS:
            yield Variable(key, key, item.shape[::-1], partial(_reversed, item))

    for key in (key for key in file if not key.startswith("#")):
        yield from walk(key, file[key])


def _check_depth(depth: int) -> None:
    limits.check_size("levels of structs and cells", depth, limits.MAX_NESTING)


def _numbered(key: str, items: Any) -> list[tuple[str, Any]]:
    """Counted from 1, as in MATLAB. A lone item needs no number."""
    return [(key if len(items) == 1 else f"{key}/{n}", item) for n, item in enumerate(items, 1)]


def _reversed(array: Any, index: Index) -> np.ndarray:
    return hdf5_values(array, index[::-1]).T
