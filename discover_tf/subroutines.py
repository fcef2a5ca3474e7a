"""Where the next token stands in its tree, tracked for many partial trees at once.

Every tensor has one entry per lane on its last axis, and a lane holds one partial tree.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import DiscoverError
from .library import Library
from .runtime.tf_runtime import tf, write_rows

_MOST_OPERATORS = 62  # `ancestors` has a bit for each, and one for a leaf


class Slot(NamedTuple):
    """The place that the next token will fill. `len(library)` stands for no token."""

    parent: tf.Tensor
    sibling: tf.Tensor  # the root of the finished left subtree
    ancestors: tf.Tensor  # one bit per operator, at its parent code
    left_ancestors: tf.Tensor  # of those above the parent, the ones entered by their first child
    diff_order: tf.Tensor  # summed over the ancestors
    right_branch: tf.Tensor  # 1 within the root's second child
    waiting: tf.Tensor  # the stack row of the slot to fill once this subtree is complete


class Tree(NamedTuple):
    """A partial tree."""

    slot: Slot
    length: tf.Tensor
    previous: tf.Tensor
    dangling: tf.Tensor  # open slots; 0 once the tree is complete
    counts: tf.Tensor  # (tokens, lanes)


def _bit(library: Library, token: tf.Tensor) -> tf.Tensor:
    return tf.gather(1 << library.parent_codes, token)


def _entered_from_the_left(library: Library, slot: Slot) -> tf.Tensor:
    """The bits of the ancestors within whose first child the slot lies."""
    is_first = tf.cast(tf.equal(slot.sibling, len(library)), tf.int64)
    return tf.bitwise.bitwise_or(slot.left_ancestors, _bit(library, slot.parent) * is_first)


class TreeState:
    """What a prior sees. Facts about a token are (tokens, 1), and about a tree (lanes,).

    So an expression of both kinds has an entry for each token in each partial tree. Numbers are
    float32. A name that is known but not in the library matches nothing.
    """

    def __init__(self, library: Library, tree: Tree) -> None:
        self.library, self._tree, self.shape = library, tree, tree.counts.shape
        self.arity = library.arities[:, None].astype(np.float32)
        self.length, self.dangling, self.diff_order = (
            tf.cast(each, tf.float32) for each in (tree.length, tree.dangling, tree.slot.diff_order)
        )
        self.is_first_child = tf.equal(tree.slot.sibling, len(library))
        self.in_right_branch = tree.slot.right_branch > 0  # of the root

    def token_is(self, *names: str) -> NDArray[np.bool_]:
        return self.library.named(names)[:, None]

    def parent_is(self, *names: str) -> tf.Tensor:
        return self._is_among(self._tree.slot.parent, names)

    def sibling_is(self, *names: str) -> tf.Tensor:
        return self._is_among(self._tree.slot.sibling, names)

    def previous_is(self, *names: str) -> tf.Tensor:
        return self._is_among(self._tree.previous, names)

    def below(self, *names: str, first_child: bool = False) -> tf.Tensor:
        """Whether one of these is an ancestor; with `first_child`, entered by its first child."""
        library, slot = self.library, self._tree.slot
        ancestors = _entered_from_the_left(library, slot) if first_child else slot.ancestors
        codes = library.parent_codes[:-1][library.named(names) & (library.arities > 0)]
        return tf.bitwise.bitwise_and(ancestors, int((1 << codes).sum())) > 0

    def count(self, *names: str) -> tf.Tensor:
        """How often the tree holds them so far."""
        return tf.reduce_sum(self._tree.counts * self.token_is(*names).astype(np.float32), axis=0)

    @staticmethod
    def bias(mask: ArrayLike, amount: ArrayLike) -> tf.Tensor:
        """`amount` where `mask` holds, and 0 elsewhere."""
        return tf.where(mask, tf.cast(amount, tf.float32), 0.0)

    def _is_among(self, codes: tf.Tensor, names: Sequence[str]) -> tf.Tensor:
        return tf.gather(np.append(self.library.named(names), False), codes)


class TreeTracker:
    """Advances trees one token at a time.

    Second children that are still to come wait on a stack, which is a linked list inside a ring
    of `max_length` steps. A step therefore writes one row per lane, however deep the trees are.
    """

    def __init__(self, library: Library, max_length: int, lanes: int) -> None:
        if library.n_operators > _MOST_OPERATORS:
            raise DiscoverError(f"a library may have at most {_MOST_OPERATORS} operators")
        self._library = library
        self._max_length = max_length
        self._lanes = lanes

    def empty_tree(self) -> Tree:
        zero = tf.zeros(self._lanes, tf.int64)
        none = tf.constant(len(self._library), tf.int64, [self._lanes])
        counts = tf.zeros((len(self._library), self._lanes), tf.float32)
        return Tree(Slot(none, none, *[zero] * 5), zero, none, zero + 1, counts)

    def empty_stack(self) -> tf.Tensor:
        return tf.zeros((self._max_length * self._lanes, len(Slot._fields)), tf.int64)

    def advance(
        self, tree: Tree, stack: tf.Tensor, token: tf.Tensor, step: tf.Tensor
    ) -> tuple[Tree, tf.Tensor]:
        """Put `token` in each lane's slot. `step` counts calls."""
        library, slot = self._library, tree.slot
        arities = np.append(library.arities, 0)
        arity = tf.gather(arities, token)
        none = tf.constant(len(library), tf.int64, [self._lanes])

        # Every lane writes its would-be sibling; only first children of a binary link to it.
        first_row = step % self._max_length * self._lanes
        branch = tf.maximum(slot.right_branch, tf.cast(tf.equal(tree.length, 1), tf.int64))
        sibling_slot = slot._replace(sibling=token, right_branch=branch)
        stack = write_rows(stack, first_row, tf.stack(sibling_slot, axis=1))
        opens_pair = tf.equal(tf.gather(arities, slot.parent), 2) & tf.equal(slot.sibling, none)
        waiting = tf.where(opens_pair, first_row + np.arange(self._lanes), slot.waiting)

        orders = np.array([*(each.order for each in library.tokens), 0], np.int64)
        child_slot = Slot(
            parent=token,
            sibling=none,
            ancestors=tf.bitwise.bitwise_or(slot.ancestors, _bit(library, token)),
            left_ancestors=_entered_from_the_left(library, slot),
            diff_order=slot.diff_order + tf.gather(orders, token),
            right_branch=slot.right_branch,
            waiting=waiting,
        )
        resumed = tf.gather(stack, waiting)
        following = tf.where(arity > 0, tf.stack(child_slot), tf.transpose(resumed))
        counts = tree.counts + tf.one_hot(token, len(library), axis=0)
        dangling = tree.dangling + arity - 1
        return Tree(Slot(*tf.unstack(following)), tree.length + 1, token, dangling, counts), stack
