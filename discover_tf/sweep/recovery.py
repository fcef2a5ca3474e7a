"""Judging an equation against a known one, however each is written.

The found numbers are refitted to the known law at independent random values of the symbols. The two
have one form if that fit becomes exact and needs every term. A series that imitates the law on the
data's range fails this.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import sympy
from sympy.core.function import AppliedUndef

from ..equation import Equation
from ..equation.term_text import read_sum
from ..errors import DiscoverError
from ..library import Variables
from ..runtime.arrays import Floats

Terms = Mapping[sympy.Expr, float]
_Columns = Callable[[Floats], Floats]  # from the inner numbers to (terms, points)

_INNER_TOLERANCE = 0.1  # sin(2.01 x) is the term sin(2 x), and sin(3 x) is not
_POINTS = 1000
_SIGNED = slice(_POINTS // 2)  # the points that may have negative values
_SIGNED_WEIGHT = 1e-3  # in the refit; poles such as that of 1/(1 + u) lie among them
_FEWEST_POINTS = 50  # at which both equations must be defined
_MOST_STEPS = 40
_EXACT = 1e-9  # a relative residual that rounding explains
_NEGLIGIBLE = 1e-6  # a term with no larger share of the sum at any point is needless
_DIFFERENCE = 1e-6  # the relative step of central differences


class Ratios(NamedTuple):
    """Each found number over the value that makes the equation the known one."""

    outer: Floats  # the coefficients
    inner: Floats  # the numbers inside terms


def known_terms(right_side: str, variables: Variables) -> dict[sympy.Expr, float]:
    equation = Equation("", ((1.0, read_sum(right_side, variables)),), variables)
    try:
        terms = equation.terms
        is_real = not any(term.has(sympy.I, sympy.zoo, sympy.nan) for term in terms)
        if is_real and all(map(math.isfinite, terms.values())):
            return terms
    except (TypeError, ArithmeticError):
        pass
    raise DiscoverError(f"the numbers in {right_side.strip()!r} must be real and finite")


def coefficient_error(found: Terms, known: Terms) -> float | None:
    """The largest relative error of a number in `found`, or None unless it has the known form."""
    ratios = number_ratios(found, known)
    if ratios is None or np.any(abs(ratios.inner - 1) > _INNER_TOLERANCE):
        return None
    return float(abs(np.concatenate(ratios) - 1).max(initial=0))


def number_ratios(found: Terms, known: Terms) -> Ratios | None:
    """None unless other values of its numbers make `found` the known equation.

    Whole numbers inside a term, as in u^2 and sin(3 x), belong to its form and stay fixed.
    """
    both = [*found, *known]
    if any(term.has(AppliedUndef, sympy.I, sympy.zoo, sympy.nan) for term in both):
        return None
    if found.keys() == known.keys():
        return Ratios(np.array([found[term] / known[term] for term in known]), np.ones(0))
    if not (found and known) or _symbols(found) != _symbols(known) or all(map(_is_plain, both)):
        return None
    # Another spelling may hold more numbers, but not as many as a long series does.
    if len(found) + len(_inner(found)) > 2 * (len(known) + len(_inner(known))) + 3:
        return None

    columns, inner = _compiled(tuple(found))
    known_columns, known_inner = _compiled(tuple(known))
    start = np.array([*found.values(), *inner])
    with np.errstate(all="ignore"):
        target = np.array([*known.values()])[:, None] * known_columns(known_inner)
        best = _refit(columns, start, len(found), target)
        if best is None or _has_needless_term(columns, start, best, len(found), target):
            return None
        return Ratios(*np.split(start / best, [len(found)]))


def _symbols(terms: Terms | Sequence[sympy.Expr]) -> list[sympy.Symbol]:
    return sorted({symbol for term in terms for symbol in term.free_symbols}, key=str)


def _inner(terms: Terms | Sequence[sympy.Expr]) -> list[sympy.Float]:
    return sorted({number for term in terms for number in term.atoms(sympy.Float) if number})


def _is_plain(term: sympy.Expr) -> bool:
    """A product of whole powers of symbols, which has only one spelling."""
    powers = term.as_powers_dict().items()
    return term == 1 or all(base.is_Symbol and power.is_Integer for base, power in powers)


@cache
def _points(n_symbols: int) -> Floats:
    """(symbols, points). The data's units are unknown here, so the sizes span many decades.

    Half of the points are positive in every symbol, for laws with roots and logarithms.
    """
    rng, shape = np.random.default_rng(0), (n_symbols, _POINTS)
    signs = np.ones(shape)
    signs[:, _SIGNED] = rng.choice([-1.0, 1.0], shape)[:, _SIGNED]
    return np.asarray(signs * 10 ** rng.normal(0, rng.choice([0.5, 3], shape)))


@lru_cache(256)
def _compiled(terms: tuple[sympy.Expr, ...]) -> tuple[_Columns, Floats]:
    """The terms as a function of their inner numbers, and the values that those have."""
    symbols, numbers = _symbols(terms), _inner(terms)
    # Dummies keep the user's names out of the code that SymPy generates.
    dummies = {each: sympy.Dummy() for each in (*symbols, *numbers)}
    modules = [{"DiracDelta": lambda *_: 0.0}, "scipy", "numpy"]
    code = sympy.lambdify([*dummies.values()], [t.xreplace(dummies) for t in terms], modules)

    def columns(inner: Floats) -> Floats:
        values = code(*_points(len(symbols)), *inner[:, None].repeat(_POINTS, axis=1))
        return np.array([np.broadcast_to(each, _POINTS) for each in values], float)

    return columns, np.array(numbers, float)


def _refit(columns: _Columns, start: Floats, n_terms: int, target: Floats) -> Floats | None:
    """The coefficients and inner numbers at which the terms sum to `target`'s, if any are near.

    Levenberg-Marquardt with damping proportional to the residual. It takes the least relative
    change, so a redundant number, such as b in a exp(u + b), does not drift.
    """
    values = start.copy()
    for _ in range(_MOST_STEPS):
        scales = np.maximum(abs(values), abs(start))
        outer, inner = np.split(values, [n_terms])
        terms, shifts = columns(inner), np.diag(scales[n_terms:] * _DIFFERENCE)
        changes = [columns(inner + shift) - columns(inner - shift) for shift in shifts]
        slopes = np.reshape(changes, (inner.size, *terms.shape)) / (2 * _DIFFERENCE)
        size = abs(outer) @ abs(terms) + abs(target).sum(axis=0)
        residual = (target.sum(axis=0) - outer @ terms) / size
        jacobian = np.vstack([scales[:n_terms, None] * terms, outer @ slopes]) / size
        # Near a pole, or many periods along a sine, the linear model holds only for tiny steps.
        sensitivities = np.nan_to_num(slopes / terms) ** 2
        weights = 1 / (1 + sensitivities.sum(axis=0).max(axis=0))
        usable = np.isfinite(residual + jacobian.sum(axis=0)) & (weights > 0)
        if usable.sum() < _FEWEST_POINTS:
            return None
        errors = abs(residual * weights)[usable]
        weights[_SIGNED] *= _SIGNED_WEIGHT
        residual, jacobian = (residual * weights)[usable], (jacobian * weights)[:, usable]
        left, singular, right = np.linalg.svd(jacobian, full_matrices=False)
        damping = max(0.3 * float(np.linalg.norm(residual)), 10 * _EXACT)
        step = left @ (singular / (singular**2 + damping**2) * (right @ residual))
        values += scales * step
        if abs(step).max() < _EXACT / 100:
            break
    # A few points may lose their digits to cancellation inside a term.
    return values if np.quantile(errors, 0.99) < _EXACT else None


def _has_needless_term(
    columns: _Columns, start: Floats, best: Floats, n_terms: int, target: Floats
) -> bool:
    """Whether the refit made a term vanish, or made two different terms into one."""
    before, after = (each[:n_terms, None] * columns(each[n_terms:]) for each in (start, best))
    size = abs(after).sum(axis=0) + abs(target).sum(axis=0)
    shares = np.nan_to_num(abs(after) / size).max(axis=1)
    has_vanished = (shares < _NEGLIGIBLE) | (abs(best / start)[:n_terms] < _NEGLIGIBLE)
    return bool(has_vanished.any()) or _proportional_pairs(after) > _proportional_pairs(before)


def _proportional_pairs(terms: Floats) -> int:
    ratios = (a / b for index, a in enumerate(terms) for b in terms[:index])
    defined = (each[np.isfinite(each) & (each != 0)] for each in ratios)
    spreads = (np.quantile(abs(each / np.median(each) - 1), 0.9) for each in defined if each.size)
    return sum(bool(spread < _NEGLIGIBLE) for spread in spreads)
