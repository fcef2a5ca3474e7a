"""Finite-difference stencils as tables: our own and those of both references."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...errors import DiscoverError
from ...execute.linear import Stencils, differentiate
from ...functions import DERIVATIVE_ORDERS
from ...runtime.arrays import Floats, Ints

_ACCURACY = 6
_WIDEST = _ACCURACY + max(DERIVATIVE_ORDERS)


class Axis(NamedTuple):
    name: str
    values: Floats
    period: float | None = None  # with the sign of the steps

    @property
    def is_even(self) -> bool:
        steps = np.diff(self.values)
        return bool(np.allclose(steps, steps[0], rtol=1e-6, atol=0))


class Stencil(NamedTuple):
    """One derivative along one axis; see `Stencils`. Both arrays are (taps, points)."""

    points: Ints
    weights: Floats
    divisor: float
    margin: int
    interior_taps: int


class Rule(NamedTuple):
    """A derivative on an even grid. Weights are by offset, in the order that they are summed."""

    denominator: int
    interior: Mapping[int, int]
    edges: Sequence[Mapping[int, int]]  # for points 0, 1, ...; the far end is their mirror image


@dataclass(frozen=True)
class Scheme:
    fewest_points: int
    rules: Mapping[int, Rule] = field(default_factory=dict)  # none: computed for the actual points
    composed: Mapping[int, tuple[int, int]] = field(default_factory=dict)
    accuracy: int = _ACCURACY  # of computed stencils
    step_index: int = 0  # which gap is taken as the step
    tokens_choose_wrapping: bool = False

    @property
    def passes(self) -> Ints:
        orders = range(max(DERIVATIVE_ORDERS) + 1)
        return np.array([self.composed.get(order, (order, 0)) for order in orders], np.int64)

    def stencil(self, axis: Axis, order: int, wrapped: bool) -> Stencil:
        if len(axis.values) < self.fewest_points:
            raise DiscoverError(
                f"axis {axis.name!r} has {len(axis.values)} points; "
                f"every axis needs at least {self.fewest_points}"
            )
        if not self.rules:
            return _fitted(axis, order, wrapped and axis.period is not None, self.accuracy)
        if not axis.is_even:
            raise DiscoverError(
                f"axis {axis.name!r} is unevenly spaced, which only stencils='sixth-order' allows"
            )
        step = float(np.diff(axis.values)[self.step_index])
        return _from_rule(self.rules[order], len(axis.values), step, order, wrapped)


SCHEMES = {
    "sixth-order": Scheme(fewest_points=_WIDEST),
    "original": Scheme(
        fewest_points=4,
        rules={
            1: Rule(2, {1: 1, -1: -1}, [{0: -3, 1: 4, 2: -1}]),
            2: Rule(1, {1: 1, 0: -2, -1: 1}, [{0: 2, 1: -5, 2: 4, 3: -1}]),
        },
        composed={3: (2, 1), 4: (2, 2)},
        step_index=1,
        tokens_choose_wrapping=True,
    ),
    "kd": Scheme(
        fewest_points=5,
        rules={
            1: Rule(12, {2: -1, 1: 8, -1: -8, -2: 1}, [{1: 12, 0: -12}, {1: 6, -1: -6}]),
            2: Rule(
                12,
                {2: -1, 1: 16, 0: -30, -1: 16, -2: -1},
                [{0: 24, 1: -60, 2: 48, 3: -12}, {1: 12, 0: -24, -1: 12}],
            ),
            3: Rule(2, {2: 1, 1: -2, -1: 2, -2: -1}, [{0: -2, 1: 6, 2: -6, 3: 2}] * 2),
        },
        composed={4: (2, 2)},  # KD itself has no fourth derivative
    ),
}


CRUDER = Scheme(fewest_points=_WIDEST, accuracy=_ACCURACY - 2)  # to gauge the stencils' own error


def _from_rule(rule: Rule, n: int, step: float, order: int, wrapped: bool) -> Stencil:
    taps = max(len(row) for row in (rule.interior, *rule.edges))
    offsets, weights = np.zeros((taps, n), np.int64), np.zeros((taps, n))

    def place(where: int | slice, row: Mapping[int, int], direction: int) -> None:
        offsets[:, where], weights[:, where] = 0, 0
        for tap, (offset, weight) in enumerate(row.items()):
            offsets[tap, where], weights[tap, where] = direction * offset, direction**order * weight

    place(slice(None), rule.interior, 1)
    for index, edge in enumerate(() if wrapped else rule.edges):
        place(index, edge, 1)
        place(n - 1 - index, edge, -1)
    points = (offsets + np.arange(n)) % n
    return Stencil(
        points, weights / rule.denominator, step**order, len(rule.edges), len(rule.interior)
    )


def _fitted(axis: Axis, order: int, wrapped: bool, accuracy: int) -> Stencil:
    """Differentiate the polynomial through the nearest points, wherever they lie."""
    values, n = axis.values, len(axis.values)
    step = float(values[-1] - values[0]) / (n - 1)
    margin = (order + accuracy - 1) // 2
    central, one_sided = 2 * margin + 1, order + accuracy
    index = np.arange(n)
    at_edge = np.zeros(n, bool) if wrapped else (index < margin) | (index >= n - margin)
    points = np.tile(index, (max(central, one_sided), 1))
    weights = np.zeros(points.shape)
    for chosen, taps in ((index[~at_edge], central), (index[at_edge], one_sided)):
        first = chosen - margin if wrapped else np.clip(chosen - margin, 0, n - taps)
        turns, near = np.divmod(first + np.arange(taps)[:, None], n)
        distances = values[near] + turns * (axis.period or 0) - values[chosen]
        points[:taps, chosen] = near
        weights[:taps, chosen] = lagrange_derivative(distances / step, order)
    return Stencil(points, weights, step**order, margin, central)


def lagrange_derivative(nodes: Floats, order: int) -> Floats:
    """The derivative at 0 of each Lagrange polynomial on the (taps, points) `nodes`."""
    series = np.zeros((order + 1, *nodes.shape))  # Taylor coefficients, a factor at a time
    series[0] = 1
    for tap, root in enumerate(nodes):
        others = np.arange(len(nodes)) != tap
        product = -root * series[:, others]
        product[1:] += series[:-1, others]
        series[:, others] = product / (nodes[others] - root)
    return np.asarray(math.factorial(order) * series[order])


def pack(stencils: Mapping[int, tuple[Stencil, int]]) -> Stencils:
    """One padded table for the kernels, from (stencil, stride) by stencil number."""
    shapes = np.array([(1, 1), *(stencil.points.shape for stencil, _ in stencils.values())])
    shape = (max(stencils, default=0) + 1, *shapes.max(axis=0))
    table = Stencils(
        np.zeros(shape, np.int64),
        np.zeros(shape),
        np.ones(shape[0]),
        np.zeros((shape[0], 5), np.int64),
    )
    for number, (stencil, stride) in stencils.items():
        taps, n = stencil.points.shape
        table.points[number, :taps, :n] = stencil.points
        table.weights[number, :taps, :n] = stencil.weights
        table.divisors[number] = stencil.divisor
        table.layout[number] = n, stride, taps, stencil.margin, stencil.interior_taps
    return table


def time_derivative(scheme: Scheme, time: Axis, order: int, values: Floats, out: Floats) -> None:
    """Write to `out` a first or second derivative of flat `values`, whose slowest axis is time."""
    stride = len(values) // len(time.values)
    differentiate(pack({0: (scheme.stencil(time, order, False), stride)}), 0, values, out)
