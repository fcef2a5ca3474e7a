"""Inside a worker process: take a job from each line of standard input, and record its run."""

import json
import os
import queue
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import Timeout
from sympy.core.function import AppliedUndef

from ..checkpoint import Checkpoints, StopSignals
from ..config import DiscoverConfig
from ..config.extension import Extension
from ..core_pde import Surroundings, discover
from ..errors import DiscoverError
from ..readers import load
from ..result import Result
from ..result.provenance import data_hash
from ..runtime import host
from ..runtime.locks import Lock
from ..task.data import Data
from ..task.problem import Problem, Reuse
from ..train import Recorder
from ..train.stopwatch import searching
from ..train_stats import LogFolder, LogOptions
from .arrival import Arrival
from .folder import Folder, Record

_POLL_SECONDS = 0.2


class Job(NamedTuple):
    """All that a worker is told. The known equation is not part of it."""

    folder: str
    key: str
    sources: list[str]
    reading: dict[str, Any]
    data_sha256: str
    config: dict[str, Any]
    search_path: Sequence[str] = ()  # for the user's modules


class _CheckpointsOnly(Checkpoints):
    def keep_result(self, result: Result) -> None:
        """The run's record takes its place, at a thousandth of the size."""


class Worker:
    """Holds the latest data set and its evaluated terms for the next job."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._reuse = Reuse()
        self._parts: dict[Extension, Extension] = {}
        self._loaded: tuple[object, Data] | None = None

    def do(self, job: Job) -> None:
        """Leaves a record or an error in the folder, unless it is stopped."""
        folder = Folder(Path(job.folder))
        try:
            self._do_once(job, folder)
        except Exception as error:
            self._reuse = Reuse()  # it may be half updated
            if not self._stop.is_set():
                kind = "" if isinstance(error, DiscoverError) else f"{type(error).__name__}: "
                folder.keep_error(job.key, f"{kind}{error}", traceback.format_exc())

    def _do_once(self, job: Job, folder: Folder) -> None:
        """Where another process has the same run in hand, wait for that one."""
        lock = Lock(folder.checkpoints(job.key).with_suffix(".lock"))
        while not self._stop.is_set():
            with suppress(Timeout), lock.held(_POLL_SECONDS):
                if not folder.finished(job.key):
                    record = self._run(job, folder)
                    if record is None:
                        return
                    folder.keep(job.key, record)
                # Harmless now: whoever takes a lock next finds the record.
                with suppress(OSError):
                    lock.path.unlink()
                return

    def _run(self, job: Job, folder: Folder) -> Record | None:
        arrivals: dict[str, Arrival] = {}
        config, checkpoints = self._config(job), folder.checkpoints(job.key)
        log = LogFolder(LogOptions(folder.rewards(job.key)), checkpoints)

        def recorders(problem: Problem) -> dict[str, Recorder]:
            arrival = arrivals.setdefault(problem.lhs, Arrival())
            return {"arrival": arrival, **(log.recorders(problem) if config.save_rewards else {})}

        around = Surroundings(
            recorders=recorders,
            checkpoints=_CheckpointsOnly(checkpoints, None, None),
            stop=self._stop,
            reuse=self._reuse,
        )
        start = time.perf_counter()
        first = discover(self._data(job), config, around)
        results = {each.best.equation.lhs: each for each in (first, *first.others)}
        if any(each.stop_reason == "interrupted" for each in results.values()):
            return None
        outcomes = {lhs: _outcome(r, arrivals.get(lhs, Arrival())) for lhs, r in results.items()}
        seconds = time.perf_counter() - start
        return {"outcomes": outcomes, "wall_seconds": seconds, "provenance": first.provenance}

    def _config(self, job: Job) -> DiscoverConfig:
        """With the user's parts loaded, each checked to be what the run's key covers."""
        config = DiscoverConfig(**job.config)
        for name, part in config.extensions:
            if part not in self._parts:
                # TensorFlow loads faster, and with its cache, here than from the user's module.
                from ..runtime import tf_runtime  # noqa: F401

                sys.path += [each for each in job.search_path if each not in sys.path]
                if (loaded := type(part).of(name, part.path)) != part:
                    raise DiscoverError(
                        f"{part.path} is not as the sweep found it; its file has changed, or a "
                        "value that it uses was changed after importing it"
                    )
                self._parts[part] = loaded
            part.value = self._parts[part].value
        return config

    def _data(self, job: Job) -> Data:
        identity = job.sources, job.reading, job.data_sha256
        if not self._loaded or self._loaded[0] != identity:
            self._loaded = None
            data = load(job.sources, **job.reading)
            if data_hash(data) != job.data_sha256:
                raise DiscoverError("the data has changed since the sweep began; run it again")
            self._loaded = identity, data
        return self._loaded[1]


def _outcome(result: Result, arrival: Arrival) -> Record:
    return {
        "equation": result.equation and str(result.equation),
        "parts": [(weight, term.names) for weight, term in result.best.equation.parts],
        "operators": result.best.equation.variables.stored().get("operators", {}),
        "is_factored": result.best.equation.is_factored,
        "has_curve": result.best.equation.to_sympy().has(AppliedUndef),
        "verdict": result.verdict,
        "reward": result.reward,
        "nmse": result.nmse,
        "iterations": len(result.history),
        "stop_reason": result.stop_reason,
        "seconds": searching(result.seconds),
        "arrival": arrival.moment,
        "config": result.config.stored(),
    }


def serve() -> None:
    """Answer each job with an empty line. On a signal or the end of input, save and exit."""
    host.is_ours = host.is_worker = True
    answers = os.dup(sys.stdout.fileno())
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a library's print is no answer
    lines: queue.SimpleQueue[str] = queue.SimpleQueue()
    with StopSignals() as signals:

        def listen() -> None:
            for line in sys.stdin:
                lines.put(line)
            signals.stop.set()  # also if the parent was killed

        threading.Thread(target=listen, daemon=True).start()
        worker, status = Worker(signals.stop), 0
        try:
            while not signals.stop.is_set():
                with suppress(queue.Empty):
                    worker.do(Job(*json.loads(lines.get(timeout=_POLL_SECONDS))))
                    if not signals.stop.is_set():
                        os.write(answers, b"\n")
        except Exception as error:  # such as a disk too full for the error's record
            print(f"discover-tf: {error}", file=sys.stderr, flush=True)
            status = 1
        if runtime := sys.modules.get("discover_tf.runtime.tf_runtime"):
            runtime.xla_cache.close()
        os._exit(status)  # an ordinary exit would trip over the thread that reads
