"""Running a plan over a grid, one cache-sized tile at a time."""

from typing import NamedTuple

import numpy as np

from ..functions import Op
from .forest import ARGUMENT, LEFT, OP, RIGHT, Ints
from .jit import helper, kernel
from .linear import (
    Floats,
    Stencils,
    Windows,
    average,
    copy,
    differentiate,
    dot,
    fill,
    update_triangle,
)
from .plan import COLUMN, COPY, DESTINATION, PRODUCT, PROJECTION, TRIANGLE
from .pointwise import GUARDS, apply

SCRATCH_REGISTERS = 2  # the last ones
_NONE, _STRICT, _KD = GUARDS.values()


class Grid(NamedTuple):
    """One run's data. Time is the slowest axis, so a time slice is contiguous."""

    inputs: Floats  # (inputs, times * points in a slice)
    space: Floats  # (space axes, points in a slice)
    times: Floats
    stencils: Stencils
    windows: Windows
    guards: int


@helper(_nrt=False, forceinline=True)
def _loop(op: int, guards: int, a: Floats, b: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = apply(op, guards, a[i], b[i])


@helper(_nrt=False, forceinline=True)
def _loop_by_op(op: int, guards: int, a: Floats, b: Floats, out: Floats) -> None:
    """Each call site has a constant operator, so each becomes its own vectorised loop."""
    if op == Op.ADD:
        _loop(np.int64(Op.ADD.value), guards, a, b, out)
    elif op == Op.SUB:
        _loop(np.int64(Op.SUB.value), guards, a, b, out)
    elif op == Op.MUL:
        _loop(np.int64(Op.MUL.value), guards, a, b, out)
    elif op == Op.DIV:
        _loop(np.int64(Op.DIV.value), guards, a, b, out)
    elif op == Op.N2:
        _loop(np.int64(Op.N2.value), guards, a, b, out)
    elif op == Op.N3:
        _loop(np.int64(Op.N3.value), guards, a, b, out)
    else:
        _loop(op, guards, a, b, out)


@helper(_nrt=False)
def pointwise(op: int, guards: int, a: Floats, b: Floats, out: Floats) -> None:
    if guards == _KD:
        _loop_by_op(op, np.int64(_KD), a, b, out)
    elif guards == _STRICT:
        _loop_by_op(op, np.int64(_STRICT), a, b, out)
    else:
        _loop_by_op(op, np.int64(_NONE), a, b, out)


@helper(_nrt=False)
def _write_slices(values: Floats, first: int, last: int, place: int, out: Floats) -> None:
    width = len(values) // (last - first)
    for row in range(last - first):
        copy(values[row * width : (row + 1) * width], out[first + row][place:])


@helper(_nrt=False)
def _run_tile(
    code: Ints, grid: Grid, first: int, last: int, chunk: int, registers: Floats, out: Floats
) -> None:
    points = grid.space.shape[1]
    size = (last - first) * points
    for at in range(len(code)):
        op, argument, to = code[at, OP], code[at, ARGUMENT], code[at, DESTINATION]
        a, b = registers[code[at, LEFT]][:size], registers[code[at, RIGHT]][:size]
        if op == PRODUCT:
            out[chunk, argument] += dot(a, b)
        elif op <= Op.SIGMOID:
            pointwise(op, grid.guards, a, b, registers[to][:size])
        elif op == Op.DERIVATIVE:
            differentiate(grid.stencils, argument, a, registers[to][:size])
        elif op == Op.FIELD:
            copy(grid.inputs[argument][first * points : last * points], registers[to])
        elif op == Op.NUMBER:
            fill(registers[to][:size], np.int64(argument).view(np.float64))
        elif op == Op.COORDINATE:
            for row in range(last - first):
                line = registers[to][row * points : (row + 1) * points]
                if argument < len(grid.space):
                    copy(grid.space[argument], line)
                else:
                    fill(line, grid.times[first + row])
        elif op == COPY:
            copy(a, registers[to])
        elif op == TRIANGLE:
            update_triangle(registers, to, size, out[chunk][argument:])
        elif op == PROJECTION or op == COLUMN:
            for axis in range(len(grid.space) if op == PROJECTION else 0):
                means = registers[len(registers) - 1 - axis % SCRATCH_REGISTERS]
                a = means[: average(grid.windows, axis, grid.windows.layout[axis, 1], a, means)]
            _write_slices(a, first, last, argument, out)


@kernel(_nrt=False)
def run(
    code: Ints, grid: Grid, chunks: Ints, slices_per_tile: int, registers: Floats, out: Floats
) -> None:
    """Run `code` on `chunks`, whose rows are: number, first time slice, end.

    Products and triangles accumulate in the chunk's row of `out`; projections and columns are
    written to each time slice's row.
    """
    for row in range(len(chunks)):
        chunk, start, stop = chunks[row]
        for first in range(start, stop, slices_per_tile):
            _run_tile(code, grid, first, min(first + slices_per_tile, stop), chunk, registers, out)
