"""The error raised for bad input, and the wording of its suggestions."""

import difflib
from collections.abc import Iterable

_LISTED_CHOICES = 12


class DiscoverError(ValueError):
    """Input that cannot be used. The message is one line and names the remedy."""


def unknown(what: str, value: object, choices: Iterable[str]) -> DiscoverError:
    """The error for a name outside `choices`, which suggests the nearest one."""
    by_lowercase = {choice.lower(): choice for choice in choices}
    message = f"unknown {what} {value!r}"
    for nearest in difflib.get_close_matches(str(value).lower(), by_lowercase, n=1, cutoff=0.3):
        message += f"; did you mean {by_lowercase[nearest]!r}?"
    if 1 < len(by_lowercase) <= _LISTED_CHOICES:
        message += f" (choices: {', '.join(by_lowercase.values())})"
    return DiscoverError(message)
