"""The original's seventeen figures for each iteration."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from ..program import MAX_PROGRAM_LENGTH
from ..task.pde.default_terms import places_in
from ..train import Search
from ..train.iteration import Iteration
from ..train.stopwatch import searching
from .leaders import sums

COLUMNS = (
    *("r_best", "r_max", "r_avg_full", "r_avg_sub", "l_avg_full", "l_avg_sub", "ewma"),
    *("n_unique_full", "n_unique_sub", "n_novel_full", "n_novel_sub", "a_ent_full", "a_ent_sub"),
    *("invalid_avg_full", "invalid_avg_sub", "baseline", "time"),
)
MOST_REMEMBERED = 1_000_000  # programs; one that first comes later is novel every time


class Iterations:
    def __init__(self, n_tokens: int) -> None:
        self.rows: list[list[float]] = []
        self.seen: NDArray[np.uint64] = np.empty(0, np.uint64)  # sorted hashes
        # A program's hash is the sum of one random number for each token and position.
        self._salts = np.random.PCG64(0).random_raw((MAX_PROGRAM_LENGTH, n_tokens))

    def add(self, search: Search, draws: Iteration, top_reward: float) -> list[float]:
        batch, scores, elite = draws.batch, draws.scores, draws.elite
        places, record = places_in(batch), draws.record
        hashes = sums(batch, self._salts[places, batch.codes])
        ewma, seconds = search.baseline.running_mean, search.stopwatch.seconds
        figures = {
            "r_best": record.best_reward,
            "r_max": top_reward,
            "ewma": math.nan if ewma is None else ewma,
            "baseline": record.baseline,
            "time": searching(seconds),
        }
        everything = np.ones_like(elite)
        for part, rows, averaged in (
            ("full", everything, scores.reward > 0),
            ("sub", elite, elite),
        ):
            distinct, tokens = np.unique(hashes[rows]), np.repeat(rows, batch.lengths)
            figures |= {
                f"r_avg_{part}": _mean(scores.reward[averaged]),
                f"l_avg_{part}": _mean(batch.lengths[averaged]),
                f"n_unique_{part}": len(distinct),
                f"n_novel_{part}": len(self._novel(distinct)),
                f"a_ent_{part}": self._entropy(
                    places[tokens], batch.codes[tokens], int(rows.sum())
                ),
                f"invalid_avg_{part}": _mean(~scores.valid[rows]),
            }
        if len(novel := self._novel(np.unique(hashes))[: MOST_REMEMBERED - len(self.seen)]):
            self.seen = np.insert(self.seen, np.searchsorted(self.seen, novel), novel)
        self.rows.append([float(figures[name]) for name in COLUMNS])
        return self.rows[-1]

    def _novel(self, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
        if not len(self.seen):
            return hashes
        return hashes[self.seen.take(np.searchsorted(self.seen, hashes), mode="clip") != hashes]

    def _entropy(self, places: np.ndarray, codes: np.ndarray, n_programs: int) -> float:
        """The mean over positions, up to the longest program; "ended" counts as a token."""
        if not len(places):
            return math.nan
        width = self._salts.shape[1] + 1
        flat = np.bincount(places * width + codes, None, (places.max() + 1) * width)
        counts = flat.reshape(-1, width)
        counts[:, -1] = n_programs - counts.sum(axis=1)
        return float(entr(counts / n_programs).sum(axis=1).mean())


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else math.nan
