"""The csvlog layout: no header, and 22 columns or more by the server's version."""

import csv
import re
from collections.abc import Iterator
from itertools import chain

from harvester_connectors.postgres.logs.entries import EARLY_STEPS, TIME_PATTERN, Entry, Lines

_SEVERITIES = "LOG|ERROR|FATAL|PANIC|WARNING|NOTICE|INFO|DEBUG"
_ROW_START = re.compile(
    rf'^"?{TIME_PATTERN}"?(?:,[^,\n]{{0,200}}){{10,14}}?,"?(?:{_SEVERITIES})"?,"?\w{{5}}"?,',
    re.MULTILINE,
)
_TIME = re.compile(TIME_PATTERN)
_MESSAGE_OPENS = re.compile(r',[A-Z]+,\w{5},"[^",]')
_LEAST_COLUMNS = 22


def recognises(head: str) -> bool:
    return _ROW_START.search(head, 0, 20_000) is not None


def entries(lines: Lines, prefix: str | None) -> Iterator[Entry]:
    for number, text in _records(lines):
        try:
            cells = next(csv.reader([text], strict=True))
        except csv.Error:
            cells = []
        if len(cells) >= _LEAST_COLUMNS and _TIME.match(cells[0]):
            time, user, database, pid, _, session, _, command = cells[:8]
            severity, message, statement = cells[11], cells[13], cells[19] or None
            early = command in EARLY_STEPS
            yield Entry(number, time, pid, session, user, database, severity, message, statement, early)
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
