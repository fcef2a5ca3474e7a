"""A row for each setting of a sweep, with 95% confidence intervals and paired tests."""

import math
from typing import Any

import pandas as pd
from scipy import stats

from ..memory import REWARD_TIE

_PAIRED = "pairs", "gained", "lost", "p_recovery", "reward_change", "p_reward"
MEDIANS = ("discovery_iteration", "discovery_seconds", "coefficient_error", "reward")


def setting_columns(table: pd.DataFrame) -> list[str]:
    """The columns that name a setting, which come before the seed."""
    return list(table.columns[: table.columns.get_loc("seed")])


def summarise(table: pd.DataFrame, baseline: str | None = None) -> pd.DataFrame:
    """Each setting is compared with the `baseline` variant at the same point of the grid.

    That is the first variant by default. With only one, it is the grid's first point.
    """
    names = setting_columns(table)
    varied = [name for name in names if name not in ("data", "lhs")]
    if "variant" in names and table.variant.nunique() > 1:
        varied = ["variant"]
    control = {name: table[name].iloc[0] for name in varied if len(table)}
    control |= {"variant": baseline} if baseline and "variant" in control else {}
    against = ", ".join(str(v) if k == "variant" else f"{k}={v}" for k, v in control.items())
    groups = {
        tuple(runs[name].iloc[0] for name in names): runs
        for _, runs in table.groupby(names, sort=False, dropna=False)
    }
    rows = []
    for values, runs in groups.items():
        setting = dict(zip(names, values, strict=True))
        others = groups.get(tuple((setting | control).values()), runs)
        tests = paired_tests(runs, others[:0] if others is runs else others)
        rows.append(setting | _row(runs) | {"against": against if tests["pairs"] else None} | tests)
    return pd.DataFrame(rows)


def paired_tests(runs: pd.DataFrame, baseline: pd.DataFrame) -> dict[str, float]:
    """On runs that share data and a seed: McNemar's exact test of recovery, and Wilcoxon's
    signed-rank test of the reward. Both are two-sided."""
    ours, theirs = (each[each.status != "pending"] for each in (runs, baseline))
    keys = [name for name in ("data", "lhs", "seed") if name in runs]
    pairs = ours.merge(theirs, on=keys, suffixes=("", "_base"))
    found = (pairs.recovered.astype(float) - pairs.recovered_base.astype(float)).dropna()
    gained, lost = int((found > 0).sum()), int((found < 0).sum())
    changes = (pairs.reward - pairs.reward_base).dropna()
    changes = changes.where(changes.abs() > REWARD_TIE, 0.0)
    recovery = gained, lost, stats.binomtest(gained, gained + lost).pvalue if found.any() else 1.0
    reward = changes.mean(), stats.wilcoxon(changes).pvalue if changes.any() else 1.0
    figures = (
        *(recovery if len(found) else [math.nan] * 3),
        *(reward if len(changes) else [math.nan] * 2),
    )
    return dict(zip(_PAIRED, (len(pairs), *figures), strict=True))


def comparison(row: Any) -> str:
    """Such as "+2 -14, p = 0.0042"; of the reward where no equation is known."""
    if pd.notna(row["p_recovery"]):
        return f"+{row['gained']:.0f} -{row['lost']:.0f}, p = {row['p_recovery']:.2g}"
    if pd.notna(row["p_reward"]):
        return f"reward {row['reward_change']:+.2g}, p = {row['p_reward']:.2g}"
    return ""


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
