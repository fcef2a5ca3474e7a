"""The values that a result is made of."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd

from ..config import DiscoverConfig
from ..equation import Equation
from ..program import Program
from ..runtime.arrays import Floats
from ..task.task import Fit, Task
from .preview import Preview

# "unchecked": the answer is simply the highest reward, as in the reference codes.
Verdict = Literal["settled", "ambiguous", "approximate", "none", "unchecked"]
HALF_INTERVAL = 2.0  # in uncertainties


def interval(values: Floats, uncertainties: Floats) -> dict[str, Floats]:
    reach = HALF_INTERVAL * uncertainties
    return {"low": values - reach, "high": values + reach}


@dataclass(frozen=True)
class Entry:
    """One scored program."""

    equation: Equation
    program: Program  # with its constants fitted
    reward: float
    nmse: float
    complexity: int  # what the reward charges for: terms on a grid, tokens on a table

    @classmethod
    def of(cls, task: Task, fit: Fit) -> Self:
        return cls(task.equation(fit), fit.program, fit.reward, fit.nmse, fit.size)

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


@dataclass(frozen=True)
class InnerNumber:
    """A fitted number inside one of an equation's `parts`."""

    part: int
    positions: tuple[int, ...]  # of its tokens in that part's program
    value: float
    uncertainty: float  # before any snapping
    is_snapped: bool = False  # it was set to a whole number, a simple fraction or a multiple of pi
    name: str = ""  # the user's, in a template


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Answer:
    """The equation that is reported, and how far to trust it."""

    best: Entry  # the answer; or, if the verdict is "none", the attempt that came closest
    verdict: Verdict
    front: tuple[Entry, ...]
    rivals: tuple[Entry, ...] = ()  # equations that the data cannot tell from the answer
    uncertainties: tuple[float, ...] = ()  # of each of `equation.terms`; empty when "unchecked"
    inner_numbers: tuple[InnerNumber, ...] = ()
    stability_votes: tuple[tuple[Entry, int], ...] = ()
    noise: dict[str, float] = field(default_factory=dict)  # a share of each field; empty if clean
    # On noisy data, by term: the probability that the law holds it.
    selection_rates: dict[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # what was done to the data, a sentence each

    def headline(self) -> str:
        if self.verdict == "none":
            return f"No equation explains the data for {self.best.equation.lhs}."
        equation = self.best.equation
        return equation.short_form() if equation.curves else str(equation)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Findings(Answer):
    """All of a result that is saved."""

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
    others: tuple[Self, ...] = ()  # for the data's further left sides
