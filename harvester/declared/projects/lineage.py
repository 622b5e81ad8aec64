"""A project's edges, gaps and nodes, as rows of the lake."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from harvester.declared.known import Node as Table
from harvester.declared.projects.facts import writer_of
from harvester.declared.projects.resolving import STEP, Resolver
from harvester.declared.projects.tables import Met, Warehouses
from harvester.lineage.model import Edge, Gap, TableSchema
from harvester.lineage.query.values import GAP, Value, gap_sources
from harvester.lineage.statements.effects import Target
from harvester.records import CHART, UNKNOWN_WORD, Field, Node, Project

Row = dict[str, Any]
REQUIRED = "required"  # the transform of a column that a query names and does not use
_FRAMES = 6000  # as for a statement
_UNPLACED = ("unknown_column", "ambiguous_column")  # their detail is the column
_MOST_ALIKE = 3  # a gap that more of a node's fields share is given once, for the node


@dataclass(slots=True)
class Lineage:
    edges: list[Row] = field(default_factory=list)
    doubts: list[Row] = field(default_factory=list)
    nodes: list[Row] = field(default_factory=list)
    # The rest is for `check`.
    gaps: set[tuple[Table, Gap]] = field(default_factory=set)  # each at its own field, without its sources
    needs: list[tuple[tuple[str, str, str], Table]] = field(default_factory=list)  # a column; what fails


def add_lineage(rows: Lineage, project: Project, others: Mapping[str, Project], lake: Warehouses) -> None:
    sys.setrecursionlimit(max(_FRAMES, sys.getrecursionlimit()))
    resolver, writer = Resolver(project, others, lake), writer_of(project)
    met, unbounded = resolver.met, set[str]()
    edges_of: dict[str, set[Edge]] = {}
    needed: dict[str, set[tuple[str, str]]] = {}
    charts: list[tuple[str, str | None]] = []
    for node in {node.name: node for node in project.nodes if node.kind != STEP}.values():
        target = Target(TableSchema(resolver.table(node), ()))
        fields = {one.name: one for one in node.fields if one.name}
        for one in fields.values():
            target.set(one.name, _value(resolver, node, one))
        target.rows.update(resolver.rows(node))
        found, gaps = target.edges()
        edges, unsure = _certain(_with_removed(found, gaps, met, lake), met)
        gaps |= unsure
        system, table = met.tables[target.schema.name]
        edges_of[target.schema.name] = edges
        charts += ((target.schema.name, name) for name, one in fields.items() if one.kind == CHART)
        needed[target.schema.name], lost = _needs(rows, resolver, node, edges, lake)
        gaps |= lost
        rows.gaps.update((Table(system, table), gap._replace(sources=None)) for gap in gaps)
        for gap in sorted(_fewer(gaps), key=str):
            sources = gap.sources and sorted({_table(name, met).table for name in gap.sources if name})
            # One that could come from anywhere trails every answer, so it is enough that one of a kind does.
            if sources is None and gap.reason in unbounded:
                sources = []
            elif sources is None:
                unbounded.add(gap.reason)
            reason = "not_followed" if gap.reason == "not_understood" else gap.reason
            own = {"table_name": table, "column_name": gap.column, "reason": reason, "sources": sources}
            rows.doubts.append(own | {"detail": gap.detail, "writer": writer})
        doubted = {gap.column for gap in gaps}
        traced = {e.column for e in edges if e.source_column}
        place = {"system": system, "table_name": table, "writer": writer}
        rows.nodes.append(place | {name: getattr(node, name) for name in ("kind", "title", "owner", "url")})
        for name, one in fields.items():
            state = "traced" if name not in doubted else "partial" if name in traced else "missing"
            rows.nodes.append(
                place | {"column_name": name, "kind": one.kind, "title": one.title, "state": state}
            )
    shown = _behind(charts, edges_of)
    for name, edges in edges_of.items():
        system, table = met.tables[name]
        for edge in (*edges, *_required(needed[name], edges, shown[name])):
            source_system, source_table = (
                _table(edge.source_table, met) if edge.source_table else (None, None)
            )
            ends = {"source_system": source_system, "source_table": source_table}
            ends |= {"target_system": system, "target_table": table, "target_column": edge.column}
            parts = [part._asdict() for part in edge.fields] or None
            rows.edges.append(edge._asdict() | ends | {"fields": parts, "writer": writer})


def _needs(
    rows: Lineage, resolver: Resolver, node: Node, edges: set[Edge], lake: Warehouses
) -> tuple[set[tuple[str, str]], set[Gap]]:
    """The columns that a node fails without, and gaps for those that were dropped."""
    met, needed, gaps = resolver.met, set[tuple[str, str]](), set[Gap]()
    own = met.tables[resolver.table(node)]
    for need, is_column in set(resolver.needs(node)):
        name = need.detail if need.reason in _UNPLACED else need.column
        if not (name and need.table) or need.table in met.ambiguous or UNKNOWN_WORD in name.lower():
            continue
        source = _table(need.table, met)
        rows.needs.append(((*source, name), own))
        if need.role == GAP:
            if is_column and need.reason == "unknown_column":
                rows.gaps.add((own, Gap(need.reason, name, None, None)))
            for lost in (old for old in lake.removed.get(source, ()) if old.lower() == name.lower()):
                gaps.add(Gap("unknown_column", name, None, (need.table,)))
                needed.add((need.table, lost))
        elif UNKNOWN_WORD not in need.table.lower() and (is_column or _has(name, source, edges, lake)):
            needed.add((need.table, name))
    return needed, gaps


def _has(column: str, table: Table, edges: set[Edge], lake: Warehouses) -> bool:
    listed = lake.schemas[table].columns if table in lake.schemas else ()
    return any(one.name == column for one in listed) or any(edge.source_column == column for edge in edges)


def _behind(
    charts: list[tuple[str, str | None]], edges_of: Mapping[str, set[Edge]]
) -> defaultdict[str, set[str | None]]:
    """For each node, the fields that some chart depends on."""
    sources = defaultdict(list)
    for name, edges in edges_of.items():
        for edge in edges:
            sources[name, edge.column].append((edge.source_table or "", edge.source_column))
    shown: defaultdict[str, set[str | None]] = defaultdict(set)
    waiting = list(charts)
    while waiting:
        name, column = waiting.pop()
        if column not in shown[name]:
            shown[name].add(column)
            waiting += [(name, None), *sources.get((name, column), ())]
    return shown


def _required(needed: set[tuple[str, str]], edges: set[Edge], shown: set[str | None]) -> Iterator[Edge]:
    """A column that has its own way to a chart gets none, or each would lead to all of the node's charts."""
    taken = {(e.source_table, e.source_column) for e in edges if not shown or e.column in shown}
    return (Edge(*source, None, "indirect", REQUIRED) for source in sorted(needed) if source not in taken)


def _value(resolver: Resolver, node: Node, one: Field) -> Value:
    try:
        return resolver.value(node, one)
    except RecursionError:
        return Value("?", gap_sources("too_complex", "its steps are nested too deep"))


def _table(name: str, met: Met) -> Table:
    return met.tables.get(name) or Table("external", name)  # a file, which was not looked up


def _with_removed(edges: frozenset[Edge], gaps: frozenset[Gap], met: Met, lake: Warehouses) -> list[Edge]:
    """A field that reads a column which has since been dropped keeps its edge: that is what broke."""
    broken = {
        (table, gap.column): Edge(table, name, gap.column, "direct", "transformation")
        for gap in gaps
        if gap.reason == "unknown_column"
        for table in gap.sources or ()
        for name in lake.removed.get(_table(table, met), ())
        if name.lower() == gap.detail.lower()
    }
    kept = (e for e in edges if e.source_column or (e.source_table, e.column) not in broken)
    return [*kept, *broken.values()]


def _certain(edges: list[Edge], met: Met) -> tuple[set[Edge], set[Gap]]:
    """Those whose source is known, and gaps for the others."""
    certain, gaps = set(), set()
    for edge in edges:
        table = edge.source_table or ""
        if found := met.ambiguous.get(table):
            detail = f"{table} could be {', '.join(':'.join(one) for one in found[:5])}"
            gaps.add(Gap("ambiguous_table", detail, edge.column, tuple(map(met.name, found))))
        elif UNKNOWN_WORD in table.lower():
            gaps.add(Gap("dynamic_sql", "a table's name is not in the files", edge.column))
        elif UNKNOWN_WORD in (edge.source_column or "").lower():
            gaps.add(Gap("dynamic_sql", "a column's name is not in the files", edge.column, (table,)))
            certain.update(
                [Edge(table, None, edge.column, edge.kind, edge.transform)] * (edge.kind == "direct")
            )
        else:
            certain.add(edge)
    return certain, gaps


def _fewer(gaps: frozenset[Gap]) -> set[Gap]:
    whole = {gap: gap._replace(column=None) for gap in gaps}
    counts = Counter(whole.values())
    return {one if counts[one] > _MOST_ALIKE or one in gaps else gap for gap, one in whole.items()}
