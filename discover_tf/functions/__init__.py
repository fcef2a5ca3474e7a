"""Tokens: the operators of `table`, derivatives, and leaves."""

import zlib
from dataclasses import dataclass, field, replace
from enum import IntEnum

from .curve import Curve
from .table import TABLE, Operator

MAX_DERIVATIVE_ORDER = 4
DERIVATIVE_ORDERS = range(1, MAX_DERIVATIVE_ORDER + 1)
# KD's guards move a denominator this far from zero, and floor a logarithm's argument here.
GUARD_FLOOR = 1e-10


class Op(IntEnum):
    """The codes that kernels single out: rows of `TABLE`, and tokens that are not pointwise."""

    ADD = 0
    SUB = 1
    MUL = 2
    DIV = 3
    N2 = 4
    N3 = 5
    EXP = 12
    SIN = 16
    COS = 17
    DERIVATIVE = 21
    LAPLACIAN = 22
    FIELD = 23
    COORDINATE = 24
    NUMBER = 25
    CONST = 26  # a number that is fitted to the data


ADDITIVE = (Op.ADD, Op.SUB)
_ROW_CODES = [code for code in range(2 * len(TABLE)) if not Op.DERIVATIVE <= code <= Op.CONST]
ROWS = dict(zip(_ROW_CODES, TABLE, strict=False))
N_CODES = max(*ROWS, Op.CONST) + 1
CUSTOM = 4096  # the code of the user's operators, which `index` tells apart
CURVE = CUSTOM - 1  # kernels take such a token only as `Program.with_curves_written_out` gives it


@dataclass(frozen=True)
class Token:
    """One symbol of a program."""

    name: str
    op: int
    arity: int = 0
    index: int = -1  # the field or axis; -1 on a derivative whose second child names the axis
    order: int = 0  # of a derivative
    wraps: bool = False  # the original's 2-D operators take every axis to be periodic
    value: float = 0.0  # of a number
    protected: bool = False  # in an equation: the operator's protection acts on the data
    operator: Operator | None = field(default=None, compare=False, repr=False)
    curve: Curve | None = field(default=None, repr=False)

    @property
    def power(self) -> int:
        return self.operator.power if self.operator else 0

    @property
    def is_function(self) -> bool:
        """Such as sin or sqrt: of one operand, and no whole power of it."""
        return bool(self.operator) and self.arity == 1 and not self.power

    @property
    def complexity(self) -> int:
        """The original's weight, which only its Pareto front uses."""
        if self.operator:
            return self.operator.weight
        return 4 if self.op in (Op.LAPLACIAN, CURVE) else 1 + self.order


def derivative_name(order: int, axis: str | None = None) -> str:
    """`diff`, `diff2`, ... or, with an axis, `diff_x`, `diff2_x`, ..."""
    return "diff" + (str(order) if order > 1 else "") + (f"_{axis}" if axis else "")


def custom_token(row: Operator) -> Token:
    index = zlib.crc32(f"{row.name} {row.form}".encode())
    return Token(row.name, CUSTOM, row.arity, index, operator=row)


def curve_token(curve: Curve) -> Token:
    return Token(curve.name, CURVE, 1, curve=curve)


def number_token(value: float) -> Token:
    return Token(repr(float(value)), Op.NUMBER, value=float(value))


_POINTWISE = [Token(row.name, code, row.arity, operator=row) for code, row in ROWS.items()]
PROTECTED = {
    token.op: replace(token, name=f"protected_{token.name}", protected=True)
    for token in _POINTWISE
    if ROWS[token.op].protected
}
OPERATORS = {
    token.name: token
    for token in (
        *_POINTWISE,
        *(Token(derivative_name(n), Op.DERIVATIVE, 2, order=n) for n in DERIVATIVE_ORDERS),
        Token("Diff", Op.DERIVATIVE, 2, order=1, wraps=True),
        Token("Diff2", Op.DERIVATIVE, 2, order=2, wraps=True),
        Token("Diff_3", Op.DERIVATIVE, 2, order=1),
        Token("Diff2_3", Op.DERIVATIVE, 2, order=2),
        Token("const", Op.CONST),
        Token("lap", Op.LAPLACIAN, 1, order=2, wraps=True),
        *PROTECTED.values(),
    )
}
