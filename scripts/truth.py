"""Comparing a discovered equation with a known one, for the benchmarks in this folder."""

import sympy

import discover_tf as kd
from discover_tf.library import Variables
from discover_tf.sweep.recovery import coefficient_error, known_terms
from discover_tf.task.pde.download import registry

USUAL = Variables(("u", "v", "w"), ("x", "y", "z", "t"))


def true_terms(right_side: str, variables: Variables = USUAL) -> dict[sympy.Expr, float]:
    return known_terms(right_side, variables)


def published_terms(name: str) -> dict[sympy.Expr, float]:
    entry = registry()["datasets"][name]
    variables = Variables(tuple(entry["columns"])) if "columns" in entry else USUAL
    return true_terms(entry["equation"].partition("=")[2], variables)


def worst_error(equation: kd.Equation, truth: dict[sympy.Expr, float]) -> float | None:
    """The largest relative error of a coefficient, or None unless the terms are the true ones."""
    return coefficient_error(equation.terms, truth)
