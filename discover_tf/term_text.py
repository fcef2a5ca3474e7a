"""Reading a term that a user typed, such as "u*u_x", "u^3" or "sin(x)". Nothing is evaluated."""

import ast
import re

from .errors import DiscoverError, unknown
from .functions import OPERATORS, Op, derivative_name
from .library import Variables
from .monomial import Monomial, expand
from .program import Program

_LONGEST = 200
_BINARY = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div"}
_FUNCTIONS = [name for name, token in OPERATORS.items() if Op.ABS <= token.op <= Op.SIGMOID]
_POWERS = {"1": [], "2": ["n2"], "3": ["n3"], "4": ["n4"], "5": ["n5"]}
_GAP = re.compile(r"(?<=[\w)])\s+(?=[\w(])")  # equations print products with a space


def read_term(text: str, variables: Variables) -> Monomial:
    try:
        if len(text) > _LONGEST:
            raise SyntaxError
        tree = ast.parse(_GAP.sub("*", text.strip()).replace("^", "**"), mode="eval")
        program = Program.of(variables, _names(tree.body, variables))
    except (SyntaxError, KeyError):
        raise DiscoverError(
            f"cannot read the term {text[:_LONGEST]!r}; write it like u*u_x, u^3, u_x/x or sin(x)"
        ) from None
    monomial, *others = expand(program, variables)[-1]
    if others:
        raise DiscoverError(f"{text!r} is a sum; list its terms one by one")
    return monomial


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
