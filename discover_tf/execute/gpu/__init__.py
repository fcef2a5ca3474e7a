"""Execution on a GPU: `schedule` plans, `interpreter` and `sums` run, and `evaluator` drives."""
