"""Taylor series pushed forward through a network, and a loss's gradient pulled back.

A jet holds Taylor coefficients by their orders along the axes; one that is absent is zero. Each
is (units, points), so that the long axis is contiguous. Arrays are NumPy's or TensorFlow's.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import product
from typing import Any, NamedTuple

Array = Any
Orders = tuple[int, ...]
Jet = dict[Orders, Array]
Layer = tuple[Array, Array]  # weights (outputs, inputs) and biases (outputs, 1)


class Step(NamedTuple):
    """What the backward pass needs of one layer."""

    below: Jet  # its input
    slope: Jet  # of the activation, as a function of the network's inputs; empty in the last layer


def closure(wanted: Iterable[Orders]) -> tuple[Orders, ...]:
    """`wanted` and every lower order that they depend on, the lowest first."""
    below = {lower for orders in wanted for lower in product(*(range(n + 1) for n in orders))}
    return tuple(sorted(below, key=lambda orders: (sum(orders), orders)))


def forward(
    layers: Sequence[Layer], points: Array, orders: Sequence[Orders], activation: str, ops: Any
) -> tuple[Jet, list[Step]]:
    """The outputs' jet at `points`, for a `closure` of orders. `ops` is numpy or tensorflow."""
    ones = ops.ones_like(points[:1])
    jet = {each: ops.stack([ones[0] * n for n in each]) for each in orders if sum(each) == 1}
    jet[orders[0]] = points
    steps: list[Step] = []
    for weights, biases in layers:
        inner = {each: weights @ values for each, values in jet.items()}
        inner[orders[0]] += biases
        is_last = len(steps) == len(layers) - 1
        value, slope = (inner, {}) if is_last else _activate(inner, orders, activation, ops)
        steps.append(Step(jet, slope))
        jet = value
    return jet, steps


def backward(
    layers: Sequence[Layer], steps: Sequence[Step], gradient: Jet, matmul: Callable[..., Array]
) -> list[Layer]:
    """From a loss's gradient by the outputs' jet, that by each layer.

    Coefficient a of f(z) changes with coefficient b of z at the rate of coefficient a - b of
    f'(z). That is far less work than differentiating the forward recurrence step by step.
    """
    found, zero = [], min(gradient)
    ones = 1 + 0 * steps[0].below[zero][:1]
    for (weights, _), (below, slope) in zip(layers[::-1], steps[::-1], strict=True):
        if slope:
            gradient = {
                b: _total(g * slope[rest] for a, g in gradient.items() if (rest := _minus(a, b)))
                for b in below
            }
        by_weights = _total(matmul(gradient[a], h, transpose_b=True) for a, h in below.items())
        found.append((by_weights, matmul(gradient[zero], ones, transpose_b=True)))
        gradient = {a: matmul(weights, g, transpose_a=True) for a, g in gradient.items()}
    return found[::-1]


def _activate(inner: Jet, orders: Sequence[Orders], activation: str, ops: Any) -> tuple[Jet, Jet]:
    """The jets of f(inner) and f'(inner). Each order of one follows from lower ones of both."""
    zero, *higher = orders
    if activation == "tanh":
        value = {zero: ops.tanh(inner[zero])}
        slope = {zero: 1 - value[zero] * value[zero]}
    elif activation == "sin":
        value, slope = {zero: ops.sin(inner[zero])}, {zero: ops.cos(inner[zero])}
    else:
        value = {zero: ops.maximum(inner[zero], 0.0)}
        slope = {zero: ops.sign(value[zero])}
    for each in higher:
        value[each] = _integral(inner, slope, each)
        if activation == "tanh":
            slope[each] = _minus_square(value, each)
        else:
            slope[each] = -_integral(inner, value, each) if activation == "sin" else 0.0
    return value, slope


def _integral(inner: Jet, slope: Jet, orders: Orders) -> Array:
    """One coefficient of the function whose differential is `slope` times that of `inner`."""
    axis = min((n, axis) for axis, n in enumerate(orders) if n)[1]  # the fewest products
    return _total(
        values * slope[rest] * (part[axis] / orders[axis])
        for part, values in inner.items()
        if part[axis] and (rest := _minus(orders, part))
    )


def _minus_square(jet: Jet, orders: Orders) -> Array:
    return _total(
        values * jet[rest] * (-1.0 if part == rest else -2.0)
        for part, values in jet.items()
        if (rest := _minus(orders, part)) and part <= rest
    )


def _minus(a: Orders, b: Orders) -> Orders | None:
    difference = tuple(map(operator.sub, a, b))
    return difference if min(difference) >= 0 else None


def _total(terms: Iterable[Array]) -> Array:
    return reduce(operator.add, terms)
