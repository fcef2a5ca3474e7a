"""Default fits of noisy data, beside PySINDy's weak form (`pip install pysindy`). Prints Markdown.

PySINDy's library holds the true terms where it can. In each cell of the table it gets the window
width and threshold with the most successes, which only someone who knows the answer can pick.
"""

import argparse
import itertools
import statistics
import timeit
import warnings
from collections import Counter
from functools import partial
from pathlib import Path

import cases
import numpy as np
import pysindy
import sympy
from against_kd import header, row
from truth import worst_error

import discover_tf as kd

LEVELS = {
    "burgers": (0.01, 0.1, 0.5, 1, 2, 4),
    "kdv": (0.01, 0.1, 0.5, 1, 2, 8),
    "kuramoto_sivashinsky": (0.01, 0.1, 0.5, 1, 2, 8),
    "chafee-infante": (0.01, 0.1, 0.5, 1, 2),
    "pde-divide": (0.01, 0.1, 0.5),
    "pde-compound": (0.01, 0.1, 0.5, 2),
    "heat": (0.01, 0.1, 1, 4),
}
WINDOWS, HALF_WIDTHS = 300, (0.1, 0.2)  # shares of each axis
THRESHOLDS = np.logspace(-4, 0.5, 19)
U = sympy.Symbol("u")
DERIVATIVES = [sympy.Symbol("u_" + "x" * order) for order in range(1, 5)]
POWERS = [U, U**2, U**3]
# In the order of WeakPDELibrary's columns.
SINDY_TERMS = [*POWERS, *DERIVATIVES, *(p * d for d in DERIVATIVES for p in POWERS)]


def sindy_errors(data: kd.PDEDataset, truth: dict, seed: int) -> dict[tuple, float]:
    """The worst coefficient error under each setting that finds exactly the true terms."""
    grid = np.stack(np.meshgrid(*data.coords.values(), indexing="ij"), axis=-1)
    u, errors = data.fields["u"][..., None], {}
    for width in HALF_WIDTHS:
        np.random.seed(seed)  # noqa: NPY002  # PySINDy places its windows with the global state
        library = pysindy.WeakPDELibrary(
            function_library=pysindy.PolynomialLibrary(degree=3, include_bias=False),
            derivative_order=4,
            spatiotemporal_grid=grid,
            K=WINDOWS,
            H_xt=width * np.ptp(grid, axis=(0, 1)),
            p=6,
        )
        columns, target = np.asarray(library.fit_transform(u)), library.convert_u_dot_integral(u)
        for scaled, threshold in itertools.product((False, True), THRESHOLDS):
            cut = threshold * (np.linalg.norm(target) if scaled else 1)
            optimizer = pysindy.STLSQ(threshold=cut, alpha=1e-12, normalize_columns=scaled)
            with warnings.catch_warnings(action="ignore"):
                weights = optimizer.fit(columns, target).coef_[0]
            found = {t: w for t, w in zip(SINDY_TERMS, weights, strict=True) if w}
            if found.keys() == truth.keys():
                errors[width, scaled, threshold] = max(abs(found[t] / truth[t] - 1) for t in truth)
    return errors


def sindy_cells(draws: list[kd.PDEDataset], truth: dict) -> list[str]:
    if not truth.keys() <= set(SINDY_TERMS):
        return ["not in its library", ""]
    by_setting: dict[tuple, list[float]] = {}
    for seed, data in enumerate(draws):
        for setting, error in sindy_errors(data, truth, seed).items():
            by_setting.setdefault(setting, []).append(error)
    best = max(by_setting.values(), key=lambda e: (len(e), -statistics.median(e)), default=[])
    return [str(len(best)), percent(best)]


def percent(errors: list[float]) -> str:
    return f"{float(f'{100 * statistics.median(errors):.2g}'):g}%" if errors else ""


def our_cells(draws: list[kd.PDEDataset], truth: dict, totals: Counter) -> list[object]:
    errors, counts = [], Counter(runs=len(draws))
    for data in draws:
        result = kd.Model(verbose=False).fit(data).result_
        error = worst_error(result.equation, truth) if result.equation else None
        counts["settled", error is not None] += result.verdict == "settled"
        if error is not None:
            errors.append(error)
            table, true = result.coefficients(), [truth[term] for term in result.equation.terms]
            counts["intervals"] += len(table)
            counts["covered"] += int(((table.low <= true) & (true <= table.high)).sum())
    totals.update(counts)
    covered = f"{counts['covered']} of {counts['intervals']}" if errors else ""
    return [
        len(errors),
        percent(errors),
        counts["settled", True],
        counts["settled", False],
        covered,
    ]


def recovery(chosen: list[cases.Case], n_draws: int) -> None:
    totals: Counter = Counter()
    ours = "Found", "Error", "Right and settled", "Wrong and settled", "Intervals that cover"
    header("Data", "Noise", *ours, "PySINDy found", "Its error")
    for name, data, truths in chosen:
        for level in LEVELS[name]:
            draws = [kd.add_noise(data, level, seed) for seed in range(n_draws)]
            cells = our_cells(draws, truths["u_t"], totals) + sindy_cells(draws, truths["u_t"])
            row(name, f"{level:.0%}", *cells)
    print(f"\nWrong and settled: {totals['settled', False]} of {totals['runs']} runs.")
    print(f"Intervals that cover: {totals['covered']} of {totals['intervals']}.")


def timing(chosen: list[cases.Case]) -> None:
    def seconds(data: kd.PDEDataset) -> float:
        fit = partial(kd.Model(verbose=False).fit, data)
        return statistics.median(timeit.repeat(fit, "import gc; gc.enable()", repeat=3, number=1))

    header("Data", "Clean, s", "1% noise, s", "50% noise, s", "Worse ratio")
    for name, data, _ in chosen:
        clean, *noisy = (seconds(kd.add_noise(data, level)) for level in (0, 0.01, 0.5))
        row(name, clean, *noisy, max(noisy) / clean)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, help="one with kuramoto_sivashinsky")
    parser.add_argument("--cases", nargs="+", choices=LEVELS, default=list(LEVELS))
    parser.add_argument("--draws", type=int, default=10)
    parser.add_argument("--time", action="store_true", help="instead, time clean and noisy fits")
    args = parser.parse_args()
    own = {case.name: case for case in (cases.heat(), *cases.in_folder(args.folder))}
    names = [name for name in args.cases if name in own or name in kd.list_datasets()]
    chosen = [own.get(name) or cases.published(name) for name in names]
    if args.time:
        timing(chosen)
    else:
        recovery(chosen, args.draws)


if __name__ == "__main__":
    main()
