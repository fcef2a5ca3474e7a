"""One iteration, as callbacks and logs see it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..config import DiscoverConfig
from ..memory import Candidate, entries
from ..program import Batch, Program
from ..result.history import Record
from ..result.records import Entry
from ..task.task import Scores, Task


@dataclass(frozen=True, eq=False, repr=False)
class Iteration:
    """`batch`, `scores` and `elite` are of the controller's draws, not the aggregator's."""

    dataset_name: str
    data_sha256: str
    lhs: str
    config: DiscoverConfig
    record: Record  # its row of the history
    batch: Batch
    scores: Scores
    elite: NDArray[np.bool_]
    task: Task
    winner: Candidate | None

    @property
    def number(self) -> int:
        return self.record.iteration

    @cached_property
    def best(self) -> Entry | None:
        """The highest reward so far."""
        return next(iter(entries(self.task, [self.winner])), None) if self.winner else None

    def program(self, row: int) -> Program:
        return Program.decode(self.task.library, self.batch.row(row))


Callback = Callable[[Iteration], bool | None]
