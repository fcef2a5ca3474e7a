"""SymPy expressions as instructions for the machine of `execute.ode`."""

from collections.abc import Mapping
from functools import reduce
from itertools import count

import sympy
from numpy.polynomial import chebyshev
from sympy.core.function import AppliedUndef

from ..equation.curves import curve_uses
from ..errors import DiscoverError
from ..execute.custom import kernel_code
from ..execute.ode.machine import MASK, NUMBER, POSITIVE, SERIES
from ..functions import OPERATORS, Op, Operator, custom_token, symbolic
from ..functions.curve import Curve

# A curve's derivative is no polynomial in the curve's variable, but this many more Chebyshev
# coefficients match it to rounding.
_EXTRA_COEFFICIENTS = 32
_POWERS = {2: "n2", 3: "n3", 4: "n4", 5: "n5", -1: "inv", 0.5: "sqrt"}


class Writer:
    """Appends instructions to `code`. Methods take and give the numbers of registers."""

    def __init__(self) -> None:
        self.code: list[tuple[int, int, int, int]] = []
        self.numbers: list[float] = []
        self.symbols: dict[str, int] = {}
        self.curves: Mapping[str, Curve] = {}
        self.n_registers = 0
        self._temporaries: list[int] = []
        self._in_use: set[int] = set()

    def register(self) -> int:
        self.n_registers += 1
        return self.n_registers - 1

    def assign(self, out: int, expression: sympy.Expr) -> int:
        value = self._value(expression)
        if value in self._in_use:  # the last instruction made it
            op, _, a, b = self.code.pop()
            self.code.append((op, out, a, b))
        else:
            self.code.append((Op.MUL, out, value, self._number(1)))
        self._in_use.clear()
        return out

    def _emit(self, op: int, a: int, b: int) -> int:
        """Never in place, since a loop whose arrays overlap is not vectorised."""
        at = next(at for at in count() if self._temporary(at) not in self._in_use)
        self._in_use.add(out := self._temporaries[at])
        self.code.append((op, out, a, b))
        return out

    def _temporary(self, at: int) -> int:
        if at == len(self._temporaries):
            self._temporaries.append(self.register())
        return self._temporaries[at]

    def _apply(self, op: int, *operands: int) -> int:
        out = self._emit(op, operands[0], operands[-1])
        self._in_use -= set(operands)
        return out

    def _number(self, value: float) -> int:
        self.numbers.append(value)
        return self._emit(NUMBER, len(self.numbers) - 1, 0)

    def _value(self, node: sympy.Basic) -> int:
        if node.is_Symbol:
            return self.symbols[node.name]
        if isinstance(node, AppliedUndef | sympy.Derivative):
            return self._curve(node)
        if isinstance(node, sympy.DiracDelta):  # a jump's spike is left out
            return self._number(0)
        if node.is_number:
            return self._number(float(node) if node.is_extended_real else float("nan"))
        if node.is_Add or node.is_Mul:
            op = Op.ADD if node.is_Add else Op.MUL
            return reduce(lambda a, b: self._apply(op, a, b), map(self._value, node.args))
        if node.is_Pow and node.exp.is_number and float(node.exp) in _POWERS:
            return self._apply(OPERATORS[_POWERS[float(node.exp)]].op, self._value(node.base))
        if isinstance(node, sympy.sign):
            sides = (self._apply(POSITIVE, self._value(sign * node.args[0])) for sign in (1, -1))
            return self._apply(Op.SUB, *sides)
        if isinstance(node, sympy.Max | sympy.Min | sympy.Heaviside):
            return self._value(node.rewrite(sympy.Piecewise, deep=False))
        if isinstance(node, sympy.Piecewise):
            return self._cases(*node.args)
        return self._apply(_function_code(node), *map(self._value, node.args))

    def _cases(self, *cases: tuple[sympy.Expr, sympy.Basic]) -> int:
        if not cases:
            return self._number(float("nan"))
        value, condition = cases[0]
        if condition == sympy.true:
            return self._value(value)
        chosen = self._apply(MASK, self._holds(condition), self._value(value))
        rest = self._apply(MASK, self._not(self._holds(condition)), self._cases(*cases[1:]))
        return self._apply(Op.ADD, chosen, rest)

    def _holds(self, condition: sympy.Basic) -> int:
        """1 or 0."""
        if isinstance(condition, sympy.StrictGreaterThan | sympy.StrictLessThan):
            return self._apply(POSITIVE, self._value(condition.gts - condition.lts))
        if isinstance(condition, sympy.Ne):
            size = self._apply(OPERATORS["abs"].op, self._value(condition.lhs - condition.rhs))
            return self._apply(POSITIVE, size)
        if condition.is_Relational:
            return self._not(self._holds(condition.negated))
        if not isinstance(condition, sympy.And | sympy.Or):
            return self._holds(condition.to_nnf())
        op = Op.MUL if isinstance(condition, sympy.And) else Op.ADD
        joined = reduce(lambda a, b: self._apply(op, a, b), map(self._holds, condition.args))
        return self._apply(POSITIVE, joined)

    def _not(self, flag: int) -> int:
        return self._apply(Op.SUB, self._number(1), flag)

    def _curve(self, node: sympy.Expr) -> int:
        name, order, z = curve_uses(node)[node]
        basis, coefficients = self.curves[name].basis, self.curves[name].coefficients
        size = len(coefficients) + _EXTRA_COEFFICIENTS * bool(order and basis.width)
        values = basis.series(coefficients, order)(basis.nodes(size))
        series = chebyshev.chebfit(chebyshev.chebpts1(size), values, size - 1)

        def mapped(each: sympy.Expr | float) -> sympy.Expr:
            return sympy.atan(each / basis.width) if basis.width else sympy.S(each)

        low, high = mapped(basis.low), mapped(basis.high)
        scaled = (2 * mapped(z) - low - high) / (high - low)
        argument = self._cases(
            (-sympy.S.One, z < basis.low), (sympy.S.One, z > basis.high), (scaled, sympy.true)
        )
        out = self._emit(SERIES, argument, len(self.numbers))
        self._in_use.remove(argument)
        self.numbers += [size, *series]
        if not order:
            return out
        return self._apply(MASK, self._holds((z >= basis.low) & (z <= basis.high)), out)


def _function_code(node: sympy.Basic) -> int:
    """A function that only a user's operator can bring in is compiled as that operator was."""
    name = type(node).__name__
    if name.lower() in OPERATORS:
        return OPERATORS[name.lower()].op
    if name not in symbolic.FUNCTIONS:
        raise DiscoverError(f"cannot integrate an equation with {node}")
    form = f"{name}({', '.join('ab'[: len(node.args)])})"
    return kernel_code(custom_token(Operator(name, form)))
