"""Any runs as lists of measured values, whether they came on a grid or not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..errors import DiscoverError
from ..runtime.arrays import Floats, Ints
from ..task.pde.dataset import PDEDataset
from ..task.pde.finite_diff import SCHEMES
from ..task.pde.noise import field_spread
from ..task.pde.scattered import ScatteredDataset

FEWEST_ON_A_GRID = SCHEMES["sixth-order"].fewest_points
FEWEST_PIXELS = 32  # a shorter axis has probes, or few frames
MOST_VALUES = 30_000  # of a field, over all runs; more are thinned
_FEWEST_VALUES, _FEWEST_PLACES = 20, 3  # of a field in all; along each axis of a run


@dataclass(frozen=True, eq=False)
class Measured:
    """One field's values. Every array has an entry for each, along its last axis."""

    runs: Ints
    points: Floats  # (axes, values), time last
    values: Floats
    bars: Floats  # the user's error bars, or else ones

    def __getitem__(self, kept: NDArray[np.bool_]) -> Self:
        return type(self)(self.runs[kept], self.points[:, kept], self.values[kept], self.bars[kept])

    @cached_property
    def predecessors(self) -> Ints:
        """(axes, values): the value before each on its line along an axis, or -1."""
        found = np.full(self.points.shape, -1)
        for axis, own in enumerate(self.points):
            lines = np.vstack([np.delete(self.points, axis, 0), self.runs])
            order = np.lexsort([own, *lines])
            follows = ~np.diff(lines[:, order]).any(axis=0) & (np.diff(own[order]) > 0)
            found[axis, order[1:][follows]] = order[:-1][follows]
        return found


class Measurements:
    """A field that is constant in each run is `given`. The others have trajectories."""

    def __init__(self, runs: Sequence[PDEDataset], lhs: str) -> None:
        self.runs, self.variables = runs, runs[0].variables
        self.field, _, self.time_order = runs[0].parse_left_side(lhs)
        self.fields: dict[str, Measured] = {}
        self.given: dict[str, Floats] = {}  # by run
        for name in self.variables.fields:
            if len({name in run.errors for run in runs}) > 1:
                raise DiscoverError(f"give the errors of {name!r} in every run, or in none")
            parts = [_values(run, name, MOST_VALUES // len(runs)) for run in runs]
            if not all(each.size for each in parts):
                raise DiscoverError(f"field {name!r} has no values")
            if name != self.field and not any(field_spread(each[-2]) for each in parts):
                self.given[name] = np.array([each[-2, 0] for each in parts])
                continue
            numbers = np.repeat(range(len(runs)), [each.shape[1] for each in parts])
            *points, values, bars = np.hstack(parts)
            self.fields[name] = Measured(numbers, np.array(points), values, bars)
        # By run and axis: where the left side's field was measured.
        own = self.fields[self.field]
        self.places = [list(map(np.unique, own[own.runs == at].points)) for at in range(len(runs))]
        self._check(own)
        for name, each in self.fields.items():
            ends = np.array([[(p[0], p[-1]) for p in places] for places in self.places])[
                each.runs
            ].T
            self.fields[name] = each[((ends[0] <= each.points) & (each.points <= ends[1])).all(0)]

    @cached_property
    def short_axes(self) -> list[str]:
        """Those with too few frames or probes for a grid."""
        counts = (max(map(len, along)) for along in zip(*self.places, strict=True))
        return [a for a, n in zip(self.variables.axes, counts, strict=True) if n < FEWEST_ON_A_GRID]

    @cached_property
    def pixels(self) -> tuple[float, ...]:
        """The largest step along each space axis; zeros unless every run has whole images."""
        steps = [list(map(np.diff, own[:-1])) for own in self.places]
        are_images = not any(isinstance(run, ScatteredDataset) for run in self.runs) and all(
            len(each) >= FEWEST_PIXELS and each.max() < 2 * each.min()
            for own in steps
            for each in own
        )
        return tuple(are_images * max(map(max, along)) for along in zip(*steps, strict=True))

    def _check(self, own: Measured) -> None:
        for places in self.places:
            for axis, values in zip(self.variables.axes, places, strict=True):
                if len(values) < _FEWEST_PLACES:
                    raise DiscoverError(f"axis {axis!r} has {len(values)} points; {self._smallest}")
        if not field_spread(own.values):
            raise DiscoverError(f"{self.field!r} is constant, so there is no equation to find")
        if len(own.values) < _FEWEST_VALUES:
            raise DiscoverError(f"{self.field!r} has {len(own.values)} values; {self._smallest}")

    @property
    def _smallest(self) -> str:
        return f"a fit needs at least {_FEWEST_PLACES} on every axis, and {_FEWEST_VALUES} in all"

    @property
    def n_values(self) -> int:
        """Of the left side's field, before any thinning."""
        return sum(int(np.isfinite(run.fields[self.field]).sum()) for run in self.runs)


def _values(run: PDEDataset, name: str, most: int) -> Floats:
    """(axes + 2, values): the coordinates, the field and its error bars."""
    values = run.inputs[name]
    bars, coords = run.errors.get(name, np.broadcast_to(1.0, values.shape)), dict(run.coords)
    if isinstance(run, ScatteredDataset):
        known = np.flatnonzero(~np.isnan(values))
        kept = np.sort(np.random.default_rng(0).permutation(known)[:most])
        axes = (coords[axis] for axis in run.variables.axes)
        return np.array([each[kept] for each in (*axes, values, bars)])
    steps = np.ones(values.ndim, int)
    while math.prod(sizes := -(-np.array(values.shape) // steps)) > most:
        steps[sizes.argmax()] += 1
    parts = tuple(slice(None, None, step) for step in steps.tolist())
    mesh = np.meshgrid(
        *(each[part] for each, part in zip(coords.values(), parts, strict=True)), indexing="ij"
    )
    coords = dict(zip(coords, mesh, strict=True))
    table = np.array([*(coords[axis] for axis in run.variables.axes), values[parts], bars[parts]])
    return np.asarray(table[:, ~np.isnan(values[parts])])
