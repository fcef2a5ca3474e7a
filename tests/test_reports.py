"""Reports, of results that are given rather than searched for."""

import base64
import html
import re
import string
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import matplotlib
import numpy as np
import pandas as pd
import pytest
from conftest import heat
from matplotlib.colors import SymLogNorm
from matplotlib.text import Text
from test_simulate import HEAT, T, X, grid, known

import discover_tf as kd
from discover_tf.equation.printing import latex_name
from discover_tf.library import Variables
from discover_tf.plotter import VizEngine, charts, formula, maps
from discover_tf.plotter.sections import Picture, sections
from discover_tf.program import Program
from discover_tf.result.history import Record

pytestmark = pytest.mark.filterwarnings("error")

ALWAYS = {"equation", "tree", "contributions", "parity", "pareto"}
ON_A_GRID = ALWAYS | {"field", "left_side"}
SIMULATED = ON_A_GRID | {"simulation", "slices"}


@pytest.fixture(scope="module")
def result():
    return known(heat(X, T, units={"x": "m", "t": "s", "u": "K"}), HEAT)


def render(result, folder, **options):
    """The page, and the names of the figures."""
    page = VizEngine(folder, formats="png").render_all(result, **options).read_text("utf-8")
    assert not list(folder.glob("*.pdf"))
    return page, {path.stem for path in folder.glob("*.png")}


def figures(result):
    items = (item for section in sections(result) for item in section.items)
    return {item.name: item.figure for item in items if isinstance(item, Picture)}


def equation(variables, *terms):
    parts = tuple((1.5, Program.of(variables, term)) for term in terms)
    return kd.Equation("y", parts, variables)


def test_one_page_holds_every_figure_and_table(result, tmp_path):
    rival = known(result.data, {"u": -0.25}).best
    records = [Record(i, 0.1 * i, 0.1, "u", 0.5, 0.4, 5, 9, 9, 0, 1, 0.5) for i in range(1, 4)]
    full = replace(
        result,
        history=pd.DataFrame(records),
        verdict="ambiguous",
        rivals=(rival,),
        uncertainties=(0.00123,),
        stability_votes=((result.best, 63), (rival, 37)),
    )
    before = dict(matplotlib.rcParams)
    page, names = render(full, tmp_path, algorithm="discover")
    assert dict(matplotlib.rcParams) == before
    assert names == SIMULATED | {"rewards", "training"}
    embedded = {base64.b64decode(text) for text in re.findall(r'src="data:[^,]+,([^"]+)', page)}
    assert embedded == {path.read_bytes() for path in tmp_path.glob("*.png")}
    assert not re.search(r"<script|<link|://", page)
    for words in ("u_t = 0.1 u_xx", *full.remarks(), "Rivals", ">0.00123<", ">63<", "batch_size"):
        assert words in page
    assert "<dd>discover</dd>" in page


def test_a_saved_result_is_enough(result, tmp_path):
    result.save(tmp_path / "result.json")
    code = (
        "import sys, discover_tf as kd; from discover_tf.plotter import VizEngine; "
        "VizEngine('.', formats='png').render_all(kd.Result.load('result.json')); "
        "assert not {'tensorflow', 'numba', 'matplotlib.pyplot'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "dataset= or --data" in page
    assert "No search was needed" in page
    assert {path.stem for path in tmp_path.glob("*.png")} == ON_A_GRID


def test_a_dataset_is_simulated_even_with_holes_and_awkward_axes(tmp_path):
    data = heat(np.linspace(2, 1, 40) ** 2, T[::-1], name="later")
    u = data.fields["u"].copy()
    u[10:14, 5:9] = np.nan
    data = replace(data, fields={"u": u})
    page, names = render(replace(known(data, HEAT), data=None), tmp_path, dataset=data)
    assert names == SIMULATED
    assert "relative L2 error" in page


@pytest.mark.parametrize("space", ["xy", "xyz"])
def test_more_space_axes_are_cut_to_a_plane(space, tmp_path):
    coords = {"t": T[:10]} | {axis: X[: 10 + i] for i, axis in enumerate(space)}
    data = grid(coords, {"u": lambda t, *at: np.exp(-0.1 * t) * np.sin(sum(at))})
    result = known(data, HEAT)
    assert render(result, tmp_path)[1] == SIMULATED
    assert ("z = " in figures(result)["left_side"].get_suptitle()) == ("z" in space)


def test_a_constant_field_and_no_terms(tmp_path):
    data = grid({"x": X, "t": T}, {"u": lambda x, t: np.full_like(x, 3)})
    page, names = render(known(data, {}), tmp_path)
    assert "<h1>u_t = 0</h1>" in page
    assert names == SIMULATED - {"contributions"}


def test_without_an_equation_nothing_is_offered_as_the_answer(result, tmp_path):
    page, names = render(replace(result, verdict="none"), tmp_path)
    assert "<h1>No equation explains the data" in page
    assert "u_xx" not in page.partition("Rejected attempts")[0]
    assert 'class="answer"' not in page
    assert names == {"field", "left_side", "parity", "pareto"}


def test_each_equation_of_a_system_has_its_figures_and_a_blow_up_is_told(tmp_path):
    data = grid({"x": X, "t": T}, {"u": np.add, "v": np.subtract}, lhs=["u_t", "v_t"])
    page, names = render(known(data, {"n3 u": 1}, {"u": 2}), tmp_path)
    assert "<h1>v_t = 2 u</h1>" in page
    assert "blew up" in page
    assert names == ON_A_GRID | {f"equation2_{name}" for name in ON_A_GRID}


def test_names_stay_text(tmp_path):
    name, target = "<b>$x", r"$\frac$"
    table = kd.TabularDataset(X, 2 * X, [name], target, name="<i>", units={target: "$"})
    result = known(table, {name: 2})
    page, names = render(result, tmp_path)
    assert names == ALWAYS
    assert html.escape(f"{target} = 2 {name}") in page
    assert not re.search("<[bi]>", page)
    for key in ("tree", "contributions"):
        assert name in [text.get_text() for text in figures(result)[key].findobj(Text)]


def test_any_name_and_any_operator_is_typeset():
    names = [*(f"a{c}b" for c in string.punctuation + " "), "\N{GREEK SMALL LETTER ETA}_0", "_a"]
    variables = Variables(tuple(names), ("x", "t"))
    unary = ["abs", "sqrt", "exp", "logabs", "tanh", "sigmoid", "inv"]
    terms = [[name] for name in names] + [["diff2_x", op, "a_b"] for op in unary]
    lines = formula.equation_figure(equation(variables, *terms)).texts
    assert all(line.get_parse_math() for line in lines)
    boxes = [line.get_window_extent() for line in lines]
    assert len(boxes) > 1
    assert all(upper.y0 > lower.y1 for upper, lower in pairwise(boxes))
    assert latex_name(names[-2]) == "\N{GREEK SMALL LETTER ETA}_{0}"


def test_a_table_given_as_the_dataset_is_predicted(tmp_path):
    result = known(kd.TabularDataset(X, 2 * X, ["a"]), {"a": 2})
    render(result, tmp_path / "own")
    page, _ = render(result, tmp_path, dataset=kd.TabularDataset(T, T**2, ["a"], name="held out"))
    assert "tried on held out" in page
    assert (tmp_path / "parity.png").read_bytes() != (tmp_path / "own/parity.png").read_bytes()


def test_axes_carry_names_values_and_units(result):
    panel = figures(result)["left_side"].axes[0]
    assert (panel.get_xlabel(), panel.get_ylabel()) == ("x [m]", "t [s]")
    assert panel.get_title() == "Observed u_t [K/s]"
    assert figures(result)["field"].axes[0].get_xlim() == pytest.approx((X[0], X[-1]), abs=X[1])


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def test_a_right_fit_to_noisy_data_looks_right():
    data = kd.add_noise(kd.load_dataset("demo-burgers"), 0.2, seed=0)
    result = known(data, {"diff2_x u": 0.1, "mul u diff_x u": -1})
    (score,) = (float(t.split()[-1]) for t in texts(figures(result)["parity"]) if t[:1] == "R")
    assert score > 0.95
    clean = known(kd.load_dataset("demo-burgers"), {"diff2_x u": 0.1, "mul u diff_x u": -1})
    assert result.preview.contributions == pytest.approx(clean.preview.contributions, rel=0.25)


def test_the_rows_shown_are_those_that_were_fitted():
    x, y = np.linspace(0, 2, 14), np.linspace(1, 2, 12)
    data = grid({"x": x, "y": y, "t": T}, {"u": lambda x, y, t: t * (x + 10 * y) + t**2})
    preview = known(data, {"x": 1, "y": 10}).preview
    at = np.meshgrid(*preview.windows.values(), indexing="ij")
    np.testing.assert_allclose(preview.predicted, at[0] + 10 * at[1])
    np.testing.assert_allclose(preview.observed, at[0] + 10 * at[1] + 2 * at[2])


def test_the_tree_and_the_front_speak_as_the_equation_does():
    drawn = figures(result := known(heat(X, T), {"diff2_x u": 0.1, "div n3 u add 2 sin x": -1}))
    assert {"u_xx", "u^3", "sin", "/"} <= texts(drawn["tree"])
    assert not {"n3", "diff2_x"} & texts(drawn["tree"])
    assert any(str(result.equation) in text for text in texts(drawn["pareto"]))


def test_figures_come_as_pdf_and_svg_too(result, tmp_path):
    VizEngine(tmp_path).render_all(replace(result, data=None))
    for name in ON_A_GRID:
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        assert b"/Type3" not in (tmp_path / f"{name}.pdf").read_bytes()
        assert b"<svg" in (tmp_path / f"{name}.svg").read_bytes()
    with pytest.raises(kd.DiscoverError, match="unknown format 'eps'"):
        VizEngine(tmp_path, formats="pdf,eps")


@pytest.mark.parametrize("growth", [0, 5])
def test_two_maps_share_a_scale_that_is_logarithmic_for_a_wide_range(growth):
    values = np.sin(X)[:, None] * np.exp(growth * T)
    figure = maps.comparison_figure(maps.View({"x": X, "t": T}, {}), "ab", values, 0.99 * values)
    first, second, difference = (panel.collections[0].norm for panel in figure.axes[:3])
    assert first is second
    assert isinstance(first, SymLogNorm) == bool(growth)
    assert difference.vmax == pytest.approx(0.01 * first.vmax)


def test_slices_show_a_simulated_peak_above_the_data():
    values = np.sin(X)[:, None] + 0 * T
    figure = charts.slices_figure(maps.View({"x": X, "t": T}, {}), "u", values, 3 * values, T)
    assert figure.axes[0].get_ylim()[1] > 3


def test_arguments_that_cannot_take_effect_are_refused(result, tmp_path):
    table = kd.TabularDataset(X, X, ["a"])
    for shown, options, words in [
        (result, {"algorithm": "sga"}, "unknown algorithm"),
        (result, {"dataset": table}, "needs a PDEDataset"),
        (known(table, {"a": 1}), {"dataset": heat()}, "must be a table"),
        (kd.Model(), {}, "expected model.result_"),
    ]:
        with pytest.raises(kd.DiscoverError, match=words):
            render(shown, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
    (tmp_path / "file").touch()
    with pytest.raises(kd.DiscoverError, match="cannot write"):
        render(result, tmp_path / "file")
