"""The original's files of single draws, which `save_rewards` turns on."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..program import Batch
from ..result.records import Entry
from ..train.iteration import Iteration
from .rows import Found, safe_name

ENDINGS = (
    "_all_r.csv",
    "_all_valid_r.csv",
    "_top_samples_per_batch.csv",
    "_function_terms_per_batch.csv",
)


class Samples:
    def __init__(self) -> None:
        self._rewards: list[np.ndarray] = []  # by iteration; NaN for an invalid draw
        self._top: list[Sequence[Any]] = []
        self._terms: list[Sequence[Any]] = []

    def add(self, iteration: Iteration) -> None:
        scores, epoch = iteration.scores, iteration.number - 1
        self._rewards.append(np.where(scores.valid, scores.reward, np.nan))
        elite = np.flatnonzero(iteration.elite)
        rows = elite[np.argsort(-scores.reward[elite], kind="stable")].tolist()
        for row in rows[: max(int(len(scores.reward) * iteration.config.epsilon), 1)]:
            sequence = ",".join(map(safe_name, iteration.program(row).tokens))
            self._top.append((epoch, float(scores.reward[row]), sequence))
        for fit in iteration.task.explain(Batch.of([iteration.batch.row(row) for row in rows[:1]])):
            best = Found.of(Entry.of(iteration.task, fit), 0)
            self._terms.append((epoch, str(best.terms), best.r_ridge, str(best.w)))

    def tables(self) -> dict[str, list[Sequence[Any]]]:
        """By the ending of the file's name, as pandas would write them."""
        every = [np.nan_to_num(each).tolist() for each in self._rewards]
        valid = [each[~np.isnan(each)].tolist() for each in self._rewards]
        tables = (
            *(_indexed(range(max(map(len, rows), default=0)), rows) for rows in (every, valid)),
            _indexed(("Epoch", "Reward", "Sequence"), self._top),
            _indexed(("Epoch", "Functions", "Reward", "coefficients"), self._terms),
        )
        return dict(zip(ENDINGS, tables, strict=True))

    def state(self) -> dict[str, Any]:
        rewards, sizes = np.concatenate([[], *self._rewards]), list(map(len, self._rewards))
        return {"rewards": rewards, "sizes": sizes, "top": self._top, "terms": self._terms}

    def restore(self, state: dict[str, Any]) -> None:
        self._rewards = np.split(state["rewards"], np.cumsum(state["sizes"], dtype=int))[:-1]
        self._top, self._terms = state["top"], state["terms"]


def _indexed(columns: Sequence[Any], rows: Iterable[Sequence[Any]]) -> list[Sequence[Any]]:
    padded = ((at, *row, *[""] * (len(columns) - len(row))) for at, row in enumerate(rows))
    return [("", *columns), *padded]
