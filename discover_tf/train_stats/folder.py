"""Choosing where a run's files go, so that it never writes over those of another run."""

import hashlib
import itertools
import json
import logging
import re
import uuid
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

from ..errors import DiscoverError
from ..result.provenance import data_hash
from ..task.data import first_of
from ..task.problem import Problem
from ..train import Recorder
from .options import LogOptions
from .recorder import ENDINGS, HALL_OF_FAME, CSVRecorder, claimed_files, only_warning

logger = logging.getLogger(__name__)

_SETTINGS = "_settings.json"
_LONGEST_NAME = 80


class LogFolder:
    """One fit's folder. A search's settings file names the run that owns its files."""

    def __init__(self, options: LogOptions, checkpoints: Path | None) -> None:
        self.options = options
        self.path: Path | None = None
        self._checkpoints = str(checkpoints.resolve()) if checkpoints else None
        self._timestamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")

    def recorders(self, problem: Problem) -> dict[str, Recorder]:
        def claim(earlier: dict[str, Any] | None) -> tuple[Path, dict[str, Any]]:
            try:
                return self._claim(problem, earlier)
            except OSError as error:
                root = self.options.root
                raise DiscoverError(f"cannot keep a log in {root}: {error.strerror}") from None

        return {"log": CSVRecorder(problem, self.options, claim)}

    def _claim(
        self, problem: Problem, earlier: dict[str, Any] | None
    ) -> tuple[Path, dict[str, Any]]:
        """What the names of the files start with, and their owner."""
        stem, settings = self._stem(problem), problem.config.stored()
        # A run that carries on into another checkpoint folder is a branch, with files of its own.
        if earlier and self._checkpoints and earlier["checkpoints"] == self._checkpoints:
            owner, folder = earlier, next(self._marked(stem, earlier["run"]), None)
        else:
            owner, folder = self._new_owner(problem, stem, settings)
        text = json.dumps({"run": owner["run"], "settings": settings}, indent=2).encode()
        if not folder:
            folder = next(each for each in self._candidates() if _reserve(each, stem, text))
            if not self.options.job and folder not in (self.options.root, self.path):
                logger.warning("another run's %s.csv is kept; this run logs to %s", stem, folder)
        self.path, files = folder, {stem + _SETTINGS: text}
        if self.options.document:
            files["config.json"] = json.dumps(self.options.document, indent=2).encode()
        with only_warning():
            claimed_files(folder).write(files)
        return folder / stem, owner

    def _stem(self, problem: Problem) -> str:
        parts = ["dso", self.options.task_name or problem.name, str(problem.config.seed)]
        if len(first_of(problem.data).left_sides) > 1:
            parts.append(problem.lhs)
        return "_".join(map(file_name, parts))

    def _new_owner(
        self, problem: Problem, stem: str, settings: dict[str, Any]
    ) -> tuple[dict[str, Any], Path | None]:
        """And the folder that the same run left, if it was killed before its first checkpoint."""
        run, folder = uuid.uuid4().hex, None
        if self._checkpoints:
            start = json.dumps([self._checkpoints, settings, data_hash(problem.data)])
            digest = hashlib.sha256(start.encode()).hexdigest()
            run, found = f"{digest}-{run}", self._marked(stem, digest)
            folder = next((f for f in found if not (f / (stem + HALL_OF_FAME)).exists()), None)
        return {"run": run, "checkpoints": self._checkpoints}, folder

    def _marked(self, stem: str, mark: str) -> Iterator[Path]:
        root, name = self.options.root, stem + _SETTINGS
        paths = (*root.glob(name), *sorted(root.glob(f"*/{name}")))
        return (path.parent for path in paths if mark.encode() in path.read_bytes())

    def _candidates(self) -> Iterator[Path]:
        root, job = self.options.root, self.options.job
        root.mkdir(parents=True, exist_ok=True)
        if self.path or not job:
            yield self.path or root
        for count in itertools.count(1):
            name = f"run-{count + 1}"
            if job:
                name = f"{file_name(job)}_{self._timestamp}" + f"-{count}" * (count > 1)
            try:
                (root / name).mkdir(exist_ok=not job)
            except FileExistsError:
                continue
            yield root / name


def file_name(text: str) -> str:
    return re.sub(r"[^\w.+-]+", "_", text).encode()[:_LONGEST_NAME].decode(errors="ignore")


def _reserve(folder: Path, stem: str, settings: bytes) -> bool:
    """Whether the name was free. Of two jobs that ask at once, one gets it."""
    if any((folder / (stem + ending)).exists() for ending in ENDINGS):
        return False
    try:
        with (folder / (stem + _SETTINGS)).open("xb") as file:
            file.write(settings)
    except FileExistsError:
        return False
    return True
