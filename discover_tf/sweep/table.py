"""A sweep's records as one table. Only here do results meet the known equations."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ..equation import Equation
from ..errors import DiscoverError
from ..library import Variables
from ..program import Program
from ..runtime.derived import FIGURE_FORMATS
from .folder import Folder, Record
from .outputs import derived_files
from .plan import Plan, Run, Subject
from .recovery import coefficient_error, known_terms

logger = logging.getLogger(__name__)

_TYPES = {
    "status": "string",
    "recovered": "boolean",
    "coefficient_error": "float64",
    "discovery_iteration": "Int64",
    "discovery_seconds": "float64",
    "reward": "float64",
    "nmse": "float64",
    "verdict": "string",
    "equation": "string",
    "iterations": "Int64",
    "stop_reason": "string",
    "seconds": "float64",
    "wall_seconds": "float64",
    "error": "string",
    "config": "string",
    "data_sha256": "string",
    "versions": "string",
    "run": "string",
}
_COPIED = ("reward", "nmse", "verdict", "equation", "iterations", "stop_reason", "seconds")
_FORMULA_STARTS = ("=", "+", "-", "@")
_ERRORS_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    folder: Path
    table: pd.DataFrame  # a row for each run and left side
    baseline: str | None = None  # the variant that the others are compared with

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """The latest spec's runs in a sweep's folder. It needs neither the spec nor the data."""
        store = Folder(Path(folder).expanduser())
        return cls.of(store.plan(), store)

    @classmethod
    def of(cls, plan: Plan, store: Folder) -> Self:
        rows = list(_rows(plan, store))
        setting = [name for name in (rows[0] if rows else ["seed"]) if name not in _TYPES]
        table = pd.DataFrame(rows, columns=[*setting, *_TYPES]).astype(_TYPES)
        return cls(store.path, table, plan.baseline)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each setting: the rate of recovery and medians, and paired tests."""
        from .summary import summarise

        return summarise(self.table, self.baseline)

    @property
    def is_complete(self) -> bool:
        return bool((self.table.status == "done").all())

    def write(self, *, force: bool = False) -> Self:
        """The tables and figures, into the folder. `force` replaces files that are not ours."""
        from ..plotter.export import exported
        from .figures import figures

        contents = {
            f"{name}.csv": frame.astype(object).map(_as_text).to_csv(index=False).encode()
            for name, frame in (("table", self.table), ("summary", self.summary))
        }
        for name, figure in figures(self.table, self.summary).items():
            contents |= exported(figure, name, FIGURE_FORMATS)
        derived_files(Folder(self.folder), force).write(contents)
        return self

    def __str__(self) -> str:
        from .summary import comparison, setting_columns, with_interval

        if self.table.empty:
            return "no runs"
        summary = self.summary
        shown = summary[[*setting_columns(self.table), "runs"]].copy()
        for title, name, form in (
            ("recovered", "rate", ".0%"),
            ("iteration", "discovery_iteration", ".0f"),
            ("reward", "reward", ".4f"),
        ):
            shown[title] = [with_interval(row, name, form) for _, row in summary.iterrows()]
        if summary.pairs.any():
            shown[f"against {summary.against.dropna().iloc[0]}"] = summary.apply(comparison, axis=1)
        runs = self.table.drop_duplicates("run")
        counts = ", ".join(f"{n} {status}" for status, n in runs.status.value_counts().items())
        errors = runs.error.value_counts().head(_ERRORS_SHOWN)
        failures = [f"{n} failed with: {error}" for error, n in errors.items()]
        return "\n".join([shown.to_string(index=False), f"{counts}, in {self.folder}", *failures])

    __repr__ = __str__


def _rows(plan: Plan, store: Folder) -> Iterator[dict[str, Any]]:
    terms_of = cache(known_terms)

    @cache  # seeds often agree to the last bit
    def error_of(found: Equation, right_side: str, variables: Variables) -> float | None:
        return coefficient_error(found.terms, terms_of(right_side, variables))

    def judged(outcome: Record, lhs: str, subject: Subject) -> dict[str, Any]:
        variables = subject.variables.with_forms(outcome.get("operators", {}))
        known = subject.known[lhs]
        if known is None:
            return {}
        if outcome.get("has_curve"):
            return {"recovered": False}
        parts = tuple((weight, Program.of(variables, names)) for weight, names in outcome["parts"])
        named = subject.variables.with_forms(subject.operators or {})
        found = Equation(lhs, parts, variables, outcome.get("is_factored", False))
        error = error_of(found, known, named) if outcome["equation"] else None
        if error is None:
            return {"recovered": False}
        moment = zip(("discovery_iteration", "discovery_seconds"), outcome["arrival"], strict=True)
        return {"recovered": True, "coefficient_error": error, **dict(moment)}

    seen: dict[str, set[str]] = {}
    for run in plan.runs:
        subject, record = plan.subjects[run.data], store.finished(run.key)
        error = None if record else store.error(run.key)
        for lhs, known in subject.known.items():
            row = _labels(run, lhs, subject) | {"status": "failed" if error else "pending"}
            if error:
                row |= {"error": error, "recovered": None if known is None else False}
            elif record:
                try:
                    outcome, versions = record["outcomes"][lhs], record["provenance"]["versions"]
                    row |= {name: outcome[name] for name in _COPIED} | judged(outcome, lhs, subject)
                    row |= {"status": "done", "wall_seconds": record["wall_seconds"]}
                    row |= {"versions": " ".join(f"{k}={v}" for k, v in versions.items())}
                except (LookupError, TypeError, ValueError, AttributeError):
                    raise DiscoverError(
                        f"runs/{run.key}.json in {store.path} is damaged; delete it, and run again"
                    ) from None
                for name, version in versions.items():
                    seen.setdefault(name, set()).add(version)
            yield row
    if mixed := [name for name, versions in seen.items() if len(versions) > 1]:
        logger.warning("the runs differ in their version of %s; see `versions`", ", ".join(mixed))


def _labels(run: Run, lhs: str, subject: Subject) -> dict[str, Any]:
    variant = {"variant": run.variant} if run.variant else {}
    labels = {"data": run.data, "lhs": lhs, **variant, **run.point, "seed": run.seed}
    config = json.dumps(run.config, sort_keys=True)
    return labels | {"config": config, "data_sha256": subject.sha256, "run": run.key}


def _as_text(cell: Any) -> Any:
    """A spreadsheet shows a cell that starts with an apostrophe as it is."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS)
    return f"'{cell}" if is_formula else cell
