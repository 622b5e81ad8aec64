"""The dashboards and charts among some places, and how much of the BI projects is traced."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple

from harvester.lake.reader import Reader
from harvester.questions.records import Place, Record, query_rows
from harvester.questions.walk import Walk

_rows = partial(query_rows, __file__, "dashboards.sql")


class Chart(Record, frozen=True):
    column_name: str
    title: str
    indirect: bool  # it only filters, joins or sorts by the value
    any_column: bool  # the path passes where columns are not known, so this one is only possible


class Dashboard(Record, frozen=True):
    system: str
    table_name: str
    title: str
    owner: str | None
    url: str | None
    charts: tuple[Chart, ...]  # those that are reached


class BiCoverage(Record, frozen=True):
    """The fields and charts of one BI project."""

    system: str
    project: str
    completeness: float  # traced / total
    total: int
    traced: int
    partial: int
    missing: int


class Marks(NamedTuple):
    any_column: bool = False
    indirect: bool = False


def bi_systems(reader: Reader) -> set[str]:
    return {system for (system,) in _rows(reader, "systems")}


def dashboards_reached(reader: Reader, walk: Walk) -> tuple[Dashboard, ...]:
    """By a walk downstream, or among its starts."""
    hops = {hop.place: Marks(hop.any_column, hop.indirect) for hop in walk.hops}
    return dashboards_among(reader, hops | dict.fromkeys(walk.starts, Marks()))


def dashboards_among(reader: Reader, reached: Mapping[Place, Marks]) -> tuple[Dashboard, ...]:
    """A dashboard that is reached as a whole has all of its charts. One that has ended is as it last was."""
    systems = bi_systems(reader)
    marks: dict[Place, list[Marks]] = defaultdict(list)
    for place in (place for place in reached if place.system in systems):
        marks[place.column].append(reached[place])
    if not marks:
        return ()
    found = []
    for system, table, *about, every in _rows(reader, "dashboards", tables=_names(marks)):
        whole = marks.get(Place(system, table), [])
        charts = tuple(
            Chart(name, title, min(ways).indirect, min(ways).any_column)
            for name, title, is_current in every or ()
            if (ways := marks.get(Place(system, table, name), []) + whole * is_current)
        )
        found.append(Dashboard(system, table, about[0], about[1], about[2], charts))
    return tuple(found)


def titled(reader: Reader, title: str) -> list[Place]:
    """The nodes, fields and charts that people know by a title, alone or after their node's."""
    return [Place(*row) for row in _rows(reader, "titled", title=title.lower())]


def last_edit(reader: Reader, system: str) -> datetime | None:
    """Of a BI tool's projects. They change when they are harvested, which is after the end of any log."""
    return _rows(reader, "last_edit", system=system)[0][0] if system in bi_systems(reader) else None


def bi_coverage(reader: Reader) -> tuple[BiCoverage, ...]:
    return tuple(BiCoverage(*row) for row in _rows(reader, "coverage"))


def _names(places: Iterable[Place]) -> list[str]:
    return sorted({place.table_name for place in places})
