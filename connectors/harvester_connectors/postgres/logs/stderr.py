"""The stderr layout: a prefix, a severity and a message, whose further lines start with a tab."""

import re
from collections.abc import Iterator

from harvester_connectors.files.input_file import InputFile
from harvester_connectors.postgres.logs.entries import FAILURES, TIME_PATTERN, Entry, Lines
from harvester_connectors.postgres.logs.prefixes import prefix_reader

_LONGEST_PREFIX = 400
_ATTACHED = ("STATEMENT", "DETAIL", "HINT", "CONTEXT", "QUERY", "LOCATION", "BACKTRACE")
_SEVERITIES = "|".join(("LOG", *sorted(FAILURES), "WARNING", "NOTICE", "INFO", "DEBUG", *_ATTACHED))
# With log_error_verbosity = verbose, the SQLSTATE comes first.
_SEVERITY = re.compile(rf"({_SEVERITIES}):  ?(?:[0-9A-Z]{{2}}\d[0-9A-Z]\d: |[0-9A-Z]\d[0-9A-Z]{{3}}: )?")
_SERVER_LINE = re.compile(
    rf"[^\n]{{0,{_LONGEST_PREFIX}}}?(?:(?:{_SEVERITIES}):  |LOG: (?:duration|statement): )"
)
_SYSLOG = re.compile(
    rf"(?:[A-Z][a-z]{{2}} [ \d]\d [\d:]{{8}}|\d{{4}}-\S+T\S+) (?:\S+ )?[\w.-]+\[[\w.]+\]:? "
    rf"[^\n]{{0,{_LONGEST_PREFIX}}}?(?:{_SEVERITIES}):  "
)
# What archive_command and the like print, or a damaged line. Any other is SQL that lost its tab.
_FOREIGN = re.compile(rf"{TIME_PATTERN}|[\w./-]+: |\x00")
_STATEMENT = re.compile(r"(?:statement|execute [^:\n]+): ")


def recognises(file: InputFile) -> bool:
    """A container's log starts with initdb's chatter, and a piece of a log with the end of a statement."""
    lines = [line for line in file.head.split("\n") if line and not line[0].isspace()][:200]
    found = [line for line in lines if _SERVER_LINE.match(line) and not line.startswith(("--", "/*", "#"))]
    if not found or file.is_sql:
        return False
    if found[0] is lines[0]:
        return True
    is_export = file.layout is not None and file.layout.header_row == 1 and len(file.layout.header) > 1
    return not is_export and (len(found) * 2 >= len(lines) or sum("LOG:  " in line for line in found) >= 3)


def went_through_syslog(head: str) -> bool:
    return _SYSLOG.match(head) is not None


def entries(lines: Lines, prefix: str | None) -> Iterator[Entry]:
    """A failure waits for its STATEMENT line, which other processes' lines may come before."""
    failures: dict[str, Entry] = {}
    for entry in _messages(lines, prefix):
        if entry.severity not in _ATTACHED:
            if failures and entry.pid in failures:
                yield failures.pop(entry.pid)
            if entry.severity in FAILURES:
                failures[entry.pid] = entry
            else:
                yield entry
        elif failure := failures.get(entry.pid):
            failure.cut = entry.cut
            if entry.severity == "CONTEXT" and re.search(r"portal (\S+ )?parameter \$", entry.message):
                failure.before_execution = True
            elif entry.severity == "STATEMENT" and not entry.cut:
                failure.statement = entry.message
                yield failures.pop(entry.pid)
    yield from failures.values()


def _messages(lines: Lines, prefix: str | None) -> Iterator[Entry]:
    read_prefix = prefix_reader(prefix)
    entry: Entry | None = None
    parts: list[str] = []
    for number, line in enumerate(lines, lines.skipped + 1):
        if line[0] == "\t":
            parts.append(line[1:])
            continue
        severity = _SEVERITY.search(line, 0, _LONGEST_PREFIX)
        if not severity and line[-1] == "\n" and not _FOREIGN.match(line) and not _STATEMENT.search(line):
            parts.append(line)
            continue
        if entry:
            yield _whole(entry, parts)
        entry, parts = None, [line]
        if severity:
            entry = Entry(number, *read_prefix(line[: severity.start()]), severity[1])
            parts = [line[severity.end() :]]
        elif line[-1] != "\n" or _STATEMENT.search(line):
            entry = Entry(number)
    if entry:
        yield _whole(entry, parts)


def _whole(entry: Entry, parts: list[str]) -> Entry:
    entry.cut = not parts[-1].endswith("\n")
    entry.message = "".join(parts).rstrip("\n")
    return entry
