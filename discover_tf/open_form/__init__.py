"""Laws that no sum of plain terms holds. docs/method.md describes the steps."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np

from ..answer.finalist import Fitter
from ..answer.verdict import EXPLAINED, MOST_RIVALS
from ..equation.monomial import Monomial, expand, is_polynomial
from ..functions import Op
from ..program import Program
from ..result.records import Answer, Verdict
from ..task.pde.terms import TermSpace
from ..task.problem import Problem
from . import report
from .evidence import Evidence
from .formulas import MARGIN, FormulaTask, Place, P
from .law import FITTED_PRICE, ONE, Law, Slot, Tokens, holds_numbers
from .refine import Fitted, fit, number_errors, snapped
from .slots import Slots
from .structure import LEAST_FORMULA_PRICE, Structure, Structures
from .writer import write

_POINTS, _FEWEST_SLICES = 10_000, 12  # of clean data, until the last fit
_POLYNOMIALS, _OTHER_TERMS = 24, 80  # the simplest plain terms, per field and space axis
_PLACES = 3
_MISFIT = 22.0  # in deviance: a formula this much worse than the curve does not fit it

by_score = attrgetter("score")


def widened(problem: Problem, plain: Answer, terms: Iterable[Monomial], is_stopped: Callable[[], bool]) -> Answer:
    """`plain`, unless a law with an unknown function or number does better. `terms` may join it."""
    return _Widening(problem, plain, terms, is_stopped).answer()


class _Widening:
    def __init__(self, problem: Problem, plain: Answer, terms: Iterable[Monomial], is_stopped: Callable[[], bool]) -> None:
        assert problem.space and problem.bank_space
        self.problem, self.config, self.plain, self.is_stopped = problem, problem.config, plain, is_stopped
        space = problem.space if plain.noise else problem.bank_space.thinned(_POINTS, _FEWEST_SLICES)
        self.evidence = evidence = Evidence(space, plain.best.equation)
        self.rng = np.random.default_rng(self.config.seed)
        bank, variables = evidence.bank, space.variables
        self.own = [term for _, part in plain.best.equation.parts for term in expand(part, variables)[-1]]
        usable = bank.usable(bank.optional(terms))[0]
        scale = len(variables.fields) * len(variables.space)
        simple = [*filter(is_polynomial, usable)][: _POLYNOMIALS * scale]
        pool = dict.fromkeys([*simple, *usable[: _OTHER_TERMS * scale], *bank.optional(self.own)])
        self.slots = Slots(space, problem.task.library, usable)
        self.structures = Structures(evidence, self._tokens(bank.required), self._tokens(pool), bank.most_terms)

    def _tokens(self, terms: Iterable[Monomial]) -> list[Tokens]:
        terms = list(terms)
        return [p.tokens if term else ONE for term, p in zip(terms, self.evidence.bank.programs(terms), strict=True)]

    def _plain(self) -> Fitted:
        """Its residual leaves out what the data's solver may have added."""
        fitted = fit(self.evidence, Law(tuple(self._tokens(self.own))))
        assert fitted
        residual = min(Fitter(self.evidence.bank, "").fit(tuple(self.own)).residual ** 2, fitted.residual)
        return fitted._replace(residual=residual, score=float(self.evidence.deviance(residual)) + fitted.law.price)

    def answer(self) -> Answer:
        evidence, structures, plain = self.evidence, self.structures, self._plain()
        known = [term for term in plain.law.terms if term not in structures.required]
        slots = self.slots.holding(self.own)
        if self.plain.verdict == "settled" and evidence.headroom(plain.residual) < FITTED_PRICE + LEAST_FORMULA_PRICE + MARGIN:
            near = structures.singles(slots, known)
            if not near or self._bound(near[0]) > plain.score - MARGIN:
                return self.plain
        slots = list(dict.fromkeys([*self.slots.products(), *self.slots.fluxes() * self.config.flux_forms, *slots]))
        found = self._structures(slots, known)
        plain = self._plain()
        if P("DBG",0):
            print("  plain", round(plain.score), plain.residual/(evidence.variance or 1), evidence.bank.n_rows)
            for s in found[:3]: print(f"  {s.score:.0f} {s.residual/(evidence.variance or 1):.3g} "+" + ".join([str(Program(t)) for t in s.law.terms]+[f"{Program(a.frame)}[{a.arguments[0].name},{d}]" for a,d in s.law.series]))
        if not found:
            return self.plain
        if evidence.headroom(found[0].residual) > FITTED_PRICE + LEAST_FORMULA_PRICE + MARGIN:
            wider = structures.singles(list(self.slots.of_two_arguments()), known)
            if P("DBG",0):
              for s in wider[:3]: print(f"  {s.score:.0f} {s.residual/(evidence.variance or 1):.3g} "+" + ".join([str(Program(t)) for t in s.law.terms]+[f"{Program(a.frame)}[{[z.name for z in a.arguments]},{d}]" for a,d in s.law.series]))
            if wider and wider[0].score < found[0].score:
                found = wider
        best = found[0]
        if self._bound(best) > plain.score or not (best.residual < EXPLAINED**2 or evidence.explains(best.residual)):
            return self.plain
        self.tolerated = evidence.tolerated(best.residual, best.n_coefficients, _MISFIT)
        near = [each for each in found if each.score < best.score + 2 * MARGIN]
        curves = [each for s in near if (each := fit(evidence, s.law))]
        closed = self._closed(curves, plain.score if plain.residual <= self.tolerated else math.inf) if self.config.write_formulas else []
        if P("DBG",0):
            for c in closed[:4]: print(f"  = {c.score:.1f} {c.residual/(evidence.variance or 1):.3g}", report.equation_of(evidence, "", c))
        closed = [each for each in closed if each.residual <= self.tolerated]
        if plain.residual <= self.tolerated and not (closed and closed[0].score < plain.score - P("AD",0.0)):
            return self.plain
        if closed:
            return self._conclude(closed)
        shown = [each for each in curves if all(map(report.can_be_shown, each.law.series))]
        if shown and best.score < plain.score - MARGIN:
            return self._conclude([min(shown, key=self._hides_constant)])
        return self.plain

    def _hides_constant(self, curve: Fitted) -> bool:
        """(f(u))_xx leaves f's constant open, where (D(u) u_x)_x says the same in full."""
        return any(not self.evidence.series_columns(each)[0].any() or Program(each.slot.around(ONE)).tokens[-1:] == ONE and each.slot.frame[0].order > 0 for each in curve.law.series)

    def _bound(self, structure: Structure) -> float:
        """About the best score that formulas for its series can have."""
        return structure.score - self.evidence.coefficient_price * structure.n_coefficients / 2

    def _structures(self, slots: Sequence[Slot], known: Sequence[Tokens]) -> list[Structure]:
        evidence, structures = self.evidence, self.structures

        def search() -> list[Structure]:
            found = structures.singles(slots, known)
            if found and evidence.headroom(found[0].residual) > FITTED_PRICE + LEAST_FORMULA_PRICE:
                found += structures.pairs(found, slots)
            return sorted(found, key=by_score)

        found = search()
        if found and evidence.is_noisy and self.plain.verdict in ("none", "approximate") and self._whiten_for(fit(evidence, found[0].law)):
            found = search()
        return found

    def _whiten_for(self, leader: Fitted | None) -> bool:
        if not (leader and all(map(report.can_be_shown, leader.law.series))):
            return False
        self.evidence.whiten_for(report.equation_of(self.evidence, self.problem.lhs, leader))
        self.structures.rewhiten()
        return True

    def _closed(self, laws: Sequence[Fitted], to_beat: float) -> list[Fitted]:
        """With a formula for each series, in turn; the best first."""
        evidence, closed = self.evidence, []
        while laws:
            n_arguments = len(laws[0].law.series[0].slot.arguments)
            alike = [each for each in laws if len(each.law.series[0].slot.arguments) == n_arguments]
            places = [Place(evidence, each, self.tolerated) for each in alike[:_PLACES]]
            written = write(FormulaTask(evidence, places, to_beat), self.config, self.rng, self.is_stopped)
            fits = sorted(filter(None, (fit(evidence, each.law()) for each in written)), key=by_score)
            fits = sorted(map(self._with_best_terms, fits[:3]), key=by_score) + fits[3:]
            closed += [each for each in fits if not each.law.series]
            laws = [each for each in fits if each.law.series and each.residual <= self.tolerated][:1]
        return sorted(closed, key=by_score)

    def _with_best_terms(self, fitted: Fitted) -> Fitted:
        """The plain terms chosen again, now that the formula takes less from them than a series."""
        law, structures = fitted.law, self.structures
        plain = [at for at, term in enumerate(law.terms) if not holds_numbers(term)]
        kept = [term for term in law.terms if holds_numbers(term)]
        room = structures.most_terms - len(structures.required) - len(kept) - len(law.series)
        further = [law.terms[at] for at in plain]
        terms = structures.best_terms(np.delete(fitted.jacobian, plain, axis=0), room, further)
        other = fit(self.evidence, law._replace(terms=(*terms, *kept)))
        return other if other and other.score < fitted.score else fitted

    def _conclude(self, laws: Sequence[Fitted]) -> Answer:
        evidence, lhs = self.evidence, self.problem.lhs
        near = [each for each in laws if each.score < laws[0].score + 2 * MARGIN]
        simplified = [(snapped(evidence, each)[0] if self.config.snap_numbers else each, each) for each in near]
        simplified.sort(key=lambda pair: pair[0].score)
        best, free = simplified[0]
        close = [each for each, _ in simplified[1:] if each.score < best.score + MARGIN]
        rivals = [each for each in close if not self._holds(each, best)]
        plain = self._plain()
        if best.law.series:
            verdict: Verdict = "approximate"
        elif evidence.explains(best.residual) or best.residual < plain.residual / 100:
            verdict = "settled"
        else:
            verdict = "approximate"
        entries = [report.entry(evidence, lhs, each) for each in rivals]
        if plain.score < best.score + MARGIN and not self._holds(plain, best):
            entries.append(self.plain.best)

        whole = evidence if evidence.is_noisy else Evidence(self.problem.space, self.plain.best.equation)
        free = fit(whole, free.law) or free
        final, values = snapped(whole, free) if self.config.snap_numbers else (free, {})
        entry = report.entry(whole, lhs, final)
        front = [each for each in self.plain.front if each.complexity < entry.complexity or each.nmse < entry.nmse]
        return replace(
            self.plain,
            best=entry,
            verdict="ambiguous" if entries and verdict == "settled" else verdict,
            front=tuple(sorted([*front, entry], key=attrgetter("complexity"))),
            rivals=tuple(entries[:MOST_RIVALS]) * (verdict == "settled"),
            uncertainties=report.term_errors(whole, lhs, final),
            inner_numbers=report.inner_numbers(free, number_errors(whole, free), final, values),
            selection_rates={},
        )

    def _holds(self, other: Fitted, best: Fitted) -> bool:
        """Whether other numbers would turn `other` into `best`."""
        refitted = fit(self.evidence, other.law, best.weights @ best.jacobian[: len(best.weights)])
        evidence = self.evidence
        unseen = evidence.variance / 100 + max(evidence.floor, best.residual - evidence.plausible)
        return bool(refitted and refitted.residual < unseen)
