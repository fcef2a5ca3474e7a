"""The two ways of reducing terms to what a fit needs, each with a bounded memory of its results."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Generic, Protocol, TypeVar

import numpy as np

from ...execute.evaluator import Evaluator
from ...execute.forest import TARGET, Forest, Ints, Keys
from ...execute.linear import Floats, row_products

V = TypeVar("V")

_ENTRY_OVERHEAD = 200  # bytes for a dict slot, a key and the value's header


class BoundedCache(Generic[V]):
    """A dict that forgets its older half when it outgrows its budget."""

    def __init__(self, budget_bytes: int, value_bytes: int) -> None:
        self.entries: dict[Hashable, V] = {}
        self._capacity = budget_bytes // (value_bytes + _ENTRY_OVERHEAD)

    def look_up(self, keys: Iterable[Hashable]) -> tuple[list[V], list[int]]:
        """Values by key, and the positions at which there was none."""
        found = list(map(self.entries.get, keys))
        return found, [at for at, value in enumerate(found) if value is None]  # type: ignore[return-value]

    def store(self, items: Iterable[tuple[Hashable, V]]) -> None:
        self.entries.update(items)
        if len(self.entries) > self._capacity:
            forgotten = len(self.entries) - self._capacity // 2
            self.entries = dict(islice(self.entries.items(), forgotten, None))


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
        found, missing = self.cache.look_up(keys.tolist())
        products = np.array(found, np.float64)
        if missing:
            with np.errstate(all="ignore"):
                new = sum(each.products(forest.nodes, pairs[missing]) for each in self._evaluators)
            products[missing] = new
            self.cache.store(zip(keys[missing].tolist(), products[missing].tolist(), strict=True))
        return products

    def matrices(self, forest: Forest, groups: list[Ints]) -> list[Floats]:
        by_run = [each.compress(forest.nodes, groups) for each in self._evaluators]
        return [np.concatenate(parts) for parts in zip(*by_run, strict=True)]

    def target(self, forest: Forest) -> Floats:
        return np.concatenate([each.grid.inputs[-1] for each in self._evaluators])


class StoredVectors:
    """A fit on the image of a linear map. Each term is evaluated once, and its image is kept."""

    def __init__(self, evaluators: Sequence[Evaluator], cache_bytes: int) -> None:
        self._evaluators = evaluators
        length = sum(int(each.grid.windows.layout[:, 2].prod()) for each in evaluators)
        self.cache: BoundedCache[Floats] = BoundedCache(cache_bytes, value_bytes=8 * length)

    def vectors(self, forest: Forest, wanted: Ints) -> Floats:
        keys = forest.keys[wanted].tolist()
        found, missing = self.cache.look_up(keys)
        if missing:
            by_run = [each.projections(forest.nodes, wanted[missing]) for each in self._evaluators]
            for at, vector in zip(missing, np.concatenate(by_run, axis=1), strict=True):
                found[at] = vector.copy()  # a view would keep its whole batch alive
            self.cache.store((keys[at], found[at]) for at in missing)
        return np.array(found)

    def products(self, forest: Forest, pairs: Ints, keys: Keys) -> Floats:
        wanted, rows = np.unique(pairs, return_inverse=True)
        return row_products(self.vectors(forest, wanted), rows.reshape(-1, 2))

    def matrices(self, forest: Forest, groups: list[Ints]) -> list[Floats]:
        return [self.vectors(forest, group).T for group in groups]

    def target(self, forest: Forest) -> Floats:
        return np.asarray(self.vectors(forest, np.array([TARGET]))[0])
