"""Server logs as a file format. They need no connection."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from harvester.records import Batch, Notice, Statements
from harvester_connectors.files.decoding import UnknownKindError
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.postgres.logs import cloud_sql, entries, stderr, syslog
from harvester_connectors.postgres.logs.entries import TIME_PATTERN, Entry, Lines
from harvester_connectors.postgres.logs.rows import Rows
from harvester_connectors.postgres.logs.sessions import Sessions

_LAYOUTS = ("stderr", "csvlog", "jsonlog", "syslog", "cloud")
_USE_THE_SERVERS = "Give the server's own log, in stderr, csvlog or jsonlog form."


def recognises(file: InputFile) -> bool:
    return _layout(file) is not None


def starts_at(file: InputFile) -> str:
    layout = _layout(file)
    if layout in ("syslog", "cloud"):
        return syslog.starts_at(file) if layout == "syslog" else cloud_sql.starts_at(file)
    first = re.search(TIME_PATTERN, file.head)
    return first[0] if first else ""


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    layout = _layout(file)
    assert layout is not None
    after_line, state = _starting_point(file, reading.place, reading.carried.get(layout))
    lines = Lines(file, after_line)
    rows = Rows(file, reading.search_path)
    sessions = Sessions(rows, state)
    unfinished = None
    for entry in _entries(layout, lines, reading.log_line_prefix):
        if entry.cut:
            unfinished = min(entry.line, unfinished or entry.line)
        if not (entry.cut and file.growing):
            sessions.follow(entry)
        if rows.is_full:
            yield Statements(rows.take(), "postgres")
    yield Statements(rows.take(), "postgres")
    end = _instant(file, sessions.time) or reading.place.get("end", 0)
    reading.place = {"line": unfinished - 1 if unfinished else lines.count, "end": end}
    if layout == "cloud":  # its entries are in no order, so it is read whole each time
        reading.place = {}
    file.held_back = bool(unfinished) and file.growing
    if end >= reading.carried.get(layout, {}).get("end", 0):
        reading.carried[layout] = {"end": end, **sessions.state()}
    if not after_line:
        yield from _notices(file, sessions)


def log_ends(carried: Mapping[str, Any]) -> datetime:
    """The time of the newest entry that has been read."""
    ends = (carried[layout]["end"] for layout in _LAYOUTS if layout in carried)
    return datetime.fromtimestamp(0, UTC) + timedelta(microseconds=max(ends, default=0))


def _layout(file: InputFile) -> str | None:
    """Its name, which is also its key in the cursor."""
    if cloud_sql.recognises(file):
        return "cloud"
    if file.container == "json":
        return "jsonlog" if entries.is_jsonlog(file.head) else None
    if file.container != "text":
        return None
    if entries.is_csvlog(file.head):
        return "csvlog"
    if re.match(rf"{TIME_PATTERN} \[?\d+\]? (?:LOG|WARNING|ERROR|DEBUG|NOISE) ", file.head):
        raise UnknownKindError(file.name, "is PgBouncer's log, which holds no statements.", _USE_THE_SERVERS)
    if not file.is_sql and syslog.recognises(file.head):
        return "syslog"
    return "stderr" if stderr.recognises(file) else None


def _entries(layout: str, lines: Lines, prefix: str | None) -> Iterator[Entry]:
    if layout in ("csvlog", "jsonlog"):
        return entries.csvlog_entries(lines) if layout == "csvlog" else entries.jsonlog_entries(lines)
    file = lines.file
    if layout == "cloud":
        return stderr.entries(cloud_sql.server_lines(file), prefix, file.skipped)
    found = syslog.server_lines(file, lines) if layout == "syslog" else stderr.numbered(lines)
    return stderr.entries(found, prefix, file.skipped)


def _starting_point(
    file: InputFile, place: dict[str, Any], carried: dict[str, Any] | None
) -> tuple[int, dict[str, Any]]:
    """The lines to skip, and the sessions that were open there.

    Only the newest file's sessions are kept. They serve that file when it grows, and the file after it.
    """
    if not carried:
        return 0, {}
    if place:
        return (place["line"], carried) if place["end"] == carried["end"] else (0, {})
    follows = _instant(file, starts_at(file)) >= carried["end"]
    return 0, {**carried, "time": ""} if follows else {}


def _instant(file: InputFile, text: str) -> int:
    return file.times.parse(pa.array([text or None], pa.string())).cast(pa.int64())[0].as_py() or 0


def _notices(file: InputFile, sessions: Sessions) -> Iterator[Notice]:
    if not sessions.logs_statements:
        yield Notice(
            f"{file.name} is a PostgreSQL log with no statements in it.",
            "If some ran, set log_statement = 'all' and lc_messages = 'C' on the server.",
        )
    elif not sessions.names_processes:
        yield Notice(
            f"{file.name} does not say which process wrote each line, so sessions cannot be told apart.",
            "Add %p or %c to log_line_prefix on the server, or give that setting on the source.",
        )
