"""PySINDy, KD and Operon on the laws, data and judge of open_form_recovery.py.

A peer recovers a law if any model on its front or path of thresholds passes the judge, as it is or
without its negligible terms. Each peer runs under the interpreter that its option names. That
needs SciPy and pysindy, sail-kd or pyoperon. A peer with no option is left out.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, product
from pathlib import Path

import numpy as np
import sympy
from against_kd import header, row
from cases import SYMBOLS
from open_form_laws import KINDS, Law, add_options, chosen_laws, counts_by_kind
from open_form_peer_fits import Model
from truth import USUAL

import discover_tf as kd
from discover_tf.functions.formula import fold
from discover_tf.program import Program
from discover_tf.sweep.recovery import Terms

PEERS = {"pysindy": "PySINDy", "kd": "KD", "operon": "Operon"}
NEGLIGIBLE = (0, 1e-4, 1e-3, 1e-2, 3e-2)  # shares of the right side; each is tried
NEGLIGIBLE_NUMBER = 1e-2  # inside a term, such as a phase
START_UP_SECONDS = 120


def fitted(peer: str, law: Law, seed: int, args: argparse.Namespace) -> list[Model] | None:
    """None if the peer fails, which it then says on standard error."""
    script = Path(__file__).with_name("open_form_peer_fits.py")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder) / "data.npz", x=law.x, t=law.t, u=law.measured(args.noise, seed))
        values = script, peer, folder, args.seconds, args.noise, seed, args.threads
        command = [getattr(args, peer), "-Wignore", *map(str, values)]
        try:
            subprocess.run(command, check=True, timeout=2 * args.seconds + START_UP_SECONDS)
        except subprocess.SubprocessError:
            return None
        return json.loads((Path(folder) / "models.json").read_text())


@cache
def multiplied_out(formula: str) -> Terms:
    def leaf(value: str | float) -> list[str]:
        return [value if isinstance(value, str) else repr(float(value))]

    def call(name: str, children: list[list[str]]) -> list[str]:
        return [name, *chain(*children)]

    program = Program.of(USUAL, fold(formula.replace("^", "**"), leaf, call))
    return kd.Equation("u_t", ((1.0, program),), USUAL).unsimplified_terms


def summed(products: list[tuple[float, sympy.Expr]]) -> Terms:
    terms: dict[sympy.Expr, float] = defaultdict(float)
    for weight, term in products:
        terms[term] += weight
    return terms


def readings(model: Model, law: Law) -> Iterator[Terms]:
    """The model as it is, then with more and more of its small parts left out."""
    terms = summed([(w * c, t) for w, text in model for t, c in multiplied_out(text).items()])
    # Terms in higher derivatives cannot be sized, so they are left out in the peer's favour.
    terms = {term: c for term, c in terms.items() if term.free_symbols <= set(SYMBOLS)}
    scale = np.linalg.norm(sum(c * law.column(term) for term, c in law.terms.items()))
    sizes = {term: abs(c) * np.linalg.norm(law.column(term)) / scale for term, c in terms.items()}
    kept = (tuple(t for t in terms if not sizes[t] <= least) for least in NEGLIGIBLE)
    for chosen in dict.fromkeys(kept):
        yield {term: terms[term] for term in chosen}
        numbers = {number for term in chosen for number in term.atoms(sympy.Float)}
        if tiny := {number: 0 for number in numbers if abs(number) < NEGLIGIBLE_NUMBER}:
            yield summed([(terms[term], term.xreplace(tiny)) for term in chosen])


def recovery(models: list[Model], law: Law, noise: float) -> Terms | None:
    for model in dict.fromkeys(tuple(map(tuple, each)) for each in models):
        # A peer's guards let through terms that have no real value, such as log(u - u).
        with suppress(ArithmeticError, TypeError, KeyError), np.errstate(all="ignore"):
            for terms in readings(list(model), law):
                if law.is_recovered_by(terms, noise):
                    return terms
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.add_argument("--seconds", type=float, default=10, help="for each law and peer")
    parser.add_argument("--threads", type=int, default=2, help="of KD and Operon")
    for peer in PEERS:
        parser.add_argument(f"--{peer}", metavar="PYTHON")
    args = parser.parse_args()
    peers = [peer for peer in PEERS if getattr(args, peer)]
    if not peers:
        parser.error("name the Python of at least one peer")
    laws, rows = chosen_laws(args), []
    for peer in peers:
        outcomes, seconds, failures = [], [], 0
        for law, seed in product(laws, range(args.seeds)):
            start = time.perf_counter()
            models = fitted(peer, law, seed, args)
            seconds.append(time.perf_counter() - start)
            terms = recovery(models or [], law, args.noise)
            outcomes.append((law.kind, terms is not None))
            failures += models is None
            mark = "found " if terms else "failed" if models is None else "missed"
            shown = " + ".join(f"{c:.4g}*{term}" for term, c in (terms or {}).items())
            labels = f"{mark} {law.name:22} {peer:8} seed {seed} {seconds[-1]:5.1f} s"
            print(f"{labels} {len(models or []):4} models  {shown}", flush=True)
        rows.append([PEERS[peer], *counts_by_kind(outcomes), failures, statistics.median(seconds)])
    header("Peer", *map(str.capitalize, KINDS), "Recovered", "Failed", "Median process, s")
    for cells in rows:
        row(*cells)


if __name__ == "__main__":
    main()
