"""Pure operations on a table's edges and gaps. A statement runs many times, so the results are remembered."""

import re
from functools import lru_cache
from typing import NamedTuple

from harvester.lineage.compose import compose, merge_edges, requalified
from harvester.lineage.model import Edge, Evidence, Gap
from harvester.replay.columns import Respelling

_REMEMBERED = 16384
_CONSTANT = re.compile(r"'(?:[^']|'')*'|\b\d[\w.]*")
_NEVER_FILLED = Gap("no_writer", "it reads a scratch table that nothing in the log fills", sources=())
Columns = frozenset[tuple[str, str | None]]


class TableLineage(NamedTuple):
    """What is known of where a table's values come from."""

    edges: frozenset[Edge] = frozenset()
    gaps: frozenset[Gap] = frozenset()

    def joined(self, other: "TableLineage") -> "TableLineage":
        return TableLineage(merge_edges(self.edges | other.edges), self.gaps | other.gaps)


# What each source of a statement stands for: a stored name, or the lineage of a hidden table.
Sources = tuple[tuple[str, str | TableLineage], ...]


@lru_cache(maxsize=_REMEMBERED)
def tables_read(edges: frozenset[Edge], gaps: frozenset[Gap]) -> tuple[str, ...]:
    names = {edge.source_table for edge in edges if edge.source_table}
    return tuple(sorted(names.union(*(gap.sources or () for gap in gaps))))


@lru_cache(maxsize=_REMEMBERED)
def tables_looked_at(columns: Columns) -> tuple[str, ...]:
    return tuple(sorted({table for table, _ in columns}))


@lru_cache(maxsize=_REMEMBERED)
def is_unresolved(lineage: TableLineage) -> bool:
    """Nothing is known of any column, so the statement must not end what was known."""
    return bool(lineage.gaps) and not any(edge.column for edge in lineage.edges)


@lru_cache(maxsize=_REMEMBERED)
def as_declared(edges: frozenset[Edge]) -> frozenset[Edge]:
    return frozenset(edge._replace(evidence="declared") for edge in edges)


@lru_cache(maxsize=_REMEMBERED)
def without_constants(edges: frozenset[Edge]) -> frozenset[Edge]:
    return frozenset(e._replace(expression=e.expression and _CONSTANT.sub("?", e.expression)) for e in edges)


@lru_cache(maxsize=_REMEMBERED)
def through(lineage: TableLineage, sources: Sources) -> TableLineage:
    """Put stored names in place of the statement's, and pass through hidden tables."""
    stands_for = dict(sources)
    edges = {edge for edge in lineage.edges if edge.source_table not in stands_for}
    gaps = {_with_sources(gap, stands_for) for gap in lineage.gaps}
    for name, source in sources:
        reading = [edge for edge in lineage.edges if edge.source_table == name]
        if isinstance(source, str):
            edges.update(edge._replace(source_table=source) for edge in reading)
        elif reading:
            passed = pass_through(reading, source)
            edges |= passed.edges
            gaps |= passed.gaps
    qualifiers = {name: _qualifier(source) for name, source in sources}
    return TableLineage(merge_edges(requalified(edge, qualifiers) for edge in edges), frozenset(gaps))


def _qualifier(source: str | TableLineage) -> str | None:
    names = (source,) if isinstance(source, str) else tables_read(source.edges, frozenset())
    return names[0] if len(names) == 1 else None


@lru_cache(maxsize=_REMEMBERED)
def without_self(lineage: TableLineage, name: str) -> TableLineage:
    """A dbt model reads itself to find what is new. What it finds there came from its own sources."""
    rest = TableLineage(frozenset(edge for edge in lineage.edges if edge.source_table != name), lineage.gaps)
    written = {edge.column for edge in rest.edges if edge.column}
    own = {edge for edge in lineage.edges - rest.edges if edge.column and not is_copy(edge)}
    traced = [edge for edge in own if edge.source_column in written]
    passed = pass_through(traced, rest).edges if traced else frozenset()
    return TableLineage(merge_edges(rest.edges | passed | own.difference(traced)), lineage.gaps)


@lru_cache(maxsize=_REMEMBERED)
def as_values(lineage: TableLineage) -> TableLineage:
    """What held for all rows holds for each column instead, as it does for a scalar subquery."""
    columns = {edge.column for edge in lineage.edges if edge.column} or {"value"}
    return TableLineage(
        merge_edges(edge._replace(column=edge.column or own) for edge in lineage.edges for own in columns),
        frozenset(gap._replace(column=gap.column or own) for gap in lineage.gaps for own in columns),
    )


@lru_cache(maxsize=_REMEMBERED)
def without_bare_tables(lineage: TableLineage) -> TableLineage:
    """A table that seemed to give only rows may have given its columns to a function."""
    named = {edge.source_table for edge in lineage.edges if edge.source_column}
    bare = {
        e for e in lineage.edges if e.kind == "indirect" and not (e.source_column or e.column or e.expression)
    }
    return lineage._replace(edges=lineage.edges - {edge for edge in bare if edge.source_table in named})


def is_copy(edge: Edge) -> bool:
    """Of a column into the one of the same name."""
    return edge.source_column == edge.column and edge.transform in ("identity", None)


def _with_sources(gap: Gap, stands_for: dict[str, str | TableLineage]) -> Gap:
    if not gap.sources:
        return gap
    names: set[str] = set()
    for name in gap.sources:
        source = stands_for.get(name, name)
        names.update([source] if isinstance(source, str) else tables_read(*source))
    return gap._replace(sources=tuple(sorted(names)))


def pass_through(reading: list[Edge], source: TableLineage) -> TableLineage:
    """What the edges that read a table come to, in terms of that table's own sources."""
    if not source.edges and not source.gaps:
        columns = {outer.column for outer in reading if outer.kind == "direct"}
        return TableLineage(gaps=frozenset(_NEVER_FILLED._replace(column=column) for column in columns))
    by_column: dict[str | None, list[Edge]] = {}
    for inner in source.edges:
        by_column.setdefault(inner.column and inner.column.lower(), []).append(inner)
    whole = by_column.get(None, [])
    edges = {inner for inner in whole if inner.kind == "indirect"}
    gaps = {gap for gap in source.gaps if gap.column is None}
    for outer in reading:
        column = outer.source_column and outer.source_column.lower()
        if column and column in by_column:
            composed = ((compose(outer, inner), inner) for inner in by_column[column])
            edges.update(edge._replace(evidence=_weaker(outer, inner)) for edge, inner in composed if edge)
        else:
            edges.update(_from_whole_table(outer, whole if column else list(source.edges), bool(source.gaps)))
        for gap in source.gaps:
            if gap.column and column in (None, gap.column.lower()):
                gaps.add(gap._replace(column=outer.column))
    return TableLineage(frozenset(edges), frozenset(gaps))


def _from_whole_table(outer: Edge, inners: list[Edge], has_gap: bool) -> set[Edge]:
    """Where one of the two sides names no column, only the source table is known."""
    edges = set()
    for inner in inners:
        if inner.kind == "direct":
            edges.add(outer._replace(source_table=inner.source_table, source_column=None))
        elif inner.kind == "input" and outer.kind == "direct":
            edges.add(inner._replace(column=outer.column))
    if not edges and not has_gap and outer.kind == "direct" and outer.column:
        edges.add(Edge(None, None, outer.column, "constant"))  # never written, so null
    return edges


def _weaker(outer: Edge, inner: Edge) -> Evidence:
    if outer.evidence == inner.evidence or inner.evidence == "both":
        return outer.evidence
    return inner.evidence if outer.evidence in ("both", "parsed") else outer.evidence


@lru_cache(maxsize=_REMEMBERED)
def columns_through(columns: Columns, sources: Sources) -> Columns:
    """The stored columns that a read comes to."""
    stands_for = dict(sources)
    found: set[tuple[str, str | None]] = set()
    for table, column in columns:
        source = stands_for.get(table, table)
        if isinstance(source, str):
            found.add((source, column))
            continue
        for edge in source.edges:
            if edge.source_table and edge.kind == "direct":
                if column is None or edge.column is None:
                    found.add((edge.source_table, None))
                elif edge.column.lower() == column.lower():
                    found.add((edge.source_table, edge.source_column))
    return frozenset(found)


@lru_cache(maxsize=_REMEMBERED)
def with_spellings(lineage: TableLineage, respelling: Respelling) -> TableLineage:
    names: dict[str | None, str] = dict(respelling)
    return TableLineage(
        frozenset(edge._replace(column=names.get(edge.column, edge.column)) for edge in lineage.edges),
        frozenset(gap._replace(column=names.get(gap.column, gap.column)) for gap in lineage.gaps),
    )


def renamed_column(lineage: TableLineage, old: str, new: str | None) -> TableLineage:
    """The table's own column gets a new name, or is dropped."""

    def is_it(column: str | None) -> bool:
        return column is not None and column.lower() == old.lower()

    edges = (
        e._replace(column=new) if is_it(e.column) else e for e in lineage.edges if new or not is_it(e.column)
    )
    gaps = (
        g._replace(column=new) if is_it(g.column) else g for g in lineage.gaps if new or not is_it(g.column)
    )
    return TableLineage(merge_edges(edges), frozenset(gaps))


def without_column(lineage: TableLineage, table: str, column: str, old: TableLineage) -> TableLineage:
    """The columns that were filled from a dropped one of their own table inherit its sources."""
    rest, key = renamed_column(lineage, column, None), column.lower()
    reading = [
        edge
        for edge in rest.edges
        if edge.source_table == table and edge.kind == "direct" and (edge.source_column or "").lower() == key
    ]
    if not reading:
        return rest
    source = TableLineage(
        frozenset(e for e in old.edges if (e.column.lower() == key if e.column else e.kind != "indirect")),
        frozenset(gap for gap in old.gaps if (gap.column or "").lower() == key),
    )
    if not source.edges and not source.gaps:
        return rest
    return TableLineage(rest.edges.difference(reading), rest.gaps).joined(pass_through(reading, source))


def renamed_source_column(lineage: TableLineage, table: str, old: str, new: str) -> TableLineage:
    as_renamed = Edge(table, new, old, "direct", "identity")
    renamed = {
        edge: compose(edge, as_renamed) or edge
        for edge in lineage.edges
        if edge.source_table == table and (edge.source_column or "").lower() == old.lower()
    }
    # The other sources of an expression have it too.
    expressions = {edge.expression: now.expression for edge, now in renamed.items()}
    edges = (
        renamed.get(edge) or edge._replace(expression=expressions.get(edge.expression, edge.expression))
        for edge in lineage.edges
    )
    return lineage._replace(edges=merge_edges(edges))
