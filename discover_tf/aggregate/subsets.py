"""Best-subset regression over a bank of terms, from their Gram matrix, by beam search."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Floats, Ints
from .criterion import criterion

_WIDTH = 60
_INDEPENDENT = 1e-11  # a term joins a subset if this share of its square lies outside its span
_REFINEMENTS = 2
_POOL_INDEPENDENT = 1e-8

Subset = tuple[int, ...]
Criterion = Callable[[Floats, Floats], Floats]  # of squared residuals and penalties


class _Beam(NamedTuple):
    """Subsets of one size, each with every column's part that it does not explain."""

    members: Ints  # (subsets, size)
    basis: Floats  # (subsets, size, columns): each column along the subset's orthonormal basis
    lengths: Floats  # (subsets, columns): what is left of each column's square
    overlaps: Floats  # (subsets, columns): and of its product with the target


def best_subsets(
    gram: Floats,
    penalties: Floats,
    pools: Iterable[Sequence[int]],
    n_required: int,
    largest: int,
    criterion: Criterion = criterion,
    width: int = _WIDTH,
) -> dict[Subset, float]:
    """Good subsets of each size, with their relative squared residuals.

    `gram` is that of unit columns: the required ones, the others, and the target. A beam of subsets
    grows from the required terms, and from each of `pools` pruned down. Each size is then tried
    again from the leaders with one term taken out, which undoes a greedy start.
    """
    found: dict[int, dict[Subset, tuple[float, float]]] = defaultdict(dict)
    grown: set[Subset] = set()

    def leaders(size: int, count: int) -> list[Subset]:
        return sorted(found[size], key=found[size].__getitem__)[:count]

    def grow(parents: Iterable[Subset]) -> None:
        unseen = [parent for parent in dict.fromkeys(parents) if parent not in grown]
        grown.update(unseen)
        if unseen:
            size = len(unseen[0])
            beam = _beam_of(gram, np.array(unseen, int).reshape(len(unseen), size))
            residuals = beam.lengths[:, -1]
            scores = criterion(residuals, penalties[beam.members].sum(axis=1))
            found[size].update(zip(unseen, zip(scores, residuals, strict=True), strict=True))
            found[size + 1].update(_children(beam, penalties, criterion, 2 * width))

    sizes = range(n_required + 1, largest + 1)
    grow([tuple(range(n_required))])
    pruned = [subset for pool in pools for subset in _prune(gram, list(pool), n_required)]
    for size in sizes:
        grow(subset for subset in pruned if len(subset) == size)
    for _ in range(_REFINEMENTS):
        for size in sizes[:-1]:
            grow(leaders(size, width))
        for size in reversed(sizes):
            best = leaders(size, max(width // 10, 1))
            grow(each[:at] + each[at + 1 :] for each in best for at in range(n_required, size))
    return {
        subset: float(residual)
        for size in range(1, largest + 1)
        for subset, (_, residual) in found[size].items()
    }


def _prune(gram: Floats, pool: list[int], n_required: int) -> Iterator[Subset]:
    """Fit the pool's columns together, then drop the least useful one at a time.

    This finds terms that largely cancel, none of which looks good until the others are there.
    """
    members, left = [], gram[np.ix_(pool, pool)]
    for column in range(len(left)):
        if column < n_required or left[column, column] > _POOL_INDEPENDENT:
            members.append(pool[column])
            left -= np.outer(left[column], left[column] / max(left[column, column], _INDEPENDENT))
    inverse = np.linalg.inv(gram[np.ix_(members, members)] + 1e-13 * np.eye(len(members)))
    while len(members) > n_required:
        yield tuple(members)
        losses = (inverse @ gram[-1, members]) ** 2 / np.abs(np.diag(inverse))
        out = n_required + int(np.argmin(losses[n_required:]))
        kept = np.arange(len(members)) != out
        inverse = (inverse - np.outer(inverse[out], inverse[out] / inverse[out, out]))[kept][
            :, kept
        ]
        del members[out]


def _beam_of(gram: Floats, members: Ints) -> _Beam:
    rows = np.arange(len(members))
    basis = np.empty((*members.shape, len(gram)))
    for step, chosen in enumerate(members.T):
        earlier = basis[:, :step]
        left = gram[chosen] - np.einsum("sk,skn->sn", earlier[rows, :, chosen], earlier)
        basis[:, step] = left / np.sqrt(np.maximum(left[rows, chosen], _INDEPENDENT))[:, None]
    lengths = np.maximum(1 - np.einsum("skn,skn->sn", basis, basis), 0)
    return _Beam(members, basis, lengths, gram[-1] - np.einsum("sk,skn->sn", basis[..., -1], basis))


def _children(
    beam: _Beam, penalties: Floats, criterion: Criterion, count: int
) -> Iterator[tuple[Subset, tuple[float, float]]]:
    """The best subsets with one more term, each with its criterion and residual."""
    parents, terms = np.nonzero(beam.lengths[:, :-1] > _INDEPENDENT)
    gains = beam.overlaps[parents, terms] ** 2 / beam.lengths[parents, terms]
    residuals = np.maximum(beam.lengths[parents, -1] - gains, 0)
    scores = criterion(residuals, penalties[beam.members].sum(axis=1)[parents] + penalties[terms])
    best = scores <= (np.partition(scores, count)[count] if len(scores) > count else np.inf)
    subsets = np.sort(np.column_stack([beam.members[parents[best]], terms[best]]), axis=1)
    figures = zip(scores[best].tolist(), residuals[best].tolist(), strict=True)
    return zip(map(tuple, subsets.tolist()), figures, strict=True)
