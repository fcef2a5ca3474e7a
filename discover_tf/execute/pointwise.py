"""Each pointwise operator under each set of guards, and its derivative.

The functions of single numbers are compiled for the GPU too.
"""

import math
import sys

from ..functions import GUARD_FLOOR, Op
from ..runtime.arrays import Floats
from .elementary import exponentials, waves
from .fused import fma, rounded_product
from .jit import helper, plain

GUARDS = {"none": 0, "strict": 1, "kd": 2, "protected": 3}
_NONE, _STRICT, _KD, _PROTECTED = GUARDS.values()

_KD_POWER_LIMIT = 1e6
_KD_EXP_LIMIT = 50.0
_PROTECTED_FLOOR, _PROTECTED_EXP_LIMIT, _PROTECTED_POWER_LIMIT = 1e-3, 100.0, 1e6
_SMALLEST, _LARGEST = sys.float_info.min, sys.float_info.max


@helper(forceinline=True)
def _clip(a: float, limit: float) -> float:
    return limit if a > limit else -limit if a < -limit else a  # keeps NaN, unlike min and max


@helper(forceinline=True)
def _power(a: float, exponent: int) -> float:
    """a^3, a^4 or a^5, rounded as `pow` rounds, since high derivatives magnify the last bit."""
    value, error = a, 0.0
    for _ in range(exponent - 1):
        product = rounded_product(value, a)
        value, error = product, fma(error, a, fma(value, a, -product))
    return value + error


@helper(forceinline=True)
def _arithmetic(op: int, guards: int, a: float, b: float) -> float:
    if op == Op.ADD:
        return a + b
    if op == Op.SUB:
        return a - b
    if op == Op.MUL:
        return a * b
    if op == Op.DIV:
        if guards == _KD:
            b += GUARD_FLOOR if b >= 0 else -GUARD_FLOOR
        return a / b
    if guards == _KD:
        a = _clip(a, _KD_POWER_LIMIT)
    return a * a if op == Op.N2 else _power(a, 3)


@helper()
def _function(op: int, guards: int, a: float) -> float:
    if op == Op.N4 or op == Op.N5:
        return _power(a, 4 if op == Op.N4 else 5)
    if op == Op.NEG:
        return -a
    if op == Op.ABS:
        return abs(a)
    if op == Op.INV:
        return 1.0 / a
    if op == Op.SQRT:
        return math.sqrt(a)
    if op == Op.EXP or op == Op.EXPNEG:
        a = a if op == Op.EXP else -a
        return math.exp(_clip(a, _KD_EXP_LIMIT) if guards == _KD else a)
    if op == Op.LOG or op == Op.LOGABS:
        if guards == _KD:
            return math.log(GUARD_FLOOR if abs(a) < GUARD_FLOOR else abs(a))
        return math.log(a if op == Op.LOG else abs(a))
    if op == Op.SIN:
        return math.sin(a)
    if op == Op.COS:
        return math.cos(a)
    if op == Op.TAN:
        return math.tan(a)
    if op == Op.TANH:
        return math.tanh(a)
    return 1.0 / (1.0 + math.exp(-a))


@helper(forceinline=True)
def _underflowed(op: int, a: float, b: float, result: float) -> bool:
    """Whether a tiny result stands for one that is not zero."""
    tiny = abs(result) < _SMALLEST
    if op == Op.MUL:
        return tiny & (a != 0) & (b != 0)
    if Op.DIV <= op <= Op.N5 or op == Op.INV:
        return tiny & (a != 0)
    return tiny & (op == Op.EXP or op == Op.EXPNEG or op == Op.SIGMOID)


@helper()
def _protected(op: int, a: float, b: float) -> float:
    """The original's closures: outside its safe range, an operator gives 0 or 1."""
    is_safe, fallback = True, 1.0 if op == Op.DIV or op == Op.SIGMOID else 0.0
    if op == Op.DIV or op == Op.INV or op == Op.LOG or op == Op.LOGABS:
        is_safe = abs(b if op == Op.DIV else a) > _PROTECTED_FLOOR
    elif op == Op.EXP or op == Op.EXPNEG or op == Op.SIGMOID:
        is_safe = (a if op == Op.EXP else -a) < _PROTECTED_EXP_LIMIT
    elif Op.N2 <= op <= Op.N4:
        is_safe = abs(a) < _PROTECTED_POWER_LIMIT
    a, none = abs(a) if op == Op.LOG or op == Op.SQRT else a, plain(_NONE)
    result = _arithmetic(op, none, a, b) if op <= Op.N3 else _function(op, none, a)
    return result if is_safe else fallback


@helper(forceinline=True)
def apply(op: int, guards: int, a: float, b: float) -> float:
    """`op` on a, or on a and b.

    Strict guards turn any floating-point fault into NaN, which no later operator can hide.
    """
    if guards == _PROTECTED:
        return _protected(op, a, b)
    result = _arithmetic(op, guards, a, b) if op <= Op.N3 else _function(op, guards, a)
    if guards == _STRICT:
        faulty = (abs(a) > _LARGEST) | (abs(b) > _LARGEST) | _underflowed(op, a, b, result)
        return math.nan if faulty else result
    return result


@helper(forceinline=True)
def slope(op: int, side: int, a: float, b: float, result: float) -> float:
    """The derivative of `result`, which is `op` on a and b, by a (side 0) or by b (side 1)."""
    if op <= Op.SUB:
        return -1.0 if op == Op.SUB and side else 1.0
    if op == Op.MUL:
        return a if side else b
    if op == Op.DIV:
        return (-result if side else 1.0) / b
    if op <= Op.N5:
        return float((op - Op.N2.value + 2) * a ** (op - Op.N2.value + 1))
    if op == Op.NEG or op == Op.ABS:
        return -1.0 if op == Op.NEG or a < 0 else 1.0
    if op == Op.INV:
        return -result * result
    if op == Op.SQRT:
        return 0.5 / result
    if op == Op.EXP or op == Op.EXPNEG:
        return result if op == Op.EXP else -result
    if op == Op.LOG or op == Op.LOGABS:
        return 1.0 / a
    if op == Op.SIN or op == Op.COS:
        return math.cos(a) if op == Op.SIN else -math.sin(a)
    if op == Op.TAN or op == Op.TANH:
        return 1.0 + (result if op == Op.TAN else -result) * result
    return result * (1.0 - result)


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
    if guards == _KD:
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
