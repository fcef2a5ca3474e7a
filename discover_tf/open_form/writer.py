"""Running the controller on a formula task until it has a formula that fits, or gives up."""

from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from ..config import DiscoverConfig
from ..task.task import Task
from ..train import Search
from . import grammar
from .formulas import FormulaTask, Written, P

_PATIENCE = P("PA",12)  # iterations after the last gain, once a formula fits
_LIFE, _LIVES = P("LI",30), P("LV",4)  # a controller that has settled on an imitation makes way for a new one
_FINALISTS = 10


def write(task: FormulaTask, config: DiscoverConfig, rng: np.random.Generator, is_stopped: Callable[[], bool]) -> list[Written]:
    """The best formulas, of which no two are spellings of one."""
    best, waited, done = task.best_score, 0, 0
    for done in range(_LIFE * _LIVES):
        if is_stopped() or waited >= _PATIENCE:
            break
        if done % _LIFE == 0:
            search = Search(cast(Task, task), grammar.search_config(config, int(rng.integers(2**31))))
            search.controller.compile()
        search.step()
        task.try_out([codes for each in _distinct(task.written) for codes in grammar.simpler(each.codes)])
        has_fit = bool(task.written) and task.written[0].fits
        waited = (waited + has_fit) * (task.best_score > best - 1)
        best = task.best_score
    if P("DBG",0):
        from ..program import Program
        print("  iterations", done, len(task._rewards), len(task._places))
        for w in _distinct(task.written)[:P("DBG",0)]: print(f"    {w.score:.1f} {w.residual/w.place.tolerated:.2g} {Program(w.place.slot.frame)} {w.subset}", Program.decode(grammar.LIBRARY, w.codes), w.numbers[w.numbers!=0].round(3))
    return _distinct(task.written)


def _distinct(written: Sequence[Written]) -> list[Written]:
    kept: dict[object, Written] = {}
    for each in written:
        kept.setdefault((each.place, f"{each.residual:.4g}"), each)
        if len(kept) == _FINALISTS:
            break
    return list(kept.values())


