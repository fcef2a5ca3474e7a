"""Why a program is invalid, in words."""

from collections.abc import Callable, Sequence

import numpy as np

from ..config import DiscoverConfig
from ..execute.forest import Fault
from ..functions import Op
from ..program import Program

AreFinite = Callable[[Sequence[Program]], np.ndarray]

_FIXED_REASONS = {
    Fault.NONE: None,
    Fault.NO_COLUMN: "the formula holds no column",
    Fault.CONST_IN_DERIVATIVE: "a const below a derivative cannot be fitted",
    Fault.INCOMPLETE: "the tokens are not exactly one complete tree in pre-order",
    Fault.AXIS_EXPECTED: "the second child of a binary derivative must be a coordinate",
    Fault.TIME_DERIVATIVE: "only a bare field has a time derivative, below the left side's order",
    Fault.LEFT_SIDE: (
        "a time derivative must be below the left side's order, or directly under one in space"
    ),
    Fault.UNBALANCED_AXES: "the space coordinates do not occur equally often (balance_axes)",
    Fault.SMALL_COEFFICIENT: "a coefficient is below 5e-5 in magnitude (magnitude_filter)",
    Fault.LARGE_COEFFICIENT: "a coefficient is above 1e4 in magnitude (magnitude_filter)",
}


def describe(
    fault: Fault, terms: Sequence[Program], config: DiscoverConfig, are_finite: AreFinite
) -> str | None:
    if fault == Fault.NO_FIELD:
        term = next(t for t in terms if all(token.op != Op.FIELD for token in t.tokens))
        return f"the term {term} holds no field (require_field)"
    if fault == Fault.TERM_TOO_LONG:
        longest = max(len(term.tokens) for term in terms)
        return f"a term has {longest} tokens, and max_term_length is {config.max_term_length}"
    if fault == Fault.NOT_FINITE:
        parts = [term.subtree(start) for term in terms for start in range(len(term.tokens))]
        broken = [parts[at] for at in np.flatnonzero(~are_finite(parts))]
        culprit = min(broken or terms, key=lambda part: len(part.tokens))
        usual = "overflows or underflows" if config.guards == "strict" else "overflows"
        row = culprit.tokens[0].operator
        return f"{culprit} {(row and row.undefined) or usual} somewhere in the data"
    return _FIXED_REASONS[fault]
