"""The CF conventions. xarray decodes them; what it leaves out is added here.

That is the valid range and the default fill value (CF 2.5.1, after the NetCDF User Guide), and
times that have no date: in months or years, or from a year 0.
"""

import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .variable import Index, Variable

_PACKING = ("_FillValue", "missing_value", "scale_factor", "add_offset", "_Unsigned")
_RANGE = ("valid_range", "valid_min", "valid_max")
# What NetCDF leaves where nothing was written. Bytes have too few values to spare one.
_DEFAULT_FILLS = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}

Attributes = Mapping[str, Any]


def decoded(stored: Variable, attributes: Attributes, is_netcdf: bool) -> Variable:
    """`stored` reads the numbers as they are in the file."""
    unit = text(attributes.get("units", "")).strip() or None
    coding = {name: _plain(attributes[name]) for name in _PACKING if name in attributes}
    times = _time_coding(unit, attributes) if unit else {}
    is_time = bool(times) or " since " in (unit or "")
    if not (is_netcdf or coding or times or any(name in attributes for name in _RANGE)):
        return replace(stored, unit=unit, is_time=is_time)

    def read(index: Index) -> np.ndarray:
        packed = np.asarray(stored.read(index))
        values = _through_xarray(packed, coding | times) if coding or times else packed
        has_default_fill = is_netcdf and "_FillValue" not in attributes
        invalid = _is_unwritten(packed) & has_default_fill
        if coding.get("_Unsigned") == "true" and packed.dtype.kind == "i":
            packed = packed.astype(packed.dtype.str.replace("i", "u"))
        return values if times else _masked(values, invalid | _outside(attributes, packed, values))

    return replace(stored, read=read, unit=None if times else unit, is_time=is_time)


def already_decoded(array: Any) -> Callable[[Index], np.ndarray]:
    """Reads an xarray variable, which remembers in `encoding` how its file had packed it."""
    encoding = array.encoding

    def read(index: Index) -> np.ndarray:
        values = np.asarray(array[index].values)
        if values.dtype.kind not in "iuf":
            return values
        packed, kind = values, np.dtype(encoding.get("dtype", values.dtype))
        if kind.kind in "iu" and values.dtype.kind == "f":
            unpacked = (values - encoding.get("add_offset", 0)) / encoding.get("scale_factor", 1)
            kind = np.dtype(kind.str.replace("i", "u")) if "_Unsigned" in encoding else kind
            packed = np.nan_to_num(unpacked).round().astype(kind)
        may_be_unwritten = packed.dtype.kind == "f" or (
            "dtype" in encoding and not {"_FillValue", "_Unsigned"} & encoding.keys()
        )
        invalid = _is_unwritten(packed) & may_be_unwritten
        return _masked(values, invalid | _outside(array.attrs, packed, values))

    return read


def text(value: Any) -> str:
    value = _plain(value)
    return value if isinstance(value, str) else str(value)


def _plain(value: Any) -> Any:
    """HDF5 may keep one number as an array, and text as bytes."""
    value = value.ravel()[0] if isinstance(value, np.ndarray) and value.size == 1 else value
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _time_coding(unit: str, attributes: Attributes) -> dict[str, str]:
    """The attributes under which xarray makes dates or durations of it, if any do."""
    if text(attributes.get("dtype", "")).startswith("timedelta64"):
        return {"units": unit, "dtype": text(attributes["dtype"])}
    calendar = text(attributes.get("calendar", "standard"))
    # Only differences of times are used, so a calendar that has a year 0 serves as well.
    for each in (calendar, "proleptic_gregorian") if " since " in unit else ():
        coding = {"units": unit, "calendar": each}
        with suppress(ValueError, OverflowError):
            _through_xarray(np.zeros(1), coding)
            return coding
    return {}


def _through_xarray(packed: np.ndarray, attributes: Attributes) -> np.ndarray:
    import xarray

    dims = [f"dim_{k}" for k in range(packed.ndim)]
    with warnings.catch_warnings(action="ignore"):  # that dates are outside NumPy's range
        dataset = xarray.decode_cf(
            xarray.Dataset({"v": (dims, packed, dict(attributes))}),
            decode_timedelta=xarray.coders.CFTimedeltaCoder(decode_via_units=False),
        )
        return np.asarray(dataset["v"].values)


def _is_unwritten(packed: np.ndarray) -> np.ndarray:
    fill = _DEFAULT_FILLS.get(packed.dtype.str[1:])
    return np.asarray(fill is not None and packed == packed.dtype.type(fill))


def _outside(attributes: Attributes, packed: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The range is in packed numbers. Bounds in floats beside packed integers are in real ones."""
    low, high = attributes.get("valid_min"), attributes.get("valid_max")
    outside = np.asarray(False)
    for bound, is_beyond in zip(
        attributes.get("valid_range", (low, high)), (np.less, np.greater), strict=True
    ):
        if (bound := np.asarray(_plain(bound))).dtype.kind == "f":
            outside = outside | is_beyond(values, bound.astype(np.result_type(values, np.float32)))
        elif bound.dtype.kind in "iu":
            is_unsigned = packed.dtype.kind == "u" and bound.itemsize == packed.itemsize
            outside = outside | is_beyond(
                packed, bound.astype(packed.dtype) if is_unsigned else bound
            )
    return outside


def _masked(values: np.ndarray, invalid: np.ndarray) -> np.ndarray:
    return np.where(invalid, np.nan, values) if invalid.any() else values
