"""The source of `type: databricks` with a `connection`: its pull, and what `harvester doctor` says of it."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from harvester.errors import SourceError
from harvester.records import Batch, Finding, Locations, Notice, Pull
from harvester.settings import read_settings
from harvester_connectors.databricks import catalog
from harvester_connectors.databricks.history import read_history
from harvester_connectors.databricks.lineage import read_lineage
from harvester_connectors.databricks.session import Connection, Session, Value, as_sent, table_of
from harvester_connectors.polling.source_filter import FilterSettings, SourceFilter
from harvester_connectors.polling.views import findings
from harvester_connectors.polling.windows import Page, Timing, Window, pull_logs, start_walk

_RETENTIONS = {"history": 365, "column_lineage": 395, "table_lineage": 395}  # days
_REDACTED = Notice(
    "Databricks redacts the text of statements for this principal.",
    "Add it to the account group databricks_pii_access, and harvest again with --since.",
)


class DatabricksSettings(FilterSettings):
    connection: Connection = Field(repr=False)


class DatabricksPull:
    dialect: str | None = "databricks"

    def __init__(self, settings: Mapping[str, Any]) -> None:
        checked = read_settings(DatabricksSettings, settings)
        self._connection = checked.connection
        self._source_filter = SourceFilter.of(checked)

    def pull(self, request: Pull) -> Iterator[Batch]:
        session = Session(self._connection)
        yield from catalog.CatalogReader(session, self._source_filter).read(request.now)
        logs = [SystemTableLog(session, name) for name in _RETENTIONS]
        yield from pull_logs(logs, request, self._source_filter)

    def plan(self, request: Pull) -> Iterator[str]:
        """Needs no connection."""
        yield "-- Each is sent again for its next page, with :after set to the last page_key."
        yield from (f"{as_sent(view)};" for view in catalog.VIEWS)
        for name in _RETENTIONS:
            if rest := start_walk(name, _timing(name), request).rest:
                yield f"-- For each day that has rows, from {rest.since} to {rest.until}:"
                yield from (f"{as_sent(query)};" for query in (f"{name}_times", name))

    def diagnose(self) -> Iterator[Finding]:
        try:
            session = Session(self._connection)
            session.rows("login")
        except SourceError as error:
            yield Finding("login", False, error.cause, error.remedy)
            return
        names = {table_of(name): name for name in (*_RETENTIONS, *catalog.VIEWS)}
        adds = {table_of(name): adds for name, adds in catalog.ADDS.items()}
        yield from findings(names, lambda table: _probe(session, names[table]), adds)


class SystemTableLog:
    """The history or a lineage table, as a log to pull. A statement's rows are joined in the lake."""

    def __init__(self, session: Session, name: str) -> None:
        self.name, self.timing = name, _timing(name)
        self._session = session
        self._is_redacted = False

    def first_row(self, window: Window) -> datetime | None:
        first: datetime | None = self._session.rows(f"{self.name}_times", **_bounds(window))[0]["first_time"]
        return first

    def read(self, window: Window) -> Iterator[Page]:
        for rows in self._session.pages(self.name, 0, **_bounds(window)):
            newest = pc.max(rows["logged_time"]).as_py()
            if self.name == "history":
                self._is_redacted |= _is_redacted(rows)
                yield Page(read_history(rows), newest)
            else:
                statements, locations = read_lineage(rows)
                yield Page(statements, newest, also=[Locations(locations)] if len(locations) else [])

    def notices(self) -> Iterator[Notice]:
        if self._is_redacted:
            yield _REDACTED


def _is_redacted(rows: pa.Table) -> bool:
    return bool(pc.any(pc.equal(rows["statement_text"], "<REDACTED>")).as_py())


def _probe(session: Session, name: str) -> datetime | bool:
    if name not in _RETENTIONS:
        return bool(list(session.pages(name, 1, catalog="system")))
    now = datetime.now(UTC)
    [times] = session.rows(f"{name}_times", **_bounds(Window(now - _timing(name).retention, now)))
    if newest := times["newest_time"]:
        pages = list(session.pages(name, 100, **_bounds(Window(newest - timedelta(hours=1), now))))
        if name == "history" and any(map(_is_redacted, pages)):
            raise SourceError(_REDACTED.message, _REDACTED.remedy)
    return newest or False


def _timing(name: str) -> Timing:
    """Rows usually come within an hour, and nothing is promised."""
    return Timing(
        timedelta(days=_RETENTIONS[name]), overlap=timedelta(hours=6), daily_overlap=timedelta(days=2)
    )


def _bounds(window: Window) -> dict[str, Value]:
    """The days prune the lineage tables' partitions, in whichever zone those are."""
    day = timedelta(days=1)
    days = {"first_day": (window.since - day).date(), "last_day": (window.until + day).date()}
    return {"since": window.since, "until": window.until, **days}
