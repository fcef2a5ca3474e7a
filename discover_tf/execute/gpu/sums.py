"""The kernels that shorten what the interpreter leaves. The grid alone fixes each sum's order."""

from typing import NamedTuple

import numpy as np
from numba import cuda

from ...runtime.arrays import Floats
from ..fused import fma
from ..jit import plain
from ..linear import Windows
from .runtime import THREADS, gpu_kernel, inlined, unsigned

# Along the last axis, this many neighbouring threads share a window, so as to read neighbours.
SHARERS = min(16, THREADS)


@inlined
def two_sum(a: float, b: float) -> tuple[float, float]:
    """a + b and its rounding error, by Knuth's method."""
    total = a + b
    b_taken = total - a
    return total, (a - (total - b_taken)) + (b - b_taken)


@inlined
def add_pairs(
    high: float, low: float, parts: Floats, first: int, stride: int, count: int
) -> tuple[float, float]:
    """Add `count` numbers to one, where each is the sum of a high and a low part."""
    for i in range(count):
        high, error = two_sum(high, parts[unsigned(first + i * stride)])
        high, low = two_sum(high, error + (low + parts[unsigned(first + i * stride + 1)]))
    return high, low


@gpu_kernel
def add_chunks(
    work: Floats, sums_at: int, n_chunks: int, width: int, totals_at: int, resumes: int
) -> None:
    """Add rows of `width` numbers to the totals, in order. Needs a thread for each pair."""
    i = 2 * (plain(cuda.blockIdx.x) * THREADS + plain(cuda.threadIdx.x))
    if i < width:
        at = totals_at + i
        high, low = (work[at], work[at + 1]) if resumes else (0.0, 0.0)
        work[at], work[at + 1] = add_pairs(high, low, work, sums_at + i, width, n_chunks)


class Averaging(NamedTuple):
    """(lines, length, stride) numbers become (lines, windows, stride), all within `work`."""

    axis: int
    source_at: int
    out_at: int
    n_out: int
    first: int  # the axis point at which the lines start; from 1 on, the sums are resumed
    length: int
    stride: int
    sharers: int


@gpu_kernel
def average(work: Floats, windows: Windows, job: Averaging) -> None:
    """Needs `job.sharers` threads for each number that it writes."""
    parts = cuda.shared.array(THREADS, np.float64)
    thread = plain(cuda.threadIdx.x)
    out, share = divmod(plain(cuda.blockIdx.x) * THREADS + thread, job.sharers)
    leads, total = out < job.n_out and share == 0, 0.0
    if out < job.n_out:
        outer, inner = divmod(out, job.stride)
        line, window = divmod(outer, windows.layout[job.axis, 2])
        origin = job.source_at + (line * job.length - job.first) * job.stride + inner
        start = max(windows.spans[job.axis, window, 0], job.first)
        stop = min(windows.spans[job.axis, window, 1], job.first + job.length)
        weights = windows.weights[job.axis, window]
        if leads and job.first:
            total = work[job.out_at + out]
        for i in range(start + share, stop, job.sharers):
            total = fma(weights[unsigned(i)], work[unsigned(origin + i * job.stride)], total)
    parts[thread] = total
    cuda.syncthreads()
    if leads:
        for other in range(1, job.sharers):
            total += parts[thread + other]
        work[job.out_at + out] = total
