"""Fitting terms whose columns carry noise, as the left side does.

Least squares would shrink the coefficients, and add terms that cancel noise. Instead the squared
residual is divided by what noise alone would leave with the same coefficients. On whitened rows
that ratio, times their number, is a chi-square for the true equation.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..equation.monomial import Monomial
from ..runtime.arrays import Floats
from .whitening import NoisyBank

# The correction takes out at most this share of any mix of columns, and this many times the noise.
_MOST_CORRECTION, _LARGEST_RATIO = 0.5, 1.5
_MOST_NONLINEAR = 0.1  # share of a column that may be noise of second order
BAD_MISFIT = 3  # a chi-square per row that misjudged noise would hardly explain
_DOUBT = 0.15
_ROUNDS = 3
_RIDGE = 1e-13


class NoisyFit(NamedTuple):
    terms: tuple[Monomial, ...]
    weights: Floats
    errors: Floats  # standard errors
    chi_square: float
    plain_chi_square: float  # with no credit for noise beyond the leader's
    noise_gain: float  # the residual's noise over that of the equation that the rows are white for
    signal: float  # the chi-square of all the weights being zero


class _Solved(NamedTuple):
    """A stack of fits whose last column is the left side."""

    mix: Floats  # of the columns, which gives the residual
    left: Floats  # the residual's square
    expected: Floats  # and what noise alone would give
    curvature: Floats  # the normal matrix without its noise


class NoisyColumns:
    """Terms and the left side, on a bank that is whitened for `weights` times `leader`."""

    def __init__(
        self,
        bank: NoisyBank,
        terms: Iterable[Monomial],
        leader: tuple[Monomial, ...],
        weights: Floats,
    ) -> None:
        self._places = {term: at for at, term in enumerate(dict.fromkeys([*leader, *terms]))}
        columns, *draws = map(bank.whitened, bank.space.noise.columns(bank.programs(self._places)))
        with np.errstate(all="ignore"):
            self._lengths = np.linalg.norm(columns, axis=1)
            self._samples = [each / self._lengths[:, None] for each in (columns[None], *draws)]
            self._gram, linear, quadratic = (
                np.tensordot(each, each, ((0, 2), (0, 2))) for each in self._samples
            )
            self._noise_gram, self._nonlinearity = linear - quadratic, quadratic.diagonal()
        self.rows, self.target_square = bank.n_rows, float(self._lengths[-1] ** 2)
        self.deviation = math.sqrt(2 * self.rows)  # of a chi-square

        at = self._indices(leader)
        mix = np.append(-weights * self._lengths[at[:-1]] / self._lengths[-1], 1)
        left, self._usual_noise = (
            float(mix @ each[np.ix_(at, at)] @ mix) for each in (self._gram, self._noise_gram)
        )
        ratio = left / self._usual_noise
        self._tie = ratio if ratio < BAD_MISFIT else 1 + 2 * self.deviation / self.rows

    def is_finite(self, term: Monomial) -> bool:
        return math.isfinite(self._nonlinearity[self._places[term]])

    def is_measured(self, term: Monomial) -> bool:
        """Noise swamps u_xxx^2 long before u_xxx, and 1/u wherever u is near zero."""
        return bool(self._nonlinearity[self._places[term]] < _MOST_NONLINEAR)

    def fit(self, terms: tuple[Monomial, ...]) -> NoisyFit:
        at = self._indices(terms)
        gram = self._gram[np.ix_(at, at)]
        solved = _solve(gram[None], self._noise_gram[np.ix_(at, at)][None])
        mix, left, expected, curvature = (each[0] for each in solved)
        inverse, variance = np.linalg.inv(curvature), max(left, expected) / self.rows
        errors = np.sqrt(np.abs(np.diag(inverse @ gram[:-1, :-1] @ inverse) * variance))
        scales = self._lengths[-1] / self._lengths[at[:-1]]
        return NoisyFit(
            terms,
            -mix[:-1] * scales,
            errors * scales,
            chi_square=float(self._chi_squares(solved)[0]),
            plain_chi_square=float(self.rows * left / min(expected, self._usual_noise)),
            noise_gain=float(expected / self._usual_noise),
            signal=float(mix[:-1] @ curvature @ mix[:-1] / variance),
        )

    def chi_squares(self, sums: list[tuple[Monomial, ...]]) -> Floats:
        """Of many sums with one number of terms."""
        at = np.array(list(map(self._indices, sums)))
        block = at[:, :, None], at[:, None]
        return self._chi_squares(_solve(self._gram[block], self._noise_gram[block]))

    def resampled(self, terms: tuple[Monomial, ...], row_weights: Floats) -> Floats:
        """The chi-square under each of the (resamples, rows) weights."""
        at = self._indices(terms)
        gram, linear, quadratic = (
            np.tensordot(row_weights, np.einsum("dir,djr->rij", each[:, at], each[:, at]), 1)
            for each in self._samples
        )
        solved = _solve(gram, linear - quadratic)
        return self._chi_squares(solved)

    def _chi_squares(self, solved: _Solved) -> Floats:
        """An equation could hide any misfit in noise of its own making. So noise beyond the
        leader's counts against it a little, and can at best bring it level with the leader."""
        gain = np.maximum(solved.expected / self._usual_noise, 1)
        ratio = solved.left / solved.expected
        doubted = np.maximum(
            ratio * (1 + _DOUBT * np.log(gain)), np.minimum(ratio * gain, self._tie)
        )
        return np.asarray(self.rows * np.where(solved.expected > 0, doubted, np.inf))

    def _indices(self, terms: tuple[Monomial, ...]) -> list[int]:
        return [*(self._places[term] for term in terms), -1]


def _solve(gram: Floats, noise: Floats) -> _Solved:
    gram = gram + _RIDGE * np.eye(gram.shape[-1])
    shares = np.linalg.eigvals(np.linalg.solve(gram[:, :-1, :-1], noise[:, :-1, :-1])).real
    limit = _MOST_CORRECTION / np.maximum(shares.max(axis=1), _MOST_CORRECTION / _LARGEST_RATIO)
    mix, ratio = np.ones(gram.shape[:2]), np.ones(len(gram))
    for _ in range(_ROUNDS):
        corrected = gram - np.clip(ratio, 0, limit)[:, None, None] * noise
        mix[:, :-1] = -np.linalg.solve(corrected[:, :-1, :-1], corrected[:, :-1, -1:])[..., 0]
        left, expected = (np.einsum("si,sij,sj->s", mix, each, mix) for each in (gram, noise))
        ratio = left / expected
    return _Solved(mix, left, expected, corrected[:, :-1, :-1])
