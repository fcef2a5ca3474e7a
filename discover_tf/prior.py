"""Priors: adjustments to the controller's logits, as tensor operations inside the sampling loop.

A prior maps partial trees to (tokens, lanes) adjustments; minus infinity bans a token.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .config import DiscoverConfig
from .config.fields import Relationship
from .errors import DiscoverError
from .functions import ADDITIVE, ROWS, Op
from .library import Library
from .runtime.tf_runtime import tf
from .subroutines import Tree, entered_from_the_left

# Which tokens are meant, by code. Tuples keep priors hashable, so equal ones compile once.
Selection = tuple[bool, ...]

_CONSTANTS = (Op.NUMBER, Op.CONST)
_NONLINEAR = ("n2", "n3", "n4", "mul", "div", "exp", "log", "sin", "cos")


class Prior(Protocol):
    def __call__(self, library: Library, tree: Tree) -> tf.Tensor: ...


def _ban(tokens: ArrayLike, lanes: tf.Tensor) -> tf.Tensor:
    return tf.where(lanes, np.where(tokens, -np.inf, 0).astype(np.float32)[:, None], 0.0)


def _is_among(codes: tf.Tensor, tokens: ArrayLike) -> tf.Tensor:
    return tf.gather(np.append(tokens, False), codes)


def _count(tree: Tree, tokens: ArrayLike) -> tf.Tensor:
    return tf.reduce_sum(tree.counts * np.asarray(tokens, np.float32)[:, None], axis=0)


@dataclass(frozen=True)
class Length:
    """Every tree ends within the bounds, and the root is not a leaf."""

    shortest: int
    longest: int

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        spare = self.longest - tree.length - tree.dangling
        too_long = tf.where(spare < library.arities[:, None], -np.inf, 0.0)
        ends_early = tf.equal(tree.dangling, 1) & (tree.length + 1 < max(self.shortest, 2))
        return too_long + _ban(library.arities == 0, ends_early)


@dataclass(frozen=True)
class Repeat:
    tokens: Selection
    budget: int

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        return _ban(self.tokens, _count(tree, self.tokens) >= self.budget)


@dataclass(frozen=True)
class Relational:
    """`targets` may not stand in `relationship` to `effectors`."""

    targets: Selection
    effectors: Selection
    relationship: Relationship

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        slot = tree.slot
        if self.relationship in ("descendant", "ldescendant"):
            anywhere = self.relationship == "descendant"
            ancestors = slot.ancestors if anywhere else entered_from_the_left(library, slot)
            bits = int((1 << library.parent_codes[:-1][list(self.effectors)]).sum())
            return _ban(self.targets, tf.bitwise.bitwise_and(ancestors, bits) > 0)
        if self.relationship == "sibling":
            forward = _ban(self.targets, _is_among(slot.sibling, self.effectors))
            return forward + _ban(self.effectors, _is_among(slot.sibling, self.targets))
        applies = _is_among(slot.parent, self.effectors)
        if self.relationship == "lchild":
            applies &= tf.equal(slot.sibling, len(library))
        elif self.relationship == "rchild":
            applies &= slot.sibling < len(library)
        elif self.relationship == "uchild":
            only_child = _is_among(slot.parent, library.arities == 1)
            applies &= only_child | _is_among(slot.sibling, self.targets)
        return _ban(self.targets, applies)


@dataclass(frozen=True)
class DerivativeOrder:
    highest: int

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        orders = np.array([token.order for token in library.tokens], np.int64)[:, None]
        return tf.where(tree.slot.diff_order + orders > self.highest, -np.inf, 0.0)


@dataclass(frozen=True)
class NoInputs:
    """The last open slot takes no other leaf while the tree holds no field."""

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        fields = library.having(Op.FIELD)
        last_chance = tf.equal(tree.dangling, 1) & tf.equal(_count(tree, fields), 0)
        return _ban((library.arities == 0) & ~fields, last_chance & (tree.length > 0))


@dataclass(frozen=True)
class SoftLength:
    """Favours sums at positions 1 and 2, and leaves from position `loc` on."""

    loc: float
    scale: float

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        position = tf.cast(tree.length, tf.float32)
        is_early = (position > 0) & (position < min(3, self.loc))
        early = tf.where(is_early, tf.square(position - 3) / -10, 0.0)
        late = tf.square(tf.maximum(position - self.loc, 0)) / (-2 * self.scale)
        not_sums, operators = ~library.having(*ADDITIVE)[:, None], library.arities[:, None] > 0
        return tf.where(not_sums, early, 0.0) + tf.where(operators, late, 0.0)


@dataclass(frozen=True)
class Bias:
    shifts: tuple[float, ...]

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        return tf.constant(self.shifts, tf.float32)[:, None] + tf.zeros_like(tree.counts)


@dataclass(frozen=True)
class Scaffold:
    """Tokens barred from the root, from its left branch and from its right branch."""

    root: Selection
    left: Selection
    right: Selection

    def __call__(self, library: Library, tree: Tree) -> tf.Tensor:
        at_root, on_right = tf.equal(tree.length, 0), tree.slot.right_branch > 0
        on_left = ~at_root & ~on_right
        return _ban(self.root, at_root) + _ban(self.left, on_left) + _ban(self.right, on_right)


@dataclass(frozen=True)
class JointPrior:
    """The sum of several priors."""

    library: Library
    priors: tuple[Prior, ...]

    def __call__(self, tree: Tree) -> tf.Tensor:
        return tf.add_n([prior(self.library, tree) for prior in self.priors])


def make_priors(library: Library, config: DiscoverConfig) -> dict[str, Prior]:
    """The priors that `config` turns on and that can act on `library`, by name."""
    priors: dict[str, Prior] = {"length": Length(config.min_length, config.max_length)}
    for name, targets, effectors, relationship in _relations(library, config):
        if targets.any() and effectors.any():
            priors[name] = Relational(_select(targets), _select(effectors), relationship)
    if config.use_repeat_prior:
        priors["repeat"] = Repeat(_select(library.named(config.repeat_tokens)), config.repeat_max)
    if config.max_diff_order is not None:
        priors["max_diff_order"] = DerivativeOrder(config.max_diff_order)
    if config.use_no_inputs_prior:
        priors["no_inputs"] = NoInputs()
    if config.soft_length_loc is not None:
        priors["soft_length"] = SoftLength(config.soft_length_loc, config.soft_length_scale)
    if config.use_uniform_arity_prior:
        peers = np.bincount(library.arities)[library.arities]
        priors["uniform_arity"] = Bias(tuple((-np.log(peers)).tolist()))
    if config.token_bias_tokens:
        biased = np.isin(np.arange(len(library)), library.encode(config.token_bias_tokens))
        priors["token_bias"] = Bias(tuple((config.token_bias_weight * biased).tolist()))
    if config.diagnostic_scaffold:
        priors["scaffold"] = _scaffold(library, config)
    return priors


def _select(tokens: NDArray[np.bool_]) -> Selection:
    return tuple(tokens.tolist())


def _relations(
    library: Library, config: DiscoverConfig
) -> Iterator[tuple[str, NDArray[np.bool_], NDArray[np.bool_], Relationship]]:
    """(name, targets, effectors, relationship) of each relational prior that is on."""
    having = library.having
    derivatives, operators = having(Op.DERIVATIVE), library.arities > 0
    if config.use_trig_prior:
        group = library.named(["sin", "cos", "tan"]) | derivatives
        yield "trig", group, group, "ldescendant"
    if config.use_inverse_prior:
        for code, row in ROWS.items():
            if row.inverse:
                yield f"inverse_{row.name}", library.named([row.inverse]), having(code), "child"
    if config.use_diff_descendant_prior:
        yield "diff_descendant", having(*ADDITIVE, *_CONSTANTS), derivatives, "ldescendant"
    if config.use_linear_diff_prior:
        yield (
            "linear_diff",
            library.named(_NONLINEAR) | having(*_CONSTANTS),
            derivatives,
            "ldescendant",
        )
    if config.use_diff_child_prior:
        yield "diff_child", ~having(Op.FIELD, Op.DERIVATIVE), derivatives, "lchild"
    if config.use_diff_left_prior:
        yield "diff_left", having(Op.COORDINATE, *_CONSTANTS), derivatives, "lchild"
    if config.use_diff_right_prior:
        yield "diff_right", ~having(Op.COORDINATE), derivatives & (library.arities == 2), "rchild"
    if config.use_laplace_child_prior:
        yield "laplace_child", ~having(Op.FIELD), having(Op.LAPLACIAN), "child"
    if config.use_const_prior:
        yield "const", having(*_CONSTANTS), operators, "uchild"
    for number, relation in enumerate(config.relational_priors):
        targets, effectors = library.named(relation.targets), library.named(relation.effectors)
        if not (targets.any() and effectors.any()):
            raise DiscoverError(f"{relation} needs a target and an effector from the library")
        if relation.relationship != "sibling" and (effectors & ~operators).any():
            raise DiscoverError(f"{relation} has a leaf as effector, and a leaf has no children")
        yield f"relational_{number}", targets, effectors, relation.relationship


def _scaffold(library: Library, config: DiscoverConfig) -> Scaffold:
    roots = library.named(config.diagnostic_scaffold_root_tokens)
    if not roots.any():
        raise DiscoverError("none of diagnostic_scaffold_root_tokens is in the library")
    barrable = ~library.named(config.diagnostic_scaffold_neutral_tokens)
    return Scaffold(
        root=_select(~roots),
        left=_select(library.named(config.diagnostic_scaffold_reaction_tokens) & barrable),
        right=_select(library.named(config.diagnostic_scaffold_diffusion_tokens) & barrable),
    )
