"""Running kernels, which release the GIL, on all cores."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numba
import numpy as np
from threadpoolctl import threadpool_limits

from ..runtime.cpus import usable_cpus


@cache
def thread_count() -> int:
    """The CPUs that this job may use, unless NUMBA_NUM_THREADS allows fewer."""
    return min(int(numba.config.NUMBA_NUM_THREADS), usable_cpus())


class _OneBlasThread:
    """Its idle threads would spin on the cores that score. Of fits that overlap, the last one to
    end lifts the limit."""

    def __init__(self) -> None:
        self._lock, self._fits = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._limit = threadpool_limits(1, "blas")
            self._fits += 1

    def __exit__(self, *_details: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limit.restore_original_limits()


one_blas_thread = _OneBlasThread()


class Threads:
    """A pool of its own, since numba's is not safe to enter from two searches at once."""

    def __init__(self) -> None:
        self.count = thread_count()
        self._pool = ThreadPoolExecutor(max(1, self.count - 1))

    def shares(self, n_items: int) -> list[tuple[int, int]]:
        """The start and stop of each thread's items."""
        cuts = np.linspace(0, n_items, max(1, min(self.count, n_items)) + 1).astype(int)
        return list(pairwise(cuts))

    def run[T](self, function: Callable[..., T], jobs: Sequence[tuple[Any, ...]]) -> list[T]:
        if self.count == 1:
            return [function(*job) for job in jobs]
        others = [self._pool.submit(function, *job) for job in jobs[1:]]
        return [function(*jobs[0]), *(other.result() for other in others)]
