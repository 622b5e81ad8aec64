"""The source of `type: snowflake`: its settings, its pull, and what `harvester doctor` says of it."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
from pydantic import Field, field_validator

from harvester.errors import HarvesterError, SourceError
from harvester.records import TALLIES, Batch, Cursor, Finding, Notice, Pull, Tallies
from harvester.settings import read_settings
from harvester_connectors.polling.rows import from_milliseconds
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.windows import Window, midnight, pull_logs, start_walk
from harvester_connectors.snowflake import catalog
from harvester_connectors.snowflake.log import STANDARD_EDITION, HistoryLog, is_access_empty, last_write
from harvester_connectors.snowflake.session import ACCOUNT_USAGE, Session, as_sent, open_session, statement
from harvester_connectors.snowflake.tallies import (
    COST_VIEWS,
    HYBRID,
    TALLY_VIEWS,
    pull_tallies,
    start_tallies,
)

_DAY = timedelta(days=1)
_SCHEMA = re.compile(r'(?:[A-Za-z_][\w$]*|"[^"%\n]+")\.(?:[A-Za-z_][\w$]*|"[^"%\n]+")')
_TIME_COLUMNS = {
    "QUERY_HISTORY": "end_time",
    "ACCESS_HISTORY": "query_start_time",
    "TABLES": "created",
    "VIEWS": "last_ddl",
}
# The views that a harvest can do without, and what each adds.
_EXTRAS = {
    "FUNCTIONS": "the tables that functions read",
    "PROCEDURES": "the lineage of procedures whose statements are not in the log",
    "TASKS": "the lineage of tasks that have not run",
    "STAGES": "the folder behind each external stage",
    "GRANTS_TO_SHARES": "the tables that other accounts read, which `unused` must spare",
    "QUERY_ATTRIBUTION_HISTORY": "the credits of each query",
    "QUERY_METERING_HISTORY": "the credits of each query on an adaptive warehouse",
    "TASK_HISTORY": "the task that ran a statement, as its writer",
    "COPY_HISTORY": "the tables that pipes load, as origins",
    "SNOWPIPE_STREAMING_CHANNEL_HISTORY": "the tables that a stream with errors has loaded, as origins",
    "SNOWPIPE_STREAMING_FILE_MIGRATION_HISTORY": "what classic Snowpipe Streaming loads, as origins",
    "TABLE_DML_HISTORY": "a gap for each table that changed with no harvested write",
    "AGGREGATE_ACCESS_HISTORY": "which hybrid tables are written by statements that the log lacks",
}


class SnowflakeSettings(FilterSettings):
    connection: dict[str, Any] = Field(default={}, repr=False)  # the arguments of the client's `connect`
    account_usage: str = ACCOUNT_USAGE
    access_history: bool = True

    @field_validator("account_usage")
    @classmethod
    def _is_schema(cls, name: str) -> str:
        if not _SCHEMA.fullmatch(name):
            raise ValueError("should be a database and a schema, such as GOVERNANCE.USAGE_COPIES")
        return name


class SnowflakeConnector:
    dialect: str | None = "snowflake"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = read_settings(SnowflakeSettings, settings)
        self._source_filter = SourceFilter.of(self._settings)
        if not self._settings.connection:
            raise HarvesterError(
                "A Snowflake source has no `connection`.",
                "Give its account, user and key or token, or a `connection_name` from connections.toml.",
            )

    def pull(self, request: Pull) -> Iterator[Batch]:
        with open_session(self._settings.connection, self._settings.account_usage) as session:
            reader = catalog.CatalogReader(session, self._source_filter)
            yield from reader.read(request.now)
            log = HistoryLog(session, self._settings.access_history)
            log.probe(request, request.cursor.get("access_empty_on"))
            cursor: dict[str, Any] = {}
            for batch in pull_logs([log], request, self._source_filter):
                if isinstance(batch, Cursor):
                    cursor = {**batch.value, "access_empty_on": log.access_empty_on}
                    if batch.more:  # the last one waits for the tallies
                        yield Cursor(dict(cursor), more=True)
                else:
                    yield batch
            yield from self._tallies(session, log, reader.hybrid_tables, request, cursor)
            yield from session.notices()
            yield Cursor(cursor)

    def _tallies(
        self,
        session: Session,
        log: HistoryLog,
        hybrid_tables: list[str],
        request: Pull,
        cursor: dict[str, Any],
    ) -> Iterator[Batch]:
        """Only for the time that the log covers: before it, every change would be a gap."""
        log_from = None
        with session.optional(log.name):
            asked_from = datetime.fromisoformat(
                cursor.get(log.name, {}).get("first") or request.now.isoformat()
            )
            log_from = log.first_row(Window(asked_from, request.now))
        for view in (*TALLY_VIEWS, *COST_VIEWS):
            if log_from and (view is not HYBRID or (hybrid_tables and log.with_access)):
                with session.optional(view.name):
                    since = max(asked_from, midnight(log_from))
                    yield from pull_tallies(session, view, request, since, cursor, self._source_filter)
        if hybrid_tables and not log.with_access:  # no grant can show which of them are written
            today = midnight(request.now)
            unseen = {
                "started_at": today - _DAY,
                "ended_at": today,
                "kind": "unseen",
                "writer": HYBRID.writer,
            }
            yield Tallies(pa.Table.from_pylist([unseen | {"table": name} for name in hybrid_tables], TALLIES))
        elif error := session.unread.get(HYBRID.name):
            for table in hybrid_tables:
                cause = f"{table} is a hybrid table, whose short statements are not in the log. {error.cause}"
                yield Notice(cause, error.remedy, reason="history_unreadable", table=table)

    def plan(self, request: Pull) -> Iterator[str]:
        """Needs no connection."""
        schema, with_access = self._settings.account_usage, self._settings.access_history
        yield from (as_sent(view.lower(), schema) for view in (*catalog.VIEWS, *catalog.EXTRA_VIEWS))
        yield "-- For each schema that has dynamic tables:"
        yield f"-- SHOW DYNAMIC TABLES IN SCHEMA <schema> LIMIT {catalog.SHOW_LIMIT};"
        rest = start_walk(HistoryLog.name, HistoryLog.timing, request).rest
        if not rest:
            return
        bounds = {"since": rest.since, "until": rest.until, "earliest": rest.since}
        if with_access:
            yield "-- Whether ACCESS_HISTORY has rows. The second is sent for the two days around that write."
            yield from (as_sent(name, schema, **bounds) for name in ("last_write", "any_access"))
        yield "-- These are sent for each day of the period that has statements."
        for name in (
            "first_end",
            "first_start",
            "task_history",
            "history" if with_access else "query_history",
        ):
            yield as_sent(name, schema, **bounds)
        yield "-- These are sent for each month of the log; the last only if there are hybrid tables."
        for view in (*TALLY_VIEWS, *COST_VIEWS):
            if period := start_tallies(view, request, rest.since).rest:
                yield as_sent(view.name.lower(), schema, since=period.since, until=period.until)

    def diagnose(self) -> Iterator[Finding]:
        logs = ("QUERY_HISTORY", *["ACCESS_HISTORY"] * self._settings.access_history)
        try:
            with open_session(self._settings.connection, self._settings.account_usage) as session:
                yield from (_finding(session, view) for view in (*logs, *catalog.VIEWS, *_EXTRAS))
        except SourceError as error:
            yield Finding("login", False, error.cause, error.remedy)


def _finding(session: Session, view: str) -> Finding:
    try:
        return Finding(view, True, _state(session, view, datetime.now(UTC)))
    except SourceError as error:
        if view in _EXTRAS:
            return Finding(
                view, True, f"optional, and would add {_EXTRAS[view]}. {error.cause}", error.remedy
            )
        return Finding(view, False, error.cause, error.remedy)


def _state(session: Session, view: str, now: datetime) -> str:
    if view in _EXTRAS:
        session.rows(view, f"{statement(view.lower())} LIMIT 1", since=now - _DAY, until=now)
        return "readable"
    has_rows = view in catalog.VIEWS and session.rows(view, f"{statement(view.lower())} LIMIT 1")
    year = Window(now - HistoryLog.timing.retention, now)
    since = year.since
    if view == "ACCESS_HISTORY":
        if is_access_empty(session, year, now):
            return f"readable. {STANDARD_EDITION}"
        since = (last_write(session, year, now) or now) - _DAY
    if column := _TIME_COLUMNS.get(view):
        [row] = session.rows(view, statement("newest").format(view=view.lower(), column=column), since=since)
        if newest := from_milliseconds(row["newest"]):
            return f"readable, newest row {newest:%Y-%m-%d %H:%M:%S} UTC"
    return "readable" if has_rows else "readable, no rows lately"
