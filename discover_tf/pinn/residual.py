"""An equation as the tables that the loss takes."""

import math

import numpy as np
import sympy

from ..equation import Equation
from ..loss import Residual, Table, row_symbol
from ..task.pde.chain_rule import Source
from . import taylor
from .network import Scaled

_TERM_BLOCK, _FACTOR_BLOCK = 8, 4  # tables are padded to multiples of these


def tabulate(equation: Equation, lhs: Source, size: float, net: Scaled) -> tuple[Residual, Table]:
    """The residual of `equation`, as a share of `size`."""
    fields, axes = equation.variables.fields, equation.variables.axes
    used = {name: (fields.index(f), orders) for name, (f, orders) in equation.derivatives().items()}
    orders = taylor.closure(each for _, each in (lhs, *used.values()))
    sources = [(field, each) for each in orders for field in range(len(fields))]
    rows: list[Source | str] = [*sources, *axes]
    renamed = {
        sympy.Symbol(name): row_symbol(rows.index(used.get(name, name)))
        for name in equation.symbols()
    }
    terms = [row_symbol(rows.index(lhs)), *(term.xreplace(renamed) for term in equation.terms)]
    products = [_factors(term) for term in terms]

    plain = [*map(row_symbol, range(len(rows))), sympy.S.One]
    others = sorted({factor for each in products for factor in each} - set(plain), key=str)
    n_terms = _TERM_BLOCK * math.ceil(len(terms) / _TERM_BLOCK)
    depth = _FACTOR_BLOCK * math.ceil(max(map(len, products)) / _FACTOR_BLOCK)
    picked = np.full((depth, n_terms), len(rows))
    for at, factors in enumerate(products):
        picked[: len(factors), at] = [[*plain, *others].index(factor) for factor in factors]
    coefficients = np.zeros((1, n_terms))
    coefficients[0, : len(terms)] = np.array([-1, *equation.terms.values()]) / size
    mean, spread = map(np.vstack, zip(net.conversion(sources), net.inputs, strict=True))
    table = Table(mean, spread, np.eye(len(plain) + len(others))[picked], coefficients)
    return Residual(orders, tuple(others)), table


def _factors(term: sympy.Expr) -> list[sympy.Expr]:
    found = []
    for factor in sympy.Mul.make_args(term):
        base, power = factor.as_base_exp()
        found += [base] * int(power) if power.is_Integer and power > 0 else [factor]
    return found
