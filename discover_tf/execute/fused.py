"""Fused multiply-add, for kernels on both devices."""

from typing import Any

from numba import types
from numba.extending import intrinsic, overload

from .jit import helper


def _fma(a: float, b: float, c: float) -> float:
    """a * b + c, which compiled code rounds only once."""
    return a * b + c


@intrinsic
def _llvm_fma(_typing: Any, _a: Any, _b: Any, _c: Any) -> Any:
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda _context, builder, _signature, arguments: builder.fma(*arguments)


@overload(_fma)
def _compiled_fma(a, b, c):  # type: ignore[no-untyped-def]  # numba compares the signatures
    return lambda a, b, c: _llvm_fma(a, b, c)


@helper(forceinline=True)
def fma(a: float, b: float, c: float) -> float:
    """`_fma`, compiled even where its caller is not, as under the CUDA simulator."""
    return _fma(a, b, c)


@helper(forceinline=True)
def rounded_product(a: float, b: float) -> float:
    """a * b in a form that a GPU's compiler cannot fuse with the sum that it goes into."""
    return fma(a, b, 0.0)
