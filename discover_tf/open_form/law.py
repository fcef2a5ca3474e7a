"""A right side in the making: terms with unknown numbers in them, and unknown functions."""

from collections.abc import Sequence
from typing import NamedTuple

from ..equation.template import HOLE, Tokens
from ..functions import OPERATORS, Op, Token, number_token
from ..functions.curve import Basis
from ..program import Program
from .price import FITTED_PRICE, term_price

ONE = (number_token(1),)


def unknown_number(index: int) -> Token:
    return Token("const", Op.CONST, index=index)


def call(name: str, *operands: Tokens) -> Tokens:
    return (OPERATORS[name], *(token for each in operands for token in each))


def total(terms: Sequence[Tokens]) -> Tokens:
    return call("add", terms[0], total(terms[1:])) if terms[1:] else terms[0]


def times(a: Tokens, b: Tokens) -> Tokens:
    return b if a == ONE else a if b == ONE else call("mul", a, b)


class Argument(NamedTuple):
    tokens: Tokens
    basis: Basis
    name: str = ""  # if it is a single symbol

    def element(self, k: int) -> Tokens:
        """Its k-th Chebyshev polynomial."""
        tokens: list[Token] = []
        for name in self.basis.element(k, [HOLE.name]):
            is_hole = name == HOLE.name
            tokens += self.tokens if is_hole else [OPERATORS.get(name) or number_token(float(name))]
        return tuple(tokens) if k else ONE


class Slot(NamedTuple):
    """A term with an unknown function in it, such as f(u) u_x or (f(x) u_x)_x."""

    frame: Tokens  # with a HOLE for each use of the function
    arguments: tuple[Argument, ...]
    names: tuple[str, ...] = ()  # preferred, for the function as a curve

    def around(self, function: Tokens) -> Tokens:
        def visit(token: Token, below: list[Tokens]) -> Tokens:
            if token.op == Op.MUL:
                return times(*below)
            return function if token == HOLE else (token, *(t for each in below for t in each))

        return Program(self.frame).fold(visit)

    @property
    def example(self) -> Tokens:
        """With a function that is nothing special."""
        return self.around(call("exp", self.arguments[0].tokens))


class Series(NamedTuple):
    """A slot whose function is a sum of Chebyshev polynomials below some degree."""

    slot: Slot
    degrees: int


class Law(NamedTuple):
    """Each term has a coefficient of its own, which is found by least squares."""

    terms: tuple[Tokens, ...]  # `unknown_number(k)` stands for `numbers[k]`
    numbers: tuple[float, ...] = ()
    series: tuple[Series, ...] = ()

    @property
    def price(self) -> float:
        """Of the terms. A number that occurs twice is paid for once."""
        uses = sum(token.op == Op.CONST for term in self.terms for token in term)
        return sum(map(term_price, self.terms)) - FITTED_PRICE * (uses - len(self.numbers))


def with_numbers(term: Tokens, numbers: Sequence[float]) -> Tokens:
    return tuple(number_token(numbers[t.index]) if t.op == Op.CONST else t for t in term)


def holds_numbers(term: Tokens) -> bool:
    return any(token.op == Op.CONST for token in term)
