"""Fitting a template, or required terms with unknowns in them."""

from collections.abc import Callable
from itertools import filterfalse

import numpy as np

from ..aggregate import Aggregator
from ..answer import with_noise
from ..const.descent import FACTORS
from ..equation import Equation
from ..equation.template import Stated, read_stated
from ..errors import DiscoverError
from ..functions import Op
from ..program import Program
from ..result.records import Answer
from ..task.problem import Problem
from .conclusion import Conclusion, best_curve
from .evidence import DEGREES, outside, span
from .law import Law, Series, Slot, holds_numbers, with_numbers
from .laws import Laws
from .refine import Fitted
from .slots import argument_of

_STARTS, _DESCENTS = 400, 6
_POWERS = np.array([0, 1, -1, 2, -2])  # of a symbol's size, that a number's units may be


def from_stated(problem: Problem, is_stopped: Callable[[], bool]) -> Answer | None:
    """None if the config states no unknowns."""
    config, variables = problem.config, problem.task.library.variables
    if not (stated := read_stated(config.template, config.required_terms, variables)):
        return None
    assert problem.bank_space
    laws = Laws(problem, Aggregator(problem.bank_space, problem.task.library).terms, is_stopped)
    law = _law(laws, stated)
    fitted = _refined(laws, _best_start(laws, law), law)
    if laws.whiten_for(fitted):
        fitted = _refined(laws, fitted, law)
    found = [fitted]
    if law.series:
        evidence, count = laws.evidence, len(fitted.weights) - len(fitted.law.terms)
        tolerated = evidence.tolerated(fitted.residual, count)
        closed = laws.with_formulas(found, tolerated, kept=law.terms)
        found = laws.that_fit(closed, tolerated, law.series) or best_curve(laws, found)
        if not found:
            raise DiscoverError(
                "the unknown function has no formula, and only a function of one symbol "
                "can be given as a curve; state more of it"
            )
    return with_noise(Conclusion(laws, found, stated).alone(), problem.space, True)


def _law(laws: Laws, stated: Stated) -> Law:
    evidence, series, terms = laws.evidence, [], list(stated.terms)
    for name, frame, expressions in stated.functions:
        arguments = tuple(filter(None, (argument_of(evidence.space, each) for each in expressions)))
        slot = Slot(frame, arguments, (name,))
        if len(arguments) < len(expressions) or not np.isfinite(evidence.blocks([slot])[0]).all():
            raise DiscoverError(
                f"the term with {name} has a constant argument, or is not finite; "
                "a derivative of it cannot be taken near missing values"
            )
        degrees = min(DEGREES[len(arguments)], evidence.bank.n_rows // 8)
        series.append(Series(slot, max(degrees, 2)))
        terms += [] if laws.config.check_units else [slot.example]
    if not all(map(laws.admits, terms)):
        raise DiscoverError(
            f"a stated term disagrees with {' or '.join(evidence.bank.knowledge.stated)}"
        )
    for term in filterfalse(holds_numbers, stated.terms):
        if not 0 < np.linalg.norm(evidence.columns([term])) < np.inf:
            text = Equation("", ((1.0, Program(term)),), evidence.space.variables).part_text(0)
            raise DiscoverError(f"the stated term {text} is zero, not finite, or the left side")
    if len(stated.terms) + len(series) + len(laws.structures.required) > laws.config.max_terms:
        raise DiscoverError(f"more terms are stated than max_terms, {laws.config.max_terms}")
    return Law(stated.terms, (1.0,) * len(stated.numbers), tuple(series))


def _best_start(laws: Laws, law: Law) -> Fitted:
    """Descents from the best of many starts, beside the simplest plain terms if any may join."""
    evidence = laws.evidence
    law = law._replace(terms=tuple(dict.fromkeys([*laws.structures.simplest, *law.terms])))
    starts = [law]
    if varying := list(filter(holds_numbers, law.terms)):
        others = evidence.columns([term for term in law.terms if not holds_numbers(term)])
        known = span(np.vstack([others, *map(evidence.series_columns, law.series)]))
        target, trials = outside(known, evidence.target), _starts(laws, law).tolist()
        terms = [with_numbers(term, numbers) for numbers in trials for term in varying]
        residuals = np.full(len(trials), np.inf)
        with np.errstate(all="ignore"):
            for at, own in enumerate(np.split(evidence.columns(terms), len(trials))):
                if np.isfinite(np.linalg.norm(own)):
                    residuals[at] = np.linalg.norm(outside(span(outside(known, own)), target))
        starts = [law._replace(numbers=tuple(trials[at])) for at in residuals.argsort()[:_DESCENTS]]
    if not (fits := laws.fits(starts)):
        raise DiscoverError("a term with unknown numbers is not finite on this data, at any start")
    return min(fits, key=lambda each: each.residual)


def _starts(laws: Laws, law: Law) -> np.ndarray:
    """(starts, numbers): multiples of powers of the sizes of the symbols that stand near them."""
    symbols = {
        Program(term).subtree(at).tokens
        for term in filter(holds_numbers, law.terms)
        for at, token in enumerate(term)
        if token.op in (Op.FIELD, Op.COORDINATE) or token.order
    }
    plain = sorted((each for each in symbols if not holds_numbers(each)), key=str)
    bases = [found.basis for each in plain if (found := argument_of(laws.evidence.space, each))]
    sizes = [max(-each.low, each.high) / 2 for each in bases] or [1.0]
    rng, shape = np.random.default_rng(0), (_STARTS, len(law.numbers))
    return np.asarray(
        FACTORS[: shape[0], : shape[1]] * rng.choice(sizes, shape) ** rng.choice(_POWERS, shape)
    )


def _refined(laws: Laws, fitted: Fitted, stated: Law) -> Fitted:
    """With the best plain terms beside the stated ones, and the best degree for each series."""
    for _ in range(2):  # the terms are chosen for the numbers, which then move
        fitted = laws.with_best_terms(next(iter(laws.fits([fitted.law])), fitted), stated.terms)
    if stated.series:
        return laws.fits([laws.structures.with_best_degrees(fitted.law).law])[0]
    return fitted
