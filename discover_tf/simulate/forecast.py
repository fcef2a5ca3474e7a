"""Checking an equation by short forecasts that start from the data (multiple shooting).

Two twins of each forecast show how large an error is no fault of the equation. One has fresh noise
added to all that it takes from the data; the other has cruder stencils and interpolation.
"""

import math
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np

from ..equation import Equation
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from ..task.pde.finite_diff import CRUDER
from . import sample
from .law import Law
from .posedness import is_well_posed
from .run import Layout, Run
from .solver import RUNNING_AWAY, Solution, Tolerance, integrate
from .space import Space
from .system import System

__all__ = ["Forecasts", "check_forecasts", "is_well_posed"]

# The work of one integration, of at most nine: a fixed part, and one by the size of the data.
_WORK, _WORK_PER_POINT = 1e7, 30
_TOLERANCE = 1e-3  # of a step, as a share of the field's change over the segment
# A blow-up is the equation's own if the cruder twin shares its time this closely. One that comes
# from the grid, as at a shock, does not.
_SAME_TIME = 0.01


class Forecasts(NamedTuple):
    """Root mean squares in the field's units; NaN unless the status is "complete"."""

    status: Literal["complete", "blew up", "skipped"]
    error: float  # of forecast minus data
    spread: float  # the error that noise and the space discretisation alone would give
    change: float  # of data minus the segment's first slice, which is the persistence forecast


class _Shot(NamedTuple):
    differences: Floats  # (kinds, compared values): the error, the change, each part of the spread
    blew_up: bool
    twin_agrees: bool  # on the time of the blow-up


def check_forecasts(equation: Equation, dataset: PDEDataset, noise: PDEDataset | None) -> Forecasts:
    """`noise` is a fresh draw of the noise in `dataset`, on its grid.

    The check is "skipped" if the equation cannot be integrated, or not within the bound on work.
    """
    shots = []
    with suppress(DiscoverError), np.errstate(all="ignore"):
        shots = _Shooting(equation, dataset, noise).shots()
    if any(shot.blew_up for shot in shots) and (
        all(shot.twin_agrees for shot in shots) or not is_well_posed(equation, dataset)
    ):
        return Forecasts("blew up", math.nan, math.nan, math.nan)
    if not any(shot.differences.size for shot in shots):
        return Forecasts("skipped", math.nan, math.nan, math.nan)
    differences = np.hstack([shot.differences for shot in shots])
    error, change, *spreads = np.sqrt(np.mean(differences**2, axis=1)).tolist()
    return Forecasts("complete", error, math.hypot(*spreads), change)


class _Shooting:
    def __init__(self, equation: Equation, dataset: PDEDataset, noise: PDEDataset | None) -> None:
        self._law = law = Law([equation])
        self._field, layout = law.fields[0], Layout(dataset, law.axes)
        whole = layout.run(dataset)
        box = sample.box(whole, self._field)
        self._run = run = whole.within(box)
        self._noise = layout.run(noise).within(box) if noise else None
        held = sample.held(run, self._field, law.derivatives)
        self._space = Space(run.space, law.derivatives, held=held)
        self._cruder = Space(run.space, law.derivatives, CRUDER, held)
        self._most_work = _WORK + _WORK_PER_POINT * dataset.size

    def shots(self) -> list[_Shot]:
        found, order = [], len(self._law.blocks)
        for start in sample.starts(self._run):
            with suppress(DiscoverError):  # a missing slice
                found.append(self._shoot(*sample.segment(self._run, self._field, order, start)))
        return found

    def _shoot(self, slices: slice, n_times: int) -> _Shot:
        run = self._run.during(slices)
        systems = [System(self._law, self._space, run), System(self._law, self._cruder, run, 1)]
        noises = []
        if self._noise:
            noise = self._noise.during(slices)
            fields = {name: values + noise.fields[name] for name, values in run.fields.items()}
            systems.append(System(self._law, self._space, run._replace(fields=fields)))
            noises.append(self._at_free_points(noise))
        data = self._at_free_points(run)[:n_times]
        start = systems[0].start[:: len(self._law.blocks)]
        tolerance = _tolerance(systems[0], data - start)
        solutions = [
            integrate(each, n_times, tolerance, most_work=self._most_work) for each in systems
        ]
        n_times = min(map(_usable_times, solutions))
        forecast, *twins = (each.states[:n_times, :: len(self._law.blocks)] for each in solutions)
        data = data[:n_times]
        spreads = [*(twin - forecast for twin in twins), *(each[:n_times] for each in noises)]
        rows = np.array([forecast - data, data - start, *spreads])[:, 1:]
        own, cruder = solutions[:2]
        # An equation that is undefined at the start, as sqrt(u) may be with noise, takes no step.
        blew_up = own.status == "blew up" and own.elapsed > 0
        agrees = blew_up and math.isclose(own.elapsed, cruder.elapsed, rel_tol=_SAME_TIME)
        return _Shot(rows[:, np.isfinite(rows).all(axis=0)], blew_up, agrees)

    def _at_free_points(self, run: Run) -> Floats:
        return run.fields[self._field].reshape(len(run.times), -1)[:, self._space.free]


def _tolerance(system: System, changes: Floats) -> Tolerance:
    """By the change and not the size, so that an offset of the field does not matter."""
    known = changes[np.isfinite(changes)]
    if not known.any():
        raise DiscoverError("the field does not change")
    size, span = math.sqrt(np.mean(known**2)), system.times[len(changes) - 1]
    absolute = system.by_unknown([_TOLERANCE * size / span**k for _, k in system.law.blocks])
    return Tolerance(0.0, absolute, absolute, RUNNING_AWAY)


def _usable_times(solution: Solution) -> int:
    """Slices that are close to a failure say nothing about the equation."""
    has_failed = solution.status in ("blew up", "stalled")
    return (solution.n_reached + 1) // 2 if has_failed else solution.n_reached
