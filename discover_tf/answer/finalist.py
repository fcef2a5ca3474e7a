"""One sum of terms, fitted with its noise and with what may have disturbed the data."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..aggregate.criterion import EXACT
from ..equation import Equation
from ..equation.monomial import Monomial, sum_of
from ..result.records import HALF_INTERVAL, Entry
from ..runtime.arrays import Floats, Ints
from ..task.pde.terms import TermSpace
from ..task.task import reward, spread_ratio
from .discretisation import (
    CAUSES,
    EULER,
    SCHEMES,
    UPWIND,
    effects_of,
    hidden_diffusion,
    numerical_diffusion,
)
from .regression import RandomEffects, Regression, Residual
from .rows import NUMBER_PRICE, Rows

_NEXT_ORDER = 1e-3  # the share of a solver's squared error that may be of a higher order
_TOLERANCE = 2e-5  # of an adaptive solver, whose error has no known shape
_INDEPENDENT = 1e-7  # a smaller singular value of unit columns is rounding
_CORRECTION_ERROR = 0.5  # as a share of the correction for noise
_MODES = 10  # a smooth error lies along about this many directions


class Finalist:
    """A cause for its residual is sought only up to the price `dearest`. It can lower that to
    `least` at best, since it might also cancel noise."""

    def __init__(
        self,
        rows: Rows,
        lhs: str,
        terms: Sequence[Monomial],
        dearest: float = math.inf,
        least: float = 0.0,
    ) -> None:
        self.rows, self.lhs, self.terms = rows, lhs, tuple(terms)
        columns = rows.columns(rows.measured(terms))
        solved = Regression(columns).solve(np.arange(len(terms))[None])
        self.weights, self._spread = solved.weights[0], solved.covariances[0]
        self.residual, self.noise = float(solved.residuals[0]), float(solved.noise[0])
        self._left = Residual(columns, self.weights, self.noise)
        # These two are before any allowance for a solver.
        self._plain_law, self.plain_residual = self.law, self.residual
        self.price, self.cause, self.higher_orders = rows.price(terms), "", 0.0
        self.is_accounted_for = False  # the cause leaves a tenth of the residual's size, or less
        if self.price + NUMBER_PRICE < dearest:
            self._find_cause(min(least, self.residual))

    def score(self, rows: Rows) -> float:
        """The criterion, with a discrepancy measured against the left side on `rows`."""
        return float(rows.deviance(self.residual)) + self.price

    @cached_property
    def _effects(self) -> tuple[RandomEffects, Ints]:
        columns, kinds = effects_of(self.rows, self._plain_law, self._left)
        return RandomEffects(self._left, columns), kinds

    def _find_cause(self, least: float) -> None:
        """A solver costs as much as a number; so does blur."""
        rows, (model, kinds), plain = self.rows, self._effects, self.weights
        scales, beyond = np.array(list(CAUSES.values()))[:, kinds], np.zeros(len(CAUSES))
        for _ in range(4):  # the variance and the fit depend on each other
            variances = rows.is_noisy + np.maximum(beyond, EXACT**2 * rows.signal) / _MODES
            fits = model.fit(variances, scales)
            beyond = fits.residuals - rows.plausible
        # Diffusion that the law lacks is no cheaper for being called numerical.
        lacking = rows.price(list(numerical_diffusion(rows, self._plain_law).keys() - self.terms))
        blur = NUMBER_PRICE if fits.effects[-1, -1] > 0 else math.inf
        prices = self.price + NUMBER_PRICE + fits.prices + [0, lacking, lacking + blur]
        for at, (cause, left) in enumerate(zip(CAUSES, fits.residuals.tolist(), strict=True)):
            taken_out = max(self._left.square - left, 0)
            # What is left counts less, the more easily errors of a higher order could make it.
            residual = max(left**2 / (left + _NEXT_ORDER * taken_out or 1), least)
            if rows.deviance(residual) + prices[at] < self.score(rows):
                self.cause, self.residual, self.price = cause, residual, prices[at]
                self.weights, self.higher_orders = plain + fits.shifts[at], _NEXT_ORDER * taken_out
                self.is_accounted_for = left - rows.plausible < 10 * self.higher_orders
                self._discount = model.discount(variances[at], scales[at])

    def _unexplained(self, vectors: Floats) -> Floats:
        outside = self._left.unexplained(vectors)[0]
        return self._discount(outside) if self.cause else outside

    @property
    def remainder(self) -> Floats:
        """What the terms and the cause leave of the left side."""
        return np.asarray(self._unexplained(self._left.vector[None])[0])

    def gains(self, terms: Sequence[Monomial], rows: Rows, size: int = 1) -> Floats:
        """What each group of `size` further terms would take from the remainder: a score test."""
        further, shares = self._left.regressors(rows.columns(rows.measured(terms)))
        lengths = np.linalg.norm(further, axis=1).clip(min=np.finfo(float).tiny)
        blocks = self._unexplained(further / lengths[:, None])
        blocks = blocks.reshape(-1, size, further.shape[1])
        mixes, sizes, directions = np.linalg.svd(blocks, full_matrices=False)
        sizes[sizes < _INDEPENDENT] = np.inf
        scores = directions @ self.remainder * np.isfinite(sizes)
        # The correction for shared noise is itself an estimate, so its size is a random effect.
        corrections = np.vecmat((shares / lengths).reshape(-1, size), mixes) / sizes
        corrections *= _CORRECTION_ERROR * self._left.square
        along = np.vecdot(scores, corrections) ** 2 / (1 + np.vecdot(corrections, corrections))
        return np.asarray(np.vecdot(scores, scores) - along)

    @cached_property
    def _stencil_error(self) -> tuple[Floats, Floats]:
        """That of our own stencils: what the terms do not explain, and the shift of weights."""
        rows, programs = self.rows, self.rows.measured(self.terms)
        change = rows.space.cruder.vectors(programs) - rows.space.vectors(programs)
        cruder = rows.whitened(self.weights @ np.nan_to_num(change, posinf=0, neginf=0))
        # Its relative size is about (k h)^4, and ours is smaller by a further (k h)^2.
        error = cruder * min(3 * float(cruder @ cruder / rows.signal) ** 0.25, 1.0)
        outside, shift = self._left.unexplained(error[None])
        return outside[0], shift[:, 0]

    @cached_property
    def allowance(self) -> float:
        """The most that our stencils and rounding could leave of the true law: three times the
        estimate of their error, squared."""
        stencils = 0.0 if self.rows.is_noisy else float(np.sum(self._stencil_error[0] ** 2))
        return 3**2 * (stencils + EXACT**2 * self.rows.signal)

    @property
    def tolerance(self) -> float:
        """The variance of the remainder along any one direction, if this is the law."""
        smooth = self.allowance + self.higher_orders + _TOLERANCE**2 * self.rows.signal
        return self.rows.row_variance(self.remainder) + smooth / _MODES

    def cautious_errors(self) -> Floats:
        """Of the weights: as in their intervals, with the `tolerance` in any direction, and with
        the correction for a solver, which one run's data may show by chance."""
        covariance = self.average_over_schemes() + self._spread * self.tolerance * (self.noise or 1)
        correction = self.weights - [weight for _, weight in self._plain_law]
        return np.asarray(
            np.hypot(np.abs(covariance.diagonal()) ** 0.5, correction / HALF_INTERVAL)
        )

    def average_over_schemes(self) -> Floats:
        """The weights' expected squared error. They move to their posterior mean if the data
        shows a solver; otherwise it may well have had none."""
        rows, (model, kinds) = self.rows, self._effects
        remainder, scales = self.remainder, SCHEMES[:, kinds]
        scales[:, -1] = self.cause == "blur"
        smooth = (not rows.is_noisy) * float(remainder @ remainder) + self.higher_orders
        rounding = np.finfo(float).eps ** 2 * rows.signal
        variance = rows.row_variance(remainder) + smooth / _MODES + rounding
        fits = model.fit(np.full(len(scales), variance), scales)
        odds = np.exp((fits.evidence.min() - fits.evidence) / 2)
        shift = np.average(fits.shifts, 0, odds) * bool(self.cause)
        self.weights = np.array([weight for _, weight in self._plain_law]) + shift
        misses, stencils = (fits.shifts - shift)[..., None], self._stencil_error[1]
        total = np.average(fits.covariances + misses @ misses.mT, 0, odds)
        total += self._spread * variance * (self.noise or 1) + np.outer(stencils, stencils)
        euler = float(np.average(fits.effects, 0, odds)[kinds == EULER].mean())
        coarsest = SCHEMES[odds > 1 / 20, UPWIND].max()
        hidden = hidden_diffusion(rows, self.law, coarsest, euler if self.cause else None)
        reaches = np.array([hidden.get(term, 0) for term in self.terms])
        return np.asarray(total + np.diag(reaches / HALF_INTERVAL) ** 2)

    @property
    def note(self) -> str:
        note = f"The data shows signs of {self.cause}. The intervals allow for its error."
        return note if self.cause else ""

    @property
    def law(self) -> list[tuple[Monomial, float]]:
        return list(zip(self.terms, self.weights.tolist(), strict=True))

    @property
    def equation(self) -> Equation:
        return self.rows.equation(self.lhs, self.terms, self.weights)

    def entry(self) -> Entry:
        space = self.rows.space
        predicted = self.weights @ space.vectors(self.rows.measured(self.terms))
        return entry_of(space, self.equation, predicted)


def entry_of(space: TermSpace, equation: Equation, predicted: Floats) -> Entry:
    """`predicted` is the right side on the rows of `space`."""
    target, size = space.target(), len(equation.parts)
    nmse = (np.linalg.norm(target - predicted) / np.linalg.norm(target)) ** 2 * spread_ratio(target)
    program = sum_of(term for _, term in equation.parts)
    (score,) = reward(space.config, [nmse], [size], [len(program.tokens)], len(target))
    return Entry(equation, program, float(score), float(nmse), size)
