"""The best token sequences of a run, and how often each came up."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..memory import REWARD_TIE
from ..program import Batch
from ..task.task import Scores


@dataclass
class Leader:
    codes: tuple[int, ...]
    complexity: int
    level: int  # the reward, in steps that rounding does not cross
    on_policy: int = 0
    off_policy: int = 0

    @property
    def rank(self) -> tuple[int, int, tuple[int, ...]]:
        return -self.level, len(self.codes), self.codes


class Leaders:
    """Keeps only the hall of fame and the front.

    The bar only rises, so a program that is kept was kept from its first draw: counts are exact.
    """

    def __init__(self, capacity: int, weights: NDArray[np.int64]) -> None:
        self._capacity, self._weights = capacity, weights
        self.kept: dict[tuple[int, ...], Leader] = {}

    def offer(self, batch: Batch, scores: Scores, on_policy: bool) -> None:
        complexities, levels = sums(batch, self._weights[batch.codes]), _levels(scores)
        fame, front = self.hall_of_fame(), self.front()
        floor = fame[-1].level if len(fame) == self._capacity else -1
        simpler = np.searchsorted([each.complexity for each in front], complexities, "right")
        bars = np.array([-1, *(each.level for each in front)])[simpler]
        for row in np.flatnonzero(scores.valid & (levels >= np.minimum(bars, floor))):
            codes = batch.row(row)
            new = Leader(codes, int(complexities[row]), int(levels[row]))
            leader = self.kept.setdefault(codes, new)
            leader.on_policy += on_policy
            leader.off_policy += not on_policy
        self.keep([*self.hall_of_fame(), *self.front()])

    def keep(self, leaders: Iterable[Leader]) -> None:
        self.kept = {each.codes: each for each in leaders}

    def rescore(self, scores: Scores) -> None:
        """Take new scores, which are in the order of `kept`."""
        for leader, level in zip(self.kept.values(), _levels(scores).tolist(), strict=True):
            leader.level = level
        self.keep(each for each, ok in zip(self.kept.values(), scores.valid, strict=True) if ok)

    def hall_of_fame(self) -> list[Leader]:
        return sorted(self.kept.values(), key=lambda each: each.rank)[: self._capacity]

    def front(self) -> list[Leader]:
        """Simplest first, each with a higher reward than all simpler ones."""
        front: list[Leader] = []
        for leader in sorted(self.kept.values(), key=lambda each: (each.complexity, each.rank)):
            if not front or leader.level > front[-1].level:
                front.append(leader)
        return front


def sums(batch: Batch, values: np.ndarray) -> np.ndarray:
    """Each program's total of a value per token."""
    return np.diff(np.append(values.dtype.type(0), np.cumsum(values))[batch.offsets])


def _levels(scores: Scores) -> NDArray[np.int64]:
    return np.rint(scores.reward / REWARD_TIE).astype(np.int64)
