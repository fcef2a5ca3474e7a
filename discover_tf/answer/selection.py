"""From pools of terms to a few finalists, ranked by the criterion."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np

from ..aggregate.bank import in_order, leaders
from ..aggregate.origins import far_origins, lower_powers
from ..equation.monomial import Monomial
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from .finalist import Finalist
from .regression import Regression
from .rows import MARGIN, Rows

# How widely to look. More would cost time, and change little.
_PROPOSED, _FINALISTS, _CLOSE, _ROUNDS = 30, 3, 8, 3
_SHORT_SUMS = (80, 80, 24)  # the simplest terms, tried alone, in pairs and in threes
_OWN_ROWS = 500  # to whiten anew in a round, which is slow
_NOISIER = 1.5  # an equation with this much more noise than the rows' gets rows of its own
_DOUBT = 0.15  # until then it pays this much a row and e-fold, as a misfit could hide in that noise

Terms = tuple[Monomial, ...]
Pools = Sequence[set[Monomial]]


@dataclass(eq=False)
class _Candidate:
    score: float
    terms: Terms
    rows: Rows
    weights: Floats
    residual: float
    noise: float


def finalists(rows: Rows, lhs: str, pools: Pools) -> list[Finalist]:
    """The best first. Noisy rows are whitened for the leader, until no new one takes the lead."""
    found, rounds = compared(rows, lhs, pools), dict[Terms, list[Finalist]]()
    while rows.is_noisy and found and found[0].terms not in rounds and len(rounds) < _ROUNDS:
        best = found[0]
        white = best.rows.whitened_for(best.equation)
        found = compared(white.about({}), lhs, pools, Finalist(white, lhs, best.terms, 0))
        rounds[best.terms] = found
    return rounds.get(found[0].terms, found) if found else found


def compared(rows: Rows, lhs: str, pools: Pools, leader: Finalist | None = None) -> list[Finalist]:
    """The best first. Noisy `rows` are white for the `leader`, if there is one."""
    frames = [rows, *map(rows.about, filter(None, [far_origins(rows.space)]))]
    by_terms = {frozenset(c.terms): c for f in frames for c in _candidates(f, pools, leader)}
    if not (ranked := sorted(by_terms.values(), key=lambda each: each.score)):
        return []
    first, level = ranked[0], leader.residual if leader else rows.n_rows
    least = first.residual if first.residual < rows.plausible else rows.is_noisy * rows.n_rows
    price = first.rows.price(first.terms) + MARGIN
    dearest = price + float(rows.deviance(first.residual) - rows.deviance(least))

    def fitted(frame: Rows, terms: Terms) -> Finalist:
        finalist = Finalist(frame, lhs, terms, dearest, least)
        finalist.residual = float(_doubted(finalist.residual, finalist.noise, rows, least))
        return finalist

    noisier = [
        c for c in ranked if leader and c.noise > _NOISIER and c.residual < 2 * rows.plausible
    ]
    usual = [each for each in ranked if each not in noisier]
    # Allowing for a solver only removes terms, so one more than the best so far is enough.
    near = leaders((each for each in usual if len(each.terms) <= len(first.terms) + 1), _FINALISTS)
    close = (each for each in usual[:_CLOSE] if each.score < first.score + 2 * MARGIN)
    found = [fitted(each.rows, each.terms) for each in dict.fromkeys([*close, *near])]
    simple = [each for each in noisier if each.rows.price(each.terms) < price]
    for each in simple[: min(math.ceil(_OWN_ROWS / rows.n_rows), _FINALISTS)]:
        own = each.rows.whitened_for(each.rows.equation(lhs, each.terms, each.weights))
        found.append(finalist := fitted(own, each.terms))
        chance = math.sqrt(rows.n_rows / 2) * np.array([-1, 1])  # between sets of rows
        finalist.residual = float(np.clip(level, *(finalist.residual + chance)))
    if found and (best := min(found, key=lambda each: each.score(rows))).cause:
        known = {frozenset(each.terms) for each in found}
        found += [
            fitted(best.rows, t) for t in _neighbours(best, pools) if frozenset(t) not in known
        ]
    return sorted(found, key=lambda each: each.score(rows))


def _doubted(residuals: Floats | float, noise: Floats | float, rows: Rows, level: float) -> Floats:
    """An equation could hide a misfit in noise of its own making. So noise beyond that of the rows
    counts against it a little; it can at best bring it to the leader's `level`; and it is no
    excuse for one that misfits even so."""
    gain = np.maximum(noise, 1)
    least = np.where(residuals < 2 * rows.plausible, min(level, rows.plausible), np.inf)
    doubted = np.maximum(residuals, np.minimum(residuals * gain, least))
    return np.asarray(doubted * (1 + _DOUBT * np.log(np.maximum(gain / _NOISIER, 1))))


def _neighbours(best: Finalist, pools: Pools) -> list[Terms]:
    """With a term less or more. A solver's error hides such sums from plain least squares."""
    rows, own = best.rows, set(best.terms)
    fixed = {*rows.required, *lower_powers(own, rows.origins)}
    sums = [tuple(t for t in best.terms if t != out) for out in best.terms if out not in fixed]
    pool = set().union(*(each for each in pools if each >= own - fixed))
    further = [term for term in rows.optional(pool)[: max(_SHORT_SUMS)] if term not in own]
    *_, remainder = vectors = best.unexplained(further, rows)
    gains = (vectors[:-1] @ remainder) ** 2 / np.sum(vectors[:-1] ** 2, axis=1).clip(min=1e-14)
    scores = rows.deviance(remainder @ remainder - gains) + [rows.price([t]) for t in further]
    sums += [(*best.terms, further[at]) for at in np.argsort(scores)[:_FINALISTS] if gains[at]]
    return [each for each in sums if 0 < len(each) <= rows.most_terms and rows.allows_sum(each)]


def _candidates(rows: Rows, pools: Pools, leader: Finalist | None) -> Iterator[_Candidate]:
    """The best of each size, by the criterion without a solver."""
    sums = sorted(_sums(rows, pools, leader), key=lambda each: (len(each), each))
    place = {term: at for at, term in enumerate(in_order(t for each in sums for t in each))}
    columns = rows.columns(rows.measured(list(place)))
    if not all(np.isfinite(columns.values[place[t]]).all() for t in rows.required if sums):
        raise DiscoverError("a required term is not finite at values within the data's noise")
    regression, level = Regression(columns), leader.residual if leader else rows.n_rows
    measured = {*rows.required, *(term for term, at in place.items() if regression.is_measured[at])}
    for _, group in groupby(filter(rows.allows_sum, filter(measured.issuperset, sums)), len):
        alike = list(group)
        weights, residuals, noise, _ = regression.solve(
            np.array([[place[t] for t in each] for each in alike])
        )
        scores = rows.deviance(_doubted(residuals, noise, rows, level)) + list(
            map(rows.price, alike)
        )
        for at in np.argsort(scores, kind="stable")[:_PROPOSED]:
            if np.isfinite(scores[at]) and rows.is_well_posed(alike[at], weights[at]):
                yield _Candidate(scores[at], alike[at], rows, weights[at], residuals[at], noise[at])


def _sums(rows: Rows, pools: Pools, leader: Finalist | None) -> set[Terms]:
    proposals = leaders(rows.propose_from(pools), 10 * _PROPOSED)
    residuals = np.array([each.residual for each in proposals]) ** 2 * rows.signal
    scores = rows.deviance(residuals) + [rows.price(each.terms) for each in proposals]
    proposals = leaders((proposals[at] for at in np.argsort(scores, kind="stable")), _PROPOSED)
    sums = {each.terms for each in proposals if len(each.terms) <= len(proposals[0].terms) + 2}
    if leader and any(pool.issuperset(set(leader.terms) - set(rows.required)) for pool in pools):
        sums.add(leader.terms)
    if rows.is_noisy and len(pools) == 1:  # least squares passes over terms that are noisy
        simplest = rows.usable(rows.optional(pools[0])[: max(_SHORT_SUMS)])[0]
        for size, count in enumerate(_SHORT_SUMS[: rows.most_terms - len(rows.required)], 1):
            sums.update((*rows.required, *each) for each in combinations(simplest[:count], size))
    if not rows.origins:
        return sums
    whole = [{*each, *lower} for each in sums if (lower := lower_powers(each, rows.origins))]
    allowed = {*rows.required, *rows.optional(set().union(*whole))}
    return {
        tuple(in_order(each)) for each in whole if each <= allowed and len(each) <= rows.most_terms
    }
