"""ODEs, steady problems, runs that differ, and solids in the domain."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from conftest import coefficients, heat
from scipy.integrate import solve_ivp

import discover_tf as kd
from discover_tf.aggregate import Aggregator
from discover_tf.answer import _judged, with_noise
from discover_tf.answer.doubts import a_mean_field, an_interpolation, ill_posed
from discover_tf.core_pde import _result, make_problems
from discover_tf.equation import Equation
from discover_tf.equation.term_text import read_sum
from discover_tf.result.provenance import data_hash
from discover_tf.task.pde.obstacles import solid_region

from_arrays = kd.PDEDataset.from_arrays
X, T = np.linspace(0, 2 * np.pi, 48, endpoint=False), np.linspace(0, 5, 40)


def judged(data, **fields):
    """The result of a search in which the controller adds nothing to the simplest terms."""
    problem = next(make_problems(data, kd.Model(**fields).config))
    pool = set(Aggregator(problem.bank_space, problem.task.library).terms)
    found = with_noise(_judged(problem, [pool]), problem.space, True)
    return _result(problem, found, "n_iterations", "", {})


def assert_settled(result, truth, tolerance=0.01):
    assert coefficients(result.equation) == pytest.approx(truth, rel=tolerance)
    assert result.verdict == "settled"


def reloaded(result, folder):
    result.save(folder / "result.json")
    loaded = kd.Result.load(folder / "result.json")
    assert str(loaded) == str(result)
    return loaded


def equation_of(data, *terms):
    parts = tuple((1.0, read_sum(text, data.variables)) for text in terms)
    return Equation(data.lhs, parts, data.variables)


def solved(rates, start, t):
    return solve_ivp(lambda _, y: rates(*y), t[[0, -1]], start, "DOP853", t, rtol=1e-10).y


@cache
def pendulum():
    t = np.linspace(0, 20, 1000)
    angle = solved(lambda u, v: [v, -4 * np.sin(u) - 0.2 * v], [2.5, 0], t)[0]
    return from_arrays({"t": t}, {"u": angle}, "u_tt")


def lorenz(lhs):
    t = np.cumsum(np.random.default_rng(0).uniform(0.005, 0.015, 600))
    fields = solved(lambda x, y, z: [10 * (y - x), x * (28 - z) - y, x * y - 3 * z], [-8, 7, 27], t)
    return from_arrays({"t": t}, dict(zip("xyz", fields, strict=True)), lhs)


def test_a_noisy_pendulum_is_found_saved_simulated_and_drawn(tmp_path):
    data = kd.add_noise(pendulum(), 0.05, 1)
    result = judged(data)
    assert_settled(result, {"sin(u)": -4, "u_t": -0.2}, 0.05)
    assert reloaded(result, tmp_path).simulate(data).error < 0.07
    page = kd.VizEngine(tmp_path / "report", formats="png").render_all(result)
    assert "The start was fitted" in page.read_text()


def test_a_weak_term_of_an_ode_is_not_taken_for_a_solver():
    assert_settled(judged(lorenz("y_t")), {"x": 28, "y": -1, "x*z": -1})


def test_a_series_that_only_rises_cannot_tell_time_from_the_field():
    data = from_arrays({"t": T}, {"u": np.exp(-np.exp(-T))})
    space = next(make_problems(data, kd.Model().config)).space
    assert "only rises" in a_mean_field(equation_of(data, "u*exp(-t)"), space)


def test_columns_beside_a_time_are_fields_if_lhs_says_so():
    data = lorenz("x_t")
    frame = pd.DataFrame({**data.coords, **data.fields})
    for options in ({"lhs": "x_t,y_t,z_t"}, {"lhs": "y_t"}, {"coords": "t"}):
        assert kd.load(frame, **options).variables == data.variables
    assert len(kd.load(pd.concat([frame.assign(run=0), frame.assign(run=1)]), lhs="x_t")) == 2
    with pytest.raises(kd.DiscoverError, match="for time series"):
        kd.load(frame[["t", "z"]].rename(columns={"z": "u"}))


def harmonic(last_axis):
    x = np.linspace(0, 1, 48)
    z = x[:, None] + 1j * x
    u = (np.exp(3 * z) / 10 + np.log(z + 0.6 + 0.3j) + 1 / (z - 1.6 - 1.4j)).real
    return from_arrays({"x": x, last_axis: x}, {"u": u}, f"u_{last_axis * 2}")


def test_a_steady_law_is_settled_around_a_hole_and_is_not_marched():
    x = np.linspace(0, 1, 48)
    a, b = np.meshgrid(x, x, indexing="ij")
    u = np.exp(a) * np.sin(b) + np.cosh(2 * a) * np.cos(2 * b) + a**3 * b**2
    u[np.hypot(a - 0.4, b - 0.55) < 0.12] = 0
    result = judged(from_arrays({"x": x, "y": x}, {"u": u}, "u_yy"))
    assert_settled(result, {"u_xx": -1, "x*y**2": 6, "x**3": 2})
    with pytest.raises(kd.DiscoverError, match="steady law"):
        result.simulate()


def test_laplace_is_ill_posed_only_in_time():
    assert "ill-posed" in judged(harmonic("t")).notes[-1]
    assert ill_posed(equation_of(harmonic("y"), "u_xxxx"), [])


def test_windows_fade_towards_a_hole_so_that_a_mesh_s_errors_cancel():
    data = harmonic("y")
    a, b = np.meshgrid(*data.coords.values(), indexing="ij")
    u = data.fields["u"] + 3e-4 * np.sin(60 * a) * np.sin(50 * b)
    u[np.hypot(a - 0.4, b - 0.55) < 0.1] = np.nan
    assert judged(from_arrays(data.coords, {"u": u}, "u_yy"), noise=0).nmse < 1e-4


def diffusing(rates, noise=0.0, named=False):
    runs = []
    for at, rate in enumerate(rates):
        u = sum(np.exp(-rate * k**2 * T) * np.sin(k * X + at * k**2)[:, None] for k in (1, 2, 3))
        run = from_arrays({"x": X, "t": T}, {"u": u}, parameters={"nu": rate} if named else None)
        runs.append(kd.add_noise(run, noise, at))
    return runs


def test_a_parameter_gives_one_law_for_all_runs(tmp_path):
    runs = diffusing([0.05, 0.1, 0.2], 0.01, named=True)
    result = judged(runs)
    assert_settled(result, {"nu*u_xx": 1})
    assert list(result.noise) == ["u"]
    assert reloaded(result, tmp_path).simulate(runs, run=2).error < 0.03
    assert an_interpolation(equation_of(runs[0], "u_xx", "nu*u_xx"), runs[:2])
    assert not an_interpolation(equation_of(runs[0], "u_xx", "nu*u_xx"), runs)


def test_runs_that_differ_get_a_coefficient_each(tmp_path):
    result = reloaded(judged(diffusing([0.05, 0.2])), tmp_path)
    (row,) = result.coefficients().itertuples()
    assert (result.verdict, row.term) == ("approximate", "u_xx")
    assert row.low < 0.05 < 0.2 < row.high
    assert "Run 1 has 0.2 +/-" in str(result)


def test_runs_that_agree_within_their_noise_share_a_coefficient():
    assert_settled(judged(diffusing([0.1, 0.1], 0.05)), {"u_xx": 0.1}, 0.05)


def test_parameters_are_checked_and_are_part_of_the_data():
    one, other = heat(parameters={"b": 2, "a": 1}), heat(parameters={"a": 1, "b": 3})
    assert one.variables.fields == ("u", "a", "b")
    assert pickle.loads(pickle.dumps(one)).parameters == {"a": 1, "b": 2}
    assert len({data_hash(each) for each in (one, other, heat(), heat(parameters={}))}) == 3
    for given in ({"u": 1}, {"a": [1, 2]}, {"a": np.nan}, {"a": "fast"}, {"sin": 1}, [0.1]):
        with pytest.raises(kd.DiscoverError):
            heat(parameters=given)
    with pytest.raises(kd.DiscoverError, match="same parameters"):
        judged([one, heat()])
    with pytest.raises(kd.DiscoverError, match="no parameters"):
        judged(one, pinn={})


def test_a_solid_is_left_out_and_named():
    data = heat()
    u = np.where((abs(data.coords["x"] - 2) < 0.3)[:, None], 0, data.fields["u"])
    result = judged(from_arrays(data.coords, {"u": u}))
    assert_settled(result, {"u_xx": 0.1})
    assert "x from 1.72 to 2.26" in result.notes[-1]
    assert "the solid region" in result.simulate().message


def test_zeros_that_the_law_allows_are_no_solid():
    x, t = np.linspace(-8, 8, 200)[:, None], np.linspace(1, 3, 50)
    porous = np.maximum(0.5 - x**2 / 12 / t ** (2 / 3), 0) / t ** (1 / 3)
    rounded_tail = np.round(np.exp(-(x**2)) * (1 + 0 * t), 4)
    nodal_lines = np.round(np.sin(np.pi * np.arange(200)[:, None] / 20), 12) / t
    for u in (porous, rounded_tail, nodal_lines):
        assert not solid_region(u, 1).any()
