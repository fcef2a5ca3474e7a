"""Judging laws with numbers inside their terms, and the keys of runs across releases."""

import json
import shutil
from pathlib import Path

import pytest
import sympy

import discover_tf as kd
from discover_tf.config.presets import PRESETS
from discover_tf.library import Variables
from discover_tf.sweep import SweepResult, keys
from discover_tf.sweep.plan import make_plan
from discover_tf.sweep.recovery import coefficient_error, known_terms
from discover_tf.sweep.spec import read_spec

GRID = Variables(("u",), ("x", "t"))
STORED = Path(__file__).parent / "stored" / "sweep_v1"
FRACTIONAL_FLOW = "diff_x(u^2/(u^2 + 0.5*(1 - u)^2))"


def error_of(found, known):
    return coefficient_error(known_terms(found, GRID), known_terms(known, GRID))


@pytest.mark.parametrize(
    ("found", "known", "error"),
    [
        ("0.204*diff_x(u^0.707*u_x)", "0.12*diff2_x(u^1.7)", 0.0233),
        ("1.53 - 0.9/(0.6 + u^2)", "1.5*u^2/(0.6 + u^2)", 0.02),
        ("sin(2.323*t + 1.571)", "cos(2.3*t)", 0.01),
        ("0.12*exp(u)^1.313", "0.12*exp(1.3*u)", 0.01),
        ("0.4444*u*(1 - u)*u_x/(u^2 - 0.6667*u + 0.3333)^2", FRACTIONAL_FLOW, 0),
        ("1.5*exp(-2*(x - 3.001)^2) + u", "1.5*exp(-2*(x - 3)^2) + u", 0.012),
        ("u_xx + sin(2.1*x - 1.6*t)", "u_xx + sin(2*x - 1.6*t)", 0.05),
        ("u_xx + 0.41*u*log(u^2)", "u_xx + 0.8*u*log(u)", 0.025),
        ("u_xx + 1e-9*u/(0.00102 + u)", "u_xx + 1e-9*u/(0.001 + u)", 0.02),
        ("sqrt(-1.02 - u)", "sqrt(-1 - u)", 0.02),
        ("u - 20*exp(1.3*u)", "u + exp(1.31*u)", 21),
    ],
)
def test_one_law_in_another_spelling_is_recovered(found, known, error):
    assert error_of(found, known) == pytest.approx(error, abs=5e-4)


@pytest.mark.parametrize(
    ("found", "known"),
    [
        ("1 + 1.3*u + 0.845*u^2 + 0.366*u^3", "exp(1.3*u)"),
        ("exp(-0.35/u)", "u/(0.4 + u)"),
        ("u/(0.5 + u)", "u/(0.4 + u)"),
        ("u/(0.41 + u) + 1e-5*u^2", "u/(0.4 + u)"),
        ("cos(2.3*t + 0.001)", "cos(2.3*t)"),
        ("0.5*exp(1.29*u) + 0.5*exp(1.31*u)", "exp(1.3*u)"),
        ("u_xx + u^2", "u_xx + u^2.05"),
        ("abs(u)", "u"),
        ("sqrt(u - 1.1)", "sqrt(1.1 - u)"),
    ],
)
def test_an_imitation_or_a_needless_part_is_a_miss(found, known):
    assert error_of(found, known) is None


def test_a_curve_is_never_a_recovery(tmp_path):
    curve = {sympy.Function("f")(sympy.Symbol("u")): 1.0}
    assert coefficient_error(curve, curve) is None

    folder = shutil.copytree(STORED, tmp_path / "sweep")
    path = folder / "runs" / f"{SweepResult.load(folder).table.run[0]}.json"
    record = json.loads(path.read_text())
    record["outcomes"]["u_t"] |= {"parts": [[1.0, ["f", "u"]]], "has_curve": True}
    path.write_text(json.dumps(record))
    assert list(SweepResult.load(folder).table.recovered[:2]) == [False, True]


def keys_of(*variants):
    spec = {"data": "demo-burgers", "variants": {f"v{i}": v for i, v in enumerate(variants)}}
    return [run.key for run in make_plan(read_spec(spec)).runs]


def test_keys_are_those_of_earlier_releases():
    earlier = {
        "ef9fe03056d7f12e952534a1": {},
        "62cd856ce30c75209b223ba2": {"aggregator": False, "n_iterations": 3, "patience": 5},
        "f9db4ef8228852a315f9509c": {"reference": "kd"},
        "133acf3accba749432725744": {"preset": "chafee"},
        "d97b0d65a50c8eada5af9274": {"preset": "paper-kdv", "reference": "None"},
        "3973a079ee0df923071d7539": {"preset": "burgers", "aggregator": "None", "patience": 15},
        "4548e22433c43557b81b22b4": {"preset": "auto-table"},
    }
    assert keys_of(*earlier.values()) == list(earlier)


def test_a_key_belongs_to_one_config_from_whichever_preset():
    values = [{"open_form": value} for value in ("None", False, True)]
    by_auto, by_hand = keys_of(*values), {"preset": "chafee", "aggregator": True}
    assert len({*by_auto, *keys_of(*(by_hand | each for each in values))}) == 6
    assert by_auto[0] == keys_of({})[0]
    spelled_out = PRESETS["auto"] | {"preset": "auto-table", "reward_alpha": 0.01}
    assert keys_of(*(spelled_out | each for each in values)) == by_auto


def test_any_field_that_auto_gains_leaves_its_key(monkeypatch):
    before = keys_of({})
    monkeypatch.setitem(PRESETS, "auto", PRESETS["auto"] | {"conservative": True})
    monkeypatch.setattr(keys, "_preset_fields", keys._preset_fields.__wrapped__)
    assert keys_of({}) == before != keys_of({"conservative": False})


def test_the_uptake_demo_obeys_its_equation():
    data = kd.load_dataset("demo-uptake")
    scores = kd.score(data, [["add", "diff2_x", "u", "div", "u", "add", "0.4", "u"]])
    assert scores.nmse[0] < 1e-9
