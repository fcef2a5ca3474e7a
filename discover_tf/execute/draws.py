"""The sampler's output, `token * MARKS + mark` for each step and lane, and how it is read."""

import numpy as np
from numpy.typing import NDArray

from ..program import Batch
from ..runtime.arrays import Ints
from .jit import kernel

IDLE, INSIDE, LAST, DEAD_END = range(MARKS := 4)


def unpack(stream: NDArray[np.integer]) -> tuple[Batch, int]:
    """The programs in a stream, and how many met a dead end. Those are left incomplete."""
    codes, offsets = np.empty(stream.size, np.int64), np.zeros(stream.size + 1, np.int64)
    n_programs, n_dead_ends = _read(stream, codes, offsets)
    offsets = offsets[: n_programs + 1].copy()
    return Batch(codes[: offsets[-1]], offsets), n_dead_ends


@kernel(_nrt=False)
def _read(stream: NDArray[np.integer], codes: Ints, offsets: Ints) -> tuple[int, int]:
    """Compiled, since NumPy would take longer over a large batch than a GPU takes to draw it."""
    n_codes = n_programs = n_dead_ends = 0
    for lane in range(stream.shape[1]):
        for step in range(stream.shape[0]):
            code, mark = divmod(stream[step, lane], MARKS)
            if mark == IDLE:  # a lane that has stopped never starts again
                break
            codes[n_codes] = code
            n_codes += mark != DEAD_END
            offsets[n_programs + 1] = n_codes
            n_programs += mark != INSIDE
            n_dead_ends += mark == DEAD_END
    return n_programs, n_dead_ends
