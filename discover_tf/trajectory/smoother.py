"""One field fitted with no law, under a prior that it is smooth (a smoothing spline)."""

import math
from functools import cached_property
from itertools import permutations

import numpy as np

from ..execute.band import Cholesky, gram, total
from ..runtime.arrays import Floats, Ints
from .measurements import Measured
from .mesh import Mesh, sparse_rows
from .noise import Noise

_FLAT = 0.01  # the weight of the mean square, so that the field may reach ten spreads
# A law decides the field from its start and its edges, so the prior must hold only those. They
# count as this share of each axis, and the inside keeps a trace, for what the law leaves open.
# More there would favour laws that smooth their fronts.
_EDGE, _INSIDE = 0.03, 3e-4
_PROBES = 16
_STIFFNESS_RANGE = -32.0, 2.0  # of its logarithm


class Smoother:
    """Coefficients are those of the field less its mean, over its spread.

    `stiffness` has the logarithm of the prior's weight on the roughness along each axis.
    """

    def __init__(self, mesh: Mesh, measured: Measured, noise: Noise, stiffness: Floats) -> None:
        self.mesh, self.measured, self.noise, self.stiffness = mesh, measured, noise, stiffness
        self.mean, self.spread = measured.values.mean(), measured.values.std() or 1.0
        rows = *mesh.local(measured.runs, measured.points, (0,) * len(stiffness)), mesh.size
        self._design, self._whitening = sparse_rows(*rows), self.spread * noise.whitening
        target = noise.whitening @ (measured.values - self.mean)
        self._gram, self.moments = gram(*rows, self._whitening), self._back(target)
        self.square = float(target @ target)

    def values(self, coefficients: Floats) -> Floats:
        """Where the field was measured."""
        return np.asarray(self.mean + self.spread * (self._design @ coefficients))

    def at(self, runs: Ints, points: Floats, coefficients: Floats) -> Floats:
        near, weights = self.mesh.local(runs, points, (0,) * len(points))
        return np.asarray(self.mean + self.spread * np.vecdot(weights, coefficients[near]))

    def precision(self, has_law: bool) -> Floats:
        """The band of the data's information plus the prior's."""
        weights = np.exp(self.stiffness)
        if not has_law:
            return total(self._gram, self._prior(weights))
        pairs = permutations(range(len(weights)), 2)
        edges = (_EDGE * weights[rough] * self.mesh.penalty(rough, edge) for rough, edge in pairs)
        return total(self._gram, _INSIDE * self._prior(weights), *edges)

    def solved(self) -> tuple[Floats, float]:
        """The coefficients, and their effective number."""
        factor = Cholesky(self.precision(has_law=False))
        freedom = np.sum(self.probes * factor.solve(self.probes))
        return factor.solve(self.moments[:, None])[:, 0], float(freedom)

    @cached_property
    def probes(self) -> Floats:
        """Random v, for which the sum of v'A^-1 v is the trace of the hat matrix (Hutchinson)."""
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (self._whitening.shape[0], _PROBES))
        return self._back(signs / math.sqrt(_PROBES))

    def tune(self) -> float:
        """Take the likeliest stiffness; gives -2 ln likelihood."""

        def deviance(logs: Floats) -> float:
            weights = np.exp(logs)
            try:
                factor = Cholesky(total(self._gram, self._prior(weights)))
            except np.linalg.LinAlgError:
                return math.inf
            left = self.square - self.moments @ factor.solve(self.moments[:, None])[:, 0]
            return float(left + factor.log_determinant - self.mesh.log_determinant(_FLAT, weights))

        best = deviance(self.stiffness)
        for step in (3.0, 1.0):
            for move in step * np.vstack(
                [np.eye(len(self.stiffness)), -np.eye(len(self.stiffness))]
            ):
                while (
                    trial := deviance(logs := np.clip(self.stiffness + move, *_STIFFNESS_RANGE))
                ) < best - 0.5:
                    best, self.stiffness = trial, logs
        return best

    def _back(self, whitened: Floats) -> Floats:
        return np.asarray(self._design.T @ (self._whitening.T @ whitened))

    def _prior(self, weights: Floats) -> Floats:
        return np.asarray(np.tensordot([_FLAT, *weights], self.mesh.penalties, 1))
