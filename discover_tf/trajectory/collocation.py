"""Fitting a law and its trajectories together, by collocation and Gauss-Newton steps.

With c the splines' coefficients and g the law's residual at the nodes, a fit minimises

    chi-square(c) + prior(c) + hardness |g(c, numbers)|^2

Nothing is marched in time, so an unknown start or boundary is just more of c, and a law that is
unstable or chaotic does no harm.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..answer.rows import plausible_chi_square
from ..config import DiscoverConfig
from ..execute.band import Cholesky, gram, total
from ..functions import MAX_DERIVATIVE_ORDER
from ..library import Variables
from ..open_form.law import Law, with_numbers
from ..program import Program
from ..runtime.arrays import Floats
from ..simulate.posedness import has_unbounded_growth
from ..task.pde.point_space import sources_up_to
from .measurements import Measurements
from .mesh import sparse_rows
from .rows import NodeSpace, TangentSpace
from .smoother import Smoother

# The weight of the law over that of the data. A fit that starts far away meets it by stages.
HARD = 1e3
FROM_AFAR = (0.3, 10.0, HARD)
_MOST_STEPS = 12
_SETTLED = 2.0  # a step that changes the chi-square by less ends a fit
_LONGEST_STEP = 0.7  # of a field's spread, at any node
_JITTER = 1e-13  # of the diagonal; it only shortens steps
_BATCH = 32  # columns at a time, always, so that none is rounded otherwise in other company
_NUDGE = 1e-6  # of an inner number


class Fit(NamedTuple):
    law: Law
    weights: Floats
    coefficients: Floats  # (splines, fields)
    deviance: float = math.inf  # the least of the sum above
    covariance: Floats = np.zeros((0, 0))  # of the weights and then the inner numbers
    # By field, the effective number of values that its start and edges add to the law's own.
    freedom: Floats = np.zeros(1)
    is_ill_posed: bool = False


class _Tangent(NamedTuple):
    """The problem, made linear about one fit."""

    slopes: Floats  # (sources, nodes): the right side's derivatives
    factor: Cholesky
    respond: Callable[[Floats], tuple[Floats, Floats]]  # from forcings to steps and whitened rows
    step: Floats  # that brings the trajectory to the law, with its numbers as they are
    residual: Floats  # whitened, after that step


class Collocation:
    def __init__(
        self,
        data: Measurements,
        smoothers: Mapping[str, Smoother],
        variables: Variables,
        config: DiscoverConfig,
        has_law: bool = True,
    ) -> None:
        """Without `has_law`, the prior holds the whole field, as it does in a fit with no law."""
        self.data, self.smoothers, self.variables, self.config = data, smoothers, variables, config
        own, count = smoothers[data.field], len(smoothers)
        self.mesh = mesh = own.mesh
        self._band = _interleaved([s.precision(has_law and s is own) for s in smoothers.values()])
        self._lawless = Cholesky(self._band.copy())
        moments = np.transpose([each.moments for each in smoothers.values()]).ravel()
        self._free = self._lawless.solve(moments[:, None])[:, 0]
        # With no law, the sum falls to `least`. The true law should add about the number of
        # values that it takes away from that fit.
        self.least = float(sum(each.square for each in smoothers.values()) - moments @ self._free)
        self.expected = self._freedom(self._lawless)[list(smoothers).index(data.field)]

        # Each node that is left out leaves one initial or boundary value free.
        in_space = [(MAX_DERIVATIVE_ORDER // 2,) * 2] * len(variables.space)
        runs, points = mesh.nodes([*in_space, (1, data.time_order - 1)])
        self.node_runs = runs
        self._sources = sources_up_to(variables, data.time_order, MAX_DERIVATIVE_ORDER)
        left = variables.fields.index(data.field), (*[0] * len(in_space), data.time_order)
        self._inputs = np.zeros((len(self._sources) + len(points) + 1, len(runs)))
        self._inputs[len(self._sources) : -1] = points
        rows = [*enumerate(self._sources), (-1, left)]
        local = {orders: mesh.local(runs, points, orders) for orders in {o for _, (_, o) in rows}}
        self._near, self._values = local[(0,) * len(points)]
        self._columns = (self._near[..., None] * count + np.arange(count)).reshape(len(runs), -1)
        self._jets = []  # (input, field, weights of the coefficients near each node, constant)
        for row, (number, orders) in rows:
            if (name := variables.fields[number]) in data.given:
                self._inputs[row] = data.given[name][runs] * (not any(orders))
                continue
            smoother, field = smoothers[name], list(smoothers).index(name)
            weights = smoother.spread * local[orders][1]
            self._jets.append((row, field, weights, smoother.mean * (not any(orders))))
        self._space = NodeSpace(self._inputs, self._sources, data, variables, config)
        duration = max(splines[-1].span for splines in mesh.splines)
        information = np.sum(own.noise.sizes**-2.0)
        self._scale = duration**data.time_order * math.sqrt(information / len(runs))

    def fit(
        self, start: Fit, stages: Sequence[float] = (HARD,), hopeless: float = math.inf
    ) -> Fit | None:
        """None if it fails. It may end early once its deviance will clearly exceed `hopeless`."""
        fit, damping, last = start, 1.0, math.inf
        try:
            with np.errstate(all="ignore"):
                evaluate = self._evaluator(fit.law)
                for done in range(len(stages) + _MOST_STEPS):
                    hardness = stages[min(done, len(stages) - 1)]
                    values, tangent = self._linearised(fit, evaluate, hardness)
                    fit, moved = self._step(fit, values, tangent, damping)
                    evaluate = self._evaluator(fit.law) if fit.law.numbers else evaluate
                    if fit.deviance - 2 * moved > hopeless:
                        break
                    if hardness == stages[-1]:
                        # Its first slopes may be those of a guess.
                        if moved < _SETTLED or (last < math.inf and self._is_ill_posed(tangent)):
                            break
                        damping, last = 0.5 if moved > last else 1.0, moved
                else:
                    fit = fit._replace(deviance=fit.deviance + 2 * moved)
                self._evaluated(fit, evaluate)  # the last step may have left a term's domain
        except (np.linalg.LinAlgError, FloatingPointError):
            return None
        freedom = self._freedom(tangent.factor)
        return fit._replace(freedom=freedom, is_ill_posed=self._is_ill_posed(tangent))

    def residual(self, fit: Fit) -> float:
        """What the law adds to the least sum."""
        return max(fit.deviance - self.least, 0.0)

    def is_adequate(self, fit: Fit) -> bool:
        """Whether it leaves no more than noise could."""
        return self.residual(fit) <= plausible_chi_square(self.expected)

    def tangent_space(self, fit: Fit, hardness: float = HARD) -> TangentSpace:
        values, tangent = self._linearised(fit, self._evaluator(fit.law), hardness)

        def effects(forcings: Floats) -> Floats:
            finite = np.flatnonzero(np.isfinite(np.square(forcings).sum(axis=1)))
            found = np.full((len(forcings), len(tangent.residual)), np.nan)
            for start in range(0, len(finite), _BATCH):
                own = finite[start : start + _BATCH]
                found[own] = tangent.respond(forcings[np.resize(own, _BATCH)].T)[1].T[: len(own)]
            return found

        target = tangent.residual + effects(fit.weights[None] @ values[: len(fit.weights)])[0]
        nodes = self._inputs.copy(), self._sources, self.data, self.variables, self.config
        return TangentSpace(nodes, np.errstate(all="ignore")(effects), target, self.expected)

    def _is_ill_posed(self, tangent: _Tangent) -> bool:
        """Then its trajectories mean nothing, and can follow noise that no other law's can."""
        variables, order = self.variables, self.data.time_order
        couplings = [
            (orders, slopes)
            for (number, orders), slopes in zip(self._sources, tangent.slopes, strict=True)
            if variables.fields[number] == self.data.field and slopes.any()
        ]
        steps = np.array([each.count / each.span for each in self.mesh.splines[0][:-1]])
        return not variables.is_steady(order) and has_unbounded_growth(couplings, order, steps)

    def _freedom(self, factor: Cholesky) -> Floats:
        """Each field's part of the trace of the hat matrix."""
        found = np.zeros(len(self.smoothers))
        for at, smoother in enumerate(self.smoothers.values()):
            probes = np.zeros((len(self._band), smoother.probes.shape[1]))
            probes[at :: len(found)] = smoother.probes
            found[at] = np.sum(probes * factor.solve(probes))
        return found

    def _evaluator(self, law: Law) -> Callable[[], Floats]:
        """Of the terms, and then of them again with each inner number nudged."""
        nudged = [law.numbers, *(law.numbers + np.diag(_nudges(law))).tolist()]
        terms = [Program(with_numbers(term, numbers)) for numbers in nudged for term in law.terms]
        if not terms:
            return lambda: np.zeros((1 + len(self._sources), 0, self._inputs.shape[1]))
        return self._space.with_slopes(terms)

    def _evaluated(self, fit: Fit, evaluate: Callable[[], Floats]) -> Floats:
        near = fit.coefficients.T[:, self._near]
        for row, field, weights, constant in self._jets:
            self._inputs[row] = np.vecdot(weights, near[field]) + constant
        if not np.isfinite(found := evaluate()).all():
            raise FloatingPointError("a term is not finite on the trajectory")
        return found

    def _linearised(
        self, fit: Fit, evaluate: Callable[[], Floats], hardness: float
    ) -> tuple[Floats, _Tangent]:
        """Also gives the right side's derivative by each weight and inner number."""
        found, count = self._evaluated(fit, evaluate), len(fit.weights)
        values = found[0]
        sums = fit.weights @ values.reshape(1 + len(fit.law.numbers), count, values.shape[1])
        values = np.vstack([values[:count], (sums[1:] - sums[0]) / _nudges(fit.law)[:, None]])
        root = self._scale * math.sqrt(hardness)
        by_source = fit.weights @ found[1:, :count]
        slopes = root * np.vstack([-by_source, np.ones(len(sums[0]))])
        entries = np.zeros((*self._near.shape, len(self.smoothers)))
        for row, field, weights, _ in self._jets:
            if slopes[row].any():
                entries[..., field] += slopes[row, :, None] * weights
        rows = self._columns, entries.reshape(self._columns.shape), len(self._band)
        jacobian, band = sparse_rows(*rows), total(self._band, gram(*rows))
        band[:, 0] *= 1 + _JITTER
        factor = Cholesky(band)

        def respond(forcings: Floats) -> tuple[Floats, Floats]:
            steps = factor.solve(jacobian.T @ (root * forcings))
            return steps, np.vstack([self._lawless.root(steps), jacobian @ steps - root * forcings])

        offset, misfit = fit.coefficients.ravel() - self._free, root * (self._inputs[-1] - sums[0])
        step = -factor.solve((self._lawless.times(offset) + jacobian.T @ misfit)[:, None])[:, 0]
        residual = -np.append(
            self._lawless.root((offset + step)[:, None]), misfit + jacobian @ step
        )
        return values, _Tangent(by_source, factor, respond, step, residual)

    def _step(
        self, fit: Fit, values: Floats, tangent: _Tangent, damping: float
    ) -> tuple[Fit, float]:
        """The next fit, and the chi-square between its trajectory and the last."""
        steps, columns = tangent.respond(values.T)
        lengths = np.linalg.norm(columns, axis=0).clip(min=np.finfo(float).tiny)
        inverse = np.linalg.pinv(columns / lengths, 1e-10) / lengths[:, None]
        shifts = inverse @ tangent.residual
        step = tangent.step + steps @ shifts
        deviance = self.least + np.sum((tangent.residual - columns @ shifts) ** 2)
        moved = float(np.sum(self._lawless.root(step[:, None]) ** 2))
        step = step.reshape(fit.coefficients.shape)
        largest = np.abs(np.einsum("nk,nkf->nf", self._values, step[self._near])).max()
        share = damping * min(1, _LONGEST_STEP / largest)
        numbers = np.append(fit.weights, fit.law.numbers) + share * shifts
        weights, inner = np.split(numbers, [len(fit.weights)])
        law = fit.law._replace(numbers=tuple(inner.tolist()))
        coefficients = fit.coefficients + share * step
        return Fit(law, weights, coefficients, float(deviance), inverse @ inverse.T), moved


def _interleaved(bands: Sequence[Floats]) -> Floats:
    """For the coefficients of several fields, which alternate."""
    count = len(bands)
    joint = np.zeros(np.multiply(max(each.shape for each in bands), count))
    for at, band in enumerate(bands):
        joint[at::count, : band.shape[1] * count : count] = band
    return joint


def _nudges(law: Law) -> Floats:
    return _NUDGE * np.where(law.numbers, np.abs(law.numbers), 1.0)
