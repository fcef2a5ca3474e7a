"""A row for each setting of a sweep, with 95% confidence intervals."""

import math
from typing import Any

import pandas as pd
from scipy import stats

MEDIANS = ("discovery_iteration", "discovery_seconds", "coefficient_error", "reward")


def setting_columns(table: pd.DataFrame) -> list[str]:
    """The columns that name a setting, which come before the seed."""
    return list(table.columns[: table.columns.get_loc("seed")])


def summarise(table: pd.DataFrame) -> pd.DataFrame:
    names = setting_columns(table)
    groups = table.groupby(names, sort=False, dropna=False)
    return pd.DataFrame([{n: runs[n].iloc[0] for n in names} | _row(runs) for _, runs in groups])


def _row(runs: pd.DataFrame) -> dict[str, Any]:
    judged = runs.recovered.dropna()
    found, n = int(judged.sum()), len(judged)
    rate = (found / n, *stats.binomtest(found, n).proportion_ci(method="wilson")) if n else None
    row = {
        "runs": len(runs),
        "failed": int((runs.status == "failed").sum()),
        "pending": int((runs.status == "pending").sum()),
        "recovered": found if n else math.nan,
        **_with_interval("rate", rate),
    }
    for name in MEDIANS:
        values = runs[name].dropna().astype(float)
        median = None
        if len(values):  # between two order statistics, which takes at least six values
            median = values.median(), *stats.quantile_test(values).confidence_interval()
        row |= _with_interval(name, median)
    return row


def _with_interval(name: str, figures: tuple[float, ...] | None) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures or [math.nan] * 3, strict=True))


def with_interval(row: Any, name: str, form: str) -> str:
    """Such as "27 (21 to 33)"."""
    value, low, high = (row[name + end] for end in ("", "_low", "_high"))
    if pd.isna(value):
        return ""
    return f"{value:{form}}" + ("" if pd.isna(low) else f" ({low:{form}} to {high:{form}})")
