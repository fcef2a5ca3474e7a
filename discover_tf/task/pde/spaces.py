"""The term spaces of one left side: on all the data, and thinned for the search."""

from collections.abc import Sequence
from functools import cached_property

from ...config import DiscoverConfig
from .dataset import PDEDataset
from .grid import prepare
from .terms import TermSpace

_SEARCH_POINTS, _FEWEST_SLICES = 30_000, 12


class Spaces:
    # The config fields that a term's column depends on.
    FIELDS = ("stencils", "guards", "weak_form", "crop", "noise", "memory_budget_mb", "device")

    def __init__(self, datasets: Sequence[PDEDataset], lhs: str, config: DiscoverConfig) -> None:
        runs = [prepare(dataset, lhs, config) for dataset in datasets]
        self.whole = TermSpace(runs, datasets[0].variables, config)
        self.n_left_out = sum(run.n_left_out for run in runs)
        self.n_points = sum(run.size for run in runs) - self.n_left_out

    @cached_property
    def thinned(self) -> TermSpace:
        return self.whole.thinned(_SEARCH_POINTS, _FEWEST_SLICES, weak_form=True)
