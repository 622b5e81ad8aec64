"""What a whole process costs, its workers included."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

import psutil

HARVESTER = Path(sys.executable).with_name("harvester")
_SAMPLE_SECONDS = 0.05
_SAMPLES_OF_A_LIST = 10  # listing its children takes time from the process that is measured


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float  # the peak of all its processes together


def measure(*command: str | Path) -> Cost:
    started, peak = time.monotonic(), 0
    process = psutil.Popen([*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    family: list[psutil.Process] = []
    for sample in count():
        ended, status, usage = os.wait4(process.pid, os.WNOHANG)
        if ended:
            break
        with suppress(psutil.Error):
            if sample % _SAMPLES_OF_A_LIST == 0 or not all(member.is_running() for member in family):
                family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(_SAMPLE_SECONDS)
    if status:
        raise SystemExit(f"This failed: {' '.join(map(str, command))}")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - started, peak / 1e6)


def harvest(
    folder: Path,
    dialect: str = "snowflake",
    repeats: int = 1,
    command: Path = HARVESTER,
    one_core: bool = False,
) -> Cost:
    """The cheapest of some harvests of a folder in make_log.py's layout, each into a new `lake` in it."""
    costs, pinned = [], ("taskset", "--cpu-list", "0") if one_core else ()
    for _ in range(repeats):
        shutil.rmtree(folder / "lake", ignore_errors=True)
        inputs = (folder / "log.jsonl", "--catalog", folder / "catalog.csv", "--dialect", dialect)
        costs.append(measure(*pinned, command, "harvest", *inputs, "--lake", folder / "lake"))
    return min(costs)
