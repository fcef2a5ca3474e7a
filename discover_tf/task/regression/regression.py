"""The regression task: a program is one formula, scored by its best multiple."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ...config import DiscoverConfig
from ...const import fair_order, fit_constants, make_table, token_rows
from ...const.batched import BatchedFitter
from ...equation import Equation
from ...errors import DiscoverError
from ...execute.forest import Fault
from ...execute.threads import Threads
from ...functions import GUARD_FLOOR, OPERATORS, Op, Token, number_token
from ...library import Library
from ...program import Batch, Program
from ...runtime.arrays import Floats, Ints
from ...runtime.devices import scorer_device
from .. import reasons
from ..cache import BoundedCache
from ..task import COEFFICIENT_BOUNDS, Fit, Scores, reward, spread_ratio
from .dataset import TabularDataset

# A fitted tree is kept as the bytes of float64s, which the garbage collector need not visit: its
# fault, relative squared residual and scale, and then a number for each token.
_HEAD = 3


class RegressionTask:
    """Scores programs over `library` on one table, fitting each distinct tree once."""

    def __init__(self, dataset: TabularDataset, library: Library, config: DiscoverConfig) -> None:
        self.device = scorer_device(config.device)
        if not np.ptp(dataset.y):
            raise DiscoverError(f"the target {dataset.target_name!r} is the same in every row")
        self.dataset, self.library, self.config = dataset, library, config
        order = fair_order(len(dataset.y))
        self._table = make_table(dataset.X[order].T, dataset.y[order], config.guards)
        self._rows, self._numbers = token_rows(library.tokens)
        self._nmse_factor = spread_ratio(dataset.y)
        self._threads = Threads()
        budget = int(config.memory_budget_mb * 2**20)
        self.cache = BoundedCache[bytes](budget // 2, value_bytes=200 + 16 * config.max_length)
        self._on_gpu = BatchedFitter(self._table, budget // 2) if self.device == "cuda" else None

    def score(self, batch: Batch) -> Scores:
        return self._solve(batch)[0]

    def explain(self, batch: Batch) -> list[Fit]:
        scores, fitted, faults = self._solve(batch)
        fits = []
        for row, (found, fault) in enumerate(zip(fitted, map(Fault, faults), strict=True)):
            program = Program.decode(self.library, batch.row(row))
            numbers = np.frombuffer(found)
            if len(numbers) > _HEAD:
                program = program.with_constants(numbers[_HEAD:])
            reason = reasons.describe(fault, [program], self.config, self._are_finite)
            scale = None if fault else (float(numbers[2]),)
            fits.append(Fit(program, reason, *scores.figures(row), (program,), scale))
        return fits

    def equation(self, fit: Fit) -> Equation:
        program = (
            self._with_visible_guards(fit.program) if self.config.guards == "kd" else fit.program
        )
        parts = tuple((scale, program) for scale in fit.coefficients or ())
        return Equation(self.dataset.target_name, parts, self.library.variables)

    def design(self, fit: Fit) -> Floats:
        columns = dict(zip(self.dataset.var_names, self.dataset.X.T, strict=True))
        return np.column_stack([self.equation(fit).evaluate(columns), self.dataset.y])

    def _solve(self, batch: Batch) -> tuple[Scores, list[bytes], Ints]:
        trees = _cut(*batch)
        fitted = self.cache.get_all(trees, self._fit)
        heads = np.frombuffer(b"".join([each[: 8 * _HEAD] for each in fitted])).reshape(-1, _HEAD)
        faults = heads[:, 0].astype(np.int64)
        if self.config.magnitude_filter:
            scales = np.where(faults, 1, np.abs(heads[:, 2]))
            faults[scales < COEFFICIENT_BOUNDS[0]] = Fault.SMALL_COEFFICIENT
            faults[scales > COEFFICIENT_BOUNDS[1]] = Fault.LARGE_COEFFICIENT
        nmse = np.where(faults, np.nan, heads[:, 1]) * self._nmse_factor
        rewards = reward(self.config, nmse, batch.lengths, batch.lengths, len(self.dataset.y))
        keys = np.fromiter(map(hash, trees), np.int64).view(np.uint64)
        return Scores(faults == 0, rewards, nmse, batch.lengths, keys), fitted, faults

    def _fit(self, trees: Sequence[bytes]) -> list[bytes]:
        lengths = np.array([len(tree) // 8 for tree in trees])
        codes = np.frombuffer(b"".join(trees), np.int64)
        faults = self._shape_faults(codes, lengths)
        sound = faults == Fault.NONE
        codes, offsets = codes[np.repeat(sound, lengths)], np.append(0, (lengths * sound).cumsum())
        numbers, fits = self._numbers[codes], np.full((len(trees), 2), np.nan)
        if sound.any():
            layout = self._rows[codes], numbers, np.append(0, lengths[sound].cumsum())
            fits[sound] = self._fit_constants(*layout)
        faults[sound & np.isnan(fits[:, 0])] = Fault.NOT_FINITE
        heads = np.column_stack([faults, fits]).ravel()
        records = np.insert(numbers, np.repeat(offsets[:-1], _HEAD), heads)
        return _cut(records, offsets + _HEAD * np.arange(len(offsets)))

    def _fit_constants(self, rows: Ints, numbers: Floats, offsets: Ints) -> Floats:
        if self._on_gpu:
            return self._on_gpu(rows, numbers, offsets)
        return fit_constants(self._threads, rows, numbers, offsets, False, self._table)

    def _shape_faults(self, codes: Ints, lengths: Ints) -> Ints:
        ends, tree = lengths.cumsum(), np.repeat(np.arange(len(lengths)), lengths)
        slots = np.append(0, (self.library.arities[codes] - 1).cumsum())
        closed = slots[1:] - slots[ends - lengths][tree] < 0
        times_closed = np.bincount(tree, closed, len(lengths))
        complete = (times_closed == 1) & (slots[ends] - slots[ends - lengths] == -1)
        has_column = np.bincount(tree, self._rows[codes, 0] == Op.FIELD, len(lengths)) > 0
        return np.where(complete, np.where(has_column, 0, Fault.NO_COLUMN), Fault.INCOMPLETE)

    def _are_finite(self, programs: Sequence[Program]) -> np.ndarray:
        layout = token_rows([token for program in programs for token in program.tokens])
        offsets = np.cumsum([0, *(len(program.tokens) for program in programs)])
        return np.isfinite(self._fit_constants(*layout, offsets)[:, 0])

    def _with_visible_guards(self, program: Program) -> Program:
        """`program` with KD's guards written out where they act, to predict as it scored."""
        floor = (OPERATORS["add"], number_token(GUARD_FLOOR))

        def fails(operand: Program, *unguarded: str) -> bool:
            probe = Program((*(OPERATORS[name] for name in unguarded), *operand.tokens))
            return not self._are_finite([probe])[0]

        def rebuild(token: Token, children: list[Program]) -> Program:
            if token.op == Op.DIV and fails(children[1], "inv"):
                children[1] = Program((*floor, *children[1].tokens))
            if token.name == "log" and fails(children[0], "sqrt", "inv"):
                children[0] = Program((*floor, OPERATORS["abs"], *children[0].tokens))
            return Program((token, *(each for child in children for each in child.tokens)))

        return program.fold(rebuild)


def _cut(values: np.ndarray, offsets: Ints) -> list[bytes]:
    text = values.tobytes()
    return [text[start:stop] for start, stop in pairwise((values.itemsize * offsets).tolist())]
