"""Carrying weights from one search to another, whose tokens may differ."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..config import DiscoverConfig
from ..config.weights import ControllerWeights
from ..errors import DiscoverError
from ..functions import Op, Token, derivative_name
from ..library import Variables
from .network import Network

_ARCHITECTURE = (
    *("cell", "num_units", "num_layers", "attention", "use_embedding"),
    *("observe_action", "observe_parent", "observe_sibling", "observe_dangling"),
)


def exported(network: Network, flat: NDArray[Any], config: DiscoverConfig) -> ControllerWeights:
    shapes, stored = network.weight_shapes, config.stored()
    parts = np.split(np.array(flat), np.cumsum([*map(math.prod, shapes.values())])[:-1])
    names = (*_ARCHITECTURE, *["embedding_dim"] * config.use_embedding)
    architecture = {name: stored[name] for name in names}
    if not isinstance(config.cell, str):
        architecture["cell"] = config.cell.sha256
    arrays = {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}
    return ControllerWeights(architecture, arrays, _labels(network))


def warm_started(fresh: ControllerWeights, trained: ControllerWeights) -> NDArray[np.float32]:
    """`fresh` as a flat vector, with the trained weights of all that the two have in common."""
    for name, value in fresh.architecture.items():
        if (theirs := trained.architecture.get(name)) != value:
            raise DiscoverError(
                f"warm_start was trained with {name}={theirs!r:.20}, not {value!r:.20}"
            )
    if not all(np.isfinite(array).all() for array in trained.arrays.values()):
        raise DiscoverError("warm_start has weights that are not finite")
    try:
        for name, array in fresh.arrays.items():
            if name not in fresh.labels:
                array[...] = trained.arrays[name].reshape(array.shape)
                continue
            ours, theirs = (
                a.T if name.startswith("dense_") else a for a in (array, trained.arrays[name])
            )
            rows = dict(zip(trained.labels[name], theirs, strict=True))
            for at, label in enumerate(fresh.labels[name]):
                ours[at] = rows.get(label, ours[at])
    except (KeyError, ValueError, TypeError) as error:
        raise DiscoverError(f"warm_start is damaged ({error!r})") from None
    return np.concatenate([array.ravel() for array in fresh.arrays.values()])


def _labels(network: Network) -> dict[str, list[str]]:
    inputs, library = network.inputs, network.inputs.library
    tokens = [_role(token, library.variables) for token in library.tokens]
    operators = [role for role, arity in zip(tokens, library.arities, strict=True) if arity]
    labels = {"dense_kernel": tokens, "dense_bias": tokens}
    rows = []
    for channel in inputs.channels:
        seen = (
            [*(operators if channel == "parent" else tokens), ""] if channel != "dangling" else [""]
        )
        if inputs.embedding_dim and channel != "dangling":
            labels[f"{channel}_embedding"], seen = seen, list(map(str, range(inputs.embedding_dim)))
        rows += [f"{channel} {each}" for each in seen]
    rows += [f"state {unit}" for unit in range(network.units)]
    return labels | {f"{name}0_kernel": rows for name, _ in network.cell.gates}


def _role(token: Token, variables: Variables) -> str:
    """Its name without the data's names, so that the first field is the same token anywhere."""
    if token.op == Op.FIELD:
        return f"field {token.index + 1}"
    if token.op not in (Op.COORDINATE, Op.DERIVATIVE) or token.index < 0:
        return token.name
    axis = "time" if token.index == len(variables.space) else f"axis {token.index + 1}"
    return derivative_name(token.order, axis) if token.order else axis
