"""What a search found, with the settings that it used. It needs neither TensorFlow nor numba."""

import html
from dataclasses import dataclass, field
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .config import DiscoverConfig
from .equation import Equation
from .errors import DiscoverError
from .preview import Preview
from .program import Program

if TYPE_CHECKING:
    from .simulate import Simulation
    from .task.task import Data

# "unchecked": the answer is simply the highest reward, as in the reference codes.
Verdict = Literal["settled", "ambiguous", "approximate", "none", "unchecked"]

MEANINGS: dict[Verdict, str] = {
    "settled": "The equation explains the data, and nothing as simple that was tried comes close.",
    "ambiguous": "Other equations explain the data as well; a run from another start may decide.",
    "approximate": "This may only approximate the law, as no term makes the fit sharply better.",
    "none": "Even the closest attempt leaves too much of the left side unexplained.",
    "unchecked": "This is simply the highest reward; nothing has tested whether it is the law.",
}
NO_EQUATION = "No equation explains the data"
_HALF_INTERVAL = 2.0  # in uncertainties


@dataclass(frozen=True)
class Entry:
    """One scored program."""

    equation: Equation
    program: Program  # with its constants fitted
    reward: float
    nmse: float
    complexity: int  # what the reward charges for: terms on a grid, tokens on a table

    @property
    def expression(self) -> str:
        return str(self.program)

    @property
    def loss(self) -> float:
        return self.nmse

    @property
    def scale(self) -> float | None:
        """The fitted outer coefficient, if there is a single one."""
        parts = self.equation.parts
        return parts[0][0] if len(parts) == 1 else None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer:
    """The equation that is reported, and how far to trust it."""

    best: Entry  # the answer; or, if the verdict is "none", the attempt that came closest
    verdict: Verdict
    front: tuple[Entry, ...]
    rivals: tuple[Entry, ...] = ()  # equations that the data cannot tell from the answer
    uncertainties: tuple[float, ...] = ()  # of each of `equation.terms`; empty when "unchecked"
    stability_votes: tuple[tuple[Entry, int], ...] = ()
    noise: dict[str, float] = field(default_factory=dict)  # a share of each field; empty if clean
    # On noisy data, by term: the share of resamples whose best equation holds it.
    selection_rates: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what was done to the data, a sentence each


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Answer):
    hall_of_fame: tuple[Entry, ...]  # by falling reward
    history: pd.DataFrame
    config: DiscoverConfig  # with everything that was chosen from the data filled in
    dataset_name: str
    stop_reason: str
    seconds: dict[str, float]
    preview: Preview
    n_points: int
    n_left_out: int  # missing values, and the points whose stencils reach one
    provenance: dict[str, Any] = field(default_factory=dict)  # data hash, versions, devices
    others: tuple["Result", ...] = ()  # for the data's further left sides
    data: "Data | None" = None  # what was fitted; not saved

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
        """A row per term of the answer. From `low` to `high` is the 95% interval."""
        terms = self.best.equation.terms
        names = list(map(self.best.equation.term_text, terms))
        weights, errors = np.array(list(terms.values())), np.array(self.uncertainties or np.nan)
        columns: dict[str, Any] = {
            "term": names,
            "coefficient": weights,
            "uncertainty": errors,
            "low": weights - _HALF_INTERVAL * errors,
            "high": weights + _HALF_INTERVAL * errors,
            "selected": [self.selection_rates.get(name, np.nan) for name in names],
            "contribution": self.preview.contributions,
        }
        return pd.DataFrame(columns)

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
        from .task.regression.dataset import named_columns

        return self.best.equation.evaluate(named_columns(X, self.best.equation.variables.fields))

    def simulate(
        self,
        data: "Data | None" = None,
        *,
        run: int = 0,
        max_seconds: float = 60.0,
        tolerance: float = 1e-5,
    ) -> "Simulation":
        """Integrate the equations from the start and the edges of `data`, and compare with it.

        `data` defaults to what was fitted; `run` picks one from a list. A blow-up, a stall or
        running past `max_seconds` is reported in the status, not raised.
        """
        from .simulate import simulate

        return simulate(self, data, run, max_seconds, tolerance)

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write versioned JSON, which `Result.load` reads back whole.

        It replaces an earlier result, but any other file only with `force`.
        """
        from .result_file import save

        save(self, path, force)

    @staticmethod
    def load(path: str | PathLike[str]) -> "Result":
        from .result_file import load

        return load(path)

    def verdict_line(self) -> str:
        return f"Verdict: {self.verdict}. {MEANINGS[self.verdict]}"

    def remarks(self) -> list[str]:
        """What a reader must know beside the equation."""
        lines = [f"The data cannot tell it from {rival.equation}" for rival in self.rivals]
        if self.verdict == "approximate":
            lines.append(
                "The true terms may need fitted constants (library.constants), other operators or "
                "a finer grid."
            )
        if self.n_left_out:
            total = self.n_points + self.n_left_out
            fate = (
                "missing; small holes were filled" if self.noise else "left out for missing values"
            )
            lines.append(f"{self.n_left_out} of {total} points were {fate}.")
        if self.stop_reason == "interrupted":
            lines.append("The search was interrupted; this is the best that it had found.")
        return [*lines, *self.notes]

    def headline(self) -> str:
        if self.verdict == "none":
            return f"{NO_EQUATION} for {self.best.equation.lhs}."
        return str(self.best.equation)

    def __str__(self) -> str:
        blocks = []
        for each in (self, *self.others):
            figures = f"reward {each.reward:.4f}, nmse {each.nmse:.3g}"
            lines = [each.headline(), each.verdict_line(), *each.remarks()]
            lines.append(f"{figures}, {len(each.history)} iterations")
            tables = [each.coefficients().dropna(axis=1)] if each.uncertainties else []
            for table in [*tables, each.ranking()] if each.equation else []:
                lines += ["", table.to_string(index=False, float_format="{:.6g}".format)]
            blocks.append("\n".join(lines))
        return "\n\n".join(blocks)

    def __repr__(self) -> str:
        return f"Result({self.headline()}, reward={self.reward:.4f}, nmse={self.nmse:.3g})"

    def _repr_html_(self) -> str:
        parts = []
        for each in (self, *self.others):
            headline = f"$${each.equation.to_latex()}$$" if each.equation else each.headline()
            parts.append(f"<div>{html.escape(headline)}</div>")
            lines = each.verdict_line(), *each.remarks()
            remarks = "".join(f"<p>{html.escape(line)}</p>" for line in lines)
            table = each.ranking().to_html(index=False, float_format="{:.4g}".format)
            parts.append(f'<div class="tex2jax_ignore mathjax_ignore">{remarks}{table}</div>')
        return "".join(parts)


def _figures(entry: Entry) -> tuple[int, float, float]:
    return entry.complexity, entry.nmse, entry.reward
