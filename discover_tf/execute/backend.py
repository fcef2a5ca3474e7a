"""Making the evaluator for a grid. numba-cuda is imported only once a GPU is asked for."""

from ..runtime.devices import scorer_device
from .evaluator import Evaluator
from .tiles import Grid


def make_evaluator(grid: Grid, workspace_bytes: int, device: str) -> Evaluator:
    if scorer_device(device) == "cpu":
        return Evaluator(grid, workspace_bytes)
    from .gpu.evaluator import GpuEvaluator

    return GpuEvaluator(grid, workspace_bytes)
