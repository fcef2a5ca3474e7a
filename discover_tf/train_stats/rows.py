"""A scored program as the original writes it."""

from dataclasses import dataclass
from typing import Any

from ..functions import Op, Token, number_token
from ..program import Program
from ..result.records import Entry

_SMALLEST_FIXED = 5e-5  # four decimals would show a smaller coefficient as 0
_CONSTANT = Program((number_token(1),))


@dataclass(frozen=True, repr=False)
class Found:
    """Plain values, under the names that the original's `Program` has for them."""

    r_ridge: float
    w: list[float]
    terms: list[str]
    str_expression: str
    traversal: list[str]
    evaluate: dict[str, Any]

    @classmethod
    def of(cls, entry: Entry, threshold: float) -> "Found":
        parts = entry.equation.parts
        return cls(
            r_ridge=entry.reward,
            w=[weight for weight, _ in parts],
            terms=[_call_syntax(term) for _, term in parts],
            str_expression=" + ".join(_summand(*part) for part in parts) or "0",
            traversal=list(map(safe_name, entry.program.tokens)),
            evaluate={"nmse_test": entry.nmse, "success": entry.nmse < threshold},
        )

    def __repr__(self) -> str:
        return ",".join(self.traversal)


def safe_name(token: Token) -> str:
    """Any name but a plain word is numbered, or a spreadsheet could run it as a formula."""
    if token.op == Op.NUMBER or token.name.isidentifier():
        return token.name
    if token.op == Op.DERIVATIVE:
        return f"{token.name.partition('_')[0]}_x{token.index + 1}"
    return f"{'u' if token.op == Op.FIELD else 'x'}{token.index + 1}"


def _summand(weight: float, term: Program) -> str:
    number = f"{weight:.4f}" if abs(weight) >= _SMALLEST_FIXED else f"{weight:.4e}"
    return number if term == _CONSTANT else f"{number} * {_call_syntax(term)}"


def _call_syntax(term: Program) -> str:
    return str(Program(tuple(Token(safe_name(t), t.op, t.arity) for t in term.tokens)))
