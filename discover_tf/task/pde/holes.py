"""Missing values: which grid points a fit must leave out."""

import numpy as np
from numpy.typing import NDArray

from ...errors import DiscoverError
from ...execute.forest import stencil_number
from ...execute.linear import Stencils, differentiate
from ...functions import DERIVATIVE_ORDERS
from ...runtime.arrays import Floats
from .finite_diff import Scheme

_FEWEST_POINTS = 100


def leave_out_near_holes(
    inputs: Floats, n_fields: int, stencils: Stencils, scheme: Scheme, n_space: int
) -> None:
    """Make the left side, the last of `inputs`, NaN wherever a stencil reaches a missing value."""

    def reach(marked: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
        reached = marked.copy()
        for order in DERIVATIVE_ORDERS:
            for wrapped in (0, 1):
                probe = np.where(marked, np.nan, 0)
                for step in filter(None, scheme.passes[order]):
                    source, probe = probe, np.empty_like(probe)
                    differentiate(stencils, stencil_number(axis, step, wrapped), source, probe)
                reached |= np.isnan(probe)
        return reached

    holes, in_time = (np.isnan(rows).sum(axis=0) > 0 for rows in (inputs[:n_fields], inputs))
    along_axes, across_axes = in_time.copy(), holes
    for axis in range(n_space):
        along_axes |= reach(holes, axis)
        across_axes = reach(across_axes, axis)
    across_axes = across_axes | in_time
    # Mixed derivatives reach a whole box. Where that costs most of the data, they are given up.
    affordable = 2 * np.count_nonzero(~across_axes) >= np.count_nonzero(~along_axes)
    left_out = across_axes if affordable else along_axes
    if np.count_nonzero(~left_out) < _FEWEST_POINTS:
        raise DiscoverError(
            f"with {holes.mean():.0%} of the values missing, fewer than {_FEWEST_POINTS} points "
            "have all the neighbours that a derivative needs; give the noise's level with noise=, "
            "which fills small holes, or use the PINN mode with pinn={}"
        )
    inputs[-1, left_out] = np.nan
