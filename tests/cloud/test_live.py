"""Against real accounts, with credentials that you supply. Each warehouse's page in docs/ says how."""

import json
import os
import time
import uuid
from datetime import UTC, datetime, timedelta

import pytest

pytestmark = pytest.mark.live

WORKLOAD = [
    "create table {0}.orders as select 1 as id, 2 as amount",
    "create view {0}.doubled as select id, amount * 2 as twice from {0}.orders",
    "create table {0}.totals as select sum(twice) as total from {0}.doubled",
]
EXPECTED = {
    ("orders", "id", "doubled", "id"),
    ("orders", "amount", "doubled", "twice"),
    ("doubled", "twice", "totals", "total"),
}


def supplied(name):
    return os.environ.get(name) or pytest.skip(f"{name} is not set")


def check(project, source, run, schema, patience):
    since = datetime.now(UTC) - timedelta(minutes=5)
    run(f"create schema {schema}")
    try:
        for statement in WORKLOAD:
            run(statement.format(schema))
        project.configure(live=source | {"include": {"schemas": [schema.rpartition(".")[2]]}})
        while True:
            project.harvest("--since", since.isoformat())
            if edges(project) == EXPECTED or datetime.now(UTC) > since + patience:
                break
            time.sleep(patience.total_seconds() / 20)
        assert edges(project) == EXPECTED
    finally:
        run(f"drop schema {schema} cascade")


def edges(project):
    rows = project.sql(
        "SELECT source_table, source_column, target_table, target_column "
        "FROM column_edges WHERE kind = 'direct'"
    )
    return {tuple(str(name).lower().rpartition(".")[2] for name in row) for row in rows}


def scratch_name():
    return f"harvester_live_{uuid.uuid4().hex[:8]}"


def test_snowflake(project):
    import snowflake.connector

    connection = {"connection_name": supplied("HARVESTER_LIVE_SNOWFLAKE_CONNECTION")}
    with snowflake.connector.connect(**connection) as session:
        source = {"type": "snowflake", "connection": connection}
        check(project, source, session.cursor().execute, scratch_name(), timedelta(hours=2))


def test_bigquery(project):
    from google.cloud import bigquery

    name = supplied("HARVESTER_LIVE_BIGQUERY_PROJECT")
    with bigquery.Client(project=name, location="US") as client:
        source = {"type": "bigquery", "projects": [name], "regions": ["us"]}
        check(project, source, client.query_and_wait, scratch_name(), timedelta(minutes=10))


def test_redshift(project):
    import redshift_connector

    connection = json.loads(supplied("HARVESTER_LIVE_REDSHIFT_CONNECTION"))
    with redshift_connector.connect(**connection) as session:
        session.autocommit = True
        source = {"type": "redshift", "connection": connection}
        check(project, source, session.cursor().execute, scratch_name(), timedelta(minutes=20))


def test_databricks(project):
    from databricks.sdk import WorkspaceClient

    connection = json.loads(supplied("HARVESTER_LIVE_DATABRICKS_CONNECTION"))
    schema = f"{supplied('HARVESTER_LIVE_DATABRICKS_CATALOG')}.{scratch_name()}"
    client = WorkspaceClient(
        host=connection["server_hostname"], token=connection["access_token"], auth_type="pat"
    )

    def run(sql):
        answer = client.statement_execution.execute_statement(sql, connection["http_path"].rpartition("/")[2])
        while answer.status.state.value in ("PENDING", "RUNNING"):
            time.sleep(2)
            answer = client.statement_execution.get_statement(answer.statement_id)
        assert answer.status.state.value == "SUCCEEDED", answer.status

    check(project, {"type": "databricks", "connection": connection}, run, schema, timedelta(hours=2))
