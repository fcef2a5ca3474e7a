"""The controller: a policy that writes programs token by token and learns from chosen ones."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..config import DiscoverConfig
from ..config.extension import Extension
from ..config.weights import ControllerWeights
from ..errors import DiscoverError
from ..execute.draws import unpack
from ..execute.threads import Threads
from ..library import Library
from ..prior import JointPrior, make_priors
from ..program import Batch
from ..runtime.collector import collection_paused
from ..runtime.devices import controller_device
from ..runtime.tf_runtime import exact_on_a_gpu, gpu_obstacle, start, tf, xla_cache
from ..tf_state_manager import StateManager
from .cells import CELLS, Cell
from .learner import Learner
from .network import Network
from .optimizers import OPTIMIZERS, Optimizer
from .sampler import Sampler, most_gpu_lanes
from .transfer import exported, warm_started

_FEWEST_LEARNER_LANES = 16
_USUAL_LENGTH = 64
_PARTS_FROM = ((8000, 8), (4000, 4), (256, 2), (0, 1))


class Update(NamedTuple):
    """Measured before the step; the first two have one entry per program."""

    neglogp: NDArray[np.float32]
    entropy: NDArray[np.float32]
    gradient: NDArray[np.float32]


@lru_cache(maxsize=32)
def compiled(computation: Sampler | Learner) -> Any:
    """Both computations are pure and compare by value, so equal searches share one program."""
    return tf.function(computation.__call__, jit_compile=True, autograph=False)


def computations(library: Library, config: DiscoverConfig, device: str) -> tuple[Sampler, Learner]:
    """The two programs, with as many lanes as suit the device."""
    network = Network(
        StateManager.from_config(library, config),
        config.num_units,
        config.num_layers,
        window=config.attn_length if config.attention else 0,
        cell=_chosen("cell", config.cell, CELLS, Cell),
        origin=config.cell,
    )
    prior = JointPrior(library, tuple(make_priors(library, config).values()))
    blocks = math.ceil((config.epsilon * config.batch_size + 1) / _FEWEST_LEARNER_LANES)
    lanes, on_gpu = blocks * _FEWEST_LEARNER_LANES, device == "cuda"
    if on_gpu:  # a learner's lane also keeps every step's memory
        lanes = min(lanes, most_gpu_lanes(config.max_length) // 2)
    parts = 1 if on_gpu else _parts(config.batch_size)
    sampler = Sampler(network, prior, config.max_length, config.batch_size // parts, on_gpu)
    optimizer = _chosen("optimizer", config.optimizer, OPTIMIZERS, Optimizer)
    return sampler, Learner(network, prior, config.max_length, lanes, optimizer, config.optimizer)


def _chosen[T](field: str, given: str | Extension, built_in: Mapping[str, T], kind: type[T]) -> T:
    part = built_in[given] if isinstance(given, str) else given.value
    if not isinstance(part, kind):
        raise DiscoverError(
            f"{field} must be one of {', '.join(built_in)}, or a kd.{kind.__name__}"
        )
    return part


def _parts(batch_size: int) -> int:
    """A CPU draws a batch in equal parts, side by side. The size alone fixes how many."""
    wanted = next(parts for least, parts in _PARTS_FROM if batch_size >= least)
    return math.gcd(batch_size, wanted)


class Controller:
    """The weights and optimizer state of one search. Updates leave them on the device."""

    def __init__(self, library: Library, config: DiscoverConfig, rng: np.random.Generator) -> None:
        self._config = config
        self.device = controller_device(config.device, config.batch_size, gpu_obstacle)
        self._place = start(self.device)
        self.sampler, self.learner = computations(library, config, self.device)
        self.network = self.sampler.network
        # A learner clears buffers of its whole length, and few programs come near a long one's.
        self._usual_learner = replace(
            self.learner, max_length=min(config.max_length, _USUAL_LENGTH)
        )
        self._threads = Threads()
        self._traced: dict[int, Any] = {}  # by id, since hashing a computation takes a while
        self.reset(self.network.initial_weights(config.initializer, rng))
        if config.warm_start:
            self.reset(warm_started(self.trained(), config.warm_start.value))

    def trained(self) -> ControllerWeights:
        return exported(self.network, self.weights, self._config)

    def reset(self, weights: NDArray[np.float32]) -> None:
        """Take these flat weights, with a new optimizer."""
        self.weights, slots = weights, self.learner.optimizer.slots
        self._parameters = np.stack([weights, *(np.full_like(weights, v) for v in slots)])
        self._steps_taken = 0

    def state(self) -> dict[str, Any]:
        return {"parameters": np.asarray(self._parameters), "steps_taken": self._steps_taken}

    def restore(self, state: dict[str, Any]) -> None:
        self._parameters, self._steps_taken = state["parameters"], state["steps_taken"]
        self.weights = state["parameters"][0]

    def compile(self) -> None:
        """Build both XLA programs now, or load them. Changes no state."""
        # In turn, since the cache goes by names that TensorFlow numbers as it meets them.
        with collection_paused(), xla_cache.keeping():
            self._run(*self._draw_job(0))
            self._run(*self._learn_job([], np.zeros((2, 0))))

    def sample(self, seed: int) -> tuple[Batch, int]:
        """A batch, and how many of its draws were left with no legal token."""
        parts = self._config.batch_size // self.sampler.batch_size
        jobs = list(map(self._draw_job, np.random.default_rng(seed).integers(2**63, size=parts)))
        # Most of a stream's buffer is unused, and need not leave a GPU.
        streams = (
            np.asarray(stream[: int(steps)])
            if self.sampler.on_gpu
            else np.asarray(stream)[: int(steps)]
            for stream, steps in self._threads.run(self._run, jobs)
        )
        batches, dead_ends = zip(*map(unpack, streams), strict=True)
        return reduce(Batch.followed_by, batches), sum(dead_ends)

    def update(self, programs: Sequence[Sequence[int]], loss_weights: NDArray[Any]) -> Update:
        """One step on sum(a * neglogp - b * entropy); `loss_weights` has rows a and b."""
        losses = np.empty((2, len(programs)), np.float32)
        gradient = None
        # Ties can swell the elite past one call's lanes; the last call steps on the whole sum.
        by_length = np.argsort([-len(program) for program in programs], kind="stable")
        for first in range(0, len(programs), self.learner.lanes):
            rows = by_length[first : first + self.learner.lanes]
            block = [programs[row] for row in rows]
            job = self._learn_job(block, loss_weights[:, rows], gradient)
            parameters, weights, gradient, block_losses = self._run(*job)
            losses[:, rows] = np.asarray(block_losses)[:, : len(rows)]
        self._parameters, self.weights = parameters, weights
        self._steps_taken += 1
        return Update(losses[0], losses[1], np.asarray(gradient))

    def learner_arguments(
        self, programs: Sequence[Sequence[int]], loss_weights: NDArray[Any], gradient: Any = None
    ) -> tuple[Any, ...]:
        """`gradient` is that of the update's earlier calls."""
        config, lanes = self._config, self.learner.lanes
        tokens = np.full((config.max_length, lanes), -1, np.int64)
        for lane, program in enumerate(programs):
            tokens[: len(program), lane] = program
        padded_weights = np.zeros((2, lanes), np.float32)
        padded_weights[:, : len(programs)] = loss_weights
        rates = [config.learning_rate, config.entropy_gamma, self._steps_taken + 1]
        if gradient is None:
            gradient = np.zeros(self.weights.shape, np.float32)
        return self._parameters, gradient, tokens, padded_weights, np.array(rates, np.float32)

    def _learn_job(
        self, programs: Sequence[Sequence[int]], loss_weights: NDArray[Any], gradient: Any = None
    ) -> tuple[Any, ...]:
        fits = max(map(len, programs), default=0) <= self._usual_learner.max_length
        learner = self._usual_learner if fits else self.learner
        parameters, gradient, tokens, *rest = self.learner_arguments(
            programs, loss_weights, gradient
        )
        return learner, parameters, gradient, tokens[: learner.max_length], *rest

    def _draw_job(self, seed: int) -> tuple[Any, ...]:
        return self.sampler, self.weights, np.array(seed, np.int64)

    def _run(self, computation: Sampler | Learner, *arguments: Any) -> Any:
        """Calling a `tf.function` would match its signature anew, which takes 0.2 ms."""
        with tf.device(self._place), exact_on_a_gpu() if self.device == "cuda" else nullcontext():
            if id(computation) not in self._traced:
                self._traced[id(computation)] = compiled(computation).get_concrete_function(
                    *arguments
                )
            tensors = map(tf.convert_to_tensor, arguments)
            return self._traced[id(computation)].inference_fn.call_flat(*tensors)
