"""The server's messages, and the two layouts that give them field by field: csvlog and jsonlog."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import msgspec

from harvester_connectors.files.input_file import InputFile
from harvester_connectors.postgres.logs.reports import audit_message

TIME_PATTERN = (
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
    r"(?:Z\b| (?!LOG\b|ERROR|FATAL)[A-Z]{2,5}\b| ?[+-]\d\d(?::?\d\d)?\b)?"
)
FAILURES = frozenset({"ERROR", "FATAL", "PANIC"})
FOREIGN = "not PostgreSQL's"  # of the lines that are skipped
_EARLY_STEPS = ("PARSE", "BIND")  # of the extended protocol, which logs a statement only at its execution

_SEVERITIES = "LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG"
_ROW_START = re.compile(
    rf'^"?{TIME_PATTERN}"?(?:,[^,\n]{{0,200}}){{10,14}}?,"?(?:{_SEVERITIES})"?,"?\w{{5}}"?,',
    re.MULTILINE,
)
_TIME = re.compile(TIME_PATTERN)
_MESSAGE_OPENS = re.compile(r',[A-Z]+,\w{5},"[^",]')
_NOT_UTF8 = re.compile("[\udc80-\udcff]+")
_LEAST_COLUMNS = 22


@dataclass(slots=True)
class Entry:
    """One message of the server, whichever layout held it."""

    line: int  # where it starts
    time: str = ""
    pid: str = ""
    session: str = ""  # the server's own id, which no later process shares
    user: str = ""
    database: str = ""
    severity: str = ""  # empty for text that could not be read
    message: str = ""
    statement: str | None = None  # with a failure: what was running
    before_execution: bool = False  # the failure came while a statement was parsed or bound
    transaction: str = ""  # the virtual id, such as 3/41, which a transaction has even with no BEGIN
    detail: str = ""  # of an execution: its parameters
    cut: bool = False  # the file ends inside it
    nested: bool = False  # it came from inside a function
    position: int | None = None  # with a failure: of the character at fault in `statement`
    application: str = ""


def is_nested(context: str) -> bool:
    return bool(context) and not context.startswith(("portal ", "unnamed portal"))


def _placed(entry: Entry, context: str, position: str | int) -> Entry:
    entry.nested = is_nested(context)
    if position and re.fullmatch(r"\d{1,9}", str(position), re.ASCII):
        entry.position = int(position)
    return entry


class Lines:
    """A file's lines after the first `skipped`, each with its line end."""

    def __init__(self, file: InputFile, skipped: int) -> None:
        self.skipped = skipped
        self.count = 0  # of whole lines; final once all are read
        self.file = file

    def __iter__(self) -> Iterator[str]:
        for block in map(self._mended, self.file.blocks(mixed=True)):
            before, self.count = self.count, self.count + block.count("\n")
            if self.count >= self.skipped:
                yield from io.StringIO(block, newline="\n").readlines()[max(0, self.skipped - before) :]

    def _mended(self, block: str) -> str:
        """A server writes each database's statements in that database's encoding."""
        if block.isascii() or not _NOT_UTF8.search(block):
            return block
        self.file.assumed_windows_1252 = True
        return _NOT_UTF8.sub(
            lambda odd: odd[0].encode(errors="surrogateescape").decode("cp1252", "replace"), block
        )


def is_csvlog(head: str) -> bool:
    return _ROW_START.search(head, 0, 20_000) is not None


def csvlog_entries(lines: Lines) -> Iterator[Entry]:
    """There is no header, and a row has 22 columns or more, by the server's version."""
    for number, text in _records(lines):
        try:
            cells = next(csv.reader([text], strict=True))
        except csv.Error:
            cells = []
        if len(cells) >= _LEAST_COLUMNS and _TIME.match(cells[0]):
            time, user, database, pid, _, session, _, command = cells[:8]
            severity, message, statement = cells[11], cells[13], cells[19] or None
            early = command in _EARLY_STEPS
            who = (pid, session, user, database)
            entry = Entry(number, time, *who, severity, message, statement, early, cells[9], cells[14])
            entry.application = "".join(cells[22:23])
            yield _placed(entry, cells[18], cells[20])
        elif text.strip() and not text.startswith(("log_time", '"log_time')):
            is_last = number + text.count("\n") > lines.count
            yield Entry(number, message=text, cut=is_last and (text[-1] != "\n" or text.count('"') % 2 == 1))


def _records(lines: Lines) -> Iterator[tuple[int, str]]:
    """The server doubles each quote in a field, so a record ends where its quotes are even.

    A row that was cut by a crash would swallow all that follows, so a line that is plainly a row also starts
    one. SQL cannot pass for that, since its quotes would be doubled.
    """
    parts: list[str] = []
    start = quotes = 0
    for number, line in enumerate(chain(lines, [""]), lines.skipped + 1):
        if parts and (not line or (line[0] in '2"' and _is_plainly_a_row(line))):
            yield start, "".join(parts)
            parts = []
        if not parts:
            start, quotes = number, 0
        parts.append(line)
        quotes += line.count('"')
        if quotes % 2 == 0:
            yield start, "".join(parts)
            parts = []


def _is_plainly_a_row(line: str) -> bool:
    return _ROW_START.match(line) is not None and _MESSAGE_OPENS.search(line) is not None


class _Audit(msgspec.Struct):
    statement_id: str = ""
    substatement_id: str = ""
    kind: str = msgspec.field(default="", name="class")
    command: str = ""
    statement: str = ""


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
    virtual_transaction_id: str = ""
    detail: str = ""
    context: str = ""
    query_pos: str = ""
    application_name: str = ""
    audit: _Audit | None = None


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
    vxid: str = ""
    detail: str = ""
    context: str = ""
    cursor_position: int = 0
    application_name: str = ""
    record: _Wrapped | None = None


_DECODER = msgspec.json.Decoder(_Line)


def is_jsonlog(head: str) -> bool:
    return re.search(r'^\{[^\n]{0,2000}?(?<!\\)"error_severity": ?"', head[:20_000], re.MULTILINE) is not None


def jsonlog_entries(lines: Lines) -> Iterator[Entry]:
    """Also of CloudNativePG's log, which wraps csvlog's columns in `record`."""
    for number, text in enumerate(lines, lines.skipped + 1):
        try:
            line = _DECODER.decode(text)
        except (msgspec.DecodeError, RecursionError):
            if text.strip():
                yield Entry(number, message=text, cut=not text.endswith("\n"))
            continue
        if row := line.record:
            who = (row.process_id, row.session_id, row.user_name, row.database_name)
            more = (row.command_tag in _EARLY_STEPS, row.virtual_transaction_id, row.detail)
            message = audit_message(*msgspec.structs.astuple(row.audit)) if row.audit else row.message
            entry = Entry(number, row.log_time, *who, row.error_severity, message, row.query, *more)
            entry.application = row.application_name
            yield _placed(entry, row.context, row.query_pos)
        elif line.error_severity:
            who = (str(line.pid), line.session_id, line.user, line.dbname)
            more = (line.ps in _EARLY_STEPS, line.vxid, line.detail)
            entry = Entry(
                number, line.timestamp, *who, line.error_severity, line.message, line.statement, *more
            )
            entry.application = line.application_name
            yield _placed(entry, line.context, line.cursor_position)
        else:
            lines.file.skipped[FOREIGN] += 1
