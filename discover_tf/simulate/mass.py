"""Solving an equation such as u_t = f + c u_xxt for its left side: (1 - c d_xx) u_t = f."""

from collections.abc import Mapping, Sequence

import numpy as np
import sympy
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from ..equation import Equation
from ..runtime.arrays import Floats


def is_linear(equation: Equation, names: Sequence[str]) -> bool:
    """In these symbols together."""
    symbols = list(map(sympy.Symbol, names))
    return not any(term.diff(each).has(*symbols) for term in equation.terms for each in symbols)


class MassMatrix:
    def __init__(
        self, equation: Equation, matrices: Mapping[str, sparse.csr_array], free: NDArray[np.bool_]
    ) -> None:
        """`matrices` take the left side on a whole slice to each mixed derivative at `free`."""
        self._equation, self._size = equation, int(free.sum())
        self._inner = [each[:, np.flatnonzero(free)] for each in matrices.values()]
        self._outer = {name: each[:, np.flatnonzero(~free)] for name, each in matrices.items()}
        self._holds = np.array(
            [[term.has(sympy.Symbol(name)) for term in equation.terms] for name in matrices]
        )
        self._factorised: tuple[Floats, SuperLU] | None = None

    def solve(self, values: Mapping[str, Floats], at_edges: Floats) -> Floats:
        """The left side at the free points, given the other symbols there and its own edges."""
        ones = dict.fromkeys(self._outer, np.ones(self._size))
        terms = np.array(self._equation.evaluate_terms({**values, **ones}))
        slopes = self._holds @ terms
        known = terms[~self._holds.any(axis=0)].sum(axis=0)
        for slope, outer in zip(slopes, self._outer.values(), strict=True):
            known += slope * (outer @ at_edges)
        try:
            return np.asarray(self._factors(slopes).solve(known))
        except RuntimeError:  # singular, or not finite
            return np.full(self._size, np.nan)

    def _factors(self, slopes: Floats) -> SuperLU:
        """Constant coefficients are factorised once."""
        if not (self._factorised and np.array_equal(slopes, self._factorised[0])):
            mass = sparse.eye_array(self._size)
            for slope, inner in zip(slopes, self._inner, strict=True):
                mass = mass - sparse.diags_array(slope) @ inner
            self._factorised = slopes, splu(sparse.csc_array(mass))
        return self._factorised[1]
