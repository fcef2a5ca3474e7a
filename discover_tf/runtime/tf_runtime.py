"""TensorFlow, imported without its start-up messages. The networks layer takes `tf` from here.

Its settings belong to the process, so none stays changed unless it must; docs/usage.md lists those.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from ..errors import DiscoverError
from . import host
from .collector import collection_paused
from .native_log import shown_only_on_failure
from .xla_cache import XLACache

_TF_NAMES = {"cpu": "/CPU:0", "cuda": "/GPU:0"}
_EAGER_KERAS = "keras.src.optimizers"
_ON_THE_GPU = threading.RLock()


@contextmanager
def _without_keras() -> Iterator[None]:
    """TensorFlow loads Keras if it can, which takes a second. Any use of Keras still loads it."""
    if _EAGER_KERAS in sys.modules:
        yield
        return
    sys.modules[_EAGER_KERAS] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[_EAGER_KERAS]


if host.is_ours:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
xla_cache = XLACache()
with shown_only_on_failure(), collection_paused(), _without_keras(), xla_cache.attaching():
    import ml_dtypes  # noqa: F401  # loads ten times faster before TensorFlow's symbols are there
    import tensorflow as tf
    from tensorflow.compiler.tf2xla.ops import gen_xla_ops
    from tensorflow.python.framework import config as tf_config

    _GPUS = tf.config.get_visible_devices("GPU")


def _prepare_devices(wanted: str) -> None:
    """Left alone, TensorFlow's first operation takes all the memory of every GPU."""
    if host.forked_from_tensorflow:
        raise DiscoverError(
            "TensorFlow cannot run in a process that was forked after it started; use "
            "multiprocessing.get_context('spawn'), joblib or a sweep"
        )
    if not _GPUS:
        return
    with suppress(RuntimeError):  # TensorFlow has started, and its devices are fixed
        if host.is_ours:  # the first GPU is also numba's
            tf.config.set_visible_devices(_GPUS[:1] if wanted == "cuda" else [], "GPU")
        gpus = tf.config.get_visible_devices("GPU")
        is_users_choice = any(
            tf.config.get_logical_device_configuration(gpu)
            or tf.config.experimental.get_memory_growth(gpu) is not None
            for gpu in gpus
        )
        for gpu in () if is_users_choice else gpus:
            tf.config.experimental.set_memory_growth(gpu, True)


def gpu_obstacle() -> str | None:
    """Start TensorFlow with a GPU; or say why that cannot be done."""
    _prepare_devices("cuda")
    if not _GPUS:
        return "TensorFlow sees none; install discover_tf[gpu] on a machine with an NVIDIA driver"
    with shown_only_on_failure():
        if not tf.config.list_logical_devices("GPU"):
            return "TensorFlow has already started without it; run this fit in a new process"
    return None


def start(device: str) -> str:
    """TensorFlow's name for "cpu" or "cuda", once XLA runs there."""
    _prepare_devices(device)
    return _started(device)


@cache
def _started(device: str) -> str:
    """XLA and its MLIR bridge each log a line when first used, so this uses both."""
    place = _TF_NAMES[device]
    with shown_only_on_failure(), collection_paused(), xla_cache.keeping(), tf.device(place):
        tf.function(tf.sigmoid, jit_compile=True, autograph=False)(tf.constant(0.0))
    return place


@contextmanager
def exact_on_a_gpu() -> Iterator[None]:
    """Deterministic sums, and no ten-bit products, which would make the probabilities of training
    differ from those of sampling."""
    with _ON_THE_GPU, ExitStack() as undo:
        use_tf32 = tf_config.enable_tensor_float_32_execution
        undo.callback(use_tf32, tf_config.tensor_float_32_execution_enabled())
        use_tf32(False)
        if not tf_config.is_op_determinism_enabled():
            undo.callback(tf_config.disable_op_determinism)
            tf_config.enable_op_determinism()
        yield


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
