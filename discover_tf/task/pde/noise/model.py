"""How the noise that smoothing leaves reaches the rows of a fit."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain, product
from typing import NamedTuple

import numpy as np
import scipy

from ....equation import Equation
from ....program import Program
from ....runtime.arrays import Floats
from ..dataset import PDEDataset
from ..finite_diff import SCHEMES, Axis
from ..grid import Run
from ..terms import Change, TermSpace
from .smoothing import Smoothing

_DRAWS, _NUDGE = 8, 0.25
_MODES_PER_WINDOW, _MOST_ENTRIES = 2.0, 2e7  # of the residual's Jacobian
_RIM_DOUBT = 1000.0
_STEP = 1e-6


class Columns(NamedTuple):
    """Summed over draws, the products of `linear` less those of `quadratic` are the noise's.

    The slopes in `linear` are taken on noisy data, so they count the quadratic noise twice.
    """

    values: Floats  # (columns, rows), without the bias that noise gives powers and products
    linear: Floats  # (draws, columns, rows)
    quadratic: Floats


class NoiseModel:
    def __init__(
        self,
        space: TermSpace,
        smoothings: Sequence[Smoothing],
        prepare: Callable[[PDEDataset], Run],
    ) -> None:
        self._space, self._smoothings, self._prepare = space, smoothings, prepare
        self._known: dict[Change | None, dict[Program | None, Floats]] = {}

    @property
    def shares(self) -> dict[str, float]:
        """Each field's noise over its spread, in the noisiest run."""
        names = self._smoothings[0].shares
        return {name: max(each.shares[name] for each in self._smoothings) for name in names}

    @property
    def description(self) -> str:
        def size(counts: Iterable[object]) -> str:
            return " x ".join(map(str, counts))

        first, run = self._smoothings[0], self._space.runs[0]
        shares = ", ".join(
            f"{100 * share:.3g}% of {name}'s spread" for name, share in self.shares.items()
        )
        counts = dict(zip(first.coords, first.counts, strict=True))
        splines = size(counts[axis.name] or len(axis.values) for axis in run.axes)
        if any(each.profiles for each in self._smoothings):
            shares += ", and to grow with the signal"
        return (
            f"Noise is {'taken' if self._space.config.noise else 'estimated'} to be {shares}. The "
            f"data was smoothed to {splines} splines, and fitted over "
            f"{size(run.grid.windows.layout[:, 2])} windows"
        )

    def alone(self, index: int) -> "NoiseModel":
        return NoiseModel(self._space.alone(index), [self._smoothings[index]], self._prepare)

    def coarsening(self, axis: str) -> float:
        """The smoothed grid's step over that of the measurements."""
        return min(
            (len(each.coords[axis]) - 1) / (len(each.dataset.coords[axis]) - 1)
            for each in self._smoothings
        )

    def columns(self, terms: Sequence[Program], change: Change | None = None) -> Columns:
        """The terms and then the left side, with a `change` of the windows in time.

        A little fresh noise is added to the data and taken from it, which gives each column's
        first and second derivative along that noise.
        """
        known = self._known.setdefault(change, {})
        unseen = [term for term in dict.fromkeys(terms) if term not in known]
        if unseen or not known:
            spaces = [self._space, *chain(*self._shaken)]
            spaces = [each.through(-1, change) for each in spaces] if change else spaces
            forest = self._space.parse_whole(unseen)
            found = np.array([each.vectors_and_target(forest) for each in spaces])
            known.update(zip([*unseen, None], found.swapaxes(0, 1), strict=True))
        stacked = np.stack([known[term] for term in (*terms, None)], axis=1)
        plain, up, down = stacked[0], stacked[1::2], stacked[2::2]
        with np.errstate(all="ignore"):
            linear = (up - down) / (2 * _NUDGE)
            quadratic = (up + down - 2 * plain) / (2 * _NUDGE**2)
            bias = quadratic.mean(axis=0)
            return Columns(plain - bias, linear / _DRAWS**0.5, (quadratic - bias) / _DRAWS**0.5)

    def covariances(self, equation: Equation) -> list[Floats]:
        """For each run, that of the equation's residual over its rows, to first order."""
        return [self._of_run(equation, at) for at in range(len(self._smoothings))]

    @cached_property
    def _shaken(self) -> list[list[TermSpace]]:
        space, rng = self._space, np.random.default_rng(0)
        config = space.config.replace(memory_budget_mb=space.config.memory_budget_mb / _DRAWS / 2)

        def shaken(noise: list[Floats], sign: float) -> TermSpace:
            runs = [
                run._replace(grid=run.grid._replace(inputs=run.grid.inputs + sign * inputs))
                for run, inputs in zip(space.runs, noise, strict=True)
            ]
            return TermSpace(runs, space.variables, config)

        draws = (
            [self._prepare(s.draw(rng)).grid.inputs for s in self._smoothings]
            for _ in range(_DRAWS)
        )
        return [[shaken(noise, _NUDGE), shaken(noise, -_NUDGE)] for noise in draws]

    def _of_run(self, equation: Equation, index: int) -> Floats:
        run, smoothing = self._space.runs[index], self._smoothings[index]
        weights, counts = run.grid.windows.weights, run.grid.windows.layout[:, 2]
        windows = [weights[at, : counts[at], : len(a.values)] for at, a in enumerate(run.axes)]
        rows = int(counts.prod())
        richness = min(_MODES_PER_WINDOW, (_MOST_ENTRIES / rows**2) ** (1 / len(counts)))
        modes = [
            smoothing.modes(axis.name, int(richness * (count + 4)))
            for axis, count in zip(run.axes, counts, strict=True)
        ]
        # Terms with one field and order in time share the last sum, which is the largest.
        in_space: dict[tuple[str, int], Floats] = {}
        slopes = self._by_product_rule(self._slopes(equation, run, index), run, smoothing)
        for (field, (*orders, in_time)), slope in slopes.items():
            shapes = list(map(self._differentiated, modes, run.axes, orders))
            in_space[field, in_time] = in_space.get((field, in_time), 0) + _weighed(
                slope, windows, shapes
            )
        jacobians: dict[str, Floats] = {}
        for (field, in_time), values in in_space.items():
            shapes = [self._differentiated(modes[-1], run.axes[-1], in_time)]
            jacobians[field] = jacobians.get(field, 0) + _weighed(values, windows[-1:], shapes)
        jacobians = {field: _by_row(each) for field, each in jacobians.items()}
        total = sum(smoothing.noise[f] ** 2 * (each @ each.T) for f, each in jacobians.items())
        if run.grid.has_holes:
            # A window that a hole cuts off sees the splines' error there. Calling the hole's rim
            # very noisy makes a fit prefer mixes of windows that vanish on it.
            missing = np.isnan(run.target)
            rim = scipy.ndimage.binary_dilation(missing) & ~missing
            doubt = _RIM_DOUBT * np.nanmean(run.target**2)
            total += doubt * _by_row(
                _weighed(rim.astype(float), windows, [each.T for each in windows])
            )
        return np.asarray(total)

    def _slopes(
        self, equation: Equation, run: Run, index: int
    ) -> list[tuple[str, tuple[int, ...], Floats]]:
        """The residual's derivative at each point, by each derivative of a field that it holds."""
        used, symbols = ~np.isnan(run.target), equation.symbols()
        slopes = [(*equation.left_side, used * 1.0)]
        values = {name: self._space.values([each], index)[0] for name, each in symbols.items()}
        for name, derivative in sorted(equation.derivatives().items()):
            if derivative.field in self._space.variables.parameters:
                continue
            step = _STEP * (np.nanmax(np.abs(values[name])) or 1)
            moved = (values | {name: values[name] + s} for s in (-step, step))
            with np.errstate(all="ignore"):
                change = np.subtract(*map(equation.evaluate, moved))
                slope = np.nan_to_num(change / (2 * step), posinf=0, neginf=0)
            slopes.append((*derivative, slope * used))
        return slopes

    def _by_product_rule(
        self, slopes: list[tuple[str, tuple[int, ...], Floats]], run: Run, smoothing: Smoothing
    ) -> dict[tuple[str, tuple[int, ...]], Floats]:
        """The slopes by derivatives of white noise, which a field's profile multiplies."""
        found: dict[tuple[str, tuple[int, ...]], Floats] = {}
        order = [list(smoothing.coords).index(axis.name) for axis in run.axes]
        for field, orders, slope in slopes:
            if field not in smoothing.profiles:
                found[field, orders] = slope
                continue
            for own in product(*(range(n + 1) for n in orders)):
                factor = smoothing.profiles[field].transpose(order)
                for axis, n, k in zip(run.axes, orders, own, strict=True):
                    lines = self._differentiated(factor.reshape(len(factor), -1), axis, n - k)
                    factor = math.comb(n, k) * lines.T.reshape(*factor.shape[1:], -1)
                found[field, own] = found.get((field, own), 0) + slope * factor
        return found

    def _differentiated(self, shapes: Floats, axis: Axis, order: int) -> Floats:
        scheme = SCHEMES[str(self._space.config.stencils)]
        while order:
            step = 2 if order > 4 or order in scheme.composed else order
            stencil, order = scheme.stencil(axis, step, False), order - step
            shapes = (
                np.einsum("kn,knm->nm", stencil.weights, shapes[stencil.points]) / stencil.divisor
            )
        return shapes


class NoisySpace(TermSpace):
    """Terms on smoothed runs, with windows that suit their noise."""

    noise: NoiseModel

    def alone(self, run: int) -> "NoisySpace":
        space = NoisySpace([self.runs[run]], self.variables, self.config)
        space.noise = self.noise.alone(run)
        return space


def _weighed(values: Floats, windows: Sequence[Floats], shapes: Sequence[Floats]) -> Floats:
    """Each leading axis in turn is summed against a window times a shape, which become the last."""
    if values.ndim == 1 and shapes:  # a long series has too many products of these to store
        return np.asarray((windows[0] * values) @ shapes[0])
    for own_windows, own_shapes in zip(windows, shapes, strict=False):
        values = np.tensordot(values, own_windows.T[:, :, None] * own_shapes[:, None], (0, 0))
    return values


def _by_row(weighed: Floats) -> Floats:
    """(windows, shapes) from a pair of them for each axis. Both have time slowest, as rows do."""
    windows = [-2, *range(0, weighed.ndim - 2, 2)]
    ordered = weighed.transpose(*windows, *(at + 1 for at in windows))
    return ordered.reshape(math.prod(ordered.shape[: len(windows)]), -1)
