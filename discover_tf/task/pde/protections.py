"""Marking the protected operators that act on the data, so that an equation shows them."""

from functools import cache

import numpy as np

from ...equation import Equation
from ...functions import PROTECTED, Token
from ...library import Variables
from ...program import Program
from .terms import TermSpace

_OPERANDS = Variables(("a", "b"))


@cache
def _forms(token: Token) -> list[Equation]:
    """The plain operator and the protected one, as formulas of a and b."""
    names = token.name.removeprefix("protected_"), PROTECTED[token.op].name
    programs = (Program.of(_OPERANDS, [name, *"ab"[: token.arity]]) for name in names)
    return [Equation("", ((1.0, program),), _OPERANDS) for program in programs]


def with_visible_protections(term: Program, space: TermSpace) -> Program:
    def acts(token: Token, operands: list[Program]) -> bool:
        for run in range(len(space.runs)):
            values = space.values(operands, run)
            named = dict(zip("ab", values[:, ~np.isnan(values).any(axis=0)], strict=False))
            plain, protected = (form.evaluate(named) for form in _forms(token))
            if not np.allclose(plain, protected, rtol=1e-12, atol=0):
                return True
        return False

    def rebuild(token: Token, children: list[Program]) -> Program:
        if token.op in PROTECTED and acts(token, children):
            token = PROTECTED[token.op]
        return Program((token, *(each for child in children for each in child.tokens)))

    return term.fold(rebuild)
