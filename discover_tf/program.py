"""Programs: expression trees in pre-order, singly for people and in batches for kernels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .functions import ADDITIVE, OPERATORS, Op, Token, number_token
from .functions.curve import Curve
from .library import Library, Variables

MAX_PROGRAM_LENGTH = 1024


class Batch(NamedTuple):
    """Programs laid end to end: program i is `codes[offsets[i]:offsets[i + 1]]`."""

    codes: NDArray[np.int64]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, programs: Sequence[Sequence[int]]) -> "Batch":
        offsets = np.cumsum([0, *map(len, programs)], dtype=np.int64)
        return cls(np.fromiter(chain.from_iterable(programs), np.int64), offsets)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def followed_by(self, other: "Batch") -> "Batch":
        offsets = np.append(self.offsets, self.offsets[-1] + other.offsets[1:])
        return Batch(np.append(self.codes, other.codes), offsets)

    def row(self, index: int | np.integer) -> tuple[int, ...]:
        return tuple(self.codes[self.offsets[index] : self.offsets[index + 1]].tolist())


@dataclass(frozen=True)
class Program:
    """One complete tree. `str()` gives call syntax, such as `mul(u,diff_x(u))`."""

    tokens: tuple[Token, ...]

    @classmethod
    def decode(cls, library: Library, codes: Iterable[int]) -> "Program":
        return cls(tuple(library.tokens[code] for code in codes))

    @classmethod
    def of(cls, variables: Variables, names: Iterable[str]) -> "Program":
        return cls(tuple(map(variables.token, names)))

    @property
    def names(self) -> list[str]:
        return [token.name for token in self.tokens]

    @property
    def is_complete(self) -> bool:
        slots = list(accumulate((token.arity - 1 for token in self.tokens), initial=1))
        return slots[-1] == 0 and slots.count(0) == 1 and min(slots) == 0

    def fold[T](self, visit: Callable[[Token, list[T]], T]) -> T:
        """Reduce the tree from the leaves up; `visit` gets a token and its children's values."""
        stack: list[T] = []
        for token in reversed(self.tokens):
            stack.append(visit(token, [stack.pop() for _ in range(token.arity)]))
        return stack[0]

    def subtree(self, start: int) -> "Program":
        end, open_slots = start, 1
        while open_slots:
            open_slots += self.tokens[end].arity - 1
            end += 1
        return Program(self.tokens[start:end])

    def signed_terms(self) -> Iterator[tuple[int, "Program"]]:
        """The tree cut at its top-level `add` and `sub`: each term with its sign, left to right."""
        position, signs = 0, [1]
        while signs:
            sign, op = signs.pop(), self.tokens[position].op
            if op in ADDITIVE:
                signs += [-sign if op == Op.SUB else sign, sign]
                position += 1
            else:
                term = self.subtree(position)
                position += len(term.tokens)
                yield sign, term

    def with_constants(self, values: Iterable[float]) -> "Program":
        """Each `const` token replaced by the number at its position in `values`."""
        pairs = zip(self.tokens, values, strict=True)
        return Program(tuple(number_token(v) if t.op == Op.CONST else t for t, v in pairs))

    def with_curves_written_out(self) -> "Program":
        """Each curve as its series, which kernels can evaluate.

        That takes some 30 tokens a coefficient, so the outcome may exceed MAX_PROGRAM_LENGTH.
        """

        def visit(token: Token, children: list[tuple[Token, ...]]) -> tuple[Token, ...]:
            return _series(token.curve, *children) if token.curve else (token, *chain(*children))

        return Program(self.fold(visit))

    def negated(self) -> "Program":
        return Program((OPERATORS["neg"], *self.tokens))

    def __str__(self) -> str:
        def call(token: Token, arguments: list[str]) -> str:
            return f"{token.name}({','.join(arguments)})" if arguments else token.name

        return self.fold(call)


def _series(curve: Curve, argument: tuple[Token, ...]) -> tuple[Token, ...]:
    constant, *others = (repr(float(each)) for each in curve.coefficients)
    names, clipped = ["add"] * len(others) + [constant], curve.basis.clipped(["z"])
    for k, coefficient in enumerate(others, 1):
        names += ["mul", coefficient, *curve.basis.element(k, clipped)]
    # On no variables, since the data's names may hide operators such as `asin`.
    token = Variables(()).token
    return tuple(chain.from_iterable(argument if n == "z" else [token(n)] for n in names))
