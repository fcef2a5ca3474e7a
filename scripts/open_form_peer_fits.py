"""One fit by another tool, in that tool's environment. open_form_peers.py starts it.

Arguments: PEER FOLDER SECONDS NOISE SEED THREADS. It reads FOLDER/data.npz and writes every model
on the peer's front to FOLDER/models.json, each as a list of [coefficient, formula].
"""

import json
import re
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import savgol_filter

Model = list[tuple[float, str]]

SLOPES = ["diff_x(u)", "diff2_x(u)", "diff3_x(u)", "diff4_x(u)"]
U_X, U_XX = SLOPES[:2]
EDGE = 10  # points left out at each end of both axes, where differences are one-sided
OPERON_ROWS = 1000
WEAK_DOMAINS = 300


class Job(NamedTuple):
    x: np.ndarray
    t: np.ndarray
    u: np.ndarray
    seconds: float
    noise: float
    seed: int
    threads: int


def columns(job: Job, smooth: bool) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The inputs by name, and u_t: seven-point differences, or Savitzky-Golay derivatives."""
    window, degree = (31, 5) if smooth else (7, 6)

    def along(values: np.ndarray, axis: int, order: int) -> np.ndarray:
        spacing = np.diff((job.x, job.t)[axis])[0]
        return savgol_filter(values, window, degree, order, spacing, axis)

    in_time, in_space = along(job.u, 1, 0), along(job.u, 0, 0)
    named = {name: along(in_time, 0, order) for order, name in enumerate(["u", *SLOPES])}
    named["x"], named["t"] = np.meshgrid(job.x, job.t, indexing="ij")
    return named, along(in_space, 1, 1)


def sindy_libraries(named: dict[str, np.ndarray]) -> list[dict[str, np.ndarray]]:
    """Four libraries; the last holds all. A small one is better conditioned where it suffices."""
    u, u_x = named["u"], named[U_X]
    carriers = {"1": np.ones_like(u)} | {name: named[name] for name in SLOPES}
    carriers |= {f"{U_X}**2": u_x**2, f"{U_X}**3": u_x**3, f"{U_X}*{U_XX}": u_x * named[U_XX]}
    powers = {f"u**{n}" if n else "1": u**n for n in range(4)}
    functions = {f"{f.__name__}(u)": f(u) for f in (np.sin, np.cos, np.exp, np.tanh)}
    functions["exp(-u)"] = np.exp(-u)
    if u.min() > 0:
        functions |= {"log(u)": np.log(u), "sqrt(u)": u**0.5, "1/u": 1 / u, "1/(1+u)": 1 / (1 + u)}
    waves = {
        f"{f.__name__}({k}*{axis})": f(k * named[axis])
        for f, k, axis in product((np.sin, np.cos), (1, 2), "xt")
    }

    def products(left: dict[str, np.ndarray], right: dict[str, np.ndarray]) -> dict[str, Any]:
        return {f"({a})*({b})": left[a] * right[b] for a, b in product(left, right)}

    common = {name: carriers[name] for name in ("1", U_X, U_XX)} | {"u": u}
    plain = products(powers, carriers)
    nested = products(functions, common | {f"{U_X}**2": u_x**2})
    nested.pop("(1/u)*(u)", None)
    varying = products(waves, common | {"u**2": u**2, f"u*{U_X}": u * u_x})
    return [plain, plain | nested, plain | varying, plain | nested | varying]


def sindy(job: Job) -> list[Model]:
    """A path of thresholds and a forward selection on each library, until the time is up."""
    import pysindy as ps

    deadline = time.perf_counter() + job.seconds
    named, u_t = columns(job, smooth=bool(job.noise))
    libraries = sindy_libraries(named)
    if job.noise:
        # Integrals of raw differences against a test function are the weak form, summed by parts.
        raw, _ = columns(job, smooth=False)
        linear = {f"(1)*({name})": raw[name] for name in SLOPES}
        stack = np.stack(list((libraries[-1] | linear).values()), axis=-1)
        np.random.seed(job.seed)  # noqa: NPY002, as PySINDy draws its domains from it
        inside = (slice(3, -3),) * 2
        grid = np.stack([named["x"], named["t"]], axis=-1)[inside]
        weak = ps.WeakPDELibrary(
            ps.PolynomialLibrary(1, include_bias=False),
            spatiotemporal_grid=grid,
            K=WEAK_DOMAINS,
            H_xt=[np.ptp(job.x) / 12, np.ptp(job.t) / 12],
            p=6,
        )
        matrix = np.asarray(weak.fit_transform([stack[inside]])[0])
        target = weak.convert_u_dot_integral(job.u[inside][..., None])
    else:
        inside = (slice(EDGE, -EDGE, 3),) * 2
        matrix = np.column_stack([each[inside].ravel() for each in libraries[-1].values()])
        target = u_t[inside].reshape(-1, 1)

    # With columns and target of unit length, a threshold is a term's share of u_t.
    lengths, scale = np.linalg.norm(matrix, axis=0), np.linalg.norm(target)
    matrix, target, index = matrix / lengths, target / scale, list(libraries[-1])
    thresholds = np.geomspace(0.3, 1e-3, 10)
    optimizers = [lambda: ps.FROLS(max_iter=12, alpha=0)] + [
        lambda cut=cut, ridge=ridge: ps.STLSQ(cut, ridge)
        for ridge, cut in product((1e-5, 1e-10, 1e-2), thresholds)
    ]
    models = []
    for make, library in product(optimizers, libraries):
        if time.perf_counter() > deadline:
            break
        chosen = [index.index(name) for name in library]
        optimizer = make().fit(matrix[:, chosen], target)
        path = optimizer.history_ if isinstance(optimizer, ps.FROLS) else [optimizer.coef_]
        for coefficients in path:
            kept = np.array(chosen)[np.flatnonzero(coefficients)]
            weights = np.linalg.lstsq(matrix[:, kept], target[:, 0])[0] * scale / lengths[kept]
            models.append([(w, index[i]) for w, i in zip(weights.tolist(), kept, strict=True)])
    return models


def operon(job: Job) -> list[Model]:
    from pyoperon.sklearn import SymbolicRegressor

    named, u_t = columns(job, smooth=bool(job.noise))
    inside = (slice(EDGE, -EDGE),) * 2
    table = np.column_stack([each[inside].ravel() for each in (*named.values(), u_t)])
    table = np.random.default_rng(job.seed).permutation(table)[:OPERON_ROWS]
    search = SymbolicRegressor(
        allowed_symbols="add,sub,mul,div,square,sqrt,pow,exp,log,sin,cos,tanh,constant,variable",
        objectives=["r2", "length"],
        optimizer_iterations=5,
        max_length=30,
        epsilon=1e-7,
        generations=10**6,
        max_evaluations=10**12,
        max_time=max(1, round(job.seconds)),
        n_threads=job.threads,
        random_state=job.seed,
    ).fit(table[:, :-1], table[:, -1])
    front = (
        search.get_model_string(each["tree"], 12, list(named)) for each in search.pareto_front_
    )
    # Python's ** binds more tightly than the sign of a number.
    return [[(1.0, re.sub(r"(?<=\()(-[\d.]+) \^", r"(\1) ^", text))] for text in front]


def kd(job: Job) -> list[Model]:
    """KD keeps no front on a grid, so a callback collects the best draws of each size."""
    import kd
    import torch
    from kd.search.discover.tokens.library import LibraryConfig

    best: dict[int, float] = {}
    models = []

    class Front:
        should_stop = False

        def on_iteration_end(self, iteration: int, algorithm: Any, candidates: Any, results: Any):
            for fit in results:
                if fit.is_valid and fit.terms and fit.nmse < best.get(len(fit.terms), np.inf):
                    best[len(fit.terms)] = fit.nmse
                    models.append(list(zip(fit.coefficients.tolist(), fit.terms, strict=True)))

        def ignore(self, *_: Any, **_named: Any) -> None: ...

        on_experiment_start = on_iteration_start = on_experiment_end = ignore

    torch.set_num_threads(job.threads)
    # Every operator that KD 0.9.0 evaluates and these laws could use.
    operators = "add sub mul div n2 n3 sqrt exp log sin cos diff_x diff2_x diff3_x".split()  # noqa: SIM905
    config = kd.DiscoverConfig.burgers_preset(
        seed=job.seed,
        library=LibraryConfig(operators, ["u"], ["x", "t"]),
        use_diff_child_prior=False,
    )
    # Its differences are of low order at the ends of an axis, so it alone is told of the period.
    data = kd.PDEDataset.from_arrays(
        {"x": job.x, "t": job.t}, {"u": job.u}, lhs="u_t", periodic=["x"]
    )
    kd.Model(
        algorithm="discover",
        generations=10**6,
        config=config,
        verbose=False,
        callbacks=[Front()],
        savgol_window=21 if job.noise else 0,
    ).fit(data, max_seconds=job.seconds)
    return models


def main() -> None:
    peer, folder, seconds, noise, seed, threads = sys.argv[1:]
    with np.load(Path(folder) / "data.npz") as data:
        job = Job(*map(data.get, "xtu"), float(seconds), float(noise), int(seed), int(threads))
    models = {"pysindy": sindy, "operon": operon, "kd": kd}[peer](job)
    (Path(folder) / "models.json").write_text(json.dumps(models))


if __name__ == "__main__":
    main()
