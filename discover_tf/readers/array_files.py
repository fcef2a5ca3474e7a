"""Formats that hold named arrays. Each lists its numeric ones without reading them."""

import math
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np

from ..errors import DiscoverError
from . import cf, limits
from .names import CHANNEL, further_axis, usual_axis
from .published_layouts import in_published_layout
from .variable import NUMBERS, TIMES, Index, Variable, whole

BARE = "u"  # the key of an array that its file does not name
_ZIP_HEADER = struct.Struct("<26xHH")  # ends with the lengths of the name and the extra field


def read_npy(path: Path, files: ExitStack) -> list[Variable]:
    with path.open("rb") as file:
        if _npy_header(file)[2].hasobject:
            raise DiscoverError(
                "it holds pickled Python objects, which are never loaded; save its arrays with "
                "numpy.savez"
            )
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.dtype.names:  # a record array is a table
        return [v for name in array.dtype.names for v in in_memory(name, array[name])]
    return in_memory(BARE, array)


def _npy_header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    if np.lib.format.read_magic(file) == (1, 0):
        return np.lib.format.read_array_header_1_0(file)
    return np.lib.format.read_array_header_2_0(file)


def in_memory(key: str, array: np.ndarray) -> list[Variable]:
    """Empty unless it holds numbers or times."""
    name, kind = key.rpartition("/")[2], array.dtype.kind
    found = Variable(key, name, array.shape, array.__getitem__, is_time=kind in TIMES)
    return [found] if kind in NUMBERS + TIMES else []


def read_npz(path: Path, files: ExitStack) -> list[Variable]:
    archive = files.enter_context(ZipFile(path))
    members = (each for each in archive.infolist() if each.filename.endswith(".npy"))
    return [v for member in members for v in _npz_member(path, archive, member)]


def _npz_member(path: Path, archive: ZipFile, member: ZipInfo) -> Iterator[Variable]:
    with archive.open(member) as file:
        (shape, is_fortran, dtype), start = _npy_header(file), file.tell()

    def read_all() -> np.ndarray:  # which also checks the member's CRC
        with archive.open(member) as file:
            return np.lib.format.read_array(file, allow_pickle=False)

    def read_in_place(index: Index) -> np.ndarray:
        with path.open("rb") as file:
            file.seek(member.header_offset)
            skipped = _ZIP_HEADER.size + sum(_ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size)))
        offset = member.header_offset + skipped + start
        return np.array(
            np.memmap(path, dtype, "r", offset, shape, "F" if is_fortran else "C")[index]
        )

    if dtype.kind in NUMBERS + TIMES:
        key = member.filename.removesuffix(".npy")
        is_huge = member.compress_type == ZIP_STORED and math.prod(shape) > limits.MAX_VALUES
        read = read_in_place if is_huge else whole(read_all, shape)
        yield Variable(key, key, shape, read, is_time=dtype.kind in TIMES)


def read_hdf5(path: Path, files: ExitStack) -> list[Variable]:
    import h5py

    file = files.enter_context(h5py.File(path, "r"))
    if "_NCProperties" in file.attrs:
        return read_netcdf(path, files)
    variables = _time_attributes("", file)

    def visit(key: str, item: Any) -> None:
        if is_hdf5_array(item):
            name, read = key.rpartition("/")[2], partial(hdf5_values, item)
            stored = Variable(key, name, item.shape, read, _hdf5_dims(item))
            variables.append(cf.decoded(stored, item.attrs, is_netcdf=False))
        elif isinstance(item, h5py.Group):
            variables.extend(_time_attributes(f"{key}/", item))
        elif getattr(item, "shape", None):  # records, which are a table
            names = (name for name in item.dtype.names or () if item.dtype[name].kind in NUMBERS)
            variables.extend(
                Variable(
                    f"{key}/{name}", name, item.shape, item.fields(name).__getitem__, is_aside=True
                )
                for name in names
            )

    file.visititems(visit)
    return in_published_layout(file, variables)


def is_hdf5_array(item: Any) -> bool:
    if getattr(item, "shape", None) is None:
        return False
    return item.dtype.kind in NUMBERS or item.dtype.names == ("real", "imag")


def hdf5_values(array: Any, index: Index) -> np.ndarray:
    values = array[index]
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


def _time_attributes(prefix: str, group: Any) -> list[Variable]:
    """A snapshot often keeps its time as an attribute."""
    names = (name for name in group.attrs if usual_axis(name) == "t" and name not in group)
    found = (v for name in names for v in in_memory(prefix + name, np.asarray(group.attrs[name])))
    return [replace(v, is_aside=True) for v in found]


def _hdf5_dims(array: Any) -> tuple[str, ...] | None:
    """From dimension scales, or else from dimension labels."""
    if not {"CLASS", "DIMENSION_LIST", "DIMENSION_LABELS"}.intersection(array.attrs):
        return None
    if array.is_scale and array.ndim == 1:
        return (array.name.rpartition("/")[2],)
    dims = tuple(dim[0].name.rpartition("/")[2] if len(dim) else dim.label for dim in array.dims)
    return dims if any(dims) else None


def read_netcdf(path: Path, files: ExitStack) -> list[Variable]:
    import h5py
    import xarray

    options: dict[str, Any] = {
        "mask_and_scale": False,
        "decode_times": False,
        "decode_timedelta": False,
        "create_default_indexes": False,  # they would be read before their size is checked
    }
    if h5py.is_hdf5(path):
        groups = xarray.open_groups(path, engine="h5netcdf", phony_dims="access", **options)
    else:  # SciPy notices a truncated NetCDF 3 file; the C library reads zeros from it
        groups = {"/": xarray.open_dataset(path, engine="scipy", **options)}
    variables = []
    for group, dataset in groups.items():
        for array, v in _listed(files.enter_context(dataset)):
            stored = replace(v, key=f"{group}/{v.key}".lstrip("/"), is_aside=group != "/")
            variables.append(cf.decoded(stored, array.attrs, is_netcdf=True))
    return variables


def from_xarray(data: Any) -> list[Variable]:
    if not hasattr(data, "data_vars"):
        data = data.to_dataset(name=BARE if data.name is None else data.name)
    variables = []
    for array, v in _listed(data):
        is_packed = any(
            name in array.attrs for name in ("_FillValue", "scale_factor", "add_offset")
        )
        if v.is_time:
            variables.append(v)
        elif is_packed:  # opened without decoding
            variables.append(cf.decoded(v, array.attrs, is_netcdf="dtype" in array.encoding))
        else:
            times = {key: array.attrs[key] for key in ("units", "calendar") if key in array.attrs}
            variables.append(cf.decoded(replace(v, read=cf.already_decoded(array)), times, False))
    return variables


def _listed(dataset: Any) -> Iterator[tuple[Any, Variable]]:
    for key, array in dataset.variables.items():
        is_time = array.dtype.kind in TIMES or _holds_calendar_dates(array)
        if is_time or array.dtype.kind in NUMBERS:
            read, dims = partial(_xarray_values, array), tuple(map(str, array.dims))
            dims = tuple("" if dim.startswith("phony_dim_") else dim for dim in dims)
            found = Variable(str(key), str(key), array.shape, read, dims, is_time=is_time)
            yield array, replace(found, labels=_labels(dataset, dims))


def _labels(dataset: Any, dims: tuple[str, ...]) -> tuple[str, ...]:
    """A channel axis may have text for its coordinate."""
    channels = [dim for dim in dims if further_axis(dim) == CHANNEL]
    labels = dataset.variables.get(channels[0]) if len(channels) == 1 else None
    if labels is None or labels.dtype.kind not in "OSU" or labels.size > limits.MAX_FIELDS:
        return ()
    return tuple(map(cf.text, labels.values.tolist()))


def _holds_calendar_dates(array: Any) -> bool:
    is_vector = array.dtype == object and array.ndim == 1 and array.size > 0
    return is_vector and hasattr(array[0].values.item(), "calendar")


def _xarray_values(array: Any, index: Index) -> np.ndarray:
    return np.asarray(array[index].values)
