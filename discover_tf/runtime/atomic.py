"""Writing a file so that a crash or a full disk leaves the earlier one whole."""

import itertools
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from ..errors import DiscoverError

UNFINISHED = ".{name}.{tag}.partial"  # what a killed writer leaves behind


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    target = Path(path)
    scratch = target.parent / UNFINISHED.format(name=target.name[:100], tag=uuid.uuid4().hex)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with scratch.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise DiscoverError(f"cannot write {path}: {error.strerror}") from None


def free_name(path: Path) -> Path:
    """The first of result-1.json, result-2.json and so on that does not exist."""
    names = (path.with_stem(f"{path.stem}-{count}") for count in itertools.count(1))
    return next(name for name in names if not name.exists())
