"""From data and a network's weights to a task."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..config import DiscoverConfig, PINNConfig
from ..errors import DiscoverError
from ..functions import MAX_DERIVATIVE_ORDER
from ..library import Library
from ..task.data import Data
from ..task.pde.chain_rule import Source
from ..task.pde.dataset import PDEDataset
from ..task.pde.noise import add_noise
from ..task.pde.pde import PDETask
from ..task.pde.point_space import PointSpace, point_run, sources_up_to
from ..task.pde.scattered import ScatteredDataset
from ..task.problem import Problem
from ..task.settings import library_names, settle_points, variables_of
from .network import Network, Scale, Scaled, Weights
from .points import Collocation, collocate, has_values, observe, regular_cells

_HIGHEST_ORDER = 8
# By the number of space axes: the preview's points along each of them, and along time.
_PREVIEW_POINTS = {1: (128, 100), 2: (48, 5), 3: (16, 3)}


class Setup:
    """What stays the same through the cycles of one left side. The seed decides all of it."""

    def __init__(self, data: PDEDataset, lhs: str, config: DiscoverConfig) -> None:
        pinn = config.pinn or _chosen_for(data, config.n_iterations)
        pinn.search_lengths(config.n_iterations)
        self.data, self.lhs, self.pinn = data, lhs, pinn
        self.config = settle_points(config.replace(pinn=pinn), data, lhs)
        self.library = Library.of(variables_of(data, config), library_names(self.config))
        axes = data.variables.axes
        measured = add_noise(data, pinn.added_noise, config.seed) if pinn.added_noise else data
        self.seen = observe(measured, pinn.obs_ratio, self.rng("observations"))
        self.n_held_out = int(pinn.pretrain_val_ratio * self.seen.points.shape[1])
        self.collocation = collocate(self.seen, axes, pinn, self.rng("collocation"))
        widths = (len(axes), *[pinn.n_hidden] * pinn.number_layer, len(data.fields))
        scales = Scale.of(self.seen.points), Scale.of(self.seen.values)
        self.net = Scaled(Network(widths, pinn.activation), *scales)

        name, _, time_order = data.parse_left_side(lhs)
        self.left_side = list(data.fields).index(name), (*[0] * (len(axes) - 1), time_order)
        order = min(max(config.max_diff_order or 0, MAX_DERIVATIVE_ORDER), _HIGHEST_ORDER)
        self._sources = sources_up_to(data.variables, time_order, order)

    def rng(self, purpose: str, cycle: int = 0) -> np.random.Generator:
        return np.random.default_rng([self.config.seed, zlib.crc32(purpose.encode()), cycle])

    def observed_points(self) -> ScatteredDataset:
        data, seen = self.data, self.seen
        coords = dict(zip(data.variables.axes, seen.points, strict=True))
        fields = dict(zip(data.fields, seen.values, strict=True))
        return ScatteredDataset.from_arrays(coords, fields, data.left_sides, units=data.units)

    def problem(self, weights: Weights) -> "PointProblem":
        config, space = self.config, self._space(weights, self.collocation)
        task = PDETask(space, self.lhs, self.library)
        bank_space = space
        if config.aggregator and not config.weak_form:
            bank_space = space.thinned(space.runs[0].size, 0, weak_form=True)
        return PointProblem(
            data=self.data,
            name=self.data.name,
            lhs=self.lhs,
            config=config,
            task=task,
            search_task=task,
            bank_space=bank_space if config.aggregator else None,
            is_measured=False,
            n_points=self.seen.points.shape[1],
            n_left_out=0,  # a missing value costs no other point
            setup=self,
            weights=weights,
            space=space,
        )

    def _space(self, weights: Weights, where: Collocation) -> PointSpace:
        sources: Sequence[Source] = [*self._sources, self.left_side]
        values = self.net.derivatives(weights, where.points, sources)
        values[:, ~where.is_covered] = np.nan
        run = point_run(
            where.cells, np.vstack([values[:-1], where.points, values[-1:]]), self.config
        )
        return PointSpace(run, self._sources, self.library.variables, self.config)

    def regular_space(self, weights: Weights) -> PointSpace:
        """The network on a coarse grid, for figures."""
        axes = self.data.variables.axes
        in_space, in_time = _PREVIEW_POINTS[len(axes) - 1]
        counts = [in_space] * (len(axes) - 1) + [in_time]
        lowest, highest = (end(self.collocation.points, axis=1) for end in (np.min, np.max))
        cells = regular_cells(axes, lowest, highest, counts, self.seen)
        return self._space(weights, cells)


@dataclass(frozen=True, kw_only=True)
class PointProblem(Problem):
    """An equation to find from the derivatives of the network with these weights."""

    setup: Setup
    weights: Weights
    space: PointSpace = field()

    @property
    def left_size(self) -> float:
        """The left side's root mean square."""
        return float(np.sqrt(np.nanmean(self.space.runs[0].target ** 2)))


def setups(data: Data, config: DiscoverConfig) -> Iterator[Setup]:
    """One per left side. Making them checks the config, and needs no TensorFlow."""
    if isinstance(data, list | tuple) and len(data) == 1:
        data = data[0]
    if not isinstance(data, PDEDataset):
        raise DiscoverError("the PINN mode takes one grid or one set of scattered points")
    return (Setup(data, lhs, config) for lhs in data.left_sides)


def point_problems(data: Data, config: DiscoverConfig) -> Iterator[PointProblem]:
    """A problem per left side, on a network that is not yet trained."""
    for setup in setups(data, config):
        yield setup.problem(setup.net.network.initial_weights(setup.rng("weights")))


def _chosen_for(data: PDEDataset, n_iterations: int) -> PINNConfig:
    """The settings for scattered points with no `pinn`: a minute or two on two cores."""
    n_axes = len(data.coords)
    return PINNConfig(
        number_layer=4,
        n_hidden=20 if n_axes == 2 else 32,
        lr=0.003,
        pretrain_epoch=15_000,
        early_stop_patience=1000,
        early_stop_warmup=2000,
        pinn_epoch=1500,
        coef_pde=0.3,
        n_cycles=min(3, n_iterations - 1),
        obs_ratio=min(1, 10_000 / max(int(has_values(data).sum()), 1)),
        n_collocation={2: 10_000, 3: 14_000, 4: 16_000}[n_axes],
    )
