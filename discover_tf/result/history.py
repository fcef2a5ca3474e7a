"""A row of a search's history. docs/results.md describes the columns."""

import math
from typing import NamedTuple


class Record(NamedTuple):
    """The defaults stand where no draw was valid."""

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
