"""From the server's messages to queries: which ran, in which session, and which of them failed.

Transactions are left to the replay, which sees BEGIN, COMMIT and ROLLBACK as statements. Only the rollback
that the server makes unasked, when a session ends, is put in here.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from functools import cache
from hashlib import blake2b
from operator import attrgetter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester_connectors.files.decoding import CHUNK_BYTES
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import unreadable_id
from harvester_connectors.postgres.logs.entries import FAILURES, Entry
from harvester_connectors.postgres.search_path import (
    binds_a_setting,
    resolve_search_path,
    with_bound_search_path,
)
from harvester_connectors.postgres.server import own_queries

_MOST_ROWS = 50_000
_PLAIN = (
    "query_id",
    "text",
    "user_name",
    "session_id",
    "transaction_id",
    "database",
    "status",
    "error",
    "problem",
)

_SESSIONS_KEPT = 300  # in the cursor, of each kind
_STATEMENT = re.compile(
    r"(?:duration: (?P<milliseconds>\d{1,12}(?:\.\d+)?) ms(?: +|\Z))?"
    r"(?:(?P<verb>statement|execute (?!fetch from )[^:\n]*):\s*)?"
)
_CONNECTED = re.compile(r"connection authorized: user=(.*?) database=(\S+)")
_SESSION_OVER = (
    "disconnection:",
    "unexpected EOF on client",
    "connection received:",
    "connection authorized:",
)
_SET_CONFIG = re.compile(
    r"""select\s+(?:pg_catalog\.)?set_config\(\s*'search_path',\s*'([\w\s,"$]*)',\s*(true|false)\s*\)[\s;]*""",
    re.IGNORECASE,
)
_ROLLS_BACK = re.compile(r"rollback|abort", re.IGNORECASE)
_SERVER_STARTS = "database system is ready to accept"
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|--[^\n]*|/\*.*?(?:\*/|\Z)|(\$\w{0,63}\$).*?(?:\1|\Z)""", re.DOTALL)
_CONTROL = re.compile(
    r"\s*+(?:(?P<opens>begin\b|start\s+transaction|(?:commit|end|rollback|abort)(?:\s+\w+)?\s+and\s+chain)"
    r"|(?:commit|end|abort|rollback(?!(?:\s+\w+)?\s+to\b)|prepare\s+transaction)\b)",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Row:
    query_id: str
    text: str | None = None
    start: str | None = None  # as logged
    user_name: str | None = None
    session_id: str | None = None
    database: str | None = None
    end: str | None = None
    milliseconds: float | None = None  # how long it ran, where only its end is logged
    status: str | None = None
    error: str | None = None
    problem: str | None = None
    transaction_id: str | None = None


class Rows:
    """A row can be changed until it is taken. After that, a second row with its id amends it."""

    def __init__(self, file: InputFile, search_path: Sequence[str]) -> None:
        self._file = file
        self._schemas = cache(lambda user: resolve_search_path(search_path, user))
        self._waiting: dict[str, Row] = {}
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size > CHUNK_BYTES or len(self._waiting) >= _MOST_ROWS

    def add(self, row: Row) -> Row:
        """The waiting row of that id, which is this one if there was none."""
        self._size += len(row.text or "")
        return self._waiting.setdefault(row.query_id, row)

    def add_unreadable(self, line: int, text: str, time: str) -> None:
        query_id = unreadable_id(Path(self._file.name).name, line, text)
        self.add(Row(query_id, start=time or None, problem="unreadable_row"))

    def take(self) -> pa.Table:
        rows = list(self._waiting.values())
        self._waiting, self._size = {}, 0

        def column(name: str, kind: str = "string") -> pa.Array:
            return pa.array(list(map(attrgetter(name), rows)), kind)

        ended = self._file.times.parse(column("end"))
        ran = pc.round(pc.multiply(column("milliseconds", "double"), 1000)).cast(pa.int64())
        started = pc.coalesce(
            self._file.times.parse(column("start")), pc.subtract(ended, ran.cast("duration[us]"))
        )
        schemas = pa.array([self._schemas(row.user_name) for row in rows], pa.string())
        plain = {name: column(name) for name in _PLAIN}
        return pa.table({**plain, "started_at": started, "ended_at": ended, "schema": schemas})


@dataclass(slots=True)
class _Session:
    """It goes into the cursor, so it holds no SQL."""

    id: str
    user: str = ""
    database: str = ""
    in_transaction: bool = False
    last_id: str = ""  # the newest statement, while an error could still be its own
    last_time: str = ""
    last_checksum: int = 0
    running: bool = False
    repeats: dict[str, int] = field(default_factory=dict)  # of each id at `last_time`


class Sessions:
    def __init__(self, rows: Rows, state: dict[str, Any]) -> None:
        self._rows = rows
        self._open = {key: _Session(*values) for key, values in state.get("open", {}).items()}
        self._used_pids = dict.fromkeys(state.get("used_pids", ()))
        self._own = own_queries()
        self.time: str = state.get("time", "")
        self.logs_statements = False
        self.names_processes = False
        for session in self._open.values():
            # Repeats are counted within one file, so that an id does not depend on which files came before.
            session.repeats = dict(session.repeats) if self.time else {}

    def state(self) -> dict[str, Any]:
        newest = sorted(self._open.items(), key=lambda item: item[1].last_time, reverse=True)
        kept = dict(
            newest[:_SESSIONS_KEPT] + [item for item in newest if item[1].in_transaction][:_SESSIONS_KEPT]
        )
        for session in kept.values():
            if session.last_time != self.time:
                session.repeats = {}
        return {
            "time": self.time,
            "open": {key: list(astuple(session)) for key, session in kept.items()},
            "used_pids": list(self._used_pids)[-_SESSIONS_KEPT:],
        }

    def follow(self, entry: Entry) -> None:
        self.time = entry.time or self.time
        if entry.severity == "LOG":
            self._follow_log(entry)
        elif entry.severity in FAILURES:
            self._follow_failure(entry)
        elif not entry.severity:
            self._rows.add_unreadable(entry.line, entry.message, self.time)

    def _follow_log(self, entry: Entry) -> None:
        message = entry.message
        start = _STATEMENT.match(message)
        if start and start["verb"]:
            self._ran(entry, message[start.end() :], start["milliseconds"], start["verb"] == "statement")
        elif start and start["milliseconds"] and start.end() == len(message):
            session = self._session(entry)
            if session.running:
                self._last_row(session).end = entry.time or None
                session.running = False
        elif message.startswith(_SESSION_OVER):
            self._end(entry.session or entry.pid, entry)
            if connected := _CONNECTED.match(message):
                session = self._session(entry)
                session.user, session.database = connected.groups()
        elif message.startswith(_SERVER_STARTS):
            for key in list(self._open):
                self._end(key, entry)

    def _ran(self, entry: Entry, text: str, milliseconds: str | None, is_simple: bool) -> None:
        self.logs_statements = True
        self.names_processes |= bool(entry.pid or entry.session)
        session = self._session(entry)
        if not text.strip("; \n") or text in self._own:
            session.last_id, session.running = "", False
            return
        row = self._add(session, entry, text)
        if entry.detail and binds_a_setting(text):
            row.text = with_bound_search_path(text, entry.detail)
        # A function's arguments are masked, but what SET names is not.
        if call := _SET_CONFIG.fullmatch(text):
            row.text = "SET {}search_path = {}".format(
                "LOCAL " * (call[2].lower() == "true"), call[1] or "''"
            )
        if milliseconds:
            row.start, row.end, row.milliseconds = None, row.start, float(milliseconds)
        if entry.cut and not text.endswith(";") and not _CONTROL.fullmatch(text):
            row.problem = "text_cut_off"
        session.running = not milliseconds
        # The extended protocol commits after the duration is logged, and that can still fail.
        session.last_id = "" if milliseconds and is_simple else row.query_id
        session.last_checksum = _checksum(text)
        session.in_transaction = _in_transaction_after(text, session.in_transaction)

    def _follow_failure(self, entry: Entry) -> None:
        session = self._session(entry)
        text = entry.statement
        if text is None:  # a FATAL with no statement ended an idle session
            is_last = entry.severity == "ERROR" and (session.running or not session.in_transaction)
        else:
            is_last = (
                session.running and not entry.before_execution and _checksum(text) == session.last_checksum
            )
        row = None
        if is_last and session.last_id:
            row = self._last_row(session)
            row.text = row.text or text
        elif text is not None and text not in self._own:
            row = self._add(session, entry, text)
        elif entry.severity == "ERROR" and session.in_transaction:
            row = self._add(session, entry, "")
            row.text, row.problem = None, "text_hidden"
        if row:
            row.status, row.error = "failed", entry.message
        session.last_id, session.running = "", False
        if entry.severity != "ERROR":
            self._end(entry.session or entry.pid, entry)

    def _session(self, entry: Entry) -> _Session:
        key = entry.session or entry.pid
        session = self._open.get(key)
        if session and key and _is_someone_else(session, entry):
            self._end(key, entry)
            session = None
        if session is None:
            # The bare pid, until it is seen to be reused: then two files that are harvested apart agree.
            session = self._open[key] = _Session(f"{key}@{entry.time}" if key in self._used_pids else key)
        session.user = entry.user or session.user
        session.database = entry.database or session.database
        return session

    def _end(self, key: str, entry: Entry) -> None:
        session = self._open.pop(key, None)
        if session and session.last_time and "." not in key:
            self._used_pids[key] = None
        if session and session.in_transaction and key:
            self._add(session, Entry(entry.line, entry.time, _pid_of(key)), "ROLLBACK")

    def _add(self, session: _Session, entry: Entry, text: str) -> Row:
        """The id is made of what all three layouts say, so that they can be harvested together."""
        if entry.time != session.last_time:
            session.last_time, session.repeats = entry.time, {}
        query_id = blake2b(f"{entry.time}|{entry.pid}|{text}".encode(), digest_size=10).hexdigest()
        repeat = session.repeats[query_id] = session.repeats.get(query_id, 0) + 1
        row = self._row(session, f"{query_id}-{repeat}" if repeat > 1 else query_id, text)
        # With no BEGIN, only this ties an error to what it undoes. A text with a ROLLBACK spans several ids.
        if entry.transaction[-2:] not in ("", "/0") and not (
            session.in_transaction or _ROLLS_BACK.search(text)
        ):
            row.transaction_id = f"{session.id}:{entry.transaction}"
        return self._rows.add(row)

    def _last_row(self, session: _Session) -> Row:
        return self._rows.add(self._row(session, session.last_id, None))

    def _row(self, session: _Session, query_id: str, text: str | None) -> Row:
        start = session.last_time or None
        return Row(query_id, text, start, session.user or None, session.id or None, session.database or None)


def _is_someone_else(session: _Session, entry: Entry) -> bool:
    return bool(session.user and entry.user and session.user != entry.user) or bool(
        session.database and entry.database and session.database != entry.database
    )


def _pid_of(key: str) -> str:
    """A session id is the process's start time and its pid, both in hexadecimal."""
    found = re.fullmatch(r"[0-9a-f]+\.([0-9a-f]{1,8})", key)
    return str(int(found[1], 16)) if found else key


def _checksum(text: str) -> int:
    return zlib.crc32(text.strip().encode())


def _in_transaction_after(text: str, before: bool) -> bool:
    statements = [text]
    if text[0] in "-/" or ";" in text.rstrip("; \n"):
        statements = _QUOTED.sub(" ", text).split(";")
    for statement in reversed(statements):
        if control := _CONTROL.match(statement):
            return control["opens"] is not None
    return before
