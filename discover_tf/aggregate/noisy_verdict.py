"""Choosing the answer on noisy data, where a chi-square says what the data can tell apart."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..equation import Equation
from ..execute.linear import Floats
from ..monomial import Monomial, cost, field_atom, single
from ..result import Answer
from .bank import Bank, Proposal, in_order, leaders
from .criterion import EXACT, price
from .finalist import Finalist
from .noisy_fit import NoisyColumns, NoisyFit
from .verdict import MOST_RIVALS, Judge

_FEW_ROWS = 120  # windows follow the detail that stands above the noise, so few mean heavy noise
_SCREENED, _KEPT_BY_SCREEN = (80, 80, 24), 10  # terms tried alone, in pairs and in threes
_ROUNDS, _SPARE_TERMS = 4, 2
_CANDIDATES_PER_SIZE, _FINALISTS_PER_SIZE = 30, 3
_RESAMPLES, _RESAMPLED_CANDIDATES = 100, 30
_MISFIT_DEVIATIONS = 3
_NOISIER, _NOISIER_EXTRA_COST, _MOST_NOISIER = 2.0, 1.0, 3
_HOPELESS_RATIO = 4  # a chi-square per row that no other whitening would mend
_RIVAL_BADNESS, _SIMPLE_COST = 0.3, 2.5

# All in units of chi-square:
_PER_PRICE = 180  # so a term such as u_xx must lower it by 20
_UNSEEN = 2.0  # a change that means nothing
_MARGIN = 10.0  # and one that is hard to put down to chance
_LEAST_SIGNAL = 50.0


def answer_under_noise(bank: Bank, lhs: str, pools: Sequence[set[Monomial]]) -> Answer | None:
    """Rows are whitened for the leading equation's noise, until the leader stays the same."""
    leader, weights = _typical_equation(bank, lhs)
    kept: set[tuple[Monomial, ...]] = set()
    is_heavy = bank.n_rows <= _FEW_ROWS and len(pools) == 1
    optional = pools[0] - bank.forbidden - set(bank.required) if is_heavy else ()
    simplest = bank.usable(in_order(optional)[: max(_SCREENED)])[0]
    for _ in range(_ROUNDS):
        white = bank.whitened_for(bank.equation(lhs, leader, weights))
        subsets = kept.union(_shortlist(white.propose_from(pools), white.n_rows))
        terms = in_order([*simplest, *(term for each in subsets for term in each)])
        columns = NoisyColumns(white, terms, leader, weights)
        measured = {*bank.required, *filter(columns.is_measured, terms)}
        subsets.update(_screened(columns, [t for t in simplest if t in measured], bank))
        fits = sorted(
            (columns.fit(each) for each in sorted(subsets) if measured >= set(each)), key=_score
        )
        if not fits:
            return None
        if kept and fits[0].terms == leader:
            break
        leader, weights = fits[0].terms, fits[0].weights
        kept.add(leader)
    return _NoisyJudge(white, lhs, set().union(*pools), columns, fits).answer()


def _typical_equation(bank: Bank, lhs: str) -> tuple[tuple[Monomial, ...], Floats]:
    """Decay and diffusion, each as large as the left side: their noise spares no row."""
    variables = bank.space.variables
    name, _, times = lhs.rpartition("_")
    field = field_atom(variables, variables.fields.index(name))
    atoms = [field, *(field.differentiated(axis, 2) for axis in range(len(variables.space)))]
    terms, vectors = bank.usable(list(map(single, atoms)))
    signs = np.array([-1 if term == single(field) else 1 for term in terms])
    signs *= 1 if times == variables.axes[-1] else -1  # or waves would cancel u_tt's noise
    return tuple(terms), signs * np.linalg.norm(bank.target) / np.linalg.norm(vectors, axis=1)


def _shortlist(proposals: list[Proposal], rows: int) -> list[tuple[Monomial, ...]]:
    """The best of each size by least squares, up to a little longer than the best of all."""
    ranked = sorted(
        proposals, key=lambda p: 2 * rows * math.log(max(p.residual, EXACT)) + _price(p.terms)
    )
    short = (each for each in ranked if len(each.terms) <= len(ranked[0].terms) + _SPARE_TERMS)
    return [each.terms for each in leaders(short, _CANDIDATES_PER_SIZE)]


def _screened(
    columns: NoisyColumns, simplest: list[Monomial], bank: Bank
) -> Iterator[tuple[Monomial, ...]]:
    """The best of all short sums of simple terms. Least squares passes over noisy ones."""
    for size, count in enumerate(_SCREENED[: bank.most_terms - len(bank.required)], 1):
        sums = [(*bank.required, *each) for each in combinations(simplest[:count], size)]
        if sums:
            scores = columns.chi_squares(sums) + list(map(_price, sums))
            yield from (sums[at] for at in np.argsort(scores, kind="stable")[:_KEPT_BY_SCREEN])


def _price(terms: Sequence[Monomial]) -> float:
    return _PER_PRICE * sum(map(price, terms))


def _score(fit: NoisyFit) -> float:
    return fit.chi_square + _price(fit.terms)


class _NoisyJudge(Judge):
    def __init__(
        self,
        bank: Bank,
        lhs: str,
        terms: set[Monomial],
        columns: NoisyColumns,
        fits: list[NoisyFit],
    ) -> None:
        """`fits` has the best first."""
        super().__init__(bank, lhs, terms)
        self._lhs, self._columns, self._fits = lhs, columns, fits
        plausible = columns.rows + _MISFIT_DEVIATIONS * columns.deviation
        self._explained = min(fits[0].chi_square, plausible)

    def answer(self) -> Answer:
        size = len(self._fits[0].terms)
        near = [each for each in self._fits if len(each.terms) <= size + 1]
        finalists = [self._finalist(each) for each in leaders(near, _FINALISTS_PER_SIZE)]
        # Under faint noise a solver's own error is significant, so a term must also pay as it
        # would on clean data.
        finalists.sort(key=lambda each: (len(each.terms) > size, each.badness))
        best = finalists[0]
        (fit,) = (each for each in near if each.terms == best.terms)
        is_sought = len(self._bank.required) < self._bank.most_terms
        is_empty = is_sought and fit.signal < _LEAST_SIGNAL
        verdict = "none" if is_empty else self._verdict(finalists)
        rivals = self._noisy_rivals(fit, best, near) if verdict == "settled" else []
        both = self._fitter.fit_both_ways(fit.terms)
        errors = np.hypot(fit.errors, both.weights - both.plain_weights)
        noise = self._bank.space.noise
        assert noise
        return replace(
            self._answer(finalists, verdict, rivals, errors),
            selection_rates=self._selection_rates(fit),
            noise=noise.shares,
            notes=(noise.description,),
        )

    @property
    def _noise(self) -> float:
        return math.sqrt((_UNSEEN + _MARGIN) / self._columns.target_square)

    def _finalist(self, fit: NoisyFit) -> Finalist:
        """Its residual is what noise does not account for."""
        total = self._columns.target_square
        excess = max(fit.chi_square - self._explained, 0) * max(fit.noise_gain, 1)
        residual = math.sqrt((excess + _UNSEEN) / total)
        if excess < _MARGIN:
            return Finalist(fit.terms, fit.weights, residual, fit.weights, residual)
        both = self._fitter.fit_both_ways(fit.terms)
        gain = both.plain_residual**2 - both.residual**2
        left = math.sqrt(max(excess / total - gain, 0) + _UNSEEN / total)
        corrected = fit.weights + both.weights - both.plain_weights
        return Finalist(fit.terms, corrected, left, fit.weights, residual).if_it_pays()

    def _noisy_rivals(self, fit: NoisyFit, best: Finalist, near: list[NoisyFit]) -> list[Finalist]:
        own = self._near_trivial(fit.terms)

        def is_close(other: NoisyFit) -> bool:
            if not set(other.terms) >= set(fit.terms):
                return _score(other) < _score(fit) + _MARGIN
            # A simple further term that the data hints at, though too weakly for it to be taken.
            is_simple = sum(map(cost, set(other.terms) - set(fit.terms))) <= _SIMPLE_COST
            is_weak = len(other.terms) > len(self._fits[0].terms)
            return is_simple and is_weak and other.chi_square < fit.chi_square - _MARGIN

        close = [each for each in near if is_close(each) and self._near_trivial(each.terms) <= own]
        rivals = map(self._finalist, close[: 2 * MOST_RIVALS])
        kept = [each for each in rivals if each.badness < best.badness + _RIVAL_BADNESS]
        listed = {each.terms for each in kept}
        tolerated = (1 + _MARGIN / self._columns.rows) * self._fitter.fit(
            fit.terms
        ).plain_residual ** 2
        kept += [
            self._finalist(each)
            for each in self._noisier_rivals(fit, near)
            if each.terms not in listed
        ]
        return kept[:MOST_RIVALS] or self._wave_laws(best, tolerated)

    def _noisier_rivals(self, fit: NoisyFit, near: list[NoisyFit]) -> Iterator[NoisyFit]:
        """Simple equations with far more noise than the answer are judged on rows of their own."""
        dearest = sum(map(cost, fit.terms)) + _NOISIER_EXTRA_COST
        noisier = [
            each
            for each in near
            if each.noise_gain > _NOISIER
            and len(each.terms) <= len(fit.terms)
            and sum(map(cost, each.terms)) <= dearest
            and each.signal > _LEAST_SIGNAL
            and each.chi_square < _HOPELESS_RATIO * self._columns.rows
        ]
        for other in noisier[:_MOST_NOISIER]:
            white = self._bank.whitened_for(
                self._bank.equation(self._lhs, other.terms, other.weights)
            )
            columns = NoisyColumns(white, (), other.terms, other.weights)
            own = columns.fit(other.terms)
            if own.chi_square < max(fit.chi_square, columns.rows) + 2 * columns.deviation:
                yield own._replace(chi_square=fit.chi_square)

    def _selection_rates(self, chosen: NoisyFit) -> dict[str, float]:
        """How often each term is in the best equation when the rows are resampled."""
        rows, fits = self._columns.rows, self._fits[:_RESAMPLED_CANDIDATES]
        weights = np.random.default_rng(0).multinomial(rows, np.ones(rows) / rows, _RESAMPLES)
        scores = [
            self._columns.resampled(each.terms, weights.astype(float)) + _price(each.terms)
            for each in fits
        ]
        counts = Counter(dict.fromkeys(chosen.terms, 0))
        counts.update(term for winner in np.argmin(scores, axis=0) for term in fits[winner].terms)
        return {
            Equation.term_text(tidy): count / _RESAMPLES
            for term, count in counts.most_common()
            for tidy in self._bank.equation("", [term], np.ones(1)).terms
        }
