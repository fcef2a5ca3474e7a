"""A bank of terms as short unit vectors, and the best equations that can be made of them."""

import copy
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from itertools import filterfalse, groupby
from operator import itemgetter
from typing import NamedTuple, Protocol, Self

import numpy as np

from ..equation import Equation
from ..equation.monomial import Monomial, cost, families, multiplied_out, to_program
from ..equation.template import has_unknowns
from ..equation.term_text import read_term
from ..errors import DiscoverError
from ..library import Variables
from ..program import Program
from ..runtime.arrays import Floats
from ..task.pde.terms import TermSpace
from .conservation import with_narrow_stencils
from .criterion import criterion, penalty
from .knowledge import Knowledge
from .mixed import MixedDerivatives, has_regular_sign
from .spelling import Constraints
from .subsets import best_subsets

_ROWS_PER_TERM = 8
_POOL_SIZES = (16, 40, 90)


class Proposal(NamedTuple):
    criterion: float
    terms: tuple[Monomial, ...]
    residual: float  # relative to the left side


class _HasTerms(Protocol):
    @property
    def terms(self) -> tuple[Monomial, ...]: ...


def in_order(terms: Iterable[Monomial]) -> list[Monomial]:
    """Distinct terms, the simplest first."""
    return sorted(set(terms), key=lambda term: (cost(term), term))


class Bank:
    def __init__(self, space: TermSpace) -> None:
        self.space, config = space, space.config
        self.target = space.target()
        self.knowledge, self._mixed = Knowledge(space), MixedDerivatives(space)
        plain = (t for t in config.required_terms if not has_unknowns(t, space.variables))
        required = {text: self.knowledge.required(text) for text in plain}
        self.required = in_order(required.values())
        self.mixed_terms: list[Monomial] = []  # such as u_xxt; they join any candidates
        self._constraints = Constraints(config, space.variables)
        self._forbidden = {read_term(text, space.variables) for text in config.forbidden_terms}
        if self._forbidden.intersection(self.required):
            raise DiscoverError("a term is both required and forbidden")
        self.n_rows = int(np.count_nonzero(self.target))
        self.most_terms = max(
            min(config.max_terms, self.n_rows // _ROWS_PER_TERM), len(self.required), 1
        )
        for text, term in required.items():
            if not self._constraints.allow_term(term):
                raise DiscoverError(
                    f"the required term {text!r} breaks relational_priors or repeat_tokens"
                )
            self._mixed.check(term, text)
            if not self.usable([term])[0]:
                raise DiscoverError(
                    f"the required term {text!r} is zero, not finite, or holds the left side"
                )

    def with_mixed_derivatives(self) -> Self | None:
        """A bank that also tries terms such as u_xxt; None if the config leaves none to try."""
        other = copy.copy(self)
        other.mixed_terms = self.usable(self._allowed(self._mixed.terms))[0]
        return other if other.mixed_terms else None

    def extended(self, sums: Iterable[tuple[Monomial, ...]]) -> list[tuple[Monomial, ...]]:
        """Each sum with the `mixed_terms` of each order, such as u_xxt and u_yyt together."""
        groups = [tuple(group) for _, group in groupby(self.mixed_terms, cost)]
        longer = ((*terms, *group) for terms in sums for group in groups)
        return [terms for terms in longer if len(terms) <= self.most_terms]

    def is_well_posed(self, terms: Sequence[Monomial], weights: Floats) -> bool:
        """Whether each of `mixed_terms` in this sum has the sign that a law gives it."""
        pairs = zip(terms, weights.tolist(), strict=True)
        return all(has_regular_sign(*pair) for pair in pairs if pair[0] in self.mixed_terms)

    def whitened(self, vectors: Floats) -> Floats:
        """(..., windows) values as (..., rows) of this bank. On clean data they are the same."""
        return vectors

    def vectors(self, terms: Sequence[Monomial]) -> Floats:
        return self.whitened(self.space.vectors(self.programs(terms)))

    def programs(self, terms: Iterable[Monomial]) -> list[Program]:
        write = with_narrow_stencils if self.space.has_holes else to_program
        return [write(term, self.space.variables) for term in terms]

    def equation(self, lhs: str, terms: Iterable[Monomial], weights: Floats) -> Equation:
        parts = tuple(zip(weights.tolist(), self.programs(terms), strict=True))
        return Equation(lhs, parts, self.space.variables)

    def usable(self, terms: Sequence[Monomial]) -> tuple[list[Monomial], Floats]:
        """The terms that are finite and not zero, and their vectors."""
        vectors = self.vectors(terms)
        with np.errstate(all="ignore"):
            lengths = np.linalg.norm(vectors, axis=1)
        kept = np.flatnonzero((lengths > 0) & (lengths < np.inf)).tolist()
        return [terms[at] for at in kept], vectors[kept]

    def optional(self, candidates: Iterable[Monomial]) -> list[Monomial]:
        """The terms that stand for them and may join the required ones, the simplest first."""
        explicit = filterfalse(self._mixed.holds_left_side, set(candidates))
        return self._allowed([*filterfalse(self._vanishes, explicit), *self.mixed_terms])

    def _vanishes(self, term: Monomial) -> bool:
        """A parameter's derivative is zero, but stencils leave rounding errors in it."""
        is_parameter = self.space.variables.is_parameter
        return any(any(atom.orders) and is_parameter(atom.number) for atom, _ in term)

    def _allowed(self, candidates: Iterable[Monomial]) -> list[Monomial]:
        others = self.knowledge.admissible(candidates) - set(self.required)
        if self._forbidden:
            others = {term for term in others if self._forbidden.isdisjoint(multiplied_out(term))}
        if self._forbidden and (own := {row.name for row in self.space.variables.operators}):
            # A user's operator prints as its form, and may have been forbidden in that spelling.
            printed = partial(_printed, self.space.variables)
            barred = set(map(printed, self._forbidden))
            with_own = [term for term in others if any(own.intersection(a.names) for a, _ in term)]
            others.difference_update(term for term in with_own if printed(term) in barred)
        return in_order(self._constraints.allowed(others))

    def allows_sum(self, terms: Iterable[Monomial]) -> bool:
        """For terms that are each allowed."""
        return not self._constraints.concern_sums or self._constraints.allow_sum(terms)

    def propose(self, candidates: Iterable[Monomial]) -> list[Proposal]:
        """Good sums of the required terms and any of `candidates`, the best first."""
        terms, vectors = self.usable([*self.required, *self.optional(candidates)])
        columns = np.vstack([vectors, self.target])
        columns /= np.linalg.norm(columns, axis=1, keepdims=True)
        penalties = np.array([penalty(term) for term in terms])
        n_required = len(self.required)
        kinds = [
            [at for at, term in enumerate(terms) if at < n_required or belongs(term)]
            for belongs in families(self.space.variables)
        ]
        pools = [kind[: n_required + n] for kind in kinds for n in _POOL_SIZES]
        found = best_subsets(columns @ columns.T, penalties, pools, n_required, self.most_terms)
        residuals = np.array(list(found.values()))
        floored = np.maximum(residuals, self.space.noise_floor**2)
        penalty_of, term_at, subsets = (
            penalties.tolist().__getitem__,
            terms.__getitem__,
            list(found),
        )
        scores = criterion(floored, np.array([sum(map(penalty_of, subset)) for subset in subsets]))
        figures = list(zip(scores.tolist(), subsets, np.sqrt(residuals).tolist(), strict=True))
        figures.sort(key=itemgetter(0))
        sums = (Proposal(score, tuple(map(term_at, at)), left) for score, at, left in figures)
        return [each for each in sums if self.allows_sum(each.terms)]

    def propose_from(self, pools: Iterable[Iterable[Monomial]]) -> list[Proposal]:
        """Like `propose`, but each sum keeps to one pool."""
        found = sorted({p.terms: p for pool in pools for p in self.propose(pool)}.values())
        if not found and (stated := self.knowledge.stated):
            raise DiscoverError(f"no term that was tried agrees with {' and '.join(stated)}")
        return found


@lru_cache(maxsize=2**12)
def _printed(variables: Variables, term: Monomial) -> frozenset[object]:
    return frozenset(Equation("", ((1.0, to_program(term, variables)),), variables).terms)


def leaders[Sum: _HasTerms](proposals: Iterable[Sum], count: int) -> list[Sum]:
    """The first `count` of each size."""
    taken: dict[int, int] = {}
    kept = []
    for proposal in proposals:
        size = len(proposal.terms)
        taken[size] = taken.get(size, 0) + 1
        if taken[size] <= count:
            kept.append(proposal)
    return kept
