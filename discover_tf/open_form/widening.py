"""From the best sum of plain terms to laws with unknown functions, where the data asks for one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..aggregate.conservation import is_divergence
from ..answer.finalist import LARGEST_TRUNCATION, Fitter
from ..answer.verdict import EXPLAINED
from ..equation.monomial import expand, is_polynomial
from ..program import Program
from ..result.records import Answer
from ..task.problem import Problem
from .conclusion import Conclusion, best_curve
from .grammar import P
from .law import Law, Series, Slot, call
from .laws import DECISIVE, Laws, by_score
from .price import FITTED_PRICE, LEAST_FORMULA_PRICE, MARGIN, term_price
from .refine import Fitted, fit
from .slots import Slots
from .structure import Structure

_FURTHER_FUNCTION = FITTED_PRICE + LEAST_FORMULA_PRICE + MARGIN  # what one must save, to pay


def widened(problem: Problem, plain: Answer, is_stopped: Callable[[], bool]) -> Answer:
    """`plain`, unless a law with an unknown function or number does better."""
    return _Widening(problem, plain, is_stopped).answer()


class _Widening:
    def __init__(self, problem: Problem, plain: Answer, is_stopped: Callable[[], bool]) -> None:
        equation = plain.best.equation
        self._plain, self._config = plain, problem.config
        self._own = [term for _, part in equation.parts for term in expand(part, equation.variables)[-1]]
        self._laws = laws = Laws(problem, equation, self._own, is_stopped)
        self._evidence, self._structures = laws.evidence, laws.structures
        self._slots = Slots(laws.evidence.space, problem.task.library, laws.seed_terms)
        self._known = [t for t in laws.tokens(self._own) if t not in laws.structures.required]

    def answer(self) -> Answer:
        evidence, laws = self._evidence, self._laws
        if not (plain := self._plain_fit()) or not (found := self._candidates(plain)):
            return self._plain
        plain, best = self._plain_fit() or plain, found[0]
        if P("DBG",0):
            print("  plain", round(plain.score), plain.residual/(evidence.variance or 1), evidence.bank.n_rows)
            for s in found[:3]: print(f"  {s.score:.0f} {s.residual/(evidence.variance or 1):.3g} "+" + ".join([str(Program(t)) for t in s.law.terms]+[f"{Program(a.frame)}[{[z.name for z in a.arguments]},{d}]" for a,d in s.law.series]))
        is_explained = evidence.explains(best.residual)
        if not is_explained and best.residual > LARGEST_TRUNCATION**2 and (with_source := self._with_source()):
            return with_source
        if self._bound(best) > plain.score or not (is_explained or best.residual < EXPLAINED**2):
            return self._plain

        tolerated = evidence.tolerated(best.residual, best.n_coefficients)
        plain_fits = plain.residual <= tolerated
        curves = [each for s in found if s.score < best.score + 2 * MARGIN and (each := fit(evidence, s.law))]
        closed = laws.with_formulas(curves, tolerated, plain.score if plain_fits else math.inf)
        if P("DBG",0):
            for c in closed[:3]: print(f"  = {c.score:.1f} {c.residual/(evidence.variance or 1):.3g}", laws.equation(c))
        closed = laws.that_fit(closed, tolerated, best.law.series)
        if plain_fits:
            closed = closed if closed and closed[0].score < plain.score else []
        elif not closed and (is_explained or best.residual < plain.residual / DECISIVE):
            closed = best_curve(laws, curves)
        return Conclusion(laws, closed).against(self._plain, plain) if closed else self._plain

    def _plain_fit(self) -> Fitted | None:
        """Its residual leaves out what the data's solver may have added."""
        evidence = self._evidence
        if not (fitted := fit(evidence, Law(tuple(self._laws.tokens(self._own))))):
            return None
        corrected = Fitter(evidence.bank, "").fit(tuple(self._own)).residual ** 2
        residual = min(corrected, fitted.residual)
        score = float(evidence.deviance(residual)) + fitted.law.price
        return fitted._replace(residual=residual, score=score)

    def _candidates(self, plain: Fitted) -> list[Structure]:
        """The best first. Each step is taken only if a further function could pay."""
        evidence, structures, slots = self._evidence, self._structures, self._slots
        near = slots.holding(self._own)
        fluxes = slots.fluxes() if self._config.flux_forms else []
        if self._plain.verdict == "settled" and evidence.headroom(plain.residual) < _FURTHER_FUNCTION:
            # It may still be a series for a function of which its own terms are part.
            near += fluxes * (not all(map(is_polynomial, self._own)))
            found = structures.singles(self._allowed(near), self._known)
            if not found or self._bound(found[0]) > plain.score:
                return []
        every = self._allowed([*slots.products(), *fluxes, *near])
        found = self._with_one_or_two(every)
        is_poor = self._plain.verdict in ("none", "approximate")
        if found and is_poor and self._laws.whiten_for(fit(evidence, found[0].law)):
            found = self._with_one_or_two(every)
        if found and evidence.headroom(found[0].residual) > _FURTHER_FUNCTION:
            found += structures.singles(self._allowed(list(slots.of_two_arguments())), self._known)
        return sorted(found, key=by_score)

    def _with_one_or_two(self, slots: Sequence[Slot]) -> list[Structure]:
        found = self._structures.singles(slots, self._known)
        if found:
            # A second function may also stand for plain terms; all but one, say.
            replaced = sum(sorted(map(term_price, found[0].law.terms))[1:])
            if self._evidence.headroom(found[0].residual) + replaced > _FURTHER_FUNCTION:
                found += self._structures.pairs(found, slots)
        return sorted(found, key=by_score)

    def _with_source(self) -> Answer | None:
        """Under noise a series in two coordinates would fit anything, so only formulas are tried."""
        evidence, laws = self._evidence, self._laws
        sources = self._allowed(self._slots.sources()) if evidence.is_noisy else []
        starts = laws.fits(Law(laws.structures.simplest, (), (Series(slot, 1),)) for slot in sources)
        closed = laws.with_formulas(starts, evidence.plausible)
        if not closed:
            return None
        before = evidence.leader
        laws.whiten_for(closed[0])
        closed = sorted(map(laws.with_best_terms, laws.fits(each.law for each in closed)), key=by_score)
        closed, plain = [each for each in closed if evidence.explains(each.residual)], self._plain_fit()
        if closed and plain and closed[0].score < plain.score - MARGIN:
            return Conclusion(laws, closed).against(self._plain, plain)
        laws.whiten_for_equation(before)
        return None

    def _allowed(self, slots: Sequence[Slot]) -> list[Slot]:
        variables = self._evidence.space.variables
        return [
            slot
            for slot in {each[:2]: each for each in sorted(slots, key=lambda s: bool(s.names))}.values()
            if not self._config.conservative
            or (not slot.arguments[1:] and is_divergence(Program(slot.around(call("exp", slot.arguments[0].tokens))), variables))
        ]

    def _bound(self, structure: Structure) -> float:
        """About the best score that formulas for its series can have."""
        return structure.score - self._evidence.coefficient_price * structure.n_coefficients / 2
