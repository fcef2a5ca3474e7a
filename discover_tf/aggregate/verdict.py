"""Choosing the answer from the front of fit against size, and saying how far to trust it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..equation import Equation
from ..execute.linear import Floats
from ..monomial import OPAQUE, Monomial, cost, sum_of, to_program
from ..result import Entry
from ..stridge import solve_precisely
from ..task.task import reward, spread_ratio
from .bank import Bank, Proposal, leaders
from .criterion import EXACT, badness, price
from .truncation import Truncation

_FINALISTS_PER_SIZE = 4
_LARGEST_TRUNCATION = 0.02  # a larger residual is not put down to discretisation
# An equation explains the data if it leaves a tenth of the left side, or little more than noise.
_EXPLAINED, _NOISE_MARGIN, _HOPELESS = 0.1, 2.0, 0.7
_RIVAL_EXTRA_COST, _MOST_RIVALS = 2.0, 5
_WINDOW_OVERLAP = 2  # windows per independent stretch of each axis


@dataclass(frozen=True)
class _Finalist:
    terms: tuple[Monomial, ...]
    weights: Floats
    plain_weights: Floats  # without allowing for truncation error
    residual: float  # what is left with that allowance

    @property
    def badness(self) -> float:
        return float(badness(np.array(self.residual**2), np.array(sum(map(price, self.terms)))))


class Judge:
    def __init__(self, bank: Bank, lhs: str) -> None:
        self._bank, self._lhs = bank, lhs
        self._truncation = Truncation(bank)
        # Windows that alternate in sign see noise as the true ones do, and no smooth signal.
        rough = bank.space.target_through(0, lambda w: w * (-1) ** np.arange(w.shape[-1]))
        self._noise = float(np.linalg.norm(rough) / np.linalg.norm(bank.target))

    def conclude(self, proposals: Sequence[Proposal]) -> dict[str, Any]:
        """The fields of a result that state the answer."""
        finalists = [self._refit(each.terms) for each in self._shortlist(proposals)]
        finalists.sort(key=lambda each: each.badness)
        best = finalists[0]
        answer = self._entry(best)
        allowed = min(max(_EXPLAINED, _NOISE_MARGIN * self._noise), _HOPELESS)
        explains = (
            best.residual < allowed
            or len(best.terms) == len(self._bank.required) == self._bank.most_terms
        )
        rivals = self._rivals(best, proposals) if explains else []
        return {
            "best": answer,
            "verdict": "none" if not explains else "ambiguous" if rivals else "settled",
            "front": self._front(finalists),
            "rivals": tuple(map(self._entry, rivals)),
            "uncertainties": self._uncertainties(best, answer.equation),
        }

    def _shortlist(self, proposals: Sequence[Proposal]) -> Iterable[Proposal]:
        """Up to two terms past the best so far: allowing for truncation only removes terms."""
        largest = len(proposals[0].terms) + 2
        return leaders((p for p in proposals if len(p.terms) <= largest), _FINALISTS_PER_SIZE)

    def _refit(self, terms: tuple[Monomial, ...]) -> _Finalist:
        weights, squared = solve_precisely(self._design(terms))
        residual = squared**0.5
        if EXACT < residual < _LARGEST_TRUNCATION:
            corrected, left = self._truncation.refit(terms, weights)
            if left < residual / 2:
                return _Finalist(terms, corrected, weights, left)
        return _Finalist(terms, weights, weights, residual)

    def _design(self, terms: Sequence[Monomial]) -> Floats:
        return np.column_stack([*self._bank.vectors(terms), self._bank.target])

    def _front(self, finalists: Sequence[_Finalist]) -> tuple[Entry, ...]:
        by_size = {len(each.terms): each for each in reversed(finalists)}
        front: list[Entry] = []
        for _, finalist in sorted(by_size.items()):
            entry = self._entry(finalist)
            if (
                finalist is finalists[0]
                or not front
                or entry.nmse < 0.9 * front[-1].nmse > EXACT**2
            ):
                front.append(entry)
        return tuple(front)

    def _rivals(self, best: _Finalist, proposals: Sequence[Proposal]) -> list[_Finalist]:
        """Equations about as simple as the answer whose misfit its own errors could account for."""
        plain = solve_precisely(self._design(best.terms))[1]
        tolerated = 1.15 * plain + 3 * self._systematic(plain) + EXACT**2
        dearest = sum(map(cost, best.terms)) + _RIVAL_EXTRA_COST
        functions = _functions(best.terms)
        close = [
            each.terms
            for each in proposals
            if each.residual**2 <= tolerated
            and len(each.terms) <= len(best.terms)
            and set(each.terms) != set(best.terms)
            and sum(map(cost, each.terms)) <= dearest
            and _functions(each.terms) <= functions  # sin(u) is always a rival of a small u
        ]
        rivals = [self._refit(terms) for terms in close[: 2 * _MOST_RIVALS]]
        return [r for r in rivals if r.residual <= max(3 * best.residual, EXACT)][:_MOST_RIVALS]

    def _systematic(self, squared_residual: float) -> float:
        """The part that noise does not account for."""
        return max(squared_residual - (_NOISE_MARGIN * self._noise) ** 2, 0)

    def _entry(self, finalist: _Finalist) -> Entry:
        space, target = self._bank.space, self._bank.target
        programs = [to_program(term, space.variables) for term in finalist.terms]
        errors = self._design(finalist.terms) @ np.append(-finalist.weights, 1)
        nmse = (np.linalg.norm(errors) / np.linalg.norm(target)) ** 2 * spread_ratio(target)
        score = reward(nmse, np.array(len(programs)), space.config.reward_alpha)
        parts = tuple(zip(finalist.weights.tolist(), programs, strict=True))
        equation = Equation(self._lhs, parts, space.variables)
        return Entry(equation, sum_of(programs), float(score), float(nmse), len(programs))

    def _uncertainties(self, best: _Finalist, equation: Equation) -> tuple[float, ...]:
        """Noise averages out over the windows; the rest of the misfit and truncation do not."""
        design = self._design(best.terms)
        lengths = np.linalg.norm(design, axis=0)
        rows = np.count_nonzero(design[:, -1]) / _WINDOW_OVERLAP ** len(equation.variables.axes)
        spread = np.linalg.norm(np.linalg.pinv(design[:, :-1] / lengths[:-1]), axis=1)
        plain = solve_precisely(design)[1]
        variance = plain / max(rows - len(best.terms), 1) + self._systematic(plain)
        standard = spread * variance**0.5 * lengths[-1] / lengths[:-1]
        errors = np.hypot(standard, best.weights - best.plain_weights)
        totals = dict.fromkeys(equation.terms, 0.0)
        for error, (_, program) in zip(errors, equation.parts, strict=True):
            for term, factor in Equation("", ((1.0, program),), equation.variables).terms.items():
                if term in totals:
                    totals[term] = float(np.hypot(totals[term], error * factor))
        return tuple(totals.values())


def _functions(terms: Iterable[Monomial]) -> set[tuple[str, ...]]:
    return {atom.names for term in terms for atom, _ in term if atom.kind == OPAQUE}
