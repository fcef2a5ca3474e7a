"""A rational formula as one fraction, so that 1/(u + 2 + 3/u) may be reported as u/(u^2 + 2 u + 3).

A fraction within a fraction has poles that cancel, which a simulation could not evaluate.
"""

from collections.abc import Iterator

import numpy as np
from numpy.polynomial import Polynomial

from ..functions import OPERATORS, Op, Token
from ..program import Program
from ..runtime.arrays import Floats
from .grammar import LIBRARY
from .law import ONE, Tokens, call, total

Fraction = tuple[Polynomial, Polynomial]

_Z, _CONST = (LIBRARY.tokens[0],), (OPERATORS["const"],)
_POWERS = [ONE, _Z, *(call(f"n{n}", _Z) for n in range(2, 6))]


def as_one_fraction(tokens: Tokens, numbers: Floats) -> tuple[Tokens, Floats] | None:
    """Up to a factor, with a number for each token. None if it is no rational function of z."""
    if not (fraction := Program(tokens).with_constants(numbers).fold(_fraction)):
        return None
    above, below = (each.trim().coef for each in fraction)
    if not (above.any() and below.any()):
        return None
    shared = min(np.flatnonzero(above)[0], np.flatnonzero(below)[0])  # powers of z
    above, below = above[shared:] / above[-1], below[shared:] / below[-1]
    if len(below) == 1 or max(len(above), len(below)) > len(_POWERS):
        return None
    written = call("div", total(list(_summands(above))), total(list(_summands(below))))
    values = np.zeros(len(written))
    lower = np.concatenate([above[-2::-1][: len(above) - 1], below[-2::-1]])
    values[[token.op == Op.CONST for token in written]] = lower[lower != 0]
    return written, values


def _summands(monic: Floats) -> Iterator[Tokens]:
    """The highest power first."""
    yield _POWERS[len(monic) - 1]
    for power in np.flatnonzero(monic[:-1])[::-1]:
        yield call("mul", _CONST, _POWERS[power]) if power else _CONST


def _fraction(token: Token, operands: list[Fraction | None]) -> Fraction | None:
    one, known = Polynomial([1]), list(filter(None, operands))
    if not operands:
        is_z = (token,) == _Z
        return (
            (Polynomial([0, 1] if is_z else [token.value]), one)
            if is_z or token.op == Op.NUMBER
            else None
        )
    if len(known) < len(operands):
        return None
    (a, b), (c, d) = known[0], known[-1]
    if token.name == "neg":
        return -a, b
    if token.power:
        return (a**token.power, b**token.power) if token.power > 0 else (b, a)
    return {"add": (a * d + c * b, b * d), "mul": (a * c, b * d), "div": (a * d, b * c)}.get(
        token.name
    )
