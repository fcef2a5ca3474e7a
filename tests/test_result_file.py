import dataclasses
import json
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from conftest import heat

import discover_tf as kd

STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module", params=["grid", "table"])
def result(request):
    a = np.linspace(1, 2, 30)
    data = heat() if request.param == "grid" else kd.TabularDataset(a, np.sin(a), ["<b>$x"])
    config = kd.DiscoverConfig(n_iterations=3, stability_selection=2, crop=None)
    return kd.Model(config=config, verbose=False).fit(data).result_


def test_a_result_loads_back_whole(result, tmp_path):
    result.save(tmp_path / "new/result.json")
    loaded = kd.Result.load(tmp_path / "new/result.json")
    for field in dataclasses.fields(result):
        if field.name not in ("history", "preview", "data", "controller"):
            assert getattr(loaded, field.name) == getattr(result, field.name), field.name
    assert loaded.history.equals(result.history)
    np.testing.assert_equal(vars(loaded.preview), vars(result.preview))
    assert str(loaded) == str(result)


def test_loading_needs_neither_tensorflow_nor_numba(result, tmp_path):
    result.save(tmp_path / "result.json")
    code = (
        "import sys, discover_tf as kd; print(kd.Result.load('result.json').equation); "
        "assert not {'tensorflow', 'numba'} & sys.modules.keys()"
    )
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.strip() == str(result.equation)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda saved: [saved], "not a saved result"),
        (lambda saved: saved | {"version": 99}, "version 99; upgrade"),
        (lambda saved: {k: v for k, v in saved.items() if k != "front"}, "required field `front`"),
        (lambda saved: saved | {"verdict": 3}, "Expected `str`.*verdict"),
        (lambda saved: saved | {"n_left_out": "none"}, "Expected `int`.*n_left_out"),
        (lambda saved: saved | {"seconds": {"scoring": "long"}}, "Expected `float`.*seconds"),
        (lambda saved: saved | {"history": saved["history"] | {"baseline": ["a"]}}, "baseline"),
        (lambda saved: saved | {"terms": []}, "not those of its equation"),
        (lambda saved: saved | {"best": saved["best"] | {"tokens": ["add"]}}, "complete tree"),
        (lambda saved: saved | {"best": saved["best"] | {"tokens": ["exit()"]}}, "unknown token"),
    ],
)
def test_a_damaged_file_is_refused(result, tmp_path, damage, words):
    path = tmp_path / "result.json"
    result.save(path)
    path.write_text(json.dumps(damage(json.loads(path.read_text()))))
    with pytest.raises(kd.DiscoverError, match=words):
        kd.Result.load(path)


def test_a_value_of_any_wrong_type_is_refused_or_harmless(tmp_path):
    saved = json.loads((STORED / "noisy_v2.json").read_text())
    for outer, name in [(saved, k) for k in saved] + [
        (saved["preview"], k) for k in saved["preview"]
    ]:
        right = outer[name]
        for outer[name] in ("text", 7, None, [["a"]], {"a": "b"}):
            (tmp_path / "result.json").write_text(json.dumps(saved))
            with suppress(kd.DiscoverError):
                loaded = kd.Result.load(tmp_path / "result.json")
                assert loaded.verdict in str(loaded)
                assert loaded.verdict in loaded._repr_html_()
        outer[name] = right


def test_an_earlier_results_figures_stay_with_their_terms(tmp_path):
    """It was saved as 3 sin(u) - 2 u^2 + 0.5 sqrt(u^3)/u, with uncertainties of 1%."""
    kd.Result.load(STORED / "unsimplified_v2.json").save(tmp_path / "again.json")
    saved = json.loads((tmp_path / "again.json").read_text())
    saved["terms"].reverse()
    saved["terms"][0]["term"] = "as another SymPy may print it"
    (tmp_path / "reordered.json").write_text(json.dumps(saved))
    for path in (STORED / "unsimplified_v2.json", tmp_path / "reordered.json"):
        rows = kd.Result.load(path).coefficients().set_index("term")
        rows = rows.loc[["sin(u)", "u^2", "sqrt(u)"]]
        assert list(rows.uncertainty) == pytest.approx([0.03, 0.02, 0.005])
        assert list(rows.contribution) == pytest.approx([6.2785, 31.078, 2.1741], rel=1e-4)
        assert rows.selected["sqrt(u)"] == 0.75


def test_a_file_of_version_3_opens():
    result = kd.Result.load(STORED / "noisy_v3.json")
    assert (result.verdict, list(result.coefficients().term)) == ("settled", ["u_xx"])
    assert 0 < result.uncertainties[0] < 0.001
    assert result.preview.observed.shape == tuple(map(len, result.preview.windows.values()))


@pytest.mark.parametrize("name", ["grid_v1", "table_v1", "noisy_v2", "noisy_v3"])
def test_an_earlier_version_saves_as_the_present_one(name, tmp_path):
    assert json.loads((STORED / f"{name}.json").read_text())["version"] == int(name[-1])
    earlier = kd.Result.load(STORED / f"{name}.json")
    assert not (earlier.equation.is_factored or earlier.curves or earlier.inner_numbers)
    earlier.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_text())["version"] == 4
    again = kd.Result.load(tmp_path / "again.json")
    assert (again.best, again.front, str(again)) == (earlier.best, earlier.front, str(earlier))


def test_the_verdict_and_the_front_are_always_printed(result):
    for verdict in ("settled", "ambiguous", "approximate", "none", "unchecked"):
        shown = dataclasses.replace(result, verdict=verdict)
        assert re.search(rf"\nVerdict: {verdict}\. [^.]+\.\n", str(shown))
        assert f"Verdict: {verdict}" in shown._repr_html_()
    assert all(str(entry.equation) in str(result) for entry in result.pareto_front())


def test_a_notebook_shows_the_equation_and_a_ranked_table(result):
    shown = result._repr_html_()
    assert shown.startswith("<div>$$")
    assert "<table" in shown
    assert "<b>" not in shown
    assert result.ranking().chosen.sum() == 1


def test_the_stability_vote_picks_the_answer(result):
    assert sum(votes for _, votes in result.stability_votes) == 100
    assert result.best == max(result.stability_votes, key=lambda pair: pair[1])[0]


@pytest.mark.parametrize(
    ("name", "equation", "rivals"),
    [("grid_v1", "u_t = -0.1 u", 2), ("table_v1", "y = 2/(a + 0.5)", 0)],
)
def test_files_of_released_versions_open(name, equation, rivals):
    result = kd.Result.load(STORED / f"{name}.json")
    assert (str(result.equation), len(result.rivals), len(result.history)) == (equation, rivals, 2)
    np.testing.assert_allclose(result.preview.predicted, result.preview.observed, atol=1e-9)


def test_a_file_of_version_2_opens():
    result = kd.Result.load(STORED / "noisy_v2.json")
    assert (str(result.equation), result.selection_rates["u_xx"]) == ("u_t = 0.1002 u_xx", 1)
    assert result.noise["u"] == pytest.approx(0.011, abs=1e-3)
    assert result.notes
    assert result.provenance["devices"]["scorer"] == "cpu"
