"""Terms in normal form: products of powers of fields, derivatives, coordinates and functions.

Any program multiplies out into a few of these, so differently written programs meet in one term.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from ..functions import ADDITIVE, OPERATORS, Op, Token, derivative_name, number_token
from ..library import Variables
from ..program import Program

_MOST_MONOMIALS = 12  # a subtree that multiplies out into more stays whole
# So does one with a monomial past these. Without them, powers of powers grow exponentially.
_HIGHEST_DEGREE, _MOST_FUNCTION_TOKENS = 16, 256
COORDINATE, FIELD, OPAQUE, DIVERGENCE = range(4)
_FACTORS = (Op.FIELD, Op.COORDINATE, Op.MUL, Op.DIV)


class Atom(NamedTuple):
    """A factor that does not multiply out."""

    kind: int
    number: int = 0  # of the field or axis
    orders: tuple[int, ...] = ()  # of a field's derivative, along each axis
    names: tuple[str, ...] = ()  # the tokens of anything else, such as sin(u)
    flux: "Monomial" = ()  # of a divergence such as (u u_x)_x, which is a term by itself

    def differentiated(self, axis: int, times: int = 1) -> "Atom":
        orders = tuple(n + times * (index == axis) for index, n in enumerate(self.orders))
        return self._replace(orders=orders)


Monomial = tuple[tuple[Atom, int], ...]  # sorted atoms with their exponents; () is the constant


def from_lists(saved: list[Any]) -> Monomial:
    """A monomial that has been through JSON."""
    return tuple(
        (Atom(kind, number, tuple(orders), tuple(names), *map(from_lists, flux)), exponent)
        for (kind, number, orders, names, *flux), exponent in saved
    )


def single(atom: Atom, exponent: int = 1) -> Monomial:
    return ((atom, exponent),)


def multiply(a: Monomial, b: Monomial, exponent: int = 1) -> Monomial:
    """a * b^exponent"""
    powers = dict(a)
    for atom, power in b:
        powers[atom] = powers.get(atom, 0) + power * exponent
    return tuple(sorted(item for item in powers.items() if item[1]))


def field_atom(variables: Variables, index: int) -> Atom:
    return Atom(FIELD, index, (0,) * len(variables.axes))


def divergence(flux: Monomial, axis: int, variables: Variables) -> Monomial:
    """The derivative of `flux` as one term, so that its parts share a coefficient."""
    names = derivative_name(1, variables.axes[axis]), *to_program(flux, variables).names
    return single(Atom(DIVERGENCE, axis, names=names, flux=flux))


def factors(monomial: Monomial) -> Monomial:
    """Those of its flux if it is a divergence, and otherwise its own."""
    return monomial[0][0].flux or monomial if monomial else ()


def multiplied_out(monomial: Monomial) -> dict[Monomial, int]:
    """A divergence's parts by the product rule, with their coefficients. Other terms stay."""
    if not monomial or (atom := monomial[0][0]).kind != DIVERGENCE:
        return {monomial: 1}
    return product_rule(atom.flux, atom.number)


def is_polynomial(monomial: Monomial) -> bool:
    """In the fields and their derivatives, as most terms of physics are."""
    return all(atom.kind == FIELD and power > 0 for atom, power in factors(monomial))


def is_bounded(monomial: Monomial) -> bool:
    """Whether a search may make this term: it has few factors, and short ones."""
    degree = sum(abs(power) for _, power in monomial)
    tokens = sum(abs(power) * len(atom.names) for atom, power in monomial)
    return degree <= _HIGHEST_DEGREE and tokens <= _MOST_FUNCTION_TOKENS


def families(variables: Variables) -> list[Callable[[Monomial], bool]]:
    """Kinds of term that are each tried together, simplest first: any, and two that are common."""

    def is_linear(monomial: Monomial) -> bool:
        """At most one field or derivative, times a polynomial's term in space."""
        fields = [power for atom, power in factors(monomial) if atom.kind == FIELD]
        return fields in ([], [1]) and all(
            atom.kind == COORDINATE and atom.number < len(variables.space) and 0 < power <= 4
            for atom, power in factors(monomial)
            if atom.kind != FIELD
        )

    return [lambda _monomial: True, is_polynomial, is_linear]


@lru_cache(maxsize=2**16)
def cost(monomial: Monomial) -> float:
    """A term's complexity: u is 1, u_xx 2, u^3 2.2, u u_x 2.5, u_x/x 3.5."""
    total = 0.0 if monomial else 1.2
    for atom, power in monomial:
        if atom.kind == FIELD:
            mixed = sum(map(bool, atom.orders)) > 1
            base, inverse = 1 + 0.5 * (sum(atom.orders) + mixed), 2.0
        elif atom.kind == DIVERGENCE:
            base, inverse = cost(atom.flux) + 0.5, 0.0
        else:
            base, inverse = 1.5 if atom.kind == COORDINATE else 1.0 + len(atom.names), 0.5
        total += base * (0.4 + 0.6 * abs(power)) + inverse * (power < 0)
    return total


@lru_cache(maxsize=2**12)
def to_program(monomial: Monomial, variables: Variables) -> Program:
    def product_of(powers: list[tuple[Atom, int]]) -> list[str]:
        parts = []
        for atom, power in powers:
            cubes, rest = divmod(abs(power), 3)
            names = _atom_names(atom, variables)
            parts += [["n3", *names]] * cubes + [["n2"] * (rest - 1) + names] * (rest > 0)
        return ["mul"] * (len(parts) - 1) + [name for each in parts for name in each] or ["1"]

    above = product_of([item for item in monomial if item[1] > 0])
    below = [item for item in monomial if item[1] < 0]
    return Program.of(variables, ["div", *above, *product_of(below)] if below else above)


def _atom_names(atom: Atom, variables: Variables) -> list[str]:
    if atom.kind != FIELD:
        return list(atom.names) or [variables.axes[atom.number]]
    return [*variables.derivative_tokens(atom.orders), variables.fields[atom.number]]


def sum_of(terms: Iterable[Program]) -> Program:
    tokens = [term.tokens for term in terms]
    return Program((*[OPERATORS["add"]] * (len(tokens) - 1), *(t for each in tokens for t in each)))


class Expansion(NamedTuple):
    names: tuple[str, ...]
    monomials: frozenset[Monomial]


def expand(program: Program, variables: Variables) -> list[frozenset[Monomial]]:
    """The monomials of every subtree, those of the whole program last. Coefficients are dropped."""
    found = []

    def visit(token: Token, children: list[Expansion]) -> Expansion:
        names = (token.name, *(name for child in children for name in child.names))
        monomials = _combine(token, children, variables)
        if (
            monomials is None
            or len(monomials) > _MOST_MONOMIALS
            or not all(map(is_bounded, monomials))
        ):
            monomials = {single(Atom(OPAQUE, names=names))}
        found.append(frozenset(monomials))
        return Expansion(names, found[-1])

    program.fold(visit)
    return found


def as_one_term(program: Program, variables: Variables) -> Monomial:
    """A monomial with the same values: whatever is no plain factor stays whole."""

    def visit(token: Token, children: list[Expansion]) -> Expansion:
        names = (token.name, *(name for child in children for name in child.names))
        monomial = single(Atom(OPAQUE, names=names))
        match token.op, [next(iter(child.monomials)) for child in children]:
            case Op.DERIVATIVE, [[(atom, 1)]] if atom.kind == FIELD:
                monomial = single(atom.differentiated(token.index, token.order))
            case Op.DERIVATIVE, [flux] if token.order == 1 and len(names) == len(program.tokens):
                monomial = divergence(flux, token.index, variables)
            case op, _ if op in _FACTORS or token.power not in (0, 1) or token.value == 1:
                monomial = min(_combine(token, children, variables) or [monomial])
        return Expansion(names, frozenset([monomial]))

    return next(iter(program.fold(visit).monomials))


def slope_term(
    terms: Iterable[Program], moved: Iterable[Program], weights: Iterable[float]
) -> Monomial:
    """The weighted sum of what each term gains by becoming the `moved` one, as one term."""
    gains = (
        Program((OPERATORS["mul"], number_token(w), OPERATORS["sub"], *new.tokens, *old.tokens))
        for old, new, w in zip(terms, moved, weights, strict=True)
        if new != old
    )
    return single(Atom(OPAQUE, names=tuple(sum_of(gains).names)))


def _combine(token: Token, children: list[Expansion], variables: Variables) -> set[Monomial] | None:
    op, sets = token.op, [child.monomials for child in children]
    if op == Op.FIELD:
        return {single(field_atom(variables, token.index))}
    if op == Op.COORDINATE:
        return {single(Atom(COORDINATE, token.index))}
    if op == Op.NUMBER:
        return {()}
    if op in ADDITIVE:
        return {*sets[0], *sets[1]}
    if op == Op.MUL:
        return {multiply(a, b) for a, b in product(*sets)}
    if op == Op.DIV:
        divisor = _as_one(children[1])
        return {multiply(a, divisor, -1) for a in sets[0]}
    if token.power:
        if token.power < 0:
            return {multiply((), _as_one(children[0]), -1)}
        result: set[Monomial] = {()}
        for _ in range(token.power):
            result = {multiply(a, b) for a, b in product(result, sets[0])}
        return result
    if token.order:
        axes: Iterable[int] = range(len(variables.space))
        if op == Op.DERIVATIVE:
            axes = [
                token.index if token.arity == 1 else variables.token(children[1].names[0]).index
            ]
        return _derivatives(sets[0], axes, token.order)
    return None


def _as_one(expansion: Expansion) -> Monomial:
    if len(expansion.monomials) == 1:
        return next(iter(expansion.monomials))
    return single(Atom(OPAQUE, names=expansion.names))


def _derivatives(
    monomials: frozenset[Monomial], axes: Iterable[int], order: int
) -> set[Monomial] | None:
    if any(atom.kind == OPAQUE for monomial in monomials for atom, _ in monomial):
        return None
    total: set[Monomial] = set()
    for axis in axes:
        current = set(monomials)
        for _ in range(order):
            current = {part for monomial in current for part in product_rule(monomial, axis)}
        total |= current
    return total


def product_rule(monomial: Monomial, axis: int) -> dict[Monomial, int]:
    """The monomials in a first derivative, with coefficients; opaque factors are held fixed."""
    parts = {}
    for atom, power in monomial:
        rest = multiply(monomial, single(atom), -1)
        if atom.kind == FIELD:
            parts[multiply(rest, single(atom.differentiated(axis)))] = power
        elif atom == Atom(COORDINATE, axis):
            parts[rest] = power
    return parts
