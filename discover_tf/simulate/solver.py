"""Driving the stepping kernel: the choice of method, and the bounds on time and work."""

import math
import time
from typing import Literal, NamedTuple

import numpy as np

from ..execute.ode.machine import SOLVE
from ..execute.ode.methods import EXPLICIT, IMPLICIT
from ..execute.ode.stepping import SCRATCH_ROWS, Stepper, advance
from ..runtime.arrays import Floats
from .system import MOST_BAND_ENTRIES, System, peak

Status = Literal["complete", "blew up", "stalled", "timed out"]

# Growth over the data's size: certainly a blow-up, and one if the solver also gives up.
_BLOWN_UP, RUNNING_AWAY = 1e6, 10
_TRIAL_STEPS = 8  # enough for the explicit step to settle at its limit of stability
# Work is counted in operations on one number, which take about a nanosecond each.
_WORK_PER_CALL = 2e7  # between looks at the clock, and chances for Ctrl-C
_MOST_STEP_WORK = 2e9  # a step cannot be interrupted


class Tolerance(NamedTuple):
    relative: float
    absolute: Floats  # by unknown
    # For implicit steps, which would be tiny for nothing if they tracked the start's noise.
    absolute_if_stiff: Floats
    growth: float = _BLOWN_UP  # at which stepping ends


class Solution(NamedTuple):
    states: Floats  # (times, unknowns), NaN where not reached
    n_reached: int
    status: Status  # "timed out" also when the work ran out
    elapsed: float  # in the data's time
    work: float


def integrate(
    system: System,
    n_times: int,
    tolerance: Tolerance,
    deadline: float = math.inf,
    most_work: float = math.inf,
) -> Solution:
    """Through the first `n_times` of the system's times: explicit, until that proves stiff."""
    sizes = {
        name: max(system.size(name), peak(system.run.fields[name])) for name in system.law.fields
    }
    peaks = system.by_unknown([math.inf if k else sizes[name] for name, k in system.law.blocks])
    limits = tolerance.growth * peaks
    stepper = _stepper(system, n_times, tolerance.absolute, tolerance.relative, limits)
    spacing = float(system.times[n_times - 1]) / (n_times - 1)
    method, (cost, implicit_cost, width) = EXPLICIT, _costs(system)
    t, h, done, work, burst = 0.0, spacing, 1, 0.0, _TRIAL_STEPS
    while h and done < n_times:
        steps = int(min(burst, max(_WORK_PER_CALL / cost, 1), (most_work - work) / cost))
        if steps < 1 or time.monotonic() > deadline:
            return Solution(stepper.states, done, "timed out", t, work)
        t, h, done, tries = advance(system.machine, method, stepper, t, h, done, steps)
        work, burst = work + tries * cost, burst + tries
        # The data's slices resolve the solution, so implicit steps can be about as long.
        is_stiff = work >= _TRIAL_STEPS * cost and h * implicit_cost < spacing * cost
        if method is EXPLICIT and is_stiff and (np.abs(stepper.state) <= limits).all():
            band = np.empty((len(peaks), width))
            stepper = stepper._replace(atol=tolerance.absolute_if_stiff, band=band)
            method, cost, h = IMPLICIT, implicit_cost, spacing
    growth = float((np.abs(stepper.state) / peaks).max())
    status: Status = "complete"
    if done < n_times or growth > tolerance.growth:
        # No step at all can be taken where the equation is undefined at the start.
        status = "stalled" if t and growth < RUNNING_AWAY else "blew up"
    return Solution(stepper.states, done, status, t, work)


def starting_slopes(system: System) -> Floats:
    """(links, free points): the slope of each of the law's links at the start."""
    stepper = _stepper(system, 1, system.start, 0.0, system.start)
    advance(system.machine, EXPLICIT, stepper, 0.0, 0.0, 1, 0)
    return system.machine.registers[system.law.links[:, 3], : len(system.space.free)]


def _stepper(system: System, n_times: int, atol: Floats, rtol: float, limits: Floats) -> Stepper:
    states = np.full((n_times, len(system.start)), np.nan)
    states[0] = system.start
    scratch = np.zeros((SCRATCH_ROWS, len(system.start)))
    return Stepper(
        system.start.copy(), atol, float(rtol), limits, states, scratch, np.empty((0, 0))
    )


def _costs(system: System) -> tuple[float, float, int]:
    """The work of an explicit step and of an implicit one, and the width of the latter's band."""
    law, space, unknowns = system.law, system.space, len(system.start)
    stages, points = len(IMPLICIT.b), len(space.free)
    # Pointwise loops vectorise, and so cost less than the sparse products.
    rate = len(space.weights) + points * len(law.code) / 2 + stages * unknowns / 2
    for is_constant in law.code[law.code[:, 0] == SOLVE, 3]:
        rate += _band_work(points, space.reach, 1, factorised=not is_constant)
    reach = (space.reach + 1) * len(law.blocks) - 1
    implicit = (stages + 2) * rate + _band_work(unknowns, reach, stages, factorised=True)
    fits = implicit < _MOST_STEP_WORK and unknowns * (2 * reach + 1) < MOST_BAND_ENTRIES
    return stages * rate, implicit if fits else math.inf, 2 * reach + 1


def _band_work(rows: int, reach: int, n_solves: int, factorised: bool) -> float:
    """Each loop over a row of the band costs about four operations to begin."""
    return rows * (reach + 4) * (2 * n_solves + factorised * (reach / 2 + 4))
