"""The PDE task: split each program into terms, fit their coefficients, and reward the fit."""

from typing import NamedTuple

import numpy as np

from ...equation import Equation
from ...errors import DiscoverError
from ...execute.forest import TARGET, Fault, Forest, Ints, parse
from ...execute.linear import Floats
from ...functions import Op
from ...library import Library
from ...program import Batch, Program
from ...stridge import solve_from_products, solve_precisely
from .. import reasons
from ..cache import BoundedCache
from ..task import COEFFICIENT_BOUNDS, Fit, Scores, reward, spread_ratio
from .inner_constants import ConstantFitter
from .terms import TermSpace

# A term whose share of the left side is below this owes its coefficient to rounding.
_NEGLIGIBLE_SHARE = 1e-11
_PRECISE_FIT_BYTES = 400


class _Solved(NamedTuple):
    forest: Forest
    faults: Ints
    coefficients: Floats  # by member; a repeated term's is that of one copy
    numbers: Floats  # by position in the batch: the value of a `const`
    scores: Scores


class PDETask:
    """Scores programs over `library`. It keeps caches, which change no result."""

    def __init__(self, space: TermSpace, lhs: str, library: Library) -> None:
        self.space, self.lhs, self.library, self.config = space, lhs, library, space.config
        self.device = space.device
        self._grammar = space.grammar(library.tokens)
        cache_bytes = int(self.config.memory_budget_mb * 2**20) // 16
        self._precise_fits = BoundedCache[tuple[Floats, float]](cache_bytes, _PRECISE_FIT_BYTES)
        has_constants = library.having(Op.CONST).any()
        self._constants = ConstantFitter(space, library, cache_bytes) if has_constants else None

        target = space.target()
        self._target_length = float(np.linalg.norm(target))
        if target.any() and not 1e-140 < self._target_length < 1e140:
            raise DiscoverError(f"{lhs} is too small or too large for double precision; rescale")
        self._nmse_factor = spread_ratio(target)

    def score(self, batch: Batch) -> Scores:
        return self._solve(batch).scores

    def explain(self, batch: Batch) -> list[Fit]:
        solved = self._solve(batch)
        return [self._explain_row(batch, solved, row) for row in range(len(solved.faults))]

    def equation(self, fit: Fit) -> Equation:
        floor = _NEGLIGIBLE_SHARE * self._target_length
        weighted = zip(
            fit.coefficients or (), fit.terms, self.space.lengths(fit.terms), strict=True
        )
        kept = [(weight, term) for weight, term, length in weighted if abs(weight) * length > floor]
        return Equation(self.lhs, tuple(kept), self.library.variables)

    def design(self, fit: Fit) -> Floats:
        if self.config.weak_form:
            return np.column_stack([*self.space.vectors(fit.terms), self.space.target()])
        return self.space.samples(fit.terms).T

    def _solve(self, batch: Batch) -> _Solved:
        grammar, numbers = self._grammar, np.empty(0)
        if self._constants:
            batch, grammar, numbers = self._constants.substitute(batch, grammar)
        forest = parse(*batch, grammar)
        coefficients, residuals = solve_from_products(self.space.products(forest), forest.offsets)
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
        return _Solved(forest, faults, coefficients, numbers, scores)

    def _refine(self, forest: Forest, rows: Ints, coefficients: Floats, residuals: Floats) -> None:
        """Solve again, by QR and SVD, the fits that are ill-conditioned or nearly exact."""
        keys, offsets = forest.program_keys[rows].tolist(), forest.offsets
        row_of = dict(zip(keys, rows, strict=True))

        def solve(unseen: list[int]) -> list[tuple[Floats, float]]:
            groups = [forest.members[slice(*offsets[row_of[key] :][:2])] for key in unseen]
            return list(map(solve_precisely, self.space.reduction.matrices(forest, groups)))

        for row, (weights, residual) in zip(
            rows, self._precise_fits.get_all(keys, solve), strict=True
        ):
            coefficients[offsets[row] : offsets[row + 1] - 1], residuals[row] = weights, residual

    def _explain_row(self, batch: Batch, solved: _Solved, row: int) -> Fit:
        forest, scores, fault = solved.forest, solved.scores, Fault(solved.faults[row])
        positions, members = slice(*batch.offsets[row:][:2]), slice(*forest.offsets[row:][:2])
        program = Program.decode(self.library, batch.row(row))
        if self._constants and fault not in (Fault.INCOMPLETE, Fault.CONST_IN_DERIVATIVE):
            program = program.with_constants(solved.numbers[positions])
        signed = list(program.signed_terms()) if program.is_complete else []
        signs = [sign if self.config.keep_term_signs else 1 for sign, _ in signed]
        terms = [t if s > 0 else t.negated() for s, (_, t) in zip(signs, signed, strict=True)]

        weights = None
        if not fault:
            by_node = dict(zip(forest.members[members], solved.coefficients[members], strict=True))
            nodes = [node for node in forest.terms[positions] if node != TARGET]
            weights = tuple(float(s * by_node[n]) for s, n in zip(signs, nodes, strict=True))
        reason = reasons.describe(
            fault, terms, self.config, lambda parts: np.isfinite(self.space.lengths(parts))
        )
        return Fit(program, reason, *scores.figures(row), tuple(terms), weights)


def _apply_bounds(forest: Forest, coefficients: Floats, faults: Ints) -> None:
    program = np.repeat(np.arange(len(faults)), np.diff(forest.offsets))
    checked = (forest.members != TARGET) & (faults[program] == Fault.NONE)
    smallest, largest = COEFFICIENT_BOUNDS
    faults[program[checked & (np.abs(coefficients) > largest)]] = Fault.LARGE_COEFFICIENT
    faults[program[checked & (np.abs(coefficients) < smallest)]] = Fault.SMALL_COEFFICIENT
