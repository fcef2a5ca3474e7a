"""The controller's task of writing a formula for an unknown function."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..const import fit_constants
from ..execute.threads import Threads
from ..program import Batch
from ..runtime.arrays import Floats
from ..task.task import Scores
from . import grammar
from .evidence import MISFIT, Evidence
from .grammar import Codes, Formula
from .law import Law, Tokens
from .place import Place, Subset
from .price import MARGIN
from .rational import as_one_fraction
from .refine import HUGE

# An imitation gains a digit by a few more tokens, and so does a step towards the true formula.
_PER_LACKING_DIGIT = 30.0
_REWARD_SCALE = 100.0
_LEADERS = 10
_LONGEST = 95.0  # in price, about six numbers; a longer formula can imitate any curve


class Written(NamedTuple):
    """A formula in a place."""

    merit: float  # the score, with more weight on the digits that it lacks; lower is better
    residual: float
    place: Place
    subset: Subset
    codes: Codes
    formula: Formula
    numbers: Floats

    @property
    def fits(self) -> bool:
        return self.residual <= self.place.tolerated

    @property
    def is_short(self) -> bool:
        place = self.place
        return (
            place.formula_price(self.formula) + place.price(self.subset) - place.price(())
            < _LONGEST
        )

    def laws(self) -> Iterator[Law]:
        """As it is written, and as one fraction if it is rational."""
        yield self.place.law(self.formula, self.numbers, self.subset)
        if self.formula.n_summands == 1 and (
            other := as_one_fraction(self.formula.tokens, self.numbers)
        ):
            yield self.place.law(grammar.formula_of(other[0]), other[1], self.subset)


class FormulaTask:
    """Rewards a formula by its best fit in any of `places`, which have as many arguments each."""

    library, device = grammar.LIBRARY, "cpu"

    def __init__(
        self,
        evidence: Evidence,
        places: Sequence[Place],
        to_beat: float,
        admits: Callable[[Tokens], bool] | None,
    ) -> None:
        self._evidence, self.places, self._admits = evidence, places, admits
        self._threads, self._rewards = Threads(), dict[Codes, float]()
        self.n_arguments = places[0].n_arguments
        self._canonical = np.arange(len(self.library))
        self._canonical[1] = any(place.has_two_leaves for place in places)  # or else w is z
        self.base = min(map(self._perfect_score, places))
        self.best_score = to_beat  # or that of the best formula that fits
        self.leaders: list[Written] = []  # the best first; no two are spellings of one

    def score(self, batch: Batch) -> Scores:
        batch = batch._replace(codes=self._canonical[batch.codes])
        drawn = [batch.row(row) for row in range(len(batch.lengths))]
        self.try_out(drawn)
        rewards = np.array([self._rewards[codes] for codes in drawn])
        keys = np.fromiter(map(hash, drawn), np.int64).view(np.uint64)
        return Scores(rewards > 0, rewards, 1 - rewards, batch.lengths, keys)

    def try_out(self, drawn: Iterable[Codes]) -> None:
        unseen = [codes for codes in dict.fromkeys(drawn) if codes not in self._rewards]
        self._rewards.update(dict.fromkeys(unseen, 0.0))
        whole = {
            codes: formula
            for codes in unseen
            if (formula := grammar.formula(codes))
            and sum(map(bool, formula.leaves)) >= self.n_arguments
        }
        for place in self.places:
            # One that costs more than a formula which fits needs no trial.
            dearest = min(self.best_score + MARGIN - self._perfect_score(place), _LONGEST)
            formulas = {c: f for c, f in whole.items() if place.formula_price(f) < dearest}
            if admits := self._admits:
                formulas = {c: f for c, f in formulas.items() if all(map(admits, place.terms(f)))}
            *smaller, everything = place.subsets
            fitting = [each for each in self._fit(place, everything, formulas) if each.fits]
            for subset in smaller:
                # With fewer powers the residual cannot fall, which bounds the score.
                bound = self.best_score + MARGIN + place.price(everything) - place.price(subset)
                self._fit(place, subset, {e.codes: e.formula for e in fitting if e.merit < bound})

    def _perfect_score(self, place: Place) -> float:
        """That of a formula which cost nothing and fitted as well as the series."""
        return float(self._evidence.deviance(place.tolerated)) - MISFIT + place.price(())

    def _fit(
        self, place: Place, subset: Subset, formulas: Mapping[Codes, Formula]
    ) -> list[Written]:
        if not formulas:
            return []
        table, unexplained = place.table(subset)
        rows = [each.rows for each in formulas.values()]
        offsets = np.cumsum([0, *map(len, rows)])
        numbers = np.zeros(offsets[-1])
        shares, weights = fit_constants(
            self._threads, np.concatenate(rows), numbers, offsets, True, table
        ).T
        residuals = np.where(np.abs(weights) < HUGE, np.abs(shares) * unexplained, np.nan)
        merits = self._evidence.deviance(residuals) + place.price(subset)
        merits += _PER_LACKING_DIGIT * 0.5 * np.log10(np.maximum(residuals / place.tolerated, 1))
        merits += list(map(place.formula_price, formulas.values()))
        found = [
            Written(
                merit,
                residual,
                place,
                subset,
                codes,
                formula,
                numbers[start : start + len(formula.rows)],
            )
            for merit, residual, (codes, formula), start in zip(
                merits.tolist(),
                residuals.tolist(),
                formulas.items(),
                offsets.tolist(),
                strict=False,
            )
            if math.isfinite(residual)
        ]
        for each in found:
            reward = 1 / (1 + math.exp(min((each.merit - self.base) / _REWARD_SCALE - 1.2, 50)))
            self._rewards[each.codes] = max(self._rewards[each.codes], reward)
        self.best_score = min(
            [self.best_score, *(each.merit for each in found if each.fits and each.is_short)]
        )
        self._lead(found)
        return found

    def _lead(self, found: list[Written]) -> None:
        kept: dict[object, Written] = {}
        for each in sorted([*self.leaders, *found], key=lambda each: (not each.fits, each.merit)):
            kept.setdefault((each.place, f"{each.residual:.4g}"), each)
            if len(kept) == _LEADERS:
                break
        self.leaders = list(kept.values())
