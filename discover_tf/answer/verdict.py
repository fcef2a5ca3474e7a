"""Choosing the answer from the front of fit against size, and saying how far to trust it."""

from collections.abc import Iterable, Sequence

import numpy as np

from ..aggregate.bank import Bank, Proposal, leaders
from ..aggregate.criterion import EXACT
from ..equation import Equation
from ..equation.monomial import COORDINATE, OPAQUE, Atom, Monomial, cost, factors, is_polynomial
from ..result.records import Answer, Entry, Verdict
from ..runtime.arrays import Floats
from .finalist import Finalist, Fitter

_FINALISTS_PER_SIZE = 4
FRONT_GAIN = 0.9  # a longer equation joins the front below this share of the last one's nmse
# An equation explains the data if it leaves a tenth of the left side, or no more than noise.
EXPLAINED = 0.1
_MAX_RESIDUAL = 0.7  # however strong the noise
_KNEE = 10  # a law's last term gains this many times more than a further one
MOST_RIVALS = 5
_RIVAL_EXTRA_COST = 2.0  # a rival may be this much less simple, by `cost`
_WAVE_LAW_TERMS, _WAVE_LAW_COST = 3, 7.0  # the most of a nonlinear law behind a travelling wave
_FLAT = 0.01  # a coordinate that varies by less than this share of itself is nearly a constant


class Judge:
    def __init__(self, bank: Bank, lhs: str, terms: Iterable[Monomial] = ()) -> None:
        """`terms` are all those that the proposals were chosen from."""
        self._bank, self._fitter, self._terms = bank, Fitter(bank, lhs), set(terms)
        self._lhs = lhs

    def conclude(self, proposals: Sequence[Proposal]) -> Answer:
        """`proposals` has the best first."""
        finalists = self._finalists(proposals)
        return self._with_mixed_derivatives(finalists) or self._concluded(finalists, proposals)

    def _with_mixed_derivatives(self, plain: list[Finalist]) -> Answer | None:
        """A law with a term such as u_xxt, where that beats the best sum without one."""
        is_explained = plain[0].residual <= max(self._noise, EXACT)
        if is_explained or not (bank := self._bank.with_mixed_derivatives()):
            return None
        judge, to_beat = Judge(bank, self._lhs, self._terms), plain[0].criterion
        # Where a law is already found, a few fits say whether a second search could pay.
        trials = map(judge._fitter.fit, bank.extended(each.terms for each in leaders(plain, 1)))
        if self._verdict(plain) == "settled" and all(t.criterion >= to_beat for t in trials):
            return None
        proposals = bank.propose(self._terms)
        best, *_ = finalists = judge._finalists(proposals)
        is_better = best.criterion < to_beat and bank.is_well_posed(best.terms, best.weights)
        is_mixed = not set(bank.mixed_terms).isdisjoint(best.terms)
        if is_better and is_mixed and judge._verdict(finalists) == "settled":
            return judge._concluded(finalists, proposals)
        return None

    def _finalists(self, proposals: Sequence[Proposal]) -> list[Finalist]:
        # Allowing for truncation only removes terms, so two more than the best so far are enough.
        near = (each for each in proposals if len(each.terms) <= len(proposals[0].terms) + 2)
        finalists = [self._fitter.fit(each.terms) for each in leaders(near, _FINALISTS_PER_SIZE)]
        return sorted(finalists, key=lambda each: each.criterion)

    def _concluded(self, finalists: list[Finalist], proposals: Sequence[Proposal]) -> Answer:
        best, verdict = finalists[0], self._verdict(finalists)
        rivals = self._rivals(best, proposals) if verdict == "settled" else []
        return self._answer(finalists, verdict, rivals, self._fitter.errors(best))

    def _answer(
        self,
        finalists: Sequence[Finalist],
        verdict: Verdict,
        rivals: list[Finalist],
        errors: Floats,
    ) -> Answer:
        """The first finalist is the answer, and `errors` are those of its weights."""
        best = self._fitter.entry(finalists[0])
        return Answer(
            best=best,
            verdict="ambiguous" if rivals else verdict,
            front=self._front(finalists),
            rivals=tuple(map(self._fitter.entry, rivals)),
            uncertainties=_by_tidy_term(best.equation, errors),
        )

    @property
    def _noise(self) -> float:
        return self._fitter.noise

    def _verdict(self, finalists: Sequence[Finalist]) -> Verdict:
        best, size = finalists[0], len(finalists[0].terms)
        if best.residual > min(max(EXPLAINED, self._noise), _MAX_RESIDUAL):
            return "approximate" if len(self._bank.required) == self._bank.most_terms else "none"

        def reached(most_terms: int) -> float:
            residuals = (each.residual for each in finalists if len(each.terms) <= most_terms)
            return max(min(residuals, default=1.0), EXACT)

        # A law's last term cuts the residual far more than a further one does. In a series that
        # only approximates the law, each term cuts it by about the same factor.
        gain, next_gain = reached(size - 1) / reached(size), reached(size) / reached(size + 1)
        is_law = gain > _KNEE * next_gain or best.plain_residual <= self._noise
        return "settled" if is_law else "approximate"

    def _front(self, finalists: Sequence[Finalist]) -> tuple[Entry, ...]:
        by_size = {len(each.terms): each for each in reversed(finalists)}
        front: list[Entry] = []
        for _, finalist in sorted(by_size.items()):
            entry = self._fitter.entry(finalist)
            improves = not front or (
                front[-1].nmse > EXACT**2 and entry.nmse < FRONT_GAIN * front[-1].nmse
            )
            if improves or finalist is finalists[0]:
                front.append(entry)
        return tuple(front)

    def _rivals(self, best: Finalist, proposals: Sequence[Proposal]) -> list[Finalist]:
        """Other equations whose misfit the answer's own errors could account for."""
        tolerated = 1.15 * best.plain_residual**2 + 3 * self._fitter.systematic(best) + EXACT**2
        dearest, own = _cost(best.terms) + _RIVAL_EXTRA_COST, self._near_trivial(best.terms)
        close = [
            each.terms
            for each in proposals
            if each.residual**2 <= tolerated
            and len(each.terms) <= len(best.terms)
            and set(each.terms) != set(best.terms)
            and _cost(each.terms) <= dearest
            and self._near_trivial(each.terms) <= own
        ]
        rivals = map(self._fitter.fit, close[: 2 * MOST_RIVALS])
        close_enough = [each for each in rivals if each.residual <= max(3 * best.residual, EXACT)]
        return self._other_laws(best, close_enough) or self._wave_laws(best, tolerated)

    def _other_laws(self, best: Finalist, close: Iterable[Finalist]) -> list[Finalist]:
        """Without those that respell the answer or each other, as u/sqrt(u) does sqrt(u)."""

        def form(finalist: Finalist) -> Equation:
            return self._bank.equation("", finalist.terms, np.ones(len(finalist.terms)))

        kept, forms = [], [form(best)]
        for finalist in close:
            if not any(map((own := form(finalist)).has_the_form_of, forms)):
                kept.append(finalist)
                forms.append(own)
        return kept[:MOST_RIVALS]

    def _wave_laws(self, best: Finalist, tolerated: float) -> list[Finalist]:
        """A soliton or a front obeys a one-term equation as well as the nonlinear law behind it."""
        if len(best.terms) > 1 or self._bank.required:
            return []
        terms = set(filter(is_polynomial, self._terms)) - set(best.terms)
        others = (p for p in self._bank.propose(terms) if best.terms[0] not in p.terms)
        exact = (p for p in others if p.residual**2 <= max(tolerated, 1e-10))
        law = min((each.terms for each in exact), key=_cost, default=())
        is_nonlinear = any(sum(power for _, power in factors(term)) > 1 for term in law)
        is_short = len(law) <= _WAVE_LAW_TERMS and _cost(law) <= _WAVE_LAW_COST
        return [self._fitter.fit(law)] if is_nonlinear and is_short else []

    def _near_trivial(self, terms: Iterable[Monomial]) -> set[Atom]:
        """Factors that make a rival of anything: sin(u) for a small u, or t for time stamps."""
        axes = self._bank.space.runs[0].axes
        flat = [np.ptp(axis.values) < _FLAT * np.abs(axis.values).max() for axis in axes]
        atoms = (atom for term in terms for atom, _ in factors(term))
        return {a for a in atoms if a.kind == OPAQUE or (a.kind == COORDINATE and flat[a.number])}


def _by_tidy_term(equation: Equation, errors: Floats) -> tuple[float, ...]:
    totals = dict.fromkeys(equation.terms, 0.0)
    for error, (_, program) in zip(errors, equation.parts, strict=True):
        for term, factor in Equation("", ((1.0, program),), equation.variables).terms.items():
            if term in totals:
                totals[term] = float(np.hypot(totals[term], error * factor))
    return tuple(totals.values())


def _cost(terms: Iterable[Monomial]) -> float:
    return sum(map(cost, terms))
