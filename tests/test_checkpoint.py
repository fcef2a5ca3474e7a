import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from conftest import heat

import discover_tf as kd
from discover_tf.checkpoint import Checkpoints
from discover_tf.run import main
from discover_tf.runtime import archive
from discover_tf.train import Search

DATA = kd.load_dataset("demo-burgers")
CONFIG = kd.DiscoverConfig(batch_size=60, baseline="combined", pqt_weight=0.5, hall_of_fame=10)
A = np.linspace(1, 2, 40)
KILLS = int(os.environ.get("KILLS", 2))


def fit(generations, folder=None, data=DATA, resume_from=None, **changes):
    every = 1 if folder else None
    options = {"verbose": False, "checkpoint_dir": folder, "checkpoint_every": every}
    model = kd.Model(generations=generations, config=CONFIG.replace(**changes), **options)
    return model.fit(data, resume_from=resume_from).result_


@cache
def uninterrupted(generations):
    return fit(generations)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "lock"}


def assert_same(a, b):
    assert a.history.equals(b.history)
    assert (a.best, a.front, a.hall_of_fame) == (b.best, b.front, b.hall_of_fame)


@pytest.mark.parametrize("data", [DATA, kd.TabularDataset(A, 2 / (A + 0.3))], ids=["grid", "table"])
def test_a_resumed_run_is_the_uninterrupted_one(data, tmp_path):
    for generations in (1, 4):
        fit(generations, tmp_path, data)
    assert_same(fit(9, tmp_path, data), fit(9, data=data))


def test_each_left_side_resumes(tmp_path):
    fields = {"u": DATA.fields["u"], "v": DATA.fields["u"] ** 2}
    data = kd.PDEDataset.from_arrays(DATA.coords, fields, lhs=["u_t", "v_t"])
    fit(2, tmp_path, data)
    assert_same(fit(4, tmp_path, data).others[0], fit(4, data=data).others[0])


def test_a_finished_run_is_returned_and_not_rewritten(tmp_path, caplog, monkeypatch):
    first, files = fit(3, tmp_path), contents(tmp_path)
    monkeypatch.setattr(Search, "step", None)
    assert_same(fit(3, tmp_path), first)
    assert contents(tmp_path) == files
    assert "already finished" in caplog.text


def test_going_further_keeps_the_earlier_result(tmp_path, caplog):
    fit(2, tmp_path), fit(3, tmp_path)
    saved = [kd.Result.load(tmp_path / name) for name in ("result-1.json", "result.json")]
    assert [len(each.history) for each in saved] == [2, 3]
    assert "kept as" in caplog.text


def test_resuming_from_another_folder_leaves_it_alone(tmp_path):
    fit(2, tmp_path / "a")
    files = contents(tmp_path / "a")
    assert_same(fit(4, tmp_path / "b", resume_from=tmp_path / "a"), uninterrupted(4))
    assert contents(tmp_path / "a") == files
    with pytest.raises(kd.DiscoverError, match="not a folder with checkpoints"):
        fit(4, resume_from=tmp_path / "typo")


@pytest.mark.parametrize(
    "change",
    [
        {"batch_size": 16},
        {"learning_rate": 0.1},
        {"entropy_weight": 0.5},
        {"reward_alpha": 0.2},
        {"epsilon": 0.2},
        {"magnitude_filter": True},
    ],
    ids=str,
)
def test_a_resume_safe_change_takes_effect(change, tmp_path):
    fit(2, tmp_path)
    changed, plain = fit(5, tmp_path, **change).history, uninterrupted(5).history
    assert changed[:2].equals(plain[:2])
    assert not changed[2:].equals(plain[2:])
    assert changed.best_reward.iloc[-1] <= 1 - change.get("reward_alpha", 0.01)


@pytest.mark.parametrize(
    ("generations", "change", "words"),
    [
        (5, {"max_length": 20}, "max_length (from 15 to 20)"),
        (5, {"seed": 1}, "seed (from 0 to 1)"),
        (5, {"data": kd.load_dataset("demo-chafee-infante")}, "different data"),
        (1, {}, "has done 2 iterations"),
        (2, {"epsilon": 0.2}, "finished, so a change to epsilon"),
    ],
)
def test_other_changes_are_refused(generations, change, words, tmp_path):
    fit(2, tmp_path)
    files = contents(tmp_path)
    with pytest.raises(kd.DiscoverError) as caught:
        fit(generations, tmp_path, **change)
    assert words in str(caught.value)
    assert contents(tmp_path) == files


@pytest.mark.parametrize("damage", [lambda b: b[:500], lambda b: b[:900] + b"?" + b[901:]])
def test_a_damaged_newest_checkpoint_is_passed_over(damage, tmp_path, caplog):
    fit(4, tmp_path)
    newest = max(tmp_path.glob("*.npz"))
    newest.write_bytes(damage(newest.read_bytes()))
    assert_same(fit(6, tmp_path), uninterrupted(6))
    assert f"{newest} is damaged" in caplog.text


def test_no_whole_checkpoint_is_an_error_and_so_is_a_newer_format(tmp_path):
    fit(1, tmp_path)
    (path,) = tmp_path.glob("*.npz")
    archive.write(path, "checkpoint", 99, {})
    with pytest.raises(kd.DiscoverError, match="upgrade"):
        fit(2, tmp_path)
    np.savez(path, state=np.array([print], object))
    with pytest.raises(kd.DiscoverError, match="no earlier one is whole"):
        fit(2, tmp_path)


def test_a_full_disk_loses_nothing(tmp_path, caplog, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fit(3, tmp_path)
    before = set(contents(tmp_path).values())
    monkeypatch.setattr(os, "fsync", full)
    assert_same(fit(6, tmp_path), uninterrupted(6))
    assert set(contents(tmp_path).values()) == before
    assert "No space left" in caplog.text


def test_a_folder_takes_one_job(tmp_path):
    with Checkpoints(tmp_path, None, None), pytest.raises(kd.DiscoverError, match="another job"):
        fit(1, tmp_path)
    assert len(fit(1, tmp_path).history) == 1


@pytest.mark.parametrize(
    ("name", "raised"),
    [("SIGINT", KeyboardInterrupt), ("SIGTERM", SystemExit), ("SIGUSR1", SystemExit)],
)
def test_a_signal_saves_and_then_ends_the_program(name, raised, tmp_path, monkeypatch):
    number, step = getattr(signal, name), Search.step

    def signalled(search):
        if len(search.history) == 2:
            signal.raise_signal(number)
        step(search)

    usual = signal.default_int_handler if name == "SIGINT" else signal.SIG_DFL
    handler = signal.signal(number, usual)  # a background job ignores SIGINT
    model = kd.Model(generations=6, config=CONFIG, verbose=False, checkpoint_dir=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(raised):
        patch.setattr(Search, "step", signalled)
        model.fit(DATA)
    assert signal.signal(number, handler) == usual
    assert (model.result_.stop_reason, len(model.result_.history)) == ("interrupted", 3)
    assert str(kd.Result.load(tmp_path / "result.json")) == str(model.result_)
    assert_same(fit(6, tmp_path), uninterrupted(6))


def test_kills_at_random_moments_change_nothing(tmp_path):
    """KILLS=20 runs the long version."""
    generations, rng = 25 * KILLS, random.Random(0)
    command = [sys.executable, "-m", "discover_tf", "fit", "demo-burgers", "--quiet"]
    command += ["--generations", str(generations), "--set", "batch_size=60"]
    command += ["--checkpoint-dir", str(tmp_path), "--checkpoint-every", "1"]

    def run_until_it_saves():
        before = set(tmp_path.glob("*.npz"))
        job = subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE)
        while set(tmp_path.glob("*.npz")) <= before and job.poll() is None:
            time.sleep(0.002)
        return job

    for _ in range(KILLS):
        with run_until_it_saves() as job:
            time.sleep(rng.uniform(0, 0.15))
            job.kill()
        assert job.returncode == -signal.SIGKILL
    with run_until_it_saves() as job:
        job.terminate()
        assert json.load(job.stdout)["stop_reason"] == "interrupted"
    assert job.returncode == 128 + signal.SIGTERM

    options = {"generations": generations, "batch_size": 60, "verbose": False}
    resumed = kd.Model(checkpoint_dir=tmp_path, **options).fit(DATA).result_
    assert_same(resumed, kd.Model(**options).fit(DATA).result_)


def test_a_run_records_its_data_and_versions():
    first, again, other = (fit(1, data=d).provenance for d in (heat(), heat(name="b"), DATA))
    assert first["data_sha256"] == again["data_sha256"] != other["data_sha256"]
    assert first["versions"]["discover_tf"] == kd.__version__
    assert {"tensorflow", "numba", "numpy", "python"} < first["versions"].keys()


def test_checkpoints_of_released_versions_resume(tmp_path):
    shutil.copytree(Path(__file__).parent / "stored/checkpoint_v1", tmp_path / "run")
    (saved,) = (
        archive.read(path, "checkpoint", 1)["search"] for path in (tmp_path / "run").glob("*.npz")
    )
    history = fit(4, tmp_path / "run").history
    assert list(history.batch_mean_reward[:2]) == saved["history"]["batch_mean_reward"]
    assert len(history) == 4


def test_the_same_command_may_save_again_but_replaces_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ["fit", "demo-burgers", "--set", "batch_size=60", "--quiet", "--save", "run.json"]
    for count in "1112":
        assert main([*command, "--checkpoint-dir", "ck", "--generations", count]) == 0
    assert main([*command, "--checkpoint-dir", "other", "--generations", "1"]) == 2
    assert len(kd.Result.load("run.json").history) == 2
