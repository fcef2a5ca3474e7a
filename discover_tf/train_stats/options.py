"""What a log holds, and where it goes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal


@dataclass(frozen=True)
class LogOptions:
    root: Path
    job: str | None = None  # if given, each run gets the folder <job>_<time> under `root`
    task_name: str | None = None  # in file names; otherwise the data's name
    threshold: float = 5e-4  # `success` is an nmse below this
    complexity: Literal["token", "length"] = "token"
    pareto_front: bool = True
    document: dict[str, Any] | None = None  # for config.json, in a job's folder
