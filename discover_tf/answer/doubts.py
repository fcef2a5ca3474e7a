"""Reasons to doubt an equation that fits. Each test gives a sentence for the user, or nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np
import scipy
import sympy

from ..aggregate.conservation import arguments_of
from ..aggregate.origins import extents
from ..equation import Equation
from ..equation.monomial import COORDINATE, Atom, Monomial, field_atom, multiply, single, slope_term
from ..equation.template import Tokens
from ..functions import OPERATORS, ROWS, Op, Token, number_token
from ..program import Program
from ..result.records import HALF_INTERVAL
from ..runtime.arrays import Floats
from ..simulate.forecast import check_forecasts
from ..simulate.posedness import is_boundary_value_problem, is_well_posed
from ..stridge import solve_precisely
from ..task.pde.dataset import PDEDataset
from ..task.pde.spaces import Observed
from ..task.pde.terms import TermSpace
from .finalist import Finalist
from .rows import MARGIN, NUMBER_PRICE, Rows

_DEGREE = 6  # of a flexible term
_FALSE_ALARMS = 0.01  # over all the flexible terms
_STEP = 1e-6
_BLOCKS = 20
SNAPPING_REACH = 0.25  # a wider interval would hold a whole number by chance
_DRIFT = 0.1  # share of the field's change that a forecast may miss, beyond three spreads
ILL_POSED = "The equation is ill-posed: the shorter a ripple, the faster it would grow."
MEAN_FIELD = "What varies with {clock} follows the mean of {field}, so the law may depend on that."


def something_left(best: Finalist) -> str:
    """A score test of flexible terms on the remainder, with Bonferroni's correction.

    Each is 1, u_x or u_xx times a polynomial in a field, a slope or a coordinate. An ODE has
    its fields in place of u_xx.
    """
    space, variables = best.rows.space, best.rows.space.variables
    fields = [field_atom(variables, at) for at in range(len(variables.fields))]
    name, orders = best.equation.left_side
    own = fields[variables.fields.index(name)]
    slopes = [own.differentiated(axis) for axis in variables.slope_axes(orders[-1])]
    curvatures = [own.differentiated(axis, 2) for axis in range(len(variables.space))]
    carriers = [(), *map(single, [*slopes, *(curvatures or fields)])]
    coordinates = [Atom(COORDINATE, axis) for axis in range(len(variables.axes))]
    pairs = list(product(carriers, map(single, [*fields, *slopes, *coordinates])))
    terms = [multiply(carrier, z, power) for carrier, z in pairs for power in range(_DEGREE + 1)]
    centred = best.rows.about({atom: middle for atom, (middle, _) in extents(space).items()})
    gains = best.gains(terms, centred, _DEGREE + 1)
    limit = scipy.special.chdtri(_DEGREE + 1, _FALSE_ALARMS / len(pairs))
    if gains.max() <= limit * best.tolerance:
        return ""
    term = _text(best, *pairs[gains.argmax()])
    return f"Something is left: a term {term} explains part of the residual."


def a_series(best: Finalist) -> str:
    """Under noise, a few terms in one argument can imitate any smooth function of it. They are
    no law if they cost more than such a function, given by as many numbers and one more."""
    rows, groups = best.rows.about({}), defaultdict(list)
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


def an_unknown_scale(best: Finalist) -> str:
    """exp(u) is exp(c u) with c = 1 in the user's units, which the data must bear out."""
    rows, terms, step = best.rows, best.rows.programs(best.terms), number_token(1 + _STEP)

    def scaled(token: Token, below: list[Tokens]) -> Tokens:
        inside = tuple(each for operand in below for each in operand)
        # Inside a root or a logarithm, a factor only changes coefficients.
        needs_one = token.is_function and token.op in ROWS and not ROWS[token.op].degree
        needs_one &= not token.name.startswith("log")
        has_one = any(each.op == Op.NUMBER and each.value != 1 for each in inside)
        return (token, *(OPERATORS["mul"], step) * (needs_one and not has_one), *inside)

    given = rows.programs(rows.required)
    if (moved := [t if t in given else Program(t.fold(scaled)) for t in terms]) == terms:
        return ""
    slope = slope_term(terms, moved, (best.weights / _STEP).tolist())
    freed = Finalist(rows, best.lhs, [*best.terms, slope])
    reach = HALF_INTERVAL * abs(freed.average_over_schemes()[-1, -1]) ** 0.5
    low, high = 1 + freed.weights[-1] + np.array([-reach, reach])
    note = f"A function's argument may need a factor, of anything from {low:.2g} to {high:.2g}."
    return note * bool(max(1 - low, high - 1) > SNAPPING_REACH)


def a_mean_field(equation: Equation, space: TermSpace) -> str:
    """In one run, the field's mean is a function of time, and a coefficient can imitate it."""
    clock, field = equation.variables.axes[-1], equation.left_side.field
    if space.runs[1:] or clock not in equation.symbols() or equation.is_steady:
        return ""
    run, terms = space.runs[0], [term for _, term in equation.parts]
    frozen = at_fixed_time(terms, clock, run.axes[-1].values[-2:].mean())
    varying = [each for each in frozen if each not in terms]
    (values,) = space.values([Program.of(equation.variables, [field])])
    by_time = np.ma.masked_invalid(values.reshape(-1, values.shape[-1]))
    mean = (by_time.mean(axis=0) - by_time.mean()).filled(0)
    if doubt := a_monotonic_series(equation, mean):
        return doubt
    times_mean = space.through(-1, lambda windows, _: windows * mean).vectors(varying)
    rows = Rows(space).whitened_for(equation)

    def deviance(*vectors: Floats) -> float:
        finite = np.nan_to_num(np.vstack(vectors), posinf=0, neginf=0)
        columns = np.vstack([rows.whitened(finite), rows.target])
        return float(rows.deviance(solve_precisely(columns.T)[1] * rows.signal))

    gap = deviance(space.vectors(frozen), times_mean) - deviance(space.vectors(terms))
    return MEAN_FIELD.format(clock=clock, field=field) * (gap < MARGIN)


def at_fixed_time(terms: Iterable[Program], clock: str, time: float) -> list[Program]:
    number = number_token(time)
    return [Program(tuple(number if t.name == clock else t for t in p.tokens)) for p in terms]


def a_monotonic_series(equation: Equation, series: Floats) -> str:
    """For an ODE that holds time. Means over blocks take the noise out."""
    clock, field = equation.variables.axes[-1], equation.left_side.field
    steps = np.diff([part.mean() for part in np.array_split(series, min(len(series), _BLOCKS))])
    if equation.variables.space or abs(steps.sum()) <= 0.9 * np.abs(steps).sum():
        return ""
    return f"{field} only rises or falls, so one run cannot tell {clock} from a function of it."


def an_interpolation(equation: Equation, runs: Sequence[PDEDataset]) -> str:
    """A coefficient with as many numbers as the runs have settings fits any dependence on them."""
    symbols = list(map(sympy.Symbol, runs[0].parameters))
    factors = defaultdict(list)
    for term in equation.terms if symbols else ():
        rest, factor = term.as_independent(*symbols, as_Add=False)
        factors[rest].append(factor)
    for own in factors.values():
        names = sorted({each.name for f in own for each in f.free_symbols.intersection(symbols)})
        settings = {tuple(run.parameters[name] for name in names) for run in runs}
        if names and len(settings) <= sum(1 + len(f.atoms(sympy.Float)) for f in own):
            return (
                f"The runs have too few values of {' and '.join(names)} to tell how the law "
                "depends on that; add a run at another value."
            )
    return ""


def ill_posed(equation: Equation, observed: Iterable[Observed]) -> str:
    """A steady law has no start from which a ripple could grow. Its boundary determines it only if
    it has as high an order along the left side's axis as along any other."""
    if equation.is_steady:
        highest = max((sum(each.orders) for each in equation.derivatives().values()), default=0)
        note = f"A steady law would hardly have derivatives of a higher order than {equation.lhs}."
        return note * (highest > equation.left_side.orders[-1])
    if all(is_well_posed(equation, dataset) for dataset, _ in observed):
        return ""
    return ILL_POSED


def drifting(equation: Equation, observed: Iterable[Observed]) -> str:
    for dataset, noise in observed:
        if is_boundary_value_problem(equation, dataset):
            continue
        status, error, spread, change = check_forecasts(equation, dataset, noise)
        if status == "blew up":
            return "Short forecasts by the equation blow up."
        if status == "complete" and error > 3 * spread + _DRIFT * change:
            return (
                f"Short forecasts by the equation miss {error / change:.0%} of the field's change."
            )
    return ""
