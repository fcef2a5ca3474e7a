"""One phase of training: laying its points out, and running it a fraction of a second at a time."""

import math
import time
from typing import Any

import numpy as np

from ..equation import Equation
from ..runtime.arrays import Floats
from ..runtime.collector import collection_paused
from ..runtime.tf_runtime import start, tf, xla_cache
from .descent import Descent, Rules, Shard, State, compiled
from .network import Weights
from .points import around
from .problem import PointProblem
from .residual import tabulate

_CALL_SECONDS = 0.25  # between chances to stop, save and show progress
_CHUNK = 512  # points; their jets in all the layers stay in a CPU's cache
_VECTOR = 16  # floats; chunks are multiples of it
# Shards depend on the points alone, so the number of cores cannot change the rounding.
_SHARD_WORK, _MOST_SHARDS = 4096, 8  # in points times Taylor coefficients
_NEVER = np.iinfo(np.int32).max


class Training:
    """From the problem's weights: on the data alone, or under `equation` in retraining `cycle`."""

    def __init__(self, problem: PointProblem, equation: Equation | None, cycle: int) -> None:
        setup, config = problem.setup, problem.setup.pinn
        net, seen = setup.net, setup.seen
        n_held_out = 0 if equation else setup.n_held_out
        values = net.outputs.standard(seen.values)
        observed = net.inputs.standard(seen.points), np.nan_to_num(values)
        groups: list[tuple[Floats, ...]] = [(*observed, _data_weights(values, n_held_out))]
        residual, table, work = None, None, values.shape[1]
        if equation and config.coef_pde:
            residual, table = tabulate(equation, setup.left_side, problem.left_size, net)
            sets = [setup.collocation.points[:, setup.collocation.is_covered]]
            if config.local_sample:
                sets.append(around(seen, config.local_multiplier, setup.rng("local", cycle)))
            weights = [np.full(each.shape[1], config.coef_pde / each.shape[1]) for each in sets]
            groups.append((net.inputs.standard(np.hstack(sets)), np.hstack(weights)[None]))
            work += sum(map(len, weights)) * len(residual.orders)

        n_shards = min(2 ** int(math.log2(max(work / _SHARD_WORK, 1))), _MOST_SHARDS)
        chunk = config.colloc_chunk_size or _CHUNK
        cut = [_in_shards(group, n_shards, chunk) for group in groups] + [[()] * n_shards]
        self.epochs = config.pinn_epoch if equation else config.pretrain_epoch
        patience, warmup = config.early_stop_patience, config.early_stop_warmup
        rules = Rules(
            rate=np.float32(config.lr),
            largest_gradient=np.float32((config.grad_clip_norm if equation else None) or np.inf),
            watched=np.array([0, 1, 0] if n_held_out else [1, 0, 1], np.float32),
            epochs=_count(self.epochs),
            patience=_count(patience if equation or n_held_out else _NEVER),
            warmup=_count(max(10 * patience, 50) if warmup is None else warmup),
            recoveries=_count(config.max_nan_recoveries),
        )
        with tf.device(start("cpu")):
            fixed = list(map(Shard, *cut[:2])), table or (), rules
            self._fixed = tf.nest.map_structure(tf.constant, fixed)
        self._train = compiled(Descent(net.network, residual), n_shards > 1)
        self._epochs_per_call = 1
        self.state = _first_state(problem.weights, self.epochs)

    def compile(self) -> None:
        """Changes no state."""
        with collection_paused(), xla_cache.keeping():
            self._run(1)

    def advance(self) -> None:
        began = time.perf_counter()
        self.state = self._run(self._epochs_per_call)
        growth = min(_CALL_SECONDS / (time.perf_counter() - began), 8)
        self._epochs_per_call = math.ceil(self._epochs_per_call * growth)

    def restore(self, saved: dict[str, Any]) -> None:
        self.state = State(**saved)

    def _run(self, epochs: int) -> State:
        with tf.device(start("cpu")):
            until = _count(int(self.state.epoch) + epochs)
            return State(*map(np.asarray, self._train(self.state, until, *self._fixed)))


def _count(value: int) -> Any:
    return np.array(min(value, _NEVER), np.int32)


def _first_state(weights: Weights, epochs: int) -> State:
    still, losses = np.zeros_like(weights), np.full(3, np.nan, np.float32)
    infinity, zero = np.array(np.inf, np.float32), np.array(0, np.float32)
    none = _count(0)
    return State(
        weights,
        still,
        still,
        weights,
        losses,
        infinity,
        none,
        none,
        zero,
        none,
        np.array(not epochs),
    )


def _data_weights(values: Floats, n_held_out: int) -> Floats:
    """(2, fields, points): each field's mean over the fitted points, and over the held-out ones."""
    is_held_out = np.arange(values.shape[1]) < n_held_out
    used = ~np.isnan(values) & np.array([~is_held_out, is_held_out])[:, None]
    return np.asarray(used / np.maximum(used.sum(axis=2, keepdims=True), 1) / len(values))


def _in_shards(arrays: tuple[Floats, ...], n_shards: int, most: int) -> list[tuple[Any, ...]]:
    """Equal chunks. The last of `arrays` holds weights, which are 0 at the padding."""
    count = arrays[0].shape[-1]
    n_chunks = math.ceil(count / n_shards / most)
    size = min(_VECTOR * math.ceil(count / n_shards / n_chunks / _VECTOR), most)
    index = np.arange(n_shards * n_chunks * size).reshape(n_shards, n_chunks, size)
    padded = [array[..., index % count] for array in arrays]
    padded[-1] *= index < count
    laid_out = (np.moveaxis(array, (-3, -2), (0, 1)).astype(np.float32) for array in padded)
    return list(zip(*laid_out, strict=True))
