"""JSON and arrays in an uncompressed .npz, whose checksums reveal damage."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import DiscoverError
from .atomic import replacing

_ARRAY = "__array__"

State = dict[str, Any]  # JSON values and arrays, nested; tuples come back as lists


class DamagedError(DiscoverError):
    """The file is not whole."""


def write(path: Path, kind: str, version: int, state: State) -> None:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        arrays[name := f"array{len(arrays)}"] = array
        return {_ARRAY: name}

    text = json.dumps(
        {"format": f"discover_tf.{kind}", "version": version, **state}, default=set_aside
    )
    with replacing(path) as file:
        np.savez(file, state=np.frombuffer(text.encode(), np.uint8), **arrays)


def read(path: Path, kind: str, version: int) -> State:
    try:
        file = io.BytesIO(path.read_bytes())
    except OSError as error:  # which may pass, and says nothing of the file itself
        raise DiscoverError(f"cannot read {path}: {error.strerror}") from None
    try:
        with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            # So that reading takes no more memory than the file's size.
            members = zipfile.ZipFile(file).infolist()
            if any(each.compress_type != zipfile.ZIP_STORED for each in members):
                raise ValueError("it is compressed")
            state: State = json.loads(
                archive["state"].tobytes(),
                object_hook=lambda item: archive[item[_ARRAY]] if _ARRAY in item else item,
            )
        found = state["format"], state["version"]
    except Exception as error:  # a flipped bit can raise nearly anything in zipfile and NumPy
        raise DamagedError(f"the {kind} {path} is damaged ({error})") from None
    if found != (f"discover_tf.{kind}", version):
        remedy = "upgrade discover_tf" if found[0] == f"discover_tf.{kind}" else f"give a {kind}"
        raise DiscoverError(f"{path} has format {found[0]!r}, version {found[1]!r}; {remedy}")
    return state
