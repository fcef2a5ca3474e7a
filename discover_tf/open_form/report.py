"""From a fitted law to an equation, with an uncertainty for each of its numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from ..answer.finalist import entry_of
from ..equation import Equation
from ..functions import Op
from ..functions.curve import Curve
from ..program import Program
from ..result.records import Entry, InnerNumber
from ..runtime.arrays import Floats
from .evidence import Evidence
from .law import Law, Series
from .refine import Fitted, covariance

_NUDGE = 1e-6


def can_be_shown(law: Law) -> bool:
    """A curve is a function of one symbol."""
    return all([bool(each.name) for each in slot.arguments] == [True] for slot, _ in law.series)


def equation_of(evidence: Evidence, lhs: str, fitted: Fitted) -> Equation:
    law, variables = fitted.law, evidence.space.variables
    terms = list(map(Program, fitted.terms))
    parts, curves = list(zip(fitted.weights.tolist(), terms, strict=False)), list[Curve]()
    errors, first = covariance(evidence, fitted), len(terms)
    for series in law.series:
        (argument,), own = series.slot.arguments, slice(first, first + series.degrees)
        name = next(
            n
            for n in _names(series)
            if n not in replace(variables, curves=tuple(curves)).known_tokens
        )
        band = tuple(map(tuple, errors[own, own].tolist()))
        curves.append(
            Curve(name, argument.name, argument.basis, tuple(fitted.weights[own].tolist()), band)
        )
        first += series.degrees
    variables = replace(variables, curves=tuple(curves))
    for (slot, _), curve in zip(law.series, curves, strict=True):
        parts.append(
            (1.0, Program(slot.around((variables.token(curve.name), *slot.arguments[0].tokens))))
        )
    return Equation(lhs, tuple(parts), variables, is_factored=True)


def _names(series: Series) -> Iterator[str]:
    yield from series.slot.names
    yield from "fgh"
    yield from (f"f{n}" for n in count(1))


def entry(evidence: Evidence, lhs: str, fitted: Fitted) -> Entry:
    law, space = fitted.law, evidence.space
    terms = list(map(Program, fitted.terms))
    vectors = np.vstack([space.vectors(terms), *map(evidence.series_vectors, law.series)])
    return entry_of(space, equation_of(evidence, lhs, fitted), fitted.weights @ vectors)


def term_errors(evidence: Evidence, lhs: str, fitted: Fitted, errors: Floats) -> tuple[float, ...]:
    """Of each tidy term's coefficient, to first order, given the covariance of the weights and
    numbers. A curve's terms have its band instead."""
    law, n_weights = fitted.law, len(fitted.weights)
    point = np.append(fitted.weights, law.numbers)

    def coefficients(values: Floats) -> Floats:
        moved = law._replace(numbers=tuple(values[n_weights:].tolist()))
        equation = equation_of(
            evidence, lhs, fitted._replace(law=moved, weights=values[:n_weights])
        )
        return np.array(list(equation.terms.values()))

    centre = coefficients(point)
    slopes = np.zeros((len(point), len(centre)))
    for at in (*range(len(law.terms)), *range(n_weights, len(point))):
        step = _NUDGE * (abs(point[at]) or 1)
        moved = coefficients(point + step * (np.arange(len(point)) == at))
        if len(moved) == len(centre):
            slopes[at] = (moved - centre) / step
    return tuple(np.sqrt(np.abs(np.einsum("it,ij,jt->t", slopes, errors, slopes))).tolist())


def inner_numbers(
    free: Fitted,
    errors: Floats,
    final: Fitted,
    snapped: Mapping[int, float],
    names: Sequence[str] = (),
) -> tuple[InnerNumber, ...]:
    """`final` is `free` with the `snapped` values written in. `names` are of the first numbers."""
    values, found = iter(final.law.numbers), []
    for number, error in enumerate(errors.tolist()):
        value = snapped[number] if number in snapped else next(values)
        name = names[number] if number < len(names) else ""
        for part, term in enumerate(free.law.terms):
            if places := tuple(
                at for at, t in enumerate(term) if t.op == Op.CONST and t.index == number
            ):
                found.append(InnerNumber(part, places, value, error, number in snapped, name))
    return tuple(found)
