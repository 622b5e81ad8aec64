"""A bucket in memory that speaks the parts of S3's and Cloud Storage's XML APIs that obstore uses."""

import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

_GCS_KEY = '{"disable_oauth": true, "client_email": "", "private_key": "", "private_key_id": ""}'


@contextmanager
def stand_in():
    """A test may set `server.interfere`, which sees each request and says whether it has dealt with it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Request) as server:
        server.objects, server.interfere, server.closing = {}, lambda request: False, threading.Event()
        address = f"http://127.0.0.1:{server.server_port}"
        server.environment = {
            "GOOGLE_BASE_URL": address,
            "GOOGLE_SERVICE_ACCOUNT_KEY": _GCS_KEY,
            "AWS_ENDPOINT_URL": address,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
        }
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


class _Request(BaseHTTPRequestHandler):
    def do_GET(self):
        self.key = unquote(urlsplit(self.path).path).removeprefix("/lakes").lstrip("/")
        self.content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.interfere(self):
            self.answer(*self.apply())

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def apply(self):
        """Carry the request out. Gives the status and the body of the answer."""
        objects = self.server.objects
        if self.command == "PUT":
            if self.key in objects and (
                self.headers["x-goog-if-generation-match"] or self.headers["If-None-Match"]
            ):
                return (412,)
            objects[self.key] = self.content
            return (200,)
        if self.command == "DELETE":
            return (404 if objects.pop(self.key, None) is None else 204,)
        if self.command == "POST":
            keys = re.findall("<Key>(.*?)</Key>", self.content.decode())
            for key in keys:
                objects.pop(key, None)
            items = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
            return 200, f"<DeleteResult>{items}</DeleteResult>".encode()
        if self.key:
            return (200, objects[self.key]) if self.key in objects else (404,)
        [prefix] = parse_qs(urlsplit(self.path).query)["prefix"]
        facts = "<Size>0</Size><LastModified>2026-01-01T00:00:00Z</LastModified>"
        items = "".join(
            f"<Contents><Key>{key}</Key>{facts}</Contents>" for key in list(objects) if key.startswith(prefix)
        )
        return 200, f"<ListBucketResult>{items}</ListBucketResult>".encode()

    def answer(self, status, content=b""):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", '"1"')
            self.send_header("Last-Modified", "Thu, 01 Jan 2026 00:00:00 GMT")
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else content)

    def log_message(self, *arguments):
        pass
