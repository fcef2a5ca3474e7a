"""The estimator that users call."""

from contextlib import nullcontext
from typing import Any, Self

from .config import DiscoverConfig
from .core_pde import discover
from .errors import DiscoverError, unknown
from .progress import Progress
from .result import Result
from .scoring import check_device
from .task.regression.dataset import TabularDataset
from .task.task import Data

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
        if not isinstance(config, DiscoverConfig | None):
            raise DiscoverError(f"config must be a DiscoverConfig, not {type(config).__name__}")
        overrides = {"n_iterations": generations, "seed": seed}
        self._changes = fields | {k: v for k, v in overrides.items() if v is not None}
        if generations is not None and config is None:
            self._changes.setdefault("patience", None)
        self._given = config
        self.config = self._config_for("auto")
        if config and fields:
            raise DiscoverError(f"give {', '.join(fields)} inside the config, not beside it")
        self.verbose = verbose
        self.algorithm_ = algorithm
        self._result: Result | None = None

    def fit(self, dataset: Data, *, max_seconds: float | None = None) -> Self:
        """Search a grid, a list of runs or a table. `max_seconds` overrides the config's."""
        config = self._config_for("auto-table" if isinstance(dataset, TabularDataset) else "auto")
        if max_seconds is not None:
            config = config.replace(max_seconds=max_seconds)
        self._result = discover(
            dataset, config, Progress if self.verbose else lambda _: nullcontext()
        )
        return self

    def _config_for(self, preset: str) -> DiscoverConfig:
        return (self._given or DiscoverConfig.preset(preset)).replace(**self._changes)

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
