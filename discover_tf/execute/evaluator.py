"""Answering requests about a forest's nodes on one grid: on all cores, in bounded memory."""

import math
from collections.abc import Callable

import numpy as np

from ..runtime.arrays import Floats, Ints
from .linear import VECTOR, average
from .plan import COLUMN, PRODUCT, PROJECTION, TRIANGLE, plan
from .threads import Threads
from .tiles import SCRATCH_REGISTERS, Grid, run

_TILE_POINTS = 1024
# Sums are split into chunks by the grid alone, so threads cannot change their rounding.
_MOST_CHUNKS = 64
_WORK_WORTH_A_THREAD = 1_000_000  # instructions times points

Finish = Callable[[Floats, Ints], list[Floats]]


class Evaluator:
    device = "cpu"

    def __init__(self, grid: Grid, workspace_bytes: int) -> None:
        self.grid = grid
        self._budget = workspace_bytes // 8
        n_times, points = len(grid.times), grid.space.shape[1]
        self._slices_per_tile = max(1, min(_TILE_POINTS // points, n_times))
        self._register_size = math.ceil(self._slices_per_tile * points / VECTOR) * VECTOR
        n_tiles = math.ceil(n_times / self._slices_per_tile)
        starts = np.arange(0, n_times, math.ceil(n_tiles / _MOST_CHUNKS) * self._slices_per_tile)
        self._chunks = np.column_stack([np.arange(len(starts)), starts, [*starts[1:], n_times]])
        self._threads = Threads()
        self._workspace: Floats = np.empty(0)

    def products(self, nodes: Ints, pairs: Ints) -> Floats:
        """The sum over the grid of each pair's product."""

        def add_chunks(out: Floats, _places: Ints) -> list[Floats]:
            # `sum` would change its order of addition when there is a single pair.
            with np.errstate(all="ignore"):
                return [out.cumsum(axis=0)[-1]]

        sizes = np.ones(len(pairs), np.int64)
        return np.concatenate(
            self._answer(nodes, PRODUCT, pairs.ravel(), 2 * sizes, sizes, add_chunks)
        )

    def compress(self, nodes: Ints, groups: list[Ints]) -> list[Floats]:
        """For each group, a short matrix whose columns have the same lengths and angles."""

        def stack_chunks(out: Floats, places: Ints) -> list[Floats]:
            parts = np.split(out, places[1:-1], axis=1)
            return [part.reshape(-1, math.isqrt(part.shape[1])) for part in parts]

        sizes = np.array([len(group) for group in groups])
        return self._answer(nodes, TRIANGLE, np.concatenate(groups), sizes, sizes**2, stack_chunks)

    def projections(self, nodes: Ints, wanted: Ints) -> Floats:
        """(wanted, windows): each node averaged over every window in space and time."""
        windows = self.grid.windows
        *in_space, in_time = windows.layout[:, 2]

        def average_in_time(out: Floats, places: Ints) -> list[Floats]:
            means = np.empty((in_time, len(places) - 1, math.prod(in_space)))
            average(windows, len(in_space), out.shape[1], out.ravel(), means.ravel())
            return [means.swapaxes(0, 1).reshape(len(places) - 1, -1)]

        return self._each(nodes, PROJECTION, wanted, math.prod(in_space), average_in_time)

    def columns(self, nodes: Ints, wanted: Ints) -> Floats:
        """(wanted, times, points in a slice): each node's values."""

        def by_node(out: Floats, places: Ints) -> list[Floats]:
            return [out.reshape(len(out), len(places) - 1, -1).swapaxes(0, 1)]

        return self._each(nodes, COLUMN, wanted, self.grid.space.shape[1], by_node)

    def _each(self, nodes: Ints, request: int, wanted: Ints, width: int, finish: Finish) -> Floats:
        if not len(wanted):
            return np.empty(0)
        ones = np.ones(len(wanted), np.int64)
        return np.concatenate(self._answer(nodes, request, wanted, ones, ones * width, finish))

    def _answer(
        self, nodes: Ints, request: int, groups: Ints, sizes: Ints, widths: Ints, finish: Finish
    ) -> list[Floats]:
        """`finish` of the output, in parts that fit. Groups have `sizes` and answers `widths`."""
        offsets, places = np.append(0, sizes.cumsum()), np.append(0, widths.cumsum())
        code, n_registers = plan(nodes, request, groups, offsets, places)
        work = len(code) * self.grid.inputs.shape[1]
        threads = min(self._threads.count, len(self._chunks), 1 + work // _WORK_WORTH_A_THREAD)
        per_thread = (n_registers + SCRATCH_REGISTERS) * self._register_size
        rows = len(self._chunks) if request in (PRODUCT, TRIANGLE) else len(self.grid.times)
        if len(sizes) > 1 and threads * per_thread + rows * places[-1] > self._budget:
            half = len(sizes) // 2
            first = groups[: offsets[half]], sizes[:half], widths[:half]
            second = groups[offsets[half] :], sizes[half:], widths[half:]
            return [
                *self._answer(nodes, request, *first, finish),
                *self._answer(nodes, request, *second, finish),
            ]
        threads = max(1, min(threads, self._budget // per_thread))
        registers = self._aligned(threads * per_thread).reshape(threads, -1, self._register_size)
        out = np.zeros((rows, places[-1]))
        self._run(code, registers, out)
        return finish(out, places)

    def _run(self, code: Ints, registers: Floats, out: Floats) -> None:
        jobs = [
            (code, self.grid, chunks, self._slices_per_tile, own, out)
            for chunks, own in zip(
                np.array_split(self._chunks, len(registers)), registers, strict=True
            )
        ]
        self._threads.run(run, jobs)

    def _aligned(self, size: int) -> Floats:
        if len(self._workspace) < size + VECTOR:
            self._workspace = np.empty(size + VECTOR)
        start = -(self._workspace.ctypes.data // 8) % VECTOR
        return self._workspace[start : start + size]
