"""Comparing equations on noisy data by chi-square, on rows that are white for the best of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from ..aggregate.bank import Proposal, in_order, leaders
from ..aggregate.criterion import EXACT
from ..aggregate.criterion import penalty as term_penalty
from ..equation import Equation
from ..equation.monomial import Monomial, field_atom, single
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from .noisy_fit import BAD_MISFIT, NoisyColumns, NoisyFit
from .whitening import NoisyBank

_FEW_ROWS = 120  # windows follow the detail that stands above the noise, so few mean heavy noise
_SCREENED, _KEPT_BY_SCREEN = (80, 80, 24), 10  # terms tried alone, in pairs and in threes
_ROUNDS, _SPARE_TERMS, _CANDIDATES_PER_SIZE = 4, 2, 30
_EXTENDED_PER_SIZE = 3
PER_PRICE = 180  # so a term such as u_xx must lower the chi-square by 20
_WEAK_SIGNAL, _CLEARER = 10, 4  # a chi-square per row, and a ratio of signals


class Contest(NamedTuple):
    bank: NoisyBank
    columns: NoisyColumns
    fits: list[NoisyFit]  # the best first


def contest(bank: NoisyBank, lhs: str, pools: Sequence[set[Monomial]]) -> Contest | None:
    """None if no term is usable."""
    found = _contest(bank, lhs, pools, excuses_noise=True)
    if not found:
        return None
    best, rows = found.fits[0], found.columns.rows
    if best.signal > _WEAK_SIGNAL * rows and best.chi_square < BAD_MISFIT * rows:
        return found
    # Under misjudged noise the true equation misfits, and one that is mostly noise can win.
    plain = _contest(bank, lhs, pools, excuses_noise=False)
    return plain if plain and plain.fits[0].signal > _CLEARER * best.signal else found


def contest_with_mixed_derivatives(
    plain: Contest, lhs: str, pools: Sequence[set[Monomial]], to_beat: float, is_law: bool
) -> Contest | None:
    """Carried on from the winner of `plain`, if a sum with a term such as u_xxt scores lower."""
    if not (bank := plain.bank.with_mixed_derivatives()):
        return None
    leader = plain.fits[0]
    if is_law:  # a few fits say whether a second contest could pay
        sums = bank.extended(each.terms for each in leaders(plain.fits, _EXTENDED_PER_SIZE))
        columns = NoisyColumns(bank, chain(*sums), leader.terms, leader.weights)
        if not any(score(columns.fit(each)) < to_beat for each in sums):
            return None
    found = _contest(bank, lhs, pools, excuses_noise=True, start=leader)
    if found and score(best := found.fits[0]) < to_beat and set(bank.mixed_terms) & set(best.terms):
        return found
    return None


def score(fit: NoisyFit) -> float:
    return fit.chi_square + penalty(fit.terms)


def penalty(terms: Sequence[Monomial]) -> float:
    return PER_PRICE * sum(map(term_penalty, terms))


def _contest(
    bank: NoisyBank,
    lhs: str,
    pools: Sequence[set[Monomial]],
    excuses_noise: bool,
    start: NoisyFit | None = None,
) -> Contest | None:
    """Rows are whitened for the leading equation's noise, until the leader stays the same."""
    leader, weights = (start.terms, start.weights) if start else typical_equation(bank, lhs)
    kept = {leader} if start else set()
    is_heavy = bank.n_rows <= _FEW_ROWS and len(pools) == 1 and excuses_noise
    optional = bank.optional(pools[0]) if is_heavy else []
    simplest = bank.usable(optional[: max(_SCREENED)])[0]
    for _ in range(_ROUNDS):
        white = bank.whitened_for(bank.equation(lhs, leader, weights))
        subsets = kept.union(_shortlist(white.propose_from(pools), white.n_rows))
        terms = in_order([*bank.required, *simplest, *(term for each in subsets for term in each)])
        columns = NoisyColumns(white, terms, leader, weights)
        if not all(map(columns.is_finite, bank.required)):
            raise DiscoverError("a required term is not finite at values within the data's noise")
        measured = {*bank.required, *filter(columns.is_measured, terms)}
        subsets.update(_screened(columns, [t for t in simplest if t in measured], bank))
        fits = [columns.fit(each) for each in sorted(subsets) if measured >= set(each)]
        fits = [each for each in fits if bank.is_well_posed(each.terms, each.weights)]
        if not excuses_noise:
            fits = [each._replace(chi_square=each.plain_chi_square) for each in fits]
        if not (fits := _ranked(fits, columns.rows)):
            return None
        if kept and fits[0].terms == leader:
            break
        leader, weights = fits[0].terms, fits[0].weights
        kept.add(leader)
    return Contest(white, columns, fits)


def _ranked(fits: list[NoisyFit], rows: int) -> list[NoisyFit]:
    """If nothing fits, the least misfit stands in for the noise."""
    fits = [each for each in fits if each.noise_gain > 0]
    scale = max(min((each.chi_square for each in fits), default=0) / rows - 1, 1)
    return sorted(fits, key=lambda each: each.chi_square / scale + penalty(each.terms))


def typical_equation(bank: NoisyBank, lhs: str) -> tuple[tuple[Monomial, ...], Floats]:
    """Decay and diffusion, each as large as the left side: their noise spares no row."""
    variables = bank.space.variables
    name, (*_, time_order) = Equation(lhs, (), variables).left_side
    field = field_atom(variables, variables.fields.index(name))
    atoms = [field, *(field.differentiated(axis, 2) for axis in range(len(variables.space)))]
    terms, vectors = bank.usable(list(map(single, atoms)))
    signs = np.array([-1 if term == single(field) else 1 for term in terms])
    # With the wave equation's sign, the noise of u_tt - u_xx would vanish on travelling waves, and
    # the covariance would be singular.
    signs *= 1 if time_order == 1 else -1
    return tuple(terms), signs * np.linalg.norm(bank.target) / np.linalg.norm(vectors, axis=1)


def _shortlist(proposals: list[Proposal], rows: int) -> list[tuple[Monomial, ...]]:
    """The best of each size by least squares, up to a little longer than the best of all."""
    ranked = sorted(
        proposals, key=lambda p: 2 * rows * math.log(max(p.residual, EXACT)) + penalty(p.terms)
    )
    short = (each for each in ranked if len(each.terms) <= len(ranked[0].terms) + _SPARE_TERMS)
    return [each.terms for each in leaders(short, _CANDIDATES_PER_SIZE)]


def _screened(
    columns: NoisyColumns, simplest: list[Monomial], bank: NoisyBank
) -> Iterator[tuple[Monomial, ...]]:
    """The best of all short sums of simple terms. Least squares passes over noisy ones."""
    for size, count in enumerate(_SCREENED[: bank.most_terms - len(bank.required)], 1):
        sums = [(*bank.required, *each) for each in combinations(simplest[:count], size)]
        sums = list(filter(bank.allows_sum, sums))
        if sums:
            scores = columns.chi_squares(sums) + list(map(penalty, sums))
            yield from (sums[at] for at in np.argsort(scores, kind="stable")[:_KEPT_BY_SCREEN])
