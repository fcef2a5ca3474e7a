"""Formats that hold named arrays. Each lists its numeric ones without reading them."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from .variable import NUMBERS, TIMES, Variable

_MATLAB_NUMBERS = {"double", "single"} | {f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)}
_NETCDF_UNWRITTEN = 9.969209968386869e36  # the default fill value, which xarray does not mask


def read_npz(path: Path, files: ExitStack) -> list[Variable]:
    archive = files.enter_context(ZipFile(path))
    variables = []
    for member in (name for name in archive.namelist() if name.endswith(".npy")):
        with archive.open(member) as file:
            first_version = np.lib.format.read_magic(file) == (1, 0)
            read_header = (
                np.lib.format.read_array_header_1_0
                if first_version
                else np.lib.format.read_array_header_2_0
            )
            shape, _, dtype = read_header(file)
        if dtype.kind in NUMBERS + TIMES:
            key, read = member.removesuffix(".npy"), partial(_npz_array, archive, member)
            variables.append(Variable(key, key, shape, read, is_time=dtype.kind in TIMES))
    return variables


def _npz_array(archive: ZipFile, member: str) -> np.ndarray:
    with archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def read_mat(path: Path, files: ExitStack) -> list[Variable]:
    from scipy.io import matlab

    def read(key: str) -> np.ndarray:
        return matlab.loadmat(path, variable_names=[key])[key]

    if matlab.matfile_version(path)[0] == 2:
        return _read_mat_73(path, files)
    return [
        Variable(key, key, shape, partial(read, key))
        for key, shape, kind in matlab.whosmat(path)
        if kind in _MATLAB_NUMBERS
    ]


def _read_mat_73(path: Path, files: ExitStack) -> list[Variable]:
    """HDF5 with the axes reversed. Its groups are structs and cells."""
    return [
        Variable(key, key, array.shape[::-1], partial(_matlab_array, array))
        for key, array in _hdf5_arrays(path, files).items()
        if "/" not in key
        and _text(array.attrs.get("MATLAB_class", "double")) in _MATLAB_NUMBERS
        and "MATLAB_empty" not in array.attrs
    ]


def _matlab_array(array: Any) -> np.ndarray:
    return _hdf5_array(array).T


def read_hdf5(path: Path, files: ExitStack) -> list[Variable]:
    return [
        Variable(
            key,
            key.rpartition("/")[2],
            array.shape,
            partial(_hdf5_array, array),
            _hdf5_dims(array),
            _unit(array.attrs),
        )
        for key, array in _hdf5_arrays(path, files).items()
    ]


def _hdf5_arrays(path: Path, files: ExitStack) -> dict[str, Any]:
    import h5py

    arrays = {}

    def visit(key: str, item: Any) -> None:
        is_array = isinstance(item, h5py.Dataset) and item.shape is not None
        if is_array and (item.dtype.kind in NUMBERS or item.dtype.names == ("real", "imag")):
            arrays[key] = item

    files.enter_context(h5py.File(path, "r")).visititems(visit)
    return arrays


def _hdf5_array(array: Any) -> np.ndarray:
    values = array[()]
    return values["real"] + 1j * values["imag"] if values.dtype.names else values


def _hdf5_dims(array: Any) -> tuple[str, ...] | None:
    """From dimension scales, or else from dimension labels."""
    if array.is_scale and array.ndim == 1:
        return (array.name.rpartition("/")[2],)
    dims = tuple(dim[0].name.rpartition("/")[2] if len(dim) else dim.label for dim in array.dims)
    return dims if all(dims) else None


def read_netcdf(path: Path, files: ExitStack) -> list[Variable]:
    import h5py
    import xarray

    dataset = xarray.open_dataset(
        path,
        # SciPy notices a truncated NetCDF 3 file; the C library reads zeros from it.
        engine="h5netcdf" if h5py.is_hdf5(path) else "scipy",
        decode_timedelta=xarray.coders.CFTimedeltaCoder(decode_via_units=False),
        create_default_indexes=False,  # they would be read before their size is checked
    )
    return from_xarray(files.enter_context(dataset))


def from_xarray(data: Any) -> list[Variable]:
    if not hasattr(data, "data_vars"):
        data = data.to_dataset(name="u" if data.name is None else data.name)
    variables = []
    for key, array in data.variables.items():
        is_time = array.dtype.kind in TIMES or _holds_calendar_dates(array)
        if is_time or array.dtype.kind in NUMBERS:
            read, dims = partial(_xarray_values, array), tuple(map(str, array.dims))
            unit = _unit(array.attrs)
            variables.append(Variable(str(key), str(key), array.shape, read, dims, unit, is_time))
    return variables


def _holds_calendar_dates(array: Any) -> bool:
    is_vector = array.dtype == object and array.ndim == 1 and array.size > 0
    return is_vector and hasattr(array[0].values.item(), "calendar")


def _xarray_values(array: Any) -> np.ndarray:
    values = array.values
    if values.dtype.kind == "f" and values.itemsize > 2:
        return np.where(values == _NETCDF_UNWRITTEN, np.nan, values)
    return values


def _unit(attributes: Any) -> str | None:
    return _text(attributes.get("units", "")).strip() or None


def _text(value: Any) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
