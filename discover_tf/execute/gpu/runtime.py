"""The few things asked of numba-cuda: compiling, launching and memory."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import numpy as np
from numba import cuda
from numba.cuda.cudadrv.driver import CudaAPIError

from ...errors import DiscoverError
from ..jit import SIMULATED, cache_on_disk

DeviceArray = Any

# numba-cuda 0.30 looks up this alias before it compiles anything, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)

THREADS = 4 if SIMULATED else 128  # in a block; the simulator starts a Python thread for each

# For an index that is never negative, which spares numba's test for one that counts from the end.
unsigned = cast(Callable[[int], int], np.uint64)


def inlined[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only GPU kernels call."""
    if SIMULATED:
        return function
    return cast(F, cuda.jit(device=True, forceinline=True)(function))


def gpu_kernel(function: Callable[..., None]) -> Any:
    if SIMULATED:
        return cuda.jit(function)
    # Four blocks fill a multiprocessor's shared memory, so registers must suffice for four.
    return cache_on_disk(cuda.jit(launch_bounds=(THREADS, 4))(function))


def launch(kernel: Any, blocks: int, *arguments: Any) -> None:
    """Queue a kernel. Launches and copies all use the default stream, so they run in order."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*under-utilization")  # a small request is no fault
        configured = kernel[int(blocks), THREADS]
    configured(*arguments)


def free_bytes() -> float:
    return float(cuda.current_context().get_memory_info().free)


def upload(array: np.ndarray) -> DeviceArray:
    with _allocating(array.nbytes):
        return cuda.to_device(np.ascontiguousarray(array))


def empty(size: int) -> DeviceArray:
    with _allocating(8 * size):
        return cuda.device_array(size, np.float64)


@contextmanager
def _allocating(n_bytes: int) -> Iterator[None]:
    try:
        yield
    except CudaAPIError as error:
        if "OUT_OF_MEMORY" not in str(error):
            raise
        raise DiscoverError(
            f"the GPU has no room for {n_bytes / 2**20:.0f} MB more; "
            "lower memory_budget_mb, run fewer jobs on it, or use device='cpu'"
        ) from None
