"""A trained controller's weights, apart from any search. They need no TensorFlow."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from ..errors import DiscoverError
from ..runtime import archive

_FORMAT = "controller", 1


@dataclass(frozen=True, eq=False)
class ControllerWeights:
    architecture: dict[str, Any]  # the config fields that decide the weights' shapes
    arrays: dict[str, np.ndarray]
    # Of an array that has an axis of tokens, which is the last for the logits and else the first:
    # what each entry along it stands for.
    labels: dict[str, list[str]]

    def __post_init__(self) -> None:
        msgspec.convert((self.architecture, self.labels), tuple[dict, dict[str, list[str]]])
        if not all(each.dtype == np.float32 for each in self.arrays.values()):
            raise DiscoverError("a controller's weights must be float32")

    @property
    def sha256(self) -> str:
        text = json.dumps([self.architecture, self.labels, list(self.arrays)]).encode()
        return hashlib.sha256(
            b"".join([text, *map(np.ndarray.tobytes, self.arrays.values())])
        ).hexdigest()

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """It replaces earlier weights, but any other file only with `force`."""
        if not force:
            self.check_replaceable(path)
        archive.write(Path(path).expanduser(), *_FORMAT, vars(self))

    @classmethod
    def check_replaceable(cls, path: str | PathLike[str]) -> None:
        try:
            if Path(path).expanduser().exists():
                cls.load(path)
        except DiscoverError:
            raise DiscoverError(
                f"{path} exists and is not a controller; choose another name or force it"
            ) from None

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        with suppress(KeyError, AttributeError, msgspec.ValidationError, archive.DamagedError):
            saved = archive.read(Path(path).expanduser(), *_FORMAT)
            return cls(saved["architecture"], saved["arrays"], saved["labels"])
        raise DiscoverError(f"{path} is not a saved controller, or is damaged")

    def __repr__(self) -> str:
        return f"ControllerWeights({sum(each.size for each in self.arrays.values())} weights)"
