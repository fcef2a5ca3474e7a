"""The original's CSV files."""

import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from conftest import heat
from scipy.stats import entropy

import discover_tf as kd
from discover_tf.train_stats import iterations
from discover_tf.train_stats.recorder import CSVRecorder

WEIGHTS = {"div": 2, "n2": 2, "diff": 2, "n3": 3, "diff2": 3, "diff3": 4}
CONFIG = kd.DiscoverConfig.paper_preset(
    "burgers", batch_size=100, epsilon=0.1, hall_of_fame=12, attention=False, weak_form=False
)


def fit(log_dir, generations, config=CONFIG, data=None, **options):
    model = kd.Model(
        generations=generations, config=config, verbose=False, log_dir=log_dir, **options
    )
    return model.fit(data or heat(name="heat"))


def read(folder, stem="dso_heat_0"):
    return [pd.read_csv(folder / f"{stem}{ending}.csv") for ending in ("", "_hof", "_pf")]


def assert_same(folder, other):
    for ours, theirs in zip(read(folder), read(other), strict=True):
        ours, theirs = (each.drop(columns="time", errors="ignore") for each in (ours, theirs))
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


def test_the_files_agree_with_a_list_of_every_draw(tmp_path, monkeypatch):
    batches, record = [], CSVRecorder.record

    def spy(self, search, draws):
        names = search.task.library.names
        programs = [",".join(names[c] for c in draws.batch.row(row)) for row in range(100)]
        columns = {"r": draws.scores.reward, "valid": draws.scores.valid, "elite": draws.elite}
        batches.append(pd.DataFrame({"program": programs, **columns}))
        record(self, search, draws)

    monkeypatch.setattr(CSVRecorder, "record", spy)
    model = fit(tmp_path, 6)
    rows, fame, front = read(tmp_path)
    tail = "r,count_on_policy,count_off_policy,expression,traversal,nmse_test,success"
    assert (",".join(fame), ",".join(front)) == (tail, f"complexity,{tail}")
    assert rows.shape == (6, 17) and rows.time.is_monotonic_increasing

    seen = set()
    for row, batch in zip(rows.itertuples(), batches, strict=True):
        elite = batch[batch.elite]
        tokens = elite.program.str.split(",", expand=True).fillna("ended")
        assert row.n_novel_full == len(set(batch.program) - seen)
        assert row.n_novel_sub == len(set(elite.program) - seen)
        assert row.n_unique_full == batch.program.nunique()
        assert row.invalid_avg_full == pytest.approx(1 - batch.valid.mean())
        assert row.r_avg_full == pytest.approx(batch.r[batch.r > 0].mean())
        assert row.l_avg_sub == pytest.approx(elite.program.str.count(",").mean() + 1)
        assert row.a_ent_sub == pytest.approx(
            tokens.apply(lambda c: entropy(c.value_counts())).mean()
        )
        seen.update(batch.program)

    draws = pd.concat(batches).query("valid")
    counts, rewards = Counter(draws.program), draws.groupby("program").r.first()
    assert fame.r.tolist() == pytest.approx(rewards.nlargest(12).tolist(), abs=1e-8)
    assert fame.r[0] == pytest.approx(model.best_score_, abs=1e-8)
    for table in (fame, front):
        assert table.count_on_policy.tolist() == [counts[each] for each in table.traversal]
    best = rewards.groupby(lambda p: sum(WEIGHTS.get(t, 1) for t in p.split(","))).max()
    best = best[best > best.cummax().shift(fill_value=-1) + 1e-8]
    assert dict(zip(front.complexity, front.r, strict=True)) == pytest.approx(best.to_dict())


@pytest.mark.parametrize("checkpoints_left", [0, 1, 2])
def test_a_resumed_run_writes_the_same_files(tmp_path, checkpoints_left):
    fit(tmp_path / "whole", 4)
    log, ck = tmp_path / "log", tmp_path / "ck"
    fit(log, 4, checkpoint_dir=ck, checkpoint_every=2)
    for path in (*sorted(ck.glob("*.npz"))[checkpoints_left:], *log.glob("*_[hp]*f.csv")):
        path.unlink()  # as after a kill
    assert fit(log, 4, checkpoint_dir=ck).log_path_ == log
    assert_same(log, tmp_path / "whole")


@pytest.mark.parametrize(
    ("ending", "edit"),
    [
        (".csv", lambda text: text + "a good run\n"),
        (".csv", lambda text: text.replace("r_best", "best")),
        ("_settings.json", lambda text: text + "a good run\n"),
    ],
)
def test_a_resumed_run_leaves_a_file_that_was_edited(tmp_path, caplog, ending, edit):
    log, ck = tmp_path / "log", tmp_path / "ck"
    fit(log, 2, checkpoint_dir=ck)
    path = log / f"dso_heat_0{ending}"
    path.write_text(edited := edit(path.read_text()))
    assert len(fit(log, 4, checkpoint_dir=ck).result_.history) == 4
    assert path.read_text() == edited
    assert path.name in caplog.text and "force" not in caplog.text


def test_no_run_writes_over_another(tmp_path, caplog):
    log, ck = tmp_path / "log", tmp_path / "ck"
    fit(log, 2, checkpoint_dir=ck)
    before = {path: path.read_bytes() for path in log.iterdir()}
    branch = kd.Model(generations=3, config=CONFIG, verbose=False, log_dir=log)
    assert branch.fit(heat(name="heat"), resume_from=ck).log_path_ == log / "run-2"
    assert len(read(log / "run-2")[0]) == 3 and "run-2" in caplog.text
    shutil.rmtree(ck)
    assert fit(log, 2, checkpoint_dir=ck).log_path_ == log / "run-3"
    assert fit(log, 3, checkpoint_dir=ck).log_path_ == log / "run-3"
    assert before == {path: path.read_bytes() for path in before}


def test_memory_is_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(iterations, "MOST_REMEMBERED", 50)
    states = []
    monkeypatch.setattr(CSVRecorder, "finish", lambda self, *_: states.append(self.state()))
    fit(tmp_path, 3)
    assert len(states[0]["seen"]) == 50 and len(states[0]["leaders"]) < 30


def test_the_aggregators_finds_are_off_policy(tmp_path):
    fit(tmp_path, 2, CONFIG.replace(aggregator=True, weak_form=True))
    assert read(tmp_path)[1].count_off_policy.sum() > 0


def test_a_tables_names_stay_text(tmp_path):
    X = np.random.default_rng(0).uniform(1, 2, (30, 2))
    table = kd.TabularDataset(X, X[:, 0] * X[:, 1], ["=cmd|x", "b"], name="../up")
    fit(tmp_path, 2, kd.DiscoverConfig(batch_size=100), table)
    fame = read(tmp_path, "dso_.._up_0")[1]
    assert fame.traversal.str.contains("u1").any() and "=" not in fame.to_csv()


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(kd.DiscoverError, match="cannot keep a log in"):
        fit(tmp_path / "file", 1)
