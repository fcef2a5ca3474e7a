"""The rows on which equations are compared, and the criterion that compares them.

A row is a window's average. On noisy data the rows are whitened for the noise in one equation's
residual (generalised least squares), so that a sum of squares on them is a chi-square.
"""

import copy
import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from ..aggregate.bank import Bank
from ..aggregate.conservation import in_flux_form
from ..aggregate.criterion import criterion, penalty
from ..aggregate.origins import centred, lower_powers
from ..equation import Equation
from ..equation.monomial import OPAQUE, Atom, Monomial, field_atom, single, to_program
from ..program import Program
from ..runtime.arrays import Floats
from ..task.pde.noise.model import Columns, NoisySpace
from ..task.pde.terms import Change, TermSpace

PER_PRICE = 180  # the search's penalty as a chi-square: u_xx costs 20
NUMBER_PRICE = 12.0  # of a number that the data gives to two or three digits
MARGIN = 10.0  # odds of 150 to 1
_DEVIATIONS = 5  # of a chi-square; generous, since the noise's size is an estimate
# A trajectory's misfit counts as noise of unknown size. It is smooth, so on this many rows at most.
_DISCREPANCY_MODES = 150
_WINDOW_OVERLAP = 2  # plain windows per independent stretch of each axis
_EMPTY_WINDOW = 1e-6  # share of the usual variance, below which a window holds no data


class Rows(Bank):
    origins: dict[Atom, float] = {}  # noqa: RUF012  # terms are powers of u - u0 for these
    _whitening: tuple[Floats, ...] = ()  # by run

    def __init__(self, space: TermSpace) -> None:
        super().__init__(space)
        self.n_rows = space.white_rows or self.n_rows

    @property
    def is_noisy(self) -> bool:
        return isinstance(self.space, NoisySpace) or bool(self.space.white_rows)

    @property
    def signal(self) -> float:
        return float(self.target @ self.target)

    @property
    def plausible(self) -> float:
        """The largest sum of squares that the noise could leave."""
        return self.is_noisy * plausible_chi_square(self.n_rows)

    @cached_property
    def faint_noise(self) -> float:
        """The same, for noise that is too faint to be modelled."""
        if self.is_noisy:
            return 0.0
        # Flipping the sign of every other weight keeps the variance that white noise gives an
        # average, and cancels a smooth signal. As much again may come from the right side.
        rough = self.space.through(0, _alternating).target()
        return float(np.sum((2 * rough) ** 2))

    def row_variance(self, remainder: Floats) -> float:
        """Of one independent row, if a fit's remainder is noise."""
        residual = float(remainder @ remainder)
        if self.is_noisy:
            return max(residual / self.n_rows, 1.0)
        return residual * _WINDOW_OVERLAP ** len(self.space.variables.axes) / self.n_rows

    def deviance(self, residuals: Floats | float) -> Floats:
        """A sum of squares counts in full as far as noise can explain it. Beyond that it is a
        smooth discrepancy of unknown size, which counts by its logarithm."""
        if self.space.white_rows:
            excess = np.maximum(np.divide(residuals, self.plausible), 1)
            beyond = min(self.n_rows, _DISCREPANCY_MODES) * np.log(excess)
            return np.asarray(np.minimum(residuals, self.plausible) + beyond)
        beyond = np.maximum(residuals, self.plausible) / self.signal
        digits = PER_PRICE * criterion(beyond, np.zeros(()))
        return np.asarray(np.minimum(residuals, self.plausible) + digits)

    def price(self, terms: Sequence[Monomial]) -> float:
        """-2 ln of the prior probability. A power that a zero point implies is only a number."""
        implied = lower_powers(terms, self.origins) if self.origins else ()
        return sum(NUMBER_PRICE if term in implied else _price(term) for term in terms)

    def about(self, origins: dict[Atom, float]) -> Self:
        other = copy.copy(self)
        other.origins = origins
        return other

    def programs(self, terms: Iterable[Monomial]) -> list[Program]:
        return super().programs(centred(term, self.origins, self.space) for term in terms)

    def measured(self, terms: Sequence[Monomial]) -> list[Program]:
        """As they are evaluated: u u_x as (u^2/2)_x, whose average is right across a shock."""
        variables = self.space.variables

        def write(flux: Monomial) -> Program:
            return to_program(centred(flux, self.origins, self.space), variables)

        fluxes = (not self.space.has_holes and in_flux_form(t, variables, write) for t in terms)
        return [flux or plain for flux, plain in zip(fluxes, self.programs(terms), strict=True)]

    def columns(self, programs: Sequence[Program], change: Change | None = None) -> Columns:
        """The programs and then the left side; with a `change` of the windows in time."""
        if isinstance(self.space, NoisySpace):
            return Columns(*map(self.whitened, self.space.noise.columns(programs, change)))
        space = self.space.through(-1, change) if change else self.space
        values = space.vectors_and_target(space.parse_whole(programs))
        return Columns(values, *np.zeros((2, 0, *values.shape)))

    def whitened_for(self, equation: Equation) -> Self:
        if not isinstance(self.space, NoisySpace):
            return self
        other = copy.copy(self)
        other._whitening = tuple(map(_whitening, self.space.noise.covariances(equation)))
        other.n_rows = sum(each.shape[1] for each in other._whitening)
        other.target = other.whitened(self.space.target())
        return other

    def calibrated_for(self, equation: Equation) -> Self:
        """Whitened, and scaled so that draws of the noise give its residual unit variance."""
        other, (weights, programs) = self.whitened_for(equation), zip(*equation.parts, strict=True)
        draws = np.append(weights, -1) @ other.columns(programs).linear
        if 0 < (size := np.linalg.norm(draws) / math.sqrt(other.n_rows)) < math.inf:
            other._whitening = tuple(each / size for each in other._whitening)
            other.target = other.target / size
        return other

    def whitened(self, vectors: Floats) -> Floats:
        if not self._whitening:
            return vectors
        flat = vectors.reshape(-1, vectors.shape[-1])
        by_run = np.split(flat, np.cumsum(list(map(len, self._whitening)))[:-1], axis=1)
        with np.errstate(all="ignore"):
            white = np.hstack(list(map(np.matmul, by_run, self._whitening)))
        return white.reshape(*vectors.shape[:-1], white.shape[1])

    def typical_equation(self, lhs: str) -> Equation:
        """Decay and diffusion, each as large as the left side: their noise spares no row."""
        variables = self.space.variables
        name, (*_, time_order) = Equation(lhs, (), variables).left_side
        field = field_atom(variables, variables.fields.index(name))
        atoms = [field, *(field.differentiated(axis, 2) for axis in range(len(variables.space)))]
        terms, vectors = self.usable(list(map(single, atoms)))
        # With the wave equation's sign, the noise of u_tt - u_xx would vanish on travelling waves.
        signs = np.array([-1 if term == single(field) else 1 for term in terms])
        sizes = np.linalg.norm(self.target) / np.linalg.norm(vectors, axis=1)
        return self.equation(lhs, terms, signs * sizes * (1 if time_order == 1 else -1))


def plausible_chi_square(n_rows: float) -> float:
    return n_rows + _DEVIATIONS * math.sqrt(2 * n_rows)


@lru_cache(maxsize=2**12)
def _price(term: Monomial) -> float:
    """A function such as sin(u) also holds a scale, which happens to be 1."""
    return PER_PRICE * penalty(term) + NUMBER_PRICE * sum(atom.kind == OPAQUE for atom, _ in term)


def _alternating(windows: Floats, _: Floats) -> Floats:
    return np.asarray(windows * (-1) ** np.arange(windows.shape[-1]))


def _whitening(covariance: Floats) -> Floats:
    """(windows, rows). Windows that hold no data get no row."""
    variances = covariance.diagonal()
    used = variances > _EMPTY_WINDOW * np.quantile(variances, 0.75)
    jitter = _EMPTY_WINDOW * np.diag(variances[used])
    factor = np.linalg.cholesky(covariance[np.ix_(used, used)] + jitter)
    return np.asarray(solve_triangular(factor, np.eye(len(used))[used], lower=True).T)
