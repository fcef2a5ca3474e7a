"""Measurements with the fitted solution over them, and what it leaves."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure
from scipy.interpolate import make_interp_spline

from ..result.preview import Preview
from .maps import spread
from .style import BLUE, GREY, ORANGE, annotate, canvas, legend, position, with_unit

_CURVES = 5
_SLICE = 0.015  # of an axis: scattered points this near to a curve are drawn with it
_FEW_DOTS = 500


def measurements_figure(preview: Preview) -> Figure:
    figure, (left, right) = canvas(2, height=3.6, width_ratios=(3, 2))
    name, axes = with_unit(preview.field_name, preview.units), list(preview.points)
    if len(axes) == 2:
        _profiles(left, preview, name)
    else:  # no curve runs through points in a volume
        clock = preview.points[axes[-1]]
        left.plot(clock, preview.observed, ".", color=BLUE, alpha=0.5, label="measured")
        if len(axes) == 1 and preview.field is not None:
            left.plot(preview.coords[axes[0]], preview.field, color=ORANGE, label="solution")
        else:
            left.plot(clock, preview.predicted, "_", color=ORANGE, label="solution")
        annotate(left, "Measurements and solution", with_unit(axes[-1], preview.units), name)
        legend(left)
    _residuals(right, preview, name)
    return figure


def _profiles(panel: Axes, preview: Preview, name: str) -> None:
    """Along space for frames, and along time for probes."""
    (space, clock), points = preview.points, preview.points
    has_probes = len(np.unique(points[space])) < min(len(np.unique(points[clock])), 1 / _SLICE)
    along, across = (clock, space) if has_probes else (space, clock)
    assert preview.field is not None
    solution = make_interp_spline(preview.coords[across], preview.field, axis=int(not has_probes))
    places = np.unique(points[across])
    reach = _SLICE * np.ptp(places) * (len(places) > 1 / _SLICE)
    for rank, place in enumerate(places[spread(len(places), _CURVES)]):
        colour = colormaps["viridis"](0.85 * rank / (_CURVES - 1))
        near, label = (
            np.abs(points[across] - place) <= reach,
            position(across, place, preview.units),
        )
        panel.plot(points[along][near], preview.observed[near], ".", color=colour, alpha=0.6)
        panel.plot(preview.coords[along], solution(place), color=colour, label=label)
    annotate(panel, "Measurements (dots) and solution", with_unit(along, preview.units), name)
    legend(panel, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2)


def _residuals(panel: Axes, preview: Preview, name: str) -> None:
    residuals, axes = preview.observed - preview.predicted, list(preview.points)[:2]
    labels = [*(with_unit(axis, preview.units) for axis in axes), name]
    places, size = [preview.points[axis] for axis in axes], 24 if len(residuals) < _FEW_DOTS else 7
    if len(axes) == 1:
        panel.axhline(0, color=GREY, linewidth=0.8)
        panel.scatter(places[0], residuals, size, BLUE, linewidths=0)
    else:
        dots = panel.scatter(
            places[0], places[1], size, residuals, cmap="RdBu_r", norm=CenteredNorm()
        )
        dots.set_linewidth(0)
        panel.figure.colorbar(dots, ax=panel, pad=0.02).ax.tick_params(labelsize=8.5)
    annotate(panel, "Measured minus solution", *labels[:2])
