"""From pools of terms to a few finalists, ranked by the criterion."""

import math

import numpy as np

from ..aggregate.bank import leaders
from ..aggregate.origins import lower_powers
from ..runtime.arrays import Floats
from .candidates import NOISIER, SHORT_SUMS, Pools, Terms, candidates, doubted
from .finalist import Finalist
from .rows import MARGIN, Rows

# These bound the time: finalists of each size, further ones that are close, rounds of whitening,
# and the rows that a round whitens anew for other equations.
_PER_SIZE, _CLOSE, _ROUNDS, _OWN_ROWS = 3, 8, 3, 500


def finalists(rows: Rows, lhs: str, pools: Pools) -> list[Finalist]:
    """The best first. Noisy rows are whitened for the leader, until no new one takes the lead."""
    found, rounds = compared(rows, lhs, pools), dict[Terms, list[Finalist]]()
    while rows.is_noisy and found and found[0].terms not in rounds and len(rounds) < _ROUNDS:
        best = found[0]
        white = best.rows.calibrated_for(best.equation)
        leader = Finalist(white, lhs, best.terms, dearest=0)
        found = rounds[best.terms] = compared(white.about({}), lhs, pools, leader)
    if found and rounds.get(found[0].terms, found) is not found:
        # Two leaders each lose on their own rows, so the less decisive round is believed.
        return min(found, rounds[found[0].terms], key=_lead)
    return found


def _lead(found: list[Finalist]) -> float:
    first, *others = (each.score(found[0].rows) for each in found)
    return min(others, default=math.inf) - first


def compared(rows: Rows, lhs: str, pools: Pools, leader: Finalist | None = None) -> list[Finalist]:
    """The best first. Noisy `rows` are white for the `leader`, if there is one."""
    level = leader.residual if leader else rows.n_rows
    if not (ranked := candidates(rows, pools, leader.terms if leader else (), level)):
        return []
    first = ranked[0]
    least = first.residual if first.residual < rows.plausible else rows.is_noisy * rows.n_rows
    price = first.rows.price(first.terms) + MARGIN
    dearest = price + float(rows.deviance(first.residual) - rows.deviance(least))

    def fitted(frame: Rows, terms: Terms) -> Finalist:
        finalist = Finalist(frame, lhs, terms, dearest, least)
        finalist.residual = float(doubted(finalist.residual, finalist.noise, rows, least))
        return finalist

    may_fit = [each for each in ranked if leader and each.residual < 2 * rows.plausible]
    usual = [each for each in ranked if each.noise < NOISIER or each not in may_fit]
    # Allowing for a solver only removes terms, so one more than the best so far is enough.
    near = leaders((each for each in usual if len(each.terms) <= len(first.terms) + 1), _PER_SIZE)
    close = (each for each in usual[:_CLOSE] if each.score < first.score + 2 * MARGIN)
    found = [fitted(each.rows, each.terms) for each in dict.fromkeys([*close, *near])]
    # Simple equations with quite another noise are judged on rows of their own. Chi-squares on
    # different rows differ by chance, so such a one can at best draw level with the leader.
    unlike = [c for c in may_fit if not 1 / NOISIER < c.noise < NOISIER]
    simple = [each for each in unlike if each.rows.price(each.terms) < price]
    for each in simple[: min(math.ceil(_OWN_ROWS / rows.n_rows), _PER_SIZE)]:
        own = each.rows.calibrated_for(each.rows.equation(lhs, each.terms, each.weights))
        found.append(finalist := fitted(own, each.terms))
        chance = math.sqrt(rows.n_rows / 2)
        finalist.residual = max(finalist.residual - chance, min(level, rows.plausible))
    if found and (best := min(found, key=lambda each: each.score(rows))).cause:
        known = {frozenset(each.terms) for each in found}
        unseen = (terms for terms in _neighbours(best, pools) if frozenset(terms) not in known)
        found += [fitted(best.rows, terms) for terms in unseen]
    return sorted(found, key=lambda each: each.score(rows))


def _neighbours(best: Finalist, pools: Pools) -> list[Terms]:
    """With a term less or more. A solver's error hides such sums from plain least squares."""
    rows = best.rows
    fixed = {*rows.required, *lower_powers(best.terms, rows.origins)}
    sums = [tuple(t for t in best.terms if t != out) for out in best.terms if out not in fixed]
    longer, gains = _extensions(best, pools)
    scores = rows.deviance(np.sum(best.remainder**2) - gains) + list(map(rows.price, longer))
    sums = [each for each in sums if each and rows.allows_sum(each)]
    return sums + [longer[at] for at in np.argsort(scores)[:_PER_SIZE] if gains[at]]


def hinted(best: Finalist, pools: Pools) -> list[Terms]:
    """With each further term that the data hints at, the likeliest first."""
    longer, gains = _extensions(best, pools)
    needed = [max(MARGIN, best.rows.price(each[-1:]) - 1.5 * MARGIN) for each in longer]
    excess = gains / best.tolerance - needed
    return [longer[at] for at in np.argsort(-excess)[:_PER_SIZE] if excess[at] > 0]


def _extensions(best: Finalist, pools: Pools) -> tuple[list[Terms], Floats]:
    """With each simple further term, and what that would take from the residual."""
    rows, own = best.rows, set(best.terms)
    chosen = own - {*rows.required, *lower_powers(own, rows.origins)}
    pool = set().union(*(each for each in pools if each >= chosen and len(own) < rows.most_terms))
    longer = [(*best.terms, t) for t in rows.optional(pool)[: max(SHORT_SUMS)] if t not in own]
    longer = list(filter(rows.allows_sum, longer))
    return longer, best.gains([each[-1] for each in longer], rows)
