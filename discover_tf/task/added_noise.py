"""Noise for experiments, on any kind of data."""

import copy

import numpy as np

from .arrays import real_array
from .data import Data, runs_of
from .pde.dataset import PDEDataset
from .pde.noise import add_noise
from .regression.dataset import TabularDataset


def with_added_noise(data: Data, level: float, seed: int) -> Data:
    """A published set stays one, so that under a preset the noise is the only change."""
    if not level:
        return data
    rng = np.random.default_rng(seed)
    if isinstance(data, TabularDataset):
        table = copy.copy(data)
        table.y = real_array("y", data.y + level * data.y.std() * rng.normal(size=len(data.y)))
        return table
    runs = [add_noise(run, level, rng) for run in runs_of(data)]
    for noisy, run in zip(runs, runs_of(data), strict=True):
        object.__setattr__(noisy, "published_as", run.published_as)
    return runs[0] if isinstance(data, PDEDataset) else runs
