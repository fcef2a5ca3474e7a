"""Stepping through time with SciPy, with a bound on the work."""

import time
from collections.abc import Callable, Iterator
from itertools import count
from typing import Literal

import numpy as np
from scipy.integrate import RK45, OdeSolver, Radau
from threadpoolctl import threadpool_limits

from ..runtime.arrays import Floats
from .system import System

Status = Literal["complete", "blew up", "stalled", "timed out"]

_TRIAL_STEPS = 20
_MOST_EXPLICIT_STEPS = 2000
# Growth over the data's size: certainly a blow-up, and one if the solver also gives up.
_BLOWN_UP, _RUNNING_AWAY = 1e6, 10


def integrate(system: System, tolerance: float, deadline: float) -> tuple[Floats, Status, float]:
    """The (times, unknowns) states, NaN where not reached; why it ended; and at what time."""

    def rate(t: float, state: Floats) -> Floats:
        # Checked here because a single step may retry many times.
        if time.monotonic() > deadline:
            raise TimeoutError
        return system.rate(t, state)

    times = system.axes[0].values
    states = np.full((len(times), len(system.start)), np.nan)
    states[0], done, reached, growth = system.start, 1, float(times[0]), 1.0
    if not np.isfinite(system.rate(reached, system.start)).all():
        return states, "blew up", reached
    try:
        # On busy cores, BLAS threads make a sparse LU tens of times slower.
        with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
            for solver in _steps(system, rate, tolerance):
                reached, growth = float(solver.t), system.growth(solver.y)
                if not growth < _BLOWN_UP:
                    break
                passed = int(np.searchsorted(times, reached, side="right"))
                if passed > done:
                    states[done:passed] = solver.dense_output()(times[done:passed]).T
                    done = passed
    except TimeoutError:
        return states, "timed out", reached
    if done == len(times):
        return states, "complete", reached
    return states, "stalled" if growth < _RUNNING_AWAY else "blew up", reached


def _steps(
    system: System, rate: Callable[[float, Floats], Floats], tolerance: float
) -> Iterator[OdeSolver]:
    """The solver after each step: explicit, until small steps show that the system is stiff."""
    times = system.axes[0].values
    options = {"t_bound": times[-1], "rtol": tolerance}
    atol = tolerance * system.scales
    solver = RK45(rate, times[0], system.start, atol=atol, **options)
    may_switch = system.can_be_factorised
    for step in count(1):
        try:
            solver.step()
        except RuntimeError:  # a singular Jacobian, from terms that are undefined nearby
            return
        if solver.status == "failed":
            return
        yield solver
        if solver.status == "finished":
            return
        steps_left = (times[-1] - solver.t) / solver.step_size
        if may_switch and step > _TRIAL_STEPS and steps_left > _MOST_EXPLICIT_STEPS:
            # Radau, because BDF is unstable on the imaginary spectra of waves.
            # Tracking ripples below the data's noise would keep its steps tiny for nothing.
            options |= {"atol": np.maximum(atol, system.noise), "jac_sparsity": system.sparsity()}
            solver = Radau(rate, solver.t, solver.y, **options)
            may_switch = False
