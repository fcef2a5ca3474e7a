"""Fitting a chosen set of terms with care: its coefficients, their uncertainty, and its entry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..aggregate.bank import Bank
from ..aggregate.criterion import EXACT, criterion, penalty
from ..equation import Equation
from ..equation.monomial import Monomial, sum_of
from ..result.records import Entry
from ..runtime.arrays import Floats
from ..stridge import solve_precisely
from ..task.pde.terms import TermSpace
from ..task.task import reward, spread_ratio
from .truncation import Truncation

LARGEST_TRUNCATION = 0.02  # a larger residual is not put down to discretisation
_NOISE_MARGIN = 2.0  # for the noise on the right side, which is not measured
_WINDOW_OVERLAP = 2  # windows per independent stretch of each axis


@dataclass(frozen=True)
class Finalist:
    """Residuals are relative to the left side. `plain` is without allowing for truncation error."""

    terms: tuple[Monomial, ...]
    weights: Floats
    residual: float
    plain_weights: Floats
    plain_residual: float

    @property
    def criterion(self) -> float:
        return float(criterion(np.array(self.residual**2), np.array(sum(map(penalty, self.terms)))))

    def corrected_if_better(self) -> "Finalist":
        """The plain fit, unless allowing for truncation error halves the residual."""
        if self.residual < self.plain_residual / 2:
            return self
        return replace(self, weights=self.plain_weights, residual=self.plain_residual)


class Fitter:
    def __init__(self, bank: Bank, lhs: str) -> None:
        self._bank, self._lhs = bank, lhs
        self._truncation = Truncation(bank)

    @cached_property
    def noise(self) -> float:
        """The relative residual that noise too faint for smoothing may leave."""
        # Flipping the sign of every other weight keeps a window's norm, and so the variance that
        # white noise gives its average, but averages a smooth signal to nearly zero.
        rough = self._bank.space.target_through(0, lambda w: w * (-1) ** np.arange(w.shape[-1]))
        return _NOISE_MARGIN * float(np.linalg.norm(rough) / np.linalg.norm(self._bank.target))

    def fit(self, terms: tuple[Monomial, ...]) -> Finalist:
        return self.fit_both_ways(terms).corrected_if_better()

    def fit_both_ways(self, terms: tuple[Monomial, ...]) -> Finalist:
        weights, squared = solve_precisely(self._design(terms))
        corrected = plain = weights, squared**0.5
        if EXACT < plain[1] < LARGEST_TRUNCATION:
            corrected = self._truncation.refit(terms, weights)
        return Finalist(terms, *corrected, *plain)

    def systematic(self, finalist: Finalist) -> float:
        """The part of the plain squared residual that noise does not account for."""
        return max(finalist.plain_residual**2 - self.noise**2, 0)

    def entry(self, finalist: Finalist) -> Entry:
        space, programs = self._bank.space, self._bank.programs(finalist.terms)
        equation = self._bank.equation(self._lhs, finalist.terms, finalist.weights)
        return entry_of(space, equation, finalist.weights @ space.vectors(programs))

    def errors(self, finalist: Finalist) -> Floats:
        """Each coefficient's uncertainty: the root sum of squares of three parts.

        They are the standard error, in which only noise averages out over the windows; the shift
        from allowing for truncation; and the shift under stencils of lower order.
        """
        space, design = self._bank.space, self._design(finalist.terms)
        lengths = np.linalg.norm(design, axis=0)
        rows = np.count_nonzero(design[:, -1]) / _WINDOW_OVERLAP ** len(space.variables.axes)
        spread = np.linalg.norm(np.linalg.pinv(design[:, :-1] / lengths[:-1]), axis=1)
        random = finalist.plain_residual**2 / max(rows - len(finalist.terms), 1)
        standard = spread * (random + self.systematic(finalist)) ** 0.5 * lengths[-1] / lengths[:-1]

        programs = self._bank.programs(finalist.terms)
        cruder = np.column_stack([*space.with_cruder_stencils().vectors(programs), design[:, -1]])
        shifts = [finalist.weights, solve_precisely(np.nan_to_num(cruder, posinf=0, neginf=0))[0]]
        return np.asarray(np.linalg.norm([standard, *(shifts - finalist.plain_weights)], axis=0))

    def _design(self, terms: Sequence[Monomial]) -> Floats:
        return np.column_stack([*self._bank.vectors(terms), self._bank.target])


def entry_of(space: TermSpace, equation: Equation, predicted: Floats) -> Entry:
    """`predicted` is the right side on the rows of `space`."""
    target, size = space.target(), len(equation.parts)
    nmse = (np.linalg.norm(target - predicted) / np.linalg.norm(target)) ** 2 * spread_ratio(target)
    program = sum_of(term for _, term in equation.parts)
    (score,) = reward(space.config, [nmse], [size], [len(program.tokens)], len(target))
    return Entry(equation, program, float(score), float(nmse), size)
