"""Reading what a user typed, such as "u*u_x" or "0.1*u_xx - sin(x)". Nothing is evaluated."""

import re
from functools import partial
from itertools import chain

from ..errors import DiscoverError, unknown
from ..functions import Op, Token, derivative_name
from ..functions.formula import fold
from ..library import Variables
from ..program import Program
from .monomial import Monomial, expand

_LONGEST_TERM, _LONGEST_SUM = 200, 1000
# Past these, SymPy may compute for hours.
_HIGHEST_POWER, _DEEPEST_CALL, _HIGHEST_ORDER = 40, 2, 4
_POWERS = {
    "0.5": ["sqrt"],
    "1.0": [],
    **{f"{n}.0": [f"n{n}"] for n in range(2, 6)},
    "6.0": ["n2", "n3"],
}
_GAP = re.compile(r"(?<=[\w)])\s+(?=[\w(])")  # equations print products with a space


def read_term(text: str, variables: Variables) -> Monomial:
    program = _program(text, variables, _LONGEST_TERM)
    if program is None:
        raise DiscoverError(
            f"cannot read the term {text[:_LONGEST_TERM]!r}; "
            "write it like u*u_x, u^3, u_x/x or sin(x)"
        )
    monomial, *others = expand(program, variables)[-1]
    if others:
        raise DiscoverError(f"{text!r} is a sum; list its terms one by one")
    return monomial


def read_sum(text: str, variables: Variables) -> Program:
    """The right side of an equation, with its coefficients."""
    program = _program(text, variables, _LONGEST_SUM)
    if program is None:
        raise DiscoverError(
            f"cannot read {text.strip()[:_LONGEST_TERM]!r}; write it like 0.1*u_xx - u*u_x + u^3, "
            f"in at most {_LONGEST_SUM} characters"
        )
    power, depth = program.fold(_nesting)
    if power > _HIGHEST_POWER or depth > _DEEPEST_CALL:
        raise DiscoverError(
            f"powers of powers may reach {_HIGHEST_POWER}, and functions nest {_DEEPEST_CALL} deep"
        )
    if program.fold(_derivative_order) > _HIGHEST_ORDER:
        raise DiscoverError(f"derivatives of an expression may reach order {_HIGHEST_ORDER}")
    return program


def _program(text: str, variables: Variables, longest: int) -> Program | None:
    if len(text) > longest:
        return None

    def leaf(value: str | float) -> list[str]:
        return _symbol(value, variables) if isinstance(value, str) else [repr(float(value))]

    try:
        names = fold(
            _GAP.sub("*", text.strip()).replace("^", "**"), leaf, partial(_call, variables)
        )
        return Program.of(variables, names)
    except (SyntaxError, OverflowError, RecursionError):
        return None


def _call(variables: Variables, name: str, children: list[list[str]]) -> list[str]:
    known = {n: t for n, t in variables.known_tokens.items() if t.operator and not t.protected}
    derivatives = (t for t in variables.known_tokens.values() if t.op == Op.DERIVATIVE)
    known |= {t.name: t for t in derivatives if t.arity == 1}  # as in diff_x(exp(u)*u_x)
    name = "abs" if name == "Abs" else name  # as it prints
    if name not in known:
        raise unknown("function", name, (n for n, token in known.items() if token.is_function))
    if known[name].arity != len(children):
        raise SyntaxError
    if name == "pow":
        base, (*sign, exponent) = children
        if sign in ([], ["neg"]) and exponent in _POWERS:
            return [*["inv"] * len(sign), *_POWERS[exponent], *base]
    return [name, *chain(*children)]


def _nesting(token: Token, children: list[tuple[int, int]]) -> tuple[int, int]:
    """The highest power of a leaf, and the depth of calls."""
    powers, depths = zip((1, 0), *children, strict=True)
    row = token.operator
    is_call = bool(row and token.op > Op.DIV and not (row.power or row.degree))
    return max(powers) * max(token.power, 1), max(depths) + is_call


def _derivative_order(token: Token, children: list[int]) -> int:
    """How often the chain rule is applied; -1 for a symbol or its derivative, which need none."""
    if token.op == Op.DERIVATIVE:
        return children[0] + token.order * (children[0] >= 0)
    return max(0, *children) if children else -1


def _symbol(name: str, variables: Variables) -> list[str]:
    if name in (*variables.fields, *variables.axes):
        return [name]
    field, _, suffix = name.rpartition("_")
    steps = re.findall("|".join(map(re.escape, sorted(variables.axes, key=len)[::-1])), suffix)
    if field not in variables.fields or not steps or "".join(steps) != suffix:
        derivatives = [
            f"{f}_{a * n}" for f in variables.fields for a in variables.axes for n in (1, 2)
        ]
        raise unknown("symbol", name, [*variables.fields, *variables.axes, *derivatives])
    return [*(derivative_name(1, axis) for axis in steps), field]
