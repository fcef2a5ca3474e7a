"""Fields and coordinates whose zero lies far from their values, as for kelvin or time stamps.

There 1, u and u^2 are nearly one column. Powers of u - u0 span the same polynomials and are far
from parallel, provided that a sum holds every lower power beside each power.
"""

import math
from collections.abc import Iterable

import numpy as np

from ..equation.monomial import COORDINATE, OPAQUE, Atom, Monomial, field_atom, multiply, single
from ..task.pde.terms import TermSpace

_FAR = 2.0  # half-ranges from zero to the middle of the values


def extents(space: TermSpace) -> dict[Atom, tuple[float, float]]:
    """The middle and the half-range of each field and coordinate, over all runs."""
    variables, found = space.variables, {}
    values = {
        field_atom(variables, at): [run.grid.inputs[at] for run in space.runs]
        for at in range(len(variables.fields))
    } | {
        Atom(COORDINATE, at): [run.axes[at].values for run in space.runs]
        for at in range(len(variables.axes))
    }
    for atom, arrays in values.items():
        low, high = min(map(np.fmin.reduce, arrays)), max(map(np.fmax.reduce, arrays))
        found[atom] = float(low + high) / 2, float(high - low) / 2
    return found


def far_origins(space: TermSpace) -> dict[Atom, float]:
    """A round number near the middle of each one that is far from zero."""
    return {
        atom: round(middle, 1 - math.floor(math.log10(half)))
        for atom, (middle, half) in extents(space).items()
        if abs(middle) > _FAR * half > 0
    }


def centred(term: Monomial, origins: dict[Atom, float], space: TermSpace) -> Monomial:
    """With u - u0 for u in each positive power."""

    def moved(atom: Atom) -> Atom:
        names = space.variables.axes if atom.kind == COORDINATE else space.variables.fields
        return Atom(OPAQUE, names=("sub", names[atom.number], repr(origins[atom])))

    return tuple((moved(a) if a in origins and n > 0 else a, n) for a, n in term)


def lower_powers(terms: Iterable[Monomial], origins: dict[Atom, float]) -> set[Monomial]:
    """The further terms that appear when the zero points are moved."""
    lower = {
        multiply(term, single(atom), -1)
        for term in terms
        for atom, power in term
        if atom in origins and power > 0
    }
    return lower | lower_powers(lower, origins) if lower else lower
