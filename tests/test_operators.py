"""Every row of the table against NumPy and SymPy, and operators of the user's."""

import json
import math
import pickle
import re
from pathlib import Path

import naive
import numba
import numpy as np
import pytest
import sympy
from conftest import coefficients, heat

import discover_tf as kd
from discover_tf.aggregate.bank import Bank
from discover_tf.core_pde import make_problems
from discover_tf.equation.term_text import read_term
from discover_tf.execute import jit
from discover_tf.execute.pointwise import apply, slope
from discover_tf.functions import ROWS, Op, symbolic
from discover_tf.program import Program
from discover_tf.sweep.recovery import coefficient_error, known_terms

A = np.linspace(-3, 3, 60)


def softplus(a):
    return max(a, 0.0) + math.log1p(math.exp(-abs(a)))


SOFTPLUS = kd.Operator("softplus", lambda a: sympy.log(1 + sympy.exp(a)), softplus)
SATURATE = kd.Operator("saturate", "a / (b + Abs(a))")
ERF = kd.Operator("gauss", sympy.erf, math.erf)
OWN = kd.DiscoverConfig(custom_operators=[SOFTPLUS, SATURATE, ERF])


@numba.njit
def value_and_slopes(op, a, b):
    f = apply(op, 0, a, b)
    return f, slope(op, 0, a, b, f), slope(op, 1, a, b, f)


@pytest.mark.parametrize("code", ROWS, ids=lambda code: ROWS[code].name)
def test_a_rows_kernels_agree_with_its_form(code):
    row, point = ROWS[code], (0.37, 1.9)
    form = symbolic.expression(row.form, *symbolic.OPERANDS)
    exact = [form, *map(form.diff, symbolic.OPERANDS[: row.arity])]
    expected = [float(each.subs(zip(symbolic.OPERANDS, point, strict=True))) for each in exact]
    assert value_and_slopes(code, *point)[: len(exact)] == pytest.approx(expected, rel=1e-14)
    assert naive.POINTWISE[row.name](*point[: row.arity]) == pytest.approx(expected[0])
    if degree := row.power or row.degree:
        assert value_and_slopes(code, 0.74, 0.0)[0] == pytest.approx(2**degree * expected[0])


def test_the_codes_that_kernels_single_out_are_those_of_their_rows():
    assert all(ROWS[op].name == op.name.lower() for op in Op if op < Op.DERIVATIVE)


def test_every_kernel_keys_the_cache():
    package = Path(kd.__file__).parent
    compiled = re.compile(r"@(kernel|helper|gpu_kernel|inlined)\b")
    assert {p for p in package.rglob("*.py") if compiled.search(p.read_text())} <= {
        *jit._KERNEL_SOURCES
    }


@pytest.mark.parametrize(
    ("y", "program", "text"),
    [
        (2 * np.exp(A) ** 1.7, "pow exp a const", "2 exp(a)^1.7"),
        (np.arcsin(0.3 * A), "asin mul const a", "asin(0.3 a)"),
        (3 * np.arctan(2 * A), "atan mul const a", "3 atan(2 a)"),
        (np.sinh(0.7 * A) / np.cosh(A), "div sinh mul const a cosh a", "sinh(0.7 a)/cosh(a)"),
        (2 * np.log1p(np.exp(1.5 * A)), "softplus mul const a", "2 log(exp(1.5 a) + 1)"),
        (A / (0.4 + abs(A)), "saturate a const", "a/(Abs(a) + 0.4)"),
        (np.vectorize(math.erf)(0.6 * A), "gauss mul a const", "erf(0.6 a)"),
    ],
)
def test_constants_are_fitted_through_new_operators(y, program, text):
    table = kd.TabularDataset(A, y, ["a"], "y")
    (row,) = kd.score(table, [program.split()], OWN).itertuples()
    variables = next(make_problems(table, OWN)).task.library.variables
    term = Program.of(variables, row.terms[0])
    equation = kd.Equation("y", ((row.coefficients[0], term),), variables)
    np.testing.assert_allclose(equation.evaluate({"a": A}), y, atol=1e-7)
    assert str(equation).replace("2 exp(1.7 a)", "2 exp(a)^1.7") == f"y = {text}"


def forced():
    """u_t = 0.1 v_xx + softplus(x)"""
    data = heat()
    x, t = data.coords["x"][:, None], data.coords["t"]
    source = np.log1p(np.exp(x))
    return kd.PDEDataset.from_arrays(
        data.coords, {"u": data.fields["u"] + source * t, "v": data.fields["u"]}
    )


def test_an_own_operator_is_found_on_a_grid_and_its_result_needs_no_code(tmp_path):
    data = forced()
    result = kd.Model(custom_operators=[SOFTPLUS], generations=3, verbose=False).fit(data).result_
    found = coefficients(result.equation)
    assert found.pop("log(exp(x) + 1)") == pytest.approx(1, rel=1e-4)
    assert "softplus" in result.best.expression

    result.save(tmp_path / "result.json")
    saved = json.loads((tmp_path / "result.json").read_text())
    saved["config"]["custom_operators"][0]["path"] = "nowhere:at_all"
    (tmp_path / "result.json").write_text(json.dumps(saved))
    loaded = kd.Result.load(tmp_path / "result.json")
    assert str(loaded) == str(result) == str(pickle.loads(pickle.dumps(result)))
    assert loaded.simulate(data).error < 1e-3
    with pytest.raises(kd.DiscoverError, match="nowhere:at_all as custom_operators"):
        kd.Model(config=loaded.config).fit(data)

    saved["variables"]["operators"]["softplus"] = f"__import__('os').mkdir(r'{tmp_path}/ran')"
    (tmp_path / "result.json").write_text(json.dumps(saved))
    with pytest.raises(kd.DiscoverError, match="form of softplus"):
        kd.Result.load(tmp_path / "result.json")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("pinn", [None, {"number_layer": 2, "n_collocation": 500}])
def test_derivatives_of_an_own_operator_are_those_of_its_form(pinn):
    space = next(make_problems(heat(), OWN.replace(pinn=pinn))).space
    for text in ("diff_x softplus u", "diff2_x gauss mul 0.2 u", "diff_x saturate exp u exp x"):
        term = Program.of(space.variables, text.split())
        equation = kd.Equation("u_t", ((1.0, term),), space.variables)
        symbols = {name: space.values([each])[0] for name, each in equation.symbols().items()}
        expected = equation.evaluate(symbols)
        np.testing.assert_allclose(space.values([term])[0], expected, atol=0.02 * expected.std())


@pytest.mark.parametrize(
    ("operator", "words"),
    [
        (kd.Operator("root", "sqrt(a)", lambda a: math.sqrt(abs(a))), "but its form gives"),
        (kd.Operator("twice", "2 * a", lambda a: a + 2), "but its form gives"),
        (kd.Operator("twice", "2 * a", lambda a, b: 2 * a), "must take 1 float"),
        (kd.Operator("sin", "sin(a)"), "new one-word name"),
        (kd.Operator("u", "sin(a)"), "name of another token"),
        (kd.Operator("wave", "sine(a)"), "did you mean 'sin'"),
        (kd.Operator("wave", "sin(x)"), "unknown name in the form"),
        (kd.Operator("wave", "a.real"), "not a formula"),
        (kd.Operator("wave", "a", power=1), "only a name"),
        (kd.Operator("slow", "a", lambda a: float(sympy.Float(a))), "numba cannot compile"),
        (softplus, "must be an Operator"),
    ],
)
def test_a_bad_operator_is_refused(operator, words):
    with pytest.raises(kd.DiscoverError, match=words):
        config = kd.DiscoverConfig(custom_operators=[operator])
        kd.score(heat(), [[operator.name, "u"]], config)


def raising(a):
    if a <= 0:
        raise ValueError("not positive")
    return a * math.log(a)


@pytest.mark.parametrize(
    ("operator", "program"),
    [
        (kd.Operator("f", "a * log(a)", raising), "f a"),
        (kd.Operator("f", "Piecewise((a * log(a), a > 0))"), "f a"),
        (kd.Operator("f", "Max(a, 0)", lambda a: a if a > 0 else 0.0), "f log a"),
    ],
)
def test_a_term_is_invalid_where_its_printed_form_is_undefined(operator, program, capfd):
    config = kd.DiscoverConfig(custom_operators=[operator])
    tables = (kd.TabularDataset(a, A, ["a"]) for a in (A, A + 4))
    assert [kd.score(table, [program.split()], config).valid[0] for table in tables] == [
        False,
        True,
    ]
    assert not capfd.readouterr().err


def test_an_own_operator_may_be_forbidden_as_it_prints_and_judged_by_name():
    config = OWN.replace(forbidden_terms=["log(exp(x) + 1)"])
    bank = Bank(next(make_problems(heat(), config)).space)
    variables = bank.space.variables
    own, other = (read_term(f"softplus({name})", variables) for name in "xu")
    assert bank.optional([own, other]) == [other]

    variables = variables.with_forms({"relu": "Max(a, 0)"})
    found, known, wrong = (
        known_terms(text, variables) for text in ("2.2*relu(u)", "2*relu(u)", "relu(-u)")
    )
    assert coefficient_error(found, known) == pytest.approx(0.1)
    assert coefficient_error(wrong, known) is None
    spec = {"data": {"source": "demo-burgers", "equation": "u_t = softplus(u)"}}
    assert kd.check_sweep(spec | {"config": {"custom_operators": [SOFTPLUS]}}) == 1


def test_a_column_may_have_the_name_of_a_later_operator():
    table = kd.TabularDataset(A, 2 * A, ["pow"], "y")
    assert kd.score(table, [["pow"]]).coefficients[0] == pytest.approx([2])
    with pytest.raises(kd.DiscoverError, match="both an operator and a variable"):
        kd.Model(library={"operators": ["add", "pow"]}).fit(table)


def test_any_power_may_be_typed():
    data = heat()
    data = kd.PDEDataset.from_arrays(
        data.coords, {"u": (4 + data.coords["x"][:, None] - data.coords["t"] / 2) ** -2}
    )
    result = kd.Model(required_terms=["u^1.5"], max_terms=1).fit(data).result_
    assert coefficients(result.equation) == pytest.approx({"u**1.5": 1}, rel=1e-4)
