"""Random problems with known laws, for calibration.py: `draw(seed)`.

A law is solved in its own units on a domain of length 2 pi. Other units, origins and noise are
applied afterwards. Nothing here uses discover_tf.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy
from numpy.random import Generator
from sympy import cos, exp, sin

Terms = dict[sympy.Expr, float]
Rate = Callable[[float, np.ndarray], np.ndarray]  # from the time and a spectrum to a spectrum

X, T = sympy.symbols("x t")
LOCAL = U, U_X, U_XX, U_XXX, U_XXXX = sympy.symbols("u u_x u_xx u_xxx u_xxxx")
# u half a domain away, the mean of u over x, and the square root of -d^2/dx^2 applied to u.
NONLOCAL = U_FAR, U_MEAN, U_ROOT = sympy.symbols("u_far u_mean u_root")
ONE = sympy.S.One

PLAIN = (
    *("heat", "advection", "advection-diffusion", "decay", "burgers", "kdv", "kdv-burgers"),
    *("fisher", "allen-cahn", "kpz", "porous-medium", "kuramoto-sivashinsky", "x-drift", "t-drift"),
)
OPEN_FORM = ("uptake", "exp-diffusivity", "sine-speed", "sine-source")
NO_FORMULA = ("far-coupling", "mean-field", "fractional-diffusion")
POSITIVE = ("fisher", "porous-medium", "uptake", "mean-field")
EXACT = {
    "heat": "self-similar",
    "porous-medium": "self-similar",
    "burgers": "travelling wave",
    "kdv": "travelling wave",
    "fisher": "travelling wave",
}
POOR_STARTS = ("one mode", "travelling wave", "self-similar")
ACCURATE = ("spectral", "closed form")

MAX_TAIL = 1e-4  # the top third of a resolved spectrum, over its peak
MAX_FRAME_CHANGE = 0.3  # root mean square, in standard deviations of the field
MAX_SOLVER_ERROR = 0.1  # likewise
MIN_STEPS, MAX_STEPS = 300, 4000


class Problem(NamedTuple):
    seed: int
    x: np.ndarray
    t: np.ndarray
    u: np.ndarray  # (x, t), as measured
    right_side: sympy.Expr  # of u_t, in the data's units and origins
    family: str
    in_vocabulary: bool
    weak_term: bool
    start: str
    solver: str
    offset: str  # the variable whose origin is shifted, or ""
    noise: float  # a share of the field's standard deviation
    noise_kind: str  # "none", "uniform" or "proportional"
    periodic: bool
    clean: np.ndarray  # u without the noise
    sigma: np.ndarray  # the noise's standard deviation at each point
    sampling: str = "grid"

    @property
    def terms(self) -> Terms:
        return {term: float(c) for term, c in self.right_side.as_coefficients_dict().items()}


class Scheme(NamedTuple):
    space: str = "spectral"  # or "central", "upwind"
    time: str = "ETDRK4"  # or "forward Euler", "semi-implicit Euler", "Crank-Nicolson"
    refinement: int = 2  # of the data's grid
    substeps: int = 1  # for each frame; more are taken if stability needs them

    def __str__(self) -> str:
        if self.space == "spectral":
            return self.space
        substeps = "fewest" if self.substeps == 1 else "many"
        return f"{self.space}, {self.time}, {self.refinement}x grid, {substeps} substeps"


class Solution(NamedTuple):
    terms: Terms
    x: np.ndarray
    t: np.ndarray
    u: np.ndarray


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def pick[Option](rng: Generator, *options: Option) -> Option:
    return options[rng.integers(len(options))]


def law(family: str, rng: Generator) -> Terms:
    """For a field of size 1 that is watched for 1 to 2 units of time."""
    diffusion, dispersion = log_uniform(rng, 0.03, 0.15), log_uniform(rng, 0.015, 0.05)
    speed, rate = pick(rng, -1, 1) * rng.uniform(0.3, 1), rng.uniform(0.4, 1.5)
    inner, k = rng.uniform(0.4, 1), float(rng.integers(1, 4))
    heat, low = {U_XX: diffusion}, diffusion / 3
    return {
        "heat": heat,
        "advection": {U_X: speed},
        "advection-diffusion": heat | {U_X: speed},
        "decay": heat | {U: -rate},
        "burgers": heat | {U * U_X: speed},
        "kdv": {U_XXX: -dispersion, U * U_X: speed},
        "kdv-burgers": {U_XX: low, U_XXX: -dispersion, U * U_X: speed},
        "fisher": heat | {U: rate, U**2: -rate * (0.4 + inner)},
        "allen-cahn": heat | {U: rate, U**3: -rate * (0.4 + inner)},
        "kpz": heat | {U_X**2: speed / 3},
        "porous-medium": {U * U_XX: low, U_X**2: low},
        "kuramoto-sivashinsky": {U_XX: -0.2 * inner, U_XXXX: -0.008 * inner, U * U_X: speed},
        "x-drift": {U_XX: low, X * U_X: rate / 3, U: rate / 3},
        "t-drift": heat | {T * U_X: speed},
        "uptake": heat | {U / (U + inner / 2): -rate / 3},
        "exp-diffusivity": {exp(inner * U) * U_XX: low, exp(inner * U) * U_X**2: low * inner},
        "sine-speed": heat | {sin(k * X) * U_X: speed / k},
        "sine-source": heat | {U * U_X: speed / 2, sin(k * X): rate / 2},
        "far-coupling": heat | {U_FAR: speed},
        "mean-field": heat | {U: rate, U * U_MEAN: -rate * (0.4 + inner)},
        "fractional-diffusion": {U_X: speed, U_ROOT: -2 * diffusion},
    }[family]


def with_weak_term(terms: Terms, rng: Generator) -> Terms:
    """One more term, of about 0.3% to 10% of the others' size."""
    sizes = {ONE: 1, U: -1, U**2: -1, U**3: -1, U_X: 0.3, U * U_X: 0.3, U_XX: 0.1, U_XXX: 0.02}
    term = pick(rng, *(each for each in sizes if each not in terms))
    return terms | {term: sizes[term] * log_uniform(rng, 0.003, 0.1)}


def first_slice(start: str, family: str, x: np.ndarray, rng: Generator) -> np.ndarray:
    if family == "x-drift":  # its law is not periodic, so the field must vanish at both ends
        bumps = rng.uniform((0.3, -1, 0.2), (1, 1, 0.3), (3, 3))
        return sum(a * np.exp(-0.5 * ((x - centre) / width) ** 2) for a, centre, width in bumps)
    if start == "one mode":
        u = np.sin(rng.integers(1, 4) * x + rng.uniform(0, 2 * np.pi))
    elif start == "bumps":
        bumps = rng.uniform((0.3, 0, 0.3), (1, 2 * np.pi, 0.7), (rng.integers(2, 5), 3))
        u = sum(a * np.exp((np.cos(x - centre) - 1) / width**2) for a, centre, width in bumps)
    else:
        k = np.arange(1, rng.integers(4, 9))[:, None]
        phases = rng.uniform(0, 2 * np.pi, k.shape)
        u = (rng.uniform(0.3, 1, k.shape) / k * np.sin(k * x + phases)).sum(axis=0)
    if family in POSITIVE:
        return 0.2 + rng.uniform(0.6, 1.2) * (u - u.min()) / np.ptp(u)
    return rng.uniform(0.6, 1.2) * u / abs(u).max()


def closed_form(family: str, x: np.ndarray, t: np.ndarray, rng: Generator) -> Solution:
    """A travelling wave or a self-similar profile."""
    terms, z, k = law(family, rng), x[:, None] - np.pi, rng.uniform(1.5, 3)
    if family == "heat":
        variance = 1 / k**2 + 2 * terms[U_XX] * t
        u = np.exp(-0.5 * z**2 / variance) / np.sqrt(variance)
    elif family == "porous-medium":  # Barenblatt's solution, inside its support
        age = 1 + k * t
        u = k * (1.2 * np.pi**2 - z**2 / age ** (2 / 3)) / (6 * terms[U_X**2] * age ** (1 / 3))
    elif family == "burgers":
        speed = rng.uniform(0.3, 1)
        u = (2 * terms[U_XX] * k * np.tanh(k * (z - speed * t)) - speed) / terms[U * U_X]
    elif family == "kdv":
        speed = -4 * terms[U_XXX] * k**2
        u = -3 * speed / terms[U * U_X] / np.cosh(k * (z + 1 - speed * t)) ** 2
    else:  # Ablowitz and Zeppetella's front
        k = math.sqrt(terms[U] / (6 * terms[U_XX]))
        u = -terms[U] / terms[U**2] / (1 + np.exp(k * (z + 1 - 5 * k * terms[U_XX] * t))) ** 2
    return Solution(terms, x, t, u)


def multipliers(size: int, spacing: float, spectral: bool = True) -> dict[sympy.Symbol, np.ndarray]:
    """What each symbol multiplies u's spectrum by: exactly, or by second-order differences."""
    k = 2 * np.pi * np.fft.rfftfreq(size, spacing)
    first, second = 1j * k, -(k**2)
    if not spectral:
        first = 1j * np.sin(k * spacing) / spacing
        second = -((2 * np.sin(k * spacing / 2) / spacing) ** 2)
    local = np.ones(len(k)), first, second, first * second, second**2
    others = (-1.0) ** np.arange(len(k)), 1.0 * (k == 0), np.sqrt(-second)
    return dict(zip((*LOCAL, *NONLOCAL), (*local, *others), strict=True))


def discretise(
    terms: Terms, x: np.ndarray, start: np.ndarray, end: float, space: str
) -> tuple[np.ndarray, Rate, np.ndarray]:
    """The method of lines in Fourier space, v' = L v + N(t, v). Returns the diagonal of L, N, and
    for each mode a bound on N's eigenvalue at the first slice."""
    size, spacing = len(x), x[1] - x[0]
    factors = multipliers(size, spacing, space == "spectral")
    linear = sum((c * factors[term] for term, c in terms.items() if term in factors), 0j)
    rest = sympy.Add(*(c * term for term, c in terms.items() if term not in factors))
    if space == "upwind":  # central differences plus a diffusivity of |speed| h / 2
        linear = linear + abs(terms.get(U_X, 0)) * spacing / 2 * factors[U_XX]
        speed = sympy.Add(*(c * each.coeff(U_X) for each, c in terms.items() if each != U_X))
        rest += sympy.Abs(speed, evaluate=False) * spacing / 2 * U_XX if speed else 0
    linear = linear + np.zeros(size // 2 + 1)
    used = [symbol for symbol in factors if rest.has(symbol)] or [U]
    stack, function = np.array([factors[s] for s in used]), sympy.lambdify([X, T, *used], rest)
    # Spectral solutions keep two thirds of their modes, against aliasing.
    kept = np.arange(len(linear)) <= (size // 3 if space == "spectral" else size)
    zero = np.zeros(size)

    def nonlinear(time: float, spectrum: np.ndarray) -> np.ndarray:
        return kept * np.fft.rfft(function(x, time, *np.fft.irfft(stack * spectrum)) + zero)

    values, step = np.fft.irfft(stack * np.fft.rfft(start)), 1e-6
    changed = (function(x, end, *(values + step * each[:, None])) for each in np.eye(len(used)))
    slopes = [np.max(abs(each - function(x, end, *values))) / step for each in changed]
    return linear, nonlinear, kept * (slopes @ abs(stack))


def etdrk4(linear: np.ndarray, nonlinear: Rate, dt: float) -> Rate:
    """Exponential time differencing of fourth order, with its weights by contour integrals."""
    z = dt * linear[:, None] + np.exp(2j * np.pi * (np.arange(32) + 0.5) / 32)
    e, half, whole = np.exp(z), np.exp(dt * linear / 2), np.exp(dt * linear)
    q = dt * ((np.exp(z / 2) - 1) / z).mean(axis=1)
    numerators = -4 - z + e * (4 - 3 * z + z**2), 2 + z + e * (z - 2), e * (4 - z) - 4 - z * (3 + z)
    first, middle, last = (dt * (each / z**3).mean(axis=1) for each in numerators)

    def step(time: float, v: np.ndarray) -> np.ndarray:
        at_v = nonlinear(time, v)
        a = half * v + q * at_v
        at_a = nonlinear(time + dt / 2, a)
        at_b = nonlinear(time + dt / 2, half * v + q * at_a)
        at_c = nonlinear(time + dt, half * a + q * (2 * at_b - at_v))
        return whole * v + first * at_v + 2 * middle * (at_a + at_b) + last * at_c

    return step


def stepper(method: str, linear: np.ndarray, nonlinear: Rate, dt: float) -> Rate:
    if method == "ETDRK4":
        return etdrk4(linear, nonlinear, dt)
    theta = {"forward Euler": 0, "Crank-Nicolson": 0.5, "semi-implicit Euler": 1}[method]
    explicit, implicit = 1 + (1 - theta) * dt * linear, 1 - theta * dt * linear

    def step(time: float, v: np.ndarray) -> np.ndarray:
        rate = nonlinear(time, v)
        if method == "Crank-Nicolson":  # with Heun's method for the nonlinear part
            rate = (rate + nonlinear(time + dt, (explicit * v + dt * rate) / implicit)) / 2
        return (explicit * v + dt * rate) / implicit

    return step


def solve(
    terms: Terms, x: np.ndarray, t: np.ndarray, start: np.ndarray, scheme: Scheme
) -> np.ndarray:
    """u(x, t), from a `start` on a grid twice as fine as x. NaN if it takes too many steps."""
    start = start[:: 2 // scheme.refinement]
    grid = x[0] + np.linspace(0, 2 * np.pi, len(start), endpoint=False)
    linear, nonlinear, bounds = discretise(terms, grid, start, t[-1], scheme.space)
    fastest = (bounds + abs(linear) * (scheme.time == "forward Euler")).max()
    substeps = max(scheme.substeps, math.ceil(t[1] * fastest / 1.5))
    if scheme.space == "spectral" and bounds.any():
        substeps = max(substeps, math.ceil(MIN_STEPS / len(t)))
    if substeps * len(t) > MAX_STEPS:
        return np.full((len(x), len(t)), np.nan)
    dt = t[1] / substeps
    step, frames = stepper(scheme.time, linear, nonlinear, dt), [np.fft.rfft(start)]
    for time in t[:-1]:
        v = frames[-1]
        for index in range(substeps):
            v = step(time + index * dt, v)
        frames.append(v)
    return np.fft.irfft(frames).T[:: scheme.refinement]


def is_resolved(u: np.ndarray) -> bool:
    spectrum = abs(np.fft.rfft(u, axis=0))[1:]
    is_smooth = spectrum[len(u) // 3 :].max() < MAX_TAIL * spectrum.max()
    return bool(is_smooth and np.diff(u).std(axis=0).max() < MAX_FRAME_CHANGE * u.std())


def crude_scheme(family: str, rng: Generator) -> Scheme:
    methods = ["semi-implicit Euler", "Crank-Nicolson", "ETDRK4"]
    if family not in ("kdv", "kdv-burgers", "kuramoto-sivashinsky"):  # too stiff for it
        methods += ["forward Euler"] * 2
    has_speed = any(term.coeff(U_X) for term in law(family, rng))
    space = "upwind" if has_speed and rng.random() < 0.4 else "central"
    return Scheme(space, pick(rng, *methods), pick(rng, 1, 2), pick(rng, 1, 10))


def attempt(family: str, start: str, weak: bool, scheme: Scheme, rng: Generator) -> Solution | None:
    """None if the solution blows up, the grid does not resolve it, or the scheme strays from it."""
    x = np.linspace(0, 2 * np.pi, 2 * rng.integers(32, 97), endpoint=False)
    t = np.linspace(0, rng.uniform(1, 2), rng.integers(40, 151))
    if start in EXACT.values():
        return closed_form(family, x, t, rng)
    x -= np.pi * (family == "x-drift")
    terms = with_weak_term(law(family, rng), rng) if weak else law(family, rng)
    first = first_slice(start, family, x[0] + np.arange(2 * len(x)) * np.pi / len(x), rng)
    with np.errstate(all="ignore"):
        exact = solve(terms, x, t, first, Scheme())
        if not is_resolved(exact):
            return None
        u = exact if scheme == Scheme() else solve(terms, x, t, first, scheme)
        is_close = np.sqrt(np.mean((u - exact) ** 2)) < MAX_SOLVER_ERROR * exact.std()
    return Solution(terms, x, t, u) if is_close else None


def family_and_start(rng: Generator) -> tuple[str, str]:
    share, rich = rng.random(), pick(rng, "Fourier series", "Fourier series", "bumps")
    if share < 0.09:
        return pick(rng, *EXACT.items())
    if share < 0.15:
        return pick(rng, *PLAIN[:5]), "one mode"
    family = pick(rng, *(OPEN_FORM if share < 0.26 else NO_FORMULA if share < 0.3 else PLAIN))
    return family, "bumps" if family == "x-drift" else rich


def multiplied_out(expression: sympy.Expr) -> sympy.Expr:
    """A sum of products that leaves divisors whole, and writes a phase as a sine and a cosine."""

    def without_phase(angle: sympy.Expr) -> sympy.Expr:
        phase, rest = angle.as_coeff_Add()
        return cos(phase) * sin(rest) + sin(phase) * cos(rest)

    expression = expression.replace(sin, without_phase)
    divisors = {p: sympy.Dummy() for p in expression.atoms(sympy.Pow) if p.exp.is_negative}
    return expression.xreplace(divisors).expand().xreplace({d: p for p, d in divisors.items()})


def converted(terms: Terms, units: dict[str, float], origins: dict[str, float]) -> sympy.Expr:
    """The right side once each variable v is recorded as unit * (v + origin)."""
    old = {s: s / units[s.name] - origins[s.name] for s in (X, T, U)}
    old |= {s: s / units["u"] - origins["u"] for s in (U_FAR, U_MEAN)}
    orders = {U_X: 1, U_XX: 2, U_XXX: 3, U_XXXX: 4, U_ROOT: 1}
    old |= {s: s * units["x"] ** order / units["u"] for s, order in orders.items()}
    scale = units["u"] / units["t"]
    return sympy.Add(*(multiplied_out(scale * c * term.xreplace(old)) for term, c in terms.items()))


def draw(seed: int, crude_share: float = 0.385) -> Problem:
    rng = np.random.default_rng(seed)
    family, start = family_and_start(rng)
    is_exact, in_vocabulary = start in EXACT.values(), family in PLAIN
    weak = in_vocabulary and start not in POOR_STARTS and rng.random() < 0.25
    is_crude, solution = not is_exact and rng.random() < crude_share, None
    while solution is None:  # the labels above stay, so that redrawing does not change their mix
        scheme = crude_scheme(family, rng) if is_crude else Scheme()
        solution = attempt(family, start, weak, scheme, rng)
    terms, x, t, u = solution

    is_part = not is_exact and family not in NO_FORMULA and len(x) >= 96 and rng.random() < 0.3
    if is_part:
        size = rng.integers(max(64, len(x) // 2), int(0.85 * len(x)))
        left = rng.integers(len(x) - size)
        x, u = x[left : left + size], u[left : left + size]

    variables, has_units = {"x": x, "t": t, "u": u}, rng.random() < 0.7
    units = {name: log_uniform(rng, 0.01, 100) if has_units else 1.0 for name in variables}
    origins = dict.fromkeys(variables, 0.0)
    offset = pick(rng, "u", "u", "x", "t") if rng.random() < 0.15 else ""
    if offset:
        # Further out, the coefficient of exp(c u) would underflow.
        spreads = log_uniform(rng, 1, 30 if family == "exp-diffusivity" else 1000)
        origins[offset] = pick(rng, -1, 1) * spreads * float(variables[offset].std())
    x, t, clean = (units[name] * (v + origins[name]) for name, v in variables.items())

    kind = "none" if rng.random() < 0.3 else "uniform" if rng.random() < 0.8 else "proportional"
    noise = 0.0 if kind == "none" else log_uniform(rng, 0.001, 1)
    shape = abs(clean) if kind == "proportional" else np.ones(clean.shape)
    sigma = noise * clean.std() * shape / np.sqrt(np.mean(shape**2))
    return Problem(
        seed=seed,
        x=x,
        t=t,
        u=clean + sigma * rng.normal(size=clean.shape),
        right_side=converted(terms, units, origins),
        family=family,
        in_vocabulary=in_vocabulary,
        weak_term=weak,
        start=start,
        solver="closed form" if is_exact else str(scheme),
        offset=offset,
        noise=noise,
        noise_kind=kind,
        periodic=not (is_exact or is_part),
        clean=clean,
        sigma=sigma,
    )
