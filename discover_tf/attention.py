"""Additive attention over the controller's own recent outputs."""

from collections.abc import Mapping

from .runtime.tf_runtime import tf


def weight_shapes(units: int, state_size: int) -> dict[str, tuple[int, ...]]:
    return {
        "attn_key_kernel": (units, units),
        "attn_v": (units,),
        "attn_query_kernel": (state_size, units),
        "attn_query_bias": (units,),
        "attn_out_kernel": (2 * units, units),
        "attn_out_bias": (units,),
    }


def dense(weights: Mapping[str, tf.Tensor], name: str, inputs: tf.Tensor) -> tf.Tensor:
    """The layer `name` applied to (features, lanes) inputs."""
    product = tf.matmul(weights[f"{name}_kernel"], inputs, transpose_a=True)
    return product + tf.expand_dims(weights[f"{name}_bias"], 1)


def attend(
    weights: Mapping[str, tf.Tensor],
    state: tf.Tensor,
    hidden: tf.Tensor,
    outputs: tf.Tensor,
    keys: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The next output and its key.

    `outputs` and `keys` are (window, units, lanes). As in the original, the slots that no output
    has reached yet hold zeros and are attended to like the rest.
    """
    query = dense(weights, "attn_query", state)
    scores = tf.reduce_sum(tf.expand_dims(weights["attn_v"], 1) * tf.tanh(keys + query), axis=1)
    shares = tf.exp(scores - tf.stop_gradient(tf.reduce_max(scores, axis=0)))
    # Written out, this sum fuses; as a reduction XLA's CPU back end transposes the window first.
    context = tf.add_n(tf.unstack(tf.expand_dims(shares, 1) * outputs)) / tf.reduce_sum(shares, 0)
    output = dense(weights, "attn_out", tf.concat([hidden, context], axis=0))
    return output, tf.matmul(weights["attn_key_kernel"], output, transpose_a=True)
