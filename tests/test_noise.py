"""Noisy grids: the estimate, the smoothing, the noise model, and what a default fit reports."""

import numpy as np
import pytest
from conftest import coefficients, heat, make_task
from scipy.ndimage import gaussian_filter

import discover_tf as kd
from discover_tf.program import Program
from discover_tf.task.pde.noise import noise_share
from discover_tf.task.pde.noise.smoothing import Smoothing

BURGERS, CHAFEE = kd.load_dataset("demo-burgers"), kd.load_dataset("demo-chafee-infante")
BURGERS_TERMS = {"u_xx": 0.1, "u*u_x": -1.0}


def fit(data, **fields):
    return kd.Model(generations=1, verbose=False, **fields).fit(data).result_


def with_field(data, u):
    return kd.PDEDataset.from_arrays(data.coords, {"u": u})


def assert_finds(result, truth, tolerance=0.05):
    assert coefficients(result.equation) == pytest.approx(truth, rel=tolerance)
    assert result.verdict == "settled"


def test_add_noise():
    noisy = kd.add_noise(BURGERS, 0.2, seed=3)
    added = noisy.fields["u"] - BURGERS.fields["u"]
    assert added.std() / BURGERS.fields["u"].std() == pytest.approx(0.2, rel=0.02)
    assert np.array_equal(noisy.fields["u"], kd.add_noise(BURGERS, 0.2, seed=3).fields["u"])
    with pytest.raises(kd.DiscoverError, match="0 or more"):
        kd.add_noise(BURGERS, -1)


@pytest.mark.parametrize("level", [0, 0.001, 0.1, 1])
def test_the_noise_is_estimated_on_an_uneven_grid(level):
    data = kd.add_noise(heat(x=np.sort(np.random.default_rng(0).uniform(0, 6, 90))), level)
    share = noise_share(data.fields["u"], list(data.coords.values()))
    assert share == pytest.approx(level / np.hypot(1, level), rel=0.1, abs=1e-8)


def test_smoothing_keeps_the_signal_and_knows_what_noise_is_left():
    smoothing = Smoothing(kd.add_noise(heat(), 0.3), {"u": 0.3 / np.hypot(1, 0.3)})
    exact = heat(**smoothing.dataset.coords).fields["u"]
    error = np.std(smoothing.dataset.fields["u"] - exact)
    rng = np.random.default_rng(1)
    assert error < 0.1 * exact.std()
    assert error == pytest.approx(np.std([smoothing.draw(rng).fields["u"] for _ in range(9)]), 0.25)


def test_the_covariance_is_that_of_simulated_noise():
    space = make_task(kd.add_noise(CHAFEE, 0.1), kd.DiscoverConfig()).space
    terms = [Program.of(space.variables, names) for names in (["diff2_x", "u"], ["n3", "u"])]
    equation = kd.Equation("u_t", ((1.0, terms[0]), (2.0, terms[1])), space.variables)
    samples = np.einsum("dcr,c->dr", space.noise.columns(terms).linear, [-1, -2, 1])
    white = np.linalg.solve(np.linalg.cholesky(space.noise.covariances(equation)[0]), samples.T)
    assert np.sum(white**2) / len(white) == pytest.approx(1, rel=0.2)


def test_the_bias_of_a_square_is_removed():
    raw, corrected = [], []
    for seed in range(4):
        u = np.random.default_rng(seed).normal(size=(60, 60))
        data = kd.PDEDataset.from_arrays(dict.fromkeys("xt", np.arange(60.0)), {"u": u})
        space = make_task(data, kd.DiscoverConfig()).space
        square = [Program.of(space.variables, ["n2", "u"])]
        raw.append(space.vectors(square).mean())
        corrected.append(space.noise.columns(square).values[0].mean())
    assert abs(np.mean(corrected)) < 0.2 * np.mean(raw)


@pytest.mark.parametrize(
    ("data", "level", "truth"),
    [
        (heat(), 0.01, {"u_xx": 0.1}),
        (heat(periodic="x"), 0.1, {"u_xx": 0.1}),
        (heat(x=np.linspace(2.5, 0, 128) ** 2, t=np.linspace(0, 2, 90) ** 2), 0.1, {"u_xx": 0.1}),
        (BURGERS, 0.2, BURGERS_TERMS),
        (CHAFEE, 0.05, {"u_xx": 1, "u": -1, "u**3": 1}),
    ],
)
def test_a_default_fit_finds_the_equation(data, level, truth):
    result = fit(kd.add_noise(data, level))
    assert_finds(result, truth)
    assert result.noise["u"] == pytest.approx(level, rel=0.1)
    assert (result.coefficients().selected > 0.8).all()
    assert "Noise is estimated" in str(result)


def test_three_space_axes():
    x, t = np.linspace(0, np.pi, 16), np.linspace(0, 1, 14)
    X, Y, Z, T = np.meshgrid(x, x, x, t, indexing="ij", sparse=True)
    u = np.sin(X - T) * np.cos(Y) + np.cos(2 * (X - T) + Z + T / 2) + np.sin(Y + 2 * Z + T)
    data = kd.PDEDataset.from_arrays({"x": x, "y": x, "z": x, "t": t}, {"u": u})
    assert_finds(fit(kd.add_noise(data, 0.1)), {"u_x": -1, "u_z": 0.5})


def test_a_second_order_law_on_several_runs():
    def run(k, n, seed):
        x, t = np.linspace(0, 6, n), np.linspace(0, 3, 80)
        u = np.outer(np.sin(k * x), np.cos(2 * k * t))
        return kd.add_noise(
            kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, "u_tt"), 0.1, seed
        )

    assert_finds(fit([run(1, 64, 0), run(2, 90, 1)]), {"u_xx": 4})


@pytest.mark.parametrize("kind", ["scattered", "block"])
def test_holes(kind):
    u = kd.add_noise(BURGERS, 0.1).fields["u"].copy()
    if kind == "block":
        u[len(u) // 2 : len(u) // 2 + 20, 30:55] = np.nan
    else:
        u[np.random.default_rng(0).random(u.shape) < 0.3] = np.nan
    result = fit(with_field(BURGERS, u))
    assert_finds(result, BURGERS_TERMS)
    assert result.n_left_out == np.isnan(u).sum()


def test_units_do_not_matter():
    noisy = kd.add_noise(BURGERS, 0.2)
    coords = {"x": noisy.coords["x"] * 1e-3, "t": noisy.coords["t"] * 100}
    result = fit(kd.PDEDataset.from_arrays(coords, {"u": noisy.fields["u"] * 1e-6}))
    usual = coefficients(fit(noisy).equation)
    assert_finds(result, {"u_xx": usual["u_xx"] * 1e-8, "u*u_x": usual["u*u_x"] * 10}, 1e-4)


def test_intervals_cover_the_truth_and_are_not_padded():
    terms = {"required_terms": ["u_xx", "u*u_x"], "max_terms": 2}
    tables = [fit(kd.add_noise(BURGERS, 0.3, seed), **terms).coefficients() for seed in range(25)]
    misses = np.array([(t.coefficient - [0.1, -1]) / (t.high - t.coefficient) for t in tables])
    assert np.mean(np.abs(misses) < 1) >= 0.9
    assert np.std(misses) > 0.3


def test_equations_that_noise_leaves_alike_are_listed():
    x, t = np.linspace(0, 6, 64), np.linspace(0, 5, 50)
    one_mode = kd.PDEDataset.from_arrays(
        {"x": x, "t": t}, {"u": np.outer(np.sin(x), np.exp(-t / 4))}
    )
    result = fit(kd.add_noise(one_mode, 0.05))
    listed = [set(coefficients(each.equation)) for each in (result.best, *result.rivals)]
    assert result.verdict == "ambiguous"
    assert {"u"} in listed
    assert {"u_xx"} in listed


def test_the_noise_setting():
    noisy = kd.add_noise(heat(), 0.01)
    assert not fit(heat()).noise
    assert not fit(noisy, noise=0).noise
    assert fit(noisy, noise=0.02).noise == {"u": 0.02}
    assert fit(noisy, crop=[{"axis": "x", "stop": 100}]).n_points == 100 * 100
    with pytest.raises(kd.DiscoverError, match="noise needs weak_form"):
        fit(noisy, noise=0.02, weak_form=False)


def test_a_noisy_result_is_saved_whole_and_reported(tmp_path):
    result = fit(kd.add_noise(heat(), 0.1))
    result.save(tmp_path / "result.json")
    assert str(kd.Result.load(tmp_path / "result.json")) == str(result)
    page = kd.VizEngine(tmp_path, formats="png").render_all(result)
    assert "Noise is estimated" in page.read_text()


@pytest.mark.parametrize("kind", ["outliers", "proportional", "shared"])
def test_noise_that_is_not_white_and_gaussian(kind):
    u, rng = BURGERS.fields["u"], np.random.default_rng(0)
    white = rng.normal(size=u.shape)
    noise = {
        "outliers": 0.01 * white + (rng.random(u.shape) < 0.003),
        "proportional": 0.1 * white * u,
        "shared": 0.05 * gaussian_filter(white, 1),
    }[kind]
    assert_finds(fit(with_field(BURGERS, u + noise), open_form=False), BURGERS_TERMS)


def test_misjudged_noise_lets_no_equation_hide_in_noise_of_its_own():
    u = BURGERS.fields["u"]
    streaks = gaussian_filter(np.random.default_rng(0).normal(size=u.shape), (1.5, 0))
    best = fit(with_field(BURGERS, u + 0.04 * streaks), open_form=False).best
    assert coefficients(best.equation) == pytest.approx(BURGERS_TERMS, rel=0.1)


def test_constant_fields_and_runs_beside_noisy_ones():
    noisy = kd.add_noise(heat(), 0.1)
    u, (x, t) = noisy.fields["u"], noisy.coords.values()
    both = kd.PDEDataset.from_arrays(
        {"x": x, "t_s": t}, {"u": u, "c": 0 * u + 2}, ["u_t_s", "c_t_s"]
    )
    result = fit(both, library={"state_vars": ["u"]})
    assert_finds(result, {"u_xx": 0.1})
    assert result.others[0].stop_reason == "constant_field"
    assert_finds(fit([noisy, with_field(noisy, 0 * u)]), {"u_xx": 0.1})


def test_a_choice_by_reward_says_that_the_data_was_smoothed():
    result = fit(kd.add_noise(heat(), 0.1), selection="reward")
    assert result.noise["u"] == pytest.approx(0.1, rel=0.1)
    assert "no further allowance" in str(result)
