"""The length of a term's description: -2 ln of its prior probability, as is a chi-square."""

from functools import lru_cache

from ..functions import Op, Token
from ..program import Program

FITTED_PRICE = 12.0  # a number that the data gives to two or three digits
LEAST_FORMULA_PRICE = FITTED_PRICE + 3  # of u^c, beyond that of u
MARGIN = 10.0  # a difference that is hard to put down to chance

_SIMPLE_NUMBER = 6.0
_FIELD, _COORDINATE = 1.0, 3.0
_ALGEBRAIC = {"add": 2, "sub": 2, "mul": 2, "div": 2, "neg": 2, "n2": 2, "n3": 3, "n4": 4, "n5": 4}
_ALGEBRAIC |= {"inv": 3, "pow": 3, "sqrt": 4}
_COMMON_FUNCTION, _OTHER_FUNCTION = 5.0, 9.0
_COMMON = ("exp", "log", "sin", "cos")
_NESTING = 6.0  # laws seldom have one such function inside another


@lru_cache(maxsize=2**12)
def term_price(term: tuple[Token, ...]) -> float:
    """With its coefficient."""
    return FITTED_PRICE + Program(term).fold(_visit)[0]


def _visit(token: Token, below: list[tuple[float, bool, int]]) -> tuple[float, bool, int]:
    """A subtree's price, whether it holds a function that is not algebraic, and its root."""
    price, holds_function = sum(each[0] for each in below), any(each[1] for each in below)
    if token.op == Op.CONST:
        price = FITTED_PRICE
    elif token.op == Op.NUMBER:
        price = _SIMPLE_NUMBER * (token.value != 1)
    elif not below:
        price = _COORDINATE if token.op == Op.COORDINATE else _FIELD
    elif token.order:
        price += 1 + token.order
    elif token.name in _ALGEBRAIC:
        # An argument needs a factor to be free of units, so only the number is charged for.
        is_scaling = token.op == Op.MUL and below[0][2] in (Op.CONST, Op.NUMBER)
        price += _ALGEBRAIC[token.name] * (not is_scaling)
    else:
        price += _COMMON_FUNCTION if token.name in _COMMON else _OTHER_FUNCTION
        price, holds_function = price + _NESTING * holds_function, True
    return price, holds_function, token.op
