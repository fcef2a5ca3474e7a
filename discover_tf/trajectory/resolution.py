"""How fine the splines must be, and what the noise is, as far as that shows with no law."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..runtime.arrays import Floats
from .measurements import Measurements
from .mesh import Mesh
from .noise import Noise, estimated, white
from .smoother import Smoother

Smoothers = dict[str, Smoother]

# By the number of axes: the intervals to start from, in space and then in time.
_COARSEST = {1: (24,), 2: (24, 6), 3: (7, 7, 3)}
_GROWTH = 1.5
_MOST_WORK = {1: 6e8, 2: 6e8, 3: 3e9}  # multiplications in a step
_MOST_INTERVALS = 2000
_FIRST_NOISE, _FIRST_STIFFNESS = 0.1, -9.0
_WORTHWHILE = 10.0  # the least gain of finer splines, in -2 ln likelihood


def smoothed(data: Measurements, share: float | None) -> Smoothers:
    """With the likeliest splines. `share` is the noise over a field's spread, if it is known."""
    n_axes = len(data.variables.axes)
    mesh, stiffness = Mesh(data.places, _COARSEST[n_axes]), np.full(n_axes, _FIRST_STIFFNESS)
    found = {
        name: Smoother(mesh, each, white(each, _FIRST_NOISE * each.values.std()), stiffness)
        for name, each in data.fields.items()
    }
    while True:
        # What coarse splines miss is smooth along every axis, and is not to pass for noise.
        found = {
            name: _with_own_noise(each, share, min(n_axes - 1, 1)) for name, each in found.items()
        }
        before, deviance = mesh, _tuned(found)
        for axis in range(n_axes):
            # With no law, nothing shows between two places of measurement.
            most = max(len(each[axis]) for each in data.places)
            for finer in refinements(data, mesh, axis, most):
                other = remeshed(found, finer)
                if (trial := _tuned(other)) > deviance - _WORTHWHILE:
                    break
                found, mesh, deviance = other, finer, trial
        if mesh is before:
            return {name: _with_own_noise(each, share, None) for name, each in found.items()}


def is_affordable(n_axes: int, n_fields: int, n_runs: int) -> bool:
    """Whether a step on the coarsest splines takes under a few seconds."""
    if n_axes not in _COARSEST:
        return False
    work = Mesh([[np.array([0.0, 1.0])] * n_axes], _COARSEST[n_axes]).work
    return work * n_fields**3 * n_runs < 5 * max(_MOST_WORK.values())


def refinements(data: Measurements, mesh: Mesh, axis: int, most: float) -> Iterator[Mesh]:
    """Ever finer along one axis, as far as the work stays bounded."""
    intervals = list(mesh.intervals)
    while intervals[axis] < min(most, _MOST_INTERVALS):
        intervals[axis] = round(_GROWTH * intervals[axis])
        finer = Mesh(data.places, intervals)
        if finer.work * len(data.fields) ** 3 > _MOST_WORK[len(intervals)]:
            return
        yield finer


def remeshed(
    smoothers: Smoothers, mesh: Mesh, noises: Mapping[str, Noise] | None = None
) -> Smoothers:
    return {
        name: Smoother(mesh, each.measured, noises[name] if noises else each.noise, each.stiffness)
        for name, each in smoothers.items()
    }


def noise_of(
    smoother: Smoother, fitted: Floats, freedom: float, share: float | None, most_axes: int | None
) -> Noise:
    size = share * smoother.spread if share is not None else None
    return estimated(smoother.measured, smoother.values(fitted), freedom, size, most_axes)


def _tuned(smoothers: Smoothers) -> float:
    return sum(each.tune() for each in smoothers.values())


def _with_own_noise(smoother: Smoother, share: float | None, most_axes: int | None) -> Smoother:
    """The noise and the stiffness depend on each other."""
    for _ in range(4):
        smoother.tune()
        before, noise = smoother.noise, noise_of(smoother, *smoother.solved(), share, most_axes)
        if noise.is_like(before):
            break
        smoother = Smoother(smoother.mesh, smoother.measured, noise, smoother.stiffness)
    return smoother
