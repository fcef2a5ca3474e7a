"""Integrating a discovered equation by the method of lines, and comparing it with data."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..equation import Equation
from ..errors import DiscoverError
from ..runtime.arrays import Floats
from ..task.data import Data
from ..task.pde.dataset import PDEDataset
from ..task.pde.noise import roughness
from ..task.pde.obstacles import solid_region
from ..task.pde.scattered import ScatteredDataset
from .law import Law
from .posedness import is_boundary_value_problem
from .run import Layout
from .solver import Status, Tolerance, integrate
from .space import Space
from .start import fit_start
from .system import System

_RIPPLE = 0.1  # the share of the noise in the start that an implicit step may add to it
_MESSAGES: dict[Status, str] = {
    "complete": "The simulation reached {at} with a relative L2 error of {error:.3g}%.",
    "blew up": "The simulation blew up at {at}: the equation is unstable or undefined there.",
    "stalled": "The solver stalled at {at}: no time step was small enough.",
    "timed out": "The simulation ran out of time at {at}; a larger max_seconds takes it further.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Arrays are laid out as in the data, and are NaN at the times that were not reached."""

    coords: dict[str, Floats]
    fields: dict[str, Floats]  # those that were integrated
    error: float  # relative L2 error; NaN unless the status is "complete"
    error_by_time: Floats  # relative to the data's size over the whole run
    status: Status
    time_reached: float
    message: str

    def __repr__(self) -> str:
        return f"Simulation({self.message})"


def simulate(
    equations: Sequence[Equation], dataset: PDEDataset, max_seconds: float, tolerance: float
) -> Simulation:
    """From the start and the edges of `dataset`, which is a `matching_run`."""
    if not (max_seconds > 0 and 1e-12 <= tolerance < 1):
        raise DiscoverError("max_seconds must be positive, and tolerance from 1e-12 to below 1")
    deadline = time.monotonic() + max_seconds
    if isinstance(dataset, ScatteredDataset):
        raise DiscoverError(
            "scattered points give no start or edges; pass a grid, as in simulate(data)"
        )
    for equation in equations:
        if is_boundary_value_problem(equation, dataset):
            raise DiscoverError(
                "it is a steady law, which its whole boundary determines, so it has no start to "
                "march from; solve it with a solver for boundary-value problems"
            )
    law = Law(equations)
    layout = Layout(dataset, law.axes)
    run = layout.run(dataset)
    solid = np.any([solid_region(run.fields[name], 0) for name in law.fields], axis=0)
    system = System(law, Space(run.space, law.derivatives, held=solid), run)
    accuracy = _tolerance(system, tolerance)
    is_start_fitted = not run.space and fit_start(system, accuracy, deadline)
    solution = integrate(system, len(run.times), accuracy, deadline)
    fields, reached = system.fields(solution.states), float(run.times[0] + solution.elapsed)
    by_time, error = _errors(fields, run.fields)
    error = error if solution.status == "complete" else math.nan
    at = f"{law.axes[-1]} = {reached:.4g}"
    message = _MESSAGES[solution.status].format(at=at, error=100 * error)
    given = [name for name in law.inputs if name in dataset.fields]
    if given := given + ["the solid region"] * bool(solid.any()):
        message += f" Taken from the data throughout: {', '.join(given)}."
    if is_start_fitted:
        message += " The start was fitted to the first values, since they are noisy."
    return Simulation(
        coords=dict(dataset.coords),
        fields={name: layout.as_in_data(values) for name, values in fields.items()},
        error=error,
        error_by_time=by_time[layout.in_time],
        status=solution.status,
        time_reached=reached,
        message=message,
    )


def _tolerance(system: System, share: float) -> Tolerance:
    scales = [system.size(name) / system.times[-1] ** k for name, k in system.law.blocks]
    space = [axis.values for axis in system.run.space]
    noise = [roughness(u.reshape(*system.space.shape, 1), space)[0] for u in system.starts]
    absolute = share * system.by_unknown(scales)
    return Tolerance(share, absolute, np.maximum(absolute, _RIPPLE * system.by_unknown(noise)))


def matching_run(equations: Sequence[Equation], data: Data, run: int = 0) -> PDEDataset:
    """One run of `data`, checked to have the axes and the fields that the equations name."""
    runs = list(data) if isinstance(data, list | tuple) else [data]
    if not isinstance(run, int | np.integer) or not 0 <= run < len(runs):
        raise DiscoverError(f"run must be an index below {len(runs)}, not {run!r}")
    dataset, variables = runs[run], equations[0].variables
    if not isinstance(dataset, PDEDataset):
        raise DiscoverError(f"the equation needs a PDEDataset, not a {type(dataset).__name__}")
    needed = {each.left_side.field for each in equations}
    needed |= {field for each in equations for field, _ in each.derivatives().values()}
    if set(dataset.coords) != set(variables.axes) or not needed <= set(dataset.inputs):
        raise DiscoverError(
            f"{dataset} does not suit the equation; "
            f"give data with axes {list(variables.axes)} and fields or parameters {sorted(needed)}"
        )
    return dataset


def _errors(simulated: dict[str, Floats], data: Mapping[str, Floats]) -> tuple[Floats, float]:
    """By time and overall. Each field is measured against its own size, so units drop out."""
    by_time, overall = [], []
    for name, values in simulated.items():
        known, space = ~np.isnan(data[name]), tuple(range(1, values.ndim))
        size = np.sum(data[name] ** 2, where=known) or known.sum()
        squares = np.sum((values - data[name]) ** 2, axis=space, where=known) / size
        with np.errstate(invalid="ignore"):  # a slice that is missing whole has no error
            by_time.append(squares * known.sum() / known.sum(axis=space))
        overall.append(squares.sum())
    return np.sqrt(np.mean(by_time, axis=0)), math.sqrt(np.mean(overall))
