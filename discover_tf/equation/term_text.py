"""Reading what a user typed, such as "u*u_x" or "0.1*u_xx - sin(x)". Nothing is evaluated."""

import ast
import re

from ..errors import DiscoverError, unknown
from ..functions import OPERATORS, Op, Token, derivative_name
from ..library import Variables
from ..program import Program
from .monomial import Monomial, expand

_LONGEST_TERM, _LONGEST_SUM = 200, 1000
_HIGHEST_POWER, _DEEPEST_CALL = 40, 2  # past these, SymPy may compute for hours
_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_FUNCTIONS = [name for name, token in OPERATORS.items() if Op.ABS <= token.op <= Op.SIGMOID]
_POWERS = {"0.5": ["sqrt"], "1": [], **{str(n): [f"n{n}"] for n in range(2, 6)}, "6": ["n2", "n3"]}
_GAP = re.compile(r"(?<=[\w)])\s+(?=[\w(])")  # equations print products with a space


def read_term(text: str, variables: Variables) -> Monomial:
    program = _program(text, variables, _LONGEST_TERM)
    if program is None:
        raise DiscoverError(
            f"cannot read the term {text[:_LONGEST_TERM]!r}; "
            "write it like u*u_x, u^3, u_x/x or sin(x)"
        )
    monomial, *others = expand(program, variables)[-1]
    if others:
        raise DiscoverError(f"{text!r} is a sum; list its terms one by one")
    return monomial


def read_sum(text: str, variables: Variables) -> Program:
    """The right side of an equation, with its coefficients."""
    program = _program(text, variables, _LONGEST_SUM)
    if program is None:
        raise DiscoverError(
            f"cannot read {text.strip()[:_LONGEST_TERM]!r}; write it like 0.1*u_xx - u*u_x + u^3, "
            f"in at most {_LONGEST_SUM} characters"
        )
    power, depth = program.fold(_nesting)
    if power > _HIGHEST_POWER or depth > _DEEPEST_CALL:
        raise DiscoverError(
            f"powers of powers may reach {_HIGHEST_POWER}, and functions nest {_DEEPEST_CALL} deep"
        )
    return program


def _program(text: str, variables: Variables, longest: int) -> Program | None:
    if len(text) > longest:
        return None
    try:
        tree = ast.parse(_GAP.sub("*", text.strip()).replace("^", "**"), mode="eval")
        return Program.of(variables, _names(tree.body, variables))
    except (SyntaxError, KeyError, OverflowError, RecursionError):
        return None


def _nesting(token: Token, children: list[tuple[int, int]]) -> tuple[int, int]:
    """The highest power of a leaf, and the depth of calls."""
    powers, depths = zip((1, 0), *children, strict=True)
    exponent = int(token.name[1]) if Op.N2 <= token.op <= Op.N5 else 1
    return max(powers) * exponent, max(depths) + (Op.EXP <= token.op <= Op.SIGMOID)


def _names(node: ast.expr, variables: Variables) -> list[str]:
    match node:
        case ast.BinOp(left, ast.Pow(), right):
            exponent = ast.unparse(right)
            inverse = ["inv"] * exponent.startswith("-")
            return [*inverse, *_POWERS[exponent.removeprefix("-")], *_names(left, variables)]
        case ast.BinOp(left, op, right):
            return [_BINARY[type(op)], *_names(left, variables), *_names(right, variables)]
        case ast.UnaryOp(ast.USub(), operand):
            return ["neg", *_names(operand, variables)]
        case ast.UnaryOp(ast.UAdd(), operand):
            return _names(operand, variables)
        case ast.Call(ast.Name(function), [argument], []):
            if function not in _FUNCTIONS:
                raise unknown("function", function, _FUNCTIONS)
            return [function, *_names(argument, variables)]
        case ast.Constant(int() | float() as number):
            return [repr(float(number))]
        case ast.Name(name):
            return _symbol(name, variables)
    raise SyntaxError


def _symbol(name: str, variables: Variables) -> list[str]:
    if name in (*variables.fields, *variables.axes):
        return [name]
    field, _, suffix = name.rpartition("_")
    steps = re.findall("|".join(map(re.escape, sorted(variables.axes, key=len)[::-1])), suffix)
    if field not in variables.fields or not steps or "".join(steps) != suffix:
        derivatives = [
            f"{f}_{a * n}" for f in variables.fields for a in variables.axes for n in (1, 2)
        ]
        raise unknown("symbol", name, [*variables.fields, *variables.axes, *derivatives])
    return [*(derivative_name(1, axis) for axis in steps), field]
