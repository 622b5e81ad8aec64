"""The jsonlog layout, and CloudNativePG's, which wraps csvlog's columns in `record`."""

import re
from collections.abc import Iterator

import msgspec

from harvester_connectors.postgres.logs.entries import EARLY_STEPS, Entry, Lines


class _Wrapped(msgspec.Struct):
    log_time: str = ""
    process_id: str = ""
    session_id: str = ""
    user_name: str = ""
    database_name: str = ""
    error_severity: str = ""
    message: str = ""
    query: str | None = None
    command_tag: str = ""


class _Line(msgspec.Struct):
    timestamp: str = ""
    pid: int | str = ""
    session_id: str = ""
    user: str = ""
    dbname: str = ""
    error_severity: str = ""
    message: str = ""
    statement: str | None = None
    ps: str = ""
    record: _Wrapped | None = None


_DECODER = msgspec.json.Decoder(_Line)


def recognises(head: str) -> bool:
    return re.search(r'^\{[^\n]{0,2000}?(?<!\\)"error_severity": ?"', head[:20_000], re.MULTILINE) is not None


def entries(lines: Lines, prefix: str | None) -> Iterator[Entry]:
    for number, text in enumerate(lines, lines.skipped + 1):
        try:
            line = _DECODER.decode(text)
        except (msgspec.DecodeError, RecursionError):
            if text.strip():
                yield Entry(number, message=text, cut=not text.endswith("\n"))
            continue
        if row := line.record:
            who = (row.process_id, row.session_id, row.user_name, row.database_name)
            early = row.command_tag in EARLY_STEPS
            yield Entry(number, row.log_time, *who, row.error_severity, row.message, row.query, early)
        elif line.error_severity:
            who = (str(line.pid), line.session_id, line.user, line.dbname)
            early = line.ps in EARLY_STEPS
            yield Entry(
                number, line.timestamp, *who, line.error_severity, line.message, line.statement, early
            )
