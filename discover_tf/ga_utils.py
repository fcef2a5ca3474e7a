"""The genetic step: new terms from good ones, within a library's vocabulary."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import numpy as np

from .equation.monomial import (
    COORDINATE,
    OPAQUE,
    Atom,
    Monomial,
    cost,
    field_atom,
    is_bounded,
    multiply,
    product_rule,
    single,
)
from .functions import Op
from .library import Library

_HIGHEST_MIXED_ORDER = 4


class Genetics:
    """Knows which factors the library can write, and how they may be combined."""

    def __init__(self, library: Library, max_diff_order: int | None) -> None:
        variables, tokens = library.variables, library.tokens
        self._n_space = len(variables.space)
        self._multiplies = library.having(Op.MUL).any()
        self._divides = library.named(["div", "inv"]).any()
        leaves = [token for token in tokens if token.op in (Op.FIELD, Op.COORDINATE)]
        functions = [token for token in tokens if token.is_function]
        self.atoms = [
            *(Atom(COORDINATE, token.index) for token in leaves if token.op == Op.COORDINATE),
            *_field_atoms(library, max_diff_order),
            *(
                Atom(OPAQUE, names=(function.name, leaf.name))
                for function in functions
                for leaf in leaves
            ),
        ]
        self._known = set(self.atoms)

    def allows(self, monomial: Monomial) -> bool:
        is_known = all(atom.kind == OPAQUE or atom in self._known for atom, _ in monomial)
        return is_known and is_bounded(monomial)

    def simplest(self, count: int, wanted: Callable[[Monomial], bool]) -> list[Monomial]:
        """The constant and the `wanted` terms of lowest cost."""
        queue: list[tuple[float, Monomial]] = [(0.0, ())]
        seen = {queue[0][1]}
        found: list[Monomial] = []
        while queue and len(found) < count:
            found.append(heapq.heappop(queue)[1])
            extensions = filter(wanted, self._extensions(found[-1]))
            for term in filter(is_bounded, set(extensions) - seen):
                seen.add(term)
                heapq.heappush(queue, (cost(term), term))
        return found

    def offspring(self, parents: Sequence[Monomial]) -> set[Monomial]:
        """Every term one mutation or one crossover away from `parents`."""
        children: set[Monomial] = set()
        for parent in parents:
            stems = [multiply(parent, single(atom), -int(np.sign(n))) for atom, n in parent]
            children.update(stems, self._on_other_axes(parent))
            for stem in (parent, *stems):
                children.update(self._extensions(stem))
            for axis in range(self._n_space):
                children.update(product_rule(parent, axis))
        if self._multiplies:
            children.update(multiply(a, b) for a, b in combinations(parents, 2))
        return set(filter(self.allows, children))

    def _extensions(self, stem: Monomial) -> Iterable[Monomial]:
        if stem and not self._multiplies:
            return
        for atom in self.atoms:
            yield multiply(stem, single(atom))
            if self._divides:
                yield multiply(stem, single(atom), -1)

    def _on_other_axes(self, monomial: Monomial) -> Iterable[Monomial]:
        for a, b in combinations(range(self._n_space), 2):
            swap = {a: b, b: a}
            yield tuple(sorted((_with_axes(atom, swap), power) for atom, power in monomial))


def _with_axes(atom: Atom, swap: dict[int, int]) -> Atom:
    if atom.kind == COORDINATE:
        return atom._replace(number=swap.get(atom.number, atom.number))
    return atom._replace(orders=tuple(atom.orders[swap.get(i, i)] for i in range(len(atom.orders))))


def _field_atoms(library: Library, max_diff_order: int | None) -> list[Atom]:
    """Each field, its derivatives by one token, and by two tokens along different axes."""
    space = range(len(library.variables.space))
    steps = sorted(
        {
            (axis, token.order)
            for token in library.tokens
            if token.order
            for axis in (space if token.index < 0 else [token.index])
        }
    )
    atoms = []
    for token in library.tokens:
        if token.op == Op.FIELD:
            field = field_atom(library.variables, token.index)
            mixed = [
                field.differentiated(*a).differentiated(*b)
                for a, b in combinations(steps, 2)
                if a[0] != b[0] and a[1] + b[1] <= _HIGHEST_MIXED_ORDER
            ]
            derivatives = [*(field.differentiated(*step) for step in steps), *mixed]
            atoms += [field, *derivatives * (not library.variables.is_parameter(token.index))]
    return [a for a in atoms if max_diff_order is None or sum(a.orders) <= max_diff_order]
