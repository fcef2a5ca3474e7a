"""What a search remembers: its priority queue, hall of fame and Pareto front."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from .program import Batch
from .result.records import Entry
from .task.task import Fit, Scores, Task

# Rewards this close differ by rounding, or by KD's guards, and not in how well they fit.
REWARD_TIE = 1e-8


class Candidate(NamedTuple):
    codes: tuple[int, ...]
    reward: float
    nmse: float
    size: int


def candidates(batch: Batch, scores: Scores, rows: Iterable[int]) -> list[Candidate]:
    return [Candidate(batch.row(row), *scores.figures(row)) for row in rows]


def valid_fits(task: Task, found: Sequence[Candidate]) -> list[Fit]:
    fits = task.explain(Batch.of([candidate.codes for candidate in found]))
    return [fit for fit in fits if fit.reason is None]


def entries(task: Task, found: Sequence[Candidate]) -> tuple[Entry, ...]:
    return tuple(Entry.of(task, fit) for fit in valid_fits(task, found))


def same_program(candidate: Candidate) -> Hashable:
    return candidate.codes


def same_fit(candidate: Candidate) -> Hashable:
    """Rewritings of one equation have the same size and, but for rounding, the same reward."""
    return candidate.size, round(candidate.reward / REWARD_TIE)


class PriorityQueue:
    """The best candidates, best first. Of those with one `identity`, the shortest is kept."""

    def __init__(self, capacity: int, identity: Callable[[Candidate], Hashable]) -> None:
        self._capacity = capacity
        self._identity = identity
        self.items: list[Candidate] = []

    def offer(self, batch: Batch, scores: Scores, eligible: np.ndarray) -> None:
        is_full = len(self.items) == self._capacity
        floor = self.items[-1].reward - REWARD_TIE if is_full else -np.inf
        self.push(candidates(batch, scores, np.flatnonzero(eligible & (scores.reward >= floor))))

    def push(self, newcomers: Iterable[Candidate]) -> None:
        kept: dict[Hashable, Candidate] = {}
        for candidate in (*self.items, *newcomers):
            key = self._identity(candidate)
            if key not in kept or len(candidate.codes) < len(kept[key].codes):
                kept[key] = candidate
        self.items = sorted(kept.values(), key=lambda each: -each.reward)[: self._capacity]

    def winner(self) -> Candidate | None:
        """The shortest of those tied for the top reward."""
        tied = [each for each in self.items if each.reward >= self.items[0].reward - REWARD_TIE]
        return min(tied, key=lambda each: len(each.codes), default=None)


class ParetoFront:
    """The best fit of each size."""

    def __init__(self) -> None:
        self.by_size: dict[int, Candidate] = {}

    def offer(self, batch: Batch, scores: Scores) -> None:
        rows = np.flatnonzero(scores.valid)
        rows = rows[np.lexsort((batch.lengths[rows], _rounded_error(scores.nmse[rows])))]
        _, firsts = np.unique(scores.size[rows], return_index=True)
        self.push(candidates(batch, scores, rows[firsts]))

    def push(self, newcomers: Iterable[Candidate]) -> None:
        for candidate in newcomers:
            holder = self.by_size.get(candidate.size, candidate)
            self.by_size[candidate.size] = min(
                holder, candidate, key=lambda each: (_rounded_error(each.nmse), len(each.codes))
            )

    def entries(self) -> list[Candidate]:
        """Smallest first, each fitting better than all smaller ones."""
        front: list[Candidate] = []
        for _, candidate in sorted(self.by_size.items()):
            if not front or candidate.nmse**0.5 < front[-1].nmse ** 0.5 - REWARD_TIE:
                front.append(candidate)
        return front


def _rounded_error(nmse: float | np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(np.sqrt(nmse) / REWARD_TIE))
