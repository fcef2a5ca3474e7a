"""The PINN mode's loss: the misfit to the data, and the residual of an equation.

An equation is a table of numbers, not code. Two equations share a compiled program if they need
the same derivatives and the same factors other than powers, such as sin(u).
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import sympy

from .equation import Equation
from .functions import Op
from .pinn import taylor
from .pinn.network import Scaled
from .pinn.taylor import Jet, Orders
from .program import Program
from .task.pde.chain_rule import Source
from .tf_runtime import tf

_TERM_BLOCK, _FACTOR_BLOCK = 8, 4  # tables are padded to multiples of these

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    sympy.Add: lambda *parts: reduce(operator.add, parts),
    sympy.Mul: lambda *parts: reduce(operator.mul, parts),
    sympy.Pow: tf.pow,
    sympy.Abs: tf.abs,
    sympy.re: tf.identity,
    sympy.im: tf.zeros_like,
    sympy.DiracDelta: lambda a, *_: tf.zeros_like(a),
    **{
        getattr(sympy, name): getattr(tf, name)
        for name in ("sign", "exp", "sin", "cos", "tan", "tanh")
    },
    sympy.log: tf.math.log,
}


class Table(NamedTuple):
    """Rows are each field at each order, the coordinates, and then 1 and the other factors."""

    mean: Any  # (rows before the 1, 1): with `spread`, from the network's units to the data's
    spread: Any
    picks: Any  # (factors, terms, rows), one-hot
    coefficients: Any  # (1, terms), the left side among them, over the left side's size


@dataclass(frozen=True)
class Residual:
    """What of an equation is compiled."""

    orders: tuple[Orders, ...]
    others: tuple[sympy.Expr, ...]  # factors that are not a row, in terms of `_row` symbols

    def loss(self, jet: Jet, points: Any, weights: Any, table: Table) -> tuple[Any, Jet]:
        """The weighted sum of squares, and its gradient by `jet`."""
        with tf.GradientTape() as tape:
            tape.watch(jet)
            standard = tf.concat([*(jet[each] for each in self.orders), points], 0)
            # Doubles, since these are in the data's own units.
            rows = table.mean + table.spread * tf.cast(standard, tf.float64)
            named = {_row(at): rows[at : at + 1] for at in range(rows.shape[0])}
            others = [_evaluate(factor, named) for factor in self.others]
            rows = tf.concat([rows, tf.ones_like(rows[:1]), *others], 0)
            terms = reduce(operator.mul, [pick @ rows for pick in tf.unstack(table.picks)])
            residual = tf.cast(table.coefficients @ terms, tf.float32)
            loss = tf.reduce_sum(weights * residual * residual)
        return loss, tape.gradient(loss, jet)


def misfit(jet: Jet, values: Any, weights: Any) -> tuple[Any, Jet]:
    """Sums of squares under `weights[0]` and `weights[1]`, and the first one's gradient."""
    ((zero, outputs),) = jet.items()
    errors = outputs - values
    return tf.reduce_sum(weights * errors * errors, axis=(1, 2)), {zero: 2 * weights[0] * errors}


def tabulate(equation: Equation, lhs: Source, size: float, net: Scaled) -> tuple[Residual, Table]:
    """The residual of `equation`, as a share of `size`."""
    n_axes, n_fields = len(equation.variables.axes), len(equation.variables.fields)
    meanings = {name: _meaning(each, n_axes) for name, each in equation.symbols().items()}
    orders = taylor.closure(m[1] for m in (lhs, *meanings.values()) if not isinstance(m, int))
    sources = [(field, each) for each in orders for field in range(n_fields)]
    rows: list[Source | int] = [*sources, *range(n_axes)]
    renamed = {sympy.Symbol(name): _row(rows.index(m)) for name, m in meanings.items()}
    terms = [_row(rows.index(lhs)), *(term.xreplace(renamed) for term in equation.terms)]
    products = [_factors(term) for term in terms]

    plain = [*map(_row, range(len(rows))), sympy.S.One]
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


def _row(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"row{index}")


def _meaning(program: Program, n_axes: int) -> Source | int:
    """A derivative of a field, or the number of an axis."""
    *derivatives, leaf = program.tokens
    if leaf.op == Op.COORDINATE:
        return leaf.index
    orders = (sum(d.order for d in derivatives if d.index == axis) for axis in range(n_axes))
    return leaf.index, tuple(orders)


def _factors(term: sympy.Expr) -> list[sympy.Expr]:
    found = []
    for factor in sympy.Mul.make_args(term):
        base, power = factor.as_base_exp()
        found += [base] * int(power) if power.is_Integer and power > 0 else [factor]
    return found


def _unknown(first: Any, *_others: Any) -> Any:
    """Nested abs and roots can leave SymPy's complex functions; retraining then gives up."""
    return first * math.nan


def _evaluate(expression: sympy.Expr, rows: Mapping[sympy.Symbol, Any]) -> Any:
    if expression.is_number:
        return tf.constant(float(expression), tf.float64)
    if expression.is_Symbol:
        return rows[expression]
    function = _FUNCTIONS.get(expression.func, _unknown)
    return function(*(_evaluate(part, rows) for part in expression.args))
