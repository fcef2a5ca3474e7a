"""The paper's settings with one part changed at a time. Prints Markdown; a rerun carries on."""

import argparse
from pathlib import Path

import pandas as pd

import discover_tf as kd
from discover_tf.config.presets import PAPER_CASES
from discover_tf.sweep import run_sweep
from discover_tf.sweep.summary import comparison, paired_tests, summarise, with_interval

BASELINE = "paper"
PRIORS = [
    name.removeprefix("use_").removesuffix("_prior")
    for name, is_on in vars(kd.DiscoverConfig.paper_preset("burgers")).items()
    if name.endswith("_prior") and is_on
]
VARIANTS = {
    BASELINE: {},
    "untrained": {"learning_rate": 0},  # the control: draws come from the priors alone
    "no-entropy": {"entropy_weight": 0},
    "with-aggregator": {"aggregator": True},
    "epsilon-0.1": {"epsilon": 0.1},
    "epsilon-1": {"epsilon": 1},  # every draw trains, so it seeks no risk
    "no-attention": {"attention": False},
    "no-parent": {"observe_parent": False},
    "no-sibling": {"observe_sibling": False},
    **{f"no-{name.replace('_', '-')}-prior": {f"use_{name}_prior": False} for name in PRIORS},
    "no-min-length-prior": {"min_length": 1},
    "no-soft-length-prior": {"soft_length_loc": None},
}


def cell(runs: pd.DataFrame) -> str:
    found = runs.discovery_iteration.dropna()
    return f"{len(found)}/{len(runs)}" + (f" at {found.median():.0f}" if len(found) else "")


def compared(runs: pd.DataFrame, baseline: pd.DataFrame) -> str:
    """McNemar's exact test on the pairs of runs that share a case and a seed."""
    outcome = ["reward", "discovery_iteration"]
    if runs[outcome].reset_index(drop=True).equals(baseline[outcome].reset_index(drop=True)):
        return "same results"
    return comparison(paired_tests(runs, baseline))


def show(table: pd.DataFrame) -> None:
    cases, baseline = list(table.data.unique()), table[table.variant == BASELINE]
    pooled = summarise(table.drop(columns=["data", "lhs"])).set_index("variant")
    print("| Variant |", " | ".join(cases), f"| All (95% interval) | Against `{BASELINE}` |")
    print("|---" * (len(cases) + 3) + "|")
    for variant, runs in table.groupby("variant", sort=False):
        cells = [cell(runs[runs.data == case]) for case in cases]
        cells += [with_interval(pooled.loc[variant], "rate", ".0%")]
        cells += ["" if variant == BASELINE else compared(runs, baseline)]
        print(f"| `{variant}` |", " | ".join(cells), "|")
    print("\nA cell gives the runs that ended on the true terms, and their median iteration.")
    print("The last column gives the runs gained and lost, seed by seed, and McNemar's p;")
    print("`same results` means that no run's reward or iteration of discovery changed.")
    for run in table[table.status == "failed"].itertuples():
        print(f"Failed, so not found: {run.data}, {run.variant}, seed {run.seed}: {run.error}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=PAPER_CASES, default=list(PAPER_CASES))
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--seeds", type=int, default=20, help="runs seeds 0 to this, less one")
    parser.add_argument("--iterations", type=int, help="shortens every run, for a trial")
    parser.add_argument("--workers", type=int, help="default: one for each CPU")
    parser.add_argument("--output", type=Path, default=Path("out/ablations"))
    args = parser.parse_args()
    spec = {
        "data": args.cases,
        "seeds": args.seeds,
        "preset": "paper",
        "config": {"n_iterations": args.iterations} if args.iterations else {},
        "variants": {name: VARIANTS[name] for name in (BASELINE, *args.variants)},
    }
    try:
        show(run_sweep(spec, args.output, workers=args.workers).table)
    except kd.DiscoverError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
