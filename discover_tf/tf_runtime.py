"""TensorFlow, imported without its start-up messages. The networks layer takes `tf` from here.

Left alone, TensorFlow takes the memory of every GPU at its first operation, and from then on its
devices are fixed. So GPUs are hidden from it here, until `gpu_obstacle` asks for one.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

from .collector import collection_paused
from .xla_cache import XLACache

DEVICE = "/CPU:0"
_TF_NAMES = {"cpu": DEVICE, "cuda": "/GPU:0"}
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
def _xla_flags() -> Iterator[None]:
    """They are read on import, so child processes need not inherit them."""
    own = os.environ.get("TF_XLA_FLAGS")
    if not xla_cache.is_on or (own and not own.lstrip().startswith("--")):  # or names a file
        yield
        return
    os.environ["TF_XLA_FLAGS"] = f"{xla_cache.flags} {own or ''}"
    try:
        yield
    finally:
        del os.environ["TF_XLA_FLAGS"]
        os.environ.update({"TF_XLA_FLAGS": own} if own else {})


@contextmanager
def _without_keras() -> Iterator[None]:
    """TensorFlow loads Keras if it can, which takes a second. `tf.keras` still loads it later."""
    if "keras" in sys.modules:
        yield
        return
    sys.modules["keras"] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules["keras"]


xla_cache = XLACache()
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with _quiet_native_stderr(), collection_paused(), _without_keras(), _xla_flags():
    import ml_dtypes  # noqa: F401  # loads ten times faster before TensorFlow's symbols are there
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops

    _GPUS = tf.config.get_visible_devices("GPU")
    with suppress(RuntimeError):  # the user's own code has started TensorFlow
        tf.config.set_visible_devices([], "GPU")


def gpu_obstacle() -> str | None:
    """Claim the first GPU, which is also numba's; or say why that cannot be done."""
    if not _GPUS:
        return "TensorFlow sees none; install discover_tf[gpu] on a machine with an NVIDIA driver"
    with suppress(RuntimeError):  # already started, with or without the GPU
        tf.config.set_visible_devices(_GPUS[0], "GPU")
        if not tf.config.get_logical_device_configuration(_GPUS[0]):  # the user's own limit
            tf.config.experimental.set_memory_growth(_GPUS[0], True)
    with _quiet_native_stderr():
        if not tf.config.list_logical_devices("GPU"):
            return "TensorFlow has already started without it; run this fit in a new process"
    # Ten-bit products would make the probabilities of training differ from those of sampling.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    tf.config.experimental.enable_op_determinism()
    return None


@cache
def start(device: str) -> str:
    """TensorFlow's name for "cpu" or a claimed "cuda". XLA's first use there is kept quiet."""
    with _quiet_native_stderr(), collection_paused(), tf.device(_TF_NAMES[device]):
        tf.function(lambda x: -x, jit_compile=True, autograph=False)(tf.constant(0.0))
    return _TF_NAMES[device]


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


__all__ = [
    "DEVICE",
    "gpu_obstacle",
    "read_rows",
    "start",
    "tf",
    "write_rows",
    "xla_cache",
]
