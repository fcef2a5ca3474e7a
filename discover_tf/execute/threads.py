"""Running kernels, which release the GIL, on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numba
import numpy as np


class Threads:
    """A pool of its own, since numba's is not safe to enter from two searches at once."""

    def __init__(self) -> None:
        # The CPUs that this process may use, unless NUMBA_NUM_THREADS says otherwise.
        self.count = int(numba.config.NUMBA_NUM_THREADS)
        self._pool = ThreadPoolExecutor(max(1, self.count - 1))

    def shares(self, n_items: int) -> list[tuple[int, int]]:
        """The start and stop of each thread's items."""
        cuts = np.linspace(0, n_items, max(1, min(self.count, n_items)) + 1).astype(int)
        return list(pairwise(cuts))

    def run(self, function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]]) -> None:
        others = [self._pool.submit(function, *job) for job in jobs[1:]]
        function(*jobs[0])
        for other in others:
            other.result()
