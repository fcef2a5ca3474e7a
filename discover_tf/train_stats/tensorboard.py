"""A callback that logs the history for TensorBoard."""

import hashlib
import json
import math
from os import PathLike
from pathlib import Path
from typing import Any

from ..errors import DiscoverError
from ..train.iteration import Iteration
from .folder import file_name

_NOT_IN_NAME = ("seed", "callbacks", "n_iterations", "max_seconds")


class TensorBoard:
    """Each search has a folder in `folder`, named by its data, left side, config and seed."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = str(folder)
        self._open: tuple[object, Any] = None, None

    def __call__(self, iteration: Iteration) -> None:
        from ..runtime.tf_runtime import start, tf

        search, (latest, writer) = (
            (iteration.data_sha256, iteration.lhs, iteration.config),
            self._open,
        )
        figures = iteration.record._asdict().items()
        summary = tf.compat.v1.Summary()
        for name, value in figures:
            if name not in ("iteration", "best_expression") and math.isfinite(value):
                summary.value.add(tag=name, simple_value=value)
        try:
            with tf.device(start("cpu")):
                if search != latest or iteration.number == 1:
                    writer = tf.summary.create_file_writer(str(self._run_folder(iteration)))
                    self._open = search, writer
                with writer.as_default():
                    tf.summary.experimental.write_raw_pb(
                        summary.SerializeToString(), iteration.number
                    )
                writer.flush()
        except tf.errors.OpError as error:
            raise DiscoverError(f"cannot log to {self.folder}: {error.message}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.folder,)

    def _run_folder(self, iteration: Iteration) -> Path:
        config = {k: v for k, v in iteration.config.stored().items() if k not in _NOT_IN_NAME}
        digest = hashlib.sha256(json.dumps([iteration.data_sha256, config]).encode()).hexdigest()[
            :6
        ]
        parts = iteration.dataset_name, iteration.lhs, digest, str(iteration.config.seed)
        return Path(self.folder).expanduser() / "_".join(map(file_name, parts))
