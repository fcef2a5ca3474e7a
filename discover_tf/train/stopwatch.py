"""Where a search's time went."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_NOT_SEARCHING = ("import", "compilation", "checkpoints")


class Stopwatch:
    """Seconds by phase. They stay out of the history, which a seed repeats exactly."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def __call__(self, phase: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[phase] += time.perf_counter() - start


def searching(seconds: Mapping[str, float]) -> float:
    """A run's time without starting up and saving, which depend on where it ran."""
    return sum(taken for phase, taken in seconds.items() if phase not in _NOT_SEARCHING)
