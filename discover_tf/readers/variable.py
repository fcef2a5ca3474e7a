"""The form that every format is reduced to."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..errors import DiscoverError, unknown
from . import limits

NUMBERS, TIMES = "iufc", "mM"  # NumPy's kinds


@dataclass(frozen=True, eq=False)
class Variable:
    """An array or a column. It is read only if it is used, so clutter costs nothing."""

    key: str  # as the source spells it, with any groups: "grid/x"
    name: str  # without groups or unit
    shape: tuple[int, ...]
    read: Callable[[], Any]
    dims: tuple[str, ...] | None = None  # where the format names the axes
    unit: str | None = None
    is_time: bool = False  # dates or durations

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape of `values`, which has no axes of length 1."""
        return tuple(n for n in self.shape if n != 1)

    @property
    def long_dims(self) -> tuple[str, ...]:
        return tuple(dim for dim, n in zip(self.dims or (), self.shape, strict=False) if n != 1)

    @property
    def values_unit(self) -> str | None:
        return "s" if self.is_time else self.unit

    @cached_property
    def values(self) -> np.ndarray:
        check_total([self])
        with reading(repr(self.key)):
            values = np.asarray(self.read()).reshape(self.lengths)
            return _seconds(values) if self.is_time else values

    def holding(self, values: np.ndarray, dims: tuple[str, ...]) -> "Variable":
        """This variable with its values rearranged."""
        changes: dict[str, Any] = {"unit": self.values_unit, "is_time": False}
        return replace(self, shape=values.shape, read=lambda: values, dims=dims, **changes)


def _seconds(times: np.ndarray) -> np.ndarray:
    if times.dtype == object:  # dates in a model's calendar, such as one with no leap years
        times = np.asarray(times - times.min()).astype("m8[us]")
    return (times - np.nanmin(times)) / np.timedelta64(1, "s")


def check_total(variables: Sequence[Variable]) -> None:
    limits.check_size("values", sum(v.size for v in variables), limits.MAX_VALUES)


def find(wanted: str, variables: Sequence[Variable], what: str) -> Variable:
    """The variable that the user means: by exact spelling if there is one, else in any case."""
    for fold in (str, str.casefold):
        for attribute in ("key", "name"):
            found = [v for v in variables if fold(getattr(v, attribute)) == fold(wanted.strip("/"))]
            if len(found) > 1:
                raise DiscoverError(f"{what} {wanted!r} could be any of {listed(found)}; name one")
            if found:
                return found[0]
    raise unknown(what, wanted, [v.key for v in variables])


def listed(variables: Sequence[Variable], most: int = 8) -> str:
    shown = [f"{v.key!r} {v.lengths}" if v.lengths[1:] else repr(v.key) for v in variables[:most]]
    return ", ".join(shown + ["..."] * (len(variables) > most)) or "no numbers"


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Around a library's parser, which may raise anything at all on a damaged file."""
    try:
        yield
    except DiscoverError:
        raise
    except ImportError as error:
        raise DiscoverError(f"reading {what} needs a package; install it ({error})") from error
    except PermissionError as error:
        raise DiscoverError("permission denied; make the file readable") from error
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise DiscoverError(
            f"cannot read {what} ({cause}); it is damaged or in another format, so save it again"
        ) from error
