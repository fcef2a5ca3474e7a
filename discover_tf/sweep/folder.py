"""A sweep's folder. Each file is written whole or not at all, and each run has files of its own."""

import json
import logging
import shutil
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import msgspec

from ..errors import DiscoverError
from ..runtime.atomic import UNFINISHED, replacing
from .plan import Plan, Run, Subject

logger = logging.getLogger(__name__)

FORMAT, VERSION = "discover_tf.sweep", 1

_DAMAGE = ValueError, LookupError, TypeError, AttributeError, RecursionError, msgspec.MsgspecError

Record = dict[str, Any]


class _Outcome(TypedDict):
    """What is read back of one left side of a finished run."""

    equation: str | None
    parts: list[tuple[float, list[str]]]
    operators: NotRequired[dict[str, str]]
    is_factored: NotRequired[bool]
    has_curve: NotRequired[bool]
    verdict: str
    reward: float
    nmse: float
    iterations: int
    stop_reason: str
    seconds: float
    arrival: tuple[int, float]


class _Provenance(TypedDict):
    versions: dict[str, str]


class _Finished(TypedDict):
    key: str
    outcomes: dict[str, _Outcome]
    wall_seconds: float
    provenance: _Provenance


class _Failed(TypedDict):
    key: str
    error: str


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.index = path / "sweep.json"

    def start(self, plan: Plan) -> None:
        """Make `plan` the folder's. The records of earlier plans stay, in case they come back."""
        present = [each for each in self.path.glob("*") if not each.match(UNFINISHED)]
        if self.index in present:
            self.plan()
        elif present and self.path / "runs" not in present:
            raise DiscoverError(f"{self.path} has other files in it; choose a new or empty folder")
        subjects = {
            name: each._asdict() | {"variables": each.variables.stored()}
            for name, each in plan.subjects.items()
        }
        runs = [run._asdict() for run in plan.runs]
        contents = {"data": subjects, "runs": runs, "baseline": plan.baseline}
        _write(self.index, {"format": FORMAT, "version": VERSION, **contents})

    def plan(self) -> Plan:
        try:
            saved = json.loads(self.index.read_bytes())
            if not isinstance(saved, dict) or saved.get("format") != FORMAT:
                raise DiscoverError(
                    f"{self.index} is not the index of a sweep, and would be replaced; "
                    "move it, or choose another folder"
                )
            if saved["version"] > VERSION:
                raise DiscoverError(
                    f"{self.path} has format {saved['version']}; upgrade discover_tf"
                )
            subjects = {name: tuple(Subject(**each)) for name, each in saved["data"].items()}
            runs = [tuple(Run(**run)) for run in saved["runs"]]
            plan = msgspec.convert((subjects, runs, saved.get("baseline")), Plan)
            if any(run.data not in subjects for run in plan.runs):
                raise ValueError
            return plan
        except DiscoverError:
            raise
        except OSError as error:
            raise DiscoverError(f"cannot read {self.index}: {error.strerror}") from None
        except _DAMAGE:
            raise DiscoverError(f"{self.index} is damaged; move it away, and run again") from None

    def finished(self, key: str) -> Record | None:
        return _read(self._file("runs", key), key, _Finished)

    def error(self, key: str) -> str | None:
        """Why the latest attempt failed."""
        record = _read(self._file("failed", key), key, _Failed)
        return record["error"] if record else None

    def keep(self, key: str, record: Record) -> None:
        _write(self._file("runs", key), {"key": key, "version": VERSION, **record})
        self.forget_error(key)
        shutil.rmtree(self.checkpoints(key), ignore_errors=True)

    def keep_error(self, key: str, error: str, trace: str = "") -> None:
        """Kept apart from finished runs, which a late failure of a duplicate must not replace."""
        record = {"key": key, "version": VERSION, "error": error, "traceback": trace}
        _write(self._file("failed", key), record)

    def forget_error(self, key: str) -> None:
        self._file("failed", key).unlink(missing_ok=True)

    def checkpoints(self, key: str) -> Path:
        return self.path / "checkpoints" / key

    def rewards(self, key: str) -> Path:
        return self.path / "rewards" / key

    def _file(self, kind: str, key: str) -> Path:
        return self.path / kind / f"{key}.json"


def _write(path: Path, document: Record) -> None:
    with replacing(path) as file:
        file.write(json.dumps(document).encode() + b"\n")


def _read(path: Path, key: str, schema: type) -> Record | None:
    try:
        record: Record = json.loads(path.read_bytes())
        msgspec.convert(record, schema)
        if record["key"] == key:
            return record
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DiscoverError(f"cannot read {path}: {error.strerror}") from None
    except _DAMAGE:
        pass
    logger.warning("%s is damaged, so that run counts as not done", path)
    return None
