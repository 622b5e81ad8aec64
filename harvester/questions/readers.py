"""Who read some columns."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from harvester.lake.reader import Reader
from harvester.questions.edges import BEGINNING, Place
from harvester.questions.record import Record
from harvester.questions.spans import Span, ask_about
from harvester.questions.systems import log_periods
from harvester.sql_files import load_sql

RECENT = timedelta(days=30)


class Reads(Record, frozen=True):
    """One user's queries of one column."""

    system: str
    user_name: str | None
    table_name: str
    column_name: str | None  # None where the table's columns are not known
    queries: int
    first_read: datetime
    last_read: datetime
    query_id: str  # the last


def reads_of(reader: Reader, spans: Iterable[Span], *, by_writes: bool = True) -> list[Reads]:
    """`by_writes` counts the statements that read a column to write another table."""
    spans = list(spans)
    if not spans:
        return []
    ask_about(reader, spans)
    values = {"since": min(span.since for span in spans), "by_writes": by_writes}
    return [Reads(*row) for row in reader.db.execute(load_sql(__file__, "readers.sql"), values).fetchall()]


def recent_spans(reader: Reader, places: Iterable[Place]) -> list[Span]:
    """The last 30 days of each one's log. Going by the log, an outage does not make a column look unused."""
    starts = {period.system: period.log_to - RECENT for period in log_periods(reader) if period.log_to}
    return [Span(place, starts.get(place.system, BEGINNING)) for place in places]
