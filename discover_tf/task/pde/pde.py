"""The PDE task: split each program into terms, fit their coefficients, and reward the fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...equation import Equation
from ...errors import DiscoverError
from ...execute.forest import ARGUMENT, OP, TARGET, Fault, Forest, Grammar, parse
from ...functions import Op
from ...library import Library
from ...program import MAX_PROGRAM_LENGTH, Batch, Program
from ...runtime.arrays import Floats, Ints
from ...stridge import solve_from_products, solve_precisely
from .. import reasons
from ..cache import BoundedCache
from ..task import COEFFICIENT_BOUNDS, Fit, Scores, reward, spread_ratio
from .default_terms import DefaultTerms
from .inner_constants import ConstantFitter
from .protections import with_visible_protections
from .terms import TermSpace, number_bits

# A term whose share of the left side is below this owes its coefficient to rounding.
_NEGLIGIBLE_SHARE = 1e-11
_PRECISE_FIT_BYTES = 400


class _Solved(NamedTuple):
    batch: Batch  # each program behind its default terms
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
        if self.config.guards != "protected" and any(token.protected for token in library.tokens):
            raise DiscoverError("a protected_ token needs guards='protected'")
        self._defaults = DefaultTerms(space, library)
        library = self._defaults.library
        self._grammar = space.grammar(library.tokens)
        cache_bytes = int(self.config.memory_budget_mb * 2**20) // 16
        self._precise_fits = BoundedCache[tuple[Floats, float]](cache_bytes, _PRECISE_FIT_BYTES)
        has_constants = library.having(Op.CONST).any()
        self._constants = ConstantFitter(space, library, cache_bytes) if has_constants else None

        target = space.target()
        self._target_length = float(np.linalg.norm(target))
        if target.any() and not 1e-140 < self._target_length < 1e140:
            raise DiscoverError(f"{lhs} is too small or too large for double precision; rescale")
        self._nmse_factor, self._n_rows = spread_ratio(target), len(target)

    def score(self, batch: Batch) -> Scores:
        return self._solve(batch).scores

    def explain(self, batch: Batch) -> list[Fit]:
        solved = self._solve(batch)
        return [self._explain_row(solved, row, length) for row, length in enumerate(batch.lengths)]

    def equation(self, fit: Fit) -> Equation:
        floor = _NEGLIGIBLE_SHARE * self._target_length
        weighted = zip(
            fit.coefficients or (), fit.terms, self.space.lengths(fit.terms), strict=True
        )
        kept = [(weight, term) for weight, term, length in weighted if abs(weight) * length > floor]
        if self.config.guards == "protected":
            kept = [(weight, with_visible_protections(term, self.space)) for weight, term in kept]
        return Equation(self.lhs, tuple(kept), self.library.variables)

    def design(self, fit: Fit) -> Floats:
        if self.config.weak_form:
            return np.column_stack([*self.space.vectors(fit.terms), self.space.target()])
        return self.space.samples(fit.terms).T

    def _solve(self, batch: Batch) -> _Solved:
        with_constant = np.full(len(batch.lengths), self.config.add_const)
        solved = self._solve_with(batch, with_constant)
        if self.config.add_const and self.config.magnitude_filter:
            with_constant[_rows_with_small_constant(solved)] = False
            solved = solved if with_constant.all() else self._solve_with(batch, with_constant)
        return solved

    def _solve_with(self, drawn: Batch, with_constant: NDArray[np.bool_]) -> _Solved:
        whole, is_drawn = self._defaults.before(drawn, with_constant)
        batch, grammar, numbers = whole, self._grammar, np.empty(0)
        if self._constants:
            batch, grammar, numbers = self._constants.substitute(batch, grammar)
        if is_drawn is None:
            forest = parse(*batch, grammar)
            faults = forest.faults.copy()
        else:  # the rules on a program's shape are for what was drawn
            forest = parse(*batch, _without_rules(grammar))
            faults = parse(batch.codes[is_drawn], drawn.offsets, grammar).faults
        coefficients, residuals = solve_from_products(self.space.products(forest), forest.offsets)
        self._refine(forest, np.flatnonzero(residuals < 0), coefficients, residuals)
        coefficients /= forest.repeats

        faults[(faults == Fault.NONE) & np.isnan(residuals)] = Fault.NOT_FINITE
        if self.config.magnitude_filter:
            _apply_bounds(forest, coefficients, faults)
        valid = faults == Fault.NONE
        nmse = np.where(valid, residuals * self._nmse_factor, np.nan)
        rewards = reward(self.config, nmse, forest.n_terms, drawn.lengths, self._n_rows)
        scores = Scores(valid, rewards, nmse, forest.n_terms, forest.program_keys)
        return _Solved(whole, forest, faults, coefficients, numbers, scores)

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

    def _explain_row(self, solved: _Solved, row: int, n_drawn: int) -> Fit:
        batch, forest, scores = solved.batch, solved.forest, solved.scores
        fault = Fault(solved.faults[row])
        positions, members = slice(*batch.offsets[row:][:2]), slice(*forest.offsets[row:][:2])
        program = Program.decode(self._defaults.library, batch.row(row))
        if self._constants and fault not in (Fault.INCOMPLETE, Fault.CONST_IN_DERIVATIVE):
            program = program.with_constants(solved.numbers[positions])
        signed = list(program.signed_terms()) if program.is_complete else []
        program = Program(program.tokens[len(program.tokens) - n_drawn :])
        n_own = len(list(program.signed_terms())) if signed else 0
        signed = _last_first(signed, n_own)
        signs = [sign if self.config.keep_term_signs else 1 for sign, _ in signed]
        terms = [t if s > 0 else t.negated() for s, (_, t) in zip(signs, signed, strict=True)]

        weights = None
        if not fault:
            by_node = dict(zip(forest.members[members], solved.coefficients[members], strict=True))
            nodes = [node for node in forest.terms[positions] if node != TARGET]
            nodes = _last_first(nodes, n_own)
            weights = tuple(float(s * by_node[n]) for s, n in zip(signs, nodes, strict=True))
        reason = reasons.describe(
            fault, terms, self.config, lambda parts: np.isfinite(self.space.lengths(parts))
        )
        return Fit(program, reason, *scores.figures(row), tuple(terms), weights)


def _last_first[T](items: list[T], count: int) -> list[T]:
    return items[-count:] + items[:-count]


def _without_rules(grammar: Grammar) -> Grammar:
    return grammar._replace(
        max_term_length=MAX_PROGRAM_LENGTH, require_field=False, balance_axes=False
    )


def _rows_with_small_constant(solved: _Solved) -> Ints:
    forest = solved.forest
    nodes = forest.nodes[forest.members]
    is_constant = (nodes[:, OP] == Op.NUMBER) & (nodes[:, ARGUMENT] == number_bits(1.0))
    is_small = np.abs(solved.coefficients) < COEFFICIENT_BOUNDS[0]
    return _row_of_members(forest)[is_constant & is_small]


def _row_of_members(forest: Forest) -> Ints:
    return np.repeat(np.arange(len(forest.faults)), np.diff(forest.offsets))


def _apply_bounds(forest: Forest, coefficients: Floats, faults: Ints) -> None:
    program = _row_of_members(forest)
    checked = (forest.members != TARGET) & (faults[program] == Fault.NONE)
    smallest, largest = COEFFICIENT_BOUNDS
    faults[program[checked & (np.abs(coefficients) > largest)]] = Fault.LARGE_COEFFICIENT
    faults[program[checked & (np.abs(coefficients) < smallest)]] = Fault.SMALL_COEFFICIENT
