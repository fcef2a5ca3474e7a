"""The original's config files, from text to settings and through the entry class."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import coefficients

import discover_tf as kd
from discover_tf.config.presets import PAPER_CASES
from discover_tf.library import Variables
from discover_tf.original import keys, translate
from discover_tf.run import main

CONFIGS = Path(__file__).parents[1] / "scripts" / "configs"
SMALL = {"task.dataset": "demo-burgers", "task.function_set": ["add", "mul", "diff", "diff2"]}
SEARCH = {
    "training.n_samples": 1500,
    "training.verbose": False,
    "prior.length.on": True,
    **{f"prior.{name}.on": True for name in ("diff_left_strict", "diff_right", "trig")},
}


def optimizer(**values):
    return kd.DeepSymbolicOptimizer_PDE(keys.nest(SMALL | values))


@pytest.mark.parametrize("case", PAPER_CASES)
def test_the_paper_configs_are_the_paper_presets(case):
    loaded = kd.DeepSymbolicOptimizer_PDE(CONFIGS / f"{case}.json")
    assert loaded.settings == kd.DiscoverConfig.paper_preset(case)
    assert [name.lower().replace("_", "-") for name in loaded.sources()] == [case]


def test_the_defaults_are_the_originals():
    config = optimizer().settings
    assert (config.n_iterations, config.batch_size, config.epsilon) == (4000, 500, 0.05)
    assert (config.max_length, config.num_units, config.early_stopping_nmse) == (256, 32, 1e-12)
    assert not any(value for name, value in vars(config).items() if name.endswith("_prior"))


RELATION = {"targets": "mul", "effectors": ["diff"], "relationship": "descendant", "on": True}


@pytest.mark.parametrize(
    ("values", "field", "expected"),
    [
        ({"training.alpha": 0.25}, "gamma", 0.75),
        ({"training.n_samples": 1e3}, "n_iterations", 2),
        ({"training.n_epochs": 7}, "n_iterations", 7),
        ({"experiment.seed": np.int64(5)}, "seed", 5),
        ({"task.protected": True}, "guards", "protected"),
        ({"task.max_depth": 3}, "max_term_length", 8),
        ({"controller.pqt": True}, "pqt_weight", 200),
        ({"controller.pqt_weight": 3}, "pqt_weight", 0),
        ({"prior.length": [{"on": False}, {"on": True, "max_": 9}]}, "max_length", 9),
        ({"training.default_terms": [["n2", "u1"], "x1"]}, "default_terms", ("n2,u1", "x1")),
        ({"discover_tf.weak_form": False}, "weak_form", False),
        (
            {"prior.relational": [RELATION, {"on": False}]},
            "relational_priors",
            (kd.Relation(("mul",), ("diff",), "ldescendant"),),
        ),
    ],
)
def test_translation(values, field, expected):
    assert getattr(optimizer(**values).settings, field) == expected


def test_a_default_term_may_give_tokens_by_index():
    values = keys.DEFAULTS | SMALL | {"training.default_terms": [[5, 2, 1]]}
    config = translate.settings(values, Variables(("u",), ("x", "y", "t")))
    assert config.default_terms == ("diff,u1,x2",)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        *((key, "other") for key in keys.FIXED),
        ("training.batchsize", 5),
        ("pinn.use_pin", True),
        ("pinn.use_pinn", "yes"),
        ("task.use_torch", True),
        ("task.task_type", "pde_pinn"),
        ("task.function_set", ["add", "diff_t"]),
        ("task.function_set", ["protected_div"]),
        ("training.epsilon", None),
        ("training.n_samples", 10),
        ("training.stability_selection", True),
        ("controller.atten_len", 0),
        ("prior.my_module:Prior", {"on": True}),
        ("prior.trig", True),
        ("discover_tf.seed", 1),
    ],
)
def test_a_refusal_names_the_key(key, value):
    with pytest.raises(kd.DiscoverError, match=key):
        optimizer(**{key: value})


MODE2 = {
    "pinn.use_pinn": True,
    "task.task_type": "pde_pinn",
    "task.use_torch": True,
    "task.data_noise_level": 0.1,
    "task.function_set": ["add_t", "mul_t", "diff_t", "diff2_t"],
    "training.stability_selection": True,
    "pinn.iter_num": 3,
}


def test_mode2_translation():
    more = {"pinn.noise": 0.5, "pinn.data_ratio": 0.04, "pinn.duration": 70, "task.cut_ratio": 0.1}
    more |= {"training.default_terms": [["diff_t", "u1", "x1"]], "discover_tf.pinn": {"lr": 0.2}}
    config = optimizer(**MODE2 | more | {"training.n_samples": 10_000}).settings
    assert config.library.operators == ["add", "mul", "diff", "diff2"]
    assert config.default_terms == ("diff,u1,x1",)
    assert config.pinn.search_lengths(config.n_iterations) == [20, 10, 10, 10]
    pinn = config.pinn
    assert (pinn.added_noise, pinn.obs_ratio, pinn.early_stop_patience) == (0.5, 0.04, 70)
    assert (pinn.collocation_cut_ratio, pinn.lr, pinn.activation) == (0.1, 0.2, "sin")


@pytest.mark.parametrize(
    ("key", "value"),
    [("pinn.use_variance", True), ("pinn.generation_type", "FD"), ("pinn.data_ratio", 2)],
)
def test_a_mode2_refusal_names_the_key(key, value):
    with pytest.raises(kd.DiscoverError, match=key):
        optimizer(**MODE2 | {key: value})


def test_a_mode2_config_runs_and_logs_the_trained_networks_rewards(tmp_path):
    small = {"pinn.number_layer": 2, "pinn.coll_data": 600, "pinn.pinn_epoch": 20}
    small |= {"pinn.iter_num": 1, "pinn.data_ratio": 0.02, "pinn.noise": 0.1}
    small |= {"discover_tf.pinn": {"pretrain_epoch": 200}, "experiment.logdir": str(tmp_path)}
    model = optimizer(**SEARCH | MODE2 | small)
    assert model.train()["n_epochs"] == 6
    assert "Noise of 10% was added" in str(model.result_)
    fame = pd.read_csv(next(tmp_path.glob("*/*_hof.csv")))
    assert fame["r"][0] == pytest.approx(model.result_.hall_of_fame[0].reward, abs=0.02)


@pytest.mark.parametrize("mode", [{}, MODE2])
@pytest.mark.parametrize("value", [None, True, -1, 1e400, "", "x", [], [[]], [{}], {"a": 1}])
def test_no_value_of_any_key_crashes(value, mode):
    switches = ("prior.length.on", "prior.repeat.on", "prior.soft_length.on", "controller.pqt")
    for key in keys.DEFAULTS:
        try:
            optimizer(**dict.fromkeys(switches, True) | mode | {key: value})
        except kd.DiscoverError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize("name", ["wave", "chem"])
def test_no_other_set_stands_in_for_an_unpublished_one(name):
    with pytest.raises(kd.DiscoverError, match=f"'{name}' is not available"):
        optimizer(**{"task.dataset": name}).train()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_comments_and_encodings(tmp_path, encoding):
    text = """# it's {[ 数据\r\n{"task": {"function_set": ["add",], // "\r\n"dataset": "a#b//c"}}"""
    (tmp_path / "c.json").write_bytes(text.encode(encoding))
    assert kd.DeepSymbolicOptimizer_PDE(tmp_path / "c.json").sources() == ["a#b//c"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [("[" * 5000, "levels"), (" " * 70_000, "bytes"), ('{\n"a" 1}', "line 2"), ("", "not JSON")],
    ids=["deep", "long", "broken", "empty"],
)
def test_a_bad_file_is_refused(tmp_path, text, cause):
    (tmp_path / "c.json").write_text(text)
    with pytest.raises(kd.DiscoverError, match=f"c.json: .*{cause}"):
        kd.DeepSymbolicOptimizer_PDE(tmp_path / "c.json")


def diffusion(path, rates):
    axes = "xyz"[: len(rates)]
    coords = {axis: np.linspace(0, 2, 14 + n) for n, axis in enumerate(axes)}
    coords["t"] = np.linspace(0, 1, 13)
    *space, t = np.meshgrid(*coords.values(), indexing="ij", sparse=True)
    u = sum(
        np.exp(-np.dot(rates, np.square(k)) * t) * np.sin(sum(map(np.multiply, k, space)) + k[0])
        for k in np.random.default_rng(0).uniform(0.3, 2, (6, len(rates)))
    )
    np.savez(path, u=u, **coords)
    return {f"u_{axis * 2}": rate for axis, rate in zip(axes, rates, strict=True)}


def test_train_on_a_3d_file_that_the_config_names(tmp_path):
    truth = diffusion(tmp_path / "cube.npz", [0.1, 0.2, 0.3])
    values = {
        "task.dataset": tmp_path / "cube.npz",
        "task.function_set": ["add", "Diff_3", "Diff2_3"],
        "task.threshold": 1e-6,
        "experiment.logdir": tmp_path / "log",
        "training.n_samples": 10_000,
        "prior.length.min_": 11,
    }
    model = optimizer(**SEARCH | values)
    found = pickle.loads(pickle.dumps(model.train()))
    assert coefficients(model.result_.equation) == pytest.approx(truth, rel=1e-3)
    assert found["success"] and found["r"] == model.result_.reward == found["program"].r_ridge
    assert found["n_samples"] == 500 * found["n_epochs"] and len(found["pqt_list"]) == 10
    fame = pd.read_csv(Path(model.config_experiment["save_path"]) / "dso_cube_0_hof.csv")
    assert "Diff2_3,u1,x3" in fame.traversal[0]


def test_the_command_line_overrides_a_2d_config_and_logs_what_it_ran(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth = diffusion("sheet.npz", [0.1, 0.2])
    values = {"task.dataset": "Allen_Cahn_2D", "task.function_set": ["add", "Diff", "Diff2", "lap"]}
    Path("job.json").write_text(json.dumps(keys.nest(SEARCH | values)))
    options = ["--seed", "3", "--generations", "2", "--set", "hall_of_fame=4", "--json"]
    assert (
        main(["fit", "sheet.npz", "--config", "job.json", "--checkpoint-dir", "ck", *options]) == 0
    )
    assert json.loads(capsys.readouterr().out)["coefficients"] == pytest.approx(truth, rel=1e-3)

    (folder,) = Path("log").glob("job_*")
    assert len(pd.read_csv(folder / "dso_sheet_3_hof.csv")) == 4
    again = kd.DeepSymbolicOptimizer_PDE(folder / "config.json")
    config = again.settings
    assert (config.seed, config.n_iterations, config.hall_of_fame) == (3, 2, 4)
    assert again.sources() == ["sheet.npz"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "DATA is required"), (["--config", "c.json", "--preset", "auto"], "not allowed with")],
)
def test_bad_command_lines(arguments, cause, capsys):
    assert main(["fit", *arguments]) == 2
    assert cause in capsys.readouterr().err
