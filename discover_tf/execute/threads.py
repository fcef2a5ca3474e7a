"""Running kernels, which release the GIL, on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba


class Threads:
    """A pool of its own, since numba's is not safe to enter from two searches at once."""

    def __init__(self) -> None:
        # The CPUs that this process may use, unless NUMBA_NUM_THREADS says otherwise.
        self.count = int(numba.config.NUMBA_NUM_THREADS)
        self._pool = ThreadPoolExecutor(max(1, self.count - 1))

    def run(self, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> None:
        others = [self._pool.submit(function, *job) for job in jobs[1:]]
        function(*jobs[0])
        for other in others:
            other.result()
