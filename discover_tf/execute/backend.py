"""Choosing where a grid is scored."""

from ..errors import DiscoverError
from .evaluator import Evaluator
from .tiles import Grid


def make_evaluator(grid: Grid, workspace_bytes: int, device: str) -> Evaluator:
    if device == "cuda":
        raise DiscoverError("this version has no GPU back end; use device='cpu'")
    return Evaluator(grid, workspace_bytes)
