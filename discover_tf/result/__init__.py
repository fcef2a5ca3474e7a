"""What a search found, with the settings that it used. It needs neither TensorFlow nor numba."""

import html
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..config.weights import ControllerWeights
from ..equation import Equation
from ..errors import DiscoverError
from ..task.data import Data
from ..task.regression.dataset import named_columns
from . import file
from .curve import FittedCurve
from .records import Entry, Findings, Verdict, interval

if TYPE_CHECKING:
    from ..simulate import Simulation

MEANINGS: dict[Verdict, str] = {
    "settled": "The equation explains the data, and nothing as simple that was tried comes close.",
    "ambiguous": "Other equations explain the data as well; a run from another start may decide.",
    "approximate": "The equation fits, but may only approximate the law.",
    "none": "Even the closest attempt leaves too much of the left side unexplained.",
    "unchecked": "This is simply the highest reward; nothing has tested whether it is the law.",
}
RUNS_DIFFER = (
    "The runs share these terms but not their coefficients, so the equation shows the mean over "
    "the runs. Give what differs between them as parameters, to find one law for all."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Findings):
    data: Data | None = None  # what was fitted; not saved
    controller: ControllerWeights | None = None  # as the search left it; not saved

    @property
    def equation(self) -> Equation | None:
        return None if self.verdict == "none" else self.best.equation

    @property
    def equations(self) -> dict[str, Equation | None]:
        """By left side."""
        return {each.best.equation.lhs: each.equation for each in (self, *self.others)}

    @property
    def reward(self) -> float:
        return self.best.reward

    @property
    def nmse(self) -> float:
        return self.best.nmse

    def pareto_front(self) -> list[Entry]:
        """The programs that no other matches in both size and fit, smallest first."""
        return list(self.front)

    def coefficients(self) -> pd.DataFrame:
        """A row per term. `low` to `high` is a 95% interval; for a clean open form, a rough one."""
        terms = self.best.equation.terms
        names = list(map(self.best.equation.term_text, terms))
        weights, errors = np.array(list(terms.values())), np.array(self.uncertainties or np.nan)
        columns: dict[str, Any] = {
            "term": names,
            "coefficient": weights,
            "uncertainty": errors,
            **interval(weights, errors),
            "selected": [self.selection_rates.get(name, np.nan) for name in names],
            "contribution": self.preview.contributions,
        }
        return pd.DataFrame(columns)

    def numbers(self) -> pd.DataFrame:
        """A row per fitted number inside a term, with an interval as in `coefficients()`.

        That of a snapped number lies around the value that it was given.
        """
        inner, equation = self.inner_numbers, self.best.equation
        values = np.array([each.value for each in inner], float)
        errors = np.array([each.uncertainty for each in inner], float)
        columns: dict[str, Any] = {
            "term": [equation.part_text(each.part) for each in inner],
            "name": [each.name for each in inner],
            "value": values,
            "uncertainty": errors,
            **interval(values, errors),
            "snapped": np.array([each.is_snapped for each in inner], bool),
        }
        return pd.DataFrame(columns)

    @property
    def curves(self) -> dict[str, FittedCurve]:
        """The answer's functions that have no formula, by name."""
        curves = self.equation.curves if self.equation else {}
        return {name: FittedCurve(curve) for name, curve in curves.items()}

    def ranking(self) -> pd.DataFrame:
        """The front as a table, best reward first, with the answer marked."""
        entries = self.front if self.best in self.front else (self.best, *self.front)
        rows = [
            (entry == self.best and self.verdict != "none", str(entry.equation), *_figures(entry))
            for entry in sorted(entries, key=lambda entry: -entry.reward)
        ]
        return pd.DataFrame(rows, columns=["chosen", "equation", "complexity", "nmse", "reward"])

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The target for new rows of a table: an array, or a DataFrame with the same columns."""
        if self.best.equation.variables.axes:
            raise DiscoverError("predict is for tables; use simulate() to integrate a PDE")
        return self.best.equation.evaluate(named_columns(X, self.best.equation.variables.fields))

    def simulate(
        self,
        data: Data | None = None,
        *,
        run: int = 0,
        max_seconds: float = 60.0,
        tolerance: float = 1e-5,
    ) -> "Simulation":
        """Integrate the equations from the start and the edges of `data`, and compare with it.

        `data` defaults to what was fitted; `run` picks one from a list. A blow-up, a stall or
        running past `max_seconds` is reported in the status, not raised.
        """
        if not self.best.equation.variables.axes:
            raise DiscoverError("simulate is for gridded data; use predict() on a table")
        if self.equation is None:
            raise DiscoverError("no equation explains the data; find one before you simulate")
        if (data := self.data if data is None else data) is None:
            raise DiscoverError("a loaded result holds no data; pass it, as in simulate(data)")
        from ..simulate import matching_run, simulate  # they load numba

        equations = list(filter(None, self.equations.values()))
        return simulate(equations, matching_run(equations, data, run), max_seconds, tolerance)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write versioned JSON, which `Result.load` reads back whole.

        It replaces an earlier result, but any other file only with `force`.
        """
        file.save(self, path, force)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Result":
        return file.load(path, Result)

    def other_forms(self) -> list[str]:
        """The line, if any, that stands under the headline with the equation written otherwise."""
        if (equation := self.equation) is None or not equation.has_shorter_form:
            return []
        return [
            f"Expanded: {equation}" if equation.curves else f"In short: {equation.short_form()}"
        ]

    def latex_forms(self) -> list[str]:
        """The headline's equation and that of `other_forms()`."""
        if (equation := self.equation) is None:
            return []
        first = bool(equation.curves)
        forms = [first, not first] if equation.has_shorter_form else [first]
        return [equation.to_latex(short=short) for short in forms]

    def shown_numbers(self) -> list[pd.DataFrame]:
        """`numbers()` as it is shown: not at all if empty, and with names only if there are any."""
        table = self.numbers()
        return [table if any(table["name"]) else table.drop(columns="name")] if len(table) else []

    def verdict_line(self) -> str:
        return f"Verdict: {self.verdict}. {MEANINGS[self.verdict]}"

    def remarks(self) -> list[str]:
        """What a reader must know beside the equation."""
        lines = [f"The data cannot tell it from {rival.equation}" for rival in self.rivals]
        lines += [
            f"{curve.label} has no formula in this answer; "
            f"result.curves[{name!r}] has it as a function, a table and a plot."
            for name, curve in self.curves.items()
        ]
        if self.verdict == "approximate" and not (self.curves or RUNS_DIFFER in self.notes):
            is_open = self.config.open_form is not False  # it has tried constants already
            constants = "" if is_open else "fitted constants (library.constants), "
            lines.append(f"The true terms may need {constants}other operators or a finer grid.")
        if self.verdict == "none" and self.best.equation.variables.axes:
            lines.append("Check the left side and the axes. A field or a source may be missing.")
        if self.n_left_out:
            total = self.n_points + self.n_left_out
            fate = (
                "missing; small holes were filled" if self.noise else "left out for missing values"
            )
            lines.append(f"{self.n_left_out} of {total} points were {fate}.")
        if self.stop_reason == "interrupted":
            lines.append("The search was interrupted; this is the best that it had found.")
        return [*lines, *self.notes]

    def __str__(self) -> str:
        blocks = []
        for each in (self, *self.others):
            figures = f"reward {each.reward:.4f}, nmse {each.nmse:.3g}"
            lines = [each.headline(), *each.other_forms(), each.verdict_line(), *each.remarks()]
            lines.append(f"{figures}, {len(each.history)} iterations")
            tables = [each.coefficients().dropna(axis=1)] if each.uncertainties else []
            for table in [*tables, *each.shown_numbers(), each.ranking()] if each.equation else []:
                lines += ["", table.to_string(index=False, float_format="{:.6g}".format)]
            blocks.append("\n".join(lines))
        return "\n\n".join(blocks)

    def __repr__(self) -> str:
        return f"Result({self.headline()}, reward={self.reward:.4f}, nmse={self.nmse:.3g})"

    def _repr_html_(self) -> str:
        parts = []
        for each in (self, *self.others):
            forms = [f"$${latex}$$" for latex in each.latex_forms()] or [each.headline()]
            parts += [f"<div>{html.escape(form)}</div>" for form in forms]
            lines = each.verdict_line(), *each.remarks()
            remarks = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
            tables = "".join(
                table.to_html(index=False, float_format="{:.4g}".format)
                for table in (*each.shown_numbers(), each.ranking())
            )
            parts.append(f'<div class="tex2jax_ignore mathjax_ignore">{remarks}{tables}</div>')
        return "".join(parts)


def _figures(entry: Entry) -> tuple[int, float, float]:
    return entry.complexity, entry.nmse, entry.reward
