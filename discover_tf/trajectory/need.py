"""Which data is fitted by trajectories, and not by derivatives on its grid."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from ..config import DiscoverConfig
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from ..task.pde.dataset import PDEDataset
from ..task.pde.noise import FAINTEST, differences, field_spread, typical_size
from ..task.pde.scattered import ScatteredDataset
from ..task.settings import obstacle_to_trajectories
from .measurements import FEWEST_ON_A_GRID, FEWEST_PIXELS
from .resolution import is_affordable

_UNRESOLVED = 0.01  # of a field's spread, in its high differences
_SHARED = 0.3  # the correlation of neighbours' noise, up to which windows allow for it
_DEVIATIONS = 4
_SAMPLE, _LONGEST = 50_000, 1000  # the points that are looked at: in all, and along one axis


def uses_trajectories(runs: Sequence[PDEDataset], config: DiscoverConfig) -> bool:
    has_bars = any(run.errors for run in runs)
    if config.trajectories is False or config.pinn:
        obstacle: str | None = "pinn" if config.pinn else "trajectories=False"
    elif not is_affordable(len(runs[0].coords), len(runs[0].fields), len(runs)):
        obstacle = "so many axes, fields and runs"
    else:
        obstacle = obstacle_to_trajectories(config)
    if obstacle and (has_bars or (config.trajectories and not config.pinn)):
        raise DiscoverError(
            f"{'errors' if has_bars else 'trajectories'} cannot be used with {obstacle}"
        )
    # Of a constant field, the other fits say that there is nothing to explain.
    if obstacle or not any(field_spread(run.fields[run.left_side[0]]) for run in runs):
        return False
    if config.trajectories or has_bars or any(map(_is_no_grid, runs)):
        return True
    ends = {id(run): run for run in (runs[0], runs[-1])}.values()
    return config.noise != 0 and any(
        _misleads_stencils(run, name) for run in ends for name in run.fields
    )


def _is_no_grid(run: PDEDataset) -> bool:
    return isinstance(run, ScatteredDataset) or min(run.shape) < FEWEST_ON_A_GRID


def _misleads_stencils(run: PDEDataset, name: str) -> bool:
    """Whether a short axis has noise or detail beyond it, or neighbours share noise."""
    values, coords = run.fields[name], list(run.coords.values())
    spread = field_spread(values)
    for axis, other in permutations(range(values.ndim), 2):
        planes = _some_planes(values, axis, other)
        high, lower = (differences(planes, coords[axis][:_LONGEST], order) for order in (8, 4))
        size = typical_size(high)
        across = typical_size(differences(planes.swapaxes(0, 1), coords[other][:_LONGEST], 8))
        is_rough = size > _UNRESOLVED * spread or min(size, across) > FAINTEST * spread
        if values.ndim == 2 and len(planes) < FEWEST_PIXELS and is_rough:
            return True
        # Differences of every order have one size only if they are of noise that is white.
        is_noise = size > FAINTEST * spread and 0.8 * size < typical_size(lower) < 1.25 * size
        if is_noise and _correlation(high[:, 1:], high[:, :-1]) > _SHARED:
            return True
    return False


def _some_planes(values: Floats, first: int, second: int) -> Floats:
    """(first, second, planes)"""
    along = np.moveaxis(values, (first, second), (0, 1))[:_LONGEST, :_LONGEST]
    if along.ndim == 2:
        return along[..., None]
    count = max(_SAMPLE // (along.shape[0] * along.shape[1]), 1)
    return along[..., np.unique(np.linspace(0, along.shape[2] - 1, count + 2).astype(int)[1:-1])]


def _correlation(a: Floats, b: Floats) -> float:
    """A lower bound, from how often their signs agree, which large values cannot sway."""
    signs = np.sign(a * b)
    count = max(int(np.isfinite(signs).sum()), 1)
    return float(np.sin(np.pi / 2 * (np.nansum(signs) - _DEVIATIONS * count**0.5) / count))
