"""The two ways of reducing terms to what a fit needs, each with a bounded memory of its results."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ...execute.evaluator import Evaluator
from ...execute.forest import ARGUMENT, LEFT, NO_NODE, OP, RIGHT, TARGET, Forest, Keys
from ...execute.linear import row_products
from ...functions import Op
from ...runtime.arrays import Floats, Ints
from ..cache import BoundedCache


class Reduction(Protocol):
    def products(self, forest: Forest, pairs: Ints, keys: Keys) -> Floats:
        """The inner product of each pair of nodes."""

    def matrices(self, forest: Forest, groups: list[Ints]) -> list[Floats]:
        """For each group of nodes, a short matrix whose columns have those inner products."""

    def target(self, forest: Forest) -> Floats:
        """The left side at every row of the fit."""


class PairProducts:
    """A fit on every grid point. Only the products of terms that meet are kept."""

    def __init__(self, evaluators: Sequence[Evaluator], cache_bytes: int) -> None:
        self._evaluators = evaluators
        self.cache: BoundedCache[float] = BoundedCache(cache_bytes, value_bytes=0)

    def products(self, forest: Forest, pairs: Ints, keys: Keys) -> Floats:
        names = keys.tolist()

        def evaluate(unseen: list[int]) -> list[float]:
            wanted = _select(pairs, names, unseen)
            with np.errstate(all="ignore"):
                by_run = [each.products(forest.nodes, wanted) for each in self._evaluators]
                return list(sum(by_run[1:], by_run[0]).tolist())

        return np.array(self.cache.get_all(names, evaluate))

    def matrices(self, forest: Forest, groups: list[Ints]) -> list[Floats]:
        by_run = [each.compress(forest.nodes, groups) for each in self._evaluators]
        return [np.concatenate(parts) for parts in zip(*by_run, strict=True)]

    def target(self, forest: Forest) -> Floats:
        values = np.concatenate([each.grid.inputs[-1] for each in self._evaluators])
        return values[~np.isnan(values)]


class StoredVectors:
    """A fit on the image of a linear map. Each term is evaluated once, and its image is kept."""

    def __init__(
        self, evaluators: Sequence[Evaluator], cache_bytes: int, are_tapered: Sequence[bool]
    ) -> None:
        self._evaluators, self._are_tapered = evaluators, are_tapered
        self._length = sum(int(each.grid.windows.layout[:, 2].prod()) for each in evaluators)
        self.cache: BoundedCache[Floats] = BoundedCache(cache_bytes, value_bytes=8 * self._length)

    def vectors(self, forest: Forest, wanted: Ints) -> Floats:
        keys = forest.keys[wanted].tolist()

        def evaluate(unseen: list[int]) -> list[Floats]:
            nodes = _select(wanted, keys, unseen)
            by_run = [
                _tapered(each, forest.nodes, nodes)
                if is_tapered
                else each.projections(forest.nodes, nodes)
                for each, is_tapered in zip(self._evaluators, self._are_tapered, strict=True)
            ]
            # Copied, since a view would keep its whole batch alive.
            return [vector.copy() for vector in np.concatenate(by_run, axis=1)]

        return np.array(self.cache.get_all(keys, evaluate)).reshape(-1, self._length)

    def products(self, forest: Forest, pairs: Ints, keys: Keys) -> Floats:
        wanted, rows = np.unique(pairs, return_inverse=True)
        return row_products(self.vectors(forest, wanted), rows.reshape(-1, 2))

    def matrices(self, forest: Forest, groups: list[Ints]) -> list[Floats]:
        return [self.vectors(forest, group).T for group in groups]

    def target(self, forest: Forest) -> Floats:
        return np.asarray(self.vectors(forest, np.array([TARGET]))[0])


def _tapered(evaluator: Evaluator, nodes: Ints, wanted: Ints) -> Floats:
    """The projections of each node times the taper, which is the last input but one."""
    added = np.zeros((1 + len(wanted), nodes.shape[1]), np.int64)
    added[0, [OP, ARGUMENT, LEFT, RIGHT]] = (
        Op.FIELD,
        len(evaluator.grid.inputs) - 2,
        NO_NODE,
        NO_NODE,
    )
    added[1:, OP], added[1:, LEFT], added[1:, RIGHT] = Op.MUL, wanted, len(nodes)
    return evaluator.projections(np.vstack([nodes, added]), len(nodes) + np.arange(1, len(added)))


def _select(items: Ints, keys: list[int], chosen: list[int]) -> Ints:
    position = dict(zip(keys, range(len(keys)), strict=True))
    return items[[position[key] for key in chosen]]
