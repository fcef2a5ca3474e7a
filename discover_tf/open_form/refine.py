"""Fitting all the numbers of a law together, and rounding those that the data allows."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from ..answer.doubts import SNAPPING_REACH
from ..functions import Op, number_token
from ..program import Program
from ..result.records import HALF_INTERVAL
from ..runtime.arrays import Floats
from ..stridge import solve_precisely
from .evidence import Evidence, outside, span
from .law import Law, Tokens, holds_numbers, unknown_number, with_numbers

HUGE = 1e100  # beyond this factor, squares of columns leave the range of floating point
_STEP = 1e-6  # of a number, for central differences
_MOST_EVALUATIONS = 25
# Simple values are multiples of these. An interval must be much narrower than the unit, or it would
# hold a multiple by chance; more so for the rarer units, and for large values.
_UNITS = ((1.0, SNAPPING_REACH), (1 / 2, 0.05), (math.pi / 2, 0.02), (1 / 3, 0.02), (1 / 4, 0.02))


class Fitted(NamedTuple):
    law: Law
    weights: Floats  # of the terms, and then of the series' elements
    residual: float
    score: float  # deviance plus price; lower is better
    jacobian: Floats  # (weights and then numbers, rows)

    @property
    def terms(self) -> list[Tokens]:
        """With their numbers written in."""
        return [with_numbers(term, self.law.numbers) for term in self.law.terms]

    @property
    def right_side(self) -> Floats:
        return np.asarray(self.weights @ self.jacobian[: len(self.weights)])


def fit(evidence: Evidence, law: Law, target: Floats | None = None) -> Fitted | None:
    """Levenberg-Marquardt on the inner numbers, with the coefficients solved for at each step
    (variable projection). None if a term is not finite at the start."""
    target = evidence.target if target is None else target
    series = list(map(evidence.series_columns, law.series))

    def solve(numbers: Sequence[float]) -> tuple[Floats, Floats] | None:
        terms = [with_numbers(term, numbers) for term in law.terms]
        columns = np.vstack([evidence.columns(terms), *series])
        with np.errstate(all="ignore"):
            lengths = np.linalg.norm(columns, axis=1)
            if not ((lengths[: len(terms)] > 1 / HUGE).all() and (lengths < HUGE).all()):
                return None
        return columns, solve_precisely(np.vstack([columns, target]).T)[0]

    def errors(numbers: Floats) -> Floats:
        solved = solve(numbers.tolist())
        return solved[1] @ solved[0] - target if solved else 2 * target

    def jacobian(numbers: Floats) -> Floats:
        if not (solved := solve(numbers.tolist())):
            return np.zeros((len(target), len(numbers)))
        return outside(span(solved[0]), _slopes(evidence, law, numbers, solved[1])).T

    numbers = np.array(law.numbers)
    if not solve(law.numbers):
        return None
    if law.numbers:
        numbers = scipy.optimize.least_squares(
            errors, numbers, jacobian, method="lm", ftol=1e-5, max_nfev=_MOST_EVALUATIONS
        ).x
    if not (solved := solve(numbers.tolist())):
        return None
    columns, weights = solved
    residual, law = (
        float(np.sum((weights @ columns - target) ** 2)),
        law._replace(numbers=tuple(numbers.tolist())),
    )
    score = float(evidence.deviance(residual)) + law.price
    return Fitted(
        law,
        weights,
        residual,
        score,
        np.vstack([columns, _slopes(evidence, law, numbers, weights)]),
    )


def _slopes(evidence: Evidence, law: Law, numbers: Floats, weights: Floats) -> Floats:
    """(numbers, rows): the right side's derivative by each inner number."""
    if not len(numbers):
        return np.empty((0, len(evidence.target)))
    varying = [at for at, term in enumerate(law.terms) if holds_numbers(term)]
    steps = _STEP * np.where(numbers, np.abs(numbers), 1)
    moved = numbers + np.vstack([np.diag(steps), -np.diag(steps)])
    terms = [with_numbers(law.terms[at], each) for each in moved.tolist() for at in varying]
    with np.errstate(all="ignore"):
        up, down = weights[varying] @ evidence.columns(terms).reshape(
            2, len(numbers), len(varying), -1
        )
        return np.asarray(np.nan_to_num((up - down) / (2 * steps[:, None]), posinf=0, neginf=0))


def covariance(evidence: Evidence, fitted: Fitted) -> Floats:
    """Of the weights and then the numbers. Only noise averages out over the rows, so what it cannot
    explain of the residual counts in full, as it does for plain terms."""
    rows = max(evidence.bank.n_rows - len(fitted.jacobian), 1)
    systematic = max(fitted.residual - evidence.plausible, evidence.exact)
    variance = max(evidence.variance, fitted.residual / rows) + systematic
    lengths = np.linalg.norm(fitted.jacobian, axis=1, keepdims=True)
    lengths[lengths == 0] = 1
    left, sizes, _ = np.linalg.svd(fitted.jacobian / lengths, full_matrices=False)
    factor = left / sizes.clip(min=1e-12) / lengths
    return np.asarray(variance * factor @ factor.T)


def number_errors(evidence: Evidence, fitted: Fitted) -> Floats:
    return np.asarray(np.sqrt(covariance(evidence, fitted).diagonal()[len(fitted.weights) :]))


def snapped(evidence: Evidence, fitted: Fitted) -> tuple[Fitted, dict[int, float]]:
    """With each number at a simple value if its interval holds one and the score gains.

    Also returns those values, by their index in `fitted`.
    """
    free, values = list(range(len(fitted.law.numbers))), {}
    while True:
        for at, value in _simple_values(fitted.law.numbers, number_errors(evidence, fitted)):
            simpler = fit(evidence, fixed(fitted.law, {at: value}))
            if simpler and simpler.score < fitted.score:
                fitted, values[free.pop(at)] = simpler, value
                break
        else:
            return fitted, values


def _simple_values(numbers: Sequence[float], errors: Floats) -> Iterator[tuple[int, float]]:
    for unit, widest in _UNITS:
        for at, (number, reach) in enumerate(zip(numbers, HALF_INTERVAL * errors, strict=True)):
            value = unit * round(number / unit)
            if abs(value - number) <= reach < widest * unit / max(abs(value), 1):
                yield at, value


def with_small_phases(evidence: Evidence, fitted: Fitted) -> Fitted:
    """sin(3 x + 0.8) for sin(3 x - 18.05). A coefficient can often undo half a turn."""
    for number, frequency in _phases(fitted.law):
        for turn in (math.pi, 2 * math.pi):
            numbers = list(fitted.law.numbers)
            numbers[number] = math.remainder(numbers[number], turn / frequency)
            other = fit(evidence, fitted.law._replace(numbers=tuple(numbers)))
            if other and other.score < fitted.score + 1:
                fitted = other
                break
    return fitted


def _phases(law: Law) -> Iterator[tuple[int, float]]:
    """The number b, and c, of each wave such as sin(g + b) or cos(c (g + b))."""
    for term in law.terms:
        for at in (at for at, token in enumerate(term) if token.op in (Op.SIN, Op.COS)):
            inside, frequency = Program(term).subtree(at + 1).tokens, 1.0
            if [token.op for token in inside[:2]] == [Op.MUL, Op.CONST]:
                inside, frequency = inside[2:], law.numbers[inside[1].index]
            if frequency and inside[0].op == Op.ADD and inside[-1].op == Op.CONST:
                yield inside[-1].index, frequency


def without(law: Law, term: Tokens) -> Law:
    """Without a term, and the numbers that only it holds."""
    terms = tuple(each for each in law.terms if each != term)
    used = {token.index for each in terms for token in each if token.op == Op.CONST}
    unused = {at: value for at, value in enumerate(law.numbers) if at not in used}
    return fixed(law._replace(terms=terms), unused)


def fixed(law: Law, values: dict[int, float]) -> Law:
    """With some of its numbers written in."""
    free = [at for at in range(len(law.numbers)) if at not in values]
    tokens = {at: number_token(value) for at, value in values.items()}
    tokens |= {at: unknown_number(place) for place, at in enumerate(free)}
    terms = tuple(
        tuple(tokens[t.index] if t.op == Op.CONST else t for t in term) for term in law.terms
    )
    return Law(terms, tuple(law.numbers[at] for at in free), law.series)
