"""The real `harvester schedule` process."""

import json
import os
import signal
import time
from contextlib import contextmanager

import psutil
import pytest

from tests.support.cli import HARVESTER
from tests.support.processes import PATIENCE, started, wait_until

EVERY_SECOND = "* * * * * *"


class Running:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def events(self, name=None):
        lines = self._log.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if name in (None, event["event"])]

    def job(self):
        """The process of the next run to start."""
        self.wait_for("job_started", len(self.events("job_started")) + 1)
        children = psutil.Process(self.process.pid).children
        return wait_until(lambda: [child for child in children() if "spawn_main" in str(child.cmdline())])[0]

    def wait_for(self, name, count=1, **fields):
        deadline = time.monotonic() + 180
        while sum(fields.items() <= event.items() for event in self.events(name)) < count:
            assert self.process.poll() is None and time.monotonic() < deadline, self.events()
            time.sleep(0.05)


@contextmanager
def scheduler(warehouse):
    log = warehouse.folder / "scheduler.log"
    environment = os.environ | {"HARVESTER_HEARTBEAT": str(warehouse.folder / "heartbeat")}
    (warehouse.folder / "signal.py").write_text("raise SystemExit('a job imported from the working folder')")
    command = [HARVESTER, "schedule", "--config", warehouse.config]
    with (
        log.open("w") as file,
        started(command, stderr=file, env=environment, cwd=warehouse.folder) as process,
    ):
        try:
            yield Running(process, log)
        finally:
            process.terminate()
            process.wait(PATIENCE)
    assert process.returncode == 0


def test_a_dropped_column_in_a_growing_log_gives_exactly_one_alert(warehouse, webhook):
    warehouse.catalog({"raw.orders": "id amount", "mart.revenue": "total"})
    warehouse.configure(
        schedule={"harvest": EVERY_SECOND, "timezone": "Europe/Berlin"},
        alerts=[webhook.url()],
        owners={"db.mart.*": "finance"},
    )
    warehouse.log(
        0, "copy raw.orders from stdin", "insert into mart.revenue select sum(amount) from raw.orders"
    )
    with scheduler(warehouse) as running:
        running.wait_for("job_finished", job="harvest")
        assert webhook.received == []
        warehouse.log(1, "alter table raw.orders drop column amount")
        running.wait_for("job_finished", job="harvest", snapshot_id=2)
        running.wait_for("job_finished", job="harvest", snapshot_id=None)

    (alert,) = webhook.alerts()
    assert "Path: db.raw.orders.amount → db.mart.revenue.total" in alert
    assert "Owners: finance" in alert
    names = [event["event"] for event in running.events()]
    assert names == [
        "scheduler_started",
        *["job_started", "job_finished"] * (len(names) // 2 - 1),
        "scheduler_stopped",
    ]
    assert warehouse.sql("SELECT reason FROM coverage WHERE reason IS NOT NULL") == [("catalog_outdated",)]
    lines = (warehouse.folder / "report/harvester.prom").read_text().splitlines()
    metrics = {name: float(value) for name, value in (line.split() for line in lines if line[0] != "#")}
    assert metrics["harvester_completeness_ratio"] == 2 / 3
    assert metrics['harvester_lag_seconds{source="dw"}'] == pytest.approx(11 * 3600, abs=600)
    assert metrics['harvester_last_success_timestamp_seconds{source="dw"}'] == pytest.approx(
        time.time(), abs=600
    )
    assert (warehouse.folder / "heartbeat").exists()


def test_a_failed_run_does_not_stop_the_next_and_a_second_signal_ends_a_stuck_one(warehouse):
    warehouse.configure(schedule={"report": EVERY_SECOND})
    with scheduler(warehouse) as running:
        running.job().kill()
        running.wait_for("job_failed", 2)
        stuck = running.job()
        stuck.suspend()
        running.process.send_signal(signal.SIGINT)
        running.process.terminate()
        running.process.wait(PATIENCE)
    killed, failed, *_ = running.events("job_failed")
    assert "status -9" in killed["error"]
    assert "no lake" in failed["error"]
    assert [event["event"] for event in running.events()[-2:]] == ["job_interrupted", "scheduler_stopped"]
    assert not stuck.is_running()


def test_runs_that_were_missed_while_it_was_down_are_merged_into_one(warehouse):
    warehouse.log(0, "select 1")
    warehouse.harvest()
    warehouse.configure(schedule={"compact": "@yearly", "report": "@yearly"})
    (warehouse.lake / "state").mkdir(exist_ok=True)
    (warehouse.lake / "state/schedule.json").write_text(
        json.dumps(dict.fromkeys(("compact", "report"), "2020-01-01T00:00Z"))
    )
    with scheduler(warehouse) as running:
        running.wait_for("job_finished", 2)
        time.sleep(1)
    assert [event["job"] for event in running.events("job_started")] == ["report", "compact"]
    assert (warehouse.folder / "report/report.html").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "no `schedule`"),
        ({"schedule": {"harvest": "0 25 * * *"}}, "not a valid hour"),
        ({"schedule": {"harvest": "@daily", "timezone": "Mars/Olympus"}}, "time zone"),
        ({"schedule": {"harvest": "@daily"}, "sources": {}}, "no `sources`"),
        ({"schedule": {"harvest": "@daily"}, "alerts": ["#data"]}, "apprise URL"),
    ],
)
def test_a_wrong_configuration_is_refused_at_the_start(warehouse, settings, cause):
    warehouse.configure(**settings)
    assert cause in warehouse.run("schedule", expect=2).stderr
