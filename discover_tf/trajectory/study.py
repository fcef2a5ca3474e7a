"""The splines, the noise and the leading law, each chosen in turn for the others."""

import math
from collections.abc import Callable

import numpy as np

from ..answer.rows import MARGIN
from ..config import DiscoverConfig
from ..equation.monomial import Monomial
from ..errors import DiscoverError
from ..library import Variables
from .collocation import Collocation, Fit
from .measurements import Measurements
from .proposals import Survey
from .resolution import Smoothers, noise_of, refinements, remeshed, smoothed
from .selection import Selection

_ROUNDS = 3
_KEPT = 8  # sums that are fitted again once the splines or the noise change
# Splines are fine enough if finer ones lower the deviance by less than this, and move the
# law's numbers by less than their standard errors.
_CONVERGED = 5.0
_TAKEN_UP = 2.0  # the most that noise may exceed its estimate from the fit with no law by
_FINER = 4  # than the measurements alone ask for; a law that needs more is forming a shock


class Study:
    def __init__(
        self,
        data: Measurements,
        variables: Variables,
        config: DiscoverConfig,
        pool: set[Monomial],
        is_stopped: Callable[[], bool],
    ) -> None:
        self.data, self._variables, self._config = data, variables, config
        self._must_stop, self.is_cut_short, self.is_resolved = is_stopped, False, True
        self.may_hide_misfit = False  # only a law's residuals show the noise to be shared
        self._last_gains: dict[int, float] = {}  # of finer splines, by axis
        smoothers = smoothed(data, config.noise)
        own = smoothers[data.field]
        self._first_mesh, self._lawless_noise = own.mesh, own.noise
        free = Collocation(data, smoothers, variables, config, has_law=False)
        start = np.transpose([each.solved()[0] for each in smoothers.values()])
        collocation = self._collocation(smoothers)
        self.survey = Survey(free, collocation, start, pool)
        self.selection = Selection(collocation, self.survey.sums(pool), self._is_stopped)
        if not self.selection.ranked:
            raise DiscoverError("no term can be fitted to this data; check the library and terms")
        self._adapted_to: frozenset[Monomial] = frozenset()
        self.choose(pool)

    def choose(self, pool: set[Monomial]) -> None:
        self.selection.improve(pool)
        for _ in range(_ROUNDS):
            terms = frozenset(self.selection.leader.terms)
            if terms == self._adapted_to or self._is_stopped():
                return
            self._adapted_to = terms
            if self._adapt():
                self.selection.improve(pool)

    def _is_stopped(self) -> bool:
        self.is_cut_short = self._must_stop()
        return self.is_cut_short

    def _collocation(self, smoothers: Smoothers) -> Collocation:
        return Collocation(self.data, smoothers, self._variables, self._config)

    def adapted(self, collocation: Collocation, fit: Fit) -> tuple[Collocation, Fit]:
        """With splines and noise that suit this fit."""
        collocation, fit = self._refined(collocation, fit)
        smoothers = dict(collocation.smoothers)
        noises = {
            name: noise_of(each, fit.coefficients[:, at], fit.freedom[at], self._config.noise, None)
            for at, (name, each) in enumerate(smoothers.items())
        }
        # A large misfit would pass for noise, and hide the terms that could mend it. A small one
        # is better allowed for, and may be shared noise that the fit with no law took up.
        lawless, own = self._lawless_noise, noises[self.data.field]
        is_noise = collocation.is_adequate(fit) or own.size < _TAKEN_UP * lawless.size
        if is_noise and not all(noises[name].is_like(s.noise) for name, s in smoothers.items()):
            self.may_hide_misfit = bool(own.memories) and not lawless.memories
            collocation = self._collocation(remeshed(smoothers, collocation.mesh, noises))
            fit = collocation.fit(fit) or fit
        return collocation, fit

    def _adapt(self) -> bool:
        """To the leader; gives whether anything has changed."""
        selection, first = self.selection, self.selection.collocation
        collocation, _ = self.adapted(first, selection.leader.fit)
        if collocation is first:
            return False
        limit = selection.score(selection.leader) + 5 * MARGIN
        near = [each for each in selection.ranked[:_KEPT] if selection.score(each) < limit]
        sums = (each._replace(fit=_moved(each.fit, first, collocation)) for each in near)
        other = Selection(collocation, sums, self._is_stopped)
        self.selection = other if other.ranked else selection
        return True

    def _refined(self, collocation: Collocation, fit: Fit) -> tuple[Collocation, Fit]:
        self.is_resolved = True
        for axis in range(len(self._variables.axes)):
            most = _FINER * self._first_mesh.intervals[axis]
            gain = self._last_gains.get(axis, math.inf)
            for mesh in refinements(self.data, collocation.mesh, axis, most):
                finer = self._collocation(remeshed(dict(collocation.smoothers), mesh))
                other = finer.fit(_moved(fit, collocation, finer))
                if not other or _agree(fit, other, collocation.is_adequate(fit)):
                    break
                collocation, fit, gain = finer, other, _gain(fit, other)
                self._last_gains[axis] = gain
            else:  # the error falls as a high power of the step, so a small gain is the last
                self.is_resolved &= gain < 10 * _CONVERGED
        return collocation, fit


def _moved(fit: Fit, old: Collocation, new: Collocation) -> Fit:
    return fit._replace(coefficients=new.mesh.coefficients_of(old.mesh, fit.coefficients))


def _gain(fit: Fit, other: Fit) -> float:
    """In AIC, since finer splines also let the start and the edges fit more noise."""
    return fit.deviance - other.deviance - 2 * max(float(np.sum(other.freedom - fit.freedom)), 0)


def _agree(fit: Fit, other: Fit, is_adequate: bool) -> bool:
    """The numbers of a law that misfits have no standard errors to keep to."""
    shifts = (other.weights - fit.weights) ** 2 / fit.covariance.diagonal()[: len(fit.weights)]
    return _gain(fit, other) < _CONVERGED and not (is_adequate and (shifts > 1).any())
