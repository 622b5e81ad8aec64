"""One message of the server, whichever layout held it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

from harvester_connectors.files.input_file import InputFile

TIME_PATTERN = (
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:\.\d+)?"
    r"(?:Z\b| (?!LOG\b|ERROR|FATAL)[A-Z]{2,5}\b| ?[+-]\d\d(?::?\d\d)?\b)?"
)
FAILURES = frozenset({"ERROR", "FATAL", "PANIC"})
EARLY_STEPS = ("PARSE", "BIND")  # of the extended protocol, which logs a statement only at its execution


@dataclass(slots=True)
class Entry:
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
    cut: bool = False  # the file ends inside it


class Lines:
    """A file's lines after the first `skipped`, each with its line end."""

    def __init__(self, file: InputFile, skipped: int) -> None:
        self.skipped = skipped
        self.count = 0  # of whole lines; final once all are read
        self._file = file

    def __iter__(self) -> Iterator[str]:
        for block in self._file.blocks():
            before, self.count = self.count, self.count + block.count(b"\n")
            if self.count >= self.skipped:
                yield from io.StringIO(block.decode(), newline="\n").readlines()[
                    max(0, self.skipped - before) :
                ]
