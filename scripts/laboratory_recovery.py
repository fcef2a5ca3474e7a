"""Default fits of laboratory data, beside PySINDy's weak form as in noise_recovery.py.

PySINDy needs a grid, so it is not run on scattered points. Prints Markdown.
"""

import argparse
from collections import Counter

import numpy as np
from against_kd import header, row
from noise_recovery import our_cells, sindy_cells
from random_problems import U_X, U_XX, Scheme, U, solve
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import discover_tf as kd

FINE = np.linspace(0, 2 * np.pi, 256, endpoint=False)
X, T = FINE[::2], np.linspace(0, 2.5, 101)
BUMPS = sum(a * np.exp((np.cos(FINE - c) - 1) / w) for a, c, w in [(0.4, 2, 0.2), (0.25, 4.5, 0.3)])
LAWS = {
    "Burgers": ({U_XX: 0.12, U * U_X: -1.0}, np.cos(FINE) + 0.6 * np.sin(2 * FINE + 1)),
    "Fisher": ({U_XX: 0.08, U: 1.5, U**2: -1.5}, 0.03 + BUMPS),
}
# The noise, as a share of the field's standard deviation.
SAMPLINGS = {
    "4 frames": 0.03,
    "12 frames": 0.1,
    "12 probes": 0.03,
    "camera": 0.1,
    "drift": 0.1,
    "1,000 points": 0.1,
}


def measured(sampling: str, u: np.ndarray, seed: int) -> kd.PDEDataset:
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=u.shape)
    if sampling == "camera":
        noise = gaussian_filter1d(noise, 3, axis=0, mode="wrap")
    if sampling == "drift":
        noise = lfilter([1], [1, -0.9], noise)
    u = u + SAMPLINGS[sampling] * u.std() * noise / noise.std()
    if sampling.endswith("points"):
        i, j = np.unravel_index(rng.permutation(u.size)[:1000], u.shape)
        return kd.ScatteredDataset.from_arrays({"x": X[i], "t": T[j]}, {"u": u[i, j]})
    at, when = np.arange(len(X)), np.arange(len(T))
    if sampling.endswith("frames"):
        when = when[:: 100 // (int(sampling.split()[0]) - 1)]
    if sampling.endswith("probes"):
        at = np.sort(rng.choice(at, 12, replace=False))
    return kd.PDEDataset.from_arrays({"x": X[at], "t": T[when]}, {"u": u[np.ix_(at, when)]})


def peer_cells(draws: list[kd.PDEDataset], truth: dict) -> list[str]:
    if isinstance(draws[0], kd.ScatteredDataset):
        return ["needs a grid", ""]
    try:
        return sindy_cells(draws, truth)
    except (ValueError, IndexError):  # a window that holds no frame or probe
        return ["cannot run", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds = range(parser.parse_args().seeds)
    ours = "Found", "Error", "Right and settled", "Wrong and settled", "Intervals that cover"
    header("Law", "Data", "Noise", *ours, "PySINDy found", "Its error")
    for name, (truth, start) in LAWS.items():
        u = solve(truth, X, T, start, Scheme())
        for sampling, noise in SAMPLINGS.items():
            draws = [measured(sampling, u, seed) for seed in seeds]
            cells = our_cells(draws, truth, Counter()) + peer_cells(draws, truth)
            row(name, sampling, f"{noise:.0%}", *cells)


if __name__ == "__main__":
    main()
