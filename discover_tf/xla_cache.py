"""Keeping XLA's compiled CPU programs between runs.

TensorFlow can do that itself, but a folder that is full or read-only then fails the program. So it
gets a temporary folder of links to the cache, and new entries are copied back where that works.
"""

import hashlib
import os
import tempfile
from contextlib import suppress
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from .atomic import replacing
from .cache_dir import cache_dir
from .errors import DiscoverError

# Under TensorFlow 2.19 a loaded program gives wrong results, so others are not trusted either.
_TESTED_VERSIONS = ("2.22.",)
_NAMES = ("tensorflow", "tensorflow-cpu")
_MOST_ENTRIES = 100
_ENTRIES = "*.pb"


class XLACache:
    def __init__(self) -> None:
        versions = [each.version for name in _NAMES for each in distributions(name=name)]
        self.is_on = bool(versions) and all(v.startswith(_TESTED_VERSIONS) for v in versions)
        self._shared = cache_dir("NUMBA_CACHE_DIR", "kernels") / f"xla-{_target()}"
        self._own = tempfile.TemporaryDirectory(prefix="discover_tf-")
        with suppress(OSError):
            for entry in self._shared.glob(_ENTRIES):
                Path(self._own.name, entry.name).symlink_to(entry.absolute())

    @property
    def flags(self) -> str:
        """For TF_XLA_FLAGS."""
        option = "--tf_xla_persistent_cache"
        return f"{option}_directory='{self._own.name}' {option}_device_types=CPU"

    def keep(self) -> None:
        """Share what has been compiled, and forget the oldest entries."""
        with suppress(OSError, DiscoverError):
            for entry in Path(self._own.name).glob(_ENTRIES):
                if not entry.is_symlink() and not (self._shared / entry.name).exists():
                    with replacing(self._shared / entry.name) as file:
                        file.write(entry.read_bytes())
            by_age = sorted(self._shared.glob(_ENTRIES), key=lambda entry: -entry.stat().st_mtime)
            for entry in by_age[_MOST_ENTRIES:]:
                entry.unlink()

    def close(self) -> None:
        """An ordinary exit does this too."""
        self._own.cleanup()


def _target() -> str:
    """Machine code suits one kind of CPU, one build of TensorFlow and one set of flags."""
    spec = find_spec("tensorflow")
    origin = spec.origin if spec else None
    build = origin and (origin, os.stat(origin).st_mtime_ns)
    cpu = get_host_cpu_name(), get_host_cpu_features().flatten()
    return hashlib.sha256(repr((build, cpu, os.environ.get("XLA_FLAGS"))).encode()).hexdigest()[:16]
