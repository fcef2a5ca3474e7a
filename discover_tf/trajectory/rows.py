"""Terms at the nodes of a trajectory, as columns for the search and the tests that grids use."""

import math
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np

from ..config import DiscoverConfig
from ..execute.forest import TARGET
from ..execute.linear import Stencils, Windows
from ..execute.pointwise import GUARDS
from ..execute.tiles import Grid
from ..library import Derivative, Variables
from ..program import Program
from ..runtime.arrays import Floats, Ints
from ..task.pde.chain_rule import ChainRule, Source
from ..task.pde.finite_diff import Axis
from ..task.pde.grid import Run
from ..task.pde.point_space import PointSpace
from ..task.pde.terms import Change
from .measurements import Measurements

_DEEPEST_DRAW = 2  # derivatives of a formula


class NodeSpace(PointSpace):
    """`inputs` has the sources, the coordinates and the left side, each at every node."""

    def __init__(
        self,
        inputs: Floats,
        sources: Sequence[Source],
        data: Measurements,
        variables: Variables,
        config: DiscoverConfig,
        n_rows: int = 1,
    ) -> None:
        none, n_space = np.zeros((1, 1, 1)), len(variables.space)
        # The kernels see one time slice, with one window for each row.
        grid = Grid(
            inputs,
            np.zeros((n_space, inputs.shape[1])),
            np.zeros(1),
            Stencils(none.astype(np.int64), none, np.ones(1), np.zeros((1, 5), np.int64)),
            Windows(none, none.astype(np.int64), np.array([[1, 1, n_rows]])),
            GUARDS[str(config.guards)],
            False,
        )
        axes = list(map(Axis, variables.axes, inputs[len(sources) : -1]))
        self.data, left_side = data, Derivative(data.field, (*[0] * n_space, data.time_order))
        super().__init__(Run(grid, axes, left_side, data.runs[0].units), sources, variables, config)

    def with_slopes(self, terms: Sequence[Program]) -> Callable[[], Floats]:
        """See `ChainRule.with_slopes`. It raises FloatingPointError for a malformed term."""
        forest, (rule,) = self.parse_whole(terms), self._evaluators
        if forest.faults.any():
            raise FloatingPointError("a term is malformed")
        assert isinstance(rule, ChainRule)
        return rule.with_slopes(forest.nodes, forest.members[::2])

    def values(self, terms: Sequence[Program], run: int = 0) -> Floats:
        forest = self.parse_whole(terms)
        found = np.full((len(terms), self.runs[0].size), np.nan)
        columns = self._evaluators[0].columns(forest.nodes, forest.members[::2])
        found[forest.faults == 0] = columns.reshape(-1, found.shape[1])
        return found

    def samples(self, terms: Sequence[Program]) -> Floats:
        return np.vstack([self.values(terms), self.runs[0].grid.inputs[-1]])


class TangentSpace(NodeSpace):
    """A term's column is what it would do to the measurements, to first order and whitened.

    So least squares on these rows is one Gauss-Newton step, for any sum of terms.
    """

    def __init__(
        self,
        nodes: tuple[Floats, Sequence[Source], Measurements, Variables, DiscoverConfig],
        effects: Callable[[Floats], Floats],
        target: Floats,
        expected: float,
    ) -> None:
        super().__init__(*nodes, len(target))
        self._arguments = nodes, effects, target, expected
        self.effects, (rule,) = effects, self._evaluators
        self.pixels = self.data.pixels
        self.white_rows = max(round(expected), 1)
        self.noise_floor = math.sqrt(2 * expected / (target @ target or 1))

        def projections(nodes: Ints, wanted: Ints) -> Floats:
            values = rule.columns(nodes, wanted).reshape(len(wanted), -1)
            return np.where(wanted[:, None] == TARGET, target, effects(values))

        rule.projections = projections  # type: ignore[method-assign]

    def for_draws(self) -> "TangentSpace":
        """The same, for the controller's programs, whose deep derivatives would take most time."""
        other = TangentSpace(*self._arguments)
        other._evaluators[0].deepest = _DEEPEST_DRAW  # type: ignore[attr-defined]
        return other

    @property
    def cruder(self) -> Self:
        """It has no stencils."""
        return self

    def through(self, axis: int, change: Change) -> Self:
        """It has no windows to change."""
        return self
