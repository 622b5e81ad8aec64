import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from tests.support.cli import cli, sql


class ConfiguredWarehouse:
    """A configured source whose log grows. Its times are hours since `start`."""

    def __init__(self, folder):
        self.folder, self.lake, self.config = folder, folder / "lake", folder / "harvester.yaml"
        self.log_file = folder / "log.jsonl"
        self.start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=12)
        self._logged = 0
        self.settings = {
            "lake": "lake",
            "sources": {
                "dw": {"type": "files", "dialect": "postgres", "database": "db", "paths": ["log.jsonl"]}
            },
        }
        self.log_file.touch()
        self.configure()

    def configure(self, **settings):
        self.settings |= settings
        self.config.write_text(yaml.safe_dump(self.settings))

    def catalog(self, tables):
        """`tables` maps schema.table to its columns, with spaces between."""
        lines = ["table_catalog,table_schema,table_name,column_name,ordinal_position,data_type"]
        for name, columns in tables.items():
            schema, table = name.split(".")
            lines += [f"db,{schema},{table},{c},{n},integer" for n, c in enumerate(columns.split(), 1)]
        (self.folder / "columns.csv").write_text("\n".join(lines) + "\n")
        self.settings["sources"]["dw"]["catalog"] = "columns.csv"
        self.configure()

    def log(
        self, hour, *statements, user="etl", rows=None, status="success", error=None, session=None, seconds=0
    ):
        lines = []
        for second, text in enumerate(statements):
            self._logged += 1
            at = self.start + timedelta(hours=hour, seconds=second)
            row = {"query_id": f"q{self._logged}", "query_text": text, "start_time": at.isoformat()}
            row |= {"user_name": user, "rows_inserted": rows, "execution_status": status}
            row |= {"error_message": error, "session_id": session and f"{session} {int(hour // 24)}"}
            row |= {"end_time": (at + timedelta(seconds=seconds)).isoformat()}
            lines.append(json.dumps(row) + "\n")
        with self.log_file.open("a") as file:
            file.write("".join(lines))

    def run(self, *arguments, expect=0):
        return cli(*arguments, "--config", self.config, expect=expect)

    def harvest(self, expect=0):
        return self.run("harvest", expect=expect)

    def sql(self, query, *options):
        return sql(self.lake, query, "--config", self.config, *options)

    def report(self, *options):
        return self.run("report", "--format", "json", *options).json


@pytest.fixture
def warehouse(tmp_path):
    return ConfiguredWarehouse(tmp_path)


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received, self.refusing = [], set()

    def url(self, path="hook", scheme="json"):
        return f"{scheme}://127.0.0.1:{self.server_port}/{path}"

    def alerts(self, path="hook"):
        return [f"{body['title']}\n{body['message']}" for at, body in self.received if at == f"/{path}"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/moved":
            self.send_response(302)
            self.send_header("Location", "/login")
            self.end_headers()
            return
        refused = self.path[1:] in self.server.refusing
        if not refused:
            self.server.received.append((self.path, body))
        self.send_response(500 if refused else 200)
        self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    with Webhook() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def webhook():
    with serving() as server:
        yield server
