"""Measurement noise: adding it, and estimating how much a field has."""

import math
from dataclasses import replace
from types import MappingProxyType

import numpy as np

from ....errors import DiscoverError
from ....runtime.arrays import Floats
from ...arrays import real_array
from ..dataset import PDEDataset
from ..finite_diff import lagrange_derivative

FAINTEST = 3e-4  # of a field's spread; the usual windows average out any less noise

_DIFFERENCE_ORDER = 8
_HALVINGS, _FEWEST_BLOCKS = 3, 4
_PLATEAU, _LEAST_RISE, _MOST_SHARED = 1.4, 1.15, 0.8
_MOST_POINTS = 50_000
_PRIME = 2_147_483_647  # as a stride, it falls in step with no grid
_ROUNDING = 1e-13
_MEDIAN_OF_NORMAL = 0.6745  # of its magnitude


def add_noise(dataset: PDEDataset, level: float, seed: int | np.random.Generator = 0) -> PDEDataset:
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
    along = np.moveaxis(values, axis, 0)[..., None]  # a time series is one line
    count = along.size // len(along)
    chosen = np.linspace(0, count - 1, min(count, max(most_points // len(along), 1))).astype(int)
    return np.asarray(np.moveaxis(along, 0, -1)[np.unravel_index(chosen, along.shape[1:])].T)


def noise_share(values: Floats, coordinates: list[Floats]) -> float:
    """The size of white noise that would disturb a fit as much as the field's own noise does.

    It is a share of the field's standard deviation.
    """
    typical, mean, where_large = roughness(values, coordinates)
    spread = field_spread(values) if mean else 0.0
    if max(typical, where_large) <= FAINTEST * spread or not spread:
        return typical / spread if spread else 0.0
    # Differences underestimate noise that is correlated between neighbours. The means of blocks
    # longer than the correlation are independent, so the estimate is repeated on blocks of
    # doubling size until it levels off (batch means).
    sizes, block = [typical], 1
    while len(sizes) <= _HALVINGS and max(values.shape) > 2 * _DIFFERENCE_ORDER + 1:
        for axis in np.flatnonzero(np.array(values.shape) >= 2 * _FEWEST_BLOCKS).tolist():
            values, block = _halved(values, axis), 2 * block
            coordinates = [
                *coordinates[:axis],
                _halved(coordinates[axis], 0),
                *coordinates[axis + 1 :],
            ]
        sizes.append(roughness(values, coordinates)[0] * math.sqrt(block))
        if sizes[-1] < _PLATEAU * sizes[-2]:
            is_shared = _LEAST_RISE * mean < sizes[-1] < _MOST_SHARED * spread
            return max(mean, sizes[-1] * is_shared) / spread
    return mean / spread


def roughness(values: Floats, coordinates: list[Floats]) -> tuple[float, ...]:
    """White noise's standard deviation from high-order differences: by their median, their mean,
    and their median weighted by the field's size.

    A median ignores a front that the grid barely resolves; the mean counts outliers; the weights
    find noise that only a narrow pulse has. Noise shows along every axis, so the smoothest axis
    is believed.
    """
    by_axis = []
    for axis, points in enumerate(coordinates):
        if len(points) <= _DIFFERENCE_ORDER:
            continue
        lines = some_lines(values, axis, _MOST_POINTS)
        sizes = np.abs(differences(lines, points, _DIFFERENCE_ORDER))
        known = ~np.isnan(sizes)
        sizes, levels = sizes[known], np.abs(lines[_DIFFERENCE_ORDER // 2 :][: len(sizes)][known])
        if levels.any():
            weighted = np.quantile(sizes, 0.5, weights=levels, method="inverted_cdf")
            usual, large = np.array([np.median(sizes), weighted]) / _MEDIAN_OF_NORMAL
            by_axis.append((usual, np.sqrt(np.mean(sizes**2)), large))
    return tuple(np.min(by_axis or np.zeros((1, 3)), axis=0).tolist())


def differences(lines: Floats, points: Floats, order: int) -> Floats:
    """Divided differences along the first axis, scaled so that white noise keeps its size."""
    taps = np.arange(order + 1)[:, None] + np.arange(len(lines) - order)
    near = points[taps] - points[taps[0]]
    weights = lagrange_derivative(near / near[-1], order)
    weights /= np.linalg.norm(weights, axis=0)
    return np.asarray(np.einsum("kn,kn...->n...", weights, lines[taps]))


def typical_size(values: Floats) -> float:
    """The standard deviation of noise, from its median magnitude."""
    sizes = np.abs(values[~np.isnan(values)])
    return float(np.median(sizes)) / _MEDIAN_OF_NORMAL if sizes.size else 0.0


def _halved(values: Floats, axis: int) -> Floats:
    along = np.moveaxis(values, axis, 0)
    return np.moveaxis((along[:-1:2] + along[1::2]) / 2, 0, axis)


def sample(values: Floats) -> Floats:
    """All the values of a small array, or some from all over a large one."""
    return np.asarray(values.flat[np.arange(min(values.size, _MOST_POINTS)) * _PRIME % values.size])


def field_spread(values: Floats) -> float:
    """The standard deviation of a field."""
    some = sample(values)
    some = some[~np.isnan(some)]
    spread = float(some.std()) if some.size else 0.0
    return spread if spread > _ROUNDING * np.abs(some).max(initial=0) else 0.0
