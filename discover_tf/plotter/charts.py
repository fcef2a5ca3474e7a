"""Line and point charts: the search, the front, the fit, and slices of a simulation."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..result import Result
from ..result.curve import FittedCurve
from ..result.records import Entry
from ..runtime.arrays import Floats
from .maps import View, spread
from .style import (
    BLUE,
    GREY,
    HALF_WIDTH,
    INK,
    ORANGE,
    annotate,
    canvas,
    legend,
    position,
    with_unit,
)

_MOST_DOTS = 4000
_SLICES = 4
_LABEL_INCHES = 0.34
_NMSE_FLOOR = 1e-32  # an exact fit still needs a place on a log axis

REWARDS = {"best_reward": "Best reward so far", "batch_mean_reward": "Mean reward of the batch"}
TRAINING = {
    "elite_mean_reward": "Elite reward",
    "batch_mean_reward": "Batch reward",
    "entropy_loss": "Entropy loss",
    "baseline": "Baseline",
}


def history_figure(history: pd.DataFrame, titles: dict[str, str]) -> Figure:
    """A panel per column, each on its own scale."""
    figure, panels = canvas(len(titles), height=2.5)
    for panel, (column, title) in zip(panels, titles.items(), strict=True):
        panel.plot(
            history["iteration"],
            history[column],
            color=ORANGE if column == "best_reward" else BLUE,
            drawstyle="steps-post" if column == "best_reward" else "default",
            marker="." if len(history) < 15 else "",
            linewidth=1.4,
        )
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        annotate(panel, title, "iteration")
    return figure


def curves_figure(curves: Sequence[FittedCurve], units: dict[str, str]) -> Figure:
    figure, panels = canvas(len(curves))
    for panel, curve in zip(panels, curves, strict=True):
        curve.plot(panel, color=BLUE)
        annotate(panel, x=with_unit(curve.argument, units), y=curve.label)
    return figure


def pareto_figure(result: Result) -> Figure:
    def points(entries: Sequence[Entry]) -> tuple[list[int], list[float]]:
        return [e.complexity for e in entries], [max(e.nmse, _NMSE_FLOOR) for e in entries]

    figure, (panel,) = canvas(height=max(3.6, 1 + _LABEL_INCHES * len(result.front)))
    sizes, errors = points([*result.front, result.best])
    panel.plot(*points(result.front), "o-", color=BLUE, drawstyle="steps-post", label="front")
    marks: dict[str, Any] = {
        "linestyle": "",
        "markerfacecolor": "none",
        "markeredgewidth": 1.8,
        "markersize": 12,
    }
    if result.rivals:
        panel.plot(*points(result.rivals), marker="s", color=GREY, label="rival", **marks)
    if result.equation:
        panel.plot(*points([result.best]), marker="D", color=ORANGE, label="answer", **marks)
    if max(errors) > 20 * min(errors):
        panel.set_yscale("log")
    panel.margins(y=0.12)
    panel.set_xlim(min(sizes) - 0.7, max(sizes) + 0.7)
    panel.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    annotate(panel, x="terms" if result.preview.coords else "tokens", y="nmse")
    legend(panel, markerscale=0.7, loc="lower left")
    _label_front(panel, result.front)
    return figure


def _label_front(panel: Axes, front: Sequence[Entry]) -> None:
    """The equations stand in a column beside the panel, since points may nearly coincide."""
    for row, entry in enumerate(front):
        point, number = (entry.complexity, max(entry.nmse, _NMSE_FLOOR)), str(row + 1)
        panel.annotate(number, point, (7, 7), textcoords="offset points", fontsize=9, color=INK)
        equation = textwrap.fill(str(entry.equation), 62, max_lines=2, placeholder=" ...")
        panel.annotate(
            f"{number}:  {equation}",
            (1, 1),
            (12, -72 * _LABEL_INCHES * row),
            xycoords="axes fraction",
            textcoords="offset points",
            va="top",
            fontsize=9,
            color=INK,
            parse_math=False,
        )


def parity_figure(name: str, measured: Floats, predicted: Floats) -> Figure:
    both = np.isfinite(measured) & np.isfinite(predicted)
    measured, predicted = measured[both], predicted[both]
    figure, (panel,) = canvas(width=HALF_WIDTH, height=3.6)
    # The worst point is always among those drawn.
    shown = spread(len(measured), _MOST_DOTS) + list(np.argsort(abs(measured - predicted))[-1:])
    size, alpha = (22, 0.75) if len(shown) < 300 else (6, 0.35)
    panel.scatter(measured[shown], predicted[shown], size, BLUE, alpha=alpha, linewidths=0)
    limits = (*panel.get_xlim(), *panel.get_ylim())
    span = min(limits), max(limits)
    panel.plot(span, span, color=GREY, linewidth=0.8, zorder=0)
    panel.set(xlim=span, ylim=span)
    if len(measured) and np.ptp(measured):
        score = 1 - np.mean((measured - predicted) ** 2) / measured.var()
        panel.text(0.05, 0.92, f"R\N{SUPERSCRIPT TWO} = {score:.4f}", transform=panel.transAxes)
    annotate(panel, x=f"measured {name}", y=f"predicted {name}")
    return figure


def slices_figure(view: View, name: str, data: Floats, simulated: Floats, errors: Floats) -> Figure:
    """Profiles along the first axis at a few of the times reached, and the error at each time."""
    figure, (profiles, growth) = canvas(2, width_ratios=(2, 1))
    _profiles(profiles, view, name, data, simulated)
    growth.plot(view.coords[view.clock], errors, color=ORANGE)
    growth.set_ylim(bottom=0)
    annotate(growth, "Relative L2 error", with_unit(view.clock, view.units))
    return figure


def _profiles(panel: Axes, view: View, name: str, data: Floats, simulated: Floats) -> None:
    kept = [view.plane[0], view.clock]
    along, times = (view.coords[axis] for axis in kept)
    data, simulated = view.cut(data, kept), view.cut(simulated, kept)
    reached = [i for i in np.argsort(times) if np.isfinite(simulated[:, i]).any()]
    for rank, index in enumerate(reached[i] for i in spread(len(reached), _SLICES)):
        colour = colormaps["viridis"](0.8 * rank / (_SLICES - 1))
        label = position(view.clock, times[index], view.units)
        panel.plot(along, data[:, index], color=colour, linewidth=4.5, alpha=0.3)
        panel.plot(along, simulated[:, index], color=colour, linewidth=1.2, label=label)
    title = ", ".join(filter(None, ["Data (broad) and simulation (thin)", view.place(kept)]))
    annotate(panel, title, with_unit(kept[0], view.units), with_unit(name, view.units))
    legend(panel, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.2)
