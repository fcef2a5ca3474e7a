"""A sweep's figures."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..plotter.style import BLUE, GREY, HALF_WIDTH, INK, PALE, WIDTH, annotate, canvas
from .plan import label
from .summary import setting_columns

_MOST_ROWS, _MOST_PANELS, _MOST_LANES, _LONGEST_LABEL = 120, 8, 20, 60
_LANE = 0.8  # of the distance between two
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
    """For each data set, the share of runs that had arrived at the known equation.

    Each setting has a lane of its own, since settings that do equally well would hide each other.
    """
    judged = table[table.recovered.notna()]
    others = [name for name in varying if name not in ("data", "lhs")]
    numbers = judged.groupby(others, sort=False, dropna=False).ngroup() if others else 0
    judged = judged.assign(lane=numbers)
    subjects = [runs for _, runs in judged.groupby(["data", "lhs"], sort=False)]
    lanes = [_name(runs.iloc[0], others) for _, runs in judged.groupby("lane")][:_MOST_LANES]
    count = min(len(subjects), _MOST_PANELS) or 1
    figure, panels = canvas(count, HALF_WIDTH + 2.6 * count, 1.8 + 0.5 * len(lanes), sharey=True)
    for panel, runs in zip(panels, subjects, strict=False):
        last = runs.iterations.fillna(0).max() or 1
        for lane, group in runs[runs.lane < len(lanes)].groupby("lane"):
            found, floor = sorted(group.discovery_iteration.dropna()), lane + _LANE / 2
            shares = np.append(np.arange(len(found) + 1), len(found)) / len(group)
            steps = [0, *found, last], floor - _LANE * shares
            panel.fill_between([0, last], floor, floor - _LANE, color=PALE, linewidth=0)
            panel.fill_between(*steps, floor, step="post", color=BLUE, alpha=0.35, linewidth=0)
            panel.step(*steps, where="post", color=BLUE, linewidth=1.2)
            panel.text(last, lane, f" {shares[-1]:.0%}", va="center", fontsize=8.5)
        panel.set_xlim(0, 1.2 * last)
        annotate(panel, _name(runs.iloc[0], ["data", "lhs"]), "iteration")
    first = panels[0]
    title = first.get_title() or "No equation is known"
    annotate(first, title, "iteration", "share recovered, 0 to 100%")
    first.set_yticks(range(len(lanes)), lanes, color=INK, parse_math=False)
    first.set_ylim(max(len(lanes), 1) - 0.5, -0.5)
    if len(subjects) > count or judged.lane.nunique() > len(lanes):
        _note_cut(figure, f"{_MOST_PANELS} data sets and {_MOST_LANES} settings")
    return figure
