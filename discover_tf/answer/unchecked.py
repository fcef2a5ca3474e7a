"""Answers that nothing tests against the data: the best finalist, or the most stable of a few."""

from typing import NamedTuple

import numpy as np

from ..aggregate.bank import Bank, leaders
from ..equation.monomial import Monomial, sum_of
from ..errors import DiscoverError
from ..library import Library
from ..memory import entries, valid_fits
from ..program import Batch
from ..result.records import Answer, Entry
from ..task.pde.pde import PDETask
from ..task.pde.terms import TermSpace
from ..task.task import Fit, Task
from ..train import Search
from . import stability
from .verdict import FRONT_GAIN


class Finalists(NamedTuple):
    task: Task
    fits: list[Fit]  # the best first
    front: tuple[Entry, ...]


def highest_rewards(task: Task, search: Search, n_voters: int) -> Finalists:
    if (winner := search.hall_of_fame.winner()) is None:
        reason = task.explain(search.controller.sample(0)[0])[0].reason
        raise DiscoverError(f"no draw was valid; a typical reason: {reason}")
    pool = search.hall_of_fame.items[: search.config.stability_queue_capacity]
    fits = valid_fits(task, stability.shortlist(pool, n_voters) or [winner])
    return Finalists(task, fits, entries(task, search.front.entries()))


def best_sums(space: TermSpace, lhs: str, pools: list[set[Monomial]], n_voters: int) -> Finalists:
    bank = Bank(space)
    if not (proposals := bank.propose_from(pools)):
        raise DiscoverError("no term is usable on the network; raise generations or batch_size")
    best, by_size = (
        proposals[: n_voters or 1],
        sorted(leaders(proposals, 1), key=lambda p: len(p.terms)),
    )
    programs = [sum_of(bank.programs(each.terms)) for each in (*best, *by_size)]
    library = Library.of(space.variables, (name for each in programs for name in each.names))
    task = PDETask(space, lhs, library)
    fits = task.explain(Batch.of([library.encode(program.names) for program in programs]))
    front: list[Entry] = []
    for fit in fits[len(best) :]:
        if not front or fit.nmse < FRONT_GAIN * front[-1].nmse:
            front.append(Entry.of(task, fit))
    return Finalists(task, fits[: len(best)], tuple(front))


def voted(finalists: Finalists, n_voters: int, rng: np.random.Generator) -> Answer:
    task, fits, front = finalists
    found = [Entry.of(task, fit) for fit in fits]
    votes = stability.vote(list(map(task.design, fits)), rng) if n_voters else []
    return Answer(
        best=found[int(np.argmax(votes or [0]))],
        verdict="unchecked",
        front=front,
        stability_votes=tuple(zip(found, votes, strict=False)),
    )
