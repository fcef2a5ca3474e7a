"""The controller's update as one XLA program: replay, backpropagation through time and a step.

The backward pass is a loop of its own that differentiates one step at a time. TensorFlow's
gradient of a loop would store every intermediate for `max_length` steps; this stores a step's
newest memory only, and runs for as many steps as the longest program has.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..prior import JointPrior
from ..runtime.tf_runtime import read_rows, tf, write_rows
from ..subroutines import Tree, TreeTracker
from ..tf_state_manager import CHANNELS
from .network import Memory, Network
from .optimizers import Optimizer


class Replay(NamedTuple):
    """What the network saw at each step of given programs; steps are on the first axis."""

    observations: tf.Tensor
    priors: tf.Tensor
    memory: Memory  # the empty windows, then each step's newest row


@dataclass(frozen=True)
class Learner:
    network: Network
    prior: JointPrior
    max_length: int
    lanes: int  # programs per call
    optimizer: Optimizer
    origin: object = None  # the config's `optimizer`, which tells an edited one from the last

    def __call__(
        self,
        parameters: tf.Tensor,
        earlier_gradient: tf.Tensor,
        tokens: tf.Tensor,
        loss_weights: tf.Tensor,
        rates: tf.Tensor,
    ) -> tuple[tf.Tensor, ...]:
        """One step on sum(a * neglogp - b * entropy), where (a, b) = `loss_weights`.

        `parameters` stacks the weights and the optimizer's slots. `tokens` is (max_length, lanes),
        padded with -1. `rates` holds the learning rate, the entropy's decay and the step's number.
        Returns the new parameters, the new weights, the gradient added to `earlier_gradient`,
        and (2, lanes) neglogp and entropy.
        """
        learning_rate, entropy_gamma, step_number = tf.unstack(rates)
        flat_weights, *slots = tf.unstack(parameters)
        weights = self.network.unflatten(flat_weights)
        gradients, losses = self._backpropagate(weights, tokens, loss_weights, entropy_gamma)
        flat = tf.concat([tf.reshape(gradients[name], [-1]) for name in weights], axis=0)
        gradient = earlier_gradient + flat

        change, slots = self.optimizer.step(gradient, slots, learning_rate, step_number)
        flat_weights -= change
        return tf.stack([flat_weights, *slots]), flat_weights, gradient, losses

    def replay(self, weights: Mapping[str, tf.Tensor], tokens: tf.Tensor) -> Replay:
        network = self.network
        tracker = TreeTracker(self.prior.library, self.max_length, self.lanes)
        empty, n_steps = network.empty_memory(self.lanes), _longest(tokens)

        def feed_token(
            step: tf.Tensor, tree: Tree, stack: tf.Tensor, memory: Memory, seen: Replay
        ) -> tuple[Any, ...]:
            observation = network.inputs.observe(tree)
            _, memory = network.step(weights, observation, memory)
            seen = Replay(
                write_rows(seen.observations, step, observation[None]),
                write_rows(seen.priors, step, self.prior(tree)[None]),
                Memory(
                    *(
                        write_rows(rows, step + window.shape[0], window[-1:])
                        for rows, window in zip(seen.memory, memory, strict=True)
                    )
                ),
            )
            token = tf.maximum(read_rows(tokens, step, 1)[0], 0)
            return step + 1, *tracker.advance(tree, stack, token, step), memory, seen

        blank = Replay(
            tf.zeros((self.max_length, len(CHANNELS), self.lanes), tf.int64),
            tf.zeros((self.max_length, len(self.prior.library), self.lanes)),
            Memory(*(self._history_of(window) for window in empty)),
        )
        start = tf.constant(0, tf.int64), tracker.empty_tree(), tracker.empty_stack(), empty, blank
        return tf.while_loop(lambda step, *_rest: step < n_steps, feed_token, start)[-1]

    def _history_of(self, window: tf.Tensor) -> tf.Tensor:
        width, *rest = window.shape
        return tf.zeros((width and width + self.max_length, *rest))

    def memory_before(self, replay: Replay, step: tf.Tensor) -> Memory:
        widths = Memory(1, self.network.window, self.network.window)
        pairs = zip(replay.memory, widths, strict=True)
        return Memory(*(read_rows(rows, step, width) for rows, width in pairs))

    def _backpropagate(
        self,
        weights: dict[str, tf.Tensor],
        tokens: tf.Tensor,
        loss_weights: tf.Tensor,
        entropy_gamma: tf.Tensor,
    ) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
        replay = self.replay(weights, tokens)
        signed_weights = loss_weights * [[1.0], [-1.0]]

        def step_back(
            step: tf.Tensor, from_later: Memory, gradients: dict[str, tf.Tensor], totals: tf.Tensor
        ) -> tuple[Any, ...]:
            observation, prior, token = (
                read_rows(rows, step, 1)[0] for rows in (replay.observations, replay.priors, tokens)
            )
            discount = entropy_gamma ** tf.cast(step, tf.float32)
            sources = self.memory_before(replay, step), tf.nest.map_structure(tf.identity, weights)
            with tf.GradientTape() as tape:
                tape.watch(sources)
                logits, memory = self.network.step(sources[1], observation, sources[0])
                losses = _step_losses(logits, prior, token, discount)
            from_later, added = tape.gradient(
                (losses, memory), sources, output_gradients=(signed_weights, from_later)
            )
            gradients = tf.nest.map_structure(tf.add, gradients, added)
            return step - 1, from_later, gradients, totals + losses

        start = (
            _longest(tokens) - 1,
            self.network.empty_memory(self.lanes),
            tf.nest.map_structure(tf.zeros_like, weights),
            tf.zeros((2, self.lanes)),
        )
        *_, gradients, totals = tf.while_loop(lambda step, *_rest: step >= 0, step_back, start)
        return gradients, totals


def _longest(tokens: tf.Tensor) -> tf.Tensor:
    return tf.math.count_nonzero(tf.reduce_max(tokens, axis=1) >= 0)


def _step_losses(
    logits: tf.Tensor, prior: tf.Tensor, token: tf.Tensor, discount: tf.Tensor
) -> tf.Tensor:
    """(2, lanes): the chosen token's negative log-probability, and the discounted entropy."""
    # A finite stand-in for minus infinity has the same probability, 0, and keeps 0 * log 0 at 0.
    logits += tf.maximum(prior, -1e30)
    logits -= tf.stop_gradient(tf.reduce_max(logits, axis=0))
    log_probability = logits - tf.math.log(tf.reduce_sum(tf.exp(logits), axis=0))
    # The aggregator's finds may break a prior; such a step teaches nothing.
    chosen = tf.where(prior > -np.inf, tf.one_hot(token, logits.shape[0], axis=0), 0.0)
    shares = tf.stack([chosen, discount * tf.exp(log_probability)])
    return tf.where(token >= 0, -tf.reduce_sum(shares * log_probability, axis=1), 0.0)
