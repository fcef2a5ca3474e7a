"""Fitting the `const` tokens of a program by Levenberg-Marquardt, with exact derivatives.

The linear coefficients are solved for at every step (variable projection). Starting points are
spread around the size that each constant must have for its sum to balance, so the fit depends
neither on luck nor on the data's units.
"""

import math
from typing import NamedTuple

import numpy as np

from .execute.forest import Ints
from .execute.jit import helper, kernel
from .execute.linear import Floats, copy, dot, fill
from .execute.tape import ROWS_PER_TILE, Tape, backward, forward, make_tape, natural_sizes

_SAMPLE_ROWS = ROWS_PER_TILE  # starts are tried on the first rows, which should be a fair sample
_STARTS_PER_CONSTANT = 10
_DESCENTS = 3
_MOST_STEPS = 40
_ROUGH, _FINE = 1e-4, 1e-11  # a descent ends when a step promises a smaller relative gain
_RIDGE = 1e-13


class Table(NamedTuple):
    columns: Floats  # (columns, rows)
    sizes: Floats  # the typical magnitude of each column
    target: Floats
    guards: int


class _Work(NamedTuple):
    values: Floats  # (nodes, rows in a tile)
    slopes: Floats
    gram: Floats  # of the terms, then the derivatives by each constant, then the target
    factor: Floats
    solution: Floats


@helper(_nrt=False)
def _accumulate(tape: Tape, table: Table, rows: int, size: int, work: _Work, at: Floats) -> None:
    """The Gram matrix of the first `size` columns and the target, with the constants `at`."""
    n_terms, gram = len(tape.terms), work.gram
    for i in range(size + 1):
        fill(gram[i], 0.0)
    for start in range(0, rows, ROWS_PER_TILE):
        count = min(ROWS_PER_TILE, rows - start)
        forward(tape, table.columns, table.guards, at, start, count, work.values)
        if size > n_terms:
            backward(tape, count, work.values, work.slopes)
        target = table.target[start : start + count]
        for i in range(size):
            a = work.values[tape.terms[i]] if i < n_terms else work.slopes[tape.free[i - n_terms]]
            for j in range(i + 1):
                b = (
                    work.values[tape.terms[j]]
                    if j < n_terms
                    else work.slopes[tape.free[j - n_terms]]
                )
                gram[i, j] += dot(a[:count], b)
            gram[size, i] += dot(target, a)
        gram[size, size] += dot(target, target)


@helper(_nrt=False)
def _solve(work: _Work, size: int, row: int, n_terms: int, damping: float) -> float:
    """Regress the target, which is in `row`, on `size` columns; returns the relative residual.

    Columns past the terms are damped. One that adds nothing to the others gets no weight.
    """
    gram, factor, solution = work.gram, work.factor, work.solution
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


@helper(_nrt=False)
def _misfit(tape: Tape, table: Table, rows: int, work: _Work, at: Floats) -> float:
    n_terms = len(tape.terms)
    _accumulate(tape, table, rows, n_terms, work, at)
    return _solve(work, n_terms, n_terms, n_terms, 0.0)


@helper(_nrt=False)
def _descend(
    tape: Tape, table: Table, rows: int, work: _Work, at: Floats, trial: Floats, gain: float
) -> float:
    """Move `at` to a local minimum, and return its misfit."""
    n_terms, n_free = len(tape.terms), len(tape.free)
    size, damping = n_terms + n_free, 0.0
    misfit = _misfit(tape, table, rows, work, at)
    for _ in range(_MOST_STEPS):
        _accumulate(tape, table, rows, size, work, at)
        _solve(work, n_terms, size, n_terms, 0.0)
        for c in range(n_free):
            trial[c] = work.solution[tape.owners[c]]
        promised = _solve(work, size, size, n_terms, damping)
        if not misfit - promised > gain * misfit + 1e-16:
            break
        for c in range(n_free):
            trial[c] = at[c] + (work.solution[n_terms + c] / trial[c] if trial[c] else 0.0)
        reached = _misfit(tape, table, rows, work, trial)
        if reached < misfit:
            copy(trial, at)
            misfit, damping = reached, damping / 5
        else:
            damping = 4 * damping + 1
    return misfit


@helper(_nrt=False)
def _starting_point(number: int, sizes: Floats, out: Floats) -> None:
    """The natural sizes, and then points of a low-discrepancy sequence: either sign, 1/30 to 30."""
    for c in range(len(out)):
        position = (number * math.sqrt(2 + c + int(0.5 + math.sqrt(2 + c))) + 0.75) % 1
        out[c] = math.copysign(sizes[c] * 900 ** (abs(2 * position - 1) - 0.5), position - 0.5)


@helper()
def _fit_one(tape: Tape, table: Table, work: _Work, constants: Floats) -> None:
    n_free, rows = len(tape.free), len(table.target)
    sample, sizes = min(rows, _SAMPLE_ROWS), natural_sizes(tape, table.sizes)
    at, trial = np.empty(n_free), np.empty(n_free)
    misfits = np.empty(_STARTS_PER_CONSTANT * n_free)
    for number in range(len(misfits)):
        _starting_point(number, sizes, at)
        misfits[number] = _misfit(tape, table, sample, work, at)
    copy(sizes, constants)
    best = math.inf
    for _ in range(_DESCENTS):
        number = 0
        for other in range(len(misfits)):
            number = other if misfits[other] < misfits[number] else number
        if not misfits[number] < math.inf:
            break
        misfits[number] = math.inf
        _starting_point(number, sizes, at)
        reached = _descend(tape, table, sample, work, at, trial, _ROUGH)
        if reached < best - _ROUGH * reached:
            best = reached
            copy(at, constants)
    if best < math.inf:
        _descend(tape, table, rows, work, constants, trial, _FINE)


@helper(_nrt=False)
def _residual(tape: Tape, table: Table, work: _Work, at: Floats) -> float:
    """The relative residual of `work.solution`, summed directly, which keeps a tiny one exact."""
    rows, total = len(table.target), 0.0
    for start in range(0, rows, ROWS_PER_TILE):
        count = min(ROWS_PER_TILE, rows - start)
        forward(tape, table.columns, table.guards, at, start, count, work.values)
        errors = work.slopes[0][:count]
        copy(table.target[start : start + count], errors)
        for term in range(len(tape.terms)):
            weight, values = work.solution[term], work.values[tape.terms[term]]
            for i in range(count):
                errors[i] -= weight * values[i]
        total += dot(errors, errors)
    return float(total / work.gram[len(tape.terms), len(tape.terms)])


@kernel()
def fit_programs(
    tokens: Ints, offsets: Ints, splits_sums: bool, table: Table, numbers: Floats, fits: Floats
) -> None:
    """Fit each complete program in `tokens`, whose rows are op, arity and column.

    `numbers` has the value of each number token, and receives that of each `const`. A row of
    `fits` receives the relative squared residual, NaN if a term is not finite, and the first
    term's coefficient.
    """
    longest = 1
    for program in range(len(offsets) - 1):
        longest = max(longest, offsets[program + 1] - offsets[program])
    size = longest + 2
    work = _Work(
        np.empty((longest, ROWS_PER_TILE)),
        np.empty((longest, ROWS_PER_TILE)),
        np.empty((size, size)),
        np.empty((size, size)),
        np.empty(size),
    )
    for program in range(len(offsets) - 1):
        start, stop = offsets[program], offsets[program + 1]
        tape = make_tape(tokens[start:stop], numbers[start:stop], splits_sums)
        constants = np.empty(len(tape.free))
        if len(constants):
            _fit_one(tape, table, work, constants)
        for c in range(len(constants)):
            numbers[start + tape.free[c]] = constants[c]
        misfit = _misfit(tape, table, len(table.target), work, constants)
        if misfit < 1e-6:
            misfit = _residual(tape, table, work, constants)
        fits[program, 0] = misfit if misfit < math.inf else math.nan
        fits[program, 1] = work.solution[0]
