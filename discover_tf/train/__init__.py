"""The search loop: risk-seeking policy gradient (Petersen et al., 2021) on a task's rewards."""

import logging
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..aggregate import Aggregator
from ..config import DiscoverConfig
from ..errors import DiscoverError
from ..functions import Op
from ..memory import REWARD_TIE, Candidate, ParetoFront, PriorityQueue, same_fit, same_program
from ..program import Batch, Program
from ..result import Result
from ..result.history import Record
from ..task.task import Scores, Task
from .iteration import Iteration
from .stopwatch import Stopwatch

logger = logging.getLogger(__name__)

_PATIENCE_FACTOR = 3  # patience is this much longer while no equation fits well
UNFINISHED_REASONS = ("interrupted", "max_seconds")  # the same fit would carry on

Observer = Callable[["Search"], None]


class Recorder(Protocol):
    """Keeps figures of its own about a search, which its checkpoints hold too."""

    def record(self, search: "Search", draws: Iteration) -> None: ...

    def finish(self, search: "Search", result: Result) -> None: ...

    def state(self) -> dict[str, Any]: ...

    def restore(self, state: dict[str, Any]) -> None: ...


class Baseline:
    """What is subtracted from the elite's rewards."""

    def __init__(self, config: DiscoverConfig) -> None:
        self._kind, self._memory = config.baseline, config.gamma
        self.running_mean: float | None = None if config.baseline_jumpstart else 0.0

    def update(self, quantile: float, elite_mean: float) -> float:
        offset, tracked = {
            "R_e": (quantile, 0.0),
            "ewma_R": (0.0, elite_mean),
            "ewma_R_e": (0.0, quantile),
            "combined": (quantile, elite_mean - quantile),
        }[self._kind]
        past = tracked if self.running_mean is None else self.running_mean
        self.running_mean = self._memory * past + (1 - self._memory) * tracked
        return offset + self.running_mean


def select_elite(scores: Scores, config: DiscoverConfig) -> tuple[NDArray[np.bool_], float]:
    """The valid draws at or above the 1 - epsilon quantile, and that quantile."""
    ranked = scores.reward if config.quantile_counts_invalid else scores.reward[scores.valid]
    if not len(ranked):
        return scores.valid, math.nan
    quantile = float(np.quantile(ranked, 1 - config.epsilon, method="higher"))
    return scores.valid & (scores.reward >= quantile), quantile


class Search:
    """One search's whole state. Two searches share nothing that changes."""

    def __init__(
        self,
        task: Task,
        config: DiscoverConfig,
        aggregator: Aggregator | None = None,
        recorders: Mapping[str, Recorder] | None = None,
        subject: tuple[str, str, str] = ("", "", ""),  # the data's name and hash, and the left side
    ) -> None:
        self.stopwatch = Stopwatch()
        with self.stopwatch("import"):
            from ..controller import Controller  # TensorFlow loads only once a search needs it

        self.task, self.config, self.aggregator = task, config, aggregator
        self.rng = np.random.default_rng(config.seed)
        with self.stopwatch("compilation"):  # the first controller starts XLA
            self.controller = Controller(task.library, config, self.rng)
        self.baseline = Baseline(config)
        self.queue = PriorityQueue(config.pqt_k, same_program)
        self.hall_of_fame = PriorityQueue(
            max(config.hall_of_fame, config.stability_queue_capacity), same_fit
        )
        self.front = ParetoFront()
        self.history: list[Record] = []
        self.best_reward = 0.0
        self.recorders = dict(recorders or {})
        self._subject = subject
        self._stopped_by: str | None = None  # a callback's identity

    @property
    def position(self) -> int:
        """How far the run has come. It grows with every step."""
        return len(self.history)

    @property
    def activity(self) -> tuple[str, str] | None:
        """While steps are not iterations: what is under way, and how far it has come."""
        return None

    def run(
        self,
        observers: Sequence[Observer] = (),
        stop: threading.Event | None = None,
        spent: float = 0.0,
    ) -> str:
        """Iterate until a limit or `stop`; returns the limit's config field, or "interrupted".

        `spent` seconds of `max_seconds` are gone already.
        """
        if not self.limit_reached():
            with self.stopwatch("compilation"):
                self.controller.compile()
        start = time.perf_counter() - spent
        while not (limit := self.limit_reached(time.perf_counter() - start)):
            if self.position and stop and stop.is_set():
                return "interrupted"
            self.step()
            for observer in observers:
                observer(self)
        return limit

    def step(self) -> None:
        with self.stopwatch("sampling"):
            batch, n_dead_ends = self.controller.sample(int(self.rng.integers(2**63)))
        self._report_dead_ends(n_dead_ends)
        with self.stopwatch("scoring"):
            scores = self.task.score(batch)
        elite, quantile = select_elite(scores, self.config)
        drawn = partial(Iteration, batch=batch, scores=scores, elite=elite, task=self.task)
        statistics = _batch_statistics(batch, scores) | {"n_dead_ends": n_dead_ends}
        if self.aggregator:
            with self.stopwatch("aggregation"):
                batch, scores, elite = self._with_finds(self.aggregator, batch, scores, elite)
        with self.stopwatch("training"):
            self.queue.offer(batch, scores, elite)
            statistics |= self._learn(batch, scores, elite, quantile) if elite.any() else {}
        with self.stopwatch("recording"):
            self.hall_of_fame.offer(batch, scores, scores.valid)
            self.front.offer(batch, scores)
            self._record(float(scores.reward.max()), statistics)
            row, winner = self.history[-1], self.hall_of_fame.winner()
            iteration = drawn(*self._subject, self.config, row, winner=winner)
            for recorder in self.recorders.values():
                recorder.record(self, iteration)
        for callback in self.config.callbacks:
            answer = callback.value(iteration)  # only a truth value counts, and not a byte count
            if isinstance(answer, bool | np.bool_) and answer:
                self._stopped_by = callback.identity

    def rescore(self, task: Task) -> None:
        """Go on with `task`, whose rewards differ from those of the remembered programs."""
        self.task, self.best_reward = task, 0.0
        batch = Batch.of([each.codes for kept in self._remembered().values() for each in kept])
        self.queue.items, self.hall_of_fame.items, self.front.by_size = [], [], {}
        if len(batch.codes):
            scores = task.score(batch)
            self.queue.offer(batch, scores, scores.valid)
            self.hall_of_fame.offer(batch, scores, scores.valid)
            self.front.offer(batch, scores)
            self.best_reward = float(scores.reward.max())

    def state(self) -> dict[str, Any]:
        """Everything that later iterations depend on, as JSON values and arrays."""
        return {
            "rng": self.rng.bit_generator.state,
            "controller": self.controller.state(),
            "baseline": self.baseline.running_mean,
            "best_reward": self.best_reward,
            "stopped_by": self._stopped_by,
            "remembered": self._remembered(),
            "history": dict(zip(Record._fields, zip(*self.history, strict=True), strict=False)),
            "seconds": self.stopwatch.seconds,
            "aggregator": self.aggregator and self.aggregator.state(),
            "recorders": {name: each.state() for name, each in self.recorders.items()},
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.rng.bit_generator.state = state["rng"]
        self.controller.restore(state["controller"])
        self._stopped_by = state.get("stopped_by")
        self.baseline.running_mean, self.best_reward = state["baseline"], state["best_reward"]
        self.queue.items, self.hall_of_fame.items, front = (
            [Candidate(tuple(codes), *figures) for codes, *figures in state["remembered"][name]]
            for name in self._remembered()
        )
        self.front.by_size = {each.size: each for each in front}
        columns = (state["history"].get(name, ()) for name in Record._fields)
        self.history = list(map(Record._make, zip(*columns, strict=True)))
        for phase, seconds in state["seconds"].items():
            self.stopwatch.seconds[phase] += seconds
        if self.aggregator:
            self.aggregator.restore(state["aggregator"])
        for name, recorder in self.recorders.items():
            if name not in state["recorders"]:
                raise DiscoverError(
                    f"the checkpoint's run kept no {name}, so it cannot have one now"
                )
            recorder.restore(state["recorders"][name])

    def _remembered(self) -> dict[str, list[Candidate]]:
        return {
            "queue": self.queue.items,
            "hall_of_fame": self.hall_of_fame.items,
            "front": list(self.front.by_size.values()),
        }

    def _with_finds(
        self, aggregator: Aggregator, batch: Batch, scores: Scores, elite: NDArray[np.bool_]
    ) -> tuple[Batch, Scores, NDArray[np.bool_]]:
        """The batch and the aggregator's finds. Those that beat every draw join the elite."""
        distinct = list(dict.fromkeys(map(batch.row, np.flatnonzero(elite))))
        if self.task.library.having(Op.CONST).any():
            programs = [fit.program for fit in self.task.explain(Batch.of(distinct))]
        else:
            programs = [Program.decode(self.task.library, codes) for codes in distinct]
        aggregator.step(len(self.history) + 1, programs, self.rng)
        finds = Batch.of(aggregator.finds)
        found = self.task.score(finds)
        better = found.reward > scores.reward.max() + REWARD_TIE
        both = Scores._make(map(np.concatenate, zip(scores, found, strict=True)))
        return batch.followed_by(finds), both, np.append(elite, better & elite.any())

    def _learn(
        self, batch: Batch, scores: Scores, elite: NDArray[np.bool_], quantile: float
    ) -> dict[str, Any]:
        config, rows = self.config, np.flatnonzero(elite)
        rewards = scores.reward[rows]
        baseline = self.baseline.update(quantile, float(rewards.mean()))
        programs = [batch.row(row) for row in rows]
        if config.pqt_weight:
            drawn = self.rng.integers(len(self.queue.items), size=config.pqt_batch_size)
            programs += [self.queue.items[index].codes for index in drawn]

        # A repeated program is replayed once, with the sum of its weights in each loss.
        places = {codes: place for place, codes in enumerate(dict.fromkeys(programs))}
        of_elite, of_queue = np.split([places[codes] for codes in programs], [len(rows)])
        advantages = (rewards - baseline) * config.pqt_use_pg
        pg = np.bincount(of_elite, advantages, len(places)) / len(rows)
        bonus = np.bincount(of_elite, None, len(places)) * config.entropy_weight / len(rows)
        pqt = np.bincount(of_queue, None, len(places)) * config.pqt_weight / config.pqt_batch_size
        update = self.controller.update(list(places), np.stack([pg + pqt, bonus]))

        losses = {
            "pg_loss": math.fsum(pg * update.neglogp),
            "entropy_loss": -math.fsum(bonus * update.entropy),
            "pqt_loss": math.fsum(pqt * update.neglogp),
        }
        return losses | {
            "total_loss": sum(losses.values()),
            "grad_norm": math.sqrt(np.square(update.gradient, dtype=float).sum()),
            "n_elite": len(rows),
            "elite_mean_reward": float(rewards.mean()),
            "quantile_reward": quantile,
            "baseline": baseline,
        }

    def _record(self, top_reward: float, statistics: dict[str, Any]) -> None:
        best, self.best_reward = self.hall_of_fame.winner(), max(self.best_reward, top_reward)
        record = Record(
            iteration=len(self.history) + 1,
            best_reward=self.best_reward,
            best_nmse=best.nmse if best else math.nan,
            best_expression=str(Program.decode(self.task.library, best.codes)) if best else "",
            **statistics,
        )
        self.history.append(record)

    def _report_dead_ends(self, count: int) -> None:
        if not count or any(record.n_dead_ends for record in self.history):
            return
        size = self.config.batch_size
        message = f"the priors left {count} of {size} draws with no legal token"
        remedy = "loosen the priors or the length bounds, or add operators"
        if count == size and not self.history:
            raise DiscoverError(f"{message}; {remedy}")
        logger.warning("%s; such draws are invalid (history.n_dead_ends): %s", message, remedy)

    def limit_reached(self, seconds: float = 0.0) -> str | None:
        if self._stopped_by and any(
            each.identity == self._stopped_by for each in self.config.callbacks
        ):
            return "callbacks"
        return self._limit(seconds)

    def _limit(self, seconds: float = 0.0) -> str | None:
        config, history = self.config, self.history
        if not history:
            return None
        if history[-1].best_nmse < (config.early_stopping_nmse or 0):
            return "early_stopping_nmse"
        if len(history) >= config.n_iterations:
            return "n_iterations"
        if config.patience and self._has_stalled(config.patience):
            return "patience"
        return self._time_limit(seconds)

    def _time_limit(self, seconds: float) -> str | None:
        return "max_seconds" if seconds > (self.config.max_seconds or math.inf) else None

    def _has_stalled(self, patience: int) -> bool:
        history, aggregator = self.history, self.aggregator
        if aggregator:
            patience *= 1 if aggregator.explains_data else _PATIENCE_FACTOR
            return len(history) - aggregator.last_progress >= patience
        earlier = history[-1 - patience].best_reward if len(history) > patience else -math.inf
        return history[-1].best_reward <= earlier + REWARD_TIE


def _batch_statistics(batch: Batch, scores: Scores) -> dict[str, Any]:
    return {
        "batch_max_reward": float(scores.reward.max()),
        "batch_mean_reward": float(scores.reward.mean()),
        "mean_length": float(batch.lengths.mean()),
        "n_valid": int(scores.valid.sum()),
        "n_distinct": len(np.unique(scores.keys[scores.valid])),
    }
