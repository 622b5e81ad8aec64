"""Choosing where tasks run, and keeping to the time limit when that is in this process."""

import ctypes
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from harvester.harvest.workers.child import TIME_LIMIT, Failure, R, T, Worker, attempt
from harvester.harvest.workers.cluster import Cluster

# Weights are characters of SQL. Starting a worker costs as much CPU as analysing about 400,000 of them.
_WORTH_A_WORKER = 2_000_000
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
        """Whether `run` would send such tasks to other processes."""
        if self._cluster:
            return bool(weights)
        weight = _total(weights)
        is_worth_sending = len(weights) > 1 and weight >= _WORTH_SENDING
        return is_worth_sending and self._workers_for(self._weight_so_far + weight) > 1

    def run_one(self, function: Callable[[T], R], task: T, weight: int) -> R | Failure:
        """In this process, so the task need not be picklable."""
        self._weight_so_far += weight + _PER_TASK
        return self._watchdog.call(function, task)

    def run(
        self, function: Callable[[T], R], tasks: Sequence[T], weights: Sequence[int]
    ) -> list[R | Failure]:
        """The results in the tasks' order. `function` must be importable by its name."""
        if not self.fans_out(weights):
            return [self.run_one(function, *pair) for pair in zip(tasks, weights, strict=True)]
        self._weight_so_far += _total(weights)
        size = min(_LARGEST_CHUNK, _total(weights) // (4 * self._most_workers))
        chunks = list(_chunks(tasks, weights, size))
        done = self._cluster.run(function, chunks, self._time_limit) if self._cluster else {}
        waiting = deque((index, chunk) for index, chunk in enumerate(chunks) if index not in done)
        count = min(len(waiting), max(2, self._workers_for(self._weight_so_far)))
        for lane in [self._threads.submit(self._work_off, function, waiting) for _ in range(count)]:
            done |= lane.result()
        return [result for index in range(len(chunks)) for result in done[index]]

    def _workers_for(self, weight: int) -> int:
        return min(
            self._most_workers, self._most_workers if self._asked_for_workers else weight // _WORTH_A_WORKER
        )

    def _work_off(
        self, function: Callable[[T], R], waiting: deque[tuple[int, list[T]]]
    ) -> dict[int, list[R | Failure]]:
        worker = self._workers.setdefault(threading.get_ident(), Worker())
        done = {}
        while not self._closing:
            try:
                index, tasks = waiting.popleft()
            except IndexError:
                break
            done[index] = worker.run(function, tasks, self._time_limit)
        return done


def _total(weights: Sequence[int]) -> int:
    return sum(weights) + _PER_TASK * len(weights)


def _chunks(tasks: Sequence[T], weights: Sequence[int], size: int) -> Iterator[list[T]]:
    chunk: list[T] = []
    weight_of_chunk = 0
    for task, weight in zip(tasks, weights, strict=True):
        chunk.append(task)
        weight_of_chunk += weight + _PER_TASK
        if weight_of_chunk >= size:
            yield chunk
            chunk, weight_of_chunk = [], 0
    if chunk:
        yield chunk


class _TimeIsUp(BaseException):
    pass


class _Watchdog:
    """A time limit on calls in this process, on any thread.

    It takes effect when the call next runs Python code. Compiled sqlglot runs none while it backtracks, so
    the resolver also caps the nodes that one parse may make.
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
