"""A table of features and one target."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...errors import DiscoverError, unknown
from ...library import Variables, refuse_reserved
from ..arrays import ReadOnlyState, check_names, checked_units, real_array

_FEWEST_ROWS = 3


class TabularDataset(ReadOnlyState):
    """`X` is (rows, columns), as an array or a DataFrame. Rows with a NaN are left out."""

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        var_names: Sequence[str] | None = None,
        target_name: str | None = None,
        *,
        name: str = "table",
        units: Mapping[str, str] | None = None,
    ) -> None:
        features, target = feature_matrix(X), real_array("y", y)
        if target.shape not in ((len(features),), (len(features), 1)):
            raise DiscoverError(f"X has {len(features)} rows but y has shape {target.shape}")
        if var_names is None:
            labels = getattr(X, "columns", range(features.shape[1]))
            var_names = [v if isinstance(v, str) else f"x{i + 1}" for i, v in enumerate(labels)]
        if isinstance(var_names, str) or len(var_names) != features.shape[1]:
            raise DiscoverError(f"X has {features.shape[1]} columns but var_names is {var_names!r}")
        self.var_names = tuple(var_names)
        self.target_name = target_name or str(getattr(y, "name", None) or "y")
        check_names([*self.var_names, self.target_name])
        refuse_reserved(self.var_names)

        complete = ~np.isnan(features).any(axis=1) & ~np.isnan(target.ravel())
        if complete.sum() < _FEWEST_ROWS:
            raise DiscoverError(f"a table needs at least {_FEWEST_ROWS} rows without NaN")
        self.X = real_array("X", features[complete])
        self.y = real_array("y", target.ravel()[complete])
        self.n_left_out = int(np.count_nonzero(~complete))
        self.name = name
        self.units = checked_units(units, [*self.var_names, self.target_name])
        self.published_as: str | None = None

    @classmethod
    def from_frame(cls, frame: Any, target: str, **options: Any) -> "TabularDataset":
        """One column of a DataFrame as the target, and all the others as features."""
        if target not in frame.columns:
            raise unknown("target column", target, map(str, frame.columns))
        return cls(frame.drop(columns=target), frame[target], **options)

    @property
    def contents(self) -> dict[str, object]:
        """Everything that a fit depends on."""
        return {"X": self.X, "y": self.y, "names": (*self.var_names, self.target_name)}

    @property
    def left_sides(self) -> tuple[str, ...]:
        return (self.target_name,)

    @property
    def variables(self) -> Variables:
        return Variables(self.var_names)

    def __repr__(self) -> str:
        shape = f"{len(self.y)} rows of {list(self.var_names)}"
        return f"TabularDataset({self.name!r}, {self.target_name}, {shape})"


def feature_matrix(X: Any) -> np.ndarray:
    """(rows, columns); a vector is one column."""
    for label, column in X.items() if hasattr(X, "columns") else ():
        real_array(f"column {label!r}", column)  # so that the error names the column
    features = real_array("X", X)
    if features.ndim not in (1, 2) or not features.size:
        raise DiscoverError(f"X must have rows and columns, not shape {features.shape}")
    return features.reshape(len(features), -1)


def named_columns(X: Any, names: Sequence[str]) -> dict[str, np.ndarray]:
    """The columns of new rows: a DataFrame's or a dict's by name, an array's by position."""
    X = pd.DataFrame(X) if isinstance(X, Mapping) else X
    labels = [label for label in getattr(X, "columns", ()) if isinstance(label, str)]
    for name in names if labels else ():
        if name not in labels:
            raise DiscoverError(f"X has no column {name!r}")
    features = feature_matrix(X[list(names)] if labels else X)
    if features.shape[1] != len(names):
        raise DiscoverError(f"X has {features.shape[1]} columns, not the {len(names)} of {names}")
    return dict(zip(names, features.T, strict=True))
