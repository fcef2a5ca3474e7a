"""Locks between processes that end with their holder, on any file system."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import BaseFileLock, FileLock, SoftFileLease, Timeout

# Another machine cannot see that a holder has died, only that it has stopped renewing its lease.
LEASE_SECONDS = 20.0


class Lock:
    """`flock` where the file system has it, and otherwise a lease in a file beside `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: BaseFileLock = FileLock(path, fallback_to_soft=False)

    def acquire(self, seconds: float) -> None:
        """Raises `filelock.Timeout`. Waits add up toward the expiry of a dead holder's lease."""
        try:
            self._lock.acquire(seconds)
        except Timeout:
            raise
        except OSError:  # ENOSYS, ENOLCK or EOPNOTSUPP; any other error comes again below
            self._lock = SoftFileLease(f"{self.path}.lease", lease_duration=LEASE_SECONDS)
            self._lock.acquire(seconds)

    def acquire_unless_in_use(self) -> None:
        """Waits only as long as it takes to tell a live holder from a dead one."""
        try:
            self.acquire(0)
        except Timeout:
            if not isinstance(self._lock, SoftFileLease):
                raise
            self.acquire(1.2 * LEASE_SECONDS)

    def release(self) -> None:
        self._lock.release()

    @contextmanager
    def held(self, seconds: float) -> Iterator[None]:
        self.acquire(seconds)
        try:
            yield
        finally:
            self.release()
