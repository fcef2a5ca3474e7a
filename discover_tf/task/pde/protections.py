"""Marking the protected operators that act on the data, so that an equation shows them."""

import numpy as np

from ...functions import PROTECTED, PROTECTIONS, Op, Token
from ...program import Program
from .terms import TermSpace


def with_visible_protections(term: Program, space: TermSpace) -> Program:
    def acts(op: Op, operand: Program) -> bool:
        protection = PROTECTIONS[op]
        for run in range(len(space.runs)):
            values = space.values([operand], run)
            values = values[~np.isnan(values)]
            is_folded = protection.takes_magnitude and (values < 0).any()
            if is_folded or not protection.is_safe(values).all():
                return True
        return False

    def rebuild(token: Token, children: list[Program]) -> Program:
        if token.op in PROTECTIONS and acts(token.op, children[-1]):
            token = PROTECTED[token.op]
        return Program((token, *(each for child in children for each in child.tokens)))

    return term.fold(rebuild)
