"""How far each phase of KD's Chafee-Infante example is from this machine's floor. Prints Markdown.

A floor is the phase's arithmetic at the best rate measured here, spread evenly over the CPUs, with
nothing for loops, calls or waiting on the previous token.
"""

import math
import timeit
from unittest.mock import patch

import numpy as np
from against_kd import header, row
from threadpoolctl import threadpool_limits

import discover_tf as kd
from discover_tf.controller import Controller
from discover_tf.execute.evaluator import Evaluator
from discover_tf.execute.linear import row_products
from discover_tf.runtime.cpus import usable_cpus

_BACKPROPAGATION = 3  # times the arithmetic of a forward pass


def seconds_each(call: object, count: int) -> float:
    with threadpool_limits(1):
        return min(timeit.repeat(call, number=5, repeat=30)) / 5 / count / usable_cpus()


def main() -> None:
    data, config = kd.load_chafee_infante(), kd.DiscoverConfig.chafee_preset(seed=42)
    model = kd.Model(generations=200, config=config, verbose=False)
    with (
        patch.object(Evaluator, "_run", autospec=True, side_effect=Evaluator._run) as passes,
        patch.object(Controller, "update", autospec=True, side_effect=Controller.update) as updates,
    ):
        model.fit(data)
    result = model.fit(data).result_
    drawn = result.history.mean_length.sum() * config.batch_size
    replayed = sum(len(program) for call in updates.call_args_list for program in call.args[1])
    elements = data.size * sum(len(call.args[1]) for call in passes.call_args_list)

    square, values = np.ones((512, 512), np.float32), np.full(8192, 0.3, np.float32)
    tile, pairs = np.ones((2, 1024)), np.tile([0, 1], (2000, 1))
    multiply_add = seconds_each(lambda: square @ square, 512**3)
    tanh = seconds_each(lambda: np.tanh(values), values.size)
    element = seconds_each(lambda: row_products(tile, pairs), len(pairs) * tile.shape[1])
    shapes = updates.call_args.args[0].network.weight_shapes.values()
    activations = config.num_units * (5 + config.attn_length)
    token = multiply_add * sum(map(math.prod, shapes)) + tanh * activations

    header("Phase", "Work", "Floor, s", "Measured, s", "Ratio")
    for phase, work, floor in (
        ("sampling", f"{drawn:,.0f} tokens", drawn * token),
        ("scoring", f"{elements / 1e9:.1f} billion operations", elements * element),
        ("training", f"{replayed:,} tokens", _BACKPROPAGATION * replayed * token),
    ):
        measured = result.seconds[phase]
        row(phase.capitalize(), work, f"{floor:.3f}", measured, f"{measured / floor:.1f}x")


if __name__ == "__main__":
    main()
