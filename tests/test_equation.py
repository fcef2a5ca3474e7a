import numpy as np
import pytest
import sympy
from conftest import heat, make_task, random_program

import discover_tf as kd
from discover_tf.library import Variables
from discover_tf.program import Batch, Program

VARIABLES = Variables(("u", "v"), ("x", "y", "t"))


def equation(*parts):
    programs = ((weight, Program.of(VARIABLES, text.split())) for weight, text in parts)
    return kd.Equation("u_t", tuple(programs), VARIABLES)


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        ([(0.124072838, "n3 add u u")], "0.9926 u^3"),
        ([(1, "u"), (2, "div n2 u u"), (-1, "diff2_x u")], "-u_xx + 3 u"),
        ([(0.5, "diff2 n2 u1 x1")], "u u_xx + u_x^2"),
        ([(-1, "div diff_x u x"), (2, "inv x")], "-u_x/x + 2/x"),
        ([(2, "diff_x diff_y mul x v")], "2 v_xy x + 2 v_y"),
        ([(1, "lap u"), (3, "div u u")], "u_xx + u_yy + 3"),
        ([(0.1 + 0.2, "u"), (-0.3, "mul u div x x")], "0"),
        ([(4.1e-5, "diff_x sin u")], "4.1e-05 u_x cos(u)"),
        ([(1, "exp mul -0.123456 u")], "exp(-0.1235 u)"),
        ([(-6, "inv sub -1 mul 2.5 u")], "2.4/(u + 0.4)"),
        ([(1, "diff_x abs u")], "u_x sign(u)"),
        ([(2, "inv n2 u"), (1, "inv n2 sin v")], "2/u^2 + 1/sin(v)^2"),
        ([(1, "inv u"), (-1, "1")], "1/u - 1"),
        ([(2, "div sqrt n3 u u"), (1, "sqrt u")], "3 sqrt(u)"),
        ([(1, "sqrt n2 u")], "Abs(u)"),
        ([(1, "log n3 u"), (1, "log n2 v")], "3 log(u) + log(v^2)"),
        ([(1, "div u add n2 u u")], "1/(u + 1)"),
    ],
)
def test_text_is_tidy(parts, text):
    assert str(equation(*parts)) == f"u_t = {text}"


def test_sympy_and_latex():
    burgers = equation((-0.5, "diff_x n2 u"), (2.5e-7, "diff2_x u"))
    assert burgers.to_sympy() == sympy.sympify("-1.0*u*u_x + 2.5e-7*u_xx")
    assert burgers.to_latex() == r"u_{t} = 2.5 \times 10^{-7}\,u_{xx} - u u_{x}"


def test_nested_powers_of_sums_stay_factored():
    assert len(equation((1, "n5 n5 n5 add add u v add x y")).terms) == 1


def test_nested_powers_of_a_number_take_no_memory():
    assert len(equation((1, "sin " + "n3 " * 40 + "add u u")).terms) == 1


def test_simplifying_changes_no_value():
    rng, unary = np.random.default_rng(0), ["sqrt", "log", "n2", "n3", "inv", "abs", "exp"]
    values = dict(zip("uv", rng.uniform(-1.5, 1.5, (2, 50)), strict=True))
    for _ in range(80):
        names = random_program(rng, ["u", "v"], unary, ["mul", "div", "add"], 3)
        found = equation((1.5, " ".join(names)))
        before = sympy.Add(*(w * term for term, w in found.unsimplified_terms.items()))
        with np.errstate(all="ignore"):
            expected = sympy.lambdify(list(values), before)(*values.values()) + 0 * values["u"]
        real = np.isfinite(expected)
        np.testing.assert_allclose(found.evaluate(values)[real], expected[real], 1e-8, 1e-10)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (["sqrt u"], ["div u sqrt u"], True),
        (["n2 sin u", "1"], ["n2 cos u", "1"], True),
        (["n2 sin u"], ["n2 cos u"], False),
        (["u"], ["diff2_x u"], False),
        (["u"], ["u", "n2 u"], False),
    ],
)
def test_forms_are_compared_by_identities(one, other, is_same):
    one, other = (equation(*((1, term) for term in each)) for each in (one, other))
    assert one.has_the_form_of(other) == other.has_the_form_of(one) == is_same


def test_a_term_that_only_rounding_put_there_is_dropped():
    task = make_task(heat(periodic="x"), kd.DiscoverConfig(weak_form=False))
    codes = task.library.encode(["add", "diff2_x", "u", "diff3_x", "u"])
    assert str(task.equation(task.explain(Batch.of([codes]))[0])) == "u_t = 0.1 u_xx"
