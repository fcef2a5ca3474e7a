"""Declaring settings once, with their meaning and range, and checking values against that."""

import dataclasses
import json
import math
import numbers
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, Literal, Self

import numpy as np

from ..errors import DiscoverError, unknown
from .extension import Extension

_KINDS = {bool: "True or False", int: "a whole number", float: "a finite number", str: "text"}


def setting(
    default: Any,
    meaning: str,
    *,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
) -> Any:
    """A dataclass field. `meaning` is the line that the reference page shows."""
    metadata = {"meaning": meaning, "least": least, "above": above, "most": most}
    if isinstance(default, list):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of the config classes: refuses a wrong name or value when one is built."""

    def __new__(cls, *_values: Any, **named: Any) -> Self:
        hints = _hints(cls)
        for name in named:
            if name not in hints:
                raise unknown(f"{cls.__name__} field", name, hints)
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = self.checked(field.name, getattr(self, field.name), called=field.name)
            object.__setattr__(self, field.name, value)

    @classmethod
    def checked(cls, name: str, value: Any, called: str) -> Any:
        """`value` as the field `name` holds it. An error speaks of the field as `called`."""
        value = conform(called, value, _hints(cls)[name])
        if value is not None:
            _check_range(called, value, cls.__dataclass_fields__[name].metadata)
        return value

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return dataclasses.replace(self, **changes)

    def stored(self) -> dict[str, Any]:
        """As JSON values. A part of the user's is only named."""
        values: dict[str, Any] = json.loads(
            json.dumps(dataclasses.asdict(self), default=Extension.stored)
        )
        return values


_hints: Callable[[type], dict[str, Any]] = cache(typing.get_type_hints)


def conform(name: str, value: Any, hint: Any) -> Any:
    """`value` as the type `hint`, so that NumPy scalars and parsed JSON are accepted."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if hint is Any:
        return value
    if origin in (types.UnionType, typing.Union):  # `X | None`, or built-in names | Extension
        if arguments[1] is not Extension:
            return None if value is None else conform(name, value, arguments[0])
        is_built_in = value is None or (isinstance(value, str) and ":" not in value)
        return conform(name, value, arguments[0] if is_built_in else Extension)
    if origin is Literal:
        if value not in arguments:
            raise unknown(name, value, arguments)
        return value
    if origin in (list, tuple):
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            raise DiscoverError(f"{name} must be a list, such as [{value!r}], not {value!r}")
        return origin(conform(f"each of {name}", item, arguments[0]) for item in value)
    if issubclass(hint, Extension):
        return hint.of(name, value)
    if issubclass(hint, Settings) and isinstance(value, Mapping):
        return hint(**value)
    if not _is_a(value, hint):
        raise DiscoverError(f"{name} must be {_KINDS.get(hint, hint.__name__)}, not {value!r}")
    return hint(value) if hint in _KINDS else value


def _is_a(value: Any, hint: type) -> bool:
    if isinstance(value, bool | np.bool_):
        return hint is bool
    if hint is float:
        return isinstance(value, numbers.Real) and math.isfinite(value)
    return isinstance(value, numbers.Integral if hint is int else hint)


def _check_range(name: str, value: Any, limits: Mapping[str, Any]) -> None:
    if limits["least"] is not None and value < limits["least"]:
        raise DiscoverError(f"{name} must be at least {limits['least']}, not {value}")
    if limits["above"] is not None and value <= limits["above"]:
        raise DiscoverError(f"{name} must be above {limits['above']}, not {value}")
    if limits["most"] is not None and value > limits["most"]:
        raise DiscoverError(f"{name} must be at most {limits['most']}, not {value}")
