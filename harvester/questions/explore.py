"""All that the page of `explore` shows: the graph, with what the other questions say of each place."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import msgspec

from harvester.lake.reader import Reader
from harvester.questions.audit import audit
from harvester.questions.graph import GraphEdge, Outline, TooLargeError, kind_by_name, outlines_of
from harvester.questions.names import known_columns, tagged_places
from harvester.questions.places import (
    RECENT,
    Descriptions,
    has_labels,
    has_tags,
    is_personal,
    log_end,
    log_periods,
    owners_of,
)
from harvester.questions.records import Place, Record, TableKey, query_rows
from harvester.questions.report.jobs import Jobs
from harvester.questions.rhythm import HISTORY, WriteLog
from harvester.questions.routines import IdleRoutines, routines_using
from harvester.questions.timeline import Happening, timeline
from harvester.questions.upstream import origins_of
from harvester.questions.walk import valued_by

_LOOKBACK = timedelta(days=90)
_MOST_CHANGES = 20_000

_rows = partial(query_rows, __file__, "explore.sql")


class TableRun(Record, frozen=True, omit_defaults=True):
    state: str  # fine, late, failed; or quiet, if it is too long ago to say which
    at: datetime
    due_at: datetime | None = None
    error: str | None = None


class PersonalMark(Record, frozen=True, omit_defaults=True):
    form: str  # tagged, or a copy's transform as `audit` gives it
    possibly: bool = False
    source: str | None = None


class RecentUsage(Record, frozen=True, array_like=True):
    """As in `table_usage` and `column_usage`."""

    reads: int
    readers: int


class TableUsage(RecentUsage, frozen=True):
    writes: int
    cost: float | None
    credits: float | None
    row_count: int | None


class About(msgspec.Struct, omit_defaults=True):
    """A table, a column or a field."""

    kind: str | None = None
    data_type: str | None = None
    title: str | None = None
    url: str | None = None
    description: str | None = None
    owner: str | None = None  # a column's only if it is not its table's
    tags: list[str] = []
    state: str | None = None  # as an origin of `upstream`, unless that is unknown
    personal: PersonalMark | None = None
    run: TableRun | None = None
    usage: RecentUsage | None = None


class PlacedGap(Record, frozen=True):
    system: str | None
    table_name: str | None
    column_name: str | None
    reason: str
    detail: str | None
    affects: str
    remedy: str | None
    sources: list[str] | None  # the tables that its statement may have read: None for any
    read_at: datetime | None  # the last such read


class RoutineNode(Record, frozen=True):
    system: str
    name: str
    kind: str
    is_readable: bool
    last_run: datetime | None
    idle: bool
    reads: list[Place]
    writes: list[Place]


class Exploration(Record, frozen=True):
    places: dict[Place, About]  # a table's columns are in their order
    edges: list[GraphEdge]
    gaps: list[PlacedGap]
    routines: list[RoutineNode]
    changes: list[Happening]
    changes_from: datetime
    log_end: datetime
    reads_from: dict[str, datetime]  # by system
    currency: str | None
    only_around: Place | None  # where the whole graph is too large


def explore(reader: Reader, focus: Place | None) -> Exploration:
    try:
        (tables, edges), around = outlines_of(reader, None), None
    except TooLargeError:
        if focus is None:
            raise
        (tables, edges), around = outlines_of(reader, focus), focus
    end = log_end(reader)
    changes = timeline(reader, end - _LOOKBACK)
    changes_from = changes[_MOST_CHANGES].at if len(changes) > _MOST_CHANGES else end - _LOOKBACK
    changes = [change for change in changes if change.at > changes_from]
    gaps, routines = [PlacedGap(*row) for row in _rows(reader, "gaps")], _routines(reader)

    places = _places(tables, edges)
    named = [
        *([focus] if focus else []),
        *(change.place for change in changes if change.change != "routine_redefined"),
        *(place for routine in routines for place in (*routine.reads, *routine.writes)),
        *(Place(*row) for row in _rows(reader, "named")),
    ]
    for place in named:
        if around is None or Place(*place.table) in places:
            _add(places, place)
    columns = known_columns(reader)
    for column in columns:
        if column not in places and Place(*column.table) in places:
            places[column] = About()
    _mark_personal(reader, places, columns, only_known=around is not None)
    _mark_states(reader, places, edges)
    _describe(reader, places)
    for table, run in _last_runs(reader):
        if table in places and (places[table].kind != "view" or run.state == "failed"):
            places[table].run = run
    reads_from = {log.system: log.log_to - RECENT for log in log_periods(reader) if log.log_to}
    ((currency,),) = _rows(reader, "currency")
    return Exploration(
        places, edges, gaps, routines, changes, changes_from, end, reads_from, currency, around
    )


def _places(tables: dict[TableKey, Outline], edges: list[GraphEdge]) -> dict[Place, About]:
    places = {}
    for (system, table), (kind, columns) in tables.items():
        places[Place(system, table)] = About(kind)
        for column, data_type in columns.items():
            places[Place(system, table, column)] = About(data_type=data_type)
    for edge in edges:
        if edge.source_field or edge.target_field:
            _add(places, edge.source)
            _add(places, edge.target)
    return places


def _add(places: dict[Place, About], place: Place) -> About:
    if place not in places:
        places.setdefault(Place(*place.table), About(kind_by_name(place.table_name)))
        places.setdefault(place.column, About())
    return places.setdefault(place, About())


def _mark_personal(
    reader: Reader, places: dict[Place, About], columns: list[Place], only_known: bool
) -> None:
    """As `audit --tag pii` finds it."""
    tagged = tagged_places(reader, columns) if has_tags(reader) else {}
    starts = [place for place, names in tagged.items() if any(map(is_personal, names))]
    marks = {}
    for copy in audit(reader, starts, personal=True).copies if starts else ():
        if copy.held_until is None:
            source = ".".join(filter(None, (copy.source_table, copy.source_column, copy.source_field)))
            place = Place(copy.system, copy.table_name, copy.column_name, copy.field)
            marks[place] = PersonalMark(copy.transform, copy.any_column, source or None)
    for place, mark in (marks | dict.fromkeys(starts, PersonalMark("tagged"))).items():
        if Place(*place.table) in places or not (only_known or mark.form == "tagged"):
            _add(places, place).personal = mark
    for place, names in tagged.items():
        if place.column in places:
            _add(places, place).tags = names


def _mark_states(reader: Reader, places: dict[Place, About], edges: list[GraphEdge]) -> None:
    fed = valued_by(edges)
    for end in origins_of(reader, [place for place in places if place not in fed]):
        if end.state != "unknown":
            places[Place(end.system, end.table_name, end.column_name, end.field)].state = end.state


def _describe(reader: Reader, places: dict[Place, About]) -> None:
    by_label = has_labels(reader, "owner")  # nothing else gives a column an owner of its own
    owners = owners_of(reader, [place for place in places if by_label or place.column_name is None])
    for place, owner in owners.items():
        if place.column_name is None or owner != owners.get(Place(*place.table)):
            places[place].owner = owner
    descriptions = Descriptions(reader)
    for place, about in places.items():
        about.description = descriptions.of(place)
    for system, table, column, kind, title, owner, url in _rows(reader, "nodes"):
        if (node := places.get(Place(system, table, column))) is not None:
            node.kind, node.title = kind, title
            if column is None:
                node.owner, node.url = owner, url
    for system, table, column, *usage in (*_rows(reader, "table_usage"), *_rows(reader, "column_usage")):
        if (used := places.get(Place(system, table, column))) is not None:
            used.usage = TableUsage(*usage) if column is None else RecentUsage(*usage)


def _last_runs(reader: Reader) -> Iterator[tuple[Place, TableRun]]:
    """A later one overrules an earlier one. Late and failed are as in the report."""
    jobs, written, failed = Jobs(reader), defaultdict(set), []
    ends = {log.system: log.log_to for log in log_periods(reader) if log.log_to}
    for system, table, at, has_failed, error in _rows(reader, "last_runs"):
        if (system, table) not in jobs.development:
            written[system].add(table)
        if has_failed:
            failed.append((Place(system, table), TableRun("failed", at, error=error)))
        else:
            yield (
                Place(system, table),
                TableRun("quiet" if ends.get(system, at) - at > HISTORY else "fine", at),
            )
    for system, end in ends.items():
        if written[system]:
            for due in WriteLog(reader, end - HISTORY, end, written[system]).due_times(end):
                if due.system == system and due.is_late(end):
                    yield Place(due.system, due.table_name), TableRun("late", due.written_at, due.due_at)
    yield from failed
    for failure in (job.failure for job in jobs.failed if job.failure.kind == "write"):
        for table in (failure.table_name, *failure.also_stopped):
            error = (
                failure.error if table == failure.table_name else f"its job stopped at {failure.table_name}"
            )
            yield Place(failure.system, table), TableRun("failed", failure.last_failed, error=error)


def _routines(reader: Reader) -> list[RoutineNode]:
    rows, idle = _rows(reader, "routines"), IdleRoutines(reader)
    reads = defaultdict(list)
    for use in routines_using(reader, {Place(row[0], table) for row in rows for table in row[-2]}):
        reads[use.system, use.routine_name].append(Place(use.system, use.table_name, use.column_name))
    return [
        RoutineNode(
            system,
            name,
            kind,
            is_readable,
            last_run,
            idle.has(system, name),
            list(dict.fromkeys(reads[system, name])),
            [Place(system, table) for table in writes],
        )
        for system, name, kind, is_readable, last_run, _, writes in rows
    ]
