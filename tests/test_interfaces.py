import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import coefficients, heat, published

import discover_tf as kd
from discover_tf.run import main
from discover_tf.task.pde import download

X, T = np.linspace(0, 1, 12), np.linspace(0, 1, 15)
U = np.sin(X[:, None] + T)
Config = kd.DiscoverConfig


def arrays(coords=None, fields=None, **options):
    return kd.PDEDataset.from_arrays(coords or {"x": X, "t": T}, fields or {"u": U}, **options)


def python(code, **options):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Config(batchsize=3), "did you mean 'batch_size'"),
        (lambda: Config(initializer="zero"), "did you mean 'zeros'"),
        (lambda: Config(epsilon=0), "epsilon must be above 0"),
        (lambda: Config(epsilon=float("nan")), "finite number"),
        (lambda: Config(batch_size=2.5), "whole number"),
        (lambda: Config(attention="yes"), "True or False"),
        (lambda: Config(repeat_tokens="add"), "must be a list"),
        (lambda: Config(min_length=20), "above max_length"),
        (lambda: Config(observe_parent=False, observe_sibling=False), "needs an input"),
        (lambda: Config.paper_preset("burger"), "did you mean 'burgers'"),
        (lambda: Config.chafee_preset(sead=1), "did you mean 'seed'"),
        (lambda: kd.load_dataset("chaffee-infante"), "did you mean 'chafee-infante'"),
        (lambda: kd.score(heat(), [["dif2_x", "u"]]), "did you mean 'diff2_x'"),
        (lambda: kd.score(heat(), ["add", "u", "u"]), "list of token names"),
        (lambda: kd.score(heat(), [["neg"] * 2000]), "limit is 1024"),
        (lambda: kd.Model(algorithm="discovr"), "did you mean 'discover'"),
        (lambda: kd.Model(device="cuda").fit(heat()), "GPU"),
        (lambda: kd.Model(config=Config(), epsilon=0.1), "inside the config"),
        (lambda: kd.Model(generations=0), "at least 1"),
        (lambda: kd.Model(library={"operators": ["mull"]}).fit(heat()), "did you mean 'mul'"),
        (lambda: kd.Model(library={"state_vars": ["U"]}).fit(heat()), "did you mean 'u'"),
        (lambda: kd.Model(repeat_tokens=["ad"]).fit(heat()), "did you mean 'add'"),
        (lambda: kd.Model().fit(U), "expected a data set"),
        (lambda: arrays(fields={"u": U.T}), "shape (15, 12) but coords ('x', 't') give (12, 15)"),
        (lambda: arrays(fields={"u": U + 1j}), "real numbers"),
        (lambda: arrays(fields={"h": U}), "did you mean 'h_t'"),
        (lambda: arrays(coords={"x": X**0, "t": T}), "strictly rise or fall"),
        (lambda: arrays(fields={"u": U, "x": U}), "two variables are named"),
        (lambda: arrays(periodic=["t"]), "periodic space axis 't'"),
        (lambda: kd.score(arrays({"x": X[:6], "t": T[:2]}, {"u": U[:6, :2]}), []), "at least 10"),
    ],
)
def test_bad_input_gets_one_line_that_helps(call, words):
    with pytest.raises(kd.DiscoverError) as caught:
        call()
    assert words in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_dataset_keeps_its_own_copy():
    values = U.copy()
    data = arrays(fields={"u": values})
    values[:] = 0
    assert data.fields["u"].any()
    assert not data.fields["u"].flags.writeable


def test_model_overrides():
    model = kd.Model(generations=7, config=Config(seed=1, n_iterations=3), seed=np.int64(2))
    assert (model.config.n_iterations, model.config.seed) == (7, 2)
    assert not hasattr(model, "result_")


def test_a_preset_adapts_to_other_names_and_axes():
    r, s, time = np.linspace(0, 3, 24), np.linspace(0, 3, 20), np.linspace(0, 1, 16)
    h = (
        np.sin(r[:, None, None] ** 2 / 3)
        + np.sin(s[:, None] + 2 * time)
        + np.cos(2 * s[:, None] + 4 * time)
    )
    data = kd.PDEDataset.from_arrays({"r": r, "s": s, "time": time}, {"h": h}, lhs="h_time")
    model = kd.Model(generations=3, config=Config.burgers_preset(), verbose=False).fit(data)
    assert coefficients(model.result_.equation) == pytest.approx({"h_s": 2}, rel=1e-3)


@pytest.mark.parametrize("name", kd.list_datasets())
def test_every_named_set_loads(name):
    data = published(name)
    assert (data.name, data.published_as) == (name, None if "demo" in name else name)


def test_fit_command_prints_json_and_no_tensorflow_noise():
    arguments = ["fit", "demo-burgers", "--json", "--seed", "1", "--set", "hall_of_fame=3"]
    arguments += ["--generations", "3"]
    done = subprocess.run(
        [sys.executable, "-m", "discover_tf", *arguments],
        env={name: value for name, value in os.environ.items() if not name.startswith("TF_")},
        capture_output=True,
        text=True,
    )
    answer = json.loads(done.stdout)
    assert answer["equation"] == "u_t = 0.1 u_xx - u u_x"
    assert {"rhs", "reward", "nmse"} < answer.keys()
    assert answer["equation"] in done.stderr
    devices, *progress = done.stderr.splitlines()
    assert devices == "controller on cpu, scorer on cpu"
    assert all(line.startswith("iteration ") for line in progress)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit burger", "did you mean 'burgers'"),
        ("fit demo-burgers --preset chafe", "did you mean 'chafee'"),
        ("fit demo-burgers --set baseline=ewma", "did you mean 'ewma_R'"),
        ("fit demo-burgers --set attention", "FIELD=VALUE"),
        ("fit", "required"),
    ],
)
def test_command_line_errors(arguments, words, capsys):
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line


def test_data_command_lists_sets_and_credits(capsys):
    assert main(["data"]) == 0
    listing = capsys.readouterr().out
    assert all(word in listing for word in (*kd.list_datasets(), "MIT"))


def test_a_wrong_wheel_is_refused_and_a_damaged_file_is_not_used(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DISCOVER_TF_DATA", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    (tmp_path / "PDE_divide.npy").write_text("damaged")
    assert not download.is_cached("PDE_divide.npy")
    assert main(["data", "fetch", "--wheel", str(tmp_path / "PDE_divide.npy")]) == 2
    assert "hash differs" in capsys.readouterr().err
    with pytest.raises(kd.DiscoverError, match="discover-tf data fetch"):
        kd.load_pde_divide()


SCORE = """
import sys, discover_tf as kd
assert kd.score(kd.load_dataset("demo-burgers"), [["diff_x", "n2", "u"]]).valid[0]
print("tensorflow" in sys.modules)
"""
SMALL_KERNEL = """
import numpy as np, discover_tf as kd
from discover_tf.execute.linear import row_products
row_products(np.ones((1, 3)), np.zeros((1, 2), np.int64))
print(kd.__file__, len(row_products.stats.cache_hits), sep="\\n")
"""


def test_scoring_needs_no_tensorflow():
    assert python(SCORE) == "False\n"


def test_kernels_are_cached_outside_the_install(tmp_path):
    site = tmp_path / "site"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(kd.__file__).parent, site / "discover_tf", ignore=ignored)
    before = sorted(site.rglob("*"))
    environment = os.environ | {
        "NUMBA_CACHE_DIR": str(tmp_path / "kernels"),
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    for hits in ("0", "1"):
        lines = python(SMALL_KERNEL, cwd=site, env=environment).splitlines()
        assert lines == [str(site / "discover_tf/__init__.py"), hits]
    assert sorted(site.rglob("*")) == before


def test_help_imports_nothing_heavy():
    assert python("import sys, discover_tf.run; print('numpy' in sys.modules)") == "False\n"


def test_a_file_is_fitted_saved_and_reported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    data = heat()
    np.savez("run.npz", **data.coords, **data.fields)
    command = ["fit", "run.npz", "--generations", "2", "--forbid", "u,u_x", "--save", "run.json"]
    assert main(command) == 0
    assert capsys.readouterr().out.startswith("u_t = 0.1 u_xx\n")
    assert main(command) == 2
    assert "add --force" in capsys.readouterr().err
    assert main(["report", "run.json", "--data", "run.npz", "--periodic", "--formats", "png"]) == 0
    assert {"report.html", "simulation.png"} < {path.name for path in Path("run_report").iterdir()}


def test_the_json_of_no_equation(tmp_path, capsys):
    np.savez(tmp_path / "still.npz", x=X, t=T, u=U**0)
    assert main(["fit", str(tmp_path / "still.npz"), "--json"]) == 0
    answer = json.loads(capsys.readouterr().out)
    assert (answer["equation"], answer["rhs"], answer["verdict"]) == (None, None, "none")
