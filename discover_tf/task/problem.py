"""From data and a config to a task, with every open setting decided."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from ..config import DiscoverConfig
from ..equation import Equation
from ..errors import DiscoverError
from ..library import Library
from ..preview import Preview
from .pde.dataset import PDEDataset
from .pde.pde import PDETask
from .pde.scattered import ScatteredDataset
from .pde.spaces import Spaces
from .pde.terms import TermSpace
from .preview import grid_preview, table_preview
from .regression.dataset import TabularDataset
from .regression.regression import RegressionTask
from .settings import library_names, settle_grid, settle_table
from .task import Data, Task

T = TypeVar("T")
Configured = TypeVar("Configured", TermSpace, RegressionTask)


@dataclass(frozen=True, kw_only=True)
class Problem:
    """One equation to find."""

    data: Data
    name: str
    lhs: str
    config: DiscoverConfig
    task: Task
    search_task: Task  # the same, on fewer time slices where the final choice revisits them all
    bank_space: TermSpace | None = None  # for the aggregator, if it is on
    preview: Callable[[Equation], Preview]
    n_points: int
    n_left_out: int


class Reuse:
    """Keeps the latest run's evaluated terms for the next run on the same data object."""

    def __init__(self) -> None:
        self._data: Data | None = None
        self._kept: dict[str, tuple[object, Any]] = {}

    def get(self, data: Data, lhs: str, settings: object, build: Callable[[], T]) -> T:
        if data is not self._data:
            self._data, self._kept = data, {}
        if lhs not in self._kept or self._kept[lhs][0] != settings:
            self._kept[lhs] = settings, build()
        kept: T = self._kept[lhs][1]
        return kept


def runs_of(data: Data) -> list[PDEDataset]:
    """Gridded data as a list of runs of one system."""
    runs = list(data) if isinstance(data, list | tuple) else [data]
    checked = [run for run in runs if isinstance(run, PDEDataset)]
    if not runs or len(checked) < len(runs):
        raise DiscoverError(
            "expected a data set or a list of gridded runs; see load and PDEDataset.from_arrays"
        )
    for run in checked:
        if (run.variables, run.left_sides) != (checked[0].variables, checked[0].left_sides):
            raise DiscoverError(f"{run} and {checked[0]} differ in fields, axes or left side")
    return checked


def needs_network(data: Data, config: DiscoverConfig) -> bool:
    """Whether a fit takes the PINN mode."""
    sets = data if isinstance(data, list | tuple) else [data]
    return bool(config.pinn) or any(isinstance(each, ScatteredDataset) for each in sets)


def make_problems(
    data: Data,
    config: DiscoverConfig,
    tokens: Sequence[str] | None = None,
    reuse: Reuse | None = None,
) -> Iterator[Problem]:
    """A problem per left side, over `tokens` or else the config's library."""
    if needs_network(data, config):
        raise DiscoverError(
            "scattered points, or a config with pinn, have no derivatives until a network is "
            "trained; use Model.fit, or give a grid and pinn=None"
        )
    if isinstance(data, TabularDataset):
        yield _table_problem(data, config, tokens, reuse or Reuse())
    else:
        for lhs in runs_of(data)[0].left_sides:
            yield _grid_problem(data, lhs, config, tokens, reuse or Reuse())


def _table_problem(
    table: TabularDataset, config: DiscoverConfig, tokens: Sequence[str] | None, reuse: Reuse
) -> Problem:
    config = settle_table(config, table, with_library=tokens is None)
    library = Library.of(table.variables, library_names(config) if tokens is None else tokens)
    settings = library, config.guards, config.max_length, config.memory_budget_mb, config.device
    build = partial(RegressionTask, table, library, config)
    task = _under(config, reuse.get(table, table.target_name, settings, build))
    return Problem(
        data=table,
        name=table.name,
        lhs=table.target_name,
        config=config,
        task=task,
        search_task=task,
        preview=partial(table_preview, table),
        n_points=len(table.y),
        n_left_out=table.n_left_out,
    )


def _grid_problem(
    data: Data, lhs: str, config: DiscoverConfig, tokens: Sequence[str] | None, reuse: Reuse
) -> Problem:
    datasets = runs_of(data)
    config = settle_grid(config, datasets, lhs, with_library=tokens is None)
    library = Library.of(datasets[0].variables, library_names(config) if tokens is None else tokens)
    settings = [getattr(config, name) for name in Spaces.FIELDS]
    spaces = reuse.get(data, lhs, settings, partial(Spaces, datasets, lhs, config))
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
        preview=partial(grid_preview, task.space, datasets[0]),
        n_points=spaces.n_points,
        n_left_out=spaces.n_left_out,
    )


def _under(config: DiscoverConfig, shared: Configured) -> Configured:
    """`shared` with its caches, and this run's config."""
    own = copy.copy(shared)
    own.config = config
    return own
