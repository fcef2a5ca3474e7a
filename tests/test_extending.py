"""Priors, rewards, callbacks, cells, optimizers and warm starts; alone, resumed and in sweeps."""

import pickle
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coefficients, heat

import discover_tf as kd
from discover_tf.controller import Controller
from discover_tf.library import Library, Variables
from discover_tf.run import main
from discover_tf.runtime.tf_runtime import tf
from discover_tf.sweep import SweepResult
from discover_tf.sweep.plan import make_plan
from discover_tf.sweep.spec import read_spec
from discover_tf.sweep.summary import summarise

STORED = Path(__file__).parent / "stored"
SMALL = {"n_iterations": 4, "batch_size": 100, "attention": False, "weak_form": False}
BASE = kd.DiscoverConfig.burgers_preset(**SMALL)
LIBRARY = Library.of(Variables(("u",), ("x", "t")), ["x", "u", "add", "n2"])
PARTS = """
BANNED = "div"

def banned():
    return BANNED

def prior(tree):
    return tree.below(banned()) & tree.token_is(banned())

def reward(fits):
    return (1 - fits.alpha * fits.size) / (1 + fits.nmse**0.5)
"""


def fit(data=None, config=BASE, **options):
    return kd.Model(config=config, verbose=False, **options).fit(data or heat())


def no_nested_division(tree):
    return tree.below("div") & tree.token_is("div")


def test_own_parts_that_restate_built_in_ones_give_the_same_run():
    relation = kd.Relation(["div"], ["div"], "descendant")
    built_in = BASE.replace(
        relational_priors=[relation],
        token_bias_tokens=["u"],
        token_bias_weight=2,
        reward_alpha=0.02,
    )
    own = BASE.replace(
        custom_priors=[no_nested_division, lambda tree: tree.bias(tree.token_is("u"), 2)],
        reward_function=lambda fits: kd.discover_reward(fits._replace(alpha=0.02)),
    )
    ours, theirs, plain = (fit(config=each).result_.history for each in (own, built_in, BASE))
    pd.testing.assert_frame_equal(ours, theirs, check_exact=True)
    assert not ours.equals(plain)


def test_a_ban_holds_for_the_answer_too():
    def no_second_derivative(tree):
        return tree.token_is("diff2_x", "diff4_x")

    short = {"generations": 2, "attention": False}
    result = kd.Model(custom_priors=[no_second_derivative], **short).fit(heat()).result_
    assert not any("diff2_x" in entry.expression for entry in (result.best, *result.front))
    at_root = kd.Model(custom_priors=[lambda t: (t.length == 0) & ~t.token_is("add")], **short)
    assert list(coefficients(at_root.fit(heat()).result_.equation)) == ["u_xx"]


def test_a_reward_picks_a_tables_answer():
    a = np.linspace(1, 2, 30)
    config = kd.DiscoverConfig(
        n_iterations=2, reward_function=lambda fits: fits.length / fits.n_rows
    )
    result = fit(kd.TabularDataset(a, a**2), config).result_
    assert result.reward == len(result.best.program.tokens) / 30 > 0.3


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"custom_priors": [lambda tree: 1 if tree.length > 2 else 0]}, "in place of if"),
        ({"custom_priors": [lambda tree: tree.length > 2]}, r"\(tokens, trees\)"),
        ({"custom_priors": [lambda tree: tree.token_is("dvi")]}, "did you mean 'div'"),
        ({"custom_priors": [lambda t: t.bias(t.arity >= 0, np.nan)]}, "no legal token"),
        ({"custom_priors": ["no_such_module:prior"]}, "cannot import"),
        ({"custom_priors": ["prior"]}, "not an import path"),
        ({"reward_function": lambda fits: -fits.nmse}, "from 0 to 1e6"),
        ({"reward_function": lambda fits: 1.0}, "each program"),
        ({"callbacks": [3]}, "must be a function"),
        ({"callbacks": [kd.TensorBoard]}, "must be a function"),
        ({"reward_function": lambda nmse, size: nmse}, "one argument"),
        ({"cell": kd.Cell(1, [("a", 1)], lambda gate, x, h: [gate("b", x, h[0])])}, "list it in"),
        ({"cell": "gry"}, "did you mean 'gru'"),
        ({"optimizer": np.sin}, "or a kd.Optimizer"),
        ({"warm_start": STORED / "noisy_v2.json"}, "damaged"),
        ({"warm_start": STORED / "controller_v1.npz", "num_units": 7}, "num_units=4, not 7"),
        ({"save_rewards": True}, "needs a folder"),
    ],
)
def test_a_bad_part_is_refused(fields, words):
    with pytest.raises(kd.DiscoverError, match=words):
        fit(config=BASE.replace(**fields))


def stop_at_two(iteration):
    return iteration.number == 2


def test_a_callback_sees_each_iteration_and_its_stop_outlasts_a_resume(tmp_path):
    seen = []
    model = fit(callbacks=[seen.append, lambda _: 1, stop_at_two], checkpoint_dir=tmp_path)
    history = model.result_.history
    assert (model.result_.stop_reason, [each.number for each in seen]) == ("callbacks", [1, 2])
    assert [each.scores.reward.max() for each in seen] == list(history.batch_max_reward)
    assert [each.best.expression for each in seen] == list(history.best_expression)
    assert str(seen[0].program(seen[0].scores.reward.argmax())).count("(") > 0
    assert len(fit(callbacks=[stop_at_two], checkpoint_dir=tmp_path).result_.history) == 2
    for _ in range(2):  # its state has changed by the second time
        stateful = [lambda each: seen.append(each) or len(seen) > 2]
        assert len(fit(callbacks=stateful, checkpoint_dir=tmp_path / "b").result_.history) == 1
    assert fit(checkpoint_dir=tmp_path).result_.history.equals(fit().result_.history)


def test_tensorboard_and_the_controller_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["fit", "demo-burgers", "--generations", "3", "--quiet"]
    assert main([*command, "--tensorboard", "tb", "--save-controller", "c", "--save", "r"]) == 0
    (path,) = Path("tb").glob("demo-burgers_u_t_*_0/*tfevents*")
    events = list(tf.compat.v1.train.summary_iterator(str(path)))[1:]
    logged = [{each.tag: each.simple_value for each in event.summary.value} for event in events]
    history = kd.Result.load("r").history
    assert [event.step for event in events] == [1, 2, 3]
    assert [each["pg_loss"] for each in logged] == pytest.approx(list(history.pg_loss))
    assert main([*command, "--warm-start", "c", "--save", "warm"]) == 0
    assert not kd.Result.load("warm").history.equals(history)
    assert main([*command, "--save-controller", "r"]) == 2


def sigmoid(a):
    return 1 / (1 + np.exp(-a))


def test_the_gru_is_the_textbooks():
    config = kd.DiscoverConfig(cell="gru", num_units=3)
    controller = Controller(LIBRARY, config, np.random.default_rng(0))
    network, w = controller.network, controller.trained().arrays
    weights, memory, h = network.unflatten(controller.weights), network.empty_memory(1), np.zeros(3)
    for observation in ([[4], [2], [4], [1]], [[2], [0], [4], [2]]):
        logits, memory = network.step(weights, tf.constant(observation), memory)
        x = network.inputs.encode(weights, tf.constant(observation)).numpy()[:, 0]
        reset, keep = np.split(sigmoid(np.r_[x, h] @ w["gates0_kernel"] + w["gates0_bias"]), 2)
        new = np.tanh(np.r_[x, reset * h] @ w["candidate0_kernel"] + w["candidate0_bias"])
        h = keep * h + (1 - keep) * new
        np.testing.assert_allclose(logits[:, 0], h @ w["dense_kernel"] + w["dense_bias"], atol=1e-6)


@pytest.mark.parametrize("name", ["rmsprop", "sgd"])
def test_the_optimizers_are_tensorflow_1s(name):
    fields = {"optimizer": name, "learning_rate": 0.1, "cell": "gru", "attention": True}
    controller = Controller(LIBRARY, kd.DiscoverConfig(**fields), np.random.default_rng(0))
    train, variable = tf.compat.v1.train, tf.Variable(controller.weights)
    theirs = (
        train.RMSPropOptimizer(0.1, 0.99) if name != "sgd" else train.GradientDescentOptimizer(0.1)
    )
    for _ in range(3):
        gradient = controller.update([[2, 1, 3, 0]], np.ones((2, 1))).gradient
        theirs.apply_gradients([(tf.constant(gradient), variable)])
    np.testing.assert_allclose(controller.weights, variable, atol=1e-6)


def test_a_warm_start_keeps_what_the_two_vocabularies_share(tmp_path):
    first = fit(config=BASE.replace(observe_action=True))
    pickle.loads(pickle.dumps(first)).controller_.save(tmp_path / "weights")
    config = first.result_.config.replace(warm_start=tmp_path / "weights")
    names = first.result_.config.library.operators
    same = Library.of(Variables(("u",), ("x", "t")), ["x", "t", "u", *names])
    renamed = [name.replace("_x", "_r") for name in names[::-1]]
    other = Library.of(
        Variables(("c",), ("r", "z", "age")), ["z", "sin", *renamed, "c", "r", "age"]
    )

    def logits(library, shared):
        controller = Controller(library, config, np.random.default_rng(1))
        network, (field, parent) = controller.network, library.encode([shared[2], "mul"])
        observation = tf.constant([[field], [library.parent_codes[parent]], [field], [1]])
        found = network.step(
            network.unflatten(controller.weights), observation, network.empty_memory(1)
        )
        return controller.trained(), found[0].numpy()[library.encode(shared), 0]

    weights, expected = logits(same, ["x", "t", "u", "diff2_x", "add"])
    assert weights.sha256 == first.controller_.sha256
    np.testing.assert_allclose(
        logits(other, ["r", "age", "c", "diff2_r", "add"])[1], expected, 1e-5
    )


def test_a_controller_of_format_1_opens():
    model = fit(
        config=BASE.replace(num_units=4, learning_rate=0), warm_start=STORED / "controller_v1.npz"
    )
    assert (
        model.controller_.sha256 == kd.ControllerWeights.load(STORED / "controller_v1.npz").sha256
    )


def test_warm_start_true_carries_on_from_the_last_fit():
    data = kd.load("demo-burgers")
    model = fit(data, warm_start=True)
    cold, weights = model.result_.history, model.controller_
    assert cold.equals(fit(data).result_.history)
    assert model.fit(data).result_.history.equals(fit(data, warm_start=weights).result_.history)
    assert not model.result_.history.equals(cold)


@pytest.fixture
def parts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "study").mkdir()
    (folder / "own_parts.py").write_text(PARTS)
    (folder / "spec.toml").write_text(
        'data = "demo-burgers"\npreset = "burgers"\nseeds = 2\nbaseline = "built-in"\n'
        "config = {n_iterations = 4, batch_size = 100, attention = false, weak_form = false, "
        "added_noise = 0.001, save_rewards = true}\n[variants]\n"
        'own = {custom_priors = ["own_parts:prior"], reward_function = "own_parts:reward"}\n'
        "built-in.relational_priors = "
        '[{targets = ["div"], effectors = ["div"], relationship = "descendant"}]\n'
    )
    yield folder
    sys.modules.pop("own_parts", None)


def test_a_runs_key_follows_the_code_that_a_part_uses(parts):
    def key(text):
        (parts / "own_parts.py").write_text(text)
        return make_plan(read_spec(parts / "spec.toml")).runs[0].key

    assert key(PARTS) == key("# a comment\nUNUSED = 3\n" + PARTS)
    edits = [
        ('"div"', '"mul"'),
        ("return BANNED", "return BANNED * 1"),
        (" & ", " | "),
        ("0.5", "0.6"),
    ]
    assert len({key(PARTS), *(key(PARTS.replace(*edit)) for edit in edits)}) == 5


@pytest.mark.parametrize(
    "text",
    [
        "@functools.wraps(kd.discover_reward)\ndef f(x): return @@",
        "class D:\n def __init__(s, g): functools.update_wrapper(s, g)\n"
        " def __call__(s, x): return @@\nf = D(lambda x: x)",
        "def f(x): return f.k\nf.k = @@",
        "@functools.singledispatch\ndef g(a): return @@\ndef f(x): return g(x)",
        "@numba.njit\ndef g(a): return @@\ndef f(x): return g(x)",
        "g = np.frompyfunc(lambda a: @@, 1, 1)\ndef f(x): return g(x)",
    ],
)
def test_an_edit_under_a_decorator_counts(text, parts, monkeypatch):
    monkeypatch.chdir(parts)
    hashes = []
    for number in "232":
        head = "import functools, numba, numpy as np, discover_tf as kd\n"
        Path("own_parts.py").write_text(head + text.replace("@@", number))
        hashes.append(BASE.replace(reward_function="own_parts:f").reward_function.sha256)
    assert hashes[0] == hashes[2] != hashes[1]


def test_each_spec_has_the_module_beside_it(parts):
    other = shutil.copytree(parts, parts.with_name("other"))
    (other / "own_parts.py").write_text(PARTS.replace("div", "mul"))
    first, second = (make_plan(read_spec(each / "spec.toml")).runs[0] for each in (parts, other))
    assert first.key != second.key


def test_a_fit_uses_a_parts_values_as_they_are_when_it_starts():
    banned, drawn = ["div"], []
    config = BASE.replace(custom_priors=[lambda tree: tree.token_is(*banned)], n_iterations=1)
    for banned[0] in ("n2", "div"):
        fit(config=config, callbacks=[drawn.append])
        names = {name for row in range(100) for name in drawn[-1].program(row).names}
        assert {"div", "n2"} - names == set(banned)


def test_values_that_a_part_holds_count_too():
    def scaled(factor):
        return lambda fits: factor * fits.size

    class Scaled:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, fits):
            return self.factor * fits.size

    def sha(function):
        return BASE.replace(reward_function=function).reward_function.sha256

    for make in (
        scaled,
        Scaled,
        partial(partial, np.multiply),
        lambda n: scaled(np.full(3000, n)),
    ):
        assert sha(make(2)) == sha(make(2)) != sha(make(3))
    with pytest.raises(kd.DiscoverError, match="a name at the top of a file"):
        kd.check_sweep({"data": "demo-burgers", "config": {"reward_function": scaled(2)}})


def test_a_sweep_loads_parts_in_its_workers(parts):
    result = kd.run_sweep(parts / "spec.toml", "out", workers=1)
    assert result.is_complete, result.table.error
    own, built_in = (runs for _, runs in result.table.groupby("variant", sort=False))
    assert list(own.equation) == list(built_in.equation)
    row = SweepResult.load("out").summary.iloc[0]
    assert (row.against, row.pairs, row.p_recovery, row.p_reward) == ("built-in", 2, 1, 1)

    config = BASE.replace(custom_priors=[no_nested_division], seed=1)
    alone = fit(kd.add_noise(kd.load_dataset("demo-burgers"), 0.001, 1), config).result_
    assert own.reward.iloc[1] == pytest.approx(alone.reward, abs=1e-12)
    (path,) = Path("out/rewards", own.run.iloc[1]).glob("*_all_r.csv")
    best = pd.read_csv(path, index_col=0).max(axis=1)
    assert list(best) == pytest.approx(list(alone.history.batch_max_reward))


def test_a_checkpoint_asks_for_its_parts_and_imports_none(parts, monkeypatch):
    monkeypatch.chdir(parts)
    config = BASE.replace(custom_priors=["own_parts:prior"], cell="gru", optimizer="sgd")
    fit(config=config, generations=2, checkpoint_dir="ck")
    del sys.modules["own_parts"]
    with pytest.raises(kd.DiscoverError, match="own_parts:prior as custom_priors; give that"):
        fit(config=config.replace(custom_priors=[]), checkpoint_dir="ck")
    assert "Verdict" in str(kd.Result.load("ck/result.json"))
    assert "own_parts" not in sys.modules
    resumed = fit(config=config, checkpoint_dir="ck").result_
    assert resumed.history.equals(fit(config=config).result_.history)


def test_the_files_of_single_draws_survive_a_resume(tmp_path):
    config, seen = BASE.replace(save_rewards=True, epsilon=0.05), []
    for count in (2, 4):
        options = {"log_dir": tmp_path, "checkpoint_dir": tmp_path / "ck", "generations": count}
        fit(config=config, callbacks=[seen.append], **options)
    names = "all_r", "all_valid_r", "top_samples_per_batch", "function_terms_per_batch"
    every, valid, top, terms = (
        pd.read_csv(tmp_path / f"dso_data_0_{n}.csv", index_col=0) for n in names
    )
    np.testing.assert_allclose(every, [each.scores.reward for each in seen], atol=1e-15)
    assert list(valid.count(axis=1)) == [each.scores.valid.sum() for each in seen]
    assert list(top.groupby("Epoch").size()) == [5] * 4
    assert list(terms.Reward) == pytest.approx(list(every.max(axis=1)))


def test_added_noise_on_a_table_and_on_runs():
    a = np.linspace(1, 2, 2000)
    config = kd.DiscoverConfig(added_noise=0.1)
    assert kd.score(kd.TabularDataset(a, 2 * a), [["x1"]], config).nmse[0] == pytest.approx(
        0.01, 0.1
    )
    result = (
        kd.Model(added_noise=0.1, required_terms=["u_xx"], max_terms=1).fit([heat()] * 2).result_
    )
    assert result.noise["u"] == pytest.approx(0.1, rel=0.1)
    assert "Noise of 10% was added" in str(result)
    assert (result.data[0].fields["u"] != result.data[1].fields["u"]).all()


@pytest.mark.parametrize("column", ["variant", "epsilon"])
def test_paired_tests_match_the_textbook(column):
    row = SweepResult.load(STORED / "sweep_v1").table[:1].drop(columns="variant", errors="ignore")
    table = pd.concat([row] * 20, ignore_index=True)
    table.insert(2, column, np.repeat(["a", "b"], 10))
    table["seed"] = [*range(10), *range(9, -1, -1)]
    table["recovered"] = pd.array([False] * 9 + [True] + [False] + [True] * 9, "boolean")
    table["reward"] = [0.0] * 10 + [k / 100 for k in range(1, 11)]
    first, second = summarise(table).itertuples()
    assert (first.pairs, second.pairs, second.gained, second.lost) == (0, 10, 9, 1)
    assert (second.p_recovery, second.p_reward) == pytest.approx((22 / 1024, 2 / 1024))
