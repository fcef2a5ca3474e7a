"""Fitting `const` tokens: laying programs and columns out for `descent`, on all cores."""

from collections.abc import Sequence

import numpy as np

from ..execute.custom import kernel_code
from ..execute.pointwise import GUARDS
from ..execute.threads import Threads
from ..functions import Token
from ..runtime.arrays import Floats, Ints
from .descent import FACTORS, Table, fit_programs

_STARTS_PER_CONSTANT = 10


def fair_order(n: int) -> Ints:
    """A fixed shuffle, so that the first rows are a fair sample of all of them."""
    return np.random.default_rng(0).permutation(n)


def make_table(columns: Floats, target: Floats, guards: str | None) -> Table:
    """`columns` is (columns, rows), with the rows in a fair order."""
    sizes = np.abs(columns).mean(axis=1)
    sizes[~((sizes > 0) & (sizes < np.inf))] = 1
    return Table(
        np.array(columns, order="C"),
        sizes,
        np.array(target),
        GUARDS[str(guards)],
        _STARTS_PER_CONSTANT,
        FACTORS,
        linear_map=np.empty((0, 0)),
    )


def token_rows(tokens: Sequence[Token]) -> tuple[Ints, Floats]:
    """The `tokens` and `numbers` of `fit_programs`."""
    rows = np.array([(kernel_code(token), token.arity, token.index) for token in tokens], np.int64)
    return rows.reshape(-1, 3), np.array([token.value for token in tokens])


def fit_constants(
    threads: Threads, rows: Ints, numbers: Floats, offsets: Ints, splits_sums: bool, table: Table
) -> Floats:
    """`fit_programs`, shared among the threads; returns its `fits`."""
    fits = np.empty((len(offsets) - 1, 2))
    jobs = [
        (rows, offsets[start : stop + 1], splits_sums, table, numbers, fits[start:stop])
        for start, stop in threads.shares(len(fits))
    ]
    threads.run(fit_programs, jobs)
    return fits
