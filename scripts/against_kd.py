"""Time discover_tf beside KD in one run, on the same cores. Prints Markdown tables.

KD is installed from the package index into an environment of its own, unless --kd-python names
one. Every measurement is a new process, so no terms are cached; kernels are, by a warm-up.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
import venv
from pathlib import Path
from typing import Any

from discover_tf.config.presets import PAPER_CASES
from discover_tf.runtime.cache_dir import cache_dir

# Both packages run this text; only the import differs.
SNIPPET = """
import json, time
import {package} as kd
dataset = {dataset}
model = kd.Model(algorithm="discover", verbose=False, {arguments})
start = time.perf_counter()
model.fit(dataset)
fit, phases = time.perf_counter() - start, getattr(model.result_, "seconds", dict())
fit -= phases.get("import", 0) + phases.get("compilation", 0)
print(json.dumps(dict(phases, fit=fit, reward=model.best_score_)))
"""
CHAFEE = (
    "kd.load_chafee_infante()",
    "generations=200, config=kd.DiscoverConfig.chafee_preset(seed=42)",
)
TLC_CONFIG = "config=kd.DiscoverConfig(seed=0, batch_size=1000, max_length=15, reward_alpha=0.005)"
KD_TLC_GENERATIONS = 5  # all 200 would take KD a quarter of an hour
PHASES = ("sampling", "scoring", "training", "import", "compilation")
REPEATS = 3


def install_kd() -> str:
    folder = cache_dir("DISCOVER_TF_KD_ENV", "kd-env")
    venv.create(folder, with_pip=True)
    python = str(folder / "bin" / "python")
    subprocess.run([python, "-m", "pip", "install", "--quiet", "sail-kd==0.9.0"], check=True)
    return python


def measure(python: str, code: str) -> dict[str, Any]:
    """What `code` prints as JSON, with its process's wall time and peak memory."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [python, "-Wignore", "-c", code], stdout=subprocess.PIPE, cwd=Path(__file__).parent
    )
    assert child.stdout
    output = child.stdout.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f"this failed:\n{code}")
    figures = {"process": time.perf_counter() - start, "peak_mb": usage.ru_maxrss / 1024}
    return json.loads(output.splitlines()[-1]) | figures


def theirs(python: str, dataset: str, arguments: str) -> dict[str, Any]:
    return measure(python, SNIPPET.format(package="kd", dataset=dataset, arguments=arguments))


def ours(dataset: str, arguments: str, repeats: int = REPEATS, setup: str = "") -> dict[str, Any]:
    code = setup + SNIPPET.format(package="discover_tf", dataset=dataset, arguments=arguments)
    runs = [measure(sys.executable, code) for _ in range(repeats)]
    return {key: statistics.median(run[key] for run in runs) for key in runs[0]}


def row(*cells: object) -> None:
    print(
        "|",
        " | ".join(f"{c:.2f}" if isinstance(c, float) else str(c) for c in cells),
        "|",
        flush=True,
    )


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def presets(python: str) -> float:
    kd_run, run = theirs(python, *CHAFEE), ours(*CHAFEE)
    header("Chafee-Infante, 100,000 draws", "KD", "discover_tf", "Ratio")
    for label, key in (("Fit, s", "fit"), ("Whole process, s", "process")):
        row(label, kd_run[key], run[key], f"{kd_run[key] / run[key]:.1f}x")
    row("Peak memory, MB", round(kd_run["peak_mb"]), round(run["peak_mb"]), "")
    row("Reward", f"{kd_run['reward']:.4f}", f"{run['reward']:.4f}", "")

    header("Preset", "Fit, s", *(f"{phase.capitalize()}, s" for phase in PHASES))
    row("`chafee`, 200 iterations", run["fit"], *(run[phase] for phase in PHASES))
    for name in PAPER_CASES:
        run = ours(
            f"kd.load_dataset({name!r})", f"config=kd.DiscoverConfig.paper_preset({name!r})", 1
        )
        row(f"`paper-{name}`", run["fit"], *(run[phase] for phase in PHASES))
    return float(kd_run["fit"])


def tables(python: str) -> None:
    dataset = "kd.load_tlc_cc()"
    kd_run = theirs(python, dataset, f"generations={KD_TLC_GENERATIONS}, {TLC_CONFIG}")
    kd_rate = KD_TLC_GENERATIONS * 1000 / kd_run["fit"]
    header("Table", "Iterations", "Fit, s", "Draws per second", "Ratio to KD")
    row("TLC, KD", KD_TLC_GENERATIONS, kd_run["fit"], round(kd_rate), "")
    for generations in (KD_TLC_GENERATIONS, 200):
        seconds = ours(dataset, f"generations={generations}, {TLC_CONFIG}")["fit"]
        rate = generations * 1000 / seconds
        row("TLC", generations, seconds, round(rate), f"{rate / kd_rate:.0f}x")
    for rows in (1000, 10_000, 100_000):
        setup = f"import numpy as np; X = np.random.default_rng(0).uniform(1, 2, ({rows}, 10))"
        table = "kd.TabularDataset(X, X[:, 0] / (X[:, 3] + 0.3))"
        seconds = ours(table, f"generations=10, {TLC_CONFIG}", 1, setup)["fit"]
        row(f"{rows:,} rows by 10", 10, seconds, round(10_000 / seconds), "")


def no_config(kd_seconds: float, folder: Path | None) -> None:
    sets = {name: f"kd.load_dataset({name!r})" for name in PAPER_CASES}
    for entry in json.loads((folder / "index.json").read_text()) if folder else ():
        sets[entry["name"]] = f"cases.from_entry(Path({str(folder)!r}), {entry!r}).data"
    sets |= {f"heat, 256 x 256 x {n}": f"cases.heat_2d(256, {n}).data" for n in (100, 1000)}
    header("No config", "Fit, s", "KD's Chafee fit over this", "Peak memory, MB")
    for name, dataset in sets.items():
        run = ours(dataset, "seed=0", 1, "import cases; from pathlib import Path")
        row(name, run["fit"], f"{kd_seconds / run['fit']:.1f}x", round(run["peak_mb"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kd-python", help="the Python of an environment with sail-kd 0.9.0")
    parser.add_argument("--folder", type=Path, help="further sets to time with no config")
    parser.add_argument("--only", choices=("grids", "tables"))
    args = parser.parse_args()
    python = args.kd_python or install_kd()
    for dataset in ("kd.load_chafee_infante()", "kd.load_tlc_cc()"):
        ours(dataset, "generations=1", 1)
    ours(*CHAFEE, 1)
    if args.only != "tables":
        no_config(presets(python), args.folder and args.folder.resolve())
    if args.only != "grids":
        tables(python)


if __name__ == "__main__":
    main()
