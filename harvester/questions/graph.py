"""The current lineage as a graph of tables and their columns."""

from collections import defaultdict
from collections.abc import Collection
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from harvester.errors import HarvesterError
from harvester.lake.reader import Reader
from harvester.names import is_location, kind_of
from harvester.questions.edges import Edge, EdgeKey
from harvester.questions.places import owners, tags
from harvester.questions.records import Place, Record, TableKey, query_rows
from harvester.questions.walk import walk_downstream, walk_upstream

MOST_EDGES = 1_000_000
NO_FIELDS = (None, None, False, None)  # of an edge in a graph, which has columns alone

_rows = partial(query_rows, __file__, "graph.sql")


class GraphEdge(EdgeKey, frozen=True):
    expression: str | None
    evidence: str
    stale: bool

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_dict().items() if "field" not in key}


class GraphColumn(Record, frozen=True):
    name: str
    data_type: str | None
    tags: list[str]


class GraphGap(Record, frozen=True):
    column_name: str | None
    reason: str
    detail: str | None
    remedy: str | None


class GraphTable(Record, frozen=True):
    system: str
    name: str
    kind: str  # table, view and the like; or location, or stage
    owner: str | None
    columns: list[GraphColumn]
    gaps: list[GraphGap]


class Graph(Record, frozen=True):
    tables: list[GraphTable]
    edges: list[GraphEdge]
    other_gaps: list[GraphGap]  # on no table of the graph; any of them may hide an edge


class TooLargeError(HarvesterError):
    pass


class Outline(NamedTuple):
    """A table with no labels."""

    kind: str
    columns: dict[str, str | None]  # their types, in their order


def graph_of(reader: Reader, around: Place | None = None) -> Graph:
    """All tables, or those upstream and downstream of a place.

    That of a field has its own edges alone, and each field on them is drawn as a column is.
    """
    field = around if around and around.field else None
    steps = _steps(reader, field) if field else []
    drawn = {_as_column(end): end for source, _, target in steps for end in (source, target)}
    chosen = None if around is None else _connected(reader, around)
    edges = [_drawn(*step) for step in steps] if field else _edges(reader, "edges", chosen)
    if field:
        drawn[_as_column(field)] = field
    known = _outlines(reader, edges, [*drawn, *(Place(*table) for table in chosen or ())])
    gaps: dict[TableKey, list[GraphGap]] = {}
    for system, table, *gap in _rows(reader, "gaps"):
        gaps.setdefault((system, table), []).append(GraphGap(*gap))

    keys = sorted(chosen or known)
    owned = owners(reader, keys)
    places = [Place(*key, column) for key in keys for column in known[key].columns]
    tagged = {
        _as_column(place): names for place, names in tags(reader, [drawn.get(p, p) for p in places]).items()
    }
    tables = [
        GraphTable(
            system,
            name,
            known[system, name].kind,
            owned.get((system, name)),
            [
                GraphColumn(column, data_type, tagged.get(Place(system, name, column), []))
                for column, data_type in known[system, name].columns.items()
            ],
            gaps.pop((system, name), []),
        )
        for system, name in keys
    ]
    return Graph(tables, edges, [gap for key, found in gaps.items() if key not in known for gap in found])


def outlines_of(reader: Reader, around: Place | None) -> tuple[dict[TableKey, Outline], list[GraphEdge]]:
    """The same tables with no labels, and edges that name their fields."""
    chosen = None if around is None else _connected(reader, around)
    edges = _edges(reader, "field_edges", chosen)
    known = _outlines(reader, edges, [Place(*table) for table in chosen or ()])
    return {table: known[table] for table in sorted(chosen or known)}, edges


def _outlines(reader: Reader, edges: list[GraphEdge], others: list[Place]) -> dict[TableKey, Outline]:
    columns: dict[TableKey, dict[str, str | None]] = defaultdict(dict)
    kinds: dict[TableKey, str] = {}
    for system, table, column, data_type, kind in _rows(reader, "columns"):
        columns[system, table][column] = data_type
        kinds[system, table] = kind or "table"
    for system, table, kind, names in _rows(reader, "kinds"):
        columns.setdefault((system, table), dict.fromkeys(names or ()))
        kinds[system, table] = kind
    sources = ((edge.source_system, edge.source_table, edge.source_column) for edge in edges)
    targets = ((edge.target_system, edge.target_table, edge.target_column) for edge in edges)
    for system, table, column in chain((place[:3] for place in others), targets, sources):
        own = columns[system, table]
        if column is not None:
            own.setdefault(column)
    return {table: Outline(kinds.get(table) or kind_by_name(table[1]), own) for table, own in columns.items()}


def kind_by_name(table: str) -> str:
    return kind_of(table) if is_location(table) else "table"


def _as_column(place: Place) -> Place:
    return Place(*place.table, f"{place.column_name}.{place.field}") if place.field else place


def _steps(reader: Reader, place: Place) -> list[tuple[Place, Edge, Place]]:
    upward = walk_upstream(reader, [place], indirect=True).steps(downstream=False)
    steps = [(far, edge, near if edge.target_column else edge.target) for near, edge, far in upward]
    for near, edge, far in walk_downstream(reader, [place]).steps(downstream=True):
        steps.append((near if near.column_name and edge.source_column else edge.source.column, edge, far))
    return list(dict.fromkeys(steps))


def _drawn(source: Place, edge: Edge, target: Place) -> GraphEdge:
    ends = (*_as_column(source)[:3], *_as_column(target)[:3])
    return GraphEdge(*ends, edge.kind, edge.transform, *NO_FIELDS, edge.expression, edge.evidence, edge.stale)


def _connected(reader: Reader, place: Place) -> set[TableKey]:
    walks = walk_upstream(reader, [place], indirect=True), walk_downstream(reader, [place])
    return {found.table for walk in walks for found in walk.places}


def _edges(reader: Reader, query: str, tables: Collection[TableKey] | None) -> list[GraphEdge]:
    systems, names = map(list, zip(*tables, strict=True)) if tables else (None, None)
    rows = _rows(reader, query, systems=systems, tables=names, most=MOST_EDGES + 1)
    if len(rows) > MOST_EDGES:
        raise TooLargeError(
            f"The graph has over {MOST_EDGES:,} edges.",
            "Name a table or column, to get only what it connects to.",
        )
    return [GraphEdge(*row) for row in rows]
