"""Putting a search together from data and a config, and turning its end state into a result."""

from collections.abc import Iterable, Sequence

import pandas as pd

from .config import DiscoverConfig
from .errors import DiscoverError, unknown
from .library import Library
from .memory import Candidate
from .program import MAX_PROGRAM_LENGTH, Batch, Program
from .result import Entry, Result
from .task.pde.dataset import PDEDataset
from .task.pde.pde import PDETask
from .task.pde.settings import resolve_library
from .task.task import Task
from .train import Search

DEVICES = ("auto", "cpu")


def check_device(device: str) -> None:
    if device == "cuda":
        raise DiscoverError("this version has no GPU back end; use device='cpu'")
    if device not in DEVICES:
        raise unknown("device", device, DEVICES)


def _check_data(data: object) -> None:
    if not isinstance(data, PDEDataset):
        raise DiscoverError(
            f"expected a data set, not {type(data).__name__}; see PDEDataset.from_arrays"
        )


def make_task(data: PDEDataset, config: DiscoverConfig) -> PDETask:
    """The task of a search. Its `config` has every choice from the data filled in."""
    _check_data(data)
    chosen = resolve_library(config.library, data)
    names = [*(chosen.coord_vars or ()), *(chosen.state_vars or ()), *(chosen.operators or ())]
    return PDETask(data, Library.of(data.variables, names), config.replace(library=chosen))


def entries(task: Task, found: Sequence[Candidate]) -> tuple[Entry, ...]:
    fits = task.explain(Batch.of([candidate.codes for candidate in found]))
    return tuple(
        Entry(
            task.equation(fit), Program.decode(task.library, codes), fit.reward, fit.nmse, fit.size
        )
        for fit, (codes, *_) in zip(fits, found, strict=True)
    )


def summarise(search: Search, dataset_name: str, stop_reason: str) -> Result:
    winner = search.hall_of_fame.winner()
    if winner is None:
        drawn, _ = search.controller.sample(0)
        reason = search.task.explain(drawn)[0].reason
        raise DiscoverError(f"no draw was valid; a typical reason: {reason}")
    return Result(
        best=entries(search.task, [winner])[0],
        hall_of_fame=entries(search.task, search.hall_of_fame.items),
        front=entries(search.task, search.front.entries()),
        history=pd.DataFrame(search.history),
        config=search.config,
        dataset_name=dataset_name,
        stop_reason=stop_reason,
        seconds=dict(search.stopwatch.seconds),
    )


def score(
    data: PDEDataset,
    programs: Iterable[Sequence[str]],
    config: DiscoverConfig | None = None,
    *,
    device: str = "auto",
) -> pd.DataFrame:
    """Score programs, each a list of token names in pre-order, without searching.

    Any known token may be used, whatever the config's library, and no prior applies.
    """
    check_device(device)
    _check_data(data)
    programs = [_token_names(program) for program in programs]
    library = Library.of(data.variables, (name for program in programs for name in program))
    task = PDETask(data, library, config or DiscoverConfig())
    fits = task.explain(Batch.of([library.encode(program) for program in programs]))
    return pd.DataFrame(
        {
            "valid": pd.Series([fit.reason is None for fit in fits], dtype=bool),
            "reason": pd.Series([fit.reason for fit in fits], dtype=object),
            "reward": [fit.reward for fit in fits],
            "nmse": [fit.nmse for fit in fits],
            "terms": [[term.names for term in fit.terms] for fit in fits],
            "coefficients": [fit.coefficients and list(fit.coefficients) for fit in fits],
        }
    )


def _token_names(program: Sequence[str]) -> list[str]:
    if isinstance(program, str):
        raise DiscoverError(f"each program must be a list of token names, not the text {program!r}")
    if len(program) > MAX_PROGRAM_LENGTH:
        raise DiscoverError(
            f"a program has {len(program)} tokens; the limit is {MAX_PROGRAM_LENGTH}"
        )
    return [str(name) for name in program]
