"""A bank of terms as short unit vectors, and the best equations that can be made of them."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ..errors import DiscoverError
from ..execute.linear import Floats
from ..monomial import Monomial, cost, families, to_program
from ..task.pde.terms import TermSpace
from ..term_text import read_term
from .criterion import badness, price
from .subsets import best_subsets

_ROWS_PER_TERM = 8
_POOL_SIZES = (16, 40, 90)


class Proposal(NamedTuple):
    badness: float
    terms: tuple[Monomial, ...]
    residual: float  # relative to the left side


def in_order(terms: Iterable[Monomial]) -> list[Monomial]:
    """Distinct terms, the simplest first."""
    return sorted(set(terms), key=lambda term: (cost(term), term))


class Bank:
    def __init__(self, space: TermSpace) -> None:
        self.space, config = space, space.config
        self.target = space.target()
        self.required = in_order(read_term(text, space.variables) for text in config.required_terms)
        self.forbidden = {read_term(text, space.variables) for text in config.forbidden_terms}
        if self.forbidden.intersection(self.required):
            raise DiscoverError("a term is both required and forbidden")
        rows = int(np.count_nonzero(self.target))
        self.most_terms = max(min(config.max_terms, rows // _ROWS_PER_TERM), len(self.required), 1)
        for text in config.required_terms:
            if not self.usable([read_term(text, space.variables)])[0]:
                raise DiscoverError(
                    f"the required term {text!r} is zero, not finite, or holds the left side"
                )

    def vectors(self, terms: Sequence[Monomial]) -> Floats:
        return self.space.vectors([to_program(term, self.space.variables) for term in terms])

    def usable(self, terms: Sequence[Monomial]) -> tuple[list[Monomial], Floats]:
        """The terms that are finite and not zero, and their vectors."""
        vectors = self.vectors(terms)
        with np.errstate(all="ignore"):
            lengths = np.linalg.norm(vectors, axis=1)
        kept = np.flatnonzero((lengths > 0) & (lengths < np.inf)).tolist()
        return [terms[at] for at in kept], vectors[kept]

    def propose(self, candidates: Iterable[Monomial]) -> list[Proposal]:
        """Good sums of the required terms and any of `candidates`, the best first."""
        optional = set(candidates) - self.forbidden - set(self.required)
        terms, vectors = self.usable([*self.required, *in_order(optional)])
        columns = np.vstack([vectors, self.target])
        columns /= np.linalg.norm(columns, axis=1, keepdims=True)
        prices = np.array([price(term) for term in terms])
        n_required = len(self.required)
        kinds = [
            [at for at, term in enumerate(terms) if at < n_required or belongs(term)]
            for belongs in families(self.space.variables)
        ]
        pools = [kind[: n_required + n] for kind in kinds for n in _POOL_SIZES]
        found = best_subsets(columns @ columns.T, prices, pools, n_required, self.most_terms)
        residuals = np.array(list(found.values()))
        scores = badness(residuals, np.array([prices[list(subset)].sum() for subset in found]))
        subsets = list(found)
        return [
            Proposal(scores[at], tuple(terms[i] for i in subsets[at]), residuals[at] ** 0.5)
            for at in np.argsort(scores, kind="stable")
        ]


def leaders(proposals: Iterable[Proposal], count: int) -> list[Proposal]:
    """The first `count` of each size."""
    taken: dict[int, int] = {}
    kept = []
    for proposal in proposals:
        size = len(proposal.terms)
        taken[size] = taken.get(size, 0) + 1
        if taken[size] <= count:
            kept.append(proposal)
    return kept
