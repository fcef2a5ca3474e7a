"""When a search arrived at its answer. The known equation plays no part in this."""

from typing import Any

from ..aggregate.bank import leaders
from ..equation.monomial import Monomial, expand, from_lists
from ..memory import Candidate, entries
from ..result import Result
from ..train import Search
from ..train.iteration import Iteration
from ..train.stopwatch import searching
from .recovery import coefficient_error

Moment = tuple[int, float]  # an iteration, and the seconds spent by its end


class Arrival:
    """A recorder, so that its notes survive in checkpoints."""

    def __init__(self) -> None:
        self.moment: Moment = 0, 0.0
        self._winners: list[tuple[Moment, Candidate]] = []
        self._proposed: dict[frozenset[Monomial], Moment] = {}

    def record(self, search: Search, draws: Iteration) -> None:
        now = len(search.history), searching(search.stopwatch.seconds)
        winner = search.hall_of_fame.winner()
        if winner and not (self._winners and self._winners[-1][1] == winner):
            self._winners.append((now, winner))
        if search.aggregator and search.config.selection == "front":
            for proposal in leaders(search.aggregator.proposals, 1):
                self._proposed.setdefault(frozenset(proposal.terms), now)

    def finish(self, search: Search, result: Result) -> None:
        answer = result.best.equation
        moments = [(len(search.history), searching(result.seconds))]
        for moment, winner in reversed(self._winners):
            leader = entries(search.task, [winner])
            if not leader or coefficient_error(leader[0].equation.terms, answer.terms) is None:
                break
            moments.append(moment)
        if self._proposed:
            terms = expand(result.best.program, answer.variables)[-1]
            moments.append(self._proposed.get(terms, moments[0]))
        self.moment = min(moments)

    def state(self) -> dict[str, Any]:
        proposed = [(list(terms), moment) for terms, moment in self._proposed.items()]
        return {"winners": self._winners, "proposed": proposed}

    def restore(self, state: dict[str, Any]) -> None:
        self._winners = [
            (tuple(moment), Candidate(tuple(codes), *figures))
            for moment, (codes, *figures) in state["winners"]
        ]
        self._proposed = {
            frozenset(map(from_lists, terms)): tuple(moment) for terms, moment in state["proposed"]
        }
