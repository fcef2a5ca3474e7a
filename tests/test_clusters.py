"""Wall-time limits, workers' arguments, and file systems without flock."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import pytest
from filelock import Timeout

from discover_tf.checkpoint import Checkpoints
from discover_tf.errors import DiscoverError
from discover_tf.runtime import locks
from discover_tf.sweep.folder import Folder
from discover_tf.sweep.worker import Job

fcntl = pytest.importorskip("fcntl")

HOLDER = """
import errno, fcntl, pathlib, socket, sys, time
def flock(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = flock, lambda: "another-node"
from discover_tf import checkpoint
from discover_tf.runtime import locks
locks.LEASE_SECONDS = 1.0
with checkpoint.Checkpoints(pathlib.Path(sys.argv[1]), None, None):
    print(flush=True)
    time.sleep(100)
"""


@pytest.fixture
def holder(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(38, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.0)
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdout=subprocess.PIPE) as job:
        assert job.stdout.readline()
        yield job
        job.kill()


def test_without_flock_a_killed_run_does_not_block_its_folder(holder, tmp_path):
    with pytest.raises(DiscoverError, match="another job"), Checkpoints(tmp_path, None, None):
        pass
    holder.send_signal(signal.SIGKILL)
    with Checkpoints(tmp_path, None, None), pytest.raises(Timeout):
        locks.Lock(tmp_path / "lock").acquire(0)


def test_short_waits_add_up_to_a_leases_end(holder, tmp_path):
    holder.kill()
    lock, waits = locks.Lock(tmp_path / "lock"), 0
    while waits < 30:
        try:
            with lock.held(0.2):
                break
        except Timeout:
            waits += 1
    assert 2 < waits < 30


@pytest.mark.parametrize("extra", [["--lifetime", "1h"], "--lifetime 1h"])
def test_workers_keep_their_pages_private_beside_the_users_arguments(extra, tmp_path):
    dask_jobqueue = pytest.importorskip("dask_jobqueue")
    from discover_tf.sweep.cluster import _arguments

    arguments = _arguments("slurm", {"worker_extra_args": extra, "security": False}, tmp_path)
    for name in ("scheduler_options", "shared_temp_directory"):
        del arguments[name]
    script = dask_jobqueue.slurm.SLURMJob("tcp://127.0.0.1:1", **arguments).job_script()
    assert "--no-dashboard --dashboard-address 127.0.0.1:0 --lifetime 1h" in script


@pytest.mark.parametrize("saves", [True, False])
def test_a_run_outlives_any_number_of_workers_if_it_gets_on(saves, tmp_path, monkeypatch):
    """Each start ends its worker, as a batch system would. Dask alone gives up at the fourth."""
    distributed = pytest.importorskip("distributed")
    from discover_tf.sweep import cluster

    job, store = Job(str(tmp_path), "key", [], {}, "", {}), Folder(tmp_path)
    (checkpoints := store.checkpoints(job.key)).mkdir(parents=True)

    def run(*_):
        count = len(list(checkpoints.iterdir()))
        (checkpoints / f"checkpoint-1-{count:09}.{'npz' if saves else 'nothing'}").touch()
        if count < 4:
            os._exit(1)

    class NoProcesses(distributed.WorkerPlugin):
        def __init__(self, threads):
            pass

    monkeypatch.setattr(cluster, "_run", run)
    monkeypatch.setattr(cluster, "Processes", NoProcesses)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    reported = []
    # Each new worker is forked with its imports done. Dask's own list names less.
    monkeypatch.setattr(distributed.utils, "_forkserver_preload_set", True)
    multiprocessing.set_forkserver_preload([cluster.__name__])
    with (
        cluster.dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}),
        distributed.LocalCluster(1, threads_per_worker=1, **loopback) as local,
        distributed.Client(local) as client,
    ):
        cluster.run_on_dask([job], reported.append, threading.Event(), client, 1)
    assert reported == [job]
    assert len(list(checkpoints.iterdir())) == 4 + saves
    assert (store.error(job.key) is None) == saves
