"""The original's CSV files: a row per iteration, the hall of fame and the Pareto front."""

from .folder import LogFolder
from .options import LogOptions
from .rows import Found

__all__ = ["Found", "LogFolder", "LogOptions"]
