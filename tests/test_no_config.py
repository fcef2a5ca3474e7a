"""What users bring, fitted with nothing tuned."""

import numpy as np
import pytest
from conftest import coefficients, heat, published

import discover_tf as kd

X = np.linspace(0, 2 * np.pi, 128, endpoint=False)
BURGERS = {"u_xx": 0.1, "u*u_x": -1}
CHAFEE = {"u_xx": 1, "u": -1, "u**3": 1}


def fit(data, **options):
    return kd.Model(verbose=False, **options).fit(data).result_


def brief(data, **options):
    """For what does not depend on the length of the search."""
    return fit(data, generations=3, **options)


def grid(u, lhs="u_t", **coords):
    return kd.PDEDataset.from_arrays(coords, {"u": u}, lhs)


def assert_finds(result, terms, rel=0.01, verdict="settled"):
    assert coefficients(result.equation) == pytest.approx(terms, rel=rel, abs=0)
    assert result.verdict == verdict


def modes(t, growth, ks=(1, 2, 3), x=X):
    """The exact solution of a linear equation whose mode k grows at the rate growth(ik)."""
    return sum(np.exp(growth(1j * k) * t + 1j * k * x[:, None]).imag for k in ks)


def heat_2d(n, t, diffusivity):
    x = np.linspace(0, 1, n)
    u = sum(
        np.outer(np.sin(a * np.pi * x), np.sin(b * np.pi * x))[..., None]
        * np.exp(-diffusivity * np.pi**2 * (a**2 + b**2) * t)
        for a, b in ((1, 1), (1, 2), (3, 1))
    )
    return grid(u, x=x, y=x, t=t)


@pytest.mark.parametrize(
    ("name", "terms"),
    [
        ("chafee-infante", CHAFEE),
        ("burgers", BURGERS),
        ("kdv", {"u_xxx": -0.0025, "u*u_x": -1}),
        ("pde-divide", {"u_xx": 0.25, "u_x/x": -1}),
        ("pde-compound", {"u*u_xx": 1, "u_x**2": 1}),
    ],
)
def test_the_papers_sets_uncropped(name, terms):
    result = fit(published(name))
    assert_finds(result, terms, rel=1e-3)
    assert result.stop_reason == "patience"
    assert result.best in result.pareto_front()


def test_a_bare_config():
    result = fit(published("pde-divide"), config=kd.DiscoverConfig(seed=1), generations=30)
    assert_finds(result, {"u_xx": 0.25, "u_x/x": -1}, rel=1e-3)
    assert (result.config.aggregator, result.config.batch_size) == (True, 16)
    assert "diff4_x" in result.config.library.operators


def test_units():
    burgers, chafee = published("burgers"), published("chafee-infante")
    x, t = burgers.coords.values()
    result = brief(grid(burgers.fields["u"] * 1e-6, x=x * 1e-3, t=t * 100))
    assert_finds(result, {"u_xx": 1e-9, "u*u_x": -10})
    assert_finds(brief(grid(chafee.fields["u"] * 1000, **chafee.coords)), CHAFEE | {"u**3": 1e-6})


def test_a_tiny_coefficient():
    result = brief(heat_2d(21, np.arange(180) * 10.0, 4.1e-5))
    assert_finds(result, {"u_xx": 4.1e-5, "u_yy": 4.1e-5}, verdict="ambiguous")
    # For these three modes a^2 + b^2 = 1 + a^2 b^2, so the rival is as exact as the answer.
    assert coefficients(result.rivals[0].equation).keys() == {"u", "u_xxyy"}


@pytest.mark.parametrize("damping", [0, 0.3])
def test_second_order_in_time(damping):
    t = np.linspace(0, 5, 200)
    u = np.exp(-damping * t / 2) * sum(
        size * np.outer(np.sin(k * X), np.cos(np.sqrt(4 * k**2 - damping**2 / 4) * t))
        for size, k in ((1, 1), (0.5, 3))
    )
    assert_finds(
        fit(grid(u, "u_tt", x=X, t=t)), {"u_xx": 4} | ({"u_t": -damping} if damping else {})
    )


def test_coordinates_in_terms():
    x, t = np.linspace(-3, 3, 48), np.linspace(0, 3, 60)
    u = np.exp(-2 * ((x[:, None, None] - np.cos(t)) ** 2 + (x[:, None] - np.sin(t)) ** 2))
    assert_finds(brief(grid(u, x=x, y=x, t=t)), {"u_x*y": 1, "u_y*x": -1})


def test_a_source_and_a_constant():
    t = np.linspace(0, 5, 100)
    u = modes(t, lambda d: 0.1 * d**2, (1, 2, 3, 5)) + 4 * np.sin(X)[:, None] + 0.3 * t
    assert_finds(brief(grid(u, x=X, t=t)), {"u_xx": 0.1, "sin(x)": 0.4, "1": 0.3})


def test_several_runs():
    runs = []
    for k, n_x, n_t in ((1, 64, 50), (2, 96, 80)):
        x, t = np.linspace(0, 2 * np.pi, n_x, endpoint=False), np.linspace(0, 5, n_t)
        runs.append(grid(modes(t, lambda d: 0.1 * d**2, [k], x), x=x, t=t))
    assert_finds(brief(runs), {"u_xx": 0.1})
    alone = brief(runs[1])
    assert_finds(alone, {"u": -0.4}, verdict="ambiguous")
    assert "cannot tell it from u_t = 0.1 u_xx" in str(alone)


def test_several_fields():
    t = np.linspace(0, 3, 120)
    wave = sum(np.exp(-0.5j * k**2 * t + 1j * k * X[:, None]) / k for k in (1, 2, 3, -4))
    fields = {"u": wave.real, "v": wave.imag}
    both = brief(kd.PDEDataset.from_arrays({"x": X, "t": t}, fields, ["u_t", "v_t"]))
    assert list(map(str, both.equations.values())) == ["u_t = -0.5 v_xx", "v_t = 0.5 u_xx"]


def test_known_terms():
    data = published("chafee-infante")
    assert_finds(brief(data, required_terms=["u_xx"], forbidden_terms=["u_x"]), CHAFEE)
    given = fit(data, required_terms=["u_xx", "u", "u^3"], max_terms=3)
    assert_finds(given, CHAFEE)
    assert given.history.empty
    assert "u_x" in coefficients(fit(heat(), required_terms=["u_x"], generations=2).best.equation)
    assert "u_xx" not in coefficients(
        fit(heat(), forbidden_terms=["u_xx"], generations=2).best.equation
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"required_terms": ["u_xy"]}, "unknown symbol 'u_xy'"),
        ({"required_terms": ["u +"]}, "cannot read"),
        ({"required_terms": ["u + u_x"]}, "is a sum"),
        ({"required_terms": ["u_t"]}, "holds the left side"),
        ({"required_terms": ["exit(u)"]}, "unknown function"),
        (
            {"required_terms": ["u u_x"], "forbidden_terms": ["u_x*u"]},
            "both required and forbidden",
        ),
        ({"required_terms": ["u"], "selection": "reward"}, "selection='front'"),
        ({"selection": "front", "weak_form": False}, "with weak_form=False"),
        ({"selection": "front", "magnitude_filter": True}, "with magnitude_filter"),
    ],
)
def test_term_rules_are_checked(options, words):
    with pytest.raises(kd.DiscoverError, match=words):
        fit(heat(), **options)


def test_uneven_descending_and_rounded_grids():
    uneven_t = np.sort(np.random.default_rng(0).uniform(0, 5, 100))
    exact = heat()
    rounded = grid(exact.fields["u"], **{k: v.round(4) for k, v in exact.coords.items()})
    for data in (heat(X**1.4 / 2, uneven_t), heat(X[::-1]), rounded):
        assert_finds(brief(data), {"u_xx": 0.1})


@pytest.mark.parametrize("block", [False, True])
def test_holes(block):
    data = published("burgers")
    u = data.fields["u"].copy()
    u[np.s_[100:140, 50:90] if block else np.random.default_rng(0).random(u.shape) < 0.05] = np.nan
    result = brief(grid(u, **data.coords))
    assert_finds(result, BURGERS)
    assert np.isnan(u).sum() < result.n_left_out == u.size - result.n_points
    assert f"{result.n_left_out} of {u.size} points" in str(result)


def test_holes_in_a_fit_on_grid_points():
    u = heat().fields["u"].copy()
    u[40, 50] = np.nan
    config = kd.DiscoverConfig(weak_form=False)
    frame = kd.score(grid(u, **heat().coords), [["diff2_x", "u"], ["add", "u", "u"]], config)
    assert frame.coefficients[0] == pytest.approx([0.1], rel=1e-6)
    assert frame.valid.all()


@pytest.mark.parametrize(
    "u", [np.random.default_rng(0).normal(size=(128, 100)), np.full((128, 100), 2.7)]
)
def test_no_law(u):
    result = fit(grid(u, **heat().coords), generations=5)
    assert (result.verdict, result.equation) == ("none", None)
    assert str(result).startswith("No equation explains the data")


def test_a_large_field_is_searched_on_a_few_slices():
    result = brief(heat_2d(96, np.linspace(0, 1, 100), 0.01))
    assert_finds(result, {"u_xx": 0.01, "u_yy": 0.01}, verdict="ambiguous")
    assert result.n_points == 96 * 96 * 100


def test_three_dimensions():
    x, t = np.linspace(0, 2, 16), np.linspace(0, 1, 14)
    X3, Y3, Z3, T3 = np.meshgrid(x, x, x, t, indexing="ij")
    waves = ((1, 1, 2), (2, 0.5, 1), (0.5, 2, 1.5), (1.5, 1, 0.3))
    u = sum(np.exp(-0.2 * c**2 * T3) * np.sin(a * (X3 - T3) + b * Y3 + c * Z3) for a, b, c in waves)
    assert_finds(brief(grid(u, x=x, y=x, z=x, t=t)), {"u_x": -1, "u_zz": 0.2})


def test_a_small_true_term_is_kept():
    t = np.linspace(0, 4, 100)
    u = modes(t, lambda d: -d + 2e-4 * d**2, (1, 2, 3, 5))
    result = brief(grid(u, x=X, t=t))
    # Backward Euler with short steps would add as much diffusion.
    assert_finds(result, {"u_x": -1, "u_xx": 2e-4}, verdict="ambiguous")
    assert [coefficients(each.equation).keys() for each in result.rivals] == [{"u_x"}]


def test_a_term_that_only_fits_the_solvers_error_is_dropped():
    """Forward Euler with three-point differences adds u_xxxx, which would fit 500 times better."""
    x = X[::2]
    slices = [np.exp(-2 * (x - 3) ** 2)]
    for _ in range(99):
        u = slices[-1]
        slices.append(u + 0.02 * 0.1 * (np.roll(u, 1) - 2 * u + np.roll(u, -1)) / x[1] ** 2)
    result = brief(grid(np.transpose(slices), x=x, t=np.arange(100) * 0.02))
    assert_finds(result, {"u_xx": 0.1}, rel=1e-4)


def test_uncertainty_follows_the_noise():
    exact, errors = heat(), []
    for level in (0.001, 0.03):
        noise = level * np.random.default_rng(1).normal(size=exact.shape)
        result = brief(grid(exact.fields["u"] + noise, **exact.coords))
        (row,) = result.coefficients().itertuples()
        assert abs(row.coefficient - 0.1) < 3 * row.uncertainty < 0.01
        errors.append(row.uncertainty)
    assert errors[1] / errors[0] == pytest.approx(30, rel=0.2)


def test_a_preset_on_other_data_gets_a_verdict_but_no_aggregator():
    result = fit(heat(), config=kd.DiscoverConfig.paper_preset("burgers"), generations=2)
    assert_finds(result, {"u_xx": 0.1})
    assert "aggregation" not in result.seconds


def test_the_aggregators_finds_train_the_controller():
    data = kd.load_dataset("demo-chafee-infante")
    on, off = (fit(data, generations=1, aggregator=each).history.iloc[0] for each in (True, False))
    assert on.batch_max_reward == off.batch_max_reward < 0.95 < on.best_reward
    assert on.n_elite > off.n_elite
    assert on.grad_norm != off.grad_norm


def test_a_soliton_shows_the_law_beside_its_translation():
    x, t = np.linspace(-15, 15, 256), np.linspace(0, 5, 100)
    result = fit(grid(0.5 / np.cosh((x[:, None] + 3 - t) / 2) ** 2, x=x, t=t), generations=2)
    assert_finds(result, {"u_x": -1}, verdict="ambiguous")
    assert coefficients(result.rivals[0].equation) == pytest.approx(
        {"u_xxx": -1, "u*u_x": -6}, 1e-4
    )


def test_a_series_that_imitates_a_missing_function_is_not_called_settled():
    x, t = np.linspace(-2.5, 2.5, 60), np.linspace(0, 1, 50)
    u = np.arcsinh(np.outer(np.sinh(x), np.exp(t)))  # u_t = tanh(u)
    library = {"operators": ["add", "mul", "n2", "n3"], "coord_vars": []}
    result = brief(grid(u, x=x, t=t), library=library)
    assert result.verdict == "approximate"
    assert "may only approximate" in str(result)


def test_time_stamps_make_no_rivals():
    data = heat()
    result = fit(grid(data.fields["u"], x=X, t=1.7e9 + 60.0 * np.arange(100)), generations=2)
    assert_finds(result, {"u_xx": 0.1 * 5 / 99 / 60})
