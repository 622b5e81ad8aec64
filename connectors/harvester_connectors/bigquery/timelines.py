"""Loads that run no job: streaming inserts and the Storage Write API."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import pyarrow as pa

from harvester.errors import SourceError
from harvester.records import TALLIES, Batch, Cursor, Pull, Tallies
from harvester_connectors.bigquery.catalog import doing_without
from harvester_connectors.bigquery.client import Client, Place
from harvester_connectors.bigquery.history import TIMING, log_name
from harvester_connectors.bigquery.tables import Table
from harvester_connectors.polling.source_filter import SourceFilter

WRITERS = {"STREAMING_TIMELINE": "streaming inserts", "WRITE_API_TIMELINE": "Storage Write API"}

_MINUTE, _DAY = timedelta(minutes=1), timedelta(days=1)


def pull(
    client: Client, places: Sequence[Place], source_filter: SourceFilter, request: Pull, after: Cursor
) -> Iterator[Batch]:
    """Once JOBS is read. The cursor gets a day for each view, which stays while that view cannot be read."""
    cursor, until = dict(after.value), min(request.until or request.now, request.now)
    for place in places:
        first = cursor.get(log_name(place), {}).get("first")
        for view in WRITERS if first else ():
            key = f"{view} of {place}"
            read_to = datetime.fromisoformat(cursor.get(key) or first)
            since = min(read_to, request.since or read_to)
            try:
                for page in client.pages(place, view, view.lower(), since=since, until=until):
                    yield _loads(page, WRITERS[view], source_filter)
            except SourceError as error:
                yield doing_without(place, view, error)
                # Any table may have been streamed into, so a count that moves proves nothing.
                excuse = {"kind": "excused", "started_at": since, "ended_at": _midnight(until) + _DAY}
                yield Tallies(pa.Table.from_pylist([excuse], TALLIES))
            else:
                cursor[key] = max(read_to, _midnight(until - TIMING.overlap)).isoformat()
    yield Cursor(cursor)


def _loads(page: pa.Table, writer: str, source_filter: SourceFilter) -> Tallies:
    rows = []
    for row in page.to_pylist():
        table = Table.read({f"{part}Id": row[f"{part}_id"] for part in ("project", "dataset", "table")})
        if table and not table.is_hidden and source_filter.allows(table.project, table.dataset):
            period = {"started_at": row["first_minute"], "ended_at": row["last_minute"] + _MINUTE}
            rows.append({"table": table.name, "kind": "loaded", "writer": writer} | period)
    return Tallies(pa.Table.from_pylist(rows, TALLIES))


def _midnight(time: datetime) -> datetime:
    return time.replace(hour=0, minute=0, second=0, microsecond=0)
