"""The aggregator: recombines the terms of a run, so the controller need only propose each once."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..equation.monomial import (
    Monomial,
    expand,
    families,
    from_lists,
    multiplied_out,
    sum_of,
    to_program,
)
from ..functions import Op
from ..ga_utils import Genetics
from ..library import Library
from ..program import Program
from ..task.pde.terms import TermSpace
from .bank import Bank, Proposal, in_order, leaders
from .spelling import spelt

_SEED_TERMS = 130  # the simplest terms of each family stay in the bank
_NEW_TERMS = 200  # per round from the controller, and as many from the genetic step
_KEPT_PER_SIZE = 8
_REMEMBERED = 100_000
_PROGRESS = 0.01  # in criterion
_UNEXPLAINED = 0.01  # a relative residual above which the search is more patient


def seed_terms(library: Library, max_diff_order: int | None) -> list[Monomial]:
    genetics = Genetics(library, max_diff_order)
    return [t for kind in families(library.variables) for t in genetics.simplest(_SEED_TERMS, kind)]


class Aggregator:
    """Each round tries new terms beside the bank, which keeps those in its best equations."""

    def __init__(self, space: TermSpace, library: Library) -> None:
        self._library = library
        self._bank = Bank(space)
        self._genetics = Genetics(library, space.config.max_diff_order)
        self._seed_terms = seed_terms(library, space.config.max_diff_order)
        self._tried = set(self._seed_terms)
        self._waiting: set[Monomial] = set()
        self._next_round = 0
        self.proposals: list[Proposal] = []
        self.finds: list[tuple[int, ...]] = []  # the leading proposals, in the library's tokens
        self.last_progress = 0

    @property
    def terms(self) -> list[Monomial]:
        return [*self._seed_terms, *(term for each in self.proposals for term in each.terms)]

    @property
    def explains_data(self) -> bool:
        tolerated = max(_UNEXPLAINED, 2 * self._bank.space.noise_floor)
        return bool(self.proposals) and self.proposals[0].residual < tolerated

    def step(self, iteration: int, elite: Iterable[Program], rng: np.random.Generator) -> None:
        """Take in the subtrees of the elite. Rounds grow rarer while they bring nothing."""
        for program in elite:
            self._waiting.update(*expand(program, self._library.variables))
        if iteration < self._next_round:
            return
        new_terms = self._untried(self._waiting)[:_NEW_TERMS] + self._offspring(rng)
        self._waiting.clear()
        if len(self._tried) > _REMEMBERED:
            self._tried = set(self._seed_terms)
        self._tried.update(new_terms)

        before = self.proposals[0].criterion if self.proposals else np.inf
        self.proposals = leaders(self._bank.propose([*self.terms, *new_terms]), _KEPT_PER_SIZE)
        if self.proposals and self.proposals[0].criterion < before - _PROGRESS:
            self.last_progress = iteration
        self._next_round = iteration + 1 + (iteration - self.last_progress) // 2
        spelled = (self._spell(proposal) for proposal in leaders(self.proposals, 1))
        self.finds = [codes for codes in spelled if codes]

    def state(self) -> dict[str, Any]:
        return {
            "tried": list(self._tried.difference(self._seed_terms)),
            "waiting": list(self._waiting),
            "next_round": self._next_round,
            "proposals": self.proposals,
            "finds": self.finds,
            "last_progress": self.last_progress,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._tried = {*self._seed_terms, *map(from_lists, state["tried"])}
        self._waiting = set(map(from_lists, state["waiting"]))
        self._next_round, self.last_progress = state["next_round"], state["last_progress"]
        self.proposals = [
            Proposal(criterion, tuple(map(from_lists, terms)), residual)
            for criterion, terms, residual in state["proposals"]
        ]
        self.finds = list(map(tuple, state["finds"]))

    def _untried(self, terms: set[Monomial]) -> list[Monomial]:
        return in_order(filter(self._genetics.allows, terms - self._tried))

    def _offspring(self, rng: np.random.Generator) -> list[Monomial]:
        """Children of the leading terms: half are the simplest new ones, half are drawn."""
        leading = (term for each in leaders(self.proposals, 1) for term in each.terms)
        parents = in_order(part for term in leading for part in multiplied_out(term))
        children, half = self._genetics.offspring(parents), _NEW_TERMS // 2
        # A term that failed beside other partners gets another chance in the drawn half.
        drawn = in_order(children.difference(self.terms))
        return self._untried(children)[:half] + [
            drawn[i] for i in rng.permutation(len(drawn))[:half]
        ]

    def _spell(self, proposal: Proposal) -> tuple[int, ...]:
        """A proposal as the controller would write it; empty if it cannot."""
        library = self._library
        field = next(token for token in library.tokens if token.op == Op.FIELD)
        program = sum_of(to_program(term, library.variables) for term in proposal.terms)
        names = [
            name
            for token in spelt(program, library).tokens
            for name in (("div", field.name, field.name) if token.op == Op.NUMBER else [token.name])
        ]
        fits = len(names) <= self._bank.space.config.max_length
        return tuple(library.encode(names)) if fits and set(names) <= set(library.names) else ()
