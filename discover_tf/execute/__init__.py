"""Program execution in numba: `forest` parses, `plan` schedules, `tiles` runs, `evaluator` drives."""
