"""Noise that grows with the signal: its variance is a + b |u|^p."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ....runtime.arrays import Floats

# The share of the mean variance that is in b |u|^p.
_SHARES = np.array([0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98, 0.999])
_PRICE = 50.0  # of growth, in -2 ln likelihood; high, because outliers make that erratic


def noise_profile(
    fitted: Floats, errors: Floats, at: Floats, powers: Sequence[int] = (2,), price: float = _PRICE
) -> Floats | None:
    """The noise's size where the field has the values `at`, over its root mean square.

    `errors` are the measurements less their `fitted` values. None if one size fits them as well.
    """
    means, squares = {p: np.mean(np.abs(fitted) ** p) for p in powers}, errors**2
    if not (all(means.values()) and squares.any()):
        return None

    def variance(share: float, power: int, values: Floats) -> Floats:
        return np.asarray(1 - share + share * np.abs(values) ** power / means[power])

    def deviance(choice: tuple[float, int]) -> float:
        shape = variance(*choice, fitted)
        total = np.log(shape).sum() + len(shape) * np.log(np.mean(squares / shape))
        return float(total + price * bool(choice[0]))

    share, power = min(product(_SHARES, powers), key=deviance)
    return np.sqrt(variance(share, power, np.nan_to_num(at))) if share else None
