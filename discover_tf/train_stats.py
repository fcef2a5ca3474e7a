"""The per-iteration record of a search, and where its time went."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .program import Batch

if TYPE_CHECKING:  # reading a result needs `Record`, but not numba
    from .task.task import Scores

_NOT_SEARCHING = ("import", "compilation", "checkpoints")


class Record(NamedTuple):
    """One row of the history. The defaults stand where no draw was valid."""

    iteration: int
    best_reward: float
    best_nmse: float
    best_expression: str
    batch_max_reward: float
    batch_mean_reward: float
    mean_length: float
    n_valid: int
    n_distinct: int
    n_dead_ends: int
    n_elite: int = 0
    elite_mean_reward: float = math.nan
    quantile_reward: float = math.nan
    baseline: float = math.nan
    pg_loss: float = math.nan
    entropy_loss: float = math.nan
    pqt_loss: float = math.nan
    total_loss: float = math.nan
    grad_norm: float = math.nan


def batch_statistics(batch: Batch, scores: "Scores") -> dict[str, Any]:
    return {
        "batch_max_reward": float(scores.reward.max()),
        "batch_mean_reward": float(scores.reward.mean()),
        "mean_length": float(batch.lengths.mean()),
        "n_valid": int(scores.valid.sum()),
        "n_distinct": len(np.unique(scores.keys[scores.valid])),
    }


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
