"""The PINN mode's fast parts, each against a slow and obvious version."""

import numpy as np
import pytest
from conftest import heat, random_program

import discover_tf as kd
from discover_tf.functions import OPERATORS, Op
from discover_tf.pinn import training
from discover_tf.pinn.network import Network, Scale, Scaled
from discover_tf.pinn.points import around
from discover_tf.pinn.problem import point_problems
from discover_tf.pinn.residual import tabulate
from discover_tf.program import Program
from discover_tf.runtime.tf_runtime import tf
from discover_tf.task.pde.scattered import ScatteredDataset

SMALL = {"number_layer": 2, "n_hidden": 6, "n_collocation": 700, "collocation_cut_ratio": 0}


def cloud(axes="xyt", lhs="u_tt", count=200):
    rng = np.random.default_rng(0)
    coords = {axis: rng.uniform(1, 2 + at, count) for at, axis in enumerate(axes)}
    fields = {"u": rng.normal(9, 0.5, count), "v": rng.normal(5, 0.3, count)}
    fields["v"][::7] = np.nan
    return ScatteredDataset.from_arrays(coords, fields, lhs)


def problem_of(data, **fields):
    return next(point_problems(data, kd.DiscoverConfig(pinn=SMALL | fields)))


def equation_of(problem, *parts):
    variables = problem.space.variables
    terms = tuple((weight, Program.of(variables, text.split())) for weight, text in parts)
    return kd.Equation(problem.lhs, terms, variables)


def by_tapes(net, weights, points, field, orders):
    """A derivative of the network in the data's units, by a tape per order."""
    axis = next((axis for axis, n in enumerate(orders) if n), None)
    if axis is None:
        *hidden, (matrix, biases) = net.network.layers(weights, tf)
        values = (points - net.inputs.mean) / net.inputs.spread
        activation = {"tanh": tf.tanh, "sin": tf.sin, "relu": tf.nn.relu}[net.network.activation]
        for inner, shift in hidden:
            values = activation(inner @ values + shift)
        return (net.outputs.mean + net.outputs.spread * (matrix @ values + biases))[field]
    with tf.GradientTape() as tape:
        tape.watch(points)
        lower = by_tapes(net, weights, points, field, np.subtract(orders, np.eye(3)[axis]))
    return tape.gradient(lower, points, unconnected_gradients="zero")[axis]


@pytest.mark.parametrize("activation", ["tanh", "sin", "relu"])
def test_derivatives_match_nested_tapes(activation):
    rng = np.random.default_rng(1)
    points, network = rng.uniform(3, 9, (3, 20)), Network((3, 5, 5, 2), activation)
    net = Scaled(network, Scale.of(points), Scale.of(rng.normal(4, 3, (2, 9))))
    weights = rng.normal(0, 0.6, len(network.initial_weights(rng)))
    sources = [(0, (0, 0, 0)), (1, (0, 1, 0)), (0, (0, 0, 2)), (1, (4, 0, 0)), (0, (2, 1, 1))]
    slow = [by_tapes(net, tf.constant(weights), tf.constant(points), *each) for each in sources]
    np.testing.assert_allclose(net.derivatives(weights, points, sources), slow, 1e-9, 1e-12)


@pytest.mark.parametrize(("activation", "shard_work"), [("tanh", 2000), ("sin", 10**9)])
def test_loss_and_gradient_match_nested_tapes(activation, shard_work, monkeypatch):
    monkeypatch.setattr(training, "_SHARD_WORK", shard_work)
    options = {"local_sample": True, "local_multiplier": 1, "colloc_chunk_size": 100}
    problem = problem_of(
        cloud(), activation=activation, coef_pde=0.7, grad_clip_norm=None, **options
    )
    parts = (0.1, "diff_y mul v diff_x u"), (0.02, "div mul x sin v u"), (-0.3, "diff_t v")
    phase = training.Training(problem, equation_of(problem, *parts), 1)
    phase.advance()

    setup, weights = problem.setup, tf.constant(problem.weights.astype(float))
    net, seen = setup.net, setup.seen

    def residual(points):
        def of(field, *orders):
            return by_tapes(net, weights, tf.constant(points), field, orders)

        u, v = of(0, 0, 0, 0), of(1, 0, 0, 0)
        flux = of(1, 0, 1, 0) * of(0, 1, 0, 0) + v * of(0, 1, 1, 0)
        right = 0.1 * flux + 0.02 * points[0] * tf.sin(v) / u - 0.3 * of(1, 0, 0, 1)
        return tf.reduce_mean(((of(0, 0, 0, 2) - right) / problem.left_size) ** 2)

    def misfit(field):
        known = ~np.isnan(seen.values[field])
        fitted = by_tapes(net, weights, tf.constant(seen.points[:, known]), field, (0, 0, 0))
        return tf.reduce_mean((fitted - seen.values[field, known]) ** 2) / np.nanvar(
            seen.values[field]
        )

    with tf.GradientTape() as tape:
        tape.watch(weights)
        local = around(seen, 1, setup.rng("local", 1))
        loss = (misfit(0) + misfit(1)) / 2
        loss += 0.7 * (residual(setup.collocation.points) + residual(local))
    gradient = tape.gradient(loss, weights).numpy()
    assert phase.state.best_loss == pytest.approx(float(loss), rel=1e-4)
    scale = np.abs(gradient).max()
    np.testing.assert_allclose(phase.state.momentum / 0.1, gradient, atol=1e-4 * scale)


def test_equations_with_the_same_derivatives_share_a_program():
    problem = problem_of(cloud("xt", "u_t"))
    burgers, fisher = (
        tabulate(equation_of(problem, *parts), problem.setup.left_side, 1, problem.setup.net)
        for parts in (
            [(1, "diff2_x u"), (2, "mul u diff_x u")],
            [(3, "mul x diff2_x u"), (4, "n3 v"), (5, "u")],
        )
    )
    assert burgers[0] == fisher[0]
    assert [each.shape for each in burgers[1]] == [each.shape for each in fisher[1]]


def test_open_form_terms_match_sympy():
    problem, rng = problem_of(cloud()), np.random.default_rng(2)
    functions = [
        name
        for name, token in OPERATORS.items()
        if token.op > Op.DIV and token.operator and not token.protected and token.arity == 1
    ]
    inner = [[name, *["inv"] * (name == "asin"), "sub", "u", "v"] for name in functions]
    leaves, binary = ["u", "v", "x", "y", "t"], ["add", "sub", "mul"]
    inner += [random_program(rng, leaves, ["sin", "n2"], binary, 2) for _ in range(25)]
    texts = [" ".join([rng.choice(["diff_x", "diff2_x", "lap"]), *names]) for names in inner]
    for text in [
        *texts,
        "diff_x mul u diff_t v",
        "diff4_x mul u u",
        "diff2_y div x v",
        "diff2_x pow u v",
    ]:
        equation = equation_of(problem, (1, text))
        symbols = {name: problem.space.values([p])[0] for name, p in equation.symbols().items()}
        fast = problem.space.values([equation.parts[0][1]])[0]
        scale = np.abs(fast).max() + 1
        np.testing.assert_allclose(
            fast, equation.evaluate(symbols), 1e-7, 1e-9 * scale, err_msg=text
        )


def test_plain_terms_are_the_networks_derivatives_and_the_points():
    problem = problem_of(cloud())
    setup, texts = problem.setup, ["diff_x diff2_y v", "diff_t u", "y", "t", "diff_x diff4_x u"]
    terms = [term for _, term in equation_of(problem, *((1, text) for text in texts)).parts]
    found = np.moveaxis(problem.space.values(terms), -1, 1).reshape(len(texts), -1)
    points = setup.collocation.points
    expected = setup.net.derivatives(problem.weights, points, [(1, (1, 2, 0)), (0, (0, 0, 1))])
    np.testing.assert_allclose(found[:-1], [*expected, *points[1:]], 1e-9)
    assert np.isnan(found[-1]).all()  # beyond max_diff_order


def test_collocation_is_a_latin_hypercube_inside_the_cut():
    points = problem_of(
        heat(), collocation_cut_ratio=0.1, n_collocation=1000
    ).setup.collocation.points
    assert points.shape[1] == pytest.approx(640, rel=0.03)
    strata = ((points[1] / 5 - 0.1) / 0.8 * points.shape[1]).astype(int)
    assert sorted(strata) == list(range(points.shape[1]))


def test_a_grid_is_subsampled_around_its_holes():
    grid = heat()
    x, t, u = grid.coords["x"], grid.coords["t"], grid.fields["u"].copy()
    u[30:90, 20:80] = np.nan
    setup = problem_of(kd.PDEDataset.from_arrays({"t": t, "x": x}, {"u": u.T}), obs_ratio=0.5).setup
    assert setup.seen.values.shape == (1, (128 * 100 - 3600) // 2)
    at = np.searchsorted(x, setup.seen.points[0]), np.searchsorted(t, setup.seen.points[1])
    np.testing.assert_array_equal(setup.seen.values[0], u[at])
    far = setup.collocation.points[:, ~setup.collocation.is_covered]
    assert far.size and (([x[30], t[20]] < far.T) & ([x[90], t[80]] > far.T)).all()


@pytest.mark.parametrize("axes", ["xt", "xyt", "xyzt"])
def test_few_cells_along_an_axis_still_give_distinct_windows(axes):
    problem = problem_of(cloud(axes))
    windows = problem.space.runs[0].grid.windows
    assert all(np.linalg.matrix_rank(weights) >= 5 for weights in windows.weights)
    ((_, one),) = equation_of(problem, (1, "1")).parts
    np.testing.assert_allclose(problem.space.vectors([one]), 1)
