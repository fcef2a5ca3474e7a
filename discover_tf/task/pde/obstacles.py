"""Solids in the domain, which solvers and instruments often store as exact zeros."""

from collections.abc import Sequence
from dataclasses import replace
from types import MappingProxyType

import numpy as np
import scipy
from numpy.typing import NDArray

from ...runtime.arrays import Floats
from .dataset import PDEDataset

# A smooth tail that was rounded to zero ends in a far smaller share of the field's usual step.
_LEAST_STEP = 0.1


def solid_region(values: Floats, time: int | None) -> NDArray[np.bool_]:
    """Over the axes but `time`: the areas that are always zero, and whose rim the field keeps
    touching.

    A nodal line or an edge has no area. The rim of a compact support moves, so what the field
    never reaches has zeros around it for most of the time.
    """
    frames = values[None] if time is None else np.moveaxis(values, time, 0)
    is_zero = ~frames.any(axis=0)
    solid = np.zeros(is_zero.shape, bool)
    if not (is_zero.ndim and (cores := scipy.ndimage.binary_erosion(is_zero)).any()):
        return solid
    areas, _ = scipy.ndimage.label(scipy.ndimage.binary_dilation(cores, iterations=2) & is_zero)
    steps = np.abs(np.diff(frames, axis=1))
    least = _LEAST_STEP * steps[steps > 0].mean() if (steps > 0).any() else np.inf
    for number, box in enumerate(scipy.ndimage.find_objects(areas), 1):
        near = tuple(slice(max(part.start - 1, 0), part.stop + 1) for part in box)
        area = areas[near] == number
        rim = frames[:, *near][:, scipy.ndimage.binary_dilation(area)]
        if np.median(np.fmax.reduce(np.abs(rim), axis=1)) > least:
            solid[near] |= area
    return solid


def without_obstacles(runs: Sequence[PDEDataset]) -> tuple[list[PDEDataset], tuple[str, ...]]:
    """The runs with their solid regions as missing values, and a remark on each region."""
    found = list(map(_without_obstacles, runs))
    remarks = dict.fromkeys(remark for _, own in found for remark in own)
    return [run for run, _ in found], tuple(remarks)


def _without_obstacles(run: PDEDataset) -> tuple[PDEDataset, list[str]]:
    """Only fields with an equation count: any other may be a map of where a source acts."""
    fields, remarks = dict(run.fields), []
    for name, clock, order in map(run.parse_left_side, run.left_sides):
        time = None if run.variables.is_steady(order) else list(run.coords).index(clock)
        if not (solid := solid_region(fields[name], time)).any():
            continue
        everywhere = solid if time is None else np.expand_dims(solid, time)
        fields[name] = np.where(everywhere, np.nan, fields[name])
        space = [each for at, each in enumerate(run.coords.items()) if at != time]
        where = ", ".join(
            f"{axis} from {points[at].min():.3g} to {points[at].max():.3g}"
            for (axis, points), at in zip(space, solid.nonzero(), strict=True)
        )
        remarks.append(
            f"{name} is exactly zero in a fixed region of {solid.sum()} points ({where}). That is "
            "taken for a solid, and left out as if it were missing."
        )
    return replace(run, fields=MappingProxyType(fields)) if remarks else run, remarks
