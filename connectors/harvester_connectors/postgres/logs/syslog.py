"""A log that went through syslog, which puts its own header on each line and sends a message in chunks."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from harvester_connectors.files.input_file import InputFile
from harvester_connectors.postgres.logs.entries import FOREIGN, Lines
from harvester_connectors.postgres.logs.stderr import SERVER_LINE, Line

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
# As rsyslog and journalctl write it, as RFC 5424 has it, and as Heroku does. Then come the server's numbers.
_HEADER = re.compile(
    rf"(?:<\d+>(?:1 )?)?(?P<time>(?:{_MONTHS.replace(' ', '|')}) [ \d]\d [\d:.]{{8,15}}|\d{{4}}-\S+T\S+) "
    r"(?:(?:\S+ )?[\w./-]+\[(?:\w+\.)?(?P<pid>\d+)\]:?|\S+ \S+ (?P<procid>\d+) \S+ -) (?:\[[A-Z_]+\] )?"
    r"(?:\[(?P<number>\d+)(?:-(?P<chunk>\d{1,9}))?\](?: |$))?"
)
_GOES_ON = re.compile(
    r"#011|\t| {8}|(?:(?!:  ).){0,400}?\b(?:STATEMENT|DETAIL|HINT|CONTEXT|QUERY|LOCATION):  "
)
_ESCAPED = re.compile(r"#01[125]")
_CHUNK_BYTES = 900 - 4  # the server's limit, less a character that may not fit
_LINES_APART = 5_000  # the most that may come between two chunks of a message


@dataclass(slots=True)
class _Message:
    line: int
    time: str
    pid: str
    number: str | None
    last_line: int = 0
    chunks: list[str] = field(default_factory=list)
    is_whole: bool = True
    is_open: bool = True


def recognises(head: str) -> bool:
    """Other programs may write to the same file."""
    lines = (line for line in head.split("\n", 2_000)[:-1] or [head] if ":  " in line)
    return any((header := _HEADER.match(line)) and SERVER_LINE.match(line, header.end()) for line in lines)


def starts_at(file: InputFile) -> str:
    first = next(filter(None, map(_HEADER.match, file.head.split("\n", 2_000))), None)
    return _with_year(first["time"], _changed(file)) if first else ""


def server_lines(file: InputFile, lines: Lines) -> Iterator[Line]:
    """As the server would have written them to stderr. The chunks of several processes may be mixed."""
    queue: deque[_Message] = deque()
    newest: dict[str, _Message] = {}
    changed = _changed(file)
    for number, line in enumerate(lines, lines.skipped + 1):
        header = _HEADER.match(line)
        if not header and queue and line[0] in " \t" and queue[-1].last_line == number - 1:
            queue[-1].chunks[-1] += "\t" + line[1:]  # a carrier that keeps line breaks
            queue[-1].last_line = number
            continue
        pid, text = (header["pid"] or header["procid"], line[header.end() :]) if header else ("", "")
        message = newest.get(pid)
        if not header or not (
            header["number"] or SERVER_LINE.match(text) or (message and not message.number)
        ):
            file.skipped[FOREIGN] += bool(line.strip())
            continue
        if header["chunk"]:
            place = int(header["chunk"])
            goes_on = place > 1 and message is not None and message.number == header["number"]
        else:  # one number is the chunk's or the message's, by the settings; the journal has none for stderr
            goes_on = not SERVER_LINE.match(text) or bool(_GOES_ON.match(text))
            place = (
                int((header["number"] or str(len(message.chunks) + 1 if message else 1))[:9])
                if goes_on
                else 1
            )
        if not (message and goes_on):
            if message:
                message.is_open = False
            time = _with_year(header["time"], changed)
            file.assumed_year |= time != header["time"] and not re.search(r"\d{4}-\d\d-\d\d", text[:60])
            message = newest[pid] = _Message(number, time, pid, header["number"])
            queue.append(message)
        message.chunks.append(_ESCAPED.sub(lambda code: chr(int(code[0][1:], 8)), text))
        message.last_line = number
        message.is_whole &= place == len(message.chunks)
        while not queue[0].is_open or queue[0].last_line < number - _LINES_APART:
            if newest[queue[0].pid] is queue[0]:
                del newest[queue[0].pid]
            yield from _joined(queue.popleft())
    for message in queue:
        yield from _joined(message)


def _joined(message: _Message) -> Iterator[Line]:
    """A chunk is a line, unless the one before it was full: then that line goes on."""
    if not message.is_whole:
        yield message.line, None, (message.time, message.pid)
        return
    parts: list[str] = []
    room = _CHUNK_BYTES
    for chunk in message.chunks:
        chunk = re.sub(r"^ {8}", "\t", chunk.removesuffix("\n"))  # journalctl shows a tab so
        word = re.match(r"\s?\S*", chunk)[0]  # type: ignore[index]
        goes_on = len(word.encode()) >= room and not chunk.startswith("\t") and not SERVER_LINE.match(chunk)
        parts.append(chunk if (goes_on and message.number) or not parts else f"\n{chunk}")
        room = _CHUNK_BYTES - len(chunk.encode())
    *whole, last = "".join(parts).removesuffix("\n").split("\n")
    for line in (*(f"{line}\n" for line in whole), last + "\n" * message.chunks[-1].endswith("\n")):
        if line:
            yield message.line, line, (message.time, message.pid)


def _changed(file: InputFile) -> datetime:
    return datetime.fromtimestamp(file.path.stat().st_mtime, UTC) + timedelta(days=1)


def _with_year(time: str, changed: datetime) -> str:
    """The old header has none, so it is the last time that this day came before the file was changed."""
    if time[0].isdigit():
        return time
    month, day = _MONTHS.index(time[:3]) // 4 + 1, int(time[4:6])
    year = changed.year - ((month, day) > (changed.month, changed.day))
    return f"{year}-{month:02}-{day:02} {time[7:]}"
