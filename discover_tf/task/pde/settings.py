"""Filling in the settings that a config leaves to the data."""

from ...config import DiscoverConfig, LibraryConfig, presets
from ...errors import DiscoverError, unknown
from ...functions import DERIVATIVE_ORDERS, Op, derivative_name
from ...library import Variables
from .dataset import PDEDataset


def resolve(config: DiscoverConfig, dataset: PDEDataset) -> DiscoverConfig:
    """`config` with a value for each scoring field. Resolving it again changes nothing."""
    numerics = presets.numerics(config.reference, dataset.published_as)
    return config.replace(
        **{name: value for name, value in numerics.items() if getattr(config, name) is None}
    )


def resolve_library(library: LibraryConfig, dataset: PDEDataset) -> LibraryConfig:
    """`library` with all three lists spelled out and checked against the data."""
    variables = dataset.variables
    fields, coordinates = list(variables.fields), list(variables.axes)
    if library.numbered:
        fields = [f"u{number + 1}" for number in range(len(fields))]
        coordinates = [f"x{number + 1}" for number in range(len(variables.space))]
    operators = _default_operators(dataset) if library.operators is None else library.operators
    if library.every_axis:
        operators = [each for name in operators for each in _along_every_axis(name, variables)]
    resolved = LibraryConfig(
        operators,
        fields if library.state_vars is None else library.state_vars,
        coordinates if library.coord_vars is None else library.coord_vars,
    )
    _require_kind("field", resolved.state_vars or [], Op.FIELD, variables)
    _require_kind("coordinate", resolved.coord_vars or [], Op.COORDINATE, variables)
    if not resolved.state_vars or not any([variables.token(name).arity for name in operators]):
        raise DiscoverError("the library needs at least one field and one operator")
    return resolved


def _default_operators(dataset: PDEDataset) -> list[str]:
    *space, time = dataset.variables.axes
    derivatives = [derivative_name(order, axis) for axis in space for order in DERIVATIVE_ORDERS]
    in_time = [derivative_name(order, time) for order in range(1, dataset.left_side[2])]
    return ["add", "mul", "div", *derivatives, *in_time, "n2", "n3"]


def _along_every_axis(name: str, variables: Variables) -> list[str]:
    for order in DERIVATIVE_ORDERS:
        if name == derivative_name(order, "x"):
            return [derivative_name(order, axis) for axis in variables.space]
    return [name]


def _require_kind(kind: str, names: list[str], op: Op, variables: Variables) -> None:
    choices = [name for name, token in variables.known_tokens.items() if token.op == op]
    for name in names:
        if name not in choices:
            raise unknown(kind, name, choices)
