"""Running the original's config files, through its entry class."""

from .optimizer import DeepSymbolicOptimizer_PDE

__all__ = ["DeepSymbolicOptimizer_PDE"]
