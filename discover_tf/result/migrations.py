"""From the results that earlier releases saved to today's format."""

import math
import re
from collections.abc import Callable
from typing import Any

from ..equation import Equation
from ..equation.tidy import simplified

Saved = dict[str, Any]

_INVERSE = re.compile(r"^(.+)\^\(-(\d+)\)$")  # as in u^(-2)


def migrated(saved: Saved, version: int, answer_of: Callable[[Saved], Equation]) -> Saved:
    if version < 2:
        saved = saved | {"provenance": {}, "noise": {}, "selection_rates": {}, "notes": []}
    if version < 3:
        saved = _with_named_terms(saved, answer_of(saved))
    if version < 4:
        saved = saved | {"inner_numbers": []}
    return saved | {"others": [migrated(each, version, answer_of) for each in saved["others"]]}


def _with_named_terms(saved: Saved, equation: Equation) -> Saved:
    """Versions 1 and 2 give a term's figures by its position before it was simplified."""
    earlier = equation.unsimplified_terms
    rates = {_INVERSE.sub(r"1/\1^\2", text): n for text, n in saved["selection_rates"].items()}
    errors = saved["uncertainties"] or [None] * len(earlier)
    sizes = saved["preview"]["contributions"]
    if not len(earlier) == len(errors) == len(sizes):
        raise ValueError("its uncertainties or contributions are not one for each term")
    rows: dict[Any, Saved] = {
        term: {"term": str(term), "coefficient": weight, "uncertainty": None}
        for term, weight in equation.terms.items()
    }
    for (before, weight), error, size in zip(earlier.items(), errors, sizes, strict=True):
        factor, term = simplified(before)
        if row := rows.get(term):
            row["contribution"] = size * abs(row["coefficient"] / (weight * factor))
            if error is not None:
                row["uncertainty"] = math.hypot(row["uncertainty"] or 0, error * factor)
        old_text, text = map(equation.term_text, (before, term))
        if old_text != text and old_text in rates:
            rates[text] = min(rates.pop(old_text) + rates.get(text, 0), 1)
    preview = saved["preview"] | {"windows": {}}
    return saved | {"terms": list(rows.values()), "selection_rates": rates, "preview": preview}
