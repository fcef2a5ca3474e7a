"""exp, sin and cos of whole arrays, to an ulp or two, in loops that vectorise as libm's do not."""

import math
from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Floats
from .fused import fma
from .jit import helper

_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the lowest bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_LN2 = (0.6931471805599453, 2.3190468138462996e-17)  # each as a sum of floats
_HALF_PI = (1.5707963267948966, 6.123233995736766e-17, -1.4973849048591698e-33)
_EXP_RANGE = 750.0  # beyond it the answer is 0 or infinity
_WAVE_RANGE = 1e13  # libm takes larger arguments


def _polynomial(highest_first: list[float]) -> Callable[[float], float]:
    """Its coefficients are constants when it is compiled, so that its loop unrolls."""
    coefficients, count = np.array(highest_first), len(highest_first)

    @helper(_nrt=False, forceinline=True)
    def evaluate(x: float) -> float:
        total: float = coefficients[0]
        for at in range(1, count):
            total = fma(total, x, coefficients[at])
        return total

    return evaluate


_exp_series = _polynomial([1 / math.factorial(n) for n in range(13, -1, -1)])
_sin_series = _polynomial([(-1) ** n / math.factorial(2 * n + 1) for n in range(8, 0, -1)])
_cos_series = _polynomial([(-1) ** n / math.factorial(2 * n) for n in range(8, 0, -1)])


@helper(_nrt=False, forceinline=True)
def _power_of_two(exponent: np.int64) -> float:
    return np.int64((exponent + 1023) << 52).view(np.float64)


@helper(_nrt=False)
def exponentials(a: Floats, out: Floats) -> None:
    for i in range(len(out)):
        x = _EXP_RANGE if a[i] > _EXP_RANGE else -_EXP_RANGE if a[i] < -_EXP_RANGE else a[i]
        shifted = fma(x, 1 / _LN2[0], _ROUNDER)
        doublings = shifted - _ROUNDER
        rest = fma(-doublings, _LN2[1], fma(-doublings, _LN2[0], x))
        count = np.float64(shifted).view(np.int64) - _ROUNDER_BITS
        # In two factors, so that only the last product can overflow or underflow.
        half = count >> 1
        out[i] = _exp_series(rest) * _power_of_two(half) * _power_of_two(count - half)


@helper(_nrt=False)
def waves(is_cosine: bool, a: Floats, out: Floats) -> None:
    beyond = 0
    for i in range(len(out)):
        shifted = fma(a[i], 1 / _HALF_PI[0], _ROUNDER)
        turns, quadrant = shifted - _ROUNDER, np.float64(shifted).view(np.int64) + is_cosine
        rest = fma(-turns, _HALF_PI[0], a[i])
        rest = fma(-turns, _HALF_PI[2], fma(-turns, _HALF_PI[1], rest))
        square = rest * rest
        sine = fma(rest * square, _sin_series(square), rest)
        cosine = fma(square, _cos_series(square), 1.0)
        value = cosine if quadrant & 1 else sine
        out[i] = -value if quadrant & 2 else value
        beyond += abs(a[i]) > _WAVE_RANGE
    for i in range(len(out) if beyond else 0):
        if abs(a[i]) > _WAVE_RANGE:
            out[i] = math.cos(a[i]) if is_cosine else math.sin(a[i])
