"""Edges as records, and reading those at one level of a walk."""

from collections import deque
from collections.abc import Callable, Collection
from datetime import datetime
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from msgspec.structs import force_setattr

from harvester.lake.reader import Reader
from harvester.questions.records import BEGINNING, Place, Record
from harvester.sql_files import load_queries


class EdgeKey(Record, frozen=True):
    """An edge's ends and kind, which are all that a walk needs."""

    source_system: str
    source_table: str
    source_column: str | None
    target_system: str
    target_table: str
    target_column: str | None
    kind: str
    transform: str | None
    source_field: str | None
    target_field: str | None
    keeps_fields: bool  # the fields within the source arrive under their names, each apart
    except_fields: tuple[str, ...] | None  # those that do not arrive; `*` where only an array's length counts

    def __post_init__(self) -> None:
        if self.except_fields is not None:  # DuckDB gives a list
            force_setattr(self, "except_fields", tuple(self.except_fields) or None)

    @property
    def source(self) -> Place:
        return Place(self.source_system, self.source_table, self.source_column, self.source_field)

    @property
    def target(self) -> Place:
        return Place(self.target_system, self.target_table, self.target_column, self.target_field)

    @property
    def counts_rows(self) -> bool:
        """count(*) reads no column. Any other null source stands for one that is not known."""
        return self.source_column is None and self.transform == "aggregation"


class Edge(EdgeKey, frozen=True):
    """A row of `field_edges`."""

    expression: str | None
    evidence: str
    first_seen: datetime | None
    last_seen: datetime | None
    query_id: str | None
    stale: bool
    writer: str | None

    @property
    def key(self) -> EdgeKey:
        return EdgeKey(
            self.source_system,
            self.source_table,
            self.source_column,
            self.target_system,
            self.target_table,
            self.target_column,
            self.kind,
            self.transform,
            self.source_field,
            self.target_field,
            self.keeps_fields,
            self.except_fields,
        )


class EdgeLifetime(Edge, frozen=True):
    """An edge with the period in which it held, and the ids of the queries that began and ended it."""

    valid_from: datetime
    valid_to: datetime | None
    opened_by: str | None
    closed_by: str | None
    lasting: bool | None  # it is part of a definition, such as a view's, and needs no runs
    system: str  # whose replay made it

    def alive_at(self, time: datetime) -> bool:
        return self.valid_from <= time and (self.valid_to is None or time < self.valid_to)


_Edge = TypeVar("_Edge", bound=EdgeKey)
_AHEAD_FOR_A_LEVEL = 4  # tables, whose edges cost less to read than one more query would
_LEAST_AHEAD = 32
_LINKS_FOR_A_LEVEL = 5_000  # likewise


class Levels(Generic[_Edge]):
    """Gives the edges at each level of one walk as `read` would, but reads ahead in a long and narrow one.

    Each level that it has served pays for a little of that, so a short or a wide walk loses next to nothing.
    """

    def __init__(
        self, reader: Reader, read: Callable[[Collection[Place]], list[_Edge]], downstream: bool
    ) -> None:
        self._reader, self._read, self._downstream = reader, read, downstream
        links = sum(file.rows for file in reader.manifest.files if file.table == "links")
        self._earned = -(links // _LINKS_FOR_A_LEVEL) * _AHEAD_FOR_A_LEVEL
        self.ahead: list[_Edge] = []
        self._held: dict[str, dict[str | None, list[int]]] = {}  # places in `ahead`, by table and column

    def at(self, places: Collection[Place]) -> list[_Edge]:
        self._earned += _AHEAD_FOR_A_LEVEL
        tables = {place.table_name for place in places}
        if not tables <= self._held.keys():
            if self._earned < max(_LEAST_AHEAD, _AHEAD_FOR_A_LEVEL * len(tables)):
                return self._read(places)
            self._read_ahead(tables)
        found: set[int] = set()
        for _, table, column, _ in places:
            held = self._held[table]
            found.update(*(held.values() if column is None else (held.get(column, ()), held.get(None, ()))))
        return [self.ahead[place] for place in sorted(found)]

    def _read_ahead(self, tables: set[str]) -> None:
        self._held, waiting = {table: {} for table in tables}, deque(sorted(tables))
        while waiting:
            for table in self._neighbours.get(waiting.popleft(), ()):
                if table not in self._held and len(self._held) < self._earned:
                    self._held[table] = {}
                    waiting.append(table)
        self._earned -= len(self._held)
        self.ahead = self._read([Place("", table, None) for table in self._held])
        for place, edge in enumerate(self.ahead):
            near = edge.source if self._downstream else edge.target
            self._held[near.table_name].setdefault(near.column_name, []).append(place)

    @cached_property
    def _neighbours(self) -> dict[str, list[str]]:
        near, far = ("source", "target") if self._downstream else ("target", "source")
        return dict(self._reader.db.execute(_sql("neighbours").format(near=near, far=far)).fetchall())


class CurrentEdges:
    """Serves one walk. Its levels get bare keys; when each edge last ran is looked up once, at the end."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        reader.db.execute(_sql("start").format(edges=reader.scan("edges", ())))
        self._into = Levels(reader, lambda places: self._keys(_into(reader, places)), downstream=False)
        self._out_of = Levels(reader, lambda places: self._keys(_out_of(reader, places)), downstream=True)

    def into(self, places: Collection[Place]) -> list[EdgeKey]:
        """Those that may end at some places; `walk.Frontier` says which do."""
        return self._into.at(places)

    def out_of(self, places: Collection[Place]) -> list[EdgeKey]:
        return self._out_of.at(places)

    def in_full(self) -> list[Edge]:
        """The edges of all the keys that were given, and after many levels of some more."""
        rows = self._reader.db.execute(_sql("edges").format(fields=_fields(Edge))).fetchall()
        return [Edge(*row) for row in rows]

    def _keys(self, selection: "_Selection") -> list[EdgeKey]:
        sql = _sql("keep").format(rows=selection.query, fields=_fields(EdgeKey))
        rows = self._reader.db.execute(sql, selection.values).fetchall()
        return list(dict.fromkeys(EdgeKey(*row) for row in sorted(rows, key=str)))


def edges_out_of(reader: Reader, places: Collection[Place]) -> list[Edge]:
    edges = CurrentEdges(reader)
    edges.out_of(places)
    return edges.in_full()


def lifetimes_into(
    reader: Reader, places: Collection[Place], since: datetime = BEGINNING
) -> list[EdgeLifetime]:
    """Those that may end at some places, and were not over by `since`."""
    return _lifetimes(reader, _into(reader, places), since)


def lifetimes_out_of(reader: Reader, places: Collection[Place]) -> list[EdgeLifetime]:
    return _lifetimes(reader, _out_of(reader, places), BEGINNING)


def targets_of(reader: Reader, tables: Collection[str]) -> list[str]:
    """The tables that some ever had an edge into. Edges are sorted by target, so this says where to look."""
    sql = _sql("targets").format(links=reader.scan("links", tables))
    return [name for (name,) in reader.db.execute(sql, {"tables": list(tables)}).fetchall()]


class _Selection(NamedTuple):
    query: str
    values: dict[str, Any]


def _into(reader: Reader, places: Collection[Place]) -> _Selection:
    values = _values(places)
    return _Selection(_sql("into").format(edges=reader.scan("edges", values["tables"])), values)


def _out_of(reader: Reader, places: Collection[Place]) -> _Selection:
    values = _values(places)
    targets = targets_of(reader, values["tables"])
    return _Selection(
        _sql("out_of").format(edges=reader.scan("edges", targets)), values | {"targets": targets}
    )


def _values(places: Collection[Place]) -> dict[str, Any]:
    return {
        "tables": list({place.table_name for place in places}),
        "whole": [place.table_name for place in places if place.column_name is None],
        "columns": [f"{table}\x1f{column}" for _, table, column, _ in places if column is not None],
    }


def _lifetimes(reader: Reader, selection: _Selection, since: datetime) -> list[EdgeLifetime]:
    sql = _sql("lifetimes").format(rows=selection.query, fields=_fields(EdgeLifetime))
    rows = reader.db.execute(sql, selection.values | {"since": since}).fetchall()
    return [EdgeLifetime(*row) for row in rows]


def _fields(record: type[EdgeKey]) -> str:
    return ", ".join(record.__struct_fields__)


def _sql(name: str) -> str:
    return load_queries(__file__, "edges.sql")[name]
