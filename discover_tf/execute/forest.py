"""A batch of programs as one graph in which equal subtrees are one node.

A node's key is a 64-bit hash of its structure, with the operands of `add` and `mul` unordered.
Keys name terms in caches and fix their order in a fit, so no result depends on what came before.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..functions import CUSTOM, MAX_DERIVATIVE_ORDER, Op
from ..runtime.arrays import Ints
from .jit import helper, kernel, plain

Keys = NDArray[np.uint64]

OP, ARGUMENT, LEFT, RIGHT, USES, FAULT = range(6)  # the columns of `Forest.nodes`
TARGET = 0  # the node that holds the left side
NO_NODE = -1
_USES_FIELD = 1  # the higher bits of USES are the coordinates


class Fault(IntEnum):
    """Why a program is invalid."""

    NONE = 0
    INCOMPLETE = 1
    AXIS_EXPECTED = 2
    TIME_DERIVATIVE = 3
    NO_FIELD = 4
    TERM_TOO_LONG = 5
    UNBALANCED_AXES = 6
    NOT_FINITE = 7
    SMALL_COEFFICIENT = 8
    LARGE_COEFFICIENT = 9
    NO_COLUMN = 10
    CONST_IN_DERIVATIVE = 11
    LEFT_SIDE = 12


class Grammar(NamedTuple):
    """How token codes become nodes, and the rules on a program's shape."""

    tokens: Ints  # a row per code: op, arity, field or axis or a number's bits, order, wrapped axes
    passes: Ints  # a row per derivative order: the orders of the two stencils that make it, or 0
    n_space: int
    n_fields: int
    target_input: int  # inputs are the fields, then their lower time derivatives, then this
    left_source: int  # the input that the left side would be in that order; -1 bars u_xxt
    splits_sums: bool
    max_term_length: int
    require_field: bool
    balance_axes: bool


class Forest(NamedTuple):
    nodes: Ints  # children come before their parents
    keys: Keys
    # Program i fits `members[offsets[i]:offsets[i + 1]]`: its distinct terms by key, then TARGET.
    members: Ints
    repeats: Ints  # how often the program has each member
    offsets: Ints
    terms: Ints  # at the position in the batch where a term starts, its node
    n_terms: Ints
    faults: Ints  # a program with a fault has no members
    program_keys: Keys  # equal for programs with the same terms


@helper(_nrt=False)
def mix(a: np.uint64, b: np.uint64) -> np.uint64:
    """An ordered pair of hashes as one, by SplitMix64's finaliser."""
    z = a * np.uint64(0xD1342543DE82EF95) + b + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper(_nrt=False)
def _find_or_add(table: Ints, keys: Keys, key: np.uint64) -> int:
    """The index of `key` in `keys`. `table` is open-addressed; its last entry counts the keys."""
    size = len(table) - 1
    place = np.int64(key >> np.uint64(1)) % size
    while table[place] and keys[table[place] - 1] != key:
        place = (place + 1) % size
    if not table[place]:
        keys[table[size]] = key
        table[size] += 1
        table[place] = table[size]
    return int(table[place] - 1)


def stencil_number(axis: int, order: int, wrapped: int) -> int:
    return (axis * MAX_DERIVATIVE_ORDER + order - 1) * 2 + wrapped


_stencil_number = helper()(stencil_number)


class _Graph(NamedTuple):
    nodes: Ints
    keys: Keys
    table: Ints


@helper(_nrt=False)
def _node(graph: _Graph, op: int, argument: int, left: int, right: int, fault: int) -> int:
    nodes, keys = graph.nodes, graph.keys
    if (op == Op.ADD or op == Op.MUL) and keys[left] > keys[right]:
        left, right = right, left
    # An address differs from process to process; `argument` says which operator it is.
    key = mix(mix(np.uint64(min(op, CUSTOM)), np.uint64(fault)), np.uint64(argument))
    uses = _USES_FIELD if op == Op.FIELD else 2 << argument if op == Op.COORDINATE else 0
    for child in (left, right):
        if child != NO_NODE:
            key = mix(key, keys[child])
            uses |= nodes[child, USES]
            fault = max(fault, nodes[child, FAULT])
    node = _find_or_add(graph.table, keys, key)
    for column, value in enumerate((op, argument, left, right, uses, fault)):
        nodes[node, column] = value
    return node


@helper(_nrt=False)
def _derivative(graph: _Graph, grammar: Grammar, node: int, axis: int, code: int) -> int:
    order, wrapped_axes = grammar.tokens[code, 3], grammar.tokens[code, 4]
    none, no_fault = plain(NO_NODE), plain(Fault.NONE.value)
    if axis == grammar.n_space:  # time derivatives are inputs, so that tiles are independent
        source = graph.nodes[node, ARGUMENT] + order * grammar.n_fields
        is_field = graph.nodes[node, OP] == Op.FIELD and not graph.nodes[node, FAULT]
        fault = (
            no_fault if is_field and source < grammar.target_input else Fault.TIME_DERIVATIVE.value
        )
        if is_field and source == grammar.left_source:
            fault = Fault.LEFT_SIDE.value
        return _node(graph, plain(Op.FIELD.value), source, none, none, fault)
    if graph.nodes[node, OP] == Op.FIELD and graph.nodes[node, FAULT] == Fault.LEFT_SIDE:
        node = plain(TARGET)  # the left side is invalid alone, but not in u_xxt
    # An expression that holds the coordinate itself is not periodic in it.
    wrapped = (wrapped_axes & ~(graph.nodes[node, USES] >> 1)) >> axis & 1
    for step in range(2):
        if grammar.passes[order, step]:
            stencil = _stencil_number(axis, grammar.passes[order, step], wrapped)
            node = _node(graph, plain(Op.DERIVATIVE.value), stencil, node, none, no_fault)
    return node


@helper(_nrt=False)
def _lower(graph: _Graph, grammar: Grammar, code: int, left: int, right: int) -> int:
    """The node for one token, given its children's nodes."""
    op, argument = grammar.tokens[code, 0], grammar.tokens[code, 2]
    fault = plain(Fault.CONST_IN_DERIVATIVE.value if op == Op.CONST else Fault.NONE.value)
    if op == Op.LAPLACIAN:
        total = _derivative(graph, grammar, left, plain(0), code)
        for axis in range(1, grammar.n_space):
            part = _derivative(graph, grammar, left, axis, code)
            total = _node(graph, plain(Op.ADD.value), argument, total, part, fault)
        return total
    if op == Op.DERIVATIVE:
        if right == NO_NODE:
            return _derivative(graph, grammar, left, argument, code)
        if graph.nodes[right, OP] == Op.COORDINATE:
            return _derivative(graph, grammar, left, graph.nodes[right, ARGUMENT], code)
        fault = Fault.AXIS_EXPECTED.value
    return _node(graph, op, argument, left, right, fault)


@helper(_nrt=False)
def _build(graph: _Graph, grammar: Grammar, codes: Ints, roots: Ints, ends: Ints) -> int:
    """Fill in the node and the end of the subtree at each position of one program."""
    for position in range(len(codes) - 1, -1, -1):
        end, left, right = position + 1, plain(NO_NODE), plain(NO_NODE)
        for child in range(grammar.tokens[codes[position], 1]):
            if end == len(codes):
                return Fault.INCOMPLETE.value
            left, right = (left, roots[end]) if child else (roots[end], right)
            end = ends[end]
        roots[position], ends[position] = _lower(graph, grammar, codes[position], left, right), end
    if len(codes) == 0 or ends[0] != len(codes):
        return Fault.INCOMPLETE.value
    if grammar.balance_axes:
        for axis in range(1, grammar.n_space):
            excess = 0
            for code in codes:
                if grammar.tokens[code, 0] == Op.COORDINATE:
                    excess += (grammar.tokens[code, 2] == axis) - (grammar.tokens[code, 2] == 0)
            if excess:
                return Fault.UNBALANCED_AXES.value
    return int(graph.nodes[roots[0], FAULT])


@helper(_nrt=False)
def _insert(members: Ints, repeats: Ints, count: int, node: int, keys: Keys) -> int:
    """Add `node` to the first `count` members, which are in key order; returns the new count."""
    for index in range(count):
        if members[index] == node:
            repeats[index] += 1
            return count
    index = count
    while index and keys[members[index - 1]] > keys[node]:
        members[index], repeats[index] = members[index - 1], repeats[index - 1]
        index -= 1
    members[index], repeats[index] = node, 1
    return count + 1


@kernel()
def parse(codes: Ints, bounds: Ints, grammar: Grammar) -> Forest:
    """Split each program at its top-level `add` and `sub`, and check its shape."""
    n_programs, capacity = len(bounds) - 1, 1 + 2 * max(grammar.n_space, 1) * len(codes)
    graph = _Graph(
        np.empty((capacity, 6), np.int64),
        np.zeros(capacity, np.uint64),
        np.zeros(2 * capacity + 2, np.int64),
    )
    none = plain(NO_NODE)
    _node(graph, plain(Op.FIELD.value), grammar.target_input, none, none, plain(0))
    roots, ends = np.zeros(len(codes), np.int64), np.zeros(len(codes), np.int64)
    members = np.zeros(len(codes) + n_programs, np.int64)
    repeats = np.zeros(len(codes) + n_programs, np.int64)
    offsets, program_keys = np.zeros(n_programs + 1, np.int64), np.zeros(n_programs, np.uint64)
    n_terms, faults = np.zeros(n_programs, np.int64), np.zeros(n_programs, np.int64)
    terms = np.zeros(len(codes), np.int64)

    for program in range(n_programs):
        start, stop, first = bounds[program], bounds[program + 1], offsets[program]
        fault = _build(graph, grammar, codes[start:stop], roots[start:stop], ends[start:stop])
        position, count = start, plain(0)
        while position < stop and not fault:
            if grammar.splits_sums and grammar.tokens[codes[position], 0] <= Op.SUB:
                position += 1
                continue
            node, end = roots[position], start + ends[position]
            if end - position > grammar.max_term_length:
                fault = Fault.TERM_TOO_LONG.value
            elif grammar.require_field and not graph.nodes[node, USES] & _USES_FIELD:
                fault = Fault.NO_FIELD.value
            count = _insert(members[first:], repeats[first:], count, node, graph.keys)
            terms[position], position = node, end
            n_terms[program] += 1
            program_keys[program] += mix(graph.keys[node], graph.keys[node])
        members[first + count], repeats[first + count] = TARGET, 1
        faults[program], offsets[program + 1] = fault, first if fault else first + count + 1

    used, n_nodes = offsets[-1], graph.table[-1]
    nodes, keys = graph.nodes[:n_nodes], graph.keys[:n_nodes]
    return Forest(
        nodes, keys, members[:used], repeats[:used], offsets, terms, n_terms, faults, program_keys
    )


@kernel()
def meeting_pairs(members: Ints, offsets: Ints, keys: Keys) -> tuple[Ints, Keys, Ints]:
    """The distinct pairs of nodes that meet in a fit, and their keys.

    The third array gives, fit by fit, the pair at each entry of the Gram matrix's lower triangle.
    """
    total = 0
    for fit in range(len(offsets) - 1):
        size = offsets[fit + 1] - offsets[fit]
        total += size * (size + 1) // 2
    pairs, pair_keys = np.empty((total, 2), np.int64), np.zeros(total, np.uint64)
    entries, table = np.zeros(total, np.int64), np.zeros(2 * total + 2, np.int64)
    entry = 0
    for fit in range(len(offsets) - 1):
        for row in range(offsets[fit], offsets[fit + 1]):
            for column in range(offsets[fit], row + 1):
                a, b = members[row], members[column]
                pair = _find_or_add(table, pair_keys, mix(keys[a], keys[b]))
                pairs[pair, 0], pairs[pair, 1], entries[entry] = a, b, pair
                entry += 1
    return pairs[: table[-1]], pair_keys[: table[-1]], entries
