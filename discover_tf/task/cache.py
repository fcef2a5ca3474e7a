"""A memory of results that stays within a budget."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import islice
from typing import Any

_ENTRY_OVERHEAD = 200  # bytes for a dict slot, a key and the value's header


class BoundedCache[V]:
    """A dict that forgets its older half when it outgrows its budget."""

    def __init__(self, budget_bytes: int, value_bytes: int) -> None:
        self.entries: dict[Hashable, V] = {}
        self._capacity = budget_bytes // (value_bytes + _ENTRY_OVERHEAD)

    def get_all(self, keys: Sequence[Any], compute: Callable[[list[Any]], Iterable[V]]) -> list[V]:
        """The value of each key. `compute` gets the distinct keys that are not held, if any."""
        entries = self.entries
        found: list[Any] = list(map(entries.get, keys))
        if missing := [at for at, value in enumerate(found) if value is None]:
            unseen = list(dict.fromkeys([keys[at] for at in missing]))
            entries.update(zip(unseen, compute(unseen), strict=True))
            for at in missing:
                found[at] = entries[keys[at]]
        if len(entries) > self._capacity:
            forgotten = len(entries) - self._capacity // 2
            self.entries = dict(islice(entries.items(), forgotten, None))
        return found
