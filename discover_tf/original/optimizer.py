"""The original's entry class, on top of `Model`."""

import json
import secrets
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np

from ..config import DiscoverConfig
from ..config.presets import canonical_name
from ..errors import DiscoverError
from ..model import Model
from ..readers import load
from ..result import Result
from ..task.data import Data, runs_of
from ..task.pde.data_load import list_datasets
from ..task.regression.dataset import TabularDataset
from ..train_stats import Found, LogOptions
from . import config_file, translate
from .keys import DEFAULTS, OUR_SECTION, Values, flatten, nest
from .translate import typed

_OURS_IS_ANOTHER = "wave"  # the original's set of this name is an unpublished table


class DeepSymbolicOptimizer_PDE:
    """Runs a config of the original: a path, or a dict. `pde_config` is merged over it."""

    def __init__(
        self,
        config: str | PathLike[str] | Mapping[str, Any],
        pde_config: Mapping[str, Any] | None = None,
    ) -> None:
        path = Path(config).expanduser() if isinstance(config, str | PathLike) else None
        self.job_name = path.stem if path else "config"
        self._model: Model | None = None
        try:
            values = DEFAULTS | flatten(config_file.read(path) if path else _as_json(config))
            values |= flatten(_as_json(pde_config or {}))
            if values["experiment.seed"] is None:
                values["experiment.seed"] = secrets.randbelow(10**9)
            self.config = nest(_as_json(values))
            self._check()
        except DiscoverError as error:
            raise DiscoverError(f"{path}: {error}" if path else error) from None

    @property
    def config_task(self) -> Values:
        return self.config["task"]

    @property
    def config_training(self) -> Values:
        return self.config["training"]

    @property
    def config_experiment(self) -> Values:
        """After `train`, its `save_path` is the folder of the CSV files."""
        return self.config["experiment"]

    @property
    def settings(self) -> DiscoverConfig:
        return translate.settings(self._values)

    @property
    def result_(self) -> Result:
        if self._model is None:
            raise AttributeError("there is no result yet; call train first")
        return self._model.result_

    def train(self, data: Data | None = None, **options: Any) -> dict[str, Any]:
        """Search `data`, or else the config's. `options` go to `Model`."""
        if data is None:
            runs = [load(source) for source in self.sources()]
            data = runs if len(runs) > 1 else runs[0]  # type: ignore[assignment]
        else:
            self.config_task["dataset"] = None
        assert data is not None
        self._model = model = self.model(data, **options)
        result = model.fit(data).result_
        if model.log_path_:
            self.config_experiment["save_path"] = str(model.log_path_)
        threshold, config = self.config_task["threshold"], result.config
        best = Found.of(result.best, threshold)
        return {
            "seed": config.seed,
            "r": best.r_ridge,
            **best.evaluate,
            "expression": best.str_expression,
            "traversal": repr(best),
            "program": best,
            "pqt_list": [Found.of(each, threshold) for each in result.hall_of_fame[: config.pqt_k]],
            "n_epochs": len(result.history),
            "n_samples": len(result.history) * config.batch_size,
        }

    def override(self, fields: Values, sources: Sequence[str], log_dir: Path | None) -> None:
        """Put a command line's `DiscoverConfig` fields, data and log folder into the config."""
        values, fields = self._values, dict(fields)
        for name in translate.OWN_KEYS.keys() & fields.keys():
            values[translate.OWN_KEYS[name]] = DiscoverConfig.checked(name, fields.pop(name), name)
        values[OUR_SECTION] = translate.ours(values) | fields
        if sources:
            values["task.dataset"] = list(sources) if len(sources) > 1 else sources[0]
        if log_dir:
            values["experiment.logdir"] = str(log_dir)
        self.config = nest(values)

    def sources(self) -> list[str]:
        """The data that the config names, for `load`."""
        sources = self._named_sources()
        if not sources:
            raise DiscoverError("task.dataset is missing; name the data there, or give it as DATA")
        known = set(list_datasets()) - {_OURS_IS_ANOTHER}
        for source in sources:
            if source == Path(source).stem and canonical_name(source) not in known:
                raise DiscoverError(
                    f"the original's data set {source!r} is not available (we have its Burgers, "
                    "chafee-infante, Kdv, PDE_divide and PDE_compound); give a file as "
                    "task.dataset or as DATA"
                )
        return sources

    def model(self, data: Data, **options: Any) -> Model:
        """The `Model` that runs this config on `data`."""
        if isinstance(data, TabularDataset):
            raise DiscoverError("the original's configs are for gridded data; fit a table without")
        values = self._values
        config = translate.settings(values, runs_of(data)[0].variables)
        usual = {"verbose": values["training.verbose"], "log_dir": self._log_options()}
        return Model(config=config, **usual | options)

    @property
    def _values(self) -> Values:
        """Read anew each time, as scripts edit `config` before they train."""
        return DEFAULTS | flatten(_as_json(self.config))

    def _check(self) -> None:
        translate.settings(self._values)
        typed(self._values, "training.verbose", bool)
        self._log_options()

    def _named_sources(self) -> list[str]:
        key = "task.dataset"
        given = self._values[key]
        return [given] if isinstance(given, str) else typed({key: given or []}, key, list[str])

    def _log_options(self) -> LogOptions | None:
        values, sources = self._values, self._named_sources()
        root = typed(values, "experiment.logdir", str | None)
        if root is None:
            return None
        for key in ("timestamp", "task_name", "save_path"):  # of an earlier run
            values.pop(f"experiment.{key}", None)
        return LogOptions(
            Path(root).expanduser(),
            job=self.job_name,
            task_name=Path(sources[0]).stem if len(sources) == 1 else None,
            threshold=values["task.threshold"],
            complexity=typed(values, "training.complexity", Literal["token", "length"]),
            pareto_front=typed(values, "training.save_pareto_front", bool),
            document=nest(values),
        )


def _as_json(config: object) -> Any:
    """A copy in JSON's types, so that a dict behaves as a file does and is never changed."""

    def plain(value: object) -> object:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, PathLike):
            return str(value)
        if isinstance(value, Mapping):
            return dict(value)
        raise TypeError(f"it holds a {type(value).__name__}")

    try:
        return json.loads(json.dumps(config, default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise DiscoverError(
            f"a config must be a path, or a dict of JSON values ({error})"
        ) from None
