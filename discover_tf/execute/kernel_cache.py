"""numba's cache on disk, made to cost only time when it is full or damaged."""

import pickle
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.serialize import dumps


def cache_in(folder: Path, compiled: Any) -> Any:
    config: Any = numba.config
    others, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        compiled.enable_caching()
    except RuntimeError:
        return compiled  # nowhere is writable, so each process compiles for itself
    finally:
        config.CACHE_DIR = others
    cache = compiled._cache
    cache._cache_file = _CheckedFile(cache._cache_file)
    cache.save_overload = _unless_full(cache.save_overload)
    return compiled


def _unless_full(save: Any) -> Any:
    def attempt(*arguments: Any) -> None:
        with suppress(OSError):
            save(*arguments)

    return attempt


class _CheckedFile:
    """Around numba's own. Damaged machine code would crash, so each entry has a checksum."""

    def __init__(self, file: Any) -> None:
        self._file, self.flush = file, file.flush

    def save(self, key: Any, data: Any) -> None:
        pickled = dumps(data)
        self._file.save(key, (zlib.crc32(pickled), pickled))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling a damaged index can raise nearly anything
            if (entry := self._file.load(key)) is None:
                return None
            checksum, pickled = entry
            if zlib.crc32(pickled) == checksum:
                return pickle.loads(pickled)
        with suppress(OSError):
            self.flush()
        return None
