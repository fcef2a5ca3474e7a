"""Where the network is fitted, and where equations are scored and enforced.

Points are (axes, points), with the axes in the order of `Variables`: space, then time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..config import PINNConfig
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from ..task.pde.finite_diff import Axis
from ..task.pde.scattered import ScatteredDataset

_FEWEST_OBSERVATIONS = 10
_FEWEST_CELLS = 4  # along an axis
_LOCAL_REACH = 0.01
# The network is trusted this far from an observation: a share of each axis, or in mean spacings.
_REACH, _REACH_IN_SPACINGS = 0.1, 2


class Observations(NamedTuple):
    points: Floats  # in random order
    values: Floats  # (fields, points); NaN where missing
    n_available: int
    bounds: Floats  # (2, axes, 1): the lowest and highest coordinates of the available points


class Collocation(NamedTuple):
    cells: list[Axis]  # their centres
    points: Floats  # one per cell, with time as the slowest axis
    is_covered: NDArray[np.bool_]  # whether a point has an observation within reach


def has_values(data: PDEDataset) -> NDArray[np.bool_]:
    return np.asarray(np.any([~np.isnan(values) for values in data.fields.values()], axis=0))


def observe(data: PDEDataset, share: float, rng: np.random.Generator) -> Observations:
    available = np.flatnonzero(has_values(data))
    if len(available) < _FEWEST_OBSERVATIONS:
        raise DiscoverError(
            f"{data} has values at {len(available)} points; "
            f"the PINN mode needs at least {_FEWEST_OBSERVATIONS}"
        )
    count = max(int(share * len(available)), _FEWEST_OBSERVATIONS)
    chosen = rng.choice(len(available), count, replace=False)
    points, bounds = [], []
    for name in data.variables.axes:
        index = available
        if not isinstance(data, ScatteredDataset):
            at = list(data.coords).index(name)
            index = available // math.prod(data.shape[at + 1 :]) % data.shape[at]
        along = data.coords[name][index]
        points.append(along[chosen])
        bounds.append((along.min(), along.max()))
        if not np.ptp(points[-1]):
            raise DiscoverError(f"every observation has the same {name}; give more, or drop it")
    values = np.array([field.flat[available[chosen]] for field in data.fields.values()])
    for name, row in zip(data.fields, values, strict=True):
        if np.isnan(row).all():
            raise DiscoverError(f"field {name!r} is missing at every observed point; leave it out")
    return Observations(np.array(points), values, len(available), np.transpose(bounds)[..., None])


def collocate(
    seen: Observations, names: Sequence[str], config: PINNConfig, rng: np.random.Generator
) -> Collocation:
    """A Latin hypercube that also has a point in each cell of a grid (multi-jittered sampling)."""
    cut = config.collocation_cut_ratio
    left, counts = config.n_collocation * (1 - 2 * cut) ** len(names), []
    for remaining in range(len(names), 0, -1):
        counts.append(round(left ** (1 / remaining)))
        if counts[-1] < _FEWEST_CELLS:
            raise DiscoverError(
                f"the collocation points are fewer than {_FEWEST_CELLS} along each axis; "
                "raise pinn.n_collocation or lower pinn.collocation_cut_ratio"
            )
        left /= counts[-1]
    lowest, highest = seen.bounds + np.multiply.outer([cut, -cut], np.ptp(seen.bounds, axis=0))
    regular = regular_cells(names, lowest, highest, counts, seen)
    points, total = regular.points, math.prod(counts)
    for row, count, span in zip(points, counts, highest - lowest, strict=True):
        ranks = np.lexsort((rng.random(total), row)).argsort() % (total // count)
        row += span * ((ranks + rng.random(total)) / total - 0.5 / count)
    collocation = Collocation(regular.cells, points, _within_reach(points, seen))
    if collocation.is_covered.sum() < _FEWEST_OBSERVATIONS:
        raise DiscoverError("hardly a collocation point is near the data; raise pinn.n_collocation")
    return collocation


def regular_cells(
    names: Sequence[str], lowest: Floats, highest: Floats, counts: Sequence[int], seen: Observations
) -> Collocation:
    """The centres themselves as the points."""
    cells = [
        Axis(name, start + (stop - start) * (np.arange(count) + 0.5) / count)
        for name, start, stop, count in zip(names, lowest, highest, counts, strict=True)
    ]
    time, *space = np.meshgrid(*(a.values for a in (cells[-1], *cells[:-1])), indexing="ij")
    points = np.reshape([*space, time], (len(cells), -1))
    return Collocation(cells, points, _within_reach(points, seen))


def around(seen: Observations, count: int, rng: np.random.Generator) -> Floats:
    """The observed points, and `count` more near each."""
    centres = np.tile(seen.points, count)
    shifts = rng.uniform(-_LOCAL_REACH, _LOCAL_REACH, centres.shape) * np.ptp(seen.bounds, axis=0)
    return np.hstack([seen.points, np.clip(centres + shifts, *seen.bounds)])


def _within_reach(points: Floats, seen: Observations) -> NDArray[np.bool_]:
    """In a hole, or outside a domain that is not a box, the network is free to be anything."""
    spans, (n_axes, count) = np.ptp(seen.bounds, axis=0), seen.points.shape
    reach = max(_REACH, _REACH_IN_SPACINGS * count ** (-1 / n_axes))
    distances, _ = KDTree((seen.points / spans).T).query((points / spans).T)
    return np.asarray(distances <= reach)
