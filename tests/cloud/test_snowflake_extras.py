"""The optional views: tallies, stages, routines and tasks."""

from datetime import UTC, datetime

import pytest

from harvester.records import Catalog, Cursor, Locations, Pull, Tallies
from harvester_connectors.files.connector import FilesConnector
from harvester_connectors.snowflake import SnowflakeConnector
from tests.cloud.test_snowflake_pull import INSERT, listing, notices, pulled
from tests.support.warehouses import START, access, at, pull, query, save, statements, written

OPTIONAL = r"\.(functions|procedures|tasks|stages|(task|copy|table_dml|snowpipe\w+|aggregate_access)_history)"


def of_table(columns, name, number=0):
    return dict(zip(columns.split(), ("DB", "S", name), strict=True)) | {"table_id": number}


def changed(name, number, hours, rows=5):
    counts = {"start_time": at(hours), "rows_added": rows, "rows_removed": 0, "rows_updated": 1}
    return of_table("database_name schema_name table_name", name, number) | counts


def copied(pipe, rows=3):
    file = {"stage_location": "s3://key:secret@drop/in/", "row_count": rows, "last_load_time": at(2.5)}
    names = {"pipe_catalog_name": "DB", "pipe_schema_name": "S", "pipe_name": pipe}
    return of_table("table_catalog_name table_schema_name table_name", "PIPED", 1) | names | file


TABLES = [(name, "A", {}) for name in ("T", "PIPED", "STREAMED", "CLASSIC", "U", "SILENT")]
VIEWS = {
    "table_dml_history": [changed("T", 0, 0), changed("SILENT", 5, 1), changed(None, 0, 1)],
    "copy_history": [copied("P"), copied(None)],
    "snowpipe_streaming_channel_history": [
        of_table("table_database_name table_schema_name table_name", "STREAMED", 2)
        | {"created_on": at(3.2), "channel_name": "C"}
    ],
    "snowpipe_streaming_file_migration_history": [
        of_table("database_name schema_name table_name", "CLASSIC", 3)
        | {"start_time": at(4), "num_rows_migrated": 1}
    ],
    "stages": [
        of_table("stage_catalog stage_schema stage_name", "IN") | {"stage_url": url, "created": at(0)} | more
        for url, more in [("s3://drop/in/", {}), (None, {}), ("s3://old/", {"deleted": at(1)})]
    ],
}
FACTS = {
    ("DB.S.T", 0, "changed", None, None),
    ("DB.S.SILENT", 1, "changed", None, None),
    ("DB.S.PIPED", 2, "loaded", "DB.S.P", "s3://drop/in/"),
    ("DB.S.STREAMED", 3, "loaded", "Snowpipe Streaming", None),
    ("DB.S.CLASSIC", 4, "loaded", "Snowpipe Streaming", None),
    ("@DB.S.IN", "s3://drop/in/"),
}


def facts(batches):
    def rows(kind):
        return [row for batch in batches if isinstance(batch, kind) for row in batch.rows.to_pylist()]

    def hour(row):
        return (row["started_at"] - START).total_seconds() / 3600

    tallies = {(r["table"], hour(r), r["kind"], r.get("writer"), r.get("source")) for r in rows(Tallies)}
    return tallies | {(row["table"], row["location"]) for row in rows(Locations)}


def test_a_pull_gives_the_tallies_of_living_tables_within_the_log(snowflake):
    left_out = [changed("BEFORE", 0, -48), changed("TEMPORARY", 6, 1), changed("DROPPED", 7, 1)]
    lately = changed("T", 0, 0) | {"start_time": datetime.now(UTC)}
    gone = [("TEMPORARY", "A", {"table_type": "TEMPORARY TABLE"}), ("DROPPED", "A", {"deleted": at(9)})]
    views = VIEWS | {"table_dml_history": [*VIEWS["table_dml_history"], *left_out, lately]}
    snowflake.load(query_history=[query("1", INSERT)], **views, **listing(*TABLES, *gone))
    connector = SnowflakeConnector(snowflake.settings())
    batches = pull(connector)
    assert facts(batches) == FACTS
    assert facts(pull(connector, cursor=batches[-1].value)) == {("@DB.S.IN", "s3://drop/in/")}


def test_tallies_are_committed_as_they_come(snowflake, monkeypatch):
    monkeypatch.setattr("harvester_connectors.polling.rows.BATCH_BYTES", 1)
    monkeypatch.setattr("harvester_connectors.snowflake.tallies._ROWS_IN_A_COMMIT", 1)
    hourly = [changed("T", 0, hours) for hours in range(21)]
    snowflake.load(query_history=[query("1", INSERT)], table_dml_history=hourly, **listing(*TABLES))
    assert [type(batch) for batch in pulled(snowflake)[-6:]] == [Tallies, Cursor] * 3


def test_exports_give_the_same(tmp_path):
    files = [save(tmp_path / f"{view}.jsonl", rows) for view, rows in VIEWS.items()]
    assert facts(pull(FilesConnector.of_arguments(files))) == FACTS


@pytest.mark.parametrize(("errno", "said"), [(2003, 0), (630, 10)], ids=["denied", "timed out"])
def test_each_view_is_optional_and_is_caught_up_later(snowflake, errno, said):
    tables = listing(*TABLES, ("H", "A", {"is_hybrid": "YES"}))
    snowflake.load(query_history=[query("1", INSERT)], **VIEWS, **tables)
    snowflake.fail({"on": OPTIONAL, "errno": errno})
    connector = SnowflakeConnector(snowflake.settings())
    batches = pull(connector)
    assert (list(statements(batches)), facts(batches)) == (["1"], set())
    assert (batches[0].complete, batches[0].lacks_routines) == (True, True)
    hybrid, *others = notices(batches)
    assert (hybrid.table, hybrid.reason, hybrid.failed) == ("DB.S.H", "history_unreadable", False)
    assert [(notice.failed, notice.reason) for notice in others] == [(False, None)] * said
    findings = {found.subject: found for found in connector.diagnose()}
    assert all(found.ok for found in findings.values())
    assert sum("would add" in found.detail for found in findings.values()) == 10
    assert ("USAGE_VIEWER TO ROLE LINEAGE" in findings["TABLE_DML_HISTORY"].remedy) == (errno == 2003)
    snowflake.fail()
    assert facts(pull(connector, cursor=batches[-1].value)) == FACTS


def test_a_dry_run_shows_every_view_that_doctor_names(snowflake):
    connector = SnowflakeConnector(snowflake.settings())
    plan = " ".join(connector.plan(Pull(datetime.now(UTC))))
    assert [f.subject for f in connector.diagnose() if f.remedy or f".{f.subject.lower()}" not in plan] == []


def test_a_hybrid_table_is_a_gap_only_for_statements_that_the_log_lacks(snowflake):
    def short(digest, table):
        modified = {"objects_modified": [{"objectName": f"DB.S.{table}"}]}
        return {"interval_start_time": at(1.5), "query_parameterized_hash": digest} | modified

    snowflake.load(
        query_history=[query("1", INSERT, query_parameterized_hash="logged"), query("2", "select 1")],
        aggregate_access_history=[short("logged", "T"), short("short", "H")],
        **listing(("T", "A", {"is_hybrid": "YES"}), ("H", "A", {"is_hybrid": "YES"})),
    )
    batches = pulled(snowflake)
    assert facts(batches) == {("DB.S.H", 1, "unseen", "short statements on a hybrid table", None)}
    assert not notices(batches)
    blind = pull(SnowflakeConnector(snowflake.settings() | {"access_history": False}))
    assert {(table, kind) for table, _, kind, *_ in facts(blind)} == {
        ("DB.S.T", "unseen"),
        ("DB.S.H", "unseen"),
    }


def test_routines_are_listed_with_their_definitions(snowflake):
    def row(kind, signature, body, **more):
        names = {"catalog": "DB", "schema": "S", "name": "LOAD", "language": "SQL", "definition": body}
        common = {"argument_signature": signature, "data_type": "NUMBER(38,0)", "created": at(0)}
        return {f"{kind}_{key}": value for key, value in names.items()} | common | more

    snowflake.load(
        functions=[row("function", '(A NUMBER(9, 2), "b, c" VARCHAR)', "'$$' || a")],
        procedures=[
            row("procedure", "()", "begin null; end"),
            row("procedure", "(X DATE)", "", deleted=at(1)),
        ],
        tasks=[{"task_database": "DB", "task_schema": "S", "task_name": "LOAD", "definition": "call load()"}],
    )
    [catalog] = [batch for batch in pulled(snowflake) if isinstance(batch, Catalog)]
    signature = '(A NUMBER(9, 2), "b, c" VARCHAR)'
    name, returns = '"DB"."S"."LOAD"', "RETURNS NUMBER(38,0) LANGUAGE SQL AS"
    assert {
        row["table"]: row["definition"].removeprefix("CREATE OR REPLACE ") for row in catalog.rows.to_pylist()
    } == {
        "LOAD(NUMBER, VARCHAR)": f"""FUNCTION {name}{signature} {returns} '''$$'' || a'""",
        "LOAD()": f"PROCEDURE {name}() {returns} $$begin null; end$$",
        "LOAD(TASK)": f"TASK {name} AS\ncall load()",
    }
    assert not catalog.lacks_routines


def test_a_task_is_the_writer_of_what_it_runs(snowflake):
    texts = {
        "call": "call p()",
        "child": INSERT,
        "dbt": f'/* {{"node_id": "model.p.t"}} */ {INSERT}',
        "x": INSERT,
    }
    snowflake.load(
        query_history=[query(key, text) for key, text in texts.items()],
        access_history=[access(key, parent_query_id="call") for key in ("child", "dbt")],
        task_history=[
            {
                "query_id": "call",
                "database_name": "DB",
                "schema_name": "S",
                "name": "N",
                "query_start_time": at(0),
            }
        ],
    )
    found = {
        key: (row.get("writer"), row.get("run_id")) for key, row in statements(pulled(snowflake)).items()
    }
    assert found == {
        "call": ("DB.S.N", "call"),
        "child": ("DB.S.N", "call"),
        "dbt": (None, None),
        "x": (None, None),
    }


def test_from_the_views_to_the_lake(project, snowflake):
    commit = {"objectDomain": "Table", "objectName": "DB.S.ICE", "operationType": "ALTER"}
    function = {"catalog": "DB", "schema": "S", "name": "F", "definition": "select max(a) from silent"}
    texts = [
        "copy into 's3://drop/in/' from u",
        "copy into loaded (a) from @in",
        "insert into x (a) select f()",
    ]
    engine = {"event_source": "horizon_irc", "additional_properties": {"operation": "append"}}
    snowflake.load(
        query_history=[
            query("1", INSERT),
            query("2", "insert into bots values (1)", 1, user_name="BOT"),
            *(query(text, text, 5 + n) for n, text in enumerate(texts)),
        ],
        functions=[{f"function_{key}": value for key, value in function.items()} | {"created": at(0)}],
        access_history=[
            access("1", objects_modified=[written("T", A="U.A")]),
            access("spark", 1, object_modified_by_ddl=commit, **engine),
        ],
        **VIEWS
        | {"table_dml_history": [*VIEWS["table_dml_history"], changed("BOTS", 6, 1), changed("ICE", 7, 1)]},
        **listing(*TABLES, *((name, "A", {}) for name in ("BOTS", "ICE", "LOADED", "X"))),
    )
    project.configure(
        prod={"type": "snowflake", "exclude": {"users": "BOT"}} | snowflake.settings()
    ).harvest()
    assert project.gaps() == {("DB.S.ICE", "sources_unknown"), ("DB.S.SILENT", "unlogged_write")}
    origins = project.sql("SELECT table_name FROM coverage WHERE state = 'origin' ORDER BY ALL")
    assert set(origins) >= {("DB.S.CLASSIC",), ("DB.S.PIPED",), ("DB.S.STREAMED",)}
    assert "S.SILENT.A -> S.X.A" in project.edges()
    assert "DB.S.U" in project.run("upstream", "loaded.a").stdout
