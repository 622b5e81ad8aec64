import signal
import subprocess
import sys
import tomllib
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harvester.cli.main import COMMANDS
from harvester.errors import HarvesterError
from harvester.times import parse_time
from tests.support.cli import HARVESTER, cli
from tests.support.processes import PATIENCE, started
from tests.support.stored import commit_rows


def test_help_lists_every_command_and_imports_no_engine():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", HARVESTER, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"duckdb", "sqlglot", "pyarrow", "pydantic", "snowflake", "google", "psycopg"}
    assert all(f" {name} " in done.stdout for name in COMMANDS)


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert cli("--version").stdout == f"harvester {project['version']}\n"


def test_no_lake_is_an_error_that_makes_none(tmp_path):
    for command in (["sql", "SELECT 1"], ["snapshots"], ["doctor"], ["compact"]):
        assert "There is no lake at" in cli(*command, "--lake", tmp_path / "absent", expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_a_closed_pipe_is_quiet(tmp_path):
    commit_rows(tmp_path)
    command = [HARVESTER, "sql", "FROM range(1000000)", "--lake", tmp_path]
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(PATIENCE), process.stderr.read()) == (141, b"")


@pytest.mark.parametrize(
    "text",
    [
        "2026-03-04 05:06",
        "2026-03-04T05:06:00Z",
        "2026-03-04t06:06:00.000+01:00",
        "2026-03-03 21:06:00.000 -0800",
        "2026/3/4 5:06 UTC",
        "4 March 2026 05:06",
        "Mar 4, 2026 05:06:00",
        "1772600760",
        "1772600760000",
    ],
)
def test_times_in_their_usual_spellings(text):
    assert parse_time(text) == datetime(2026, 3, 4, 5, 6, tzinfo=UTC)


def test_a_time_may_be_counted_back_from_now():
    assert parse_time("3 days ago") <= datetime.now(UTC) - timedelta(days=3) < parse_time("71h")


@pytest.mark.parametrize("text", ["03/04/2026", "2026-02-30", "7", "", "999999 weeks ago"])
def test_a_time_is_never_guessed(text):
    with pytest.raises(HarvesterError, match="Put the year first"):
        parse_time(text)


def test_ctrl_c_in_a_query_is_quiet(tmp_path):
    commit_rows(tmp_path)
    command = [
        HARVESTER,
        "sql",
        "FROM range(1e12::BIGINT) WHERE range < 200000 OR hash(range) = 1",
        "--lake",
        tmp_path,
    ]
    with started(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == (b"", 130)
