"""Open-form laws get the verdict that plain terms get."""

import numpy as np
import pytest
from conftest import coefficients, heat
from test_verdict import H, X, d, solved

import discover_tf as kd
from discover_tf.core_pde import make_problems
from discover_tf.equation.monomial import as_one_term, slope_term, to_program
from discover_tf.open_form.law import Law, call, unknown_number
from discover_tf.open_form.laws import Laws
from discover_tf.open_form.refine import fit
from discover_tf.program import Program


def found(data, noise=0.0, **options):
    u, x, t = data
    dataset = kd.add_noise(kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u}), noise, 1)
    return kd.Model(verbose=False, generations=1, **options).fit(dataset).result_


def central(u):
    behind, ahead = np.roll(u, 1), np.roll(u, -1)
    return 0.1 * (behind - 2 * u + ahead) / H**2 - 0.4 * np.sin(2 * X) * (ahead - behind) / (2 * H)


@pytest.mark.parametrize(
    "text",
    [
        "1",
        "mul sin mul 2.5 x diff_x u",
        "div u add u 3.5",
        "neg n2 diff2_x u",
        "mul 0.5 inv exp u",
        "diff_x mul exp mul 0.3 u diff_x u",
        "diff2_x n3 u",
        "mul t diff_x diff_x n2 u",
    ],
)
def test_one_term_has_the_values_of_its_program(text):
    space = next(make_problems(heat(), kd.Model().config)).space
    program = Program.of(space.variables, text.split())
    same = to_program(as_one_term(program, space.variables), space.variables)
    assert space.values([same]) == pytest.approx(space.values([program]))


def test_a_slope_term_is_the_derivative_by_a_number():
    space = next(make_problems(heat(), kd.Model().config)).space
    old, new, other, exact = (
        Program.of(space.variables, text.split())
        for text in ("sin mul 2 u", "sin mul 2.000001 u", "u", "mul u cos mul 2 u")
    )
    slope = to_program(slope_term([old, other], [new, other], [3e6, 1e6]), space.variables)
    assert space.values([slope]) == pytest.approx(3 * space.values([exact]), abs=1e-4)


def test_the_error_of_central_differences_is_no_term_of_an_open_form():
    result = found(solved(central, end=1.0))
    assert coefficients(result.equation).keys() == {"u_xx", "u_x*sin(2*x)"}
    assert result.verdict == "settled"
    assert "second-order solver" in str(result)
    table = result.coefficients()
    assert ((table.low < [0.1, -0.4]) & (table.high > [0.1, -0.4])).all()
    assert (table.high - table.low < 0.01).all()


def test_a_template_that_leaves_a_weak_source_is_not_settled():
    data = solved(lambda u: 0.1 * d(u, 2) - np.sin(0.7 * u) + 0.001 * np.cos(X), end=1.0)
    result = found(data, 0.002, template="u_xx + sin(k*u)")
    assert result.verdict == "approximate"
    assert "Something is left" in str(result)


def test_the_first_terms_of_a_diffusivity_are_not_settled():
    result = found(solved(lambda u: d(0.04 * np.exp(0.2 * u) * d(u, 1), 1)), 0.02)
    equations = [result.equation, *(each.equation for each in result.rivals)]
    assert any("exp" in str(each) for each in equations)


@pytest.mark.parametrize(("shift", "is_allowed"), [(1.0, True), (1e4, False)])
def test_a_formula_may_not_disguise_a_forbidden_term(shift, is_allowed):
    problem = next(make_problems(heat(), kd.Model(forbidden_terms=["u_xx"]).config))
    laws, variables = Laws(problem, [], lambda: False), problem.space.variables
    u, bend = (Program.of(variables, names).tokens for names in (["u"], ["diff2_x", "u"]))
    term = call("mul", bend, call("n2", call("add", u, (unknown_number(0),))))
    fitted = fit(laws.evidence, Law((term,), (1.0,)))
    assert laws.allows(fitted._replace(law=Law((term,), (shift,)))) == is_allowed
