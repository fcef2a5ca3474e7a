"""From data and a config to a task, with every open setting decided."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..config import DiscoverConfig
from ..library import Library
from .data import Data, runs_of
from .pde.dataset import PDEDataset
from .pde.pde import PDETask
from .pde.spaces import Observed, Spaces
from .pde.terms import TermSpace
from .regression.dataset import TabularDataset
from .regression.regression import RegressionTask
from .settings import library_names, settle_grid, settle_table, variables_of
from .task import Task


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One equation to find."""

    data: Data
    name: str
    lhs: str
    config: DiscoverConfig
    task: Task
    search_task: Task  # the same, on fewer time slices where the final choice revisits them all
    space: TermSpace | None = None  # where programs are cut into terms
    bank_space: TermSpace | None = None  # for the aggregator, if it is on
    observed: Callable[[], list[Observed]] = list  # runs on which an answer is integrated
    n_points: int
    n_left_out: int
    is_measured: bool = True  # False where a network stands in for the data, which proves nothing
    seconds: float = 0.0  # that fitting trajectories has taken so far


class Reuse:
    """Keeps the latest run's evaluated terms for the next run on the same data object."""

    def __init__(self) -> None:
        self._data: Data | None = None
        self._kept: dict[str, tuple[object, Any]] = {}

    def get[T](self, data: Data, lhs: str, settings: object, build: Callable[[], T]) -> T:
        if data is not self._data:
            self._data, self._kept = data, {}
        if lhs not in self._kept or self._kept[lhs][0] != settings:
            self._kept[lhs] = settings, build()
        kept: T = self._kept[lhs][1]
        return kept


def table_problem(
    table: TabularDataset, config: DiscoverConfig, tokens: Sequence[str] | None, reuse: Reuse
) -> Problem:
    config = settle_table(config, table, with_library=tokens is None)
    library = _library(table, config, tokens)
    names = "custom_operators", "guards", "max_length", "memory_budget_mb", "device"
    settings = [library, *(getattr(config, name) for name in names)]
    build = partial(RegressionTask, table, library, config)
    task = _under(config, reuse.get(table, table.target_name, settings, build))
    return Problem(
        data=table,
        name=table.name,
        lhs=table.target_name,
        config=config,
        task=task,
        search_task=task,
        n_points=len(table.y),
        n_left_out=table.n_left_out,
    )


def grid_problem(
    data: Data, lhs: str, config: DiscoverConfig, tokens: Sequence[str] | None, reuse: Reuse
) -> Problem:
    datasets = runs_of(data)
    config = settle_grid(config, datasets, lhs, with_library=tokens is None)
    library = _library(datasets[0], config, tokens)
    settings = [getattr(config, name) for name in Spaces.FIELDS]
    spaces = reuse.get(
        data, lhs, settings, partial(Spaces, datasets, lhs, library.variables, config)
    )
    task = PDETask(_under(config, spaces.whole), lhs, library)
    by_front = config.selection == "front"
    thinned = None
    if tokens is None and (by_front or config.aggregator):
        thinned = _under(config.replace(weak_form=True), spaces.thinned)
    return Problem(
        data=data,
        name=" + ".join(dict.fromkeys(dataset.name for dataset in datasets)),
        lhs=lhs,
        config=config,
        task=task,
        search_task=PDETask(thinned, lhs, library) if thinned and by_front else task,
        bank_space=thinned if config.aggregator else None,
        space=task.space,
        observed=spaces.observed,
        n_points=spaces.n_points,
        n_left_out=spaces.n_left_out,
    )


def _library(
    data: PDEDataset | TabularDataset, config: DiscoverConfig, tokens: Sequence[str] | None
) -> Library:
    names = library_names(config) if tokens is None else tokens
    return Library.of(variables_of(data, config), names)


def _under[Configured: (TermSpace, RegressionTask)](
    config: DiscoverConfig, shared: Configured
) -> Configured:
    """`shared` with its caches, and this run's config."""
    own = copy.copy(shared)
    own.config = config
    return own
