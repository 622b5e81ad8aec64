"""Starting and steering the stand-in for Snowflake."""

import json
import os
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from tests.support.programs import require

_PYTHON = Path(__file__).parents[2] / ".venv-fakesnow" / "bin" / "python"


class Snowflake:
    def __init__(self, port):
        self.port = port

    def settings(self, **connection):
        login = {"account": "test", "user": "test", "password": "pa55word", "role": "LINEAGE"}
        place = {"host": "127.0.0.1", "port": self.port, "protocol": "http", "database": "SNOWFLAKE"}
        given = login | place | {"retry_max_attempts": 1} | connection
        return {"connection": {key: value for key, value in given.items() if value is not None}}

    def reset(self):
        self.control(faults=[], dynamic_tables=[], reset=True)

    def load(self, without=(), **views):
        """Replace the rows of these views, and leave out the columns named in `without`."""
        self.control(without=without, views={view.upper(): rows for view, rows in views.items()})

    def fail(self, *faults):
        self.control(faults=faults)

    def control(self, **order):
        """Gives the SQL and the logins that were sent since the last order."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            connection.request("POST", "/control", json.dumps(order, default=str))
            return json.load(connection.getresponse())
        finally:
            connection.close()


@contextmanager
def running_snowflake():
    python = require(os.environ.get("HARVESTER_FAKESNOW_PYTHON", str(_PYTHON)))
    # -P keeps this folder, and so this file's name, off the server's import path.
    command = [python, "-P", str(Path(__file__).with_name("snowflake_server.py"))]
    environment = os.environ | {"SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            yield Snowflake(int(process.stdout.readline()))
        finally:
            process.kill()
