"""A sweep's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from ..plotter.style import BLUE, GREY, HALF_WIDTH, INK, PALE, WIDTH, annotate, canvas, legend
from .plan import label
from .summary import setting_columns

_MOST_ROWS, _MOST_PANELS, _MOST_CURVES, _LONGEST_LABEL = 120, 8, 20, 60
_PANELS = {
    "rate": "Share recovered",
    "discovery_iteration": "Iteration of discovery",
    "coefficient_error": "Coefficient error",
    "reward": "Reward",
}


def figures(table: pd.DataFrame, summary: pd.DataFrame) -> dict[str, Figure]:
    varying = [name for name in setting_columns(table) if table[name].nunique(dropna=False) > 1]
    return {"summary": _intervals(summary, varying), "discovery": _curves(table, varying)}


def _name(row: Any, columns: list[str]) -> str:
    plain = [str(row[name]) for name in ("data", "lhs", "variant") if name in columns]
    point = {name: row[name] for name in columns if name not in ("data", "lhs", "variant")}
    return label(", ".join(plain), "", point)[:_LONGEST_LABEL]


def _note_cut(figure: Figure, what: str) -> None:
    figure.supxlabel(f"Only the first {what} are drawn; the tables have all.", fontsize=8.5)


def _intervals(summary: pd.DataFrame, varying: list[str]) -> Figure:
    rows = summary.head(_MOST_ROWS)
    shown = [name for name in _PANELS if rows[name].notna().any()] or ["reward"]
    figure, panels = canvas(len(shown), WIDTH + 2, 1.2 + 0.24 * len(rows), sharey=True)
    places = np.arange(len(rows))
    for panel, name in zip(panels, shown, strict=True):
        panel.hlines(places, rows[f"{name}_low"], rows[f"{name}_high"], GREY)
        panel.plot(rows[name], places, "o", color=BLUE, markersize=4.5)
        panel.grid(axis="y", color=PALE)
        panel.set_axisbelow(True)
        if name == "rate":
            panel.set_xlim(-0.04, 1.04)
        annotate(panel, _PANELS[name], "95% interval" if name == "rate" else "median, 95% interval")
    names = [_name(row, varying or ["data"]) for _, row in rows.iterrows()]
    panels[0].set_yticks(places, names, color=INK, parse_math=False)
    panels[0].set_ylim(len(rows) - 0.4, -0.6)
    if len(summary) > len(rows):
        _note_cut(figure, f"{_MOST_ROWS} settings")
    return figure


def _curves(table: pd.DataFrame, varying: list[str]) -> Figure:
    """For each data set, the share of runs that had arrived at the known equation."""
    judged = table[table.recovered.notna()]
    subjects = [runs for _, runs in judged.groupby(["data", "lhs"], sort=False)]
    count = min(len(subjects), _MOST_PANELS) or 1
    figure, panels = canvas(count, HALF_WIDTH + 2.6 * count, 4.0, sharey=True)
    others = [name for name in varying if name not in ("data", "lhs")]
    shades = colormaps["tab20"]
    palette = iter([shades(i) for start in (0, 1) for i in range(start, _MOST_CURVES, 2)])
    colours: dict[str, Any] = {}
    is_cut = len(subjects) > count
    for panel, runs in zip(panels, subjects, strict=False):
        last = runs.iterations.fillna(0).max() or 1
        for _, group in runs.groupby(others or ["data"], sort=False, dropna=False):
            name = _name(group.iloc[0], others)
            if name not in colours and len(colours) == _MOST_CURVES:
                is_cut = True
                continue
            if name not in colours:
                colours[name] = next(palette) if others else BLUE
                panels[-1].plot([], [], color=colours[name], label=f" {name}")
            found = sorted(group.discovery_iteration.dropna())
            shares = np.append(np.arange(len(found) + 1), len(found)) / len(group)
            panel.step([0, *found, last], shares, where="post", color=colours[name])
        annotate(panel, _name(runs.iloc[0], ["data", "lhs"]), "iteration")
    first = panels[0]
    annotate(first, first.get_title() or "No equation is known", "iteration", "share recovered")
    first.set_ylim(-0.03, 1.03)
    if others and colours:
        legend(panels[-1], loc="upper left", bbox_to_anchor=(1, 1))
    if is_cut:
        _note_cut(figure, f"{_MOST_PANELS} data sets and {_MOST_CURVES} settings")
    return figure
