"""Symmetric band matrices. `band[j, i - j]` is A[i, j], the transpose of LAPACK's lower form."""

from functools import cached_property

import numpy as np
import scipy
from scipy.linalg import blas, lapack, solve_triangular

from ..runtime.arrays import Floats, Ints
from .jit import REORDERED_SUMS, kernel

_MANY = 24  # vectors, from which dense blocks pay


@kernel(fastmath=REORDERED_SUMS)
def _add_outer_products(
    starts: Ints, taps: Ints, mix: Floats, columns: Ints, values: Floats, band: Floats
) -> None:
    line = np.zeros(band.shape[1])
    for row in range(len(starts) - 1):
        low, high = len(band), 0
        for tap in range(starts[row], starts[row + 1]):
            low, high = min(low, columns[taps[tap], 0]), max(high, columns[taps[tap], -1] + 1)
        line[:] = 0
        for tap in range(starts[row], starts[row + 1]):
            for at in range(columns.shape[1]):
                line[columns[taps[tap], at] - low] += mix[tap] * values[taps[tap], at]
        for first in range(high - low):
            value, rest, own = line[first], line[first:], band[low + first]
            for at in range(high - low - first if value else 0):
                own[at] += value * rest[at]


def gram(
    columns: Ints, values: Floats, size: int, mix: "scipy.sparse.csr_array | None" = None
) -> Floats:
    """The band of X'X, where X is `mix` times the rows that have `values` in rising `columns`."""
    mix = scipy.sparse.eye_array(len(values), format="csr") if mix is None else mix
    starts, taps = mix.indptr.astype(np.int64), mix.indices.astype(np.int64)
    low = np.minimum.reduceat(columns[taps, 0], starts[:-1])
    high = np.maximum.reduceat(columns[taps, -1], starts[:-1])
    band = np.zeros((size, 1 + np.max(high - low)))
    _add_outer_products(starts, taps, mix.data, columns, values, band)
    return band


def band_of(matrix: "scipy.sparse.coo_array") -> Floats:
    lower = scipy.sparse.tril(matrix, format="coo")
    band = np.zeros((matrix.shape[0], 1 + np.max(lower.row - lower.col)))
    band[lower.col, lower.row - lower.col] = lower.data
    return band


def total(*bands: Floats) -> Floats:
    summed = np.zeros(max(each.shape for each in bands))
    for each in bands:
        summed[:, : each.shape[1]] += each
    return summed


class Cholesky:
    """A = L L'. It overwrites the band, and raises LinAlgError unless A is positive definite."""

    def __init__(self, band: Floats) -> None:
        self._lower, fault = lapack.dpbtrf(band.T, lower=1, overwrite_ab=1)
        if fault or not np.isfinite(self._lower[0]).all():
            raise np.linalg.LinAlgError("the band matrix is not positive definite")
        self._reach = len(self._lower) - 1

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self._lower[0]).sum())

    def solve(self, vectors: Floats) -> Floats:
        """A^-1 times (size, vectors)."""
        if vectors.shape[1] < _MANY:
            return np.asarray(lapack.dpbtrs(self._lower, vectors, lower=1)[0])
        left = np.array(vectors, order="C")
        for own, below, inverse, under in self._inverse_blocks:
            left[own] = inverse @ left[own]
            left[below] -= under @ left[own]
        for own, below, inverse, under in reversed(self._inverse_blocks):
            left[own] = inverse.T @ (left[own] - under.T @ left[below])
        return left

    def root(self, vectors: Floats) -> Floats:
        """L' times (size, vectors), whose squared lengths are v'Av."""
        if vectors.shape[1] < _MANY:
            roots = [self._times(each, transposed=1) for each in vectors.T]
            return np.reshape(roots, vectors.T.shape).T
        parts = (d.T @ vectors[own] + u.T @ vectors[below] for own, below, d, u in self._blocks)
        return np.concatenate(list(parts))

    def times(self, vector: Floats) -> Floats:
        """A times one vector."""
        return self._times(self._times(vector, transposed=1), transposed=0)

    def _times(self, vector: Floats, transposed: int) -> Floats:
        return np.asarray(blas.dtbmv(self._reach, self._lower, vector, lower=1, trans=transposed))

    @cached_property
    def _blocks(self) -> list[tuple[slice, slice, Floats, Floats]]:
        """L as dense blocks on the diagonal and under it, after the rows that they stand in."""
        size, reach, blocks = self._lower.shape[1], self._reach, []
        for start in range(0, size, step := max(reach // 2, 32)):
            own = slice(start, end := min(start + step, size))
            # Rows that are one shorter shift each column of L down by one.
            padded = np.pad(self._lower.T[own], [(0, 0), (0, end - start)])
            panel = padded.ravel()[: start - end].reshape(end - start, -1).T[: size - start]
            below = slice(end, end + reach)
            blocks.append((own, below, panel[: end - start], panel[end - start :]))
        return blocks

    @cached_property
    def _inverse_blocks(self) -> list[tuple[slice, slice, Floats, Floats]]:
        return [
            (own, below, solve_triangular(diagonal, np.eye(len(diagonal)), lower=True), under)
            for own, below, diagonal, under in self._blocks
        ]
