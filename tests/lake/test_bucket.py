import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from harvester.errors import HarvesterError
from harvester.lake.bucket import gcs_login, s3_login
from harvester.lake.store import open_store
from harvester.lake.transaction import CommitConflict, Transaction
from tests.support.cli import cli, sql
from tests.support.seaweed import s3_server
from tests.support.stored import commit_rows
from tests.trials.reliability import race

QUERY = "SELECT table_name FROM gaps ORDER BY 1"


class GcsStandIn(BaseHTTPRequestHandler):
    """The part of Cloud Storage's XML API that obstore uses, for one bucket."""

    def do_PUT(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.headers["x-goog-if-generation-match"] == "0" and self.key in self.server.objects:
            return self.answer(412)
        self.server.objects[self.key] = content
        return self.answer(200)

    def do_GET(self):
        if self.key:
            return self.answer(
                *((200, self.server.objects[self.key]) if self.key in self.server.objects else (404,))
            )
        [prefix] = parse_qs(urlsplit(self.path).query)["prefix"]
        facts = "<Size>0</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
        items = (
            f"<Contents><Key>{key}</Key>{facts}</Contents>"
            for key in self.server.objects
            if key.startswith(prefix)
        )
        return self.answer(200, f"<ListBucketResult>{''.join(items)}</ListBucketResult>".encode())

    def do_HEAD(self):
        self.do_GET()

    def do_DELETE(self):
        self.answer(404 if self.server.objects.pop(self.key, None) is None else 204)

    @property
    def key(self):
        return unquote(urlsplit(self.path).path).removeprefix("/lakes").lstrip("/")

    def answer(self, status, content=b""):
        self.send_response(status)
        self.send_header("Content-Length", len(content))
        self.send_header("ETag", '"1"')
        self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else content)

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as environment:
        yield environment


@pytest.fixture(scope="module")
def gs():
    with ThreadingHTTPServer(("127.0.0.1", 0), GcsStandIn) as server:
        server.objects = {}
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{server.server_port}"
        key = '{"disable_oauth": true, "client_email": "", "private_key": "", "private_key_id": ""}'
        yield {"GOOGLE_BASE_URL": f"http://{address}", "GOOGLE_SERVICE_ACCOUNT_KEY": key}
        server.shutdown()


@pytest.fixture(params=["s3", "gs"])
def lake(request, tmp_path, monkeypatch):
    for name, value in {
        **request.getfixturevalue(request.param),
        "XDG_CACHE_HOME": tmp_path / "cache",
    }.items():
        monkeypatch.setenv(name, str(value))
    return f"{request.param}://lakes/team/{tmp_path.name}"


def test_commands_work_with_a_cold_cache_and_a_warm_one(lake, tmp_path):
    for name in "ab":
        commit_rows(lake, doubts=[{"table_name": name}])
    assert sql(lake, QUERY) == [("a",), ("b",)]
    shutil.rmtree(tmp_path / "cache")
    assert "Snapshot 3" in cli("compact", "--lake", lake).stdout
    assert sql(lake, QUERY, "--snapshot", 1) == [("a",)]
    cli("doctor", "--lake", lake)


def test_the_loser_of_a_race_takes_its_files_back(lake):
    store = open_store(lake)
    assert store.create("once", b"first")
    assert not store.create("once", b"second")
    with Transaction(store) as loser:
        manifest = commit_rows(lake)
        with pytest.raises(CommitConflict):
            loser.commit({}, {})
    assert {f"data/{name}" for name in store.names("data")} == {file.path for file in manifest.files}


def test_doctor_looks_past_the_cache(lake):
    path = commit_rows(lake).files[0].path
    open_store(lake).delete([path])
    assert f"{path} is missing" in cli("doctor", "--lake", lake, expect=2).stdout


@pytest.mark.parametrize("lake", ["s3"], indirect=True)
def test_a_wrong_key_is_not_an_empty_lake(lake, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    message = cli("snapshots", "--lake", lake, expect=2).stderr
    assert "SignatureDoesNotMatch" in message
    assert "hunter2" not in message


def test_no_login_is_refused_before_any_client_is_made(tmp_path):
    for login in (s3_login, gcs_login):
        with pytest.raises(HarvesterError, match="no credentials"):
            login({"HOME": str(tmp_path), "AWS_ROLE_ARN": "half of a login"})


def test_an_address_with_a_password_is_refused_unrepeated():
    assert "hunter2" not in cli("snapshots", "--lake", "s3://me:hunter2@127.0.0.1/x", expect=2).stderr


@pytest.mark.parametrize("lake", ["s3"], indirect=True)
def test_two_harvests_race(lake, tmp_path):
    assert race(tmp_path, lake) > 0
