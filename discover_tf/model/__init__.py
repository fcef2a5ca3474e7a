"""The estimator that users call."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Self

from ..checkpoint import Checkpoints, StopSignals
from ..config import DiscoverConfig
from ..config.weights import ControllerWeights
from ..core_pde import Surroundings, discover
from ..errors import DiscoverError, unknown
from ..result import Result
from ..task.data import Data
from ..task.regression.dataset import TabularDataset
from ..train.iteration import Callback
from ..train_stats import LogFolder, LogOptions
from .progress import Progress

logger = logging.getLogger(__name__)

ALGORITHM = "discover"


class Model:
    """Finds the equation behind a data set.

    `generations` overrides the config's `n_iterations`; so do `seed`, `device`, `callbacks` and
    `warm_start` their fields. With `warm_start=True`, a fit starts from the last one's controller.
    Without a config, the `auto` preset is used, and further keywords change its fields.
    With `checkpoint_dir`, a fit is saved as it runs, and the same fit carries on from there.
    With `log_dir`, it writes the original's CSV files; `log_path_` is the folder that has them.
    """

    def __init__(
        self,
        algorithm: str = ALGORITHM,
        generations: int | None = None,
        config: DiscoverConfig | None = None,
        *,
        seed: int | None = None,
        verbose: bool = True,
        device: str | None = None,
        checkpoint_dir: str | PathLike[str] | None = None,
        checkpoint_every: int | None = None,
        log_dir: str | PathLike[str] | LogOptions | None = None,
        callbacks: Sequence[Callback | str] | None = None,
        warm_start: ControllerWeights | str | PathLike[str] | bool = False,
        **fields: Any,
    ) -> None:
        if algorithm != ALGORITHM:
            raise unknown("algorithm", algorithm, [ALGORITHM])
        if checkpoint_every is not None and not (
            checkpoint_dir and isinstance(checkpoint_every, Integral) and checkpoint_every > 0
        ):
            raise DiscoverError("checkpoint_every needs checkpoint_dir and a whole number above 0")
        if not isinstance(config, DiscoverConfig | None):
            raise DiscoverError(f"config must be a DiscoverConfig, not {type(config).__name__}")
        overrides: dict[str, Any] = {"n_iterations": generations, "seed": seed, "device": device}
        overrides |= {"callbacks": callbacks}
        self._carries_weights = warm_start is True
        if not isinstance(warm_start, bool):
            overrides["warm_start"] = warm_start
        self._changes = fields | {k: v for k, v in overrides.items() if v is not None}
        if generations is not None and config is None:
            self._changes.setdefault("patience", None)
        self._given = config
        self.config = self._config_for("auto")
        # An import path or a file is read once.
        self._changes |= {name: getattr(self.config, name) for name, _ in self.config.extensions}
        if config and fields:
            raise DiscoverError(f"give {', '.join(fields)} inside the config, not beside it")
        self.verbose = verbose
        self.checkpoint_dir, self.checkpoint_every = _path(checkpoint_dir), checkpoint_every
        if not isinstance(log_dir, LogOptions | None):
            log_dir = LogOptions(Path(log_dir).expanduser())
        self._log = log_dir
        self.log_path_: Path | None = None
        self.algorithm_ = algorithm
        self._result: Result | None = None

    def fit(
        self,
        dataset: Data,
        resume_from: str | PathLike[str] | None = None,
        *,
        max_seconds: float | None = None,
    ) -> Self:
        """Search a grid, a list of runs or a table. `max_seconds` overrides the config's.

        Ctrl-C, SIGTERM and SIGUSR1 take effect once the run is saved and `result_` is set.
        """
        config = self.config_for(dataset).ready()
        if max_seconds is not None:
            config = config.replace(max_seconds=max_seconds)
        if self._carries_weights and self._result and self._result.controller:
            config = config.replace(warm_start=self._result.controller)
        if config.save_rewards and not self._log:
            raise DiscoverError("save_rewards needs a folder; give log_dir or --log-dir")
        checkpoints = Checkpoints(self.checkpoint_dir, _path(resume_from), self.checkpoint_every)
        with StopSignals() as signals:
            around = Surroundings(checkpoints=checkpoints, stop=signals.stop)
            if self.verbose:
                around = replace(around, watch=Progress)
            log = self._log and LogFolder(self._log, self.checkpoint_dir)
            if log:
                around = replace(around, recorders=log.recorders)
            self._result = discover(dataset, config, around)
            self.log_path_ = log.path if log else None
            if log and not log.path:
                logger.warning("there was nothing to search for, so no log is written")
        return self

    def config_for(self, dataset: Data) -> DiscoverConfig:
        """The config that a fit of `dataset` starts from."""
        return self._config_for("auto-table" if isinstance(dataset, TabularDataset) else "auto")

    def _config_for(self, preset: str) -> DiscoverConfig:
        return (self._given or DiscoverConfig.preset(preset)).replace(**self._changes)

    @property
    def result_(self) -> Result:
        if self._result is None:
            raise AttributeError("the model has no result yet; call fit first")
        return self._result

    @property
    def controller_(self) -> ControllerWeights:
        """As the search for the first left side left it."""
        if self.result_.controller is None:
            raise AttributeError("that fit needed no search, so no controller was trained")
        return self.result_.controller

    @property
    def best_score_(self) -> float:
        return self.result_.reward

    @property
    def best_expr_(self) -> str:
        return self.result_.best.expression


def _path(folder: str | PathLike[str] | None) -> Path | None:
    return None if folder is None else Path(folder).expanduser()
