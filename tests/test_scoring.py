import dataclasses

import naive
import numba
import numpy as np
import pytest
from conftest import heat, make_task, published, random_program

import discover_tf as kd
from discover_tf.execute.pointwise import apply_to_all
from discover_tf.functions import OPERATORS, Op
from discover_tf.program import Batch

POINTS = kd.DiscoverConfig(weak_form=False)
UNARY = [name for name in naive.POINTWISE if OPERATORS[name].arity == 1]


def rough_data(rng, sizes, **options):
    """Random fields, in which no derivative is mere rounding noise. Only `x` is even."""
    coords = {
        axis: 2 + (np.arange(n) if axis == "x" else np.cumsum(rng.uniform(0.7, 1.3, n)))
        for axis, n in sizes.items()
    }
    fields = {name: rng.uniform(0.5, 1.5, tuple(sizes.values())) for name in "uv"}
    return kd.PDEDataset.from_arrays(coords, fields, **options)


def window_means(data):
    task = make_task(data, kd.DiscoverConfig(noise=0))
    windows = task.space.runs[0].grid.windows

    def reduce(values):
        for weights, (n, _, count), axis in zip(*windows[::2], data.variables.axes, strict=True):
            position = list(data.coords).index(axis)
            values = np.moveaxis(
                np.tensordot(weights[:count, :n], values, (1, position)), 0, position
            )
        return values.ravel()

    return reduce


@pytest.mark.parametrize("weak_form", [False, True])
@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ({"x": 45, "t": 70}, {}),
        ({"t": 14, "x": 30}, {"periodic": "x", "lhs": "v_tt"}),
        ({"x": 14, "t": 12, "y": 13}, {"periodic": ["x"]}),
        ({"z": 10, "y": 11, "x": 12, "t": 11}, {}),
    ],
)
def test_random_programs_score_as_in_numpy(sizes, options, weak_form):
    rng = np.random.default_rng(len(sizes))
    data = rough_data(rng, sizes, **options)
    space = data.variables.space
    derivatives = [f"diff{n}_{axis}" for n in ("", 2, 3, 4) for axis in space] + ["lap"]
    leaves = ["u", "v", "u", "v", "0.5", *sizes]
    binary = ["add", "add", "sub", "mul", "div"]
    programs = [random_program(rng, leaves, UNARY, binary, 3) for _ in range(60)]
    for derivative in derivatives:  # times a field, so that the result is never just noise
        operand = random_program(rng, leaves, ["n2", "sin"], ["mul"], 1)
        programs.append(["add", "v", derivative, "mul", "u", *operand])
    reduce = window_means(data) if weak_form else np.ravel
    frame = kd.score(data, programs, kd.DiscoverConfig(weak_form=weak_form, noise=0))
    compared = 0
    for program, ours in zip(programs, frame.itertuples(), strict=True):
        reward, condition = naive.score(data, program, reduce)
        assert ours.valid == (reward is not None), program
        if ours.valid and not 1e7 < condition < 1e14:
            assert ours.reward == pytest.approx(reward, abs=1e-8), program
            compared += 1
    assert compared > 45


def test_both_families_of_derivative_tokens_agree():
    pairs = [["diff2", "n2", "u1", "x1"], ["diff2_x", "n2", "u"], ["Diff2", "n2", "u", "x"]]
    assert kd.score(heat(), pairs).reward.nunique() == 1


@pytest.mark.parametrize("config", [POINTS, kd.DiscoverConfig()])
@pytest.mark.parametrize(
    "x",
    [
        np.linspace(0, 6, 128),
        np.linspace(6, 0, 128),
        6 * np.linspace(0, 1, 128) ** 1.3,
    ],
)
def test_heat_on_even_descending_and_stretched_grids(x, config):
    row = kd.score(heat(x), [["diff2_x", "u"]], config).iloc[0]
    assert row.coefficients == pytest.approx([0.1], rel=1e-6)


@pytest.mark.parametrize("store", [lambda x: x.round(4), lambda x: x.astype(np.float32)])
def test_rounded_coordinates_are_made_even_again(store):
    exact = heat()
    data = kd.PDEDataset.from_arrays({k: store(v) for k, v in exact.coords.items()}, exact.fields)
    assert kd.score(data, [["diff2_x", "u"]], POINTS).nmse[0] < 1e-10


@pytest.mark.parametrize("endpoint", [False, True])
@pytest.mark.parametrize("shift", [0, 0.5])
@pytest.mark.parametrize("wave", [np.sin, np.cos])
def test_a_periodic_axis_may_repeat_its_end(endpoint, shift, wave):
    x, t = np.linspace(0, 2 * np.pi, 64, endpoint=endpoint), np.linspace(0, 1, 30)
    x = x + shift * x[1]
    u = sum(np.exp(-(k**2) * t) * wave(k * x)[:, None] for k in (1, 2))
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, periodic=["x"])
    assert kd.score(data, [["diff2_x", "u"]], POINTS).nmse[0] < 1e-10


def test_scores_do_not_depend_on_units():
    data = kd.load_dataset("demo-chafee-infante")
    coords = {"x": data.coords["x"] * 1e-3, "t": data.coords["t"] * 1e8}
    scaled = kd.PDEDataset.from_arrays(coords, {"u": data.fields["u"] * 1e-9})
    program = [["add", "add", "u", "n3", "u", "diff2_x", "u"]]
    for config in (None, kd.DiscoverConfig.chafee_preset(), kd.DiscoverConfig.paper_preset("kdv")):
        before, after = kd.score(data, program, config), kd.score(scaled, program, config)
        assert after.reward[0] == pytest.approx(before.reward[0], abs=1e-9)
        assert after.coefficients[0] == pytest.approx([-1e-8, 1e10, 1e-14], rel=1e-3, abs=0)


def test_a_presets_numerics_reach_other_data_only_when_set():
    data, program = published("pde-compound"), [["diff2", "n2", "u1", "x1"]]
    config = kd.DiscoverConfig.paper_preset("pde-compound")
    own = dataclasses.replace(data, name="mine")
    assert kd.score(data, program, config).reward[0] == pytest.approx(0.98738, abs=1e-5)
    assert kd.score(own, program, config).reward[0] == kd.score(own, program).reward[0]
    by_hand = config.replace(stencils="original", weak_form=False, crop=[kd.Crop("x", 10, 90)])
    assert kd.score(own, program, by_hand).reward[0] == kd.score(data, program, config).reward[0]


def test_repeated_and_collinear_terms_share_a_coefficient_and_are_charged():
    twice = ["add", "diff2_x", "u", "diff2_x", "u"]
    scaled = ["add", "diff2_x", "u", "mul", "2", "diff2_x", "u"]
    frame = kd.score(heat(), [twice, scaled], POINTS)
    assert frame.coefficients[0] == pytest.approx([0.05, 0.05])
    assert frame.coefficients[1] == pytest.approx([0.05, 0.025])
    assert list(frame.reward) == pytest.approx([0.98, 0.98], abs=1e-6)


@pytest.mark.parametrize(
    ("program", "fields", "words"),
    [
        ("add u", {}, "not exactly one complete tree"),
        ("u u", {}, "not exactly one complete tree"),
        ("", {}, "not exactly one complete tree"),
        ("diff u u", {}, "must be a coordinate"),
        ("diff_t u", {}, "below the left side's order"),
        ("add u n2 div u x", {}, "div(u,x) divides by zero"),
        ("mul x sqrt u", {}, "sqrt(u) takes the root of a negative"),
        ("exp n5 n5 x", {}, "exp(n5(n5(x))) overflows"),
        ("add u n2 x", {"require_field": True}, "n2(x) holds no field"),
        ("neg neg u", {"max_term_length": 2}, "has 3 tokens"),
        ("mul 1e9 u", {"magnitude_filter": True}, "below 5e-5"),
        ("mul 1e-9 u", {"magnitude_filter": True}, "above 1e4"),
        ("mul u expneg n5 x", {"guards": "strict"}, "underflows"),
        ("div u inv x", {"guards": "strict"}, "inv(x) divides by zero"),
    ],
)
def test_an_invalid_program_has_a_readable_reason(program, fields, words):
    row = kd.score(heat(), [program.split()], POINTS.replace(**fields)).iloc[0]
    assert (row.valid, row.reward, row.coefficients) == (False, 0, None)
    assert words in row.reason
    assert kd.score(heat(), [program.split()], POINTS).valid[0] == bool(fields)


def test_balance_axes():
    data = rough_data(np.random.default_rng(0), {"x": 10, "y": 10, "t": 10})
    programs = [["diff", "u1", "x1"], ["add", "diff", "u1", "x1", "diff", "u1", "x2"]]
    assert list(kd.score(data, programs, POINTS.replace(balance_axes=True)).valid) == [False, True]


def test_a_lower_time_derivative_is_a_term():
    x, t = np.linspace(0, 6, 60), np.linspace(0, 3, 120)
    u = sum(
        np.exp(-0.15 * t) * np.cos(np.sqrt(4 * k**2 - 0.0225) * t) * np.sin(k * x)[:, None]
        for k in (1, 3)
    )
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, lhs="u_tt")
    frame = kd.score(data, [["add", "diff2_x", "u", "diff_t", "u"], ["diff2_t", "u"]])
    assert frame.coefficients[0] == pytest.approx([4, -0.3], rel=1e-3)
    assert not frame.valid[1]


@pytest.mark.parametrize("weak_form", [False, True])
def test_a_known_term_is_not_evaluated_again(weak_form, monkeypatch):
    task = make_task(heat(), kd.DiscoverConfig(weak_form=weak_form, noise=0))

    def score(text):
        return task.score(Batch.of([task.library.encode(text.split())])).reward[0]

    first = score("add mul u x n2 u")
    monkeypatch.setattr("discover_tf.execute.evaluator.run", None)
    assert score("add n2 u mul x u") == first


def test_no_programs_give_an_empty_frame():
    columns = ["valid", "reason", "reward", "nmse", "terms", "coefficients"]
    assert list(kd.score(heat(), []).columns) == columns


@pytest.mark.parametrize("name", ["exp", "sin", "cos"])
def test_vectorised_functions_match_libm(name):
    rng, op = np.random.default_rng(0), Op[name.upper()].value
    edges = [0, 5e-324, 700, 709.7, 710, 745, 746, 1e13, 1e22, 1e308, np.inf, np.nan]
    sizes = np.concatenate([10 ** rng.uniform(-9, 15, 20000), np.arange(999) * np.pi / 2, edges])
    a, out = np.append(sizes, -sizes), np.empty(2 * len(sizes))
    numba.njit(lambda a, out: apply_to_all(op, 0, a, a, out))(a, out)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(out, getattr(np, name)(a), rtol=5e-16, atol=0)
