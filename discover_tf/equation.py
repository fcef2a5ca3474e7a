"""A discovered equation in tidy form: expanded, like terms merged, as text, LaTeX and SymPy."""

import operator
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from numpy.typing import NDArray
from sympy.printing.str import StrPrinter

from .functions import GUARD_FLOOR, MAX_DERIVATIVE_ORDER, Op, Token, derivative_name
from .library import Variables
from .program import Program

SIGNIFICANT_DIGITS = 4
# Like terms that cancel to this share of their size leave only rounding.
_CANCELLED = 1e-9
# Multiplying out nested powers of sums grows exponentially; past this a term stays factored.
_MOST_EXPANDED_TERMS = 200

_SYMBOLIC: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    # Only a guard lets a valid term divide by something that is identically zero.
    Op.DIV: lambda a, b: a / (GUARD_FLOOR if b == 0 else b),
    Op.N2: lambda a: a**2,
    Op.N3: lambda a: a**3,
    Op.N4: lambda a: a**4,
    Op.N5: lambda a: a**5,
    Op.NEG: operator.neg,
    Op.ABS: sympy.Abs,
    Op.INV: lambda a: 1 / a,
    Op.SQRT: sympy.sqrt,
    Op.EXP: sympy.exp,
    Op.EXPNEG: lambda a: sympy.exp(-a),
    Op.LOG: lambda a: sympy.log(GUARD_FLOOR if a == 0 else a),
    Op.LOGABS: lambda a: sympy.log(GUARD_FLOOR if a == 0 else abs(a)),
    Op.SIN: sympy.sin,
    Op.COS: sympy.cos,
    Op.TAN: sympy.tan,
    Op.TANH: sympy.tanh,
    Op.SIGMOID: lambda a: 1 / (1 + sympy.exp(-a)),
}


class _Jet:
    """Fields and their derivatives as plain symbols, with the chain rule over them."""

    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self.orders: dict[sympy.Symbol, tuple[str, tuple[int, ...]]] = {}

    def expression(self, program: Program) -> sympy.Expr:
        # Real symbols keep the derivative of abs simple; users get plain ones.
        real = program.fold(self._apply)
        return real.xreplace({symbol: sympy.Symbol(symbol.name) for symbol in real.free_symbols})

    def order(self, name: str) -> int:
        return sum(self.orders.get(sympy.Symbol(name, real=True), ("", ()))[1])

    def program(self, name: str) -> Program:
        field, orders = self.orders.get(sympy.Symbol(name, real=True), (name, ()))
        along = zip(self._variables.axes, orders, strict=False)
        steps = [
            derivative_name(min(order - done, MAX_DERIVATIVE_ORDER), axis)
            for axis, order in along
            for done in range(0, order, MAX_DERIVATIVE_ORDER)
        ]
        return Program.of(self._variables, [*steps, field])

    def _symbol(self, field: str, orders: tuple[int, ...]) -> sympy.Symbol:
        suffix = "".join(axis * n for axis, n in zip(self._variables.axes, orders, strict=True))
        symbol = sympy.Symbol(f"{field}_{suffix}" if suffix else field, real=True)
        self.orders[symbol] = field, orders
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
        return _SYMBOLIC[token.op](*children)


@dataclass(frozen=True)
class Equation:
    """`lhs` = the sum of `parts`, each a coefficient and a program."""

    lhs: str
    parts: tuple[tuple[float, Program], ...]
    variables: Variables

    @property
    def form(self) -> str:
        return "EVOLUTION" if self.variables.axes else "REGRESSION"

    @cached_property
    def terms(self) -> dict[sympy.Expr, float]:
        """The tidy terms and their coefficients: highest derivative first, then lowest degree."""
        jet = self._jet
        shares = defaultdict(list)
        for coefficient, program in self.parts:
            for summand in sympy.Add.make_args(_expanded(jet.expression(program))):
                factor, term = summand.as_independent(*summand.free_symbols, as_Add=False)
                shares[term].append(coefficient * float(factor))

        def rank(term: sympy.Expr) -> tuple[Any, ...]:
            order = max((jet.order(symbol.name) for symbol in term.free_symbols), default=-1)
            return -order, sympy.count_ops(term), str(term)

        return {
            term: sum(shares[term])
            for term in sorted(shares, key=rank)
            if abs(sum(shares[term])) > _CANCELLED * sum(map(abs, shares[term]))
        }

    def to_sympy(self) -> sympy.Expr:
        """The right side, in plain symbols such as u, u_x, u_xy and x."""
        return sympy.Add(*(sympy.Float(weight) * term for term, weight in self.terms.items()))

    def symbols(self) -> dict[str, Program]:
        """For each symbol in `terms`, the program that computes it."""
        return {name: self._jet.program(name) for name in self._symbol_names}

    @cached_property
    def _symbol_names(self) -> list[str]:
        return sorted({symbol.name for term in self.terms for symbol in term.free_symbols})

    def evaluate_terms(self, values: Mapping[str, NDArray[Any]]) -> list[NDArray[np.float64]]:
        """Each of `terms` times its coefficient, given an array for each of `symbols()`."""
        arrays = [values[name] for name in self._symbol_names]
        shape = np.broadcast_shapes(*(np.shape(array) for array in values.values()))
        with np.errstate(all="ignore"):
            columns = zip(self.terms.values(), self._compiled(*arrays), strict=True)
            return [np.broadcast_to(weight * np.asarray(c, float), shape) for weight, c in columns]

    def evaluate(self, values: Mapping[str, NDArray[Any]]) -> NDArray[np.float64]:
        return np.asarray(sum(self.evaluate_terms(values), 0 * next(iter(values.values()), 0.0)))

    @cached_property
    def _compiled(self) -> Callable[..., list[Any]]:
        # Dummies keep the user's names out of the code that SymPy generates.
        dummies = {sympy.Symbol(name): sympy.Dummy() for name in self._symbol_names}
        terms = [term.xreplace(dummies) for term in self.terms]
        spikes = {"DiracDelta": lambda *_: 0.0}  # from the second derivative of abs
        return sympy.lambdify(list(dummies.values()), terms, [spikes, "numpy"])

    @cached_property
    def _jet(self) -> _Jet:
        return _Jet(self.variables)

    @staticmethod
    def term_text(term: sympy.Expr) -> str:
        return _TextPrinter().doprint(term)

    @staticmethod
    def term_latex(term: sympy.Expr) -> str:
        names = {symbol: latex_name(symbol.name) for symbol in term.free_symbols}
        return str(sympy.latex(_rounded(term), symbol_names=names))

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def to_latex(self) -> str:
        def number(value: float) -> str:
            mantissa, _, exponent = _number(value).partition("e")
            return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa

        return latex_name(self.lhs) + " = " + self._right_side(number, self.term_latex, r"\,")

    def __str__(self) -> str:
        return f"{self.lhs} = {self._right_side(_number, self.term_text, ' ')}"

    def __repr__(self) -> str:
        return str(self)

    def _right_side(
        self, number: Callable[[float], str], show: Callable[[sympy.Expr], str], gap: str
    ) -> str:
        text = ""
        for term, weight in self.terms.items():
            sign = (" - " if weight < 0 else " + ") if text else "-" * (weight < 0)
            shown = "" if term == 1 else gap + show(term)
            text += sign + number(abs(weight)) + shown.replace(" 1/", "/", shown.startswith(" 1/"))
        return text or "0"


def _expanded(expression: sympy.Expr) -> sympy.Expr:
    def size(node: sympy.Expr) -> float:
        sizes = [min(size(argument), _MOST_EXPANDED_TERMS) for argument in node.args]
        if node.is_Pow and node.exp.is_Integer:
            return float(sympy.binomial(sizes[0] + abs(node.exp) - 1, abs(node.exp)))
        return float(sum(sizes) if node.is_Add else sympy.prod(sizes))

    if size(expression) >= _MOST_EXPANDED_TERMS:
        return expression
    return sympy.expand(expression, power_exp=False, log=False)


def _number(value: float) -> str:
    return f"{value:.{SIGNIFICANT_DIGITS}g}"


def _rounded(expression: sympy.Expr) -> sympy.Expr:
    floats = expression.atoms(sympy.Float)
    return expression.xreplace({f: sympy.Float(f, SIGNIFICANT_DIGITS) for f in floats})


def latex_name(name: str) -> str:
    """A name such as u_xx or alpha is typeset; anything else is escaped and stays text."""
    if name.isidentifier() and name.count("_") <= 1 and "_" not in name[0] + name[-1]:
        base, _, subscript = name.partition("_")
        head = sympy.latex(sympy.Symbol(base))
        if len(base) > 1 and head != "\\" + base:
            head = rf"\mathrm{{{base}}}"
        return head + (f"_{{{subscript}}}" if subscript else "")
    special = {"\\": r"\backslash ", "^": r"\hat{\ }", "~": r"\sim ", " ": r"\ "}
    escaped = (special.get(c, "\\" + c if c in "#$%&_{}" else c) for c in name)
    return rf"\mathrm{{{''.join(escaped)}}}"


class _TextPrinter(StrPrinter):
    """Products with spaces and powers with carets, as in `u^2 u_x`."""

    def _print_Float(self, number: sympy.Float) -> str:
        return _number(float(number))

    def _print_Symbol(self, symbol: sympy.Symbol) -> str:
        return str(symbol.name).replace("*", "\0")

    def doprint(self, expr: sympy.Expr) -> str:
        return str(super().doprint(expr)).replace("**", "^").replace("*", " ").replace("\0", "*")
