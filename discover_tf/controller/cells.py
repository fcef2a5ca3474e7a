"""The recurrent cells, with TensorFlow 1's conventions, which the original follows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..runtime.tf_runtime import tf

_FORGET_OFFSET = 1.0

# A gate's name, the layer's input and a state, to that gate's W [input; state] + b.
Gate = Callable[[str, tf.Tensor, tf.Tensor], tf.Tensor]


@dataclass(frozen=True)
class Cell:
    """Tensors are (features, lanes). States start at zero, and the last one is the output."""

    n_states: int
    gates: Sequence[tuple[str, int]]  # each one's name, and its width in multiples of `num_units`
    step: Callable[[Gate, tf.Tensor, Sequence[tf.Tensor]], Sequence[tf.Tensor]]

    def __post_init__(self) -> None:
        object.__setattr__(self, "gates", tuple(dict(self.gates).items()))


def _lstm(gate: Gate, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    cell, hidden = states
    admit, candidate, forget, emit = tf.split(gate("lstm", inputs, hidden), 4)
    cell = tf.sigmoid(forget + _FORGET_OFFSET) * cell + tf.sigmoid(admit) * tf.tanh(candidate)
    return [cell, tf.sigmoid(emit) * tf.tanh(cell)]


def _gru(gate: Gate, inputs: tf.Tensor, states: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    (hidden,) = states
    reset, update = tf.split(tf.sigmoid(gate("gates", inputs, hidden)), 2)
    candidate = tf.tanh(gate("candidate", inputs, reset * hidden))
    return [update * hidden + (1 - update) * candidate]


CELLS = {
    "lstm": Cell(2, [("lstm", 4)], _lstm),
    "gru": Cell(1, [("gates", 2), ("candidate", 1)], _gru),
}
