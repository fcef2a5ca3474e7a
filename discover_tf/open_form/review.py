"""A law with formulas, judged as a sum of plain terms is: with its noise and a solver's error."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ..answer.finalist import Finalist
from ..equation.monomial import Monomial, as_one_term, slope_term
from ..program import Program
from ..runtime.arrays import Floats
from . import report
from .evidence import Evidence
from .law import Law, Tokens, with_numbers
from .refine import Fitted, fit, without

_STEP = 1e-6  # of a number


class Review:
    """Each inner number becomes a further term: the right side's derivative by that number."""

    def __init__(self, evidence: Evidence, lhs: str, fitted: Fitted) -> None:
        self._evidence, self._lhs, self.fitted = evidence, lhs, fitted
        rows, variables = evidence.bank, evidence.space.variables
        rows = rows.calibrated_for(report.equation_of(evidence, lhs, fitted))
        terms = [as_one_term(Program(term), variables) for term in fitted.terms]
        terms += map(self._slope, range(len(fitted.law.numbers)))
        self.finalist = Finalist(rows, lhs, terms)
        self.score = self.finalist.score(rows) - rows.price(terms) + fitted.law.price

    def _slope(self, number: int) -> Monomial:
        law, numbers = self.fitted.law, list(self.fitted.law.numbers)
        numbers[number] += (step := _STEP * (abs(numbers[number]) or 1))
        moved = [Program(with_numbers(term, numbers)) for term in law.terms]
        return slope_term(list(map(Program, self.fitted.terms)), moved, self.fitted.weights / step)

    def shorter(self, kept: tuple[Tokens, ...]) -> Iterator[Self]:
        """Without each term in turn, where a solver might have added that."""
        law = self.fitted.law
        for term in (term for term in law.terms if term not in kept and law.terms[1:]):
            if fitted := fit(self._evidence, without(law, term)):
                yield type(self)(self._evidence, self._lhs, fitted)

    def estimate(self) -> tuple[Fitted, Floats]:
        """With the posterior mean of its weights and numbers; and their covariance."""
        covariance, law = self.finalist.average_over_schemes(), self.fitted.law
        weights, shifts = np.split(self.finalist.weights, [len(law.terms)])
        moved = Law(law.terms, tuple((law.numbers + shifts).tolist()))
        return self.fitted._replace(law=moved, weights=weights), covariance
