"""Which slots and plain terms a law has, with each function left as a Chebyshev series."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..aggregate.subsets import best_subsets
from ..runtime.arrays import Floats
from .evidence import Evidence, outside, span, total_degrees
from .law import Law, Series, Slot, Tokens, with_numbers
from .price import LEAST_FORMULA_PRICE, MARGIN, term_price
from .refine import Fitted

_POOL_SIZES = (12, 24)  # the simplest terms are also fitted together and pruned
_INDEPENDENT = 1e-6  # a term adds to a series if this share of its length lies outside
_HELD = 1e-3  # and it is part of the series if less than this does
_ROWS_PER_DEGREE = 12
_SEARCHED, _PAIRED, _BEAM_WIDTH = 16, 6, 4


class Structure(NamedTuple):
    score: float
    law: Law
    residual: float
    n_coefficients: int  # of its series


class Structures:
    def __init__(
        self,
        evidence: Evidence,
        required: Sequence[Tokens],
        optional: Sequence[Tokens],
        most_terms: int,
    ) -> None:
        """`optional` plain terms have the simplest first."""
        self._evidence, self.required, self._optional = evidence, tuple(required), list(optional)
        self.most_terms = most_terms
        self.rewhiten()

    def rewhiten(self) -> None:
        self._columns = self._evidence.columns([*self.required, *self._optional])
        self._of_term = dict(zip([*self.required, *self._optional], self._columns, strict=True))

    @property
    def simplest(self) -> tuple[Tokens, ...]:
        """Enough plain terms to hold those of most laws."""
        return (*self.required, *self._optional[: _POOL_SIZES[0]])

    def _plain_columns(self, terms: Sequence[Tokens]) -> Floats:
        if unseen := [term for term in terms if term not in self._of_term]:
            self._of_term.update(zip(unseen, self._evidence.columns(unseen), strict=True))
        return np.reshape([self._of_term[term] for term in terms], (-1, self._columns.shape[1]))

    def singles(self, slots: Sequence[Slot], known: Sequence[Tokens]) -> list[Structure]:
        """The best first. Slots are screened beside `known` terms, and beside the simplest."""
        screened = []
        for beside in (known, self._optional[: _POOL_SIZES[0]], self._optional[: _POOL_SIZES[1]]):
            screened.append(self._screen(Law((*self.required, *beside)), slots))
        return self._searched(_in_turn(screened))

    def saving(self, plain: Fitted, slots: Sequence[Slot]) -> float:
        """The most price that a formula in one slot could save, by replacing some plain terms."""
        evidence, first = self._evidence, len(self.required)
        prices = np.array(list(map(term_price, plain.terms[first:])))
        parts, savings = (plain.weights[:, None] * plain.jacobian)[first:], [0.0]
        for slot, block in zip(slots, evidence.blocks(slots), strict=True):
            if not np.isfinite(block).all():
                continue
            left, held = outside(span(block), parts), np.ones(len(parts), bool)
            # Only the sum need be held, and noise leaves its weights a little off.
            while (miss := np.sum((held @ left) ** 2)) > MARGIN * evidence.variance:
                if miss < _HELD**2 * np.sum((held @ parts) ** 2):
                    break
                without = np.sum((held @ left - left) ** 2, axis=1)
                held[np.where(held, without, np.inf).argmin()] = False
            savings.append(prices[held].sum() - slot_price(slot))
        return max(savings)

    def _held(self, terms: Sequence[Tokens], slot: Slot) -> NDArray[np.bool_]:
        """Which of `terms` the slot's longest series could be."""
        columns, (block,) = self._plain_columns(terms), self._evidence.blocks([slot])
        if not np.isfinite(block).all():
            return np.zeros(len(terms), bool)
        left = np.linalg.norm(outside(span(block), columns), axis=1)
        return np.asarray(left < _HELD * np.linalg.norm(columns, axis=1))

    def pairs(self, singles: Sequence[Structure], slots: Sequence[Slot]) -> list[Structure]:
        screened = [
            self._screen(law, slots)
            for first in singles[:_PAIRED]
            for law in (first.law, first.law._replace(terms=self.simplest))
        ]
        return self._searched(_in_turn(screened))

    def best_terms(
        self, fixed: Floats, room: int, further: Sequence[Tokens] = ()
    ) -> tuple[Tokens, ...]:
        """The required terms, and up to `room` others that do best beside the `fixed` columns."""
        evidence, n_required = self._evidence, len(self.required)
        terms = [*self._optional, *further]
        columns = np.vstack(
            [self._columns[n_required:], evidence.columns(further), evidence.target]
        )
        rest = outside(span(np.vstack([fixed, self._columns[:n_required]])), columns)
        lengths = np.linalg.norm(rest, axis=1)
        kept = np.flatnonzero(lengths[:-1] > _INDEPENDENT * np.linalg.norm(columns[:-1], axis=1))
        if not (room > 0 and len(kept) and lengths[-1]):
            return self.required
        unit = (rest / lengths[:, None].clip(min=np.finfo(float).tiny))[[*kept, -1]]
        prices = np.array([term_price(terms[at]) for at in kept])

        def score(residuals: Floats, prices: Floats) -> Floats:
            return evidence.deviance(residuals * lengths[-1] ** 2) + prices

        pools = [range(min(size, len(kept))) for size in _POOL_SIZES]
        found = {(): 1.0} | best_subsets(unit @ unit.T, prices, pools, 0, room, score, _BEAM_WIDTH)
        scores = score(
            np.array(list(found.values())), np.array([prices[list(s)].sum() for s in found])
        )
        return (*self.required, *(terms[kept[at]] for at in list(found)[int(scores.argmin())]))

    def _searched(self, screened: Iterable[Structure]) -> list[Structure]:
        """The first few with their best plain terms, and then their best degrees."""
        chosen: dict[frozenset[Slot], Law] = {}
        for each in screened:
            if len(chosen) < _SEARCHED:
                chosen.setdefault(frozenset(slot for slot, _ in each.law.series), each.law)
        found = []
        for law in chosen.values():
            # Generous series first, or plain terms would stand in for their missing degrees.
            law = law._replace(series=tuple(map(self._generous, law.series)))
            fixed = np.vstack(list(map(self._evidence.series_columns, law.series)))
            room = self.most_terms - len(self.required) - len(law.series)
            terms = self.best_terms(fixed, room)[len(self.required) :]
            for slot, _ in law.series:
                if not slot.arguments[1:]:  # the others can be nearly anything
                    terms = tuple(compress(terms, ~self._held(terms, slot)))
            found.append(self.with_best_degrees(law._replace(terms=(*self.required, *terms))))
        return sorted(found, key=lambda each: each.score)

    def with_best_degrees(self, law: Law) -> Structure:
        for _ in law.series:
            (best,) = self._screen(law._replace(series=law.series[1:]), [law.series[0].slot])
            law = best.law
        return best

    def _generous(self, series: Series) -> Series:
        if series.slot.arguments[1:]:
            return series
        least = self._evidence.bank.n_rows // _ROWS_PER_DEGREE
        return series._replace(degrees=max(2 * series.degrees, least))

    def _screen(self, law: Law, slots: Sequence[Slot]) -> list[Structure]:
        """`law` with one more series, of the degree that suits it, for each slot."""
        evidence, used = self._evidence, [each.slot for each in law.series]
        blocks = list(map(evidence.series_columns, law.series))
        n_known = sum(map(len, blocks))
        known = span(
            np.vstack(
                [
                    self._plain_columns([with_numbers(term, law.numbers) for term in law.terms]),
                    *blocks,
                ]
            )
        )
        target, found = outside(known, evidence.target), []
        slots = [slot for slot in slots if slot not in used]
        price = law.price + sum(map(slot_price, used))
        for slot, block in zip(slots, evidence.blocks(slots), strict=True):
            if not np.isfinite(block).all():
                continue
            orders = total_degrees(slot)
            rising = np.argsort(orders, kind="stable")
            residuals = _nested_fits(outside(known, block[rising]), np.linalg.norm(block), target)
            ends = np.flatnonzero(np.diff(orders[rising], append=-1))
            counts = ends + 1 + n_known
            scores = evidence.deviance(residuals[ends]) + evidence.coefficient_price * counts
            # With a coefficient for most rows, a series would explain anything.
            scores[1:][counts[1:] > evidence.bank.n_rows / (3 if evidence.is_noisy else 2)] = np.inf
            at = int(scores.argmin())
            longer = law._replace(series=(*law.series, Series(slot, at + 1)))
            found.append(
                Structure(
                    float(scores[at] + price + slot_price(slot)),
                    longer,
                    float(residuals[ends[at]]),
                    int(counts[at]),
                )
            )
        return found


def slot_price(slot: Slot) -> float:
    """The least that its term can cost, once it has a formula with a number in it."""
    return term_price(slot.around(slot.arguments[0].tokens)) + LEAST_FORMULA_PRICE


def _nested_fits(columns: Floats, size: float, target: Floats) -> Floats:
    """The residual of the fit on the first 1, 2, ... columns.

    A ridge far below the columns' `size` keeps those that depend on earlier ones from adding a
    direction of rounding errors.
    """
    ridge = 1e-10 * size * np.eye(len(columns), len(columns) + 1)
    triangle = np.linalg.qr(np.vstack([np.vstack([columns, target]).T, ridge]), mode="r")
    return np.asarray(np.cumsum(triangle[::-1, -1] ** 2)[::-1][1:])


def _in_turn(lists: Sequence[list[Structure]]) -> list[Structure]:
    """The best of each list, then the second best of each, and so on."""
    ranked = [
        (rank, each.score, each)
        for one in lists
        for rank, each in enumerate(sorted(one, key=lambda s: s.score))
    ]
    return [each for *_, each in sorted(ranked, key=lambda item: item[:2])]
