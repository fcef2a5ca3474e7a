"""Least squares with errors in variables: the terms carry noise, as the left side does.

Plain least squares would shrink the coefficients, and add terms that cancel noise. Instead the
squared residual is divided by what noise alone would leave with the same coefficients.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints
from ..stridge import solve_precisely
from ..task.pde.noise.model import Columns

# Fuller's safeguard: the correction takes out at most this share of any mix of columns.
_MOST_CORRECTION = 0.5
_MOST_NONLINEAR = 0.1  # share of a column that may be noise of second order
_ROUNDS, _RIDGE = 3, 1e-13
_HUGE = 1e140  # a weight of this size has a variance that floating point cannot hold


class Solved(NamedTuple):
    """A stack of fits."""

    weights: Floats
    residuals: Floats  # sums of squares; on noisy rows, chi-squares
    noise: Floats  # the variance that noise gives a row of each residual
    covariances: Floats  # of the weights, for unit variance


class EffectsFit(NamedTuple):
    """A stack of fits."""

    effects: Floats
    residuals: Floats
    shifts: Floats  # of the terms' weights
    covariances: Floats  # that the effects add to those weights
    prices: Floats  # -2 ln of the effects' prior density
    evidence: Floats  # -2 ln of the marginal likelihood


class Regression:
    """Fits of the last column on some of the others."""

    def __init__(self, columns: Columns) -> None:
        self._n_rows = columns.values.shape[1]
        with np.errstate(all="ignore"):
            self._lengths = np.linalg.norm(columns.values, axis=1)
            self._gram, linear, quadratic = (
                np.tensordot(unit := each / self._lengths[:, None], unit, ((0, 2), (0, 2)))
                for each in (columns.values[None], columns.linear, columns.quadratic)
            )
            self._noise = linear - quadratic
        # Noise swamps u_xxx^2 long before u_xxx, and 1/u wherever u is near zero.
        in_range = (self._lengths > 1 / _HUGE) & (self._lengths < _HUGE)
        self.is_measured = (quadratic.diagonal() < _MOST_NONLINEAR) & in_range
        self._clean = None if len(columns.linear) else columns.values

    def solve(self, sums: Ints) -> Solved:
        """`sums` is (fits, terms)."""
        at = np.column_stack([sums, np.full(len(sums), -1)])
        block, scales = (at[:, :, None], at[:, None]), self._lengths[-1] / self._lengths[sums]
        gram, noise = self._gram[block] + _RIDGE * np.eye(at.shape[1]), self._noise[block]
        if self._clean is not None:  # a Gram matrix would lose half of the digits
            fits = [solve_precisely(self._clean[each].T) for each in at]
            weights, left = map(np.array, zip(*fits, strict=True))
            spread, residuals = np.linalg.inv(gram[:, :-1, :-1]), left * self._lengths[-1] ** 2
            expected = np.zeros(len(sums))
        else:
            mix, left, expected, inverse = _corrected(gram, noise)
            weights, spread = -mix[:, :-1] * scales, inverse @ gram[:, :-1, :-1] @ inverse
            residuals = np.where(expected > 0, self._n_rows * left / expected, np.inf)
        lengths = self._lengths[sums]
        variances = expected * self._lengths[-1] ** 2 / self._n_rows
        return Solved(weights, residuals, variances, spread / lengths[:, None] / lengths[..., None])


def _corrected(gram: Floats, noise: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """The mix of columns with the least ratio, both sides of that, and the inverse curvature."""
    shares = np.linalg.eigvals(np.linalg.solve(gram[:, :-1, :-1], noise[:, :-1, :-1])).real
    limit = _MOST_CORRECTION / np.maximum(shares.max(axis=1), 1 / 3)
    mix, ratio = np.ones(gram.shape[:2]), np.ones(len(gram))
    for _ in range(_ROUNDS):
        curvature = gram - np.clip(ratio, 0, limit)[:, None, None] * noise
        mix[:, :-1] = -np.linalg.solve(curvature[:, :-1, :-1], curvature[:, :-1, -1:])[..., 0]
        left, expected = (np.einsum("si,sij,sj->s", mix, each, mix) for each in (gram, noise))
        ratio = left / expected
    return mix, left, expected, np.linalg.inv(curvature[:, :-1, :-1])


class Residual:
    """What a fit leaves, scaled so that noise gives each row unit variance."""

    def __init__(self, columns: Columns, weights: Floats, noise: float) -> None:
        self._scale = abs(noise) ** -0.5 if noise else 1.0
        self.vector, self._linear, self._quadratic = (
            self._scale * np.append(-weights, 1) @ each for each in columns
        )
        self.square = float(self.vector @ self.vector)
        self._terms = self._decorrelated(columns)[0][:-1]

    def regressors(self, columns: Columns) -> tuple[Floats, Floats]:
        """All but the last, decorrelated; zero for those that are not finite or mostly noise."""
        with np.errstate(all="ignore"):
            noise, whole = np.sum(columns.linear**2, axis=(0, 2)), np.sum(columns.values**2, axis=1)
            is_usable = (noise < _MOST_CORRECTION * whole) & (whole < np.inf)
            values, shares = self._decorrelated(columns)
        return np.where(is_usable[:, None], values, 0)[:-1], np.where(is_usable, shares, 0)[:-1]

    def _decorrelated(self, columns: Columns) -> tuple[Floats, Floats]:
        """Less the noise that they share with the residual, so that least squares on them gains
        only by signal (as in Kleibergen's score test); and the multiples of it taken out."""
        shared = np.einsum("dcr,dr->c", columns.linear, self._linear)
        shared -= np.einsum("dcr,dr->c", columns.quadratic, self._quadratic)
        shares = self._scale * shared / max(self.square, len(self.vector))
        return self._scale * columns.values - np.outer(shares, self.vector), shares

    def unexplained(self, vectors: Floats) -> tuple[Floats, Floats]:
        """The part of each that the terms do not explain, and the (terms, vectors) weights."""
        lengths = np.linalg.norm(self._terms, axis=1, keepdims=True).clip(min=np.finfo(float).tiny)
        weights = np.linalg.lstsq((self._terms / lengths).T, vectors.T)[0] / lengths
        return vectors - weights.T @ self._terms, weights


class RandomEffects:
    """Ridge regression of a residual on columns with standard normal coefficients."""

    def __init__(self, residual: Residual, columns: Floats) -> None:
        self._outside, weights = residual.unexplained(np.vstack([columns, residual.vector]))
        self._moves, self._short = weights[:, :-1], np.linalg.qr(self._outside.T, "r")
        # What the terms could still gain is noise that the first fit has allowed for.
        self._kept = max(residual.square - float(np.sum(self._outside[-1] ** 2)), 0)

    def fit(self, variances: Floats, scales: Floats) -> EffectsFit:
        """Each fit has its own variance of a row, and its own factors on the columns."""
        variance = variances[:, None]
        directions, sizes, mixes = np.linalg.svd(self._short[:, :-1] * scales[:, None], False)
        along = self._short[:, -1] @ directions
        standard = np.einsum("fk,fke->fe", sizes * along / (sizes**2 + variance), mixes)
        effects = standard * scales
        left = np.sum((self._short[:, -1] - effects @ self._short[:, :-1].T) ** 2, axis=1)
        moves = (self._moves * scales[:, None]) @ mixes.mT
        moves *= np.sqrt(variance / (sizes**2 + variance))[:, None]
        price = np.sum(standard**2, axis=1)
        evidence = left / variances + price + np.log1p(sizes**2 / variance).sum(axis=1)
        shifts = -effects @ self._moves.T
        return EffectsFit(effects, self._kept + left, shifts, moves @ moves.mT, price, evidence)

    def discount(self, variance: float, scales: Floats) -> Callable[[Floats], Floats]:
        """Whitens vectors for the covariance that the effects add to the rows."""
        _, sizes, directions = np.linalg.svd(self._outside[:-1] * scales[:, None], False)
        shares = 1 - np.sqrt(variance / (sizes**2 + variance))
        return lambda vectors: vectors - (vectors @ directions.T * shares) @ directions
