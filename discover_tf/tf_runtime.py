"""TensorFlow, imported without its start-up messages. The networks layer takes `tf` from here."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

DEVICE = "/CPU:0"
_STDERR = 2


@contextmanager
def _quiet_native_stderr() -> Iterator[None]:
    """Some of TensorFlow's C++ logs are written before it reads its own log level."""
    sys.stderr.flush()
    saved = os.dup(_STDERR)
    try:
        with open(os.devnull, "w") as sink:
            os.dup2(sink.fileno(), _STDERR)
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)


@contextmanager
def collection_paused() -> Iterator[None]:
    """Importing and tracing make a million lasting objects, which the collector would rescan."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with _quiet_native_stderr(), collection_paused():
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    with tf.device(DEVICE):  # XLA announces itself once, at its first use
        tf.function(lambda x: -x, jit_compile=True, autograph=False)(tf.constant(0.0))


def write_rows(buffer: tf.Tensor, start: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """`buffer` with `rows` written from row `start` on. XLA does this in place."""
    corner = [start] + [tf.zeros_like(start)] * (buffer.shape.rank - 1)
    return gen_xla_ops.xla_dynamic_update_slice(buffer, rows, tf.stack(corner))


def read_rows(buffer: tf.Tensor, start: tf.Tensor, count: int) -> tf.Tensor:
    """`count` rows of `buffer` from row `start` on, with a shape known at compile time."""
    corner = [start] + [tf.zeros_like(start)] * (buffer.shape.rank - 1)
    shape = [count, *buffer.shape[1:]]
    rows = gen_xla_ops.xla_dynamic_slice(buffer, tf.stack(corner), tf.constant(shape, start.dtype))
    return tf.ensure_shape(rows, shape)


__all__ = ["DEVICE", "collection_paused", "read_rows", "tf", "write_rows"]
