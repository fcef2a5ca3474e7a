"""How kernels are compiled and cached."""

import hashlib
import os
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from ..runtime.cache_dir import cache_dir
from ..runtime.locks import Lock
from .kernel_cache import cache_in

_PACKAGE = Path(__file__).parents[1]
_KERNEL_SOURCES = sorted(
    path
    for pattern in ("execute/**/*.py", "const/*.py", "functions/*.py", "stridge.py")
    for path in _PACKAGE.glob(pattern)
)
_LONGEST_WAIT = 120  # seconds, for another job to compile a kernel

# numba's CUDA simulator runs GPU kernels as Python.
SIMULATED = bool(numba.config.ENABLE_CUDASIM)

# Lets a sum vectorise. `fastmath=True` would also assume away the NaN that marks a bad term.
REORDERED_SUMS = {"reassoc", "contract"}

# numba compiles a function again for each literal passed to it; this makes one an ordinary integer.
plain = cast(Callable[[int], int], np.int64)


def _kernel_cache() -> Path:
    # numba checks only a kernel's own file for changes, but kernels inline code from others.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in _KERNEL_SOURCES))
    return cache_dir("NUMBA_CACHE_DIR", "kernels") / digest.hexdigest()[:16]


_KERNEL_CACHE = _kernel_cache()


def helper[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Compile a function that only kernels call. Floats follow IEEE rules and never raise."""
    compile_ = numba.njit(
        error_model="numpy", no_cpython_wrapper=not SIMULATED, no_cfunc_wrapper=True, **options
    )
    return cast(Callable[[F], F], compile_)


def kernel[F: Callable[..., Any]](**options: Any) -> Callable[[F], F]:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""

    def decorate(function: F) -> F:
        compiled = numba.njit(error_model="numpy", nogil=True, no_cfunc_wrapper=True, **options)(
            function
        )
        if not hasattr(compiled, "enable_caching"):  # NUMBA_DISABLE_JIT
            return function
        compiled.compile = _one_job_at_a_time(compiled.compile, function.__name__)
        return cast(F, cache_on_disk(compiled))

    return decorate


def _one_job_at_a_time(compile_: Callable[[Any], Any], name: str) -> Callable[[Any], Any]:
    """Jobs that start together then compile a kernel once, and cannot mix up its cache files."""

    def locked(signature: Any) -> Any:
        with global_compiler_lock, ExitStack() as held:
            with suppress(OSError):  # a read-only cache needs no lock
                held.enter_context(Lock(_KERNEL_CACHE / f"{name}.lock").held(_LONGEST_WAIT))
            return compile_(signature)

    return locked


def is_cached(name: str) -> bool:
    """Whether the kernel `module.function` is on disk, or never will be."""
    return any(_KERNEL_CACHE.glob(f"*/{name}-*.nbi")) or not os.access(_KERNEL_CACHE, os.W_OK)


def cache_on_disk(compiled: Any) -> Any:
    return cache_in(_KERNEL_CACHE, compiled)
