"""Least squares for the coefficients of a program's terms, with every column scaled to unit length.

The name is the original's, whose module also has no ridge and no threshold.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .execute.jit import helper, kernel
from .runtime.arrays import Floats, Ints

# Directions weaker than this, among unit columns, are rounding noise and get no weight.
_RANK_CUTOFF = 1e-11
# Normal equations are used where they give sqrt(residual / target) to this, and no column is
# closer than _WEAKEST_PIVOT (a squared sine) to the span of the others.
_RESIDUAL_TOLERANCE = 2e-11
_WEAKEST_PIVOT = 1e-7
_ROUNDING = 4e-16


@helper()
def _solve_one(gram: Floats, size: int, lengths: Floats, coefficients: Floats) -> float:
    """Cholesky in place on the lower triangle; the last column is the target.

    Returns the residual as a share of the target's square, or -1 if rounding would spoil it.
    """
    target = size - 1
    for i in range(size):
        lengths[i] = math.sqrt(gram[i, i]) if gram[i, i] else 1.0
        for j in range(i + 1):
            entry = gram[i, j] / lengths[i] / lengths[j]
            for k in range(j):
                entry -= gram[i, k] * gram[j, k]
            if j < i:
                gram[i, j] = entry / gram[j, j]
            elif i == target:
                gram[i, i] = entry
            elif not gram[i, i]:
                gram[i, i] = 1.0  # a column of zeros, which gets the coefficient 0
            elif entry < _WEAKEST_PIVOT:
                return -1.0
            else:
                gram[i, i] = math.sqrt(entry)
    spread = 1.0
    for i in range(target - 1, -1, -1):
        weight = gram[target, i]
        for k in range(i + 1, target):
            weight -= gram[k, i] * gram[target, k]
        gram[target, i] = weight / gram[i, i]
        coefficients[i] = gram[target, i] * lengths[target] / lengths[i]
        spread += abs(gram[target, i])
    residual = float(gram[target, target])
    if residual <= 0 or _ROUNDING * spread**2 > 2 * math.sqrt(residual) * _RESIDUAL_TOLERANCE:
        return -1.0
    return residual


@kernel()
def solve_from_products(products: Floats, offsets: Ints) -> tuple[Floats, Floats]:
    """Coefficients, aligned with a forest's members, and each fit's relative squared residual.

    `products` holds each fit's lower triangle in turn. The residual is NaN where a column is not
    finite, and negative where the fit needs `solve_precisely`.
    """
    n_fits, largest = len(offsets) - 1, 1
    for fit in range(n_fits):
        largest = max(largest, offsets[fit + 1] - offsets[fit])
    gram, lengths = np.empty((largest, largest)), np.empty(largest)
    coefficients, residuals = np.zeros(offsets[-1]), np.empty(n_fits)
    entry = 0
    for fit in range(n_fits):
        size = offsets[fit + 1] - offsets[fit]
        finite = size > 0
        for i in range(size):
            for j in range(i + 1):
                gram[i, j] = products[entry]
                finite &= math.isfinite(products[entry])
                entry += 1
        own = coefficients[offsets[fit] :]
        residuals[fit] = _solve_one(gram, size, lengths, own) if finite else math.nan
    return coefficients, residuals


def solve_precisely(matrix: NDArray[np.float64]) -> tuple[Floats, float]:
    """The minimum-norm fit of the last column on the others, and its relative squared residual."""
    lengths = np.linalg.norm(matrix, axis=0)
    lengths[lengths == 0] = 1
    unit = matrix / lengths
    weights = np.linalg.lstsq(unit[:, :-1], unit[:, -1], rcond=_RANK_CUTOFF)[0]
    residual = unit[:, -1] - unit[:, :-1] @ weights
    return weights * lengths[-1] / lengths[:-1], float(residual @ residual)
