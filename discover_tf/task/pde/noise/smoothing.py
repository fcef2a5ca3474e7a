"""Taking most of the noise out of a run, by a projection whose effect on the rest is known.

Each field is fitted with splines, comfortably more of them than the signal needs. Unlike a filter,
that leaves the signal as it is, so it biases no coefficient. What remains of the noise is white in
the splines' coefficients, which lets a fit allow for it exactly.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from types import MappingProxyType

import numpy as np
import scipy

from ....errors import DiscoverError
from ....runtime.arrays import Floats
from ..dataset import PDEDataset
from ..splines import FEWEST, Basis, spread
from . import field_spread, sample, some_lines
from .profile import noise_profile

_GROWTH = 1.2  # between the spline counts that are tried
_MOST_SPLINES, _MOST_PER_POINT = 600, 0.7  # an axis that needs more is left as it is
_MARGIN, _LEAST_MARGIN = 2.0, 1.4
# A time series has all its 80 or more windows along one axis. With fewer splines than windows,
# some mixes of windows would have no noise, and a chi-square would be all theirs.
_FEWEST_IN_SERIES = 120
_LEAST_SHARE = 1e-4  # the detail of a field with no noise is kept down to this share of it
_POINTS_PER_SPLINE, _FEWEST_POINTS = 3, 32  # of the smoothed grid
_SCANNED_POINTS = 100_000
_FILLING_ROUNDS = 30
_DITHER = 0.15  # of the root mean square of noise that grows with the signal

Along = Callable[[Floats], Floats] | None  # a linear map of (points, lines); None changes nothing


class Smoothing:
    """`dataset` is `measured` without most of its noise, on a grid no finer than it then needs."""

    def __init__(self, measured: PDEDataset, shares: Mapping[str, float]) -> None:
        """`shares` has the noise's standard deviation over that of each field."""
        self.measured, self.shares = measured, shares
        measured = _without_empty_times(measured)
        self.coords = measured.coords
        noise = {
            name: max(shares[name], _LEAST_SHARE) * field_spread(values)
            for name, values in measured.fields.items()
        }
        self._bases = [cache(partial(Basis, points)) for points in self.coords.values()]
        fields = {name: _nearest_filled(values) for name, values in measured.fields.items()}
        holes = {name: np.isnan(values) for name, values in measured.fields.items()}
        for name in (name for name, missing in holes.items() if missing.all()):
            raise DiscoverError(f"field {name!r} has no values")
        self.n_missing = int(np.any(list(holes.values()), axis=0).sum())
        self.n_missing += self.measured.size - measured.size
        self.ranks: dict[str, int] = {}  # splines that the signal needs, along each axis
        self.counts: list[int | None] = [None] * len(self.coords)  # and those that are fitted
        for _ in range(2):  # smoothing along the other axes brings weaker detail to light
            for axis in range(len(self.coords)):
                self._choose(axis, [(fields[name], size) for name, size in noise.items() if size])
            for name, missing in holes.items():
                fields[name] = self._refilled(fields[name], missing)

        grid = {
            axis: spread(points, _grid_size(len(points), count))
            for (axis, points), count in zip(self.coords.items(), self.counts, strict=True)
        }
        self._to_grid = self._synthesis(list(grid.values()))
        # Fewer measurements leave more noise in each coefficient.
        self.noise = {name: noise[name] / math.sqrt(1 - holes[name].mean()) for name in fields}
        smooth = {name: _each(self._to_grid, self._analysed(fields[name])) for name in fields}
        self.profiles = {  # for the fields whose noise grows with the signal
            name: profile
            for name, values in fields.items()
            if (profile := self._profile(values, holes[name], smooth[name])) is not None
        }
        rng = np.random.default_rng(1)
        for name, profile in self.profiles.items():
            # Windows with no noise at all would break a chi-square, so each gets a little.
            smooth[name] += _DITHER * self.noise[name] * self._white(rng, grid)
            self.profiles[name] = np.hypot(profile, _DITHER)
        for name, missing in holes.items():
            if not noise[name]:  # a constant, to which the splines would add rounding errors
                smooth[name].fill(fields[name].flat[0])
            smooth[name][self._unsupported(missing, smooth[name].shape)] = np.nan
        self.dataset = replace(
            measured,
            coords=MappingProxyType(grid),
            fields=MappingProxyType(smooth),
            periodic=frozenset(),  # the splines do not wrap, and the windows need no seam
        )

    def draw(self, rng: np.random.Generator) -> PDEDataset:
        """Fresh noise like that which remains in `dataset`."""
        fields = {
            name: size * self.profiles.get(name, 1) * self._white(rng, self.dataset.coords)
            for name, size in self.noise.items()
        }
        exact = dict.fromkeys(self.dataset.parameters, 0.0)
        return replace(self.dataset, fields=MappingProxyType(fields), parameters=exact)

    def _white(self, rng: np.random.Generator, grid: Mapping[str, Floats]) -> Floats:
        shape = [count or len(at) for count, at in zip(self.counts, grid.values(), strict=True)]
        return _each(self._to_grid, rng.normal(size=shape))

    def modes(self, axis: str, most: int) -> Floats:
        """(grid points, modes): shapes along `axis` in which the remaining noise is white."""
        index, places = list(self.coords).index(axis), self.dataset.coords[axis]
        if self.counts[index] is None and len(places) * _MOST_PER_POINT < max(most, FEWEST):
            return np.eye(len(places))
        count = min(self.counts[index] or most, max(most, FEWEST))
        return self._bases[index](count).at(places)

    def _choose(self, axis: int, noisy: Sequence[tuple[Floats, float]]) -> None:
        """The rank is the count with the least estimated error (Mallows' Cp)."""
        if not noisy:
            self.ranks[list(self.coords)[axis]] = FEWEST
            return
        lines = np.hstack(
            [some_lines(self._analysed(f, axis), axis, _SCANNED_POINTS) / size for f, size in noisy]
        )
        lines -= lines.mean(axis=0)
        most = min(_MOST_SPLINES, int(_MOST_PER_POINT * len(lines)))
        steps = np.arange(math.log(max(most, 1) / FEWEST, _GROWTH) + 1e-9)
        gains = {len(lines): np.square(lines).sum()} | {
            count: np.square(self._bases[axis](count).analyse(lines)).sum()
            for count in (FEWEST * _GROWTH**steps).round().astype(int).tolist()
            if count <= most
        }
        rank = max(gains, key=lambda count: gains[count] - 2 * count * lines.shape[1])
        self.ranks[list(self.coords)[axis]] = rank
        wanted = max(int(_MARGIN * rank), _FEWEST_IN_SERIES * (len(self.coords) == 1))
        self.counts[axis] = min(wanted, most) if _LEAST_MARGIN * rank <= most else None

    def _profile(self, values: Floats, missing: np.ndarray, smooth: Floats) -> Floats | None:
        if not any(self.counts):
            return None
        coefficients = self._analysed(values)
        fitted = _each(self._synthesis(list(self.coords.values())), coefficients)
        # As if each point were left out of the fit, or an outlier would look like signal.
        errors = (values - fitted) / (1 - coefficients.size / values.size)
        errors, values = (sample(each[~missing]) for each in (errors, values))
        return noise_profile(values - errors, errors, smooth)

    def _analysed(self, values: Floats, but: int | None = None) -> Floats:
        maps = [
            basis(count).analyse if count and axis != but else None
            for axis, (basis, count) in enumerate(zip(self._bases, self.counts, strict=True))
        ]
        return _each(maps, values)

    def _synthesis(self, grid: Sequence[Floats]) -> list[Along]:
        return [
            partial(np.matmul, basis(count).at(places)) if count else None
            for basis, count, places in zip(self._bases, self.counts, grid, strict=True)
        ]

    def _refilled(self, values: Floats, missing: np.ndarray) -> Floats:
        """`values` with the fit to the measured ones in their holes."""
        if missing.any():
            back = self._synthesis(list(self.coords.values()))
            for _ in range(_FILLING_ROUNDS):
                values = np.where(missing, _each(back, self._analysed(values)), values)
        return values

    def _unsupported(self, missing: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """The points of the smoothed grid near which too little was measured to hold a spline."""
        if not missing.any():
            return np.zeros(shape, bool)
        reach = [
            2 * (n // (count or n)) - 1 for n, count in zip(missing.shape, self.counts, strict=True)
        ]
        share = scipy.ndimage.uniform_filter(missing.astype(float), reach)
        weak = scipy.ndimage.maximum_filter(share > (1 + missing.mean()) / 2, reach)
        nearest = [
            np.linspace(0, n - 1, m).round().astype(int)
            for n, m in zip(weak.shape, shape, strict=True)
        ]
        return np.asarray(weak[np.ix_(*nearest)])


def _without_empty_times(series: PDEDataset) -> PDEDataset:
    """In a time series, a gap is only a longer step. Nothing beside it could help to fill it."""
    if series.variables.space:
        return series
    kept = ~np.isnan(list(series.fields.values())).all(axis=0)
    coords, fields = (
        MappingProxyType({name: values[kept] for name, values in each.items()})
        for each in (series.coords, series.fields)
    )
    return replace(series, coords=coords, fields=fields) if kept.any() else series


def _grid_size(points: int, count: int | None) -> int:
    return min(points, max(_POINTS_PER_SPLINE * (count or points), _FEWEST_POINTS))


def _each(maps: Sequence[Along], values: Floats) -> Floats:
    """Apply a map along each axis in turn."""
    for along in maps:
        lines = values.reshape(len(values), -1)
        values = (along(lines) if along else lines).T.reshape(*values.shape[1:], -1)
    return np.array(values)


def _nearest_filled(values: Floats) -> Floats:
    missing = np.isnan(values)
    if not missing.any():
        return values
    nearest = scipy.ndimage.distance_transform_edt(
        missing, return_distances=False, return_indices=True
    )
    return np.asarray(values[tuple(nearest)])
