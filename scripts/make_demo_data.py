"""Solve the equations whose fields install with the package, and write them to data/."""

from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

DATA = Path(__file__).parents[1] / "data"


def solve(rate, start: np.ndarray, times: np.ndarray) -> np.ndarray:
    return solve_ivp(rate, (0, times[-1]), start, "LSODA", times, rtol=1e-11, atol=1e-12).y


def burgers() -> dict[str, np.ndarray]:
    """u_t = 0.1 u_xx - u u_x on a periodic axis, by Fourier modes."""
    x, t = np.linspace(-8, 8, 512, endpoint=False), np.linspace(0, 8, 101)
    ik = 2j * np.pi * np.fft.rfftfreq(len(x), x[1] - x[0])

    def rate(_time: float, u: np.ndarray) -> np.ndarray:
        return np.fft.irfft(0.1 * ik**2 * np.fft.rfft(u) - ik * np.fft.rfft(u**2 / 2))

    return {"x": x[::2], "t": t, "u": solve(rate, np.exp(-((x + 2) ** 2)), t)[::2]}


def chafee_infante() -> dict[str, np.ndarray]:
    """u_t = u_xx - u + u^3 from x sin x with zero ends, by the method of lines."""
    x, t = np.linspace(0, 3, 601), np.linspace(0.1, 0.496, 100)

    def rate(_time: float, u: np.ndarray) -> np.ndarray:
        return np.diff(np.pad(u, 1), 2) / (x[1] - x[0]) ** 2 - u + u**3

    inside = solve(rate, (x * np.sin(x))[1:-1], t)
    return {"x": x[::4], "t": t, "u": np.pad(inside, ((1, 1), (0, 0)))[::4]}


def uptake() -> dict[str, np.ndarray]:
    """u_t = 0.1 u_xx - 0.9 u / (0.4 + u) on a periodic axis, by Fourier modes."""
    x, t = np.linspace(0, 2 * np.pi, 288, endpoint=False), np.linspace(0, 0.8, 65)
    k = 2 * np.pi * np.fft.rfftfreq(len(x), x[1] - x[0])

    def rate(_time: float, u: np.ndarray) -> np.ndarray:
        return np.fft.irfft(-0.1 * k**2 * np.fft.rfft(u)) - 0.9 * u / (0.4 + u)

    start = 1.65 + 0.6 * np.cos(x) + 0.35 * np.sin(2 * x + 0.5) + 0.15 * np.cos(3 * x + 1)
    return {"x": x[::3], "t": t, "u": solve(rate, start, t)[::3]}


if __name__ == "__main__":
    for solver in (burgers, chafee_infante, uptake):
        np.savez_compressed(DATA / f"demo_{solver.__name__}.npz", **solver())
