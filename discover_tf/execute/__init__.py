"""Execution in numba: `forest` parses, `plan` schedules, `tiles` runs and `evaluator` drives."""
