"""Adaptive steps of an explicit Runge-Kutta method, or of a linearly implicit (Rosenbrock) one."""

import math
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats
from ..jit import REORDERED_SUMS, helper, kernel, plain
from .banded import factorise, solve
from .machine import Machine, assemble, rate, run, times_mass
from .methods import EXPLICIT, Method

# The usual control of the step: aim a little below the tolerance, and change by bounded factors.
_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.9, 0.2, 6.0
_SHORTEST = 1e-15  # as a share of the time, a step that rounding swallows
_NUDGE = 1e-6  # as a share of the step, for the difference quotient df/dt
_MOST_NEGATIVE_PIVOTS = 4

_STAGES = len(EXPLICIT.b)
_RATE, _DRIFT, _TRIAL, _SPARE, SCRATCH_ROWS = range(_STAGES, _STAGES + 5)


class Stepper(NamedTuple):
    """A step's error is measured in `atol + rtol * |state|`."""

    state: Floats  # (unknowns), updated in place
    atol: Floats
    rtol: float
    limits: Floats  # stepping ends when an unknown passes its own
    states: Floats  # (times, unknowns): the state at the machine's first times, once passed
    scratch: Floats  # (SCRATCH_ROWS, unknowns): the stages, and then the rows named above
    band: Floats  # (unknowns, band) for an implicit method


@helper(_nrt=False, fastmath=REORDERED_SUMS)
def _add_stages(start: Floats, h: float, weights: Floats, k: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = start[i]
    for stage in range(len(weights)):
        weight, values = h * weights[stage], k[stage]
        for i in range(len(out) if weight != 0 else 0):
            out[i] += weight * values[i]


@helper(_nrt=False)
def _try_step(m: Machine, method: Method, s: Stepper, t: float, h: float) -> float:
    """Leaves the new state in the trial row, and gives its error over the tolerance."""
    k, trial, spare, drift = s.scratch, s.scratch[_TRIAL], s.scratch[_SPARE], s.scratch[_DRIFT]
    start = s.scratch[_RATE]
    if method.gamma:
        nudged = t + h * _NUDGE + t * _SHORTEST
        rate(m, nudged, s.state, drift)
        for i in range(len(drift)):
            drift[i] = (drift[i] - start[i]) * (h / (nudged - t))
        assemble(m, m.links, 1 / method.gamma, h, s.band)
        # Negative pivots count modes that grow within the step, which the method would damp and so
        # hide. A few come from the narrow stencils at the edges, where nothing grows.
        if factorise(s.band) > _MOST_NEGATIVE_PIVOTS:
            return math.inf
    for stage in range(len(method.b)):
        out = k[stage]
        if stage:
            _add_stages(s.state, h, method.a[stage], k, trial)
            rate(m, t + method.nodes[stage] * h, trial, out)
        else:
            _add_stages(start, h, method.a[stage], k, out)  # a copy
        if method.gamma:
            _add_stages(out, 1.0, method.c[stage], k, spare)
            for i in range(len(spare)):
                spare[i] += method.d[stage] * drift[i]
            times_mass(m, spare, out)
            solve(s.band, out)
    _add_stages(s.state, h, method.b, k, trial)
    _add_stages(trial, h, method.error, k, spare)
    total = 0.0
    for i in range(len(trial)):
        ratio = (spare[i] - trial[i]) / (s.atol[i] + s.rtol * abs(s.state[i]))
        total += ratio * ratio
    return math.sqrt(total / len(trial))


@helper(_nrt=False)
def _interpolate(method: Method, s: Stepper, h: float, share: float, out: Floats) -> None:
    _add_stages(s.state, h * share, method.b, s.scratch, out)
    factor = h * (1 - share)
    for power in range(len(method.bulge)):
        factor *= share
        _add_stages(out, factor, method.bulge[power], s.scratch, out)


@kernel(_nrt=False)
def advance(
    m: Machine, method: Method, s: Stepper, t: float, h: float, done: int, most_steps: int
) -> tuple[float, float, int, int]:
    """Try up to `most_steps` steps from time `t`, by which `done` states were written.

    Gives the new `t`, `h` and `done`, and the number of tries; h is 0 if no step can follow.
    Without a step, it leaves the slopes at the state in the machine's registers.
    """
    state, trial, start = s.state, s.scratch[_TRIAL], s.scratch[_RATE]
    end, tries, most_factor = m.times[len(s.states) - 1], plain(0), _MOST_FACTOR
    rate(m, t, state, start)
    run(m, m.slope_code, t)
    while tries < most_steps and t < end and h > 0:
        tries += 1
        reached = t + h if t + h < end else end
        h = reached - t
        error = _try_step(m, method, s, t, h)
        factor = _SAFETY * math.pow(error, -method.exponent)
        factor = most_factor if factor > most_factor else factor
        if error <= 1:
            while done < len(s.states) and m.times[done] <= reached:
                _interpolate(method, s, h, (m.times[done] - t) / h, s.states[done])
                done += 1
            t, last = reached, s.scratch[_STAGES - 1]
            for i in range(len(state)):
                state[i], start[i] = trial[i], last[i]
                if abs(state[i]) > s.limits[i]:
                    h = 0.0
            if method.gamma:
                rate(m, t, state, start)
                run(m, m.slope_code, t)
        most_factor = _MOST_FACTOR if error <= 1 else 1.0
        h *= factor if factor > _LEAST_FACTOR else _LEAST_FACTOR  # also if it is NaN
        if h < _SHORTEST * (t + m.times[1]):
            h = 0.0
    return t, h, done, tries


def compile_kernel() -> None:
    """Call `advance` with no work, but with the types that a simulation gives it."""
    ints = [np.zeros((1,) * rank, np.int64) for rank in range(3)]
    floats = [np.zeros((1,) * rank) for rank in range(4)]
    no_code, rows = ints[2][:0], np.zeros((1, 1), np.uint32)
    machine = Machine(
        *(no_code, no_code, floats[1], ints[1], ints[2], ints[2], ints[1], floats[3]),
        *(rows, rows[0], floats[1], floats[1], floats[3], ints[1], floats[2]),
    )
    scratch = np.zeros((SCRATCH_ROWS, 1))
    stepper = Stepper(floats[1], floats[1], 0.0, floats[1], floats[2], scratch, floats[2])
    advance(machine, EXPLICIT, stepper, 0.0, 0.0, 1, 0)
