"""The source of `type: snowflake`: its settings, its pull, and what `harvester doctor` says of it."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from harvester.errors import HarvesterError, SourceError
from harvester.records import Batch, Finding, Notice, Pull
from harvester.settings import read_settings
from harvester_connectors.polling.rows import from_milliseconds, gathered
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.windows import DeniedError, Page, Timing, Window, pull_logs, start_walk
from harvester_connectors.snowflake import catalog
from harvester_connectors.snowflake.catalog import read_view
from harvester_connectors.snowflake.history import read_history
from harvester_connectors.snowflake.session import Session, as_sent, open_session, statement

_LOG_NAME = "QUERY_HISTORY"
# ACCESS_HISTORY lags by up to three hours. Users report serverless tasks' rows arriving up to two days late.
_TIMING = Timing(retention=timedelta(days=365), overlap=timedelta(hours=6), daily_overlap=timedelta(days=2))
_STANDARD_EDITION = (
    "ACCESS_HISTORY is empty, as on Standard Edition, so lineage comes from QUERY_HISTORY alone."
)

_TIME_COLUMNS = {
    "QUERY_HISTORY": "end_time",
    "ACCESS_HISTORY": "query_start_time",
    "TABLES": "created",
    "VIEWS": "last_ddl",
}


class SnowflakeSettings(FilterSettings):
    connection: dict[str, Any] = Field(default={}, repr=False)  # the arguments of the client's `connect`


class SnowflakeConnector:
    dialect: str | None = "snowflake"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        checked = read_settings(SnowflakeSettings, settings)
        self._connection = checked.connection
        self._source_filter = SourceFilter.of(checked)
        if not self._connection:
            raise HarvesterError(
                "A Snowflake source has no `connection`.",
                "Give its account, user and key or token, or a `connection_name` from connections.toml.",
            )

    def pull(self, request: Pull) -> Iterator[Batch]:
        with open_session(self._connection) as session:
            history = HistoryLog(session)
            yield from catalog.CatalogReader(session, self._source_filter).read(request.now)
            yield from pull_logs([history], request, self._source_filter)

    def plan(self, request: Pull) -> Iterator[str]:
        """Needs no connection."""
        yield as_sent("any_access")
        yield from (as_sent(view.lower()) for view in catalog.VIEWS)
        yield "-- For each schema that has dynamic tables:"
        yield f"-- SHOW DYNAMIC TABLES IN SCHEMA <schema> LIMIT {catalog.SHOW_LIMIT};"
        rest = start_walk(HistoryLog.name, HistoryLog.timing, request).rest
        if rest:
            yield "-- The rest is sent for each day of the period that has statements."
            for name in ("first_end", "first_start", "history"):
                yield as_sent(name, since=rest.since, until=rest.until, earliest=rest.since)

    def diagnose(self) -> Iterator[Finding]:
        try:
            with open_session(self._connection) as session:
                yield from _diagnose(session)
        except SourceError as error:
            yield Finding("login", False, error.cause, error.remedy)


class HistoryLog:
    """QUERY_HISTORY joined to ACCESS_HISTORY, as a log to pull."""

    name = _LOG_NAME
    timing = _TIMING

    def __init__(self, session: Session) -> None:
        self._session = session
        self._without_access: Notice | None = None
        try:
            if not session.rows("ACCESS_HISTORY", statement("any_access")):
                self._without_access = Notice(_STANDARD_EDITION)
        except DeniedError as error:
            self._without_access = Notice(error.cause, error.remedy, reason="history_unreadable", failed=True)

    def first_row(self, window: Window) -> datetime | None:
        return self._first("first_end", window)

    def read(self, window: Window) -> Iterator[Page]:
        bounds = {"since": window.since, "until": window.until}
        if self._without_access:
            pages = self._session.pages(_LOG_NAME, statement("query_history"), **bounds)
        else:
            earliest = min(self._first("first_start", window) or window.since, window.since)
            pages = self._session.pages(_LOG_NAME, statement("history"), earliest=earliest, **bounds)
        for statements in read_history(gathered(pages)):
            if len(statements):
                yield Page(statements, _newest(statements))

    def notices(self) -> Iterator[Notice]:
        if self._without_access:
            yield self._without_access

    def _first(self, name: str, window: Window) -> datetime | None:
        rows = self._session.rows(_LOG_NAME, statement(name), since=window.since, until=window.until)
        return next((time for row in rows for time in row.values()), None)


def _newest(statements: pa.Table) -> datetime:
    newest: datetime = pc.max(statements["ended_at"]).as_py()
    return newest


def _diagnose(session: Session) -> Iterator[Finding]:
    for view in ("QUERY_HISTORY", "ACCESS_HISTORY", *catalog.VIEWS):
        try:
            yield Finding(view, True, _state(session, view))
        except SourceError as error:
            yield Finding(view, False, error.cause, error.remedy)


def _state(session: Session, view: str) -> str:
    has_rows = view in catalog.VIEWS and read_view(session, view, f"{statement(view.lower())} LIMIT 1")
    if column := _TIME_COLUMNS.get(view):
        [page] = read_view(session, view, statement("newest").format(view=view.lower(), column=column))
        if newest := from_milliseconds(page["newest"][0].as_py()):
            return f"readable, newest row {newest:%Y-%m-%d %H:%M:%S} UTC"
    if has_rows:
        return "readable"
    if view == "ACCESS_HISTORY" and session.rows("QUERY_HISTORY", statement("any_settled_write")):
        return f"readable. {_STANDARD_EDITION}"
    return "readable, no rows"
