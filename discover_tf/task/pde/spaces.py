"""The term spaces of one left side: on all the data, and thinned for the search."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from ...config import DiscoverConfig
from ...library import Variables
from .dataset import PDEDataset
from .grid import Run, prepare, used_axis
from .noise import FAINTEST, noise_share
from .noise.model import NoiseModel, NoisySpace
from .noise.smoothing import Smoothing
from .obstacles import without_obstacles
from .terms import TermSpace
from .weak_form import windows_for_noise

_SEARCH_POINTS, _FEWEST_SLICES, _SEARCH_RUNS = 30_000, 12, 16
_FLOOR_MARGIN = 2.0  # for the noise on the right side


class Observed(NamedTuple):
    """A run as it is fitted, and a fresh draw of the noise that remains in it."""

    dataset: PDEDataset
    noise: PDEDataset | None


class Spaces:
    # The config fields that a term's column depends on.
    FIELDS = (
        "stencils",
        "guards",
        "weak_form",
        "crop",
        "noise",
        "selection",
        "memory_budget_mb",
        "device",
        "custom_operators",
    )

    def __init__(
        self, datasets: Sequence[PDEDataset], lhs: str, variables: Variables, config: DiscoverConfig
    ) -> None:
        remarks: tuple[str, ...] = ()
        if config.selection == "front":  # a choice by reward takes the data as the references do
            datasets, remarks = without_obstacles(datasets)
        self._variables, self._config, self._datasets = variables, config, datasets
        # Not a method, since the noise model keeps it, and a cycle would hold all the arrays.
        self._prepare = partial(prepare, lhs=lhs, config=config.replace(crop=()))
        self._smoothings = _smoothings(datasets, config)
        if not self._smoothings:
            runs = [prepare(dataset, lhs, config) for dataset in datasets]
            if can_smooth(config) and datasets[0].is_steady(lhs):
                runs = [run.tapered() for run in runs]  # its holes are its boundary
            self.whole = self._usual = self._space(runs)
            self.whole.remarks = remarks
            self.n_left_out = sum(run.n_left_out for run in runs)
            self.n_points = sum(run.size for run in runs) - self.n_left_out
            return
        runs = [self._prepare(each.dataset) for each in self._smoothings]
        self._usual = self._space(runs)
        runs = list(map(self._with_windows_for_noise, runs, self._smoothings))
        self.whole = noisy = NoisySpace(runs, self._variables, config)
        noisy.remarks = remarks
        noisy.noise = NoiseModel(self._space(runs), self._smoothings, self._prepare)
        self.n_left_out = sum(each.n_missing for each in self._smoothings)
        self.n_points = sum(each.measured.size for each in self._smoothings) - self.n_left_out

    @cached_property
    def thinned(self) -> TermSpace:
        thinned = _thinned(self._usual)
        if self._smoothings:
            rng = np.random.default_rng(0)
            noise = _thinned(self._space([self._prepare(s.draw(rng)) for s in self._smoothings]))
            ratio = np.linalg.norm(noise.target()) / (np.linalg.norm(thinned.target()) or 1)
            thinned.noise_floor = _FLOOR_MARGIN * float(ratio)
        return thinned

    def observed(self) -> list[Observed]:
        """The first run and the last."""
        rng, ends = np.random.default_rng(0), sorted({0, len(self._datasets) - 1})
        if self._smoothings:
            return [
                Observed(s.dataset, s.draw(rng)) for s in map(self._smoothings.__getitem__, ends)
            ]
        runs, config = (self._datasets[at] for at in ends), self._config
        return [Observed(_cropped(run, config) if config.crop else run, None) for run in runs]

    def _space(self, runs: Sequence[Run]) -> TermSpace:
        return TermSpace(runs, self._variables, self._config)

    def _with_windows_for_noise(self, run: Run, smoothing: Smoothing) -> Run:
        ranks = [smoothing.ranks[axis.name] for axis in run.axes]
        strides = run.grid.windows.layout[:, 1].tolist()
        windows = windows_for_noise(run.axes, strides, ranks, len(self._smoothings))
        return run._replace(grid=run.grid._replace(windows=windows))


def can_smooth(config: DiscoverConfig) -> bool:
    return bool(config.weak_form) and config.stencils == "sixth-order"


def _thinned(space: TermSpace) -> TermSpace:
    if len(space.runs) > _SEARCH_RUNS:  # each adds its windows to every term's vector
        chosen = np.linspace(0, len(space.runs) - 1, _SEARCH_RUNS).astype(int)
        space = TermSpace([space.runs[k] for k in chosen], space.variables, space.config)
    return space.thinned(_SEARCH_POINTS, _FEWEST_SLICES, weak_form=True)


def _smoothings(datasets: Sequence[PDEDataset], config: DiscoverConfig) -> list[Smoothing]:
    """One for each run, or none if the data is to be taken as it is."""
    if config.noise == 0 or not can_smooth(config):
        return []
    cropped = [_cropped(dataset, config) for dataset in datasets]
    shares = [
        {
            name: config.noise or noise_share(values, list(dataset.coords.values()))
            for name, values in dataset.fields.items()
        }
        for dataset in cropped
    ]
    if not config.noise and max(max(each.values()) for each in shares) <= FAINTEST:
        return []
    return list(map(Smoothing, cropped, shares))


def _cropped(dataset: PDEDataset, config: DiscoverConfig) -> PDEDataset:
    used = {name: used_axis(dataset, name, config.crop or (), False) for name in dataset.coords}
    kept = tuple(selection for _, selection in used.values())
    return replace(
        dataset,
        coords=MappingProxyType({name: axis.values for name, (axis, _) in used.items()}),
        fields=MappingProxyType({name: values[kept] for name, values in dataset.fields.items()}),
        periodic=dataset.periodic - {crop.axis for crop in config.crop or ()},
    )
