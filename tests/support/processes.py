"""Child processes that a test can signal, and that never outlive it."""

import signal
import subprocess
import time
from contextlib import contextmanager

import psutil

PATIENCE = 120  # seconds, for anything that takes one or two on an idle machine


@contextmanager
def started(command, **options):
    """A `Popen` that is killed on the way out, where its own `with` would wait for ever."""
    # `make test &` in a script ignores SIGINT, and children inherit that. They do not inherit a handler.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen(command, **options)
    finally:
        signal.signal(signal.SIGINT, before)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    """Gives its first true value."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return value


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
