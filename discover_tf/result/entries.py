"""Entries in a saved result: their programs, curves and inner numbers, checked as they are read."""

import math
from dataclasses import replace

import numpy as np

from ..equation import Equation
from ..functions import Op
from ..functions.curve import Basis, Curve
from ..library import Variables
from ..program import MAX_PROGRAM_LENGTH, Program
from .records import Entry, InnerNumber
from .schema import SavedCurve, SavedEntry, SavedNumber

_MOST_COEFFICIENTS = 256


def encode_entry(entry: Entry) -> SavedEntry:
    equation = entry.equation
    return SavedEntry(
        tokens=entry.program.names,
        parts=[(weight, term.names) for weight, term in equation.parts],
        is_factored=equation.is_factored,
        curves=list(map(_encode_curve, equation.variables.curves)),
        reward=entry.reward,
        nmse=entry.nmse,
        complexity=entry.complexity,
    )


def decode_entry(saved: SavedEntry, lhs: str, variables: Variables) -> Entry:
    for curve in map(_decode_curve, saved.get("curves", ())):
        if _is_taken(curve.name, variables):
            raise ValueError(f"a curve needs a one-word name of its own, not {curve.name!r}")
        variables = replace(variables, curves=(*variables.curves, curve))
    parts = tuple((weight, _program(names, variables)) for weight, names in saved["parts"])
    equation = Equation(lhs, parts, variables, saved.get("is_factored", False))
    figures = saved["reward"], saved["nmse"], saved["complexity"]
    return Entry(equation, _program(saved["tokens"], variables), *figures)


def _is_taken(name: str, variables: Variables) -> bool:
    is_derivative = name.rpartition("_")[0] in variables.fields
    return not name.isidentifier() or name in variables.known_tokens or is_derivative


def _program(names: list[str], variables: Variables) -> Program:
    found = Program.of(variables, names)
    if len(names) > MAX_PROGRAM_LENGTH or not found.is_complete:
        raise ValueError("a program is not one complete tree")
    for position, token in enumerate(found.tokens):
        if token.curve and not _is_symbol(found.subtree(position + 1)):
            raise ValueError(f"the curve {token.name} is not applied to one symbol")
    return found


def _is_symbol(program: Program) -> bool:
    """A coordinate, a field, or a derivative of a field."""
    *steps, leaf = program.tokens
    if not steps:
        return leaf.op in (Op.FIELD, Op.COORDINATE)
    return leaf.op == Op.FIELD and all(s.op == Op.DERIVATIVE and s.arity == 1 for s in steps)


def _encode_curve(curve: Curve) -> SavedCurve:
    return SavedCurve(
        name=curve.name,
        argument=curve.argument,
        low=curve.basis.low,
        high=curve.basis.high,
        width=curve.basis.width,
        coefficients=curve.coefficients,
        covariance=curve.covariance,
    )


def _decode_curve(saved: SavedCurve) -> Curve:
    name, coefficients, covariance = saved["name"], saved["coefficients"], saved["covariance"]
    basis, size = Basis(saved["low"], saved["high"], saved["width"]), len(coefficients)
    if not 0 < size <= _MOST_COEFFICIENTS:
        raise ValueError(f"the curve {name!r} needs 1 to {_MOST_COEFFICIENTS} coefficients")
    if {len(covariance), *map(len, covariance)} != {size}:
        raise ValueError(f"the covariance of the curve {name!r} is not {size} by {size}")
    numbers = np.hstack([basis.high - basis.low, basis.width, coefficients, *covariance])
    if not np.isfinite(numbers).all():
        raise ValueError(f"the curve {name!r} holds a number that is not finite")
    if basis.low >= basis.high or basis.width < 0:
        raise ValueError(f"the curve {name!r} needs low below high, and no negative width")
    return Curve(name, saved["argument"], basis, coefficients, covariance)


def encode_number(number: InnerNumber) -> SavedNumber:
    return SavedNumber(
        part=int(number.part),
        positions=tuple(map(int, number.positions)),
        value=number.value,
        uncertainty=number.uncertainty if math.isfinite(number.uncertainty) else None,
        is_snapped=bool(number.is_snapped),
        name=number.name,
    )


def decode_number(saved: SavedNumber, equation: Equation) -> InnerNumber:
    part, positions, error = saved["part"], saved["positions"], saved["uncertainty"]
    if part >= len(equation.parts):
        raise ValueError(f"an inner number is in part {part}, which the equation lacks")
    numbers = {i for i, t in enumerate(equation.parts[part][1].tokens) if t.op == Op.NUMBER}
    if not numbers.issuperset(positions):
        raise ValueError(f"part {part} of the equation has no numbers at {list(positions)}")
    if not (math.isfinite(saved["value"]) and 0 <= (error or 0) < math.inf):
        raise ValueError("an inner number needs a finite value, and no negative uncertainty")
    error = math.inf if error is None else error
    return InnerNumber(part, positions, saved["value"], error, saved["is_snapped"], saved["name"])
