"""Specs, judging, tables and the sharing of CPUs. Nothing here starts a search."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import heat

import discover_tf as kd
from discover_tf.library import Variables
from discover_tf.run import main
from discover_tf.runtime import cpus
from discover_tf.sweep import SweepResult, check_sweep, local, merge_sweep, run_sweep
from discover_tf.sweep.figures import _curves
from discover_tf.sweep.plan import make_plan
from discover_tf.sweep.process import worker_environment
from discover_tf.sweep.recovery import coefficient_error, known_terms
from discover_tf.sweep.spec import read_spec
from discover_tf.sweep.summary import summarise

STORED = Path(__file__).parent / "stored" / "sweep_v1"
GRID = Variables(("u",), ("x", "t"))
TOML = """
data = "demo-burgers"
seeds = [3, 5]
preset = "chafee"
[variants]
plain = {}
free = { soft_length_loc = "None", library.operators = ["add", "diff_x"] }
[grid]
epsilon = [0.1, 0.2]
"""


def runs(spec):
    return make_plan(read_spec(spec)).runs


def test_a_spec_is_a_product_with_seeds_innermost(tmp_path):
    (tmp_path / "spec.toml").write_text(TOML)
    found = runs(tmp_path / "spec.toml")
    assert [(run.variant, run.point["epsilon"], run.seed) for run in found] == [
        (variant, epsilon, seed)
        for variant in ("plain", "free")
        for epsilon in (0.1, 0.2)
        for seed in (3, 5)
    ]
    library = {"operators": ["add", "diff_x"], "every_axis": True}
    assert kd.DiscoverConfig(**found[-1].config) == kd.DiscoverConfig.chafee_preset(
        soft_length_loc=None, epsilon=0.2, library=library
    )
    (tmp_path / "windows.TOML").write_bytes(TOML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert runs(tmp_path / "windows.TOML") == found


def test_a_key_follows_the_data_and_the_config_but_no_label(tmp_path):
    def key(scale=1, config=None, **entry):
        data = heat()
        np.savez(tmp_path / "heat.npz", u=scale * data.fields["u"], **data.coords)
        spec = {"data": {"source": "heat.npz", **entry}, "config": config or {}}
        (tmp_path / "spec.json").write_text(json.dumps(spec))
        return runs(tmp_path / "spec.json")[0].key

    assert key() == key(name="other", equation="u_t = u_xx") == key(config={"epsilon": 0.02})
    assert len({key(), key(2), key(periodic="x"), key(config={"epsilon": 0.5})}) == 4


def known(equation):
    return {"data": {"source": "demo-burgers", "equation": equation}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Seeds": 3}, "did you mean 'seeds'"),
        ({"seeds": 0}, "seeds must be"),
        ({"seeds": 10**12}, "seeds must be"),
        ({"seeds": [1, 1]}, "appears twice"),
        ({"seeds": 60_000, "grid": {"epsilon": [0.1, 0.2]}}, "over the limit"),
        ({"data": []}, "data is missing"),
        ({"data": ["demo-burgers"] * 2}, "its own name"),
        ({"data": ["demo-burgers", "absent.npz"]}, "no such file"),
        ({"preset": "paper"}, "unknown paper case"),
        ({"config": {"seed": 1}}, "use seeds"),
        ({"config": {"epsilon": {"a": 1}}}, "has no field"),
        ({"config": {"repeat_tokens": ["ad"]}}, "unknown token"),
        ({"config": {"crop": [{"axis": "y"}]}}, "axis to crop"),
        ({"grid": {"epsilon": 0.1}}, "must be a list"),
        ({"grid": {"epsilon": [0.1, 2]}}, "epsilon=2: epsilon must be at most 1"),
        ({"grid": {"epsilon": [0.1]}, "config": {"epsilon": 0.2}}, "is in the grid"),
        ({"variants": {"a": {"atention": False}}}, "did you mean 'attention'"),
        ({"variants": {"a": {"library.operators": ["diff_y"]}}}, "unknown token"),
        (known("u_xx"), "with its left side"),
        (known("v_t = u"), "unknown left side"),
        (known("u_t = u_yy"), "unknown symbol"),
        (known("u_t = open('made', 'w')"), "cannot read"),
        (known("u_t = sqrt(-1)*u"), "real and finite"),
        (known("u_t = (((9^5)^5)^5)^5"), "powers of powers"),
        (known("u_t = diff4_x(u*diff_x(exp(u)))"), "may reach order 4"),
        (known("u_t = " + "u+" * 600 + "u"), "at most 1000"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_is_written(change, message, tmp_path):
    with pytest.raises(kd.DiscoverError, match=message):
        run_sweep({"data": "demo-burgers"} | change, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--shard 0/4", "from 1 to N"),
        ("--shard 2", "I/N"),
        ("--workers 0", "above 0"),
        ("--cluster sge --workers 1", "unknown cluster"),
        ("--cluster slurm", "needs workers"),
        ("--cluster-option queue=a", "need a cluster"),
        ("--merge --workers 2", "run nothing"),
        ("--merge", "cannot read"),
        ("-o .", "has other files"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("spec.toml").write_text(TOML)
    assert main(["sweep", "spec.toml", *options.split()]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "content", [b"data = [", b"\xff\xfe\0", b"a = " + b"[" * 9999, b" " * 1_000_001], ids=len
)
def test_an_unreadable_spec_is_refused(content, tmp_path):
    (tmp_path / "spec.toml").write_bytes(content)
    with pytest.raises(kd.DiscoverError):
        check_sweep(tmp_path / "spec.toml")


@pytest.mark.parametrize(
    ("found", "truth", "error"),
    [
        ("0.102 u_xx - u u_x", "-(u*u_x - 1e-1*u_xx)", 0.02),
        ("u*(1 - u)*(1 + u)", "u - u**3", 0),
        ("1.03*u/(x + 0.5)", "2*u/(2*x + 1)", 0.03),
        ("1/(x/u + 0.51/u)", "2*u/(2*x + 1)", 0.02),
        ("sin(2.1*x) + sin(x)", "sin(x) + sin(2*x)", 0.05),
        ("sin(3*x)", "sin(2*x)", None),
        ("u^2", "u^3", None),
        ("u_xx + 1e-6*u", "u_xx", None),
    ],
)
def test_equations_are_compared_by_meaning(found, truth, error):
    measured = coefficient_error(known_terms(found, GRID), known_terms(truth, GRID))
    assert measured == (None if error is None else pytest.approx(error, abs=1e-12))


def test_a_folder_of_format_1_opens():
    result = SweepResult.load(STORED)
    table = result.table
    assert list(table.status) == ["done", "done", "failed", "pending"]
    assert list(table.recovered[:3]) == [True, True, False]
    assert table.equation[0] == "u_t = 0.1 u_xx - 1 u u_x"
    assert table.coefficient_error[0] < 1e-4
    assert "no legal token" in table.error[2]
    assert list(result.summary.rate) == [1, 0]
    assert not result.is_complete


def test_a_merge_judges_again_and_keeps_user_text_as_text(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "sweep")
    config = json.loads(SweepResult.load(folder).table.config[0])
    data = {"source": "demo-burgers", "name": "=1+1 $x^$", "equation": "u_t = 0.2*u_xx - u*u_x"}
    variants = {"@a": config, "_b": config | {"epsilon": 0.5}}
    result = merge_sweep({"data": data, "variants": variants}, folder)
    assert list(result.table.status) == ["done", "pending"]
    assert result.table.coefficient_error[0] == pytest.approx(0.5, abs=1e-4)
    for name in ("table", "summary"):
        with (folder / f"{name}.csv").open() as file:
            row = next(csv.DictReader(file))
        assert (row["data"], row["variant"]) == ("'=1+1 $x^$", "'@a")
    assert {path.stem for path in folder.glob("*.png")} == {"summary", "discovery"}


def test_damage_and_later_formats_are_named(tmp_path, caplog):
    folder = shutil.copytree(STORED, tmp_path / "sweep")
    (folder / "runs" / f"{SweepResult.load(folder).table.run[0]}.json").write_text("{")
    assert list(SweepResult.load(folder).table.status[:2]) == ["pending", "done"]
    assert "is damaged" in caplog.text
    index = folder / "sweep.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"version": 2}))
    with pytest.raises(kd.DiscoverError, match="upgrade"):
        run_sweep({"data": "demo-burgers"}, folder)


def test_variants_that_do_equally_well_do_not_hide_each_other():
    runs = {"data": "heat", "lhs": "u_t", "recovered": True, "iterations": 9}
    table = pd.DataFrame(runs | {"variant": list("aabb"), "discovery_iteration": [2, 5, 2, 5]})
    one, other = (line.get_ydata() for line in _curves(table, ["variant"]).axes[0].lines)
    assert max(one) < min(other)


def test_intervals_match_the_textbook():
    table = pd.concat([SweepResult.load(STORED).table[:1]] * 20, ignore_index=True)
    row = summarise(table.assign(recovered=table.index < 15, reward=table.index + 1)).iloc[0]
    assert [row.rate, row.rate_low, row.rate_high] == pytest.approx([0.75, 0.5313, 0.8881], 1e-4)
    assert [row.reward, row.reward_low, row.reward_high] == [10.5, 6, 15]


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, 16),
        ({"SLURM_CPUS_PER_TASK": "4", "SLURM_CPUS_ON_NODE": "8"}, 4),
        ({"SLURM_CPUS_PER_TASK": "64"}, 16),
        ({"SLURM_CPUS_PER_TASK": ""}, 16),
        ({"PBS_JOBID": "1", "NCPUS": "3"}, 3),
        ({"NCPUS": "3"}, 16),
    ],
)
def test_cpus_follow_the_job(environment, expected, monkeypatch):
    monkeypatch.setattr(cpus.loky, "cpu_count", lambda: 16)
    monkeypatch.setattr(cpus.os, "environ", environment)
    assert cpus.usable_cpus() == expected


def test_workers_share_cpus_and_cards(monkeypatch):
    monkeypatch.setattr(local, "usable_cpus", lambda: 8)
    asked = [(99, None, None), (2, None, None), (99, 3, None), (99, None, 4)]
    assert [local.share_cpus(*each) for each in asked] == [(8, 1), (2, 4), (3, 2), (2, 4)]

    def cards(visible):
        given = {} if visible is None else {"CUDA_VISIBLE_DEVICES": visible}
        return [worker_environment(n, 1, given).get("CUDA_VISIBLE_DEVICES") for n in range(3)]

    assert cards("2,GPU-ab") == ["2", "GPU-ab", "2"]
    assert cards("") == [""] * 3
    assert cards(None) == [None] * 3


@pytest.mark.parametrize("count", [1, 3, 7, 30])
def test_blocks_and_the_backlog_hand_out_each_job_once(count):
    jobs = list(range(1, 21))
    assert [job for i in range(count) for job in local.block(jobs, i, count)] == jobs
    backlog = local.Backlog(jobs, count)
    taken = list(iter(lambda: backlog.take(0), None))
    assert sorted(taken) == jobs
    assert taken[: 20 // count] == jobs[: 20 // count]
