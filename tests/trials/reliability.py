"""Kills, full disks and races. The tests run a sample; for all of them:

python -m tests.trials.reliability --kills 200 --full-disks 40 --races 10
"""

import argparse
import json
import random
import shutil
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from harvester.lake.manifest import NoLakeError
from harvester.lake.reader import open_reader
from harvester.lake.store import open_store
from harvester.lake.transaction import Transaction
from tests.support.cli import cli
from tests.support.processes import PATIENCE
from tests.trials.faults import Child, Fault, together

VIEWS = ("edge_history", "queries", "column_reads", "gaps")
STATEMENTS = [
    "CREATE OR REPLACE TABLE db.s.orders AS SELECT id, amount * {part} AS amount FROM db.raw.orders",
    "CREATE TEMP TABLE db.s.stage AS SELECT id, amount FROM db.s.orders",
    "INSERT INTO db.s.totals_{part} SELECT id, sum(amount) AS total FROM db.s.stage GROUP BY id",
    "DROP TABLE db.s.stage",
    "SELECT amount FROM db.s.orders WHERE id = {day}",
    "INSERT INTO db.s.unknown SELECT * FROM db.raw.unlisted",
]


def answers(lake):
    """All that the lake says, or None if there is none."""
    try:
        with open_reader(lake) as reader:
            return [reader.db.execute(f"FROM {view} ORDER BY ALL").fetchall() for view in VIEWS]
    except NoLakeError:
        return None


def write_log(folder, part):
    """The harvest command for two days of log."""
    start = datetime(2026, 2, 28, tzinfo=UTC) + timedelta(days=2 * part)
    rows = [
        {
            "query_id": f"{part}-{day}-{place}",
            "query": sql.format(part=part, day=day),
            "timestamp": (start + timedelta(days=day, minutes=place)).isoformat(),
            "session_id": f"{part}-{day}",
        }
        for day in range(2)
        for place, sql in enumerate(STATEMENTS)
    ]
    (folder / f"{part}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return ["harvest", str(folder / f"{part}.jsonl"), "--dialect", "snowflake", "--workers", "1"]


class Job:
    """A command, the lake that it starts from, and what it does when nothing disturbs it."""

    def __init__(self, name, start, command):
        self.name, self.start, self.command = name, start, command
        self.before = answers(start)
        lake, began = self.fresh_lake(), time.monotonic()
        result, self.steps = Child(lake, command).finish()
        self.seconds = time.monotonic() - began
        assert result.status == 0, result
        self.after = answers(lake)
        assert all(self.after)

    def fresh_lake(self):
        lake = self.start.with_name("trial")
        shutil.rmtree(lake, ignore_errors=True)
        if self.start.exists():
            shutil.copytree(self.start, lake)
        return lake

    def suffer(self, fault):
        """Meet the fault, check what it left, and run again. Says how the first run ended."""
        lake = self.fresh_lake()
        result, _ = Child(lake, self.command, fault).finish()
        left = answers(lake)
        assert left in (self.before, self.after), (self.name, fault)
        if result and result.status:
            assert (result.status, "space" in result.stderr) == (2, True), (self.name, fault, result)
            assert left == self.before, (self.name, fault)
            assert left or not lake.exists(), (self.name, fault)
        if left:
            cli("doctor", "--lake", lake)
        cli(*self.command, "--lake", lake)
        assert answers(lake) == self.after, (self.name, fault)
        cli("doctor", "--lake", lake)
        return "killed" if not result else "refused" if result.status else "finished"


def prepare_jobs(folder):
    """A first harvest, a later one, and a compaction that has old snapshots and their files to delete."""
    first, second, third = (write_log(folder, part) for part in (1, 2, 3))
    later, aged = folder / "later", folder / "aged"
    for command in (first, second):
        cli(*command, "--lake", later)
    shutil.copytree(later, aged)
    cli(*third, "--lake", aged)
    _age_snapshots(aged)
    (folder / "retention.yaml").write_text("retention: {snapshots_days: 1}")
    return [
        Job("first harvest", folder / "none", first),
        Job("later harvest", later, third),
        Job("compact", aged, ["compact", "--config", str(folder / "retention.yaml")]),
    ]


def _age_snapshots(lake):
    with Transaction(open_store(lake)) as txn:
        aged = f"SELECT * REPLACE (committed_at - INTERVAL 9 DAY AS committed_at) FROM {txn.scan('commits')}"
        txn.replace("commits", aged)
        txn.commit({}, txn.base.sources)


def kills(jobs, count, seed):
    """Two in three are at an operation on the lake's files, and so around the commit."""
    chance, tally = random.Random(seed), Counter()
    while tally.total() < count:
        job = jobs[tally.total() % len(jobs)]
        if chance.random() < 2 / 3:
            fault = Fault("kill_at_step", chance.randint(1, job.steps))
        else:
            fault = Fault("kill_after_seconds", chance.uniform(0, job.seconds))
        if job.suffer(fault) == "killed":
            tally[f"{job.name}, {fault.kind}"] += 1
    return tally


def full_disks(jobs, count, seed):
    """The lake's disk fills at some step, or no file at all may grow past some size."""
    chance, tally = random.Random(seed), Counter()
    for trial in range(count):
        job = jobs[trial % len(jobs)]
        if trial % 2:
            fault = Fault("full_at_step", chance.randint(1, job.steps))
        else:
            fault = Fault("full_past_bytes", 2 ** chance.uniform(8, 14))
        tally[f"{fault.kind}, {job.suffer(fault)}"] += 1
    return tally


def race(folder, lake):
    """Two harvests and a compaction at once, under a reader. Gives the number of reads."""
    first, second, third = (write_log(folder, part) for part in (1, 2, 3))
    states = []
    for commands in ([first], [first, second], [first, third], [first, second, third]):
        calm = folder / f"calm-{len(states)}"
        if not calm.exists():
            for command in commands:
                cli(*command, "--lake", calm)
        states.append(answers(calm))
    cli(*first, "--lake", lake)
    children, reads = together(lake, second, third, ["compact"]), 0
    deadline = time.monotonic() + PATIENCE
    try:
        while not reads or any(child.process.is_alive() for child in children):
            assert answers(lake) in states and time.monotonic() < deadline
            reads += 1
        results = [child.finish()[0] for child in children]
    finally:
        for child in children:
            child.process.kill()  # or Python would wait for it at exit
    assert [result.status for result in results] == [0, 0, 0], results
    assert answers(lake) == states[-1]
    cli("doctor", "--lake", lake)
    return reads


def crowd(folder, lake, size):
    """Harvests that start together. Gives the number of snapshots that they commit."""
    commands, calm = [write_log(folder, part) for part in range(1, size + 1)], folder / f"calm-of-{size}"
    cli(*commands[0], *(command[1] for command in commands[1:]), "--lake", calm)
    children = together(lake, *([*command, "--format", "json"] for command in commands))
    try:
        results = [child.finish()[0] for child in children]
    finally:
        for child in children:
            child.process.kill()
    assert {result.status for result in results} == {0}, results
    counts = {(result.json["statements_read"], result.json["seen_before"]) for result in results}
    assert counts == {(2 * len(STATEMENTS), 0)}
    assert answers(lake) == answers(calm)
    cli("doctor", "--lake", lake)
    return len({result.json["snapshot_id"] for result in results})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (
        ("--kills", 200),
        ("--full-disks", 40),
        ("--races", 10),
        ("--crowd", 20),
        ("--seed", 1),
    ):
        parser.add_argument(name, type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        jobs = prepare_jobs(folder)
        tally = kills(jobs, options.kills, options.seed) + full_disks(jobs, options.full_disks, options.seed)
        for number in range(options.races):
            tally.update({"races": 1, "reads during races": race(folder, folder / f"race-{number}")})
        if options.crowd:
            tally["harvests that started together"] = crowd(folder, folder / "crowded", options.crowd)
    for trial, count in sorted(tally.items()):
        print(f"{count:5}  {trial}")
    print("Nothing was lost, doubled or half seen.")


if __name__ == "__main__":
    main()
