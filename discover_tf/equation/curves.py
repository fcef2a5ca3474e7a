"""Curves in SymPy, where each is an undefined function of one symbol."""

from typing import NamedTuple

import sympy
from sympy.core.function import AppliedUndef

from ..errors import DiscoverError


class CurveUse(NamedTuple):
    name: str
    order: int  # of the derivative
    argument: sympy.Symbol


def applied(name: str, argument: sympy.Expr) -> sympy.Expr:
    if not argument.is_Symbol:
        raise DiscoverError(f"the curve {name} takes one symbol, such as u or u_x, not {argument}")
    return sympy.Function(name)(argument)


def curve_uses(expression: sympy.Expr) -> dict[sympy.Expr, CurveUse]:
    """By node, such as D(u) or Derivative(D(u), u)."""
    uses = {call: CurveUse(call.name, 0, call.args[0]) for call in expression.atoms(AppliedUndef)}
    return uses | {
        node: uses[node.expr]._replace(order=int(node.derivative_count))
        for node in expression.atoms(sympy.Derivative)
        if node.expr in uses
    }
