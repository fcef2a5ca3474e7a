"""An operator's formulas in SymPy."""

import operator
from collections.abc import Callable
from typing import Any

import sympy

from .formula import fold

_LARGEST_EXACT = 2**53
_HIGHEST_EXACT_POWER = 40


def _power(base: sympy.Expr, exponent: sympy.Expr) -> sympy.Expr:
    """Long exact numbers turn into floats, or nested powers would fill the memory."""
    factor, rest = base.as_coeff_Mul()
    if factor.is_Rational and max(abs(factor.p), factor.q) > _LARGEST_EXACT:
        base = sympy.Float(factor) * rest
    if exponent.is_number and abs(exponent) > _HIGHEST_EXACT_POWER:
        exponent = sympy.Float(float(exponent))
    return base**exponent


# SymPy can differentiate these, and numba can compile them and their derivatives.
FUNCTIONS = (
    *("exp", "log", "sqrt", "sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc"),
    *("Abs", "sign", "Max", "Min", "Heaviside", "Piecewise"),
)
_CALLS: dict[str, Callable[..., Any]] = {
    **{name: getattr(sympy, name) for name in (*FUNCTIONS, "Tuple")},
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "neg", "abs")},
    **{name: getattr(operator, name) for name in ("lt", "le", "gt", "ge", "and_", "or_")},
    "div": operator.truediv,
    "pow": _power,
    "power": _power,
    "where": lambda condition, usual, other: sympy.Piecewise((usual, condition), (other, True)),
}
OPERANDS = sympy.symbols("a b", real=True)


def expression(form: str, *operands: sympy.Expr) -> sympy.Expr:
    """`form` of these operands. A name that it may not use raises KeyError."""
    names = {"pi": sympy.pi, "E": sympy.E, **dict(zip("abf", operands, strict=False))}
    return fold(
        form,
        lambda leaf: names[leaf] if isinstance(leaf, str) else sympy.S(leaf),
        lambda name, arguments: _CALLS[name](*arguments),
    )
