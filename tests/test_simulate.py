"""`Result.simulate`, on equations that are given rather than searched for."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import sympy
from conftest import heat, published
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline

import discover_tf as kd
from discover_tf.core_pde import make_problems, preview
from discover_tf.equation.term_text import read_sum
from discover_tf.execute.ode import stepping
from discover_tf.execute.ode.methods import EXPLICIT, IMPLICIT
from discover_tf.functions.curve import Basis, Curve
from discover_tf.program import Program
from discover_tf.result.history import Record
from discover_tf.result.records import Entry
from discover_tf.simulate import simulate
from discover_tf.simulate.formulas import Writer
from discover_tf.simulate.interpolation import spline
from discover_tf.simulate.law import Law
from discover_tf.simulate.run import Layout
from discover_tf.simulate.solver import starting_slopes
from discover_tf.simulate.space import Space
from discover_tf.simulate.system import System

HEAT = {"diff2_x u": 0.1}
X = np.linspace(0, 2 * np.pi, 48, endpoint=False)
T = np.linspace(0, 2, 41)


def known(data, *right_sides):
    """A result without a search. A right side is coefficients by term: {"mul u diff_x u": -1}."""
    results = []
    problems = make_problems(data, kd.DiscoverConfig())
    first = data[0] if isinstance(data, list) else data
    sides = getattr(first, "left_sides", None) or [first.target_name]
    for problem, lhs, terms in zip(problems, sides, right_sides, strict=True):
        parts = [(w, Program.of(first.variables, term.split())) for term, w in terms.items()]
        equation = kd.Equation(lhs, tuple(parts), first.variables)
        program = parts[0][1] if parts else Program.of(first.variables, ["0"])
        best = Entry(equation, program, 0.97, 1e-4, len(parts))
        result = kd.Result(
            best=best,
            verdict="unchecked",
            front=(best,),
            hall_of_fame=(best,),
            history=pd.DataFrame([], columns=Record._fields),
            config=problem.config,
            dataset_name=problem.name,
            stop_reason="given",
            seconds={},
            preview=preview(problem, equation),
            n_points=problem.n_points,
            n_left_out=problem.n_left_out,
            data=data,
        )
        results.append(result)
    return replace(results[0], others=tuple(results[1:]))


def grid(coords, fields, **options):
    """A data set from functions of the coordinates."""
    mesh = np.meshgrid(*coords.values(), indexing="ij")
    arrays = {name: function(*mesh) for name, function in fields.items()}
    return kd.PDEDataset.from_arrays(coords, arrays, **options)


def with_field(data, u):
    return replace(data, fields={"u": u})


@pytest.mark.parametrize("periodic", ["x", None])
def test_burgers_fitted_on_one_half_forecasts_the_other(periodic):
    whole = published("burgers")
    (x, t), u = whole.coords.values(), whole.fields["u"]
    past, future = (
        kd.PDEDataset.from_arrays({"x": x, "t": t[half]}, {"u": u[:, half]}, periodic=periodic)
        for half in (slice(101), slice(100, None))
    )
    terms = ["diff2_x u", "mul u diff_x u"]
    fit = kd.score(past, [f"add {' '.join(terms)}".split()], kd.DiscoverConfig())
    forecast = known(past, dict(zip(terms, fit.coefficients[0], strict=True))).simulate(future)
    error = np.linalg.norm(forecast.fields["u"] - u[:, 100:]) / np.linalg.norm(u[:, 100:])
    assert forecast.error == pytest.approx(error)
    assert error < 0.02


@pytest.mark.parametrize(
    ("name", "terms", "bound"),
    [
        ("kdv", {"diff3_x u": -0.0025, "mul u diff_x u": -1}, 1e-4),
        ("chafee-infante", {"diff2_x u": 1, "u": -1, "n3 u": 1}, 1e-3),
        ("wave", {"diff2_x u": 1}, 1e-2),
        ("klein-gordon", {"diff2_x u": 0.5, "u": -5}, 1e-3),
        ("pde-divide", {"diff2_x u": 0.25, "div diff_x u x": -1}, 1e-3),
        ("burgers-2d", {"lap u": 0.01, "mul u diff_x u": -1, "mul u diff_y u": -1}, 5e-3),
    ],
)
def test_published_equations_reproduce_their_data(name, terms, bound):
    data = published(name)
    result = known(data, terms)
    assert result.simulate().error < bound
    assert result.simulate(replace(data, periodic=frozenset())).error < bound


def test_noise_in_a_dispersive_start_does_not_hold_the_solver_back():
    data = published("kdv")
    u = data.fields["u"] + 0.01 * data.fields["u"].std() * np.random.default_rng(0).normal(
        size=data.shape
    )
    result = known(data, {"diff3_x u": -0.0025, "mul u diff_x u": -1})
    assert result.simulate(with_field(data, u)).error < 0.03


@pytest.mark.parametrize(("periodic", "hidden"), [("x", np.s_[:, 1:]), (None, np.s_[1:-1, 1:])])
def test_a_forecast_reads_only_the_start_and_the_edges(periodic, hidden):
    data = heat(periodic=periodic)
    result, u = known(data, HEAT), data.fields["u"].copy()
    u[hidden] = np.nan
    forecast = result.simulate(with_field(data, u))
    np.testing.assert_array_equal(forecast.fields["u"], result.simulate().fields["u"])


@pytest.mark.parametrize(
    "options",
    [
        {"x": 5 * np.linspace(0.3, 1, 60) ** 2, "t": np.linspace(0.2, 2, 30) ** 2},
        {"x": X[::-1], "t": T[::-1], "periodic": "x"},
        {"x": np.linspace(0, 2 * np.pi, 65), "periodic": "x"},
        {"x": np.linspace(0, 3, 3000)},
    ],
    ids=["uneven", "descending", "repeated end", "stiff"],
)
def test_any_grid(options):
    data = heat(**options)
    simulation = known(data, HEAT).simulate()
    np.testing.assert_allclose(simulation.fields["u"], data.fields["u"], atol=5e-3)
    assert simulation.error_by_time[data.coords["t"].argmin()] < 1e-12


@pytest.mark.parametrize("periodic", ["x", None])
def test_holes_are_filled_for_the_start_and_left_out_of_the_error(periodic):
    data = heat(periodic=periodic)
    u = np.where(np.random.default_rng(0).random(data.shape) < 0.05, np.nan, data.fields["u"])
    u[40:43, 0] = u[0, 10:14] = u[:, 50] = np.nan
    simulation = known(data, HEAT).simulate(with_field(data, u))
    assert np.isfinite(simulation.fields["u"]).all()
    assert simulation.error < 2e-3
    assert np.flatnonzero(np.isnan(simulation.error_by_time)).tolist() == [50]


def test_three_space_axes_in_any_order_with_a_mixed_derivative():
    coords = {"t": T[:12], "x": X[::3], "y": X[:12], "z": X[:14]}
    field = {"u": lambda t, x, y, z: np.exp(-0.4 * t) * np.sin(x + y + z)}
    data = grid(coords, field, periodic="x")
    simulation = known(data, {"lap u": 0.1, "diff_x diff_y u": 0.1}).simulate()
    np.testing.assert_allclose(simulation.fields["u"], data.fields["u"], atol=1e-3)


def test_a_damped_wave():
    field = {"u": lambda x, t: np.exp(-0.6 * t) * np.sin(x - 0.8 * t)}
    data = grid({"x": X, "t": T}, field, lhs="u_tt")
    assert known(data, {"diff2_x u": 1, "diff_t u": -1.2}).simulate().error < 1e-3


def test_systems_and_fields_that_are_only_inputs():
    fields = {"u": lambda x, t: np.sin(x) * np.cos(t), "v": lambda x, t: np.cos(x) * np.sin(t)}
    data = grid({"x": X, "t": T}, fields, lhs=["u_t", "v_t"])
    result = known(data, {"diff_x v": 1}, {"diff_x u": 1})
    both = result.simulate()
    assert list(both.fields) == ["u", "v"]
    assert both.error < 1e-2
    driven = replace(result, others=(replace(result.others[0], verdict="none"),)).simulate()
    assert list(driven.fields) == ["u"]
    assert driven.error < 1e-3
    assert driven.message.endswith("throughout: v.")


def test_a_system_of_mixed_order_may_use_the_first_order_rate():
    fields = {"u": lambda x, t: np.sin(x - t), "v": lambda x, t: np.cos(x - t)}
    data = grid({"x": X, "t": T}, fields, lhs=["u_tt", "v_t"], periodic="x")
    assert known(data, {"diff_t v": -1}, {"u": 1}).simulate().error < 1e-3


def test_coordinates_in_terms_and_tiny_units():
    data = grid({"x": X, "t": T}, {"u": lambda x, t: 1e-12 * np.exp(0.1 * x * t**2)})
    assert known(data, {"mul u mul x t": 0.2}).simulate().error < 1e-4


def test_a_run_is_chosen_by_index():
    result = known([heat(), heat(X, T)], HEAT)
    assert result.simulate(run=1).fields["u"].shape == (len(X), len(T))


@pytest.mark.parametrize("terms", [{"diff2_x u": -1}, {"n5 u": 1}, {"log u": 1}])
def test_a_blow_up_is_reported(terms):
    simulation = known(heat(periodic="x"), terms).simulate()
    assert simulation.status == "blew up"
    assert simulation.time_reached < 1
    assert np.isnan(simulation.error)
    assert np.isnan(simulation.fields["u"][:, -1]).all()


def test_a_stall_and_the_time_limit_are_reported():
    data = grid({"x": X, "t": T}, {"u": lambda x, t: np.ones_like(x)})
    stalled = known(data, {"inv u": -1}).simulate()  # u = sqrt(1 - 2 t)
    assert (stalled.status, stalled.time_reached) == ("stalled", pytest.approx(0.5, abs=1e-3))
    assert known(heat(), HEAT).simulate(max_seconds=1e-9).status == "timed out"


def test_what_cannot_be_simulated_is_refused():
    data, table = heat(), kd.TabularDataset(X, X, ["a"])
    result = known(data, HEAT)
    for call, words in [
        (replace(result, data=None).simulate, "pass it"),
        (replace(result, verdict="none").simulate, "no equation explains"),
        (known(table, {"a": 1}).simulate, "use predict"),
        (lambda: result.simulate(table), "needs a PDEDataset"),
        (lambda: result.simulate(run=1), "index below 1"),
        (lambda: result.simulate(max_seconds=0), "must be positive"),
        (lambda: result.simulate(grid({"y": X, "t": T}, {"u": np.add})), "give data with axes"),
        (lambda: result.simulate(with_field(data, np.nan * data.fields["u"])), "all NaN"),
    ]:
        with pytest.raises(kd.DiscoverError, match=words):
            call()


def law(data, right, lhs=None):
    """From text, such as "0.1*u_xx - u*u_x"."""
    parts = ((1.0, read_sum(right, data.variables)),)
    return kd.Equation(lhs or data.lhs, parts, data.variables)


def system_of(data, *equations):
    rules = Law(equations)
    run = Layout(data, rules.axes).run(data)
    return System(rules, Space(run.space, rules.derivatives), run)


def states_by(system, method, tolerance):
    """The states by one method, and the number of steps that it tried."""
    size, width = len(system.start), 2 * (system.space.reach + 1) * len(system.law.blocks) - 1
    states, ones = np.zeros((len(system.times), size)), np.ones(size)
    room = np.zeros((stepping.SCRATCH_ROWS, size)), np.zeros((size, width))
    stepper = stepping.Stepper(system.start.copy(), tolerance * ones, 0.0, 9 * ones, states, *room)
    *_, tries = stepping.advance(system.machine, method, stepper, 0.0, 0.01, 1, 10_000)
    return states, tries


@pytest.mark.parametrize("method", [EXPLICIT, IMPLICIT], ids=["explicit", "implicit"])
def test_both_methods_match_scipy_in_few_steps(method):
    """A wrong coefficient or Jacobian would lower the order, and so multiply the steps."""
    fields = {"u": lambda x, t: np.sin(x - t), "v": lambda x, t: np.cos(2 * x) + 0 * t}
    data = grid({"x": X, "t": T}, fields, lhs=["u_tt", "v_t"], periodic="x")
    rights = {"u_tt": "u_xx - u^3 + v_t*v - u_t", "v_t": "0.1*(2 + u)*v_xxt - u*v_x + sin(t + x)"}
    system = system_of(data, *(law(data, right, lhs) for lhs, right in rights.items()))

    def matrix(weights):
        return sum(w * np.roll(np.eye(len(X)), k, axis=1) for k, w in enumerate(weights, -3))

    d1 = matrix([-1, 9, -45, 0, 45, -9, 1]) / (60 * X[1])
    d2 = matrix([2, -27, 270, -490, 270, -27, 2]) / (180 * X[1] ** 2)

    def rate(t, state):
        v, u, u_t = state.reshape(3, -1)
        mass = np.eye(len(X)) - 0.1 * (2 + u)[:, None] * d2
        v_t = np.linalg.solve(mass, np.sin(t + X) - u * (d1 @ v))
        return np.concatenate([v_t, u_t, d2 @ u - u**3 + v_t * v - u_t])

    exact = solve_ivp(rate, (0, 2), system.starts.ravel(), "DOP853", T, rtol=1e-10, atol=1e-10).y
    states, tries = states_by(system, method, 1e-7)
    found = system.fields(states)
    np.testing.assert_allclose(found["v"][1:], exact[: len(X)].T[1:], atol=1e-5)
    np.testing.assert_allclose(found["u"][1:], exact[len(X) : -len(X)].T[1:], atol=1e-5)
    assert tries < 150


@pytest.mark.parametrize(
    "formula",
    [
        "Abs(u)**1.5 + sign(u) / (2 + u)**2 + sqrt(2 + u) * tanh(u)**7",
        "Piecewise((log(u), u > 0.2), (u, (u <= -0.5) | (u >= 0.1)), (2, True))",
        "Max(u, 0.1, -u / 2) + Min(u, 0) * Heaviside(u + 0.3) + erf(u) + atan2(u, 2)",
    ],
)
def test_formulas_match_numpy(formula):
    u = sympy.Symbol("u")
    system, expression = system_of(heat(), law(heat(), "u")), sympy.sympify(formula)
    with np.errstate(all="ignore"):
        expected = sympy.lambdify(u, expression, ["scipy", "numpy"])(system.start)
    np.testing.assert_allclose(evaluated(system, expression), expected, atol=1e-13)


@pytest.mark.parametrize(("width", "order"), [(0, 0), (0, 1), (0.3, 0), (0.3, 2)])
def test_curves_match_their_series_within_and_beyond_their_range(width, order):
    curve = Curve("D", "u", Basis(-1.0, 1.5, width), (1.0, -0.5, 0.3, 0.2, -0.1), ())
    system, u = system_of(heat(), law(heat(), "u")), sympy.Symbol("u")
    found = evaluated(system, sympy.Function("D")(u).diff(u, order), D=curve)
    expected = curve.basis.series(curve.coefficients, order)(system.start)
    np.testing.assert_allclose(found, expected, atol=1e-10)


def evaluated(system, expression, **curves):
    """At the start of u_t = u, by putting the expression in the place of that equation's slope."""
    writer = Writer()
    writer.symbols, writer.curves, writer.n_registers = {"u": 0}, curves, system.law.n_registers
    writer.assign(system.law.links[0, 3], expression)
    system.machine = system.machine._replace(
        code=system.law.code[:0],
        slope_code=np.array(writer.code, np.int64),
        numbers=np.array(writer.numbers, float),
        registers=np.zeros((writer.n_registers, len(system.start))),
    )
    return starting_slopes(system)[0]


def test_splines_match_scipy():
    at = np.linspace(1, 2, 9) ** 2
    values = np.sin(np.outer(at, [1, 2]))
    pieces = spline(at, values, 3)
    last = np.polynomial.polynomial.polyfit(at[-4:] - at[-1], values[-4:], 3)[1]
    exact = CubicSpline(at, values, bc_type=((1, pieces[0, 1]), (1, last)))
    np.testing.assert_allclose(pieces, exact.c[::-1].swapaxes(0, 1), atol=1e-10)


def test_every_simulation_uses_the_one_kernel_that_is_compiled_ahead():
    stepping.compile_kernel()
    known(heat(), HEAT).simulate()
    assert len(stepping.advance.signatures) == 1


def test_implicit_steps_add_little_to_the_noise_in_the_start():
    exact = kd.load_dataset("demo-burgers")
    noisy, variables = kd.add_noise(exact, 0.05), exact.variables
    terms = (0.1, ["diff2_x", "u"]), (-1.0, ["mul", "u", "diff_x", "u"])
    law = kd.Equation("u_t", tuple((w, Program.of(variables, p)) for w, p in terms), variables)
    late = kd.PDEDataset.from_arrays(
        {"x": noisy.coords["x"], "t": noisy.coords["t"][60:]}, {"u": noisy.fields["u"][:, 60:]}
    )
    floor = np.linalg.norm(late.fields["u"] - exact.fields["u"][:, 60:])
    assert simulate([law], late, 60, 1e-5).error < 1.03 * floor / np.linalg.norm(late.fields["u"])
