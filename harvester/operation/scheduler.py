"""`harvester schedule`. APScheduler only marks jobs as due, and one loop runs them in turn.

So runs never overlap, and however often a job came due meanwhile, it runs once.
"""

import logging
import multiprocessing
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from apscheduler.schedulers.background import BackgroundScheduler

from harvester.config import Config
from harvester.errors import HarvesterError
from harvester.lake.store import open_store
from harvester.operation.events import describe, emit
from harvester.operation.triggers import CrontabTrigger

_GRACE_SECONDS = 20  # Kubernetes kills a container 30 seconds after its SIGTERM
_TICK_SECONDS = 0.25
_STATE = "schedule"


class Scheduler:
    def __init__(self, load_config: Callable[[], Config]) -> None:
        """The configuration is loaded again for each run. Only its `schedule` is read just once."""
        config = load_config()
        self._load_config = load_config
        self._store = open_store(config.lake)
        self._triggers = {
            job: CrontabTrigger(expression, config.schedule.timezone)
            for job, expression in config.schedule.jobs.items()
        }
        self._due: set[str] = set()
        self._started: dict[str, datetime] = {}
        self._stop_by: float | None = None
        self._heartbeat = os.environ.get("HARVESTER_HEARTBEAT")

    def run_until_stopped(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)
        os.environ["PYTHONSAFEPATH"] = "1"  # or a job would import a signal.py from the working folder
        logging.getLogger("apscheduler").setLevel(logging.CRITICAL)
        clock = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        for job, trigger in self._triggers.items():
            clock.add_job(self._due.add, trigger, [job])
        clock.start()
        now = datetime.now(UTC)
        emit("scheduler_started", next={job: when.next_after(now) for job, when in self._triggers.items()})
        self._catch_up(now)
        try:
            while self._stop_by is None:
                self._run_due_jobs()
        finally:
            clock.shutdown()
        emit("scheduler_stopped")

    def _on_signal(self, *_: object) -> None:
        """A second signal ends the running job at once."""
        self._stop_by = time.monotonic() + (_GRACE_SECONDS if self._stop_by is None else 0)

    def _run_due_jobs(self) -> None:
        self._beat()
        idle = not self._due
        time.sleep(_TICK_SECONDS)
        if idle:
            return  # jobs that are due in the same second are all marked before the first starts
        for job in self._triggers:
            if job in self._due and self._stop_by is None:
                self._due.discard(job)
                self._run(job)

    def _run(self, job: str) -> None:
        started = datetime.now(UTC)
        emit("job_started", job=job)
        try:
            process = _JobProcess(job, self._load_config())
        except (HarvesterError, OSError) as error:
            emit("job_failed", "error", job=job, error=str(error))
            return
        while not process.wait(_TICK_SECONDS):
            self._beat()
            if self._stop_by is not None and time.monotonic() >= self._stop_by:
                process.kill()
                return
        self._remember(job, started)

    def _catch_up(self, now: datetime) -> None:
        """Mark the jobs whose time came while no scheduler was running."""
        with suppress(HarvesterError, OSError):  # the jobs will say what is wrong with the lake
            stored = self._store.read_state(_STATE) or {}
            self._started = {job: datetime.fromisoformat(moment) for job, moment in stored.items()}
        for job, trigger in self._triggers.items():
            if job in self._started and trigger.next_after(self._started[job]) <= now:
                emit("job_missed", job=job, last_started=self._started[job])
                self._due.add(job)

    def _remember(self, job: str, started: datetime) -> None:
        self._started[job] = started
        with suppress(HarvesterError, OSError):
            self._store.write_state(_STATE, {name: at.isoformat() for name, at in self._started.items()})

    def _beat(self) -> None:
        if self._heartbeat:
            with suppress(OSError):  # the health check then fails, as it should
                Path(self._heartbeat).touch()


class _JobProcess:
    """One run of a job, in a process of its own: a crash or a leak ends with it."""

    def __init__(self, job: str, config: Config) -> None:
        self._job = job
        self._process = multiprocessing.get_context("spawn").Process(target=_run_job, args=(job, config))
        self._process.start()

    def wait(self, seconds: float) -> bool:
        """Whether it has ended."""
        self._process.join(seconds)
        status = self._process.exitcode
        if status:
            self._end_group()
            emit("job_failed", "error", job=self._job, error=f"Its process ended with status {status}.")
        return status is not None

    def kill(self) -> None:
        """Safe at any point, since a commit is atomic."""
        self._process.kill()
        self._end_group()
        self._process.join()
        emit("job_interrupted", "warning", job=self._job)

    def _end_group(self) -> None:
        """Leave none of its workers behind."""
        if self._process.pid is not None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)


def _run_job(job: str, config: Config) -> None:
    os.setpgid(0, 0)  # Ctrl-C is for the scheduler, which lets the job finish
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)
    started = time.monotonic()
    try:
        from harvester.operation.jobs import run_scheduled

        outcome = run_scheduled(job, config)
    except HarvesterError as error:
        emit("job_failed", "error", job=job, error=error.cause, remedy=error.remedy)
    except Exception as error:
        emit("job_failed", "error", job=job, error=describe(error))
    else:
        outcome["seconds"] = round(time.monotonic() - started, 2)
        emit("job_finished", "warning" if outcome.get("failed_sources") else "info", job=job, **outcome)
