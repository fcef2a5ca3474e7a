"""What the search needs from a task, and the reward that all tasks share."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..config import DiscoverConfig
from ..equation import Equation
from ..errors import DiscoverError
from ..library import Library
from ..program import Batch, Program

COEFFICIENT_BOUNDS = (5e-5, 1e4)  # of `magnitude_filter`
_LARGEST_REWARD = 1e6  # the controller squares its gradients in float32


class Scores(NamedTuple):
    """One entry per program. An invalid one has reward 0 and nmse NaN."""

    valid: NDArray[np.bool_]
    reward: NDArray[np.float64]
    nmse: NDArray[np.float64]
    size: NDArray[np.int64]  # what the reward charges for
    keys: NDArray[np.uint64]  # equal for programs that differ only in the order of operands

    def figures(self, row: int) -> tuple[float, float, int]:
        return float(self.reward[row]), float(self.nmse[row]), int(self.size[row])


@dataclass(frozen=True)
class Fit:
    """One program's score in full, for people. An invalid one has a reason and no coefficients."""

    program: Program  # with its constants fitted
    reason: str | None
    reward: float
    nmse: float
    size: int
    terms: tuple[Program, ...]
    coefficients: tuple[float, ...] | None


class Task(Protocol):
    @property
    def library(self) -> Library: ...

    @property
    def device(self) -> str:
        """Where scoring runs: "cpu" or "cuda"."""

    def score(self, batch: Batch) -> Scores: ...

    def explain(self, batch: Batch) -> list[Fit]: ...

    def equation(self, fit: Fit) -> Equation: ...

    def design(self, fit: Fit) -> NDArray[np.float64]:
        """The rows of a fit; its columns are the terms and then the target."""


class FitStatistics(NamedTuple):
    """What a reward is made from. The arrays have an entry for each valid program of a batch."""

    nmse: NDArray[np.float64]
    size: NDArray[np.int64]  # terms on a grid, tokens on a table
    length: NDArray[np.int64]  # tokens
    n_rows: int  # of each fit: grid points, windows or a table's rows
    alpha: float  # the config's `reward_alpha`


def discover_reward(fits: FitStatistics) -> NDArray[np.float64]:
    """DISCOVER's reward (Du, Chen and Zhang, 2024), kept within [0, 1]."""
    return np.asarray(np.fmax((1 - fits.alpha * fits.size) / (1 + np.sqrt(fits.nmse)), 0))


def reward(
    config: DiscoverConfig, nmse: ArrayLike, size: ArrayLike, length: ArrayLike, n_rows: int
) -> NDArray[np.float64]:
    """Of each program; 0 where nmse is NaN."""
    valid, own = ~np.isnan(nmse), config.reward_function
    rewards, (nmse, size, length) = (
        np.zeros(len(valid)),
        (np.asarray(a)[valid] for a in (nmse, size, length)),
    )
    if len(nmse):
        fits = FitStatistics(nmse, size, length, n_rows, config.reward_alpha)
        found = np.asarray((own.value if own else discover_reward)(fits), float)
        if found.shape != nmse.shape or not ((found >= 0) & (found <= _LARGEST_REWARD)).all():
            raise DiscoverError(
                "reward_function must give each program a reward from 0 to 1e6, since an "
                f"invalid one gets 0; it gave {np.array2string(np.sort(found, None), threshold=6)}"
            )
        rewards[valid] = found
    return rewards


def spread_ratio(target: NDArray[np.float64]) -> float:
    """Mean square over variance, which turns a relative squared residual into an nmse.

    A target that is constant to rounding has no variance to compare with, so the ratio is 1.
    """
    scaled = target / (np.abs(target).max() or 1)
    mean_square, variance = np.mean(scaled**2), np.var(scaled)
    return float(mean_square / variance) if variance > 1e-16 * mean_square else 1.0
