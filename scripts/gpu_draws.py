"""Timing the controller for gpu_check.py: in TensorFlow, or as exported StableHLO through JAX."""

import logging
import os
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

import discover_tf as kd
from discover_tf.execute.draws import unpack
from discover_tf.library import Library, Variables
from discover_tf.program import Batch

TOKENS = "x t u add mul div diff_x diff2_x diff3_x n2 n3"
LIBRARY = Library.of(Variables(("u",), ("x", "t")), TOKENS.split())
CONFIGS = {"default": kd.DiscoverConfig, "burgers": kd.DiscoverConfig.burgers_preset}


class Timing(NamedTuple):
    controller: str
    batch_size: int
    where: str
    sample_seconds: float  # until the programs are on the host, as a batch
    update_seconds: float


def obstacle() -> str | None:
    if not find_spec("tensorflow"):
        return "TensorFlow is missing; see --export"
    from discover_tf.runtime.tf_runtime import gpu_obstacle

    logging.getLogger("tensorflow").setLevel("ERROR")  # it takes many controllers for retracing
    return gpu_obstacle()


def _least(job: Callable[[], object], repeats: int) -> float:
    job()
    return min(timeit.repeat(job, number=1, repeat=repeats))


def _elite(batch: Batch, config: kd.DiscoverConfig) -> list[tuple[int, ...]]:
    return [batch.row(row) for row in range(max(1, int(config.epsilon * config.batch_size)))]


def through_tensorflow(batches: list[int], repeats: int) -> Iterator[Timing]:
    from discover_tf.controller import Controller

    for name, size, device in product(CONFIGS, batches, ("cuda", "cpu")):
        config = CONFIGS[name](batch_size=size, device=device)
        controller = Controller(LIBRARY, config, np.random.default_rng(0))
        elite = _elite(controller.sample(0)[0], config)
        # With no loss the policy stays as it is, and the weights stay on the device.
        update = _least(partial(controller.update, elite, np.zeros((2, len(elite)))), repeats)
        sample = _least(partial(controller.sample, 1), repeats)
        yield Timing(name, size, f"TensorFlow on {device}", sample, update)


def export(folder: Path, batches: list[int]) -> None:
    """Both programs as they are laid out for a GPU, each with the arguments of one call."""
    from discover_tf.controller import Controller, compiled, computations

    folder.mkdir(parents=True, exist_ok=True)
    for name, size in product(CONFIGS, batches):
        config = CONFIGS[name](batch_size=size, device="cpu")
        controller = Controller(LIBRARY, config, np.random.default_rng(0))
        sampler, controller.learner = computations(LIBRARY, config, "cuda")
        elite = _elite(controller.sample(0)[0], config)
        update = controller.learner_arguments(elite, np.zeros((2, len(elite))))
        calls = {
            "sample": (sampler, (controller.weights, np.array(1, np.int64))),
            "update": (controller.learner, update),
        }
        for step, (computation, arguments) in calls.items():
            text = compiled(computation).experimental_get_compiler_ir(*arguments)("stablehlo")
            (folder / f"{name}-{size}.{step}.mlir").write_text(text)
            np.savez_compressed(folder / f"{name}-{size}.{step}.npz", *arguments)


def through_jax(folder: Path, repeats: int) -> Iterator[Timing]:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax
    from jax.extend.backend import get_compile_options

    jax.config.update("jax_enable_x64", True)
    device = jax.devices()[0]

    def load(stem: str) -> Callable[[], list]:
        text, options = (folder / f"{stem}.mlir").read_text(), get_compile_options(1, 1)
        program = device.client.compile_and_load(text, [device], options)
        with np.load(folder / f"{stem}.npz") as arrays:
            return partial(program.execute, [jax.device_put(each) for each in arrays.values()])

    def time_one(name: str, size: int) -> Timing:
        sample, update = load(f"{name}-{size}.sample"), load(f"{name}-{size}.update")

        def draw() -> None:
            stream, steps = sample()
            if len(unpack(np.asarray(stream[: int(steps)]))[0].lengths) != size:
                raise kd.DiscoverError(f"{name}-{size} drew the wrong number of programs")

        seconds = _least(draw, repeats), _least(lambda: jax.block_until_ready(update()), repeats)
        return Timing(name, size, f"JAX on {device.device_kind}", *seconds)

    stems = [path.name.split(".")[0].rsplit("-", 1) for path in folder.glob("*-*.sample.mlir")]
    if not stems:
        raise kd.DiscoverError(f"{folder} holds no exported controller; make one with --export")
    for name, size in sorted((name, int(size)) for name, size in stems):
        yield time_one(name, size)
