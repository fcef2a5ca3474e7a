"""Sums of terms that may be worth a whole fit: the best subsets on tangent rows."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ..aggregate.bank import in_order, leaders
from ..aggregate.origins import far_origins, lower_powers
from ..aggregate.subsets import best_subsets
from ..answer.candidates import Terms
from ..answer.rows import MARGIN, Rows
from ..equation.monomial import (
    Atom,
    Monomial,
    cost,
    factors,
    families,
    field_atom,
    is_polynomial,
    single,
    to_program,
)
from ..open_form.law import Law
from ..runtime.arrays import Floats
from ..stridge import solve_precisely
from .collocation import FROM_AFAR, Collocation, Fit
from .rows import TangentSpace

_POOL_SIZES, _BEAM_WIDTH = (8, 16), 12
CLOSE, PER_SIZE = 6, 2  # sums that a round fits: of those that may win, and of each size
_FIRST_SIZES = 4  # the most terms, before any law has shaped the trajectory
_SIMPLE, _MOST_SIMPLE = 2.5, 24  # the cost of u u_x; the most of such terms


class Sum(NamedTuple):
    terms: Terms
    origins: dict[Atom, float]
    fit: Fit  # for a proposal, where to start; its deviance is a forecast


class Survey:
    """Rows that favour no law: tangent to the fit with none, and to one with the simplest terms.

    The first is poor between the measurements. The second fills those gaps, if it can.
    """

    def __init__(
        self, free: Collocation, bound: Collocation, coefficients: Floats, pool: set[Monomial]
    ) -> None:
        nothing = Fit(Law(()), np.zeros(0), coefficients)
        damping = _damping(free.tangent_space(nothing))
        laws = Law(tuple(to_program(term, free.variables).tokens for term in damping))
        damped = Fit(laws, np.array(list(damping.values())), coefficients)
        rows = Rows(free.tangent_space(damped, FROM_AFAR[1]))
        self._views = [(rows, nothing), (Rows(free.tangent_space(nothing, FROM_AFAR[1])), nothing)]

        rows = rows.about(far_origins(rows.space))
        simplest = (t for t in rows.optional(pool) if is_polynomial(t) and cost(t) <= _SIMPLE)
        terms = list(dict.fromkeys([*damping, *rows.required, *simplest]))[:_MOST_SIMPLE]
        if terms := rows.usable(terms)[0]:
            weights = np.array([damping.get(term, 0.0) for term in terms])
            start = started(rows, tuple(terms), nothing, 0.0).fit._replace(weights=weights)
            if fit := bound.fit(start, FROM_AFAR[:2]):
                self._views.insert(0, (Rows(bound.tangent_space(fit, FROM_AFAR[1])), fit))

    def sums(self, pool: set[Monomial], per_size: int = PER_SIZE) -> list[Sum]:
        return [
            each
            for rows, fit in self._views
            for each in leaders(proposals(rows, pool, Sum((), {}, fit), 0.0), per_size)
        ]


def _damping(space: TangentSpace) -> dict[Monomial, float]:
    """Second and fourth derivatives, each about as large as the left side.

    On rows that are white for such a law, the noise in high derivatives hides no true term.
    """
    variables, data, found = space.variables, space.data, dict[Monomial, float]()
    field = field_atom(variables, variables.fields.index(data.field))
    for axis in range(len(variables.space)):
        first, second, fourth = (single(field.differentiated(axis, n)) for n in (1, 2, 4))
        samples = space.samples([to_program(each, variables) for each in (first, second)])
        slope, bend, left = np.linalg.norm(samples, axis=1)
        if bend:
            weight = left / bend * (1 if data.time_order == 1 else -1)
            found |= {second: weight, fourth: -weight * (slope / bend) ** 2}
    return found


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
    best = leaders(distinct.values(), CLOSE)
    return [started(each.rows, each.terms, leader.fit, least) for each in best]


def _scored(rows: Rows, pool: set[Monomial], leader: Terms) -> Iterator[_Proposal]:
    optional = rows.optional(pool)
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

    prices = np.array([price_of(rows, [term]) for term in terms])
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
            score = criterion(np.array(share), np.array(price_of(rows, chosen)))
            yield _Proposal(float(score), rows, tuple(in_order(chosen)))


def price_of(rows: Rows, terms: Sequence[Monomial]) -> float:
    """Two kinds of term can mend a local misfit, and seldom belong to a law, so they cost more.

    One is nonlinear in a second or higher derivative, and acts only where the field bends most.
    The other holds a coordinate, where few frames or probes show each place in few states.
    """
    space = rows.space
    assert isinstance(space, TangentSpace)
    axes = set(space.variables.axes) if space.data.short_axes else set()
    doubtful = sum(
        sum(abs(n) for atom, n in factors(term) if sum(atom.orders) > 1) > 1
        or not axes.isdisjoint(to_program(term, space.variables).names)
        for term in terms
    )
    return rows.price(terms) + 2 * MARGIN * doubtful


def started(rows: Rows, terms: Terms, near: Fit, least: float) -> Sum:
    weights, share = solve_precisely(np.vstack([rows.vectors(terms), rows.target]).T)
    law = Law(tuple(each.tokens for each in rows.programs(terms)))
    fit = Fit(law, weights, near.coefficients, least + share * rows.signal)
    return Sum(terms, rows.origins, fit._replace(freedom=near.freedom))
