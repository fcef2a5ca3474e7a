"""Reading terms with unknowns, such as "a*u_xx + u/(b + u)" or "f(u)". Nothing is evaluated."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from sympy.core.alphabets import greeks

from ..errors import DiscoverError
from ..functions import ADDITIVE, CUSTOM, OPERATORS, Op, Operator, Token, number_token
from ..library import Variables
from ..program import Program
from .term_text import read_sum

Tokens = tuple[Token, ...]

HOLE = Token("hole", Op.FIELD)  # where a frame takes its function
MOST_NUMBERS, MOST_FUNCTIONS, _MOST_NAMES = 8, 3, 20  # inner ones; and with the coefficients
# Longer names are more likely to be slips, as in `ux` or `sni(u)`.
_NAME = re.compile(rf"(?<![\w.])((?:{'|'.join(greeks)}|[A-Za-z])\d*)\b(\()?")
_HOW = (
    "Write the right side like a*u_xx + u/(b + u) + diff_x(f(u)*u_x), and name each unknown by a "
    "letter, with digits if need be"
)


class UnknownFunction(NamedTuple):
    name: str
    frame: Tokens  # the terms that hold it, with a HOLE for each use
    arguments: tuple[Tokens, ...]


class Stated(NamedTuple):
    """Each term gets a coefficient of its own. In them, the k-th `const` is `numbers[k]`."""

    terms: tuple[Tokens, ...]
    numbers: tuple[str, ...]
    functions: tuple[UnknownFunction, ...]


def has_unknowns(term: str, variables: Variables) -> bool:
    """Inside it. A lone factor, as in `v*u_x`, is more likely a field that the data lacks."""
    if not any(_unknowns(term, variables)):
        return False
    stated = _read(term, variables)
    return bool(stated.numbers or stated.functions)


def read_stated(
    template: str | None, required: Sequence[str], variables: Variables
) -> Stated | None:
    """The template, or else those of the required terms that have unknowns."""
    if template is not None:
        return _read(template, variables)
    terms = [f"({term})" for term in required if has_unknowns(term, variables)]
    return _read(" + ".join(terms), variables) if terms else None


def _unknowns(text: str, variables: Variables) -> tuple[list[str], list[str]]:
    found = [each for each in _NAME.findall(text) if each[0] not in (*variables.known_tokens, "pi")]
    numbers, functions = ([*dict.fromkeys(n for n, c in found if c == kind)] for kind in ("", "("))
    return numbers, functions


def _read(text: str, variables: Variables) -> Stated:
    numbers, functions = _unknowns(text, variables)
    if len(numbers) > _MOST_NAMES or len(functions) > MOST_FUNCTIONS:
        raise DiscoverError(
            f"at most {MOST_FUNCTIONS} unknown functions and {_MOST_NAMES} numbers can be fitted"
        )
    if both := set(numbers) & set(functions):
        raise DiscoverError(f"{both.pop()} is both a number and a function; rename one")
    # To the reader of sums, an unknown number is one more field, and a function an operator.
    rows = [
        Operator(name, "a + b" if _has_two_arguments(name, text) else "a") for name in functions
    ]
    wider = replace(
        variables, fields=(*variables.fields, *numbers), operators=(*variables.operators, *rows)
    )
    groups: dict[object, list[Tokens]] = defaultdict(list)
    for sign, term in _summands(_program(text, wider)):
        factors, rest = _without_factors(term, numbers)
        held = sorted({token.name for token in rest} & set(functions))
        groups[tuple(held or factors) or len(groups)].append(
            rest if sign > 0 else (OPERATORS["neg"], *rest)
        )
        if held and factors:
            raise DiscoverError(f"{held[0]} takes any factor already; leave out {factors[0]}")

    sums = {key: _total(terms) for key, terms in groups.items()}
    inner = list(dict.fromkeys(t.name for term in sums.values() for t in term if t.name in numbers))
    leading = [name for key in sums if isinstance(key, tuple) for name in key if name in numbers]
    for name in leading:
        if name in inner or leading.count(name) > 1:
            raise DiscoverError(
                f"{name} is a term's coefficient and occurs elsewhere too; give it one role"
            )
    if len(inner) > MOST_NUMBERS:
        raise DiscoverError(f"at most {MOST_NUMBERS} inner numbers can be fitted")
    consts = {name: Token("const", Op.CONST, index=at) for at, name in enumerate(inner)}
    terms, unknown = [], []
    for key, tokens in sums.items():
        tokens = tuple(consts.get(token.name, token) for token in tokens)
        if isinstance(key, tuple) and key[0] in functions:
            unknown.append(_function(key, tokens))
        else:
            terms.append(tokens)
    return Stated(tuple(terms), tuple(inner), tuple(unknown))


def _program(text: str, variables: Variables) -> Program:
    if "pi" not in variables.known_tokens:
        text = re.sub(r"\bpi\b", repr(math.pi), text)
    try:
        program = read_sum(text, variables)
    except DiscoverError as error:
        raise DiscoverError(f"{re.split('; (?:write|choose)', str(error))[0]}. {_HOW}") from None

    def visit(token: Token, below: list[Tokens]) -> Tokens:
        """u_xx by one stencil, which is closer and narrower than two in turn."""
        tokens = (token, *chain(*below))
        if token.order and all(each.order for each in tokens[:-1]) and tokens[-1].op == Op.FIELD:
            orders = [
                sum(t.order for t in tokens[:-1] if t.index == at)
                for at in range(len(variables.axes))
            ]
            return (*map(variables.token, variables.derivative_tokens(orders)), tokens[-1])
        return tokens

    return Program(program.fold(visit))


def _has_two_arguments(name: str, text: str) -> bool:
    depth = 0
    for character in re.split(rf"(?<![\w.]){name}\(", text)[1]:
        depth += (character == "(") - (character == ")")
        if depth < 0 or (depth == 0 and character == ","):
            break
    return depth == 0 and "," in text


def _summands(program: Program) -> Iterable[tuple[int, Program]]:
    for sign, term in program.signed_terms():
        if term.tokens[0].name == "neg":
            yield from ((-sign * inner, each) for inner, each in _summands(term.subtree(1)))
        else:
            yield sign, term


def _without_factors(term: Program, numbers: Sequence[str]) -> tuple[list[str], Tokens]:
    """The unknown numbers that only scale `term`, and the rest of it."""
    root = term.tokens[0]
    if root.name in numbers:
        return [root.name], (number_token(1),)
    if root.op == Op.NUMBER and root.value != 1:
        raise DiscoverError(
            f"every term's coefficient is fitted; write a name in place of {root.value:g}"
        )
    if root.op not in (Op.MUL, Op.DIV) and root.name != "neg":
        return [], term.tokens
    first = term.subtree(1)
    factors, kept = _without_factors(first, numbers)
    second = term.tokens[1 + len(first.tokens) :]
    if root.op == Op.MUL:
        more, second = _without_factors(Program(second), numbers)
        one = (number_token(1),)
        if one in (kept, second):
            return factors + more, second if kept == one else kept
        factors += more
    return factors, (root, *kept, *second)


def _total(terms: Sequence[Tokens]) -> Tokens:
    if len(terms) == 1:  # the coefficient takes the sign
        return terms[0][terms[0][0].name == "neg" :]
    return (*[OPERATORS["add"]] * (len(terms) - 1), *chain(*terms))


def _function(names: Sequence[str], tokens: Tokens) -> UnknownFunction:
    name, arguments = names[0], set()

    def visit(token: Token, below: list[Tokens]) -> Tokens:
        holds = [HOLE in each for each in below]
        if token.op == CUSTOM and token.name == name and not any(holds):
            arguments.add(tuple(below))
            return (HOLE,)
        is_linear = (
            token.order
            or token.name == "neg"
            or (token.op in ADDITIVE and all(holds))
            or (token.op == Op.MUL and not all(holds))
            or (token.op == Op.DIV and not holds[1])
        )
        if (any(holds) and not is_linear) or token.op == Op.CONST or token.name in names[1:]:
            raise DiscoverError(
                f"{name} may be multiplied by known factors and differentiated, and nothing else; "
                f"let {name} stand for the whole unknown part of its term"
            )
        return (token, *chain(*below))

    frame = Program(tokens).fold(visit)
    if len(arguments) > 1:
        raise DiscoverError(f"{name} has several arguments; use a name for each")
    return UnknownFunction(name, frame, arguments.pop())
