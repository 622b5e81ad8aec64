"""Chooses where tasks run."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from harvester.harvest.workers.child import Failure, R, T
from harvester.harvest.workers.cluster import Cluster
from harvester.harvest.workers.cores import usable_cores
from harvester.harvest.workers.process import Worker
from harvester.harvest.workers.watchdog import Watchdog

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
        self._watchdog = Watchdog(time_limit)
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
