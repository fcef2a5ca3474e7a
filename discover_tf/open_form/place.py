"""A slot of a fitted law, as a small problem for formulas.

A formula is evaluated at the Chebyshev nodes of its argument. One small matrix takes those values
to the residual of the whole PDE, with the law's other terms refitted. So a formula is judged by the
PDE's own misfit, at the cost of 32 points.
"""

import copy
import math
from collections.abc import Callable
from functools import reduce
from itertools import combinations, product
from operator import itemgetter

import numpy as np
from numpy.polynomial import chebyshev

from ..const import make_table
from ..const.descent import FACTORS, Table
from ..functions import Op, Token, number_token
from ..program import Program
from ..runtime.arrays import Floats
from .evidence import DEGREES, Evidence, outside, span
from .grammar import Formula
from .law import ONE, Argument, Law, Tokens, call, unknown_number
from .price import term_price
from .refine import Fitted

Subset = tuple[int, ...]  # of the powers that join a formula

_STARTS_PER_CONSTANT = 32
_FACTORS = np.sign(FACTORS) * np.abs(FACTORS) ** 0.6  # 1/8 to 8, as a wave's basin is narrow
_RADIANS = 2.5  # over a coordinate's mean size, for a wave of the natural frequency
_MOST_ROWS = 40  # more are sketched by a random projection
_FAR = 3  # ranges, from an argument's zero to its values
_ALTERNATIONS, _ALTERNATION_STARTS = 25, 4
_SEPARABLE = 1e-2  # a product leaves at most this share of the residual
_FELT = 1e-9  # a smaller share of its terms is left of a sum only by rounding


class Place:
    """Of the first series of `fitted`. A formula fits if its residual is at most `tolerated`."""

    def __init__(
        self, evidence: Evidence, fitted: Fitted, tolerated: float, admits: Callable[[Tokens], bool]
    ) -> None:
        law, self.tolerated = fitted.law, tolerated
        self.slot, self._rest = law.series[0].slot, law._replace(series=law.series[1:])
        first, size = len(law.terms), len(evidence.series_columns(law.series[0]))
        others = span(np.delete(fitted.jacobian, slice(first, first + size), axis=0))

        arguments = self.slot.arguments
        nodes = [each.basis.nodes(DEGREES[len(arguments)]) for each in arguments]
        by_axis = (each.basis.values(z, len(z)) for each, z in zip(arguments, nodes, strict=True))
        elements = reduce(lambda a, b: np.asarray(np.kron(a, b)), by_axis)
        by_node = np.linalg.solve(elements.T, evidence.blocks([self.slot])[0])
        self._whole_system = outside(others, np.vstack([by_node, evidence.target]))
        self._system, mesh = _shortened(self._whole_system), np.array(list(product(*nodes))).T
        # The leaves z and w. With one argument they differ only if its origin is far away.
        origins = [_origin(each) for each in arguments]
        origins = origins if arguments[1:] else [0.0, *origins]
        self._leaves = [
            call("sub", each.tokens, (number_token(origin),)) if origin else each.tokens
            for each, origin in zip((arguments[0], arguments[-1]), origins, strict=True)
        ]
        self._nodes = mesh[[0, -1]] - np.array(origins)[:, None]
        self._is_coordinate = [arguments[at].tokens[0].op == Op.COORDINATE for at in (0, -1)]
        self.n_arguments = len(arguments)
        self._tables: dict[Subset, tuple[Table, float]] = {}

        # A cubic may join a formula of one argument, and a constant one of two.
        z = arguments[0].tokens
        powers = [ONE] if arguments[1:] else [ONE, z, call("n2", z), call("n3", z)]
        self._powers = list(map(self.slot.around, powers))
        usable = [k for k, term in enumerate(self._powers) if admits(term) and self._is_felt(k)]
        self.subsets = [each for n in range(len(usable) + 1) for each in combinations(usable, n)]
        self._leaf_price = term_price(z) - term_price(ONE) - 1
        self._frame_price = term_price(self.slot.around(z)) - term_price(z)

    @property
    def has_two_leaves(self) -> bool:
        return self._leaves[0] != self._leaves[1]

    def factors(self, evidence: Evidence) -> list["Place"]:
        """If the function is a product f(z) g(w): a place for each, beside the other's curve."""
        size, target = DEGREES[2], self._whole_system[-1]
        tensor = self._whole_system[:-1].reshape(size, size, -1)
        starts = chebyshev.chebvander(chebyshev.chebpts1(size), _ALTERNATION_STARTS - 1).T
        residual, systems = min((_rank_one(tensor, target, g) for g in starts), key=itemgetter(0))
        if not (residual < _SEPARABLE * (target @ target) or evidence.explains(residual)):
            return []
        places = [copy.copy(self), copy.copy(self)]
        for axis, place in enumerate(places):
            nodes = self._nodes[axis].reshape(size, size).take(0, 1 - axis)
            place._nodes, place._leaves = np.array([nodes, nodes]), [self._leaves[axis]] * 2
            place._system = _shortened(np.vstack([systems[axis], target]))
            place._is_coordinate = [self._is_coordinate[axis]] * 2
            place.n_arguments, place.subsets, place._tables = 1, [()], {}
            # Sixteen nodes leave an error that the curve takes up and a formula cannot.
            place.tolerated = evidence.tolerated(
                residual * (1 if evidence.is_noisy else 10), 2 * size
            )
        return places

    def price(self, subset: Subset) -> float:
        """Of all but the formula."""
        return self._rest.price + sum(term_price(self._powers[k]) for k in subset)

    def formula_price(self, formula: Formula) -> float:
        leaves = self._leaf_price * sum(formula.leaves)
        return formula.price + leaves + self._frame_price * formula.n_summands

    def table(self, subset: Subset) -> tuple[Table, float]:
        """With those powers projected out; and the residual that is left to explain."""
        if subset not in self._tables:
            powers = self._nodes[0] ** np.array(subset, int)[:, None]
            system = outside(span(powers @ self._system[:-1]), self._system)
            table = make_table(self._nodes, system[-1], "none")
            table = table._replace(
                sizes=table.sizes / np.where(self._is_coordinate, _RADIANS, 1),
                starts_per_constant=_STARTS_PER_CONSTANT * self.n_arguments,
                factors=_FACTORS,
                linear_map=np.array(system[:-1].T, order="C"),
            )
            self._tables[subset] = table, float(system[-1] @ system[-1])
        return self._tables[subset]

    def terms(self, formula: Formula) -> list[Tokens]:
        """Each summand in the slot. Its numbers follow those of the rest of the law."""
        tokens, count = list[Token](), len(self._rest.numbers)
        for token in formula.tokens:
            if token.op == Op.FIELD:
                tokens += self._leaves[token.index]
            else:
                tokens.append(unknown_number(count) if token.op == Op.CONST else token)
                count += token.op == Op.CONST
        program = Program(tuple(tokens))
        summands = [t for _, t in program.signed_terms()] if formula.n_summands > 1 else [program]
        return [self.slot.around(each.tokens) for each in summands]

    def law(self, formula: Formula, numbers: Floats, subset: Subset) -> Law:
        """`numbers` has an entry for each token of `formula`."""
        own = numbers[formula.rows[:, 0] == Op.CONST].tolist()
        terms = (*self._rest.terms, *(self._powers[k] for k in subset), *self.terms(formula))
        return Law(terms, (*self._rest.numbers, *own), self._rest.series)

    def _is_felt(self, power: int) -> bool:
        """Not if the slot differentiates it away, or the other terms hold it."""
        values, matrix = self._nodes[0] ** power, self._system[:-1]
        return bool(
            np.linalg.norm(values @ matrix)
            > _FELT * np.linalg.norm(np.abs(values) @ np.abs(matrix))
        )


def _rank_one(tensor: Floats, target: Floats, curve: Floats) -> tuple[float, list[Floats]]:
    """Alternating least squares from the second factor `curve`; the residual, and each's system."""
    systems = [tensor[0], tensor[0]]
    for axis in (0, 1) * _ALTERNATIONS:
        systems[axis] = np.tensordot(curve, tensor, (0, 1 - axis))
        curve = np.linalg.lstsq(systems[axis].T, target, rcond=_FELT)[0]
    return float(np.sum((curve @ systems[1] - target) ** 2)), systems


def _origin(argument: Argument) -> float:
    """A round number near its values if they are far from zero, as time stamps and kelvins are."""
    low, high = argument.basis.low, argument.basis.high
    if min(abs(low), abs(high)) < _FAR * (high - low):
        return 0.0
    return round(low, -math.floor(math.log10(high - low)))


def _shortened(columns: Floats) -> Floats:
    """Fewer rows with the same inner products, or nearly the same if there are many columns."""
    triangle = np.linalg.qr(columns.T, mode="r")
    if len(triangle) > _MOST_ROWS:
        sketch = np.linalg.qr(np.random.default_rng(0).normal(size=(len(triangle), _MOST_ROWS)))[0]
        triangle = sketch.T @ triangle * math.sqrt(len(triangle) / _MOST_ROWS)
    return np.asarray(triangle.T)
