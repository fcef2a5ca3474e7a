"""Tokens, and the table of every operator that a program may use."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

MAX_DERIVATIVE_ORDER = 4


class Op(IntEnum):
    """What a token computes. Pointwise operators come first, up to SIGMOID."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    N2 = 4
    N3 = 5
    N4 = 6
    N5 = 7
    NEG = 8
    ABS = 9
    INV = 10
    SQRT = 11
    EXP = 12
    EXPNEG = 13
    LOG = 14
    LOGABS = 15
    SIN = 16
    COS = 17
    TAN = 18
    TANH = 19
    SIGMOID = 20
    DERIVATIVE = 21
    LAPLACIAN = 22
    FIELD = 23
    COORDINATE = 24
    NUMBER = 25
    CONST = 26  # a number that is fitted to the data


@dataclass(frozen=True)
class Token:
    """One symbol of a program."""

    name: str
    op: Op
    arity: int = 0
    index: int = -1  # the field or axis; -1 on a derivative whose second child names the axis
    order: int = 0  # of a derivative
    wraps: bool = False  # the original's 2-D operators take every axis to be periodic
    value: float = 0.0  # of a number
    protected: bool = False  # in an equation: the operator's protection acts on the data


def derivative_name(order: int, axis: str | None = None) -> str:
    """`diff`, `diff2`, ... or, with an axis, `diff_x`, `diff2_x`, ..."""
    return "diff" + (str(order) if order > 1 else "") + (f"_{axis}" if axis else "")


def number_token(value: float) -> Token:
    return Token(repr(float(value)), Op.NUMBER, value=float(value))


DERIVATIVE_ORDERS = range(1, MAX_DERIVATIVE_ORDER + 1)

OPERATORS = {
    token.name: token
    for token in (
        *(Token(op.name.lower(), op, 2) for op in Op if op <= Op.DIV),
        *(Token(op.name.lower(), op, 1) for op in Op if Op.DIV < op <= Op.SIGMOID),
        *(Token(derivative_name(n), Op.DERIVATIVE, 2, order=n) for n in DERIVATIVE_ORDERS),
        Token("Diff", Op.DERIVATIVE, 2, order=1, wraps=True),
        Token("Diff2", Op.DERIVATIVE, 2, order=2, wraps=True),
        Token("Diff_3", Op.DERIVATIVE, 2, order=1),
        Token("Diff2_3", Op.DERIVATIVE, 2, order=2),
        Token("const", Op.CONST),
        Token("lap", Op.LAPLACIAN, 1, order=2, wraps=True),
    )
}


class Protection(NamedTuple):
    """What `guards="protected"` does to an operator, for arrays and SymPy alike."""

    is_safe: Callable[[Any], Any]  # of the last operand
    fallback: int  # the value where it is not
    takes_magnitude: bool = False


PROTECTIONS = {
    Op.DIV: Protection(lambda b: abs(b) > 1e-3, 1),
    **dict.fromkeys((Op.INV, Op.LOGABS), Protection(lambda a: abs(a) > 1e-3, 0)),
    Op.LOG: Protection(lambda a: abs(a) > 1e-3, 0, takes_magnitude=True),
    Op.SQRT: Protection(lambda a: abs(a) >= 0, 0, takes_magnitude=True),
    Op.EXP: Protection(lambda a: a < 100, 0),
    Op.EXPNEG: Protection(lambda a: a > -100, 0),
    Op.SIGMOID: Protection(lambda a: a > -100, 1),
    **dict.fromkeys((Op.N2, Op.N3, Op.N4), Protection(lambda a: abs(a) < 1e6, 0)),
}
PROTECTED = {
    token.op: replace(token, name=f"protected_{token.name}", protected=True)
    for token in OPERATORS.values()
    if token.op in PROTECTIONS
}
OPERATORS |= {token.name: token for token in PROTECTED.values()}

_COMPLEXITIES = {
    **dict.fromkeys((Op.DIV, Op.N2, Op.ABS, Op.INV), 2),
    **dict.fromkeys((Op.N3, Op.N4, Op.N5, Op.SIN, Op.COS), 3),
    **dict.fromkeys((Op.SQRT, Op.EXP, Op.EXPNEG, Op.LOG, Op.LOGABS), 4),
    **dict.fromkeys((Op.TAN, Op.TANH, Op.SIGMOID, Op.LAPLACIAN), 4),
}


def complexity(token: Token) -> int:
    """The original's weight of a token, which only its Pareto front uses."""
    return _COMPLEXITIES.get(token.op, 1 + token.order)


ADDITIVE = (Op.ADD, Op.SUB)
TRIGONOMETRIC = (Op.SIN, Op.COS, Op.TAN)
INVERSES = {
    Op.EXP: Op.LOG,
    Op.LOG: Op.EXP,
    Op.SQRT: Op.N2,
    Op.N2: Op.SQRT,
    Op.NEG: Op.NEG,
    Op.INV: Op.INV,
}

# KD's guards move a denominator this far from zero, and floor a logarithm's argument here.
GUARD_FLOOR = 1e-10
