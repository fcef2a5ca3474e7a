"""The length of a term's description: -2 ln of its prior probability, as is a chi-square."""

from functools import lru_cache
from typing import NamedTuple

from ..functions import ADDITIVE, Op, Token
from ..program import Program

FITTED_PRICE = 12.0  # a number that the data gives to two or three digits
LEAST_FORMULA_PRICE = FITTED_PRICE + 3  # of u^c, beyond that of u
MARGIN = 10.0  # a difference that is hard to put down to chance

_SIMPLE_NUMBER = 6.0
_LEAVES: dict[int, float] = {
    Op.FIELD: 1,
    Op.COORDINATE: 3,
    Op.DERIVATIVE: 1,
    Op.CONST: FITTED_PRICE,
}
_ALGEBRAIC = {"add": 2, "sub": 2, "mul": 2, "div": 2, "neg": 2, "n2": 2, "n3": 3, "n4": 4, "n5": 4}
_ALGEBRAIC |= {"inv": 3, "pow": 3, "sqrt": 4}
_COMMON_FUNCTION, _OTHER_FUNCTION = 5.0, 9.0
_COMMON = ("exp", "log", "sin", "cos")
_NESTING = 6.0  # laws seldom have one such function inside another, or a fraction in a fraction


class _Subtree(NamedTuple):
    price: float
    root: int
    has_function: bool  # that is not algebraic
    has_quotient: bool
    has_scale: bool  # a number in each summand, which can cancel its units


@lru_cache(maxsize=2**12)
def term_price(term: tuple[Token, ...]) -> float:
    """With its coefficient."""
    return FITTED_PRICE + Program(term).fold(_visit).price


def _visit(token: Token, below: list[_Subtree]) -> _Subtree:
    price, has_function, has_quotient = _leaf_price(token), False, False
    for each in below:
        price += each.price
        has_function, has_quotient = (
            has_function | each.has_function,
            has_quotient | each.has_quotient,
        )
    scales = [each.has_scale for each in below]
    is_scale = token.op == Op.CONST or (token.op == Op.NUMBER and token.value != 1)
    has_scale = is_scale or (all if token.op in ADDITIVE else any)(scales)
    if token.name in _ALGEBRAIC and below:
        # An argument needs a factor to be free of units, so only the number is charged for.
        is_scaling = token.op == Op.MUL and below[0].root in (Op.CONST, Op.NUMBER)
        divides = token.name in ("div", "inv")
        price += _ALGEBRAIC[token.name] * (not is_scaling) + _NESTING * (divides and has_quotient)
        has_quotient |= divides
    elif token.operator:
        price += _COMMON_FUNCTION if token.name in _COMMON else _OTHER_FUNCTION
        price, has_function = price + _NESTING * has_function, True
        # An argument with no scale has one that happens to be 1, in the user's units.
        price, has_scale = price + _SIMPLE_NUMBER * (not has_scale), True
    return _Subtree(price, token.op, has_function, has_quotient, has_scale)


def _leaf_price(token: Token) -> float:
    """A derivative is priced here too, as it only makes another symbol."""
    if token.op == Op.NUMBER:
        return _SIMPLE_NUMBER * (token.value != 1)
    return _LEAVES.get(token.op, 0) + token.order
