"""What a program means in SymPy."""

import sympy

from ..functions import GUARD_FLOOR, Op, Token, symbolic
from ..library import Derivative, Variables
from ..program import Program
from .curves import applied


class Jet:
    """Fields and their derivatives as plain symbols, with the chain rule over them."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self.orders: dict[sympy.Symbol, Derivative] = {}

    def expression(self, program: Program) -> sympy.Expr:
        # Real symbols keep the derivative of abs simple; users get plain ones.
        real = program.fold(self._apply)
        return real.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in real.free_symbols})

    def order(self, name: str) -> int:
        return sum(self.orders.get(sympy.Symbol(name, real=True), ("", ()))[1])

    def program(self, name: str) -> Program:
        field, orders = self.orders.get(sympy.Symbol(name, real=True), (name, ()))
        return Program.of(self._variables, [*self._variables.derivative_tokens(orders), field])

    def _symbol(self, field: str, orders: tuple[int, ...]) -> sympy.Symbol:
        suffix = "".join(axis * n for axis, n in zip(self._variables.axes, orders, strict=True))
        symbol = sympy.Symbol(f"{field}_{suffix}" if suffix else field, real=True)
        self.orders[symbol] = Derivative(field, orders)
        return symbol

    def _coordinate(self, axis: int) -> sympy.Symbol:
        return sympy.Symbol(self._variables.axes[axis], real=True)

    def _differentiate(self, expression: sympy.Expr, axis: int, times: int) -> sympy.Expr:
        for _ in range(times):
            total = expression.diff(self._coordinate(axis))
            for symbol in expression.free_symbols & self.orders.keys():
                field, orders = self.orders[symbol]
                raised = tuple(n + (index == axis) for index, n in enumerate(orders))
                total += expression.diff(symbol) * self._symbol(field, raised)
            expression = total
        return expression

    def _apply(self, token: Token, children: list[sympy.Expr]) -> sympy.Expr:
        variables = self._variables
        if token.op == Op.FIELD:
            return self._symbol(variables.fields[token.index], (0,) * len(variables.axes))
        if token.op == Op.COORDINATE:
            return self._coordinate(token.index)
        if token.op == Op.NUMBER:
            whole = token.value.is_integer()
            return sympy.Integer(token.value) if whole else sympy.Float(token.value)
        if token.op == Op.LAPLACIAN:
            space = range(len(variables.space))
            return sympy.Add(*(self._differentiate(children[0], axis, 2) for axis in space))
        if token.op == Op.DERIVATIVE:
            axis = token.index if token.arity == 1 else variables.axes.index(children[1].name)
            return self._differentiate(children[0], axis, token.order)
        if token.curve:
            return applied(token.name, children[0])
        assert token.operator
        form = token.operator.protected if token.protected else token.operator.form
        value = symbolic.expression(form, *children)
        if children[-1] == 0 and value.has(
            sympy.zoo, sympy.nan
        ):  # only a guard lets such a term be valid
            return symbolic.expression(form, *children[:-1], sympy.Float(GUARD_FLOOR))
        return value
