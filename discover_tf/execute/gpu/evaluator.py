"""Answering requests about nodes on a GPU, one slab of time slices after another.

Sums are cut into chunks and bands by the grid alone, and added in order. So an answer depends
neither on the size of a slab, nor on what else was asked, nor on the card's free memory.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...runtime.arrays import Floats, Ints
from ..evaluator import Evaluator
from ..linear import Stencils, Windows
from ..plan import COLUMN, PRODUCT
from ..tiles import Grid
from . import runtime
from .gram import square_root
from .interpreter import CHUNK, SUMS, Data, Slab, count_chunks, interpret
from .memory import Resident, resident
from .runtime import THREADS, DeviceArray
from .schedule import EXACT_PRODUCT, PACK, Schedule, schedule
from .sums import SHARERS, Averaging, add_chunks, average

_WORKSPACE_FACTOR = 8  # over the CPU's: a slab must be large to repay its launches
_LARGEST_SLAB = 2**31  # the interpreter divides places in 32 bits


class _Room(NamedTuple):
    """What one answer takes of the work space, in numbers."""

    per_band: int
    total: int


class _Done(NamedTuple):
    """A slab that the interpreter has been through. The last three are places in `work`."""

    slab: Slab
    work: DeviceArray
    columns_at: int
    scratch_at: int
    totals_at: int


Finish = Callable[[Iterator[_Done], int], Floats]


class GpuEvaluator(Evaluator):
    device = "cuda"

    def __init__(self, grid: Grid, workspace_bytes: int) -> None:
        self.grid = grid
        self._workspace_bytes = _WORKSPACE_FACTOR * workspace_bytes
        self._slice_size, self._size = grid.space.shape[1], grid.inputs.shape[1]
        self._slices_per_band = max(1, min(CHUNK, self._size) // self._slice_size)
        self._band_size = self._slices_per_band * self._slice_size

    @cached_property
    def _resident(self) -> Resident:
        return resident(self.grid.inputs)

    @cached_property
    def _coordinates(self) -> tuple[DeviceArray, DeviceArray]:
        return runtime.upload(self.grid.space), runtime.upload(self.grid.times)

    @cached_property
    def _stencils(self) -> Stencils:
        return Stencils._make(map(runtime.upload, self.grid.stencils))

    @cached_property
    def _windows(self) -> Windows:
        return Windows._make(map(runtime.upload, self.grid.windows))

    def products(self, nodes: Ints, pairs: Ints) -> Floats:
        return self._products(nodes, PRODUCT, pairs)[:, 0].copy()

    def compress(self, nodes: Ints, groups: list[Ints]) -> list[Floats]:
        pairs = [np.take(group, np.tril_indices(len(group))).T for group in groups]
        products = self._products(nodes, EXACT_PRODUCT, np.concatenate(pairs))
        parts = np.split(products, np.cumsum([len(each) for each in pairs[:-1]], dtype=int))
        return [square_root(part, len(group)) for part, group in zip(parts, groups, strict=True)]

    def projections(self, nodes: Ints, wanted: Ints) -> Floats:
        *in_space, (_, _, in_time) = self.grid.windows.layout.tolist()
        widths = [self._slice_size]  # of a slice, as its axes give way to their windows
        for length, _, n_windows in in_space:
            widths.append(widths[-1] // length * n_windows)

        def average_slabs(slabs: Iterator[_Done], count: int) -> Floats:
            n_totals = count * in_time * widths[-1]
            for slab, work, source, out, totals in slabs:
                slices = slab.size // slab.slice_size
                for axis, (length, stride, _) in enumerate(in_space):
                    size, sharers = count * slices * widths[axis + 1], SHARERS if stride == 1 else 1
                    self._average(work, axis, source, out, size, 0, length, stride, sharers)
                    source, out = out, out + size
                time = len(in_space)
                self._average(
                    work, time, source, totals, n_totals, slab.first, slices, widths[-1], 1
                )
            return _download(work, totals, n_totals).reshape(count, -1)

        room = _Room(self._slices_per_band * sum(widths[1:]), in_time * widths[-1])
        return self._in_slabs(nodes, COLUMN, wanted[:, None], room, average_slabs)

    def columns(self, nodes: Ints, wanted: Ints) -> Floats:
        def download_slabs(slabs: Iterator[_Done], count: int) -> Floats:
            values = np.empty((count, self._size // self._slice_size, self._slice_size))
            for slab, work, columns_at, _, _ in slabs:
                part = _download(work, columns_at, count * slab.size)
                slices = slice(slab.first, slab.first + slab.size // slab.slice_size)
                values[:, slices] = part.reshape(count, -1, slab.slice_size)
            return values

        return self._in_slabs(nodes, COLUMN, wanted[:, None], _Room(0, 0), download_slabs)

    def _products(self, nodes: Ints, request: int, pairs: Ints) -> Floats:
        """(pairs, 2): the high and the low part of each."""

        def add_slabs(slabs: Iterator[_Done], count: int) -> Floats:
            width = math.ceil(count / PACK) * SUMS
            for slab, work, _, sums, totals in slabs:
                rows = sums, count_chunks(slab.size, slab.band_size), width
                blocks = math.ceil(width / 2 / THREADS)
                runtime.launch(add_chunks, blocks, work, *rows, totals, slab.first)
            return _download(work, totals, 2 * count).reshape(count, 2)

        room = _Room(2 * count_chunks(self._band_size, self._band_size), 2)
        return self._in_slabs(nodes, request, pairs, room, add_slabs).reshape(-1, 2)

    def _average(self, work: DeviceArray, *fields: int) -> None:
        job = Averaging(*fields)
        blocks = math.ceil(job.n_out * job.sharers / THREADS)
        runtime.launch(average, blocks, work, self._windows, job)

    def _in_slabs(
        self, nodes: Ints, request: int, requests: Ints, room: _Room, finish: Finish
    ) -> Floats:
        """`finish` of the slabs, for as many requests at a time as leave room for one band."""
        count, n_inputs = len(requests), len(self.grid.inputs)
        if not count:
            return np.empty(0)
        plan = schedule(nodes, request, np.ascontiguousarray(requests), n_inputs)
        n_answers = count if request == COLUMN else math.ceil(count / PACK) * PACK
        n_columns = plan.n_stored + (count if request == COLUMN else 0)
        n_streamed = n_inputs if self._resident.inputs is None else 0
        per_band = (n_columns + n_streamed) * self._band_size + n_answers * room.per_band
        budget = int(min(self._workspace_bytes, self._resident.most_work_bytes)) // 8
        bands = (budget - n_answers * room.total) // max(per_band, 1)
        if bands < 1 and count > 1:
            answer = partial(self._in_slabs, nodes, request, room=room, finish=finish)
            return np.concatenate([answer(half) for half in np.array_split(requests, 2)])

        most_bands = min(math.ceil(self._size / self._band_size), _LARGEST_SLAB // self._band_size)
        bands = max(1, min(bands, most_bands))
        step, totals_at = bands * self._band_size, bands * per_band
        with self._resident.lock:
            work = self._resident.work(totals_at + n_answers * room.total, budget)
            scratch_at = (n_columns + n_streamed) * step
            slabs = self._interpret(
                plan, request != COLUMN, work, step, n_columns * step, scratch_at
            )
            done = (_Done(s, work, plan.n_stored * s.size, scratch_at, totals_at) for s in slabs)
            return finish(done, count)

    def _interpret(
        self, plan: Schedule, adds: bool, work: DeviceArray, step: int, stream_at: int, sums_at: int
    ) -> Iterator[Slab]:
        grid, inputs = self.grid, self._resident.inputs
        data = Data(work if inputs is None else inputs, work, *self._coordinates)
        code, packs = runtime.upload(plan.code), runtime.upload(plan.packs)
        for start in range(0, self._size, step):
            size = min(step, self._size - start)
            if inputs is None:
                for row, values in enumerate(grid.inputs):
                    at = stream_at + row * size
                    work[at : at + size].copy_to_device(values[start : start + size])
            slab = Slab(
                first=start // self._slice_size,
                size=size,
                slice_size=self._slice_size,
                band_size=self._band_size,
                n_inputs=len(grid.inputs),
                inputs_at=stream_at if inputs is None else start,
                inputs_stride=size if inputs is None else self._size,
                sums_at=sums_at,
                guards=int(grid.guards),
                has_holes=int(grid.has_holes),
            )
            for first, end in pairwise(plan.launches.tolist()):
                blocks = (end - first) * count_chunks(size, self._band_size)
                which = first, end - first, int(adds and end == plan.launches[-1])
                runtime.launch(interpret, blocks, code, packs, *which, data, self._stencils, slab)
            yield slab


def _download(work: DeviceArray, at: int, size: int) -> Floats:
    return np.asarray(work[at : at + size].copy_to_host())
