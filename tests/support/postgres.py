"""A real PostgreSQL server for tests, on a free loopback port."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.programs import require

_SETTINGS = {
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    "fsync": "off",
    "autovacuum": "off",
    "shared_buffers": "16MB",
    "shared_preload_libraries": "pg_stat_statements",
    "logging_collector": "on",
    "log_destination": "stderr,csvlog,jsonlog",
    "log_filename": "postgresql.log",
    "log_statement": "all",
    "log_line_prefix": "%m [%p] %q%u@%d ",
    "log_timezone": "UTC",
}


class Server:
    """It trusts every local user; `postgres` is the superuser. It logs in all three formats at once."""

    host = "127.0.0.1"

    def __init__(self, port, logs):
        self.port = port
        self.logs = {"stderr": logs / "postgresql.log", "csvlog": logs / "postgresql.csv"}
        self.logs["jsonlog"] = logs / "postgresql.json"

    def dsn(self, database="postgres", user="postgres"):
        return f"postgresql://{user}@{self.host}:{self.port}/{database}"

    def connect(self, database="postgres", user="postgres"):
        return psycopg.connect(self.dsn(database, user), autocommit=True, prepare_threshold=None)

    def run(self, *statements, database="postgres", user="postgres"):
        """One session. A statement that fails does not stop those after it; their errors are returned."""
        errors = []
        with self.connect(database, user) as session:
            for statement in statements:
                try:
                    session.execute(statement)
                except psycopg.Error as error:
                    errors.append(error)
            session.close()  # leaving the block would commit an open transaction
        return errors

    def flush_logs(self):
        """Wait until the collector has written all that was sent to it."""
        mark = uuid.uuid4().hex
        self.run(f"select '{mark}'")
        deadline = time.monotonic() + 20
        while not all(path.exists() and mark.encode() in path.read_bytes() for path in self.logs.values()):
            assert time.monotonic() < deadline, "the server's log was not written"
            time.sleep(0.02)


@contextmanager
def running_postgres(programs=None, **settings):
    """`programs` is the folder of a release other than the system's."""
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    programs = programs or Path(require("initdb", *folders)).resolve().parent
    home = Path(tempfile.mkdtemp(prefix="harvester-postgres-"))
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    if user:
        shutil.chown(home, user)
    with socket.socket() as probe:
        probe.bind((Server.host, 0))
        port = probe.getsockname()[1]

    def call(program, *arguments):
        command = [programs / program, "-D", home / "data", *arguments]
        done = subprocess.run(command, user=user, cwd=home, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout + done.stderr

    try:
        call("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C")
        with (home / "data/postgresql.conf").open("a") as file:
            chosen = {**_SETTINGS, "port": port, **settings}
            file.writelines(f"{key} = '{value}'\n" for key, value in chosen.items())
        call("pg_ctl", "--wait", "--log", home / "startup.log", "start")
        try:
            yield Server(port, home / "data/log")
        finally:
            call("pg_ctl", "--mode=immediate", "stop")
    finally:
        shutil.rmtree(home, ignore_errors=True)
