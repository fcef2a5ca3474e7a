"""Choosing the answer on noisy data, where a chi-square says what the data can tell apart."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..aggregate.bank import leaders
from ..equation import Equation
from ..equation.monomial import Monomial, cost
from ..result.records import Answer
from .finalist import Finalist
from .noisy_contest import Contest, contest, contest_with_mixed_derivatives, penalty, score
from .noisy_fit import NoisyColumns, NoisyFit
from .verdict import MOST_RIVALS, Judge
from .whitening import NoisyBank

_OF_A_LAW = ("settled", "ambiguous")
_FINALISTS_PER_SIZE = 3
_RESAMPLES, _RESAMPLED_CANDIDATES = 100, 30
_MISFIT_DEVIATIONS, _MISJUDGED = 3, 1.3  # the second allows for an error in the noise's variance
_NOISIER, _NOISIER_EXTRA_COST, _MOST_NOISIER = 2.0, 1.0, 3
_HOPELESS_RATIO = 4  # a chi-square per row that no other whitening would mend
_RIVAL_MARGIN, _SIMPLE_COST = 0.3, 2.5

# All in units of chi-square:
_UNSEEN = 2.0  # a change that means nothing
_MARGIN = 10.0  # and one that is hard to put down to chance
_LEAST_SIGNAL = 50.0


def answer_under_noise(bank: NoisyBank, lhs: str, pools: Sequence[set[Monomial]]) -> Answer | None:
    if not (found := contest(bank, lhs, pools)):
        return None
    terms = set().union(*pools)
    plain, to_beat = _NoisyJudge(lhs, terms, found).answer(), score(found.fits[0]) - _MARGIN
    mixed = contest_with_mixed_derivatives(found, lhs, pools, to_beat, plain.verdict in _OF_A_LAW)
    other = _NoisyJudge(lhs, terms, mixed).answer() if mixed else plain
    return other if other.verdict in _OF_A_LAW else plain


class _NoisyJudge(Judge):
    _bank: NoisyBank

    def __init__(self, lhs: str, terms: set[Monomial], found: Contest) -> None:
        bank, columns, fits = found
        super().__init__(bank, lhs, terms)
        self._columns, self._fits = columns, fits
        plausible = _MISJUDGED * columns.rows + _MISFIT_DEVIATIONS * columns.deviation
        self._explained = min(fits[0].chi_square, plausible)

    def answer(self) -> Answer:
        size = len(self._fits[0].terms)
        near = [each for each in self._fits if len(each.terms) <= size + 1]
        finalists = [self._finalist(each) for each in leaders(near, _FINALISTS_PER_SIZE)]
        # Under faint noise a solver's own error is significant, so a term must also pay as it
        # would on clean data.
        finalists.sort(key=lambda each: (len(each.terms) > size, each.criterion))
        best = finalists[0]
        (fit,) = (each for each in near if each.terms == best.terms)
        is_sought = len(self._bank.required) < self._bank.most_terms
        is_empty = is_sought and fit.signal < _LEAST_SIGNAL
        verdict = "none" if is_empty else self._verdict(finalists)
        rivals = self._noisy_rivals(fit, best, near) if verdict == "settled" else []
        both = self._fitter.fit_both_ways(fit.terms)
        errors = np.hypot(fit.errors, both.weights - both.plain_weights)
        return replace(
            self._answer(finalists, verdict, rivals, errors),
            selection_rates=self._selection_rates(fit),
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
        return Finalist(fit.terms, corrected, left, fit.weights, residual).corrected_if_better()

    def _noisy_rivals(self, fit: NoisyFit, best: Finalist, near: list[NoisyFit]) -> list[Finalist]:
        own = self._near_trivial(fit.terms)

        def is_close(other: NoisyFit) -> bool:
            if not set(other.terms) >= set(fit.terms):
                return score(other) < score(fit) + _MARGIN
            # A simple further term that the data hints at, though too weakly for it to be taken.
            is_simple = sum(map(cost, set(other.terms) - set(fit.terms))) <= _SIMPLE_COST
            is_weak = len(other.terms) > len(self._fits[0].terms)
            return is_simple and is_weak and other.chi_square < fit.chi_square - _MARGIN

        close = [each for each in near if is_close(each) and self._near_trivial(each.terms) <= own]
        rivals = map(self._finalist, close[: 2 * MOST_RIVALS])
        kept = [each for each in rivals if each.criterion < best.criterion + _RIVAL_MARGIN]
        listed = {each.terms for each in kept}
        tolerated = (1 + _MARGIN / self._columns.rows) * self._fitter.fit(
            fit.terms
        ).plain_residual ** 2
        kept += [
            self._finalist(each)
            for each in self._noisier_rivals(fit, near)
            if each.terms not in listed
        ]
        return self._other_laws(best, kept) or self._wave_laws(best, tolerated)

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
            self._columns.resampled(each.terms, weights.astype(float)) + penalty(each.terms)
            for each in fits
        ]
        counts = Counter(dict.fromkeys(chosen.terms, 0))
        counts.update(term for winner in np.argmin(scores, axis=0) for term in fits[winner].terms)
        by_text: Counter[str] = Counter()  # two spellings of one term count together
        for term, count in counts.items():
            tidy = self._bank.equation("", [term], np.ones(1)).terms
            by_text.update(dict.fromkeys(map(Equation.term_text, tidy), count))
        return {text: min(count / _RESAMPLES, 1.0) for text, count in by_text.most_common()}
