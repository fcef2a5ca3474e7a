"""Drawing a whole batch in one XLA program.

Programs average ten tokens while the longest has thirty or more, so a row per draw would idle
most of the time. Instead a fixed number of lanes write programs back to back: a lane that ends
one starts the next, until the batch is used up.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..prior import JointPrior
from ..program import Batch
from ..subroutines import Tree, TreeTracker
from ..tf_runtime import tf, write_rows
from .network import Memory, Network

# Few lanes waste less on the last, long programs; many spread a step's fixed cost.
_DRAWS_PER_LANE, _LANE_MULTIPLE, _MOST_LANES = 16, 16, 256

# The sampler emits `token * _MARKS + mark` for each step and lane.
_IDLE, _INSIDE, _LAST, _DEAD_END = range(_MARKS := 4)


@dataclass(frozen=True)
class Sampler:
    network: Network
    prior: JointPrior
    max_length: int
    batch_size: int

    @property
    def lanes(self) -> int:
        wanted = math.ceil(self.batch_size / _DRAWS_PER_LANE / _LANE_MULTIPLE) * _LANE_MULTIPLE
        return min(wanted, _MOST_LANES, self.batch_size)

    def __call__(self, flat_weights: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The (steps, lanes) stream of marked tokens, and how many of its steps were used."""
        network, lanes = self.network, self.lanes
        weights = network.unflatten(flat_weights)
        tracker = TreeTracker(self.prior.library, self.max_length, lanes)
        fresh = tracker.empty_tree(), network.empty_memory(lanes)

        def write_token(
            step: tf.Tensor,
            active: tf.Tensor,
            unstarted: tf.Tensor,
            state: tuple[Tree, Memory],
            stack: tf.Tensor,
            stream: tf.Tensor,
        ) -> tuple[Any, ...]:
            tree, memory = state
            logits, memory = network.step(weights, network.inputs.observe(tree), memory)
            prior = self.prior(tree)
            token = _draw(logits + prior, tf.stack([seed, step]))
            tree, stack = tracker.advance(tree, stack, token, step)

            dead_end = tf.equal(tf.reduce_max(prior, axis=0), -np.inf)
            complete = tf.equal(tree.dangling, 0)
            mark = tf.where(dead_end, _DEAD_END, tf.where(complete, _LAST, _INSIDE))
            marked = tf.where(active, tf.cast(token, tf.int32) * _MARKS + mark, _IDLE)
            stream = write_rows(stream, step, marked[None])

            free = complete | dead_end | ~active
            claims = tf.cumsum(tf.cast(free, tf.int32))
            active = ~free | (claims <= unstarted)
            state = tf.nest.map_structure(
                lambda new, old: tf.where(free, new, old), fresh, (tree, memory)
            )
            return step + 1, active, unstarted - claims[-1], state, stack, stream

        most_steps = math.ceil(self.batch_size / lanes) * self.max_length
        steps, *_, stream = tf.while_loop(
            lambda _step, active, *_rest: tf.reduce_any(active),
            write_token,
            (
                tf.constant(0, tf.int64),
                tf.ones(lanes, tf.bool),
                tf.constant(self.batch_size - lanes),
                fresh,
                tracker.empty_stack(),
                tf.zeros((most_steps, lanes), tf.int32),
            ),
        )
        return stream, steps


def _draw(logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """One token per lane, by the Gumbel-max trick, which can never pick a banned one."""
    uniform = tf.random.stateless_uniform(logits.shape, seed, alg="philox")
    uniform = tf.maximum(uniform, np.finfo(np.float32).tiny)
    return tf.argmax(logits - tf.math.log(-tf.math.log(uniform)), axis=0)


def unpack(stream: NDArray[np.int32]) -> tuple[Batch, int]:
    """The programs in a stream, and how many met a dead end. Those are left incomplete."""
    codes, marks = np.divmod(stream.T.ravel(), _MARKS)
    is_token = (marks == _INSIDE) | (marks == _LAST)
    ends = np.cumsum(is_token)[marks >= _LAST]
    batch = Batch(codes[is_token].astype(np.int64), np.append(0, ends))
    return batch, int(np.count_nonzero(marks == _DEAD_END))
