"""Terms that are the divergence of a flux, whatever their coefficient."""

from collections.abc import Callable

from ..equation.monomial import (
    COORDINATE,
    OPAQUE,
    Atom,
    Monomial,
    divergence,
    expand,
    factors,
    field_atom,
    multiplied_out,
    multiply,
    product_rule,
    single,
    sum_of,
    to_program,
)
from ..functions import ADDITIVE, Op, derivative_name
from ..library import Variables
from ..program import Program


def is_divergence(term: Program, variables: Variables) -> bool:
    """A space derivative of anything with a field, f(w) w_x, or sums and multiples of those."""
    root, operands = term.tokens[0], _operands(term)
    if root.order:
        axis = operands[1].tokens[0].index if root.arity == 2 else root.index
        return axis < len(variables.space) and any(t.op == Op.FIELD for t in operands[0].tokens)
    varying = [each for each in operands if _varies(each, variables)]
    if root.op in ADDITIVE or root.power == 1:
        varying = operands
    elif not (root.op == Op.MUL and len(varying) == 1):
        return all(_obeys_chain_rule(each, variables) for each in expand(term, variables)[-1])
    return all(is_divergence(each, variables) for each in varying)


def divergences_holding(term: Monomial, variables: Variables) -> list[Monomial]:
    """Those with `term` among their parts: (u u_x)_x for u u_xx, and for u_x^2."""
    return [
        divergence(flux, axis, variables)
        for axis, lowered, rest in _lowerings(term, variables)
        if term in product_rule(flux := multiply(rest, single(lowered)), axis)
    ]


def with_narrow_stencils(term: Monomial, variables: Variables) -> Program:
    """A divergence as the sum of its parts, where the product rule gives them all.

    A stencil applied to another's result reaches further than the points left out near a hole.
    """
    if factors(term) == term or any(atom.kind == OPAQUE for atom, _ in factors(term)):
        return to_program(term, variables)
    return sum_of(
        Program.of(variables, ["mul", str(factor), *to_program(part, variables).names])
        for part, factor in multiplied_out(term).items()
    )


def in_flux_form(
    term: Monomial, variables: Variables, write: Callable[[Monomial], Program]
) -> Program | None:
    """u^k u_x as the derivative of a power of u, which `write` spells; None for other terms."""
    for axis, field, rest in _lowerings(term, variables):
        if len(rest) == 1 and rest[0][0] == field and (power := rest[0][1] + 1) > 1:
            names = derivative_name(1, variables.axes[axis]), *write(single(field, power)).names
            return Program.of(variables, ["mul", repr(1 / power), *names])
    return None


def _lowerings(term: Monomial, variables: Variables) -> list[tuple[int, Atom, Monomial]]:
    """Each way to write the term as w_x times the rest: the axis, w, and the rest."""
    return [
        (axis, atom.differentiated(axis, -1), multiply(term, single(atom), -1))
        for atom, power in term
        for axis, order in enumerate(atom.orders[: len(variables.space)])
        if order and power > 0
    ]


def _obeys_chain_rule(term: Monomial, variables: Variables) -> bool:
    """Whether it is f(w) w_x, where f may also depend on the other coordinates."""
    return any(
        all(
            each == lowered or (each.kind == COORDINATE and each.number != axis)
            for atom, _ in rest
            for each in arguments_of(atom, variables)
        )
        for axis, lowered, rest in _lowerings(term, variables)
    )


def arguments_of(atom: Atom, variables: Variables) -> list[Atom]:
    """What a factor is a function of. One with a derivative inside is its own argument."""
    tokens = Program.of(variables, atom.names).tokens
    if atom.kind != OPAQUE or any(token.order for token in tokens):
        return [atom]
    return [
        field_atom(variables, t.index) if t.op == Op.FIELD else Atom(COORDINATE, t.index)
        for t in tokens
        if t.op in (Op.FIELD, Op.COORDINATE)
    ]


def _operands(term: Program) -> list[Program]:
    operands, start = [], 1
    while start < len(term.tokens):
        operands.append(term.subtree(start))
        start += len(operands[-1].tokens)
    return operands


def _varies(term: Program, variables: Variables) -> bool:
    leaves = (token for token in term.tokens if token.op in (Op.FIELD, Op.COORDINATE))
    return any(t.op == Op.COORDINATE or not variables.is_parameter(t.index) for t in leaves)
