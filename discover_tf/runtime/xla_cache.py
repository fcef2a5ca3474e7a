"""Keeping XLA's compiled CPU programs between runs.

TensorFlow can do that itself, but a folder that is full or read-only, or a damaged entry, then
fails the program. So it gets a temporary folder of links to the sound entries, and new ones are
copied back where that works. An entry's name in the cache starts with its checksum.
"""

import hashlib
import os
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from ..errors import DiscoverError
from .atomic import replacing
from .cache_dir import cache_dir

# Under TensorFlow 2.19 a loaded program gives wrong results, so others are not trusted either.
_TESTED_VERSIONS = ("2.22.",)
_NAMES = ("tensorflow", "tensorflow-cpu")
_MOST_ENTRIES = 100
_ENTRIES = "*.pb"
_ROOM_BYTES = 16 * 2**20  # for the programs of a dozen searches
_FLAGS = "TF_XLA_FLAGS"


class XLACache:
    def __init__(self) -> None:
        versions = [each.version for name in _NAMES for each in distributions(name=name)]
        is_tested = bool(versions) and all(v.startswith(_TESTED_VERSIONS) for v in versions)
        names_a_file = os.environ.get(_FLAGS, "").lstrip()[:2] not in ("", "--")
        self.is_on = is_tested and not names_a_file and _has_room()
        if self.is_on:
            self._shared = cache_dir("NUMBA_CACHE_DIR", "kernels") / f"xla-{_target()}"
            self._own = Path(tempfile.mkdtemp(prefix="discover_tf-"))
            self._remove = weakref.finalize(self, _remove, self._own, os.getpid())

    @contextmanager
    def attaching(self) -> Iterator[None]:
        """Around TensorFlow's import, which reads the flags. Child processes do not get them."""
        if not self.is_on:
            yield
            return
        option, users = "--tf_xla_persistent_cache", os.environ.get(_FLAGS)
        flags = f"{option}_directory='{self._own}' {option}_device_types=CPU"
        os.environ[_FLAGS] = f"{flags} {users or ''}"
        try:
            with ThreadPoolExecutor(1) as meanwhile:
                meanwhile.submit(self._link_sound_entries)
                yield
        finally:
            del os.environ[_FLAGS]
            os.environ.update({} if users is None else {_FLAGS: users})

    @contextmanager
    def keeping(self) -> Iterator[None]:
        """Share what is compiled within it, and forget the oldest entries."""
        if not self.is_on:
            yield
            return
        earlier = set(self._own.glob(_ENTRIES))
        yield
        with suppress(OSError, DiscoverError):
            for entry in set(self._own.glob(_ENTRIES)) - earlier:
                program = entry.read_bytes()
                if not any(self._shared.glob(f"*-{entry.name}")):
                    with replacing(self._shared / f"{_checksum(program)}-{entry.name}") as file:
                        file.write(program)
            by_age = sorted(self._shared.glob(_ENTRIES), key=lambda entry: -entry.stat().st_mtime)
            for entry in by_age[_MOST_ENTRIES:]:
                entry.unlink()

    def close(self) -> None:
        """An ordinary exit does this too."""
        if self.is_on:
            self._remove()

    def _link_sound_entries(self) -> None:
        for entry in self._shared.glob(_ENTRIES):
            checksum, _, name = entry.name.partition("-")
            with suppress(OSError):
                if checksum == _checksum(entry.read_bytes()):
                    (self._own / name).symlink_to(entry.absolute())
                else:
                    entry.unlink()


def _checksum(program: bytes) -> str:
    return f"{zlib.crc32(program):08x}"


def _has_room() -> bool:
    """Only writing shows a quota."""
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(_ROOM_BYTES))
    except OSError:
        return False
    return True


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # not a forked child
        shutil.rmtree(folder, ignore_errors=True)


def _target() -> str:
    """Machine code suits one kind of CPU, one build of TensorFlow and one set of flags."""
    spec = find_spec("tensorflow")
    origin = spec.origin if spec else None
    build = origin and (origin, os.stat(origin).st_mtime_ns)
    cpu = get_host_cpu_name(), get_host_cpu_features().flatten()
    return hashlib.sha256(repr((build, cpu, os.environ.get("XLA_FLAGS"))).encode()).hexdigest()[:16]
