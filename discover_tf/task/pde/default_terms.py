"""The terms that are fitted with every program: `default_terms` and `add_const`."""

import numpy as np
from numpy.typing import NDArray

from ...equation.monomial import to_program
from ...equation.term_text import read_term
from ...errors import DiscoverError
from ...functions import ADDITIVE, OPERATORS, Op, number_token
from ...library import Library, Variables
from ...program import MAX_PROGRAM_LENGTH, Batch, Program
from .independence import holds_barred_coordinate
from .terms import TermSpace


class DefaultTerms:
    """Writes a program p as add(t1, add(t2, p)), which is a whole tree only if p is."""

    def __init__(self, space: TermSpace, library: Library) -> None:
        config = space.config
        terms = [term for text in config.default_terms for term in _read(text, library.variables)]
        if sum(len(term.tokens) for term in terms) > MAX_PROGRAM_LENGTH:
            raise DiscoverError(f"default_terms has over {MAX_PROGRAM_LENGTH} tokens; shorten it")
        for term, length in zip(terms, space.lengths(terms) if terms else (), strict=True):
            if holds_barred_coordinate(term, config, library.variables):
                raise DiscoverError(f"the default term {term} holds a coordinate of independent_of")
            if not np.isfinite(length):
                raise DiscoverError(
                    f"the default term {term} is not a valid, finite term on this data; change it"
                )
        terms += [Program((number_token(1),))] * config.add_const
        tokens = [token for term in terms for token in (OPERATORS["add"], *term.tokens)]
        # The drawn tokens keep their codes.
        self.library = Library(library.variables, (*library.tokens, *tokens))
        self._codes = np.arange(len(library), len(self.library))
        self._constant_length = 2 * config.add_const

    def before(
        self, batch: Batch, with_constant: NDArray[np.bool_]
    ) -> tuple[Batch, NDArray[np.bool_] | None]:
        """`batch` with the terms, and which positions were drawn; None if there are no terms."""
        if not len(self._codes):
            return batch, None
        added = len(self._codes) - self._constant_length * ~with_constant
        offsets = batch.offsets + np.append(0, np.cumsum(added))
        whole = Batch(np.empty(offsets[-1], np.int64), offsets)
        places = places_in(whole)
        is_drawn = places >= np.repeat(added, whole.lengths)
        whole.codes[is_drawn], whole.codes[~is_drawn] = batch.codes, self._codes[places[~is_drawn]]
        return whole, is_drawn


def places_in(batch: Batch) -> NDArray[np.int64]:
    """Each token's position within its program."""
    return np.arange(len(batch.codes)) - np.repeat(batch.offsets[:-1], batch.lengths)


def _read(text: str, variables: Variables) -> list[Program]:
    """Tokens may spell several terms in a row, as the original's lists of leaves do."""
    names = [name.strip() for name in text.split(",")]
    if len(names) == 1 and names[0] not in variables.known_tokens:
        return [to_program(read_term(text, variables), variables)]
    row, terms, start = Program.of(variables, names), [], 0
    while start < len(names):
        try:
            terms.append(row.subtree(start))
        except IndexError:
            raise DiscoverError(f"the default term {text!r} lacks an operand") from None
        if row.tokens[start].op in ADDITIVE:
            raise DiscoverError(f"the default term {text!r} is a sum; list its terms one by one")
        start += len(terms[-1].tokens)
    if any(token.op == Op.CONST or token.protected for token in row.tokens):
        raise DiscoverError(f"the default term {text!r} cannot hold const or a protected_ token")
    return terms
