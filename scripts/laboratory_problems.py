"""The laws of random_problems.py, solved accurately and then measured as in a laboratory."""

import math

import numpy as np
import random_problems
from numpy.random import Generator
from random_problems import Problem, log_uniform, pick
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

SAMPLINGS = ("few frames", "probes", "scattered", "frames on differing points", "camera", "drift")
UNSEEN = 100  # the noise at a point that is not measured, over that at the others


def measured_points(sampling: str, shape: tuple[int, int], rng: Generator) -> np.ndarray:
    seen, frames = np.zeros(shape, bool), rng.integers(3, 9)
    # Each frame lies within a third of a step of its place in an even series.
    places = np.arange(frames) + rng.uniform(-1, 1, frames) / 3 * (np.arange(frames) > 0)
    times = np.round(places / places[-1] * (shape[1] - 1)).astype(int)
    if sampling == "few frames":
        seen[:, times] = True
    elif sampling == "frames on differing points":
        seen[:, times] = rng.random((shape[0], frames)) < 0.6
    elif sampling == "probes":
        seen[rng.choice(shape[0], rng.integers(8, 21), replace=False)] = True
    elif sampling == "scattered":
        seen.flat[rng.permutation(seen.size)[: int(log_uniform(rng, 500, 2500))]] = True
    else:
        seen[:] = True
    return seen


def unit_noise(sampling: str, shape: tuple[int, int], rng: Generator) -> tuple[np.ndarray, float]:
    """Also gives the size of the white noise that would disturb a long mean as much."""
    noise = rng.normal(size=shape)
    if sampling == "camera":
        width = rng.uniform(1, 4)
        noise = gaussian_filter1d(noise, width, axis=0, mode="wrap")
        return noise / noise.std(), math.sqrt(2 * math.sqrt(math.pi) * width)
    if sampling == "drift":
        memory = rng.uniform(0.5, 0.95)
        noise[:, 1:] *= math.sqrt(1 - memory**2)
        return lfilter([1], [1, -memory], noise), math.sqrt((1 + memory) / (1 - memory))
    return noise, 1.0


def draw(seed: int) -> Problem:
    """`u` is NaN where it was not measured. `sigma` is what an ideal fit would take as white."""
    problem, rng = random_problems.draw(seed, crude_share=0), np.random.default_rng([seed, 1])
    clean, sampling = problem.clean, pick(rng, *SAMPLINGS)
    seen, level = measured_points(sampling, clean.shape, rng), log_uniform(rng, 0.01, 0.3)
    noise, gain = unit_noise(sampling, clean.shape, rng)
    kind = pick(rng, *["uniform"] * 3, "proportional", "outliers", "error bars")
    shape = np.ones(clean.shape)
    if kind == "proportional":
        shape = abs(clean) / np.sqrt(np.mean(clean**2))
    elif kind == "error bars":
        shape = np.where(rng.random(clean.shape) < 0.1, 10.0, 1.0)
    sigma = level * clean.std() * shape
    u = clean + sigma * noise
    if kind == "outliers":
        u += (rng.random(u.shape) < 0.02) * rng.normal(size=u.shape) * 15 * sigma
    return problem._replace(
        u=np.where(seen, u, np.nan),
        sigma=gain * np.where(seen, sigma, UNSEEN * level * clean.std()),
        noise=level,
        noise_kind=kind,
        sampling=sampling,
    )
