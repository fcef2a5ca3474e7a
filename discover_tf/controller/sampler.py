"""Drawing a whole batch in one XLA program.

Programs average ten tokens while the longest has thirty or more, so a row per draw would idle
most of the time. Instead a fixed number of lanes write programs back to back: a lane that ends
one starts the next, until the batch is used up.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..execute.draws import DEAD_END, IDLE, INSIDE, LAST, MARKS
from ..prior import JointPrior
from ..runtime.tf_runtime import tf, write_rows
from ..subroutines import Tree, TreeTracker
from .network import Memory, Network

# Few lanes waste less on the last, long programs; many spread a step's fixed cost.
_DRAWS_PER_LANE, _LANE_MULTIPLE, _MOST_LANES = 8, 16, 256
# On a GPU a step's launches cost as much as thousands of lanes do.
_GPU_DRAWS_PER_LANE, _FREE_GPU_LANES = 4, 8192
_MOST_GPU_SLOTS = 2**22  # lanes times max_length; the stack takes 56 bytes for each


def most_gpu_lanes(max_length: int) -> int:
    return _MOST_GPU_SLOTS // max_length


@dataclass(frozen=True)
class Sampler:
    network: Network
    prior: JointPrior
    max_length: int
    batch_size: int
    on_gpu: bool = False

    @property
    def lanes(self) -> int:
        if self.on_gpu:
            wanted = max(_FREE_GPU_LANES, self.batch_size // _GPU_DRAWS_PER_LANE)
            # A multiple of 16, as a matrix product prefers.
            lanes = min(wanted, most_gpu_lanes(self.max_length)) // _LANE_MULTIPLE * _LANE_MULTIPLE
            return min(lanes, self.batch_size)
        wanted = math.ceil(self.batch_size / _DRAWS_PER_LANE / _LANE_MULTIPLE) * _LANE_MULTIPLE
        return min(wanted, _MOST_LANES, self.batch_size)

    def __call__(self, flat_weights: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The (steps, lanes) stream of marked tokens, and how many of its steps were used."""
        network, lanes = self.network, self.lanes
        weights = network.unflatten(flat_weights)
        tracker = TreeTracker(self.prior.library, self.max_length, lanes)

        def fresh() -> tuple[Tree, Memory]:
            # Constants that a loop captures get names at random, and XLA's cache goes by names.
            return tracker.empty_tree(), network.empty_memory(lanes)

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
            mark = tf.where(dead_end, DEAD_END, tf.where(complete, LAST, INSIDE))
            marked = tf.where(active, tf.cast(token, tf.int32) * MARKS + mark, IDLE)
            stream = write_rows(stream, step, tf.cast(marked[None], stream.dtype))

            free = complete | dead_end | ~active
            claims = tf.cumsum(tf.cast(free, tf.int32))
            active = ~free | (claims <= unstarted)
            state = tf.nest.map_structure(
                lambda new, old: tf.where(free, new, old), fresh(), (tree, memory)
            )
            return step + 1, active, unstarted - claims[-1], state, stack, stream

        most_steps = math.ceil(self.batch_size / lanes) * self.max_length
        # TensorFlow slices an int32 tensor on the host, so it would copy the whole buffer there.
        stream_type = tf.int64 if self.on_gpu else tf.int32
        steps, *_, stream = tf.while_loop(
            lambda _step, active, *_rest: tf.reduce_any(active),
            write_token,
            (
                tf.constant(0, tf.int64),
                tf.ones(lanes, tf.bool),
                tf.constant(self.batch_size - lanes),
                fresh(),
                tracker.empty_stack(),
                tf.zeros((most_steps, lanes), stream_type),
            ),
        )
        return stream, steps


def _draw(logits: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """One token per lane, by the Gumbel-max trick, which can never pick a banned one."""
    uniform = tf.random.stateless_uniform(logits.shape, seed, alg="philox")
    uniform = tf.maximum(uniform, np.finfo(np.float32).tiny)
    return tf.argmax(logits - tf.math.log(-tf.math.log(uniform)), axis=0)
