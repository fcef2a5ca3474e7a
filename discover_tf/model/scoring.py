"""`score`: the reward of given programs, without a search or TensorFlow."""

from collections.abc import Iterable, Sequence

import pandas as pd

from ..config import DiscoverConfig
from ..core_pde import make_problems
from ..errors import DiscoverError
from ..program import MAX_PROGRAM_LENGTH, Batch
from ..task.data import Data


def score(
    data: Data,
    programs: Iterable[Sequence[str]],
    config: DiscoverConfig | None = None,
    *,
    device: str | None = None,
) -> pd.DataFrame:
    """Score programs, each a list of token names in pre-order, against the first left side.

    Any known token may be used, whatever the config's library, and no prior applies.
    """
    config = config or DiscoverConfig()
    config = config.replace(device=device or config.device).ready()
    programs = [_token_names(program) for program in programs]
    tokens = [name for program in programs for name in program]
    task = next(make_problems(data, config, tokens)).task
    fits = task.explain(Batch.of([task.library.encode(program) for program in programs]))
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
