"""Colour maps of gridded values: the field, and two versions of one quantity side by side."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure

from ..runtime.arrays import Floats
from .style import BLUE, GREY, ORANGE, annotate, canvas, legend, position, with_unit

_MOST_CELLS = 400  # along an axis; a panel has no more pixels
_SNAPSHOTS = 3
# A peak this far above the median would leave a linear map nearly blank.
_WIDE_RANGE = 30
_MOST_DECADES = 2


@dataclass(frozen=True)
class View:
    """How to cut arrays whose axes are `coords`, time last, down to a plane or a line."""

    coords: Mapping[str, Floats]
    units: Mapping[str, str]
    moment: int = -1  # the time slice shown when space fills the plane

    @property
    def clock(self) -> str:
        return list(self.coords)[-1]

    @property
    def is_line(self) -> bool:
        return len(self.coords) == 1

    @property
    def plane(self) -> list[str]:
        """The horizontal and the vertical axis."""
        return list(self.coords)[:2]

    def cut(self, values: Floats, kept: Sequence[str]) -> Floats:
        return values[tuple(slice(None) if a in kept else self._index(a) for a in self.coords)]

    def place(self, kept: Sequence[str]) -> str:
        """Where `cut` cuts, such as "z = 0.5, t = 2"."""
        fixed = [axis for axis in self.coords if axis not in kept]
        return ", ".join(position(a, self.coords[a][self._index(a)], self.units) for a in fixed)

    def _index(self, axis: str) -> int:
        return self.moment if axis == self.clock else len(self.coords[axis]) // 2


def spread(count: int, most: int) -> list[int]:
    """At most `most` evenly spread indices, both ends included."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def field_figure(view: View, name: str, values: Floats) -> Figure:
    """Over space and time, as snapshots when there are several space axes, or as a line."""
    if view.is_line:
        figure, (panel,) = canvas()
        panel.plot(view.coords[view.clock], values, color=BLUE)
        annotate(panel, x=with_unit(view.clock, view.units), y=with_unit(name, view.units))
        return figure
    views = [view]
    if view.clock not in view.plane:
        moments = spread(values.shape[-1], _SNAPSHOTS)
        views = [View(view.coords, view.units, moment) for moment in moments]
    figure, panels = canvas(len(views), sharey=True)
    planes = [each.cut(values, view.plane) for each in views]
    titles = [each.place(view.plane) for each in views]
    _draw(panels, view, planes, titles, _colours(planes, False), with_unit(name, view.units))
    _label_vertical_axis(panels, view)
    return figure


def comparison_figure(
    view: View, titles: Sequence[str], first: Floats, second: Floats, may_be_log: bool = True
) -> Figure:
    """The two on one scale, and the first minus the second on its own."""
    if view.is_line:
        return _compared_lines(view, titles, first, second)
    figure, panels = canvas(3, sharey=True)
    planes = [view.cut(np.where(np.isinf(v), np.nan, v), view.plane) for v in (first, second)]
    difference = [planes[0] - planes[1]]
    _draw(panels[:2], view, planes, titles, _colours(planes, may_be_log))
    _draw(
        panels[2:], view, difference, ["Difference"], _colours(difference, may_be_log, centred=True)
    )
    _label_vertical_axis(panels, view)
    if place := view.place(view.plane):
        figure.suptitle(place, fontsize=9.5, parse_math=False)
    return figure


def _compared_lines(view: View, titles: Sequence[str], first: Floats, second: Floats) -> Figure:
    figure, (both, difference) = canvas(2, width_ratios=(2, 1))
    times, label = view.coords[view.clock], with_unit(view.clock, view.units)
    both.plot(times, first, color=BLUE, linewidth=3, alpha=0.4, label=titles[0])
    both.plot(times, second, color=ORANGE, linewidth=1.2, label=titles[1])
    annotate(both, x=label)
    legend(both, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    difference.plot(times, first - second, color=GREY, linewidth=1)
    annotate(difference, "Difference", label)
    return figure


def _label_vertical_axis(panels: Sequence[Axes], view: View) -> None:
    panels[0].set_ylabel(with_unit(view.plane[1], view.units), parse_math=False)


def _draw(
    panels: Sequence[Axes],
    view: View,
    planes: Sequence[Floats],
    titles: Sequence[str],
    colours: dict[str, Any],
    bar_label: str = "",
) -> None:
    across, up = (view.coords[axis] for axis in view.plane)
    columns, rows = (spread(len(axis), _MOST_CELLS) for axis in (across, up))
    for panel, plane, title in zip(panels, planes, titles, strict=True):
        mesh = panel.pcolormesh(
            across[columns], up[rows], plane[np.ix_(columns, rows)].T, rasterized=True, **colours
        )
        panel.set_facecolor(GREY)  # shows through the holes
        annotate(panel, title, with_unit(view.plane[0], view.units))
    bar = panels[0].figure.colorbar(mesh, ax=panels, pad=0.02, aspect=22)
    bar.set_label(bar_label, parse_math=False)
    bar.ax.tick_params(labelsize=8.5)
    bar.ax.yaxis.get_offset_text().set(fontsize=8.5, ha="left")
    bar.ax.spines[:].set_visible(False)
    norm = colours["norm"]
    if isinstance(norm, SymLogNorm):
        decades = norm.linthresh * 10.0 ** np.arange(_MOST_DECADES + 1)
        ticks = [tick for tick in (*-decades[::-1], 0, *decades) if abs(tick) <= (norm.vmax or 0)]
        bar.set_ticks(ticks, labels=[f"{t:g}".replace("-", "\N{MINUS SIGN}") for t in ticks])
        bar.minorticks_off()
        bar.set_label("symmetric log", fontsize=8, color=GREY)


def _colours(planes: Sequence[Floats], may_be_log: bool, centred: bool = False) -> dict[str, Any]:
    values = np.concatenate([plane[np.isfinite(plane)] for plane in planes])
    if not values.any():
        return {"norm": Normalize(-1, 1), "cmap": "RdBu_r"}
    low, high = float(values.min()), float(values.max())
    peak, median = max(high, -low), float(np.median(np.abs(values)))
    if may_be_log and peak > _WIDE_RANGE * median:
        linear = 10.0 ** math.ceil(math.log10(max(median / 3, peak / 10**_MOST_DECADES)))
        return {"norm": SymLogNorm(linear, vmin=-peak, vmax=peak), "cmap": "RdBu_r"}
    if centred or min(high, -low) > 0.1 * peak:
        return {"norm": Normalize(-peak, peak), "cmap": "RdBu_r"}
    margin = 0.1 * peak if high - low < 1e-9 * peak else 0  # a constant still needs a range
    return {"norm": Normalize(low - margin, high + margin), "cmap": "viridis"}
