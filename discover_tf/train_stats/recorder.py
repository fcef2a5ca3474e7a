"""Following a search, and writing its three CSV files."""

import csv
import dataclasses
import io
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DiscoverError
from ..program import Batch
from ..result import Result
from ..result.records import Entry
from ..runtime.atomic import replacing
from ..runtime.derived import DerivedFiles
from ..task.problem import Problem
from ..task.task import Task
from ..train import Search
from ..train.iteration import Iteration
from . import samples
from .iterations import COLUMNS, Iterations
from .leaders import Leader, Leaders
from .options import LogOptions
from .rows import Found

logger = logging.getLogger(__name__)

_ITERATIONS, HALL_OF_FAME, _FRONT = ".csv", "_hof.csv", "_pf.csv"
ENDINGS = _ITERATIONS, HALL_OF_FAME, _FRONT, *samples.ENDINGS
_NO_NUMBER = re.compile(rb"[^-+.,\denaif\n\0]")  # a power cut may leave zero bytes
_PROGRAM_COLUMNS = (
    *("r", "count_on_policy", "count_off_policy"),
    *("expression", "traversal", "nmse_test", "success"),
)

# From the owner that a checkpoint names, if any, to the start of the file names and their owner.
Claim = Callable[[dict[str, Any] | None], tuple[Path, dict[str, Any]]]


class CSVRecorder:
    """Its state holds every row, so a resumed run drops what was written after its checkpoint."""

    def __init__(self, problem: Problem, options: LogOptions, claim: Claim) -> None:
        self._task, self._options, self._claim = problem.task, options, claim
        tokens = problem.task.library.tokens
        weights = [token.complexity if options.complexity == "token" else 1 for token in tokens]
        self._scored_by: Task | None = None
        self._leaders = Leaders(problem.config.hall_of_fame, np.array(weights))
        self._iterations = Iterations(len(tokens))
        self._samples = samples.Samples() if problem.config.save_rewards else None
        self._owner: dict[str, Any] | None = None
        self._prefix: Path | None = None
        self._can_append = False

    def record(self, search: Search, draws: Iteration) -> None:
        if not self._prefix:
            self._prefix, self._owner = self._claim(self._owner)
            self._rewrite_iterations()
        if search.task is not self._scored_by:  # resuming, or a new network, changes rewards
            _rescore(self._leaders, search.task)
            self._scored_by = search.task
        self._leaders.offer(draws.batch, draws.scores, on_policy=True)
        if self._samples:
            self._samples.add(draws)
        top_reward = draws.scores.reward.max()
        if search.aggregator and search.aggregator.finds:
            finds = Batch.of(search.aggregator.finds)
            scores = search.task.score(finds)
            self._leaders.offer(finds, scores, on_policy=False)
            top_reward = max(top_reward, scores.reward.max())
        self._append(self._iterations.add(search, draws, top_reward))

    def finish(self, search: Search, result: Result) -> None:
        leaders = self._leaders
        _rescore(leaders, self._task)  # the search may have seen fewer time slices
        rows = self._program_rows(list(leaders.kept.values()))
        with only_warning():
            if not self._prefix:
                self._prefix, self._owner = self._claim(self._owner)
            self._rewrite_iterations()
            fame = [rows[each.codes] for each in leaders.hall_of_fame()]
            tables = self._samples.tables() if self._samples else {}
            tables[HALL_OF_FAME] = [_PROGRAM_COLUMNS, *fame]
            if self._options.pareto_front:
                front = [(each.complexity, *rows[each.codes]) for each in leaders.front()]
                tables[_FRONT] = [("complexity", *_PROGRAM_COLUMNS), *front]
            claimed_files(self._prefix.parent).write(
                {self._prefix.name + ending: _as_csv(table) for ending, table in tables.items()}
            )

    def state(self) -> dict[str, Any]:
        return {
            "owner": self._owner,
            "samples": self._samples and self._samples.state(),
            "rows": np.array(self._iterations.rows),
            "seen": self._iterations.seen,
            "leaders": [dataclasses.astuple(each) for each in self._leaders.kept.values()],
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._owner = state["owner"]
        if self._samples:
            self._samples.restore(state["samples"])
        self._iterations.rows, self._iterations.seen = state["rows"].tolist(), state["seen"]
        self._leaders.keep(Leader(tuple(codes), *rest) for codes, *rest in state["leaders"])

    def _program_rows(self, leaders: list[Leader]) -> dict[tuple[int, ...], tuple[Any, ...]]:
        task, rows = self._task, {}
        fits = task.explain(Batch.of([each.codes for each in leaders])) if leaders else []
        for leader, fit in zip(leaders, fits, strict=True):
            found = Found.of(Entry.of(task, fit), self._options.threshold)
            counts, texts = (leader.on_policy, leader.off_policy), (found.str_expression, found)
            rows[leader.codes] = (found.r_ridge, *counts, *texts, *found.evaluate.values())
        return rows

    def _rewrite_iterations(self) -> None:
        """The file grows by appending, so its rows vouch for it in place of a hash."""
        path = Path(f"{self._prefix}{_ITERATIONS}")
        text = _as_csv([COLUMNS, *self._iterations.rows])

        def is_ours(_: Path) -> bool:
            found = path.read_bytes()
            return text.startswith(found[: len(text)]) and not _NO_NUMBER.search(found, len(text))

        with only_warning():
            DerivedFiles(path.parent, is_ours).check([path.name])
            with replacing(path) as file:
                file.write(text)
            self._can_append = True

    def _append(self, row: Sequence[float]) -> None:
        try:
            if self._can_append:
                with open(f"{self._prefix}{_ITERATIONS}", "ab") as file:
                    file.write(_as_csv([row]))
        except OSError as error:
            self._can_append = False
            logger.warning("cannot add to the log (%s); it is written again at the end", error)


def claimed_files(folder: Path) -> DerivedFiles:
    """A run's names were free when it claimed them, so files from before the ledger are its own."""
    return DerivedFiles(folder, lambda _: True)


@contextmanager
def only_warning() -> Iterator[None]:
    """The result matters more than its log."""
    try:
        yield
    except DiscoverError as error:
        logger.warning("%s; the log is incomplete", error)


def _rescore(leaders: Leaders, task: Task) -> None:
    if leaders.kept:
        leaders.rescore(task.score(Batch.of(list(leaders.kept))))


def _as_csv(rows: Iterable[Sequence[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
