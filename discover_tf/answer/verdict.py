"""How far to trust the best finalist. docs/method.md has the formulas."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import numpy as np

from ..aggregate.bank import leaders
from ..aggregate.criterion import EXACT
from ..aggregate.origins import extents
from ..equation import Equation
from ..equation.monomial import COORDINATE, FIELD, Monomial, cost, factors, is_polynomial
from ..result.records import HALF_INTERVAL, Answer, Entry, Verdict
from ..runtime.arrays import Floats
from ..task.pde.spaces import Observed
from .candidates import Pools
from .discretisation import diffusions
from .doubts import a_series, an_unknown_scale, ill_posed, something_left
from .finalist import Finalist
from .rows import MARGIN, Rows
from .selection import compared, finalists, hinted

FRONT_GAIN = 0.9  # a longer equation joins the front below this share of the last one's nmse
# The share of the left side, beyond noise, that an equation may leave; and that a law may.
EXPLAINED, LARGEST_DISCREPANCY = 0.1, 0.02
MOST_RIVALS = 5
_OF_A_LAW = ("settled", "ambiguous")
FLAT = 0.01  # a factor that varies by less than this share of itself is nearly a constant
_LAW_TERMS, _LAW_COST = 4, 3.5  # the most of a textbook law, and of each of its terms
_ONE_PROFILE = (
    "The data is one profile that travels, grows or spreads, which many laws allow. Add a run "
    "that starts from another shape, such as two unequal bumps, or from another amplitude."
)

Compare = Callable[[Rows, str, Pools, Finalist], list[Finalist]]


def judged(rows: Rows, lhs: str, pools: Pools, observed: Sequence[Observed]) -> Answer | None:
    """The best sum of terms from any one pool, with a verdict; None if no term is usable."""
    rows = rows.calibrated_for(rows.typical_equation(lhs)) if rows.is_noisy else rows
    if not (found := finalists(rows, lhs, pools)):
        return None
    best, answer = found[0], concluded(found, pools, observed)
    rows, to_beat = best.rows.about({}), best.score(best.rows) - MARGIN
    is_explained = best.residual <= best.allowance or best.is_accounted_for
    if is_explained or not (mixed := rows.with_mixed_derivatives()):
        return answer
    # Where a law is already found, a few fits say whether a search with u_xxt could pay.
    sums = mixed.extended(each.terms for each in leaders(found, 1))
    trials = (Finalist(mixed, lhs, terms, dearest=0) for terms in sums)
    if answer.verdict in _OF_A_LAW and all(each.score(rows) >= to_beat for each in trials):
        return answer
    found = finalists(mixed, lhs, pools)
    is_new = found and set(mixed.mixed_terms) & set(found[0].terms)
    other = concluded(found, pools, observed) if is_new and found[0].score(rows) < to_beat else None
    return other if other and other.verdict in _OF_A_LAW else answer


def concluded(
    found: list[Finalist], pools: Pools, observed: Sequence[Observed], compare: Compare = compared
) -> Answer:
    """`found` has the best first. `compare` finds the finalists of other pools."""
    # An ill-posed equation must win clearly: explicit steps add negative diffusion, for one.
    near = (f for f in found if _gap(found[0], f) + f.price < found[0].price + 2 * MARGIN)
    best = next((each for each in near if not ill_posed(each.equation, observed)), found[0])
    # Beside a solver's error, a further term may only be its next order.
    shorter = (f for f in found if set(f.terms) < set(best.terms))
    as_good = (f for f in shorter if f.residual - best.residual < 10 * f.higher_orders)
    best = min([best, *as_good], key=lambda each: each.price) if best.cause else best
    covariance, verdict, rivals, notes = best.average_over_schemes(), adequacy(best), [], []
    numerical = _doubtful_diffusion(best, covariance)
    if verdict != "none" and (
        doubt := something_left(best) or a_series(best) or an_unknown_scale(best)
    ):
        verdict, notes = "approximate", [doubt]
    if verdict == "settled":
        close = _rivals(best, numerical, found, pools, compare)
        rivals = distinct(best, (each for each in close if not ill_posed(each.equation, observed)))
        if rivals:
            own = set(best.terms)
            others = [f for f in rivals if not (own < set(f.terms) or own > set(f.terms))]
            is_one_profile = bool(others) and any(map(_is_symmetry, (best, *others)))
            verdict, notes = "ambiguous", [_ONE_PROFILE] * is_one_profile
    if numerical and verdict != "none":
        notes.append("The diffusion may all be a solver's. Only data from a finer grid can tell.")
    if best.cause and verdict != "none":
        notes.append(best.note)
    entry = best.entry()
    return Answer(
        best=entry,
        verdict=verdict,
        front=_front(best, entry, found),
        rivals=tuple(each.entry() for each in rivals),
        uncertainties=by_tidy_term(entry.equation, covariance),
        selection_rates=_probabilities(best, found) if best.rows.is_noisy else {},
        notes=tuple(notes),
    )


def adequacy(best: Finalist) -> Verdict:
    rows = best.rows
    beyond = (best.residual - max(rows.plausible, rows.faint_noise)) / rows.signal
    gain = rows.deviance(rows.signal) - rows.deviance(best.residual)  # over an empty right side
    if len(rows.required) < rows.most_terms and (gain < 5 * MARGIN or beyond > EXPLAINED**2):
        return "none"
    is_law = beyond - best.allowance / rows.signal < LARGEST_DISCREPANCY**2
    return "settled" if is_law else "approximate"


def _gap(best: Finalist, other: Finalist) -> float:
    """In deviance. A difference that the worse one's stencils could make does not count."""
    low, high = other.residual - other.allowance, other.residual + best.allowance
    deviance = best.rows.deviance
    return float(deviance(np.clip(best.residual, low, high)) - deviance(best.residual))


def _rivals(
    best: Finalist, numerical: list[Monomial], found: list[Finalist], pools: Pools, compare: Compare
) -> list[Finalist]:
    rows, own = best.rows, set(best.terms)

    # A sum that only adds terms holds the answer, unless they stand in for its solver.
    others = (f for f in found if not set(f.terms) > own or (best.cause and not f.cause))
    rivals = [each for each in others if _gap(best, each) + each.price < best.price + MARGIN]
    rivals += [Finalist(rows, best.lhs, terms) for terms in hinted(best, pools)]
    for term in numerical:
        rivals.append(Finalist(rows, best.lhs, [t for t in best.terms if t != term], dearest=0))
    if _is_symmetry(best) and (optional := [t for t in best.terms if t not in rows.required]):
        # Such data has this short equation whatever its law, so being short proves nothing.
        out = max(optional, key=cost)
        usual = [{t for t in p if is_polynomial(t) and cost(t) <= _LAW_COST} - {out} for p in pools]
        laws = [f for f in compare(rows.about({}), best.lhs, usual, best) if out not in f.terms]
        fitting = (f for f in laws if f.residual < rows.plausible or _gap(best, f) < MARGIN)
        short = (f for f in fitting if len(f.terms) <= _LAW_TERMS and not _needs_a_wild_solver(f))
        for each in distinct(best, short):  # a few modes obey longer linear laws too, trivially
            if len(each.terms) <= len(own) or _order_if_linear(each) == math.inf:
                rivals.append(each)
    return rivals


def _needs_a_wild_solver(finalist: Finalist) -> bool:
    price = finalist.price - finalist.rows.price(finalist.terms)
    return price >= 3 * MARGIN and finalist.plain_residual > finalist.rows.plausible


def _doubtful_diffusion(best: Finalist, covariance: Floats) -> list[Monomial]:
    """The terms that a scheme's advection could have added, and whose intervals hold zero."""
    holds_zero = np.abs(best.weights) <= HALF_INTERVAL * covariance.diagonal() ** 0.5
    optional = diffusions(best.law).keys() - best.rows.required
    return [term for term in compress(best.terms, holds_zero) if term in optional]


def _is_symmetry(finalist: Finalist) -> bool:
    """As are u_t = -c u_x, u_t = -a u and u_t = -(x u_x + u) / 2t, which only say that a profile
    keeps its shape. An ODE has no profile."""
    *in_space, in_time = finalist.equation.left_side.orders
    return bool(in_space) and _order_if_linear(finalist) <= in_time


def _order_if_linear(finalist: Finalist) -> float:
    """Of its highest derivative; infinite if it is not linear in the fields."""
    parts = [[(a, n) for a, n in factors(t) if a.kind != COORDINATE] for t in finalist.terms]
    if any(part[1:] or a.kind != FIELD or n != 1 for part in parts for a, n in part):
        return math.inf
    return max((sum(atom.orders) for part in parts for atom, _ in part), default=0)


def distinct(best: Finalist, close: Iterable[Finalist]) -> list[Finalist]:
    """Without those that extend another rival, or respell an equation as u/sqrt(u) does sqrt(u)."""
    ranges, kept = extents(best.rows.space).items(), list[Finalist]()
    flat = {atom for atom, (middle, half) in ranges if half < FLAT * abs(middle)}
    for each in close:
        own = set(each.terms)
        is_flat = flat & {atom for term in own - set(best.terms) for atom, _ in factors(term)}
        if (is_flat and not each.rows.origins) or any(own > set(other.terms) for other in kept):
            continue
        if not any(each.equation.has_the_form_of(other.equation) for other in (best, *kept)):
            kept.append(each)
        if len(kept) == MOST_RIVALS:
            break
    return kept


def _front(best: Finalist, answer: Entry, found: Sequence[Finalist]) -> tuple[Entry, ...]:
    front: list[Entry] = []
    for finalist in sorted(leaders([best, *found], 1), key=lambda each: len(each.terms)):
        entry = answer if finalist is best else finalist.entry()
        last = front[-1].nmse if front else np.inf
        if finalist is best or (last > EXACT**2 and entry.nmse < FRONT_GAIN * last):
            front.append(entry)
    return tuple(front)


def by_tidy_term(equation: Equation, covariance: Floats) -> tuple[float, ...]:
    parts = [Equation("", ((1.0, part),), equation.variables).terms for _, part in equation.parts]
    slopes = np.array([[part.get(term, 0.0) for part in parts] for term in equation.terms])
    return tuple(float(abs(each @ covariance @ each)) ** 0.5 for each in slopes)


def _probabilities(best: Finalist, found: Sequence[Finalist]) -> dict[str, float]:
    """That each term is in the law, if one of the finalists is."""
    scores = np.array([each.score(best.rows) for each in found])
    odds, totals = np.exp((scores.min() - scores) / 2), Counter[str]()
    for each, share in zip(found, (odds / odds.sum()).tolist(), strict=True):
        if share > 0.005 or each is best:
            totals.update(dict.fromkeys(map(Equation.term_text, each.equation.terms), share))
    return {text: round(share, 2) for text, share in totals.most_common()}
