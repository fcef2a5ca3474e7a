"""The policy network: recurrent cells, optional attention, and a linear layer to the logits.

Lanes are on the last axis of every tensor, so that sums over units, slots and tokens vectorise.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import attention
from ..errors import DiscoverError
from ..runtime.tf_runtime import tf
from ..tf_state_manager import StateManager
from .cells import Cell

_BIAS_LIMIT = 0.1


class Memory(NamedTuple):
    """What the network carries between tokens. Each part is a window (steps, features, lanes)."""

    cells: tf.Tensor  # one step: the states of each layer
    outputs: tf.Tensor  # no steps without attention
    keys: tf.Tensor


@dataclass(frozen=True)
class Network:
    """An architecture. Its weights are passed in, as one flat float32 vector."""

    inputs: StateManager
    units: int
    layers: int
    window: int  # 0 without attention
    cell: Cell
    origin: object = None  # the config's `cell`, which tells an edited one from the last

    @property
    def _state_size(self) -> int:
        return self.cell.n_states * self.layers * self.units

    @cached_property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        shapes = self.inputs.weight_shapes()
        for layer in range(self.layers):
            width = self.units if layer else self.inputs.input_size
            for name, count in self.cell.gates:
                shapes[f"{name}{layer}_kernel"] = (width + self.units, count * self.units)
                shapes[f"{name}{layer}_bias"] = (count * self.units,)
        if self.window:
            shapes |= attention.weight_shapes(self.units, self._state_size)
        n_tokens = len(self.inputs.library)
        return shapes | {"dense_kernel": (self.units, n_tokens), "dense_bias": (n_tokens,)}

    def initial_weights(self, initializer: str, rng: np.random.Generator) -> NDArray[np.float32]:
        parts = []
        in_cells = {f"{name}{k}_kernel" for name, _ in self.cell.gates for k in range(self.layers)}
        for name, shape in self.weight_shapes.items():
            is_bias = name.endswith("_bias")
            limit = _BIAS_LIMIT if is_bias else math.sqrt(6 / (shape[0] + shape[-1]))
            if initializer == "zeros" and (is_bias or name in in_cells):
                limit = 0
            parts.append(rng.uniform(-limit, limit, math.prod(shape)))
        return np.concatenate(parts).astype(np.float32)

    def unflatten(self, weights: tf.Tensor) -> dict[str, tf.Tensor]:
        shapes = self.weight_shapes
        parts = tf.split(weights, [math.prod(shape) for shape in shapes.values()])
        return {
            name: tf.reshape(part, shape)
            for (name, shape), part in zip(shapes.items(), parts, strict=True)
        }

    def empty_memory(self, lanes: int) -> Memory:
        window = tf.zeros((self.window, self.units, lanes))
        return Memory(tf.zeros((1, self._state_size, lanes)), window, window)

    def step(
        self, weights: Mapping[str, tf.Tensor], observation: tf.Tensor, memory: Memory
    ) -> tuple[tf.Tensor, Memory]:
        """The (tokens, lanes) logits before any prior, and the next memory."""
        hidden = self.inputs.encode(weights, observation)
        n, after = self.cell.n_states, list[tf.Tensor]()
        before = tf.split(tf.squeeze(memory.cells, 0), n * self.layers)
        for layer in range(self.layers):
            gate = partial(_gate, weights, layer)
            after += self.cell.step(gate, hidden, before[n * layer : n * (layer + 1)])
            hidden = after[-1]
        state = tf.concat(after, axis=0)
        outputs, keys = memory.outputs, memory.keys
        if self.window:
            hidden, key = attention.attend(weights, state, hidden, outputs, keys)
            outputs, keys = _shift_in(outputs, hidden), _shift_in(keys, key)
        logits = attention.dense(weights, "dense", hidden)
        return logits, Memory(tf.expand_dims(state, 0), outputs, keys)


def _gate(
    weights: Mapping[str, tf.Tensor], layer: int, name: str, inputs: tf.Tensor, state: tf.Tensor
) -> tf.Tensor:
    if f"{name}{layer}_bias" not in weights:
        raise DiscoverError(f"the cell's step uses the gate {name!r}; list it in gates")
    return attention.dense(weights, f"{name}{layer}", tf.concat([inputs, state], 0))


def _shift_in(window: tf.Tensor, newest: tf.Tensor) -> tf.Tensor:
    return tf.concat([window[1:], tf.expand_dims(newest, 0)], axis=0)
