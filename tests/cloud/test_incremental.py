"""What both warehouses' pulls promise, through the real clients."""

import re
import subprocess
import time
from datetime import UTC, datetime

import pytest

from harvester.errors import SourceError
from harvester.records import Cursor, Pull
from harvester_connectors.bigquery import BigQueryConnector
from harvester_connectors.snowflake import SnowflakeConnector
from tests.support.cli import HARVESTER
from tests.support.warehouses import Project, at, job, pull, query, statements


class OnSnowflake:
    history = "query_text"

    def __init__(self, server):
        self.server, self.source = server, {"type": "snowflake"} | server.settings()

    def connector(self, **more):
        return SnowflakeConnector(self.server.settings() | more)

    def log(self, *hours):
        self.server.load(query_history=[query(*write(hour), hour) for hour in hours])

    def fail(self, on=None, after=0):
        self.server.fail(*[{"on": on, "errno": 2003, "after": after}] * bool(on))

    def fail_a_later_page(self):
        self.server.fail({"on": "a chunk", "http": 404})

    def stall(self, after):
        self.server.fail({"on": self.history, "stall": True, "after": after})

    def windows_read(self):
        return sum(self.history in sql for sql in self.server.control()["sent"])


class OnBigQuery:
    history = "referenced_tables"

    def __init__(self, server):
        self.server, self.source = server, {"type": "bigquery"} | server.settings(timeout=30)

    def connector(self, **more):
        return BigQueryConnector(self.server.settings(**more))

    def log(self, *hours):
        self.server.load(jobs=[job(*write(hour), hour) for hour in hours])

    def fail(self, on=None, after=0):
        self.server.fail(on, after=after)

    def fail_a_later_page(self):
        self.server.fail("pageToken", 400, "invalid")

    def stall(self, after):
        self.server.fail(self.history, 503, "backendError", after=after)

    def windows_read(self):
        requests, self.server.requests = self.server.requests, []
        return sum(self.history in request for request in requests)


def write(hour):
    return f"q{hour:03}", f"insert into s.t{hour} (a) select a from s.u"


def ids(*hours):
    return [write(hour)[0] for hour in hours]


@pytest.fixture(params=["snowflake", "bigquery"])
def source(request, project):
    kind = {"snowflake": OnSnowflake, "bigquery": OnBigQuery}[request.param]
    found = kind(request.getfixturevalue(request.param))
    project.configure(prod=found.source)
    return found


def test_several_pages_a_late_row_and_two_pulls_equal_one(project, source, tmp_path):
    source.log(*range(14), 16)
    project.harvest()
    source.log(*range(18))
    project.harvest()
    at_once = Project(tmp_path / "at_once").configure(prod=source.source)
    at_once.harvest()
    assert project.query_ids() == ids(*range(18))
    assert project.sql("FROM edge_history ORDER BY ALL") == at_once.sql("FROM edge_history ORDER BY ALL")


def test_silence_is_skipped(source):
    source.log(0, 24 * 20)
    assert list(statements(pull(source.connector()))) == ids(0, 24 * 20)
    assert source.windows_read() == 4


def test_a_failure_in_a_backfill_keeps_the_windows_before_it(project, source):
    source.log(0, 30, 60)
    source.fail(source.history, after=2)
    project.harvest(expect=3)
    assert project.query_ids() == ids(0, 30)
    source.fail()
    project.harvest()
    assert project.query_ids() == ids(0, 30, 60)


def test_a_failure_between_pages_moves_no_cursor(source):
    source.log(*range(16))
    source.fail_a_later_page()
    with pytest.raises(SourceError):
        for batch in source.connector().pull(Pull(datetime.now(UTC))):
            assert not isinstance(batch, Cursor)


def test_a_denied_catalog_is_a_gap_and_a_denied_history_keeps_its_edges(project, source):
    source.log(0)
    source.fail(r"\.(columns|COLUMNS)")
    project.harvest(expect=3)
    assert (project.query_ids(), project.gaps()) == (ids(0), {(None, "catalog_unreadable")})
    source.fail()
    source.log(0, 1)
    source.fail(r"query_history|\.JOBS")
    said = project.harvest(expect=3)
    assert re.search("GOVERNANCE_VIEWER|bigquery.resourceViewer", said.stdout + said.stderr)
    assert len(project.edges()) == 1
    source.fail()
    source.log(1)
    project.harvest()
    assert (len(project.edges()), project.gaps()) == (2, set())


def test_a_killed_backfill_goes_on_where_it_was(project, source):
    hours = [0, 25, 49, 73]
    source.log(*hours)
    source.stall(after=3)
    with subprocess.Popen(
        [HARVESTER, "harvest", "--config", project.config, "--since", at(0), "--workers", "1"]
    ) as process:
        try:
            while len(list(project.lake.glob("snapshots/*.json"))) < 2 and process.poll() is None:
                time.sleep(0.05)
        finally:
            process.kill()
    assert project.query_ids() == ids(0, 25)
    source.fail()
    source.log(*hours, 1)  # a row that only starting afresh would find
    project.harvest("--since", at(0))
    assert project.query_ids() == ids(*hours)


def test_since_until_and_exclude(source):
    source.log(0, 1, 2, 3)
    period = {"since": datetime.fromisoformat(at(0.5)), "until": datetime.fromisoformat(at(2.5))}
    assert list(statements(pull(source.connector(), **period))) == ids(1, 2)
    assert not statements(pull(source.connector(exclude={"users": ["etl*"]})))


def test_a_dry_run_prints_the_sql_and_stores_nothing(project, source):
    source.log(0)
    printed = project.harvest("--dry-run", "--since", at(0)).stdout
    assert source.history in printed
    assert at(0) in printed
    assert ("12,345,678 bytes" in printed) == isinstance(source, OnBigQuery)
    assert not list(project.lake.glob("snapshots/*"))


def test_doctor_gives_the_newest_row_and_the_missing_grant(project, source):
    source.log(0, 1)
    source.fail(r"\.(views|VIEWS)")
    said = " ".join(project.run("doctor", "--format", "json", expect=None).stdout.split())
    assert f"newest row {at(1)[:10]} 07:00" in said
    assert re.search("OBJECT_VIEWER TO ROLE LINEAGE|acme-dw .* --role=roles/bigquery.metadataViewer", said)
