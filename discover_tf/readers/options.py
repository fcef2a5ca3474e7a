"""The options of `load`, in one shape however they were written."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple

from ..errors import DiscoverError

Names = str | Iterable[str]
Choices = Names | Mapping[str, Any]
Selection = Names | Mapping[str, int | slice | str]

_SLICE = re.compile(r"(-?\d*):(-?\d*)(?::(\d*))?")


class Choice(NamedTuple):
    name: str | None  # None leaves the naming to the reader
    key: str
    value: Any = None  # in place of a key: a coordinate's spacing or its values

    @property
    def seems_given(self) -> bool:
        """Whether it looks like a spacing, two ends or a file, and not like a key."""
        return self.value is not None or bool(re.match(r"[-+]?\.?\d|.*\.\w+$", self.key))


@dataclass(frozen=True)
class Options:
    lhs: tuple[str, ...]
    coords: tuple[Choice, ...]
    fields: tuple[Choice, ...]
    axes: tuple[str, ...]
    periodic: Any
    target: str | None
    sheet: str | int | None
    select: tuple[tuple[str, slice], ...]

    @classmethod
    def of(
        cls,
        lhs: Names | None = None,
        coords: Choices | None = None,
        fields: Choices | None = None,
        axes: Names | None = None,
        periodic: Any = None,
        target: str | None = None,
        sheet: str | int | None = None,
        select: Selection | None = None,
    ) -> "Options":
        chosen_fields = _choices("fields", fields)
        if any(each.value is not None for each in chosen_fields):
            raise DiscoverError("fields takes names; for arrays, use PDEDataset.from_arrays")
        return cls(
            names("lhs", lhs),
            _choices("coords", coords),
            chosen_fields,
            names("axes", axes),
            names("periodic", periodic) if isinstance(periodic, str) else periodic,
            None if target is None else str(target).strip(),
            sheet,
            tuple(map(_selected, _choices("select", select))),
        )

    def refuse(self, reason: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) not in (None, ()):
                raise DiscoverError(f"{option} does not apply {reason}; leave it out")


def names(option: str, given: Names | None) -> tuple[str, ...]:
    """A list of names, or one text with commas between them."""
    if given is None:
        return ()
    items = given.split(",") if isinstance(given, str) else given
    items = list(items) if isinstance(items, Iterable) else []
    if not items or not all(isinstance(item, str) and item.strip() for item in items):
        raise DiscoverError(f"{option} must be one or more names, not {given!r}")
    return tuple(item.strip() for item in items)


def _choices(option: str, given: Choices | None) -> tuple[Choice, ...]:
    """Keys, or names with their keys: {"u": "usol"}, or "u=usol" as on a command line."""
    if isinstance(given, Mapping):
        return tuple(
            Choice(name, *names(option, [key])) if isinstance(key, str) else Choice(name, "", key)
            for name, key in zip(names(option, given.keys()), given.values(), strict=True)
        )
    parts = (item.rpartition("=") for item in names(option, given))
    return tuple(Choice(name.strip() or None, key.strip()) for name, _, key in parts)


def _selected(choice: Choice) -> tuple[str, slice]:
    name, text, value = choice
    if re.fullmatch(r"-?\d+", text):
        value = int(text)
    elif match := _SLICE.fullmatch(text.replace(" ", "")):
        value = slice(*(int(each) if each and each != "-" else None for each in match.groups()))
    if isinstance(value, Integral):
        value = slice(int(value), int(value) + 1 or None)
    parts = (value.start, value.stop, value.step) if isinstance(value, slice) else [""]
    is_slice = all(isinstance(each, Integral | None) for each in parts)
    if not (name and is_slice and (value.step is None or value.step > 0)):
        raise DiscoverError(
            "select takes an axis and an index or a forward slice, counted from 0, such as "
            f"sample=0:8,t=::2,z=5; not {text or value!r}"
        )
    return name, value
