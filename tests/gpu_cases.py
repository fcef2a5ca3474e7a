"""The GPU scorer against the CPU's. test_gpu.py runs this file on a GPU, or else simulated.

Sizes follow the kernels' own, so that tiles, chunks and slabs end raggedly on either.
"""

import gpu_simulator  # noqa: F401
import numpy as np
import pytest
from conftest import make_task

import discover_tf as kd
from discover_tf.execute.evaluator import Evaluator
from discover_tf.execute.forest import TARGET
from discover_tf.execute.gpu import memory, runtime
from discover_tf.execute.gpu.evaluator import GpuEvaluator
from discover_tf.execute.gpu.interpreter import CHUNK
from discover_tf.execute.gpu.schedule import PACK
from discover_tf.functions import OPERATORS, Op
from discover_tf.program import Program

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # simulated kernels meet NaN

ROOMY = 2**26
UNARY = [
    name
    for name, token in OPERATORS.items()
    if token.op > Op.DIV and token.operator and not token.protected and token.arity == 1
]
LINE = {"x": 21, "t": CHUNK // 21 + 3}  # two bands of several slices
PLANE = {"x": 11, "y": CHUNK // 11 + 2, "t": 5}  # a slice is more than a chunk


def rough(sizes, holes=False, **options):
    rng = np.random.default_rng(0)
    u = rng.uniform(0.5, 1.5, tuple(sizes.values()))
    if holes:
        u.flat[3] = np.nan
    coords = {axis: 1 + 0.3 * np.arange(n) for axis, n in sizes.items()}
    return kd.PDEDataset.from_arrays(coords, {"u": u}, **options)


def lay_out(data, texts, **fields):
    """A grid, a forest's nodes, and those of the terms."""
    space = make_task(data, kd.DiscoverConfig(**fields)).space
    terms = [Program(tuple(map(data.variables.token, text.split()))) for text in texts]
    forest = space.parse_whole(terms)
    return space.runs[0].grid, forest.nodes, forest.members[::2]


def with_target(terms):
    return np.array([(term, other) for term in terms for other in (term, TARGET)])


@pytest.mark.parametrize("guards", ["none", "strict", "kd", "protected"])
def test_every_operator_under_every_guard(guards):
    exact = [
        "add u x",
        "sub u t",
        "mul u u",
        "div x u",
        "div u -0.0",
        "n2 u",
        "n3 u",
        "n4 u",
        "n5 u",
    ]
    texts = exact + [f"{name} u" for name in UNARY] + ["pow u x"]
    grid, nodes, terms = lay_out(rough({"x": 5, "t": 5}), texts, guards=guards, stencils="kd")
    awkward = [0, -0.0, 1e-4, -1e-11, 1e-200, -1e200, 2e6, 60, -800, 800, np.inf, np.nan, -1.3]
    grid.inputs[0, : len(awkward)] = awkward
    ours, theirs = (kind(grid, ROOMY).columns(nodes, terms) for kind in (GpuEvaluator, Evaluator))
    np.testing.assert_array_equal(ours[: len(exact)], theirs[: len(exact)])
    np.testing.assert_allclose(ours, theirs, rtol=1e-14)


@pytest.mark.parametrize(
    ("sizes", "options", "stencils", "texts"),
    [
        (LINE, {}, "sixth-order", ["diff_x mul t diff2_x n3 u", "diff_t u", "mul x diff4_x u"]),
        (LINE, {"periodic": "x", "holes": True}, "sixth-order", ["diff3_x u", "div 2 u"]),
        (PLANE, {"holes": True}, "original", ["lap mul y u"]),
        ({"x": 5, "y": 6, "z": 5, "t": 5}, {}, "kd", ["diff_z diff_y diff_x u"]),
    ],
)
def test_columns_products_and_projections(sizes, options, stencils, texts):
    grid, nodes, terms = lay_out(rough(sizes, **options), texts, stencils=stencils)
    gpu, cpu = GpuEvaluator(grid, ROOMY), Evaluator(grid, ROOMY)
    np.testing.assert_array_equal(gpu.columns(nodes, terms), cpu.columns(nodes, terms))
    pairs = with_target(terms)
    np.testing.assert_allclose(gpu.products(nodes, pairs), cpu.products(nodes, pairs), rtol=1e-11)
    expected = cpu.projections(nodes, terms)
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(gpu.projections(nodes, terms), expected, rtol=1e-11, atol=1e-12)


def test_an_answer_is_the_same_alone_in_slabs_and_streamed(monkeypatch):
    grid, nodes, terms = lay_out(rough(LINE, holes=True), ["mul t diff_x n2 u", "diff_x u"])
    pairs = with_target(terms)
    whole = GpuEvaluator(grid, ROOMY)
    expected = whole.products(nodes, pairs), whole.projections(nodes, terms)
    monkeypatch.setattr(runtime, "free_bytes", lambda: grid.inputs.nbytes)
    streamed = GpuEvaluator(grid._replace(inputs=grid.inputs.copy()), ROOMY)
    assert streamed._resident.inputs is None
    for cramped in (GpuEvaluator(grid, 1), streamed):
        np.testing.assert_array_equal(cramped.products(nodes, pairs), expected[0])
        np.testing.assert_array_equal(cramped.projections(nodes, terms), expected[1])
    np.testing.assert_array_equal(streamed.columns(nodes, terms), whole.columns(nodes, terms))


def test_evaluators_share_an_upload_that_goes_with_the_last_of_them():
    grid, *_ = lay_out(rough(LINE), ["u"])
    first, second = GpuEvaluator(grid, ROOMY), GpuEvaluator(grid._replace(guards=1), ROOMY)
    assert first._resident is second._resident
    del first, second
    assert id(grid.inputs) not in memory._RESIDENTS


def test_the_hungriest_term_and_more_requests_than_a_pack():
    def balanced(depth, number):
        if not depth:
            return f"{number}.5"
        return f"add {balanced(depth - 1, 2 * number)} {balanced(depth - 1, 2 * number + 1)}"

    texts = [balanced(9, 0), *(f"mul diff_x u {number}" for number in range(1, PACK))]
    grid, nodes, terms = lay_out(rough({"x": 5, "t": 5}), texts, stencils="kd")
    pairs = np.concatenate([[terms[1::-1]], with_target(terms[1:])])
    ours, theirs = (kind(grid, ROOMY).products(nodes, pairs) for kind in (GpuEvaluator, Evaluator))
    np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_compress_keeps_what_plain_products_lose():
    texts = ["u", "add u mul 1e-10 x", "mul 2 u", "sub u u"]
    grid, nodes, terms = lay_out(rough(LINE), texts)
    (matrix,) = GpuEvaluator(grid, ROOMY).compress(nodes, [terms])
    columns = Evaluator(grid, ROOMY).columns(nodes, terms).reshape(len(terms), -1).T
    ours, theirs = (np.linalg.svd(each, compute_uv=False) for each in (matrix, columns))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-14 * theirs[0])
    assert ours[1] < 1e-9 * ours[0]


def assert_same_scores(data, texts, config=None):
    programs = [text.split() for text in texts]
    ours, theirs = (kd.score(data, programs, config, device=each) for each in ("cuda", "cpu"))
    assert ours.reason.tolist() == theirs.reason.tolist()
    assert 0 < ours.valid.sum() < len(texts)
    np.testing.assert_allclose(ours.reward, theirs.reward, rtol=0, atol=1e-9)
    for found, expected in zip(
        ours.coefficients.dropna(), theirs.coefficients.dropna(), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-6)


@pytest.mark.parametrize("weak_form", [False, True])
def test_rewards_on_a_grid(weak_form):
    texts = ["add diff2_x u n2 u", "add u mul 2 u", "div u sub u u", "diff_x u", "diff2_t u"]
    config = kd.DiscoverConfig(weak_form=weak_form)
    assert_same_scores(rough({"x": 10, "t": 10}), texts, config)


def test_rewards_and_constants_on_a_table(monkeypatch):
    a, b = np.random.default_rng(0).uniform(0.5, 2, (2, 270))  # more rows than starts are tried on
    table = kd.TabularDataset(np.column_stack([a, b]), 3 * a / (b + 0.7), ["a", "b"], "y")
    assert make_task(table, kd.DiscoverConfig(device="cuda")).device == "cuda"
    texts = ["div a add b const", "exp mul const b", "mul const a", "sqrt sub a b"]
    assert_same_scores(table, texts)
    monkeypatch.setattr(runtime, "free_bytes", lambda: 1000)  # streamed
    assert_same_scores(table, texts[2:])
