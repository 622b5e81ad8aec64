"""A stand-in for Databricks' Statement Execution API. sqlglot translates our SQL, and DuckDB runs it."""

import json
import re
import threading
from contextlib import contextmanager
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

import duckdb
import sqlglot

_LINEAGE = (
    "record_id, statement_id, created_by, entity_type, entity_id, entity_run_id, direct_access BOOLEAN, "
    "event_time TIMESTAMPTZ, event_date DATE, source_table_full_name, source_table_catalog, source_path, "
    "source_type, target_table_full_name, target_path, target_type"
)
_TABLE, _ROUTINE = (
    "table_catalog, table_schema, table_name",
    "specific_catalog, specific_schema, specific_name",
)
_TAG = "catalog_name, schema_name, table_name, tag_name, tag_value"
# As on Databricks' page for each table. A column with no type is a string.
_TABLES = {
    "query.history": "statement_id, session_id, executed_by, execution_status, statement_text, "
    "statement_type, error_message, written_rows BIGINT, start_time TIMESTAMPTZ, end_time TIMESTAMPTZ, "
    "update_time TIMESTAMPTZ, query_parameters JSON, read_bytes BIGINT, "
    "client_application, query_source JSON",
    "access.column_lineage": f"{_LINEAGE}, source_column_name, target_column_name",
    "access.table_lineage": _LINEAGE,
    "information_schema.tables": f"{_TABLE}, table_type, table_owner, storage_path, created TIMESTAMPTZ, "
    "last_altered TIMESTAMPTZ, comment",
    "information_schema.columns": f"{_TABLE}, column_name, ordinal_position INT, full_data_type, comment",
    "information_schema.views": f"{_TABLE}, view_definition",
    "information_schema.table_tags": _TAG,
    "information_schema.column_tags": f"{_TAG}, column_name",
    "information_schema.table_share_usage": "catalog_name, schema_name, table_name",
    "information_schema.schema_share_usage": "catalog_name, schema_name",
    "information_schema.routines": f"{_ROUTINE}, routine_catalog, routine_schema, routine_name, "
    "routine_type, data_type, full_data_type, routine_body, routine_definition, external_language",
    "information_schema.parameters": f"{_ROUTINE}, ordinal_position INT, parameter_mode, parameter_name, "
    "full_data_type, parameter_default",
    "information_schema.routine_columns": f"{_ROUTINE}, ordinal_position INT, column_name, full_data_type",
}
TABLES = [name.rpartition(".")[2] for name in _TABLES]
TOKEN, OAUTH_TOKEN = "dapi-hunter2", "short-lived"


@cache
def _for_duckdb(sql):
    sql = re.sub(r"system\.\w+\.(\w+)", r"the_\1", sql).replace("current_user()", "'harvester'")
    return sqlglot.transpile(sql, "databricks", "duckdb")[0]


class Databricks:
    def __init__(self, url):
        self.url = url
        self.db = duckdb.connect(config={"threads": 1})
        self.db.execute("SET TimeZone = 'UTC'")
        for name, columns in zip(TABLES, _TABLES.values(), strict=True):
            typed = (column if " " in column else f"{column} VARCHAR" for column in columns.split(", "))
            self.db.execute(f"CREATE TABLE the_{name} ({', '.join(typed)})")
        self.requests = []  # each as (method, path, headers)
        self.denied = set()
        self.is_slow = lambda table, parameters: False
        self.rows_that_fit = 1000  # in `byte_limit`
        self.answers = {}

    def source(self, **connection):
        given = {"server_hostname": self.url, "http_path": "/sql/1.0/warehouses/w1", "access_token": TOKEN}
        return {"type": "databricks", "connection": given | connection}

    def insert(self, table, *rows):
        for row in rows:
            marks = ", ".join("?" * len(row))
            self.db.execute(
                f"INSERT INTO the_{table} ({', '.join(row)}) VALUES ({marks})", list(row.values())
            )

    def answer(self, method, path, headers, body):
        self.requests.append((method, path, dict(headers)))
        if path.endswith("oauth-authorization-server"):
            return 200, {"authorization_endpoint": f"{self.url}/no", "token_endpoint": f"{self.url}/token"}
        if path == "/token":
            return 200, {"access_token": OAUTH_TOKEN, "token_type": "Bearer", "expires_in": 3600}
        if path == "/.well-known/databricks-config":
            return 200, {"oidc_endpoint": f"{self.url}/oidc", "workspace_id": "1"}
        if headers["Authorization"] not in (f"Bearer {TOKEN}", f"Bearer {OAUTH_TOKEN}"):
            return 401, {"error_code": "UNAUTHENTICATED", "message": f"Invalid: {headers['Authorization']}"}
        key, _, rest = path.removeprefix("/api/2.0/sql/statements").strip("/").partition("/")
        if not key:
            key = str(len(self.answers))
            self.answers[key] = self._run(json.loads(body))
        first, *chunks = self.answers[key]
        if rest.startswith("result/chunks/"):
            return 200, chunks[int(rest.rpartition("/")[2]) - 1]
        return 200, {} if rest == "cancel" else first | {"statement_id": key}

    def _run(self, request):
        assert request["warehouse_id"] == "w1"
        sql, given = request["statement"], request.get("parameters", [])
        tables = re.findall(r"system\.\w+\.(\w+)", sql)
        casts = {"TIMESTAMP": "TIMESTAMPTZ", "DATE": "DATE", "STRING": "VARCHAR"}
        values = {item["name"]: item["value"] for item in given}
        if self.denied.intersection(tables):
            error = {"error_code": "BAD_REQUEST", "message": "[INSUFFICIENT_PERMISSIONS] No SELECT."}
            return [{"status": {"state": "FAILED", "sql_state": "42501", "error": error}}]
        if tables and self.is_slow(tables[0], values):
            return [{"status": {"state": "RUNNING"}}]
        sql = _for_duckdb(sql)
        for item in given:
            sql = sql.replace(f"${item['name']}", f"${item['name']}::{casts[item['type']]}")
        try:
            found = self.db.execute(f"SELECT COLUMNS(*)::VARCHAR FROM ({sql})", values)
        except duckdb.Error as error:
            return [{"status": {"state": "FAILED", "error": {"message": str(error)}}}]
        rows, columns = found.fetchall(), [{"name": name} for name, *_ in found.description]
        manifest = {"schema": {"columns": columns}, "truncated": len(rows) > self.rows_that_fit}
        rows = rows[: self.rows_that_fit]
        chunks = [{"data_array": rows[:1], "next_chunk_index": 1}, {"data_array": rows[1:]}]
        chunks = chunks if len(rows) > 1 else [{"data_array": rows}] if rows else [{}]
        return [{"status": {"state": "SUCCEEDED"}, "manifest": manifest, "result": chunks[0]}, *chunks[1:]]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        status, answer = self.server.stand_in.answer(self.command, self.path, self.headers, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        """Silent."""


@contextmanager
def running_databricks():
    with HTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.stand_in = Databricks(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.stand_in
        finally:
            server.shutdown()
