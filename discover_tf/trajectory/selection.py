"""Choosing a sum of terms by the fits of its trajectories.

Best subsets on the tangent rows of the leader propose sums, and a whole fit decides on each.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, product
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..aggregate.bank import in_order, leaders
from ..aggregate.origins import far_origins, lower_powers
from ..aggregate.subsets import best_subsets
from ..answer.candidates import Terms
from ..answer.finalist import Finalist
from ..answer.rows import MARGIN, Rows
from ..equation.monomial import (
    Atom,
    Monomial,
    cost,
    factors,
    families,
    is_polynomial,
    multiplied_out,
    to_program,
)
from ..open_form.law import Law
from ..runtime.arrays import Floats
from ..stridge import solve_precisely
from .collocation import FROM_AFAR, HARD, Collocation, Fit
from .rows import TangentSpace

_POOL_SIZES, _BEAM_WIDTH = (8, 16), 12
_CLOSE, _PER_SIZE = 6, 2  # sums that a round fits: of those that may win, and of each size
_ROUNDS, _WITH_FLUXES = 6, 8
_ILL_POSED = 1000.0  # as a price
_SIMPLE, _MOST_SIMPLE = 2.5, 24  # the cost of u u_x; the most of such terms
_FIRST_SIZES = 4  # the most terms, before any law has shaped the trajectory


class Sum(NamedTuple):
    terms: Terms
    origins: dict[Atom, float]
    fit: Fit  # for a proposal, where to start; its deviance is a forecast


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
        """Under some laws the start and the edges can fit more noise, which AIC charges for."""
        return max(self.collocation.residual(fit) + 2 * (fit.freedom.sum() - self._freedom), 0.0)

    def score(self, each: Sum) -> float:
        return float(self.rows.deviance(self.residual(each.fit))) + self._price(each)

    def _price(self, each: Sum) -> float:
        price = _price(self.rows.about(each.origins), each.terms)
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
            near = chain(self._shorter(leader), leaders(others, _PER_SIZE), self._with_fluxes(pool))
            for each in chain(close[:_CLOSE], near):
                if frozenset(each.terms) not in self._fitted and not self._is_stopped():
                    self._try(each, (HARD,), self._hopeless(each, to_beat))
                    to_beat = min(to_beat, *map(self.score, filter(None, self._fitted.values())))
            self._rank()
            if self.leader is leader:
                return

    def finalists(self, lhs: str, sums: Iterable[Sum]) -> list[Finalist]:
        found = []
        for each in sums:
            found.append(finalist := Finalist(self.rows.about(each.origins), lhs, each.terms, 0))
            if each is not self.leader:  # whose own rows these are
                finalist.weights = each.fit.weights
            finalist.price = self._price(each)
            finalist.residual = finalist.plain_residual = self.residual(each.fit)
        return found

    def simplest_of(self, pool: set[Monomial]) -> list[Sum]:
        """The best sums of each size from a pool that may lack the leader's terms."""
        found = proposals(self.rows, pool, self.leader, self.collocation.least)
        short = leaders((each for each in found if len(each.terms) <= _FIRST_SIZES), _PER_SIZE + 1)
        for each in short:
            if frozenset(each.terms) not in self._fitted:
                self._try(each, FROM_AFAR)
        return sorted(
            filter(None, (self._fitted[frozenset(e.terms)] for e in short)), key=self.score
        )

    def _shorter(self, leader: Sum) -> Iterator[Sum]:
        rows = self.rows.about(leader.origins)
        fixed = {*rows.required, *lower_powers(leader.terms, leader.origins)}
        for out in (term for term in leader.terms if term not in fixed):
            if (terms := tuple(t for t in leader.terms if t != out)) and rows.allows_sum(terms):
                yield _started(rows, terms, leader.fit, self.collocation.least)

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
                    yield _started(rows, tuple(in_order(terms)), each.fit, self.collocation.least)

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
        if self.leader is not self._tangent_to:
            self._turn_to(self.leader)

    def _turn_to(self, each: Sum) -> None:
        self.rows, self._tangent_to = Rows(self.collocation.tangent_space(each.fit)), each
        self._freedom = float(each.fit.freedom.sum())


def first_sums(
    free: Collocation, bound: Collocation, coefficients: Floats, pool: set[Monomial]
) -> list[Sum]:
    """Proposed from a fit with no law, and from one with all the simplest terms together.

    The first is poor between the measurements. The second fills those gaps, if it can.
    """
    nothing = Sum((), {}, Fit(Law(()), np.zeros(0), coefficients))
    rows = Rows(free.tangent_space(nothing.fit, FROM_AFAR[1]))
    found, most = [proposals(rows, pool, nothing, 0.0)], max(_FIRST_SIZES, len(rows.required))
    rows = rows.about(far_origins(rows.space))
    simplest = (t for t in rows.optional(pool) if is_polynomial(t) and cost(t) <= _SIMPLE)
    if terms := tuple(rows.usable([*rows.required, *simplest][:_MOST_SIMPLE])[0]):
        broad = _started(rows, terms, nothing.fit, 0.0)
        if fit := bound.fit(broad.fit._replace(weights=0 * broad.fit.weights), FROM_AFAR[:2]):
            rows = Rows(bound.tangent_space(fit, FROM_AFAR[1]))
            found.insert(0, proposals(rows, pool, nothing._replace(fit=fit), 0.0))
    return [each for own in found for each in leaders(own, _PER_SIZE) if len(each.terms) <= most]


class _Proposal(NamedTuple):
    score: float
    rows: Rows
    terms: Terms


def proposals(rows: Rows, pool: set[Monomial], leader: Sum, least: float) -> list[Sum]:
    """The best first, about zero and about any far origins."""
    frames = [rows, *map(rows.about, filter(None, [far_origins(rows.space)]))]
    distinct: dict[Terms, _Proposal] = {}
    found = (each for frame in frames for each in _scored(frame, pool, leader.terms))
    for each in sorted(found, key=attrgetter("score")):
        distinct.setdefault(each.terms, each)
    best = leaders(distinct.values(), _CLOSE)
    return [_started(each.rows, each.terms, leader.fit, least) for each in best]


def _scored(rows: Rows, pool: set[Monomial], leader: Terms) -> Iterator[_Proposal]:
    optional = rows.optional(pool | lower_powers(pool, rows.origins))
    terms, vectors = rows.usable([*rows.required, *optional])
    columns = np.vstack([vectors, rows.target])
    columns /= np.linalg.norm(columns, axis=1, keepdims=True)
    gram, n_required, place = (
        columns @ columns.T,
        len(rows.required),
        {t: at for at, t in enumerate(terms)},
    )
    kinds = [
        [at for at, term in enumerate(terms) if at < n_required or belongs(term)]
        for belongs in families(rows.space.variables)
    ]
    pools = [kind[: n_required + size] for kind in kinds for size in _POOL_SIZES]
    pools.append([at for at, term in enumerate(terms) if at < n_required or term in leader])

    def criterion(shares: Floats, prices: Floats) -> Floats:
        return rows.deviance(shares * rows.signal) + prices

    prices = np.array([_price(rows, [term]) for term in terms])
    most = min(rows.most_terms, max(len(leader) + 2, _FIRST_SIZES, n_required))
    found = best_subsets(gram, prices, pools, n_required, most, criterion, _BEAM_WIDTH)
    for subset, share in found.items():
        chosen = [terms[at] for at in subset]
        if lower := lower_powers(chosen, rows.origins).difference(chosen):
            if not lower <= place.keys() or len(chosen := [*chosen, *lower]) > rows.most_terms:
                continue
            at = [place[term] for term in chosen]
            share = 1 - gram[-1, at] @ np.linalg.lstsq(gram[np.ix_(at, at)], gram[-1, at])[0]
        if rows.allows_sum(chosen):
            score = criterion(np.array(share), np.array(_price(rows, chosen)))
            yield _Proposal(float(score), rows, tuple(in_order(chosen)))


def _price(rows: Rows, terms: Sequence[Monomial]) -> float:
    """Two kinds of term can mend a local misfit, and seldom belong to a law, so they cost more.

    One is nonlinear in a second or higher derivative, and acts only where the field bends most.
    The other holds a coordinate, where few frames or probes show each place in few states.
    """
    assert isinstance(space := rows.space, TangentSpace)
    axes = set(space.variables.axes) if space.data.short_axes else set()
    doubtful = sum(
        sum(abs(n) for atom, n in factors(term) if sum(atom.orders) > 1) > 1
        or not axes.isdisjoint(to_program(term, space.variables).names)
        for term in terms
    )
    return rows.price(terms) + 2 * MARGIN * doubtful


def _started(rows: Rows, terms: Terms, near: Fit, least: float) -> Sum:
    weights, share = solve_precisely(np.vstack([rows.vectors(terms), rows.target]).T)
    law = Law(tuple(each.tokens for each in rows.programs(terms)))
    fit = Fit(law, weights, near.coefficients, least + share * rows.signal)
    return Sum(terms, rows.origins, fit._replace(freedom=near.freedom))
