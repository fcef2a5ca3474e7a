"""The optimizers, as TensorFlow 1 has them under the original's settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..runtime.tf_runtime import tf

_BETA1, _BETA2, _ADAM_EPSILON = 0.9, 0.999, 1e-8
_DECAY, _RMSPROP_EPSILON = 0.99, 1e-10

Slots = Sequence[tf.Tensor]
Step = tuple[tf.Tensor, Slots]  # what to subtract from the weights, and the new slots


@dataclass(frozen=True)
class Optimizer:
    """`step` takes the flat gradient, the slots, the learning rate and the step's number from 1."""

    slots: Sequence[float]  # the first value of each vector that it keeps between steps
    step: Callable[[tf.Tensor, Slots, tf.Tensor, tf.Tensor], Step]

    def __post_init__(self) -> None:
        object.__setattr__(self, "slots", tuple(self.slots))


def _adam(gradient: tf.Tensor, slots: Slots, rate: tf.Tensor, number: tf.Tensor) -> Step:
    first, second = slots
    first += (1 - _BETA1) * (gradient - first)
    second += (1 - _BETA2) * (tf.square(gradient) - second)
    rate = rate * tf.sqrt(1 - _BETA2**number) / (1 - _BETA1**number)
    return rate * first / (tf.sqrt(second) + _ADAM_EPSILON), [first, second]


def _rmsprop(gradient: tf.Tensor, slots: Slots, rate: tf.Tensor, _number: tf.Tensor) -> Step:
    mean_square = slots[0] + (1 - _DECAY) * (tf.square(gradient) - slots[0])
    return rate * gradient / tf.sqrt(mean_square + _RMSPROP_EPSILON), [mean_square]


OPTIMIZERS = {
    "adam": Optimizer([0, 0], _adam),
    "rmsprop": Optimizer([1], _rmsprop),
    "sgd": Optimizer([], lambda gradient, _slots, rate, _number: (rate * gradient, [])),
}
