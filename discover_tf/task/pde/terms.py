"""Evaluating terms on one or more runs, and reducing them to what a fit needs."""

import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

from ...config import DiscoverConfig
from ...execute.backend import make_evaluator
from ...execute.custom import kernel_code
from ...execute.forest import TARGET, Forest, Grammar, meeting_pairs, parse
from ...functions import Op, Token
from ...library import Variables
from ...program import MAX_PROGRAM_LENGTH, Batch, Program
from ...runtime.arrays import Floats, Ints
from .finite_diff import CRUDER, SCHEMES
from .grid import Run, space_stencils
from .reduction import PairProducts, Reduction, StoredVectors

Change = Callable[[Floats, Floats], Floats]  # of (windows, points) weights, given the coordinates


class TermSpace:
    """Terms as columns whose rows are the grid points, or the windows, of all the runs."""

    noise_floor = 0.0  # about the relative residual that noise leaves
    # Where the rows are not a grid's, and are white already: the true law's expected chi-square.
    white_rows = 0
    pixels: tuple[float, ...] = ()  # and then the measurements' steps in space, or zeros
    remarks: tuple[str, ...] = ()  # on what was left out of the data

    def __init__(self, runs: Sequence[Run], variables: Variables, config: DiscoverConfig) -> None:
        self.runs, self.variables, self.config = runs, variables, config
        budget = int(config.memory_budget_mb * 2**20)
        self._evaluators = [
            make_evaluator(run.evaluated, budget // 2 // len(runs), config.device) for run in runs
        ]
        self.device = max(each.device for each in self._evaluators)  # "cuda" if any run is
        stored = partial(StoredVectors, are_tapered=[run.is_tapered for run in runs])
        kind = stored if config.weak_form else PairProducts
        self.reduction: Reduction = kind(self._evaluators, budget * 3 // 8)
        self._changed: dict[tuple[int, Change], TermSpace] = {}

    @property
    def has_holes(self) -> bool:
        return any(run.grid.has_holes for run in self.runs)

    def thinned(self, most_points: int, fewest_slices: int, **changes: object) -> "TermSpace":
        """The same terms on fewer time slices."""
        runs = [run.thinned(most_points // len(self.runs), fewest_slices) for run in self.runs]
        config = self.config.replace(**changes)
        if config == self.config and all(map(operator.is_, runs, self.runs)):
            return self
        return TermSpace(runs, self.variables, config)

    def alone(self, run: int) -> "TermSpace":
        """The same terms on one of the runs."""
        return TermSpace([self.runs[run]], self.variables, self.config)

    @cached_property
    def cruder(self) -> "TermSpace":
        """With space derivatives two orders less accurate; the references' stencils stay."""
        if SCHEMES[str(self.config.stencils)].rules:
            return self
        runs = [
            run._replace(grid=run.grid._replace(stencils=space_stencils(CRUDER, run.axes)))
            for run in self.runs
        ]
        return TermSpace(runs, self.variables, self.config)

    def grammar(self, tokens: Sequence[Token]) -> Grammar:
        config, scheme = self.config, SCHEMES[str(self.config.stencils)]
        # A run that is not periodic has plain stencils under the wrapped numbers too.
        periodic = sum(
            1 << index
            for index in range(len(self.variables.space))
            if any(run.axes[index].period is not None for run in self.runs)
        )

        def row(token: Token) -> tuple[int, ...]:
            argument = int(number_bits(token.value)) if token.op == Op.NUMBER else token.index
            wrapped = -1 if scheme.tokens_choose_wrapping and token.wraps else periodic
            return kernel_code(token), token.arity, argument, token.order, wrapped

        fields, left = self.variables.fields, self.runs[0].left_side
        return Grammar(
            tokens=np.array([row(token) for token in tokens], np.int64).reshape(-1, 5),
            passes=scheme.passes,
            n_space=len(self.variables.space),
            n_fields=len(fields),
            target_input=len(self.runs[0].grid.inputs) - 1,
            left_source=left.orders[-1] * len(fields) + fields.index(left.field) if left else -1,
            splits_sums=True,
            max_term_length=int(config.max_term_length or 0),
            require_field=bool(config.require_field),
            balance_axes=bool(config.balance_axes),
        )

    def products(self, forest: Forest) -> Floats:
        """The lower triangle of each fit's Gram matrix, in turn."""
        pairs, keys, entries = meeting_pairs(forest.members, forest.offsets, forest.keys)
        return self.reduction.products(forest, pairs, keys)[entries] if len(pairs) else np.empty(0)

    def lengths(self, terms: Sequence[Program]) -> Floats:
        """The 2-norm of each column; NaN for a malformed term."""
        forest = self.parse_whole(terms)
        lengths = np.full(len(terms), np.nan)
        lengths[forest.faults == 0] = np.sqrt(self.products(forest)[::3])
        return lengths

    def vectors(self, terms: Sequence[Program]) -> Floats:
        """(terms, rows) in the weak form; NaN for a malformed term."""
        forest = self.parse_whole(terms)
        assert isinstance(self.reduction, StoredVectors)
        return _spread(self.reduction.vectors(forest, forest.members[::2]), forest.faults)

    def target(self) -> Floats:
        return self.reduction.target(self.parse_whole([]))

    def vectors_and_target(self, forest: Forest) -> Floats:
        """Of terms from `parse_whole`, which spaces on one grid can share."""
        assert isinstance(self.reduction, StoredVectors)
        found = self.reduction.vectors(forest, np.append(forest.members[::2], TARGET))
        return _spread(found, np.append(forest.faults, 0))

    def through(self, axis: int, change: Change) -> "TermSpace":
        """The same terms, with a `change` of one axis' windows."""
        if (axis, change) not in self._changed:
            runs = []
            for run in self.runs:
                windows, values = run.grid.windows, run.axes[axis].values
                weights, spans, n = windows.weights.copy(), windows.spans.copy(), len(values)
                weights[axis, :, :n], spans[axis] = change(weights[axis, :, :n], values), (0, n)
                changed = windows._replace(weights=weights, spans=spans)
                runs.append(run._replace(grid=run.grid._replace(windows=changed)))
            self._changed[axis, change] = TermSpace(runs, self.variables, self.config)
        return self._changed[axis, change]

    def values(self, terms: Sequence[Program], run: int = 0) -> Floats:
        """Each term at every grid point of one run, by space axes and then time."""
        forest, own = self.parse_whole(terms), self.runs[run]
        columns = self._evaluators[run].columns(forest.nodes, forest.members[::2])
        return own.unflatten(_spread(columns.reshape(-1, own.size), forest.faults))

    def samples(self, terms: Sequence[Program]) -> Floats:
        """(terms and then the target, points): values at all the points that have them."""
        parts = []
        for index, run in enumerate(self.runs):
            stacked = np.concatenate([self.values(terms, index), run.target[None]])
            parts.append(stacked[:, ~np.isnan(run.target)])
        return np.concatenate(parts, axis=1)

    def parse_whole(self, terms: Sequence[Program]) -> Forest:
        """A forest in which each program is a single term, free of the config's rules."""
        codes: dict[Token, int] = {}
        rows = [[codes.setdefault(token, len(codes)) for token in term.tokens] for term in terms]
        grammar = self.grammar(list(codes))._replace(
            splits_sums=False,
            max_term_length=MAX_PROGRAM_LENGTH,
            require_field=False,
            balance_axes=False,
        )
        return parse(*Batch.of(rows), grammar)


def number_bits(values: float | Floats) -> Ints:
    """A number travels through the integer tables as its bit pattern."""
    return np.asarray(values, np.float64).view(np.int64)


def _spread(sound_rows: Floats, faults: Ints) -> Floats:
    rows = np.full((len(faults), sound_rows.shape[1]), np.nan)
    rows[faults == 0] = sound_rows
    return rows
