"""How often a settled answer is wrong, and how often intervals cover, on random problems.

Prints Markdown, and a line for each problem on stderr. An answer is wrong if it has a false term,
or lacks one that the true model detects at five standard errors.
"""

import argparse
import json
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import cache
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any, NamedTuple

import laboratory_problems
import numpy as np
import scipy.linalg
import sympy
from against_kd import header, row
from random_problems import ACCURATE, POOR_STARTS, Problem, T, Terms, X, draw, multipliers

import discover_tf as kd
from discover_tf.sweep.recovery import number_ratios

Record = dict[str, Any]

DETECTED = 5  # standard errors
HALF_INTERVAL = 2  # uncertainties
STENCIL = 9  # points, along an axis that is not periodic
LEAST_SIGMA = 0.01  # of the largest; proportional noise vanishes with the signal
LABELS = (
    "seed family in_vocabulary weak_term start solver offset noise noise_kind periodic sampling"
)
THREADS = ("NUMBA", "OMP", "OPENBLAS", "MKL")

GROUPS: dict[str, Callable[[Record], bool]] = {
    "All": lambda r: True,
    "Clean": lambda r: r["noise"] == 0,
    "Noisy": lambda r: r["noise"] > 0,
    "Noise 0.1% to 1%": lambda r: 0 < r["noise"] <= 0.01,
    "Noise 1% to 10%": lambda r: 0.01 < r["noise"] <= 0.1,
    "Noise 10% to 100%": lambda r: r["noise"] > 0.1,
    "Proportional noise": lambda r: r["noise_kind"] == "proportional",
    "Accurate solver, uniform noise, not periodic": lambda r: (
        r["solver"] in ACCURATE and r["noise_kind"] == "uniform" and not r["periodic"]
    ),
    "Accurate solver": lambda r: r["solver"] in ACCURATE,
    "Accurate solver, clean": lambda r: r["solver"] in ACCURATE and r["noise"] == 0,
    "Accurate solver, noisy": lambda r: r["solver"] in ACCURATE and r["noise"] > 0,
    "Crude solver": lambda r: r["solver"] not in ACCURATE,
    "Crude solver, clean": lambda r: r["solver"] not in ACCURATE and r["noise"] == 0,
    "Crude solver, noisy": lambda r: r["solver"] not in ACCURATE and r["noise"] > 0,
    "Poor start": lambda r: r["start"] in POOR_STARTS,
    "Offset": lambda r: bool(r["offset"]),
    "Weak term": lambda r: r["weak_term"],
    "Outside the vocabulary": lambda r: not r["in_vocabulary"],
    **{each: lambda r, each=each: r["sampling"] == each for each in laboratory_problems.SAMPLINGS},
    "Outliers": lambda r: r["noise_kind"] == "outliers",
    "Error bars": lambda r: r["noise_kind"] == "error bars",
}


class Judgement(NamedTuple):
    right: bool  # the true form, with every term; for the verdict "none", that of the best attempt
    settled: bool
    wrong_and_settled: bool
    fault: str  # "", "false term" or "missing term"
    deviations: list[float]  # of each coefficient that has an interval, in its uncertainties
    widths: list[float]  # each uncertainty over that of an ideal fit to the whole trajectory


def operators(problem: Problem) -> tuple[dict[sympy.Symbol, np.ndarray], slice]:
    """The matrices that give u, u_x and so on from a slice of u, and the rows where they hold."""
    size, spacing = len(problem.x), np.ptp(problem.x) / (len(problem.x) - 1)
    factors = multipliers(size, spacing)
    if problem.periodic:
        columns = {symbol: np.fft.irfft(each) for symbol, each in factors.items()}
        return {s: scipy.linalg.circulant(each) for s, each in columns.items()}, slice(None)
    shifts = np.arange(STENCIL) - STENCIL // 2
    weights = np.linalg.inv(np.vander(shifts, increasing=True))  # of Taylor coefficients
    bands = np.array([np.eye(size, k=shift) for shift in shifts])
    matrices = {
        symbol: math.factorial(order) / spacing**order * np.tensordot(weights[order], bands, 1)
        for order, symbol in enumerate(list(factors)[:5])
    }
    return matrices, slice(STENCIL // 2, -(STENCIL // 2))


def whitened_columns(problem: Problem) -> np.ndarray:
    """W such that W'W is the Fisher information on the true coefficients, then the inner numbers.

    A change dc of those numbers changes the trajectory by a du with A du = F dc, where A is the law
    linearised about the noise-free field (by the midpoint rule in time) and F holds the right
    side's derivatives by the numbers. With the initial state free, and the boundary values too if
    x is not periodic, the least chi-square of du is dc' F' (A S A')^-1 F dc, where S is the noise's
    covariance. A S A' is block tridiagonal in time, so W follows from a block Cholesky factor.
    """
    (matrices, inside), terms, t = operators(problem), problem.terms, problem.t
    inner = {n: sympy.Dummy() for term in terms for n in term.atoms(sympy.Float)}
    law = sympy.Add(*(c * term.xreplace(inner) for term, c in terms.items()))
    symbols = [symbol for symbol in matrices if law.has(symbol)]
    slopes = [law.diff(each) for each in (*symbols, *inner.values())]
    expressions = [*slopes[: len(symbols)], *(term.xreplace(inner) for term in terms)]
    expressions += slopes[len(symbols) :]
    function = sympy.lambdify([X, T, *symbols, *inner.values()], expressions)
    stack = np.array([matrices[symbol][inside] for symbol in symbols])
    x, identity = problem.x[inside], np.eye(len(problem.x))[inside]
    variance = np.maximum(problem.sigma, LEAST_SIGMA * problem.sigma.max()).T ** 2

    blocks, factor, last = [], None, None
    for index, (before, after) in enumerate(pairwise(problem.clean.T)):
        middle, dt = (t[index] + t[index + 1]) / 2, t[index + 1] - t[index]
        values = function(x, middle, *stack @ ((before + after) / 2), *map(float, inner))
        values = np.array(np.broadcast_arrays(x, *values)[1:], float)
        jacobian = np.einsum("si,sij->ij", values[: len(symbols)], stack)
        old, new = -identity / dt - jacobian / 2, identity / dt - jacobian / 2
        diagonal = old * variance[index] @ old.T + new * variance[index + 1] @ new.T
        columns = values[len(symbols) :].T
        if blocks:
            link = scipy.linalg.solve_triangular(factor, last * variance[index] @ old.T, lower=True)
            diagonal, columns = diagonal - link.T @ link, columns - link.T @ blocks[-1]
        factor, last = np.linalg.cholesky(diagonal), new
        blocks.append(scipy.linalg.solve_triangular(factor, columns, lower=True))
    return np.vstack(blocks)


def significance(problem: Problem) -> Terms:
    """Each true coefficient's size in standard errors, with all other numbers free."""
    if not problem.noise:
        return dict.fromkeys(problem.terms, math.inf)
    columns, sizes = whitened_columns(problem), {}
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns / lengths
    for index, (term, c) in enumerate(problem.terms.items()):
        own, others = columns[:, index], np.delete(columns, index, axis=1)
        unexplained = own - others @ np.linalg.lstsq(others, own, rcond=1e-14)[0]
        sizes[term] = float(abs(c) * lengths[index] * np.linalg.norm(unexplained))
    return sizes


def missing_terms(found: Terms, truth: Terms) -> tuple[sympy.Expr, ...] | None:
    """The fewest true terms without which the truth has the form found; None if a term is false.

    Numbers inside terms must be right to a factor of 2, as in the open-form benchmark.
    """
    for count in range(len(truth) + 1):
        for missing in combinations(truth, count):
            ratios = number_ratios(found, {t: c for t, c in truth.items() if t not in missing})
            if ratios is not None and all(0.5 < ratio < 2 for ratio in ratios.inner):
                return missing
    return None


def judge(problem: Problem, result: kd.Result) -> Judgement:
    found, truth = result.best.equation.terms, problem.terms
    missing, settled = missing_terms(found, truth), result.verdict == "settled"
    wrong = settled and missing is None
    if settled and missing:
        sizes = significance(problem)
        wrong = any(sizes[term] >= DETECTED for term in missing)
    deviations, widths = [], []
    if missing == () and len(result.uncertainties):
        # An exact coefficient with no uncertainty is covered.
        shares = np.maximum(result.uncertainties, 1e-300) / [*found.values()]
        in_order = {term: truth[term] for term in found} if found.keys() == truth.keys() else truth
        deviations = ((1 - 1 / number_ratios(found, in_order).outer) / shares).tolist()
        if problem.in_vocabulary and problem.noise and found.keys() == truth.keys():
            sizes = significance(problem)
            widths = (abs(shares) * [sizes[term] for term in found]).tolist()
    fault = "false term" if missing is None else "missing term" if missing else ""
    return Judgement(not fault, settled, wrong, fault, deviations, widths)


def dataset(problem: Problem) -> kd.PDEDataset:
    """A grid if the measured points form one."""
    seen = ~np.isnan(problem.u)
    at = np.ix_(seen.any(axis=1), seen.any(axis=0))
    kind, at = (kd.PDEDataset, at) if seen[at].all() else (kd.ScatteredDataset, seen.nonzero())
    errors = {"u": problem.sigma[at]} if problem.noise_kind == "error bars" else None
    coords = {"x": problem.x[at[0]], "t": problem.t[at[1]]}
    return kind.from_arrays(coords, {"u": problem.u[at]}, errors=errors)


def fit(problem: Problem) -> kd.Result:
    return kd.Model(seed=problem.seed, verbose=False).fit(dataset(problem)).result_


@cache
def warm_up() -> None:
    """So that imports and compilation are not charged to a process's first problem."""
    kd.Model(seed=0, verbose=False).fit(kd.load_dataset("demo-uptake"))


def run(seed: int, in_laboratory: bool) -> Record:
    warm_up()
    problem = laboratory_problems.draw(seed) if in_laboratory else draw(seed)
    record = {label: getattr(problem, label) for label in LABELS.split()}
    record["truth"] = f"u_t = {sympy.N(problem.right_side, 4)}"
    start = time.perf_counter()
    try:
        result = fit(problem)
    except Exception as error:  # a miss, which must not end a long benchmark
        result, answer = None, {"verdict": "failed", "answer": repr(error)}
    record["seconds"] = time.perf_counter() - start
    if result is None:
        return record | answer | Judgement(False, False, False, "", [], [])._asdict()
    answer = {"verdict": result.verdict, "answer": str(result.best.equation)}
    return record | answer | judge(problem, result)._asdict()


def run_all(seeds: list[int], jobs: int, in_laboratory: bool) -> Iterator[Record]:
    """In the order in which they finish, from new processes with one thread each."""
    os.environ.update({f"{library}_NUM_THREADS": "1" for library in THREADS})
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1")
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        for future in as_completed([pool.submit(run, seed, in_laboratory) for seed in seeds]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})" if total else ""


def coverage(records: list[Record]) -> str:
    deviations = [each for record in records for each in record["deviations"]]
    return share(sum(abs(each) <= HALF_INTERVAL for each in deviations), len(deviations))


def summarise(records: list[Record]) -> None:
    counts = "Problems", "Right", "Settled", "Wrong and settled"
    intervals = "Intervals that cover", "Those of settled answers", "Width over the ideal"
    header("Group", *counts, *intervals, "Median, s")
    for name, belongs in GROUPS.items():
        if group := list(filter(belongs, records)):
            settled = [each for each in group if each["settled"]]
            widths = [width for each in settled for width in each["widths"]]
            row(
                name,
                len(group),
                sum(each["right"] for each in group),
                len(settled),
                share(sum(each["wrong_and_settled"] for each in settled), len(settled)),
                coverage(group),
                coverage(settled),
                f"{statistics.median(widths):.2f}" if widths else "",
                statistics.median(each["seconds"] for each in group),
            )
    if listed := [r for r in records if r["wrong_and_settled"] or r["verdict"] == "failed"]:
        header("Seed", "Problem", "Fault", "Truth", "Answer")
        for r in listed:
            fault = r["fault"] or "the fit failed"
            row(r["seed"], description(r), fault, f"`{r['truth']}`", f"`{r['answer']}`")


def description(record: Record) -> str:
    parts = [record["family"], record["start"], record["solver"], record["sampling"]]
    parts += [f"{record['noise']:.1%} {record['noise_kind']} noise"] * bool(record["noise"])
    return "; ".join(parts + [f"offset in {record['offset']}"] * bool(record["offset"]))


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--count", type=int, default=500, metavar="N")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="of one thread each")
    parser.add_argument(
        "--records", type=Path, metavar="FILE", help="JSON lines; seeds already there are skipped"
    )
    parser.add_argument("--laboratory", action="store_true", help="see laboratory_problems.py")
    args = parser.parse_args()
    if args.first < 0 or min(args.count, args.jobs) < 1:
        parser.error("--first must be at least 0, and --count and --jobs at least 1")
    return args


def main() -> None:
    args = options()
    seeds, path = range(args.first, args.first + args.count), args.records
    lines = path.read_text().splitlines() if path and path.exists() else []
    records = {each["seed"]: each for each in map(json.loads, lines)}
    unseen = [seed for seed in seeds if seed not in records]
    for record in run_all(unseen, args.jobs, args.laboratory):
        records[record["seed"]] = record
        line = "{seed:5} {family:21} {verdict:11} {fault:12} {seconds:5.1f} s  {answer}"
        print(line.format(**record), file=sys.stderr, flush=True)
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a") as file:
                file.write(json.dumps(record) + "\n")
    summarise([records[seed] for seed in seeds])


if __name__ == "__main__":
    main()
