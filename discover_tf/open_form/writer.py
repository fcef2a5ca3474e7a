"""Running the controller on a formula task, until a shorter formula that fits is unlikely."""

import math
from collections.abc import Callable
from typing import cast

import numpy as np

from ..config import DiscoverConfig
from ..task.task import Task
from ..train import Search
from . import grammar
from .formulas import FormulaTask

# After so many iterations a controller has settled, and makes way for a new one.
_LIFE, _LIVES = 25, 4
# Iterations times places, by the number of arguments. It bounds the time spent where nothing fits.
_MOST_TRIALS = {1: 180, 2: 60}
# The number of formulas grows exponentially with their price, and so does the time to meet the
# true one. These are the iterations to wait at the lowest price, and the price that doubles them.
_LEAST_PATIENCE, _LOWEST_PRICE, _DOUBLING = 8, 32.0, 8.0


def write(
    task: FormulaTask,
    config: DiscoverConfig,
    rng: np.random.Generator,
    is_stopped: Callable[[], bool],
) -> None:
    """It leaves the best formulas in `task.leaders`."""
    task.try_out(grammar.shortest())
    best, waited = task.best_score, 0
    for done in range(min(_LIVES * _LIFE, _MOST_TRIALS[task.n_arguments] // len(task.places))):
        doublings = max(best - task.base - _LOWEST_PRICE, 0) / _DOUBLING
        if is_stopped() or math.log2(max(waited, 1) / _LEAST_PATIENCE) >= doublings:
            break
        if done % _LIFE == 0:
            search = Search(
                cast(Task, task), grammar.search_config(config, int(rng.integers(2**31)))
            )
            search.controller.compile()
        search.step()
        task.try_out(codes for each in task.leaders for codes in grammar.simpler(each.codes))
        waited = 0 if task.best_score < best - 1 else waited + 1
        best = task.best_score
