"""Reasons to doubt an equation that fits. Each test gives a sentence for the user, or nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, product

import numpy as np
import scipy
import sympy

from ..aggregate.conservation import arguments_of
from ..aggregate.origins import extents
from ..equation import Equation
from ..equation.monomial import COORDINATE, Atom, Monomial, field_atom, multiply, single
from ..simulate.forecast import check_forecasts, is_well_posed
from ..task.pde.spaces import Observed
from .finalist import Finalist
from .rows import NUMBER_PRICE

_DEGREE = 6  # of a flexible term
_FALSE_ALARMS = 0.01  # over all the flexible terms
_INDEPENDENT = 1e-7  # a smaller singular value of unit columns is rounding
_ALIKE = 0.02  # the share of one curve that another may leave, and still stand for it
_DRIFT = 0.1  # share of the field's change that a forecast may miss, beyond three spreads


def something_left(best: Finalist) -> str:
    """A score test of flexible terms on the remainder, with Bonferroni's correction.

    Each is 1, u_x or u_xx times a polynomial in a field, a slope or a coordinate.
    """
    space, variables = best.rows.space, best.rows.space.variables
    fields = [field_atom(variables, at) for at in range(len(variables.fields))]
    own = fields[variables.fields.index(best.equation.left_side.field)]
    axes = range(len(variables.space))
    slopes = [own.differentiated(axis) for axis in axes]
    carriers = [(), *(single(own.differentiated(axis, n)) for n in (1, 2) for axis in axes)]
    coordinates = [Atom(COORDINATE, axis) for axis in range(len(variables.axes))]
    pairs = list(product(carriers, map(single, [*fields, *slopes, *coordinates])))
    terms = [multiply(carrier, z, power) for carrier, z in pairs for power in range(_DEGREE + 1)]
    centred = best.rows.about({atom: middle for atom, (middle, _) in extents(space).items()})
    gains = np.full(len(pairs), np.inf)
    # Misjudged noise could fake a gain with the correction for it, or without; hardly both.
    for corrects in {False, best.rows.is_noisy}:
        *_, remainder = vectors = best.unexplained(terms, centred, corrects)
        blocks = vectors[:-1].reshape(len(pairs), _DEGREE + 1, -1)
        _, sizes, directions = np.linalg.svd(blocks, full_matrices=False)
        gains = np.minimum(gains, np.sum((directions @ remainder) ** 2 * (sizes > _INDEPENDENT), 1))
    limit = scipy.special.chdtri(_DEGREE + 1, _FALSE_ALARMS / len(pairs))
    if gains.max() <= limit * best.tolerance(remainder):
        return ""
    term = _text(best, *pairs[gains.argmax()])
    return f"Something is left: a term {term} explains part of the residual."


def a_series(best: Finalist) -> str:
    """Under noise, a few terms in one argument can imitate any smooth function of it. They are
    no law if they cost more than such a function, given by as many numbers and one more."""
    rows, groups = best.rows, defaultdict(list)
    for term in best.terms if rows.is_noisy else ():
        arguments = {atom: set(arguments_of(atom, rows.space.variables)) for atom, _ in term}
        for z in set().union(*arguments.values()):
            groups[z, tuple(each for each in term if arguments[each[0]] != {z})].append(term)
    for (z, carrier), terms in groups.items():
        terms += [carrier] * (carrier in best.terms)
        flexible = rows.price([carrier]) + NUMBER_PRICE * (len(terms) + 1)
        if terms[1:] and rows.price(terms) > flexible:
            return f"Its terms may be a series for some {_text(best, carrier, single(z))}."
    return ""


def _text(best: Finalist, carrier: Monomial, argument: Monomial) -> str:
    both = best.rows.about({}).equation("", [argument, carrier], np.ones(2))
    return f"f({both.part_text(0)}) {both.part_text(1)}".removesuffix(" 1")


def a_mean_field(equation: Equation, observed: Sequence[Observed]) -> str:
    """In one run, the field's mean is a function of time, and a coefficient can imitate it."""
    (dataset, _), *others = observed
    clock, field = equation.variables.axes[-1], equation.left_side.field
    is_varying = [term.has(sympy.Symbol(clock)) for term in equation.terms]
    if others or not any(is_varying):
        return ""
    at_one = dict.fromkeys(equation.symbols(), np.ones(1)) | {clock: dataset.coords[clock]}
    varying = sum(compress(equation.evaluate_terms(at_one), is_varying))
    values = np.moveaxis(dataset.fields[field], list(dataset.coords).index(clock), 0)
    with np.errstate(all="ignore"):
        correlation = np.corrcoef(values.reshape(len(values), -1).mean(axis=1), varying)[0, 1]
    note = f"What varies with {clock} follows the mean of {field}, so the law may depend on that."
    return note * bool(1 - correlation**2 < _ALIKE**2)


def ill_posed(equation: Equation, observed: Iterable[Observed]) -> str:
    if all(is_well_posed(equation, dataset) for dataset, _ in observed):
        return ""
    return "The equation is ill-posed: the shorter a ripple, the faster it would grow."


def drifting(equation: Equation, observed: Iterable[Observed]) -> str:
    for dataset, noise in observed:
        status, error, spread, change = check_forecasts(equation, dataset, noise)
        if status == "blew up":
            return "Short forecasts by the equation blow up."
        if status == "complete" and error > 3 * spread + _DRIFT * change:
            return (
                f"Short forecasts by the equation miss {error / change:.0%} of the field's change."
            )
    return ""
