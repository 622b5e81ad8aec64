"""The stderr layout: a prefix, a severity and a message, whose further lines start with a tab.

The prefix is what `log_line_prefix` puts there: the time, the process, the user and the database.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import count, repeat

from harvester_connectors.files.input_file import InputFile
from harvester_connectors.postgres.logs.entries import (
    FAILURES,
    FOREIGN,
    TIME_PATTERN,
    Entry,
    Lines,
    is_nested,
)
from harvester_connectors.postgres.search_path import binds_a_setting

_LONGEST_PREFIX = 400
_ATTACHED = ("STATEMENT", "DETAIL", "HINT", "CONTEXT", "QUERY", "LOCATION", "BACKTRACE")
_SEVERITIES = "|".join(("LOG", *sorted(FAILURES), "WARNING", "NOTICE", "INFO", "DEBUG", *_ATTACHED))
# With log_error_verbosity = verbose, the SQLSTATE comes first.
_SEVERITY = re.compile(rf"({_SEVERITIES}):  ?(?:[0-9A-Z]{{2}}\d[0-9A-Z]\d: |[0-9A-Z]\d[0-9A-Z]{{3}}: )?")
SERVER_LINE = re.compile(
    rf"[^\n]{{0,{_LONGEST_PREFIX}}}?(?:(?:{_SEVERITIES}):  |LOG: (?:duration|statement|AUDIT): )"
)
# What archive_command and the like print, or a damaged line. Any other is SQL that lost its tab.
_FOREIGN = re.compile(rf"{TIME_PATTERN}|[\w./-]+: |\x00")
_STATEMENT = re.compile(r"(?:statement|execute [^\n]{1,130}?|AUDIT): ")
_POSITION = re.compile(r" at character (\d{1,9})$")

# Its number in the file, its text (None if that is lost), and the time and the pid that its carrier gives.
Line = tuple[int, str | None, tuple[str, str]]
# time, pid, session, user, database, application, transaction; empty where it is not said
Fields = tuple[str, str, str, str, str, str, str]

_EPOCH = r"\b\d{10}\.\d{3}\b"
_SESSION_ID = r"\b[0-9a-f]{8}\.[0-9a-f]{1,8}\b"
_ESCAPES = {
    "m": ("time", TIME_PATTERN),
    "t": ("time", TIME_PATTERN),
    "n": ("time", _EPOCH),
    "p": ("pid", r"\d+"),
    "c": ("session", _SESSION_ID),
    "u": ("user", ".{0,63}?"),
    "d": ("database", ".{0,63}?"),
    "a": ("application", ".{0,100}?"),
    "v": ("transaction", r"[\d/]*"),
    "s": ("", TIME_PATTERN),
    "l": ("", r"\d+"),
    "x": ("", r"\d+"),
    "e": ("", r"\w{5}"),
}
_TIME = re.compile(f"{TIME_PATTERN}|{_EPOCH}")
_LINE_NUMBER = re.compile(r"\[\d+-\d+\]")
_NAME = r"(\[unknown\]|[^\s,;:|\[\]()]*)"
_SESSION = re.compile(_SESSION_ID)
_PID = re.compile(r"\b(?:pid|proc|process)[=:] ?(\d+)|\[(\d+)(?:-\d+)?\]|^[\s:|]*(\d+)[\s:|]")
_USER = re.compile(rf"\b(?:user|usr|username|user_name|u)={_NAME}", re.IGNORECASE)
_DATABASE = re.compile(rf"\b(?:db|database|dbname|datname|d)={_NAME}", re.IGNORECASE)
_APPLICATION = re.compile(r"\b(?:app|application|application_name)=(.*?)(?:[,;| ]+\w+=|[,;|:\s]*$)")
_USER_AT_DATABASE = re.compile(r"(?<![^\s,;:|\[(])\[?([^\s,;:|\[\]()=]+)\]?@\[?([^\s,;:|\[\]()@]+)")
# As in `%u@%r`. A bare host name cannot be told from a database's.
_AT_CLIENT = re.compile(
    r"(?<![^\s,;:|\[(])([^\s,;:|\[\]()=]+)@(?:\[local\]|(?:localhost|\d+(?:\.\d+){3}|[0-9a-f]*(?::[0-9a-f]*){2,7}"
    r"|[\w-]+(?:\.[\w-]+)+(?=\())(?:\(\d+\))?)(?![\w@.-])(?:/(\w+))?"
)
_PGREPLAY = re.compile(rf"\|([^|]*)\|([^|]*)\|{_SESSION_ID}\|")


def recognises(file: InputFile) -> bool:
    """A container's log starts with initdb's chatter, and a piece of a log with the end of a statement."""
    lines = [line for line in file.head.split("\n") if line and not line[0].isspace()][:200]
    found = [line for line in lines if SERVER_LINE.match(line) and not line.startswith(("--", "/*", "#"))]
    if not found or file.is_sql:
        return False
    if found[0] is lines[0]:
        return True
    is_export = file.layout is not None and file.layout.header_row == 1 and len(file.layout.header) > 1
    return not is_export and (len(found) * 2 >= len(lines) or sum("LOG:  " in line for line in found) >= 3)


def numbered(lines: Lines) -> Iterator[Line]:
    return zip(count(lines.skipped + 1), lines, repeat(("", "")))


def entries(lines: Iterable[Line], prefix: str | None, skipped: Counter[str]) -> Iterator[Entry]:
    """A failure waits for its STATEMENT line, and set_config for its DETAIL. Other lines may come between."""
    waiting: dict[str, Entry] = {}
    plan = None  # its CONTEXT says whether it ran inside a function
    for entry in _messages(lines, prefix, skipped):
        if plan and entry.severity in _ATTACHED and entry.pid == plan.pid:
            plan.nested |= entry.severity == "CONTEXT" and is_nested(entry.message)
            plan.cut = entry.cut
            continue
        if plan:
            yield plan
            plan = None
        if entry.severity not in _ATTACHED:
            if waiting and entry.pid in waiting:
                yield waiting.pop(entry.pid)
            if entry.message.startswith("duration: ") and " plan:" in entry.message[:40]:
                plan = entry
            elif entry.severity in FAILURES or binds_a_setting(entry.message):
                at = entry.severity in FAILURES and _POSITION.search(entry.message)
                entry.position = int(at[1]) if at else None
                waiting[entry.pid] = entry
            else:
                yield entry
        elif first := waiting.get(entry.pid):
            first.cut = entry.cut
            if entry.severity == "DETAIL" and first.severity == "LOG":
                first.detail = entry.message
                yield waiting.pop(entry.pid)
            elif entry.severity == "CONTEXT":
                first.before_execution = bool(re.search(r"portal (\S+ )?parameter \$", entry.message))
                first.nested = is_nested(entry.message)
            elif entry.severity == "QUERY":  # the position is in that text
                first.position = None
            elif entry.severity == "STATEMENT" and not entry.cut:
                first.statement = entry.message
                yield waiting.pop(entry.pid)
    yield from [plan] if plan else ()
    yield from waiting.values()


def _messages(lines: Iterable[Line], prefix: str | None, skipped: Counter[str]) -> Iterator[Entry]:
    read_prefix = _prefix_reader(prefix)
    entry: Entry | None = None
    parts: list[str] = []
    for number, line, (time, pid) in lines:
        if line is None:
            yield from [_whole(entry, parts)] if entry else ()
            entry, parts = Entry(number, time, pid), [f"{time} {pid}\n"]
            continue
        if line[0] == "\t":
            parts.append(line[1:])
            continue
        severity = _SEVERITY.search(line, 0, _LONGEST_PREFIX)
        if not severity and line[-1] == "\n" and not _FOREIGN.match(line) and not _STATEMENT.search(line):
            parts.append(line)
            continue
        if entry:
            yield _whole(entry, parts)
        elif parts:
            skipped[FOREIGN] += 1
        entry, parts = None, [line]
        if severity:
            said = read_prefix(line[: severity.start()])
            entry = Entry(number, said[0] or time, said[1] or pid, *said[2:5], severity[1])
            entry.application, entry.transaction = said[5:]
            parts = [line[severity.end() :]]
        elif line[-1] != "\n" or _STATEMENT.search(line):
            entry = Entry(number)
    if entry:
        yield _whole(entry, parts)
    elif parts:
        skipped[FOREIGN] += 1


def _whole(entry: Entry, parts: list[str]) -> Entry:
    entry.cut = not parts[-1].endswith("\n")
    entry.message = "".join(parts).rstrip("\n")
    return entry


def _prefix_reader(setting: str | None) -> Callable[[str], Fields]:
    """Lines that the setting does not fit, such as those from before it changed, are read by their look."""
    if not setting:
        return _by_look
    pattern = _compile(setting)

    def by_setting(prefix: str) -> Fields:
        match = pattern.fullmatch(prefix)
        if not match:
            return _by_look(prefix)
        said = match.groupdict("")
        user, database = (_known(said.get(name, "")) for name in ("user", "database"))
        time, pid, session = (said.get(name, "") for name in ("time", "pid", "session"))
        return (
            time,
            pid,
            session,
            user,
            database,
            said.get("application", "").strip(),
            said.get("transaction", ""),
        )

    return by_setting


def _compile(setting: str) -> re.Pattern[str]:
    pattern, closing, named = "", "", set()
    for padding, letter, literal in re.findall(r"%(-?\d*)(.)|([^%]+)", setting.rstrip()):
        if literal or letter == "%":
            pattern += re.escape(literal or "%")
        elif letter == "q":  # processes with no session stop here
            pattern, closing = f"{pattern}(?:", closing + ")?"
        else:
            name, value = _ESCAPES.get(letter, ("", ".{0,100}?"))
            value = f"(?P<{name}>{value})" if name and name not in named else f"(?:{value})"
            named.add(name)
            pattern += f" *{value} *" if padding else value
    return re.compile(f"{pattern}{closing} *")


def _by_look(prefix: str) -> Fields:
    time = _TIME.search(prefix)
    rest = prefix[: time.start()] + prefix[time.end() :] if time else prefix
    if rest.count("[") > 1:
        rest = _LINE_NUMBER.sub("", rest)
    return time[0] if time else "", *_who(rest), ""


@lru_cache(maxsize=4096)
def _who(rest: str) -> tuple[str, str, str, str, str]:
    """Bare words are left alone: nothing says which is the user and which the database."""
    session, process = _SESSION.search(rest), _PID.search(rest)
    pid = next(filter(None, process.groups())) if process else ""
    if session:
        pid = str(int(session[0].partition(".")[2], 16))
    user, database = (found[1] if (found := pattern.search(rest)) else "" for pattern in (_USER, _DATABASE))
    if client := _AT_CLIENT.search(rest):
        user, database = user or client[1], database or client[2] or ""
    elif not database and (pair := _USER_AT_DATABASE.search(rest) or _PGREPLAY.search(rest)):
        user, database = ("" if name == "unknown" else name for name in pair.groups())
    application = found[1] if (found := _APPLICATION.search(rest)) else ""
    return pid, session[0] if session else "", _known(user), _known(database), application


def _known(name: str) -> str:
    return "" if name.strip() == "[unknown]" else name.strip()
