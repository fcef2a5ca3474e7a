"""What "settled" means: data that could mislead gives the true law, or a stated doubt."""

import numpy as np
import pytest
from conftest import coefficients, heat
from scipy.integrate import solve_ivp
from scipy.ndimage import gaussian_filter1d
from scipy.special import erf

import discover_tf as kd
from discover_tf.aggregate.origins import far_origins
from discover_tf.answer.doubts import a_series, an_unknown_scale, drifting
from discover_tf.answer.finalist import Finalist
from discover_tf.answer.regression import RandomEffects, Residual
from discover_tf.answer.rows import Rows
from discover_tf.core_pde import make_problems
from discover_tf.equation.term_text import read_term
from discover_tf.program import Program
from discover_tf.task.pde.noise.model import Columns
from discover_tf.task.pde.spaces import Observed

X, K = np.linspace(0, 2 * np.pi, 96, endpoint=False), np.arange(49)
H = X[1]
START = np.cos(X) + 0.6 * np.sin(2 * X + 1) + 0.3 * np.cos(3 * X + 2) + 0.1 * np.sin(5 * X)
BURGERS = {"u_xx": 0.12, "u*u_x": -1}


def fit(u, x, t, noise=0.0, lhs="u_t", **fields):
    data = kd.add_noise(kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, lhs), noise, 1)
    return kd.Model(generations=1, verbose=False, open_form=False, **fields).fit(data).result_


def space_of(u, x, t):
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u})
    return next(make_problems(data, kd.Model().config)).space


def d(u, order):
    return np.fft.irfft((1j * K) ** order * (K[-1] > K) * np.fft.rfft(u))


def solved(rate, start=START, end=2.0):
    t = np.linspace(0, end, 80)
    return (
        solve_ivp(lambda _, u: rate(u), (0, end), start, "DOP853", t, rtol=1e-10, atol=1e-12).y,
        X,
        t,
    )


def stepped(step, start, substeps=1):
    t, slices = np.linspace(0, 2, 80), [start]
    for _ in range(substeps * (len(t) - 1)):
        slices.append(step(slices[-1], t[1] / substeps))
    return np.transpose(slices[::substeps]), X, t


def upwind(diffusivity, speed):
    def step(u, dt):
        behind, ahead = np.roll(u, 1), np.roll(u, -1)
        return u + dt * (diffusivity * (behind - 2 * u + ahead) / H - speed(u) * (u - behind)) / H

    return step


def burgers(u):
    return 0.12 * d(u, 2) - u * d(u, 1)


def assert_covers(result, truth, widths=1.0):
    assert coefficients(result.equation).keys() == truth.keys()
    true = np.array([truth[name] for name in coefficients(result.equation)])
    table = result.coefficients()
    assert (abs(table.coefficient - true) <= widths * (table.high - table.coefficient)).all()


def term_sets(entries):
    return [set(coefficients(each.equation)) for each in entries]


@pytest.mark.parametrize("noise", [0, 0.002, 0.1, 1])
def test_a_travelling_front_names_the_law_behind_it(noise):
    x, t = np.linspace(-8, 8, 128), np.linspace(0, 4, 70)
    result = fit(0.8 - 0.8 * np.tanh(x[:, None] + 1.5 - 0.8 * t), x, t, noise)
    assert result.verdict == "ambiguous"
    assert "Add a run" in str(result)
    assert noise > 0.01 or {"u_xx", "u*u_x"} in term_sets(result.rivals)


def test_a_second_run_settles_what_one_front_cannot():
    x, t = np.linspace(-8, 8, 128), np.linspace(0, 4, 70)
    runs = [
        kd.PDEDataset.from_arrays(
            {"x": x, "t": t}, {"u": c - a * np.tanh(a * (x[:, None] + 1 - c * t))}
        )
        for a, c in ((0.8, 0.8), (1.1, 0.3), (0.6, -0.4))
    ]
    result = kd.Model(generations=1, verbose=False, open_form=False).fit(runs).result_
    assert result.verdict == "settled"
    assert coefficients(result.equation) == pytest.approx({"u_xx": 0.5, "u*u_x": -1}, rel=1e-3)


def test_a_kink_of_second_order_in_time_is_ambiguous():
    x, t = np.linspace(-8, 8, 128), np.linspace(0, 4, 70)
    result = fit(np.tanh(x[:, None] + 1 - 0.6 * t), x, t, lhs="u_tt")
    assert result.verdict == "ambiguous"


def test_a_rich_profile_that_travels_is_settled():
    result = fit(*solved(lambda u: -0.7 * d(u, 1)), noise=0.02)
    assert result.verdict == "settled"
    assert_covers(result, {"u_x": -0.7}, 1.5)


def test_backward_euler_gives_the_law_and_not_its_modified_equation():
    result = fit(
        *stepped(lambda u, dt: np.fft.irfft(np.fft.rfft(u) / (1 + 0.15 * dt * K**2)), START)
    )
    assert result.verdict == "settled"
    assert_covers(result, {"u_xx": 0.15})
    assert "first-order solver" in str(result)


def test_upwind_diffusion_that_varies_is_taken_out():
    result = fit(*stepped(upwind(0.12, np.abs), 1.6 + 0.6 * START, 20))
    assert_covers(result, BURGERS)
    assert coefficients(result.equation) == pytest.approx(BURGERS, rel=0.05)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_interval_covers_diffusion_that_may_be_numerical(noise):
    result = fit(*stepped(upwind(0.08, np.ones_like), START, 20), noise)
    assert_covers(result, {"u_xx": 0.08, "u_x": -1})


def test_diffusion_that_may_all_be_numerical_is_not_settled():
    result = fit(*stepped(upwind(0, np.ones_like), START, 5), 0.05)
    assert result.verdict == "ambiguous"
    assert {"u_x"} in term_sets([result.best, *result.rivals])


@pytest.mark.parametrize("flux", [lambda u: u, lambda u: u**2 / 2])
def test_the_diffusion_of_lax_friedrichs_is_not_settled(flux):
    def step(u, dt):
        behind, ahead = np.roll(u, 1), np.roll(u, -1)
        return (behind + ahead) / 2 - dt * (flux(1.2 * ahead) - flux(1.2 * behind)) / (2 * H)

    result = fit(*stepped(step, 0.7 * START))
    assert result.verdict != "settled"
    assert "may all be a solver's" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_one_noisy_mode_is_ambiguous(seed):
    x, t = np.linspace(0, np.pi, 100), np.linspace(0, 3, 70)
    noise = 0.02 * np.random.default_rng(seed).normal(size=(100, 70))
    result = fit(np.outer(np.sin(2 * x), np.exp(-0.4 * t)) + noise, x, t)
    assert result.verdict == "ambiguous"
    assert {"u_xx"} in term_sets([result.best, *result.rivals])


def test_blur_settles_no_false_term():
    u, x, t = solved(burgers)
    result = fit(gaussian_filter1d(u, 2, axis=0, mode="wrap"), x, t, 0.005)
    assert set(BURGERS) in term_sets([result.best, *result.rivals])
    assert result.verdict == "ambiguous" or coefficients(result.equation).keys() == BURGERS.keys()


def test_a_shock_keeps_its_speed():
    x, t = np.linspace(-2, 4, 200), np.linspace(0, 2, 90)
    # A ramp that ends in a jump, which moves so as to keep the area.
    ramp = x[:, None] / (1 + t)
    result = fit(np.where((ramp > 0) & (x[:, None] < 2 * np.sqrt(1 + t)), ramp, 0), x, t)
    assert coefficients(result.equation) == pytest.approx({"u*u_x": -1}, rel=0.02)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_far_zero_point_is_substituted(noise):
    u, x, t = solved(lambda u: 0.05 * d(u, 2) + u - u**3, 0.5 * START)
    result = fit(u + 300, x, t, noise)
    truth = {"u_xx": 0.05, "1": 300**3 - 300, "u": 1 - 3 * 300**2, "u**2": 900, "u**3": -1}
    assert coefficients(result.equation) == pytest.approx(truth, rel=0.03)
    assert result.verdict == "settled"
    assert "(u - 300" in result.equation.short_form()


def test_a_far_origin_is_substituted():
    u, x, t = solved(lambda u: 0.1 * d(u, 2))
    moved = np.fft.irfft(np.fft.rfft(u, axis=0) * np.exp(-0.25j * np.outer(K, t**2)), axis=0)
    result = fit(moved, x, t + 2000)
    assert coefficients(result.equation) == pytest.approx(
        {"u_xx": 0.1, "t*u_x": -0.5, "u_x": 1000}, rel=1e-3
    )


def test_an_imitation_is_not_settled():
    result = fit(*solved(lambda u: 0.1 * d(u, 2) - erf(3 * u), end=1.0), noise=0.05)
    assert result.verdict != "settled"


def test_a_series_that_fits_within_the_noise_is_not_settled():
    data = solved(lambda u: 0.1 * d(u, 2) - 0.5 * np.sin(1.3 * u), end=1.0)
    result = fit(*data, noise=0.02, required_terms=["u_xx", "u", "u^3", "u^5", "u^7"], max_terms=5)
    assert result.verdict == "approximate"
    assert "a series for some f(u)" in str(result)


def test_a_series_is_as_doubtful_about_a_far_zero_point():
    u, x, t = solved(lambda u: 0.1 * d(u, 2) - 0.5 * np.sin(1.3 * u), end=1.0)
    space = space_of(u + 30 + 0.01 * np.random.default_rng(0).normal(size=u.shape), x, t)
    texts = "u_xx", "1", "u", "u^2", "u^3", "u^4", "u^5"
    terms = [read_term(text, space.variables) for text in texts]
    assert a_series(Finalist(Rows(space).about(far_origins(space)), "u_t", terms, dearest=0))


def test_something_left_is_named():
    data = solved(lambda u: burgers(u) + 0.01 * np.sin(2 * X))
    result = fit(*data, noise=0.002, required_terms=["u_xx", "u*u_x"], max_terms=2)
    assert result.verdict == "approximate"
    assert "a term f(x) explains" in str(result)


def test_a_coefficient_that_follows_the_mean_of_the_field_is_not_settled():
    # The mean falls steadily, so the speed is t times a number, on this run alone.
    result = fit(*solved(lambda u: 0.1 * d(u, 2) + u.mean() * d(u, 1) - 0.4))
    assert "t*u_x" in coefficients(result.equation)
    assert result.verdict == "approximate"
    assert "follows the mean of u" in str(result)


def test_a_weak_term_that_a_solver_could_have_added_is_a_rival():
    result = fit(*solved(lambda u: 0.1 * d(u, 2) - d(u, 1) - 0.001 * d(u, 3)), noise=0.002)
    assert coefficients(result.equation).keys() == {"u_xx", "u_x"}
    assert {"u_xxx", "u_xx", "u_x"} in term_sets(result.rivals)


@pytest.mark.parametrize(("scale", "is_doubted"), [(1.0, False), (1.4, True)])
def test_the_scale_inside_a_function_must_be_borne_out(scale, is_doubted):
    u, x, t = solved(lambda u: 0.1 * d(u, 2) - np.sin(scale * u), end=1.0)
    rows = Rows(space_of(u, x, t))
    terms = [read_term(text, rows.space.variables) for text in ("u_xx", "sin(u)")]
    assert bool(an_unknown_scale(Finalist(rows, "u_t", terms))) == is_doubted


def test_the_score_test_gains_what_a_longer_fit_does():
    rows = Rows(space_of(*solved(burgers)))
    first, *further = (
        read_term(text, rows.space.variables) for text in ("u*u_x", "u", "u^3", "u_xxx", "x")
    )
    best = Finalist(rows, "u_t", [first], dearest=0)
    longer = [Finalist(rows, "u_t", [first, *pair], 0) for pair in (further[:2], further[2:])]
    expected = [best.residual - each.residual for each in longer]
    assert best.gains(further, rows, 2) == pytest.approx(expected)


def test_an_ill_posed_equation_is_not_settled():
    u, x, t = solved(lambda u: 0.1 * d(u, 2))
    result = fit(u[:, ::-1], x, t)
    assert coefficients(result.equation) == pytest.approx({"u_xx": -0.1}, rel=1e-3)
    assert result.verdict == "approximate"
    assert "ill-posed" in str(result)


def test_forecasts_that_drift_are_reported():
    data = heat()
    bend = Program.of(data.variables, ["diff2_x", "u"])
    right, wrong = (kd.Equation("u_t", ((c, bend),), data.variables) for c in (0.1, 0.2))
    assert not drifting(right, [Observed(data, None)])
    assert "miss" in drifting(wrong, [Observed(data, None)])


def test_noise_that_grows_with_a_narrow_pulse():
    x, t = np.linspace(0, 3, 150), np.linspace(0, 1, 100)
    u = np.exp(-((x[:, None] - 0.5 - 0.9 * t) ** 2) / (0.12 * (t + 0.2))) / np.sqrt(t + 0.2)
    result = fit(u * (1 + 0.1 * np.random.default_rng(0).normal(size=u.shape)), x, t)
    assert_covers(result, {"u_xx": 0.03, "u_x": -0.9}, 1.5)
    assert "grow with the signal" in str(result)


@pytest.mark.parametrize("seed", range(3))
def test_noise_as_large_as_the_signal(seed):
    data = kd.add_noise(heat(), 1.0, seed)
    result = kd.Model(generations=1, verbose=False).fit(data).result_
    assert_covers(result, {"u_xx": 0.1}, 1.5)


def test_random_effects_against_the_marginal_normal_model():
    rng = np.random.default_rng(0)
    terms, effects, variance = rng.normal(size=(2, 40)), rng.normal(size=(3, 40)), 0.3
    y = [1.0, -2.0] @ terms + [0.5, 1, -1] @ effects + variance**0.5 * rng.normal(size=40)
    plain = np.linalg.lstsq(terms.T, y)[0]
    columns = Columns(np.vstack([terms, y]), *np.zeros((2, 0, 3, 40)))
    model = RandomEffects(Residual(columns, plain, 0.0), effects)
    fits = model.fit(np.array([variance]), np.ones((1, 3)))

    precision = np.linalg.inv(variance * np.eye(40) + effects.T @ effects)
    covariance = np.linalg.inv(terms @ precision @ terms.T)
    assert plain + fits.shifts[0] == pytest.approx(covariance @ terms @ precision @ y)
    assert fits.covariances[0] + variance * np.linalg.inv(terms @ terms.T) == pytest.approx(
        covariance
    )
