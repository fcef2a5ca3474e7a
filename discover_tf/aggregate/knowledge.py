"""What the user knows of the law: `independent_of`, `conservative` and `check_units`."""

from collections.abc import Iterable

from ..equation.monomial import Monomial, to_program
from ..equation.term_text import read_term
from ..errors import DiscoverError
from ..program import Program
from ..task.cache import BoundedCache
from ..task.pde.independence import holds_barred_coordinate
from ..task.pde.terms import TermSpace
from ..task.pde.units import Units
from .conservation import divergences_holding, is_divergence

_REMEMBERED_BYTES = 2**23


class Knowledge:
    def __init__(self, space: TermSpace) -> None:
        self._config, self._variables, self._run = space.config, space.variables, space.runs[0]
        config, names = space.config, ("independent_of", "conservative", "check_units")
        self.stated = [name for name in names if getattr(config, name)]
        self._units = None
        if config.check_units:
            self._units = Units(space.variables, self._run.units, config.coefficient_units)
        self._remembered = BoundedCache[list[Monomial]](_REMEMBERED_BYTES, value_bytes=1000)

    def admits(self, term: Program) -> bool:
        """Whether a fitted multiple of `term` may stand on the right side."""
        return self._objection(term) is None

    def admissible(self, candidates: Iterable[Monomial]) -> set[Monomial]:
        """The terms that stand for `candidates`: each itself, or the divergences that hold it."""
        if not self.stated:
            return set(candidates)
        found = self._remembered.get_all(list(candidates), lambda new: [*map(self._stand_ins, new)])
        return set().union(*found)

    def required(self, text: str) -> Monomial:
        """The one term that stands for what the user typed."""
        term = read_term(text, self._variables)
        match self._stand_ins(term):
            case [only]:
                return only
            case []:
                reason = self._objection(to_program(term, self._variables))
            case _:
                reason = "is part of several divergences; require the part with the highest order"
        raise DiscoverError(f"the required term {text!r} {reason}")

    def _stand_ins(self, term: Monomial) -> list[Monomial]:
        variables, terms = self._variables, [term]
        if self._config.conservative and not is_divergence(to_program(term, variables), variables):
            terms = divergences_holding(term, variables)
        return [each for each in terms if self.admits(to_program(each, variables))]

    def _objection(self, term: Program) -> str | None:
        config, left_side = self._config, self._run.left_side
        if holds_barred_coordinate(term, config, self._variables):
            return "holds a coordinate of independent_of"
        if self._units and left_side and not self._units.allows(term, left_side):
            return "lacks the left side's units; add those of its coefficient to coefficient_units"
        if config.conservative and not is_divergence(term, self._variables):
            return "is no part of a divergence, which conservative=True asks for"
        return None
