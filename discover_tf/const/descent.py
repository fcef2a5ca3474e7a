"""Fitting the `const` tokens of a program by Levenberg-Marquardt, with exact derivatives.

The linear coefficients are solved for at every step (variable projection). Starting points are
spread around the size that each constant must have for its sum to balance, so the fit depends
neither on luck nor on the data's units.
"""

import math
from typing import NamedTuple

import numpy as np

from ..execute.jit import helper, kernel, plain
from ..execute.linear import copy, dot, fill
from ..execute.tape import ROWS_PER_TILE, Tape, backward, forward, make_tape, natural_sizes
from ..functions import Op
from ..runtime.arrays import Floats, Ints

_SAMPLE_ROWS = ROWS_PER_TILE  # starts are tried on the first rows, which should be a fair sample
_DESCENTS = 3
MOST_STEPS = 40
_LONGEST_STEP = 10  # times a constant's magnitude plus its natural size
_ROUGH, FINE = 3e-4, 1e-11  # a descent ends when a step promises a smaller relative gain
_RIDGE = 1e-13
NEARLY_EXACT = 1e-6  # a misfit that products give too few digits of

# Starts, as multiples of each constant's natural size: 1, and then a low-discrepancy sequence
# that covers either sign and 1/30 to 30.
_POSITIONS = (np.outer(np.arange(400), np.sqrt([2, 3, 5, 7, 11, 13, 17, 19])) + 0.75) % 1
FACTORS = np.copysign(900 ** (np.abs(2 * _POSITIONS - 1) - 0.5), _POSITIONS - 0.5)


class Table(NamedTuple):
    columns: Floats  # (columns, rows)
    sizes: Floats  # the typical magnitude of each column
    target: Floats
    guards: int
    starts_per_constant: int
    factors: Floats  # (starts, constants), as `FACTORS`
    # If it has rows, it is `linear_map @ values` that must match the target. The columns then fit
    # in one tile, and need not be as long as the target.
    linear_map: Floats


class Work(NamedTuple):
    values: Floats  # (nodes, rows in a tile)
    slopes: Floats
    images: Floats  # of the terms and the derivatives, under a table's linear map
    # Of the terms, the derivatives by each free constant, and the target. There are two, so that
    # a step which fails leaves the last one whole.
    grams: Floats
    factor: Floats
    solution: Floats


@helper(_nrt=False)
def _misfit(tape: Tape, table: Table, rows: int, size: int, work: Work, which: int) -> float:
    """The relative squared residual. Gram matrix `which` gets `size` columns and the target.

    If `rows` fit in a tile, the nodes that hold no free constant must be evaluated already.
    """
    n_terms, gram = len(tape.terms), work.grams[which]
    for i in range(size + 1):
        fill(gram[i][: i + 1], 0.0)
    is_mapped = len(table.linear_map) > 0
    for start in range(0, rows, ROWS_PER_TILE):
        count, first = min(ROWS_PER_TILE, rows - start), start if rows > ROWS_PER_TILE else -1
        forward(tape, table.columns, table.guards, first, count, work.values)
        if size > n_terms:
            backward(tape, count, work.values, work.slopes)
        target = table.target if is_mapped else table.target[start : start + count]
        for i in range(size):
            a = work.values[tape.terms[i]] if i < n_terms else work.slopes[tape.free[i - n_terms]]
            if is_mapped:
                for row in range(len(target)):
                    work.images[i, row] = dot(table.linear_map[row], a)
                a = work.images[i]
            for j in range(i + 1):
                b = (
                    work.values[tape.terms[j]]
                    if j < n_terms
                    else work.slopes[tape.free[j - n_terms]]
                )
                gram[i, j] += dot(a[: len(target)], work.images[j] if is_mapped else b)
            gram[size, i] += dot(target, a)
        gram[size, size] += dot(target, target)
    return solve(work, gram, n_terms, size, n_terms, 0.0)


@helper(_nrt=False, forceinline=True)
def solve(work: Work, gram: Floats, size: int, row: int, n_terms: int, damping: float) -> float:
    """Regress the target, which is in `row`, on `size` columns; returns the relative residual.

    Columns past the terms are damped. One that adds nothing to the others gets no weight.
    """
    factor, solution = work.factor, work.solution
    residual = gram[row, row]
    for i in range(size):
        for j in range(i + 1):
            entry = gram[i, j]
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry * factor[j, j]
            elif _RIDGE * gram[i, i] < entry < math.inf:
                factor[i, i] = 1 / math.sqrt(entry * (1 + damping * (i >= n_terms)))
            elif i < n_terms and not gram[i, i] < math.inf:
                return math.inf
            else:
                fill(factor[i][: i + 1], 0.0)
        solution[i] = gram[row, i] if factor[i, i] else 0.0
        for k in range(i):
            solution[i] -= factor[i, k] * solution[k]
        solution[i] *= factor[i, i]
        residual -= solution[i] ** 2
    for i in range(size - 1, -1, -1):
        for k in range(i + 1, size):
            solution[i] -= factor[k, i] * solution[k]
        solution[i] *= factor[i, i]
    return float(residual / gram[row, row])


@helper(_nrt=False, forceinline=True)
def propose(
    tape: Tape,
    work: Work,
    accepted: int,
    at: Floats,
    sizes: Floats,
    misfit: float,
    damping: float,
    gain: float,
) -> bool:
    """Put a step from `at` on the tape. If none is worth taking, its constants are spoilt."""
    n_terms, size = len(tape.terms), len(tape.terms) + len(tape.free)
    solve(work, work.grams[accepted], n_terms, size, n_terms, 0.0)
    for c, node in enumerate(tape.free):  # a derivative counts with its term's coefficient
        tape.numbers[node] = work.solution[tape.owners[c]] or math.inf
    promised = solve(work, work.grams[accepted], size, size, n_terms, damping)
    if not misfit - promised > gain * misfit + 1e-16:
        return False
    reach = 1.0  # a longer step tends to land on the plateau where a constant is all but infinite
    for c, node in enumerate(tape.free):
        tape.numbers[node] = work.solution[n_terms + c] / tape.numbers[node]
        reach = max(reach, abs(tape.numbers[node]) / (abs(at[c]) + sizes[node]) / _LONGEST_STEP)
    for c, node in enumerate(tape.free):
        tape.numbers[node] = at[c] + tape.numbers[node] / reach
    return True


def next_damping(damping: float, improved: bool) -> float:
    return damping / 5 if improved else 4 * damping + 1


_next_damping = helper()(next_damping)


@helper(_nrt=False)
def _descend(
    tape: Tape, table: Table, rows: int, work: Work, at: Floats, sizes: Floats, gain: float
) -> float:
    """Move the free constants `at` to a local minimum, and return its misfit."""
    size, damping, accepted = len(tape.terms) + len(tape.free), 0.0, plain(0)
    _place(tape, at)
    misfit = _misfit(tape, table, rows, size, work, accepted)
    for _ in range(MOST_STEPS):
        if not propose(tape, work, accepted, at, sizes, misfit, damping, gain):
            break
        reached = _misfit(tape, table, rows, size, work, 1 - accepted)
        damping = _next_damping(damping, reached < misfit)
        if reached < misfit:
            for c, node in enumerate(tape.free):
                at[c] = tape.numbers[node]
            misfit, accepted = reached, 1 - accepted
    _place(tape, at)
    return misfit


@helper(_nrt=False, forceinline=True)
def _place(tape: Tape, constants: Floats) -> None:
    for c, node in enumerate(tape.free):
        tape.numbers[node] = constants[c]


@helper()
def best_start(tape: Tape, table: Table, work: Work) -> tuple[Floats, Floats]:
    """The nodes' natural sizes, and the free constants that suit the first rows best, if any do."""
    n_free, rows = len(tape.free), table.columns.shape[1]
    sample, sizes = min(rows, _SAMPLE_ROWS), natural_sizes(tape, table.sizes)
    for node in range(len(sizes)):
        if tape.tokens[node, 0] == Op.CONST:  # idle ones keep this; unequal, so as not to cancel
            tape.numbers[node] = sizes[node] * (1 + node / 8)
    forward(tape, table.columns, table.guards, plain(0), sample, work.values)

    starts = np.empty((table.starts_per_constant * n_free, n_free))
    misfits, factors = np.empty(len(starts)), table.factors
    for number in range(len(starts)):
        for c, node in enumerate(tape.free):
            starts[number, c] = sizes[node] * factors[number % len(factors), c % factors.shape[1]]
        _place(tape, starts[number])
        misfits[number] = _misfit(tape, table, sample, len(tape.terms), work, plain(0))
    best, winner = math.inf, -1
    for descent in range(_DESCENTS if n_free else 0):
        # Starts of the same signs often share a basin, so the second descent takes other signs.
        number, lowest = -1, math.inf
        for other in range(len(misfits)):
            alike = descent == 1
            for c in range(n_free):
                alike &= starts[other, c] * starts[winner, c] > 0
            if misfits[other] + alike < lowest:
                number, lowest = other, misfits[other] + alike
        if number < 0:
            break
        misfits[number] = math.inf
        reached = _descend(tape, table, sample, work, starts[number], sizes, _ROUGH)
        if reached < best - _ROUGH * reached:
            best, winner = reached, number
    return sizes, starts[winner] if winner >= 0 else misfits[:0]


@helper(_nrt=False)
def _residual(tape: Tape, table: Table, work: Work) -> float:
    """The relative residual of `work.solution`, summed directly, which keeps a tiny one exact."""
    rows, total = len(table.target), 0.0
    for start in range(0, rows, ROWS_PER_TILE):
        count = min(ROWS_PER_TILE, rows - start)
        forward(tape, table.columns, table.guards, start, count, work.values)
        errors = work.slopes[0][:count]
        copy(table.target[start : start + count], errors)
        for term in range(len(tape.terms)):
            weight, values = work.solution[term], work.values[tape.terms[term]]
            for i in range(count):
                errors[i] -= weight * values[i]
        total += dot(errors, errors)
    return float(total / work.grams[0, len(tape.terms), len(tape.terms)])


@helper()
def make_work(offsets: Ints) -> Work:
    longest = 1
    for program in range(len(offsets) - 1):
        longest = max(longest, offsets[program + 1] - offsets[program])
    size = longest + 2
    return Work(
        np.empty((longest, ROWS_PER_TILE)),
        np.empty((longest, ROWS_PER_TILE)),
        np.empty((size, ROWS_PER_TILE)),
        np.empty((2, size, size)),
        np.empty((size, size)),
        np.empty(size),
    )


@kernel()
def fit_programs(
    tokens: Ints, offsets: Ints, splits_sums: bool, table: Table, numbers: Floats, fits: Floats
) -> None:
    """Fit each complete program in `tokens`, whose rows are op, arity and column.

    `numbers` has the value of each number token, and receives that of each `const`. A row of
    `fits` receives the relative squared residual, NaN if a term is not finite, and the first
    term's coefficient.
    """
    work, rows = make_work(offsets), table.columns.shape[1]
    for program in range(len(offsets) - 1):
        start, stop = offsets[program], offsets[program + 1]
        tape = make_tape(tokens[start:stop], numbers[start:stop], splits_sums)
        sizes, best = best_start(tape, table, work)
        if len(best):
            _descend(tape, table, rows, work, best, sizes, FINE)
        misfit = _misfit(tape, table, rows, len(tape.terms), work, plain(0))
        if misfit < NEARLY_EXACT and not len(table.linear_map):
            misfit = _residual(tape, table, work)
        fits[program, 0] = misfit if misfit < math.inf else math.nan
        fits[program, 1] = work.solution[0]
