"""Reading logs a window of time at a time, oldest first, so that no row is lost and a kill costs little.

A log's cursor holds:

    first    the earliest time that was ever asked for
    at       the newest row seen, or the oldest unfinished one; the next pull starts an overlap before it
    read_to  the day up to which the log has been read, rows or none
    resume   what is left of a pull that was cut short: its `since`, the `next` time, and its `until`
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

import pyarrow as pa

from harvester.errors import SourceError
from harvester.records import TALLIES, Batch, Cursor, Notice, Pull, Statements, Tallies
from harvester_connectors.polling.source_filter import SourceFilter

BEGINNING = datetime(2010, 1, 1, tzinfo=UTC)  # before any warehouse's log
WIDEST = timedelta(days=1)
NARROWEST = timedelta(minutes=20)


@dataclass(frozen=True, slots=True)
class Timing:
    """How a log behaves."""

    retention: timedelta
    overlap: timedelta  # covers its documented lag
    daily_overlap: timedelta  # for the first pull of a day: covers the stragglers too
    widest: timedelta = WIDEST


@dataclass(frozen=True, slots=True)
class Window:
    """The rows from `since` up to, but without, `until`."""

    since: datetime
    until: datetime


class Walk:
    """One pull's way through one log. Read `window`, call `advance`, and save `cursor`, until it is None."""

    def __init__(self, timing: Timing, request: Pull, cursor: Mapping[str, Any]) -> None:
        self._timing = timing
        self._request = request
        self._width = timing.widest
        self._unfinished: datetime | None = None
        self._read_to = _time(cursor.get("read_to"))
        self._until = min(request.until or request.now, request.now)
        first = _time(cursor.get("first")) or request.since or BEGINNING
        self._at = _time(cursor.get("at")) or first
        same_day = self._read_to is not None and self._read_to.date() == request.now.date()
        overlap = timing.overlap if same_day else timing.daily_overlap
        self._next = request.since or max(first, self._at - overlap)
        self._since = request.since
        self._left_over = self._take_up(cursor.get("resume"))
        self._first = min(first, self._next)
        # A pull that starts further on leaves a hole, which the cursor must not jump.
        self._moves_cursor = self._next <= max(first, self._at - timing.overlap)
        self.is_backfill = bool(self._since) or self._until - (self._read_to or BEGINNING) > 2 * WIDEST

    def _take_up(self, resume: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        """Go on with a pull that was cut short. It is given back if this pull will not finish it."""
        if not resume:
            return None
        since, left = _time(resume["since"]), datetime.fromisoformat(resume["next"])
        if self._since is None:
            self._since, self._next = since, min(self._next, left)
        elif self._since == since:
            self._next = left
        finishes = self._next <= left and self._until >= datetime.fromisoformat(resume["until"])
        return None if finishes else resume

    @property
    def rest(self) -> Window | None:
        """All that is still to read."""
        return Window(self._next, self._until) if self._next < self._until else None

    @property
    def window(self) -> Window | None:
        rest = self.rest
        return rest and Window(rest.since, min(rest.until, rest.since + self._width))

    def skip_silence(self, first_row: Callable[[Window], datetime | None]) -> None:
        """Jump to the next row, where that could save reading empty windows."""
        rest = self.rest
        if rest and rest.until - rest.since > 2 * WIDEST:
            self._pass(first_row(rest) or rest.until)

    def narrow(self) -> bool:
        """Halve the window after a time-out. False if it is as narrow as it gets."""
        window = self.window
        if window is None or window.until - window.since < 2 * NARROWEST:
            return False
        self._width = (window.until - window.since) / 2
        return True

    def advance(self, newest: datetime | None, unfinished: datetime | None = None) -> None:
        """The window was read. `newest` is its newest row, `unfinished` its oldest that may change."""
        window = self.window
        assert window is not None
        self._unfinished = self._unfinished or unfinished
        if self._moves_cursor and newest:
            self._at = max(self._at, newest)
        if self._unfinished:
            self._at = min(self._at, self._unfinished)
        self._pass(window.until)

    def _pass(self, time: datetime) -> None:
        self._next = time
        if self._moves_cursor:
            # A finer time would move the cursor, and so commit a snapshot, on every pull.
            day = midnight(time)
            self._read_to = max(self._read_to or day, day)

    @property
    def cursor(self) -> dict[str, Any]:
        cursor: dict[str, Any] = {
            "first": _text(self._first),
            "at": _text(self._at),
            "read_to": _text(self._read_to),
        }
        if self._left_over:
            cursor["resume"] = dict(self._left_over)
        elif self.rest:
            settled = (min(self._next, self._at) if self._moves_cursor else self._next) - self._timing.overlap
            left = max(self._since or self._first, settled)
            cursor["resume"] = {"since": _text(self._since), "next": _text(left), "until": _text(self._until)}
        return cursor

    def warnings(self, log: str) -> Iterator[Notice]:
        """Call before reading: what the log has already forgotten."""
        days = self._timing.retention.days
        oldest = self._request.now - self._timing.retention
        if self._read_to and self._read_to < oldest and self._moves_cursor and self._until > oldest:
            yield Notice(
                f"{log} keeps {days} days, and the cursor has fallen behind its retention: "
                f"what ran from {self._read_to:%Y-%m-%d} to {oldest:%Y-%m-%d} can no longer be pulled.",
                "Harvest an export of those days if you have one, and pull more often.",
                reason="history_lost",
            )
        elif self._request.since and self._request.since < oldest:
            yield Notice(f"{log} has a retention of {days} days: expect nothing before {oldest:%Y-%m-%d}.")


def midnight(time: datetime) -> datetime:
    return time.astimezone(UTC).replace(hour=0, minute=0, second=0, microsecond=0)


def _time(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None


def _text(time: datetime | None) -> str | None:
    return time.astimezone(UTC).isoformat() if time else None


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
    also: Sequence[Batch] = ()  # what else its rows tell, such as locations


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
            yield from page.also
            left_out = self._source_filter.excused(page.statements)
            if left_out := left_out + self._source_filter.unseen_reads(page.statements, statements):
                yield Tallies(pa.Table.from_pylist(left_out, TALLIES))
        walk.advance(max(filter(None, newest), default=None), min(filter(None, unfinished), default=None))
        if newest:
            self._uncommitted = True
        else:
            self._silent.add(log.name)
