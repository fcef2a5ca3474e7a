"""default_terms, add_const and the protected operators, against NumPy."""

import naive
import numpy as np
import pytest
from conftest import coefficients, heat, make_task, random_program

import discover_tf as kd
from discover_tf.program import Batch, Program

POINTS = {"weak_form": False}
PROTECTED = {
    "div": lambda a, b: np.where(abs(b) > 1e-3, a / b, 1),
    "inv": lambda a: np.where(abs(a) > 1e-3, 1 / a, 0),
    "log": lambda a: np.where(abs(a) > 1e-3, np.log(abs(a)), 0),
    "logabs": lambda a: np.where(abs(a) > 1e-3, np.log(abs(a)), 0),
    "sqrt": lambda a: np.sqrt(abs(a)),
    "exp": lambda a: np.where(a < 100, np.exp(a), 0),
    "expneg": lambda a: np.where(a > -100, np.exp(-a), 0),
    "sigmoid": lambda a: 1 / (1 + np.where(a > -100, np.exp(-a), 0)),
    **{f"n{n}": lambda a, n=n: np.where(abs(a) < 1e6, a**n, 0) for n in (2, 3, 4)},
}


def forced(source):
    """u_t = 0.1 u_xx + source"""
    data = heat()
    u = data.fields["u"] + source * data.coords["t"]
    return kd.PDEDataset.from_arrays(data.coords, {"u": u})


def test_default_terms_score_as_if_they_were_drawn():
    rng, data = np.random.default_rng(0), forced(0.3)
    programs = [
        random_program(rng, ["u", "x"], ["n2", "sin", "diff_x"], ["add", "sub", "mul"], 3)
        for _ in range(25)
    ]
    terms = ("u*u_x", "diff2,u1,x1")
    scores = kd.score(
        data, programs, kd.DiscoverConfig(default_terms=terms, add_const=True, **POINTS)
    )
    added = ["add", "mul", "u", "diff_x", "u", "add", "diff2_x", "u", "1.0"]
    expected = [naive.score(data, ["add", *program, *added])[0] for program in programs]
    assert scores.reward.tolist() == pytest.approx(expected, abs=1e-6)


def test_coefficients_follow_their_terms_and_leaves_in_a_row_are_several_terms():
    config = kd.DiscoverConfig(default_terms=("u1,x1",), add_const=True)
    row = kd.score(forced(0.3), [["diff2_x", "u"]], config).iloc[0]
    assert row.terms == [["diff2_x", "u"], ["u1"], ["x1"], ["1.0"]]
    assert row.coefficients == pytest.approx([0.1, 0, 0, 0.3], abs=1e-5)


@pytest.mark.parametrize(("source", "size"), [(0.3, 2), (0, 1)])
def test_a_negligible_constant_is_dropped_and_needs_no_field(source, size):
    config = kd.DiscoverConfig(add_const=True, magnitude_filter=True, require_field=True, **POINTS)
    programs = [["diff2_x", "u"], ["add", "x", "u"], ["u", "add", "u"], []]
    scores = kd.score(forced(source), programs, config)
    assert scores.reward[0] == pytest.approx(1 - 0.01 * size, abs=1e-4)
    assert "term x holds no field" in scores.reason[1]
    assert all("complete tree" in reason for reason in scores.reason[2:])


def test_inner_constants_are_fitted_beside_default_terms():
    data = heat()
    u = data.fields["u"] + np.exp(0.2 * data.coords["t"])
    data = kd.PDEDataset.from_arrays(data.coords, {"u": u})
    config = kd.DiscoverConfig(default_terms=("u_xx",), **POINTS)
    row = kd.score(data, [["exp", "mul", "const", "t"]], config).iloc[0]
    assert row.coefficients == pytest.approx([0.2, 0.1], rel=1e-3)


def test_a_search_keeps_default_terms_that_it_cannot_draw(tmp_path):
    library = {"operators": ["add", "mul"]}
    options = {"default_terms": ["u_xx"], "add_const": True, "selection": "reward"}
    model = kd.Model(generations=2, verbose=False, library=library, attention=False, **options)
    model.fit(forced(0.3)).result_.save(tmp_path / "result.json")
    found = coefficients(kd.Result.load(tmp_path / "result.json").equation)
    assert (found["u_xx"], found["1"]) == pytest.approx((0.1, 0.3), rel=1e-3)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("mul,u1", "lacks an operand"),
        ("add,u1,x1", "is a sum"),
        ("u/x", "finite"),
        ("diff,u1,u1", "valid"),
        ("mul,u1,w", "unknown token 'w'"),
        ("exp,const", "cannot hold const"),
    ],
)
def test_a_bad_default_term_is_refused(term, cause):
    with pytest.raises(kd.DiscoverError, match=cause):
        kd.score(heat(), [["u"]], kd.DiscoverConfig(default_terms=(term,), **POINTS))


def test_a_table_refuses_them():
    table = kd.TabularDataset(np.arange(1.0, 21)[:, None], np.arange(20.0))
    with pytest.raises(kd.DiscoverError, match="add_const has no meaning"):
        kd.score(table, [], kd.DiscoverConfig(add_const=True))


def protected_task(data):
    library = {"operators": [*PROTECTED, "sub", "mul"]}
    return make_task(data, kd.DiscoverConfig(guards="protected", library=library, **POINTS))


@pytest.mark.parametrize("name", PROTECTED)
def test_protected_operators_match_numpy(name):
    edges = np.array([0, 1e-9, 1e-3, 1.001e-3, 0.5, 99.9, 100, 800, 9.99e5, 1e6, 1e100])
    u = np.concatenate([edges, -edges])[:, None] * np.ones(12)
    x, t = np.arange(len(u)) + 2.0, np.arange(12.0)
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u, "v": x[:, None] * t**2}, "v_t")
    operands = {"x": x[:, None], "u": u} if name == "div" else {"u": u}
    term = Program.of(data.variables, [name, *operands])
    with np.errstate(all="ignore"):
        expected = PROTECTED[name](*operands.values())
    np.testing.assert_allclose(protected_task(data).space.values([term])[0], expected, rtol=1e-13)
    shown = Program.of(data.variables, [f"protected_{name}", *operands])
    equation = kd.Equation("", ((1.0, shown),), data.variables)
    np.testing.assert_allclose(equation.evaluate(operands), expected)


@pytest.mark.parametrize(
    ("program", "shown"),
    [
        ("div u x", "protected_div(u,x)"),
        ("div u exp x", "div(u,exp(x))"),
        ("mul sqrt u sqrt x", "mul(protected_sqrt(u),sqrt(x))"),
        ("div u sub u u", "protected_div(u,sub(u,u))"),
    ],
)
def test_an_equation_marks_the_protections_that_act(program, shown):
    task = protected_task(forced(0.3))
    (fit,) = task.explain(Batch.of([task.library.encode(program.split())]))
    assert [str(term) for _, term in task.equation(fit).parts] == [shown]


def test_an_equation_with_protections_predicts_as_it_scored():
    rng, data = np.random.default_rng(1), forced(0.3)
    task, unary = protected_task(data), [name for name in PROTECTED if name != "div"]
    programs = [random_program(rng, ["u", "x"], unary, ["div", "mul"], 3) for _ in range(40)]
    programs.append(["div", "u", "sub", "u", "u"])
    values = {"u": data.fields["u"], "x": data.coords["x"][:, None]}
    for fit in task.explain(Batch.of(list(map(task.library.encode, programs)))):
        if fit.reason is None:
            scored = np.tensordot(fit.coefficients, task.space.values(fit.terms), 1)
            equation = task.equation(fit)
            np.testing.assert_allclose(equation.evaluate(values), scored, rtol=1e-6, atol=1e-9)
            assert "nan" not in str(equation) + equation.to_latex()


@pytest.mark.parametrize(
    "fields", [{"default_terms": ["u"]}, {"add_const": True}, {"guards": "protected"}]
)
def test_these_settings_choose_by_reward(fields):
    assert make_task(heat(), kd.DiscoverConfig(**fields)).config.selection == "reward"


def test_a_protected_token_needs_its_guards():
    with pytest.raises(kd.DiscoverError, match="guards='protected'"):
        kd.score(heat(), [["protected_sqrt", "u"]])
    with pytest.raises(kd.DiscoverError, match="guards='protected'"):
        kd.LibraryConfig(["protected_div"])
