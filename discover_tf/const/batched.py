"""The fit of constants for a GPU, where a pass over the table must serve many programs at once.

Starts are tried on the CPU, since they take only the first rows. Then all programs descend in step:
each says which columns' products it needs next, and one request to the evaluator answers them all.
"""

import math
from collections.abc import Generator
from functools import cache
from itertools import pairwise

import numpy as np

from ..execute.backend import make_evaluator
from ..execute.forest import ARGUMENT, NO_NODE
from ..execute.jit import kernel, plain
from ..execute.linear import Stencils, Windows
from ..execute.tape import CHAIN, SLOPE, Tape, make_tape
from ..execute.threads import Threads
from ..execute.tiles import Grid
from ..functions import Op
from ..runtime.arrays import Floats, Ints
from . import descent
from .descent import Table, Work

Descent = Generator[Ints, Floats, tuple[float, float]]

_lower_triangle = cache(np.tril_indices)


class BatchedFitter:
    def __init__(self, table: Table, workspace_bytes: int) -> None:
        self._table, self._threads = table, Threads()
        self._evaluator = make_evaluator(_as_grid(table), workspace_bytes, "cuda")

    def __call__(self, tokens: Ints, numbers: Floats, offsets: Ints) -> Floats:
        """`descent.fit_programs` for programs of one term; returns its `fits`."""
        sizes, started = np.empty(len(numbers)), np.empty(len(offsets) - 1, np.bool_)
        shares = self._threads.shares(len(started))
        layout = self._table, numbers, sizes
        jobs = [(tokens, offsets[a : b + 1], *layout, started[a:b]) for a, b in shares]
        self._threads.run(_try_starts, jobs)

        graph, descents, finals = _Graph(len(self._table.columns)), [], []
        for (start, stop), descends in zip(pairwise(offsets), started.tolist(), strict=True):
            tape = _tape(tokens[start:stop], numbers[start:stop])
            columns = graph.add(tape, start)
            descents.append(_descend(tape, columns, sizes[start:stop], descends))
            finals.append(columns[[0, -1]])
        nodes, outcomes = np.array(graph.nodes), {}
        holders, positions = np.array(graph.numbers, np.int64).reshape(-1, 2).T

        waiting = {program: next(each) for program, each in enumerate(descents)}
        while waiting:
            nodes[holders, ARGUMENT] = numbers[positions].view(np.int64)
            pairs = [np.take(each, _lower_triangle(len(each))).T for each in waiting.values()]
            products = self._evaluator.products(nodes, np.concatenate(pairs))
            parts = np.split(products, np.cumsum([len(each) for each in pairs]))
            for program, part in zip(list(waiting), parts, strict=False):
                try:
                    waiting[program] = descents[program].send(part)
                except StopIteration as end:
                    outcomes[program] = end.value
                    del waiting[program]

        fits = np.array([outcomes[program] for program in range(len(descents))])
        nodes[holders, ARGUMENT] = numbers[positions].view(np.int64)
        if len(close := np.flatnonzero(fits[:, 0] < descent.NEARLY_EXACT)):
            matrices = self._evaluator.compress(nodes, [finals[program] for program in close])
            for fit, matrix in zip(close, matrices, strict=True):
                term, target = matrix.T
                fits[fit, 0] = np.square(target - fits[fit, 1] * term).sum() / (target @ target)
        fits[~(fits[:, 0] < math.inf), 0] = math.nan
        return fits


def _as_grid(table: Table) -> Grid:
    """Each row is a time slice of one point. Nothing reads the coordinates or the tables."""
    ints, floats = np.zeros((1, 1, 1), np.int64), np.zeros((1, 1, 1))
    stencils, windows = (
        Stencils(ints, floats, floats[0, 0], ints[0]),
        Windows(floats, ints, ints[0]),
    )
    inputs = np.vstack([table.columns, table.target])
    return Grid(inputs, floats[0], floats[0, 0], stencils, windows, table.guards, False)


class _Graph:
    """Tapes as nodes, with `tape.backward` written out. The first nodes are the inputs."""

    def __init__(self, n_columns: int) -> None:
        self._target = n_columns
        self.nodes = [(Op.FIELD.value, index, NO_NODE, NO_NODE) for index in range(n_columns + 1)]
        self.numbers: list[tuple[int, int]] = []  # a node, and its number's position in the batch
        self._one = self._node(Op.NUMBER.value, int(np.float64(1).view(np.int64)))

    def _node(self, op: int, argument: int, left: int = NO_NODE, right: int = NO_NODE) -> int:
        self.nodes.append((op, argument, left, right))
        return len(self.nodes) - 1

    def _chain(self, outer: int, op: int, side: int, operands: list[int]) -> int:
        """A SLOPE evaluates its operands, which the commonest operators can do without."""
        if op == Op.ADD or (op == Op.SUB and not side):
            return outer
        inner = operands[1 - side] if op == Op.MUL else self._node(SLOPE, 2 * op + side, *operands)
        return self._node(CHAIN, 0, outer, inner)

    def add(self, tape: Tape, position: int) -> Ints:
        """The nodes of the term, of its slope by each free constant, and of the target."""
        tokens, second, varies = tape.tokens.tolist(), tape.second.tolist(), tape.varies.tolist()
        values = [NO_NODE] * len(tokens)
        for at, (op, arity, column) in reversed(list(enumerate(tokens))):
            if arity:
                values[at] = self._node(op, 0, *(values[at + 1], values[second[at]])[:arity])
            elif op == Op.FIELD:
                values[at] = column
            else:
                values[at] = self._node(Op.NUMBER.value, 0)
                self.numbers.append((values[at], position + at))
        slopes = {0: self._one}
        for at, (op, arity, _) in enumerate(tokens):
            children = (at + 1, second[at])[:arity]
            for side, child in enumerate(children):
                if varies[child]:
                    operands = [values[each] for each in children]
                    slopes[child] = self._chain(slopes[at], op, side, operands)
        return np.array([values[0], *(slopes[at] for at in tape.free), self._target])


def _descend(tape: Tape, columns: Ints, sizes: Floats, descends: bool) -> Descent:
    """The last descent of `fit_programs`, which yields columns and is sent their products.

    Returns the misfit and the term's coefficient.
    """
    columns = columns if descends else columns[[0, -1]]
    size, unused = len(columns), np.empty((0, 0))
    grams, factor = np.empty((2, size, size)), np.empty((size, size))
    work = Work(unused, unused, unused, grams, factor, np.empty(size))
    at, damping, accepted = tape.numbers[tape.free], 0.0, 0
    misfit, weight = _misfit(work, accepted, (yield columns))
    for _ in range(descent.MOST_STEPS if descends else 0):
        if not _propose(tape, work, accepted, at, sizes, misfit, damping):
            break
        reached, its_weight = _misfit(work, 1 - accepted, (yield columns))
        damping = descent.next_damping(damping, reached < misfit)
        if reached < misfit:
            at, misfit, weight, accepted = (
                tape.numbers[tape.free],
                reached,
                its_weight,
                1 - accepted,
            )
    tape.numbers[tape.free] = at
    return misfit, weight


@kernel()
def _try_starts(
    tokens: Ints, offsets: Ints, table: Table, numbers: Floats, sizes: Floats, started: Ints
) -> None:
    work = descent.make_work(offsets)
    for program in range(len(offsets) - 1):
        start, stop = offsets[program], offsets[program + 1]
        tape = make_tape(tokens[start:stop], numbers[start:stop], False)
        own_sizes, best = descent.best_start(tape, table, work)
        started[program] = len(best) > 0
        for node, size in enumerate(own_sizes):
            sizes[start + node] = size
        for c, value in enumerate(best):
            tape.numbers[tape.free[c]] = value


@kernel()
def _tape(tokens: Ints, numbers: Floats) -> Tape:
    return make_tape(tokens, numbers, False)


@kernel()
def _misfit(work: Work, which: int, products: Floats) -> tuple[float, float]:
    gram, entry, one = work.grams[which], 0, plain(1)
    for i in range(len(gram)):
        for j in range(i + 1):
            gram[i, j], entry = products[entry], entry + 1
    return descent.solve(work, gram, one, len(gram) - 1, one, 0.0), work.solution[0]


@kernel()
def _propose(
    tape: Tape, work: Work, accepted: int, at: Floats, sizes: Floats, misfit: float, damping: float
) -> bool:
    return descent.propose(tape, work, accepted, at, sizes, misfit, damping, descent.FINE)
