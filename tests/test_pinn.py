"""The PINN mode as users meet it."""

import dataclasses
import threading
from contextlib import nullcontext
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import coefficients, heat

import discover_tf as kd
from discover_tf import ScatteredDataset
from discover_tf.checkpoint import Checkpoints
from discover_tf.core_pde import Surroundings, discover
from discover_tf.pinn.problem import point_problems
from discover_tf.pinn.training import Training
from discover_tf.program import Program

TINY = {
    "number_layer": 2,
    "n_hidden": 12,
    "lr": 0.01,
    "pretrain_epoch": 60,
    "pinn_epoch": 30,
    "n_collocation": 600,
}
LIBRARY = {"operators": ["add", "mul", "diff_x", "diff2_x"]}


def scattered(x_unit=1.0, t_unit=1.0, u_unit=1.0):
    """u_t = 0.3 u_xx - u_x, with 1% noise"""
    rng = np.random.default_rng(0)
    x, t = rng.uniform(0, 6, 600), rng.uniform(0, 2, 600)
    u = sum(np.exp(-0.3 * k**2 * t) * np.sin(k * (x - t)) for k in (1, 2))
    u += 0.01 * u.std() * rng.normal(size=600)
    return ScatteredDataset.from_arrays({"x": x * x_unit, "t": t * t_unit}, {"u": u * u_unit})


def config(pinn=None, **fields):
    fields = {"n_iterations": 6, "batch_size": 50, "library": LIBRARY} | fields
    return kd.DiscoverConfig(pinn=TINY | (pinn or {}), **fields)


def fit(settings, data=None, **options):
    return kd.Model(config=settings, verbose=False, **options).fit(data or scattered()).result_


@cache
def recovered(*units):
    pinn = {"pretrain_epoch": 3000, "pinn_epoch": 300, "n_cycles": 1}
    return fit(config(pinn), scattered(*units))


@cache
def uninterrupted():
    return fit(config())


def test_an_equation_is_recovered_and_not_called_settled():
    result = recovered()
    assert coefficients(result.equation) == pytest.approx({"u_xx": 0.3, "u_x": -1}, rel=0.03)
    assert result.verdict == "unchecked"
    assert dict(result.stability_votes)[result.best] > 50
    assert "600 of 600 points" in str(result) and "300 epochs under u_t" in str(result)


def test_trajectories_give_the_answer_a_verdict():
    pinn = {"pretrain_epoch": 3000, "pinn_epoch": 300, "n_cycles": 1}
    result = fit(config(pinn, trajectories=None))
    assert coefficients(result.equation) == pytest.approx({"u_xx": 0.3, "u_x": -1}, rel=0.01)
    assert result.verdict == "settled" and len(result.uncertainties) == 2


def test_units_do_not_matter():
    x, t = 2.0**-30, 2.0**40  # exact factors, so that training takes the very same path
    usual, scaled = (coefficients(recovered(*u).equation) for u in ((), (x, t, 2.0**-140)))
    expected = {"u_xx": usual["u_xx"] * x**2 / t, "u_x": usual["u_x"] * x / t}
    assert scaled == pytest.approx(expected, rel=1e-6, abs=0)


def test_a_result_is_saved_loaded_and_drawn(tmp_path):
    result = recovered()
    result.save(tmp_path / "result.json")
    loaded = kd.Result.load(tmp_path / "result.json")
    assert (str(loaded), loaded.config) == (str(result), result.config)
    assert np.std(loaded.preview.observed - loaded.preview.predicted) < 0.05
    page = kd.VizEngine(tmp_path, formats="png").render_all(result)
    assert "give no start or edges" in page.read_text("utf-8")


def test_simulating_takes_a_grid():
    x, t = np.linspace(0, 6, 60), np.linspace(0, 2, 30)
    u = np.exp(-0.3 * t) * np.sin(x[:, None] - t)
    assert recovered().simulate(kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u})).error < 0.03
    with pytest.raises(kd.DiscoverError, match="pass a grid"):
        recovered().simulate()


@pytest.mark.parametrize("moment", ["network fit", "retraining 2 of 2", 2, 3])
def test_a_resumed_run_is_identical(moment, tmp_path):
    stop = threading.Event()

    def watch(search):
        if moment == (search.activity[0] if search.activity else len(search.history)):
            stop.set()

    folder = Checkpoints(tmp_path, None, None)
    around = Surroundings(lambda _: nullcontext(watch), checkpoints=folder, stop=stop)
    stopped = discover(scattered(), config(), around)
    assert stopped.stop_reason == "interrupted" and stopped.equation
    resumed, whole = fit(config(), checkpoint_dir=tmp_path), uninterrupted()
    assert resumed.history.equals(whole.history)
    assert (resumed.best, resumed.notes) == (whole.best, whole.notes)


def test_more_generations_lengthen_the_last_search(tmp_path):
    fit(config(), checkpoint_dir=tmp_path)
    longer = fit(config(n_iterations=9), checkpoint_dir=tmp_path)
    assert len(longer.history) == 9 and longer.history[:6].equals(uninterrupted().history)
    with pytest.raises(kd.DiscoverError, match="change to pinn"):
        fit(config({"lr": 0.5}), checkpoint_dir=tmp_path)


def test_progress_follows_the_schedule(capsys):
    kd.Model(config=config({"n_cycles": 1, "cycle_n_iterations": 1})).fit(scattered())
    before, after = capsys.readouterr().err.split("retraining 1 of 1: epoch")
    assert "network fit: epoch" in before and "iteration 1: reward" in before
    assert after.splitlines()[1].startswith("iteration 5: reward")


def test_max_seconds_ends_a_long_training():
    result = fit(config({"pretrain_epoch": 10**7, "pretrain_val_ratio": 0}, max_seconds=0.01))
    assert (result.stop_reason, len(result.history)) == ("max_seconds", 1)


@pytest.mark.parametrize(
    "fields",
    [{"weak_form": False}, {"aggregator": False}, {"library": LIBRARY | {"constants": True}}],
)
def test_other_ways_of_scoring(fields):
    result = fit(config({"n_cycles": 1, "coef_pde": 0}, **fields), heat())
    assert result.verdict == "unchecked" and sum(n for _, n in result.stability_votes) == 100


def test_scattered_points_select_the_mode():
    problem = next(point_problems(scattered(), kd.DiscoverConfig()))
    assert problem.config.pinn.n_collocation < kd.PINNConfig().n_collocation
    assert next(point_problems(scattered(), problem.config)).config == problem.config
    data = scattered()
    flat = ScatteredDataset.from_arrays(data.coords, {"u": np.ones(600)})
    assert kd.Model(verbose=False).fit(flat).result_.stop_reason == "constant_field"


def train(term="diff2_x u", **fields):
    """The state after a first fit, or with `term` after a retraining."""
    problem = next(point_problems(scattered(), config(fields)))
    variables = problem.space.variables
    equation = term and kd.Equation("u_t", ((9, Program.of(variables, term.split())),), variables)
    phase = Training(problem, equation, 1)
    while not phase.state.is_done:
        phase.advance()
    return phase.state


# For each field: KD's default, another value, and the training in which that shows.
STALLS = {"term": None, "lr": 1.0, "early_stop_patience": 2, "early_stop_warmup": 0}
FIELDS = {
    "number_layer": (8, 1, {"term": None}),
    "n_hidden": (20, 3, {"term": None}),
    "activation": ("tanh", "relu", {"term": None}),
    "lr": (0.001, 0.02, {}),
    "pretrain_epoch": (200_000, 5, {"term": None}),
    "pretrain_val_ratio": (0.2, 0, {"term": None}),
    "pinn_epoch": (1000, 0, {}),
    "coef_pde": (1.0, 0.1, {}),
    "early_stop_patience": (500, 20, STALLS),
    "early_stop_warmup": (None, 40, STALLS),
    "grad_clip_norm": (1.0, None, {}),
    "max_nan_recoveries": (3, 1, {"term": "log u"}),
    "obs_ratio": (1.0, 0.5, {"term": None}),
    "added_noise": (0.0, 0.1, {"term": None}),
    "n_collocation": (50_000, 570, {}),
    "collocation_cut_ratio": (0.05, 0.052, {}),
    "local_sample": (False, True, {"local_multiplier": 1}),
    "local_multiplier": (20, 2, {"local_sample": True, "local_multiplier": 1}),
    "colloc_chunk_size": (None, 7, {}),
}


def test_the_defaults_are_those_of_kd():
    defaults = {name: row[0] for name, row in FIELDS.items()}
    assert dataclasses.asdict(kd.PINNConfig()) == defaults | {
        "n_cycles": 2,
        "cycle_n_iterations": None,
    }
    assert kd.PINNConfig().search_lengths(11) == [5, 3, 3]


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_changes_the_training(name):
    _, other, context = FIELDS[name]
    usual, changed = train(**context), train(**context | {name: other})
    assert usual.epoch != changed.epoch or not np.array_equal(usual.weights, changed.weights)


def test_a_loss_that_is_not_finite_leaves_the_weights_alone():
    np.testing.assert_array_equal(train("log u").best_weights, train(pinn_epoch=0).weights)


def test_rows_that_form_no_grid_load_as_scattered(tmp_path):
    data = scattered()
    frame = pd.DataFrame({"T (s)": data.coords["t"], "X": data.coords["x"], "y": 0, **data.fields})
    frame.loc[0, "u"] = np.nan
    frame.to_csv(tmp_path / "probes.csv", index=False)
    loaded = kd.load(tmp_path / "probes.csv")
    assert repr(loaded) == "ScatteredDataset('probes', u_t, fields ['u'], 599 points in x, t)"
    assert loaded.units == {"t": "s"}
    for name, values in {**loaded.coords, **loaded.fields}.items():
        np.testing.assert_allclose(values, {**data.coords, **data.fields}[name][1:], 1e-11)


X, T = np.random.default_rng(0).random((2, 30))


def points(x=X, t=T, u=X * T, **options):
    return ScatteredDataset.from_arrays({"x": x, "t": t}, {"u": u}, **options)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda: points(x=X[1:]), "one entry per point"),
        (lambda: points(u=np.outer(X, T)), "must be a vector"),
        (lambda: points(x=np.append(X[1:], np.nan)), "has NaN"),
        (lambda: points(t=2 * X + 1), "lie on a line"),
        (lambda: points(lhs="v_t"), "left side"),
        (lambda: points(periodic="x"), "periodic"),
        (lambda: fit(config(), points(u=X * np.nan)), "at least 10"),
        (lambda: fit(config(), [points(), points()]), "one grid or one set"),
        (lambda: fit(config(), kd.TabularDataset(X[:, None], T)), "one grid or one set"),
        (lambda: fit(config(stencils="kd")), "stencils has no meaning"),
        (lambda: fit(config(guards="protected")), "cannot enforce"),
        (lambda: fit(config(n_iterations=2)), "raise generations"),
        (lambda: fit(config({"n_collocation": 5})), "raise pinn.n_collocation"),
        (lambda: kd.score(points(), [["u"]]), "use Model.fit"),
        (lambda: kd.score(heat(), [["u"]], config()), "use Model.fit"),
        (lambda: kd.PINNConfig(pretrain_val_ratio=1), "below 1"),
        (lambda: kd.PINNConfig(local_sample=True, local_multiplier=0), "local_multiplier"),
    ],
)
def test_bad_input_is_refused(action, message):
    with pytest.raises(kd.DiscoverError, match=message):
        action()
