"""From the best sum of plain terms to laws with unknown functions, where the data asks for one."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import filterfalse

from ..aggregate.bank import in_order
from ..aggregate.conservation import divergences_holding, is_divergence
from ..aggregate.origins import far_origins, lower_powers
from ..answer.finalist import Finalist
from ..answer.verdict import EXPLAINED, LARGEST_DISCREPANCY
from ..equation.monomial import Monomial, expand, is_polynomial, multiplied_out
from ..program import Program
from ..result.records import Answer
from ..task.problem import Problem
from .conclusion import Conclusion, best_curve
from .law import Law, Series, Slot, Tokens, holds_numbers
from .laws import DECISIVE, Laws, by_score
from .price import FITTED_PRICE, LEAST_FORMULA_PRICE, MARGIN, term_price
from .refine import Fitted, fit
from .slots import Slots
from .structure import Structure

_FURTHER_FUNCTION = FITTED_PRICE + LEAST_FORMULA_PRICE + MARGIN  # what one must save, to pay
_MOST_NOISE = 0.3  # of a field's spread
_DEVIATIONS = 3  # of a chi-square


def widened(
    problem: Problem, plain: Answer, terms: Sequence[Monomial], is_stopped: Callable[[], bool]
) -> Answer:
    """`plain`, unless a law with an unknown function does better. `terms` may join such a law."""
    return _Widening(problem, plain, terms, is_stopped).answer()


class _Widening:
    def __init__(
        self,
        problem: Problem,
        plain: Answer,
        terms: Sequence[Monomial],
        is_stopped: Callable[[], bool],
    ) -> None:
        equation = plain.best.equation
        self._plain, self._config = plain, problem.config
        self._own = in_order(expand(plain.best.program, equation.variables)[-1])
        self._laws = laws = Laws(problem, terms, is_stopped, equation)
        self._evidence, self._structures = laws.evidence, laws.structures
        self._slots = Slots(laws.evidence.space, problem.task.library, in_order(terms))
        self._fluxes = self._slots.fluxes() if self._config.flux_forms else []

    def answer(self) -> Answer:
        if self._is_drowned() or not (plain := self._plain_fit()):
            return self._plain
        self._evidence.allow_for_stencils(plain.terms, plain.weights)
        # Noise lets a needless function gain a little. So only a shorter law may replace one that
        # explains the data.
        is_enough = self._explains(plain)
        if is_enough and not self._may_be_a_series(plain):
            return self._plain
        answer = self._plain
        if not self._laws.is_stopped() and (found := self._candidates()):
            answer = (not is_enough and self._with_source(found[0])) or self._with_functions(
                found, self._plain_fit() or plain, is_enough
            )
        return self._doubted() if answer is self._plain and self._laws.is_stopped() else answer

    def _is_drowned(self) -> bool:
        """These fits take the terms as free of noise, so both sides must stand well above it."""
        in_fields = max(self._plain.noise.values(), default=0.0)
        in_left_side = math.sqrt(self._evidence.variance * self._evidence.bank.n_rows)
        return in_fields > _MOST_NOISE or in_left_side > EXPLAINED

    def _doubted(self) -> Answer:
        """The plain answer, where there is reason to think that it only imitates the law."""
        if self._plain.verdict == "none":
            return self._plain
        return replace(self._plain, verdict="approximate", rivals=())

    def _with_functions(self, found: list[Structure], plain: Fitted, is_enough: bool) -> Answer:
        evidence, laws, best = self._evidence, self._laws, found[0]
        is_explained = evidence.explains(best.residual)
        # A formula has fewer numbers than a series, and so takes less of the noise away.
        least_score = best.score - evidence.coefficient_price * best.n_coefficients / 2
        if least_score > plain.score + MARGIN * is_enough or best.residual > EXPLAINED**2:
            return self._plain

        tolerated = evidence.tolerated(best.residual, best.n_coefficients)
        plain_fits = is_enough or plain.residual <= tolerated
        near = (each for each in found if each.score < best.score + 2 * MARGIN)
        curves = list(filter(None, (fit(evidence, each.law) for each in near)))
        closed = laws.with_formulas(curves, tolerated, plain.score if plain_fits else math.inf)
        closed = laws.that_fit(closed, tolerated, best.law.series)
        if is_enough:
            closed = [each for each in closed if each.law.price < plain.law.price + MARGIN / 2]
        if closed and plain_fits and closed[0].score >= plain.score:
            return Conclusion(laws, closed).as_rival_to(self._plain, plain)
        is_clear = is_explained or best.residual < plain.residual / DECISIVE
        if not (closed or plain_fits) and is_clear and best.score < plain.score - MARGIN:
            closed = best_curve(laws, curves) if _have_the_same_arguments(curves) else []
            if not closed:
                return self._doubted()
        return Conclusion(laws, closed).against(self._plain, plain) if closed else self._plain

    def _explains(self, plain: Fitted) -> bool:
        """Whether a further function could fit only noise, or the stencils' error."""
        evidence = self._evidence
        if not evidence.is_noisy:
            # It might also stand for the terms that are no polynomials; all but one, say.
            unusual = evidence.bank.programs(filterfalse(is_polynomial, self._own))
            replaced = sum(sorted(term_price(each.tokens) for each in unusual)[1:])
            is_law = self._plain.verdict in ("settled", "ambiguous")
            gain = evidence.headroom(plain.residual)
            return is_law and (gain <= 0 or gain + replaced < _FURTHER_FUNCTION)
        rows = evidence.bank.n_rows
        chi_square = min(
            plain.residual / evidence.variance,
            evidence.simulated_chi_square(self._plain.best.equation),
        )
        return chi_square < rows + _DEVIATIONS * math.sqrt(2 * rows)

    def _may_be_a_series(self, plain: Fitted) -> bool:
        """Whether a formula could be shorter than its terms; clearly so, if it is a polynomial."""
        if self._evidence.is_noisy and not all(map(is_polynomial, self._own)):
            return True
        if lower_powers(self._own, far_origins(self._evidence.space)):
            return False  # powers of u - u0 only look long
        uses = Counter(slot for term in self._own for slot in self._slots.holding([term]))
        slots, least = [*uses, *self._fluxes], 0.0
        if all(map(is_polynomial, self._own)):  # no formula is shorter than one such term
            slots, least = [slot for slot, count in uses.items() if count > 1], MARGIN / 2
            slots += self._fluxes * any(map(self._is_in_a_flux, self._own))
            if len(plain.terms) < len(self._own):  # u_xx + (u u_x)_x is as short as a formula
                least = -MARGIN / 2
        return self._structures.saving(plain, self._allowed(slots)) > least

    def _is_in_a_flux(self, term: Monomial) -> bool:
        """As u_x^2 is beside u u_xx."""
        whole = map(multiplied_out, divergences_holding(term, self._evidence.space.variables))
        return any({term} < parts.keys() <= set(self._own) for parts in whole)

    def _plain_fit(self) -> Fitted | None:
        """Its residual leaves out what the data's solver may have added."""
        evidence = self._evidence
        if not (fitted := fit(evidence, Law((*self._structures.required, *self._laws.own)))):
            return None
        rows = evidence.bank
        corrected = Finalist(rows, "", self._own, least=rows.is_noisy * rows.n_rows)
        residual = min(corrected.residual / rows.signal, fitted.residual)
        price = fitted.law.price + corrected.price - rows.price(self._own)
        score = float(evidence.deviance(residual) + price)
        return fitted._replace(residual=residual, score=score)

    def _candidates(self) -> list[Structure]:
        """The best first. Each step is taken only if a further function could pay."""
        evidence, structures, slots = self._evidence, self._structures, self._slots
        every = self._allowed([*slots.products(), *self._fluxes, *slots.holding(self._own)])
        found = self._with_one_or_two(every)
        is_poor = self._plain.verdict in ("none", "approximate")
        if found and is_poor and self._laws.whiten_for(fit(evidence, found[0].law)):
            found = self._with_one_or_two(every)
        if found and evidence.headroom(found[0].residual) > _FURTHER_FUNCTION:
            found += structures.singles(
                self._allowed(list(slots.of_two_arguments())), self._laws.own
            )
        return sorted(found, key=by_score)

    def _with_one_or_two(self, slots: Sequence[Slot]) -> list[Structure]:
        found = self._structures.singles(slots, self._laws.own)
        if found:
            # A second function may also stand for plain terms; all but one, say.
            replaced = sum(sorted(map(term_price, found[0].law.terms))[1:])
            if self._evidence.headroom(found[0].residual) + replaced > _FURTHER_FUNCTION:
                found += self._structures.pairs(found, slots)
        return sorted(found, key=by_score)

    def _with_source(self, best: Structure) -> Answer | None:
        """A source in two coordinates, beside the simplest terms, where one curve is not enough.

        A series for it is coarse, and under noise it fits anything; so it cannot decide.
        """
        evidence, laws = self._evidence, self._laws
        series = best.law.series
        if (
            evidence.explains(best.residual)
            and not series[1:]
            and not (evidence.is_noisy and series[0].slot.arguments[1:])
        ):
            return None
        sources = [Series(slot, 1) for slot in self._allowed(self._slots.sources())]

        def written(beside: tuple[Tokens, ...], only_products: bool) -> list[Fitted]:
            starts = laws.fits(Law(beside, (), (each,)) for each in sources)
            tolerated = max(evidence.plausible, evidence.floor)
            return laws.with_formulas(starts, tolerated, only_products=only_products)

        is_far = best.residual > max(evidence.plausible, LARGEST_DISCREPANCY**2)
        if not (closed := written(laws.structures.simplest, not (evidence.is_noisy and is_far))):
            return None
        before = evidence.leader
        if laws.whiten_for(closed[0]):  # only now can a chi-square tell formulas apart
            beside = tuple(filterfalse(holds_numbers, closed[0].law.terms))
            closed = laws.fits(each.law for each in closed) + written(beside, only_products=True)
        closed = sorted(map(laws.with_best_terms, closed), key=by_score)
        closed = [each for each in closed if evidence.explains(each.residual)]
        if closed and (plain := self._plain_fit()) and closed[0].score < plain.score - MARGIN:
            return Conclusion(laws, closed).against(self._plain, plain)
        laws.whiten_for_equation(before)
        return None

    def _allowed(self, slots: Sequence[Slot]) -> list[Slot]:
        """Each once, and with a name for its curve if any copy has one."""
        distinct = {slot[:2]: slot for slot in sorted(slots, key=lambda slot: bool(slot.names))}
        if not self._config.conservative:
            return list(distinct.values())
        return [
            slot
            for slot in distinct.values()
            if not slot.arguments[1:]
            and is_divergence(Program(slot.example), self._evidence.space.variables)
        ]


def _have_the_same_arguments(curves: Sequence[Fitted]) -> bool:
    return len({frozenset(slot.arguments for slot, _ in each.law.series) for each in curves}) == 1
