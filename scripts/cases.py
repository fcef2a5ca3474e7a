"""Data with known equations: the published sets, a folder of files, and fields solved here."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import sympy
from scipy.integrate import solve_ivp
from truth import published_terms, true_terms

import discover_tf as kd


class Case(NamedTuple):
    name: str
    data: kd.PDEDataset
    truths: dict[str, dict[sympy.Expr, float]]  # by left side


def published(name: str) -> Case:
    data = kd.load_dataset(name)
    return Case(name, data, {data.lhs: published_terms(name)})


def in_folder(folder: Path | None) -> Iterator[Case]:
    """The .npz files listed in the folder's index.json; docs/benchmarks.md has its format."""
    if folder:
        for entry in json.loads((folder / "index.json").read_text()):
            yield from_entry(folder, entry)


def from_entry(folder: Path, entry: dict[str, Any]) -> Case:
    names = {key: entry.get(key) for key in ("axes", "fields", "periodic")}
    data = kd.load(folder / entry["file"], lhs=list(entry["equations"]), **names)
    variables = data.variables
    truths = {
        lhs: true_terms(
            " + ".join(f"({weight})*{term}" for term, weight in terms.items()), variables
        )
        for lhs, terms in entry["equations"].items()
    }
    return Case(entry["name"], data, truths)


def heat() -> Case:
    x, t = np.linspace(0, 2 * np.pi, 128, endpoint=False), np.linspace(0, 5, 100)
    u = sum(np.outer(np.sin(k * x), np.exp(-0.1 * k**2 * t)) for k in (1, 2, 3))
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u})
    return Case("heat", data, {"u_t": true_terms("0.1*u_xx")})


def heat_2d(points: int, times: int) -> Case:
    x, t, modes = np.linspace(0, 1, points), np.linspace(0, 1, times), [(1, 1), (1, 2), (3, 1)]
    shapes = [np.outer(np.sin(a * np.pi * x), np.sin(b * np.pi * x)) for a, b in modes]
    decays = [np.exp(-0.01 * np.pi**2 * (a**2 + b**2) * t) for a, b in modes]
    u = np.tensordot(shapes, decays, (0, 0))
    data = kd.PDEDataset.from_arrays({"x": x, "y": x, "t": t}, {"u": u})
    return Case("heat", data, {"u_t": true_terms("0.01*u_xx + 0.01*u_yy")})


# Right side, length of the periodic domain, end time, and amplitude and mean of the first slice.
SOLVED = {
    "weak-cubic": ("0.1*u_xx - 0.002*u**3", 2 * np.pi, 4, 1, 0),
    "weak-dispersion": ("0.05*u_xx - u*u_x + 0.0002*u_xxx", 2 * np.pi, 2, 0.5, 0),
    "weak-decay": ("-u_x + 0.02*u_xx - 0.003*u", 2 * np.pi, 4, 1, 0),
    "modified-kdv": ("-6*u**2*u_x - u_xxx", 30, 5, 0.4, 0),
    "swift-hohenberg": ("-0.7*u - 2*u_xx - u_xxxx - u**3", 30, 10, 0.6, 0),
    "cahn-hilliard": ("-u_xx - u_xxxx + 3*u**2*u_xx + 6*u*u_x**2", 30, 15, 0.5, 0),
    "kpz": ("0.2*u_xx + 0.5*u_x**2 + 0.3", 2 * np.pi, 2, 0.7, 0),
    "logistic": ("0.05*u_xx + u - u**2", 2 * np.pi, 4, 0.1, 0.4),
    "forced": ("0.1*u_xx - u*u_x + 0.4*sin(x)", 2 * np.pi, 2, 0.4, 0),
    "sine-reaction": ("0.1*u_xx + sin(u)", 2 * np.pi, 2, 1.5, 0),
    "varying-speed": ("0.05*u_xx - t*u_x", 2 * np.pi, 2, 1, 0),
    "thin-film": ("-0.1*u**3*u_xxxx - 0.3*u**2*u_x*u_xxx", 2 * np.pi, 0.5, 0.15, 1),
}


# Laws that no short sum of plain terms holds.
OPEN_FORM = {
    "curvature-flow": ("0.4*u_xx/(1 + u_x**2)", 2 * np.pi, 0.6, 0.8, 0),
    "michaelis-menten": ("0.1*u_xx - 0.9*u/(0.4 + u)", 2 * np.pi, 1.2, 0.5, 1.6),
    "arrhenius": ("0.15*u_xx + 4*exp(-3/u) - 0.5*u", 2 * np.pi, 1.5, 0.6, 1.8),
}


def solved(name: str) -> Case:
    """A periodic field of 128 x 100 points."""
    right_side, length, end, amplitude, mean = (SOLVED | OPEN_FORM)[name]
    x, t = np.linspace(0, length, 128, endpoint=False), np.linspace(0, end, 100)
    truth, phase = true_terms(right_side), 2 * np.pi * x / length
    start = np.sin(phase) + 0.6 * np.cos(2 * phase + 1) + 0.4 * np.sin(4 * phase + 2)
    u = integrate(truth, x, t, mean + amplitude * start)
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, periodic=["x"])
    return Case(name, data, {"u_t": truth})


SYMBOLS = sympy.symbols("x t u u_x u_xx u_xxx u_xxxx")


def derivatives(u: np.ndarray, spacing: float, modes: int | None = None) -> list[np.ndarray]:
    """u and its first four derivatives along a periodic last axis, from its lowest `modes`."""
    size = u.shape[-1]
    ik, spectrum = 2j * np.pi * np.fft.rfftfreq(size, spacing)[:modes], np.fft.rfft(u)[..., :modes]
    return [np.fft.irfft(ik**n * spectrum, size) for n in range(5)]


def integrate(
    terms: dict[sympy.Expr, float],
    x: np.ndarray,
    t: np.ndarray,
    start: np.ndarray,
    modes: int | None = None,
    tolerance: float = 1e-9,
) -> np.ndarray:
    """u(x, t) on a periodic axis, by Fourier modes. Keeping fewer `modes` removes aliasing."""
    right_side: Callable[..., np.ndarray] = sympy.lambdify(
        SYMBOLS, sum(c * term for term, c in terms.items())
    )

    def rate(time: float, u: np.ndarray) -> np.ndarray:
        values = right_side(x, time, *derivatives(u, x[1], modes))
        return np.fft.irfft(np.fft.rfft(values)[:modes], len(x)) if modes else values

    return solve_ivp(rate, (0, t[-1]), start, "LSODA", t, rtol=tolerance, atol=tolerance / 100).y
