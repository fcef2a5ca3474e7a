"""The form that every format is reduced to."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from ..errors import DiscoverError, unknown
from . import limits

NUMBERS, TIMES = "iufc", "mM"  # NumPy's kinds

Index = tuple[slice, ...]  # one for each stored axis, with a positive step


class NoGridError(DiscoverError):
    """The variables make no grid in space and time, though they may be a snapshot of one."""


@dataclass(frozen=True, eq=False)
class Variable:
    """An array or a column. Only the parts that are used are read, so clutter costs nothing."""

    key: str  # as the source spells it, with any groups: "grid/x"
    name: str  # without groups or unit
    shape: tuple[int, ...]
    read: Callable[[Index], Any]
    dims: tuple[str, ...] | None = None  # where the format names the axes; "" for one it does not
    unit: str | None = None
    is_time: bool = False  # dates, durations, or numbers whose unit is "months since ..."
    is_aside: bool = False  # in a struct or a group: used only if the top level has no such thing
    is_input: bool = False  # constant in time, so no equation is sought for it
    is_label: bool = False  # a column of text that tells runs apart, numbered as they come
    is_presumed: bool = False  # its dims are by custom, so the `axes` option overrules them
    labels: tuple[str, ...] = ()  # of the components along its channel axis

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape of `values`, which has no axes of length 1."""
        return tuple(n for n in self.shape if n != 1)

    @property
    def long_dims(self) -> tuple[str, ...]:
        """A name, or "", for each of `lengths`."""
        dims = self.dims or ("",) * len(self.shape)
        return tuple(dim for dim, n in zip(dims, self.shape, strict=True) if n != 1)

    @property
    def values_unit(self) -> str | None:
        counted, since, _ = (self.unit or "").partition(" since ")
        return (counted if since else "s") if self.is_time else self.unit

    def stored(self) -> np.ndarray:
        """`values`, with any dates still dates."""
        check_total([self])
        with reading(repr(self.key)):
            return np.asarray(self.read((slice(None),) * len(self.shape))).reshape(self.lengths)

    @cached_property
    def values(self) -> np.ndarray:
        values = self.stored()
        with reading(repr(self.key)):
            return _from_earliest(values) if self.is_time else values

    def holding(self, values: np.ndarray, dims: tuple[str, ...]) -> "Variable":
        """This variable with its values rearranged."""
        changes: dict[str, Any] = {"unit": self.values_unit, "is_time": False}
        return replace(self, shape=values.shape, read=values.__getitem__, dims=dims, **changes)

    def named(self, long_dims: Sequence[str]) -> "Variable":
        names = iter(long_dims)
        return replace(self, dims=tuple("" if n == 1 else next(names) for n in self.shape))

    def part(self, slices: Mapping[str, slice]) -> "Variable":
        """Cut along the dimensions that `slices` names, without reading anything."""
        if not self.dims or not slices.keys() & set(self.dims):
            return self
        kept = [
            range(n)[slices.get(dim, slice(None)) if n > 1 else slice(None)]
            for dim, n in zip(self.dims, self.shape, strict=True)
        ]

        def read(index: Index) -> Any:
            ranges = map(range.__getitem__, kept, index)
            return self.read(tuple(slice(each.start, each.stop, each.step) for each in ranges))

        return replace(self, shape=tuple(map(len, kept)), read=read)


def at(index: int) -> slice:
    return slice(index, index + 1)


def whole(read: Callable[[], Any], shape: Sequence[int]) -> Callable[[Index], Any]:
    """For an array that its format can only give in one piece."""
    remembered = cache(read)

    def read_part(index: Index) -> Any:
        advice = "this format cannot be read in part, so save it as HDF5, NetCDF or .npy"
        limits.check_size("values", math.prod(shape), limits.MAX_VALUES, advice)
        return np.asarray(remembered()).reshape(shape)[index]

    return read_part


def _from_earliest(times: np.ndarray) -> np.ndarray:
    """In seconds, unless they are plain numbers."""
    if times.dtype == object:  # dates in a model's calendar, such as one with no leap years
        times = np.asarray(times - times.min()).astype("m8[us]")
    elapsed = times - np.nanmin(times)
    return np.asarray(elapsed / np.timedelta64(1, "s") if times.dtype.kind in TIMES else elapsed)


def check_total(variables: Sequence[Variable]) -> None:
    limits.check_size("values", sum(v.size for v in variables), limits.MAX_VALUES)


def look_up(wanted: str, variables: Sequence[Variable], what: str) -> Variable | None:
    """The variable that the user means: by exact spelling if there is one, else in any case."""
    for fold in (str, str.casefold):
        for attribute in ("key", "name"):
            found = [v for v in variables if fold(getattr(v, attribute)) == fold(wanted.strip("/"))]
            if len(found := foremost(found)) > 1:
                raise DiscoverError(f"{what} {wanted!r} could be any of {listed(found)}; name one")
            if found:
                return found[0]
    return None


def find(wanted: str, variables: Sequence[Variable], what: str) -> Variable:
    if found := look_up(wanted, variables, what):
        return found
    raise unknown(what, wanted, [v.key for v in variables])


def foremost(variables: Sequence[Variable]) -> list[Variable]:
    return [v for v in variables if not v.is_aside] or list(variables)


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
