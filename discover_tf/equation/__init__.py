"""A discovered equation in tidy form: expanded, like terms merged, as text, LaTeX and SymPy."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
import sympy
from numpy.typing import NDArray

from ..functions.curve import Curve
from ..library import Derivative, Variables
from ..program import Program
from . import printing
from .curves import curve_uses
from .jet import Jet
from .short import short_terms
from .tidy import factored_summands, simplified, summands

# Like terms that cancel to this share of their size leave only rounding.
_CANCELLED = 1e-9
_TRIAL_POINTS = 1000
_BEYOND_NUMPY = {
    "DiracDelta": lambda *_: 0.0,  # from the second derivative of abs
    "erf": lambda a: scipy.special.erf(a),  # SciPy loads it on first use
    "erfc": lambda a: scipy.special.erfc(a),
}


@dataclass(frozen=True)
class Equation:
    """`lhs` = the sum of `parts`, each a coefficient and a program."""

    lhs: str
    parts: tuple[tuple[float, Program], ...]
    variables: Variables
    is_factored: bool = False  # sums inside functions, powers and divisors stay as they are written

    @property
    def form(self) -> str:
        return "EVOLUTION" if self.variables.axes else "REGRESSION"

    @property
    def curves(self) -> dict[str, Curve]:
        """Those that the parts use, by name."""
        used = {token.name for _, program in self.parts for token in program.tokens if token.curve}
        return {curve.name: curve for curve in self.variables.curves if curve.name in used}

    def __reduce__(self) -> tuple[Any, ...]:
        """Without the cached properties, one of which is generated code."""
        return type(self), (self.lhs, self.parts, self.variables, self.is_factored)

    @cached_property
    def terms(self) -> dict[sympy.Expr, float]:
        """The tidy terms and their coefficients: highest derivative first, then lowest degree."""
        if self.is_factored:
            return self.unsimplified_terms
        return self._merged((w, *simplified(term)) for term, w in self.unsimplified_terms.items())

    @cached_property
    def unsimplified_terms(self) -> dict[sympy.Expr, float]:
        """Multiplied out and merged, in the same order."""
        split = factored_summands if self.is_factored else summands
        return self._merged(
            (coefficient, *summand)
            for coefficient, program in self.parts
            for summand in split(self._jet.expression(program))
        )

    def _merged(
        self, products: Iterable[tuple[float, float, sympy.Expr]]
    ) -> dict[sympy.Expr, float]:
        shares = defaultdict(list)
        for coefficient, factor, term in products:
            shares[term].append(coefficient * factor)

        def rank(term: sympy.Expr) -> tuple[Any, ...]:
            order = max((self._jet.order(symbol.name) for symbol in term.free_symbols), default=-1)
            return -order, sympy.count_ops(term), str(term)

        return {
            term: sum(shares[term])
            for term in sorted(shares, key=rank)
            if abs(sum(shares[term])) > _CANCELLED * sum(map(abs, shares[term]))
        }

    def has_the_form_of(self, other: "Equation") -> bool:
        """Whether other coefficients would turn either into the other, by any identity.

        Each symbol gets random values of its own, so that no data set's accidents count.
        """
        if not (self.terms and other.terms):
            return self.terms == other.terms
        names, rng = sorted({*self._symbol_names, *other._symbol_names}), np.random.default_rng(0)
        values = {name: rng.uniform(-1, 2, _TRIAL_POINTS) for name in names or [""]}
        both = np.array([*self.evaluate_terms(values), *other.evaluate_terms(values)])
        both = both[:, np.isfinite(both).all(axis=0)]
        if both.shape[1] < len(both):
            return self.terms.keys() == other.terms.keys()
        return len({_rank(each) for each in (both, *np.split(both, [len(self.terms)]))}) == 1

    def to_sympy(self) -> sympy.Expr:
        """The right side, in plain symbols such as u, u_x, u_xy and x.

        A curve is an undefined function.
        """
        return sympy.Add(*(sympy.Float(weight) * term for term, weight in self.terms.items()))

    def symbols(self) -> dict[str, Program]:
        """For each symbol in `terms`, the program that computes it."""
        return {name: self._jet.program(name) for name in self._symbol_names}

    def derivatives(self) -> dict[str, Derivative]:
        """The symbols that are fields or their derivatives. The others are coordinates."""
        names = self._symbol_names
        return {s.name: each for s, each in self._jet.orders.items() if s.name in names}

    @property
    def left_side(self) -> Derivative:
        """Of a PDE."""
        *space, time = self.variables.axes
        return next(
            Derivative(field, (*[0] * len(space), order))
            for field in self.variables.fields
            for order in (1, 2)
            if self.lhs == f"{field}_{time * order}"
        )

    @property
    def is_steady(self) -> bool:
        """Of a PDE."""
        return self.variables.is_steady(self.left_side.orders[-1])

    @cached_property
    def _symbol_names(self) -> list[str]:
        return sorted({symbol.name for term in self.terms for symbol in term.free_symbols})

    def evaluate_terms(self, values: Mapping[str, NDArray[Any]]) -> list[NDArray[np.float64]]:
        """Each of `terms` times its coefficient, given an array for each of `symbols()`."""
        shape = np.broadcast_shapes(*(np.shape(array) for array in values.values()))
        # SymPy stacks the conditions of a Piecewise, so they need one shape.
        arrays = {name: np.broadcast_to(values[name], shape) for name in self._symbol_names}
        with np.errstate(all="ignore"):
            columns = zip(self.terms.values(), self._compiled(arrays), strict=True)
            return [np.broadcast_to(weight * np.asarray(c, float), shape) for weight, c in columns]

    def evaluate(self, values: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
        return np.asarray(sum(self.evaluate_terms(values), 0 * next(iter(values.values()), 0.0)))

    @cached_property
    def _compiled(self) -> Callable[[Mapping[str, NDArray[Any]]], list[Any]]:
        uses = {node: use for term in self.terms for node, use in curve_uses(term).items()}
        # Dummies keep the user's names out of the code that SymPy generates.
        dummies = {node: sympy.Dummy() for node in (*map(sympy.Symbol, self._symbol_names), *uses)}
        terms = [term.xreplace(dummies) for term in self.terms]
        compiled = sympy.lambdify(list(dummies.values()), terms, [_BEYOND_NUMPY, "numpy"])
        curves = self.curves
        series = [
            (curves[name].basis.series(curves[name].coefficients, order), argument.name)
            for name, order, argument in uses.values()
        ]

        def columns(arrays: Mapping[str, NDArray[Any]]) -> Any:
            return compiled(*arrays.values(), *(at(arrays[name]) for at, name in series))

        return columns

    @cached_property
    def _jet(self) -> Jet:
        return Jet(self.variables)

    term_text = staticmethod(printing.term_text)
    term_latex = staticmethod(printing.term_latex)

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def to_latex(self, *, short: bool = False) -> str:
        terms = self._short_terms if short else self.terms
        return f"{printing.latex_name(self.lhs)} = {printing.sum_latex(terms)}"

    def short_form(self) -> str:
        """With derivatives of formulas not carried out, as in `u_t = 0.15 (exp(u) u_x)_x`."""
        return f"{self.lhs} = {printing.sum_text(self._short_terms)}"

    def part_text(self, index: int) -> str:
        """One of `parts` in short form, without its coefficient."""
        return printing.sum_text(short_terms([(1.0, self.parts[index][1])], self.variables))

    @property
    def has_shorter_form(self) -> bool:
        # Signs do not count, or another order of the same terms would.
        short, expanded = (re.sub("[-+ ]", "", text) for text in (self.short_form(), str(self)))
        return len(short) < len(expanded)

    @cached_property
    def _short_terms(self) -> dict[sympy.Expr, float]:
        return short_terms(self.parts, self.variables)

    def __str__(self) -> str:
        return f"{self.lhs} = {printing.sum_text(self.terms)}"

    def __repr__(self) -> str:
        return str(self)


def _rank(columns: NDArray[np.float64]) -> int:
    lengths = np.linalg.norm(columns, axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(columns / np.where(lengths, lengths, 1), _CANCELLED))
