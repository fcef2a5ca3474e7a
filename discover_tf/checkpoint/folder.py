"""A run's folder: its lock, its latest checkpoints and its result."""

import logging
import time
from pathlib import Path
from typing import Self

from filelock import Timeout

from ..config import DiscoverConfig
from ..errors import DiscoverError
from ..result import Result
from ..result.provenance import versions
from ..runtime import archive
from ..runtime.atomic import UNFINISHED, free_name
from ..runtime.locks import Lock
from ..train import UNFINISHED_REASONS, Search
from .changes import RESCORING, steering_changes

logger = logging.getLogger(__name__)

FORMAT = "checkpoint", 1
_KEPT = 3
# Saves are a tenth of the run's age apart, within these seconds, and take under 5% of its time.
_SHORTEST_GAP, _LONGEST_GAP, _GAP_PER_WRITE = 0.25, 60.0, 20


class Checkpoints:
    """Writes to `folder`; carries on from what is there, or else from the folder `source`."""

    def __init__(self, folder: Path | None, source: Path | None, every: int | None) -> None:
        self.folder, self.source, self.every = folder, source, every
        self._lock = folder and Lock(folder / "lock")

    def __enter__(self) -> Self:
        if self.folder and self._lock:
            try:
                self.folder.mkdir(parents=True, exist_ok=True)
                self._lock.acquire_unless_in_use()
            except Timeout:
                raise DiscoverError(f"another job is using {self.folder}") from None
            except OSError as error:
                raise DiscoverError(f"cannot keep checkpoints in {self.folder}: {error}") from None
            for name in ("checkpoint-*", "result.json"):
                for leftover in self.folder.glob(UNFINISHED.format(name=name, tag="*")):
                    leftover.unlink()
        source = self.source
        is_own = source and self.folder and source.resolve() == self.folder.resolve()
        if source and not is_own and not _files(source, "*"):
            self.__exit__()
            raise DiscoverError(f"{source} is not a folder with checkpoints")
        return self

    def __exit__(self, *_details: object) -> None:
        if self._lock:
            self._lock.release()

    def attach(self, search: Search, number: int, data_hash: str) -> "Saver":
        """Restore the search for left side `number`, if it has begun; returns what saves it."""
        own = _files(self.folder, number)
        saved_at = 0
        if paths := own or _files(self.source, number):
            path, state = _newest_whole(paths, set_aside=bool(own))
            try:
                _restore(search, path, state, data_hash)
            except (LookupError, TypeError, AttributeError) as error:
                raise archive.DamagedError(
                    f"the checkpoint {path} is damaged ({error!r})"
                ) from None
            saved_at = search.position if own else 0
        return Saver(search, self.folder, number, data_hash, self.every, saved_at)

    def keep_result(self, result: Result) -> None:
        """Write result.json. An earlier one that was finished is renamed, never replaced."""
        if not self.folder:
            return
        path = self.folder / "result.json"
        try:
            if path.exists() and not _make_way(path, result):
                return
            result.save(path)
        except (DiscoverError, OSError) as error:
            logger.warning("%s; the checkpoints are kept", error)


class Saver:
    """Call it after each step; it saves when a checkpoint is due."""

    def __init__(
        self,
        search: Search,
        folder: Path | None,
        number: int,
        data_hash: str,
        every: int | None,
        saved_at: int,
    ) -> None:
        self._search, self._folder, self._number = search, folder, number
        self._data_hash, self._every, self._saved_at = data_hash, every, saved_at
        self._start: float | None = None
        self._due = 0.0

    def __call__(self, search: Search) -> None:
        if self._every and not search.activity:
            is_due = len(search.history) % self._every == 0
        else:
            is_due = time.monotonic() >= self._due
        if is_due:
            self.save()

    def save(self) -> None:
        search, began = self._search, time.monotonic()
        done = search.position
        if not self._folder or done == self._saved_at:
            return
        try:
            with search.stopwatch("checkpoints"):
                state = {
                    "config": search.config.stored(),
                    "data_sha256": self._data_hash,
                    "versions": versions(),
                    "search": search.state(),
                }
                archive.write(
                    self._folder / f"checkpoint-{self._number}-{done:09}.npz", *FORMAT, state
                )
            self._saved_at = done
            for old in _files(self._folder, self._number)[_KEPT:]:
                old.unlink()
        except DiscoverError as error:
            logger.warning("%s; the search goes on, and earlier checkpoints are kept", error)
        now, self._start = time.monotonic(), self._start or began
        gap = min(max((now - self._start) / 10, _SHORTEST_GAP), _LONGEST_GAP)
        self._due = now + max(gap, _GAP_PER_WRITE * (now - began))


def _files(folder: Path | None, number: int | str) -> list[Path]:
    """The newest first. A copy that the user has renamed is not among them."""
    pattern = f"checkpoint-{number}-{'[0-9]' * 9}.npz"
    return sorted(folder.glob(pattern), reverse=True) if folder else []


def _newest_whole(paths: list[Path], set_aside: bool) -> tuple[Path, archive.State]:
    faults = []
    for at, path in enumerate(paths):
        try:
            state = archive.read(path, *FORMAT)
        except archive.DamagedError as error:
            faults.append(error)
            continue
        for damaged, fault in zip(paths[:at], faults, strict=True):
            logger.warning("%s; carrying on from %s", fault, path.name)
            if set_aside:  # or it would count among the newest, and push out a whole one
                damaged.replace(damaged.with_suffix(".damaged"))
        return path, state
    raise DiscoverError(f"{faults[0]}, and no earlier one is whole; use another folder")


def _restore(search: Search, path: Path, state: archive.State, data_hash: str) -> None:
    folder = path.parent
    if state["data_sha256"] != data_hash:
        raise DiscoverError(f"{folder} holds a run on different data; use another folder")
    changed = steering_changes(DiscoverConfig(**state["config"]), search.config, folder)
    search.restore(state["search"])
    done, wanted = len(search.history), search.config.n_iterations
    if done > wanted:
        raise DiscoverError(
            f"the run in {folder} has done {done} iterations, more than generations={wanted}"
        )
    if changed and search.limit_reached():
        raise DiscoverError(
            f"the run in {folder} is finished, so a change to {', '.join(sorted(changed))} would "
            "do nothing; raise generations, or use another folder"
        )
    if changed & RESCORING:
        search.rescore(search.task)
    if state["versions"] != versions():
        logger.warning("%s was written with %s, so later draws may differ", path, state["versions"])


def outline(result: Result) -> list[tuple[object, ...]]:
    """Equal for two results of one run at one stage."""
    return [
        (each.provenance.get("data_sha256"), each.config, each.stop_reason, len(each.history))
        for each in (result, *result.others)
    ]


def _make_way(path: Path, result: Result) -> bool:
    """Whether `result` is new. If it is, the file at `path` is renamed unless it was unfinished."""
    try:
        earlier = Result.load(path)
    except DiscoverError:
        pass
    else:
        was_checked = any(len(each.history) for each in (result, *result.others))  # on resuming
        if was_checked and any(
            each.stop_reason in UNFINISHED_REASONS for each in (earlier, *earlier.others)
        ):
            return True
        if outline(earlier) == outline(result):
            logger.warning("the run in %s was already finished; nothing is rewritten", path.parent)
            return False
    kept = path.rename(free_name(path))
    logger.warning("the earlier result is kept as %s", kept)
    return True
