"""Comparing a discovered equation with a known one, for the benchmarks in this folder."""

import re

import sympy

import discover_tf as kd
from discover_tf.task.pde.download import registry


def true_terms(right_side: str) -> dict[sympy.Expr, float]:
    symbols = {name: sympy.Symbol(name) for name in re.findall(r"[A-Za-z]\w*(?!\w*\()", right_side)}
    parts = sympy.expand(sympy.sympify(right_side, symbols)).as_coefficients_dict()
    return {term: float(weight) for term, weight in parts.items()}


def published_terms(name: str) -> dict[sympy.Expr, float]:
    return true_terms(registry()["datasets"][name]["equation"].partition("=")[2])


def worst_error(equation: kd.Equation, truth: dict[sympy.Expr, float]) -> float | None:
    """The largest relative error of a coefficient, or None unless the terms are the true ones."""
    if equation.terms.keys() != truth.keys():
        return None
    return max(abs(equation.terms[term] / weight - 1) for term, weight in truth.items())
