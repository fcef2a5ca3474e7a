"""The laws of the open-form benchmarks: their data, and whether an answer recovers one.

A language model wrote both sets in laws/. `held_out` is for reporting, never for tuning.
"""

import argparse
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import cases
import numpy as np
import sympy
from truth import true_terms

import discover_tf as kd
from discover_tf.runtime.atomic import replacing
from discover_tf.runtime.cache_dir import cache_dir
from discover_tf.sweep.recovery import Terms, number_ratios

FOLDER = Path(__file__).parent / "laws"
KINDS = ("nested", "constant", "coordinate", "long")
POINTS, TIMES = 192, 161
MODES = POINTS // 3  # the two-thirds rule against aliasing
TRIAL_POINTS = 2000
CLEAN_MISFIT = 0.002


@dataclass(frozen=True)
class Law:
    name: str
    kind: str
    rhs: str
    range: tuple[float, float]  # of the first slice
    end: float
    length: float = 2 * np.pi

    @cached_property
    def terms(self) -> dict[sympy.Expr, float]:
        return true_terms(self.rhs)

    @property
    def x(self) -> np.ndarray:
        return np.linspace(0, self.length, POINTS, endpoint=False)

    @property
    def t(self) -> np.ndarray:
        return np.linspace(0, self.end, TIMES)

    @cached_property
    def solution(self) -> np.ndarray:
        """u(x, t), which is kept in the user's cache."""
        angle = 2 * np.pi * self.x / self.length
        waves = np.sin(angle) + 0.55 * np.cos(2 * angle + 0.7) + 0.3 * np.sin(3 * angle + 2)
        start = self.range[0] + np.ptp(self.range) * (waves - waves.min()) / np.ptp(waves)
        inputs = f"{self.rhs} {MODES}".encode() + np.concatenate([self.x, self.t, start]).tobytes()
        path = cache_dir("DISCOVER_TF_LAWS", "laws") / f"{hashlib.sha256(inputs).hexdigest()}.npy"
        if not path.exists():
            u = cases.integrate(self.terms, self.x, self.t, start, MODES, tolerance=1e-10)
            with replacing(path) as file:
                np.save(file, u)
        return np.load(path)

    def measured(self, noise: float, seed: int) -> np.ndarray:
        """With Gaussian noise, as a share of the field's standard deviation."""
        u = self.solution
        return u + noise * u.std() * np.random.default_rng(seed).normal(size=u.shape)

    def data(self, noise: float, seed: int) -> kd.PDEDataset:
        """The search is not told that x is periodic."""
        fields = {"u": self.measured(noise, seed)}
        return kd.PDEDataset.from_arrays({"x": self.x, "t": self.t}, fields, lhs="u_t")

    def is_recovered_by(self, found: Terms, noise: float) -> bool:
        """The sweeps' judge finds one form, with each number right to a factor of 2; and the right
        sides, as found, differ by less than 0.2% plus twice the noise."""
        ratios = number_ratios(found, self.terms)
        if ratios is None or not all(0.5 < ratio < 2 for ratio in np.concatenate(ratios)):
            return False
        ours, truth = (sum(c * self.column(t) for t, c in s.items()) for s in (found, self.terms))
        misfit = np.linalg.norm(ours - truth) / np.linalg.norm(truth)
        return bool(misfit < CLEAN_MISFIT + 2 * noise)

    def column(self, term: sympy.Expr) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(_function(term)(*self._trial_points), TRIAL_POINTS)

    @cached_property
    def _trial_points(self) -> list[np.ndarray]:
        """Independent values of `cases.SYMBOLS`, wider than the data. A positive u stays so."""
        u, *slopes = cases.derivatives(self.solution.T, self.x[1], MODES)
        margin = np.ptp(u) / 2
        lowest = u.min() / 2 if u.min() > 0 else u.min() - margin
        spans = [(0, 1.5 * self.length), (0, 1.5 * self.end), (lowest, u.max() + margin)]
        spans += [(-2 * each.std(), 2 * each.std()) for each in slopes]
        rng = np.random.default_rng(0)
        return [rng.uniform(low, high, TRIAL_POINTS) for low, high in spans]


@cache
def _function(term: sympy.Expr) -> Callable[..., np.ndarray]:
    return sympy.lambdify(cases.SYMBOLS, term, [{"DiracDelta": lambda *_: 0.0}, "scipy", "numpy"])


def add_options(parser: argparse.ArgumentParser) -> None:
    sets = sorted(path.stem for path in FOLDER.glob("*.json"))
    parser.add_argument("laws", nargs="?", choices=sets, default="development")
    parser.add_argument("--noise", type=float, default=0.0, help="a share of u's deviation")
    parser.add_argument("--seeds", type=int, default=1, help="of the noise and the search")
    parser.add_argument("--only", nargs="+", default=[], metavar="NAME", help="laws or kinds")


def chosen_laws(args: argparse.Namespace) -> list[Law]:
    entries = json.loads((FOLDER / f"{args.laws}.json").read_text())
    laws = [Law(**entry | {"range": tuple(entry["range"])}) for entry in entries]
    if unknown := set(args.only) - {*KINDS, *(law.name for law in laws)}:
        raise SystemExit(f"{args.laws} has no law {', '.join(sorted(unknown))}")
    return [law for law in laws if not args.only or {law.name, law.kind} & set(args.only)]


def counts_by_kind(outcomes: list[tuple[str, bool]]) -> list[str]:
    """Cells such as "7 of 8" from (kind, is recovered): one for each kind, then the total."""
    groups = [[found for kind, found in outcomes if kind == each] for each in KINDS]
    groups.append([found for _, found in outcomes])
    return [f"{sum(group)} of {len(group)}" if group else "" for group in groups]
