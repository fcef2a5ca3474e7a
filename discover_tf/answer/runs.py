"""Runs that share the terms of a law but not its coefficients."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy

from ..aggregate import Aggregator
from ..aggregate.bank import in_order
from ..equation import Equation
from ..equation.monomial import Monomial, as_one_term
from ..equation.template import has_unknowns
from ..result import RUNS_DIFFER
from ..result.records import HALF_INTERVAL, Answer, Entry
from ..runtime.arrays import Floats
from ..task.problem import Problem
from .candidates import Terms
from .doubts import something_left
from .finalist import Finalist, entry_of
from .regression import Regression
from .rows import NUMBER_PRICE, Rows
from .selection import finalists
from .verdict import adequacy, by_tidy_term

_FALSE_ALARMS = 1e-3  # over all the terms
_SEARCHED_RUNS, _PER_RUN = 3, 2  # these bound the time


def run_by_run(problem: Problem, found: Answer) -> Answer | None:
    """An answer with coefficients for each run, if one set of them cannot serve all."""
    space, config, equation = problem.space, problem.config, found.best.equation
    if not (space and space.runs[1:]) or found.verdict == "unchecked":
        return None
    alone = {at: space.alone(at) for at in range(len(space.runs))}
    runs = {at: Rows(each) for at, each in alone.items() if each.target().any()}
    if len(runs) < 2:
        return None
    sums = [] if equation.curves else [_terms_of(found.best)]
    is_stated = config.template or any(
        has_unknowns(t, space.variables) for t in config.required_terms
    )
    if found.verdict in ("none", "approximate") and not is_stated:
        sums += _proposed(problem, found, list(runs.values()))
    fitted = (
        [_fitted(rows, problem.lhs, terms) for rows in runs.values()]
        for terms in dict.fromkeys(sums)
    )
    complete = [list(filter(None, fits)) for fits in fitted if all(fits)]
    if not complete:
        return None
    fits = min(complete, key=partial(_score, frames=[each.rows for each in complete[0]]))
    errors = np.array([each.cautious_errors() for each in fits])
    weights = np.array([each.weights for each in fits])
    if not _differ(weights, errors).any():
        return None
    # Coefficients also differ where the terms only approximate a law that all the runs share.
    is_law = [adequacy(each) == "settled" and not something_left(each) for each in fits]
    if found.verdict in ("none", "approximate") and 2 * sum(is_law) <= len(fits):
        return None
    return _answer(Rows(space), found, dict(zip(runs, fits, strict=True)), errors)


def _terms_of(entry: Entry) -> Terms:
    equation = entry.equation
    return tuple(in_order(as_one_term(part, equation.variables) for _, part in equation.parts))


def _proposed(problem: Problem, found: Answer, runs: Sequence[Rows]) -> list[Terms]:
    """The best sums for some of the runs alone, and the union of the very best."""
    pool: set[Monomial] = set()
    pool.update(*(_terms_of(each) for each in found.front if not each.equation.curves))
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


def _score(fits: Sequence[Finalist], frames: Sequence[Rows]) -> float:
    """The criterion, with the terms paid for once, and a number for each in every further run."""
    rows, terms = fits[0].rows, fits[0].terms
    saved = rows.price(terms) - NUMBER_PRICE * len(terms)
    return sum(f.score(r) for f, r in zip(fits, frames, strict=True)) - saved * (len(fits) - 1)


def _differ(weights: Floats, errors: Floats) -> np.ndarray:
    """For each term of (runs, terms) weights: Cochran's test, with Bonferroni's correction."""
    mean = np.average(weights, 0, errors**-2)
    limit = scipy.special.chdtri(len(weights) - 1, _FALSE_ALARMS / weights.shape[1])
    return np.asarray(np.sum(((weights - mean) / errors) ** 2, axis=0) > limit)


def _answer(rows: Rows, found: Answer, fits: dict[int, Finalist], errors: Floats) -> Answer:
    """With the mean of the runs' coefficients, and intervals that hold all of theirs."""
    first, weights = next(iter(fits.values())), np.array([each.weights for each in fits.values()])
    mean = weights.mean(axis=0)
    equation = rows.equation(first.lhs, first.terms, mean)
    entry = entry_of(rows.space, equation, mean @ rows.space.vectors(rows.measured(first.terms)))
    reach = np.max(np.abs(weights - mean) / HALF_INTERVAL + errors, axis=0)
    notes = [RUNS_DIFFER]
    for (at, fit), own in zip(fits.items(), errors, strict=True):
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
