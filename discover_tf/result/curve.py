"""A curve of the answer as users meet it: a callable, a table and a plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..errors import DiscoverError, unknown
from ..functions.curve import Curve
from ..runtime.arrays import Floats
from .records import interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OUTSIDE = ("raise", "nan", "hold")


@dataclass(frozen=True, repr=False)
class FittedCurve:
    """A function that is known only over the `range` that its argument takes in the data."""

    _curve: Curve

    @property
    def name(self) -> str:
        return self._curve.name

    @property
    def argument(self) -> str:
        return self._curve.argument

    @property
    def range(self) -> tuple[float, float]:
        return float(self._curve.basis.low), float(self._curve.basis.high)

    @property
    def label(self) -> str:
        return f"{self.name}({self.argument})"

    def __repr__(self) -> str:
        low, high = self.range
        return f"{self.label} for {self.argument} from {low:.6g} to {high:.6g}"

    def __call__(
        self, z: ArrayLike, *, outside: Literal["raise", "nan", "hold"] = "raise"
    ) -> Floats:
        """Beyond `range` it raises an error, gives NaN, or holds the value at the nearer end."""
        if outside not in _OUTSIDE:
            raise unknown("value of outside", outside, _OUTSIDE)
        z, (low, high) = np.asarray(z, float), self.range
        is_beyond = (z < low) | (z > high)
        if outside == "raise" and is_beyond.any():
            raise DiscoverError(
                f"the data gives only {self}, not at {z[is_beyond][0]:.6g}; "
                "pass outside='nan', or outside='hold' for the value at the nearer end"
            )
        values = self._curve.basis.series(self._curve.coefficients)(z)
        return np.where(is_beyond & (outside == "nan"), np.nan, values)[()]

    def table(self, n: int = 101) -> pd.DataFrame:
        """`n` even steps over `range`. `low` to `high` is two uncertainties each way."""
        if not isinstance(n, int | np.integer) or n < 2:
            raise DiscoverError(f"n must be a whole number of at least 2, not {n!r}")
        z, covariance = np.linspace(*self.range, n), np.array(self._curve.covariance)
        values, basis = self(z), self._curve.basis.values(z, len(covariance))
        errors = np.sqrt(np.sum(basis @ covariance * basis, axis=1).clip(0))
        return pd.DataFrame({"argument": z, "value": values, **interval(values, errors)})

    def plot(self, ax: "Axes | None" = None, *, color: str | None = None) -> "Axes":
        """Draw it with its band, on `ax` or else on pyplot's current axes."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        rows = self.table(300)
        (line,) = ax.plot(rows.argument, rows.value, color=color)
        ax.fill_between(
            rows.argument, rows.low, rows.high, color=line.get_color(), alpha=0.25, linewidth=0
        )
        ax.set_xlabel(self.argument, parse_math=False)
        ax.set_ylabel(self.label, parse_math=False)
        return ax
