"""B-splines along one axis, with knots spaced as its points are."""

import numpy as np
import scipy
from scipy.linalg import solve_triangular

from ...runtime.arrays import Floats

DEGREE = 7
FEWEST = DEGREE + 1


def spread(points: Floats, count: int) -> Floats:
    """`count` places from the first of `points` to the last, as dense as they are."""
    return np.interp(np.linspace(0, len(points) - 1, count), np.arange(len(points)), points)


def b_splines(points: Floats, count: int, at: Floats) -> "scipy.sparse.csr_array":
    """(at, count): splines on the range of `points`. The k-th from an end vanishes to order k."""
    knots = np.pad(spread(points - points[0], count - DEGREE + 1), DEGREE, "edge")
    places = np.clip((at - points[0]) / knots[-1], 0, 1)
    return scipy.interpolate.BSpline.design_matrix(places, knots / knots[-1], DEGREE)


class Basis:
    """`count` splines, recombined to be orthonormal on `points`. White noise stays white in it."""

    def __init__(self, points: Floats, count: int) -> None:
        self.points, self.count = points, count
        self._splines = b_splines(points, count, points)
        self._factor = np.linalg.cholesky((self._splines.T @ self._splines).toarray())

    def analyse(self, lines: Floats) -> Floats:
        """(points, lines) values to (count, lines) coefficients."""
        return solve_triangular(self._factor, self._splines.T @ lines, lower=True)

    def at(self, places: Floats) -> Floats:
        """(places, count)"""
        splines = b_splines(self.points, self.count, places).toarray()
        return np.asarray(solve_triangular(self._factor, splines.T, lower=True).T)
