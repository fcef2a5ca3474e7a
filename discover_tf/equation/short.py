"""An equation's parts as they are written, with derivatives of formulas not carried out."""

import math
from collections import defaultdict
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import sympy

from ..functions import Op, Token
from ..library import Variables
from ..program import Program
from .jet import Jet
from .printing import latex_name

_LARGEST_DENOMINATOR, _LARGEST_NUMERATOR = 12, 100  # of a simple multiple of pi
_ROUNDING = 1e-14


def short_terms(
    parts: Iterable[tuple[float, Program]], variables: Variables
) -> dict[sympy.Expr, float]:
    """Terms and their coefficients, only for printing."""
    jet, terms = _ShortJet(variables), defaultdict[sympy.Expr, float](float)
    for weight, program in parts:
        written = jet.expression(program)
        last = {s: _LastFactor(s.name) for s in written.free_symbols if jet.order(s.name)}
        for summand in written.xreplace(last).as_ordered_terms():
            factor, term = summand.as_coeff_Mul()
            value = weight * float(factor)
            if multiple := _multiple_of_pi(abs(value)):
                terms[multiple * term] += math.copysign(1, value)
            else:
                terms[term] += value
    return {term: weight for term, weight in terms.items() if weight}


def _multiple_of_pi(value: float) -> sympy.Expr | None:
    if not 0 < abs(value) < _LARGEST_NUMERATOR * math.pi:
        return None
    ratio = Fraction(value / math.pi).limit_denominator(_LARGEST_DENOMINATOR)
    is_simple = abs(ratio.numerator) <= _LARGEST_NUMERATOR
    is_exact = math.isclose(ratio * math.pi, value, rel_tol=_ROUNDING)
    return sympy.Rational(ratio) * sympy.pi if is_simple and is_exact else None


class _ShortJet(Jet):
    def _differentiate(self, expression: sympy.Expr, axis: int, times: int) -> sympy.Expr:
        factor, rest = expression.as_coeff_Mul()
        if rest.is_Atom:
            return super()._differentiate(expression, axis, times)
        suffix = self._variables.axes[axis] * times
        if isinstance(rest, _Differentiated):
            rest, suffix = rest.args[0], rest.args[1].name + suffix
        return factor * _Differentiated(rest, sympy.Symbol(suffix))

    def _apply(self, token: Token, children: list[sympy.Expr]) -> sympy.Expr:
        multiple = _multiple_of_pi(token.value) if token.op == Op.NUMBER else None
        return multiple or super()._apply(token, children)


class _Differentiated(sympy.Expr):  # type: ignore[misc]
    """A formula and a suffix, as in (u^2)_xx."""

    is_commutative = True

    def _sympystr(self, printer: Any) -> str:
        return "({})_{}".format(*map(printer._print, self.args))

    def _latex(self, printer: Any) -> str:
        formula, suffix = self.args
        subscript = suffix.name if suffix.name.isalnum() else latex_name(suffix.name)
        return rf"\left({printer._print(formula)}\right)_{{{subscript}}}"


class _LastFactor(sympy.Symbol):  # type: ignore[misc]
    """A derivative, which ends a product: exp(u) u_x."""

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, cls.__name__
