"""Time each feature on a small and a large input, from Python and from the command line.

Python's times are of a call in a process that has already fitted something. The command's are of a
whole process, with the caches on disk filled. Prints Markdown.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
import scipy.io
import xarray
from against_kd import header, row
from own_ablation import no_nested_division

import discover_tf as kd

GRIDS = [(100, 80), (2000, 1000), (32, 32, 30), (200, 200, 150), (16, 16, 16, 16), (48, 48, 48, 40)]
SHORT_PINN = {"number_layer": 4, "pretrain_epoch": 2000, "pinn_epoch": 200, "n_collocation": 5000}
NO_SEARCH = ["--require", "u_x,u_xx", "--set", "max_terms=2"]


class Feature(NamedTuple):
    name: str
    size: str
    call: Callable[[], object] | None
    command: list[object] | None


def drifting(shape: tuple[int, ...]) -> kd.PDEDataset:
    """u_t = 0.05 lap(u) - 0.7 u_x, from eight random waves."""
    rng, space = np.random.default_rng(7), "xyz"[: len(shape) - 1]
    coords = {axis: np.linspace(0, 2, n) for axis, n in zip([*space, "t"], shape, strict=True)}
    *places, t = np.meshgrid(*coords.values(), indexing="ij", sparse=True)
    u = np.zeros(shape)
    for k in rng.uniform(-3, 3, (8, len(space))):
        wave = np.exp(1j * (sum(map(np.multiply, k, places)) + rng.uniform(0, 6)))
        u += (wave * np.exp(-(0.05 * k @ k + 0.7j * k[0]) * t)).real
    return kd.PDEDataset.from_arrays(coords, {"u": u})


def save(data: kd.PDEDataset, path: str) -> str:
    arrays = {**data.coords, **data.fields}
    labelled = xarray.Dataset({"u": (list(data.coords), data.fields["u"])}, dict(data.coords))
    kind = path.rpartition(".")[2]
    if kind == "npz":
        np.savez(path, **arrays)
    elif kind == "mat":
        scipy.io.savemat(path, arrays)
    elif kind == "h5":
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif kind == "nc":
        labelled.to_netcdf(path, engine="h5netcdf")
    else:
        rows = labelled.to_dataframe().reset_index()
        (rows.to_csv if kind == "csv" else rows.to_excel)(path, index=False)
    return path


def fit(data: Any, **options: Any) -> kd.Result:
    return kd.Model(verbose=False, **options).fit(data).result_


def size(shape: tuple[int, ...]) -> str:
    return " x ".join(map(str, shape))


def grids(level: float, shapes: list[tuple[int, ...]]) -> Iterator[Feature]:
    for shape in shapes:
        data = kd.add_noise(drifting(shape), level)
        np.savez("grid.npz", **data.coords, **data.fields)
        name = f"{len(shape) - 1}-D fit" + f", {level:.0%} noise" * bool(level)
        command = ["fit", "grid.npz", "--axes", ",".join(data.coords)]
        yield Feature(name, size(shape), partial(fit, data), command)


def tables() -> Iterator[Feature]:
    for shape in ((200, 3), (100_000, 8)):
        frame = pd.DataFrame(np.random.default_rng(7).uniform(1, 3, shape)).add_prefix("c")
        frame["y"] = frame.c0 * frame.c1 / (frame.c2 + 0.8)
        frame.to_csv("table.csv", index=False)
        call = partial(fit, kd.TabularDataset.from_frame(frame, "y"), generations=20)
        command = ["fit", "table.csv", "--target", "y", "--generations", 20]
        yield Feature("Table, 20 iterations", size(shape), call, command)


def pinn() -> Iterator[Feature]:
    for count in (500, 10_000):
        x, t = np.random.default_rng(7).uniform(0, 2, (2, count))
        u = sum(np.sin(k * (x - 0.7 * t)) * np.exp(-0.05 * k**2 * t) for k in (1, 3))
        pd.DataFrame({"x": x, "t": t, "u": u}).to_csv("points.csv", index=False)
        call = partial(fit, kd.load("points.csv"), pinn=SHORT_PINN)
        command = ["fit", "points.csv", "--set", f"pinn={json.dumps(SHORT_PINN)}"]
        yield Feature("PINN, 2,400 epochs", f"{count} points", call, command)


def files() -> Iterator[Feature]:
    for kind in ("npz", "mat", "h5", "nc", "csv", "xlsx"):
        for shape in (GRIDS[0], (500, 200) if kind == "xlsx" else GRIDS[1]):
            path = save(drifting(shape), f"file.{kind}")
            call = partial(kd.load, path)
            yield Feature(f"Load .{kind}", size(shape), call, ["fit", path, *NO_SEARCH])


def many_parts() -> Iterator[Feature]:
    for count in (20, 1000):
        data, folder = drifting((256, count)), Path(f"frames{count}")
        folder.mkdir()
        for k, t in enumerate(data.coords["t"]):
            np.savez(folder / f"frame{k}", x=data.coords["x"], t=t, u=data.fields["u"][:, k])
        call = partial(kd.load, folder)
        yield Feature("Load snapshots", f"{count} files", call, ["fit", folder, *NO_SEARCH])
    for count in (8, 1000):
        data = drifting(GRIDS[0])
        with h5py.File(path := f"runs{count}.h5", "w") as file:
            for k in range(count):
                file.update({f"{k:04}/{n}": a for n, a in {**data.coords, **data.fields}.items()})
        yield Feature("Load runs", f"{count} groups", partial(kd.load, path), None)
        yield Feature("Inspect", f"{count} groups", partial(kd.inspect, path), ["inspect", path])


def checkpoints() -> Iterator[Feature]:
    data = kd.load(path := save(drifting(GRIDS[0]), "grid.npz"))
    preset = kd.DiscoverConfig.chafee_preset()
    # Or the first row alone would pay for compiling.
    fit(data, config=preset, generations=1)
    run(["fit", path, "--preset", "chafee", "--generations", 1])
    for count in (20, 1000):
        call = partial(fit, data, config=preset, generations=count)
        command = ["fit", path, "--preset", "chafee", "--generations", count]
        yield Feature("No checkpoints", f"{count} iterations", call, command)
        call = partial(call, checkpoint_dir=f"python{count}")
        command += ["--checkpoint-dir", f"command{count}"]
        yield Feature("Checkpoints", f"{count} iterations", call, command)
        yield Feature("Reopen that run", f"{count} iterations", call, command)


def sweeps() -> Iterator[Feature]:
    for seeds in (2, 12):
        spec = Path(f"spec{seeds}.json")
        spec.write_text(json.dumps({"data": save(drifting(GRIDS[0]), "grid.npz"), "seeds": seeds}))
        call = partial(kd.run_sweep, spec, f"sweep{seeds}", verbose=False)
        yield Feature("Sweep", f"{seeds} runs", call, ["sweep", spec, "--quiet"])


def usual_reward(fits: kd.FitStatistics) -> np.ndarray:
    return np.maximum((1 - fits.alpha * fits.size) / (1 + np.sqrt(fits.nmse)), 0)


def own_parts() -> Iterator[Feature]:
    """Each restates a built-in part, so both searches make the same draws."""
    relation = kd.Relation(["div"], ["div"], "descendant")
    configs = {
        "built-in": {"relational_priors": [relation]},
        "own": {"custom_priors": [no_nested_division], "reward_function": usual_reward},
    }
    for kind, config in configs.items():
        spec = {"data": "burgers", "preset": "paper", "config": config}
        kd.run_sweep(spec, f"compiling-{kind}", workers=1, threads=1, verbose=False)
        call = partial(kd.run_sweep, spec | {"seeds": 10}, kind, verbose=False)
        yield Feature(f"Sweep, {kind} prior and reward", "10 paper runs", call, None)
    X = np.random.default_rng(7).uniform(1, 3, (2000, 3))
    table = kd.TabularDataset(X, np.tanh(X[:, 0] - X[:, 1]) / X[:, 2])
    operators = {
        "built-in": {"library": {"operators": ["add", "sub", "mul", "div", "tanh"]}},
        "own": {"custom_operators": [kd.Operator("squash", "tanh(a)")]},
    }
    for kind, fields in operators.items():
        fit(table, generations=1, **fields)
        call = partial(fit, table, generations=20, **fields)
        yield Feature(f"Table, {kind} tanh", size(X.shape), call, None)


def reports() -> Iterator[Feature]:
    for shape in (GRIDS[0], (96, 96, 60)):
        data = drifting(shape)
        np.savez("grid.npz", **data.coords, **data.fields)
        (result := fit(data)).save("result.json")
        yield Feature("Simulate", size(shape), result.simulate, None)
        call = partial(kd.VizEngine("report").render_all, result)
        reading = ["--data", "grid.npz", "--axes", ",".join(data.coords)]
        yield Feature("Report", size(shape), call, ["report", "result.json", *reading])


FEATURES = {
    "grids": partial(grids, 0, GRIDS),
    "noise": partial(grids, 0.1, [GRIDS[0], GRIDS[3]]),
    "tables": tables,
    "pinn": pinn,
    "files": files,
    "parts": many_parts,
    "checkpoints": checkpoints,
    "sweeps": sweeps,
    "own-parts": own_parts,
    "reports": reports,
    "help": lambda: [Feature("`--help`", "", None, ["--help"])],
}


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def run(arguments: list[object], **variables: str) -> None:
    command = [sys.executable, "-m", "discover_tf", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        sys.exit(f"{command} failed: {done.stderr}")


def first_runs() -> None:
    header("After an install", "First run, s", "Second, s", "Ratio")
    for name in ("demo-burgers", "tlc-cc"):
        command = partial(run, ["fit", name], NUMBA_CACHE_DIR=str(Path(f"cache-{name}").absolute()))
        first, second = seconds(command), seconds(command)
        row(f"`discover-tf fit {name}`", first, second, first / second)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    choices = [*FEATURES, "first-run"]
    parser.add_argument("--only", nargs="+", choices=choices, default=choices)
    chosen = parser.parse_args().only
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for data in (drifting(GRIDS[0]), kd.load_tlc_cc()):
            fit(data, generations=1)
        header("Feature", "Input", "Python, s", "Command, s")
        for name in filter(FEATURES.__contains__, chosen):
            for feature in FEATURES[name]():
                calls = feature.call, feature.command and partial(run, feature.command)
                row(feature.name, feature.size, *(seconds(c) if c else "" for c in calls))
        if "first-run" in chosen:
            first_runs()


if __name__ == "__main__":
    main()
