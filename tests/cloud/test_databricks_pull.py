"""Databricks' own client against a stand-in for its Statement Execution API."""

import json
import uuid
from datetime import datetime, timedelta

import pytest

from harvester.errors import HarvesterError, SourceError
from harvester.records import Catalog, Cursor, Locations, Notice, Statements
from harvester_connectors.files.source_types import DatabricksConnector
from tests.support.databricks import OAUTH_TOKEN, TABLES, running_databricks
from tests.support.warehouses import START, at, pull

OPTIONAL = {
    "table_share_usage",
    "schema_share_usage",
    "table_tags",
    "column_tags",
    "routines",
    "parameters",
    "routine_columns",
}


@pytest.fixture
def databricks():
    with running_databricks() as running:
        yield running


def opened(databricks, **connection):
    return DatabricksConnector({"connection": databricks.source(**connection)["connection"]})


def of_kind(batches, kind):
    return [batch for batch in batches if isinstance(batch, kind)]


def statement(key, text, hours=0, **more):
    times = dict.fromkeys(("start_time", "end_time", "update_time"), at(hours))
    row = {"statement_id": key, "session_id": key, "executed_by": "etl", "execution_status": "FINISHED"}
    return row | times | {"statement_text": text} | more


def lineage(key, source, target, column="id", hours=0, **more):
    row = {"record_id": uuid.uuid4().hex, "statement_id": key, "created_by": "etl", "direct_access": True}
    row |= {
        "event_time": at(hours),
        "event_date": at(hours)[:10],
        "source_type": "TABLE",
        "target_type": "TABLE",
    }
    row |= {"source_table_full_name": f"main.s.{source}", "target_table_full_name": f"main.s.{target}"}
    return row | ({"source_column_name": column, "target_column_name": column} if column else {}) | more


def add_table(databricks, name, *columns, text=None, **more):
    key = {"table_catalog": "main", "table_schema": "s", "table_name": name}
    times = {"created": at(-9), "last_altered": at(-9)}
    databricks.insert("tables", key | times | {"table_type": "MANAGED", "table_owner": "data"} | more)
    for place, column in enumerate(columns):
        databricks.insert("columns", key | {"column_name": column, "ordinal_position": place})
    if more.get("table_type") == "VIEW":
        databricks.insert("views", key | {"view_definition": text})


def add_function(databricks):
    key = {"specific_catalog": "main", "specific_schema": "s", "specific_name": "above"}
    name = {"routine_catalog": "main", "routine_schema": "s", "routine_name": "above"}
    body = {"routine_body": "SQL", "routine_definition": "SELECT id FROM main.s.orders WHERE id > n"}
    databricks.insert("routines", key | name | body | {"routine_type": "FUNCTION", "data_type": "TABLE_TYPE"})
    key |= {"ordinal_position": 0, "full_data_type": "int"}
    databricks.insert("parameters", key | {"parameter_name": "n", "parameter_default": "0"})
    databricks.insert("routine_columns", key | {"column_name": "key"})


def test_the_history_the_lineage_tables_and_the_catalog_give_lineage(databricks, project):
    add_table(databricks, "orders", "id", "amount")
    add_table(databricks, "renamed", "key", table_type="VIEW", text="select id from main.s.orders")
    add_function(databricks)
    add_table(databricks, "unseen", "key", table_type="VIEW")
    tag = {"catalog_name": "main", "schema_name": "s", "table_name": "orders", "tag_name": "pii"}
    databricks.insert("column_tags", tag | {"column_name": "id"})
    parameters = json.dumps({"named_parameters": {"t": "main.s.bound", "secret": "hunter2"}})
    databricks.insert(
        "history",
        statement("bare", "create table copied as select * from orders"),
        statement("hidden", "<REDACTED>", 1, statement_type="INSERT"),
        statement("read", "<REDACTED>", 1, statement_type="SELECT"),
        statement(
            "bound",
            "insert into identifier(:t) (id) select id from main.s.orders",
            1,
            query_parameters=parameters,
        ),
        statement("call", "create table main.s.called as select key from main.s.above(1)", 1),
        statement("own", "/* lineage-harvester */ SELECT 1", 1, executed_by="harvester"),
    )
    job = {"entity_type": "JOB", "entity_id": "7", "entity_run_id": "1"}
    copied = [lineage("bare", "orders", "copied", column) for column in ("id", "amount")]
    databricks.insert("column_lineage", *copied, lineage("hidden", "orders", "hidden", hours=1))
    databricks.insert(
        "table_lineage",
        lineage("bare", "orders", "copied", None),
        lineage(None, "orders", "by_udf", None, **job),
    )
    databricks.rows_that_fit = 1
    said = project.configure(prod=databricks.source()).harvest()
    assert "databricks_pii_access" in said.stdout + said.stderr
    assert project.edges("evidence") == {
        "main.s.orders.id -> main.s.renamed.key parsed",
        "main.s.orders.id -> main.s.copied.id both",
        "main.s.orders.amount -> main.s.copied.amount both",
        "main.s.orders.id -> main.s.hidden.id warehouse",
        "main.s.orders.id -> main.s.bound.id parsed",
        "main.s.orders.id -> main.s.called.key parsed",
        "main.s.orders -> main.s.by_udf warehouse",
    }
    assert project.gaps() == {("main.s.unseen", "text_hidden")}
    assert "own" not in project.query_ids()
    databricks.rows_that_fit = 1000
    snapshots = project.sql("FROM snapshots")
    project.harvest()
    assert project.sql("FROM snapshots") == snapshots
    assert "databricks_pii_access" in project.run("doctor", expect=3).stdout


def test_the_catalog_has_tags_routines_and_paths(databricks):
    add_table(databricks, "orders", "id", table_type="EXTERNAL", storage_path="s3://lake/orders")
    add_function(databricks)
    tag = {"catalog_name": "main", "schema_name": "s", "table_name": "orders", "tag_name": "pii"}
    databricks.insert("table_tags", tag | {"tag_value": "high"})
    databricks.insert("column_tags", tag | {"column_name": "id"})
    databricks.insert("column_lineage", lineage("s", "a", "b", target_path="s3://lake/b?token=secret"))
    batches = pull(opened(databricks))
    table, routine = of_kind(batches, Catalog)[0].rows.to_pylist()
    assert (table["owner"], table["table_tags"], table["column_tags"]) == (
        "data",
        ["pii", "pii=high"],
        ["pii"],
    )
    assert (routine["table"], routine["kind"], routine["definition"]) == (
        "above(int)",
        "routine",
        "CREATE OR REPLACE FUNCTION `main`.`s`.`above`(`n` int DEFAULT 0) RETURNS TABLE (`key` int) RETURN\n"
        "SELECT id FROM main.s.orders WHERE id > n",
    )
    found = [(r["table"], r["location"]) for b in of_kind(batches, Locations) for r in b.rows.to_pylist()]
    assert found == [("main.s.orders", "s3://lake/orders"), ("main.s.b", "s3://lake/b")]


def test_empty_tables_are_no_failure_and_only_the_api_is_asked(databricks):
    source = opened(databricks, access_token=None, client_id="app", client_secret="hunter2")
    batches = pull(source)
    assert not of_kind(batches, Statements)
    assert ["GRANT BROWSE" in notice.remedy and not notice.failed for notice in of_kind(batches, Notice)] == [
        True
    ]
    assert [finding.detail for finding in source.diagnose()] == ["readable, no rows"] * len(TABLES)
    sent = {(h["Authorization"], h["User-Agent"]) for _, path, h in databricks.requests if "/api/" in path}
    assert sent == {(f"Bearer {OAUTH_TOKEN}", "lineage-harvester")}


@pytest.mark.parametrize("fault", ["denied", "slow"])
def test_a_table_that_is_denied_or_times_out_costs_only_itself(databricks, fault):
    add_table(databricks, "orders", "id")
    add_function(databricks)
    databricks.insert("history", statement("s", "select 1"))
    databricks.insert("column_lineage", lineage("s", "a", "b"))
    source = opened(databricks, timeout=0.001)
    for table in TABLES:
        databricks.denied = {table} if fault == "denied" else set()
        databricks.is_slow = lambda name, _, table=table: fault == "slow" and name == table
        batches = pull(source, until=START + timedelta(days=9))
        notice = of_kind(batches, Notice)[0]
        assert f".{table} " in notice.message
        assert (f"{table} TO" if fault == "denied" else "raise `timeout`") in notice.remedy
        assert notice.failed == (fault == "slow" or table not in OPTIONAL)
        assert of_kind(batches, Statements) and table not in of_kind(batches, Cursor)[-1].value
    assert any(path.endswith("/cancel") for _, path, _ in databricks.requests) == (fault == "slow")


def test_a_window_that_times_out_is_narrowed(databricks):
    def is_wide(table, values):
        since, until = (datetime.fromisoformat(values.get(end, at(0))) for end in ("since", "until"))
        return table == "history" and until - since > timedelta(hours=7)

    databricks.insert("history", *(statement(f"s{hours}", "select 1", hours) for hours in (1, 9, 20)))
    databricks.is_slow = lambda table, values: "own_mark" in values and is_wide(table, values)
    batches = pull(opened(databricks, timeout=0.001), since=START, until=START + timedelta(days=1))
    assert [batch.rows["query_id"].to_pylist() for batch in of_kind(batches, Statements)] == [
        ["s1"],
        ["s9"],
        ["s20"],
    ]


def test_a_refused_token_is_not_shown_and_a_dry_run_needs_none(databricks, project):
    with pytest.raises(SourceError, match=r"Invalid: Bearer \*\*\*"):
        pull(opened(databricks, access_token="wrong-token"))
    project.configure(prod=databricks.source(access_token="wrong-token"))
    assert "FAIL" in project.run("doctor", expect=3).stdout
    databricks.requests.clear()
    assert "FROM system.query.history" in project.harvest("--dry-run").stdout
    assert databricks.requests == []


def test_with_no_token_it_refuses_before_any_login():
    with pytest.raises(HarvesterError, match="needs either `access_token`"):
        DatabricksConnector({"connection": {"server_hostname": "127.0.0.1", "http_path": "w"}})


def test_a_pull_has_the_application_and_the_dashboard(databricks):
    source = json.dumps({"legacy_dashboard_id": None, "dashboard_id": "01ef"})
    databricks.insert("history", statement("1", "select 1", client_application="Genie", query_source=source))
    [row] = of_kind(pull(opened(databricks)), Statements)[0].rows.to_pylist()
    assert (row["application"], row["dashboard"]) == ("Genie", "01ef")
