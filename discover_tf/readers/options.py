"""The options of `load`, in one shape however they were written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..errors import DiscoverError

Names = str | Iterable[str]
Choices = Names | Mapping[str, str]


class Choice(NamedTuple):
    name: str | None  # None leaves the naming to the reader
    key: str


@dataclass(frozen=True)
class Options:
    lhs: tuple[str, ...]
    coords: tuple[Choice, ...]
    fields: tuple[Choice, ...]
    axes: tuple[str, ...]
    periodic: Any
    target: str | None
    sheet: str | int | None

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


def choices(option: str, given: Choices | None) -> tuple[Choice, ...]:
    """Keys, or names with their keys: {"u": "usol"}, or "u=usol" as on a command line."""
    if isinstance(given, Mapping):
        return tuple(map(Choice, names(option, given.keys()), names(option, given.values())))
    parts = (item.rpartition("=") for item in names(option, given))
    return tuple(Choice(name.strip() or None, key.strip()) for name, _, key in parts)
