"""What the solver or stencils behind the data may have added to an equation.

A second-order scheme solves, not the equation, but the equation plus its terms' second derivatives
times about h^2; explicit time steps add derivatives of the left side. Fitting those columns too,
each within the size that the grid allows, takes away the residual that wrong terms would imitate.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import scipy

from ..aggregate.bank import Bank
from ..equation.monomial import Monomial, multiplied_out, product_rule
from ..runtime.arrays import Floats
from ..task.pde.noise.model import NoisySpace

# Coefficients of dt d/dt and dt^2 d^2/dt^2 of the left side: forward Euler, and second order.
_TIME_BOUNDS = [(-0.5, 0.0), (-1 / 3, 1 / 3)]
_SPACE_BOUND = 1 / 3  # times h^2 and a term's degree: a first difference applied twice
# A column may be this many times the residual, the rest hiding in the terms' coefficients. With
# no such limit, data made of a few modes would let columns and terms trade off freely.
_MOST_HIDDEN = 30


class Truncation:
    def __init__(self, bank: Bank) -> None:
        self._bank, space = bank, bank.space
        *coarsening, in_time = (
            space.noise.coarsening(a) if isinstance(space, NoisySpace) else 1
            for a in space.variables.axes
        )
        self._in_time = [
            bank.whitened(space.target_through(-1, partial(_differenced, order=n))) / in_time**n
            for n in (1, 2)
        ]
        self._steps = [
            max(np.abs(np.diff(run.axes[axis].values)).max() for run in space.runs) / factor
            for axis, factor in enumerate(coarsening)
        ]

    def refit(self, terms: Sequence[Monomial], weights: Floats) -> tuple[Floats, float]:
        """The terms' coefficients with those columns beside them, and the relative residual."""
        bank, limits = self._bank, self.limits(terms, weights)
        pieces, in_space = bank.usable([piece for piece in limits if piece not in terms])
        columns = np.vstack([bank.vectors(terms), in_space, *self._in_time])
        bounds = [(-np.inf, np.inf)] * len(terms) + [limits[p] for p in pieces] + _TIME_BOUNDS
        scales = np.linalg.norm(columns, axis=1) / np.linalg.norm(bank.target)
        scales[scales == 0] = 1
        unit = np.column_stack([columns.T / scales, bank.target]) / np.linalg.norm(bank.target)
        lower, upper = np.transpose(bounds) * scales
        # Solving for the change keeps the solver's tolerance relative to the small residual.
        start = np.pad(weights, (0, len(scales) - len(weights))) * scales
        residual = unit[:, -1] - unit[:, :-1] @ start
        size = np.linalg.norm(residual) or 1
        allowed = np.array([lower, upper]) / size
        allowed[:, len(terms) :] = allowed[:, len(terms) :].clip(-_MOST_HIDDEN, _MOST_HIDDEN)
        change = scipy.optimize.lsq_linear(unit[:, :-1], residual / size, tuple(allowed), "bvls")
        refitted = (start + size * change.x) / scales
        return refitted[: len(terms)], float(size * np.linalg.norm(change.fun))

    def limits(self, terms: Sequence[Monomial], weights: Floats) -> dict[Monomial, list[float]]:
        """Each piece of truncation error, with the range of its coefficient."""
        limits: dict[Monomial, list[float]] = defaultdict(lambda: [0.0, 0.0])
        parts = [
            (part, factor * weight)
            for term, weight in zip(terms, weights, strict=True)
            for part, factor in multiplied_out(term).items()
        ]
        for term, weight in parts:
            degree = sum(abs(power) for atom, power in term if atom.orders)
            for axis, step in enumerate(self._steps):
                if weight and any(atom.orders[axis] for atom, _ in term if atom.orders):
                    pieces = {b for a in product_rule(term, axis) for b in product_rule(a, axis)}
                    for piece in sorted(pieces):
                        limits[piece][int(weight > 0)] += _SPACE_BOUND * degree * weight * step**2
        return limits


def _differenced(windows: Floats, order: int) -> Floats:
    """Windows that average the `order`-th difference of what the given ones average."""
    for _ in range(order):
        windows = -np.gradient(windows, axis=-1)
    return windows
