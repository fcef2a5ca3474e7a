"""The look that all figures share. It is set on each figure, never in matplotlib's globals."""

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREY, PALE, INK = "#2166ac", "#d9661f", "#7b8794", "#e4e7eb", "#1f2933"
WIDTH, HALF_WIDTH = 10.0, 4.9  # inches
DPI = 130


def canvas(
    columns: int = 1, width: float = WIDTH, height: float = 3.1, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with a row of panels."""
    figure = Figure((width, height), DPI, layout="constrained")
    panels = list(figure.subplots(1, columns, squeeze=False, **options)[0])
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[["left", "bottom"]].set_color(GREY)
        panel.tick_params(which="both", color=GREY, labelcolor=INK, labelsize=8.5)
        panel.locator_params(nbins=5)
        panel.ticklabel_format(scilimits=(-3, 4), useOffset=False)
    return figure, panels


def annotate(panel: Axes, title: str = "", x: str = "", y: str = "") -> None:
    """Titles and labels, shown as they are: a dollar sign in a name does not start a formula."""
    panel.set_title(title, fontsize=10.5, color=INK, parse_math=False)
    panel.set_xlabel(x, color=INK, parse_math=False)
    panel.set_ylabel(y, color=INK, parse_math=False)


def legend(panel: Axes, **options: Any) -> None:
    for text in panel.legend(frameon=False, fontsize=8.5, **options).get_texts():
        text.set_parse_math(False)


def with_unit(name: str, units: Mapping[str, str]) -> str:
    return f"{name} [{units[name]}]" if units.get(name) else name


def position(name: str, value: float, units: Mapping[str, str]) -> str:
    return f"{name} = {value:.4g} {units.get(name, '')}".rstrip()
