"""Real sweeps: wherever they run and however they are cut short, the table is the same."""

import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pandas as pd
import psutil
import pytest

import discover_tf as kd
from discover_tf.run import main
from discover_tf.sweep import SweepResult, run_sweep

CONFIG = {"n_iterations": 12, "batch_size": 100, "attention": False, "weak_form": False}
SPEC = {"data": "demo-burgers", "seeds": 3, "preset": "burgers", "config": CONFIG}
SPEC["grid"] = {"aggregator": [False, True]}
TIMINGS = ["discovery_seconds", "seconds", "wall_seconds"]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return run_sweep(SPEC, tmp_path_factory.mktemp("local"), workers=2)


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "spec.json").write_text(json.dumps(SPEC))
    return tmp_path / "spec.json"


def assert_same(folder, reference):
    tables = (each.table.drop(columns=TIMINGS) for each in (SweepResult.load(folder), reference))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def in_hand(folder):
    return {path.stem for path in folder.glob("checkpoints/*.lock")}


@contextmanager
def started(*arguments, **options):
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def test_each_row_is_what_a_lone_fit_gives(reference):
    assert reference.is_complete
    data = kd.load_dataset("demo-burgers")
    for row in reference.table.itertuples():
        config = kd.DiscoverConfig.burgers_preset(**CONFIG, aggregator=row.aggregator)
        alone = kd.Model(config=config, seed=row.seed, verbose=False).fit(data).result_
        assert (row.reward, row.equation) == (alone.reward, str(alone.equation))
        assert row.recovered == (set(map(str, alone.equation.terms)) == {"u_xx", "u*u_x"})
        if row.recovered:
            assert row.discovery_iteration == 1 + (alone.history.best_reward < 0.97).sum()
    assert reference.table.recovered.any()


def test_a_finished_sweep_is_not_run_again(reference, capsys):
    again = run_sweep(SPEC, reference.folder)
    assert "0 of 6 runs to do" in capsys.readouterr().err
    pd.testing.assert_frame_equal(again.table, reference.table)


def test_shards_at_once_and_then_a_merge(reference, spec, tmp_path):
    with ExitStack() as stack:
        command = "discover_tf", "sweep", spec, "--workers", 1, "--shard"
        shards = [stack.enter_context(started(*command, f"{i}/2")) for i in (1, 2)]
        assert [shard.wait() for shard in shards] == [0, 0]
    assert main(["sweep", str(spec), "--merge"]) == 0
    assert_same(tmp_path / "spec_sweep", reference)


def test_a_killed_worker_fails_one_run_and_a_signal_loses_none(reference, spec, tmp_path):
    folder = tmp_path / "spec_sweep"
    with started("discover_tf", "sweep", spec, "--workers", 1, "--threads", 1) as sweep:
        first = until(lambda: in_hand(folder))
        (worker,) = psutil.Process(sweep.pid).children()
        assert worker.environ()["NUMBA_NUM_THREADS"] == "1"
        worker.kill()
        until(lambda: in_hand(folder) - first)
        sweep.terminate()
        assert sweep.wait() == 128 + signal.SIGTERM
    table = SweepResult.load(folder).table
    assert list(table.status) == ["failed"] + ["pending"] * 5
    assert "worker process ended" in table.error[0]
    assert list(folder.glob(f"checkpoints/{table.run[1]}/*.npz"))

    # The rerun is extended by a setting whose runs all raise an error.
    stuck = {"library.operators": ["add"], "repeat_max": 0}
    extended = run_sweep(SPEC | {"variants": {"a": {}, "stuck": stuck}}, folder, workers=1).table
    assert list(extended.status) == ["done"] * 6 + ["failed"] * 6
    assert "no legal token" in extended.error[6]
    assert main(["sweep", str(spec), "--merge"]) == 0
    assert_same(folder, reference)
    assert len(list(folder.glob("runs/*"))) == 6


def test_dask_with_a_worker_killed_midway(reference, tmp_path):
    distributed = pytest.importorskip("distributed")
    folder, loopback = tmp_path / "sweep", {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with ExitStack() as stack:
        pool = stack.enter_context(ThreadPoolExecutor(1))
        cluster = distributed.LocalCluster(0, scheduler_kwargs={"dashboard": False}, **loopback)
        address = stack.enter_context(cluster).scheduler_address
        command = ["distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny"]
        command += [
            "--no-dashboard",
            *(f"--{k.replace('_', '-')}={v}" for k, v in loopback.items()),
        ]
        workers = [stack.enter_context(started(*command)) for _ in range(2)]
        sweep = pool.submit(run_sweep, SPEC, folder, scheduler=address)
        until(lambda: len(in_hand(folder)) == 2 or sweep.done())
        assert not sweep.done()
        workers[0].kill()
        assert sweep.result(timeout=300).is_complete
        assert not psutil.Process(workers[1].pid).children()
    assert_same(folder, reference)
