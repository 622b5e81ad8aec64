"""The views that say what happened to a table apart from the log. Pulls and exports both come here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.names import is_url, split_typed, starred_location
from harvester.namespaces import plain_url
from harvester.records import Batch, Costs, Cursor, Locations, Pull, Tallies, table_name
from harvester.sql_files import load_sql
from harvester_connectors.files.rows import query
from harvester_connectors.polling.rows import gathered, with_columns
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.windows import Timing, TooMuchError, Walk, midnight
from harvester_connectors.snowflake.history import CREDITS
from harvester_connectors.snowflake.session import Session, statement

HOUR = timedelta(hours=1)
PIPE = ("pipe_catalog_name", "pipe_schema_name", "pipe_name")
COUNTS = ("rows_added", "rows_removed", "rows_updated", "row_count")
STAGE = ("stage_catalog", "stage_schema", "stage_name")

# COPY_HISTORY may show a quiet table's load only after two days.
TIMING = Timing(timedelta(days=365), timedelta(days=1), timedelta(days=3), widest=timedelta(days=32))
_ROWS_IN_A_COMMIT = 500_000


@dataclass(frozen=True, slots=True)
class TallyView:
    name: str
    kind: str  # as in TALLIES
    table: tuple[str, ...]  # the columns that hold the table's name
    time: str
    mark: str  # a column by which an export of it is known
    writer: str | None = None
    settles: timedelta = timedelta(0)  # after this long, it and the log both have all of an hour


_IN_SCHEMA = ("database_name", "schema_name", "table_name")
_STREAMING = "Snowpipe Streaming"
HYBRID = TallyView(
    "AGGREGATE_ACCESS_HISTORY",
    "unseen",
    ("object_name",),
    "interval_start_time",
    "object_name",
    "short statements on a hybrid table",
    3 * HOUR,
)
TALLY_VIEWS = (
    TallyView(
        "COPY_HISTORY",
        "loaded",
        ("table_catalog_name", "table_schema_name", "table_name"),
        "last_load_time",
        "pipe_name",
    ),
    TallyView(
        "SNOWPIPE_STREAMING_CHANNEL_HISTORY",
        "loaded",
        ("table_database_name", "table_schema_name", "table_name"),
        "created_on",
        "channel_name",
        _STREAMING,
    ),
    TallyView(
        "SNOWPIPE_STREAMING_FILE_MIGRATION_HISTORY",
        "loaded",
        _IN_SCHEMA,
        "start_time",
        "num_rows_migrated",
        _STREAMING,
    ),
    TallyView("TABLE_DML_HISTORY", "changed", _IN_SCHEMA, "start_time", "rows_added", settles=7 * HOUR),
    HYBRID,
)
# These are of queries, and are pulled in the same way. Their rows come up to eight hours after a query's end.
COST_VIEWS = (
    TallyView("QUERY_ATTRIBUTION_HISTORY", "cost", (), "end_time", CREDITS[0]),
    TallyView("QUERY_METERING_HISTORY", "cost", (), "query_metering_hour", "credits_used_compute"),
)
COST_TIMES = ("start_time", "query_metering_hour")


def pull_tallies(
    session: Session,
    view: TallyView,
    request: Pull,
    log_from: datetime,
    cursor: dict[str, Any],
    source_filter: SourceFilter,
) -> Iterator[Batch]:
    """Call it once the log has been read. The view has a place of its own in `cursor`, which is moved."""
    walk, uncommitted = start_tallies(view, request, log_from), 0
    while window := walk.window:
        try:
            sql = statement(view.name.lower())
            for rows in gathered(session.pages(view.name, sql, since=window.since, until=window.until)):
                if uncommitted > _ROWS_IN_A_COMMIT:
                    yield Cursor(dict(cursor), more=True)
                    uncommitted = 0
                uncommitted += len(rows)
                yield costs(rows) if view in COST_VIEWS else tallies(view, rows, source_filter)
        except TooMuchError:
            if window.until - window.since < 48 * HOUR or not walk.narrow():
                raise
        else:
            walk.advance(midnight(window.until))
            cursor[view.name] = walk.cursor


def start_tallies(view: TallyView, request: Pull, log_from: datetime) -> Walk:
    until = request.now - view.settles
    if request.until:  # the log may lack the rest of its last hour
        until = min(until, request.until.replace(minute=0, second=0, microsecond=0))
    asked = replace(request, since=request.since and max(request.since, log_from), until=until)
    return Walk(TIMING, asked, request.cursor.get(view.name) or {"first": log_from.isoformat()})


def tallies(view: TallyView, rows: pa.Table, source_filter: SourceFilter) -> Tallies:
    """A row for each table and hour. `rows` has the view's own columns."""
    start = pc.floor_temporal(rows[view.time], unit="hour")
    found = {
        "table": full_names(rows, view.table, source_filter),
        "started_at": start,
        "ended_at": pc.add(start, pa.scalar(HOUR)),
        "kind": pa.repeat(view.kind, len(rows)),
        "writer": pa.repeat(view.writer, len(rows)) if view.writer else None,
    }
    if counts := [_numbers(rows[name]) for name in COUNTS if name in rows.column_names]:
        found["rows"] = reduce(pc.add, counts)
    if PIPE[-1] in rows.column_names:
        found["writer"] = pc.coalesce(full_names(rows, PIPE, SourceFilter()), rows[PIPE[-1]])
        found["source"] = _mapped(rows["stage_location"], _folder)
    table = pa.table({name: values for name, values in found.items() if values is not None})
    needed = ["table", "started_at", *["writer"] * (view.kind == "loaded")]
    return Tallies(table.filter(reduce(pc.and_, (table[name].is_valid() for name in needed))), "snowflake")


def costs(rows: pa.Table) -> Costs:
    """`rows` has the columns of one of `COST_VIEWS`."""
    rows = with_columns(rows, ["query_id", *CREDITS, COST_VIEWS[1].mark], COST_TIMES)
    return Costs(query(load_sql(__file__, "sql/costs.sql"), rows), "snowflake")


def stage_locations(rows: pa.Table, source_filter: SourceFilter) -> Locations:
    """`rows` has `STAGE`, `stage_url`, and the time `created`."""
    stages = pc.binary_join_element_wise("@", full_names(rows, STAGE, source_filter), "")
    urls = pc.utf8_trim(rows["stage_url"], '[]" ')  # SHOW and DESCRIBE give a list of one
    found = pa.table({"table": stages, "location": urls, "at": rows["created"]})
    return Locations(found.filter(pc.and_(stages.is_valid(), pc.match_substring(urls, "://"))), "snowflake")


def full_names(rows: pa.Table, columns: Sequence[str], source_filter: SourceFilter) -> pa.ChunkedArray:
    """Null where a part is null, as it may be of what was dropped, or where the filter leaves it out."""

    def name(joined: str) -> str | None:
        parts = joined.split("\0") if len(columns) > 1 else split_typed(joined)
        return table_name(*parts) if len(parts) == 3 and source_filter.allows(*parts[:2]) else None

    return _mapped(pc.binary_join_element_wise(*(rows[column] for column in columns), "\0"), name)


def _mapped(texts: pa.ChunkedArray, change: Callable[[str], str | None]) -> pa.ChunkedArray:
    """Python sees each distinct text once."""
    distinct = pc.unique(texts).drop_null()
    return pa.array(map(change, distinct.to_pylist()), pa.string()).take(pc.index_in(texts, distinct))


def _numbers(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    digits = pc.extract_regex(texts, r"^(?P<whole>\d{1,17})")
    return pc.struct_field(digits, "whole").cast(pa.int64()).fill_null(0)


def _folder(location: str) -> str | None:
    """For an internal stage it is a path in Snowflake's own storage, which names nothing."""
    return starred_location(plain_url(location, keep_scheme=True)) if is_url(location) else None
