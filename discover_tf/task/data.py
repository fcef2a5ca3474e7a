"""What a fit takes: a grid, several runs of one system, scattered points or a table."""

from collections.abc import Sequence

from ..errors import DiscoverError
from .pde.dataset import PDEDataset
from .regression.dataset import TabularDataset

Data = PDEDataset | Sequence[PDEDataset] | TabularDataset


def runs_of(data: Data) -> list[PDEDataset]:
    """Gridded data as a list of runs of one system."""
    runs = list(data) if isinstance(data, list | tuple) else [data]
    checked = [run for run in runs if isinstance(run, PDEDataset)]
    if not runs or len(checked) < len(runs):
        raise DiscoverError(
            "expected a data set or a list of gridded runs; see load and PDEDataset.from_arrays"
        )
    for run in checked:
        if run.parameters.keys() != checked[0].parameters.keys():
            raise DiscoverError(f"{run} and {checked[0]} must name the same parameters")
        if (run.variables, run.left_sides) != (checked[0].variables, checked[0].left_sides):
            raise DiscoverError(f"{run} and {checked[0]} differ in fields, axes or left side")
    return checked


def first_of(data: Data) -> PDEDataset | TabularDataset:
    """The table or the first run, whose names all the runs share."""
    return data if isinstance(data, TabularDataset) else runs_of(data)[0]
