"""The paper's five cases over many seeds, beside recorded runs of the original. Prints Markdown."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import discover_tf as kd
from discover_tf.config.presets import PAPER_CASES
from discover_tf.runtime.cpus import usable_cpus
from discover_tf.sweep import SweepResult, run_sweep
from discover_tf.sweep.process import worker_environment
from discover_tf.sweep.summary import with_interval

# The original's shipped configs at seed 0, on one thread, from reference/original/README.md:
# the iteration at which the true equation first led, the final reward, and the wall seconds.
ORIGINAL = {
    "chafee-infante": (15, 0.96801, 79),
    "burgers": (71, 0.97177, 41),
    "kdv": (12, 0.97684, 87),
    "pde-divide": (15, 0.94132, 117),
    "pde-compound": (1, 0.98738, 59),
}
KD_CASE = "kd-chafee"  # the example in KD's documentation; run only if named
COMMAND = [sys.executable, "-m", "discover_tf"]


def entry(case: str, iterations: int | None) -> dict:
    if case == KD_CASE:
        config = {"n_iterations": iterations or 200}
        return {"name": case, "source": "chafee-infante", "preset": "chafee", "config": config}
    config = {"n_iterations": iterations} if iterations else {}
    return {"source": case, "preset": "paper", "config": config}


def reproduce(spec: dict, folder: Path) -> None:
    is_fresh, start = not (folder / "runs").exists(), time.perf_counter()
    result = run_sweep(spec, folder)
    seconds, table = time.perf_counter() - start, result.table
    print(
        "| Case | Found | 95% interval | Median iteration | Usual answer | Reward "
        "| Median seconds | Original's iteration | Its reward | Its seconds |"
    )
    print("|---" * 10 + "|")
    for _, row in result.summary.iterrows():
        runs = table[table.data == row.data]
        found, usual = runs[runs.recovered], ["", ""]
        if len(found):
            alike = found[found.equation == found.equation.mode()[0]]
            usual = [f"`{alike.equation.iloc[0]}`", f"{alike.reward.median():.5f}"]
        cells = [
            row.data,
            f"{len(found)} of {len(runs)}",
            f"{row.rate_low:.0%} to {row.rate_high:.0%}",
            with_interval(row, "discovery_iteration", ".0f"),
            *usual,
            f"{runs.wall_seconds.median():.1f}",
            *ORIGINAL.get(row.data, ("", "", "")),
        ]
        print("|", " | ".join(map(str, cells)), "|")
    print()
    for miss in table[~table.recovered].itertuples():
        outcome = miss.error if miss.status == "failed" else f"{miss.reward:.4f} {miss.equation}"
        print(f"{miss.data}, seed {miss.seed}: {outcome}")
    if not is_fresh:
        print(f"\n{folder} already had runs, so there is no total time.")
        return
    theirs = sum(ORIGINAL[case][2] for case in set(table.data) & ORIGINAL.keys())
    print(f"\n{len(table)} runs took {seconds:.0f} s on {usable_cpus()} CPUs.")
    print(f"The original took {theirs} s for one full run of each of its cases here, on one CPU.")


def against_commands(data: dict, seeds: int, folder: Path) -> None:
    """A sweep, then the same runs as separate commands: in turn, and as many at once as CPUs."""

    def output(*arguments: object, environment: dict | None = None) -> bytes:
        return subprocess.check_output([*COMMAND, *map(str, arguments), "--quiet"], env=environment)

    def fit(seed: int, environment: dict | None = None) -> float:
        options = [f"--set={name}={value}" for name, value in data["config"].items()]
        options += ["--preset", data["preset"], "--seed", seed, "--json"]
        printed = output("fit", data["source"], *options, environment=environment)
        return json.loads(printed)["reward"]

    def swept() -> list[float]:
        (folder / "spec.json").write_text(json.dumps({"data": data, "seeds": seeds}))
        output("sweep", folder / "spec.json")
        return []

    def side_by_side() -> list[float]:
        one_thread = worker_environment(0, 1, os.environ)
        with ThreadPoolExecutor(usable_cpus()) as pool:
            return list(pool.map(lambda seed: fit(seed, one_thread), range(seeds)))

    fit(0)  # so that no timing includes compiling the kernels for the disk cache
    ways = {
        "One sweep": swept,
        "Separate commands, in turn": lambda: list(map(fit, range(seeds))),
        f"Separate commands, {usable_cpus()} at a time": side_by_side,
    }
    print(f"| {seeds} seeds of {data['source']} | Seconds | Against the sweep |\n|---|---|---|")
    times = []
    for name, way in ways.items():
        start, rewards = time.perf_counter(), way()
        times.append(time.perf_counter() - start)
        if rewards and rewards != SweepResult.load(folder / "spec_sweep").table.reward.tolist():
            sys.exit("the commands and the sweep gave different rewards")
        print(f"| {name} | {times[-1]:.0f} | {times[-1] / times[0]:.1f}x |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=[*PAPER_CASES, KD_CASE], default=PAPER_CASES)
    parser.add_argument("--seeds", type=int, default=20, help="runs seeds 0 to this, less one")
    parser.add_argument("--iterations", type=int, help="shortens every run, for a trial")
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--output", type=Path, help="keep the sweep here, and resume from there")
    either.add_argument(
        "--against-commands",
        action="store_true",
        help="instead, time a sweep of the first case against a command for each seed",
    )
    args = parser.parse_args()
    data = [entry(case, args.iterations) for case in args.cases]
    with tempfile.TemporaryDirectory() as scratch:
        try:
            if args.against_commands:
                against_commands(data[0], args.seeds, Path(scratch))
            else:
                reproduce({"data": data, "seeds": args.seeds}, args.output or Path(scratch))
        except kd.DiscoverError as error:
            parser.error(str(error))


if __name__ == "__main__":
    main()
