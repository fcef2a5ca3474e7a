"""Each pointwise operator under each set of guards, and its derivative.

The functions of single numbers are compiled for the GPU too.
"""

import math
import sys
from collections.abc import Iterable
from typing import Any

from ..functions import CUSTOM, GUARD_FLOOR, ROWS, Op
from ..runtime.arrays import Floats
from .custom import VALUE, call
from .elementary import exponentials, waves
from .fused import fma, rounded_product
from .jit import helper, plain

GUARDS = {"none": 0, "strict": 1, "kd": 2, "protected": 3}
_NONE, _STRICT, _KD, _PROTECTED = GUARDS.values()

_SMALLEST, _LARGEST = sys.float_info.min, sys.float_info.max


@helper(forceinline=True)
def _clip(a: float, limit: float) -> float:
    return limit if a > limit else -limit if a < -limit else a  # keeps NaN, unlike min and max


@helper(forceinline=True)
def _power(a: float, exponent: int) -> float:
    """Rounded as `pow` rounds, since high derivatives magnify the last bit.

    Pass a literal exponent: only then does this loop unroll, and the caller's loop vectorise.
    """
    if exponent == 2:
        return a * a
    value, error = a, 0.0
    for _ in range(exponent - 1):
        product = rounded_product(value, a)
        value, error = product, fma(error, a, fma(value, a, -product))
    return value + error


@helper(forceinline=True)
def _where(condition: bool, usual: float, other: float) -> float:
    return usual if condition else other


_NAMES = vars(math) | {"power": _power, "clip": _clip, "where": _where, "FLOOR": GUARD_FLOOR}


def _switch(parameters: str, cases: dict[str, str], otherwise: str, **options: bool) -> Any:
    """One function that returns the formula of the first case that holds.

    It is written out from the table, since a function per row would take seconds more to compile.
    """
    body = "".join(
        f"    if {case}: return {formula}\n" for case, formula in cases.items() if formula
    )
    namespace: dict[str, Any] = _NAMES | {"__name__": __name__}
    exec(f"def switch({parameters}):\n{body}    return {otherwise}", namespace)
    return helper(**options)(namespace["switch"])


def _values(codes: Iterable[int], **options: bool) -> Any:
    cases = {}
    for code in codes:
        cases[f"op == {code} and guards == {_KD}"] = ROWS[code].kd
        cases[f"op == {code}"] = ROWS[code].form
    return _switch("op, guards, a, b", cases, "nan", **options)


# The commonest operators are inlined into their loops.
_arithmetic = _values((code for code in ROWS if code <= Op.N3), forceinline=True)
_function = _values(code for code in ROWS if code > Op.N3)
_protect = _switch(
    "op, a, b, f", {f"op == {code}": row.protected for code, row in ROWS.items()}, "f"
)
_underflows = _switch(
    "op",
    {f"op == {code}": "True" for code, row in ROWS.items() if row.underflows},
    "False",
    forceinline=True,
)
# The derivative of f, which is `op` on a and b, by a (side 0) or by b (side 1).
slope = _switch(
    "op, side, a, b, f",
    {
        f"op == {code} and side == {side}": formula
        for code, row in ROWS.items()
        for side, formula in enumerate(row.slopes)
    },
    "nan",
    forceinline=True,
)


@helper(forceinline=True)
def apply(op: int, guards: int, a: float, b: float) -> float:
    """`op` on a, or on a and b.

    Strict guards turn any floating-point fault into NaN, which no later operator can hide.
    """
    result: float = _arithmetic(op, guards, a, b) if op <= Op.N3 else _function(op, guards, a, b)
    if guards == _PROTECTED:
        result = _protect(op, a, b, result)
    if guards == _STRICT:
        underflowed = _underflows(op) & (abs(result) < _SMALLEST) & (a != 0) & (b != 0)
        faulty = (abs(a) > _LARGEST) | (abs(b) > _LARGEST) | underflowed
        return math.nan if faulty else result
    return result


@helper(forceinline=True)
def chain(outer: float, inner: float) -> float:
    """The product of two slopes. A row at which it is not finite has no say in a step."""
    product = outer * inner
    return product if abs(product) < math.inf else 0.0


@helper(_nrt=False, forceinline=True)
def _loop(op: int, guards: int, a: Floats, b: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = apply(op, guards, a[i], b[i])


@helper(_nrt=False, forceinline=True)
def _loop_by_op(op: int, guards: int, a: Floats, b: Floats, out: Floats) -> None:
    """Each call site has a constant operator, so each becomes its own vectorised loop."""
    if op == Op.ADD:
        _loop(plain(Op.ADD.value), guards, a, b, out)
    elif op == Op.SUB:
        _loop(plain(Op.SUB.value), guards, a, b, out)
    elif op == Op.MUL:
        _loop(plain(Op.MUL.value), guards, a, b, out)
    elif op == Op.DIV:
        _loop(plain(Op.DIV.value), guards, a, b, out)
    elif op == Op.N2:
        _loop(plain(Op.N2.value), guards, a, b, out)
    elif op == Op.N3:
        _loop(plain(Op.N3.value), guards, a, b, out)
    else:
        _loop(op, guards, a, b, out)


@helper(_nrt=False)
def apply_to_all(op: int, guards: int, a: Floats, b: Floats, out: Floats) -> None:
    if op > CUSTOM:
        for i in range(len(out)):
            overflowed = guards == _STRICT and (abs(a[i]) > _LARGEST or abs(b[i]) > _LARGEST)
            out[i] = math.nan if overflowed else call(op, VALUE, a[i], b[i])
    elif guards == _KD:
        _loop_by_op(op, plain(_KD), a, b, out)
    elif guards == _STRICT:
        _loop_by_op(op, plain(_STRICT), a, b, out)
    elif guards == _PROTECTED:
        _loop(op, plain(_PROTECTED), a, b, out)
    elif op == Op.EXP:
        exponentials(a, out)
    elif op == Op.SIN or op == Op.COS:
        waves(op == Op.COS, a, out)
    else:
        _loop_by_op(op, plain(_NONE), a, b, out)
