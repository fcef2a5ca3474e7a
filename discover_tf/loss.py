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

import sympy

from .runtime.tf_runtime import tf

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    sympy.Add: lambda *parts: reduce(operator.add, parts),
    sympy.Mul: lambda *parts: reduce(operator.mul, parts),
    sympy.Pow: tf.pow,
    sympy.re: tf.identity,
    sympy.im: tf.zeros_like,
    sympy.DiracDelta: lambda a, *_: tf.zeros_like(a),
    sympy.Max: tf.maximum,
    sympy.Min: tf.minimum,
}


Orders = tuple[int, ...]  # of a derivative, along each axis
Jet = dict[Orders, Any]  # the network's Taylor coefficients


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
    others: tuple[sympy.Expr, ...]  # factors that are not a row, in terms of `row_symbol` symbols

    def loss(self, jet: Jet, points: Any, weights: Any, table: Table) -> tuple[Any, Jet]:
        """The weighted sum of squares, and its gradient by `jet`."""
        with tf.GradientTape() as tape:
            tape.watch(jet)
            standard = tf.concat([*(jet[each] for each in self.orders), points], 0)
            # Doubles, since these are in the data's own units.
            rows = table.mean + table.spread * tf.cast(standard, tf.float64)
            named = {row_symbol(at): rows[at : at + 1] for at in range(rows.shape[0])}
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


def row_symbol(index: int) -> sympy.Symbol:
    return sympy.Symbol(f"row{index}")


def _unknown(first: Any, *_others: Any) -> Any:
    """Nested abs and roots can leave SymPy's complex functions; retraining then gives up."""
    return first * math.nan


def _evaluate(expression: sympy.Expr, rows: Mapping[sympy.Symbol, Any]) -> Any:
    if expression.is_number:
        return tf.constant(float(expression), tf.float64)
    if expression.is_Symbol:
        return rows[expression]
    name = expression.func.__name__.lower()
    function = _FUNCTIONS.get(expression.func) or getattr(tf.math, name, _unknown)
    return function(*(_evaluate(part, rows) for part in expression.args))
