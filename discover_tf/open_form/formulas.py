"""The task of writing a formula for an unknown function.

A formula is evaluated at the Chebyshev nodes of its argument. One small matrix takes those values
to the residual of the whole PDE, with the law's other terms refitted. So the controller is rewarded
by the PDE's own misfit, at the cost of 32 points.
"""

import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from ..const import fit_constants, make_table, token_rows
from ..const.descent import Table
from ..execute.threads import Threads
from ..functions import Op, Token
from ..program import Batch, Program
from ..runtime.arrays import Floats, Ints
from ..task.task import Scores
from . import grammar
from .evidence import DEGREES, Evidence, outside, span
from .grammar import Codes
from .law import ONE, Law, Slot, Tokens, call, term_price, token_price, unknown_number
from .refine import Fitted


import os
P=lambda k,d: type(d)(os.environ.get(k,d))
_STARTS_PER_CONSTANT = P("ST",24)
_MOST_ROWS = 48  # more are sketched by a random projection
_HIGHEST_FREE_POWER = {1: 3, 2: 0}  # by the number of arguments
MARGIN = 10.0  # in score: hard to put down to chance
_REWARD_PER_DIGIT, _REWARD_SCALE = P("PD",30.0), 100.0


class Place:
    """The first series of a fitted law, for which a formula is wanted."""

    def __init__(self, evidence: Evidence, fitted: Fitted, tolerated: float) -> None:
        """A formula fits if its residual is at most `tolerated`."""
        law, self.tolerated = fitted.law, tolerated
        self.slot: Slot = law.series[0].slot
        self.rest = law._replace(series=law.series[1:])
        first, size = len(law.terms), len(evidence.series_columns(law.series[0]))
        others = span(np.delete(fitted.jacobian, slice(first, first + size), axis=0))

        bases = [each.basis for each in self.slot.arguments]
        nodes = [basis.nodes(DEGREES[len(bases)]) for basis in bases]
        elements = reduce(np.kron, (b.values(z, len(z)) for b, z in zip(bases, nodes, strict=True)))
        by_node = np.linalg.solve(elements.T, evidence.blocks([self.slot])[0])
        self._nodes = np.array(list(product(*nodes))).T[[0, -1]]
        self._system = _shortened(outside(others, np.vstack([by_node, evidence.target])))

        # A polynomial may join any formula. Each of its terms has the price of a term.
        argument = self.slot.arguments[0].tokens
        powers = [ONE, argument, call("n2", argument), call("n3", argument)]
        self.free = [self.slot.around(each) for each in powers[: _HIGHEST_FREE_POWER[len(bases)] + 1]]
        self._tables: dict[tuple[int, ...], tuple[Table, float]] = {}

    def subsets(self) -> Iterator[tuple[int, ...]]:
        """Of the free terms, the smallest first."""
        for size in range(len(self.free) + 1):
            yield from combinations(range(len(self.free)), size)

    def price(self, subset: Sequence[int]) -> float:
        """Of all but the formula."""
        return self.rest.price + sum(term_price(self.free[k]) for k in subset)

    def table(self, subset: tuple[int, ...]) -> tuple[Table, float]:
        """With those free terms projected out; and the residual that is left to explain."""
        if subset not in self._tables:
            powers = self._nodes[0] ** np.array(subset, int)[:, None]
            free = powers @ self._system[:-1]
            is_felt = np.linalg.norm(free, axis=1) > 1e-9 * np.linalg.norm(np.abs(powers) @ np.abs(self._system[:-1]), axis=1)
            system = outside(span(free[is_felt]), self._system)
            table = make_table(self._nodes, system[-1], "none", _STARTS_PER_CONSTANT, system[:-1].T)
            self._tables[subset] = table, float(system[-1] @ system[-1])
        return self._tables[subset]

    def law(self, formula: Tokens, numbers: Floats, subset: Sequence[int]) -> Law:
        """With `formula` in the slot. Each of its summands gets a coefficient of its own."""
        values, tokens = list(self.rest.numbers), list[Token]()
        for token, number in zip(formula, numbers.tolist(), strict=True):
            if token.op == Op.CONST:
                tokens.append(unknown_number(len(values)))
                values.append(number)
            else:
                tokens.append(token)
        terms = [
            self.slot.around(tuple(t for each in term.tokens for t in self._in_data(each)))
            for _, term in Program(tuple(tokens)).signed_terms()
        ]
        free = (self.free[k] for k in subset)
        return Law((*self.rest.terms, *free, *terms), tuple(values), self.rest.series)

    def _in_data(self, token: Token) -> Tokens:
        arguments = self.slot.arguments
        return arguments[min(token.index, len(arguments) - 1)].tokens if token.op == Op.FIELD else (token,)


def _shortened(columns: Floats) -> Floats:
    """Fewer rows with the same inner products, or nearly the same if there are many columns."""
    triangle = np.linalg.qr(columns.T, mode="r")
    if len(triangle) > _MOST_ROWS:
        sketch = np.linalg.qr(np.random.default_rng(0).normal(size=(len(triangle), _MOST_ROWS)))[0]
        triangle = sketch.T @ triangle * math.sqrt(len(triangle) / _MOST_ROWS)
    return np.asarray(triangle.T)


class Written(NamedTuple):
    """A formula in a place."""

    score: float
    residual: float
    place: Place
    subset: tuple[int, ...]
    codes: Codes
    numbers: Floats  # by token, once written out

    @property
    def fits(self) -> bool:
        return self.residual <= self.place.tolerated

    @property
    def merit(self) -> float:
        """The score, with more weight on the digits that a formula lacks; lower is better."""
        lacking = 0.5 * math.log10(max(self.residual / self.place.tolerated, 1))
        return self.score + _REWARD_PER_DIGIT * lacking

    def law(self) -> Law:
        return self.place.law(grammar.written_out(self.codes), self.numbers, self.subset)


class FormulaTask:
    """Rewards a formula by its best fit in any of `places`, which have as many arguments each."""

    library, device = grammar.LIBRARY, "cpu"

    def __init__(self, evidence: Evidence, places: Sequence[Place], to_beat: float) -> None:
        self._evidence, self._places, self._threads = evidence, places, Threads()
        self._canonical = np.arange(len(self.library))
        self._canonical[1] = len(places[0].slot.arguments) - 1  # with one argument, w is z
        self._rewards: dict[Codes, float] = {}
        self._base = min(float(evidence.deviance(p.tolerated)) + p.price(()) for p in places)
        self.best_score = to_beat  # of the formulas that fit
        self.written: list[Written] = []

    def score(self, batch: Batch) -> Scores:
        batch = batch._replace(codes=self._canonical[batch.codes])
        drawn = [batch.row(row) for row in range(len(batch.lengths))]
        self.try_out(drawn)
        rewards = np.array([self._rewards[codes] for codes in drawn])
        keys = np.fromiter(map(hash, drawn), np.int64).view(np.uint64)
        return Scores(rewards > 0, rewards, 1 - rewards, batch.lengths, keys)

    def try_out(self, formulas: Sequence[Codes]) -> None:
        unseen = [codes for codes in dict.fromkeys(formulas) if codes not in self._rewards]
        self._rewards.update(dict.fromkeys(unseen, 0.0))
        tokens = {codes: grammar.written_out(codes) for codes in unseen if Program.decode(self.library, codes).is_complete}
        rows = {codes: token_rows(each)[0] for codes, each in tokens.items()}
        for place in self._places:
            frame = term_price(place.slot.around(ONE))
            extra = sum(map(token_price, place.slot.arguments[0].tokens)) - 1
            prices = {
                codes: sum(map(token_price, each)) + extra * sum(t.op == Op.FIELD for t in each) + (frame - 2) * _n_summands(each) + 2 + 2 * (place.slot.around(ONE) != ONE)
                for codes, each in tokens.items()
            }
            *smaller, everything = place.subsets()
            fitting = [each for each in self._fit(place, everything, list(tokens), rows, prices) if each.fits]
            for subset in smaller:
                # Without a free term the residual cannot fall, which bounds the score.
                saved = place.price(everything) - place.price(subset)
                hopeful = [e.codes for e in fitting if e.score - saved < self.best_score + MARGIN]
                self._fit(place, subset, hopeful, rows, prices)

    def _fit(self, place: Place, subset: tuple[int, ...], formulas: list[Codes], rows: dict[Codes, Ints], prices: dict[Codes, float]) -> list[Written]:
        if not formulas:
            return []
        table, unexplained = place.table(subset)
        offsets = np.cumsum([0, *(len(rows[codes]) for codes in formulas)])
        numbers = np.zeros(offsets[-1])
        stacked = np.concatenate([rows[codes] for codes in formulas])
        shares = fit_constants(self._threads, stacked, numbers, offsets, True, table)[:, 0]
        residuals = np.abs(shares) * unexplained
        scores = self._evidence.deviance(residuals) + place.price(subset)
        found = [
            Written(scores[at] + prices[codes], residuals[at], place, subset, codes, numbers[offsets[at] : offsets[at + 1]])
            for at, codes in enumerate(formulas)
            if math.isfinite(residuals[at])
        ]
        for each in found:
            reward = 1 / (1 + math.exp(min((each.merit - self._base) / _REWARD_SCALE - 1, 50)))
            self._rewards[each.codes] = max(self._rewards[each.codes], reward)
            if each.fits:
                self.best_score = min(self.best_score, each.score)
        self.written = sorted([*self.written, *found], key=lambda each: (not each.fits, each.merit))[:200]
        return found


def _n_summands(tokens: Tokens) -> int:
    return len(list(Program(tokens).signed_terms())) if tokens[0].op == Op.ADD else 1
