"""The user's operators. Kernels call them by address, and so need not be compiled again."""

import math
from collections.abc import Callable
from functools import cache
from types import FunctionType
from typing import Any

import numba
import sympy
from llvmlite import ir
from numba import types
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from ..errors import DiscoverError
from ..functions import CUSTOM, Operator, Token
from ..functions.custom import form_of, slopes_of
from ..functions.symbolic import OPERANDS

VALUE = -1  # as `side`, it asks for the value and not for a slope


def kernel_code(token: Token) -> int:
    """The token's `op` for the kernels. One above CUSTOM is an address."""
    if token.op != CUSTOM or not token.operator:
        return token.op
    return int(_compiled(token.operator, token.operator.function).address)


@intrinsic
def call(_typing: Any, _address: Any, _side: Any, _a: Any, _b: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address, *rest = arguments
        kind = ir.FunctionType(ir.DoubleType(), [each.type for each in rest])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), rest)

    return types.float64(types.int64, types.int64, types.float64, types.float64), generate


@cache  # which also keeps the machine code alive
def _compiled(row: Operator, function: Callable[..., float] | None) -> Any:
    jit = numba.njit(error_model="numpy")
    form, by_a, by_b = (
        jit(sympy.lambdify(OPERANDS, each, "math"))
        for each in (form_of(row), *slopes_of(row), 0)[:3]
    )
    value = form
    if function:
        own: Any = jit(function) if isinstance(function, FunctionType) else function
        value = jit((lambda a, b: own(a, b)) if row.arity == 2 else lambda a, _b: own(a))

    def entry(side: int, a: float, b: float) -> float:
        if math.isnan(a) or math.isnan(b):  # which max() or a comparison would hide
            return math.nan
        try:  # adding 0.0 raises on None, which a function without a branch for these gives
            if side == VALUE:
                return value(a, b) + 0.0
            return by_b(a, b) + 0.0 if side else by_a(a, b) + 0.0
        except Exception:
            return math.nan

    try:
        return numba.cfunc("float64(int64, float64, float64)", error_model="numpy")(entry)
    except NumbaError as error:
        cause = " ".join(str(error).split("File")[0].rpartition("frontend)")[2].split())[:300]
        raise DiscoverError(
            f"numba cannot compile the operator {row.name} ({cause}); use only floats, math and "
            "NumPy in it, and put numba.njit on the functions that it calls"
        ) from error
