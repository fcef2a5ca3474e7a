"""What a report says, and in which order."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..errors import DiscoverError
from ..result import Result
from ..result.preview import Preview
from . import charts, formula, maps
from .measurements import measurements_figure
from .style import with_unit

if TYPE_CHECKING:
    from ..task.pde.dataset import PDEDataset


NAMES = (
    *("equation", "contributions", "tree", "field", "left_side", "parity", "pareto"),
    *("simulation", "slices", "rewards", "training", "curves", "measurements"),
)


class Picture(NamedTuple):
    name: str
    figure: Figure
    caption: str


class Table(NamedTuple):
    title: str
    frame: pd.DataFrame


class Section(NamedTuple):
    title: str
    items: list[Picture | Table | str]


Items = Iterator[Picture | Table | str]


def sections(result: Result) -> list[Section]:
    """For one left side."""
    parts = {
        "Equation": _answer(result),
        "Fit to the data": _fit(result),
        "Alternatives" if result.equation else "Rejected attempts": _alternatives(result),
        "Search": _search(result),
    }
    return [Section(title, shown) for title, items in parts.items() if (shown := list(items))]


def _answer(result: Result) -> Items:
    if (equation := result.equation) is None:
        return
    yield Picture("equation", formula.equation_figure(equation, result.latex_forms()), "")
    if equation.terms:
        yield Table("", result.coefficients().dropna(axis="columns", how="all"))
        yield from (Table("Numbers inside the terms", each) for each in result.shown_numbers())
        if curves := list(result.curves.values()):
            yield Picture(
                "curves",
                charts.curves_figure(curves, result.preview.units),
                "Over the range of the data. The band is two uncertainties each way.",
            )
        yield Picture(
            "contributions",
            formula.contributions_figure(equation, result.preview.contributions),
            "Root mean square of each term, with its coefficient. Terms that cancel can exceed 1.",
        )
    yield Picture("tree", formula.tree_figure(equation), "The right side as a tree.")


def _fit(result: Result) -> Items:
    preview = result.preview
    source = "the equation" if result.equation else "the closest attempt, which was rejected"
    name = _left_side_label(result.best.equation.lhs, preview)
    rows = " Each value is an average over one window, as in the fit." if preview.windows else ""
    if preview.points:
        name = with_unit(preview.field_name, preview.units)
        caption = f"The solution of {source}, with its start and edges fitted to the measurements."
        yield Picture("measurements", measurements_figure(preview), caption)
    elif preview.field is not None:
        view = maps.View(preview.coords, preview.units, preview.field.shape[-1] // 2)
        holes = " Grey marks missing values." if np.isnan(preview.field).any() else ""
        figure = maps.field_figure(view, preview.field_name, preview.field)
        yield Picture("field", figure, f"The observed field {preview.field_name}.{holes}")
        view = maps.View(preview.rows, preview.units, preview.observed.shape[-1] // 2)
        titles = f"Observed {name}", f"Predicted {name}"
        yield Picture(
            "left_side",
            maps.comparison_figure(view, titles, preview.observed, preview.predicted),
            f"The left side from the data and from {source}, on one scale. "
            f"Observed minus predicted has a scale of its own.{rows}",
        )
    figure = charts.parity_figure(name, preview.observed, preview.predicted)
    yield Picture("parity", figure, f"Predictions of {source}. On the line they are exact.{rows}")
    caption = "The lowest error found at each size."
    yield Picture("pareto", charts.pareto_figure(result), caption)


def _left_side_label(lhs: str, preview: Preview) -> str:
    if not preview.coords:
        return with_unit(lhs, preview.units)
    clock = list(preview.coords)[-1]
    above, below = preview.units.get(preview.field_name), preview.units.get(clock)
    if not (above and below):
        return lhs
    power = "" if lhs == f"{preview.field_name}_{clock}" else "\N{SUPERSCRIPT TWO}"
    above, below = (f"({unit})" if set(unit) & set("/* ") else unit for unit in (above, below))
    return f"{lhs} [{above}/{below}{power}]"


def _alternatives(result: Result) -> Items:
    ranking = result.ranking()
    yield Table("", ranking if result.equation else ranking.drop(columns="chosen"))
    if result.rivals:
        rows = [(str(e.equation), e.complexity, e.nmse, e.reward) for e in result.rivals]
        frame = pd.DataFrame(rows, columns=["equation", "complexity", "nmse", "reward"])
        yield Table("Rivals that the data cannot rule out", frame)
    if result.stability_votes:
        votes = [(str(entry.equation), n) for entry, n in result.stability_votes]
        yield Table("Stability votes", pd.DataFrame(votes, columns=["equation", "votes"]))


def _search(result: Result) -> Items:
    if result.history.empty:
        yield "No search was needed."
        return
    yield f"It ran for {len(result.history)} iterations (stop reason: {result.stop_reason})."
    figure = charts.history_figure(result.history, charts.REWARDS)
    yield Picture("rewards", figure, "Reward weighs the fit against the length, and is at most 1.")
    yield Picture(
        "training",
        charts.history_figure(result.history, charts.TRAINING),
        "The controller learns from the elite, the best draws of a batch, less the baseline. "
        "The entropy loss keeps it exploring.",
    )


def simulation_section(result: Result, run: "PDEDataset | None", seconds: float) -> Section:
    """For all the left sides together."""
    if run is None:
        hint = "To see the equation integrated, give the data: dataset= or --data."
        return Section("", [hint])
    return Section("Simulation", list(_simulation(result, run, seconds)))


def _simulation(result: Result, run: "PDEDataset", seconds: float) -> Items:
    try:
        simulation = result.simulate(run, max_seconds=seconds)
    except DiscoverError as error:
        yield f"The equation could not be integrated: {error}."
        return
    axes = result.best.equation.variables.axes
    edges = " and the edges" * (len(axes) > 1)
    yield f"Integrated from the start{edges} of {run.name!r}. {simulation.message}"
    times, order = run.coords[axes[-1]], [list(run.coords).index(axis) for axis in axes]
    if simulation.status == "timed out":
        yield f"The limit was {seconds:g} s; see simulation_seconds= or --simulation-seconds."
    first = next(iter(simulation.fields.values())).transpose(order)
    reached = np.flatnonzero(np.isfinite(first.reshape(-1, len(times))[0]))
    if simulation.status == "blew up" or len(reached) < 2:
        return
    coords = {axis: run.coords[axis] for axis in axes[:-1]} | {axes[-1]: times[reached]}
    view = maps.View(coords, {**result.preview.units, **run.units}, int(times[reached].argmax()))
    for index, (name, values) in enumerate(simulation.fields.items()):
        data, simulated = (v.transpose(order)[..., reached] for v in (run.fields[name], values))
        label, suffix = with_unit(name, view.units), f"_{index + 1}" if index else ""
        titles = f"Observed {label}", f"Simulated {label}"
        figure = maps.comparison_figure(view, titles, data, simulated, may_be_log=False)
        yield Picture(f"simulation{suffix}", figure, "The difference is observed minus simulated.")
        if view.is_line:
            continue
        errors = simulation.error_by_time[reached]
        figure = charts.slices_figure(view, name, data, simulated, errors)
        yield Picture(f"slices{suffix}", figure, "Time slices, and the error at each time.")


def settings(result: Result) -> dict[str, Any]:
    """The config, with nested groups spelled out as in `library.operators`."""
    return pd.json_normalize(result.config.stored()).astype(object).iloc[0].to_dict()
