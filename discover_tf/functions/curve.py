"""A function that is known by its graph: a Chebyshev series in one argument."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import Polynomial, chebyshev
from numpy.typing import ArrayLike

from ..runtime.arrays import Floats

# Clipping stops short of the ends by this share, so that rounding cannot take |s| beyond 1.
_MARGIN = 1e-12


@dataclass(frozen=True)
class Basis:
    """T_k(s), where s runs from -1 to 1 as the argument z runs from `low` to `high`.

    s is linear in z or, given a `width`, in atan(z / width). That crowds the nodes near zero, where
    functions of a field bend most.
    """

    low: float
    high: float
    width: float = 0.0

    def scaled(self, z: ArrayLike) -> Floats:
        centre, radius = self._span
        return np.asarray((self._mapped(z) - centre) / radius)

    def values(self, z: ArrayLike, size: int) -> Floats:
        """(points, size). Beyond the range, each keeps its value at the end."""
        return chebyshev.chebvander(self.scaled(z).clip(-1, 1), size - 1)

    def nodes(self, size: int) -> Floats:
        centre, radius = self._span
        mapped = centre + radius * chebyshev.chebpts1(size)
        return np.asarray(self.width * np.tan(mapped) if self.width else mapped)

    def element(self, k: int, argument: Sequence[str]) -> list[str]:
        """The tokens of T_k = cos(k (pi/2 - asin s)), for the kernels."""
        centre, radius = self._span
        mapped = ["atan", "div", *argument, repr(self.width)] if self.width else argument
        scaled = ["div", "sub", *mapped, repr(centre), repr(radius)]
        return ["cos", "mul", repr(float(k)), "sub", repr(math.pi / 2), "asin", *scaled]

    def clipped(self, argument: Sequence[str]) -> list[str]:
        """The tokens of z held within the range: (|z - low| - |z - high| + low + high) / 2."""
        margin = _MARGIN * max(abs(self.low), abs(self.high))
        low, high = float(self.low + margin), float(self.high - margin)
        above, below = (["abs", "sub", *argument, repr(end)] for end in (low, high))
        return ["mul", "0.5", "add", "sub", *above, *below, repr(low + high)]

    def series(self, coefficients: ArrayLike, order: int = 0) -> Callable[[ArrayLike], Floats]:
        """The sum of c_k T_k as a function of z, or its derivative, which is 0 beyond the range.

        With y = z / width, the n-th derivative is the sum over j of P^(j)(s) A_j(y) / (1 + y^2)^n,
        where P is the series in s. The chain rule gives the polynomials A_j.
        """
        width, radius = self.width or 1.0, self._span[1]
        bend, zero = Polynomial([1, 0, 1] if self.width else [1]), Polynomial([0])
        factors = [Polynomial([1])]
        for n in range(order):
            factors = [
                (same.deriv() * bend - n * bend.deriv() * same + lower / radius) / width
                for same, lower in zip([*factors, zero], [zero, *factors], strict=True)
            ]
        summands = [
            (chebyshev.chebder(np.asarray(coefficients, float), j), factor)
            for j, factor in enumerate(factors)
            if factor.coef.any()
        ]

        def evaluate(z: ArrayLike) -> Floats:
            inside = np.clip(z, self.low, self.high)
            s, y = self.scaled(inside), inside / width
            total = sum(chebyshev.chebval(s, series) * factor(y) for series, factor in summands)
            return np.asarray(total * (inside == z) / bend(y) ** order if order else total)

        return evaluate

    def _mapped(self, z: ArrayLike) -> Floats:
        return np.asarray(np.arctan(np.divide(z, self.width)) if self.width else z, float)

    @property
    def _span(self) -> tuple[float, float]:
        low, high = self._mapped([self.low, self.high]).tolist()
        return (high + low) / 2, (high - low) / 2


@dataclass(frozen=True)
class Curve:
    name: str
    argument: str  # as equations print it: u, u_x, x
    basis: Basis
    coefficients: tuple[float, ...]
    covariance: tuple[tuple[float, ...], ...]  # of the coefficients
