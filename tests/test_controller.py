import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import discover_tf as kd
from discover_tf import controller as controller_module
from discover_tf.controller import Controller
from discover_tf.execute.draws import DEAD_END, INSIDE, LAST, MARKS, unpack
from discover_tf.functions import Op
from discover_tf.library import Library, Variables
from discover_tf.program import Program
from discover_tf.runtime import tf_runtime

LACKS_GPU = tf_runtime.gpu_obstacle()  # asked now, before a test starts TensorFlow without it
VARIABLES = Variables(("u",), ("x", "t"))
TOKENS = "x t u 2 add sub mul div sin exp log diff_x diff3_x lap"
EVERYTHING = {
    "num_layers": 2,
    "num_units": 5,
    "attention": True,
    "attn_length": 3,
    "use_embedding": True,
    "observe_action": True,
    "observe_dangling": True,
}


def make(tokens=TOKENS, **fields):
    library = Library.of(VARIABLES, tokens.split())
    return library, Controller(library, kd.DiscoverConfig(**fields), np.random.default_rng(0))


def draws(tokens=TOKENS, **fields):
    library, controller = make(tokens, batch_size=2000, **fields)
    batch, dead_ends = controller.sample(1)
    assert (len(batch.lengths), dead_ends) == (2000, 0)
    return [Program.decode(library, batch.row(row)) for row in range(2000)]


def parent_and_child(programs):
    return {
        (a.name, b.name)
        for program in programs
        for a, b in zip(program.tokens, program.tokens[1:], strict=False)
        if a.arity
    }


def total_order(program):
    return program.fold(lambda token, below: token.order + max(below, default=0))


def test_draws_are_complete_trees_that_obey_the_default_priors():
    no_t_below_div = kd.Relation(["t"], ["div"], "descendant")
    programs = draws(max_length=13, repeat_max=1, relational_priors=[no_t_below_div])
    assert not any(
        "t" in p.subtree(i).names for p in programs for i, n in enumerate(p.names) if n == "div"
    )
    assert all(program.subtree(0) == program for program in programs)
    assert {len(program.tokens) for program in programs} == set(range(2, 14))
    assert max(program.names.count("add") for program in programs) == 1
    pairs = parent_and_child(programs)
    assert {child for parent, child in pairs if parent == "diff_x"} == {"u"}
    assert not pairs & {("exp", "log"), ("log", "exp"), ("sin", "sin"), ("sin", "diff_x")}
    assert max(map(total_order, programs)) == 4


def test_priors_that_are_off_ban_nothing():
    off = {f"use_{name}_prior": False for name in ("trig", "inverse", "diff_child", "diff_left")}
    programs = draws(use_repeat_prior=False, repeat_max=0, max_diff_order=None, min_length=4, **off)
    assert min(len(program.tokens) for program in programs) == 4
    pairs = parent_and_child(programs)
    assert pairs >= {
        ("exp", "log"),
        ("sin", "sin"),
        ("diff_x", "x"),
        ("diff_x", "mul"),
        ("lap", "x"),
    }
    assert ("diff_x", "add") not in pairs
    assert any("add" in program.names for program in programs)
    assert max(map(total_order, programs)) > 4


def test_scaffold_bias_and_the_optional_priors():
    programs = draws(
        diagnostic_scaffold=True,
        diagnostic_scaffold_root_tokens=["sub"],
        diagnostic_scaffold_diffusion_tokens=["diff_x", "div"],
        diagnostic_scaffold_reaction_tokens=["exp", "div"],
        diagnostic_scaffold_neutral_tokens=["div"],
        token_bias_tokens=["t"],
        token_bias_weight=-3,
        use_const_prior=True,
        use_laplace_child_prior=True,
    )
    left = {name for program in programs for name in program.subtree(1).names}
    right = {n for p in programs for n in p.names[1 + len(p.subtree(1).tokens) :]}
    assert {program.names[0] for program in programs} == {"sub"}
    assert (left - right, right - left) == ({"diff_x"}, {"exp"})
    counts = Counter(name for program in programs for name in program.names)
    assert 0 < 10 * counts["t"] < counts["x"]
    assert not any("(2)" in str(program) or "(2,2)" in str(program) for program in programs)
    assert {child for parent, child in parent_and_child(programs) if parent == "lap"} == {"u"}


def test_draws_follow_the_probabilities_that_training_sees():
    """This also shows that a lane forgets its last program when it starts the next."""
    _, controller = make("x u add n2", batch_size=20_000, max_length=6, epsilon=0.001, **EVERYTHING)
    controller.reset(3 * controller.weights)
    batch, _ = controller.sample(7)
    counts = Counter(batch.row(row) for row in range(20_000))
    update = controller.update(list(counts), np.zeros((2, len(counts))))
    expected = 20_000 * np.exp(-update.neglogp)
    assert expected.sum() == pytest.approx(20_000, rel=0.01)
    assert np.all(np.abs(list(counts.values()) - expected) < 5 * np.sqrt(expected) + 3)


def test_the_gradient_is_that_of_the_loss():
    library, controller = make(entropy_gamma=0.8, **EVERYTHING)
    texts = ("add mul u x sin exp u", "div u t")
    programs = [library.encode(text.split()) for text in texts]
    loss_weights, start = np.array([[0.7, -0.4], [0.2, 0.5]]), 2 * controller.weights

    def loss_and_gradient(weights):
        controller.reset(weights.astype(np.float32))
        update = controller.update(programs, loss_weights)
        return loss_weights[0] @ update.neglogp - loss_weights[1] @ update.entropy, update.gradient

    gradient = loss_and_gradient(start)[1]
    for direction in np.random.default_rng(0).normal(size=(5, len(start))):
        ahead, behind = (loss_and_gradient(start + h * direction)[0] for h in (2e-3, -2e-3))
        assert (ahead - behind) / 4e-3 == pytest.approx(gradient @ direction, rel=0.01, abs=0.005)


@pytest.fixture
def gpu(monkeypatch):
    """Without a GPU, the programs that it would run are run on the CPU."""
    if LACKS_GPU:
        monkeypatch.setattr(controller_module, "gpu_obstacle", lambda: None)
        monkeypatch.setattr(controller_module, "start", lambda _: "/CPU:0")


@pytest.mark.parametrize(("device", "units"), [("cpu", 7), ("cuda", 9)])
def test_each_computation_is_one_xla_program_that_is_traced_once(device, units, gpu):
    library, controller = make(num_units=units, device=device)
    assert controller.device == device
    assert controller.sample(1)[0].row(0) == controller.sample(1)[0].row(0)
    assert controller.sample(1)[0].codes.tolist() != controller.sample(2)[0].codes.tolist()
    _, other = make(num_units=units, device=device, learning_rate=0.1, entropy_gamma=0.5)
    for each, count in ((controller, 1), (controller, 40), (other, 3)):
        each.update([library.encode(["sin", "u"])] * count, np.ones((2, count)))
        each.sample(count)
    for computation in (controller.sampler, controller.learner):
        assert controller_module.compiled(computation).experimental_get_tracing_count() == 1
    assert tf_runtime.tf.is_tensor(controller.weights)
    for computation, arguments in (
        (controller.sampler, (controller.weights, np.array(0))),
        (controller.learner, controller.learner_arguments([], np.zeros((2, 0)))),
    ):
        program = controller_module.compiled(computation)
        hlo = program.experimental_get_compiler_ir(*arguments)("hlo")
        assert "while(" in hlo
        # A GPU's scatter adds in any order.
        assert not any(word in hlo for word in ("custom-call", "outfeed", "send(", "scatter("))


def test_the_largest_batch_in_a_gpus_lanes(gpu):
    library, controller = make(batch_size=100_000, num_units=4)
    assert controller.device == "cuda"
    batch, dead_ends = controller.sample(0)
    assert (len(batch.lengths), dead_ends) == (100_000, 0)
    assert set(np.add.reduceat(library.arities[batch.codes] - 1, batch.offsets[:-1])) == {-1}
    elite = [batch.row(row) for row in range(5000)]
    assert len(elite) <= controller.learner.lanes
    assert controller.update(elite, np.ones((2, 5000))).neglogp.min() > 0


@pytest.mark.parametrize("is_ours", [False, True])
def test_a_gpu_is_hidden_from_tensorflow_only_in_our_own_commands(is_ours):
    """A GPU is entered in TensorFlow's list of devices, and its start-up settings are read."""
    code = f"""
import pytest, tensorflow as tf
from tensorflow.python.eager import context
state, gpu = context.context(), tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
cpus = tf.config.list_physical_devices("CPU")
state._physical_devices, state._visible_device_list = [*cpus, gpu], [*cpus, gpu]
state._memory_growth_map = dict.fromkeys([gpu])
from discover_tf import controller
from discover_tf.runtime import host, tf_runtime
host.is_ours = {is_ours}
with pytest.MonkeyPatch.context() as patch:
    patch.setattr(tf_runtime, "_started", str)
    tf_runtime.start("cpu")
    assert state.config.device_count["GPU"] == (not host.is_ours)
    patch.setattr(tf.config, "list_logical_devices", lambda _: [gpu])
    assert tf_runtime.gpu_obstacle() is None
assert state.config.device_count["GPU"] == 1 and state.config.gpu_options.allow_growth
tf.config.set_visible_devices([], "GPU")
tf.constant(1.0) + 1
assert "new process" in tf_runtime.gpu_obstacle()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_gpus_exact_arithmetic_ends_with_the_call():
    def settings():
        config = tf_runtime.tf_config
        return config.is_op_determinism_enabled(), config.tensor_float_32_execution_enabled()

    with tf_runtime.exact_on_a_gpu():
        assert settings() == (True, False)
    assert settings() == (False, True)


def test_a_stream_is_read_lane_by_lane():
    marks = np.array([[INSIDE, LAST, DEAD_END, 0], [INSIDE, DEAD_END, INSIDE, LAST]])
    stream = (np.arange(8).reshape(2, 4) * MARKS + marks) * (marks > 0)
    batch, dead_ends = unpack(stream.T.copy())
    assert ([batch.row(row) for row in range(4)], dead_ends) == ([(0, 1), (), (4,), (6, 7)], 2)


def test_a_dead_end_is_counted_and_its_draw_left_incomplete():
    library, controller = make("x u add diff", batch_size=300, min_length=5)
    batch, dead_ends = controller.sample(0)
    open_slots = [1 + (library.arities[list(batch.row(row))] - 1).sum() for row in range(300)]
    assert 0 < dead_ends == np.count_nonzero(open_slots) < 300
    assert library.having(Op.DERIVATIVE)[batch.row(np.argmax(open_slots))[0]]


@pytest.mark.parametrize(("initializer", "is_zero"), [("zeros", True), ("xavier", False)])
def test_initializers(initializer, is_zero):
    _, controller = make(initializer=initializer)
    weights = controller.network.unflatten(controller.weights)
    assert np.any(weights["dense_kernel"])
    for name in ("lstm0_kernel", "lstm0_bias", "dense_bias"):
        assert np.any(weights[name]) != is_zero


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        ({}, 11 + 15),
        ({"observe_parent": False}, 15),
        ({"observe_sibling": False}, 11),
        ({"observe_action": True}, 15 + 11 + 15),
        ({"observe_dangling": True}, 11 + 15 + 1),
        ({"use_embedding": True, "embedding_dim": 3}, 3 + 3),
    ],
)
def test_inputs_set_the_width_of_the_first_layer(fields, rows):
    _, controller = make(num_units=8, **fields)
    assert controller.network.weight_shapes["lstm0_kernel"] == (rows + 8, 32)


def test_a_long_program_trains_as_a_short_one_does():
    library, controller = make(max_length=80, num_units=4, use_trig_prior=False)
    short, long = (library.encode(["sin"] * count + ["u"]) for count in (3, 70))
    start = controller.weights
    alone = controller.update([short], np.ones((2, 1)))
    controller.reset(start)
    beside = controller.update([short, long], np.array([[1, 0], [1, 0]]))
    np.testing.assert_allclose(beside.gradient, alone.gradient, atol=1e-6)
    assert beside.neglogp[1] > 5 * beside.neglogp[0]
