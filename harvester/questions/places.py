"""What the lake knows of some places and their systems: logs, labels, kinds and readers."""

import re
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any, NamedTuple

import msgspec

from harvester.lake.reader import Reader
from harvester.names import plain
from harvester.questions.records import BEGINNING, END, Place, Record, TableKey, query_rows
from harvester.sql_files import load_queries

# Warehouses' tags also mark cost centres and tiers, which are not meant to follow the data.
_PERSONAL = re.compile(
    r"(?<![a-z])(pii|phi|pci|ssn)(?![a-z])|personal|privacy|private|sensitiv|confidential|restricted"
    r"|gdpr|ccpa|hipaa|semantic_category|e-?mail|phone",
    re.IGNORECASE,
)
_LIVE = ("view", "materialized_view", "dynamic_table", "external")
RECENT = timedelta(days=30)

_rows = partial(query_rows, __file__, "places.sql")


class LogPeriod(Record, frozen=True):
    """Both times are None for a system that is known only from files, catalogs or declarations."""

    system: str
    log_from: datetime | None
    log_to: datetime | None


def log_periods(reader: Reader) -> list[LogPeriod]:
    rows = reader.db.execute(
        "SELECT system, log_from, if(log_to > as_of(), as_of(), log_to) FROM store.systems ORDER BY system"
    ).fetchall()
    return [LogPeriod(*row) for row in rows]


def log_end(reader: Reader) -> datetime:
    """The newest moment that any log reaches; with no log, that of the snapshot."""
    ends = [period.log_to for period in log_periods(reader) if period.log_to]
    return max(ends, default=reader.as_of or reader.manifest.committed_at)


class PlacePeriod(NamedTuple):
    """A place from one time up to another."""

    place: Place
    since: datetime = BEGINNING
    until: datetime = END


def ask_about(reader: Reader, periods: Iterable[PlacePeriod]) -> None:
    """Hand some places to SQL, as the temporary table `asked`."""
    # One JSON text binds many times faster than lists of Python values do.
    rows = [(*place, since, until) for place, since, until in periods]
    _rows(reader, "ask", periods=msgspec.json.encode(rows).decode())


def owners(reader: Reader, tables: Collection[TableKey]) -> dict[TableKey, str]:
    return {
        place.table: owner for place, owner in owners_of(reader, [Place(*table) for table in tables]).items()
    }


def owners_of(reader: Reader, places: Collection[Place]) -> dict[Place, str]:
    """A field has its column's owner unless it has its own, and a column its table's."""
    return {Place(*place): owner for *place, owner in _rows_about(reader, "owners", places)}


def has_labels(reader: Reader, kind: str) -> bool:
    return bool(_rows(reader, "any_label", kind=kind))


def has_tags(reader: Reader) -> bool:
    return bool(_rows(reader, "any_tag")[0][0])


def tags(reader: Reader, places: Collection[Place]) -> dict[Place, list[str]]:
    """The tags of those that have any. A column has its table's too, and a field its column's."""
    return {Place(*place): names for *place, names in _rows_about(reader, "tags", places)}


def declared_origins(reader: Reader, places: Collection[Place]) -> set[Place]:
    rows = _rows_about(reader, "origins", places) if has_labels(reader, "origin") else ()
    return {Place(*row) for row in rows}


def _rows_about(reader: Reader, query: str, places: Collection[Place]) -> list[tuple[Any, ...]]:
    if not places:
        return []
    ask_about(reader, map(PlacePeriod, places))
    queries = load_queries(__file__, "places.sql")
    return reader.db.execute(f"{queries['labelled']}\n{queries[query]}").fetchall()


class Descriptions:
    """Those of the whole lake, or of one place's table and its columns."""

    def __init__(self, reader: Reader, place: Place | None = None) -> None:
        rows = reader.db.execute(
            "SELECT system, name[2:], description FROM internal.descriptions WHERE starts_with(name, ?)",
            [f".{plain(place.table_name)}" if place else ""],
        ).fetchall()
        self._texts: dict[tuple[str, str], str] = {(system, name): text for system, name, text in rows}

    def of(self, place: Place) -> str | None:
        return self._texts.get((place.system, plain(place.name))) if self._texts else None

    def holding(self, words: list[str]) -> list[str]:
        """The plain names of those that have any of some plain words."""
        return [name for (_, name), text in self._texts.items() if any(map(plain(text).__contains__, words))]


def is_personal(tag: str) -> bool:
    return _PERSONAL.search(tag) is not None


def views_among(reader: Reader, tables: Collection[str], at: datetime = END) -> set[TableKey]:
    """Those that the warehouse keeps fresh by itself, with no run in the log."""
    rows = _rows(reader, "kinds", tables=list(tables), at=at)
    return {(system, table) for system, table, kind in rows if kind in _LIVE}


class Reads(Record, frozen=True):
    """One user's queries of one column, or of one field."""

    system: str
    user_name: str | None
    table_name: str
    column_name: str | None  # None where the table's columns are not known
    field: str | None  # None where all of the column was read
    queries: int
    first_read: datetime
    last_read: datetime
    query_id: str  # the last
    # What the log, tags and comments say of those queries.
    applications: tuple[str, ...] = ()
    dashboards: tuple[str, ...] = ()
    people: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()

    @property
    def place(self) -> Place:
        return Place(self.system, self.table_name, self.column_name, self.field)


def reads_of(
    reader: Reader, periods: Iterable[PlacePeriod], *, by_writes: bool = True, but_for: Iterable[str] = ()
) -> list[Reads]:
    """`by_writes` counts the statements that read a column to write another table. `but_for` are writers."""
    periods = list(periods)
    if not periods:
        return []
    ask_about(reader, periods)
    since = min(period.since for period in periods)
    return [
        msgspec.convert(dict(zip(Reads.__struct_fields__, row, strict=True)), Reads)
        for row in _rows(reader, "readers", since=since, by_writes=by_writes, but_for=sorted(but_for))
    ]


def recent_periods(reader: Reader, places: Iterable[Place]) -> list[PlacePeriod]:
    """The last 30 days of each one's log. Going by the log, an outage does not make a column look unused."""
    starts = {period.system: period.log_to - RECENT for period in log_periods(reader) if period.log_to}
    return [PlacePeriod(place, starts.get(place.system, BEGINNING)) for place in places]
