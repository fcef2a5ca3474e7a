"""A term as the controller would write it, and whether the user's priors would let it."""

from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain, compress, permutations

from ..config import DiscoverConfig, Relation
from ..equation.monomial import Monomial, sum_of, to_program
from ..functions import ADDITIVE, OPERATORS, Op, Token
from ..library import Library, Variables
from ..program import Program
from ..task.cache import BoundedCache
from ..task.settings import library_names

_REMEMBERED_TERMS = 2000
_REMEMBERED_BYTES = 2**22


def spelt(program: Program, library: Library) -> Program:
    """In the library's tokens, such as diff(u1, x1) for diff_x(u). One that it lacks stays."""
    own = {(t.op, t.arity, t.index, t.order): t for t in library.tokens}

    def write(token: Token, children: list[list[Token]]) -> list[Token]:
        below = [each for child in children for each in child]
        key = token.op, token.arity, token.index, token.order
        if token.op == Op.NUMBER:
            return [own.get((Op.CONST, 0, -1, 0), token)]
        binary, axis = (Op.DERIVATIVE, 2, -1, token.order), (Op.COORDINATE, 0, token.index, 0)
        if token.op == Op.DERIVATIVE and key not in own and binary in own and axis in own:
            return [own[binary], *below, own[axis]]
        return [own.get(key, token), *below]

    return Program(tuple(program.fold(write)))


class Constraints:
    """The user's bans, and `repeat_tokens` within a term, for terms that no controller drew."""

    def __init__(self, config: DiscoverConfig, variables: Variables) -> None:
        self._library = Library.of(variables, library_names(config))
        self._config, self._relations = config, config.relational_priors
        self._pass_custom_priors = BoundedCache[bool](_REMEMBERED_BYTES, value_bytes=200)
        sums = {name for name, token in OPERATORS.items() if token.op in ADDITIVE}
        # `max_terms` bounds the sum itself.
        self._repeated = set(config.repeat_tokens) - sums if config.use_repeat_prior else set()
        self._repeat_max = config.repeat_max
        self.concern_sums = any(
            each.relationship == "sibling" or sums.intersection(each.effectors + each.targets)
            for each in self._relations
        )
        self._write = lru_cache(_REMEMBERED_TERMS)(partial(_written, self._library))

    def allowed(self, terms: Iterable[Monomial]) -> list[Monomial]:
        terms = list(filter(self.allow_term, terms))
        if not self._config.custom_priors:
            return terms
        return list(compress(terms, self._pass_custom_priors.get_all(terms, self._replayed)))

    def _replayed(self, terms: list[Monomial]) -> list[bool]:
        from ..prior.replay import are_allowed  # it loads TensorFlow

        library = self._library
        # A number that the library lacks, as in 1/u, stands as its first field.
        field = next(token for token in library.tokens if token.op == Op.FIELD)
        spellings = [
            [field.name if t.op == Op.NUMBER else t.name for t in self._write(term).tokens]
            for term in terms
        ]
        writable = [set(names) <= set(library.names) for names in spellings]
        codes = list(map(library.encode, compress(spellings, writable)))
        verdicts = iter(are_allowed(library, self._config, codes))
        return [not is_writable or next(verdicts) for is_writable in writable]

    def allow_term(self, term: Monomial) -> bool:
        if not (self._relations or self._repeated):
            return True
        repeats = sum(name in self._repeated for name in self._write(term).names)
        return repeats <= self._repeat_max and self.allow_sum([term])

    def allow_sum(self, terms: Iterable[Monomial]) -> bool:
        return not sum_of(map(self._write, terms)).fold(self._visit)[1]

    def _visit(self, token: Token, below: list[tuple[list[str], bool]]) -> tuple[list[str], bool]:
        """A subtree's tokens, and whether it breaks a relation."""
        children = [names for names, _ in below]
        breaks = any(_breaks(each, token.name, children) for each in self._relations)
        return [token.name, *chain(*children)], breaks or any(broken for _, broken in below)


def _written(library: Library, term: Monomial) -> Program:
    """A power that the library lacks is a product."""

    def multiplied(token: Token, children: list[list[Token]]) -> list[Token]:
        below = [each for child in children for each in child]
        if token.op in (Op.N2, Op.N3) and token.name not in library.names:
            return [OPERATORS["mul"]] * (token.power - 1) + below * token.power
        return [token, *below]

    program = to_program(term, library.variables)
    return spelt(Program(tuple(program.fold(multiplied))), library)


def _breaks(relation: Relation, parent: str, children: list[list[str]]) -> bool:
    """What `prior.Relational` bans, given the tokens within each child."""
    targets, effectors, roots = relation.targets, relation.effectors, [c[0] for c in children]
    if relation.relationship == "sibling":
        return any(one in targets and other in effectors for one, other in permutations(roots, 2))
    if parent not in effectors or not children:
        return False
    if relation.relationship == "uchild":
        return all(root in targets for root in roots)
    barred = {
        "child": roots,
        "lchild": roots[:1],
        "rchild": roots[1:],
        "descendant": list(chain(*children)),
        "ldescendant": children[0],
    }
    return any(name in targets for name in barred[relation.relationship])
