"""Data sets x config values x seeds, into one table. docs/sweeps.md describes the spec."""

from .driver import check_sweep, merge_sweep, run_sweep
from .table import SweepResult

__all__ = ["SweepResult", "check_sweep", "merge_sweep", "run_sweep"]
