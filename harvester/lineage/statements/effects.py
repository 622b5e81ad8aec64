"""Collects what a statement writes and reads: matches values with columns, and makes edges of them."""

from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache

from harvester.lineage.compose import with_parts
from harvester.lineage.fields import as_read, without_length
from harvester.lineage.model import Column, Edge, Effect, FieldEdge, Gap, Read, TableSchema, Write
from harvester.lineage.parsing.tokens import Tokens
from harvester.lineage.query.nested import as_type
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.stored_parts import is_built, leaves
from harvester.lineage.query.values import (
    DIRECT,
    GAP,
    INPUT,
    PRESENT,
    Columns,
    Relation,
    Source,
    Unnamed,
    Value,
    kept_by,
    only_gap,
    tables_of,
)
from harvester.lineage.wording import alternatives, finish
from harvester.names import is_variable, split

_CATALOG_SCHEMAS = frozenset({"information_schema", "pg_catalog", "sys"})
_BY_STRENGTH = sorted(DIRECT, key=DIRECT.__getitem__)

GENERATED = " GENERATED"  # ends the type of a column that an INSERT by position passes over


class EffectBuilder:
    """The effects of one statement, in order, and the scope that holds its CTEs."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.resolution = scope.resolution
        self.names = scope.resolution.names
        self.rules = scope.resolution.rules
        self.trees = scope.resolution.trees
        self.effects: list[Effect] = []
        self.declared: dict[str, str] = {}  # the types of the variables that this statement declares
        self._read: set[Source] = set()

    def query(self, tokens: Tokens) -> Relation:
        return self.resolution.query(self.trees.query(tokens), self.scope)

    def column_name(self, tokens: Tokens) -> str:
        return self.rules.spell(*tokens.name()[-1])

    def read(self, relation: Relation) -> None:
        self._read.update(relation.rows, *(value.sources for value in relation.columns.everything()))

    def write(
        self, target: "Target", replaces: bool = False, lasting: bool = False, overwrites: bool = False
    ) -> None:
        edges, gaps = target.edges()
        columns = tuple(column for column in target.values if column) if overwrites else ()
        self.effects.append(
            Write(target.schema.name, edges, gaps, replaces, lasting, columns, target.borrows_names)
        )
        if not lasting:
            self._read.update(target.rows, *(v.sources for values in target.values.values() for v in values))

    def unseen(self, reason: str, detail: str) -> None:
        """The statement may decide what is written, though we cannot tell where."""
        self.effects.append(Write(None, gaps=frozenset({Gap(reason, detail)})))

    def finish(self) -> tuple[Effect, ...]:
        named = {(s.table, as_read(s.column, s.field)) for s in self._read if s.table and s.column}
        with_columns = {table for table, _ in named}
        unnamed = {
            (source.table, None)
            for source in self._read
            if source.table and (source.table not in with_columns or source.reason == "schema_unknown")
        }
        unlisted = (s for s in self._read if s.role == GAP and not _is_catalog(s.table))
        gaps = _gaps((s, None) for s in unlisted if not is_variable(s.table or ""))
        if named or unnamed or gaps:
            self.effects.append(Read(frozenset(named | unnamed), gaps, frozenset(self.resolution.joins)))
        return tuple(self.effects)


@lru_cache(maxsize=1024)
def _spellings(columns: tuple[Column, ...]) -> dict[str, str]:
    return {name.lower(): name for name, _ in columns} | {name: name for name, _ in columns}


class Target:
    """A table that is being written. The column None stands for columns that cannot be named."""

    def __init__(self, schema: TableSchema) -> None:
        self.schema = schema
        self.values: dict[str | None, list[Value]] = {}
        self.rows: set[Source] = set()
        self.borrows_names = False
        self.types = dict(schema.columns)
        self._spellings = _spellings(schema.columns)

    def spell(self, column: str) -> str:
        return self._spellings.get(column) or self._spellings.get(column.lower()) or str(column)

    def has(self, column: str) -> bool:
        return column in self._spellings or column.lower() in self._spellings

    def set(self, column: str | None, value: Value) -> None:
        column = self.spell(column) if column else None
        if column is None:
            value = value.whole()
        elif value.data_type or is_built(value):
            value = as_type(value, self.types.get(column))
        self.values.setdefault(column, []).append(value)

    def set_by_name(self, columns: Columns) -> None:
        columns = columns.by_name()
        for name, value in columns:
            self.set(name, value)
        for rest in columns.rests:
            self.set(None, rest.whole)

    def edges(self) -> tuple[frozenset[Edge], frozenset[Gap]]:
        edges: list[Edge] = []
        unknown: list[tuple[Source, str | None]] = []
        indirect: dict[tuple[str | None, str | None, str | None, str], set[str]] = {}
        present: set[str | None] = set()

        nested: set[str | None] = set()  # the columns whose edges have parts

        def note_others(sources: Iterable[Source], column: str | None) -> None:
            for source in sources:
                if source.field:
                    nested.add(column)
                if source.role == GAP:
                    unknown.append((source, column))
                elif source.role == PRESENT:
                    present.add(source.table)
                elif source.table and source.role not in DIRECT:
                    key = source.table, source.column, column, source.role
                    indirect.setdefault(key, set()).add(source.expression or "")

        for column, values in self.values.items():
            edges += _direct(column, values)
            for value in values:
                note_others(_with_whole_text(value, value.sources), column)
                if column and (is_built(value) or _loses_fields(value)):
                    nested.add(column)
        note_others(self.rows, None)
        for (table, source_column, column, role), texts in indirect.items():
            edges.append(
                Edge(table, source_column, column, "indirect", role, alternatives(set(map(finish, texts))))
            )
        # A table that gives rows but no column is a source all the same.
        others = {edge.source_table for edge in edges} | {self.schema.name}
        role = "join" if len(present) > 1 else "filter"
        edges += [Edge(table, None, None, "indirect", role) for table in present - others]
        return frozenset(self._by_field(edges, nested) if nested else edges), _gaps(unknown)

    def _by_field(self, edges: list[Edge], nested: Collection[str | None]) -> Iterator[Edge]:
        parts: dict[tuple[str | None, ...], list[FieldEdge]] = {}
        for column in nested:
            rows = [Value("", frozenset(self.rows), computed=False)] if column is None else []
            for value in self.values.get(column, []) + rows:
                for (table, source_column, kind), part in _parts(value):
                    parts.setdefault((table, source_column, column, kind), []).append(part)
        for edge in edges:
            how = edge.transform if edge.kind == "indirect" else edge.kind
            yield with_parts(edge, parts.pop((edge.source_table, edge.source_column, edge.column, how), ()))
        for (_, _, column, how), constants in parts.items():
            if how == "constant":
                yield with_parts(Edge(None, None, column, "constant"), constants)


def _loses_fields(value: Value) -> bool:
    """An identity keeps them, unless its edge says otherwise."""
    return not value.computed and any(
        s.column and s.role == "identity" and not value.keeps(s) for s in value.sources - value.kept
    )


def _parts(whole: Value) -> Iterator[tuple[tuple[str | None, str | None, str], FieldEdge]]:
    """Each with its edge's source, and kind or indirect transform."""
    for field, value, sources, left_out in leaves(whole):
        if field and INPUT not in whole.sources and not any(s.role in (*DIRECT, GAP) for s in value.sources):
            yield (None, None, "constant"), FieldEdge(None, field, None, None)
        for source in _with_whole_text(value, sources):
            keeps, text = source.role in DIRECT and value.keeps(source), source.expression
            if source.role not in DIRECT:
                kind = transform = source.role
            elif source.is_unchanged and (not value.computed or (value.picked and keeps)):
                kind, transform, text = "direct", "identity", None
            else:
                kind, transform = "direct", _BY_STRENGTH[max(DIRECT[source.role], value.computed)]
                text = value.text if value.computed else text
            read, unread = without_length(source.field)
            part = FieldEdge(
                read, field, transform, finish(text) if text else None, keeps, left_out if keeps else unread
            )
            yield (source.table, source.column, kind), part


def _with_whole_text(value: Value, sources: Iterable[Source]) -> Iterable[Source]:
    """A rank or a CASE of constants has no direct edge to show its logic, so its indirect ones do."""
    if not value.computed or any(source.role in DIRECT for source in value.sources):
        return sources
    return [
        source.as_role(source.role, value.text) if source.role in ("conditional", "window") else source
        for source in sources
    ]


def _is_catalog(table: str | None) -> bool:
    """Nobody lists the columns of the warehouse's own catalog, and they hold none of the users' data."""
    return table is not None and not _CATALOG_SCHEMAS.isdisjoint(split(table.lower())[:-1])


def _direct(column: str | None, values: list[Value]) -> list[Edge]:
    """One edge from each source, with the strongest transform on any of its ways."""
    ways: dict[tuple[str | None, str | None], tuple[int, set[str]]] = {}
    entered = with_gaps = False
    kept = kept_by(values) if len(values) > 1 else values[0].kept
    for value in values:
        text = finish(value.text) if value.computed else None
        for source in value.sources:
            if source.role not in DIRECT:
                entered, with_gaps = entered or source == INPUT, with_gaps or source.role == GAP
                continue
            key = source.table, source.column
            strength, texts = ways.get(key) or (int(value.computed), set())
            if expression := text or (source.expression and finish(source.expression)):
                texts.add(expression)
            ways[key] = max(strength, DIRECT[source.role], value.computed), texts
    edges = [
        Edge(
            table,
            source_column,
            column,
            "direct",
            _BY_STRENGTH[strength],
            alternatives(texts) if texts else None,
            keeps_fields=bool(strength and kept) and Source(table, source_column) in kept,
        )
        for (table, source_column), (strength, texts) in ways.items()
    ]
    if entered and not any(source_column for _, source_column in ways):
        edges.append(Edge(None, None, column, "input"))
    elif not ways and not with_gaps and column:
        edges.append(Edge(None, None, column, "constant"))
    return edges


def _gaps(sources: Iterable[tuple[Source, str | None]]) -> frozenset[Gap]:
    by_gap: dict[tuple[str, str, str | None], set[str | None]] = {}
    for source, column in sources:
        by_gap.setdefault((source.reason, source.detail, column), set()).add(source.table)
    return frozenset(
        Gap(*key, None if None in tables else tuple(sorted(filter(None, tables))))
        for key, tables in by_gap.items()
    )


def place_columns(
    target: Target, listed: list[str] | None, row: Columns, fixed: Collection[str] = ()
) -> None:
    """By position: into the listed columns, or else into all but those that a PARTITION clause fixes."""
    schema = target.schema
    if listed is None and not (schema.complete and schema.columns):
        _into_unknown(target, row)
        return
    names = listed or [
        column.name
        for column in schema.columns
        if column.name.lower() not in fixed and not (column.data_type or "").endswith(GENERATED)
    ]
    if listed is None and not row.rests and len(row.names) > len(names):
        _into_outdated(target, names, row)
        return
    for place, name in enumerate(names if row.rests else names[: len(row.names)]):
        target.set(name, row.at(place, len(names)))


def _into_unknown(target: Target, row: Columns) -> None:
    """With no columns to go by, the query's names stand for the table's."""
    target.borrows_names = True
    for name, value in row:
        if isinstance(name, Unnamed):
            _unplaced(target, value, "schema_unknown", target.schema.name)
        else:
            target.set(name, value)
    for rest in row.rests:
        target.set(None, rest.whole)


def _into_outdated(target: Target, names: list[str], row: Columns) -> None:
    """The counts differ, so a position counts only where the names agree too."""
    for place, (name, value) in enumerate(row):
        if place < len(names) and names[place].lower() == name.lower():
            target.set(name, value)
        else:
            _unplaced(
                target,
                value,
                "unknown_column",
                f"the values do not match the known columns of {target.schema.name}",
            )


def is_short(target: Target, row: Columns) -> bool:
    takers = sum(not (column.data_type or "").endswith(GENERATED) for column in target.schema.columns)
    return not row.rests and len(row.names) < takers


def place_agreeing(target: Target, row: Columns) -> None:
    """The catalog does not say which columns are passed over. The usual one is a leading identity."""
    names = [column.name for column in target.schema.columns][-len(row.names) :]
    _into_outdated(target, names, row)


def _unplaced(target: Target, value: Value, reason: str, detail: str) -> None:
    if any(source.column and source.role in DIRECT for source in value.sources):
        gap = only_gap(reason, detail, tables_of(value.sources))
        value = Value(value.text, value.sources | gap, value.computed)
    target.set(None, value)


def place_by_name(target: Target, row: Columns, extras: bool = True) -> None:
    """`extras` says whether a column that the table is not known to have is written too."""
    schema, row = target.schema, row.by_name()
    if not (schema.complete and schema.columns):
        target.set_by_name(row)
        return
    for column in schema.columns:
        if (row.place(column.name) is not None or not extras) and (found := row.get(column.name)):
            target.set(column.name, found[1])
    if extras:
        target.set_by_name(row.without({column.name.lower() for column in schema.columns}))
