"""What a run needs to be repeated, beside its config: which data, and which software."""

import hashlib
import platform
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

_LIBRARIES = ("discover_tf", "numpy", "scipy", "numba", "tensorflow")


def data_hash(data: Any) -> str:
    """SHA-256 of the `contents` of a data set, or of a list of them. Labels do not count."""
    digest = hashlib.sha256()

    def add(item: Any) -> None:
        if isinstance(item, np.ndarray):
            digest.update(repr(item.shape).encode())
            digest.update(np.ascontiguousarray(item, "<f8").data)
        elif isinstance(item, Mapping):
            for name, value in item.items():
                add(name)
                add(value)
        else:
            digest.update(repr(item).encode())

    for each in data if isinstance(data, list | tuple) else [data]:
        add(each.contents)
    return digest.hexdigest()


def versions() -> dict[str, str]:
    """Of Python, and of the numerical libraries that this process has loaded."""
    loaded = {
        name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules
    }
    return loaded | {"python": platform.python_version()}
