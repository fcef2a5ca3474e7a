"""Fitting a chosen set of terms with care: its coefficients, their uncertainty, and its entry."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..equation import Equation
from ..execute.linear import Floats
from ..monomial import Monomial, sum_of, to_program
from ..result import Entry
from ..stridge import solve_precisely
from ..task.task import reward, spread_ratio
from .bank import Bank
from .criterion import EXACT, badness, price
from .truncation import Truncation

_LARGEST_TRUNCATION = 0.02  # a larger residual is not put down to discretisation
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
    def badness(self) -> float:
        return float(badness(np.array(self.residual**2), np.array(sum(map(price, self.terms)))))


class Fitter:
    def __init__(self, bank: Bank, lhs: str) -> None:
        self._bank, self._lhs = bank, lhs
        self._truncation = Truncation(bank)
        # Windows that alternate in sign see noise as the true ones do, and no smooth signal.
        rough = bank.space.target_through(0, lambda w: w * (-1) ** np.arange(w.shape[-1]))
        self.noise = _NOISE_MARGIN * float(np.linalg.norm(rough) / np.linalg.norm(bank.target))

    def fit(self, terms: tuple[Monomial, ...]) -> Finalist:
        weights, squared = solve_precisely(self._design(terms))
        residual = squared**0.5
        if EXACT < residual < _LARGEST_TRUNCATION:
            corrected, left = self._truncation.refit(terms, weights)
            if left < residual / 2:
                return Finalist(terms, corrected, left, weights, residual)
        return Finalist(terms, weights, residual, weights, residual)

    def systematic(self, finalist: Finalist) -> float:
        """The part of the plain squared residual that noise does not account for."""
        return max(finalist.plain_residual**2 - self.noise**2, 0)

    def entry(self, finalist: Finalist) -> Entry:
        space, target = self._bank.space, self._bank.target
        programs = [to_program(term, space.variables) for term in finalist.terms]
        errors = self._design(finalist.terms) @ np.append(-finalist.weights, 1)
        nmse = (np.linalg.norm(errors) / np.linalg.norm(target)) ** 2 * spread_ratio(target)
        score = reward(nmse, np.array(len(programs)), space.config.reward_alpha)
        parts = tuple(zip(finalist.weights.tolist(), programs, strict=True))
        equation = Equation(self._lhs, parts, space.variables)
        return Entry(equation, sum_of(programs), float(score), float(nmse), len(programs))

    def uncertainties(self, finalist: Finalist) -> tuple[float, ...]:
        """Of each tidy term of the finalist's equation."""
        equation = self.entry(finalist).equation
        totals = dict.fromkeys(equation.terms, 0.0)
        for error, (_, program) in zip(self._errors(finalist), equation.parts, strict=True):
            for term, factor in Equation("", ((1.0, program),), equation.variables).terms.items():
                if term in totals:
                    totals[term] = float(np.hypot(totals[term], error * factor))
        return tuple(totals.values())

    def _errors(self, finalist: Finalist) -> Floats:
        """Noise averages out over the windows; the other misfit and both grids' errors do not."""
        space, design = self._bank.space, self._design(finalist.terms)
        lengths = np.linalg.norm(design, axis=0)
        rows = np.count_nonzero(design[:, -1]) / _WINDOW_OVERLAP ** len(space.variables.axes)
        spread = np.linalg.norm(np.linalg.pinv(design[:, :-1] / lengths[:-1]), axis=1)
        random = finalist.plain_residual**2 / max(rows - len(finalist.terms), 1)
        standard = spread * (random + self.systematic(finalist)) ** 0.5 * lengths[-1] / lengths[:-1]

        programs = [to_program(term, space.variables) for term in finalist.terms]
        cruder = np.column_stack([*space.with_cruder_stencils().vectors(programs), design[:, -1]])
        shifts = [finalist.weights, solve_precisely(np.nan_to_num(cruder, posinf=0, neginf=0))[0]]
        return np.asarray(np.linalg.norm([standard, *(shifts - finalist.plain_weights)], axis=0))

    def _design(self, terms: Sequence[Monomial]) -> Floats:
        return np.column_stack([*self._bank.vectors(terms), self._bank.target])
