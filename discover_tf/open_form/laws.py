"""What every search for an open-form law does: turning series into formulas, and whole laws."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, product
from operator import attrgetter

import numpy as np

from ..answer.verdict import FLAT
from ..equation import Equation
from ..equation.monomial import Monomial, is_polynomial
from ..equation.term_text import read_sum
from ..program import Program
from ..task.problem import Problem
from . import grammar, report
from .evidence import DEGREES, Evidence, outside, span
from .formulas import FormulaTask, Written
from .law import ONE, Law, Series, Tokens, holds_numbers
from .place import Place
from .refine import Fitted, fit
from .structure import Structures
from .writer import write

_POINTS, _FEWEST_SLICES = 10_000, 12  # of clean data, until the last fit
_POLYNOMIALS, _OTHER_TERMS = 24, 80  # the simplest plain terms, per field and space axis
_PLACES, _RESELECTED, _FACTORS = 3, 3, 4
DECISIVE = 100  # a ratio of squared residuals

by_score = attrgetter("score")


class Laws:
    def __init__(
        self,
        problem: Problem,
        terms: Sequence[Monomial],
        is_stopped: Callable[[], bool],
        leader: Equation | None = None,
    ) -> None:
        """The simplest of `terms` may join a law, and so may those of the `leader`."""
        assert problem.space and problem.bank_space
        self.problem, self.config, self.is_stopped = problem, problem.config, is_stopped
        self.pool = set() if self.config.template else set(terms)
        self._rng, space = np.random.default_rng(self.config.seed), problem.space
        if not problem.bank_space.noise_floor:
            space = problem.bank_space.thinned(_POINTS, _FEWEST_SLICES)
        self.evidence = Evidence(space, problem.lhs, leader)
        bank, variables = self.evidence.bank, space.variables
        scale = len(variables.fields) * max(len(variables.space), 1)
        simple = bank.optional(filter(is_polynomial, terms))[: _POLYNOMIALS * scale]
        others = bank.optional(terms)[: _OTHER_TERMS * scale]
        pool = [] if self.config.template else bank.usable([*simple, *others])[0]
        required, parts = _tokens(bank.programs(bank.required)), leader.parts if leader else ()
        self.own = [term for term in _tokens(part for _, part in parts) if term not in required]
        optional = list(dict.fromkeys([*_tokens(bank.programs(pool)), *self.own]))
        self.structures = Structures(self.evidence, required, optional, bank.most_terms)
        forbidden = [read_sum(text, variables) for text in self.config.forbidden_terms]
        self._forbidden = [each.tokens for each in forbidden]
        self._forbidden_tidy = {
            term for each in forbidden for term in Equation("", ((1.0, each),), variables).terms
        }

    def admits(self, term: Tokens) -> bool:
        return self.evidence.bank.knowledge.admits(Program(term))

    def allows(self, fitted: Fitted) -> bool:
        """Formulas can multiply out into more terms than are allowed, or into a forbidden one.

        They can also disguise one, as u_xx (u + 10000)^2 does u_xx.
        """
        law, evidence = fitted.law, self.evidence
        if len(law.terms) + len(law.series) > self.config.max_terms:
            return False
        if not self._forbidden:
            return True
        formulas = evidence.columns(list(compress(fitted.terms, map(holds_numbers, law.terms))))
        least = FLAT * np.linalg.norm(formulas, axis=1)
        for column in np.nan_to_num(evidence.columns(self._forbidden), posinf=0, neginf=0):
            if (np.linalg.norm(outside(span(column[None]), formulas), axis=1) < least).any():
                return False
        return self._forbidden_tidy.isdisjoint(self.equation(fitted).terms)

    def equation(self, fitted: Fitted) -> Equation:
        return report.equation_of(self.evidence, self.problem.lhs, fitted)

    def whiten_for(self, leader: Fitted | None) -> bool:
        """Whether the rows have changed."""
        if not (self.evidence.is_noisy and leader and report.can_be_shown(leader.law)):
            return False
        self.whiten_for_equation(self.equation(leader))
        return True

    def whiten_for_equation(self, leader: Equation) -> None:
        self.evidence.whiten_for(leader)
        self.structures.rewhiten()

    def fits(self, laws: Iterable[Law]) -> list[Fitted]:
        """The best first."""
        return sorted(filter(None, (fit(self.evidence, law) for law in laws)), key=by_score)

    def with_formulas(
        self,
        laws: Sequence[Fitted],
        tolerated: float,
        to_beat: float = math.inf,
        kept: Sequence[Tokens] = (),
        only_products: bool = False,
    ) -> list[Fitted]:
        """With a formula for each series, in turn; the best first. Some may not fit."""
        evidence, closed = self.evidence, []
        while laws and self.config.write_formulas:
            n_arguments = len(laws[0].law.series[0].slot.arguments)
            alike = [each for each in laws if len(each.law.series[0].slot.arguments) == n_arguments]
            places = [Place(evidence, each, tolerated, self.admits) for each in alike[:_PLACES]]
            fits = self._products(places[0]) if n_arguments > 1 else []
            if not (only_products or any(each.residual <= tolerated for each in fits)):
                fits += self.fits(
                    law for each in self._written(places, to_beat) for law in each.laws()
                )
                fits.sort(key=by_score)
            fits[:_RESELECTED] = [self.with_best_terms(each, kept) for each in fits[:_RESELECTED]]
            fits.sort(key=by_score)
            closed += [each for each in fits if not each.law.series and self.allows(each)]
            laws = [each for each in fits if each.law.series and each.residual <= tolerated][:1]
        return sorted(closed, key=by_score)

    def _written(self, places: Sequence[Place], to_beat: float) -> list[Written]:
        # Units are those of a whole term, which a factor is not.
        is_whole = places[0].n_arguments == len(places[0].slot.arguments)
        admits = self.admits if self.config.check_units and is_whole else None
        task = FormulaTask(self.evidence, places, to_beat, admits)
        write(task, self.config, self._rng, self.is_stopped)
        return [each for each in task.leaders if each.is_short]

    def _products(self, place: Place) -> list[Fitted]:
        """Formulas f(z) g(w), whose factors are far easier to write one at a time."""
        factors = [
            self._written([each], math.inf)[:_FACTORS] for each in place.factors(self.evidence)
        ]
        laws = (
            place.law(
                grammar.product(f.formula, g.formula), np.hstack([0, f.numbers, g.numbers]), ()
            )
            for f, g in (product(*factors) if factors else ())
            if f.formula.n_summands == g.formula.n_summands == 1
        )
        return self.fits(law for law in laws if all(map(self.admits, law.terms)))

    def that_fit(
        self, closed: Sequence[Fitted], tolerated: float, series: Sequence[Series]
    ) -> list[Fitted]:
        """Imitations can be good to many digits. One fails if `series` improve it tenfold."""
        longest = tuple(
            each._replace(degrees=DEGREES[1]) for each in series if not each.slot.arguments[1:]
        )

        def is_whole(fitted: Fitted) -> bool:
            if self.evidence.is_noisy or not longest or self.evidence.explains(fitted.residual):
                return True
            known = span(np.vstack([fitted.jacobian, *map(self.evidence.series_columns, longest)]))
            left = outside(known, fitted.right_side - self.evidence.target)
            return bool(fitted.residual < DECISIVE * (left @ left))

        return [each for each in closed if each.residual <= tolerated and is_whole(each)]

    def with_best_terms(self, fitted: Fitted, kept: Sequence[Tokens] = ()) -> Fitted:
        """The plain terms chosen again, but for `kept`. A formula imitates fewer than a series."""
        law, structures = fitted.law, self.structures
        staying = [term for term in law.terms if holds_numbers(term) or term in kept]
        plain = [at for at, term in enumerate(law.terms) if term not in staying]
        room = structures.most_terms - len(structures.required) - len(staying) - len(law.series)
        further = [law.terms[at] for at in plain]
        terms = structures.best_terms(np.delete(fitted.jacobian, plain, axis=0), room, further)
        other = fit(self.evidence, law._replace(terms=(*terms, *staying)))
        return other if other and other.score < fitted.score else fitted


def _tokens(terms: Iterable[Program]) -> list[Tokens]:
    return [each.tokens if each.names != ["1"] else ONE for each in terms]
