"""Open-form derivatives without stencils: the chain rule, down to derivatives that are inputs."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from ...execute.custom import kernel_code
from ...execute.evaluator import Evaluator
from ...execute.forest import FAULT, NO_NODE, RIGHT, TARGET, stencil_number
from ...functions import DERIVATIVE_ORDERS, OPERATORS, ROWS, Op, custom_token
from ...functions.custom import slopes_of
from ...functions.formula import fold
from ...library import Variables
from ...runtime.arrays import Floats, Ints
from .terms import number_bits

Orders = tuple[int, ...]  # of a derivative, along each axis
Source = tuple[int, Orders]  # a field's number, and which derivative of it
Node = tuple[int, int, int, int]  # the first four columns of `Forest.nodes`

_COMMUTING = (Op.ADD, Op.MUL)


class ChainRule(Evaluator):
    """Wraps an evaluator whose inputs are `sources`, then the coordinates, then the left side.

    `sources` starts with what a grid has as inputs, so a FIELD node keeps its meaning. A term
    that needs a derivative beyond `sources` is NaN. So is one that differentiates a formula more
    than `deepest` times, as the nodes multiply with each order.
    """

    deepest = math.inf

    def __init__(self, inner: Evaluator, sources: Sequence[Source], variables: Variables) -> None:
        self.grid, self.device, self._inner = inner.grid, inner.device, inner
        self._sources = sources
        self._rows = {source: row for row, source in enumerate(sources)}
        self._formulas = {code: row.slopes for code, row in ROWS.items()} | {
            kernel_code(custom_token(row)): tuple(map(str, slopes_of(row)))
            for row in variables.operators
        }

    def products(self, nodes: Ints, pairs: Ints) -> Floats:
        return self._inner.products(*self._rewrite(nodes, pairs))

    def compress(self, nodes: Ints, groups: list[Ints]) -> list[Floats]:
        nodes, members = self._rewrite(nodes, np.concatenate(groups))
        cuts = np.cumsum([len(group) for group in groups[:-1]], dtype=int)
        return self._inner.compress(nodes, np.split(members, cuts))

    def projections(self, nodes: Ints, wanted: Ints) -> Floats:
        return self._inner.projections(*self._rewrite(nodes, wanted))

    def columns(self, nodes: Ints, wanted: Ints) -> Floats:
        return self._inner.columns(*self._rewrite(nodes, wanted))

    def with_slopes(self, nodes: Ints, wanted: Ints) -> Callable[[], Floats]:
        """A function of the inputs as they then are, which gives (1 + sources, wanted, points):
        the values, and their derivatives by each source."""
        table, places = self._rewrite(nodes, wanted, len(self._sources))
        return lambda: self._inner.columns(table, places).reshape(
            1 + len(self._sources), len(wanted), -1
        )

    def _rewrite(self, nodes: Ints, wanted: Ints, n_slopes: int = 0) -> tuple[Ints, Ints]:
        """Nodes with no DERIVATIVE or COORDINATE, and where the wanted ones are among them."""
        old, needed = nodes[:, : RIGHT + 1].tolist(), set(wanted.ravel().tolist())
        for at in reversed(range(len(old))):
            if at in needed:
                needed.update(old[at][2:])
        graph, moved = _Graph(self._sources, self._rows, self._formulas), {NO_NODE: NO_NODE}
        depths = {NO_NODE: 0}
        for at in sorted(needed - {NO_NODE}):
            op, argument, left, right = old[at]
            depths[at] = max(depths[left], depths[right])
            if op == Op.DERIVATIVE and graph.nodes[moved[left]][0] != Op.FIELD:
                depths[at] += len(graph.steps[argument])
            if at == TARGET:
                moved[at] = graph.input(len(self.grid.inputs) - 1)
            elif depths[at] > self.deepest:
                moved[at] = graph.nan
            else:
                moved[at] = graph.lower(op, argument, moved[left], moved[right])
        places = [moved[at] for at in wanted.ravel().tolist()]
        places += [graph.slope(node, ~row) for row in range(n_slopes) for node in places]
        table = np.zeros((len(graph.nodes), FAULT + 1), np.int64)
        table[:, : RIGHT + 1] = graph.nodes
        return table, np.array(places, np.int64).reshape(-1, *wanted.shape[1:])


class _Graph:
    """Equal nodes are one, and children come before their parents."""

    def __init__(
        self,
        sources: Sequence[Source],
        rows: Mapping[Source, int],
        formulas: Mapping[int, Sequence[str]],
    ) -> None:
        self._sources, self._rows, self._formulas = sources, rows, formulas
        self.nodes: list[Node] = []
        self._places: dict[Node, int] = {}
        self._slopes: dict[tuple[int, int], int] = {}
        self._outer: dict[tuple[int, str], int] = {}
        self.nan = -2  # no node yet
        self._zero, self._one = self._number(0), self._number(1)
        self.nan = self._number(math.nan)
        self.steps = {
            stencil_number(axis, order, False): [axis] * order
            for axis in range(len(sources[0][1]) - 1)
            for order in DERIVATIVE_ORDERS
        }

    def input(self, row: int) -> int:
        return self._add(Op.FIELD, argument=row)

    def lower(self, op: int, argument: int, left: int, right: int) -> int:
        if op == Op.COORDINATE:
            return self.input(len(self._sources) + argument)
        if op != Op.DERIVATIVE:
            return self._add(op, left, right, argument)
        for axis in self.steps[argument]:
            left = self.slope(left, axis)
        return left

    def _add(self, op: int, left: int = NO_NODE, right: int = NO_NODE, argument: int = -1) -> int:
        if self.nan in (left, right):  # so is all that is built on it
            return self.nan
        if op in _COMMUTING and left > right:
            left, right = right, left
        node = int(op), argument, left, right
        if node not in self._places:
            self._places[node] = len(self.nodes)
            self.nodes.append(node)
        return self._places[node]

    def _number(self, value: float) -> int:
        return self._add(Op.NUMBER, argument=int(number_bits(value)))

    def _times(self, a: int, b: int) -> int:
        if self._zero in (a, b):
            return self._zero
        return b if a == self._one else a if b == self._one else self._add(Op.MUL, a, b)

    def _plus(self, a: int, b: int) -> int:
        return b if a == self._zero else a if b == self._zero else self._add(Op.ADD, a, b)

    def slope(self, node: int, axis: int) -> int:
        """Along an axis; or for `~row`, by that input alone."""
        if (node, axis) not in self._slopes:
            self._slopes[node, axis] = self._differentiate(node, axis)
        return self._slopes[node, axis]

    def _differentiate(self, node: int, axis: int) -> int:
        op, argument, a, b = self.nodes[node]
        if op == Op.NUMBER:
            return node if node == self.nan else self._zero
        if op == Op.FIELD:
            return self._input_slope(argument, axis)
        total = self._zero
        for child, slope in zip((a, b), self._formulas[op], strict=False):
            if (inner := self.slope(child, axis)) != self._zero:
                if (node, slope) not in self._outer:
                    self._outer[node, slope] = self._formula(slope, {"a": a, "b": b, "f": node})
                total = self._plus(total, self._times(self._outer[node, slope], inner))
        return total

    def _input_slope(self, row: int, axis: int) -> int:
        if axis < 0:
            return self._one if row == ~axis else self._zero
        if row >= len(self._sources):
            return self._one if row == len(self._sources) + axis else self._zero
        field, orders = self._sources[row]
        raised = field, tuple(n + (index == axis) for index, n in enumerate(orders))
        return self.input(self._rows[raised]) if raised in self._rows else self.nan

    def _formula(self, text: str, operands: Mapping[str, int]) -> int:
        """The node of a slope in the table. One with a function that has no row is NaN."""
        if text in operands or text == "1":  # those of sums and products, which are most
            return operands.get(text, self._one)

        def leaf(name: str | float) -> int:
            if not isinstance(name, str):
                return self._number(name)
            constants = {"pi": math.pi, "E": math.e}
            return (
                operands[name] if name in operands else self._number(constants.get(name, math.nan))
            )

        def call(name: str, children: list[int]) -> int:
            if name == "sign":
                return call("div", [*children, call("abs", children)])
            token = OPERATORS.get(name.lower())
            return self._add(token.op, *children) if token else self.nan

        return fold(text, leaf, call)
