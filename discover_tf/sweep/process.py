"""A worker process, seen from outside. A run that kills it fails alone."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ..errors import DiscoverError
from .folder import Folder
from .worker import Job

# Each library sizes its pool as it loads, so the limits must be there when the process starts.
_THREAD_VARIABLES = (
    "LOKY_MAX_CPU_COUNT",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
)
_PROGRAM = "from discover_tf.sweep.worker import serve; serve()"
_ECHO_SECONDS = 1.0  # a batch system signals the processes of a job one after another


def worker_environment(number: int, threads: int, inherited: Mapping[str, str]) -> dict[str, str]:
    """Worker `number`'s share of threads and, in turn, one of the visible GPUs."""
    environment = {**inherited, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}
    if cards := inherited.get("CUDA_VISIBLE_DEVICES", "").replace(",", " ").split():
        environment["CUDA_VISIBLE_DEVICES"] = cards[number % len(cards)]
    environment.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or the first takes all its memory
    return environment


class WorkerProcess:
    """Starts with its first job, and again after a crash. One thread gives it jobs."""

    def __init__(self, number: int, threads: int) -> None:
        self._environment = worker_environment(number, threads, os.environ)
        self._environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process: subprocess.Popen[bytes] | None = None
        self._dismissed = threading.Event()
        self._lock = threading.Lock()

    def run(self, job: Job) -> None:
        """Returns when the folder has the run's record or its error, or once dismissed."""
        folder = Folder(Path(job.folder))
        if not folder.index.exists():
            raise DiscoverError(f"a worker cannot see {job.folder}; use a shared file system")
        with self._lock:
            if self._dismissed.is_set():
                return
            if not self._process or self._process.poll() is not None:
                self._process = self._start()
            process = self._process
            assert process.stdin and process.stdout
            with suppress(BrokenPipeError):
                process.stdin.write(json.dumps(job, default=list).encode() + b"\n")
        if process.stdout.readline():
            return
        status = process.wait()
        if not self._dismissed.wait(_ECHO_SECONDS):
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            folder.keep_error(job.key, f"the worker process ended during this run ({cause})")

    @property
    def is_dismissed(self) -> bool:
        return self._dismissed.is_set()

    def dismiss(self) -> None:
        """Have it save the run in hand, and exit."""
        with self._lock:
            self._dismissed.set()
            if self._process and self._process.stdin:
                self._process.stdin.close()

    def wait(self) -> None:
        if self._process:
            self._process.wait()

    def kill(self) -> None:
        self.dismiss()
        if self._process:
            self._process.kill()

    def _start(self) -> "subprocess.Popen[bytes]":
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=self._environment,
            start_new_session=True,  # Ctrl-C is for the parent, which then dismisses it
        )
