"""The balance of fit against size. It sees only relative residuals, so units do not matter.

Fit is worth the digits of the left side that it explains. Later digits are worth less, because
there a wrong term can gain by imitating the error of whatever produced the data. So a typical term
must cut the residual by a quarter at first, by half below 10%, and tenfold below 0.3%.
"""

import numpy as np

from ..equation.monomial import Monomial, cost
from ..runtime.arrays import Floats

_DIGITS = (0, 1, 2.5, 6.5)
_WORTH = (0, 1, 1.6, 2.08)
EXACT = 10 ** -_DIGITS[-1]  # residuals below this count as equal


def penalty(term: Monomial) -> float:
    return 0.06 + 0.025 * cost(term)


def criterion(squared_residuals: Floats, penalties: Floats) -> Floats:
    """The terms' penalties less the worth of the fit. As with AIC, lower is better."""
    digits = -0.5 * np.log10(np.maximum(squared_residuals, EXACT**2))
    return np.asarray(penalties - np.interp(digits, _DIGITS, _WORTH))
