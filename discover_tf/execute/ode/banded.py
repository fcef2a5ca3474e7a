"""LU factorisation of a band matrix, without pivoting.

Entry (i, j) is `band[i, j - i + reach]`, and a row has 2 * reach + 1 entries. The matrices of a
stable equation are the identity plus a dissipative or a skew part, which need no pivoting.
"""

import numpy as np

from ...runtime.arrays import Floats
from ..jit import REORDERED_SUMS, helper

# Fill-in decays along the band, and would reach subnormal numbers, which are very slow.
_NEGLIGIBLE = 1e-150

# numba tests each signed index for being negative, which triples the cost of a short loop.
_unsigned = np.uint64


@helper(_nrt=False, fastmath=REORDERED_SUMS)
def factorise(band: Floats) -> int:
    """In place, with reciprocals on the diagonal. Gives the number of negative pivots."""
    size, reach, n_negative = len(band), band.shape[1] // 2, 0
    for i in range(size):
        n_negative += band[i, reach] < 0
        band[i, reach] = inverse = 1 / band[i, reach]
        for below in range(1, reach + 1 if i + reach < size else size - i):
            row, column = _unsigned(i + below), reach - below
            factor = band[row, column] * inverse
            if abs(factor) < _NEGLIGIBLE:
                band[row, column] = 0.0
                continue
            band[row, column] = factor
            for j in range(1, reach + 1):
                band[row, _unsigned(column + j)] -= factor * band[i, _unsigned(reach + j)]
    return n_negative


@helper(_nrt=False, fastmath=REORDERED_SUMS)
def solve(band: Floats, x: Floats) -> None:
    """Replace the right side at the start of `x` by the solution, given a factorised `band`."""
    size, reach = len(band), band.shape[1] // 2
    for i in range(size):
        total = x[i]
        for j in range(0 if i > reach else reach - i, reach):
            total -= band[i, _unsigned(j)] * x[_unsigned(i + j - reach)]
        x[i] = total
    for i in range(size - 1, -1, -1):
        total = x[i]
        for j in range(reach if i + reach < size else size - 1 - i, 0, -1):
            total -= band[i, _unsigned(reach + j)] * x[_unsigned(i + j)]
        x[i] = total * band[i, reach]
