"""Full-batch Adam on the PINN loss, many epochs to a call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from ..loss import Residual, misfit
from ..runtime.tf_runtime import tf
from . import taylor
from .network import Network

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8


class State(NamedTuple):
    """Between two epochs. It is all that later ones depend on, so calls may be of any length."""

    weights: Any
    momentum: Any
    variance: Any
    best_weights: Any
    best_losses: Any  # the data's, the held-out data's and the residual's
    best_loss: Any  # the one that is watched
    epoch: Any
    best_epoch: Any
    steps: Any  # since Adam last started
    failures: Any  # since the best epoch
    is_done: Any


class Rules(NamedTuple):
    """Tensors, so that a change needs no compilation."""

    rate: Any
    largest_gradient: Any
    watched: Any  # the share of each of the three losses in the one that is watched
    epochs: Any
    patience: Any
    warmup: Any
    recoveries: Any


class Shard(NamedTuple):
    """The points of one core. Each array is (chunks, ..., points in a chunk)."""

    observed: tuple[Any, ...]  # points, values and weights
    enforced: tuple[Any, ...]  # points and weights; empty without an equation


@dataclass(frozen=True)
class Descent:
    network: Network
    residual: Residual | None

    def gradient(self, weights: Any, shard: Shard, table: Any) -> tuple[Any, Any]:
        """One shard's part of the three losses, and of the gradient."""
        layers, residual = self.network.layers(weights, tf), self.residual
        sums = tf.nest.map_structure(tf.zeros_like, layers)

        def add_chunks(
            chunks: tuple[Any, ...], orders: Any, loss: Callable[..., Any], start: Any
        ) -> Any:
            def add(at: Any, totals: Any) -> Any:
                points, *rest = (each[at] for each in chunks)
                jet, steps = taylor.forward(layers, points, orders, self.network.activation, tf)
                value, by_jet = loss(jet, points, *rest)
                parts = value, taylor.backward(layers, steps, by_jet, tf.matmul)
                return at + 1, tf.nest.map_structure(tf.add, totals, parts)

            return tf.while_loop(lambda at, _: at < chunks[0].shape[0], add, (0, start))[1]

        value_only = [(0,) * self.network.widths[0]]
        on_data, sums = add_chunks(
            shard.observed,
            value_only,
            lambda jet, _, *rest: misfit(jet, *rest),
            (tf.zeros(2), sums),
        )
        on_equation = tf.zeros(())
        if residual:
            on_equation, sums = add_chunks(
                shard.enforced,
                residual.orders,
                partial(residual.loss, table=table),
                (on_equation, sums),
            )
        flat = tf.concat([tf.reshape(each, [-1]) for each in tf.nest.flatten(sums)], 0)
        return tf.concat([on_data, [on_equation]], 0), flat


def _step(state: State, parts: list[tuple[Any, Any]], rules: Rules) -> State:
    losses, gradient = (sum(each[1:], each[0]) for each in zip(*parts, strict=True))
    loss, norm, epoch = tf.reduce_sum(losses * rules.watched), tf.norm(gradient), state.epoch + 1
    is_sound = tf.math.is_finite(loss + norm)
    is_best = is_sound & (loss < state.best_loss)
    best_weights = tf.where(is_best, state.weights, state.best_weights)
    best_epoch = tf.where(is_best, epoch, state.best_epoch)
    failures = tf.where(is_best, 0, state.failures + tf.cast(~is_sound, tf.int32))

    gradient *= tf.minimum(1.0, rules.largest_gradient / norm)
    momentum = _BETA1 * state.momentum + (1 - _BETA1) * gradient
    variance = _BETA2 * state.variance + (1 - _BETA2) * gradient * gradient
    steps = state.steps + 1
    change = momentum / (1 - _BETA1**steps) / (tf.sqrt(variance / (1 - _BETA2**steps)) + _EPSILON)
    # After a failure the step is halved, or the same path would lead to the same failure.
    rate = rules.rate * 0.5 ** tf.cast(failures, tf.float32)
    has_stalled = (epoch - best_epoch >= rules.patience) & (epoch >= rules.warmup)
    return State(
        weights=tf.where(is_sound, state.weights - rate * change, best_weights),
        momentum=tf.where(is_sound, momentum, 0.0),
        variance=tf.where(is_sound, variance, 0.0),
        best_weights=best_weights,
        best_losses=tf.where(is_best, losses, state.best_losses),
        best_loss=tf.where(is_best, loss, state.best_loss),
        epoch=epoch,
        best_epoch=best_epoch,
        steps=tf.where(is_sound, steps, 0.0),
        failures=failures,
        is_done=(epoch >= rules.epochs) | has_stalled | (failures > rules.recoveries),
    )


@lru_cache(maxsize=32)
def compiled(descent: Descent, is_sharded: bool) -> Any:
    """A function that trains up to a given epoch.

    With one shard the whole loop is one XLA program. XLA runs such a loop on one core, so several
    shards are an XLA call each, which a loop in TensorFlow's own graph makes side by side.
    """
    gradient = tf.function(descent.gradient, jit_compile=True, autograph=False)
    step = tf.function(_step, jit_compile=True, autograph=False)

    def train(state: State, until: Any, shards: list[Shard], table: Any, rules: Rules) -> Any:
        def epoch(state: State) -> tuple[State]:
            parts = [gradient(state.weights, shard, table) for shard in shards]
            return (tf.nest.map_structure(_shaped_like, step(state, parts, rules), state),)

        return tf.while_loop(lambda s: ~s.is_done & (s.epoch < until), epoch, (state,))[0]

    return tf.function(train, jit_compile=not is_sharded, autograph=False)


def _shaped_like(new: Any, old: Any) -> Any:
    return tf.ensure_shape(new, old.shape)
