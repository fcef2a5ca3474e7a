"""Equations as a first-order system, written as code for the machine of `execute.ode`.

The state has a block per field, and one more for the velocity of a field of second order in time.
Nothing here depends on a grid.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from ..equation import Equation
from ..errors import DiscoverError
from ..execute.ode.machine import DERIVATIVE, GIVEN, SOLVE, TIME
from ..functions import Op
from ..runtime.arrays import Ints
from .formulas import Writer

Quantity = tuple[str, int]  # a field, and how often it is differentiated in time
Orders = tuple[int, ...]  # of a derivative, by space axis
Link = tuple[int, int, int, int, bool]  # see `Machine`


class Symbol(NamedTuple):
    quantity: Quantity
    orders: Orders


class Law:
    def __init__(self, equations: Sequence[Equation]) -> None:
        self.axes = equations[0].variables.axes  # time is last
        # First order first: an equation of second order may use the rates that they give.
        sides = [((each.left_side[0], each.left_side[1][-1]), each) for each in equations]
        self._equations = dict(sorted(sides, key=lambda side: side[0][1]))
        self.blocks = [(name, k) for name, order in self._equations for k in range(order)]
        self._symbols = {
            name: Symbol((field, orders[-1]), orders[:-1])
            for equation in equations
            for name, (field, orders) in equation.derivatives().items()
        }
        self.fields = [name for name, _ in self._equations]
        self.inputs = sorted({each.quantity[0] for each in self._symbols.values()} - {*self.fields})
        identity = (0,) * (len(self.axes) - 1)
        self.derivatives = sorted({identity, *(each.orders for each in self._symbols.values())})

        self._writer = writer = Writer()
        self._registers = {block: writer.register() for block in [*self.blocks, *self._equations]}
        self.rates = np.array([self._registers[name, k + 1] for name, k in self.blocks])
        # Those of the space coordinates, and of the time at the start, are filled from outside.
        self.coordinates = {axis: writer.register() for axis in self.axes}
        self._given: set[Quantity] = set()
        self._masses: list[list[Link]] = []
        for side, equation in self._equations.items():
            self._write_rate(side, equation)
        n_lines = len(writer.code)
        self.links = _table([link for side in self._equations for link in self._linearise(side)], 5)
        self.code, self.slope_code = np.split(_table(writer.code, 4), [n_lines])
        self.mass_links = _table([link for links in self._masses for link in links], 5)
        self.mass_starts = np.cumsum([0, *map(len, self._masses)])
        self.numbers, self.n_registers = np.array(writer.numbers, float), writer.n_registers

    def _write_rate(self, side: Quantity, equation: Equation) -> None:
        """Such as u_t = f + c u_xxt, which is solved as (1 - c d_xx) u_t = f."""
        writer, out = self._writer, self._registers[side]
        symbols = {name: self._symbols[name] for name in equation.derivatives()}
        mixed = [
            name for name, each in symbols.items() if each.quantity == side and any(each.orders)
        ]
        slopes = {name: _slope(equation, name) for name in mixed}
        varying = {symbol.name for slope in slopes.values() for symbol in slope.free_symbols}
        known = self.blocks + [each for each in self._equations if each[1] < side[1]]
        for name, (quantity, _) in symbols.items():
            is_solved_for = name in mixed and not varying & {*mixed}
            if quantity[0] in self.fields and quantity not in known and not is_solved_for:
                raise DiscoverError(
                    f"cannot integrate {equation}; fit again without {name} on the right"
                )
        if mixed:  # with the rate zero at the free points, the right side is f and the edges' part
            writer.assign(out, sympy.S.Zero)
        self._load(equation)
        writer.assign(out, equation.to_sympy())
        if mixed:
            self._masses.append([self._link(0, 0, name, slopes[name], True) for name in mixed])
            writer.code.append((SOLVE, out, len(self._masses) - 1, not varying))
            for name in mixed:
                del writer.symbols[name]

    def _linearise(self, side: Quantity) -> list[Link]:
        equation, (field, order) = self._equations[side], side
        row, links = self.blocks.index((field, order - 1)), []
        self._load(equation)
        if order > 1:
            one = self._writer.assign(self._writer.register(), sympy.S.One)
            links.append((row - 1, row, 0, one, False))
        for name in equation.derivatives():
            other, k = self._symbols[name].quantity
            if other in self.fields:
                is_rate = (other, k) in self._equations
                column = self.blocks.index((other, k - is_rate))
                links.append(self._link(row, column, name, _slope(equation, name), is_rate))
        return links

    def _link(self, row: int, column: int, name: str, slope: sympy.Expr, is_rate: bool) -> Link:
        matrix = self.derivatives.index(self._symbols[name].orders)
        return row, column, matrix, self._writer.assign(self._writer.register(), slope), is_rate

    def _load(self, equation: Equation) -> None:
        """Write the code that puts the equation's symbols in registers."""
        writer, names = self._writer, {s.name for term in equation.terms for s in term.free_symbols}
        writer.curves = equation.curves
        for name in sorted(names - writer.symbols.keys()):
            if name == self.axes[-1]:
                out = writer.register()
                writer.code += [(TIME, out, 0, 0), (Op.ADD, out, out, self.coordinates[name])]
            elif name in self.axes:
                out = self.coordinates[name]
            else:
                quantity, orders = self._symbols[name]
                out = whole = self._whole(quantity)
                if any(orders):
                    out = writer.register()
                    writer.code.append((DERIVATIVE, out, whole, self.derivatives.index(orders)))
            writer.symbols[name] = out

    def _whole(self, quantity: Quantity) -> int:
        """The register of a quantity, with all that the data gives of it."""
        if quantity not in self._registers:
            self._registers[quantity] = self._writer.register()
        if quantity not in self._given:
            self._given.add(quantity)
            series = [*self.fields, *self.inputs].index(quantity[0])
            self._writer.code.append((GIVEN, self._registers[quantity], series, quantity[1]))
        return self._registers[quantity]


def _slope(equation: Equation, name: str) -> sympy.Expr:
    """The right side's derivative by one symbol."""
    symbol, total = sympy.Symbol(name), sympy.S.Zero
    for term, weight in equation.terms.items():
        if symbol in term.free_symbols:
            # Real symbols keep the derivative of abs simple.
            real = {each: sympy.Symbol(each.name, real=True) for each in term.free_symbols}
            total += weight * term.xreplace(real).diff(real[symbol])
    return total


def _table(rows: Sequence[Sequence[int]], width: int) -> Ints:
    return np.array(rows, np.int64).reshape(-1, width)
