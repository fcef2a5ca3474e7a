"""A discovered equation in tidy form: expanded, like terms merged, as text, LaTeX and SymPy."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray

from ..library import Variables
from ..program import Program
from .jet import Jet
from .printing import TextPrinter, latex_name, number_text, rounded

# Like terms that cancel to this share of their size leave only rounding.
_CANCELLED = 1e-9
# Multiplying out nested powers of sums grows exponentially; past this a term stays factored.
_MOST_EXPANDED_TERMS = 200


@dataclass(frozen=True)
class Equation:
    """`lhs` = the sum of `parts`, each a coefficient and a program."""

    lhs: str
    parts: tuple[tuple[float, Program], ...]
    variables: Variables

    @property
    def form(self) -> str:
        return "EVOLUTION" if self.variables.axes else "REGRESSION"

    @cached_property
    def terms(self) -> dict[sympy.Expr, float]:
        """The tidy terms and their coefficients: highest derivative first, then lowest degree."""
        jet = self._jet
        shares = defaultdict(list)
        for coefficient, program in self.parts:
            for summand in sympy.Add.make_args(_expanded(jet.expression(program))):
                factor, term = _split(_with_monic_divisors(summand))
                shares[term].append(coefficient * float(factor))

        def rank(term: sympy.Expr) -> tuple[Any, ...]:
            order = max((jet.order(symbol.name) for symbol in term.free_symbols), default=-1)
            return -order, sympy.count_ops(term), str(term)

        return {
            term: sum(shares[term])
            for term in sorted(shares, key=rank)
            if abs(sum(shares[term])) > _CANCELLED * sum(map(abs, shares[term]))
        }

    def to_sympy(self) -> sympy.Expr:
        """The right side, in plain symbols such as u, u_x, u_xy and x."""
        return sympy.Add(*(sympy.Float(weight) * term for term, weight in self.terms.items()))

    def symbols(self) -> dict[str, Program]:
        """For each symbol in `terms`, the program that computes it."""
        return {name: self._jet.program(name) for name in self._symbol_names}

    @cached_property
    def _symbol_names(self) -> list[str]:
        return sorted({symbol.name for term in self.terms for symbol in term.free_symbols})

    def evaluate_terms(self, values: Mapping[str, NDArray[Any]]) -> list[NDArray[np.float64]]:
        """Each of `terms` times its coefficient, given an array for each of `symbols()`."""
        shape = np.broadcast_shapes(*(np.shape(array) for array in values.values()))
        # SymPy stacks the conditions of a Piecewise, so they need one shape.
        arrays = [np.broadcast_to(values[name], shape) for name in self._symbol_names]
        with np.errstate(all="ignore"):
            columns = zip(self.terms.values(), self._compiled(*arrays), strict=True)
            return [np.broadcast_to(weight * np.asarray(c, float), shape) for weight, c in columns]

    def evaluate(self, values: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
        return np.asarray(sum(self.evaluate_terms(values), 0 * next(iter(values.values()), 0.0)))

    @cached_property
    def _compiled(self) -> Callable[..., list[Any]]:
        # Dummies keep the user's names out of the code that SymPy generates.
        dummies = {sympy.Symbol(name): sympy.Dummy() for name in self._symbol_names}
        terms = [term.xreplace(dummies) for term in self.terms]
        spikes = {"DiracDelta": lambda *_: 0.0}  # from the second derivative of abs
        return sympy.lambdify(list(dummies.values()), terms, [spikes, "numpy"])

    @cached_property
    def _jet(self) -> Jet:
        return Jet(self.variables)

    @staticmethod
    def term_text(term: sympy.Expr) -> str:
        return TextPrinter().doprint(term)

    @staticmethod
    def term_latex(term: sympy.Expr) -> str:
        names = {symbol: latex_name(symbol.name) for symbol in term.free_symbols}
        return str(sympy.latex(rounded(term), symbol_names=names))

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def to_latex(self) -> str:
        def number(value: float) -> str:
            mantissa, _, exponent = number_text(value).partition("e")
            return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa

        return latex_name(self.lhs) + " = " + self._right_side(number, self.term_latex, r"\,")

    def __str__(self) -> str:
        return f"{self.lhs} = {self._right_side(number_text, self.term_text, ' ')}"

    def __repr__(self) -> str:
        return str(self)

    def _right_side(
        self, number: Callable[[float], str], show: Callable[[sympy.Expr], str], gap: str
    ) -> str:
        text = ""
        for term, weight in self.terms.items():
            sign = (" - " if weight < 0 else " + ") if text else "-" * (weight < 0)
            shown = "" if term == 1 else gap + show(term)
            text += sign + number(abs(weight)) + shown.replace(" 1/", "/", shown.startswith(" 1/"))
        return text or "0"


def _split(product: sympy.Expr) -> tuple[sympy.Expr, sympy.Expr]:
    """The constant factor, and the rest."""
    return product.as_independent(*product.free_symbols, as_Add=False)


def _with_monic_divisors(product: sympy.Expr) -> sympy.Expr:
    """-6/(-2 a - 1) as 3/(a + 0.5), so that one formula has one spelling."""

    def monic(power: sympy.Pow) -> sympy.Expr:
        summands = sorted(map(_split, power.base.args), key=lambda s: (s[1] == 1, str(s[1])))
        (lead, first), *others = summands
        base = first + sympy.Add(*(factor / lead * rest for factor, rest in others))
        return lead**power.exp * base**power.exp

    def is_divisor(node: sympy.Expr) -> bool:
        return bool(node.is_Pow and node.base.is_Add and node.exp.is_Integer and node.exp < 0)

    return sympy.Mul(*(monic(f) if is_divisor(f) else f for f in sympy.Mul.make_args(product)))


def _expanded(expression: sympy.Expr) -> sympy.Expr:
    def size(node: sympy.Expr) -> float:
        sizes = [min(size(argument), _MOST_EXPANDED_TERMS) for argument in node.args]
        if node.is_Pow and node.exp.is_Integer:
            return float(sympy.binomial(sizes[0] + abs(node.exp) - 1, abs(node.exp)))
        return float(sum(sizes) if node.is_Add else sympy.prod(sizes))

    if size(expression) >= _MOST_EXPANDED_TERMS:
        return expression
    return sympy.expand(expression, power_exp=False, log=False)
