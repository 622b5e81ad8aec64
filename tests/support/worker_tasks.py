"""Tasks for the tests of workers, which import them by name."""

import os
import signal
import time
from pathlib import Path


def perform(task):
    """Gives the task and the process that ran it, unless the task is an order to misbehave."""
    if task == "spin":
        while True:
            pass
    if task == "spin in C":
        sum(range(10**15))
    if task == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if task == "raise":
        raise RecursionError
    if task == "print":
        print("noise")
    if isinstance(task, Path):  # say who is at work, and wait until there is a .done file beside it
        if not task.with_suffix(".done").exists():
            task.with_suffix(".new").write_text(f"{os.getpid()} {os.getppid()}")
            task.with_suffix(".new").rename(task)
        while not task.with_suffix(".done").exists():
            time.sleep(0.02)
    return task, os.getpid()
