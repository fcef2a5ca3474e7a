"""Dimensional analysis of terms. Only dimensions count: a pure number absorbs cm against m."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import Any, NamedTuple

from ...errors import DiscoverError
from ...functions import Op, Token
from ...functions.formula import fold
from ...library import Derivative, Variables
from ...program import Program

Dimension = frozenset[tuple[str, float]]  # base dimensions with their exponents
_PURE: Dimension = frozenset()
_LONGEST_UNIT = 100
_BARE_EXPONENT = re.compile(r"\b([^\W\d_]+)(-?\d+)\b")  # as in NetCDF's "m2 s-1"
_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*([eE][-+]?\d+)?")


class _Value(NamedTuple):
    """A subtree's possible dimensions; none if it is inconsistent."""

    dimensions: frozenset[Dimension]
    number: float | None = None  # of a literal, which may be an exponent


class Units:
    """A fitted number, in front of a term or inside it, is pure or has one of `of_numbers`."""

    def __init__(
        self, variables: Variables, units: Mapping[str, str], of_numbers: Iterable[str]
    ) -> None:
        self._variables, names = variables, (*variables.fields, *variables.axes)
        if missing := [name for name in names if name not in units]:
            raise DiscoverError(
                f"check_units needs the units of {', '.join(missing)}; give them to the data set, "
                "as in units={'x': 'm', 't': 's', 'u': '1'}"
            )
        self._of = {name: _dimension(units[name], name) for name in names}
        self._numbers = frozenset([_PURE, *(_dimension(u, "a coefficient") for u in of_numbers)])

    def allows(self, term: Program, left_side: Derivative) -> bool:
        """Whether some coefficient gives `term` the left side's dimension."""
        left = self._of[left_side.field]
        for axis, order in zip(self._variables.axes, left_side.orders, strict=True):
            left = _times(left, self._of[axis], -order)
        return left in _products(term.fold(self._visit).dimensions, self._numbers)

    def _visit(self, token: Token, operands: list[_Value]) -> _Value:
        variables = self._variables
        if token.op in (Op.FIELD, Op.COORDINATE):
            names = variables.fields if token.op == Op.FIELD else variables.axes
            return _Value(frozenset([self._of[names[token.index]]]))
        if token.op == Op.NUMBER:
            return _literal(1) if token.value == 1 else _Value(self._numbers, token.value)
        if token.op == Op.CONST:
            return _Value(self._numbers)
        if token.order:
            axes = variables.space if token.index < 0 else [variables.axes[token.index]]
            lengths = {self._of[axis] for axis in axes}
            if token.arity == 2:
                lengths = set(operands[1].dimensions)
            by_axis = [_products(operands[0].dimensions, [each], -token.order) for each in lengths]
            return _Value(frozenset.intersection(*by_axis))

        def leaf(name: str | float) -> _Value:
            if not isinstance(name, str):
                return _literal(name)
            return dict(zip("ab", operands, strict=False)).get(name, _Value(frozenset([_PURE])))

        assert token.operator
        return fold(token.operator.form, leaf, _call)


def _literal(number: float) -> _Value:
    return _Value(frozenset([_PURE]), number)


def _call(name: str, operands: Sequence[_Value]) -> _Value:
    """A function in an operator's form. Any but these takes and gives pure numbers."""
    first, last = operands[0], operands[-1]
    exponent = {"sqrt": 0.5, "pow": last.number, "power": last.number}.get(name)
    if exponent is not None:
        return _Value(_products([_PURE], first.dimensions, exponent))
    if name in ("mul", "div"):
        return _Value(_products(first.dimensions, last.dimensions, 1 if name == "mul" else -1))
    if name == "neg":
        return _Value(first.dimensions, first.number and -first.number)
    shared = frozenset.intersection(*(each.dimensions for each in operands))
    keeps_dimension = name in ("add", "sub", "abs", "Abs", "Max", "Min")
    return _Value(shared if keeps_dimension else shared & {_PURE})


def _products(
    a: Iterable[Dimension], b: Iterable[Dimension], exponent: float = 1
) -> frozenset[Dimension]:
    return frozenset(_times(*pair, exponent) for pair in product(a, b))


def _times(a: Dimension, b: Dimension, exponent: float) -> Dimension:
    """a * b^exponent, rounded so that equal fractions compare equal."""
    powers = dict(a)
    for base, power in b:
        powers[base] = round(powers.get(base, 0) + exponent * power, 9)
    return frozenset(item for item in powers.items() if item[1])


def _dimension(unit: str, owner: str) -> Dimension:
    # As a float, a tower of powers overflows at once; as an integer it would run for hours.
    text = _NUMBER.sub(lambda found: repr(float(found[0])), _BARE_EXPONENT.sub(r"\1**\2", unit))
    try:
        if len(unit) > _LONGEST_UNIT:
            raise ValueError
        return frozenset(_registry().Quantity(text or "1").dimensionality.items())
    except Exception as error:  # Pint's parser lets many kinds through
        raise DiscoverError(
            f"cannot read {unit[:_LONGEST_UNIT]!r}, the units of {owner}; write them like "
            "'m^2/s', 'mol/L' or 'kg m-3', and '1' for a pure number"
        ) from error


@cache
def _registry() -> Any:
    import pint  # it takes half a second, which most fits need not pay

    return pint.UnitRegistry(autoconvert_offset_to_baseunit=True)
