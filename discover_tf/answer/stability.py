"""Stability selection: of the best few equations, prefer the one that resampling disturbs least."""

from collections.abc import Sequence

import numpy as np

from ..memory import Candidate
from ..runtime.arrays import Floats

_SAME_NMSE = 1e-5
_ROUNDS, _INNER_ROUNDS = 100, 10
_MOST_ROWS = 4000


def shortlist(pool: Sequence[Candidate], count: int) -> list[Candidate]:
    """The first `count` of `pool`, once those that fit alike have merged into the shorter."""
    kept: list[Candidate] = []
    for candidate in pool:
        for index, other in enumerate(kept):
            if abs(other.nmse - candidate.nmse) < _SAME_NMSE:
                kept[index] = min(other, candidate, key=lambda each: len(each.codes))
                break
        else:
            kept.append(candidate)
    return kept[:count]


def vote(designs: Sequence[Floats], rng: np.random.Generator) -> list[int]:
    """How many rounds each design wins. A design has its terms, then the target, as columns.

    In a round, every design is refitted on the same half-size resample. Its score is the mse
    times the coefficients' mean coefficient of variation over resamples of that resample.
    """
    rows = rng.permutation(len(designs[0]))[:_MOST_ROWS]
    lengths = [np.linalg.norm(design[rows], axis=0) for design in designs]
    units = [d[rows] / np.where(n, n, 1) for d, n in zip(designs, lengths, strict=True)]
    votes = [0] * len(designs)
    for _ in range(_ROUNDS):
        half = rng.integers(len(rows), size=max(len(rows) // 2, 2))
        samples = np.vstack([half, rng.choice(half, (_INNER_ROUNDS, len(half)))])
        votes[int(np.argmin([_instability(unit[samples]) for unit in units]))] += 1
    return votes


def _instability(samples: Floats) -> float:
    terms, target = samples[..., :-1], samples[..., -1:]
    weights = np.linalg.pinv(terms) @ target
    error = np.mean((terms[0] @ weights[0] - target[0]) ** 2)
    with np.errstate(all="ignore"):
        variation = np.abs(weights[1:].std(axis=0) / weights[1:].mean(axis=0))
    return float(np.nan_to_num(error * variation.mean(), nan=np.inf))
