"""Equations on a grid as one system of ODEs.

The state is a block per field, and one more for the velocity of a field of second order in time.
A block holds the points that are free: all but the edge layers, which follow the data.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.interpolate import BSpline

from ..equation import Equation
from ..errors import DiscoverError
from ..functions import Token
from ..program import Program
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from ..task.pde.grid import used_axis
from ..task.pde.noise import roughness
from .mass import MassMatrix, is_linear
from .space import derivative_matrix, edge_layers, filled, spline

_VELOCITY_SLICES = 6
# Unknowns times squared cross-section. A sparse LU cannot be interrupted; this one takes a second.
_MOST_FACTORISING_WORK = 3e8

Quantity = tuple[str, int]  # a field or a coordinate, and how often it is differentiated in time


class _Symbol(NamedTuple):
    quantity: Quantity
    derivatives: list[Token]  # in space

    @classmethod
    def of(cls, program: Program, n_space: int) -> "_Symbol":
        *steps, leaf = program.tokens
        in_time = sum(token.order for token in steps if token.index == n_space)
        return cls((leaf.name, in_time), [token for token in steps if token.index < n_space])


class System:
    """Arrays here have rising time first, then space, without a repeated periodic end point."""

    def __init__(self, equations: Sequence[Equation], dataset: PDEDataset) -> None:
        self._lay_out(dataset, equations[0].variables.axes)
        # First order first: an equation of second order may use the rates that they give.
        sides = [(dataset.parse_left_side(each.lhs)[::2], each) for each in equations]
        self._equations = dict(sorted(sides, key=lambda side: side[0][1]))
        self._blocks = [(name, k) for name, order in self._equations for k in range(order)]
        self._symbols = {
            name: _Symbol.of(program, len(self.axes) - 1)
            for equation in equations
            for name, program in equation.symbols().items()
        }
        mixed = {side: self._mixed(side, equation) for side, equation in self._equations.items()}
        self._refuse_implicit(mixed)
        self._free = self._free_points()
        self._matrices = {
            name: derivative_matrix(self.axes[1:], symbol.derivatives)[np.flatnonzero(self._free)]
            for name, symbol in self._symbols.items()
        }
        self._masses = {
            side: MassMatrix(
                self._equations[side], {n: self._matrices[n] for n in names}, self._free
            )
            for side, names in mixed.items()
            if names
        }
        self._take_from_data()

    def _lay_out(self, dataset: PDEDataset, names: Sequence[str]) -> None:
        names = [names[-1], *names[:-1]]
        used = [used_axis(dataset, name, (), name in dataset.periodic) for name in names]
        clock = used[0][0]
        if len(clock.values) < 2:
            raise DiscoverError(f"a simulation needs at least 2 values of {clock.name!r}")
        self.time_index = np.argsort(clock.values)
        self.axes = [clock._replace(values=np.sort(clock.values)), *(axis for axis, _ in used[1:])]
        self._order = [list(dataset.coords).index(name) for name in names]
        self._repeated = [(0, len(dataset.coords[a.name]) - len(a.values)) for a in self.axes]
        kept: tuple[Any, ...] = (self.time_index, *(part for _, part in used[1:]))
        self.data = {name: u.transpose(self._order)[kept] for name, u in dataset.fields.items()}
        mesh = np.meshgrid(*(axis.values for axis in self.axes[1:]), indexing="ij")
        self._mesh = {name: values.ravel() for name, values in zip(names[1:], mesh, strict=True)}

    def _free_points(self) -> NDArray[np.bool_]:
        inner = []
        for index, axis in enumerate(self.axes[1:]):
            orders = (
                sum(token.order for token in symbol.derivatives if token.index == index)
                for symbol in self._symbols.values()
            )
            layers = edge_layers(max(orders, default=0)) if axis.period is None else 0
            inner.append(slice(layers, len(axis.values) - layers))
        free = np.zeros([len(axis.values) for axis in self.axes[1:]], bool)
        free[tuple(inner)] = True
        return free.ravel()

    def _mixed(self, side: Quantity, equation: Equation) -> list[str]:
        """The left side's space derivatives on the right, if a linear solve can remove them."""
        symbols = ((name, self._symbols[name]) for name in equation.symbols())
        names = [name for name, each in symbols if each.quantity == side and each.derivatives]
        return names if is_linear(equation, names) else []

    def _refuse_implicit(self, mixed: dict[Quantity, list[str]]) -> None:
        first_order = [side for side in self._equations if side[1] == 1]
        for side, equation in self._equations.items():
            known = self._blocks + (first_order if side[1] > 1 else [])
            for symbol in sorted(equation.symbols().keys() - mixed[side]):
                quantity = self._symbols[symbol].quantity
                if (quantity[0], 0) in self._blocks and quantity not in known:
                    raise DiscoverError(
                        f"cannot integrate {equation}; fit again without {symbol} on the right"
                    )

    def _take_from_data(self) -> None:
        self._edges = {name: self._in_time(name, ~self._free) for name, _ in self._equations}
        used = {symbol.quantity[0] for symbol in self._symbols.values()}
        others = sorted(used & self.data.keys() - self._edges.keys())
        self.inputs = {name: self._in_time(name, slice(None)) for name in others}
        starts = {block: self._starting(*block) for block in self._blocks}
        self.start = np.concatenate([values[self._free] for values in starts.values()])
        space = [axis.values for axis in self.axes[1:]]
        levels = [roughness(u.reshape(*map(len, space), 1), space)[0] for u in starts.values()]
        self.noise = np.repeat(levels, self._free.sum())
        # Tolerances must not depend on the interior at later times, which a forecast lacks.
        sizes = {n: max(_peak(starts[n, 0]), _peak(e.c)) or 1.0 for n, e in self._edges.items()}
        span = float(np.ptp(self.axes[0].values))
        self.scales = np.repeat([sizes[n] / span**k for n, k in self._blocks], self._free.sum())
        self._peaks = [np.inf if k else max(sizes[n], _peak(self.data[n])) for n, k in self._blocks]

    def _in_time(self, name: str, points: NDArray[np.bool_] | slice) -> BSpline:
        """The data at some points of a slice, as a function of time."""
        clock, values = self.axes[0], self.data[name]
        series = filled(values.reshape(len(values), -1)[:, points], [clock])
        if np.isnan(series).any():  # points that were never measured
            across = filled(values, self.axes[1:], 1).reshape(len(values), -1)[:, points]
            series = filled(np.where(np.isnan(series), across, series), [clock])
        if np.isnan(series).any():
            raise DiscoverError(f"field {name!r} is all NaN; give data that has values for it")
        return spline(clock.values, series)

    def _starting(self, name: str, k: int) -> Floats:
        """The first slice, or the velocity there."""
        count = _VELOCITY_SLICES if k else 1
        times, slices = self.axes[0].values[:count], self.data[name][:count].copy()
        flat = slices.reshape(len(slices), -1)
        flat[:, ~self._free] = self._edges[name](times)
        measured = np.isfinite(flat[:, self._free]).sum(axis=1) > 0
        if not measured[0] or measured.sum() <= k:
            raise DiscoverError(f"{name!r} has no starting values; start the data at a later time")
        flat = filled(slices[measured], self.axes[1:], 1).reshape(measured.sum(), -1)
        return np.asarray(spline(times[measured], flat, count - 1)(times[0], k) if k else flat[0])

    def rate(self, t: float, state: Floats) -> Floats:
        blocks = dict(zip(self._blocks, state.reshape(len(self._blocks), -1), strict=True))
        values: dict[str, Floats] = {}
        wholes: dict[Quantity, Floats] = {}
        for side, equation in self._equations.items():
            for name, (quantity, _) in self._symbols.items():
                if (
                    quantity not in wholes
                    and (whole := self._whole(quantity, t, blocks)) is not None
                ):
                    wholes[quantity] = whole
                if name not in values and quantity in wholes:
                    values[name] = self._matrices[name] @ wholes[quantity]
            if side in self._masses:
                blocks[side] = self._masses[side].solve(values, self._edges[side[0]](t, side[1]))
            else:
                blocks[side] = np.broadcast_to(equation.evaluate(values), blocks[side[0], 0].shape)
        return np.concatenate([blocks[name, k + 1] for name, k in self._blocks])

    def _whole(self, quantity: Quantity, t: float, blocks: dict[Quantity, Floats]) -> Floats | None:
        """A quantity on a flat slice, edges included; None for a rate that is not yet known."""
        name, k = quantity
        if name == self.axes[0].name:
            return np.full(len(self._free), t)
        if name in self._mesh:
            return self._mesh[name]
        if name in self.inputs:
            return np.asarray(self.inputs[name](t, k))
        if quantity not in blocks:
            return None
        whole = np.empty(len(self._free))
        whole[self._free], whole[~self._free] = blocks[quantity], self._edges[name](t, k)
        return whole

    def growth(self, state: Floats) -> float:
        """The size of the fields over that of the data."""
        return float((np.abs(state).reshape(len(self._blocks), -1).max(axis=1) / self._peaks).max())

    @property
    def can_be_factorised(self) -> bool:
        longest = 1 if self._masses else max(len(axis.values) for axis in self.axes[1:])
        cross_section = len(self.start) / longest
        return len(self.start) * cross_section**2 < _MOST_FACTORISING_WORK

    def sparsity(self) -> sparse.csc_array | None:
        """Where the Jacobian may be nonzero. A mass matrix's inverse fills all of it."""
        if self._masses:
            return None
        free = np.flatnonzero(self._free)
        reach = sum((abs(m[:, free]) for m in self._matrices.values()), sparse.identity(len(free)))
        if any(symbol.quantity in self._equations for symbol in self._symbols.values()):
            reach = reach @ reach  # through another equation's rate
        return sparse.csc_array(sparse.kron(np.ones((len(self._blocks),) * 2), reach != 0))

    def fields(self, states: Floats) -> dict[str, Floats]:
        """The integrated fields, from (times, unknowns) states."""
        fields, blocks = {}, states.reshape(len(states), len(self._blocks), -1)
        for name, edges in self._edges.items():
            values = np.empty((len(states), len(self._free)))
            values[:, self._free] = blocks[:, self._blocks.index((name, 0))]
            values[:, ~self._free] = edges(self.axes[0].values)
            values[np.isnan(states[:, 0])] = math.nan
            fields[name] = values.reshape(self.data[name].shape)
        return fields

    def as_in_data(self, values: Floats) -> Floats:
        whole = np.pad(values[self.time_index], self._repeated, mode="wrap")
        return whole.transpose(np.argsort(self._order))


def _peak(values: Floats) -> float:
    return float(np.nanmax(np.abs(values), initial=0))
