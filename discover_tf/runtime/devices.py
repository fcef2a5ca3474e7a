"""What `device` means for the scorer and for the controller. Both decisions are made here."""

from collections.abc import Callable
from importlib.util import find_spec

from ..errors import DiscoverError

# A sampling step costs a GPU a few dozen launches however few its lanes, so it needs a large batch.
_BATCH_WORTH_A_GPU = 20_000

# Says why a library cannot use a GPU, or returns None. Asking may claim the GPU.
Obstacle = Callable[[], str | None]


def scorer_device(asked: str) -> str:
    """`auto` stays on the CPU, since the GPU is timed only on batches, not on a whole search."""
    return _insist(_numba_obstacle) if asked == "cuda" else "cpu"


def controller_device(asked: str, batch_size: int, obstacle: Obstacle) -> str:
    if asked == "cuda":
        return _insist(obstacle)
    worthwhile = asked == "auto" and batch_size >= _BATCH_WORTH_A_GPU
    return "cuda" if worthwhile and not obstacle() else "cpu"


def _insist(obstacle: Obstacle) -> str:
    if reason := obstacle():
        raise DiscoverError(f"device='cuda' needs a GPU, but {reason}, or use device='cpu'")
    return "cuda"


def _numba_obstacle() -> str | None:
    remedy = "install discover_tf[gpu] on a machine with an NVIDIA driver"
    if not find_spec("numba_cuda"):
        return f"numba-cuda is missing; {remedy}"
    try:
        from numba import cuda

        if not (cuda.is_available() and len(cuda.gpus)):
            return f"numba-cuda finds none, or no CUDA compiler; {remedy}"
        cuda.current_context()
    except Exception as error:  # the bindings, the driver and the loader each have their own
        return f"numba-cuda cannot start ({' '.join(str(error).split())}); {remedy}"
    return None
