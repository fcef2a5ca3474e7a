"""Checking an operator of the user's, since its function is scored and its form is printed."""

import math
from itertools import product

import numpy as np
import sympy

from ..errors import DiscoverError, unknown
from . import OPERATORS, symbolic
from .table import Operator

_LONGEST_FORM = 400
_TRIAL_VALUES = (0.013, 0.21, 0.67, 1.3, 2.9, 7.1, 43.0)
_TOLERANCE = 1e-6


def form_of(row: Operator) -> sympy.Expr:
    try:
        if len(row.form) > _LONGEST_FORM:
            raise ValueError(f"it has over {_LONGEST_FORM} characters")
        form = symbolic.expression(row.form, *symbolic.OPERANDS)
        if not isinstance(form, sympy.Expr) or symbolic.OPERANDS[0] not in form.free_symbols:
            raise ValueError("it must be a number that depends on a")
    except KeyError as error:
        names = (*symbolic.FUNCTIONS, "a", "b", "pi", "E")
        raise unknown(f"name in the form of {row.name}:", error.args[0], names) from None
    except (SyntaxError, ValueError, TypeError, AttributeError, ArithmeticError) as error:
        raise DiscoverError(
            f"cannot read the form of {row.name}: {error}; write it like 'a**2 / (1 + exp(-b))'"
        ) from None
    return form


def slopes_of(row: Operator) -> list[sympy.Expr]:
    """By each operand. A jump's spike is left out."""
    slopes = map(form_of(row).diff, symbolic.OPERANDS[: row.arity])
    return [slope.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero) for slope in slopes]


def check(row: Operator) -> None:
    if not (isinstance(row.name, str) and row.name.isidentifier()) or row.name in OPERATORS:
        raise DiscoverError(f"an operator needs a new one-word name, not {row.name!r}")
    if not isinstance(row.weight, int) or row != Operator(row.name, row.form, weight=row.weight):
        raise DiscoverError(f"give {row.name} only a name, a form, a function and a whole weight")
    form = form_of(row)
    if row.function is None:
        return
    exact = sympy.lambdify(symbolic.OPERANDS[: row.arity], form, "sympy")
    values, n_agreed = [sign * size for size in _TRIAL_VALUES for sign in (1, -1)], 0
    for operands in product(values, repeat=row.arity):
        try:
            with np.errstate(all="ignore"):
                found = float(row.function(*operands))
        except Exception:  # outside its domain
            continue
        if math.isfinite(found):
            expected = sympy.N(exact(*map(sympy.Float, operands)))
            if not (expected.is_real and abs(found - expected) <= _TOLERANCE * abs(found) + 1e-12):
                raise DiscoverError(
                    f"at {', '.join(map(str, operands))} the function of {row.name} gives "
                    f"{found:.8g}, but its form gives {expected.n(8)}"
                )
            n_agreed += 1
    if not n_agreed:
        raise DiscoverError(
            f"the function of {row.name} must take {row.arity} float(s) and give one"
        )
