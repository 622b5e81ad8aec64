"""Pure operations on a table's edges and gaps. A statement runs many times, so the results are remembered."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from harvester.lineage.compose import compose, merge_edges, requalified, reworded, with_parts
from harvester.lineage.fields import EVERY, ByField, as_read, column_and_field, extended, without_length
from harvester.lineage.model import Edge, Evidence, FieldEdge, Gap, Joins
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
    return frozenset(reworded(edge, partial(_CONSTANT.sub, "?")) for edge in edges)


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
def as_filled(lineage: TableLineage) -> TableLineage:
    """A dbt model fills its scratch table as it makes it, so an empty one is meant: `WHERE 1 = 0`."""
    return lineage._replace(gaps=frozenset(gap for gap in lineage.gaps if gap.detail != _NEVER_FILLED.detail))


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
    return edge.source_column == edge.column and edge.transform in ("identity", None) and not edge.fields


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
    written = _Written(source)
    whole = written.by_column.get(None, [])
    edges = {inner for inner in whole if inner.kind == "indirect"}
    gaps = {gap for gap in source.gaps if gap.column is None}
    for outer in reading:
        column = outer.source_column and written.spelled(outer.source_column)
        if column and column in written.by_column:
            edges.update(
                edge._replace(evidence=_weaker(outer, inner)) for edge, inner in written.composed(outer)
            )
        else:
            edges.update(_from_whole_table(outer, whole if column else list(source.edges), bool(source.gaps)))
        for gap in source.gaps:
            if gap.column and column in (None, written.spelled(gap.column)):
                gaps.add(gap._replace(column=outer.column))
    return TableLineage(frozenset(edges), frozenset(gaps))


class _Written:
    """A table's edges, by the column and the field that they write."""

    def __init__(self, lineage: TableLineage) -> None:
        self.by_column: dict[str | None, list[Edge]] = {}
        for edge in lineage.edges:
            self.by_column.setdefault(edge.column, []).append(edge)
        self._by_case = {column.lower(): column for column in sorted(filter(None, self.by_column))}
        self._by_field: dict[str, ByField[int]] = {}

    def spelled(self, column: str) -> str:
        """As it is, or else in another letter case."""
        return column if column in self.by_column else self._by_case.get(column.lower(), column.lower())

    def direct(self, column: str, field: str | None) -> list[Edge]:
        """The edges from the sources of a column's values, or of one field's."""
        if field is None:
            return [e for e in self.by_column.get(self.spelled(column), ()) if e.kind == "direct"]
        path, unread = without_length(field)
        reading = Edge("", column, None, "direct", fields=(FieldEdge(path, None, None, None, False, unread),))
        return [edge for edge, inner in self.composed(reading) if inner.kind == "direct"]

    def composed(self, outer: Edge) -> Iterator[tuple[Edge, Edge]]:
        """What an edge that reads one of the columns comes to, each with the edge that it went on by."""
        column = self.spelled(outer.source_column or "")
        inners = self.by_column.get(column, [])
        if outer.fields:
            if column not in self._by_field:
                parts = ((part.target_field, n) for n, edge in enumerate(inners) for part in edge.parts)
                self._by_field[column] = ByField(parts)
            near = self._by_field[column].near
            # A field that no writer is known to name may be any of them under another name.
            parts_read = (
                part
                if near(part.source_field)
                else part._replace(source_field=None, keeps_fields=False, except_fields=())
                for part in outer.fields
            )
            outer = outer._replace(fields=tuple(parts_read))
            inners = [inners[n] for n in {n for part in outer.fields for n in near(part.source_field)}]
        return ((edge, inner) for inner in inners if (edge := compose(outer, inner)))


def _from_whole_table(outer: Edge, inners: list[Edge], has_gap: bool) -> set[Edge]:
    """Where one of the two sides names no column, only the source table is known."""
    edges = set()
    parts = [FieldEdge(None, part.target_field, part.transform, part.expression) for part in outer.fields]
    unnamed = with_parts(outer._replace(source_column=None, keeps_fields=False), parts)
    for inner in inners:
        if inner.kind == "direct":
            edges.add(unnamed._replace(source_table=inner.source_table))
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
    written = {name: _Written(source) for name, source in sources if not isinstance(source, str)}
    found: set[tuple[str, str | None]] = set()
    for table, read in columns:
        source = stands_for.get(table, table)
        if isinstance(source, str):
            found.add((source, read))
            continue
        column, field = column_and_field(read)
        for edge in source.edges if column is None else written[table].by_column.get(None, ()):
            if edge.source_table and edge.kind == "direct":
                found.add((edge.source_table, None))
        for edge in written[table].direct(column, field) if column else ():
            for part in edge.parts:
                path = extended(part.source_field, EVERY if EVERY in part.except_fields else None)
                found.add((edge.source_table or "", as_read(edge.source_column, path)))
    return frozenset(found)


@lru_cache(maxsize=_REMEMBERED)
def joins_through(joins: Joins, sources: Sources) -> Joins:
    """Those whose sides each come to one stored column."""
    found = set()
    for pair in joins:
        left, right = (sorted(columns_through(frozenset({side}), sources), key=str) for side in pair)
        keys = sorted((table, column) for table, column in (*left, *right) if table and column)
        if len(left) == len(right) == 1 and len(keys) == 2:
            found.add((keys[0], keys[1]))
    return frozenset(found)


@lru_cache(maxsize=_REMEMBERED)
def with_spellings(lineage: TableLineage, respelling: Respelling) -> TableLineage:
    names: dict[str | None, str] = dict(respelling)
    return TableLineage(
        frozenset(edge._replace(column=names.get(edge.column, edge.column)) for edge in lineage.edges),
        frozenset(gap._replace(column=names.get(gap.column, gap.column)) for gap in lineage.gaps),
    )


def _spellings(column: str, known: Collection[str | None]) -> set[str | None]:
    """Those of some names that mean a column: its own, or else any that differs in letter case."""
    return (
        {column} if column in known else {name for name in known if name and name.lower() == column.lower()}
    )


def renamed_column(lineage: TableLineage, old: str, new: str | None) -> TableLineage:
    """The table's own column gets a new name, or is dropped."""

    spellings = _spellings(
        old, {edge.column for edge in lineage.edges} | {gap.column for gap in lineage.gaps}
    )
    is_it = spellings.__contains__

    edges = (
        e._replace(column=new) if is_it(e.column) else e for e in lineage.edges if new or not is_it(e.column)
    )
    gaps = (
        g._replace(column=new) if is_it(g.column) else g for g in lineage.gaps if new or not is_it(g.column)
    )
    return TableLineage(merge_edges(edges), frozenset(gaps))


def without_column(lineage: TableLineage, table: str, column: str, old: TableLineage) -> TableLineage:
    """The columns that were filled from a dropped one of their own table inherit its sources."""
    rest = renamed_column(lineage, column, None)
    names = _spellings(column, {edge.column for edge in old.edges}) | {column}
    reading = [
        edge
        for edge in rest.edges
        if edge.source_table == table and edge.kind == "direct" and edge.source_column in names
    ]
    if not reading:
        return rest
    source = TableLineage(
        frozenset(e for e in old.edges if (e.column in names if e.column else e.kind != "indirect")),
        frozenset(gap for gap in old.gaps if gap.column in names),
    )
    if not source.edges and not source.gaps:
        return rest
    return TableLineage(rest.edges.difference(reading), rest.gaps).joined(pass_through(reading, source))


def renamed_source_column(lineage: TableLineage, table: str, old: str, new: str) -> TableLineage:
    as_renamed = Edge(table, new, old, "direct", "identity")
    names = _spellings(old, {edge.source_column for edge in lineage.edges if edge.source_table == table})
    renamed = {
        edge: compose(edge, as_renamed) or edge
        for edge in lineage.edges
        if edge.source_table == table and edge.source_column in names
    }
    # The other sources of an expression have it too.
    expressions = {edge.expression: now.expression for edge, now in renamed.items()}
    for edge, now in renamed.items():
        expressions |= {a.expression: b.expression for a, b in zip(edge.fields, now.fields, strict=False)}
    edges = (renamed.get(e) or reworded(e, lambda text: expressions.get(text) or text) for e in lineage.edges)
    return lineage._replace(edges=merge_edges(edges))
