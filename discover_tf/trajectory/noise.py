"""The noise of one field, estimated from the residuals of a fit.

Its size may follow the user's error bars, or grow with the signal. Along each axis it is an
autoregressive process, and its correlations are the products of those along the axes.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ..answer.rows import NUMBER_PRICE
from ..runtime.arrays import Floats, Ints
from ..task.pde.noise import typical_size
from ..task.pde.noise.profile import noise_profile
from .measurements import Measured

# No mean of any number of measurements is trusted beyond this share of the field's spread.
FINEST = 3e-4
_LONGEST_MEMORY = 12  # points
# In -2 ln likelihood: of sharing noise along an axis, and of each further lag.
_MODEL_PRICE, _LAG_PRICE = 25.0, 6.0
# The share of the variance that is taken to be white. Without it, noise that is smooth would make
# the finest ripples seem exact.
_NUGGET = 0.02
_POWERS = (1, 2)  # of the signal in the variance: as of counts, or of a gain that varies
_POOLED = 20  # values
_FAINT = 0.2  # of a profile
_ALIKE = 0.04  # sizes that differ by this share


class Memory(NamedTuple):
    """Of the noise along one axis."""

    filters: Floats  # row k whitens a value that has k before it, the value itself first
    neighbours: float  # the correlation of two that are adjacent
    share: float  # of the whitened variance, that is not the nugget's

    @property
    def gain(self) -> float:
        """What whitening makes of a constant."""
        return float(self.filters[-1].sum())


@dataclass(frozen=True, eq=False)
class Noise:
    sizes: Floats  # the standard deviation of each value, as the fit takes it
    size: float  # the root mean square that was estimated; `sizes` may be larger
    kept: NDArray[np.bool_]  # False at outliers
    before: Ints  # `Measured.predecessors` of those that are kept
    memories: dict[int, Memory]  # by axis, where neighbours share it
    grows: bool = False  # with the signal

    def is_like(self, other: "Noise") -> bool:
        """Whether a fit would hardly change."""
        return (
            self.memories.keys() == other.memories.keys()
            and all(
                abs(np.log(m.gain / other.memories[a].gain)) < 0.1 for a, m in self.memories.items()
            )
            and bool((self.kept == other.kept).all())
            and _rms(np.log(self.sizes / other.sizes)) < _ALIKE
        )

    @cached_property
    def whitening(self) -> "scipy.sparse.csr_array":
        """(kept values, values)"""
        matrix = scipy.sparse.diags_array(1 / self.sizes).tocsr()[self.kept]
        for axis, memory in self.memories.items():
            chains = _chains(self.before[axis], len(memory.filters) - 1)
            is_there = chains >= 0
            weights = memory.filters[is_there.sum(axis=1) - 1]
            places = np.nonzero(is_there)[0], chains[is_there]
            matrix = scipy.sparse.csr_array((weights[is_there], places)) @ matrix
        return matrix


def white(measured: Measured, size: float) -> Noise:
    sizes = size * measured.bars / _rms(measured.bars)
    return Noise(sizes, size, np.ones(len(sizes), bool), measured.predecessors, {})


def estimated(
    measured: Measured, fitted: Floats, freedom: float, size: float | None, most_axes: int | None
) -> Noise:
    """`freedom` is the number of degrees that the fit used. A known `size` is not estimated.

    Neighbours may share noise along `most_axes`.
    """
    errors, shape = measured.values - fitted, measured.bars / _rms(measured.bars)
    finest = FINEST * math.sqrt(len(errors)) * float(measured.values.std())
    kept, profile = _inliers(errors / shape, finest), None
    is_noise = _rms(errors) > finest / 10  # and not the splines' own error
    if is_noise and not np.ptp(shape):
        # The large errors at a peak are no outliers if the noise grows with the signal.
        for _ in range(3):
            profile = noise_profile(fitted[kept], errors[kept], fitted, _POWERS, NUMBER_PRICE)
            kept = _inliers(errors / (shape if profile is None else profile), finest)
        shape = shape if profile is None else profile
    shape = shape * _by_run(measured.runs[kept], (errors / shape)[kept])[measured.runs]
    scaled = (errors / shape)[kept]
    before = (measured if kept.all() else measured[kept]).predecessors
    found = ((axis, _memory(scaled, before, axis)) for axis in range(len(before) * is_noise))
    shared = [(axis, each) for axis, each in found if each]
    memories = dict(sorted(shared, key=lambda item: -item[1].neighbours)[:most_axes])
    if size is None:
        # Where the signal vanishes, noise that grows with it may be far below the profile's floor.
        counted = np.ones(len(scaled), bool) if profile is None else profile[kept] > _FAINT
        left = max(1 - freedom / len(scaled), 0.1) * math.prod(m.share for m in memories.values())
        whitened = Noise(shape, 1.0, kept, before, memories).whitening @ errors
        size = _rms(whitened[counted]) / math.sqrt(left)
    return Noise(max(size, finest) * shape, size, kept, before, memories, profile is not None)


def _by_run(runs: Ints, errors: Floats) -> Floats:
    """Each run's noise over that of all. A short run's is drawn towards 1."""
    squares = errors**2 / (np.mean(errors**2) or 1)
    return np.sqrt((np.bincount(runs, squares) + _POOLED) / (np.bincount(runs) + _POOLED))


def _rms(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))


def _inliers(errors: Floats, finest: float) -> NDArray[np.bool_]:
    """A Gaussian sample of this length has a value beyond the limit once in a hundred times."""
    typical = max(typical_size(errors), finest)
    return np.asarray(np.abs(errors) < -scipy.special.ndtri(0.005 / len(errors)) * typical)


def _chains(before: Ints, length: int) -> Ints:
    """(values, length + 1): each value and those before it on its line, then -1."""
    chains = [np.arange(len(before))]
    for _ in range(length):
        chains.append(np.where(chains[-1] < 0, -1, before[chains[-1]]))
    return np.transpose(chains)


def _memory(errors: Floats, before: Ints, axis: int) -> Memory | None:
    """By the Yule-Walker equations. None if neighbours share nothing."""
    # Differences along the other axes remove a smooth misfit, and keep the correlation along this.
    for other in np.delete(before, axis, 0):
        if np.mean(other >= 0) > 0.5:
            errors = np.where(other >= 0, errors - errors[other], np.nan)
    pairs = np.append(errors, np.nan)[_chains(before[axis], _LONGEST_MEMORY)] * errors[:, None]
    counts = np.isfinite(pairs).sum(axis=0)
    if not (lags := int(np.sum(counts > counts[0] / 2))) or not np.nansum(pairs[:, 0]):
        return None
    correlations = np.nanmean(pairs[:, :lags], axis=0) / np.nanmean(pairs[:, 0])
    # A fit takes the longest waves out of its residuals, which makes far correlations negative.
    correlations *= np.cumprod(correlations > 0)
    own = scipy.linalg.toeplitz(correlations)
    # The nugget also makes up for estimates that no process could have.
    nugget = _NUGGET - 2 * min(np.linalg.eigvalsh(own)[0], 0)
    factor = np.linalg.cholesky((own + nugget * np.eye(lags)) / (1 + nugget))
    scores = 2 * counts[0] * np.log(factor.diagonal()) + _LAG_PRICE * np.arange(lags)
    order = int(scores.argmin())
    if not order or scores[order] > -_MODEL_PRICE:
        return None
    inverse = np.linalg.inv(factor)[: order + 1, : order + 1]
    filters = np.array([np.roll(row[::-1], k + 1) for k, row in enumerate(inverse)])
    share = inverse[-1] @ own[: order + 1, : order + 1] @ inverse[-1] / (1 + nugget)
    return Memory(filters, float(correlations[1]), max(float(share), _NUGGET))
