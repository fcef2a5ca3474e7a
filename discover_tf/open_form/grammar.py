"""The language in which the controller writes a function of one or two arguments."""

from collections.abc import Iterator, Sequence
from functools import cache

from ..config import DiscoverConfig, Relation
from ..functions import OPERATORS, Op, Operator, Token
from ..library import Library, Variables
from ..program import Program
from .law import Tokens, call

Codes = tuple[int, ...]

_CONST = (OPERATORS["const"],)
# A fitted number comes with its operator, so that no draw is spent on arithmetic among numbers.
_WITH_NUMBER = {
    "shift": lambda a: call("add", a, _CONST),
    "scale": lambda a: call("mul", _CONST, a),
    "power": lambda a: call("pow", a, _CONST),
}
_WAVES, _POWERS = ("sin", "cos"), ("power", "n2", "n3", "inv", "sqrt")
_FUNCTIONS = ("exp", "log", "tanh", "atan", "abs", *_WAVES)
_MOST_TOKENS, _MOST_NUMBERS = 14, 4
# The search has tens of iterations, where one for whole terms has hundreds.
_LEARNING_RATE_FACTOR = 8

VARIABLES = Variables(("z", "w"), operators=tuple(Operator(name, "a") for name in _WITH_NUMBER))
LIBRARY = Library.of(
    VARIABLES, [*VARIABLES.fields, "add", "mul", "div", "neg", *_WITH_NUMBER, *_POWERS, *_FUNCTIONS]
)
_ROOTS = ("add", "mul", "div", *_POWERS, *_FUNCTIONS)  # the fit supplies a factor and an offset

# Each bans a longer spelling of what can be written anyway.
_RELATIONS = (
    Relation(("scale", "neg"), ("scale", "mul", "div", "n2", "n3", "inv", "abs"), "child"),
    Relation(("scale",), ("neg", "power", "sqrt", "log"), "child"),
    Relation(("shift",), ("shift", "add", "exp", "neg"), "child"),
    Relation(("neg",), ("neg", "tanh", "atan", *_WAVES), "child"),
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
        soft_length_loc=None,
        repeat_tokens=list(_WITH_NUMBER),
        repeat_max=_MOST_NUMBERS,
        relational_priors=_RELATIONS,
        token_bias_tokens=(*VARIABLES.fields, *_WITH_NUMBER),
        token_bias_weight=1.0,
        diagnostic_scaffold=True,
        diagnostic_scaffold_root_tokens=_ROOTS,
    )


@cache
def _written(code: int) -> tuple[Tokens, Tokens]:
    """What stands before the operands of a token, and after them."""
    token = LIBRARY.tokens[code]
    if token.name not in _WITH_NUMBER:
        return (token,), ()
    tokens = _WITH_NUMBER[token.name]((token,))
    return tokens[: tokens.index(token)], tokens[tokens.index(token) + 1 :]


def written_out(codes: Sequence[int]) -> Tokens:
    """In the kernels' operators, with a `const` for each number."""
    stack: list[Tokens] = []
    for code in reversed(codes):
        tokens, after = _written(code)
        for _ in range(LIBRARY.tokens[code].arity):
            tokens += stack.pop()
        stack.append(tokens + after)
    return stack[0]


def simpler(codes: Codes) -> Iterator[Codes]:
    """With one operator replaced by one of its operands, or 1/(c + 1/g) as g/(g + c)."""
    program = Program.decode(LIBRARY, codes)

    def end(start: int) -> int:
        return start + len(program.subtree(start).tokens)

    for at, token in enumerate(program.tokens):
        before, after, start = codes[:at], codes[end(at) :], at + 1
        for _ in range(token.arity):
            yield before + codes[start : end(start)] + after
            start = end(start)
        if program.names[at : at + 3] == ["inv", "shift", "inv"]:
            (div, shift), inner = LIBRARY.encode(["div", "shift"]), codes[at + 3 : end(at)]
            yield (*before, div, *inner, shift, *inner, *after)
