"""Routines as users of what they read, and changes to their bodies."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import partial

from harvester.lake.reader import Reader
from harvester.questions.edges import Edge
from harvester.questions.places import PlacePeriod, ask_about
from harvester.questions.records import Place, Record, query_rows

_rows = partial(query_rows, __file__, "routines.sql")


class RoutineUse(Record, frozen=True):
    """One routine's use of one column, in its own body or through its calls."""

    system: str
    routine_name: str
    kind: str
    table_name: str
    column_name: str | None
    last_run: datetime | None
    idle: bool  # the log would show its calls, and shows none


class RoutineChange(Record, frozen=True):
    system: str
    routine_name: str
    before: str | None  # the first statement that differs
    after: str | None
    changed_at: datetime
    changed_by: str | None  # a user
    changed_in: str | None  # a query id


def routines_using(reader: Reader, places: Iterable[Place]) -> tuple[RoutineUse, ...]:
    if not reader.db.execute("FROM store.routines LIMIT 1").fetchall():
        return ()
    ask_about(reader, map(PlacePeriod, places))
    return tuple(RoutineUse(*row) for row in _rows(reader, "using"))


def routines_needing(reader: Reader, gone: Collection[Place]) -> dict[Place, set[str]]:
    """For each table or column that is gone, the routines that still read it and are not idle."""
    found: dict[Place, set[str]] = defaultdict(set)
    uses = routines_using(reader, {Place(*place.table) for place in gone})
    for use in uses:
        for column in () if use.idle else (None, use.column_name):
            found[Place(use.system, use.table_name, column)].add(use.routine_name)
    if uses:
        ask_about(reader, map(PlacePeriod, gone))
        for system, table, column, name in _rows(reader, "naming"):
            found[Place(system, table, column)].add(name)
    return found


def routine_changes(reader: Reader, since: datetime, until: datetime) -> tuple[RoutineChange, ...]:
    return tuple(RoutineChange(*row) for row in _rows(reader, "changes", since=since, until=until))


class IdleRoutines:
    def __init__(self, reader: Reader) -> None:
        self._names = set(_rows(reader, "idle"))

    def has(self, system: str, name: str | None) -> bool:
        return (system, name) in self._names

    def declared(self, edge: Edge) -> bool:
        """Whether only such a routine stands behind an edge."""
        return edge.evidence == "declared" and self.has(edge.target_system, edge.writer)
