"""An equation to find from measurements, as a problem for the usual search."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ..aggregate import seed_terms
from ..aggregate.conservation import divergences_holding
from ..config import DiscoverConfig
from ..equation.monomial import Monomial, cost, is_polynomial, multiplied_out
from ..library import Library
from ..task.data import Data, runs_of
from ..task.pde.dataset import PDEDataset
from ..task.pde.pde import PDETask
from ..task.problem import Problem
from ..task.settings import library_names, settle_grid, variables_of
from .collocation import Collocation, Fit
from .measurements import Measurements
from .rows import TangentSpace
from .study import Study

_FLUX_COST = 3.1  # that of u^2 u_x


@dataclass(frozen=True, kw_only=True)
class TrajectoryProblem(Problem):
    """Its rows are tangent to `fit`."""

    study: Study
    pool: set[Monomial]  # the terms that were tried before any search
    collocation: Collocation
    fit: Fit
    space: TangentSpace = field()

    def about(self, collocation: Collocation, fit: Fit) -> Self:
        rows = _rows(collocation, fit, self.lhs, self.task.library)
        return replace(self, **rows)


def settle_trajectories(
    config: DiscoverConfig, runs: Sequence[PDEDataset], lhs: str
) -> DiscoverConfig:
    config = config.replace(trajectories=True, mixed_derivatives=False)
    return settle_grid(config, runs, lhs, with_library=True)


def trajectory_problem(
    data: Data, lhs: str, config: DiscoverConfig, is_stopped: Callable[[], bool]
) -> TrajectoryProblem:
    runs, start = runs_of(data), time.perf_counter()
    measurements = Measurements(runs, lhs)
    config = settle_trajectories(config, runs, lhs)
    library = Library.of(variables_of(runs[0], config), library_names(config))
    pool = _with_fluxes(set(seed_terms(library, config.max_diff_order)), library)
    study = Study(measurements, library.variables, config, pool, is_stopped)
    selection = study.selection
    return TrajectoryProblem(
        data=data,
        name=" + ".join(dict.fromkeys(run.name for run in runs)),
        lhs=lhs,
        config=config,
        n_points=len(measurements.fields[measurements.field].values),
        n_left_out=0,  # a missing value costs no other point
        seconds=time.perf_counter() - start,
        study=study,
        pool=pool,
        **_rows(selection.collocation, selection.leader.fit, lhs, library),
    )


def _rows(collocation: Collocation, fit: Fit, lhs: str, library: Library) -> dict[str, Any]:
    space = collocation.tangent_space(fit)
    task, for_draws = (PDETask(each, lhs, library) for each in (space, space.for_draws()))
    rows = {"space": space, "bank_space": space, "task": task, "search_task": for_draws}
    return {"collocation": collocation, "fit": fit, **rows}


def _with_fluxes(terms: set[Monomial], library: Library) -> set[Monomial]:
    """Also (u u_x)_x and the like, whose parts sparse data could not weigh one by one."""
    simple = (term for term in terms if is_polynomial(term) and cost(term) <= _FLUX_COST)
    whole = {each for term in simple for each in divergences_holding(term, library.variables)}
    return terms | {t for t in whole if len(parts := multiplied_out(t)) > 1 and terms >= set(parts)}
