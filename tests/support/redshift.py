"""A stand-in for Redshift: a real PostgreSQL that holds its system views, behind a relay."""

import re
import selectors
import socket
import socketserver
import struct
import threading
from contextlib import contextmanager, suppress

from tests.support.postgres import running_postgres

_STARTUP_KEYS = {b"user", b"database", b"application_name"}  # PostgreSQL refuses the client's others
_VERSION = re.compile(rb"(?s)S.{4}server_version\0[^\0]*\0")
_OLD_VERSION = b"S\0\0\0\x19server_version\0" + b"8.0.2\0"
# The columns and types are those of AWS's page for each view.
_VIEWS = """
CREATE TABLE pg_catalog.history (
    user_id integer, query_id bigint, query_label char(320), transaction_id bigint, session_id integer,
    database_name char(128), query_type char(32), status char(10), start_time timestamp, end_time timestamp,
    error_message char(512), query_text char(4000)
);
CREATE TABLE pg_catalog.stand_in (unrestricted boolean);
CREATE VIEW pg_catalog.sys_query_history AS SELECT history.* FROM history, stand_in
    WHERE unrestricted OR user_id = (SELECT usesysid FROM pg_user WHERE usename = current_user);
CREATE TABLE pg_catalog.sys_query_text (
    user_id integer, query_id bigint, session_id integer, start_time timestamp, sequence integer,
    text char(4000)
);
CREATE TABLE pg_catalog.sys_transaction_history (
    user_id integer, transaction_id bigint, status text, transaction_start_time timestamp
);
CREATE VIEW pg_catalog.svv_redshift_databases AS
    SELECT datname::varchar AS database_name, 'local'::varchar AS database_type FROM pg_database
    WHERE datname <> 'postgres';
CREATE TABLE pg_catalog.svv_external_tables (
    redshift_database_name text, schemaname text, tablename text, location text
);
CREATE TABLE pg_catalog.svv_external_columns (
    redshift_database_name text, schemaname text, tablename text, columnname text, external_type text,
    columnnum int
);
CREATE TABLE pg_catalog.svv_table_info (table_id oid, size bigint);
CREATE TABLE pg_catalog.svv_datashare_objects (share_type varchar, object_name varchar);
CREATE VIEW pg_catalog.pg_proc_info AS SELECT oid AS prooid, * FROM pg_proc WHERE oid > 16383;
CREATE PROCEDURE pg_catalog.time_out() LANGUAGE plpgsql AS 'BEGIN RAISE query_canceled; END';
-- A view's comment stands for the whole CREATE that Redshift keeps of a late-binding or materialized view.
ALTER FUNCTION pg_get_viewdef(oid) RENAME TO plain_viewdef;
CREATE FUNCTION pg_catalog.pg_get_viewdef(oid) RETURNS text
    RETURN coalesce(obj_description($1), plain_viewdef($1));
"""
_TABLES = "history, sys_query_text, sys_transaction_history, svv_external_tables, svv_external_columns"
_GRANTED = (
    "sys_query_history, sys_query_text, sys_transaction_history, svv_redshift_databases, "
    "svv_external_tables, svv_external_columns, pg_proc_info, pg_class, pg_attribute, "
    "svv_table_info, svv_datashare_objects"
)


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        (size,) = struct.unpack("!i", self.request.recv(4, socket.MSG_WAITALL))
        packet = self.request.recv(size - 4, socket.MSG_WAITALL)
        words = packet[4:].split(b"\0")
        pairs = (pair for pair in zip(words[::2], words[1::2], strict=False) if pair[0] in _STARTUP_KEYS)
        packet = packet[:4] + b"".join(b"%s\0%s\0" % pair for pair in pairs) + b"\0"
        with socket.create_connection(self.server.behind) as server, selectors.DefaultSelector() as ready:
            server.sendall(struct.pack("!i", len(packet) + 4) + packet)
            for one, other in ((server, self.request), (self.request, server)):
                one.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                ready.register(one, selectors.EVENT_READ, other)
            with suppress(OSError):
                while data := (end := ready.select()[0][0]).fileobj.recv(1 << 16):
                    end.data.sendall(self.changed(data))

    def changed(self, data):
        """A query of the slow view gives way to one of the same length that ends as a time-out does."""
        view = self.server.slow
        if view and (found := re.search(rb"(?i)/\* lineage[^\0]*\b(FROM|JOIN) %s\b[^\0]*" % view, data)):
            return data.replace(found[0], b"CALL time_out()".ljust(len(found[0])))
        return _VERSION.sub(_OLD_VERSION, data)


class Redshift:
    """It has the databases `dev`, which holds the history, and `dw`."""

    def __init__(self, postgres, relay):
        self.postgres, self._relay, port = postgres, relay, relay.server_address[1]
        self.connection = {"host": postgres.host, "port": port, "ssl": False, "user": "harvester"}
        self.connection["password"] = "hunter2"
        self.run(_VIEWS, f"GRANT SELECT ON {_GRANTED} TO PUBLIC", database="template1")
        roles = ("CREATE ROLE harvester LOGIN", "CREATE ROLE etl LOGIN")
        self.run(*roles, "CREATE DATABASE dev", "CREATE DATABASE dw", database="postgres")
        with postgres.connect() as session:
            self.ids = dict(session.execute("SELECT rolname, oid::int FROM pg_roles").fetchall())

    def run(self, *statements, database="dev"):
        assert self.postgres.run(*statements, database=database) == []

    def reset(self):
        self.run(f"TRUNCATE stand_in, {_TABLES}", "INSERT INTO stand_in VALUES (true)")
        for database in ("dev", "dw"):
            again = ("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
            self.run(f"GRANT SELECT ON {_GRANTED} TO PUBLIC", *again, database=database)

    @contextmanager
    def timing_out(self, view):
        self._relay.slow = view.encode()
        try:
            yield
        finally:
            self._relay.slow = None

    def source(self, **connection):
        return {"type": "redshift", "connection": self.connection | connection}

    def insert(self, table, *rows, database="dev"):
        with self.postgres.connect(database) as session:
            for row in rows:
                marks = ", ".join(["%s"] * len(row))
                session.execute(
                    f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})", list(row.values())
                )

    def log(self, query_id, text, time, user="etl", **more):
        """A statement, escaped and cut into chunks as Redshift does it."""
        text = text.replace("\\", "\\\\").replace("\n", "\\n")
        key = {"user_id": self.ids[user], "query_id": query_id, "session_id": 7, "start_time": time}
        row = {"transaction_id": query_id, "database_name": "dw", "status": "success", "end_time": time}
        self.insert("history", key | row | {"query_text": text[:4000]} | more)
        chunks = (text[start : start + 4000] for start in range(0, len(text), 4000))
        self.insert("sys_query_text", *(key | {"sequence": n, "text": c} for n, c in enumerate(chunks)))


@contextmanager
def running_redshift():
    with (
        running_postgres(allow_system_table_mods="on", log_statement="none", jit="off") as postgres,
        socketserver.ThreadingTCPServer((postgres.host, 0), _Relay) as relay,
    ):
        relay.behind, relay.daemon_threads, relay.slow = (postgres.host, postgres.port), True, None
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Redshift(postgres, relay)
        finally:
            relay.shutdown()
