"""What users state about a law, and the left side's own derivatives on the right."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from conftest import coefficients, heat
from scipy.integrate import solve_ivp

import discover_tf as kd
from discover_tf.aggregate import Aggregator
from discover_tf.aggregate.bank import Bank
from discover_tf.aggregate.conservation import is_divergence
from discover_tf.answer import _judged
from discover_tf.checkpoint.changes import steering_changes
from discover_tf.core_pde import make_problems, settled_configs
from discover_tf.equation import Equation
from discover_tf.equation.term_text import read_sum, read_term
from discover_tf.library import Derivative, Variables
from discover_tf.program import Program
from discover_tf.simulate import simulate
from discover_tf.task.pde.units import Units

VARIABLES = Variables(("u", "v"), ("x", "y", "t"))
FLOW = {"x": "m", "t": "s", "u": "m/s"}
BBM = {"u_xxt": 0.5, "u_x": -1, "u*u_x": -1}
# The right side from u and its derivatives, c in (1 - c d_xx) u_t, the mean, and the end time.
LAWS = {
    "burgers": (lambda u, a, b, c, d: 0.3 * b - u * a, 0, 0, 4),
    "bbm": (lambda u, a, b, c, d: -a - u * a, 0.5, 0, 6),
    "thin-film": (lambda u, a, b, c, d: -0.1 * u**3 * d - 0.3 * u**2 * a * c, 0, 1.5, 2),
}


@cache
def solved(name):
    right, mass, mean, end = LAWS[name]
    x, t = np.linspace(0, 20, 96, endpoint=False), np.linspace(0, end, 60)
    ik, phase = 2j * np.pi * np.fft.rfftfreq(len(x), x[1]), np.pi * x / 10

    def rate(_, u):
        jet = [np.fft.irfft(ik**n * np.fft.rfft(u)) for n in range(5)]
        return np.fft.irfft(np.fft.rfft(right(*jet)) / (1 - mass * ik**2))

    start = mean + 0.4 * np.sin(phase) + 0.2 * np.cos(2 * phase + 1) + 0.1 * np.sin(4 * phase + 2)
    u = solve_ivp(rate, (0, end), start, "LSODA", t, rtol=1e-9, atol=1e-11).y
    return kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, periodic=True, units=FLOW)


def problem(data, **fields):
    return next(make_problems(data, kd.DiscoverConfig.preset("auto", **fields)))


def found(data, rounds=1, **fields):
    """The answer from the aggregator's terms alone, which needs no controller."""
    own, rng = problem(data, **fields), np.random.default_rng(0)
    aggregator = Aggregator(own.bank_space, own.task.library)
    for iteration in range(rounds):
        aggregator.step(iteration, [], rng)
    return _judged(own, [set(aggregator.terms)])


def assert_law(answer, terms, rel=0.02):
    assert coefficients(answer.best.equation) == pytest.approx(terms, rel=rel)
    assert answer.verdict == "settled"


def equation(lhs, right, variables):
    return Equation(lhs, ((1.0, read_sum(right, variables)),), variables)


def test_independent_of_takes_coordinates_out_of_the_library():
    config = kd.DiscoverConfig(independent_of=["x"])
    (settled,) = settled_configs(heat(), config)
    assert settled.library.coord_vars == ["t"]
    assert settled_configs(heat(), settled) == [settled]
    numbered = config.replace(library={"numbered": True})
    assert settled_configs(heat(), numbered)[0].library.coord_vars == []


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"independent_of": ["z"]}, "coordinate 'z'"),
        ({"independent_of": ["x"], "library": {"operators": ["add", "diff"]}}, "'diff_x'"),
        ({"independent_of": ["x"], "required_terms": ["sin(x)"]}, "coordinate of independent_of"),
        ({"independent_of": ["t"], "default_terms": ["t*u"]}, "coordinate of independent_of"),
        ({"conservative": True, "required_terms": ["u^2"]}, "no part of a divergence"),
        ({"conservative": True, "required_terms": ["u*u_x*u_xx"]}, "several divergences"),
        ({"check_units": True, "required_terms": ["u_xx"]}, "to coefficient_units"),
        ({"coefficient_units": ["m"]}, "needs check_units"),
        ({"required_terms": ["u*u_t"]}, "holds the left side"),
    ],
)
def test_contradictions_are_refused(fields, message):
    with pytest.raises(kd.DiscoverError, match=message):
        Bank(problem(heat(units=FLOW), **fields).space)


@pytest.mark.parametrize("name", ["conservative", "check_units", "mixed_derivatives"])
def test_a_setting_is_refused_where_it_cannot_act(name):
    table = kd.TabularDataset(np.eye(4)[:, :2], np.arange(4.0), ["a", "b"], "y")
    for data, fields in ((table, {}), (heat(), {"pinn": {}}), (heat(), {"selection": "reward"})):
        settled_configs(data, kd.DiscoverConfig.preset("auto", **fields))
        with pytest.raises(kd.DiscoverError, match=name):
            settled_configs(data, kd.DiscoverConfig(**fields, **{name: True}))


@pytest.mark.parametrize(
    ("tokens", "expected"),
    [
        ("mul sin u diff_x u", True),
        ("mul t mul diff_y u diff_x diff_y u", True),
        ("mul const diff_x mul exp u diff_x v", True),
        ("sub lap u diff n2 v y", True),
        ("mul v diff_x u", False),
        ("mul sin x diff_x u", False),
        ("mul u diff2_x u", False),
        ("add diff_x u u", False),
        ("diff_x n2 x", False),
        ("diff_t u", False),
    ],
)
def test_divergences_are_recognised(tokens, expected):
    assert is_divergence(Program.of(VARIABLES, tokens.split()), VARIABLES) == expected


def test_the_parts_of_a_divergence_stand_for_it():
    def optional(**fields):
        bank = Bank(problem(heat(), conservative=True, **fields).space)
        terms = (read_term(text, bank.space.variables) for text in ("u", "u_x^2", "u*u_xx", "u_xx"))
        return list(map(str, bank.programs(bank.optional(terms))))

    assert optional() == ["diff2_x(u)", "diff_x(mul(u,diff_x(u)))"]
    assert optional(forbidden_terms=["u_x^2"]) == optional(required_terms=["u*u_xx"])


@pytest.mark.parametrize("has_hole", [False, True])
def test_a_conservation_law_has_one_coefficient_for_each_flux(has_hole):
    data = solved("thin-film")
    u = data.fields["u"].copy()
    u[40, 30] = np.nan if has_hole else u[40, 30]
    answer = found(replace(data, fields={"u": u}), rounds=3, conservative=True)
    assert_law(answer, {"u**3*u_xxxx": -0.1, "u**2*u_x*u_xxx": -0.3})
    assert len(answer.best.equation.parts) == 1


def test_a_conservative_fit_resumes(tmp_path):
    options = {"conservative": True, "verbose": False, "checkpoint_dir": tmp_path}
    for generations in (2, 3):
        result = kd.Model(generations=generations, **options).fit(solved("burgers")).result_
    assert_law(result, {"u_xx": 0.3, "u*u_x": -1})


@pytest.mark.parametrize(
    ("term", "of_numbers", "expected"),
    [
        ("u*u_x", [], True),
        ("u^2/x + u/t", [], True),
        ("sqrt(u^4)/x*sin(x/y)", [], True),
        ("u_xx", [], False),
        ("u_xx", ["cm2 s-1"], True),
        ("u_xxxx", ["m^2/s"], False),
        ("u*u_x + u", ["1/s"], False),
        ("u*u_x*exp(v)", [], False),
        ("u*u_x*exp(-3/v)", ["K"], True),
        ("u*u_x*v/(0.4 + v)", ["1e-3 K"], True),
        ("u*u_x*v/(1 + v)", ["K"], False),
        ("u^1.5", ["m^-0.5 s^-0.5"], True),
    ],
)
def test_units_of_terms(term, of_numbers, expected):
    units = Units(VARIABLES, FLOW | {"y": "µm", "v": "degC"}, of_numbers)
    assert units.allows(read_sum(term, VARIABLES), Derivative("u", (0, 0, 1))) == expected


@pytest.mark.parametrize("unit", [None, "furlongz", "m/(", "m^9^9^9^9", "__import__('os')"])
def test_missing_or_unreadable_units_are_refused(unit):
    data = heat(units={"x": "m", "t": "s"} | ({"u": unit} if unit else {}))
    with pytest.raises(kd.DiscoverError, match="units of u"):
        settled_configs(data, kd.DiscoverConfig(check_units=True))


def test_units_rule_out_terms():
    data = solved("burgers")
    answer = found(data, check_units=True, coefficient_units=["m^2/s"])
    assert_law(answer, {"u_xx": 0.3, "u*u_x": -1})
    assert "u_xx" not in coefficients(found(data, check_units=True).best.equation)


@pytest.mark.parametrize("noise", [0, 0.1])
def test_bbm_is_found_unasked(noise):
    assert_law(found(solved("bbm"), added_noise=noise), BBM, rel=0.05)


def test_mixed_derivatives_are_off_in_a_bare_config_and_in_older_checkpoints():
    off, on = (problem(heat(), mixed_derivatives=each) for each in (False, None))
    assert not kd.DiscoverConfig().mixed_derivatives and on.config.mixed_derivatives
    assert not Bank(off.space).with_mixed_derivatives()
    assert not steering_changes(off.config, on.config, "folder")


def test_the_identity_of_a_single_mode_is_not_a_law():
    x, t = np.linspace(0, 2 * np.pi, 64, endpoint=False), np.linspace(0, 5, 100)
    u = np.outer(np.sin(x), 2 + np.sin(3.7 * t) + np.cos(t**2 / 2))
    answer = found(kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}))
    assert "xt" not in str(answer.best.equation)


def test_mixed_derivatives_are_scored_and_the_bare_left_side_is_not():
    data = solved("bbm")
    two = kd.PDEDataset.from_arrays(data.coords, {"v": data.fields["u"] ** 3, **data.fields})
    law = "add diff2_x diff_t u add diff_x u mul u diff_x u"
    invalid = ["diff_t u", "diff_x mul u diff_t u", "diff_x diff_t v", "diff_x diff_t diff_x u"]
    scores = kd.score(two, [each.split() for each in (law, *invalid)])
    assert scores.coefficients[0] == pytest.approx(list(BBM.values()), rel=0.01)
    assert scores.valid.tolist() == [True, False, False, False, False]


def test_required_mixed_derivatives_fit_save_and_simulate(tmp_path):
    data = replace(solved("bbm"), periodic=frozenset())
    model = kd.Model(required_terms=list(BBM), max_terms=3, verbose=False).fit(data)
    model.result_.save(tmp_path / "bbm.json")
    result = kd.Result.load(tmp_path / "bbm.json")
    assert_law(result, BBM)
    assert result.simulate(data).error < 0.01


@pytest.mark.parametrize(
    ("lhs", "right", "shape"),
    [
        ("u_tt", "u_xx + u_xxtt", lambda k, t: np.cos(k * t / np.sqrt(1 + k**2))),
        ("u_t", "u_xx + t*u_xxt", lambda k, t: 1 / (1 + k**2 * t)),
    ],
)
def test_mass_matrices_match_exact_solutions(lhs, right, shape):
    x, t = np.linspace(0, 2 * np.pi, 64, endpoint=False), np.linspace(0, 2, 60)
    u = sum(np.outer(np.sin(k * x), shape(k, t)) for k in (1, 2, 3))
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}, lhs, periodic=True)
    assert simulate([equation(lhs, right, data.variables)], data, 30, 1e-7).error < 1e-4
    with pytest.raises(kd.DiscoverError, match="cannot integrate"):
        simulate([equation(lhs, f"{right}^2", data.variables)], data, 30, 1e-7)
