"""Answers that hold a function as a curve, or numbers inside their terms."""

import json
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest
import sympy
from conftest import heat
from matplotlib.figure import Figure
from test_simulate import known

import discover_tf as kd
from discover_tf.core_pde import make_problems, preview
from discover_tf.functions.curve import Basis, Curve
from discover_tf.library import Variables
from discover_tf.plotter.sections import Picture, Table, sections
from discover_tf.program import MAX_PROGRAM_LENGTH, Program
from discover_tf.result.records import Entry, InnerNumber
from discover_tf.run.fit import _summary

DATA = heat(np.linspace(0, 2 * np.pi, 48, endpoint=False), np.linspace(0, 1, 30))
FLUX = "diff_x mul D u diff_x u"


def curve(name, function, basis, size=24, argument="u"):
    nodes = basis.nodes(size)
    coefficients = np.linalg.solve(basis.values(nodes, size), function(nodes)).tolist()
    covariance = np.diag([1e-4] + [0] * (size - 1)).tolist()
    return Curve(name, argument, basis, tuple(coefficients), tuple(map(tuple, covariance)))


def entry(parts, *curves):
    variables = Variables(("u",), ("x", "t"), curves=curves)
    programs = tuple((w, Program.of(variables, text.split())) for text, w in parts.items())
    return Entry(kd.Equation("u_t", programs, variables, True), programs[0][1], 0.9, 1e-4, 1)


@pytest.fixture(scope="module")
def result():
    """The heat equation, nearly. On the front, another curve has the answer's name."""
    diffusivity = curve("D", lambda u: 0.1 + 1e-4 * u, Basis(-3, 3, 2))
    best = entry({FLUX: 1.0, "mul u sin mul 3.7 x": 1e-5}, diffusivity)
    other = entry({"D x": 1.0}, curve("D", np.cos, Basis(0, 7), 5, "x"))
    return replace(
        known(DATA, {"diff2_x u": 0.1}),
        best=best,
        front=(other, best),
        verdict="approximate",
        preview=preview(next(make_problems(DATA, kd.DiscoverConfig())), best.equation),
        inner_numbers=(InnerNumber(1, (4,), 3.7, 0.01, name="<k>"),),
    )


def test_a_curve_is_an_undefined_function():
    equation = entry({FLUX: 1.0}, curve("D", np.exp, Basis(0, 1))).equation
    u, u_x, u_xx = sympy.symbols("u u_x u_xx")
    d = sympy.Function("D")(u)
    assert equation.to_sympy() == 1.0 * d * u_xx + 1.0 * d.diff(u) * u_x**2
    assert str(equation) == "u_t = D(u) u_xx + D'(u) u_x^2"
    assert equation.to_latex() == "u_{t} = D(u) u_{xx} + D'(u) u_{x}^{2}"
    assert equation.short_form() == "u_t = (D(u) u_x)_x"


@pytest.mark.parametrize("width", [0, 2])
def test_curves_evaluate_as_their_formulas_and_are_flat_beyond_their_range(width):
    curves = curve("F", np.sin, Basis(-1, 2, width)), curve("g", np.exp, Basis(-1, 2), 24, "u_x")
    found = entry({"diff3_x F u": 1.0, "diff_x mul u g diff_x u": 2.0}, *curves).equation
    exact = entry({"diff3_x sin u": 1.0, "diff_x mul u exp diff_x u": 2.0}).equation
    rng = np.random.default_rng(0)
    values = {name: rng.uniform(-1, 2, 50) for name in exact.symbols()}
    np.testing.assert_allclose(found.evaluate(values), exact.evaluate(values), atol=1e-5)
    beyond = {name: np.array([5.0]) for name in values}
    assert found.evaluate(beyond) == pytest.approx(2 * 5 * math.exp(2))


@pytest.mark.parametrize("weak_form", [True, False])
@pytest.mark.parametrize("text", ["mul f u diff2_x u", "mul f u mul f u diff2_x u"])
def test_the_preview_holds_a_curve_at_its_ends_even_if_too_long_for_a_kernel(text, weak_form):
    f = curve("f", lambda u: 2 + u, Basis(-1.1, 0.7, 1.5), 32)
    found = entry({text: 1.0}, f)
    size = len(found.program.with_curves_written_out().tokens)
    assert (size > MAX_PROGRAM_LENGTH) == (text.count("f u") == 2)
    exact = entry({text.replace("f u", " ".join(["add 2", *f.basis.clipped(["u"])])): 1.0})
    problem = next(make_problems(DATA, kd.DiscoverConfig(weak_form=weak_form)))
    shown, expected = (preview(problem, each.equation).predicted for each in (found, exact))
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(shown, expected, atol=1e-7 * np.nanmax(abs(expected)))


def test_a_curve_is_a_callable_a_table_and_a_plot(result):
    d = result.curves["D"]
    assert d([[0, 3]]) == pytest.approx(np.array([[0.1, 0.1003]]))
    assert d(9, outside="hold") == pytest.approx(0.1003)
    assert np.isnan(d([0, 9], outside="nan")).tolist() == [False, True]
    for call, words in [
        (lambda: d(9), "from -3 to 3, not at 9"),
        (lambda: d(0, outside="extend"), "hold"),
        (lambda: d.table(1), "at least 2"),
    ]:
        with pytest.raises(kd.DiscoverError, match=words):
            call()
    middle = {"argument": 0, "value": 0.1, "low": 0.08, "high": 0.12}
    assert d.table(n=3).iloc[1].to_dict() == pytest.approx(middle)
    panel = d.plot(Figure().subplots())
    assert (panel.get_ylabel(), len(panel.lines), len(panel.collections)) == ("D(u)", 1, 1)
    assert replace(result, verdict="none").curves == {}


def test_every_view_shows_the_short_form_the_curve_and_the_numbers(result):
    headline, expanded, _, remark, *_ = str(result).splitlines()
    assert headline == "u_t = (D(u) u_x)_x + 1e-05 u sin(3.7 x)"
    assert expanded == f"Expanded: {result.equation}"
    assert "result.curves['D']" in remark
    assert "library.constants" not in str(result)
    row = ["u sin(3.7 x)", "<k>", 3.7, 0.01, 3.68, 3.72, False]
    assert list(result.numbers().iloc[0]) == pytest.approx(row)
    assert "<k>" in str(result)
    assert "&lt;k&gt;" in result._repr_html_()
    assert result._repr_html_().startswith(r"<div>$$u_{t} = \left(D(u) u_{x}\right)_{x}")
    items = sections(result)[0].items
    pictures = {item.name: item.figure for item in items if isinstance(item, Picture)}
    assert [text.get_parse_math() for text in pictures["equation"].texts] == [True, True]
    assert "D'(u)" in [text.get_text() for text in pictures["tree"].axes[0].texts]
    assert pictures["curves"].axes[0].get_ylabel() == "D(u)"
    assert any(isinstance(item, Table) and "snapped" in item.frame for item in items)


def test_an_answer_without_a_curve_shows_a_shorter_form_second(result):
    best = entry({"diff2_x pow u 1.7": 0.12})
    shown = replace(result, best=best, inner_numbers=())
    assert str(shown).splitlines()[:2] == [str(best.equation), "In short: u_t = 0.12 (u^1.7)_xx"]
    assert shown.numbers().empty
    assert "snapped" not in str(shown)
    assert "library.constants" in str(shown)
    assert "constants" not in str(replace(shown, config=shown.config.replace(open_form=True)))


def test_another_order_of_the_same_terms_is_not_shorter():
    assert not entry({"1": 3.0, "u": -2.0}).equation.has_shorter_form


def test_it_saves_pickles_and_simulates(result, tmp_path):
    unbounded = InnerNumber(1, (4,), 3.7, math.inf, is_snapped=True)
    result = replace(result, inner_numbers=(*result.inner_numbers, unbounded))
    result.save(tmp_path / "result.json")
    for copy in (kd.Result.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        for name in ("best", "front", "inner_numbers", "curves"):
            assert getattr(copy, name) == getattr(result, name)
        assert str(copy) == str(result)
        assert copy.simulate(DATA).error < 1e-3
    summary = json.loads(json.dumps(_summary(result), allow_nan=False))
    assert [row["uncertainty"] for row in summary["numbers"]] == [0.01, None]
    assert summary["curves"]["D"][0]["argument"] == -3


@pytest.mark.parametrize(
    ("where", "change", "words"),
    [
        ("curve", {"coefficients": []}, "1 to 256 coefficients"),
        ("curve", {"covariance": [[1.0]]}, "not 24 by 24"),
        ("curve", {"coefficients": [math.nan] * 24}, "not finite"),
        ("curve", {"high": math.inf}, "not finite"),
        ("curve", {"low": 3}, "low below high"),
        ("curve", {"width": -1}, "negative width"),
        *(("curve", {"name": name}, "of its own") for name in ("u", "u_x", "sin", "<b>", "1")),
        ("other", {"parts": [[1, ["D", "sin", "x"]]]}, "not applied to one symbol"),
        ("other", {"curves": []}, "unknown token"),
        ("number", {"part": 2}, "equation lacks"),
        ("number", {"positions": [99]}, r"no numbers at \[99\]"),
        ("number", {"positions": [0]}, r"no numbers at \[0\]"),
        ("number", {"value": math.nan}, "finite value"),
        ("number", {"uncertainty": -1}, "negative uncertainty"),
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, where, change, words):
    result.save(path := tmp_path / "result.json")
    saved = json.loads(path.read_text())
    lists = {"curve": saved["best"]["curves"], "other": saved["front"]}
    lists.get(where, saved["inner_numbers"])[0].update(change)
    path.write_text(json.dumps(saved))
    with pytest.raises(kd.DiscoverError, match=words):
        kd.Result.load(path)


@pytest.mark.parametrize(
    ("text", "expanded", "short"),
    [
        ("exp mul -2.0 n2 sub x 3.1", "2 exp(-2 (x - 3.1)^2)", None),
        ("inv n2 add 1 mul 0.3 n2 diff_x u", "2/(0.3 u_x^2 + 1)^2", None),
        ("diff_x diff_x pow u 1.7", "3.4 u^0.7 u_xx + 2.38 u_x^2/u^0.3", "2 (u^1.7)_xx"),
        ("diff_x mul exp u diff_x u", "2 u_xx exp(u) + 2 u_x^2 exp(u)", "2 (exp(u) u_x)_x"),
        ("mul add 1 x div u add 2 u", "2 u/(u + 2) + 2 u x/(u + 2)", "2 u (x + 1)/(u + 2)"),
        ("sub diff_x mul 0.5 n2 u 1", "2 u u_x - 2", "(u^2)_x - 2"),
        (f"sin mul {2 * math.pi / 3} x", "2 sin(2.094 x)", "2 sin(2 pi x/3)"),
        (f"mul {-math.pi} u", "-6.283 u", "-2 pi u"),
        ("sin mul 3.14159 x", "2 sin(3.142 x)", None),
    ],
)
def test_factored_and_short_forms(text, expanded, short):
    equation = entry({text: 2.0}).equation
    assert str(equation) == f"u_t = {expanded}"
    assert equation.short_form() == f"u_t = {short or expanded}"
