"""Noise that grows with the signal: its variance is a + b u^2."""

import numpy as np

from ....runtime.arrays import Floats

# The share of the mean variance that is in b u^2.
_SHARES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.999])
_PRICE = 50.0  # of growth, in -2 ln likelihood; high, because outliers make that erratic


def noise_profile(fitted: Floats, errors: Floats, at: Floats) -> Floats | None:
    """The noise's size where the field has the values `at`, over its root mean square.

    `errors` are the measurements less their `fitted` values. None if one size fits them as well.
    """
    mean_square, squares = np.mean(fitted**2), errors**2
    if not (mean_square and squares.any()):
        return None

    def variance(share: float, values: Floats) -> Floats:
        return np.asarray(1 - share + share * values**2 / mean_square)

    def deviance(share: float) -> float:
        shape = variance(share, fitted)
        total = np.log(shape).sum() + len(shape) * np.log(np.mean(squares / shape))
        return float(total + _PRICE * bool(share))

    share = min(_SHARES, key=deviance)
    return np.sqrt(variance(share, np.nan_to_num(at))) if share else None
