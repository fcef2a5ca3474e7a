"""What a solver or an instrument may have added to the law behind the data.

Data from a scheme obeys the scheme's modified equation: the law plus terms of known shape, whose
size follows from the steps. They are random effects here, each with a normal prior.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from ..equation.monomial import (
    FIELD,
    Monomial,
    multiplied_out,
    multiply,
    product_rule,
    single,
    sum_of,
)
from ..functions import derivative_name
from ..program import Program
from ..runtime.arrays import Floats, Ints
from ..task.pde.noise.model import NoisySpace
from .regression import Residual
from .rows import Rows

# Prior standard deviations. Euler and upwind steps have 1/2, and central differences 1/12 to 1/4.
_FIRST_ORDER, _SECOND_ORDER = 0.3, 1 / 6
_BLUR = 4.0  # half the variance of a point-spread function, in squared steps

UPWIND, CENTRAL, EULER, MIDPOINT, BLUR = range(5)
# A solver is of first or second order, in space and in time. Its steps are a share of the data's,
# or too small to matter. A row has the factor of each kind of effect; all rows are equally likely.
_STEPS = product((1, 1 / 3, 1 / 9, 0), (1, 1 / 3, 1 / 9, 1 / 27, 1 / 81, 0), (0, 1), (0, 1))
SCHEMES = np.array([(upwind * h, h**2, euler * dt, dt**2, 1) for h, dt, upwind, euler in _STEPS])
CAUSES = {
    "a second-order solver": (0, 1, 0, 1, 0),
    "a first-order solver": (1, 1, 1, 1, 0),
    "blur": (1, 1, 1, 1, 1),
}

Sum = Sequence[tuple[Monomial, float]]


def steps(rows: Rows) -> list[float]:
    """Of the measurements along each space axis, and the time step as a share of the rows' own."""
    space = rows.space
    if space.white_rows:  # frames, if it has any, say nothing of a solver's steps in time
        return [*space.pixels, 0.0]
    own = [
        max(np.abs(np.diff(run.axes[axis].values)).max() for run in space.runs)
        for axis in range(len(space.variables.space))
    ]
    return [
        step / (space.noise.coarsening(name) if isinstance(space, NoisySpace) else 1)
        for name, step in zip(space.variables.axes, [*own, 1.0], strict=True)
    ]


def effects_of(rows: Rows, law: Sum, residual: Residual) -> tuple[Floats, Ints]:
    """(effects, rows) columns, each times its prior standard deviation; and the kind of each."""
    (*in_space, in_time), (terms, weights) = steps(rows), zip(*law, strict=True)
    pieces, blur, sizes = second_order(rows, law), _blur(rows, law), np.array(weights)[:, None]
    upwind = [
        (program, _FIRST_ORDER * in_space[axis] * speed[0][1])
        for (axis, slope), speed in _speeds(law).items()
        for program in _upwind(rows, axis, slope, speed)
    ]
    programs = [*rows.measured([*blur, *pieces]), *(program for program, _ in upwind)]
    deviations = np.array([*blur.values(), *pieces.values(), *(size for _, size in upwind)])
    in_rows = residual.regressors(rows.columns(programs))[0] * deviations[:, None]
    once, twice = (
        residual.regressors(rows.columns(rows.measured(terms), change))[0] * sizes
        for change in (_differenced, _twice_differenced)
    )
    if not in_space:  # with no operators to split, a step treats all terms alike
        once, twice = once.sum(axis=0, keepdims=True), twice.sum(axis=0, keepdims=True)
    columns = [
        in_rows[len(blur) :],
        once * _FIRST_ORDER * in_time,
        twice * _SECOND_ORDER * in_time**2,
        in_rows[: len(blur)].sum(axis=0),
    ]
    counts = [len(pieces), len(upwind), len(once), len(twice), 1]
    return np.vstack(columns), np.repeat([CENTRAL, UPWIND, EULER, MIDPOINT, BLUR], counts)


def second_order(rows: Rows, law: Sum) -> dict[Monomial, float]:
    """The terms that central differences add, with the standard deviation of each coefficient."""
    found: dict[Monomial, float] = defaultdict(float)
    for term, weight in _multiplied_out(law):
        for axis, step in enumerate(steps(rows)[:-1]):
            if any(atom.orders[axis] for atom, _ in term if atom.orders):
                for piece in sorted(_twice(term, axis)):
                    found[piece] += _SECOND_ORDER * _degree(term) * abs(weight) * step**2
    return found


def _speeds(law: Sum) -> Mapping[tuple[int, Monomial], Sum]:
    """The advection terms g u_x, as the sum g for each axis and u_x."""
    found = defaultdict(list)
    for term, weight in _multiplied_out(law):
        match [(atom, power) for atom, power in term if any(atom.orders)]:
            case [(atom, 1)] if sum(atom.orders) == sum(atom.orders[:-1]) == 1:
                rest = multiply(term, single(atom), -1)
                found[atom.orders.index(1), single(atom)].append((rest, weight))
    return found


def numerical_diffusion(rows: Rows, law: Sum) -> dict[Monomial, float]:
    """At a constant speed c, first-order schemes add plain diffusion, of up to about c h / 2."""
    return {
        next(iter(product_rule(slope, axis))): abs(speed[0][1]) * steps(rows)[axis] / 2
        for (axis, slope), speed in _speeds(law).items()
        if [rest for rest, _ in speed] == [()]
    }


def diffusions(law: Sum) -> dict[Monomial, int]:
    """u_xx and its axis, for each u_x that is advected. A scheme may have added these."""
    return {next(iter(product_rule(slope, axis))): axis for axis, slope in _speeds(law)}


def hidden_diffusion(
    rows: Rows, law: Sum, coarsest: float, euler: float | None
) -> dict[Monomial, float]:
    """How much of each diffusion may be numerical, as nothing tells that from the true one.

    `coarsest` is the largest upwind step that the data allows, over its own. `euler` is the mean
    effect of that kind, or None if the data shows no solver.
    """
    (*in_space, in_time), times = steps(rows), rows.space.runs[0].axes[-1].values
    upwind, weights = numerical_diffusion(rows, law), dict(law)
    found = {term: coarsest * size for term, size in upwind.items()}
    if euler is not None:
        # Lax-Friedrichs adds h^2 / 2 dt. At a constant speed dt cannot be seen; it is then taken
        # to give a Courant number of 0.4 or more.
        dt = -2 * euler * _FIRST_ORDER * in_time * np.abs(np.diff(times)).mean()
        for term, axis in diffusions(law).items():
            weight = weights.get(term, 0)
            ratio = 2 * dt * weight / in_space[axis] ** 2
            if 1 / 2 < ratio < 2 or 0.4 * weight < upwind.get(term, 0):
                found[term] = max(found.get(term, 0), weight)
    return found


def _blur(rows: Rows, law: Sum) -> dict[Monomial, float]:
    """Blurring f(a, b) differs from f of the blurred a and b by a multiple of sum f_ab a_x b_x."""
    total: dict[Monomial, float] = defaultdict(float)
    for term, weight in (each for each in _multiplied_out(law) if _degree(each[0]) > 1):
        for axis, step in enumerate(steps(rows)[:-1]):
            pieces = _twice(term, axis)
            for atom, power in (each for each in term if each[0].kind == FIELD):
                rest = multiply(term, single(atom), -1)
                pieces[multiply(rest, single(atom.differentiated(axis, 2)))] -= power
            for piece in filter(pieces.get, pieces):
                total[piece] += _BLUR * weight * pieces[piece] * step**2
    return total


def _upwind(rows: Rows, axis: int, slope: Monomial, speed: Sum) -> list[Program]:
    """|g| u_xx, and its conservative form (|g| u_x)_x, with 1 for the first weight in g."""
    variables, (rests, weights) = rows.space.variables, zip(*speed, strict=True)
    parts = zip(np.divide(weights, weights[0] or 1).tolist(), rows.programs(rests), strict=True)
    size = sum_of(Program.of(variables, ["mul", repr(w), *part.names]) for w, part in parts).names
    first, second = rows.programs([slope, *product_rule(slope, axis)])
    along = derivative_name(1, variables.axes[axis])
    forms = ["mul", "abs", *size, *second.names], [along, "mul", "abs", *size, *first.names]
    return [Program.of(variables, names) for names in forms]


def _degree(term: Monomial) -> int:
    return sum(abs(power) for atom, power in term if atom.kind == FIELD)


def _multiplied_out(law: Sum) -> Sum:
    return [(part, n * w) for term, w in law for part, n in multiplied_out(term).items()]


def _twice(term: Monomial, axis: int) -> Counter[Monomial]:
    found: Counter[Monomial] = Counter()
    for once, factor in product_rule(term, axis).items():
        found.update({piece: factor * n for piece, n in product_rule(once, axis).items()})
    return found


def _differenced(windows: Floats, _: Floats) -> Floats:
    """Windows that average the difference in time of what the given ones average."""
    return -np.asarray(np.gradient(windows, axis=-1))


def _twice_differenced(windows: Floats, times: Floats) -> Floats:
    return _differenced(_differenced(windows, times), times)
