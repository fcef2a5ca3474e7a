"""A law on a grid, with its start, edges and inputs from the data: one system of ODEs."""

import math

import numpy as np

from ..errors import DiscoverError
from ..execute.ode.machine import Machine
from ..runtime.arrays import Floats, Ints
from ..task.pde.finite_diff import Axis, lagrange_derivative
from .interpolation import filled, spline
from .law import Law
from .run import Run
from .space import Space

MOST_BAND_ENTRIES = 1e8  # 800 MB


class System:
    def __init__(self, law: Law, space: Space, run: Run, degree: int = 3) -> None:
        """`degree` is that of the splines that interpolate the data: 3, or 1."""
        self.law, self.space, self.run, self._degree = law, space, run, degree
        self.times = run.times - run.times[0]  # time stamps would leave few digits for a step
        if not len(space.free):
            raise DiscoverError("the grid has no points inside its edges; give a larger one")
        self._edges = {name: self._in_time(name, space.held) for name in law.fields}
        self.starts = np.array([self._starting(*block) for block in law.blocks])  # whole slices
        self.start = self.starts[:, space.free].T.ravel()
        series = [*self._edges.values(), *(self._in_time(name, space.order) for name in law.inputs)]
        self.machine = self._machine(series)

    def _machine(self, series: list[Floats]) -> Machine:
        law, space = self.law, self.space
        registers = np.zeros((law.n_registers, len(space.order)))
        for axis, at in zip(self.run.space, space.places, strict=True):
            registers[law.coordinates[axis.name], : len(at)] = axis.values[at]
        registers[law.coordinates[law.axes[-1]]] = self.run.times[0]
        masses = (len(law.mass_starts) - 1, len(space.free), 2 * space.reach + 1)
        if math.prod(masses) > MOST_BAND_ENTRIES:
            raise DiscoverError("the grid is too large to solve for mixed derivatives; thin it")
        return Machine(
            code=law.code,
            slope_code=law.slope_code,
            numbers=law.numbers,
            rates=law.rates,
            links=law.links,
            mass_links=law.mass_links,
            mass_starts=law.mass_starts,
            masses=np.zeros(masses),
            row_starts=space.row_starts,
            columns=space.columns,
            weights=space.weights,
            times=self.times,
            cubics=spline(self.times, np.hstack(series), self._degree),
            series_starts=np.cumsum([0, *(each.shape[1] for each in series)]),
            registers=registers,
        )

    def _in_time(self, name: str, points: Ints) -> Floats:
        """(times, points): the data at some points of a slice, without holes."""
        clock, values = [Axis("", self.times)], self.run.fields[name]
        series = filled(values.reshape(len(values), -1)[:, points], clock, 0, self._degree)
        if np.isnan(series).any():  # points that were never measured
            across = filled(values, self.run.space, 1, self._degree).reshape(len(values), -1)
            series = np.where(np.isnan(series), across[:, points], series)
            series = filled(series, clock, 0, self._degree)
        if np.isnan(series).any():
            raise DiscoverError(f"field {name!r} is all NaN; give data that has values for it")
        return series

    def _starting(self, name: str, k: int) -> Floats:
        """The first slice, or the velocity there: that of a polynomial through the first few."""
        slices = self.run.fields[name][: self._degree + 3 if k else 1].copy()
        flat = slices.reshape(len(slices), -1)
        flat[:, self.space.held] = self._edges[name][: len(flat)]
        measured = np.flatnonzero(np.isfinite(flat[:, self.space.free]).any(axis=1))
        if len(measured) <= k or measured[0]:
            raise DiscoverError(f"{name!r} has no starting values; start the data at a later time")
        flat = filled(slices[measured], self.run.space, 1, self._degree).reshape(len(measured), -1)
        return lagrange_derivative(self.times[measured, None], k)[:, 0] @ flat if k else flat[0]

    def by_unknown(self, by_block: list[float]) -> Floats:
        return np.tile(np.array(by_block, float), len(self.space.free))

    def size(self, name: str) -> float:
        """Of a field at the start and the edges. A forecast knows nothing of the rest."""
        start = self.starts[self.law.blocks.index((name, 0))]
        return max(peak(start), peak(self._edges[name])) or 1.0

    def fields(self, states: Floats) -> dict[str, Floats]:
        """The integrated fields, from (times, unknowns) states."""
        fields, blocks = {}, self.law.blocks
        for name, edges in self._edges.items():
            values = np.empty((len(states), len(self.space.order)))
            values[:, self.space.free] = states[:, blocks.index((name, 0)) :: len(blocks)]
            values[:, self.space.held] = edges[: len(states)]
            values[np.isnan(states[:, 0])] = math.nan
            fields[name] = values.reshape(len(states), *self.space.shape)
        return fields


def peak(values: Floats) -> float:
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0))
