"""The rows on which laws are compared, and the worth of a fit on them."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ..aggregate.criterion import EXACT
from ..answer.rows import Rows
from ..equation import Equation
from ..program import Program
from ..runtime.arrays import Floats, Ints
from ..task.pde.noise.model import NoisySpace
from ..task.pde.terms import TermSpace
from .law import Argument, Series, Slot, Tokens, times

DEGREES = {1: 32, 2: 16}  # the most along each argument, by the number of arguments
MISFIT = 22.0  # in deviance, which on clean data is one digit
_INDEPENDENT = 1e-9  # a smaller singular value of unit columns is rounding


class Evidence:
    """Columns are scaled so that the left side has length 1. Residuals are sums of squares."""

    def __init__(self, space: TermSpace, lhs: str, leader: Equation | None = None) -> None:
        """On noisy data, the rows are white for the noise in the residual of `leader`."""
        self.space, self._vectors = space, dict[Slot, Floats]()
        self.bank = Rows(space)
        self.is_noisy = self.bank.is_noisy
        self.whiten_for(leader or self.bank.typical_equation(lhs))
        # Of each coefficient of a series: AIC's, or just enough to drop those that do nothing.
        self.coefficient_price = 2.0 if self.is_noisy else 0.5
        self.exact = 0.0 if self.is_noisy else EXACT**2
        self.floor = max(self.bank.faint_noise / self.bank.signal, self.exact)

    def whiten_for(self, leader: Equation) -> None:
        self.leader, self.bank = leader, self.bank.whitened_for(leader)
        self._length = math.sqrt(self.bank.signal)
        self.target, self._blocks = self.bank.target / self._length, dict[Slot, Floats]()
        # What noise leaves in one row, and the most that it could leave in all.
        self.variance = self.is_noisy / self._length**2
        self.plausible = self.variance * self.bank.plausible

    def allow_for_stencils(self, terms: Sequence[Tokens], weights: Floats) -> None:
        """Their error on this sum is taken as a tenth of what two orders less would add."""
        if not self.is_noisy:
            programs = list(map(Program, terms))
            change = self.space.cruder.vectors(programs) - self.space.vectors(programs)
            error = np.nan_to_num(weights[: len(terms)] @ change / self._length, posinf=0, neginf=0)
            self.floor = max(self.floor, float(error @ error) / 100)

    def simulated_chi_square(self, equation: Equation) -> float:
        """Against the residual that draws of the noise give it, which heavy noise makes larger."""
        if not isinstance(self.space, NoisySpace):
            return math.inf
        weights, terms = zip(*equation.parts, strict=True)
        mix = np.append(weights, -1)
        left, linear, quadratic = (
            np.sum((mix @ self.bank.whitened(each)) ** 2)
            for each in self.space.noise.columns(terms)
        )
        return (
            float(self.bank.n_rows * left / (linear - quadratic))
            if linear > quadratic
            else math.inf
        )

    def deviance(self, residuals: Floats | float) -> Floats:
        return self.bank.deviance(np.multiply(residuals, self._length**2))

    def headroom(self, residual: float) -> float:
        """The deviance that the true law could save."""
        least = max(self.variance * self.bank.n_rows, self.floor)
        return float(self.deviance(residual) - self.deviance(least))

    def tolerated(self, residual: float, n_coefficients: int) -> float:
        """The largest residual of a formula that is as good as a series which leaves `residual`."""
        usual = max(residual + self.variance * n_coefficients, self.exact)
        trials = np.geomspace(usual, 1e4 * usual, 4000)
        return float(np.interp(self.deviance(usual) + MISFIT, self.deviance(trials), trials))

    def explains(self, residual: float) -> bool:
        return residual <= max(self.plausible, self.floor)

    def columns(self, terms: Sequence[Tokens]) -> Floats:
        """(terms, rows)"""
        return self._scaled(self.space.vectors(list(map(Program, terms))))

    def blocks(self, slots: Sequence[Slot]) -> list[Floats]:
        """(elements, rows) for each. They are evaluated together, to share their polynomials."""
        if unseen := [slot for slot in dict.fromkeys(slots) if slot not in self._vectors]:
            elements = {each: _elements(each) for each in {slot.arguments for slot in unseen}}
            terms = [[slot.around(each) for each in elements[slot.arguments]] for slot in unseen]
            vectors = self.space.vectors([Program(term) for each in terms for term in each])
            ends = np.cumsum(list(map(len, terms)))
            self._vectors.update(zip(unseen, np.split(vectors, ends[:-1]), strict=True))
        for slot in slots:
            if slot not in self._blocks:
                self._blocks[slot] = self._scaled(self._vectors[slot])
        return [self._blocks[slot] for slot in slots]

    def series_columns(self, series: Series) -> Floats:
        return self.blocks([series.slot])[0][total_degrees(series.slot) < series.degrees]

    def series_vectors(self, series: Series) -> Floats:
        """As `space.vectors` gives them: neither whitened nor scaled."""
        return self._vectors[series.slot][total_degrees(series.slot) < series.degrees]

    def _scaled(self, vectors: Floats) -> Floats:
        return self.bank.whitened(vectors) / self._length


def total_degrees(slot: Slot) -> Ints:
    """Of each element of its block."""
    count = len(slot.arguments)
    return np.asarray(np.indices([DEGREES[count]] * count).sum(axis=0).ravel())


def _elements(arguments: Sequence[Argument]) -> list[Tokens]:
    by_argument = [[each.element(k) for k in range(DEGREES[len(arguments)])] for each in arguments]
    return [times(*pair) if pair[1:] else pair[0] for pair in product(*by_argument)]


def span(columns: Floats) -> Floats:
    """(rank, rows): an orthonormal basis of (columns, rows)."""
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    _, sizes, directions = np.linalg.svd(
        columns / np.where(lengths, lengths, 1), full_matrices=False
    )
    return np.asarray(directions[sizes > _INDEPENDENT])


def outside(directions: Floats, columns: Floats) -> Floats:
    """The part of each column that the orthonormal `directions` do not explain."""
    return np.asarray(columns - (columns @ directions.T) @ directions)
