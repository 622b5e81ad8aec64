"""Where a column's values have been copied to, and who read any of them.

A copy can outlive the way that it came by, so this walks edges' lifetimes, not the current edges. Where the
log cannot say whether a place held the values, it is taken to have.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.lineage.fields import depth
from harvester.names import is_location
from harvester.questions.dashboards import Dashboard, Marks, dashboards_among
from harvester.questions.edges import EdgeLifetime, Levels, lifetimes_out_of
from harvester.questions.environments import development_copies
from harvester.questions.gaps import Gap, gaps_downstream, gaps_in_reads
from harvester.questions.names import known_columns, tagged_places
from harvester.questions.places import (
    LogPeriod,
    PlacePeriod,
    Reads,
    ask_about,
    is_personal,
    log_periods,
    owners_of,
    reads_of,
)
from harvester.questions.records import BEGINNING, END, Place, Record, TableKey, query_rows
from harvester.questions.rhythm import WriteLog
from harvester.questions.routines import IdleRoutines, RoutineUse, routines_using
from harvester.questions.statements import statistics, write_shapes
from harvester.questions.walk import ANY_COLUMN, FieldLimit, Frontier, step_down
from harvester.scripts.verbs import ADDING_VERBS

# From the form that gives away most to the one that gives away least.
FORMS = ("identity", "transformation", "aggregation")

_rows = partial(query_rows, __file__, "audit.sql")


class Copy(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None  # None for a file, or a table whose columns are not known
    field: str | None  # None for the column as a whole
    depth: int
    transform: str  # of the whole path that changes the values least
    any_column: bool  # it is only possible: the path passes unknown columns, or a routine that is idle
    unload: bool  # it is a file or a stage, whose readers no log shows
    source_table: str | None  # what it was copied from; None if it is the column under a new name
    source_column: str | None
    source_field: str | None
    held_from: datetime | None  # None if from before the log
    held_until: datetime | None  # None if it still holds them
    owner: str | None
    refreshes: int  # in the period
    refreshed_at: datetime | None
    query_id: str | None  # of the last refresh
    user_name: str | None
    copy_of: str | None  # production's table, if this is a development copy
    audited: str  # the name of the audited column whose values it holds


class Audited(Record, frozen=True):
    system: str
    table_name: str
    column_name: str | None
    field: str | None


class Audit(Record, frozen=True):
    audited: tuple[Audited, ...]
    since: datetime | None
    until: datetime | None
    copies: tuple[Copy, ...]
    readers: tuple[Reads, ...]
    routines: tuple[RoutineUse, ...]
    dashboards: tuple[Dashboard, ...]  # their charts are among the copies, which say in what form and when
    logs: tuple[LogPeriod, ...]  # the periods for which reads are known
    gaps: tuple[Gap, ...]


class HeldPeriod(NamedTuple):
    """A period in which a place held the audited values, by one way that they came."""

    place: Place
    since: datetime = BEGINNING  # the earliest that it may have held them
    until: datetime = END
    form: int = 0  # a position in FORMS
    marks: int = 0  # as in a walk
    depth: int = 0
    known_since: datetime = BEGINNING  # when the log first shows that it did
    edge: EdgeLifetime | None = None  # None for the column itself, under any of its names
    source_field: str | None = None
    audited: str = ""

    def covers(self, other: "HeldPeriod") -> bool:
        return (
            self.since <= other.since
            and self.known_since <= other.known_since
            and self.until >= other.until
            and self.form <= other.form
            and self.marks <= other.marks
        )


def audit(
    reader: Reader,
    places: Collection[Place],
    since: datetime | None = None,
    until: datetime | None = None,
    personal: bool = False,
) -> Audit:
    """The period is [since, until), and all of history by default. Statistics are not `personal`."""
    if since and until and since >= until:
        raise HarvesterError("The period is empty: --since is not before --until.", "Swap or widen them.")
    start, end = since or BEGINNING, until or END
    every = _follow(reader, places, statistics(reader) if personal else ())
    holdings = [holding for holding in every if holding.since < end and holding.until > start]
    periods = [PlacePeriod(held.place, max(held.since, start), min(held.until, end)) for held in holdings]
    readers = tuple(reads_of(reader, periods))
    reached = {holding.place for holding in every if holding.since < end}
    logs = _logs(reader, {place.system for place in reached})
    gaps = (
        # A copy that an earlier write made unseen may still be there.
        *gaps_downstream(reader, reached, start, end),
        *gaps_in_reads(reader, reached, start, end),
        *_outside_logs(logs, since, until),
    )
    # One that the log shows only later was there already if somebody read it.
    read = {reads.place.column for reads in readers}
    existing = [
        held for held in holdings if held.depth and (held.known_since < end or held.place.column in read)
    ]
    audited = tuple(Audited(*place) for place in places)
    copies, routines = _listed_copies(reader, existing, start, end), routines_using(reader, reached)
    shown = {Place(c.system, c.table_name, c.column_name, c.field): Marks(c.any_column) for c in copies}
    dashboards = dashboards_among(reader, shown | dict.fromkeys(places, Marks()))
    return Audit(audited, since, until, copies, readers, routines, dashboards, logs, gaps)


def tagged(reader: Reader, tag: str, system: str | None = None) -> list[Place]:
    """The columns and fields with a tag, in any letter case. `pii` is any tag of personal data."""
    found = tagged_places(
        reader, [place for place in known_columns(reader) if system in (None, place.system)]
    )
    is_meant = is_personal if tag.lower() == "pii" else lambda name: name.lower() == tag.lower()
    places = [place for place, names in found.items() if any(map(is_meant, names))]
    if not places:
        known = sorted({name for names in found.values() for name in names})
        remedy = (
            f"The tags are: {', '.join(known)}." if known else "Add it under `tags` in the configuration."
        )
        raise HarvesterError(f"No column has the tag {tag}.", remedy)
    return sorted(places, key=lambda place: (place.system, place.table_name, place.name))


def _listed_copies(
    reader: Reader, holdings: list[HeldPeriod], start: datetime, end: datetime
) -> tuple[Copy, ...]:
    if not holdings:
        return ()
    by_place = defaultdict(list)
    for holding in holdings:
        by_place[holding.place].append(holding)
    owner = owners_of(reader, by_place)
    removed = {(system, table): at for system, table, at in _rows(reader, "removed")}
    ask_about(reader, (PlacePeriod(h.place, max(h.known_since, start), min(h.until, end)) for h in holdings))
    rows = _rows(reader, "refreshes", since=start)
    refreshes = {Place(*row[:4]): _Refreshes(*row[4:]) for row in rows}
    originals = development_copies(reader)
    copies = (
        _listed_copy(
            held, owner, originals, removed, refreshes.get(place) or _declared_refresh(held, start, end)
        )
        for place, held in by_place.items()
    )
    return tuple(
        sorted(
            copies, key=lambda copy: (copy.depth, copy.table_name, copy.column_name or "", copy.field or "")
        )
    )


class _Refreshes(NamedTuple):
    times: int = 0
    last_at: datetime | None = None
    query_id: str | None = None
    user_name: str | None = None


def _declared_refresh(held: list[HeldPeriod], start: datetime, end: datetime) -> _Refreshes:
    """A declared job has no statements, but its edges say when they last ran."""
    edges = [holding.edge for holding in held if holding.edge and not holding.edge.lasting]
    seen = [(edge.last_seen, edge.query_id or "") for edge in edges if edge.last_seen]
    at, query_id = max(((at, query_id) for at, query_id in seen if start <= at < end), default=(None, ""))
    return _Refreshes(1, at, query_id or None) if at else _Refreshes()


def _listed_copy(
    held: list[HeldPeriod],
    owner: dict[Place, str],
    originals: dict[TableKey, str],
    removed: dict[TableKey, datetime],
    refresh: _Refreshes,
) -> Copy:
    best = min(held, key=lambda holding: (holding.marks, holding.form, holding.depth, END - holding.until))
    place = best.place
    since = min(holding.known_since for holding in held)
    until = min(max(holding.until for holding in held), removed.get(place.table, END))
    return Copy(
        *place,
        min(holding.depth for holding in held),
        FORMS[best.form],
        bool(best.marks & ANY_COLUMN),
        is_location(place.table_name),
        best.edge.source_table if best.edge else None,
        best.edge.source_column if best.edge else None,
        best.source_field,
        None if since == BEGINNING else since,
        None if until == END else until,
        owner.get(place),
        *refresh,
        originals.get(place.table),
        best.audited,
    )


def _logs(reader: Reader, systems: set[str]) -> tuple[LogPeriod, ...]:
    expired = dict(_rows(reader, "expiries"))
    periods = {period.system: period for period in log_periods(reader)}
    logs = []
    for system in sorted(systems):
        period = periods.get(system, LogPeriod(system, None, None))
        log_from = period.log_from and max(period.log_from, expired.get(system, BEGINNING))
        logs.append(LogPeriod(system, log_from, period.log_to))
    return tuple(logs)


def _outside_logs(logs: tuple[LogPeriod, ...], since: datetime | None, until: datetime | None) -> list[Gap]:
    """A period that reaches over a day past a log's ends has readers that we cannot see."""
    return [
        Gap(
            log.system,
            None,
            None,
            "outside_log",
            f"The log covers only {log.log_from:%Y-%m-%d %H:%M} to {log.log_to:%Y-%m-%d %H:%M}.",
            None,
            "reads",
            "Harvest the log of the rest of the period.",
        )
        for log in logs
        if log.log_from and log.log_to
        if (log.log_from - (since or END)).days >= 1 or ((until or BEGINNING) - log.log_to).days >= 1
    ]


def _follow(reader: Reader, starts: Collection[Place], harmless: Collection[str]) -> list[HeldPeriod]:
    past = _Past(reader)
    level = _under_all_names(reader, starts)
    held: dict[Place, list[HeldPeriod]] = defaultdict(list)
    for holding in level:
        held[holding.place].append(holding)
    while level:
        following = []
        for holding in _copies(level, past):
            if (
                holding.edge
                and holding.edge.transform == "aggregation"
                and holding.edge.expression in harmless
            ):
                continue
            if not any(known.covers(holding) for known in held[holding.place]):
                held[holding.place].append(holding)
                following.append(holding)
        level = following
    return [holding for holdings in held.values() for holding in holdings]


def _under_all_names(reader: Reader, starts: Collection[Place]) -> list[HeldPeriod]:
    """The starts, and what they were called before and after renames."""
    renames = _rows(reader, "renames")
    found = {place: HeldPeriod(place, audited=place.name) for place in starts}
    waiting = list(found.values())
    while waiting:
        holding = waiting.pop()
        for old, new, at in _renames_of(holding.place, renames):
            earlier = new == holding.place
            other = HeldPeriod(old, until=at) if earlier else HeldPeriod(new, at, known_since=at, depth=1)
            other = other._replace(audited=holding.audited)
            if other.place not in found and holding.since <= at <= holding.until:
                found[other.place] = other
                waiting.append(other)
    return list(found.values())


def _renames_of(place: Place, renames: list[tuple[Any, ...]]) -> Iterator[tuple[Place, Place, datetime]]:
    for system, table, column, before, after, at in renames:
        if column is None:
            old, new = Place(system, before, *place[2:]), Place(system, after, *place[2:])
        else:
            old, new = Place(system, table, before, place.field), Place(system, table, after, place.field)
        if place in (old, new):
            yield old, new, at


def _copies(level: list[HeldPeriod], past: "_Past") -> Iterator[HeldPeriod]:
    by_place = defaultdict(list)
    for holding in level:
        by_place[holding.place].append(holding)
    frontier = Frontier(by_place)
    edges = [edge for edge in past.levels.at(by_place) if edge.kind == "direct" and not edge.counts_rows]
    steps = [
        (holding, edge) for edge in edges for near in frontier.sources(edge) for holding in by_place[near]
    ]
    past.learn(edges, [edge for holding, edge in steps if edge.valid_to or holding.until < END])
    for source, edge in steps:
        if copy := _copy(source, edge, past):
            yield copy


def _copy(source: HeldPeriod, edge: EdgeLifetime, past: "_Past") -> HeldPeriod | None:
    # What a file or a catalog describes was there before it was harvested.
    began = BEGINNING if past.is_undated(edge) else edge.valid_from
    last_ran = (edge.valid_to or END) if edge.lasting or edge.last_seen is None else edge.last_seen
    if began >= source.until or last_ran < source.since:
        return None
    place, marks = step_down(source.place, edge, source.marks, at_start=source.edge is None)
    marks |= ANY_COLUMN * past.idle.declared(edge)
    known_since = max(began, source.known_since)
    since = max(began if past.had_other_content(edge) else BEGINNING, source.since)
    until = past.emptied_at(edge, source.until)
    form = max(source.form, FORMS.index(edge.transform) if edge.transform in FORMS else 0)
    source_field = max(source.place.field, edge.source_field, key=depth) if edge.source_column else None
    way = source.depth + 1, known_since, edge, source_field, source.audited
    return HeldPeriod(past.limited(place), since, until, form, marks, *way)


def _openers(edges: Iterable[EdgeLifetime]) -> list[str]:
    return sorted({edge.opened_by for edge in edges if edge.lasting and edge.opened_by})


class _Past:
    """What the log says of the copies' tables, read a level at a time."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._first_written: dict[TableKey, datetime] = {}
        self._logged: dict[str | None, bool] = {}  # by query id
        self._replaced: dict[TableKey, list[datetime]] = {}
        self._adding: set[str] = set()  # query ids
        self.limited, self.idle = FieldLimit(), IdleRoutines(reader)
        self.levels = Levels(reader, partial(lifetimes_out_of, reader), downstream=True)

    def learn(self, edges: list[EdgeLifetime], ending: Iterable[EdgeLifetime]) -> None:
        """What it has to ask, it asks for the edges that were read ahead too."""
        ahead = self.levels.ahead
        if any(edge.target.table not in self._first_written for edge in edges):
            tables = sorted({edge.target_table for edge in (*edges, *ahead)})
            rows = _rows(self._reader, "first_written", tables=tables)
            self._first_written |= {(system, table): at for system, table, at in rows}
        if any(opener not in self._logged for opener in _openers(edges)):
            openers = _openers([*edges, *ahead])
            self._logged |= dict.fromkeys(openers, False)
            self._logged |= {query_id: True for (query_id,) in _rows(self._reader, "logged", ids=openers)}
        if unread := {edge.target.table for edge in ending if edge.target.table not in self._replaced}:
            self._learn_runs(unread | {edge.target.table for edge in ahead})

    def _learn_runs(self, tables: set[TableKey]) -> None:
        names = {name for _, name in tables}
        every = WriteLog(self._reader, BEGINNING, self._reader.as_of or END, names).attempts()
        statements = write_shapes(self._reader, (run.shape_id for run in every))
        self._replaced |= {table: [] for table in tables}
        for run in every:
            if run.succeeded and (run.system, run.table_name) in tables:
                if statements[run.shape_id].replaces(run.table_name):
                    self._replaced[run.system, run.table_name].append(run.ended_at)
                elif run.verb.upper() in ADDING_VERBS:
                    self._adding.add(run.query_id)

    def is_undated(self, edge: EdgeLifetime) -> bool:
        return (
            bool(edge.lasting) and not self._logged.get(edge.opened_by) and not self.had_other_content(edge)
        )

    def had_other_content(self, edge: EdgeLifetime) -> bool:
        return self._first_written[edge.target.table] < edge.valid_from

    def emptied_at(self, edge: EdgeLifetime, source_until: datetime) -> datetime:
        """When the values that came by an edge were gone from its target."""
        ended = edge.valid_to or END
        if edge.lasting:
            return min(ended, source_until)
        if edge.closed_by in self._adding:
            # An incremental model was edited, and its old rows are still there.
            ended = max(ended, self._next_replaced(edge, edge.last_seen or ended))
        return min(ended, self._next_replaced(edge, source_until))

    def _next_replaced(self, edge: EdgeLifetime, after: datetime) -> datetime:
        return next((time for time in self._replaced.get(edge.target.table, ()) if time > after), END)
