"""A page of the data dictionary: of a table or a column, of a routine, or of one query."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from functools import partial

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import plain
from harvester.questions.environments import development_copies
from harvester.questions.gaps import Gap, gaps_downstream, gaps_in_recent_reads, gaps_upstream
from harvester.questions.names import ambiguous, closest, current_columns, find, find_system
from harvester.questions.places import (
    RECENT,
    Descriptions,
    PlacePeriod,
    ask_about,
    log_end,
    log_periods,
    owners_of,
    tags,
)
from harvester.questions.records import END, Place, Record, TableKey, query_rows
from harvester.questions.rhythm import LoggedWrite, WriteLog
from harvester.questions.routines import routines_using
from harvester.questions.usage import ReadCount, TopReader, Usage, UsualJoin
from harvester.questions.walk import Hop, Walk, walk_downstream, walk_upstream

_rows = partial(query_rows, __file__, "describe.sql")


class DescribedColumn(Record, frozen=True):
    column_name: str
    data_type: str | None
    state: str | None  # as in `coverage`, or in `bi_nodes`
    reason: str | None
    description: str | None  # in a BI tool, its title
    owner: str | None
    tags: tuple[str, ...]
    reads: int


class Rhythm(Record, frozen=True):
    every_seconds: int
    regular: bool
    last_write: datetime
    next_due: datetime
    late: bool  # by the end of the log


class TableWriter(Record, frozen=True):
    writer: str | None  # a dbt node, a file or a scheduled query
    user_name: str | None
    runs: int  # in the log's last 30 days, with the failures
    failures: int
    last_run: datetime | None
    query_id: str | None
    rhythm: Rhythm | None = None


class Neighbour(Record, frozen=True):
    system: str
    table_name: str
    columns: tuple[str, ...]
    indirect: bool  # it only filters, joins or sorts
    any_column: bool  # columns are not known on the way, so it is only possible


class TablePage(Record, frozen=True):
    """For a column it holds only what is about that column."""

    system: str
    table_name: str
    column_name: str | None
    field: str | None
    kind: str  # of the table
    title: str | None  # this and `url` are a BI tool's
    url: str | None
    row_count: int | None
    size_bytes: int | None
    removed_at: datetime | None  # if it has been dropped or renamed
    copy_of: str | None
    description: str | None
    owner: str | None
    tags: tuple[str, ...]
    columns: tuple[DescribedColumn, ...]
    writers: tuple[TableWriter, ...]
    rhythm: Rhythm | None
    reads: int  # in the log's last 30 days
    readers: tuple[TopReader, ...]
    joins: tuple[UsualJoin, ...]
    upstream: tuple[Neighbour, ...]
    downstream: tuple[Neighbour, ...]
    routines: tuple[str, ...]  # that read it
    gaps: tuple[Gap, ...]


class QueryPage(Record, frozen=True):
    system: str
    query_id: str
    started_at: datetime | None
    ended_at: datetime | None
    user_name: str | None
    status: str | None  # None for a definition, which is no run
    error: str | None
    writer: str | None
    application: str | None
    dashboard: str | None
    rows_written: int | None
    bytes_scanned: int | None
    bytes_billed: int | None
    credits: float | None
    text: str | None  # masked
    writes: tuple[str, ...]
    reads: tuple[str, ...]
    gaps: tuple[Gap, ...]


class RoutineVersion(Record, frozen=True):
    """A row of `routines`."""

    kind: str
    signature: str | None
    table_name: str | None
    reads: list[str]
    writes: list[str] | None
    is_readable: bool
    defined_at: datetime | None
    last_run: datetime | None
    query_id: str | None
    text: str | None


class RoutinePage(Record, frozen=True):
    system: str
    routine_name: str
    overloads: tuple[RoutineVersion, ...]
    gaps: tuple[Gap, ...]


Description = TablePage | QueryPage | RoutinePage


def describe(reader: Reader, name: str, system: str | None) -> Description:
    """`name()` is always a routine."""
    name, system = name.strip(), system and find_system(reader, system)
    # Looking for an id takes a pass over the whole log, so it comes first only for what looks like one.
    is_like_id = "." not in name and any(map(str.isdigit, name))
    if is_like_id and (query := _query_page(reader, name, system)):
        return query
    try:
        return _table_page(reader, find(reader, name, system))
    except HarvesterError as error:
        if not is_like_id and (query := _query_page(reader, name, system)):
            return query
        routines = [Place(*row) for row in _rows(reader, "routine_names", system=system)]
        bare = name.removesuffix("()")
        if named := [one for one in routines if _is_called(one, plain(bare))]:
            return _routine_page(reader, _only(name, named))
        if near := closest(bare, routines):
            listed = "\n  ".join(["The nearest routines are:", *(one.name for one in near)])
            raise HarvesterError(error.cause, f"{error.remedy}\n{listed}") from None
        raise


def _is_called(routine: Place, name: str) -> bool:
    whole = plain(routine.name)
    return f".{whole}".endswith(f".{name}") or name == f"{routine.system.lower()}:{whole}"


def _only(name: str, places: list[Place]) -> Place:
    if len({place.name for place in places}) == 1 and len(places) > 1:
        systems = ", ".join(place.system for place in places)
        raise HarvesterError(f"{name} is in several systems.", f"Choose one with --system: {systems}.")
    if len(places) > 1:
        raise ambiguous(name, places)
    return places[0]


def _query_page(reader: Reader, query_id: str, system: str | None) -> QueryPage | None:
    if not (rows := _rows(reader, "with_id", id=query_id, system=system)):
        return None
    query = _only(query_id, [Place(found, query_id) for (found,) in rows])
    which = {"system": query.system, "id": query.table_name}
    *facts, writes = _rows(reader, "query", **which)[0]
    readings = _rows(reader, "readings", **which)
    reads = sorted({Place("", table, column).name for table, column, reason, _ in readings if not reason})
    gaps = [Gap(*row) for row in _rows(reader, "query_gaps", **which)]
    in_writes = {gap.reason for gap in gaps}
    gaps += (
        Gap(query.system, table, column, reason, detail, query.table_name, "reads")
        for table, column, reason, detail in readings
        if reason and reason not in in_writes
    )
    return QueryPage(*facts, tuple(writes or ()), tuple(reads), tuple(gap.with_remedy() for gap in gaps))  # type: ignore[call-arg]


def _routine_page(reader: Reader, routine: Place) -> RoutinePage:
    which = {"system": routine.system, "name": routine.table_name}
    overloads = tuple(RoutineVersion(*row) for row in _rows(reader, "routine", **which))
    gaps = tuple(Gap(*row).with_remedy() for row in _rows(reader, "routine_gaps", **which))
    return RoutinePage(*routine.table, overloads, gaps)


def _table_page(reader: Reader, place: Place) -> TablePage:
    columns = [place.column] if place.column_name else current_columns(reader, [place])
    which = {"system": place.system, "table_name": place.table_name}
    _rows(reader, "listing", **which)
    _rows(reader, "narrow")
    [(kind, title, url, node_owner, row_count, size_bytes, removed_at, shares_writer)] = _rows(
        reader, "table", column=place.column_name, **which
    )
    copies = development_copies(reader) if shares_writer else {}  # they take a pass over the whole log
    owners, tagged = owners_of(reader, {place, *columns}), tags(reader, {place, *columns})
    descriptions, usage = Descriptions(reader, place), Usage(reader, [place, *columns])
    counts, readers = usage.counts(), usage.readers(place)
    ask_about(reader, map(PlacePeriod, columns))
    described = tuple(
        DescribedColumn(
            name,
            data_type,
            state,
            reason,
            descriptions.of(column) or column_title,
            owners.get(column, node_owner),
            tuple(tagged.get(column, ())),
            counts.get(column, ReadCount()).reads,
        )
        for name, data_type, state, reason, column_title in _rows(reader, "columns", **which)
        for column in [Place(*place.table, name)]
    )
    sources = walk_upstream(reader, [place], indirect=True, depth=1)
    writers, rhythm = _writing(reader, place, sources)
    gaps = (
        *gaps_upstream(reader, [place]),
        *gaps_downstream(reader, [place]),
        *gaps_in_recent_reads(reader, [place]),
    )
    return TablePage(
        *place,
        kind,
        title,
        url,
        row_count,
        size_bytes,
        removed_at,
        copy_of=copies.get(place.table),
        description=descriptions.of(place),
        owner=owners.get(place, node_owner),
        tags=tuple(tagged.get(place, ())),
        columns=described,
        writers=writers,
        rhythm=rhythm,
        reads=sum(one.queries for one in readers),
        readers=readers,
        joins=usage.joins(place),
        upstream=tuple(_neighbours(sources)),
        downstream=tuple(_neighbours(walk_downstream(reader, [place], depth=1))),
        routines=tuple(dict.fromkeys(use.routine_name for use in routines_using(reader, [place]))),
        gaps=tuple(dict.fromkeys(gaps)),
    )


def _writing(reader: Reader, place: Place, sources: Walk) -> tuple[tuple[TableWriter, ...], Rhythm | None]:
    """The logged writers of the table, and then those of its edges that have not run lately."""
    end = next((log.log_to for log in log_periods(reader) if log.system == place.system), None)
    end = end or log_end(reader)
    log = WriteLog(reader, end - RECENT, end, [place.table_name])
    runs: dict[tuple[str | None, str | None], list[LoggedWrite]] = defaultdict(list)
    for run in log.attempts():
        if run.system == place.system:
            runs[run.writer, run.user_name].append(run)
    rhythm = _rhythms(log, place.system, end).get(place.table_name)
    own_rhythms = {}
    if len(runs) > 1:
        _rows(reader, "by_writer")
        own_rhythms = _rhythms(log, place.system, end)
    writers = [
        TableWriter(
            writer,
            user,
            len(own),
            sum(not run.succeeded for run in own),
            own[-1].ended_at,
            own[-1].query_id,
            own_rhythms.get(f"{writer or ''}|{user or ''}") if len(runs) > 1 else rhythm,
        )
        for (writer, user), own in sorted(runs.items(), key=lambda item: -len(item[1]))
    ]
    seen = {key for own in runs.values() for run in own for key in (run.writer, run.query_id) if key}
    for edge in sorted(sources.edges, key=lambda edge: edge.last_seen or END, reverse=True):
        if seen.isdisjoint(keys := {edge.writer, edge.query_id}) and any(keys):
            seen.update(filter(None, keys))
            ran = None if edge.evidence == "declared" else edge.last_seen
            writers.append(TableWriter(edge.writer, None, 0, 0, ran, edge.query_id))
    return tuple(writers), rhythm


def _rhythms(log: WriteLog, system: str, end: datetime) -> dict[str, Rhythm]:
    return {
        due.table_name: Rhythm(
            int(due.cadence.total_seconds()), due.regular, due.written_at, due.due_at, due.is_late(end)
        )
        for due in log.due_times(end)
        if due.system == system
    }


def _neighbours(walk: Walk) -> Iterator[Neighbour]:
    hops: dict[TableKey, list[Hop]] = defaultdict(list)
    for hop in walk.hops:
        hops[hop.place.table].append(hop)
    for table, reached in sorted(hops.items()):
        columns = tuple(sorted({hop.column_name for hop in reached if hop.column_name}))
        marks = all(hop.indirect for hop in reached), all(hop.any_column for hop in reached)
        yield Neighbour(*table, columns, *marks)
