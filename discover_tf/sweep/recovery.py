"""Judging an equation against a known one, however each is written."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import sympy

from ..equation import Equation
from ..equation.term_text import read_sum
from ..errors import DiscoverError
from ..library import Variables

Terms = Mapping[sympy.Expr, float]

_INNER_TOLERANCE = 0.1  # sin(2.01 x) is the term sin(2 x), and sin(3 x) is not
_CONSTANT = "~"  # sorts last, so that a divisor is scaled as equations print it


class _Term(NamedTuple):
    shape: str  # without its numbers, whole exponents aside
    inner: tuple[float, ...]
    coefficient: float


def known_terms(right_side: str, variables: Variables) -> dict[sympy.Expr, float]:
    equation = Equation("", ((1.0, read_sum(right_side, variables)),), variables)
    try:
        if all(map(math.isfinite, equation.terms.values())):
            _normal_form(equation.terms)
            return equation.terms
    except (TypeError, ArithmeticError):
        pass
    raise DiscoverError(f"the numbers in {right_side.strip()!r} must be real and finite")


def coefficient_error(found: Terms, known: Terms) -> float | None:
    """The largest relative error of a number in `found`, or None unless it has the known terms."""
    if len(found) != len(known) or _symbols(found) != _symbols(known):
        return None
    try:
        pairs = list(zip(_normal_form(found), _normal_form(known), strict=True))
    except (TypeError, ArithmeticError):  # a guard let a term such as sqrt(-2) through
        return None
    if any(ours.shape != theirs.shape for ours, theirs in pairs):
        return None
    inner = [abs(a / b - 1) for s, t in pairs for a, b in zip(s.inner, t.inner, strict=True)]
    if max(inner, default=0) > _INNER_TOLERANCE:
        return None
    return max([0.0, *inner, *(abs(s.coefficient / t.coefficient - 1) for s, t in pairs)])


def _symbols(terms: Terms) -> set[sympy.Symbol]:
    return {symbol for term in terms for symbol in term.free_symbols}


def _normal_form(terms: Terms) -> list[_Term]:
    return sorted(_term(sympy.together(term), weight) for term, weight in terms.items())


def _term(product: sympy.Expr, coefficient: float) -> _Term:
    factors: list[tuple[str, list[float]]] = []
    for factor in sympy.Mul.make_args(product):
        base, exponent = factor.args if factor.is_Pow else (factor, sympy.S.One)
        if factor.is_number:
            coefficient *= float(factor)
        elif base.is_Symbol and exponent.is_number and not exponent.is_Integer:
            factors.append((f"{base}^{_CONSTANT}", [float(exponent)]))
        elif base.is_Symbol or (base.is_Function and len(base.args) > 1):  # such as Max(0, u)
            factors.append((f"{base}^{exponent}", []))
        else:
            name, argument = (base.func.__name__, base.args[0]) if base.is_Function else ("", base)
            parts = sorted(_term(each, 1.0) for each in sympy.Add.make_args(argument))
            scale = 1.0 if name else parts[0].coefficient  # 1/(2 a + 1) is 0.5/(a + 0.5)
            scale = scale if exponent.is_Integer else abs(scale)
            coefficient *= scale ** float(exponent)
            numbers = [n for part in parts for n in (part.coefficient / scale, *part.inner)]
            factors.append((f"{name}({'+'.join(p.shape for p in parts)})^{exponent}", numbers))
    factors.sort()
    inner = tuple(number for _, numbers in factors for number in numbers)
    return _Term("*".join(shape for shape, _ in factors) or _CONSTANT, inner, coefficient)
