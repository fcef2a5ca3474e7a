"""Terms at points where the fields' derivatives are known, for the same kernels as on a grid.

The points are one per cell of a grid, anywhere within it. So they are stored as that grid would
be, and its tiles and windows serve them too.
"""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from ...config import DiscoverConfig
from ...execute.forest import Grammar
from ...execute.linear import Stencils, Windows
from ...execute.pointwise import GUARDS
from ...execute.tiles import Grid
from ...functions import Token
from ...library import Variables
from ...runtime.arrays import Floats
from .chain_rule import ChainRule, Source
from .finite_diff import Axis
from .grid import Run
from .terms import TermSpace
from .weak_form import make_windows

_FINE_ENOUGH = 41  # points along an axis, for its windows to have their usual share of it


def sources_up_to(variables: Variables, time_order: int, space_order: int) -> list[Source]:
    """What a right side may use. Those without a space derivative come first, as on a grid."""
    in_space = product(range(space_order + 1), repeat=len(variables.space))
    return [
        (field, (*orders, in_time))
        for orders in in_space
        if sum(orders) <= space_order
        for in_time in range(time_order)
        for field in range(len(variables.fields))
    ]


def point_run(cells: list[Axis], inputs: Floats, config: DiscoverConfig) -> Run:
    """`inputs` are in `ChainRule`'s order. Along a row, time is the slowest of the cells' axes."""
    sizes = [len(axis.values) for axis in cells[:-1]]
    strides = [math.prod(sizes[index + 1 :]) for index in range(len(cells))]
    none = np.zeros((1, 1, 1))
    grid = Grid(
        inputs,
        np.zeros((len(sizes), math.prod(sizes))),
        cells[-1].values,
        Stencils(none.astype(np.int64), none, np.ones(1), np.zeros((1, 5), np.int64)),
        _windows(cells, strides),
        GUARDS[str(config.guards)],
        bool(np.isnan(inputs[-1]).any()),
    )
    return Run(grid, cells)


def _windows(cells: Sequence[Axis], strides: Sequence[int]) -> Windows:
    """Those of a finer grid, summed over each cell.

    A coarse grid's own windows are widened for its stencils, until they are all alike.
    """
    sizes = [len(axis.values) for axis in cells]
    splits = [math.ceil(_FINE_ENOUGH / size) for size in sizes]
    finer = [
        axis._replace(values=np.arange(size * split, dtype=float))
        for axis, size, split in zip(cells, sizes, splits, strict=True)
    ]
    fine = make_windows(finer, strides)
    weights = np.zeros((*fine.weights.shape[:2], max(sizes)))
    for own, parts, size, split in zip(weights, fine.weights, sizes, splits, strict=True):
        own[:, :size] = parts[:, : size * split].reshape(-1, size, split).sum(axis=2)
    shares = fine.spans / np.reshape(splits, (-1, 1, 1))
    spans = np.stack([np.floor(shares[..., 0]), np.ceil(shares[..., 1])], axis=-1).astype(np.int64)
    return Windows(weights, spans, np.column_stack([sizes, fine.layout[:, 1:]]))


class PointSpace(TermSpace):
    """Its derivatives are exact, given those of the fields."""

    def __init__(
        self, run: Run, sources: Sequence[Source], variables: Variables, config: DiscoverConfig
    ) -> None:
        # Under these stencils, and no others, the parser keeps each derivative as one node.
        super().__init__([run], variables, config.replace(stencils="sixth-order"))
        self._sources = sources
        self._evaluators[:] = [ChainRule(each, sources, variables) for each in self._evaluators]

    def thinned(self, most_points: int, fewest_slices: int, **changes: object) -> "PointSpace":
        run, config = self.runs[0].thinned(most_points, fewest_slices), self.config
        return PointSpace(run, self._sources, self.variables, config.replace(**changes))

    def grammar(self, tokens: Sequence[Token]) -> Grammar:
        grammar = super().grammar(tokens)
        grammar.tokens[:, -1] = 0  # no axis wraps
        n_bare = sum(not any(orders[:-1]) for _, orders in self._sources)
        return grammar._replace(target_input=n_bare)
