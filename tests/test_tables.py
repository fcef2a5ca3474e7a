import naive
import numpy as np
import pandas as pd
import pytest
import sympy
from conftest import heat, make_task, published, random_program, recorded

import discover_tf as kd
from discover_tf.program import Batch

TLC = kd.DiscoverConfig(seed=0, batch_size=1000, max_length=15, reward_alpha=0.005)
RNG = np.random.default_rng(0)
A, B = RNG.uniform(0.5, 2, (2, 600))


def table(y, a=A, b=B):
    return kd.TabularDataset(np.column_stack([a, b]), y, ["a", "b"])


def test_kds_rewards_given_its_constants():
    rows = recorded("kd/rewards_tlc.jsonl")
    programs = []
    for row in rows:
        constants = iter(row["constants"] or [1.0] * 9)
        programs.append([repr(next(constants)) if t == "const" else t for t in row["tokens"]])
    frame = kd.score(published("tlc-cc"), programs, TLC)
    assert list(frame.valid) == [row["valid"] for row in rows]
    np.testing.assert_allclose(frame.reward, [row["reward"] for row in rows], rtol=0, atol=1e-9)


def test_constants_fit_no_worse_than_kds():
    rows = [row for row in recorded("kd/rewards_tlc.jsonl") if row["valid"]]
    frame = kd.score(published("tlc-cc"), [row["tokens"] for row in rows], TLC)
    assert np.mean(frame.nmse <= np.array([row["nmse"] for row in rows]) + 1e-6) >= 0.95


def test_the_table_example_of_kds_documentation():
    model = kd.Model(algorithm="discover", generations=200, config=TLC, verbose=False)
    result = model.fit(published("tlc-cc")).result_
    (law,) = (entry for entry in result.pareto_front() if entry.complexity == 5)
    assert (round(law.loss, 4), round(law.scale, 3)) == (0.1235, 6.634)
    assert result.equation.form == "REGRESSION"
    data = published("tlc-cc")
    assert np.mean((result.predict(data.X) - data.y) ** 2) / data.y.var() == pytest.approx(
        result.nmse
    )


@pytest.mark.parametrize("operator", naive.POINTWISE)
def test_a_constant_is_found_through_every_operator(operator):
    """An exact fit in a few steps needs the operator's exact derivative."""
    binary = operator in ("add", "sub", "mul", "div", "pow")
    inner = 0.4 * A + 0.1
    y = B + naive.POINTWISE[operator](*([B, inner] if binary else [inner]))
    program = ["add", "b", operator, *["b"] * binary, "add", "mul", "const", "a", "0.1"]
    assert kd.score(table(y), [program]).nmse[0] < 1e-12


@pytest.mark.parametrize(
    ("unit_a", "unit_b", "unit_y"), [(1, 1, 1), (1e-9, 3e7, 1e20), (4e5, 1e-4, 1e-12)]
)
def test_constants_do_not_depend_on_units(unit_a, unit_b, unit_y):
    programs = ["div a add b const", "mul a exp mul const b", "div add a const sub const n2 b"]
    laws = [A / (B + 0.07), A * np.exp(-2.5 * B), (A - 1.2) / (6 - B**2)]
    for program, y in zip(programs, laws, strict=True):
        data = table(unit_y * y, unit_a * A, unit_b * B)
        assert kd.score(data, [program.split()]).nmse[0] < 1e-12


def test_random_formulas_score_as_in_numpy():
    rng, y = np.random.default_rng(1), np.sin(A) + B
    operators = ["n2", "n3", "log", "sin", "exp"], ["add", "sub", "mul", "div"]
    programs = [
        ["mul", "a", *random_program(rng, ["a", "b", "const"], *operators, 3)] for _ in range(80)
    ]
    frame = kd.score(table(y), programs)
    assert frame.valid.sum() > 60
    for row in frame[frame.valid].itertuples():
        stack = []
        for name in reversed(row.terms[0]):
            if name in naive.POINTWISE:
                arguments = [stack.pop() for _ in range(1 + (name in operators[1]))]
                with np.errstate(all="ignore"):
                    stack.append(naive.POINTWISE[name](*arguments))
            else:
                stack.append({"a": A, "b": B}[name] if name in "ab" else np.float64(name))
        nmse = np.mean((y - row.coefficients[0] * stack[0]) ** 2) / y.var()
        assert row.nmse == pytest.approx(nmse, rel=1e-5)
        assert row.reward == pytest.approx((1 - 0.01 * len(row.terms[0])) / (1 + row.nmse**0.5))


def test_a_tree_is_fitted_once(monkeypatch):
    task = make_task(table(A / B), kd.DiscoverConfig())
    batch = Batch.of([task.library.encode(["add", "a", "const"])] * 2)
    first = task.score(batch).reward
    monkeypatch.setattr("discover_tf.const.fit_programs", None)
    assert task.score(batch).reward.tolist() == first.tolist()


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("add const 2", "no column"),
        ("add a", "complete tree"),
        ("a b", "complete tree"),
        ("log sub a b", "log(sub(a,b))"),
    ],
)
def test_reasons(program, words):
    assert words in kd.score(table(A), [program.split(), ["a"]]).reason[0]


def test_a_dataframe_with_odd_names_and_holes():
    frame = pd.DataFrame({"<b>$x": A, "flow rate": B, "p": 3 * A / (B + 0.25)})
    frame.loc[:4, "flow rate"] = np.nan
    data = kd.TabularDataset.from_frame(frame, "p")
    result = kd.Model(generations=10, verbose=False).fit(data).result_
    assert str(result.equation) == "p = 3 <b>$x/(flow rate + 0.25)"
    assert result.n_left_out == 5
    assert result.equation.to_sympy().free_symbols == {sympy.Symbol(n) for n in frame.columns[:2]}
    np.testing.assert_allclose(result.predict(frame.iloc[5:, ::-1]), frame.p[5:], rtol=1e-6)
    assert "<b>" not in result._repr_html_()


def test_more_operators_on_request():
    library = kd.LibraryConfig(["mul", "exp"])
    model = kd.Model(generations=10, library=library, verbose=False).fit(
        table(2 * np.exp(-0.7 * A))
    )
    assert str(model.result_.equation) == "y = 2 exp(-0.7 a)"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: kd.TabularDataset(np.ones((5, 2)), np.ones(4)), "5 rows but y"),
        (lambda: kd.TabularDataset(pd.DataFrame({"k": ["p", "q", "r"]}), [1, 2, 3]), "column 'k'"),
        (lambda: kd.TabularDataset(A, B, ["const"]), "rename"),
        (lambda: kd.score(table(A**0), []), "same in every row"),
        (
            lambda: kd.score(table(A), [], kd.DiscoverConfig(weak_form=True)),
            "no meaning on a table",
        ),
        (lambda: kd.score(table(A), [["diff_x", "a"]]), "unknown token"),
    ],
)
def test_bad_tables(call, words):
    with pytest.raises(kd.DiscoverError, match=words):
        call()


@pytest.mark.parametrize("weak_form", [False, True])
def test_a_constant_inside_a_pde_term(weak_form):
    x, t = np.linspace(0, 2, 50), np.linspace(0, 1, 60)
    u = np.log(np.exp(1.7 * np.sin(2 * x))[:, None] + 1.7 * 0.5 * t) / 1.7  # u_t = 0.5 exp(-1.7 u)
    data = kd.PDEDataset.from_arrays({"x": x, "t": t}, {"u": u})
    program = ["add", "diff2_x", "u", "exp", "mul", "const", "u"]
    row = kd.score(data, [program], kd.DiscoverConfig(weak_form=weak_form)).iloc[0]
    assert float(row.terms[1][2]) == pytest.approx(-1.7, rel=1e-4)
    assert row.coefficients == pytest.approx([0, 0.5], abs=1e-4)


def test_a_constant_below_a_derivative_has_a_reason():
    frame = kd.score(heat(), [["diff_x", "exp", "mul", "const", "u"], ["mul", "const"]])
    assert "below a derivative" in frame.reason[0]
    assert "complete tree" in frame.reason[1]


def test_a_guard_that_acts_is_written_into_the_equation():
    data = published("tlc-cc")  # r is 0 in three rows
    task = make_task(data, TLC.replace(library={"operators": ["add", "div", "log"]}))
    for text in ("add R_F div r r", "add R_F log r", "div r R_F"):
        (fit,) = task.explain(Batch.of([task.library.encode(text.split())]))
        predicted = task.design(fit)[:, 0]
        assert np.mean((predicted - data.y) ** 2) / data.y.var() == pytest.approx(fit.nmse)
        assert ("1e-10" in str(task.equation(fit))) == (text != "div r R_F")
