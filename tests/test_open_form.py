"""Laws with unknown functions and numbers: the search, templates, and what they rest on."""

from functools import cache

import numpy as np
import pytest
import sympy
from conftest import coefficients, heat
from scipy.integrate import solve_ivp

import discover_tf as kd
from discover_tf.core_pde import make_problems
from discover_tf.equation import Equation
from discover_tf.equation.template import read_stated
from discover_tf.library import Variables
from discover_tf.open_form import grammar
from discover_tf.open_form.evidence import Evidence
from discover_tf.open_form.formulas import FormulaTask
from discover_tf.open_form.law import HOLE, Law, Series, Slot
from discover_tf.open_form.place import Place
from discover_tf.open_form.rational import as_one_fraction
from discover_tf.open_form.refine import fit
from discover_tf.open_form.slots import argument_of
from discover_tf.program import Program

X = np.linspace(0, 2 * np.pi, 96, endpoint=False)
LAWS = {
    "uptake": lambda u, d, t: 0.1 * d(d(u)) - 0.9 * u / (0.4 + u),
    "porous": lambda u, d, t: 0.12 * d(d(u**1.7)),
    "forced": lambda u, d, t: 0.1 * d(d(u)) + 0.5 * np.sin(2.6 * t),
    "square": lambda u, d, t: 0.1 * d(d(u)) - 0.5 * u**2,
}


@cache
def solved(name, end=1.0):
    ik, t = 1j * np.arange(len(X) // 2 + 1), np.linspace(0, end, 60)

    def rate(now, u):
        return LAWS[name](u, lambda f: np.fft.irfft(ik * np.fft.rfft(f)), now)

    start = 1.7 + 0.7 * np.sin(X) + 0.4 * np.cos(2 * X + 1) + 0.2 * np.sin(3 * X)
    u = solve_ivp(rate, (0, end), start, "DOP853", t, rtol=1e-11, atol=1e-12).y
    return kd.PDEDataset.from_arrays({"x": X, "t": t}, {"u": u})


def found(data, **options):
    """The search for plain terms is cut short; its first round has all that they can give."""
    return kd.Model(verbose=False, generations=1, **options).fit(data).result_


def assert_is(result, text, rel=1e-3):
    """Compared beyond the data's range, where an imitation would part from the law."""
    rng, names = np.random.default_rng(0), ["u", "u_x", "u_xx", "x", "t"]
    values = {name: rng.uniform(0.1, 6, 50) for name in names}
    expected = sympy.lambdify(names, sympy.sympify(text))(**values)
    assert result.equation.evaluate(values) == pytest.approx(expected, abs=rel * expected.std())


def test_a_number_inside_a_function():
    result = found(solved("uptake"))
    assert_is(result, "0.1*u_xx - 0.9*u/(0.4 + u)")
    assert result.verdict == "settled"
    assert result.best in result.pareto_front()
    ((value, low, high, snapped),) = result.numbers()[["value", "low", "high", "snapped"]].values
    assert low < 0.4 < high < value + 1e-3
    assert not snapped


def test_a_real_exponent_under_derivatives():
    result = found(solved("porous"))
    assert result.equation.short_form() == "u_t = 0.12 (u^1.7)_xx"
    assert result.verdict == "settled"


def test_a_source_in_time_under_noise():
    result = found(solved("forced", 3.0), added_noise=0.02)
    assert_is(result, "0.1*u_xx + 0.5*sin(2.6*t)", rel=0.05)
    assert result.numbers().uncertainty.between(1e-5, 1e-2).all()


def test_a_curve_where_no_formula_is_written(tmp_path):
    result = found(solved("porous"), write_formulas=False)
    assert (result.verdict, result.equation.short_form()) == ("approximate", "u_t = (D(u) u_x)_x")
    result.save(tmp_path / "result.json")
    loaded, u = kd.Result.load(tmp_path / "result.json"), np.linspace(1, 2.2, 7)
    assert loaded.curves["D"](u) == pytest.approx(0.204 * u**0.7, rel=1e-3)
    assert loaded.simulate(solved("porous")).error < 1e-3


def test_without_flux_forms_no_function_is_differentiated():
    result = found(solved("porous"), flux_forms=False, write_formulas=False)
    assert not result.equation.to_sympy().has(sympy.Derivative)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_a_plain_law_gains_no_function(noise):
    result = found(solved("square"), added_noise=noise)
    assert coefficients(result.equation) == pytest.approx({"u_xx": 0.1, "u**2": -0.5}, rel=0.05)
    assert not result.equation.is_factored


@pytest.mark.parametrize("options", [{"open_form": False}, {"aggregator": False}])
def test_it_can_be_off(options):
    result = found(solved("uptake"), **options)
    assert result.config.open_form is False
    assert result.numbers().empty


def test_the_time_limit_covers_it():
    result = kd.Model(verbose=False, generations=1, max_seconds=1e-3).fit(solved("uptake")).result_
    assert result.stop_reason == "max_seconds"
    assert result.numbers().empty


@pytest.mark.parametrize(
    "options",
    [
        {"template": "a*u_xx + u/(b + u)"},
        {"template": "u_xx + f(u)"},
        {"required_terms": ["u/(K + u)"]},
        {"required_terms": ["u_xx", "f(u)"]},
    ],
)
def test_stated_unknowns(options):
    result = found(solved("uptake"), **options)
    assert_is(result, "0.1*u_xx - 0.9*u/(0.4 + u)")
    assert (result.verdict, result.stop_reason) == ("settled", "template")


def test_a_wrong_template_is_not_settled():
    assert found(solved("uptake"), template="u_xx + exp(b*u)").verdict == "approximate"


def test_a_number_is_snapped_only_within_its_interval():
    def exponent(name, template, **options):
        return found(solved(name), template=template, **options).numbers().iloc[0]

    square = exponent("square", "u_xx + u^n", added_noise=0.02)
    assert (square["name"], square.value, square.snapped) == ("n", 2, True)
    free = exponent("square", "u_xx + u^n", added_noise=0.02, snap_numbers=False)
    assert free.low < 2 < free.high
    assert free.value != 2
    assert not exponent("porous", "diff2_x(u^n)", added_noise=0.02).snapped


def test_intervals_of_inner_numbers_cover():
    rows = [
        found(solved("uptake"), template="u_xx + u/(b + u)", added_noise=0.02, seed=seed).numbers()
        for seed in range(12)
    ]
    scores = np.array([(row.value[0] - 0.4) / row.uncertainty[0] for row in rows])
    assert 0.5 < np.sqrt(np.mean(scores**2)) < 1.6


def test_reading_a_template():
    variables = Variables(("u",), ("x", "y", "t"))
    stated = read_stated("a*u_xx - sin(k*x)*u^k + a*u_yy + diff_x(D(u)*u_x)", (), variables)
    assert [str(Program(term)) for term in stated.terms] == [
        "add(diff2_x(u),diff2_y(u))",
        "mul(sin(mul(const,x)),pow(u,const))",
    ]
    assert stated.numbers == ("k",)
    ((name, frame, _),) = stated.functions
    assert (name, str(Program(frame))) == ("D", "diff_x(mul(hole,diff_x(u)))")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": "0.1*u_xx + f(u)"}, "write a name in place of 0.1"),
        ({"template": "a*u_xx + u/(a + u)"}, "give it one role"),
        ({"template": "exp(f(u))"}, "f may be multiplied by known factors"),
        ({"template": "f(u) + f(x)*u"}, "several arguments"),
        ({"template": "u_xx + sni(u)"}, "sin"),
        ({"template": "ux + f(u)"}, "u_x"),
        ({"template": "__import__('os')"}, "cannot read"),
        ({"template": "f(u)", "required_terms": ["u"]}, "whole right side"),
        ({"template": "f(u)", "weak_form": False}, "template"),
        ({"template": "f(x)", "independent_of": ["x"]}, "independent_of"),
        ({"required_terms": ["v*u_x"]}, "unknown symbol"),
        ({"open_form": True, "aggregator": False}, "aggregator=False"),
        ({"open_form": False, "snap_numbers": False}, "snap_numbers=False needs"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(kd.DiscoverError, match=message):
        found(heat(), **options)


@pytest.mark.parametrize("options", [{"template": "f(a)"}, {"open_form": True}])
def test_tables_refuse_them(options):
    table = kd.TabularDataset(np.eye(4)[:, :2], np.arange(4), ["a", "b"])
    with pytest.raises(kd.DiscoverError, match="no meaning on a table"):
        found(table, **options)


@pytest.mark.parametrize(
    "names", ["exp scale z", "div z shift n2 z", "log mix z n3 z", "add power z sin z"]
)
def test_a_formula_at_the_nodes_has_the_residual_of_the_whole_law(names):
    (problem,) = make_problems(solved("porous"), kd.DiscoverConfig.preset("auto"))
    evidence, token = Evidence(problem.space, "u_t"), problem.space.variables.token
    u, d = token("u"), token("diff_x")
    slot = Slot((d, token("mul"), HOLE, d, u), (argument_of(problem.space, (u,)),))
    curve = fit(evidence, Law(((u,),), (), (Series(slot, 20),)))
    task = FormulaTask(evidence, [Place(evidence, curve, 1.0, lambda _: False)], np.inf, None)
    task.try_out([tuple(grammar.LIBRARY.encode(names.split()))])
    (written,) = task.leaders
    law = next(written.laws())
    columns = evidence.columns(fit(evidence, law)._replace(law=law).terms)
    (slow,) = np.linalg.lstsq(columns.T, evidence.target)[1]
    assert written.residual == pytest.approx(slow, rel=1e-3, abs=1e-13)


@pytest.mark.parametrize(
    "names", ["inv shift inv n2 z", "inv mix shift z inv shift z", "div neg z shift n3 inv z"]
)
def test_one_fraction_is_the_same_function(names):
    def values(tokens, numbers):
        parts = ((1.0, Program(tokens).with_constants(numbers)),)
        return Equation("y", parts, grammar.VARIABLES).evaluate({"z": np.linspace(0.5, 3, 9)})

    tokens = grammar.formula(tuple(grammar.LIBRARY.encode(names.split()))).tokens
    numbers = np.random.default_rng(0).uniform(1, 2, len(tokens))
    simple = as_one_fraction(tokens, numbers)
    ratios = values(*simple) / values(tokens, numbers)
    assert ratios == pytest.approx(np.full(9, ratios[0]))
    assert [token.name for token in simple[0]].count("div") == 1


def test_heavy_noise_gets_no_function():
    result = found(solved("forced", 3.0), added_noise=4.0)
    assert not result.best.equation.is_factored
