"""A slow, obvious scorer in NumPy, to check the kernels against."""

import math

import numpy as np

from discover_tf.functions import Op
from discover_tf.program import Program

POINTWISE = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "asin": np.arcsin,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "neg": np.negative,
    "inv": np.reciprocal,
    "abs": np.abs,
    "expneg": lambda a: np.exp(-a),
    "logabs": lambda a: np.log(np.abs(a)),
    "sigmoid": lambda a: 1 / (1 + np.exp(-a)),
    **{f"n{power}": lambda a, power=power: a**power for power in (2, 3, 4, 5)},
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "tanh")},
}


def derivative_matrix(x, order, period=None):
    """Row i differentiates the polynomial through the points nearest to x[i]."""
    n, half = len(x), (order + 5) // 2
    matrix = np.zeros((n, n))
    for i in range(n):
        near = np.arange(i - half, i + half + 1)
        if period is None and near[0] < 0:
            near = np.arange(order + 6)
        elif period is None and near[-1] >= n:
            near = np.arange(n - order - 6, n)
        distances = x[near % n] + near // n * (period or 0) - x[i]
        unit = np.abs(distances).max()
        moments = np.vander(distances / unit, increasing=True).T
        wanted = math.factorial(order) * np.eye(len(near))[order] / unit**order
        matrix[i, near % n] = np.linalg.solve(moments, wanted)
    return matrix


def differentiate(data, values, axis, order, wraps=True):
    x, position = data.coords[axis], list(data.coords).index(axis)
    period = (x[1] - x[0]) * len(x) if wraps and axis in data.periodic else None
    result = np.tensordot(derivative_matrix(x, order, period), values, (1, position))
    return np.moveaxis(result, 0, position)


def evaluate(data, program):
    variables = data.variables
    mesh = dict(zip(data.coords, np.meshgrid(*data.coords.values(), indexing="ij"), strict=True))

    def visit(token, children):
        """The values, and the coordinates that they hold."""
        if token.op == Op.FIELD:
            return data.fields[variables.fields[token.index]], set()
        if token.op == Op.COORDINATE:
            return mesh[variables.axes[token.index]], {variables.axes[token.index]}
        if token.op == Op.NUMBER:
            return np.full(data.shape, token.value), set()
        values, held = children[0]
        if token.op == Op.LAPLACIAN:
            parts = (differentiate(data, values, a, 2, a not in held) for a in variables.space)
            return sum(parts), held
        if token.op == Op.DERIVATIVE:
            axis = variables.axes[token.index] if token.arity == 1 else next(iter(children[1][1]))
            return differentiate(data, values, axis, token.order, axis not in held), held
        arguments, holdings = zip(*children, strict=True)
        return POINTWISE[token.name](*arguments), set().union(*holdings)

    with np.errstate(all="ignore"):
        return program.fold(visit)[0]


def score(data, names, reduce=np.ravel):
    """The reward, or None if invalid; and the condition number of the scaled columns."""
    field, time, order = data.left_side
    target = reduce(differentiate(data, data.fields[field], time, order))
    terms = [term for _, term in Program.of(data.variables, names).signed_terms()]
    with np.errstate(all="ignore"):
        columns = np.column_stack([reduce(evaluate(data, term)) for term in terms])
        lengths = np.linalg.norm(columns, axis=0)
    if not np.isfinite(lengths).all():
        return None, None
    unit = columns / np.where(lengths, lengths, 1)
    residual = target - unit @ np.linalg.lstsq(unit, target, rcond=1e-11)[0]
    reward = (1 - 0.01 * len(terms)) / (1 + np.sqrt(np.mean(residual**2) / target.var()))
    return reward, np.linalg.cond(unit)
