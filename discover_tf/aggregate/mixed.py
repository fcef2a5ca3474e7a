"""Space derivatives of the left side as terms, as in u_t = -u u_x + 0.1 u_xxt."""

from ..equation.monomial import FIELD, Monomial, field_atom, single
from ..errors import DiscoverError
from ..task.pde.terms import TermSpace


class MixedDerivatives:
    def __init__(self, space: TermSpace) -> None:
        self._space, variables = space, space.variables
        self._left = None
        if side := space.runs[0].left_side:
            field = field_atom(variables, variables.fields.index(side.field))
            self._left = field._replace(orders=side.orders)

    @property
    def terms(self) -> list[Monomial]:
        """Those to try unasked: the even orders along each axis that the library can write."""
        config, variables = self._space.config, self._space.variables
        if not (config.mixed_derivatives and self._left):
            return []
        highest = config.max_diff_order
        return [
            single(self._left.differentiated(axis, token.order))
            for token in map(variables.token, config.library.operators or ())
            if token.order in (2, 4) and (highest is None or token.order <= highest)
            for axis in range(len(variables.space))
            if token.index in (axis, -1)
        ]

    def holds_left_side(self, term: Monomial) -> bool:
        left = self._left
        return left is not None and any(
            atom.kind == FIELD and atom.number == left.number and atom.orders[-1] == left.orders[-1]
            for atom, _ in term
        )

    def check(self, term: Monomial, text: str) -> None:
        """Refuse a required term whose stencil would reach where the left side is unknown."""
        if self.holds_left_side(term) and self._space.has_holes:
            raise DiscoverError(
                f"the required term {text!r} holds the left side, which is unknown near missing "
                "values; crop them, or give the noise's level with noise=, which fills small holes"
            )


def has_regular_sign(term: Monomial, weight: float) -> bool:
    """Whether moving one of `terms` to the left enlarges every Fourier mode, as 1 - c d_xx does.

    With the other sign the operator vanishes at some wavenumber. Then u_t = -u_xxt / k^2 holds for
    any data of that one mode, whatever its law, and the term can cancel the left side's noise.
    """
    ((atom, _),) = term
    return (weight > 0) == (sum(atom.orders[:-1]) == 2)
