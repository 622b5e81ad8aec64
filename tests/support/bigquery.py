"""A stand-in for BigQuery's REST API. It executes the SQL that it is sent, and pages its replies."""

import json
import re
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import duckdb
import pyarrow as pa
import sqlglot
from sqlglot import exp

PAGE_ROWS = 6
TEXT, NUMBER, TIME = "VARCHAR", "BIGINT", "TIMESTAMPTZ"
ESTIMATE = 12_345_678


def texts(names):
    return dict.fromkeys(names.split(), TEXT)


_TABLE = texts("project_id dataset_id table_id")
_KEY = texts("table_catalog table_schema table_name")
_TIMELINE = _TABLE | {"start_timestamp": TIME, "error_code": TEXT, "total_rows": NUMBER}
# The real views have more columns.
VIEWS = {
    "JOBS": texts("project_id user_email job_id parent_job_id job_type statement_type state query")
    | texts("query_dialect transaction_id principal_subject")
    | {"total_bytes_processed": NUMBER, "total_bytes_billed": NUMBER, "reservation_id": TEXT}
    | dict.fromkeys(["creation_time", "start_time", "end_time"], TIME)
    | {
        "error_result": texts("reason location message"),
        "destination_table": _TABLE,
        "referenced_tables": [_TABLE],
        "referenced_logical_views": [_TABLE],
        "continuous": "BOOLEAN",
        "dml_statistics": {f"{verb}_row_count": NUMBER for verb in ("inserted", "deleted", "updated")},
        "labels": [texts("key value")],
        "session_info": texts("session_id"),
    },
    "TABLES": _KEY
    | texts("table_type ddl base_table_catalog base_table_schema base_table_name")
    | {"creation_time": TIME},
    "COLUMNS": _KEY | texts("column_name data_type is_hidden") | {"ordinal_position": NUMBER},
    "VIEWS": _KEY | texts("view_definition use_standard_sql"),
    "TABLE_OPTIONS": _KEY | texts("option_name option_value"),
    "COLUMN_FIELD_PATHS": _KEY | texts("column_name field_path description") | {"policy_tags": [TEXT]},
    "TABLE_STORAGE": _KEY
    | {
        "total_rows": NUMBER,
        "total_logical_bytes": NUMBER,
        "storage_last_modified_time": TIME,
        "deleted": "BOOLEAN",
    },
    "ROUTINES": texts("routine_catalog routine_schema routine_name ddl") | {"last_altered": TIME},
    "STREAMING_TIMELINE": _TIMELINE,
    "WRITE_API_TIMELINE": _TIMELINE,
}


class RefusalError(Exception):
    """With an HTTP status, a reason and a message."""


class BigQuery:
    def __init__(self):
        self.url = None
        self.configurations = {}  # by job id, for jobs.get
        self.datasets = {}  # their locations, by name
        self.linked = set()  # the names of some of those
        self.bytes_a_day = 0  # the estimate for each day that a query asks for
        self.requests = []  # each one's path, then its SQL
        self.queries = []  # the bodies of those that ran SQL
        self.slow = None  # words of the next query that is to take long, and how many answers say so
        self._polls_left = Counter()
        self._rows = {}
        self._faults = []
        self._results = []
        self._db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})

    def settings(self, **more):
        return {"projects": ["acme-dw"], "regions": ["us"], "connection": {"api_endpoint": self.url}} | more

    def load(self, project="acme-dw", region="us", **views):
        """Replace the rows of these views. `region` may be a linked dataset's name."""
        self._rows |= {(project, region, view.upper()): rows for view, rows in views.items()}

    def fail(self, on=None, status=403, reason="accessDenied", after=0, times=10**6, message="Access Denied"):
        """Refuse the requests that match a pattern, once `after` have passed; with no pattern, none."""
        fault = {"on": on, "after": after, "until": after + times, "seen": 0, "as": (status, reason, message)}
        self._faults = [*self._faults, fault] if on else []

    def answer(self, path, arguments, body):
        sql = body.get("query") or body.get("configuration", {}).get("query", {}).get("query", "")
        self.requests.append(f"{path}?{'&'.join(arguments)} {sql}")
        for fault in self._faults:
            if re.search(fault["on"], self.requests[-1], re.DOTALL):
                fault["seen"] += 1
                if fault["after"] < fault["seen"] <= fault["until"]:
                    raise RefusalError(*fault["as"])
        match path.split("/")[4:]:
            case [project, "queries"]:
                self.queries.append(body)
                self._results.append(self._execute(body, body["location"]))
                if self.slow and self.slow[0] in sql:
                    self._polls_left[str(len(self._results) - 1)], self.slow = self.slow[1], None
                return self._page(project, len(self._results) - 1, 0)
            case [project, "queries", job_id]:
                return self._page(project, int(job_id), int(arguments.get("pageToken", 0)))
            case [_, "jobs"] if body and body["configuration"].get("dryRun"):
                self._execute(body["configuration"]["query"], body["jobReference"]["location"])
                figures = {"query": {"totalBytesProcessed": str(ESTIMATE)}}
                return body | {"status": {"state": "DONE"}, "statistics": figures}
            case [project, "jobs"]:
                return self._listed_jobs(project, arguments)
            case [project, "jobs", job_id] if job_id in self.configurations or job_id.isdigit():
                configuration = self.configurations.get(job_id, {"query": {"query": ""}})
                reference = {"projectId": project, "jobId": job_id, "location": arguments["location"]}
                return {
                    "jobReference": reference,
                    "configuration": configuration,
                    "status": {"state": "RUNNING" if self._polls_left[job_id] else "DONE"},
                }
            case [project, "datasets"]:
                found = [
                    {"datasetReference": {"projectId": project, "datasetId": name}, "location": at}
                    | {"type": "LINKED" if name in self.linked else "DEFAULT"}
                    for name, at in self.datasets.items()
                ]
                return {"datasets": found}
        raise RefusalError(404, "notFound", f"Not found: {path}")

    def _listed_jobs(self, project, arguments):
        """The newest first, without the children of scripts."""
        assert (arguments["allUsers"], arguments["projection"]) == ("True", "full")
        since, until = (int(arguments[f"{end}CreationTime"]) for end in ("min", "max"))
        found = [
            {"jobReference": {"projectId": project, "jobId": row["job_id"], "location": "US"}}
            | {"configuration": self.configurations.get(row["job_id"], {}), "status": {"state": "DONE"}}
            for row in reversed(self._rows.get((project, "us", "JOBS"), []))
            if since <= round(datetime.fromisoformat(row["creation_time"]).timestamp() * 1000) <= until
            and not row.get("parent_job_id")
        ]
        start = int(arguments.get("pageToken", 0))
        end = start + 5 * PAGE_ROWS
        return {"jobs": found[start:end]} | ({"nextPageToken": str(end)} if end < len(found) else {})

    def _execute(self, request, location):
        tree = sqlglot.parse_one(request["query"], "bigquery")
        [table] = tree.find_all(exp.Table)
        region, view = table.db.removeprefix("region-"), table.name.removeprefix("INFORMATION_SCHEMA.")
        if view not in VIEWS or location.lower() != self.datasets.get(table.db, region).lower():
            raise RefusalError(404, "notFound", f"Not found: {view} in location {location}")
        rows = json.dumps(self._rows.get((table.catalog, region, view), []), default=str)
        table.replace(exp.to_table("source"))
        values = {
            p["name"]: datetime.fromisoformat(p["parameterValue"]["value"])
            if "value" in p["parameterValue"]
            else [item["value"] for item in p["parameterValue"]["arrayValues"]]
            for p in request.get("queryParameters", ())
        }
        days = (values["until"] - values["since"]).days + 1 if "since" in values else 0
        if min(days, 181) * self.bytes_a_day > int(request["maximumBytesBilled"]):
            raise RefusalError(400, "bytesBilledLimitExceeded", "Query exceeded limit for bytes billed")
        source = f"SELECT unnest(json_transform($rows, '{json.dumps([VIEWS[view]])}'), max_depth := 2)"
        try:
            found = self._db.cursor().sql(
                f"WITH source AS ({source}) {tree.sql('duckdb')}", params=values | {"rows": rows}
            )
        except duckdb.Error as error:
            raise RefusalError(400, "invalidQuery", str(error)) from error
        return found.to_arrow_table()

    def _page(self, project, number, start):
        result, reference = (
            self._results[number],
            {"projectId": project, "jobId": str(number), "location": "US"},
        )
        if self._polls_left[str(number)]:
            self._polls_left[str(number)] -= 1
            return {"jobComplete": False, "jobReference": reference}
        row_type = pa.struct(result.schema)
        page = {
            "jobComplete": True,
            "jobReference": reference,
            "schema": {"fields": list(map(_field, result.schema))},
            "totalRows": str(len(result)),
            "rows": [_cell(row, row_type) for row in result.slice(start, PAGE_ROWS).to_pylist()],
        }
        return page | ({"pageToken": str(start + PAGE_ROWS)} if start + PAGE_ROWS < len(result) else {})


def _field(field):
    if pa.types.is_list(field.type):
        return _field(field.with_type(field.type.value_type)) | {"mode": "REPEATED"}
    if pa.types.is_struct(field.type):
        return {"name": field.name, "type": "RECORD", "fields": list(map(_field, field.type))}
    kinds = {
        "TIMESTAMP": pa.types.is_timestamp,
        "INTEGER": pa.types.is_integer,
        "BOOLEAN": pa.types.is_boolean,
    }
    return {
        "name": field.name,
        "type": next((name for name, test in kinds.items() if test(field.type)), "STRING"),
    }


def _cell(value, kind):
    if pa.types.is_list(kind):
        return [{"v": _cell(item, kind.value_type)} for item in value or ()]
    if isinstance(value, dict):
        return {"f": [{"v": _cell(value[field.name], field.type)} for field in kind]}
    if isinstance(value, datetime):
        return str((value - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1))
    return value if value is None or isinstance(value, str) else json.dumps(value)


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        try:
            status, answer = 200, self.server.bigquery.answer(url.path, dict(parse_qsl(url.query)), body)
        except RefusalError as refusal:
            status, reason, message = refusal.args
            answer = {
                "error": {
                    "code": status,
                    "message": message,
                    "errors": [{"reason": reason, "message": message}],
                }
            }
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = respond

    def log_message(self, *_):
        pass


@contextmanager
def running_bigquery():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.bigquery = BigQuery()
        server.bigquery.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.bigquery
        finally:
            server.shutdown()
