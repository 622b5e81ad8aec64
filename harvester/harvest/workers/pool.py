"""Choosing where tasks run, and keeping to the time limit when that is in this process."""

import ctypes
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, Self

from harvester.harvest.workers.child import TIME_LIMIT, Failure, R, T, Worker, attempt
from harvester.harvest.workers.cluster import Cluster

# Weights are characters of SQL. Starting a worker costs as much CPU as analysing about 400,000 of them.
_WORTH_A_WORKER = 1_500_000
_WORTH_SENDING = 50_000
_PER_TASK = 100
_LARGEST_CHUNK = 200_000


class WorkerPool:
    def __init__(self, workers: int | None, time_limit: float, scheduler: str | None) -> None:
        self._asked_for_workers = workers is not None
        self._most_workers = workers or usable_cores()
        self._time_limit = time_limit
        self._scheduler = scheduler
        self._cluster: Cluster | None = None
        self._watchdog = _Watchdog(time_limit)
        # A thread waits on each worker process. It starts the process too, which dies with that thread.
        self._threads = ThreadPoolExecutor(self._most_workers, thread_name_prefix="harvester-worker")
        self._workers: dict[int, Worker] = {}
        self._started: Job[Any, Any] | None = None
        self._weight_so_far = 0
        self._closing = False

    def __enter__(self) -> Self:
        if self._scheduler:
            self._cluster = Cluster(self._scheduler)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        for worker in list(self._workers.values()):
            worker.cancel()
        self._threads.shutdown()
        for worker in self._workers.values():
            worker.stop()
        self._watchdog.close()
        if self._cluster:
            self._cluster.close()

    def fans_out(self, weights: Sequence[int]) -> bool:
        """Whether such tasks are worth giving to `start`."""
        if self._cluster:
            return bool(weights)
        weight = _total(weights)
        is_worth_sending = len(weights) > 1 and weight >= _WORTH_SENDING
        return is_worth_sending and self._processes_for(self._weight_so_far + weight) > 1

    def run_one(self, function: Callable[[T], R], task: T, weight: int) -> R | Failure:
        """In this process, so the task need not be picklable."""
        self._weight_so_far += weight + _PER_TASK
        return self._watchdog.call(function, task)

    def run(
        self, function: Callable[[T], R], tasks: Sequence[T], weights: Sequence[int]
    ) -> list[R | Failure]:
        """In other processes, with the results in the tasks' order. `function` must be importable by name."""
        job = self._job(function, tasks, weights)
        if self._cluster:
            chunks = list(iter(job.next_chunk, []))
            sent = [[tasks[index] for index in chunk] for chunk in chunks]
            done = self._cluster.run(function, sent, self._time_limit)
            for number, chunk in enumerate(chunks):
                if number in done:
                    job.results.update(zip(chunk, done[number], strict=True))
                else:
                    job.waiting.update(dict.fromkeys(chunk))
        self._assign(job, min(len(job.waiting), self._most_workers))
        job.wait()
        return [job.results[index] for index in range(len(tasks))]

    def start(self, function: Callable[[T], R], tasks: Sequence[T], weights: Sequence[int]) -> "Job[T, R]":
        """Workers begin on the tasks, while this process goes on. They give up what was started before."""
        if self._started:
            self._started.waiting.clear()
            self._started.wait()
        self._weight_so_far += _total(weights)
        job = self._started = self._job(function, tasks, weights)
        if self._cluster:
            job.results, job.waiting = dict(enumerate(self.run(function, tasks, weights))), {}
        else:
            self._assign(job, self._processes_for(self._weight_so_far) - 1)
        return job

    def _job(self, function: Callable[[T], R], tasks: Sequence[T], weights: Sequence[int]) -> "Job[T, R]":
        return Job(function, tasks, weights, min(_LARGEST_CHUNK, _total(weights) // (4 * self._most_workers)))

    def _processes_for(self, weight: int) -> int:
        """This one included."""
        worth = self._most_workers if self._asked_for_workers else 1 + weight // _WORTH_A_WORKER
        return min(self._most_workers, worth)

    def _assign(self, job: "Job[T, R]", workers: int) -> None:
        job.lanes = [self._threads.submit(self._work_off, job, job.next_chunk()) for _ in range(workers)]

    def _work_off(self, job: "Job[T, R]", chunk: list[int]) -> None:
        worker = self._workers.setdefault(threading.get_ident(), Worker())
        while chunk and not self._closing:
            results = worker.run(job.function, [job.tasks[index] for index in chunk], self._time_limit)
            job.results.update(zip(chunk, results, strict=False))  # a cancelled worker gives fewer
            chunk = job.next_chunk()


class Job(Generic[T, R]):
    """Tasks that workers take from the end, while this process takes those that it needs first."""

    def __init__(
        self, function: Callable[[T], R], tasks: Sequence[T], weights: Sequence[int], chunk_weight: int
    ) -> None:
        self.function, self.tasks = function, tasks
        self._weights, self._chunk_weight = weights, chunk_weight
        self.waiting = dict.fromkeys(range(len(tasks)))  # each thread changes it only by atomic calls
        self.results: dict[int, R | Failure] = {}
        self.lanes: list[Future[None]] = []

    def next_chunk(self) -> list[int]:
        chunk, weight = [], 0
        with suppress(KeyError):
            while weight <= self._chunk_weight:
                chunk.append(self.waiting.popitem()[0])
                weight += self._weights[chunk[-1]] + _PER_TASK
        return chunk

    def wait(self) -> None:
        for lane in self.lanes:
            lane.result()

    def take(self, index: int) -> R | Failure | None:
        """None if it is the caller's to do, which is quicker than waiting while workers have more ahead."""
        if index not in self.results and self.waiting.pop(index, True) and not self.waiting:
            self.wait()
        return self.results.pop(index, None)


def _total(weights: Sequence[int]) -> int:
    return sum(weights) + _PER_TASK * len(weights)


class _TimeIsUp(BaseException):
    pass


class _Watchdog:
    """A time limit on calls in this process, on any thread.

    It takes effect when the call next runs Python code. Compiled sqlglot runs none while it backtracks, so
    the resolver caps what one parse may do, and a deeply nested statement is first tried in a worker.
    """

    def __init__(self, time_limit: float) -> None:
        self._time_limit = time_limit
        self._lock = threading.Lock()
        self._watched: tuple[int, float] | None = None  # a thread, and its deadline
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def call(self, function: Callable[[T], R], task: T) -> R | Failure:
        if self._thread is None:
            self._thread = threading.Thread(target=self._watch, name="harvester-watchdog", daemon=True)
            self._thread.start()
        try:
            try:
                self._set((threading.get_ident(), time.monotonic() + self._time_limit))
                return attempt(function, task)
            finally:
                self._set(None)
        except _TimeIsUp:
            return Failure(TIME_LIMIT)

    def close(self) -> None:
        self._closed.set()
        if self._thread:
            self._thread.join()

    def _set(self, watched: tuple[int, float] | None) -> None:
        with self._lock:
            self._watched = watched
        time.monotonic()  # an exception that is on its way arrives after a call

    def _watch(self) -> None:
        while not self._closed.wait(min(self._time_limit / 4, 1)):
            with self._lock:
                if self._watched and time.monotonic() > self._watched[1]:
                    thread, self._watched = ctypes.c_ulong(self._watched[0]), None
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_TimeIsUp))


def usable_cores(root: Path = Path("/")) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([cores, *(math.ceil(quota) for quota in _quotas(root))]))


def _quotas(root: Path) -> Iterator[float]:
    """Those of its control group and of the groups above it, in version 2 or 1."""
    own = Path()
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own = Path(path.lstrip("/"))
    groups = root / "sys/fs/cgroup"
    for group in (own, *own.parents):
        version_1 = [groups / "cpu" / group / name for name in ("cpu.cfs_quota_us", "cpu.cfs_period_us")]
        for files in ([groups / group / "cpu.max"], version_1):
            with suppress(OSError, ValueError):  # absent, or `max`
                quota, period = (int(word) for file in files for word in file.read_text().split())
                if quota > 0:
                    yield quota / period
