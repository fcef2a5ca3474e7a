"""The network that stands in for the data: its shape, its scales, and its derivatives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..runtime.arrays import Floats
from ..task.pde.chain_rule import Source
from . import taylor

Weights = NDArray[np.float32]  # flat: each layer's matrix, then its biases

_CHUNK = 512


@dataclass(frozen=True)
class Network:
    widths: tuple[int, ...]  # from the axes to the fields
    activation: str

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """Glorot's matrices, and zero biases."""
        parts: list[Any] = []
        for inputs, outputs in pairwise(self.widths):
            parts += [
                rng.normal(0, (2 / (inputs + outputs)) ** 0.5, inputs * outputs),
                [0] * outputs,
            ]
        return np.concatenate(parts).astype(np.float32)

    def layers(self, weights: taylor.Array, ops: Any) -> list[taylor.Layer]:
        layers, start = [], 0
        for inputs, outputs in pairwise(self.widths):
            middle = start + inputs * outputs
            matrix, biases = weights[start:middle], weights[middle : middle + outputs]
            layers.append((ops.reshape(matrix, (outputs, inputs)), biases[:, None]))
            start = middle + outputs
        return layers


class Scale(NamedTuple):
    """The network sees (value - mean) / spread, so units do not matter. Both are (rows, 1)."""

    mean: Floats
    spread: Floats  # 0 for a constant

    @classmethod
    def of(cls, rows: Floats) -> "Scale":
        lowest = np.nanmin(rows, axis=1, keepdims=True)
        span = np.nanmax(rows, axis=1, keepdims=True) - lowest
        unit = (rows - lowest) / np.where(span, span, 1)  # or the squares could overflow
        mean, spread = (f(unit, axis=1, keepdims=True) for f in (np.nanmean, np.nanstd))
        return cls(lowest + span * mean, span * spread)

    def standard(self, rows: Floats) -> Floats:
        return (rows - self.mean) / np.where(self.spread, self.spread, 1)


class Scaled(NamedTuple):
    """The network in the data's units."""

    network: Network
    inputs: Scale
    outputs: Scale

    def conversion(self, sources: Sequence[Source]) -> Scale:
        """From the network's Taylor coefficients to these derivatives."""
        means, factors = [], []
        for field, orders in sources:
            steps = zip(orders, self.inputs.spread[:, 0], strict=True)
            per_step = math.prod(math.factorial(n) / step**n for n, step in steps)
            factors.append(self.outputs.spread[field] * per_step)
            means.append(self.outputs.mean[field] * (not any(orders)))
        return Scale(np.array(means), np.array(factors))

    def derivatives(self, weights: Weights, points: Floats, sources: Sequence[Source]) -> Floats:
        """(sources, points), in double precision. Done once a cycle, it is not worth compiling."""
        layers = self.network.layers(weights.astype(float), np)
        orders = taylor.closure(orders for _, orders in sources)
        standard, found = self.inputs.standard(points), np.empty((len(sources), points.shape[1]))
        for start in range(0, points.shape[1], _CHUNK):
            chunk = slice(start, start + _CHUNK)
            jet, _ = taylor.forward(layers, standard[:, chunk], orders, self.network.activation, np)
            found[:, chunk] = [jet[each][field] for field, each in sources]
        mean, factor = self.conversion(sources)
        return mean + factor * found
