"""A worker process, from both ends: `Worker` sends it chunks of tasks, and `serve` answers each in turn.

It is a fresh interpreter and no child of `multiprocessing`, on which process pools such as pebble are built.
So DuckDB's threads are not forked, the user's script needs no `__main__` guard, a `signal.py` in the working
folder is not imported, and a Dask worker, which is a daemon, can start one too.
"""

import ctypes
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from harvester.errors import HarvesterError

T = TypeVar("T")
R = TypeVar("R")

TIME_LIMIT = "time_limit"
CRASHED = "crashed"
# Dead syntax trees are collected while still in the CPU's cache, and what lives long is seldom rescanned.
GC_THRESHOLDS = (8_000, 100, 1_000)
_PR_SET_PDEATHSIG = 1
_BUFFER_BYTES = 1 << 20  # each read of the pipe waits for the parent's busy thread, so it takes all there is
_COMMAND = "from harvester.harvest.workers.child import serve; serve()"
_DIED = (EOFError, BrokenPipeError, pickle.UnpicklingError)


@dataclass(frozen=True, slots=True)
class Failure:
    reason: str  # time_limit or crashed


def attempt(function: Callable[[T], R], task: T) -> R | Failure:
    try:
        return function(task)
    except Exception:  # its message may quote the SQL
        return Failure(CRASHED)


class Worker:
    """The process is started when it is first needed, and again whenever a task ends it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    def run(self, function: Callable[[T], R], tasks: Sequence[T], time_limit: float) -> list[R | Failure]:
        results: list[R | Failure] = []
        suspect = -1
        while len(results) < len(tasks) and not self._cancelled:
            process = self._send(pickle.dumps((function, tasks[len(results) :], time_limit)))
            assert process.stdout
            try:
                while len(results) < len(tasks):
                    results.append(pickle.load(process.stdout))
            except _DIED:
                if self.stop() == -signal.SIGALRM:
                    results.append(Failure(TIME_LIMIT))
                elif suspect == len(results):  # once may have been an operator, or another's lack of memory
                    results.append(Failure(CRASHED))
                else:
                    suspect = len(results)
        return results

    def cancel(self) -> None:
        """End `run` from another thread."""
        self._cancelled = True
        if process := self._process:
            process.kill()

    def stop(self) -> int | None:
        """Gives the process's exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        with suppress(BrokenPipeError), process:
            pass  # leaving it closes the pipes
        return process.wait()

    def _send(self, request: bytes) -> "subprocess.Popen[bytes]":
        for _ in range(3):
            if self._cancelled:
                break
            process = self._process = self._process or _start()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(request)
                process.stdin.flush()
                pickle.load(process.stdout)
            except _DIED:
                self.stop()
            else:
                return process
        raise HarvesterError("A worker process could not start.", "Run again with --workers 1.")


def _start() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", "-c", _COMMAND],
        bufsize=_BUFFER_BYTES,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(os.path.abspath(path) for path in sys.path)},
        start_new_session=True,  # Ctrl-C is for the parent, which ends its workers
    )


def serve() -> None:
    """Each result is written as soon as it is known, so that a death loses only the task at hand."""
    if sys.platform == "linux":  # elsewhere it ends at its next write, or at the time limit
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # Compiled sqlglot never looks at Python's signal handlers. The default action needs no help to end it.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    gc.set_threshold(*GC_THRESHOLDS)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # a stray print must not reach the answers

    def answer(value: object) -> None:
        answers.write(pickle.dumps(value))
        answers.flush()

    requests = os.fdopen(0, "rb")
    while requests.peek(1):
        function, tasks, time_limit = pickle.load(requests)
        answer(None)  # from here on, a death is a task's doing
        for task in tasks:
            signal.setitimer(signal.ITIMER_REAL, time_limit)
            result = attempt(function, task)
            signal.setitimer(signal.ITIMER_REAL, 0)
            answer(result)
