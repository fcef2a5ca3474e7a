"""The coefficients of two embedded methods, from Hairer and Wanner's DOPRI5 and RODAS."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats


class Method(NamedTuple):
    """Stage i solves (1 / gamma - h J) k_i = f(t + nodes_i h, y + h a_i k) + c_i k + h d_i df/dt.

    An explicit method has gamma = 0 and k_i = f(...), and its last stage is the next step's first.
    """

    gamma: float
    exponent: float  # 1 / the order in h of the error estimate
    nodes: Floats
    a: Floats  # (stages, stages)
    c: Floats
    d: Floats
    b: Floats  # the step is h b k
    error: Floats  # and its error h error k
    bulge: Floats  # (3, stages): a share s of it is h (s b + s (1 - s) (1, s, s^2) bulge) k


def _lower(*rows: Sequence[float]) -> Floats:
    return np.array([[*row, *[0.0] * (len(rows) + 1 - len(row))] for row in ((), *rows)])


def _dormand_prince() -> Method:
    a = _lower(
        [1 / 5],
        [3 / 40, 9 / 40],
        [44 / 45, -56 / 15, 32 / 9],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    )
    error = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
    # fmt: off
    quartic = np.array([
        -12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072,
        701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
    ])
    # fmt: on
    b, first, last = a[-1], np.eye(7)[0], np.eye(7)[-1]
    bulge = np.array([first - b, 2 * b - first - last + quartic, -quartic])
    return Method(0.0, 1 / 5, a.sum(axis=1), a, np.zeros((7, 7)), np.zeros(7), b, error, bulge)


def _rodas() -> Method:
    """Of fourth order and L-stable, so it is stable on the imaginary spectra of waves too."""
    fifth = [1.221224509226641, 6.019134481288629, 12.53708332932087, -0.6878860361058950]
    a = _lower(
        [1.544],
        [0.9466785280815826, 0.2557011698983284],
        [3.314825187068521, 2.896124015972201, 0.9986419139977817],
        fifth,
        [*fifth, 1],
    )
    # fmt: off
    c = _lower(
        [-5.6688],
        [-2.430093356833875, -0.2063599157091915],
        [-0.1073529058151375, -9.594562251023355, -20.47028614809616],
        [7.496443313967647, -10.24680431464352, -33.99990352819905, 11.70890893206160],
        [8.083246795921522, -7.981132988064893, -31.52159432874371, 16.31930543123136,
         -6.058818238834054],
    )
    bulge = np.array([
        [10.12623508344586, -7.487995877610167, -34.80091861555747, -7.992771707568823,
         1.025137723295662, 0],
        [-0.6762803392801253, 6.087714651680015, 16.43084320892478, 24.76722511418386,
         -6.594389125716872, 0],
        [0] * 6,
    ])
    # fmt: on
    nodes = np.array([0, 0.386, 0.21, 0.63, 1, 1])
    d = np.array([0.25, -0.1043, 0.1035, -0.0362, 0, 0])
    return Method(0.25, 1 / 4, nodes, a, c, d, np.array([*fifth, 1, 1]), np.eye(6)[-1], bulge)


EXPLICIT, IMPLICIT = _dormand_prince(), _rodas()
