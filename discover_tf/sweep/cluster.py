"""Running jobs on Dask: a scheduler that is given, or one whose workers are Slurm or PBS jobs."""

import asyncio
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import dask
import distributed

from ..errors import DiscoverError
from .folder import Folder
from .local import POLL_SECONDS
from .process import WorkerProcess
from .worker import Job

_STATUS_PAGES = "127.0.0.1:0"  # Dask always serves some, and by default to the whole network


class Processes(distributed.WorkerPlugin):
    """A worker process for each thread of a Dask worker, which a crash then leaves standing."""

    def __init__(self, threads: int) -> None:
        self._threads = threads

    def setup(self, worker: Any) -> None:
        numbers = range(worker.state.nthreads)
        self._all = [WorkerProcess(number, self._threads) for number in numbers]
        self._idle = self._all[::-1]

    def run(self, job: Job) -> None:
        process = self._idle.pop()
        try:
            process.run(job)
        finally:
            self._idle.append(process)
        if process.is_dismissed:  # this Dask worker is closing, so another must take the job
            raise distributed.Reschedule

    async def teardown(self, worker: Any) -> None:
        for process in self._all:
            process.dismiss()
        for process in self._all:
            await asyncio.to_thread(process.wait)


def _run(plugin: str, job: Job) -> None:
    processes: Any = distributed.get_worker().plugins[plugin]
    processes.run(job)


@contextmanager
def connected(address: str) -> Iterator[distributed.Client]:
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise DiscoverError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client


@contextmanager
def queued(
    kind: str, count: int, options: Mapping[str, Any], folder: Path
) -> Iterator[distributed.Client]:
    """A client of `count` batch jobs. One that ends, as at its time limit, is replaced."""
    import dask_jobqueue

    with ExitStack() as stack:
        try:
            make = getattr(dask_jobqueue, f"{kind.upper()}Cluster")
            cluster = stack.enter_context(make(**_arguments(kind, options, folder)))
            cluster.sync(_submit_and_cancel, cluster)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = " ".join(str(error).rpartition("stderr:")[2].split())
            raise DiscoverError(f"cannot start {kind} jobs: {cause}") from None
        cluster.adapt(minimum_jobs=count, maximum_jobs=count)
        yield stack.enter_context(distributed.Client(cluster, set_as_default=False))


def _arguments(kind: str, options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Ours, under those of jobqueue.yaml, under `options`."""

    def configured(name: str) -> Any:
        return dask.config.get(f"jobqueue.{kind}.{name}", None)

    usual = {
        "cores": 1,
        "memory": "4GiB",
        "processes": 1,  # of Dask; each of its threads has a worker process
        "worker_extra_args": [],
        "security": True,  # TLS with new keys; an open scheduler runs anyone's code
        "shared_temp_directory": str(folder),
        "log_directory": str(folder / "logs"),
    }
    arguments = {name: configured(name) or value for name, value in usual.items()} | dict(options)
    arguments["security"] = arguments["security"] or None
    extra: Any = arguments["worker_extra_args"] or []
    # Of two addresses the worker takes the last, so one that the user gives still counts.
    arguments["worker_extra_args"] = [
        *("--no-dashboard", "--dashboard-address", _STATUS_PAGES),
        *([extra] if isinstance(extra, str) else extra),
    ]
    arguments["scheduler_options"] = {
        "dashboard": False,
        "dashboard_address": _STATUS_PAGES,
        **(options.get("scheduler_options") or configured("scheduler-options") or {}),
    }
    return arguments


async def _submit_and_cancel(cluster: Any) -> None:
    """The cluster only logs a job that is refused, and would then wait for it for ever."""
    spec = cluster.new_spec
    job = await spec["cls"](cluster.scheduler_address, **spec["options"] | {"name": "trial"})
    await job.close()


class _Attempt(NamedTuple):
    job: Job
    place: int  # in the plan
    progress: set[Path]  # when it was submitted


def run_on_dask(
    jobs: Sequence[Job],
    report: Callable[[Job], None],
    stop: threading.Event,
    client: distributed.Client,
    threads: int,
) -> None:
    """In the plan's order, so that a worker's next job has the same data and config, if any has."""
    plugin = f"discover-tf-{uuid.uuid4().hex}"
    client.register_plugin(Processes(threads), name=plugin)
    waiting: dict[distributed.Future, _Attempt] = {}
    ready = distributed.as_completed(loop=client.loop)

    def submit(job: Job, place: int) -> None:
        key, progress = f"discover-tf-{job.key}-{uuid.uuid4().hex}", _progress(job)
        future = client.submit(_run, plugin, job, key=key, priority=-place)
        waiting[future] = _Attempt(job, place, progress)
        ready.add(future)

    try:
        for place, job in enumerate(jobs):
            submit(job, place)
        while waiting and not stop.is_set():
            for future in ready.next_batch(block=False):
                job, place, progress = waiting.pop(future)
                # Dask gives up on a task that outlives a few workers, as a long run does under a
                # wall-time limit. A run that kills its workers shows by saving nothing new.
                if _outlived_its_workers(future) and _progress(job) != progress:
                    submit(job, place)
                    continue
                if future.status != "finished":
                    _note_failure(future, job)
                report(job)
            stop.wait(POLL_SECONDS)
    finally:
        if client.status == "running":
            client.cancel(list(waiting))
            client.unregister_worker_plugin(plugin)


def _progress(job: Job) -> set[Path]:
    """The run's checkpoints, which are named by how far it has come."""
    return set(Folder(Path(job.folder)).checkpoints(job.key).glob("*.npz"))


def _outlived_its_workers(future: distributed.Future) -> bool:
    return future.status == "error" and isinstance(future.exception(), distributed.KilledWorker)


def _note_failure(future: distributed.Future, job: Job) -> None:
    if future.status != "error":
        raise DiscoverError("the Dask scheduler was lost; the same command carries on")
    error = future.exception()
    Folder(Path(job.folder)).keep_error(job.key, f"{type(error).__name__}: {error}")
