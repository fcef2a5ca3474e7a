"""The vocabulary of a search: which tokens a data set offers, and their integer codes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .errors import DiscoverError, unknown
from .functions import (
    DERIVATIVE_ORDERS,
    MAX_DERIVATIVE_ORDER,
    OPERATORS,
    Op,
    Operator,
    Token,
    curve_token,
    custom_token,
    derivative_name,
)
from .functions.curve import Curve

_SPACE_AXIS = re.compile(r"[xyzr]\d?|theta|phi|lat(itude)?|lon(gitude)?", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Derivative(NamedTuple):
    field: str
    orders: tuple[int, ...]  # along each axis; all 0 for the field itself


@dataclass(frozen=True)
class Variables:
    """The names in a data set. Time is the last axis; a table has fields and no axes."""

    fields: tuple[str, ...]
    axes: tuple[str, ...] = ()
    operators: tuple[Operator, ...] = ()  # of the user's
    curves: tuple[Curve, ...] = ()  # of one equation
    # Those of `fields` that are one number in each run. Only a search needs to know which.
    parameters: tuple[str, ...] = field(default=(), compare=False)

    def stored(self) -> dict[str, Any]:
        """An operator is kept as its form, which is all that an equation needs."""
        forms = {row.name: row.form for row in self.operators}
        return {"fields": self.fields, "axes": self.axes} | ({"operators": forms} if forms else {})

    def with_forms(self, forms: Mapping[str, str]) -> "Variables":
        return replace(self, operators=tuple(Operator(*each) for each in forms.items()))

    @property
    def space(self) -> tuple[str, ...]:
        return self.axes[:-1]

    def is_parameter(self, field_index: int) -> bool:
        return self.fields[field_index] in self.parameters

    def is_steady(self, left_order: int) -> bool:
        """Whether no axis is time, by their names. A law of first order evolves along any axis."""
        return left_order > 1 and all(map(_SPACE_AXIS.fullmatch, self.axes))

    def slope_axes(self, left_order: int) -> range:
        """Those along which a law may hold any function of a field's slope: the space axes, and
        the last one too in a steady law or an ODE of second order."""
        has_last = self.is_steady(left_order) or (left_order > 1 and not self.space)
        return range(len(self.space) + has_last)

    @cached_property
    def known_tokens(self) -> dict[str, Token]:
        """Every token that means something on these variables, numbers aside."""
        tokens = [token for token in OPERATORS.values() if self.axes or not token.order]
        tokens += map(custom_token, self.operators)
        tokens += [
            Token(derivative_name(order, axis), Op.DERIVATIVE, 1, index, order)
            for index, axis in enumerate(self.axes)
            for order in DERIVATIVE_ORDERS
        ]
        if self.axes:  # the original's numbered names; the data's own names win a clash
            tokens += [Token(f"x{i + 1}", Op.COORDINATE, index=i) for i in range(len(self.space))]
            tokens += [Token(f"u{i + 1}", Op.FIELD, index=i) for i in range(len(self.fields))]
        tokens += map(curve_token, self.curves)
        tokens += [Token(name, Op.COORDINATE, index=i) for i, name in enumerate(self.axes)]
        tokens += [Token(name, Op.FIELD, index=i) for i, name in enumerate(self.fields)]
        return {token.name: token for token in tokens}

    def derivative_tokens(self, orders: Sequence[int]) -> list[str]:
        """The unary tokens, outermost first, of a derivative with these orders along the axes."""
        return [
            derivative_name(min(order - done, MAX_DERIVATIVE_ORDER), axis)
            for axis, order in zip(self.axes, orders, strict=False)
            for done in range(0, order, MAX_DERIVATIVE_ORDER)
        ]

    def token(self, name: str) -> Token:
        if isinstance(name, str):
            if name in self.known_tokens:
                return self.known_tokens[name]
            if _NUMBER.fullmatch(name):
                return Token(name, Op.NUMBER, value=float(name))
        raise unknown("token", name, self.known_tokens)


def refuse_reserved(names: Iterable[str]) -> None:
    """A variable named like an operator or a number would make programs ambiguous.

    One may hide a later row of the table, such as `pow`, which nothing uses unless it is asked for.
    """
    for name in names:
        if (name in OPERATORS and OPERATORS[name].op <= Op.CONST) or _NUMBER.fullmatch(name):
            raise DiscoverError(f"{name!r} reads as an operator or a number; rename that variable")


@dataclass(frozen=True)
class Library:
    """An ordered set of tokens. A token's code is its position; `len(library)` means "none"."""

    variables: Variables
    tokens: tuple[Token, ...]

    @classmethod
    def of(cls, variables: Variables, names: Iterable[str]) -> "Library":
        return cls(variables, tuple(variables.token(name) for name in dict.fromkeys(names)))

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(token.name for token in self.tokens)

    @cached_property
    def arities(self) -> NDArray[np.int64]:
        return np.array([token.arity for token in self.tokens], np.int64)

    @cached_property
    def n_operators(self) -> int:
        return int(np.count_nonzero(self.arities))

    @cached_property
    def parent_codes(self) -> NDArray[np.int64]:
        """Each code's number among the operators; leaves and "none" get `n_operators`."""
        is_operator = np.append(self.arities > 0, False)
        return np.where(is_operator, np.cumsum(is_operator) - 1, self.n_operators)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    def encode(self, names: Iterable[str]) -> list[int]:
        try:
            return [self._codes[name] for name in names]
        except KeyError as error:
            raise unknown("library token", error.args[0], self.names) from None

    def having(self, *ops: int) -> NDArray[np.bool_]:
        """Which tokens compute one of `ops`."""
        return np.array([token.op in ops for token in self.tokens])

    def named(self, names: Sequence[str]) -> NDArray[np.bool_]:
        """Which tokens are among `names`. Each must be a known token, in the library or not."""
        wanted = {self.variables.token(name).name for name in names}
        return np.array([name in wanted for name in self.names])
