"""From data and a config to a task, with every open setting decided."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..config import DiscoverConfig
from ..equation import Equation
from ..errors import DiscoverError
from ..library import Library
from ..preview import Preview
from .pde.dataset import PDEDataset
from .pde.grid import prepare
from .pde.pde import PDETask
from .pde.terms import TermSpace
from .preview import grid_preview, table_preview
from .regression.dataset import TabularDataset
from .regression.regression import RegressionTask
from .settings import library_names, settle_grid, settle_table
from .task import Data, Task

_SEARCH_POINTS, _FEWEST_SLICES = 30_000, 12


@dataclass(frozen=True)
class Problem:
    """One equation to find."""

    data: Data
    name: str
    lhs: str
    config: DiscoverConfig
    task: Task
    search_task: Task  # the same, on fewer time slices where the final choice revisits them all
    bank_space: TermSpace | None  # for the aggregator, if it is on
    preview: Callable[[Equation], Preview]
    n_points: int
    n_left_out: int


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


def make_problems(
    data: Data, config: DiscoverConfig, tokens: Sequence[str] | None = None
) -> Iterator[Problem]:
    """A problem per left side, over `tokens` or else the config's library."""
    if isinstance(data, TabularDataset):
        config = settle_table(config, data, with_library=tokens is None)
        library = Library.of(data.variables, library_names(config) if tokens is None else tokens)
        task: Task = RegressionTask(data, library, config)
        preview = partial(table_preview, data)
        yield Problem(
            data,
            data.name,
            data.target_name,
            config,
            task,
            task,
            None,
            preview,
            len(data.y),
            data.n_left_out,
        )
        return
    datasets = runs_of(data)
    for lhs in datasets[0].left_sides:
        settled = settle_grid(config, datasets, lhs, with_library=tokens is None)
        variables, runs = datasets[0].variables, [prepare(d, lhs, settled) for d in datasets]
        library = Library.of(variables, library_names(settled) if tokens is None else tokens)
        space = TermSpace(runs, variables, settled)
        task = PDETask(space, lhs, library)
        thinned = space.thinned(_SEARCH_POINTS, _FEWEST_SLICES, weak_form=True)
        n_left_out = sum(run.n_left_out for run in runs)
        yield Problem(
            data,
            " + ".join(dict.fromkeys(dataset.name for dataset in datasets)),
            lhs,
            settled,
            task,
            PDETask(thinned, lhs, library) if settled.selection == "front" else task,
            thinned if settled.aggregator else None,
            partial(grid_preview, space, datasets[0]),
            sum(run.size for run in runs) - n_left_out,
            n_left_out,
        )
