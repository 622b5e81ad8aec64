"""A sample of the trials in tests/trials/."""

import os
from pathlib import Path

import pytest

from harvester.config import load_config
from harvester.harvest.run import HarvestRequest, harvest
from harvester.lake.engine import Engine
from tests.support.cli import sql
from tests.support.stored import commit_rows
from tests.trials.faults import Child, Fault
from tests.trials.reliability import STATEMENTS, crowd, full_disks, kills, prepare_jobs, race, write_log


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return prepare_jobs(tmp_path_factory.mktemp("trials"))


def test_a_kill_leaves_a_whole_snapshot_and_the_next_run_finishes_the_job(jobs):
    assert kills(jobs, 3, seed=1).total() == 3


def test_a_kill_just_after_the_commit_doubles_nothing(jobs):
    assert jobs[1].suffer(Fault("kill_at_step", jobs[1].steps - 4)) == "killed"


def test_a_full_disk_is_a_clear_error_that_changes_nothing(jobs):
    assert {"full_at_step, refused", "full_past_bytes, refused"} <= set(full_disks(jobs, 4, seed=1))


def test_two_harvests_a_compaction_and_a_reader_at_once(tmp_path):
    assert race(tmp_path, tmp_path / "lake") > 0


def test_seven_harvests_into_a_new_lake_all_commit(tmp_path):
    assert crowd(tmp_path, tmp_path / "lake", 7) == 7


@pytest.mark.parametrize("configured", [False, True])
def test_a_harvest_outlasts_many_lost_races_and_reads_its_pipe_once(tmp_path, configured):
    lake, (reading, writing) = tmp_path / "lake", os.pipe()
    os.write(writing, Path(write_log(tmp_path, 1)[1]).read_bytes())
    os.close(writing)
    pipe, rivals = f"/dev/fd/{reading}", iter(range(6))
    settings = tmp_path / "harvester.yaml"
    settings.write_text(f"sources: {{dw: {{type: files, dialect: snowflake, paths: [{pipe}]}}}}")

    def overtake(step):
        if step == "committing" and next(rivals, None) is not None:
            commit_rows(lake)

    request = HarvestRequest(str(lake), () if configured else [Path(pipe)], dialect="snowflake", workers=1)
    summary = harvest(load_config(settings), request, overtake)
    os.close(reading)
    assert summary.snapshot_id == 7
    assert summary.counts["statements_read"] == 2 * len(STATEMENTS)
    assert sql(lake, "SELECT count(*) FROM queries") == [(2 * len(STATEMENTS),)]


def test_files_and_their_folder_are_synced_before_the_manifest_names_them(tmp_path, monkeypatch):
    synced, fsync = set(), os.fsync

    def record(descriptor):
        if not (tmp_path / "snapshots/1.json").exists():
            synced.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record)
    files = commit_rows(tmp_path, doubts=[{"reason": "x"}]).files
    paths = ["data", "snapshots/1.json", *(file.path for file in files)]
    assert {(tmp_path / path).stat().st_ino for path in paths} <= synced


def test_a_killed_runs_working_files_are_removed_by_the_next_but_not_a_running_ones(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    running = Engine()
    Child(tmp_path / "lake", write_log(tmp_path, 1), Fault("kill_at_step", 1)).finish()
    assert len(list(tmp_path.glob("harvester-scratch-*"))) == 2
    Engine().close()
    assert list(tmp_path.glob("harvester-scratch-*")) == [running.folder]
