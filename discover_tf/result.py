"""What a search found, with the settings that it used."""

from dataclasses import dataclass

import pandas as pd

from .config import DiscoverConfig
from .equation import Equation
from .program import Program


@dataclass(frozen=True)
class Entry:
    """One scored program."""

    equation: Equation
    program: Program
    reward: float
    nmse: float
    complexity: int  # what the reward charges for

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


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    best: Entry
    hall_of_fame: tuple[Entry, ...]  # by falling reward
    front: tuple[Entry, ...]
    history: pd.DataFrame
    config: DiscoverConfig  # with everything that was chosen from the data filled in
    dataset_name: str
    stop_reason: str
    seconds: dict[str, float]

    @property
    def equation(self) -> Equation:
        return self.best.equation

    @property
    def reward(self) -> float:
        return self.best.reward

    @property
    def nmse(self) -> float:
        return self.best.nmse

    def pareto_front(self) -> list[Entry]:
        """The programs that no other matches in both size and fit, smallest first."""
        return list(self.front)

    def __repr__(self) -> str:
        return f"Result({self.equation}, reward={self.reward:.4f}, nmse={self.nmse:.3g})"
