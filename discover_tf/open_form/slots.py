"""The places where a law might hold an unknown function."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from ..equation.jet import Jet
from ..equation.monomial import (
    COORDINATE,
    FIELD,
    Atom,
    Monomial,
    cost,
    field_atom,
    single,
    to_program,
)
from ..functions import Op, Token, derivative_name
from ..functions.curve import Basis
from ..library import Library, Variables
from ..program import Program
from ..task.pde.terms import TermSpace
from .law import HOLE, ONE, Argument, Slot, Tokens, call, times, total

_CARRIER_COST = 3.1  # that of u^2 u_x
_WIDTH = 0.4  # of a field's largest magnitude
_PADDING = 1e-6  # of an argument's range, so that rounding keeps it inside


class Slots:
    """A carrier, such as 1 or u_xx, times a function; or the divergence of such a product."""

    def __init__(self, space: TermSpace, library: Library, terms: Sequence[Monomial]) -> None:
        """`terms` are plain ones that may be used. The simple polynomials become carriers."""
        self._space, self._variables = space, space.variables
        self._axes = range(len(self._variables.space))
        self._fields = [
            field_atom(self._variables, t.index)
            for t in library.tokens
            if t.op == Op.FIELD and not self._variables.is_parameter(t.index)
        ]
        self._coordinates = [
            Atom(COORDINATE, t.index) for t in library.tokens if t.op == Op.COORDINATE
        ]
        self._carriers = [
            term
            for term in terms
            if cost(term) <= _CARRIER_COST and all(a.kind == FIELD and n > 0 for a, n in term)
        ]
        left = space.runs[0].left_side
        along = self._variables.slope_axes(left.orders[-1] if left else 1)
        slopes = [field.differentiated(axis) for field in self._fields for axis in along]
        atoms = [*self._fields, *slopes, *self._coordinates]
        found = {atom: argument_of(space, self._tokens(single(atom))) for atom in atoms}
        self._arguments = {atom: each for atom, each in found.items() if each}

    def holding(self, terms: Sequence[Monomial]) -> list[Slot]:
        """Those in which some of `terms` would be part of the function."""
        return list(
            dict.fromkeys(
                Slot(times((HOLE,), self._tokens(self._without(term, atom))), (argument,))
                for term in terms
                for atom, argument in self._arguments.items()
                if not any(_is_derivative_of_function(each, self._variables) for each, _ in term)
            )
        )

    def products(self) -> list[Slot]:
        slots = self.holding(self._carriers)
        if len(self._axes) > 1:
            laplacians = [self._divergence(ONE, self._gradient(field)) for field in self._fields]
            slots += [
                Slot(times((HOLE,), each), (argument,))
                for each in laplacians
                for argument in self._arguments.values()
            ]
        return slots + [
            Slot(times((HOLE,), carrier), (argument,))
            for argument in self._magnitudes()
            for carrier in (ONE, *(self._tokens(single(field)) for field in self._fields))
        ]

    def fluxes(self) -> list[Slot]:
        """(f carrier)_x along one axis, and div(f grad u) and the Laplacian of f along all."""
        if not self._axes:
            return []
        linear = [
            term
            for term in self._carriers
            if sum(power for _, power in term) <= 1
            and not any(self._variables.is_parameter(atom.number) for atom, _ in term)
        ]
        slots = [
            Slot((self._diff(axis), *times((HOLE,), self._tokens(carrier))), (argument,))
            for axis in self._axes
            for atom, argument in self._arguments.items()
            if atom.kind == FIELD or atom.number == axis
            for carrier in dict.fromkeys(self._without(term, atom) for term in linear)
            if all(sum(each.orders) == each.orders[axis] < 4 for each, _ in carrier)
            and (carrier or atom.kind == FIELD)
        ]
        arguments = [a for atom, a in self._arguments.items() if not any(atom.orders)]
        slots += [
            Slot(self._divergence((HOLE,), self._gradient(field)), (argument,), ("D",))
            for field in self._fields
            for argument in (*arguments, *self._magnitudes())
        ]
        laplacian = total([(self._diff(axis, 2), HOLE) for axis in self._axes])
        slots += [
            Slot(laplacian, (self._arguments[f],)) for f in self._fields if f in self._arguments
        ]
        return list({slot[:2]: slot for slot in slots}.values())

    def of_two_arguments(self) -> Iterator[Slot]:
        """Functions of coordinates and fields, times a field, a derivative of one or nothing."""
        arguments = {atom: a for atom, a in self._arguments.items() if not any(atom.orders)}
        for pair in combinations(arguments, 2):
            for term in self._carriers:
                if (
                    all(a not in pair and n == 1 and sum(a.orders) < 3 for a, n in term)
                    and len(term) < 2
                ):
                    yield Slot(
                        times((HOLE,), self._tokens(term)), tuple(map(arguments.__getitem__, pair))
                    )

    def _magnitudes(self) -> list[Argument]:
        """|grad u|^2 and u^2 + v^2, which rotations leave as they are."""
        vectors = [
            *map(self._gradient, self._fields),
            [self._tokens(single(f)) for f in self._fields],
        ]
        squares = (total([call("n2", each) for each in vector]) for vector in vectors if vector[1:])
        return [found for each in squares if (found := argument_of(self._space, each))]

    def sources(self) -> list[Slot]:
        """Functions of two coordinates."""
        arguments = [a for atom, a in self._arguments.items() if atom.kind == COORDINATE]
        return [Slot((HOLE,), pair) for pair in combinations(arguments, 2)]

    def _without(self, term: Monomial, argument: Atom) -> Monomial:
        """`term` without the factors that depend on `argument` alone."""
        own = set(self._tokens(single(argument)))

        def is_function(atom: Atom) -> bool:
            tokens = self._tokens(single(atom))
            return {t for t in tokens if t.order or t.op in (Op.FIELD, Op.COORDINATE)} == own

        return tuple((atom, power) for atom, power in term if not is_function(atom))

    def _gradient(self, field: Atom) -> list[Tokens]:
        return [self._tokens(single(field.differentiated(axis))) for axis in self._axes]

    def _divergence(self, factor: Tokens, vector: Sequence[Tokens]) -> Tokens:
        return total([(self._diff(axis), *times(factor, each)) for axis, each in enumerate(vector)])

    def _diff(self, axis: int, order: int = 1) -> Token:
        return self._variables.token(derivative_name(order, self._variables.axes[axis]))

    def _tokens(self, term: Monomial) -> Tokens:
        return to_program(term, self._variables).tokens if term else ONE


def _is_derivative_of_function(atom: Atom, variables: Variables) -> bool:
    """Such as (exp u)_x, which a flux holds already."""
    return bool(atom.names and variables.token(atom.names[0]).order)


def argument_of(space: TermSpace, tokens: Tokens) -> Argument | None:
    """With a basis over its range in the data; None if it does not vary."""
    program = Program(tokens)
    values = (space.values([program], run) for run in range(len(space.runs)))
    ends = np.array([(np.fmin.reduce(v, None), np.fmax.reduce(v, None)) for v in values])
    low, high = float(np.fmin.reduce(ends, None)), float(np.fmax.reduce(ends, None))
    largest, padding = max(-low, high), _PADDING * (high - low)
    if not padding > np.spacing(largest):
        return None
    width = 0.0 if tokens[0].op == Op.COORDINATE else _WIDTH * largest
    symbol = Jet(space.variables).expression(program)
    return Argument(
        tokens, Basis(low - padding, high + padding, width), str(symbol) * symbol.is_Symbol
    )
