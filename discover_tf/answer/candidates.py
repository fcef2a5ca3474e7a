"""Screening thousands of sums by the criterion, without yet allowing for a solver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np

from ..aggregate.bank import in_order, leaders
from ..aggregate.origins import far_origins, lower_powers
from ..equation.monomial import Monomial
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from .regression import Regression
from .rows import Rows

SHORT_SUMS = (80, 80, 24)  # the simplest terms, tried alone, in pairs and in threes
_PER_SIZE = 30
NOISIER = 1.5  # with this much more noise than the rows', an equation needs rows of its own
_DOUBT = 0.15  # until then, its chi-square grows by this share for each e-fold

Terms = tuple[Monomial, ...]
Pools = Sequence[set[Monomial]]


@dataclass(eq=False)
class Candidate:
    score: float
    terms: Terms
    rows: Rows
    weights: Floats
    residual: float
    noise: float  # over that for which the rows are white


def candidates(rows: Rows, pools: Pools, leader: Terms, level: float) -> list[Candidate]:
    """The best first, about zero and about any far origins. `level` is the leader's chi-square."""
    frames = [rows, *map(rows.about, filter(None, [far_origins(rows.space)]))]
    found = (c for frame in frames for c in _scored(frame, _sums(frame, pools, leader), level))
    return sorted({frozenset(c.terms): c for c in found}.values(), key=lambda each: each.score)


def doubted(residuals: Floats | float, noise: Floats | float, rows: Rows, level: float) -> Floats:
    """An equation could hide a misfit in noise of its own making. So noise beyond that of the rows
    can at best bring its chi-square down to `level`, and is no excuse if it misfits even so."""
    gain = np.maximum(noise, 1)
    least = np.where(residuals < 2 * rows.plausible, min(level, rows.plausible), np.inf)
    excused = np.maximum(residuals, np.minimum(residuals * gain, least))
    return np.asarray(excused * (1 + _DOUBT * np.log(np.maximum(gain / NOISIER, 1))))


def _scored(rows: Rows, sums: set[Terms], level: float) -> Iterator[Candidate]:
    place = {term: at for at, term in enumerate(in_order(t for each in sums for t in each))}
    columns = rows.columns(rows.measured(list(place)))
    if sums and not np.isfinite(columns.values[[place[t] for t in rows.required]]).all():
        raise DiscoverError("a required term is not finite at values within the data's noise")
    regression = Regression(columns)
    measured = {*rows.required, *(t for t, at in place.items() if regression.is_measured[at])}
    usable = sorted(each for each in sums if measured.issuperset(each) and rows.allows_sum(each))
    for _, group in groupby(sorted(usable, key=len), len):
        alike = list(group)
        indices = np.array([[place[term] for term in each] for each in alike])
        weights, residuals, noise, _ = regression.solve(indices)
        deviances = rows.deviance(doubted(residuals, noise, rows, level))
        scores = deviances + list(map(rows.price, alike))
        for at in np.argsort(scores, kind="stable")[:_PER_SIZE]:
            if np.isfinite(scores[at]) and rows.is_well_posed(alike[at], weights[at]):
                yield Candidate(scores[at], alike[at], rows, weights[at], residuals[at], noise[at])


def _sums(rows: Rows, pools: Pools, leader: Terms) -> set[Terms]:
    proposals = leaders(rows.propose_from(pools), 10 * _PER_SIZE)
    residuals = np.array([each.residual for each in proposals]) ** 2 * rows.signal
    scores = rows.deviance(residuals) + [rows.price(each.terms) for each in proposals]
    proposals = leaders((proposals[at] for at in np.argsort(scores, kind="stable")), _PER_SIZE)
    sums = {each.terms for each in proposals if len(each.terms) <= len(proposals[0].terms) + 2}
    if leader and any(pool.union(rows.required).issuperset(leader) for pool in pools):
        sums.add(leader)
    if rows.is_noisy and len(pools) == 1:  # least squares passes over terms that are noisy
        simplest = rows.usable(rows.optional(pools[0])[: max(SHORT_SUMS)])[0]
        for size, count in enumerate(SHORT_SUMS[: rows.most_terms - len(rows.required)], 1):
            sums.update((*rows.required, *each) for each in combinations(simplest[:count], size))
    if not rows.origins:
        return sums
    whole = [{*each, *lower} for each in sums if (lower := lower_powers(each, rows.origins))]
    allowed = {*rows.required, *rows.optional(set().union(*whole))}
    return {tuple(in_order(s)) for s in whole if s <= allowed and len(s) <= rows.most_terms}
