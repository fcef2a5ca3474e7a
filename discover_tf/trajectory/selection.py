"""Choosing a sum of terms by the fits of its trajectories.

Best subsets on the tangent rows of the leader propose sums, and a whole fit decides on each.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, product

import numpy as np

from ..aggregate.bank import in_order, leaders
from ..aggregate.origins import lower_powers
from ..answer.finalist import Finalist
from ..answer.rows import MARGIN, Rows
from ..equation.monomial import Monomial, multiplied_out
from .collocation import FROM_AFAR, HARD, Collocation, Fit
from .proposals import CLOSE, PER_SIZE, Sum, price_of, proposals, started

_ROUNDS, _WITH_FLUXES, _WITH_CAUSES = 6, 8, 6  # these bound the time
_TIE = 2.0  # a fit is only converged to this; of sums of one size so close, the simplest leads
_ILL_POSED = 1000.0  # as a price


class Selection:
    """`ranked` has the sums that were fitted, the best first. `rows` are tangent to the best."""

    def __init__(
        self, collocation: Collocation, sums: Iterable[Sum], is_stopped: Callable[[], bool]
    ) -> None:
        """The `sums` are fitted again; there is no leader unless one of those fits succeeds."""
        self.collocation, self._is_stopped = collocation, is_stopped
        self._fitted: dict[frozenset[Monomial], Sum | None] = {}
        self.ranked: list[Sum] = []
        self._tangent_to: Sum | None = None
        for each in sums:
            if not self._fitted.get(frozenset(each.terms)):
                self._try(each, (HARD,) if len(each.fit.covariance) else FROM_AFAR)
        self._rank()

    @property
    def leader(self) -> Sum:
        return self.ranked[0]

    def residual(self, fit: Fit) -> float:
        """Under some laws the start and the edges can fit more noise, one unit for each value."""
        return max(self.collocation.residual(fit) + fit.freedom.sum() - self._freedom, 0.0)

    def score(self, each: Sum) -> float:
        return float(self.rows.deviance(self.residual(each.fit))) + self._price(each)

    def _price(self, each: Sum) -> float:
        price = price_of(self.rows.about(each.origins), each.terms)
        return price + _ILL_POSED * each.fit.is_ill_posed

    def improve(self, pool: set[Monomial]) -> None:
        """Until no sum that is proposed takes the lead."""
        for _ in range(_ROUNDS):
            leader, to_beat = self.leader, self.score(self.leader)
            found = proposals(self.rows, pool, leader, self.collocation.least)
            found = [each for each in found if len(each.terms) <= len(leader.terms) + 2]
            close = [each for each in found if self.score(each) < to_beat + 3 * MARGIN]
            # Far from the leader's law, the rows overrate what it would cost to change it.
            others = (each for each in found if not set(each.terms) > set(leader.terms))
            near = chain(self._shorter(leader), leaders(others, PER_SIZE), self._with_fluxes(pool))
            for each in chain(close[:CLOSE], near):
                if frozenset(each.terms) not in self._fitted and not self._is_stopped():
                    self._try(each, (HARD,), self._hopeless(each, to_beat))
                    to_beat = min(to_beat, *map(self.score, filter(None, self._fitted.values())))
            self._rank()
            if self.leader is leader:
                return

    def finalists(self, lhs: str, sums: Iterable[Sum]) -> list[Finalist]:
        """The best first. What a solver or blur could explain is reckoned on the tangent rows."""
        found, least = [], min(self.residual(self.leader.fit), self.rows.n_rows)
        for rank, each in enumerate(sums):
            rows, exact = self.rows.about(each.origins), self._as_a_rival(each)
            dearest = (
                math.inf if rank < _WITH_CAUSES or len(each.terms) < len(self.leader.terms) else 0
            )
            found.append(finalist := Finalist(rows, lhs, each.terms, dearest, least))
            if not (finalist.cause or each is self.leader):
                finalist.weights = each.fit.weights
            finalist.price += self._price(each) - rows.price(each.terms)
            finalist.residual = finalist.residual if finalist.cause else exact
            finalist.plain_residual = exact
        lead = {frozenset(self.leader.terms): _TIE}
        return sorted(found, key=lambda f: f.score(self.rows) - lead.get(frozenset(f.terms), 0))

    def _as_a_rival(self, each: Sum) -> float:
        """Its residual. The noise that its start fits may be less than expected, so a simpler sum
        is not charged for that, as long as it stays behind the leader."""
        charged, saved = self.residual(each.fit), self._price(self.leader) - self._price(each)
        level = self.residual(self.leader.fit) + saved + 1
        return (
            min(charged, max(self.collocation.residual(each.fit), level)) if saved > 0 else charged
        )

    def fitted_from_afar(self, sums: Iterable[Sum]) -> list[Sum]:
        """The best first. They start from the leader's trajectory."""
        found = {frozenset(each.terms): each for each in sums}
        for key, each in found.items():
            if not self._fitted.get(key):
                start = each.fit._replace(coefficients=self.leader.fit.coefficients)
                self._try(each._replace(fit=start), FROM_AFAR)
        return sorted(filter(None, map(self._fitted.get, found)), key=self.score)

    def _shorter(self, leader: Sum) -> Iterator[Sum]:
        rows = self.rows.about(leader.origins)
        fixed = {*rows.required, *lower_powers(leader.terms, leader.origins)}
        for out in (term for term in leader.terms if term not in fixed):
            if (terms := tuple(t for t in leader.terms if t != out)) and rows.allows_sum(terms):
                yield started(rows, terms, leader.fit, self.collocation.least)

    def _with_fluxes(self, pool: set[Monomial]) -> Iterator[Sum]:
        """Good sums with (u u_x)_x for u_x^2, and so on. That changes too much to be foreseen."""
        fluxes = {term: parts for term in pool if len(parts := multiplied_out(term)) > 1}
        fitted = sorted(filter(None, self._fitted.values()), key=self.score)
        for each, flux in product(fitted[:_WITH_FLUXES], self.rows.optional(fluxes)):
            terms = (*(t for t in each.terms if t not in fluxes.get(flux, ())), flux)
            is_near = self.score(each) < self.score(fitted[0]) + 3 * MARGIN
            keeps_required = set(terms).issuperset(self.rows.required)
            if is_near and keeps_required and len(set(terms)) == len(terms) <= len(each.terms):
                rows = self.rows.about(each.origins)
                if rows.allows_sum(terms):
                    yield started(rows, tuple(in_order(terms)), each.fit, self.collocation.least)

    def _hopeless(self, each: Sum, to_beat: float) -> float:
        """The deviance from which a sum can be neither the answer nor a rival."""
        rows = self.rows
        trials = np.geomspace(1, max(rows.signal, 2), 2000)
        residual = np.interp(
            to_beat + 3 * MARGIN - self._price(each), rows.deviance(trials), trials
        )
        return float(self.collocation.least + residual)

    def _try(self, each: Sum, stages: tuple[float, ...], hopeless: float = math.inf) -> None:
        fit = self.collocation.fit(each.fit, stages, hopeless)
        self._fitted[frozenset(each.terms)] = fit and each._replace(fit=fit)

    def _rank(self) -> None:
        if not (fitted := list(filter(None, self._fitted.values()))):
            return
        if not self._tangent_to:
            self._turn_to(min(fitted, key=lambda each: each.fit.deviance))
        self.ranked = sorted(fitted, key=self.score)
        limit, size = self.score(self.leader) + _TIE, len(self.leader.terms)
        tied = (e for e in self.ranked if self.score(e) < limit and len(e.terms) == size)
        simplest = min(tied, key=self._price)
        self.ranked.sort(key=lambda each: each is not simplest)
        if self.leader is not self._tangent_to:
            self._turn_to(self.leader)

    def _turn_to(self, each: Sum) -> None:
        self.rows, self._tangent_to = Rows(self.collocation.tangent_space(each.fit)), each
        self._freedom = float(each.fit.freedom.sum())
