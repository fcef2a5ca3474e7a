"""The PINN mode's loop: fit a network, search, retrain it under the equation, and search again."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from ..aggregate import Aggregator
from ..equation import Equation
from ..equation.monomial import to_program
from ..pinn.problem import PointProblem
from ..program import Program
from ..result.records import Answer
from ..task.problem import Problem
from ..task.task import Task
from . import Recorder, Search

if TYPE_CHECKING:
    from ..pinn.training import Training


class _LatestTask:
    """A recorder keeps the task that it is given, and each cycle has a new one."""

    def __init__(self, search: Search) -> None:
        self._search = search

    def __getattr__(self, name: str) -> Any:
        return getattr(self._search.task, name)


class CycledSearch(Search):
    """One controller lasts through the cycles. A step is an iteration, or a moment of training."""

    def __init__(
        self,
        problem: PointProblem,
        recorders: Callable[[Problem], Mapping[str, Recorder]],
        answer: Callable[[Problem, Search, bool], Answer],
        subject: tuple[str, str, str],
    ) -> None:
        super().__init__(problem.task, problem.config, _aggregator(problem), subject=subject)
        self.recorders = dict(recorders(replace(problem, task=cast(Task, _LatestTask(self)))))
        self.problem, self._pinn, self._answer = problem, problem.setup.pinn, answer
        self._planned = self.config.n_iterations  # further ones, on resuming, go to the last search
        self._cycle = 0  # the number of the latest training; 0 is the fit to the data alone
        self._began = 0  # iterations before the latest search
        self._epochs = 0  # of finished trainings
        self._notes: list[str] = []
        self._enforced: Equation | None = None
        self._training: Training | None = self._new_training()
        self._is_compiled = False

    @property
    def position(self) -> int:
        under_way = int(self._training.state.epoch) if self._training else 0
        return len(self.history) + self._epochs + under_way

    @property
    def activity(self) -> tuple[str, str] | None:
        if not self._training:
            return None
        state = self._training.state
        title = (
            f"retraining {self._cycle} of {self._pinn.n_cycles}" if self._cycle else "network fit"
        )
        return title, f"epoch {state.epoch} of {self._training.epochs}, loss {state.best_loss:.3g}"

    def step(self) -> None:
        if not self._training and self._search_limit():
            with self.stopwatch("conclusion"):
                self._enforced = self._answer(self.problem, self, False).best.equation
            self._cycle += 1
            self._training, self._is_compiled = self._new_training(), False
        if not self._training:
            super().step()
            return
        if not self._is_compiled:
            with self.stopwatch("compilation"):
                self._training.compile()
            self._is_compiled = True
        with self.stopwatch("network"):
            self._training.advance()
        if self._training.state.is_done:
            self._finish(self._training)

    def _limit(self, seconds: float = 0.0) -> str | None:
        if len(self.history) >= self.config.n_iterations:
            return "n_iterations"
        is_last = self._cycle == self._pinn.n_cycles and not self._training
        return (self._search_limit() if is_last else None) or self._time_limit(seconds)

    def conclude(self) -> Answer:
        """Call it once the run is saved: one that is stopped before a search makes an iteration."""
        if self._training and not self._cycle:
            self._finish(self._training)
        if not self.history:
            super().step()
        answer = self._answer(self.problem, self, True)
        return replace(answer, notes=(self._points_note(), *self._notes, *answer.notes))

    def state(self) -> dict[str, Any]:
        parts = self._enforced.parts if self._enforced else ()
        own = {
            "weights": self.problem.weights,
            "counts": [self._planned, self._cycle, self._began, self._epochs],
            "notes": self._notes,
            "enforced": [(weight, term.names) for weight, term in parts],
            "training": self._training and self._training.state._asdict(),
        }
        return super().state() | {"pinn": own}

    def restore(self, state: dict[str, Any]) -> None:
        own, variables = state["pinn"], self.task.library.variables
        self._planned, self._cycle, self._began, self._epochs = own["counts"]
        self._notes = own["notes"]
        self.problem = self.problem.setup.problem(own["weights"])
        self.task, self.aggregator = self.problem.task, _aggregator(self.problem)
        super().restore(state)
        parts = tuple((weight, Program.of(variables, names)) for weight, names in own["enforced"])
        self._enforced = Equation(self.problem.lhs, parts, variables) if self._cycle else None
        self._training = self._new_training() if own["training"] else None
        if self._training:
            self._training.restore(own["training"])

    def _new_training(self) -> "Training":
        from ..pinn.training import Training  # TensorFlow loads only once a search needs it

        return Training(self.problem, self._enforced, self._cycle)

    def _finish(self, training: "Training") -> None:
        """Take the trained network's derivatives, and score what is remembered on them."""
        self._notes.append(self._training_note(training))
        self._epochs += int(training.state.epoch)
        self._training, self._began = None, len(self.history)
        with self.stopwatch("derivatives"):
            self.problem = self.problem.setup.problem(training.state.best_weights)
            self.rescore(self.problem.task)
            earlier, self.aggregator = self.aggregator, _aggregator(self.problem)
        if earlier and self.aggregator and self.history:
            terms = [to_program(term, self.task.library.variables) for term in earlier.terms]
            with self.stopwatch("aggregation"):
                self.aggregator.step(len(self.history), terms, self.rng)

    def _search_limit(self) -> str | None:
        """Why the present search is over, if it is."""
        done, most = len(self.history) - self._began, self._pinn.search_lengths(self._planned)
        most[-1] += self.config.n_iterations - self._planned
        if not done:
            return None
        return super()._limit() or ("n_iterations" if done >= most[self._cycle] else None)

    def _has_stalled(self, patience: int) -> bool:
        if self.aggregator and self._cycle:  # it starts from the last search's terms
            return len(self.history) - self.aggregator.last_progress >= patience
        return len(self.history) - self._began > patience and super()._has_stalled(patience)

    def _points_note(self) -> str:
        setup = self.problem.setup
        covered = setup.collocation.is_covered
        far = f", leaving out {(~covered).sum()} far from any observation" * (not covered.all())
        noise = self._pinn.added_noise
        return f"Noise of {100 * noise:g}% was added to the data. " * bool(noise) + (
            f"Equations were scored on a network's derivatives at {covered.sum()} points{far}. "
            "Retraining makes a network agree with its equation, so the nmse is no proof of it."
        )

    def _training_note(self, training: "Training") -> str:
        state, seen = training.state, self.problem.setup.seen
        fitted, held_out, residual = (f"{100 * loss**0.5:.3g}%" for loss in state.best_losses)
        if not state.best_epoch:
            what = f"Retraining under {self._enforced}" if self._cycle else "The network's fit"
            return f"{what} changed nothing: it had no epoch with a finite loss."
        if self._cycle:
            weight = self._pinn.coef_pde
            residual = f"{100 * (state.best_losses[2] / (weight or 1)) ** 0.5:.3g}%"
            return (
                f"After {state.epoch} epochs under {self._enforced}, it missed the data by {fitted}"
                + f" and the left side by {residual}" * bool(weight)
                + "."
            )
        return (
            f"The network was fitted to {seen.points.shape[1]} of {seen.n_available} points for "
            f"{state.epoch} epochs, and missed them by {fitted} of the standard deviation"
            + f" ({held_out} where held out)" * bool(self.problem.setup.n_held_out)
            + "."
        )


def _aggregator(problem: PointProblem) -> Aggregator | None:
    return Aggregator(problem.bank_space, problem.task.library) if problem.bank_space else None
