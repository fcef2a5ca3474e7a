"""What a report is drawn from. `thinning` makes it."""

from dataclasses import dataclass
from dataclasses import field as optional

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Preview:
    """A thinned copy of the data and of the fit, from which a report is drawn.

    On a grid `field` has one axis per entry of `coords`, time last. `observed` and `predicted` are
    the rows of the fit, with one axis per entry of `rows`. NaN marks what was left out.
    For a table `coords` is empty, `field` is None and the arrays have one entry per row.
    For a fit of trajectories, `field` is the fitted solution, and the other two are the field as
    measured and as fitted at `points`.
    """

    coords: dict[str, NDArray[np.float64]]
    field_name: str
    field: NDArray[np.float64] | None
    observed: NDArray[np.float64]  # the left side
    predicted: NDArray[np.float64]
    # Root mean square of each of `equation.terms`, coefficient included, over that of `observed`.
    contributions: tuple[float, ...]
    units: dict[str, str]
    windows: dict[str, NDArray[np.float64]]  # their centres; empty unless the fit is on averages
    points: dict[str, NDArray[np.float64]] = optional(default_factory=dict)

    @property
    def rows(self) -> dict[str, NDArray[np.float64]]:
        return self.windows or self.coords
