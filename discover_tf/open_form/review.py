"""A law with formulas, judged as a sum of plain terms is: with its noise and a solver's error.

Each inner number becomes a further term, the right side's derivative by that number.
"""

from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..answer.finalist import Finalist
from ..answer.regression import Regression
from ..answer.rows import Rows
from ..equation.monomial import Monomial, as_one_term, slope_term
from ..program import Program
from ..runtime.arrays import Floats
from . import report
from .evidence import Evidence, span
from .law import Law, Tokens, with_numbers
from .refine import Fitted, fit, without

_STEP = 1e-6  # of a number


class Review(NamedTuple):
    fitted: Fitted
    finalist: Finalist
    score: float

    def estimate(self) -> tuple[Fitted, Floats]:
        """With its weights and numbers corrected for noise and a solver; and their covariance."""
        covariance, law = self.finalist.average_over_schemes(), self.fitted.law
        weights, shifts = np.split(self.finalist.weights, [len(law.terms)])
        moved = Law(law.terms, tuple((law.numbers + shifts).tolist()))
        return self.fitted._replace(law=moved, weights=weights), covariance


def reviewed(evidence: Evidence, lhs: str, fitted: Fitted) -> Review | None:
    """None for curves, for numbers that trade off, and for terms that the noise swamps."""
    if fitted.law.series:
        return None
    return _on(evidence.bank.calibrated_for(report.equation_of(evidence, lhs, fitted)), lhs, fitted)


def pruned(evidence: Evidence, review: Review, kept: tuple[Tokens, ...]) -> Review:
    """Without the terms that a solver explains for less."""
    law, finalist = review.fitted.law, review.finalist
    fits = (fit(evidence, without(law, t)) for t in law.terms if t not in kept and law.terms[1:])
    shorter = (_on(finalist.rows, finalist.lhs, each) for each in fits if each)
    best = min([review, *filter(None, shorter)], key=attrgetter("score"))
    return review if best is review else pruned(evidence, best, kept)


def is_redundant(fitted: Fitted) -> bool:
    return not fitted.law.series and len(span(fitted.jacobian)) < len(fitted.jacobian)


def _on(rows: Rows, lhs: str, fitted: Fitted) -> Review | None:
    terms = [as_one_term(Program(term), rows.space.variables) for term in fitted.terms]
    terms += [_slope(fitted, number) for number in range(len(fitted.law.numbers))]
    if is_redundant(fitted) or not Regression(rows.columns(rows.measured(terms))).is_measured.all():
        return None
    finalist = Finalist(rows, lhs, terms)
    return Review(fitted, finalist, finalist.score(rows) - rows.price(terms) + fitted.law.price)


def _slope(fitted: Fitted, number: int) -> Monomial:
    numbers = list(fitted.law.numbers)
    numbers[number] += (step := _STEP * (abs(numbers[number]) or 1))
    moved = [Program(with_numbers(term, numbers)) for term in fitted.law.terms]
    return slope_term(map(Program, fitted.terms), moved, (fitted.weights / step).tolist())
