"""Following values through time: which places held them, and from when until when.

A copy can outlive the way that it came by, so this walks edges' lifetimes, not the current edges. Where the
log cannot say whether a place held the values, it is taken to have.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from harvester.lake.reader import Reader
from harvester.questions.edges import BEGINNING, END, Lifetime, Place, TableKey, lifetimes_out_of
from harvester.questions.rhythm import Writes
from harvester.questions.statements import statements_of
from harvester.questions.steps import Frontier, step_down
from harvester.sql_files import load_queries

# From the form that gives away most to the one that gives away least.
FORMS = ("identity", "transformation", "aggregation")


class Holding(NamedTuple):
    place: Place
    since: datetime = BEGINNING  # the earliest that it may have held them
    until: datetime = END
    form: int = 0  # a position in FORMS
    marks: int = 0
    depth: int = 0
    known_since: datetime = BEGINNING  # when the log first shows that it did
    edge: Lifetime | None = None  # None for the column itself, under any of its names

    def covers(self, other: "Holding") -> bool:
        return (
            self.since <= other.since
            and self.known_since <= other.known_since
            and self.until >= other.until
            and self.form <= other.form
            and self.marks <= other.marks
        )


def follow(reader: Reader, starts: Collection[Place]) -> list[Holding]:
    past = _Past(reader)
    level = _under_all_names(reader, starts)
    held: dict[Place, list[Holding]] = defaultdict(list)
    for holding in level:
        held[holding.place].append(holding)
    while level:
        following = []
        for holding in _copies(reader, level, past):
            if not any(known.covers(holding) for known in held[holding.place]):
                held[holding.place].append(holding)
                following.append(holding)
        level = following
    return [holding for holdings in held.values() for holding in holdings]


def _under_all_names(reader: Reader, starts: Collection[Place]) -> list[Holding]:
    """The starts, and what they were called before and after renames."""
    renames = _rows(reader, "renames")
    found = {place: Holding(place) for place in starts}
    waiting = list(found.values())
    while waiting:
        holding = waiting.pop()
        for old, new, at in _renames_of(holding.place, renames):
            earlier = new == holding.place
            other = Holding(old, until=at) if earlier else Holding(new, at, known_since=at, depth=1)
            if other.place not in found and holding.since <= at <= holding.until:
                found[other.place] = other
                waiting.append(other)
    return list(found.values())


def _renames_of(place: Place, renames: list[tuple[Any, ...]]) -> Iterator[tuple[Place, Place, datetime]]:
    for system, table, column, before, after, at in renames:
        if column is None:
            old, new = Place(system, before, place.column_name), Place(system, after, place.column_name)
        else:
            old, new = Place(system, table, before), Place(system, table, after)
        if place in (old, new):
            yield old, new, at


def _copies(reader: Reader, level: list[Holding], past: "_Past") -> Iterator[Holding]:
    by_place = defaultdict(list)
    for holding in level:
        by_place[holding.place].append(holding)
    frontier = Frontier(by_place)
    edges = [
        edge for edge in lifetimes_out_of(reader, by_place) if edge.kind == "direct" and not edge.counts_rows
    ]
    steps = [
        (holding, edge) for edge in edges for near in frontier.sources(edge) for holding in by_place[near]
    ]
    past.learn(edges, [edge for holding, edge in steps if edge.valid_to or holding.until < END])
    for source, edge in steps:
        if copy := _copy(source, edge, past):
            yield copy


def _copy(source: Holding, edge: Lifetime, past: "_Past") -> Holding | None:
    # What a file or a catalog describes was there before it was harvested.
    began = BEGINNING if past.is_undated(edge) else edge.valid_from
    last_ran = (edge.valid_to or END) if edge.lasting or edge.last_seen is None else edge.last_seen
    if began >= source.until or last_ran < source.since:
        return None
    place, marks = step_down(source.place, edge, source.marks, at_start=source.edge is None)
    known_since = max(began, source.known_since)
    since = max(began if past.had_other_content(edge) else BEGINNING, source.since)
    until = past.emptied_at(edge, source.until)
    form = max(source.form, FORMS.index(edge.transform) if edge.transform in FORMS else 0)
    return Holding(place, since, until, form, marks, source.depth + 1, known_since, edge)


class _Past:
    """What the log says of the copies' tables, read a level at a time."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._first_written: dict[TableKey, datetime] = {}
        self._logged: set[str] = set()
        self._replaced: dict[TableKey, list[datetime]] = {}
        self._adding: set[str] = set()  # query ids

    def learn(self, edges: list[Lifetime], ending: Iterable[Lifetime]) -> None:
        if tables := sorted({edge.target_table for edge in edges}):
            rows = _rows(self._reader, "first_written", tables=tables)
            self._first_written |= {(system, table): at for system, table, at in rows}
        if openers := sorted({edge.opened_by for edge in edges if edge.lasting and edge.opened_by}):
            self._logged |= {query_id for (query_id,) in _rows(self._reader, "logged", ids=openers)}
        if unread := {edge.target.table for edge in ending} - self._replaced.keys():
            self._learn_runs(unread)

    def _learn_runs(self, tables: set[TableKey]) -> None:
        names = {name for _, name in tables}
        every = Writes(self._reader, BEGINNING, self._reader.as_of or END, names).attempts()
        statements = statements_of(self._reader, (run.shape_id for run in every))
        self._replaced |= {table: [] for table in tables}
        for run in every:
            if run.succeeded and (run.system, run.table_name) in tables:
                if statements[run.shape_id].replaces(run.table_name):
                    self._replaced[run.system, run.table_name].append(run.ended_at)
                elif run.verb in ("insert", "merge", "copy"):
                    self._adding.add(run.query_id)

    def is_undated(self, edge: Lifetime) -> bool:
        return bool(edge.lasting) and edge.opened_by not in self._logged and not self.had_other_content(edge)

    def had_other_content(self, edge: Lifetime) -> bool:
        return self._first_written[edge.target.table] < edge.valid_from

    def emptied_at(self, edge: Lifetime, source_until: datetime) -> datetime:
        """When the values that came by an edge were gone from its target."""
        ended = edge.valid_to or END
        if edge.lasting:
            return min(ended, source_until)
        if edge.closed_by in self._adding:
            # An incremental model was edited, and its old rows are still there.
            ended = max(ended, self._next_replaced(edge, edge.last_seen or ended))
        return min(ended, self._next_replaced(edge, source_until))

    def _next_replaced(self, edge: Lifetime, after: datetime) -> datetime:
        return next((time for time in self._replaced.get(edge.target.table, ()) if time > after), END)


def _rows(reader: Reader, query: str, **values: Any) -> list[tuple[Any, ...]]:
    return reader.db.execute(load_queries(__file__, "audit.sql")[query], values).fetchall()
