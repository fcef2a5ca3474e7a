"""Burgers from few noisy points, by trajectories and in the PINN mode; and the latter beside KD's.

Prints Markdown tables. KD is installed as in against_kd.py, unless --kd-python names it.
"""

import argparse
import sys
import time

import numpy as np
from against_kd import header, install_kd, measure, row
from truth import published_terms, worst_error

import discover_tf as kd

SHARE = 0.04
PRETRAIN_EPOCHS, PINN_EPOCHS, SEARCH_LENGTH, CYCLES = 3000, 150, 3, 2

# KD's default network and collocation points. The library stops at u_xx, as Burgers does, so that
# neither side can retrain under a dearer derivative. The search is tiny, or it would be most of
# KD's time.
SNIPPET = """
import json, time
{imports}
pinn = PINNConfig(
    obs_ratio={share}, pretrain_epoch={pretrain}, pinn_epoch={epochs}, cycle_n_iterations={length}
)
library = dict(operators=["add", "mul", "diff_x", "diff2_x"], state_vars=["u"], coord_vars=["x"])
search = dict(n_iterations={length}, batch_size=16, max_length=15, stability_selection=3)
config = DiscoverConfig(library=LibraryConfig(**library), pinn=pinn, **search)
dataset = kd.load_burgers()
model = kd.Model(algorithm="discover", generations={total}, config=config, verbose=False)
start = time.perf_counter()
result = model.fit(dataset).result_
fit, phases = time.perf_counter() - start, getattr(result, "seconds", dict())
network = phases.get("network") or model.algorithm_.surrogate_train_seconds
fit, equation = fit - phases.get("import", 0), str(result.equation)
running = fit - phases.get("compilation", 0)
print(json.dumps(dict(network=network, running=running, fit=fit, equation=equation)))
"""
THEIRS = """import kd
from kd.search.discover.config import DiscoverConfig, LibraryConfig, PINNConfig"""
OURS = """import discover_tf as kd
from discover_tf import DiscoverConfig, LibraryConfig, PINNConfig"""
TIMES = {
    "network": "Training the network, s",
    "running": "Fit without compilation, s",
    "fit": "Fit, s",
    "process": "Whole process, s",
}


def measurements(noise: float, seed: int) -> kd.ScatteredDataset:
    grid, rng = kd.load_burgers(), np.random.default_rng(seed)
    chosen = rng.choice(grid.size, int(SHARE * grid.size), replace=False)
    mesh, u = np.meshgrid(*grid.coords.values(), indexing="ij"), grid.fields["u"]
    coords = {name: values.flat[chosen] for name, values in zip(grid.coords, mesh, strict=True)}
    measured = u.flat[chosen] + noise * u.std() * rng.normal(size=len(chosen))
    return kd.ScatteredDataset.from_arrays(coords, {"u": measured})


def recovery(seeds: int, pinn_seeds: int, noise: float) -> None:
    """Both are timed in a running process: the first draw is fitted once beforehand."""
    header("Fit", "Seed", "Equation", "Verdict", "Worst coefficient error", "Time, s")
    for name, count, trajectories in (("Trajectories", seeds, None), ("PINN", pinn_seeds, False)):
        for run, seed in enumerate([0, *range(count)] if count else []):
            model, start = (
                kd.Model(seed=seed, verbose=False, trajectories=trajectories),
                time.time(),
            )
            result = model.fit(measurements(noise, seed)).result_
            equation, seconds = result.best.equation, time.time() - start
            error = worst_error(equation, published_terms("burgers"))
            outcome = "wrong terms" if error is None else f"{error:.1%}"
            if run:
                row(name, seed, f"`{equation}`", result.verdict, outcome, round(seconds, 1))


def timing(python: str, scale: float) -> None:
    def run(interpreter: str, imports: str, share_of_epochs: float) -> dict:
        code = SNIPPET.format(
            imports=imports,
            share=SHARE,
            pretrain=max(round(PRETRAIN_EPOCHS * share_of_epochs), 1),
            epochs=max(round(PINN_EPOCHS * share_of_epochs), 1),
            length=SEARCH_LENGTH,
            total=SEARCH_LENGTH * (CYCLES + 1),
        )
        return measure(interpreter, code)

    run(sys.executable, OURS, 0)  # so that the scoring kernels are cached
    theirs, ours = run(python, THEIRS, scale), run(sys.executable, OURS, scale)
    header("Burgers, 4% of the points", "KD", "discover_tf", "Ratio")
    for key, label in TIMES.items():
        row(label, theirs[key], ours[key], f"{theirs[key] / ours[key]:.1f}x")
    row("Peak memory, MB", round(theirs["peak_mb"]), round(ours["peak_mb"]), "")
    row("Equation", f"`{theirs['equation']}`", f"`{ours['equation']}`", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kd-python", help="the Python of an environment with sail-kd 0.9.0")
    parser.add_argument("--only", choices=("recovery", "timing"))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--pinn-seeds", type=int, default=5)
    parser.add_argument("--noise", type=float, default=0.5)
    parser.add_argument("--scale", type=float, default=1.0, help="of the timed epochs")
    args = parser.parse_args()
    if args.only != "timing":
        recovery(args.seeds, args.pinn_seeds, args.noise)
    if args.only != "recovery":
        timing(args.kd_python or install_kd(), args.scale)


if __name__ == "__main__":
    main()
