"""The start of an ODE from noisy values.

No edges keep an ODE near its data, and a velocity from a few noisy values is mostly noise.
"""

import numpy as np
import scipy

from ..runtime.arrays import Floats
from ..task.pde.noise import FAINTEST, field_spread, noise_share
from . import sample
from .solver import Tolerance, integrate
from .system import System

_MOST_TRIALS = 30
_STEP = 1e-3  # of the finite differences, well above the solver's tolerance


def fit_start(system: System, tolerance: Tolerance, deadline: float) -> bool:
    """Move `system.start` to the least-squares fit of the run's first stretch (single shooting).

    False, and no change, if the data is clean.
    """
    law, run = system.law, system.run
    data = np.column_stack([run.fields[name] for name in law.fields])
    if max(noise_share(values, [run.times]) for values in data.T) <= FAINTEST:
        return False
    # Twice the change of a short forecast: enough to average the noise, too short for chaos.
    parts = (sample.segment(run, name, 2 * (k + 1), 0)[0] for name, k in law.blocks)
    data = data[: max(part.stop for part in parts)]
    spreads = {name: field_spread(run.fields[name]) or 1.0 for name in law.fields}
    scales = np.array([spreads[name] / system.times[len(data) - 1] ** k for name, k in law.blocks])
    shown = [law.blocks.index((name, 0)) for name in law.fields]
    at_rest = np.array(
        [0.0 if k else u for u, (_, k) in zip(system.start, law.blocks, strict=True)]
    )

    def misfit(shift: Floats) -> Floats:
        system.start = at_rest + (shift - 1) * scales
        states = integrate(system, len(data), tolerance, deadline).states[:, shown]
        return np.nan_to_num((states - data) / scales[shown], nan=1.0)[~np.isnan(data)]

    best = scipy.optimize.least_squares(
        misfit, np.ones(len(scales)), diff_step=_STEP, max_nfev=_MOST_TRIALS
    )
    misfit(best.x)
    return True
