"""Turning requests on a forest into straight-line code over a few tile-sized registers."""

import numpy as np

from ..functions import N_CODES
from ..runtime.arrays import Ints
from .forest import ARGUMENT, LEFT, NO_NODE, OP, RIGHT
from .jit import helper, kernel, plain

# What can be asked of a group of nodes. These continue the tokens' codes.
PRODUCT, TRIANGLE, PROJECTION, COLUMN, COPY = range(N_CODES, N_CODES + 5)

# An instruction has a node's first four columns, with registers for children, and then this:
DESTINATION = 4


@helper()
def _emit(code: Ints, at: int, op: int, argument: int, left: int, right: int, to: int) -> int:
    for column, value in enumerate((op, argument, left, right, to)):
        code[at, column] = value
    return at + 1


@helper()
def _schedule(nodes: Ints, request: int, groups: Ints, offsets: Ints, places: Ints) -> Ints:
    """Instructions on nodes. Each node is computed once, just before its first use."""
    code = np.empty((len(nodes) + len(groups) + len(offsets), 5), np.int64)
    done, stack = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    length, none = plain(0), plain(NO_NODE)
    for group in range(len(offsets) - 1):
        members = groups[offsets[group] : offsets[group + 1]]
        for rank in range(len(members)):
            stack[0], depth = members[rank], 1 - done[members[rank]]
            while depth:
                node = stack[depth - 1]
                left, right = nodes[node, LEFT], nodes[node, RIGHT]
                waiting = left if left != NO_NODE and not done[left] else right
                if waiting != NO_NODE and not done[waiting]:
                    stack[depth], depth = waiting, depth + 1
                    continue
                op, argument = nodes[node, OP], nodes[node, ARGUMENT]
                length = _emit(code, length, op, argument, left, right, node)
                done[node], depth = 1, depth - 1
            if request == TRIANGLE:  # it overwrites its columns, so it works on copies
                length = _emit(code, length, plain(COPY), none, members[rank], none, rank)
        size = len(members)
        length = _emit(code, length, request, places[group], members[0], members[size - 1], size)
    return code[:length]


@kernel()
def plan(nodes: Ints, request: int, groups: Ints, offsets: Ints, places: Ints) -> tuple[Ints, int]:
    """Code that writes group i's answer from output `places[i]` on; and its register count."""
    code = _schedule(nodes, request, groups, offsets, places)
    last_use, n_registers = np.zeros(len(nodes), np.int64), 0
    for at in range(len(code)):
        for column in (LEFT, RIGHT):
            if code[at, column] != NO_NODE:
                last_use[code[at, column]] = at
        if code[at, OP] == TRIANGLE:
            n_registers = max(n_registers, code[at, DESTINATION])

    register, free = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    n_free = 0
    for at in range(len(code)):
        # The destination is chosen before operands are freed: in-place loops do not vectorise.
        if not PRODUCT <= code[at, OP] <= COPY:
            if n_free:
                n_free -= 1
                chosen = free[n_free]
            else:
                chosen, n_registers = n_registers, n_registers + 1
            register[code[at, DESTINATION]] = chosen
            code[at, DESTINATION] = chosen
        for column in (LEFT, RIGHT):
            node = code[at, column]
            code[at, column] = code[at, LEFT] if node == NO_NODE else register[node]
            if node != NO_NODE and last_use[node] == at:
                free[n_free], last_use[node] = register[node], -1
                n_free += 1
    return code, n_registers
