"""Choosing an equation in the PINN mode. Nothing checks it, so it is always "unchecked"."""

from collections.abc import Sequence

from . import stability
from .aggregate.bank import Bank, Proposal, leaders
from .aggregate.verdict import FRONT_GAIN
from .answer import by_search, entries, entry, term_pools
from .errors import DiscoverError
from .library import Library
from .monomial import sum_of, to_program
from .pinn.problem import PointProblem
from .program import Batch
from .result import Answer, Entry
from .task.pde.pde import PDETask
from .train import Search


def choose(problem: PointProblem, search: Search, *, vote: bool) -> Answer:
    """The best equation on the present network; with `vote`, the most stable of the best few."""
    config = problem.config
    if config.selection == "reward":
        winner = search.hall_of_fame.winner()
        if vote or not winner:
            return by_search(problem, search)
        return Answer(best=entries(problem.task, [winner])[0], verdict="unchecked", front=())

    proposals = _proposals(problem, search)
    finalists = proposals[: config.stability_selection if vote else 1]
    by_size = sorted(leaders(proposals, 1), key=lambda each: len(each.terms))
    programs = [
        sum_of(to_program(term, problem.space.variables) for term in each.terms)
        for each in (*finalists, *by_size)
    ]
    tokens = {token.name: token for program in programs for token in program.tokens}
    library = Library(problem.space.variables, tuple(tokens.values()))
    task = PDETask(problem.space, problem.lhs, library)
    fits = task.explain(Batch.of([library.encode(program.names) for program in programs]))
    found = [entry(task, fit) for fit in fits]
    votes = [0]
    if vote:
        votes = stability.vote([task.design(fit) for fit in fits[: len(finalists)]], search.rng)
    return Answer(
        best=found[votes.index(max(votes))],
        verdict="unchecked",
        front=_improving(found[len(finalists) :]),
        stability_votes=tuple(zip(found, votes, strict=False)),
    )


def _proposals(problem: PointProblem, search: Search) -> list[Proposal]:
    """The best first."""
    proposals = Bank(problem.space).propose_from(term_pools(problem.task, search))
    if not proposals:
        raise DiscoverError("no term is usable on the network; raise generations or batch_size")
    return proposals


def _improving(by_size: Sequence[Entry]) -> tuple[Entry, ...]:
    front: list[Entry] = []
    for each in by_size:
        if not front or each.nmse < FRONT_GAIN * front[-1].nmse:
            front.append(each)
    return tuple(front)
