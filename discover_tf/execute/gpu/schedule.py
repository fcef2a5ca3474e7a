"""Turning requests on nodes into code for the GPU's interpreter.

A thread keeps a few points in a few registers and sees no other thread's. So a derivative's operand
is first stored as a column, by an earlier launch. All else is computed where it is used, and again
if it has lost its register meanwhile. Neither choice changes a value.
"""

from typing import NamedTuple

import numpy as np

from ...functions import Op
from ...runtime.arrays import Ints
from ..forest import ARGUMENT, LEFT, NO_NODE, OP, RIGHT
from ..jit import helper, kernel
from ..plan import COLUMN, COPY
from ..tape import CHAIN

# Requests beyond `plan`'s. COPY stores a column as it is, and COLUMN with zeros at the holes.
EXACT_PRODUCT = CHAIN + 1

# In Sethi and Ullman's order, a tree of 2^n leaves needs n + 1 registers. The longest program
# has 2^9; its slope needs one more, and so does the other factor of a product.
REGISTERS = 12
PACK = 16  # requests that one block answers
_USES_WORTH_STORING = 4  # of a derivative


class Schedule(NamedTuple):
    """Instructions are laid out as in `plan`. Columns are numbered: inputs, stored, answers."""

    code: Ints
    packs: Ints  # where each pack's code starts, and the end
    launches: Ints  # each launch's first pack, and the end; the last launch gives the answers
    n_stored: int


class _Facts(NamedTuple):
    """By node."""

    uses: Ints
    column: Ints  # where it can be read, or -1
    level: Ints  # how many launches must come before it can be computed
    need: Ints  # the registers that it takes to get it into one


@helper()
def _survey(nodes: Ints, requests: Ints, n_inputs: int) -> _Facts:
    uses, column, level, need, differentiated = np.zeros((5, len(nodes)), np.int64)
    for asked in requests.ravel():
        uses[asked] += 1
    for node in range(len(nodes) - 1, -1, -1):
        for child in (nodes[node, LEFT], nodes[node, RIGHT]):
            if uses[node] and child != NO_NODE:
                uses[child] += 1
                differentiated[child] |= nodes[node, OP] == Op.DERIVATIVE
    n_columns = n_inputs
    for node in range(len(nodes)):
        op, left, right = nodes[node, OP], nodes[node, LEFT], nodes[node, RIGHT]
        column[node], need[node] = -1, 1
        if not uses[node]:  # it may have a fault, such as an input that does not exist
            continue
        for child in (left, right):
            if child != NO_NODE:
                level[node] = max(level[node], level[child] + (column[child] >= n_inputs))
        if op == Op.FIELD:
            column[node] = nodes[node, ARGUMENT]
        elif differentiated[node] or (op == Op.DERIVATIVE and uses[node] >= _USES_WORTH_STORING):
            column[node], n_columns = n_columns, n_columns + 1
        elif right != NO_NODE:
            need[node] = max(need[left], need[right]) + (need[left] == need[right])
        elif left != NO_NODE:
            need[node] = need[left]
    return _Facts(uses, column, level, need)


class _Registers(NamedTuple):
    held: Ints  # the node in each
    pins: Ints  # how many instructions wait for it
    used_at: Ints


@helper()
def _claim(registers: _Registers, node: int) -> int:
    """Give `node` the register that has gone unused the longest."""
    chosen = -1
    for register in range(REGISTERS):
        is_older = chosen < 0 or registers.used_at[register] < registers.used_at[chosen]
        if is_older and not registers.pins[register]:
            chosen = register
    if chosen < 0:
        raise ValueError("a term needs more registers than any program may")
    registers.held[chosen] = node
    return chosen


@helper()
def _holder(registers: _Registers, node: int) -> int:
    for register in range(REGISTERS):
        if registers.held[register] == node:
            return register
    return -1


@helper()
def _release(registers: _Registers, facts: _Facts, node: int, now: int) -> int:
    register = _holder(registers, node)
    registers.pins[register] -= 1
    registers.used_at[register] = now if facts.uses[node] > 1 else -1
    return register


@helper()
def _fetch(
    code: list[int], nodes: Ints, facts: _Facts, registers: _Registers, root: int, storing: bool
) -> None:
    """Emit code that leaves `root` pinned in a register. If `storing`, its column is unwritten."""
    stack = [(root, False)]
    while stack:
        node, has_operands = stack.pop()
        op, argument = nodes[node, OP], nodes[node, ARGUMENT]
        left, right, register = nodes[node, LEFT], nodes[node, RIGHT], _holder(registers, node)
        if register < 0:
            a = b = 0
            if facts.column[node] >= 0 and not (storing and node == root):
                op, a = Op.FIELD.value, facts.column[node]
            elif op == Op.DERIVATIVE:
                a = facts.column[left]
            elif has_operands:
                a = b = _release(registers, facts, left, len(code))
                if right != NO_NODE:
                    b = _release(registers, facts, right, len(code))
            elif left != NO_NODE:
                stack.append((node, True))
                if right != NO_NODE:
                    if facts.need[right] > facts.need[left]:
                        left, right = right, left
                    stack.append((right, False))
                stack.append((left, False))
                continue
            register = _claim(registers, node)
            for value in (op, argument, a, b, register):
                code.append(value)
        registers.pins[register] += 1


@kernel()
def schedule(nodes: Ints, request: int, requests: Ints, n_inputs: int) -> Schedule:
    """Code for `request` on each row of `requests`: a pair for a product, or else one node."""
    facts = _survey(nodes, requests, n_inputs)
    stored = np.flatnonzero(facts.column >= n_inputs)
    n_levels = 0
    for node in stored:
        n_levels = max(n_levels, facts.level[node] + 1)
    held, pins, used_at = np.zeros((3, REGISTERS), np.int64)
    registers = _Registers(held, pins, used_at)
    code, packs, launches = [0][:0], [0][:0], [0]
    for level in range(n_levels + 1):
        storing, count = level < n_levels, 0
        for row in range(len(stored) if storing else len(requests)):
            if storing:
                op, first, second = COPY, stored[row], stored[row]
                argument = facts.column[first]
                if facts.level[first] != level:
                    continue
            else:
                op, first, second = request, requests[row, 0], requests[row, -1]
                argument = n_inputs + len(stored) + row if request == COLUMN else row % PACK
            if count % PACK == 0:
                packs.append(len(code) // 5)
                for register in range(REGISTERS):
                    held[register], used_at[register] = NO_NODE, -1
            count += 1
            for node in (first, second):
                _fetch(code, nodes, facts, registers, node, storing)
            a = _release(registers, facts, first, len(code))
            b = _release(registers, facts, second, len(code))
            for value in (op, argument, a, b, 0):
                code.append(value)
        launches.append(len(packs))
    packs.append(len(code) // 5)
    return Schedule(np.array(code).reshape(-1, 5), np.array(packs), np.array(launches), len(stored))
