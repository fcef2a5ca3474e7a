"""Whether the user's priors would let the controller write terms that came from elsewhere."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any

import numpy as np

from ..config import DiscoverConfig
from ..library import Library
from ..runtime.tf_runtime import start, tf
from ..subroutines import Tree, TreeTracker
from . import Custom, JointPrior

_LANES = 256


def are_allowed(library: Library, config: DiscoverConfig, terms: Sequence[list[int]]) -> list[bool]:
    """A term is, if none of its tokens is banned as a whole program, or as the first of a sum."""
    prior = JointPrior(library, tuple(map(Custom, config.custom_priors)))
    allowed = np.zeros(len(terms), bool)
    for prefix in ([], library.encode(["add"])) if "add" in library.names else ([],):
        for first in range(0, len(terms), _LANES):
            programs = [prefix + term for term in terms[first : first + _LANES]]
            banned = _banned(prior, programs)[len(prefix) :]
            allowed[first : first + _LANES] |= ~banned.any(axis=0)
    return list(allowed)


def _banned(prior: JointPrior, programs: list[list[int]]) -> np.ndarray:
    """(steps, programs)"""
    tokens = np.array(list(zip_longest(*programs, *[[]] * (_LANES - len(programs)), fillvalue=-1)))
    tracker, advance = _compiled(prior, max(64, 1 << len(tokens).bit_length()))
    found = []
    with tf.device(start("cpu")):
        tree, stack = tracker.empty_tree(), tracker.empty_stack()
        for step, row in enumerate(tokens):
            tree, stack, is_banned = advance(tree, stack, row, np.array(step))
            found.append(np.asarray(is_banned))
    return np.array(found)[:, : len(programs)]


@lru_cache(maxsize=8)
def _compiled(prior: JointPrior, max_length: int) -> tuple[TreeTracker, Any]:
    tracker = TreeTracker(prior.library, max_length, _LANES)

    def advance(tree: Tree, stack: tf.Tensor, token: tf.Tensor, step: tf.Tensor) -> Any:
        chosen = tf.one_hot(token, len(prior.library), True, False, axis=0)
        is_banned = tf.reduce_any(chosen & (prior(tree) == -np.inf), axis=0)
        return *tracker.advance(tree, stack, tf.maximum(token, 0), step), is_banned

    return tracker, tf.function(advance, jit_compile=True, autograph=False)
