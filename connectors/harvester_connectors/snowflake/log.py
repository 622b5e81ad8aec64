"""QUERY_HISTORY joined to ACCESS_HISTORY, as a log to pull."""

from collections.abc import Iterator
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import Notice
from harvester_connectors.polling.logs import DeniedError, Page
from harvester_connectors.polling.pages import gathered
from harvester_connectors.polling.windows import Timing, Window
from harvester_connectors.snowflake.history import read_history
from harvester_connectors.snowflake.session import Session, statement

NAME = "QUERY_HISTORY"
# ACCESS_HISTORY lags by up to three hours. Users report serverless tasks' rows arriving up to two days late.
TIMING = Timing(retention=timedelta(days=365), overlap=timedelta(hours=6), daily_overlap=timedelta(days=2))
STANDARD_EDITION = (
    "ACCESS_HISTORY is empty, as on Standard Edition, so lineage comes from QUERY_HISTORY alone."
)


class History:
    name = NAME
    timing = TIMING

    def __init__(self, session: Session) -> None:
        self._session = session
        self._without_access: Notice | None = None
        try:
            if not session.rows("ACCESS_HISTORY", statement("any_access")):
                self._without_access = Notice(STANDARD_EDITION)
        except DeniedError as error:
            self._without_access = Notice(error.cause, error.remedy, reason="history_unreadable", failed=True)

    def first_row(self, window: Window) -> datetime | None:
        return self._first("first_end", window)

    def read(self, window: Window) -> Iterator[Page]:
        bounds = {"since": window.since, "until": window.until}
        if self._without_access:
            pages = self._session.pages(NAME, statement("query_history"), **bounds)
        else:
            earliest = min(self._first("first_start", window) or window.since, window.since)
            pages = self._session.pages(NAME, statement("history"), earliest=earliest, **bounds)
        for statements in read_history(gathered(pages)):
            if len(statements):
                yield Page(statements, _newest(statements))

    def notices(self) -> Iterator[Notice]:
        if self._without_access:
            yield self._without_access

    def _first(self, name: str, window: Window) -> datetime | None:
        rows = self._session.rows(NAME, statement(name), since=window.since, until=window.until)
        return next((time for row in rows for time in row.values()), None)


def _newest(statements: pa.Table) -> datetime:
    newest: datetime = pc.max(statements["ended_at"]).as_py()
    return newest
