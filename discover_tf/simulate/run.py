"""Data laid out for integration."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import DiscoverError
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from ..task.pde.finite_diff import Axis
from ..task.pde.grid import used_axis


class Run(NamedTuple):
    """Arrays have rising time first, then space, without a repeated periodic end point."""

    times: Floats
    space: Sequence[Axis]
    fields: Mapping[str, Floats]

    def during(self, slices: slice) -> "Run":
        return Run(self.times[slices], self.space, {n: u[slices] for n, u in self.fields.items()})

    def within(self, box: Sequence[slice]) -> "Run":
        """A periodic axis that loses points has edges."""
        space = [
            axis
            if len(axis.values[part]) == len(axis.values)
            else Axis(axis.name, axis.values[part])
            for axis, part in zip(self.space, box, strict=True)
        ]
        return Run(self.times, space, {name: u[:, *box] for name, u in self.fields.items()})


class Layout:
    """Between a data set's arrays and those of a `Run`."""

    def __init__(self, dataset: PDEDataset, axes: Sequence[str]) -> None:
        """`axes` has time last."""
        names = [axes[-1], *axes[:-1]]
        used = [used_axis(dataset, name, (), name in dataset.periodic) for name in names]
        clock, *self._space = (axis for axis, _ in used)
        if len(clock.values) < 2:
            raise DiscoverError(f"a simulation needs at least 2 values of {clock.name!r}")
        self.in_time = slice(None, None, 1 if clock.values[1] > clock.values[0] else -1)
        self._times = clock.values[self.in_time]
        self._order = [list(dataset.coords).index(name) for name in names]
        self._repeated = [(0, len(dataset.coords[a.name]) - len(a.values)) for a, _ in used]
        self._kept: tuple[Any, ...] = (self.in_time, *(part for _, part in used[1:]))

    def run(self, dataset: PDEDataset) -> Run:
        fields = {name: u.transpose(self._order)[self._kept] for name, u in dataset.inputs.items()}
        return Run(self._times, self._space, fields)

    def as_in_data(self, values: Floats) -> Floats:
        whole = np.pad(values[self.in_time], self._repeated, mode="wrap")
        return whole.transpose(np.argsort(self._order))
