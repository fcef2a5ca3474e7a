"""Compiling kernels in a second process, during the first run after an install.

numba compiles one function at a time. While this process takes the longest kernels, the first
imports TensorFlow and takes the others; each finds the other's in the cache.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .. import stridge
from ..const import descent
from ..execute import forest, linear, tiles
from ..execute.jit import is_cached
from ..execute.ode import stepping
from ..runtime.cpus import usable_cpus

_LONGEST = {"grid": "tiles.run", "table": "descent.fit_programs"}


@contextmanager
def precompiling(kind: str, *later: str) -> Iterator[bool]:
    """For a "grid" or a "table", and then any `later` kind; gives whether there is work to do."""
    if is_cached(_LONGEST[kind]) or usable_cpus() < 2:
        yield False
        return
    command = [sys.executable, "-P", "-m", __name__, kind, *later]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as helper:
        try:
            yield True
        finally:
            helper.kill()


def compile_for(kind: str) -> None:
    """Call the kernels with no work, but with the types that a search gives them."""

    def floats(rank: int) -> np.ndarray:
        return np.zeros((0,) * rank)

    def ints(rank: int) -> np.ndarray:
        return np.zeros((0,) * rank, np.int64)

    offsets = np.zeros(1, np.int64)
    if kind == "table":
        table = descent.Table(floats(2), floats(1), floats(1), 0, 0, floats(2), floats(2))
        descent.fit_programs(ints(2), offsets, False, table, floats(1), floats(2))
        return
    stencils = linear.Stencils(ints(3), floats(3), floats(1), ints(2))
    windows = linear.Windows(floats(3), ints(3), ints(2))
    grid = tiles.Grid(floats(2), floats(2), floats(1), stencils, windows, 0, False)
    tiles.run(ints(2), grid, ints(2), 1, floats(2), floats(2))
    forest.meeting_pairs(ints(1), offsets, np.zeros(0, np.uint64))
    linear.row_products(floats(2), ints(2))
    stridge.solve_from_products(floats(1), offsets)
    stepping.compile_kernel()


if __name__ == "__main__":
    for each in sys.argv[1:]:
        compile_for(each)
