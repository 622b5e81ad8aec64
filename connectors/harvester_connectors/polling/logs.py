"""Pulling one or several logs, window by window and oldest first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

import pyarrow as pa

from harvester.errors import SourceError
from harvester.records import Batch, Cursor, Notice, Pull, Statements
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.windows import Timing, Walk, Window


class DeniedError(SourceError):
    """A grant is missing. Snowflake says the same of an object that does not exist."""


class TooMuchError(SourceError):
    """A query ran out of time or bytes. A narrower window may do."""


@dataclass(frozen=True, slots=True)
class Page:
    """A part of a window."""

    statements: pa.Table
    newest: datetime | None  # by the time that the log is windowed on
    unfinished: datetime | None = None  # the oldest row that may yet change


class Log(Protocol):
    name: str  # its key in the cursor
    timing: Timing

    def first_row(self, window: Window) -> datetime | None: ...

    def read(self, window: Window) -> Iterator[Page]: ...

    def notices(self) -> Iterator[Notice]:
        """What there is to say once it has been read."""


def pull_logs(logs: Sequence[Log], request: Pull, source_filter: SourceFilter) -> Iterator[Batch]:
    """A log that fails keeps its cursor and the others go on. The source fails when all of them have."""
    return _Puller(logs, request, source_filter).pull()


def start_walk(name: str, timing: Timing, request: Pull) -> Walk:
    return Walk(timing, request, request.cursor.get(name, {}))


class _Puller:
    def __init__(self, logs: Sequence[Log], request: Pull, source_filter: SourceFilter) -> None:
        self._logs = logs
        self._source_filter = source_filter
        self._walks = {log.name: start_walk(log.name, log.timing, request) for log in logs}
        self._cursor: dict[str, Any] = dict(request.cursor)
        self._silent = set(self._walks)
        self._uncommitted = False

    def pull(self) -> Iterator[Batch]:
        for name, walk in self._walks.items():
            yield from walk.warnings(name)
        failures: dict[str, SourceError] = {}
        while log := self._furthest_behind(failures):
            try:
                yield from self._step(log, self._walks[log.name])
            except SourceError as error:
                failures[log.name] = error
        if len(failures) == len(self._logs):
            if self._uncommitted:
                yield Cursor(dict(self._cursor), more=True)
            causes = dict.fromkeys(error.cause for error in failures.values())
            remedies = dict.fromkeys(error.remedy for error in failures.values())
            raise SourceError(" ".join(causes), " ".join(remedies))
        for failure in failures.values():
            yield Notice(failure.cause, failure.remedy, reason="history_unreadable", failed=True)
        for log in self._logs:
            yield from log.notices()
        yield Cursor(dict(self._cursor))

    def _furthest_behind(self, failed: dict[str, SourceError]) -> Log | None:
        """Taking turns in time order spares the harvest from replaying what it has just committed."""
        windows = {name: walk.window for name, walk in self._walks.items() if name not in failed}
        starts = {name: window.since for name, window in windows.items() if window}
        return min(
            (log for log in self._logs if log.name in starts), key=lambda log: starts[log.name], default=None
        )

    def _step(self, log: Log, walk: Walk) -> Iterator[Batch]:
        if log.name in self._silent:
            self._silent.remove(log.name)
            walk.skip_silence(log.first_row)
        else:
            try:
                yield from self._read_window(log, walk)
            except TooMuchError:
                if not walk.narrow():
                    raise
        self._cursor[log.name] = walk.cursor

    def _read_window(self, log: Log, walk: Walk) -> Iterator[Batch]:
        assert walk.window is not None
        newest: list[datetime | None] = []
        unfinished = []
        for page in log.read(walk.window):
            # A window is committed only once another has rows, so that a short history makes one snapshot.
            if self._uncommitted and walk.is_backfill and not newest:
                yield Cursor(dict(self._cursor), more=True)
                self._uncommitted = False
            newest.append(page.newest)
            unfinished.append(page.unfinished)
            if len(statements := self._source_filter.statements(page.statements)):
                yield Statements(statements)
        walk.advance(max(filter(None, newest), default=None), min(filter(None, unfinished), default=None))
        if newest:
            self._uncommitted = True
        else:
            self._silent.add(log.name)
