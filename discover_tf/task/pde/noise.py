"""Measurement noise: adding it, and estimating how much a field has."""

import math
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from ...errors import DiscoverError
from ...execute.linear import Floats
from ..arrays import real_array
from .dataset import PDEDataset
from .finite_diff import lagrange_derivative

_DIFFERENCE_ORDER = 8
_MOST_POINTS = 50_000
_PRIME = 2_147_483_647  # as a stride, it falls in step with no grid
_ROUNDING = 1e-13
_MEDIAN_OF_NORMAL = 0.6745  # of its magnitude


def add_noise(dataset: PDEDataset, level: float, seed: int = 0) -> PDEDataset:
    """A copy with Gaussian noise of `level` times each field's standard deviation."""
    if not isinstance(dataset, PDEDataset) or not 0 <= level < math.inf:
        raise DiscoverError("add_noise takes a PDEDataset and a level of 0 or more")
    rng = np.random.default_rng(seed)
    fields = {
        name: real_array(name, values + level * np.nanstd(values) * rng.normal(size=values.shape))
        for name, values in dataset.fields.items()
    }
    return replace(dataset, fields=MappingProxyType(fields))


def some_lines(values: Floats, axis: int, most_points: int) -> Floats:
    """(points, lines): lines along one axis, taken evenly from the whole array."""
    along = np.moveaxis(values, axis, 0)
    count = along.size // len(along)
    chosen = np.linspace(0, count - 1, min(count, max(most_points // len(along), 1))).astype(int)
    return np.asarray(np.moveaxis(along, 0, -1)[np.unravel_index(chosen, along.shape[1:])].T)


def noise_share(values: Floats, coordinates: list[Floats]) -> float:
    """White noise's standard deviation as a share of the field's, from its high-order differences.

    The median ignores a front that the grid barely resolves. White noise shows along every axis,
    so the smoothest axis is believed.
    """
    estimates = []
    for axis, points in enumerate(coordinates):
        if len(points) <= _DIFFERENCE_ORDER:
            continue
        taps = np.arange(_DIFFERENCE_ORDER + 1)[:, None] + np.arange(
            len(points) - _DIFFERENCE_ORDER
        )
        near = points[taps] - points[taps[0]]
        weights = lagrange_derivative(near / near[-1], _DIFFERENCE_ORDER)
        weights /= np.linalg.norm(weights, axis=0)
        lines = some_lines(values, axis, _MOST_POINTS)[taps]
        sizes = np.abs(np.einsum("kn,knl->nl", weights, lines))
        sizes = sizes[~np.isnan(sizes)]
        estimates += [float(np.median(sizes)) / _MEDIAN_OF_NORMAL] if sizes.size else []
    spread = field_spread(values) if estimates else 0.0
    return min(estimates) / spread if spread else 0.0


def field_spread(values: Floats) -> float:
    """The standard deviation of a field, from a sample of a large one."""
    sample = values.flat[np.arange(min(values.size, _MOST_POINTS)) * _PRIME % values.size]
    sample = sample[~np.isnan(sample)]
    spread = float(sample.std()) if sample.size else 0.0
    return spread if spread > _ROUNDING * np.abs(sample).max(initial=0) else 0.0
