"""A register machine that evaluates the right sides of a system, and their Jacobian.

A register holds a quantity on one time slice: first at the free points, which are integrated, and
then at the held points, which follow the data. The first registers are the blocks of the state,
whose unknown `point * n_blocks + block` keeps the Jacobian banded.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...functions import CURVE, CUSTOM, Op
from ...runtime.arrays import Floats, Ints
from ..custom import VALUE, call
from ..jit import REORDERED_SUMS, helper, plain
from ..pointwise import GUARDS, apply, chain
from .banded import factorise, solve

# An instruction is (op, out, a, b). Besides the pointwise operators on registers a and b:
NUMBER = int(Op.NUMBER)  # numbers[a]
TIME = int(Op.COORDINATE)  # since the start
GIVEN = int(Op.FIELD)  # the b-th time derivative of series a, into the end of the register
DERIVATIVE = int(Op.DERIVATIVE)  # matrix b times register a
SERIES = CURVE  # Chebyshev series of register a, with the numbers[b] coefficients that follow
POSITIVE = CURVE - 1  # 1 where register a is positive, else 0
MASK = CURVE - 2  # register b where register a is not 0, else 0 even if b is NaN
SOLVE = CURVE - 3  # the inverse of mass matrix a times the register; b says that it is constant

_UNGUARDED = GUARDS["none"]


class Machine(NamedTuple):
    """A link is (row block, column block, matrix, register of slopes, is on the left side).

    It stands for diag(slopes) @ matrix: one symbol's part in the Jacobian of one equation.
    """

    code: Ints  # (instructions, 4), which leave the rate of each block in a register
    slope_code: Ints  # run after `code`, it fills the registers that `links` name
    numbers: Floats
    rates: Ints  # that register, by block
    links: Ints  # (links, 5)
    mass_links: Ints  # the same for the mass matrices, each as a system of one block
    mass_starts: Ints  # (masses + 1), into `mass_links`
    masses: Floats  # (masses, free points, band), all zero until factorised
    # The matrices in compressed rows, each from all points to the free ones:
    row_starts: NDArray[np.uint32]  # (matrices, free points + 1)
    columns: NDArray[np.uint32]
    weights: Floats
    # What the data gives, as cubics in the time since the start of each interval:
    times: Floats  # from 0
    cubics: Floats  # (intervals, 4, points of all series), lowest power first
    series_starts: Ints  # (series + 1)
    registers: Floats  # (registers, points)


@helper(_nrt=False, fastmath=REORDERED_SUMS)
def _differentiate(m: Machine, matrix: int, values: Floats, out: Floats) -> None:
    starts, columns, weights = m.row_starts[matrix], m.columns, m.weights
    for i in range(len(starts) - 1):
        total, at, end = 0.0, np.uint64(starts[i]), np.uint64(starts[i + 1])
        while at < end:
            total += weights[at] * values[columns[at]]
            at += np.uint64(1)
        out[i] = total


@helper(_nrt=False)
def _interpolate(m: Machine, series: int, order: int, t: float, out: Floats) -> None:
    low, high = plain(0), len(m.cubics)
    while high - low > 1:
        middle = (low + high) // 2
        if m.times[middle] <= t:
            low = middle
        else:
            high = middle
    s, cubic, first = t - m.times[low], m.cubics[low], m.series_starts[series]
    w0, w1, w2, w3 = 1.0, s, s * s, s * s * s
    for _ in range(order):
        w0, w1, w2, w3 = 0.0, w0, 2 * w1, 3 * w2
    count = m.series_starts[series + 1] - first
    for i in range(count):
        j = np.uint64(first + i)
        value = w0 * cubic[0, j] + w1 * cubic[1, j] + w2 * cubic[2, j] + w3 * cubic[3, j]
        out[np.uint64(len(out) - count + i)] = value


@helper(_nrt=False)
def _pointwise(op: int, a: Floats, b: Floats, out: Floats, size: int) -> None:
    if op == Op.ADD:  # the two commonest get loops that vectorise
        for i in range(size):
            out[i] = a[i] + b[i]
    elif op == Op.MUL:
        for i in range(size):
            out[i] = a[i] * b[i]
    else:
        for i in range(size):
            if op > CUSTOM:
                out[i] = call(op, VALUE, a[i], b[i])
            elif op == POSITIVE:
                out[i] = 1.0 if a[i] > 0 else 0.0
            elif op == MASK:
                out[i] = b[i] if a[i] != 0 else 0.0
            else:
                out[i] = apply(op, plain(_UNGUARDED), a[i], b[i])


@helper(_nrt=False)
def assemble(m: Machine, links: Ints, left: float, right: float, band: Floats) -> None:
    """left * M - right * J, where M dy/dt = J y is the system, linearised by `links`."""
    size, reach = m.row_starts.shape[1] - 1, band.shape[1] // 2
    n_blocks = len(band) // size
    for i in range(len(band)):
        for j in range(band.shape[1]):
            band[i, j] = 0.0
        band[i, reach] = left
    for link in range(len(links)):
        starts, slopes = m.row_starts[links[link, 2]], m.registers[links[link, 3]]
        factor, block = left if links[link, 4] else right, links[link, 1]
        for i in range(size):
            row, slope = i * n_blocks + links[link, 0], chain(factor, slopes[i])
            for at in range(starts[i], starts[i + 1]):
                if m.columns[at] < size:
                    column = np.uint64(m.columns[at] * n_blocks + block - row + reach)
                    band[np.uint64(row), column] -= slope * m.weights[at]


@helper(_nrt=False)
def times_mass(m: Machine, x: Floats, out: Floats) -> None:
    """M x, for the M of `assemble`."""
    size, n_blocks, links = m.row_starts.shape[1] - 1, len(m.rates), m.links
    for i in range(len(x)):
        out[i] = x[i]
    for link in range(len(links)):
        starts, slopes = m.row_starts[links[link, 2]], m.registers[links[link, 3]]
        for i in range(size if links[link, 4] else 0):
            for at in range(starts[i], starts[i + 1]):
                if m.columns[at] < size:
                    part = m.weights[at] * x[m.columns[at] * n_blocks + links[link, 1]]
                    out[i * n_blocks + links[link, 0]] -= chain(slopes[i], part)


@helper(_nrt=False)
def run(m: Machine, code: Ints, t: float) -> None:
    size, registers = m.row_starts.shape[1] - 1, m.registers
    for line in range(len(code)):
        op, out, a, b = code[line, 0], registers[code[line, 1]], code[line, 2], code[line, 3]
        if op in (NUMBER, TIME):
            value = t if op == TIME else m.numbers[a]
            for i in range(size):
                out[i] = value
        elif op == GIVEN:
            _interpolate(m, a, b, t, out)
        elif op == DERIVATIVE:
            _differentiate(m, b, registers[a], out)
        elif op == SERIES:
            for i in range(size):  # Clenshaw's recurrence
                s, last, before = registers[a, i], 0.0, 0.0
                for at in range(b + int(m.numbers[b]), b, -1):
                    last, before = m.numbers[at] + 2 * s * last - before, last
                out[i] = last - s * before
        elif op == SOLVE:
            band = m.masses[a]
            if b == 0 or band[0, band.shape[1] // 2] == 0:
                assemble(m, m.mass_links[m.mass_starts[a] : m.mass_starts[a + 1]], 1.0, 0.0, band)
                factorise(band)
            solve(band, out)
        else:
            _pointwise(op, registers[a], registers[b], out, size)


@helper(_nrt=False)
def rate(m: Machine, t: float, state: Floats, out: Floats) -> None:
    size, n_blocks = m.row_starts.shape[1] - 1, len(m.rates)
    for block in range(n_blocks):
        values = m.registers[block]
        for i in range(size):
            values[i] = state[np.uint64(i * n_blocks + block)]
    run(m, m.code, t)
    for block in range(n_blocks):
        values = m.registers[m.rates[block]]
        for i in range(size):
            out[np.uint64(i * n_blocks + block)] = values[i]
