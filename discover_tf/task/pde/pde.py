"""The PDE task: split each program into terms, fit their coefficients, and reward the fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...config import DiscoverConfig
from ...equation import Equation
from ...errors import DiscoverError
from ...execute.evaluator import Evaluator
from ...execute.forest import Fault, Forest, Grammar, Ints, meeting_pairs, parse
from ...execute.linear import Floats
from ...functions import Op, Token
from ...library import Library
from ...program import MAX_PROGRAM_LENGTH, Batch, Program
from ...stridge import solve_from_products, solve_precisely
from ..task import Fit, Scores, reward, spread_ratio
from . import reasons
from .dataset import PDEDataset
from .finite_diff import SCHEMES
from .grid import prepare
from .reduction import BoundedCache, PairProducts, Reduction, StoredVectors
from .settings import resolve

COEFFICIENT_BOUNDS = (5e-5, 1e4)
# A term whose share of the left side is below this owes its coefficient to rounding.
_NEGLIGIBLE_SHARE = 1e-11
_PRECISE_FIT_BYTES = 400


class _Solved(NamedTuple):
    forest: Forest
    faults: Ints
    coefficients: Floats  # by member; a repeated term's is that of one copy
    scores: Scores


class PDETask:
    """Scores programs over `library` on one data set. It keeps a cache, which changes no result."""

    def __init__(self, dataset: PDEDataset, library: Library, config: DiscoverConfig) -> None:
        self.dataset = dataset
        self.library = library
        self.config = config = resolve(config, dataset)
        grid, self.axes = prepare(dataset, config)
        budget = int(config.memory_budget_mb * 2**20)
        self.evaluators = [Evaluator(grid, budget // 2)]
        kind = StoredVectors if config.weak_form else PairProducts
        self.reduction: Reduction = kind(self.evaluators, budget * 7 // 16)
        self._precise_fits = BoundedCache[tuple[Floats, float]](budget // 16, _PRECISE_FIT_BYTES)
        self._grammar = self._grammar_of(library)

        target = self.reduction.target(parse(*Batch.of([]), self._grammar))
        self._target_length = float(np.linalg.norm(target))
        if not 1e-140 < self._target_length < 1e140:
            raise DiscoverError(
                f"{dataset.lhs} is zero, or too small or large for double precision"
            )
        self._nmse_factor = spread_ratio(target)

    def score(self, batch: Batch) -> Scores:
        return self._solve(batch).scores

    def explain(self, batch: Batch) -> list[Fit]:
        forest, faults, coefficients, scores = self._solve(batch)
        fits = []
        for row, fault in enumerate(map(Fault, faults)):
            program = Program.decode(self.library, batch.row(row))
            signed = [] if fault == Fault.INCOMPLETE else list(program.signed_terms())
            signs = [sign if self.config.keep_term_signs else 1 for sign, _ in signed]
            terms = [t if s > 0 else t.negated() for s, (_, t) in zip(signs, signed, strict=True)]
            reason, weights = None, None
            if fault:
                reason = reasons.describe(fault, terms, self.config, self._lengths)
            else:
                own = slice(*forest.offsets[row : row + 2])
                by_node = dict(zip(forest.members[own], coefficients[own].tolist(), strict=True))
                nodes = forest.terms[slice(*batch.offsets[row : row + 2])]
                weights = tuple(
                    s * by_node[n] for s, n in zip(signs, nodes[nodes > 0], strict=True)
                )
            summary = float(scores.reward[row]), float(scores.nmse[row]), int(scores.size[row])
            fits.append(Fit(reason, *summary, tuple(terms), weights))
        return fits

    def equation(self, fit: Fit) -> Equation:
        floor = _NEGLIGIBLE_SHARE * self._target_length
        weighted = zip(fit.coefficients or (), fit.terms, self._lengths(fit.terms), strict=True)
        kept = [(weight, term) for weight, term, length in weighted if abs(weight) * length > floor]
        return Equation(self.dataset.lhs, tuple(kept), self.library.variables)

    def _solve(self, batch: Batch) -> _Solved:
        forest = parse(*batch, self._grammar)
        pairs, keys, entries = meeting_pairs(forest.members, forest.offsets, forest.keys)
        products = self.reduction.products(forest, pairs, keys) if len(pairs) else np.empty(0)
        coefficients, residuals = solve_from_products(products[entries], forest.offsets)
        self._refine(forest, np.flatnonzero(residuals < 0), coefficients, residuals)
        coefficients /= forest.repeats

        faults = forest.faults.copy()
        faults[(faults == Fault.NONE) & np.isnan(residuals)] = Fault.NOT_FINITE
        if self.config.magnitude_filter:
            _apply_bounds(forest, coefficients, faults)
        valid = faults == Fault.NONE
        nmse = np.where(valid, residuals * self._nmse_factor, np.nan)
        rewards = reward(nmse, forest.n_terms, self.config.reward_alpha)
        scores = Scores(valid, rewards, nmse, forest.n_terms, forest.program_keys)
        return _Solved(forest, faults, coefficients, scores)

    def _refine(self, forest: Forest, rows: Ints, coefficients: Floats, residuals: Floats) -> None:
        """Solve again, by QR and SVD, the fits that are ill-conditioned or nearly exact."""
        keys, offsets = forest.program_keys[rows].tolist(), forest.offsets
        found, missing = self._precise_fits.look_up(keys)
        groups = {
            keys[at]: forest.members[offsets[rows[at]] : offsets[rows[at] + 1]] for at in missing
        }
        if groups:
            matrices = self.reduction.matrices(forest, list(groups.values()))
            solved = dict(zip(groups, map(solve_precisely, matrices), strict=True))
            self._precise_fits.store(solved.items())
            for at in missing:
                found[at] = solved[keys[at]]
        for row, (weights, residual) in zip(rows, found, strict=True):
            coefficients[offsets[row] : offsets[row + 1] - 1], residuals[row] = weights, residual

    def values(self, programs: Sequence[Program]) -> Floats:
        """Each whole program at every grid point that is used, by space axes and then time."""
        forest = self._parse_whole(programs)
        return self._on_grid(self.evaluators[0].columns(forest.nodes, forest.members[::2]))

    def target_values(self) -> Floats:
        return self._on_grid(self.evaluators[0].grid.inputs[-1])[0]

    def _on_grid(self, flat: Floats) -> Floats:
        *space, times = (len(axis.values) for axis in self.axes)
        return np.moveaxis(flat.reshape(-1, times, *space), 1, -1)

    def _lengths(self, programs: Sequence[Program]) -> Floats:
        """The 2-norm of each whole program, over the rows of the fit."""
        forest = self._parse_whole(programs)
        pairs, keys, entries = meeting_pairs(forest.members, forest.offsets, forest.keys)
        return np.sqrt(self.reduction.products(forest, pairs, keys)[entries[::3]])

    def _parse_whole(self, programs: Sequence[Program]) -> Forest:
        """A forest in which each program is a single term, free of the config's rules."""
        names = [program.names for program in programs]
        library = Library.of(self.library.variables, (name for each in names for name in each))
        grammar = self._grammar_of(library)._replace(
            splits_sums=False,
            max_term_length=MAX_PROGRAM_LENGTH,
            require_field=False,
            balance_axes=False,
        )
        return parse(*Batch.of([library.encode(each) for each in names]), grammar)

    def _grammar_of(self, library: Library) -> Grammar:
        config, scheme = self.config, SCHEMES[str(self.config.stencils)]
        space = self.axes[:-1]
        periodic = sum(1 << index for index, axis in enumerate(space) if axis.period is not None)

        def row(token: Token) -> tuple[int, ...]:
            argument = (
                int(np.float64(token.value).view(np.int64))
                if token.op == Op.NUMBER
                else token.index
            )
            wrapped = -1 if scheme.tokens_choose_wrapping and token.wraps else periodic
            return token.op, token.arity, argument, token.order, wrapped

        return Grammar(
            tokens=np.array([row(token) for token in library.tokens], np.int64).reshape(-1, 5),
            passes=scheme.passes,
            n_space=len(space),
            n_fields=len(self.dataset.fields),
            target_input=len(self.evaluators[0].grid.inputs) - 1,
            splits_sums=True,
            max_term_length=int(config.max_term_length or 0),
            require_field=bool(config.require_field),
            balance_axes=bool(config.balance_axes),
        )


def _apply_bounds(forest: Forest, coefficients: Floats, faults: Ints) -> None:
    program = np.repeat(np.arange(len(faults)), np.diff(forest.offsets))
    checked = (forest.members > 0) & (faults[program] == Fault.NONE)
    smallest, largest = COEFFICIENT_BOUNDS
    faults[program[checked & (np.abs(coefficients) > largest)]] = Fault.LARGE_COEFFICIENT
    faults[program[checked & (np.abs(coefficients) < smallest)]] = Fault.SMALL_COEFFICIENT
