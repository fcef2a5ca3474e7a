"""Fits of trajectories: their parts against slow versions, and answers without a controller."""

from functools import cache

import numpy as np
import pytest
import scipy
import sympy
from scipy.integrate import solve_ivp
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

import discover_tf as kd
from discover_tf.core_pde import make_problems, settled_configs
from discover_tf.execute.band import Cholesky, gram
from discover_tf.execute.threads import one_blas_thread
from discover_tf.result.records import Answer
from discover_tf.trajectory.measurements import Measurements
from discover_tf.trajectory.mesh import Mesh, sparse_rows
from discover_tf.trajectory.noise import estimated
from discover_tf.trajectory.verdict import chosen, finished, second_opinion

X, T = np.linspace(0, 2 * np.pi, 48, endpoint=False), np.linspace(0, 2, 41)
K = np.arange(25)
FISHER, BURGERS = "0.1*u_xx + u - u**2", "0.2*u_xx - u*u_x"
STARTS = {
    FISHER: 0.05 + 0.5 * np.exp(3 * (np.cos(X - 2.5) - 1)) + 0.3 * np.exp(3 * (np.cos(X - 5) - 1)),
    BURGERS: np.sin(X) + 0.5 * np.cos(2 * X + 0.7),
}


@pytest.fixture(autouse=True)
def as_in_a_fit():
    with one_blas_thread:
        yield


@cache
def solved(law, start=None):
    right = sympy.lambdify(sympy.symbols("u u_x u_xx"), law)

    def slope(_, u):
        return right(*(np.fft.irfft((1j * K) ** n * np.fft.rfft(u)) for n in range(3)))

    return solve_ivp(slope, (0, T[-1]), STARTS[start or law], t_eval=T, rtol=1e-8, atol=1e-10).y


def noisy(u, level=0.02, seed=0):
    return u + level * u.std() * np.random.default_rng(seed).normal(size=u.shape)


def grid(u, at=np.s_[:], when=np.s_[:], **options):
    return kd.PDEDataset.from_arrays({"x": X[at], "t": T[when]}, {"u": u[at][:, when]}, **options)


def points(u, count=600, **options):
    i, j = np.unravel_index(np.random.default_rng(1).permutation(u.size)[:count], u.shape)
    return kd.ScatteredDataset.from_arrays({"x": X[i], "t": T[j]}, {"u": u[i, j]}, **options)


FRAMES = [0, 7, 20, 40]


def problem_of(data, **fields):
    return next(make_problems(data, kd.Model(**fields).config))


def answer(data, **fields):
    found, problem = chosen(problem_of(data, **fields), [])
    return finished(problem, found)


def assert_finds(found, law):
    truth, terms = sympy.sympify(law).as_coefficients_dict(), found.best.equation.terms
    assert terms.keys() == truth.keys() and found.verdict == "settled"
    for (term, weight), error in zip(terms.items(), found.uncertainties, strict=True):
        assert abs(weight - truth[term]) < 4 * error < 0.3 * abs(truth[term])


@pytest.mark.parametrize("n_vectors", [3, 40])
def test_band_algebra_matches_dense(n_vectors):
    rng, size = np.random.default_rng(0), 150
    columns = np.sort(
        rng.integers(size - 70, size=(900, 1))
        + rng.permuted(np.tile(np.arange(71), (900, 1)), axis=1)[:, :9]
    )
    values = rng.normal(size=columns.shape)
    mix = scipy.sparse.diags_array([1.0, 0.5], offsets=[0, -1], shape=(900, 900)).tocsr()
    rows = (mix @ sparse_rows(columns, values, size)).toarray()
    band, vectors = gram(columns, values, size, mix), rng.normal(size=(size, n_vectors))
    band[:, 0] += 1
    dense, factor = rows.T @ rows + np.eye(size), Cholesky(band)
    assert np.allclose(factor.solve(vectors), np.linalg.solve(dense, vectors))
    assert np.allclose(factor.root(vectors), np.linalg.cholesky(dense).T @ vectors)
    assert np.allclose(factor.times(vectors[:, 0]), dense @ vectors[:, 0])
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])


def test_splines_keep_a_polynomial_on_any_mesh_and_differentiate_it():
    places = [[np.array([1.0, 3.0]), np.array([0, 0.1, 0.5, 2])], [np.array([0.0, 1.0])] * 2]
    coarse, fine = Mesh(places, (5, 3)), Mesh(places, (4, 9))
    runs, (x, t) = nodes = coarse.nodes([(0, 0)] * 2)
    matrix = sparse_rows(*coarse.local(*nodes, (0, 0)), coarse.size).toarray()
    fitted = np.linalg.solve(matrix, (1 + runs) * x**4 * t**2)
    moved = fine.coefficients_of(coarse, fitted[:, None])[:, 0]
    near, weights = fine.local(*nodes, (3, 1))
    assert np.allclose(np.vecdot(weights, moved[near]), (1 + runs) * 48 * x * t, atol=1e-6)


def noise_of(errors, signal):
    coords = {"x": np.arange(len(errors)), "t": np.arange(errors.shape[1])}
    data = kd.PDEDataset.from_arrays(coords, {"u": signal + errors})
    return estimated(Measurements([data], "u_t").fields["u"], signal.ravel(), 0, None, None)


@pytest.mark.parametrize("kind", ["white", "camera", "drift", "proportional", "outliers"])
def test_noise_is_estimated_as_it_is(kind):
    rng = np.random.default_rng(0)
    signal, errors = (
        2 + 1.9 * np.sin(np.arange(100)[:, None] / 9 + np.arange(80) / 20),
        rng.normal(size=(100, 80)),
    )
    errors = {
        "camera": gaussian_filter1d(errors, 2, axis=0, mode="wrap"),
        "drift": lfilter([1], [1, -0.8], errors),
        "proportional": errors * signal,
    }.get(kind, errors)
    errors *= 0.1 / errors.std()
    errors[::10, ::10] += 2 * (kind == "outliers")
    noise = noise_of(errors, signal)
    assert noise.size == pytest.approx(0.1, rel=0.15) and noise.grows == (kind == "proportional")
    assert abs(np.sum(~noise.kept) - 80 * (kind == "outliers")) <= 1
    shared = {axis: round(each.neighbours, 1) for axis, each in noise.memories.items()}
    assert shared == {"camera": {0: 0.9}, "drift": {1: 0.8}}.get(kind, {})


def test_correlations_that_no_process_has_still_give_a_size():
    for width in (3, 5, 8, 12):
        errors = gaussian_filter1d(np.random.default_rng(0).normal(size=(40, 30)), width, axis=0)
        assert 0 < noise_of(errors, np.ones(errors.shape)).size < 10 * errors.std()


def test_a_smooth_misfit_does_not_pass_for_shared_noise():
    misfit = 0.1 * np.sin(np.arange(100)[:, None] / 15) * np.cos(np.arange(80) / 15)
    assert not noise_of(noisy(misfit, 1.0), 1 + 10 * misfit).memories


def test_eight_probes():
    assert_finds(answer(grid(noisy(solved(BURGERS)), [1, 6, 13, 19, 24, 33, 38, 46])), BURGERS)


def test_camera_noise():
    errors = gaussian_filter1d(np.random.default_rng(0).normal(size=(48, 41)), 1.5, axis=0)
    found = answer(grid(solved(FISHER) + 0.02 * errors))
    assert_finds(found, FISHER)
    assert "shared along x" in found.notes[1]


def test_error_bars_are_weights():
    u, bars = solved(FISHER), np.where(np.arange(48) % 3, 0.3, 0.004)[:, None]
    u = u + bars * np.random.default_rng(0).normal(size=u.shape)
    found = answer(grid(u, when=FRAMES, errors={"u": 2 * bars}))
    assert_finds(found, FISHER)
    assert any(
        f"{ratio / 100:.2f} times its error bars" in found.notes[1] for ratio in range(42, 58)
    )


def test_runs_share_one_law_or_are_not_settled():
    def runs(second):
        fields = noisy(solved(BURGERS)), noisy(solved(second, BURGERS), seed=1)
        return [grid(fields[0], when=FRAMES), grid(fields[1], np.s_[:40:2], [0, 10, 25])]

    terms = {"required_terms": ("u_xx", "u*u_x"), "max_terms": 2}
    assert_finds(answer(runs(BURGERS), **terms), BURGERS)
    found = answer(runs("0.22*u_xx - u*u_x"), **terms)
    assert found.verdict == "approximate" and found.notes[-1].startswith("Run 1 has about 0.2")


def test_a_travelling_wave_is_ambiguous():
    found = answer(points(noisy(1 - np.tanh(X[:, None] - 2 - T), 0.01)))
    assert found.verdict == "ambiguous"
    laws = [set(map(str, each.equation.terms)) for each in (found.best, *found.rivals)]
    assert {"u_x"} in laws and len(laws) > 1


def test_data_too_weak_to_bound_a_diffusivity_is_not_settled():
    u = noisy(solved("0.1*u_xx", FISHER), 0.25)
    found = answer(points(u, 500), required_terms=("u_xx",), max_terms=1)
    assert found.verdict == "approximate" and "could vary with u" in found.notes[-1]


def test_noise_alone_has_no_law():
    data = grid(np.random.default_rng(0).normal(size=(48, 41)), when=FRAMES)
    assert answer(data).verdict == "none"


def test_a_wrong_equation_from_elsewhere_is_not_settled():
    data = points(noisy(solved(BURGERS)))
    wrong = answer(data, required_terms=("u_xx",), max_terms=1)
    assert wrong.verdict in ("none", "approximate")
    found = second_opinion(Answer(best=wrong.best, verdict="unchecked", front=()), problem_of(data))
    assert found.verdict == "approximate" and "u u_x is a better account" in found.notes[-1]


def test_a_whole_fit_of_four_frames_is_saved_and_drawn(tmp_path):
    data = grid(noisy(solved(FISHER), 0.01), when=FRAMES)
    result = kd.Model(generations=2, verbose=False).fit(data).result_
    assert_finds(result, FISHER)
    assert result.config.trajectories and result.noise["u"] == pytest.approx(0.01, rel=0.2)
    result.save(tmp_path / "result.json")
    loaded = kd.Result.load(tmp_path / "result.json")
    assert np.array_equal(loaded.preview.observed, data.fields["u"].ravel())
    assert np.abs(loaded.preview.predicted - solved(FISHER)[:, FRAMES].ravel()).max() < 0.01
    page = kd.VizEngine(tmp_path, formats="png").render_all(loaded, dataset=data).read_text()
    assert (tmp_path / "measurements.png").exists() and "Simulation" not in page


def test_a_template_is_fitted_to_scattered_points():
    data = points(noisy(solved("0.1*u_xx - 0.3*u/(u + 0.4)", FISHER), 0.005))
    result = kd.Model(template="a*u_xx + b*u/(u + k)", verbose=False).fit(data).result_
    (number,) = result.inner_numbers
    assert result.verdict == "settled" and abs(number.value - 0.4) < 4 * number.uncertainty < 0.1


@pytest.mark.parametrize(
    ("data", "is_taken"),
    [
        (lambda: grid(solved(BURGERS)), False),
        (lambda: grid(noisy(solved(BURGERS), 0.1)), False),
        (lambda: grid(solved(BURGERS), when=np.s_[::3]), False),
        (lambda: grid(noisy(solved(BURGERS)), when=np.s_[::3]), True),
        (lambda: grid(solved(BURGERS), when=FRAMES), True),
        (lambda: grid(solved(BURGERS), errors={"u": 0.1}), True),
        (lambda: grid(lfilter([1], [1, -0.7], noisy(solved(BURGERS), 0.1))), True),
    ],
)
def test_only_data_that_stencils_cannot_serve_is_taken(data, is_taken):
    (config,) = settled_configs(data(), kd.Model().config)
    assert bool(config.trajectories) == is_taken


@pytest.mark.parametrize(
    ("data", "fields", "message"),
    [
        ({"when": [0, 9]}, {}, "axis 't' has 2 points; a fit needs at least 3"),
        ({"errors": {"u": 0.0}}, {}, "must be positive"),
        ({"errors": {"u": np.ones(5)}}, {}, "have shape"),
        ({"errors": {"v": 1}}, {}, "field in errors"),
        ({"errors": {"u": 1}}, {"trajectories": False}, "errors cannot be used with trajectories"),
        ({"errors": {"u": 1}}, {"pinn": {}}, "errors cannot be used with pinn"),
        ({}, {"trajectories": True, "selection": "reward"}, "cannot be used with selection"),
    ],
)
def test_bad_input_is_refused(data, fields, message):
    with pytest.raises(kd.DiscoverError, match=message):
        kd.Model(verbose=False, **fields).fit(grid(solved(BURGERS), **data))
