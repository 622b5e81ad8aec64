"""All that the page of `explore` shows: the graph, with what the other questions say of each place."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial

import msgspec

from harvester.lake.reader import Reader
from harvester.names import is_location, kind_of, plain
from harvester.questions.audit import audit
from harvester.questions.graph import Graph, GraphEdge, TooLargeError, graph_of
from harvester.questions.names import known_columns, tagged_places
from harvester.questions.places import RECENT, is_personal, log_end, log_periods, owners_of
from harvester.questions.records import Place, Record, query_rows
from harvester.questions.report.jobs import Jobs
from harvester.questions.rhythm import HISTORY, WriteLog
from harvester.questions.routines import IdleRoutines, routines_using
from harvester.questions.timeline import Happening, timeline
from harvester.questions.upstream import origins_of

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
    usage: dict[str, object] = {}  # as in `table_usage` and `column_usage`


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
        graph, around = graph_of(reader, fields=True), None
    except TooLargeError:
        if focus is None:
            raise
        graph, around = graph_of(reader, focus, fields=True), focus
    end = log_end(reader)
    changes = timeline(reader, end - _LOOKBACK)
    changes_from = changes[_MOST_CHANGES].at if len(changes) > _MOST_CHANGES else end - _LOOKBACK
    changes = [change for change in changes if change.at > changes_from]
    gaps, routines = [PlacedGap(*row) for row in _rows(reader, "gaps")], _routines(reader)

    places = _places(graph)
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
    _mark_states(reader, places, graph.edges)
    _describe(reader, places)
    for table, run in _last_runs(reader):
        if table in places and (places[table].kind != "view" or run.state == "failed"):
            places[table].run = run
    reads_from = {log.system: log.log_to - RECENT for log in log_periods(reader) if log.log_to}
    ((currency,),) = _rows(reader, "currency")
    return Exploration(
        places, graph.edges, gaps, routines, changes, changes_from, end, reads_from, currency, around
    )


def _places(graph: Graph) -> dict[Place, About]:
    places = {}
    for table in graph.tables:
        places[Place(table.system, table.name)] = About(table.kind)
        for column in table.columns:
            places[Place(table.system, table.name, column.name)] = About(
                data_type=column.data_type, tags=column.tags
            )
    for edge in graph.edges:
        if edge.source_field or edge.target_field:
            _add(places, edge.source)
            _add(places, edge.target)
    return places


def _add(places: dict[Place, About], place: Place) -> About:
    if place not in places:
        kind = kind_of(place.table_name) if is_location(place.table_name) else "table"
        places.setdefault(Place(*place.table), About(kind))
        places.setdefault(place.column, About())
    return places.setdefault(place, About())


def _mark_personal(
    reader: Reader, places: dict[Place, About], columns: list[Place], only_known: bool
) -> None:
    """As `audit --tag pii` finds it."""
    tagged = tagged_places(reader, columns)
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
    fed = {edge.target for edge in edges if edge.kind == "direct"}
    for end in origins_of(reader, [place for place in places if place not in fed]):
        if end.state != "unknown":
            places[Place(end.system, end.table_name, end.column_name, end.field)].state = end.state


def _describe(reader: Reader, places: dict[Place, About]) -> None:
    owners = owners_of(reader, places)
    descriptions = {(system, name): text for system, name, text in _rows(reader, "descriptions")}
    for place, about in places.items():
        owner = owners.get(place)
        if place.column_name is None or owner != owners.get(Place(*place.table)):
            about.owner = owner
        about.description = descriptions.get((place.system, f".{plain(place.name)}"))
    for system, table, column, kind, title, owner, url in _rows(reader, "nodes"):
        if (node := places.get(Place(system, table, column))) is not None:
            node.kind, node.title = kind, title
            if column is None:
                node.owner, node.url = owner, url
    for system, table, column, usage in (*_rows(reader, "table_usage"), *_rows(reader, "column_usage")):
        if (used := places.get(Place(system, table, column))) is not None:
            used.usage = {key: value for key, value in usage.items() if value}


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
            yield Place(failure.system, table), TableRun("failed", failure.last_failed, error=failure.error)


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
