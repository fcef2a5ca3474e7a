"""The language in which the controller writes a function of one or two arguments."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..config import DiscoverConfig, Relation
from ..const import token_rows
from ..functions import OPERATORS, Operator, Token
from ..library import Library, Variables
from ..program import Program
from ..runtime.arrays import Ints
from .law import Tokens, call
from .price import term_price

Codes = tuple[int, ...]

_CONST = (OPERATORS["const"],)
# A fitted number comes with its operator, so that no draw is spent on arithmetic among numbers.
_WITH_NUMBER: dict[str, Callable[..., Tokens]] = {
    "shift": lambda a: call("add", a, _CONST),
    "scale": lambda a: call("mul", _CONST, a),
    "mix": lambda a, b: call("add", a, call("mul", _CONST, b)),
    "power": lambda a: call("pow", a, _CONST),
}
_WAVES, _POWERS = ("sin", "cos"), ("power", "n2", "n3", "inv", "sqrt")
_FUNCTIONS = ("exp", "log", "sinh", "cosh", "tanh", "atan", "abs", *_WAVES)
_MOST_TOKENS, _MOST_NUMBERS = 14, 4
# The search has tens of iterations, where one for whole terms has hundreds.
_LEARNING_RATE_FACTOR = 8.0

VARIABLES = Variables(
    ("z", "w"),
    operators=tuple(Operator(name, "a + b" if name == "mix" else "a") for name in _WITH_NUMBER),
)
LIBRARY = Library.of(
    VARIABLES, [*VARIABLES.fields, "add", "mul", "div", "neg", *_WITH_NUMBER, *_POWERS, *_FUNCTIONS]
)
_ROOTS = ("add", "mul", "div", *_POWERS, *_FUNCTIONS)  # the fit supplies a factor and an offset

# Each bans a longer spelling of what can be written anyway.
_RELATIONS = (
    Relation(("scale", "neg"), ("scale", "mul", "div", "n2", "n3", "inv", "abs"), "child"),
    Relation(("scale",), ("neg", "power", "sqrt", "log"), "child"),
    Relation(("scale", "neg"), ("mix",), "rchild"),
    Relation(("shift",), ("shift", "add", "mix", "exp", "neg"), "child"),
    Relation(("neg",), ("neg", "sinh", "cosh", "tanh", "atan", *_WAVES), "child"),
    Relation((*_POWERS, "exp"), ("log",), "child"),
    Relation(("power", "inv", "sqrt", "exp"), _POWERS, "child"),
    Relation(("inv",), ("mul", "div"), "child"),
    Relation(("abs", "n2", "sqrt", "exp"), ("abs",), "child"),
)


def search_config(config: DiscoverConfig, seed: int) -> DiscoverConfig:
    """The controller's settings. Only the learning rate follows the user's, so that one compiled
    program serves every fit."""
    return DiscoverConfig(
        seed=seed,
        device="cpu",
        learning_rate=_LEARNING_RATE_FACTOR * config.learning_rate,
        batch_size=500,
        epsilon=0.05,
        entropy_weight=0.01,
        entropy_gamma=0.85,
        num_units=32,
        initializer="zeros",
        hall_of_fame=1,
        stability_queue_capacity=1,
        max_length=_MOST_TOKENS,
        repeat_tokens=list(_WITH_NUMBER),
        repeat_max=_MOST_NUMBERS,
        relational_priors=_RELATIONS,
        token_bias_tokens=(*VARIABLES.fields, *_WITH_NUMBER),
        token_bias_weight=1.0,
        diagnostic_scaffold=True,
        diagnostic_scaffold_root_tokens=_ROOTS,
    )


class Formula(NamedTuple):
    tokens: Tokens  # in the kernels' operators, with a `const` for each number
    rows: Ints  # as the kernel takes them
    price: float  # of its summands as terms
    n_summands: int
    leaves: tuple[int, int]  # how often it holds each argument


@lru_cache(maxsize=2**14)
def formula(codes: Codes) -> Formula | None:
    """None unless it is a whole tree."""
    program = Program.decode(LIBRARY, codes)
    if not program.is_complete:
        return None

    def visit(token: Token, operands: list[Tokens]) -> Tokens:
        write = _WITH_NUMBER.get(token.name)
        return write(*operands) if write else (token, *chain(*operands))

    return formula_of(program.fold(visit))


def formula_of(tokens: Tokens) -> Formula:
    summands = [term.tokens for _, term in Program(tokens).signed_terms()]
    leaves = tokens.count(LIBRARY.tokens[0]), tokens.count(LIBRARY.tokens[1])
    return Formula(
        tokens, token_rows(tokens)[0], sum(map(term_price, summands)), len(summands), leaves
    )


def shortest() -> list[Codes]:
    """Those of two operators. A few batches could miss one, and let a longer formula stand."""
    unary = np.flatnonzero(LIBRARY.arities == 1).tolist()
    roots = [code for code in unary if LIBRARY.names[code] in _ROOTS]
    operands = [(0,), *((code, 0) for code in unary)]
    mul, div = LIBRARY.encode(["mul", "div"])
    return [
        *((root, *each) for root in roots for each in operands),
        *((root, 0, *each) for root in (mul, div) for each in operands),
        *((div, *each, 0) for each in operands),
    ]


def product(f: Formula, g: Formula) -> Formula:
    """f(z) g(w)"""
    z, w = LIBRARY.tokens[:2]
    return formula_of(
        call("mul", f.tokens, tuple(w if token == z else token for token in g.tokens))
    )


def simpler(codes: Codes) -> Iterator[Codes]:
    """With an operator replaced by one of its operands, or g (g + c) by (g + c)^2."""
    program = Program.decode(LIBRARY, codes)

    def end(start: int) -> int:
        return start + len(program.subtree(start).tokens)

    for at, token in enumerate(program.tokens):
        before, after, start = codes[:at], codes[end(at) :], at + 1
        for _ in range(token.arity):
            yield before + codes[start : end(start)] + after
            start = end(start)
        if token.name == "mul":
            first, second = sorted(
                [codes[at + 1 : end(at + 1)], codes[end(at + 1) : end(at)]], key=len
            )
            if second == (*LIBRARY.encode(["shift"]), *first):
                yield (*before, *LIBRARY.encode(["n2"]), *second, *after)
