"""`independent_of`: keeping coordinates out of the library and out of terms."""

from ...config import DiscoverConfig, LibraryConfig
from ...errors import DiscoverError
from ...functions import Op, Token, derivative_name
from ...library import Variables
from ...program import Program


def without_barred_coordinates(
    library: LibraryConfig, config: DiscoverConfig, variables: Variables, time_order: int
) -> LibraryConfig:
    """Under any of their names, such as x1 for x."""
    barred = {variables.token(name).index for name in config.independent_of}
    axes = {name: variables.token(name).index for name in library.coord_vars or ()}
    binary = [t for t in map(variables.token, library.operators or ()) if t.order and t.arity == 2]
    for name, axis in axes.items():
        if binary and axis in barred and (axis < len(variables.space) or time_order > 1):
            unary = derivative_name(binary[0].order, variables.axes[axis])
            raise DiscoverError(
                f"independent_of takes {name!r} out of the library, but {binary[0].name!r} needs "
                f"it as an operand; list derivatives that name their axis, such as {unary!r}"
            )
    return library.replace(coord_vars=[name for name, axis in axes.items() if axis not in barred])


def holds_barred_coordinate(term: Program, config: DiscoverConfig, variables: Variables) -> bool:
    """The axis of a binary derivative does not count."""
    barred = {variables.token(name).index for name in config.independent_of}

    def holds(token: Token, below: list[bool]) -> bool:
        is_barred = token.op == Op.COORDINATE and token.index in barred
        return is_barred or any(below[:1] if token.order else below)

    return bool(barred) and term.fold(holds)
