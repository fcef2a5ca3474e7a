"""The last fit of the best law, its rivals, and the verdict."""

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from ..answer import with_noise
from ..answer.doubts import an_unknown_scale, something_left
from ..answer.finalist import Finalist
from ..answer.selection import hinted
from ..answer.verdict import MOST_RIVALS
from ..equation.template import Stated
from ..result.records import Answer, Entry
from . import report
from .evidence import Evidence
from .law import HOLE, Law, Series
from .laws import DECISIVE, Laws
from .price import MARGIN
from .refine import Fitted, covariance, fit, snapped, with_small_phases
from .review import is_redundant, pruned, reviewed
from .slots import argument_of

_REDUNDANT = (
    "Some of its numbers can trade off against others, so only their combinations are known."
)


def best_curve(laws: Laws, curves: Sequence[Fitted]) -> list[Fitted]:
    """Of equivalent ones, (D(u) u_x)_x before (f(u))_xx, which leaves a constant in f open."""

    def is_open(law: Law) -> bool:
        return any(slot.frame[-1] == HOLE and slot.frame[1:] for slot, _ in law.series)

    shown = [each for each in curves if report.can_be_shown(each.law) and laws.allows(each)]
    return sorted(shown, key=lambda each: is_open(each.law))[:1]


class Conclusion:
    def __init__(self, laws: Laws, found: Sequence[Fitted], stated: Stated | None = None) -> None:
        """`found` has the best first."""
        self._laws, self._evidence = laws, laws.evidence
        self._is_stated, self._names = bool(stated), stated.numbers if stated else ()
        near: list[Fitted] = []  # the cheapest spelling of each, before snapping favours another
        for each in found:
            alike = (other for other in near if len(other.jacobian) == len(each.jacobian))
            if each.score < found[0].score + 2 * MARGIN and not any(
                self._holds(other, each) for other in alike
            ):
                near.append(each)
        pairs = [(self._snapped(self._evidence, each)[0], each) for each in near]
        self._ranked = sorted(pairs, key=lambda pair: pair[0].score)
        self._best = self._ranked[0][0]

    def against(self, plain: Answer, plain_fit: Fitted) -> Answer:
        best = self._best
        is_held = self._holds(plain_fit, best)
        if is_held and not (best.law.series or self._ranked[0][1].law.numbers):
            return plain  # the same terms, perhaps with two of them tied
        self._evidence.allow_for_stencils(best.terms, best.weights)
        is_rival = plain_fit.score < best.score + MARGIN and not is_held
        answer = self._answer(
            best.residual < plain_fit.residual / DECISIVE, [plain.best] * is_rival
        )
        entry = answer.best
        kept = (e for e in plain.front if e.complexity < entry.complexity or e.nmse < entry.nmse)
        front = tuple(sorted([*kept, entry], key=attrgetter("complexity")))
        return with_noise(replace(answer, front=front), self._laws.problem.space, True)

    def as_rival_to(self, plain: Answer, plain_fit: Fitted) -> Answer:
        """`plain` has won, but perhaps not clearly."""
        best = self._best
        is_close = best.score < plain_fit.score + MARGIN and not self._holds(best, plain_fit)
        if not is_close or plain.verdict not in ("settled", "ambiguous"):
            return plain
        rival = report.entry(self._evidence, self._laws.problem.lhs, best)
        return replace(plain, verdict="ambiguous", rivals=(rival, *plain.rivals)[:MOST_RIVALS])

    def alone(self) -> Answer:
        self._evidence.allow_for_stencils(self._best.terms, self._best.weights)
        return self._answer(is_decisive=False, other_rivals=[])

    def _answer(self, is_decisive: bool, other_rivals: list[Entry]) -> Answer:
        evidence, problem = self._evidence, self._laws.problem
        (best, free), *others = self._ranked
        is_law = not best.law.series and (is_decisive or evidence.explains(best.residual))
        close = [each for each, _ in others if is_law and each.score < best.score + MARGIN]
        rivals = [
            report.entry(evidence, problem.lhs, each)
            for each in close
            if not self._holds(each, best)
        ]

        assert problem.space
        whole = evidence if evidence.is_noisy else Evidence(problem.space, problem.lhs)
        law = free.law._replace(series=tuple(_over(whole, each) for each in free.law.series))
        if not (refitted := fit(whole, law)):  # it is not finite on the other time slices
            whole, refitted, is_law = evidence, free, False
        found = self._tested(whole, with_small_phases(whole, refitted))
        if not is_law or found.verdict != "settled":
            return replace(found, verdict="approximate", rivals=())
        rivals = [*rivals, *other_rivals, *found.rivals][:MOST_RIVALS]
        return replace(found, verdict="ambiguous", rivals=tuple(rivals)) if rivals else found

    def _tested(self, evidence: Evidence, free: Fitted) -> Answer:
        """With its last estimates. It is settled, whatever its rivals, unless a test fails."""
        laws, lhs, rivals, doubt = self._laws, self._laws.problem.lhs, [], ""
        if (review := reviewed(evidence, lhs, free)) and not self._is_stated:
            first, review = review, pruned(evidence, review, laws.structures.required)
            is_either = review.finalist.cause and not first.finalist.cause
            rivals = [free] if is_either and first.score < review.score + MARGIN else []
            free = review.fitted
        spread = review.estimate()[1] if review else covariance(evidence, free)
        errors = np.sqrt(spread.diagonal()[len(free.weights) :])
        final, values = self._snapped(evidence, free)
        notes = [_REDUNDANT] * is_redundant(free)
        if review := reviewed(evidence, lhs, final) if values else review:
            (final, spread), finalist = review.estimate(), review.finalist
            tests = [something_left] if self._is_stated else [something_left, an_unknown_scale]
            doubt = next(filter(None, (test(finalist) for test in tests)), "")
            rivals += self._extended(evidence, final.law, finalist)
            notes += filter(None, [doubt, finalist.note])
        else:
            spread = covariance(evidence, final)
        entry = report.entry(evidence, lhs, final)
        return Answer(
            best=entry,
            verdict="approximate" if doubt else "settled",
            front=(entry,),
            rivals=tuple(report.entry(evidence, lhs, each) for each in rivals),
            uncertainties=report.term_errors(evidence, lhs, final, spread),
            inner_numbers=report.inner_numbers(free, errors, final, values, self._names),
            notes=tuple(notes),
        )

    def _extended(self, evidence: Evidence, law: Law, finalist: Finalist) -> list[Fitted]:
        """With each plain term that the data hints at."""
        sums = hinted(finalist, [self._laws.pool.union(finalist.terms)])
        further = evidence.bank.programs(terms[-1] for terms in sums)
        fits = (fit(evidence, law._replace(terms=(*law.terms, each.tokens))) for each in further)
        return [each for each in fits if each and self._laws.allows(each)]

    def _snapped(self, evidence: Evidence, free: Fitted) -> tuple[Fitted, dict[int, float]]:
        simpler, values = snapped(evidence, free) if self._laws.config.snap_numbers else (free, {})
        return (simpler, values) if self._laws.allows(simpler) else (free, {})

    def _holds(self, other: Fitted, best: Fitted) -> bool:
        """Whether other numbers would turn `other` into `best`."""
        evidence = self._evidence
        refitted = fit(evidence, other.law, best.right_side)
        unseen = evidence.variance / DECISIVE + max(
            evidence.exact, best.residual - evidence.plausible
        )
        return bool(refitted and refitted.residual < unseen)


def _over(evidence: Evidence, series: Series) -> Series:
    """With its arguments' ranges in this data, which may be wider than in the thinned data."""
    arguments = tuple(argument_of(evidence.space, a.tokens) or a for a in series.slot.arguments)
    return series._replace(slot=series.slot._replace(arguments=arguments))
