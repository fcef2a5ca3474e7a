"""Generalised least squares: rows in which the noise of an equation's residual is independent."""

import copy

import numpy as np
from scipy.linalg import solve_triangular

from ..aggregate.bank import Bank
from ..equation import Equation
from ..runtime.arrays import Floats
from ..task.pde.noise.model import NoisySpace

_EMPTY_WINDOW = 1e-6  # a window with less than this share of the usual variance holds no data
_JITTER = 1e-6  # share of each variance that is added, so that the covariance can be factorised


class NoisyBank(Bank):
    space: NoisySpace
    _whitening: tuple[Floats, ...] = ()  # by run

    def whitened_for(self, equation: Equation) -> "NoisyBank":
        other = copy.copy(self)
        other._whitening = tuple(map(_whitening, self.space.noise.covariances(equation)))
        other.n_rows = sum(each.shape[1] for each in other._whitening)
        other.target = other.whitened(self.space.target())
        return other

    def whitened(self, vectors: Floats) -> Floats:
        if not self._whitening:
            return vectors
        by_run = np.split(vectors, np.cumsum(list(map(len, self._whitening)))[:-1], axis=-1)
        with np.errstate(all="ignore"):
            return np.concatenate(list(map(np.matmul, by_run, self._whitening)), axis=-1)


def _whitening(covariance: Floats) -> Floats:
    """(windows, rows). Windows that hold no data get no row."""
    variances = covariance.diagonal()
    used = variances > _EMPTY_WINDOW * np.quantile(variances, 0.75)
    factor = np.linalg.cholesky(covariance[np.ix_(used, used)] + _JITTER * np.diag(variances[used]))
    return np.asarray(solve_triangular(factor, np.eye(len(used))[used], lower=True).T)
