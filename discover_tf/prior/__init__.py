"""Priors: bans and biases on the next token, as tensor operations inside the sampling loop.

A prior maps a `TreeState` to (tokens, lanes): either a mask, in which True bans a token, or numbers
to add to the logits.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..config import DiscoverConfig
from ..config.extension import Extension
from ..config.fields import Relationship
from ..errors import DiscoverError
from ..functions import ADDITIVE, ROWS, Op
from ..library import Library
from ..runtime.tf_runtime import tf
from ..subroutines import Tree, TreeState

Names = tuple[str, ...]  # tuples keep priors hashable, so equal ones compile once
Prior = Callable[[TreeState], tf.Tensor]

_CONSTANTS = (Op.NUMBER, Op.CONST)
_NONLINEAR = ("n2", "n3", "n4", "mul", "div", "exp", "log", "sin", "cos")
_LARGEST_BIAS = 1e4  # an infinite one would turn another prior's ban into NaN


@dataclass(frozen=True)
class Length:
    """Every tree ends within the bounds, and the root is not a leaf."""

    shortest: int
    longest: int

    def __call__(self, tree: TreeState) -> tf.Tensor:
        too_long = self.longest - tree.length - tree.dangling < tree.arity
        ends_early = (tree.dangling == 1) & (tree.length + 1 < max(self.shortest, 2))
        return too_long | (ends_early & (tree.arity == 0))


@dataclass(frozen=True)
class Repeat:
    tokens: Names
    budget: int

    def __call__(self, tree: TreeState) -> tf.Tensor:
        return (tree.count(*self.tokens) >= self.budget) & tree.token_is(*self.tokens)


@dataclass(frozen=True)
class Relational:
    """`targets` may not stand in `relationship` to `effectors`."""

    targets: Names
    effectors: Names
    relationship: Relationship

    def __call__(self, tree: TreeState) -> tf.Tensor:
        targets, effectors, kind = self.targets, self.effectors, self.relationship
        if kind == "sibling":
            forward = tree.sibling_is(*effectors) & tree.token_is(*targets)
            return forward | (tree.sibling_is(*targets) & tree.token_is(*effectors))
        applies = tree.parent_is(*effectors)
        if kind in ("descendant", "ldescendant"):
            applies = tree.below(*effectors, first_child=kind == "ldescendant")
        elif kind in ("lchild", "rchild"):
            applies &= tree.is_first_child == (kind == "lchild")
        elif kind == "uchild":
            unary = _select(tree.library, tree.library.arities == 1)
            applies &= tree.parent_is(*unary) | tree.sibling_is(*targets)
        return applies & tree.token_is(*targets)


@dataclass(frozen=True)
class DerivativeOrder:
    highest: int

    def __call__(self, tree: TreeState) -> tf.Tensor:
        orders = np.array([[token.order] for token in tree.library.tokens], np.float32)
        return tree.diff_order + orders > self.highest


def no_inputs(tree: TreeState) -> tf.Tensor:
    """The last open slot takes no other leaf while the tree holds no field."""
    fields = _select(tree.library, tree.library.having(Op.FIELD))
    last_chance = (tree.dangling == 1) & (tree.count(*fields) == 0) & (tree.length > 0)
    return last_chance & ((tree.arity == 0) & ~tree.token_is(*fields))


@dataclass(frozen=True)
class SoftLength:
    """Favours sums at positions 1 and 2, and leaves from position `loc` on."""

    loc: float
    scale: float

    def __call__(self, tree: TreeState) -> tf.Tensor:
        position = tree.length
        is_early = (position > 0) & (position < min(3, self.loc))
        early = tree.bias(is_early & ~tree.token_is("add", "sub"), tf.square(position - 3) / -10)
        late = tf.square(tf.maximum(position - self.loc, 0)) / (-2 * self.scale)
        return early + tree.bias(tree.arity > 0, late)


@dataclass(frozen=True)
class Bias:
    shifts: tuple[float, ...]

    def __call__(self, tree: TreeState) -> tf.Tensor:
        return tf.constant(self.shifts, tf.float32)[:, None]


@dataclass(frozen=True)
class Scaffold:
    """Tokens barred from the root, from its left branch and from its right branch."""

    root: Names
    left: Names
    right: Names

    def __call__(self, tree: TreeState) -> tf.Tensor:
        at_root, on_right = tree.length == 0, tree.in_right_branch
        on_left = ~at_root & ~on_right & tree.token_is(*self.left)
        return (
            (at_root & tree.token_is(*self.root))
            | on_left
            | (on_right & tree.token_is(*self.right))
        )


@dataclass(frozen=True)
class Custom:
    """A prior of the user's, which compares by its code."""

    part: Extension

    def __call__(self, tree: TreeState) -> tf.Tensor:
        try:
            found = tf.convert_to_tensor(self.part.value(tree))
            if found.shape.rank != 2:
                raise ValueError(f"its shape is {found.shape}")
            found = tf.broadcast_to(found, tree.shape)
        except DiscoverError:
            raise
        except (
            TypeError,
            ValueError,
            NotImplementedError,
            tf.errors.InvalidArgumentError,
        ) as error:
            raise DiscoverError(
                f"the prior {self.part.path} must give a (tokens, trees) tensor, using &, | and ~ "
                f"in place of if, and, or, not and NumPy: {str(error).partition(chr(10))[0]}"
            ) from error
        if found.dtype == tf.bool:
            return found
        found = tf.cast(found, tf.float32)
        return tf.where(tf.math.is_nan(found), -np.inf, tf.minimum(found, _LARGEST_BIAS))


@dataclass(frozen=True)
class JointPrior:
    """Several priors as one shift of the logits, which is minus infinity for a banned token."""

    library: Library
    priors: tuple[Prior, ...]

    def __call__(self, tree: Tree) -> tf.Tensor:
        state = TreeState(self.library, tree)
        parts = [prior(state) for prior in self.priors]
        masks = [part for part in parts if part.dtype == tf.bool]
        shifts = sum((part for part in parts if part.dtype != tf.bool), tf.zeros(state.shape))
        return tf.where(reduce(operator.or_, masks), -np.inf, shifts) if masks else shifts


def make_priors(library: Library, config: DiscoverConfig) -> dict[str, Prior]:
    """The priors that `config` turns on and that can act on `library`, by name."""
    priors: dict[str, Prior] = {"length": Length(config.min_length, config.max_length)}
    for name, targets, effectors, relationship in _relations(library, config):
        if targets.any() and effectors.any():
            priors[name] = Relational(
                _select(library, targets), _select(library, effectors), relationship
            )
    if config.use_repeat_prior:
        priors["repeat"] = Repeat(tuple(config.repeat_tokens), config.repeat_max)
    if config.max_diff_order is not None:
        priors["max_diff_order"] = DerivativeOrder(config.max_diff_order)
    if config.use_no_inputs_prior:
        priors["no_inputs"] = no_inputs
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
    return priors | {f"custom_{k}": Custom(part) for k, part in enumerate(config.custom_priors)}


def _select(library: Library, tokens: NDArray[np.bool_]) -> Names:
    return tuple(compress(library.names, tokens))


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
        root=_select(library, ~roots),
        left=_select(library, library.named(config.diagnostic_scaffold_reaction_tokens) & barrable),
        right=_select(
            library, library.named(config.diagnostic_scaffold_diffusion_tokens) & barrable
        ),
    )
