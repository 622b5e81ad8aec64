import socket
from itertools import count
from types import SimpleNamespace

import pytest

from harvester.errors import HarvesterError, SourceError
from harvester.records import Cursor, Notice
from harvester_connectors.bigquery import BigQueryConnector
from tests.support.warehouses import at, job, pull, sample, statements, table_id

INSERT = "insert into d.t (a) select a from d.u"
TRUNCATE = {"writeDisposition": "WRITE_TRUNCATE"}


def reference(table):
    return {"projectId": "acme-dw", "datasetId": "d", "tableId": table}


def pulled(bigquery, cursor=None, **settings):
    return pull(BigQueryConnector(bigquery.settings(**settings)), cursor=cursor or {})


def notices(batches):
    return [batch for batch in batches if isinstance(batch, Notice)]


def named(table, **more):
    return {"table_catalog": "acme-dw", "table_schema": "d", "table_name": table} | more


def listing(*tables):
    """Rows of TABLES and COLUMNS, from each table's name, its columns, and what else TABLES says."""
    return {
        "tables": [
            named(name, table_type="BASE TABLE", creation_time=at(0)) | more for name, _, more in tables
        ],
        "columns": [
            named(
                name,
                column_name=column,
                ordinal_position=place,
                is_hidden="YES" if column[0] == "_" else "NO",
            )
            for name, columns, _ in tables
            for place, column in enumerate(columns, 1)
        ],
    }


@pytest.fixture
def project(project, bigquery):
    return project.configure(prod={"type": "bigquery"} | bigquery.settings())


def test_every_query_is_bounded_capped_and_labelled(bigquery):
    bigquery.load(jobs=[job("j", INSERT)])
    pulled(bigquery, maximum_bytes_billed=10**9)
    assert {(sent["maximumBytesBilled"], *sent["labels"]) for sent in bigquery.queries} == {
        ("1000000000", "lineage_harvester")
    }
    on_jobs = [sent["query"] for sent in bigquery.queries if ".JOBS" in sent["query"]]
    assert on_jobs
    assert all("creation_time >= @since AND creation_time < @until" in sql for sql in on_jobs)


def test_an_unfinished_job_holds_the_cursor_until_it_is_done(bigquery):
    rows = [*sample("bigquery_jobs"), job("later", INSERT)]
    bigquery.load(jobs=rows)
    cursor = pulled(bigquery)[-1].value
    assert cursor["JOBS of acme-dw/us"]["at"] == "2025-03-02T01:16:00.015000+00:00"
    bigquery.load(jobs=[row | {"state": "DONE"} for row in rows])
    batches = pulled(bigquery, cursor)
    assert "job_15_running" in statements(batches)
    assert batches[-1].value["JOBS of acme-dw/us"]["at"] == at(0)


def test_a_continuous_job_counts_at_once_and_holds_nothing(bigquery):
    bigquery.load(
        jobs=[job("always", INSERT, state="RUNNING", end_time=None, continuous=True), job("later", INSERT, 9)]
    )
    batches = pulled(bigquery)
    assert list(statements(batches)) == ["always", "later"]
    assert batches[-1].value["JOBS of acme-dw/us"]["at"] == at(9)


def test_each_project_and_region_has_its_own_cursor_and_fails_alone(bigquery):
    bigquery.load("acme-dw", "eu", jobs=[job("a", INSERT, 30)])
    bigquery.load(
        "other", "us", jobs=[job("b", INSERT, project_id="other"), job("c", INSERT, 60, project_id="other")]
    )
    bigquery.fail(r"`other`.`region-eu`.INFORMATION_SCHEMA.JOBS")
    batches = pulled(bigquery, projects=["acme-dw", "other"], regions=["US", "region-eu"])
    assert list(statements(batches)) == ["b", "a", "c"]
    assert [(notice.failed, "other/eu" in notice.message) for notice in notices(batches)] == [(True, True)]
    assert [batch.more for batch in batches if isinstance(batch, Cursor)] == [True, True, False]
    assert {key[8:] for key in batches[-1].value if "JOBS" in key} == {"acme-dw/us", "acme-dw/eu", "other/us"}


TEXTLESS = [
    (
        "load",
        {"sourceUris": ["gs://b/it's.csv"]},
        r"LOAD DATA INTO t FROM FILES(uris=['gs://b/it\'s.csv'])",
    ),
    (
        "load",
        TRUNCATE | {"sourceUris": [f"gs://b/in/{n}/x.csv" for n in range(9)]},
        "LOAD DATA OVERWRITE t FROM FILES(uris=['gs://b/in/*'])",
    ),
    (
        "load",
        TRUNCATE | {"destinationTable": reference("t$20250301")},
        "LOAD DATA INTO t FROM FILES(uris=[])",
    ),
    ("copy", {"sourceTable": reference("u@1700000000000")}, "CREATE TABLE t COPY u"),
    ("copy", TRUNCATE | {"sourceTables": [reference("u")]}, "CREATE OR REPLACE TABLE t COPY u"),
    (
        "copy",
        {"sourceTable": reference("u"), "operationType": "SNAPSHOT"},
        "CREATE SNAPSHOT TABLE t CLONE u",
    ),
    (
        "copy",
        {"sourceTables": [reference("u"), reference("v")], "writeDisposition": "WRITE_APPEND"},
        "INSERT INTO t BY NAME SELECT * FROM u UNION ALL BY NAME SELECT * FROM v",
    ),
    (
        "extract",
        {"sourceTable": reference("u"), "destinationUris": ["gs://b/*.csv"]},
        "EXPORT DATA OPTIONS(uri='gs://b/*.csv') AS\nSELECT * FROM u",
    ),
]


def test_a_job_with_no_text_becomes_sql(bigquery):
    jobs = []
    for number, (kind, work, _) in enumerate(TEXTLESS):
        jobs.append(job(f"j{number}", None, to="d.t" if kind != "extract" else None, job_type=kind.upper()))
        bigquery.configurations[f"j{number}"] = {kind: work}
    bigquery.load(jobs=jobs)
    found = [row["text"] for _, row in sorted(statements(pulled(bigquery)).items())]
    assert [text.replace("`", "").replace("acme-dw.d.", "") for text in found] == [
        text for *_, text in TEXTLESS
    ]


def test_a_column_is_followed_from_a_bucket_to_a_bucket(project, bigquery):
    bigquery.load(
        jobs=[
            job("load", None, 1, to="d.u", job_type="LOAD"),
            job("copy", None, 2, to="d.t", job_type="COPY"),
            job("extract", None, 3, job_type="EXTRACT"),
        ],
        **listing(("u", "a", {}), ("t", "a", {})),
    )
    bigquery.configurations = {
        "load": {"load": {"sourceUris": ["gs://in/u.csv"]}},
        "copy": {"copy": {"sourceTable": reference("u")}},
        "extract": {"extract": {"sourceTable": reference("t"), "destinationUri": "gs://out/t.csv"}},
    }
    project.harvest()
    assert set(project.sql("SELECT source_table, target_table FROM table_edges")) == {
        ("gs://in/u.csv", "acme-dw.d.u"),
        ("acme-dw.d.u", "acme-dw.d.t"),
        ("acme-dw.d.t", "gs://out/t.csv"),
    }
    assert project.sql("SELECT state FROM coverage ORDER BY table_name") == [("traced",), ("origin",)]


def test_the_configuration_is_asked_for_only_where_it_matters(bigquery):
    bigquery.load(
        jobs=[
            job("whole", "select a from u", to="d.t"),
            job("partition", "select a from d.u", to="d.t$20250301"),
            job("bare", "insert into d.t select a from v", to="d.t", reads=["d.u"]),
            job(
                "plain",
                "create table d.t as with c as (select a from u) select a from c",
                to="d.t",
                reads=["d.u"],
            ),
        ]
    )
    work = TRUNCATE | {"query": "", "defaultDataset": {"projectId": "other", "datasetId": "raw"}}
    bigquery.configurations = {name: {"query": work} for name in ("whole", "partition", "bare", "plain")}
    found = statements(pulled(bigquery))
    assert {key: (row.get("disposition"), row.get("schema")) for key, row in found.items()} == {
        "whole": ("replace", "other.raw"),
        "partition": (None, "other.raw"),
        "bare": (None, "other.raw"),
        "plain": (None, None),
    }


def test_a_denied_configuration_is_a_gap(bigquery):
    bigquery.load(jobs=[job("j", None, to="d.t", job_type="COPY")])
    bigquery.fail("/jobs/j")
    batches = pulled(bigquery)
    assert statements(batches)["j"]["problem"] == "sources_unknown"
    assert [(notice.failed, notice.reason) for notice in notices(batches)] == [(True, "history_unreadable")]


def test_a_result_may_take_longer_to_read_than_one_request_may(bigquery, monkeypatch):
    an_hour_a_page = SimpleNamespace(monotonic=count(step=3600).__next__)
    monkeypatch.setattr("google.cloud.bigquery._pandas_helpers.time", an_hour_a_page)
    bigquery.load(**listing(("u", "abcdefghij", {})))
    assert len(pulled(bigquery)[0].rows) == 10


def test_a_passing_fault_is_retried(bigquery):
    bigquery.load(jobs=[job("j", INSERT)])
    bigquery.fail("referenced_tables", 503, "backendError", times=1)
    assert list(statements(pulled(bigquery))) == ["j"]


@pytest.mark.parametrize(
    ("polls", "timeout", "windows"), [(1, 60, 2), (10**6, 2, 3)], ids=["waited for", "halved"]
)
def test_a_slow_query(bigquery, polls, timeout, windows):
    bigquery.load(jobs=[job("j", INSERT)])
    bigquery.slow = ("referenced_tables", polls)
    assert list(statements(pulled(bigquery, timeout=timeout))) == ["j"]
    assert sum("referenced_tables" in sent["query"] for sent in bigquery.queries) == windows


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ((503, "backendError"), "failed"),
        ((499, "stopped", 0, 99, "Job execution was cancelled: Job timed out"), "Raise `timeout`"),
        ((400, "bytesBilledLimitExceeded"), "Raise `maximum_bytes_billed`"),
        (
            (403, "accessDenied", 0, 99, "User does not have bigquery.jobs.create permission"),
            "bigquery.jobUser",
        ),
    ],
)
def test_a_lasting_fault_ends_the_pull(bigquery, fault, words):
    bigquery.fail(r"\.JOBS", *fault)
    with pytest.raises(SourceError, match=words):
        pulled(bigquery)


def test_a_server_that_is_down(bigquery):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        options = {"api_endpoint": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        with pytest.raises(SourceError, match="Cannot reach"):
            pulled(bigquery, connection={"client_options": options})


def test_the_emulator_variable(bigquery, monkeypatch):
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", bigquery.url)
    bigquery.load(jobs=[job("j", INSERT)])
    assert list(statements(pulled(bigquery, connection=None))) == ["j"]


@pytest.mark.parametrize(
    "settings", [{}, {"projects": ["a`; drop"]}, {"projects": "a", "regions": ["us`"]}, {"project": "a"}]
)
def test_wrong_settings(settings):
    with pytest.raises(HarvesterError):
        BigQueryConnector(settings)


def test_datasets_in_another_region_are_reported(bigquery):
    bigquery.datasets = {"d": "US", "far": "europe-west2", "sandbox": "EU"}
    [notice] = notices(pulled(bigquery, exclude={"schemas": ["sandbox"]}))
    assert ("europe-west2" in notice.message, notice.failed) == (True, False)


def test_row_counts_are_recorded_where_they_can_be_had(bigquery):
    storage = named("u", total_rows=5, storage_last_modified_time=at(1), deleted=False)
    bigquery.load(
        table_storage=[storage, storage | {"total_rows": 9, "deleted": True}], **listing(("u", "a", {}))
    )
    [row] = pulled(bigquery)[0].rows.to_pylist()
    assert (row["row_count"], row["last_altered"].isoformat()) == (5, at(1))
    bigquery.fail("TABLE_STORAGE", 400, "invalid")
    batches = pulled(bigquery)
    assert (batches[0].complete, [notice.failed for notice in notices(batches)]) == (True, [False])
    assert "`region-us.enable_info_schema_storage` = TRUE" in notices(batches)[0].remedy


def test_the_catalog_and_a_clone_that_the_log_added_to(project, bigquery):
    base = {
        f"base_table_{part}": name
        for part, name in zip(("catalog", "schema", "name"), table_id("d.u").values(), strict=True)
    }
    bigquery.load(
        jobs=[job("j", "insert into d.t (a) select a from d.more", 5)],
        **listing(
            ("t", "a", {"table_type": "CLONE"} | base),
            ("u", ["a", "_PARTITIONTIME"], {}),
            ("v", "b", {"table_type": "VIEW"}),
            (
                "m",
                "c",
                {
                    "table_type": "MATERIALIZED VIEW",
                    "ddl": "CREATE MATERIALIZED VIEW `acme-dw.d.m` AS SELECT SUM(a) c FROM d.u;",
                },
            ),
            ("old", "a", {"table_type": "VIEW"}),
            ("snap", "a", {"table_type": "SNAPSHOT"} | base),
            ("brief", "a", {}),
        ),
        views=[
            named("v", view_definition="select a as b from d.u", use_standard_sql="YES"),
            named("old", view_definition="select a from [acme-dw:d.u]", use_standard_sql="NO"),
        ],
        table_options=[
            named("u", option_name="labels", option_value='[STRUCT("owner", "finance"), STRUCT("gold", "")]'),
            named(
                "brief", option_name="expiration_timestamp", option_value=f'TIMESTAMP "{at(12)[:19]}.000Z"'
            ),
        ],
        column_field_paths=[
            named("u", column_name="a", field_path="a", policy_tags=["projects/p/policyTags/7"]),
            named("u", column_name="a", field_path="a.home.zip", policy_tags=["projects/p/policyTags/8"]),
        ],
    )
    project.harvest()
    assert project.edges() == {
        "d.u.a -> d.v.b",
        "d.u.a -> d.m.c",
        "d.u.a -> d.snap.a",
        "d.u -> d.old",
        "d.u.a -> d.t.a",
        "d.more.a -> d.t.a",
    }
    assert project.gaps() == {("acme-dw.d.old", "legacy_sql")}
    assert project.sql("SELECT count(*) FROM catalog_columns") == [(6,)]
    assert project.sql(
        "SELECT owner, list_sort(tags) FROM catalog_columns WHERE table_name = 'acme-dw.d.u'"
    ) == [("finance", ["gold", "owner", "owner=finance", "projects/p/policyTags/7"])]
    assert project.sql("SELECT unnest(field_tags, recursive := true) FROM store.listings") == [
        ("a", "home.zip", "projects/p/policyTags/8")
    ]
