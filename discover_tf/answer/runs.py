"""Runs that share the terms of a law but not its coefficients."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
import scipy

from ..aggregate import Aggregator
from ..aggregate.bank import in_order
from ..equation import Equation
from ..equation.monomial import Monomial, as_one_term
from ..equation.template import has_unknowns
from ..errors import DiscoverError
from ..result import RUNS_DIFFER
from ..result.records import HALF_INTERVAL, Answer, Entry
from ..task.problem import Problem
from .candidates import Terms
from .doubts import something_left
from .finalist import Finalist, entry_of
from .regression import Regression
from .rows import MARGIN, NUMBER_PRICE, Rows
from .selection import finalists
from .verdict import adequacy, by_tidy_term

_FALSE_ALARMS = 1e-3  # over all the terms
_SEARCHED_RUNS, _PER_RUN = 3, 2  # these bound the time


class _Separate:
    """One sum of terms, fitted to each run alone."""

    def __init__(self, fits: dict[int, Finalist]) -> None:
        self.fits, self.first = fits, next(iter(fits.values()))
        self.errors = np.array([each.cautious_errors() for each in fits.values()])
        self.weights = np.array([each.weights for each in fits.values()])  # (runs, terms)
        # The terms whose coefficients differ: Cochran's test, with Bonferroni's correction.
        mean = np.average(self.weights, 0, self.errors**-2)
        limit = scipy.special.chdtri(len(fits) - 1, _FALSE_ALARMS / len(mean))
        scatter = np.sum(((self.weights - mean) / self.errors) ** 2, axis=0)
        self.n_differing = int(np.sum(scatter > limit))

    def score(self, rows: Rows) -> float:
        """The criterion on the `rows` of all runs, with a price for each further coefficient.

        Each sum has rows that are white for it, so all that fit within the noise count alike.
        """
        fits = self.fits.values()
        misfit = sum(max(each.residual - each.rows.plausible, 0) for each in fits)
        numbers = NUMBER_PRICE * self.n_differing * (len(fits) - 1)
        price = max(each.price for each in fits) + numbers
        return float(rows.deviance(rows.plausible + misfit)) + price

    def is_law(self) -> bool:
        """In most runs. Coefficients also differ where terms only approximate a shared law."""
        fits = self.fits.values()
        return 2 * sum(adequacy(f) == "settled" and not something_left(f) for f in fits) > len(fits)


def run_by_run(problem: Problem, found: Answer) -> Answer | None:
    """An answer with coefficients for each run, if one set of them cannot serve all."""
    space, config, equation = problem.space, problem.config, found.best.equation
    if not (space and space.runs[1:]) or found.verdict == "unchecked":
        return None
    runs: dict[int, Rows] = {}
    for at in range(len(space.runs)):
        with suppress(DiscoverError):  # a required term may vanish in one run
            if (alone := space.alone(at)).target().any():
                runs[at] = Rows(alone)
    if len(runs) < 2:
        return None

    @cache
    def separate(terms: Terms) -> _Separate | None:
        fits = {at: fit for at, rows in runs.items() if (fit := _fitted(rows, problem.lhs, terms))}
        return _Separate(fits) if len(fits) == len(runs) else None

    own = None if equation.curves else separate(_terms_of(found.best))
    # Further terms or a formula may imitate a coefficient that differs a little.
    plain = [each for each in found.front if not each.equation.curves]
    sums = [_terms_of(each) for each in plain if each.complexity < found.best.complexity]
    if found.verdict != "settled" or found.inner_numbers:
        sums += _proposed(problem, set().union(*map(_terms_of, plain)), list(runs.values()))
    if config.template or any(has_unknowns(t, space.variables) for t in config.required_terms):
        sums = []
    rows = Rows(space).whitened_for(equation)
    tried = filter(None, [own, *map(separate, sums)])
    best = min(tried, key=lambda each: each.score(rows) - MARGIN * (each is own), default=None)
    is_explained = found.verdict in ("settled", "ambiguous")
    if best and best.n_differing and (own or not is_explained) and best.is_law():
        return _answer(rows, best)
    return _answer(rows, own) if is_explained and own and own.n_differing else None


def _terms_of(entry: Entry) -> Terms:
    equation = entry.equation
    return tuple(in_order(as_one_term(part, equation.variables) for _, part in equation.parts))


def _proposed(problem: Problem, pool: set[Monomial], runs: Sequence[Rows]) -> list[Terms]:
    """The best sums for some of the runs alone, and the union of the very best."""
    if problem.bank_space:
        pool.update(Aggregator(problem.bank_space, problem.task.library).terms)
    best = []
    for at in sorted(set(np.linspace(0, len(runs) - 1, _SEARCHED_RUNS).astype(int))):
        rows = runs[at].calibrated_for(runs[at].typical_equation(problem.lhs))
        own = finalists(rows, problem.lhs, [pool])[:_PER_RUN]
        best.append([tuple(in_order(each.terms)) for each in own])
    union = tuple(in_order(term for own in best for terms in own[:1] for term in terms))
    sums = [union, *(terms for own in best for terms in own)]
    return [s for s in sums if len(s) <= problem.config.max_terms and runs[0].allows_sum(s)]


def _fitted(rows: Rows, lhs: str, terms: Terms) -> Finalist | None:
    """On rows that are white for it. None if this run cannot measure one of the terms."""
    if not (terms and Regression(rows.columns(rows.measured(terms))).is_measured.all()):
        return None
    equation = rows.typical_equation(lhs)
    for _ in range(2 * rows.is_noisy):
        equation = Finalist(rows.calibrated_for(equation), lhs, terms, dearest=0).equation
    return Finalist(rows.calibrated_for(equation), lhs, terms)


def _answer(rows: Rows, found: _Separate) -> Answer:
    """With the mean of the runs' coefficients, and intervals that hold all of theirs."""
    terms, mean = found.first.terms, found.weights.mean(axis=0)
    equation = rows.equation(found.first.lhs, terms, mean)
    entry = entry_of(rows.space, equation, mean @ rows.space.vectors(rows.measured(terms)))
    reach = np.max(np.abs(found.weights - mean) / HALF_INTERVAL + found.errors, axis=0)
    notes = [RUNS_DIFFER]
    for (at, fit), own in zip(found.fits.items(), found.errors, strict=True):
        law = fit.equation
        sizes = by_tidy_term(law, np.diag(own**2))
        parts = (
            f"{weight:.4g} +/- {HALF_INTERVAL * size:.2g} for {Equation.term_text(term)}"
            for (term, weight), size in zip(law.terms.items(), sizes, strict=True)
        )
        notes.append(f"Run {at} has {', '.join(parts)}.")
    return Answer(
        best=entry,
        verdict="approximate",
        front=(entry,),
        uncertainties=by_tidy_term(equation, np.diag(reach**2)),
        notes=tuple(notes),
    )
