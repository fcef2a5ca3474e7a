"""Saving a search as it runs, and carrying on from there."""

from .folder import Checkpoints
from .signals import StopSignals

__all__ = ["Checkpoints", "StopSignals"]
