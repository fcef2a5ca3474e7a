"""From products of 32 digits to a short matrix as good as a QR factor.

Products square a fit's condition number, and twice the digits make up for that. So the GPU needs no
QR, whose steps would each wait for a sum over the whole grid.
"""

from decimal import Context, Decimal, localcontext

import numpy as np

from ...runtime.arrays import Floats

_DIGITS = Context(prec=40)
_NOISE = Decimal("1e-31")  # a squared sine that the products cannot tell from zero


def square_root(products: Floats, size: int) -> Floats:
    """A matrix whose columns have these products: a lower triangle of (high, low) parts."""
    if not np.isfinite(products).all():
        return np.full((size, size), np.nan)
    root, lower = np.zeros((size, size)), np.tril_indices(size)
    with localcontext(_DIGITS):
        gram = np.empty((size, size), object)
        gram[lower] = gram.T[lower] = [Decimal(high) + Decimal(low) for high, low in products]
        squares = gram.diagonal().copy()
        remaining = [column for column in range(size) if squares[column] > 0]
        # Cholesky's method stays stable on dependent columns if it takes the freest one first.
        for row in range(len(remaining)):
            pivot = max(remaining, key=lambda column: gram[column, column] / squares[column])
            if gram[pivot, pivot] < _NOISE * squares[pivot]:
                break
            entries = gram[pivot, remaining] / gram[pivot, pivot].sqrt()
            root[row, remaining] = entries
            gram[np.ix_(remaining, remaining)] -= np.outer(entries, entries)
            remaining.remove(pivot)
    return root
