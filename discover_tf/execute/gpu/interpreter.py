"""The kernel that evaluates terms: a block runs one pack of code over one chunk of points.

A thread takes four points at a time, which share the cost of decoding an instruction. Its registers
are its own part of shared memory, so threads meet only to add up their sums. Blocks of one chunk
are neighbours, and find its columns in the cache.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import cuda

from ...functions import Op
from ...runtime.arrays import Floats, Ints
from ..forest import ARGUMENT, LEFT, OP, RIGHT
from ..fused import fma, rounded_product
from ..jit import plain
from ..linear import Stencils
from ..plan import COLUMN, COPY, DESTINATION, PRODUCT
from ..pointwise import apply, chain, slope
from ..tape import CHAIN, SLOPE
from .runtime import THREADS, gpu_kernel, inlined, unsigned
from .schedule import EXACT_PRODUCT, PACK, REGISTERS
from .sums import add_pairs, two_sum

_POINTS = 4
_TILE = _POINTS * THREADS
CHUNK = 16 * _TILE
_SHARED = REGISTERS * _TILE  # 48 KB, the most that a block gets without asking
SUMS = 2 * PACK  # a block's answers: the high and the low part of each product
_SUMS_STRIDE = SUMS + 1  # odd, so that threads write to different banks

Four = tuple[float, float, float, float]


class Data(NamedTuple):
    """Device arrays. Streamed inputs are part of `work`."""

    inputs: Floats
    work: Floats  # starts with the stored columns and the answering ones, `Slab.size` long each
    space: Floats
    times: Floats


class Slab(NamedTuple):
    """The time slices that a launch covers, in bands. No chunk crosses the end of a band."""

    first: int  # time slice
    size: int  # in points, like the next two
    slice_size: int
    band_size: int
    n_inputs: int
    inputs_at: int
    inputs_stride: int
    sums_at: int  # in `work`: by chunk, pack and then SUMS
    guards: int
    has_holes: int


@inlined
def _load(registers: Floats, at: int) -> Four:
    return (
        registers[unsigned(at)],
        registers[unsigned(at + THREADS)],
        registers[unsigned(at + 2 * THREADS)],
        registers[unsigned(at + 3 * THREADS)],
    )


@inlined
def _save(registers: Floats, at: int, values: Four) -> None:
    for i in range(_POINTS):
        registers[unsigned(at + i * THREADS)] = values[i]


@inlined
def _apply_to_four(op: int, guards: int, a: Four, b: Four) -> Four:
    return (
        apply(op, guards, a[0], b[0]),
        apply(op, guards, a[1], b[1]),
        apply(op, guards, a[2], b[2]),
        apply(op, guards, a[3], b[3]),
    )


@inlined
def _arithmetic(op: int, guards: int, a: Four, b: Four) -> Four:
    """Each call site has a constant operator, so each becomes a few instructions."""
    if op == Op.MUL:
        return _apply_to_four(plain(Op.MUL.value), guards, a, b)
    if op == Op.DIV:
        return _apply_to_four(plain(Op.DIV.value), guards, a, b)
    if op == Op.ADD:
        return _apply_to_four(plain(Op.ADD.value), guards, a, b)
    if op == Op.SUB:
        return _apply_to_four(plain(Op.SUB.value), guards, a, b)
    if op == Op.N2:
        return _apply_to_four(plain(Op.N2.value), guards, a, b)
    return _apply_to_four(plain(Op.N3.value), guards, a, b)


@inlined
def _function(op: int, argument: int, guards: int, a: float, b: float) -> float:
    if op == CHAIN:
        return chain(a, b)
    inner = argument >> 1 if op == SLOPE else op
    result = apply(inner, guards, a, b)
    return slope(inner, argument & 1, a, b, result) if op == SLOPE else result


@inlined
def _divide(a: int, b: int) -> tuple[int, int]:
    """`divmod` within a slab, in 32 bits; a GPU takes several times as long over 64."""
    quotient = int(np.uint32(a) // np.uint32(b))
    return plain(quotient), a - plain(quotient) * b


@inlined
def _derivative(stencils: Stencils, which: int, source: Floats, at: int, point: int) -> float:
    """`linear.differentiate` at one point, with the same roundings and the same reach of a NaN."""
    layout, row = stencils.layout, unsigned(which)
    n, stride, margin = layout[row, 0], layout[row, 1], layout[row, 3]
    i = _divide(_divide(point, stride)[0], n)[1]
    total = 0.0
    for tap in range(layout[row, 4] if margin <= i < n - margin else layout[row, 2]):
        weight = stencils.weights[row, unsigned(tap), unsigned(i)]
        offset = stencils.points[row, unsigned(tap), unsigned(i)] - i
        product = rounded_product(weight, source[unsigned(at + point + offset * stride)])
        total += product if weight != 0 or stride == 1 else 0.0
    return float(total / stencils.divisors[row])


@inlined
def _coordinate(data: Data, slab: Slab, axis: int, point: int) -> float:
    time, place = _divide(point, slab.slice_size)
    return float(
        data.space[axis, place] if axis < len(data.space) else data.times[slab.first + time]
    )


@inlined
def _accumulate(op: int, a: Four, b: Four, counted: int, sums: Floats, slot: int) -> None:
    high = sums[unsigned(2 * slot)]
    if op == PRODUCT:
        for i in range(_POINTS):
            high = fma(a[i], b[i], high) if counted >> i & 1 else high
    else:
        low = sums[unsigned(2 * slot + 1)]
        for i in range(_POINTS):
            if counted >> i & 1:
                product = rounded_product(a[i], b[i])
                high, error = two_sum(high, product)
                low += error + fma(a[i], b[i], -product)
        sums[unsigned(2 * slot + 1)] = low
    sums[unsigned(2 * slot)] = high


@inlined
def _run_tile(
    code: Ints,
    lines: tuple[int, int],
    data: Data,
    stencils: Stencils,
    slab: Slab,
    place: tuple[int, int, int],
    registers: Floats,
    sums: Floats,
) -> None:
    thread, first, last = place
    # Past the chunk's end a thread repeats the last point, and neither counts nor stores it.
    points = (
        first,
        min(first + THREADS, last),
        min(first + 2 * THREADS, last),
        min(first + 3 * THREADS, last),
    )
    target, counted = slab.inputs_at + (slab.n_inputs - 1) * slab.inputs_stride, 0
    for i in range(_POINTS):
        is_hole = slab.has_holes != 0 and math.isnan(data.inputs[unsigned(target + points[i])])
        if first + i * THREADS <= last and not is_hole:
            counted |= 1 << i

    for line in range(lines[0], lines[1]):
        row = unsigned(line)
        op, argument, column = code[row, OP], code[row, ARGUMENT], code[row, LEFT]
        a, b = thread + code[row, LEFT] * _TILE, thread + code[row, RIGHT] * _TILE
        to = thread + code[row, DESTINATION] * _TILE
        if op == PRODUCT or op == EXACT_PRODUCT:
            _accumulate(op, _load(registers, a), _load(registers, b), counted, sums, argument)
        elif op <= Op.N3:
            operands = _load(registers, a), _load(registers, b)
            _save(registers, to, _arithmetic(op, slab.guards, operands[0], operands[1]))
        elif op == Op.FIELD or op == Op.DERIVATIVE:
            source, at = data.inputs, slab.inputs_at + column * slab.inputs_stride
            if column >= slab.n_inputs:
                source, at = data.work, (column - slab.n_inputs) * slab.size
            if op == Op.FIELD:
                values = (
                    source[unsigned(at + points[0])],
                    source[unsigned(at + points[1])],
                    source[unsigned(at + points[2])],
                    source[unsigned(at + points[3])],
                )
            else:
                values = (
                    _derivative(stencils, argument, source, at, points[0]),
                    _derivative(stencils, argument, source, at, points[1]),
                    _derivative(stencils, argument, source, at, points[2]),
                    _derivative(stencils, argument, source, at, points[3]),
                )
            _save(registers, to, values)
        elif op == COPY or op == COLUMN:
            at, values = (argument - slab.n_inputs) * slab.size, _load(registers, a)
            for i in range(_POINTS):
                if first + i * THREADS <= last:
                    kept = op == COPY or counted >> i & 1 != 0
                    data.work[unsigned(at + points[i])] = values[i] if kept else 0.0
        elif op == Op.NUMBER:
            number = np.int64(argument).view(np.float64)
            _save(registers, to, (number, number, number, number))
        else:
            for step in range(0, _TILE, THREADS):
                if op == Op.COORDINATE:
                    value = _coordinate(data, slab, argument, min(first + step, last))
                else:
                    x, y = registers[unsigned(a + step)], registers[unsigned(b + step)]
                    value = _function(op, argument, slab.guards, x, y)
                registers[unsigned(to + step)] = value


def count_chunks(size: int, band_size: int) -> int:
    bands, rest = divmod(size, band_size)
    return bands * math.ceil(band_size / CHUNK) + math.ceil(rest / CHUNK)


@gpu_kernel
def interpret(
    code: Ints,
    packs: Ints,
    first_pack: int,
    n_packs: int,
    adds_up: int,
    data: Data,
    stencils: Stencils,
    slab: Slab,
) -> None:
    """Needs a block for each chunk and each of `n_packs` packs."""
    registers = cuda.shared.array(_SHARED, np.float64)
    sums = cuda.local.array(SUMS, np.float64)
    thread, block = plain(cuda.threadIdx.x), plain(cuda.blockIdx.x)
    chunk, pack = _divide(block, n_packs)
    band, part = _divide(chunk, (slab.band_size + CHUNK - 1) // CHUNK)
    start = band * slab.band_size + part * CHUNK
    stop = min(start + CHUNK, (band + 1) * slab.band_size, slab.size)
    lines = packs[first_pack + pack], packs[first_pack + pack + 1]
    for i in range(SUMS):
        sums[i] = 0.0
    for first in range(start + thread, stop, _TILE):
        _run_tile(code, lines, data, stencils, slab, (thread, first, stop - 1), registers, sums)

    if adds_up:
        cuda.syncthreads()  # the registers are now free to hold every thread's sums
        for i in range(SUMS):
            registers[thread * _SUMS_STRIDE + i] = sums[i]
        cuda.syncthreads()
        for i in range(2 * thread, SUMS, 2 * THREADS):
            high, low = add_pairs(0.0, 0.0, registers, i, _SUMS_STRIDE, THREADS)
            at = slab.sums_at + block * SUMS + i
            data.work[at], data.work[at + 1] = high, low
