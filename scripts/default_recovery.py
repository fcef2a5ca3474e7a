"""How often a fit with no config gives exactly the true terms. Prints a Markdown table."""

import argparse
import statistics
from pathlib import Path

import cases
from truth import worst_error

import discover_tf as kd
from discover_tf.config.presets import PAPER_CASES


def report(case: cases.Case, seeds: int, config: kd.DiscoverConfig | None = None) -> None:
    errors, settled, iterations = [], 0, []
    for seed in range(seeds):
        first = (
            kd.Model(config=config, seed=seed + bool(config), verbose=False).fit(case.data).result_
        )
        system = (first, *first.others)
        found = [
            r.equation and worst_error(r.equation, case.truths[r.equation.lhs]) for r in system
        ]
        errors += [] if None in found else [max(found)]
        settled += all(result.verdict == "settled" for result in system)
        iterations.append(len(first.history))
    label = case.name + (", `DiscoverConfig(seed=1)`" if config else "")
    worst = (
        f"{100 * max(errors):.1g}%"
        if errors and max(errors) > 1e-6
        else "under 0.0001%" * bool(errors)
    )
    print(
        f"| {label} | {len(errors)} of {seeds} | {worst} | {settled} "
        f"| {statistics.median(iterations):.0f} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help=".npz files with an index.json")
    parser.add_argument("--seeds", type=int, default=10)
    args = parser.parse_args()
    print("| Data | True terms | Worst coefficient error | Settled | Median iterations |")
    print("|---|---|---|---|---|")
    paper = [cases.published(name) for name in PAPER_CASES]
    for case in (*paper, *(cases.in_folder(args.folder) if args.folder else ())):
        report(case, args.seeds)
    for case in paper:
        report(case, 1, kd.DiscoverConfig())
    for name in cases.SOLVED:
        report(cases.solved(name), 1)


if __name__ == "__main__":
    main()
