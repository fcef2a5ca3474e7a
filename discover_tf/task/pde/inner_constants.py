"""Fitting `const` tokens inside PDE terms, as in exp(const * u).

Leaves and derivatives become the columns of a table, on a sample of grid points; what remains of
a program is pointwise. The fitted program is then scored on the whole grid like any other.
"""

import numpy as np

from ...const import fair_order, fit_constants, make_table, token_rows
from ...execute.forest import Grammar
from ...execute.threads import Threads
from ...functions import Op, Token
from ...library import Library
from ...program import Batch, Program
from ...runtime.arrays import Floats, Ints
from ..cache import BoundedCache
from .terms import TermSpace, number_bits

_SAMPLE_POINTS = 2048
_THINNED_POINTS, _FEWEST_SLICES = 8 * _SAMPLE_POINTS, 12
_PROGRAM_BYTES = 400


class ConstantFitter:
    def __init__(self, space: TermSpace, library: Library, cache_bytes: int) -> None:
        self._library = library
        self._space = space.thinned(_THINNED_POINTS, _FEWEST_SLICES)
        self._threads = Threads()
        # One-sided stencils are the least accurate, so the sample keeps away from the edges.
        inner = np.concatenate([run.inner[~np.isnan(run.target)] for run in self._space.runs])
        usable = np.flatnonzero(inner if inner.any() else ~inner)
        self._points = usable[fair_order(len(usable))[:_SAMPLE_POINTS]]
        self._target = self._space.samples([])[0, self._points]
        self._columns = BoundedCache[Floats](cache_bytes // 2, 8 * _SAMPLE_POINTS)
        self._fitted = BoundedCache[Floats](cache_bytes // 2, _PROGRAM_BYTES)

    def substitute(self, batch: Batch, grammar: Grammar) -> tuple[Batch, Grammar, Floats]:
        """`batch` with a new number token for each `const`; and each position's number."""
        is_const = self._library.having(Op.CONST)[batch.codes]
        rows = np.unique(np.repeat(np.arange(len(batch.lengths)), batch.lengths)[is_const])
        found = self._fitted.get_all([batch.row(row) for row in rows], self._fit)
        numbers = np.zeros(len(batch.codes))
        numbers[is_const] = np.concatenate([np.empty(0), *found])

        # One that could not be fitted stays a `const`, which the parser rejects.
        fitted = is_const & ~np.isnan(numbers)
        added = np.zeros((np.count_nonzero(fitted), grammar.tokens.shape[1]), np.int64)
        added[:, 0], added[:, 2] = Op.NUMBER, number_bits(numbers[fitted])
        codes: Ints = batch.codes.copy()
        codes[fitted] = len(grammar.tokens) + np.arange(len(added))
        extended = grammar._replace(tokens=np.concatenate([grammar.tokens, added]))
        return batch._replace(codes=codes), extended, numbers

    def _fit(self, programs: list[tuple[int, ...]]) -> list[Floats]:
        columns: dict[Program, int] = {}
        decoded = [Program.decode(self._library, codes) for codes in programs]
        pointwise = [_over_columns(program, columns) for program in decoded]
        rows, numbers = token_rows([token for tokens in pointwise for token in tokens])
        offsets = np.cumsum([0, *map(len, pointwise)])
        values = np.reshape(
            self._columns.get_all(list(columns), self._sample), (-1, len(self._target))
        )
        table = make_table(values, self._target, self._space.config.guards)
        fit_constants(self._threads, rows, numbers, np.unique(offsets), True, table)
        return [
            numbers[start:stop][rows[start:stop, 0] == Op.CONST]
            if stop > start
            else np.full(program.names.count("const"), np.nan)
            for program, start, stop in zip(decoded, offsets, offsets[1:], strict=False)
        ]

    def _sample(self, terms: list[Program]) -> list[Floats]:
        return [row[self._points] for row in self._space.samples(terms)[:-1]]


def _over_columns(program: Program, columns: dict[Program, int]) -> list[Token]:
    """The program's tokens with columns for its leaves and derivatives; none if that cannot be."""
    tokens, position = [], 0
    while program.is_complete and position < len(program.tokens):
        token, length = program.tokens[position], 1
        if token.order or token.op in (Op.FIELD, Op.COORDINATE):
            column = program.subtree(position)
            if "const" in column.names:
                return []
            length = len(column.tokens)
            token = Token(token.name, Op.FIELD, index=columns.setdefault(column, len(columns)))
        tokens.append(token)
        position += length
    return tokens
