"""Running jobs on this machine's CPUs."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from ..runtime.cpus import usable_cpus
from .process import WorkerProcess
from .worker import Job

POLL_SECONDS = 0.1


def block[T](items: Sequence[T], index: int, count: int) -> Sequence[T]:
    """Part `index` of `count`, from 0. Neighbours stay together, as they share code and terms."""
    return items[-(-len(items) * index // count) : -(-len(items) * (index + 1) // count)]


def share_cpus(n_jobs: int, workers: int | None, threads: int | None) -> tuple[int, int]:
    """Workers, and threads for each. Processes scale better, so threads get what is left over."""
    cpus = usable_cpus()
    workers = max(1, min(workers or cpus // (threads or 1), n_jobs))
    return workers, threads or max(1, cpus // workers)


class Backlog:
    """A block of jobs for each worker. One that runs out takes the far half of the longest."""

    def __init__(self, jobs: Sequence[Job], workers: int) -> None:
        self._blocks = [deque(block(jobs, number, workers)) for number in range(workers)]
        self._lock = threading.Lock()

    def take(self, number: int) -> Job | None:
        with self._lock:
            own = self._blocks[number]
            if not own:
                longest = max(self._blocks, key=len)
                own.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
            return own.popleft() if own else None


def run_locally(
    jobs: Sequence[Job],
    report: Callable[[Job], None],
    stop: threading.Event,
    workers: int,
    threads: int,
) -> None:
    backlog = Backlog(jobs, workers)
    processes = [WorkerProcess(number, threads) for number in range(workers)]

    def feed(number: int) -> None:
        process = processes[number]
        while not stop.is_set() and (job := backlog.take(number)):
            process.run(job)
            report(job)
        process.dismiss()

    with ThreadPoolExecutor(workers) as pool:
        feeders = [pool.submit(feed, number) for number in range(workers)]
        try:
            while not stop.is_set():
                done, busy = wait(feeders, POLL_SECONDS, FIRST_EXCEPTION)
                if not busy or any(feeder.exception() for feeder in done):
                    break
            stop.set()
            for process in processes:
                process.dismiss()
            for process in processes:
                process.wait()
        finally:  # a second Ctrl-C does not wait for checkpoints
            for process in processes:
                process.kill()
    for feeder in feeders:
        feeder.result()
