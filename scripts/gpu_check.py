"""Check the GPU back end against the recorded rewards, and time it against the CPU's.

The parts `rewards` and `scoring` need no TensorFlow. Exits with 1 if a result is wrong.
"""

import argparse
import json
import math
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import gpu_draws
import numba
import numpy as np

import discover_tf as kd
from discover_tf.core_pde import make_problems
from discover_tf.execute.forest import parse
from discover_tf.execute.jit import SIMULATED
from discover_tf.program import Batch
from discover_tf.runtime.devices import scorer_device
from discover_tf.task.pde.pde import PDETask
from discover_tf.task.pde.terms import TermSpace
from discover_tf.task.task import Scores

REFERENCE = Path(__file__).parents[1] / "reference"
TOLERANCE = 1e-9
PARTS = ["rewards", "scoring", "search", "draws"]
DEVICES = ("cuda", "cpu")  # the GPU comes first, since TensorFlow cannot take it up later
GPU = "simulator" if SIMULATED else "GPU"
PAPER_FILES = {
    "chafee-infante": "chafee-infante",
    "burgers": "Burgers",
    "kdv": "Kdv",
    "pde-divide": "PDE_divide",
    "pde-compound": "PDE_compound",
}


def recorded(name: str) -> list[dict]:
    return [json.loads(line) for line in (REFERENCE / name).read_text().splitlines()]


def recordings() -> Iterator[tuple[str, str, kd.DiscoverConfig, list[dict]]]:
    for name, file in PAPER_FILES.items():
        rows = recorded(f"original/rewards_{file}.jsonl")
        yield "original", name, kd.DiscoverConfig.paper_preset(name), rows
    for name, preset in (("chafee-infante", "chafee"), ("burgers", "burgers")):
        rows = [row for row in recorded(f"kd/rewards_{preset}.jsonl") if row["portable"]]
        yield "KD", name, kd.DiscoverConfig.preset(preset), rows


def check_rewards(count: int) -> bool:
    header("Recorded by", "Data", "Programs", "Largest difference", "Wrong")
    total = 0
    for source, name, config, rows in recordings():
        rows = rows[:count]
        ours = kd.score(kd.load_dataset(name), [r["tokens"] for r in rows], config, device="cuda")
        disagrees = ours.valid != [row["valid"] for row in rows]
        # The original's verdict on a rank-deficient fit depends on its rounding.
        moot = disagrees & np.array([(row.get("cond_scaled") or 0) >= 1e8 for row in rows])
        errors = (ours.reward - [row["reward"] for row in rows]).abs()[~moot]
        wrong = int((disagrees[~moot] | ~(errors < TOLERANCE)).sum())
        line(source, name, len(errors), f"{errors.max():.1e}", wrong)
        total += wrong
    return not total


def wave_field(points: float) -> kd.PDEDataset:
    """About so many points of u_t = 0.1 (u_xx + u_yy) - u_x, on a cube."""
    n = max(10, round(points ** (1 / 3)))
    x, t = np.linspace(1, 4, n), np.linspace(0, 1, max(10, round(points / n**2)))
    u = np.full((n, n, len(t)), 4.0)
    for a, b in ((1, 2), (3, 1), (2, 4)):
        moving = np.sin(a * (x[:, None] - t)) * np.exp(-0.1 * (a * a + b * b) * t)
        u += moving[:, None] * np.cos(b * x)[:, None]
    return kd.PDEDataset.from_arrays({"x": x, "y": x, "t": t}, {"u": u})


def drawn_programs(count: int) -> list[list[str]]:
    """Draws of the original's controller, with every other one turned to the second axis."""
    rows = [row for row in recorded("original/rewards_Burgers.jsonl") if row["source"] == "sampled"]
    return [
        ["x2" if name == "x1" and number % 2 else name for name in row["tokens"]]
        for number, row in enumerate(rows[:count])
    ]


def fastest(prepare: Callable[[], Callable[[], Scores]], repeats: int) -> tuple[float, Scores]:
    """The least time of several, of which the first may also compile."""
    least, results = math.inf, []
    for _ in range(repeats):
        job, start = prepare(), time.perf_counter()
        results.append(job())
        least = min(least, time.perf_counter() - start)
    if any(not np.array_equal(each.reward, results[0].reward) for each in results):
        sys.exit("two runs gave different rewards")
    return least, results[0]


def compare(label: str, size: int, terms: int, prepare: Callable, repeats: int) -> bool:
    (gpu, ours), (cpu, theirs) = (fastest(partial(prepare, each), repeats) for each in DEVICES)
    figures = [f"{value:.3g}" for value in (terms / cpu, terms / gpu, cpu, gpu, cpu / gpu)]
    line(label, f"{size:,}", terms, *figures, f"{np.abs(ours.reward - theirs.reward).max():.1e}")
    return np.array_equal(ours.valid, theirs.valid)


def time_grid(data: kd.PDEDataset, programs: list[list[str]], weak: bool, repeats: int) -> bool:
    from discover_tf.execute.gpu.memory import resident

    config = kd.DiscoverConfig(weak_form=weak, device="cpu")
    problem = next(make_problems(data, config, [name for each in programs for name in each]))
    space, library = problem.task.space, problem.task.library
    batch = Batch.of([library.encode(program) for program in programs])
    terms = len(set(parse(*batch, space.grammar(library.tokens)).members)) - 1
    _uploaded = resident(space.runs[0].grid.inputs)  # kept, so that no timing includes the upload

    def prepare(device: str) -> Callable[[], Scores]:
        uncached = TermSpace(space.runs, space.variables, space.config.replace(device=device))
        return partial(PDETask(uncached, problem.lhs, library).score, batch)

    return compare(
        "weak form" if weak else "grid points", problem.n_points, terms, prepare, repeats
    )


def time_table(rows: int, count: int, repeats: int) -> bool:
    """The first score of a task uploads its table, so one program is scored ahead."""
    columns = np.random.default_rng(0).uniform(0.5, 2, (rows, 2))
    table = kd.TabularDataset(columns, columns[:, 0] / (columns[:, 1] + 0.7), ["R_F", "r"], "y")
    programs = [row["tokens"] for row in recorded("kd/rewards_tlc.jsonl")][:count]
    tokens = ["r", "neg", *(name for each in programs for name in each)]

    def prepare(device: str) -> Callable[[], Scores]:
        task = next(make_problems(table, kd.DiscoverConfig(device=device), tokens)).task
        task.score(Batch.of([task.library.encode(["neg", "r"])]))
        return partial(task.score, Batch.of([task.library.encode(each) for each in programs]))

    return compare("table", rows, len(programs), prepare, repeats)


def time_scoring(sizes: list[float], count: int, repeats: int) -> bool:
    rates, times = ("CPU terms/s", f"{GPU} terms/s"), ("CPU fit s", f"{GPU} fit s")
    header("Fit on", "Points", "Terms", *rates, *times, "Ratio", "Largest reward difference")
    verdicts = []
    for size in sizes:
        data = wave_field(size)
        verdicts += [time_grid(data, drawn_programs(count), w, repeats) for w in (False, True)]
    verdicts.append(time_table(int(np.median(sizes)), count, repeats))
    return all(verdicts)


def time_search(sizes: list[float], generations: int) -> None:
    header("Points", f"{GPU} search s", "CPU search s", f"{GPU} equation", "CPU equation")

    def fit(data: kd.PDEDataset, device: str) -> tuple[str, kd.Equation]:
        start = time.perf_counter()
        model = kd.Model(generations=generations, device=device, verbose=False).fit(data)
        return f"{time.perf_counter() - start:.3g}", model.result_.equation

    for device in DEVICES:  # compiles
        fit(wave_field(0), device)
    for size in sizes:
        data = wave_field(size)
        seconds, equations = zip(*(fit(data, device) for device in DEVICES), strict=True)
        line(f"{size:,.0f}", *seconds, *equations)


def time_draws(timings: Iterator[gpu_draws.Timing]) -> None:
    header("Controller", "Batch", "Run by", "Draws/s", "Update ms")
    for name, batch, where, sample, update in timings:
        line(name, f"{batch:,}", where, f"{batch / sample:.3g}", f"{1000 * update:.3g}")


def header(*names: str) -> None:
    print()
    line(*names)
    print("|---" * len(names) + "|")


def line(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def describe_machine() -> str:
    scorer_device("cuda")
    from numba import cuda

    name = "numba's simulator, not a GPU" if SIMULATED else cuda.get_current_device().name
    threads = numba.config.NUMBA_NUM_THREADS
    return f"{name.decode() if isinstance(name, bytes) else name}; {threads} CPU threads"


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= float(text) < math.inf:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(float(text))

    return number


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add, count = parser.add_argument, at_least(1)
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--points", nargs="+", type=at_least(10), default=[60_000, 6_000_000, 60_000_000])
    add("--batches", nargs="+", type=count, default=[500, 5000, 20_000, 100_000])
    add("--programs", type=count, default=500, help="the most from each recording")
    add("--generations", type=count, default=20, help="of each search")
    add("--repeats", type=count, default=3, help="the least time is printed")
    add("--export", type=Path, help="only write the controller's StableHLO here; needs no GPU")
    add("--exported", type=Path, help="time the draws from this folder, through JAX")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    if options.export:
        gpu_draws.export(options.export, options.batches)
        return 0
    parts, is_right = set(options.parts), True
    if parts != {"draws"}:
        print(describe_machine())
    if "rewards" in parts:
        is_right &= check_rewards(options.programs)
    if "scoring" in parts:
        is_right &= time_scoring(options.points, options.programs, options.repeats)
    if options.exported and "draws" in parts:
        parts.remove("draws")
        time_draws(gpu_draws.through_jax(options.exported, options.repeats))
    if (left := parts & {"search", "draws"}) and (obstacle := gpu_draws.obstacle()):
        print(
            f"\nNot run: {' and '.join(sorted(left))}, for want of a GPU in TensorFlow: {obstacle}."
        )
    else:
        if "search" in parts:
            time_search(options.points, options.generations)
        if "draws" in parts:
            time_draws(gpu_draws.through_tensorflow(options.batches, options.repeats))
    if not is_right:
        print("\nFAILED: a reward or a verdict of validity differs.")
    return int(not is_right)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except kd.DiscoverError as error:
        sys.exit(f"error: {error}")
