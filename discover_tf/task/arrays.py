"""Checks that grids and tables share."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import DiscoverError, unknown


def real_array(what: str, values: ArrayLike) -> NDArray[np.float64]:
    """A read-only float64 copy, with masked entries as NaN."""
    try:
        array: np.ma.MaskedArray = np.ma.asarray(values)
        if array.dtype.kind == "c" and not array.imag.any():
            array = array.real
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        result = np.ma.filled(array.astype(np.float64), np.nan)
    except (TypeError, ValueError) as error:
        raise DiscoverError(f"{what} must be an array of real numbers: {error}") from None
    if np.isinf(result).any():
        raise DiscoverError(f"{what} has infinite values; mark missing ones as NaN")
    result.flags.writeable = False
    return np.asarray(result)


def check_names(names: Sequence[str]) -> None:
    seen = set()
    for name in names:
        if not isinstance(name, str) or not name:
            raise DiscoverError(f"the name of a variable must be text, not {name!r}")
        if name in seen:
            raise DiscoverError(f"two variables are named {name!r}")
        seen.add(name)


def checked_units(units: Mapping[str, str] | None, names: Sequence[str]) -> Mapping[str, str]:
    for name in units or ():
        if name not in names:
            raise unknown("variable in units", name, names)
    return MappingProxyType({name: str(unit) for name, unit in (units or {}).items()})


def checked_errors(
    errors: Mapping[str, ArrayLike] | None, fields: Mapping[str, NDArray[np.float64]]
) -> Mapping[str, NDArray[np.float64]]:
    """Error bars in the shape of their fields. They may be anything where a value is missing."""
    if not isinstance(errors, Mapping | None):
        raise DiscoverError("errors must be given by field, as in errors={'u': 0.02}")
    checked = {}
    for name, given in (errors or {}).items():
        if name not in fields:
            raise unknown("field in errors", name, fields)
        bars, values = real_array(f"the errors of {name!r}", given), fields[name]
        try:
            checked[name] = np.broadcast_to(bars, values.shape)
        except ValueError:
            raise DiscoverError(
                f"the errors of {name!r} have shape {bars.shape}, but it has {values.shape}"
            ) from None
        if not (checked[name][~np.isnan(values)] > 0).all():
            raise DiscoverError(f"the errors of {name!r} must be positive wherever it has a value")
    return MappingProxyType(checked)


def checked_parameters(parameters: Mapping[str, float] | None) -> Mapping[str, float]:
    """In the order of their names, so that runs may list them in any."""
    if not isinstance(parameters, Mapping | None):
        raise DiscoverError("parameters must be given by name, as in parameters={'nu': 0.1}")
    check_names(list(parameters or ()))
    checked = {}
    for name, given in sorted((parameters or {}).items()):
        value = real_array(f"parameter {name!r}", given)
        if value.size != 1 or np.isnan(value).any():
            raise DiscoverError(f"parameter {name!r} must be one number; what varies is a field")
        checked[name] = float(value.item())
    return MappingProxyType(checked)


class ReadOnlyState:
    """Lets a data set pickle. A mapping proxy cannot, and its arrays would become writable."""

    def __getstate__(self) -> dict[str, Any]:
        return {k: dict(v) if isinstance(v, Mapping) else v for k, v in vars(self).items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            is_mapping = isinstance(value, dict)
            for each in value.values() if is_mapping else [value]:
                if isinstance(each, np.ndarray):
                    each.flags.writeable = False
            vars(self)[name] = MappingProxyType(value) if is_mapping else value
