import json
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import discover_tf as kd
from discover_tf.core_pde import make_problems

REFERENCE = Path(__file__).parents[1] / "reference"
# Workers take whole files in this order and then the rest, so that neither ends on a long one.
LONGEST_FIRST = """
gpu docs search no_config sweep_runs noise verdict checkpoint config extending start_up pinn
trajectory open_form controller reports tables interfaces simulate layouts knowledge host_process
original_configs operators run_log
"""


def pytest_collection_modifyitems(items):
    ranks = {f"test_{name}.py": rank for rank, name in enumerate(LONGEST_FIRST.split())}
    items.sort(key=lambda item: ranks.get(item.path.name, len(ranks)))


def pytest_collection_finish():
    """Keep every compiled controller. The suite has more of them than the package would keep, and
    building one again takes seconds."""
    if controller := sys.modules.get("discover_tf.controller"):
        controller.compiled = cache(controller.compiled.__wrapped__)


def recorded(name):
    return [json.loads(line) for line in (REFERENCE / name).read_text().splitlines()]


@cache
def published(name):
    """A published set. Offline its tests are skipped, except in CI, where they must fail."""
    try:
        return kd.load_dataset(name)
    except kd.DiscoverError as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))


def make_task(data, config):
    return next(make_problems(data, config)).task


def heat(x=None, t=None, **options):
    """u_t = 0.1 u_xx"""
    x = np.linspace(0, 2 * np.pi, 128, endpoint=False) if x is None else x
    t = np.linspace(0, 5, 100) if t is None else t
    u = sum(np.exp(-0.1 * k**2 * t) * np.sin(k * x)[:, None] for k in (1, 2, 3))
    return kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, **options)


def coefficients(equation):
    """Coefficients by term, such as {"u*u_x": -1.0}."""
    return {str(term): weight for term, weight in equation.terms.items()}


def random_program(rng, leaves, unary, binary, depth):
    choice = rng.random()
    if depth == 0 or choice < 0.2:
        return [str(rng.choice(leaves))]
    operators, arity = (unary, 1) if choice < 0.55 else (binary, 2)
    children = (random_program(rng, leaves, unary, binary, depth - 1) for _ in range(arity))
    return [str(rng.choice(operators)), *(name for child in children for name in child)]
