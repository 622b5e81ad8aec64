"""Running `harvester` in a child process that meets a fault at a chosen point."""

import errno
import multiprocessing
import os
import resource
import signal
import sys
import tempfile
import threading
from dataclasses import dataclass

from tests.support.cli import cli
from tests.support.processes import PATIENCE

_FILE_EVENTS = {"open", "os.link", "os.rename", "os.remove", "os.mkdir"}

# Children are forked from a server that has done the imports, which are most of a short command's time.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "harvester.harvest.run", "harvester.lake.compaction"])


@dataclass(frozen=True)
class Fault:
    # kill_at_step, kill_after_seconds, full_at_step or full_past_bytes. A step is an operation on a
    # file of the lake, counted from the first that writes.
    kind: str = "none"
    point: float = 0


class Child:
    def __init__(self, lake, arguments, fault=None, gate=None):
        self._pipe, their_end = _CONTEXT.Pipe(duplex=False)
        details = (str(lake), arguments, fault or Fault(), gate, dict(os.environ), their_end)
        self.process = _CONTEXT.Process(target=_run, args=details)
        self.process.start()
        their_end.close()

    def finish(self):
        """Its result and its number of steps, or (None, None) if it was killed."""
        try:
            assert self._pipe.poll(PATIENCE), "the command hangs"
            result = self._pipe.recv()
            self.process.join(PATIENCE)
            return result
        except EOFError:
            self.process.join(PATIENCE)
            assert self.process.exitcode == -signal.SIGKILL, "the command raised an exception"
            return None, None
        finally:
            self.process.kill()
            self.process.join()


def together(lake, *commands):
    """Start commands at the same moment."""
    gate = _CONTEXT.Barrier(len(commands) + 1)
    children = [Child(lake, command, gate=gate) for command in commands]
    gate.wait(timeout=PATIENCE)
    return children


def _run(lake, arguments, fault, gate, environment, pipe):
    os.environ.update(environment)
    tempfile.tempdir = None  # so that TMPDIR is read again
    steps = _Steps(lake, fault)
    sys.addaudithook(steps.count)
    if fault.kind == "kill_after_seconds":
        timer = threading.Timer(fault.point, _die)
        timer.daemon = True
        timer.start()
    if fault.kind == "full_past_bytes":
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(fault.point),) * 2)
    if gate:
        gate.wait(timeout=PATIENCE)
    pipe.send((cli(*arguments, "--lake", lake, expect=None), steps.taken))


class _Steps:
    def __init__(self, lake, fault):
        self._lake, self._fault = lake, fault
        self.taken = 0

    def count(self, event, arguments):
        if event not in _FILE_EVENTS or not str(arguments[0]).startswith(self._lake):
            return
        writes = event != "open" or arguments[2] & (os.O_WRONLY | os.O_RDWR)
        self.taken += bool(self.taken or writes)
        if self.taken < self._fault.point:
            return
        if self._fault.kind == "kill_at_step":
            _die()
        if self._fault.kind == "full_at_step" and writes and event != "os.remove":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _die():
    os.kill(os.getpid(), signal.SIGKILL)
