"""QUERY_HISTORY, joined to ACCESS_HISTORY where that has rows, as a log to pull."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from harvester.errors import SourceError
from harvester.records import Notice, Pull
from harvester_connectors.polling.rows import gathered
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.windows import DeniedError, Page, Timing, TooMuchError, Window, start_walk
from harvester_connectors.snowflake.history import read_history
from harvester_connectors.snowflake.session import Session, statement
from harvester_connectors.snowflake.tallies import full_names

STANDARD_EDITION = (
    "ACCESS_HISTORY is empty, as on Standard Edition, so lineage comes from QUERY_HISTORY alone."
)
_ACCESS_LAG = timedelta(hours=3)
_DAY = timedelta(days=1)


class HistoryLog:
    name = "QUERY_HISTORY"
    # Users report serverless tasks' rows arriving up to two days late.
    timing = Timing(retention=timedelta(days=365), overlap=2 * _ACCESS_LAG, daily_overlap=2 * _DAY)

    def __init__(self, session: Session, with_access: bool) -> None:
        self._session = session
        self.with_access = with_access
        self.access_empty_on: str | None = None  # the day on which it was last found so
        self._notice: Notice | None = None
        self._is_access_slow = False

    def probe(self, request: Pull, empty_on: str | None) -> None:
        """To find ACCESS_HISTORY empty costs minutes of warehouse time, so the answer lasts for the day."""
        rest, today = start_walk(self.name, self.timing, request).rest, request.now.date().isoformat()
        if not (self.with_access and rest):
            return
        try:
            period = Window(rest.since - 7 * _DAY, rest.until)
            if empty_on == today or is_access_empty(self._session, period, request.now):
                self.with_access, self.access_empty_on, self._notice = False, today, Notice(STANDARD_EDITION)
        except SourceError as error:  # if it lasts, reading the log meets it again
            self._is_access_slow = isinstance(error, TooMuchError)

    def first_row(self, window: Window) -> datetime | None:
        return _first(self._session, self.name, "first_end", window)

    def read(self, window: Window) -> Iterator[Page]:
        earliest = min(_first(self._session, self.name, "first_start", window) or window.since, window.since)
        tasks = self._tasks(Window(earliest, window.until))
        for statements in read_history(gathered(self._pages(window, earliest))):
            if len(statements):
                yield Page(_with_writers(statements, tasks), pc.max(statements["ended_at"]).as_py())

    def _pages(self, window: Window, earliest: datetime) -> Iterator[pa.Table]:
        bounds = {"since": window.since, "until": window.until}
        try:
            if self.with_access:
                yield from self._session.pages(
                    "ACCESS_HISTORY", statement("history"), earliest=earliest, **bounds
                )
                self._is_access_slow = False
                return
        except (DeniedError, TooMuchError) as error:
            if isinstance(error, TooMuchError) and not self._is_access_slow:
                raise
            remedy = f"{error.remedy} Or set `access_history: false` to do without the view."
            self.with_access = False
            self._notice = Notice(error.cause, remedy, reason="history_unreadable", failed=True)
        yield from self._session.pages(self.name, statement("query_history"), **bounds)

    def _tasks(self, window: Window) -> pa.Table | None:
        with self._session.optional("TASK_HISTORY") as is_readable:
            sql = statement("task_history")
            pages = self._session.pages("TASK_HISTORY", sql, since=window.since, until=window.until)
            if is_readable and (found := list(pages)):
                rows = pa.concat_tables(found)
                names = full_names(rows, ("database_name", "schema_name", "name"), SourceFilter())
                return pa.table({"run_id": rows["query_id"], "writer": names}).drop_null()
        return None

    def notices(self) -> Iterator[Notice]:
        if self._notice:
            yield self._notice


def last_write(session: Session, period: Window, now: datetime) -> datetime | None:
    return _first(
        session, "QUERY_HISTORY", "last_write", Window(period.since, min(period.until, now - _ACCESS_LAG))
    )


def is_access_empty(session: Session, period: Window, now: datetime) -> bool:
    """Only a write with no access row within a day of it shows that: an idle account has none either."""
    at = last_write(session, period, now)
    return at is not None and not _first(
        session, "ACCESS_HISTORY", "any_access", Window(at - _DAY, at + _DAY)
    )


def _first(session: Session, view: str, name: str, window: Window) -> datetime | None:
    rows = session.rows(view, statement(name), since=window.since, until=window.until)
    return next((time for row in rows for time in row.values()), None)


def _with_writers(statements: pa.Table, tasks: pa.Table | None) -> pa.Table:
    """A task writes what its statement does, and what that runs. A dbt node is the more exact writer."""
    if tasks is None:
        return statements
    place = pc.coalesce(
        *(pc.index_in(statements[name], tasks["run_id"]) for name in ("query_id", "parent_id"))
    )
    is_dbt = pc.match_substring(statements["text"], '"node_id"').fill_null(False)
    found = tasks.take(pc.if_else(is_dbt, None, place))
    return statements.append_column("writer", found["writer"]).append_column("run_id", found["run_id"])
