"""How often the presets find their equations by the controller alone. Prints a Markdown table."""

import argparse
import statistics

from truth import published_terms, worst_error

import discover_tf as kd
from discover_tf.config.presets import PAPER_CASES

CASES = {
    "chafee": ("chafee-infante", 200),
    **{f"paper-{name}": (name, None) for name in PAPER_CASES},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=10, help="runs seeds 0 to this, less one")
    args = parser.parse_args()
    misses = []
    print("| Preset | Found | Median iteration | Usual answer | Reward |")
    print("|---|---|---|---|---|")
    for preset in args.presets:
        name, generations = CASES[preset]
        data, truth, found = kd.load_dataset(name), published_terms(name), []
        for seed in range(args.seeds):
            config = kd.DiscoverConfig.preset(preset, seed=seed)
            result = (
                kd.Model(generations=generations, config=config, verbose=False).fit(data).result_
            )
            if worst_error(result.equation, truth) is None:
                misses.append(
                    f"{preset}, seed {seed}: {result.reward:.4f} {result.best.expression}"
                )
            else:
                found.append(result)
        arrivals = [
            r.history.iteration[r.history.best_reward > r.reward - 1e-6].min() for r in found
        ]
        usual = statistics.mode(f"`{r.equation}` | {r.reward:.5f}" for r in found) if found else "|"
        arrival = statistics.median(arrivals or [0])
        figures = f"{len(found)} of {args.seeds} | {arrival:.0f}"
        print(f"| `{preset}` | {figures} | {usual} |", flush=True)
    print("", *misses, sep="\n")


if __name__ == "__main__":
    main()
