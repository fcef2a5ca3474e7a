"""Running a plan over a grid, one cache-sized tile at a time."""

import math
from typing import NamedTuple

import numpy as np

from ..functions import Op
from ..runtime.arrays import Floats, Ints
from .forest import ARGUMENT, LEFT, OP, RIGHT
from .jit import helper, kernel
from .linear import (
    Stencils,
    Windows,
    average,
    copy,
    differentiate,
    dot,
    fill,
    update_triangle,
    whole_vectors,
)
from .plan import COPY, DESTINATION, PRODUCT, PROJECTION, TRIANGLE
from .pointwise import apply_to_all

SCRATCH_REGISTERS = 4  # the last ones: two for masked operands, then two for window averages


class Grid(NamedTuple):
    """One run's data. Time is the slowest axis, so a time slice is contiguous."""

    inputs: Floats  # (inputs, times * points in a slice)
    space: Floats  # (space axes, points in a slice)
    times: Floats
    stencils: Stencils
    windows: Windows
    guards: int
    has_holes: bool  # the last input, the left side, is NaN at the points that are left out


@helper(_nrt=False)
def _mask(values: Floats, target: Floats, out: Floats) -> None:
    for i in range(len(values)):
        out[i] = 0.0 if math.isnan(target[i]) else values[i]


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
        is_request = PRODUCT <= op <= COPY
        if grid.has_holes and is_request:
            target = grid.inputs[-1][first * points : last * points]
            _mask(a, target, registers[-3])
            _mask(b, target, registers[-4])
            a, b = registers[-3][:size], registers[-4][:size]
        if op == PRODUCT:
            out[chunk, argument] += dot(a, b)
        elif not (is_request or Op.DERIVATIVE <= op <= Op.CONST):
            apply_to_all(op, grid.guards, a, b, registers[to][: whole_vectors(size)])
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
        else:
            for axis in range(len(grid.space) if op == PROJECTION else 0):
                means = registers[len(registers) - 1 - axis % 2]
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
