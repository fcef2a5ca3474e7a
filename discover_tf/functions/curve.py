"""A function that is known by its graph: a Chebyshev series in one argument."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from ..runtime.arrays import Floats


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
