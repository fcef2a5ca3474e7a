"""One pointwise program on a table's rows: its values, and its slopes by each constant."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..functions import CUSTOM, N_CODES, ROWS, Op
from ..runtime.arrays import Floats, Ints
from .custom import call
from .jit import helper, plain
from .linear import copy, fill, whole_vectors
from .plan import COPY
from .pointwise import apply_to_all, chain, slope

ROWS_PER_TILE = 256

# `backward` as two kinds of node, for the GPU. A SLOPE's argument is 2 * op + side.
SLOPE, CHAIN = COPY + 1, COPY + 2


class Tape(NamedTuple):
    """A program in pre-order, so a node's first child is the next node."""

    tokens: Ints  # a row per node: op, arity, column
    numbers: Floats  # by node: the value of a number or a `const`
    second: Ints  # the second child, or the first if there is only one
    varies: Ints  # whether the node holds a free constant
    terms: Ints  # the roots of the terms
    free: Ints  # the `const` nodes that can change the fit
    owners: Ints  # the term that holds each of those


@helper()
def make_tape(tokens: Ints, numbers: Floats, splits_sums: bool) -> Tape:
    n = len(tokens)
    ends, second, is_constant, scales, idle, varies, terms, free, owners = np.zeros(
        (9, n), np.int64
    )
    for node in range(n - 1, -1, -1):
        ends[node], is_constant[node] = node + 1, tokens[node, 0] == Op.CONST
        for _ in range(tokens[node, 1]):
            second[node] = ends[node]
            ends[node] = ends[second[node]]
        if tokens[node, 0] <= Op.DIV:
            is_constant[node] = is_constant[node + 1] & is_constant[second[node]]

    # A constant is idle if it only scales its term, or is arithmetic on another constant.
    n_terms, n_free, end = 0, 0, 0
    for node in range(n):
        op = tokens[node, 0]
        if node == end and splits_sums and op <= Op.SUB:
            end = node + 1
            continue
        if node == end:
            terms[n_terms], n_terms, end, scales[node] = node, n_terms + 1, ends[node], True
        idle[node] |= scales[node] & is_constant[node]
        if op <= Op.DIV:
            scales[node + 1] = scales[second[node]] = scales[node] & (op >= Op.MUL)
            idle[node + 1], idle[second[node]] = idle[node], idle[node] | is_constant[node]
        if op == Op.CONST and not idle[node]:
            free[n_free], owners[n_free], n_free = node, n_terms - 1, n_free + 1
            for above in range(terms[n_terms - 1], node + 1):
                varies[above] |= ends[above] > node
    return Tape(tokens, numbers, second, varies, terms[:n_terms], free[:n_free], owners[:n_free])


@helper(_nrt=False, forceinline=True)
def forward(tape: Tape, columns: Floats, guards: int, start: int, count: int, out: Floats) -> None:
    """Every node's values on `count` rows from `start` on; only varying ones if that is -1."""
    for node in range(len(tape.tokens) - 1, -1, -1):
        op, values = tape.tokens[node, 0], out[node][: whole_vectors(count)]
        if start < 0 and not tape.varies[node]:
            continue
        if op == Op.FIELD:
            copy(columns[tape.tokens[node, 2]][start : start + count], values)
        elif op == Op.CONST or op == Op.NUMBER:
            fill(values, tape.numbers[node])
        else:
            apply_to_all(op, guards, out[node + 1], out[tape.second[node]], values)


def _chain_through(known_op: int = -1, known_side: int = 0) -> Callable[..., None]:
    """A loop vectorises only if its operator and side are constants when it is first compiled."""

    @helper(_nrt=False, forceinline=True)
    def loop(
        op: int, side: int, a: Floats, b: Floats, f: Floats, outer: Floats, out: Floats
    ) -> None:
        if known_op >= 0:
            op, side = plain(known_op), plain(known_side)
        for i in range(len(out)):
            out[i] = chain(outer[i], slope(op, side, a[i], b[i], f[i]))

    return loop


_chain_any, _chain_sum = _chain_through(), _chain_through(Op.ADD.value)
_chain_subtrahend, _chain_factor = _chain_through(Op.SUB.value, 1), _chain_through(Op.MUL.value)
_chain_dividend, _chain_divisor = (_chain_through(Op.DIV.value, side) for side in (0, 1))


@helper(_nrt=False)
def backward(tape: Tape, count: int, values: Floats, slopes: Floats) -> None:
    """The derivative of its term by each node that holds a constant, from the root down."""
    for root in tape.terms:
        fill(slopes[root][:count], 1.0)
    for node in range(len(tape.tokens)):
        op, second = tape.tokens[node, 0], tape.second[node]
        for side in range(tape.tokens[node, 1] * tape.varies[node]):
            child = second if side else node + 1
            if tape.varies[child]:
                a, b, f = values[node + 1], values[second], values[node]
                outer, out = slopes[node], slopes[child][: whole_vectors(count)]
                if op == Op.MUL:
                    _chain_factor(op, side, a, a if side else b, f, outer, out)
                elif op == Op.DIV and side:
                    _chain_divisor(op, side, a, b, f, outer, out)
                elif op == Op.DIV:
                    _chain_dividend(op, side, a, b, f, outer, out)
                elif op == Op.SUB and side:
                    _chain_subtrahend(op, side, a, b, f, outer, out)
                elif op <= Op.SUB:
                    _chain_sum(op, side, a, b, f, outer, out)
                elif op > CUSTOM:
                    for i in range(len(out)):
                        out[i] = chain(outer[i], call(op, side, a[i], b[i]))
                else:
                    _chain_any(op, side, a, b, f, outer, out)


_DEGREES = np.zeros(N_CODES + 1)  # by code; the last stands for any later one
_DEGREES[list(ROWS)] = [row.power or row.degree for row in ROWS.values()]


@helper()
def natural_sizes(tape: Tape, column_sizes: Floats) -> Floats:
    """By node, the size at which summands are alike and a function's argument is near 1."""
    n = len(tape.tokens)
    sizes, scalable = np.ones(n), np.zeros(n, np.int64)  # a constant can give a node any size
    for node in range(n - 1, -1, -1):
        op, first, second = tape.tokens[node, 0], node + 1, tape.second[node]
        degree = _DEGREES[min(op, N_CODES)]
        if op == Op.FIELD:
            sizes[node] = column_sizes[tape.tokens[node, 2]]
        elif op == Op.NUMBER:
            sizes[node] = abs(tape.numbers[node]) or 1.0
        elif op == Op.CONST:
            scalable[node] = True
        elif op <= Op.SUB:
            scalable[node] = scalable[first] & scalable[second]
            fixed = max(
                sizes[first] * (1 - scalable[first]), sizes[second] * (1 - scalable[second])
            )
            sizes[node] = fixed or sizes[first]
        elif op <= Op.DIV:
            scalable[node] = scalable[first] | scalable[second]
            sizes[node] = sizes[first] * (sizes[second] if op == Op.MUL else 1 / sizes[second])
        elif degree:
            scalable[node], sizes[node] = scalable[first], sizes[first] ** degree

    wanted = sizes.copy()
    for node in range(n):
        op, first, second = tape.tokens[node, 0], node + 1, tape.second[node]
        degree = _DEGREES[min(op, N_CODES)]
        ratio = wanted[node] / sizes[node] if scalable[node] else 1.0
        if op <= Op.SUB:
            wanted[first] = wanted[second] = sizes[node] * ratio
        elif op <= Op.DIV and scalable[first]:
            wanted[first] *= ratio
        elif op <= Op.DIV:
            wanted[second] *= ratio if op == Op.MUL else 1 / ratio
        elif degree:
            wanted[first] = sizes[first] * ratio ** (1 / degree)
        elif tape.tokens[node, 1]:
            wanted[first] = wanted[second] = 1.0
        wanted[node] = wanted[node] if 0 < wanted[node] < math.inf else 1.0
    return wanted
