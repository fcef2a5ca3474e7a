"""The estimator that users call."""

from contextlib import nullcontext
from typing import Any, Self

from .config import DiscoverConfig
from .core_pde import check_device, make_task, summarise
from .errors import DiscoverError, unknown
from .progress import Progress
from .result import Result
from .task.pde.dataset import PDEDataset
from .train import Search

ALGORITHM = "discover"


class Model:
    """Finds the equation behind a data set.

    `generations` and `seed` override the config's `n_iterations` and `seed`. Without a config,
    the `auto` preset is used, and further keywords change its fields.
    """

    def __init__(
        self,
        algorithm: str = ALGORITHM,
        generations: int | None = None,
        config: DiscoverConfig | None = None,
        *,
        seed: int | None = None,
        verbose: bool = True,
        device: str = "auto",
        **fields: Any,
    ) -> None:
        if algorithm != ALGORITHM:
            raise unknown("algorithm", algorithm, [ALGORITHM])
        check_device(device)
        if config is None:
            runs_to_the_end = {} if generations is None else {"patience": None}
            config = DiscoverConfig.preset("auto", **(runs_to_the_end | fields))
        elif not isinstance(config, DiscoverConfig):
            raise DiscoverError(f"config must be a DiscoverConfig, not {type(config).__name__}")
        elif fields:
            config.replace(**fields)  # a misspelt name gets its own message
            raise DiscoverError(f"give {', '.join(fields)} inside the config, not beside it")
        overrides = {"n_iterations": generations, "seed": seed}
        self.config = config.replace(**{k: v for k, v in overrides.items() if v is not None})
        self.verbose = verbose
        self.algorithm_ = algorithm
        self._result: Result | None = None

    def fit(self, dataset: PDEDataset, *, max_seconds: float | None = None) -> Self:
        """Search from scratch. `max_seconds` overrides the config's."""
        config = (
            self.config if max_seconds is None else self.config.replace(max_seconds=max_seconds)
        )
        task = make_task(dataset, config)
        search = Search(task, task.config)
        with Progress(task.config) if self.verbose else nullcontext() as progress:
            stop_reason = search.run(progress)
        self._result = summarise(search, dataset.name, stop_reason)
        return self

    @property
    def result_(self) -> Result:
        if self._result is None:
            raise AttributeError("the model has no result yet; call fit first")
        return self._result

    @property
    def best_score_(self) -> float:
        return self.result_.reward

    @property
    def best_expr_(self) -> str:
        return self.result_.best.expression
