"""Collects what a statement writes and reads, and turns links into flows."""

from collections.abc import Iterable
from functools import lru_cache

from harvester.lineage.model import Column, Doubt, Effect, Flow, Read, TableSchema, Write
from harvester.lineage.parsing.tokens import Cursor
from harvester.lineage.query.columns import Columns, Relation
from harvester.lineage.query.scope import Scope
from harvester.lineage.query.values import DIRECT, DOUBT, INPUT, PRESENT, Link, Value
from harvester.lineage.wording import alternatives, finish

_CATALOG_SCHEMAS = frozenset({"information_schema", "pg_catalog", "sys"})
_BY_STRENGTH = sorted(DIRECT, key=DIRECT.__getitem__)


class Output:
    """The effects of one statement, in order, and the scope that holds its CTEs."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.analysis = scope.analysis
        self.names = scope.analysis.names
        self.rules = scope.analysis.rules
        self.trees = scope.analysis.trees
        self.effects: list[Effect] = []
        self._read: set[Link] = set()

    def query(self, cursor: Cursor) -> Relation:
        return self.analysis.query(self.trees.query(cursor), self.scope)

    def column_name(self, cursor: Cursor) -> str:
        return self.rules.spell(*cursor.name()[-1])

    def read(self, relation: Relation) -> None:
        self._read.update(relation.rows, *(value.links for value in relation.columns.everything()))

    def write(
        self, target: "Target", replaces: bool = False, lasting: bool = False, overwrites: bool = False
    ) -> None:
        flows, doubts = target.flows()
        columns = tuple(column for column in target.values if column) if overwrites else ()
        self.effects.append(
            Write(target.schema.name, flows, doubts, replaces, lasting, columns, target.borrows_names)
        )
        if not lasting:
            self._read.update(target.rows, *(v.links for values in target.values.values() for v in values))

    def finish(self) -> tuple[Effect, ...]:
        named = {
            (table, column) for table, column, role, _ in self._read if table and column and role != DOUBT
        }
        with_columns = {table for table, _ in named}
        unnamed = {
            (table, None)
            for table, _, role, note in self._read
            if table and (table not in with_columns or (role == DOUBT and note == "schema_unknown"))
        }
        doubts = _doubts((link, None) for link in self._read if link[2] == DOUBT and not _is_catalog(link[0]))
        if named or unnamed or doubts:
            self.effects.append(Read(frozenset(named | unnamed), doubts))
        return tuple(self.effects)


@lru_cache(maxsize=1024)
def _spellings(columns: tuple[Column, ...]) -> dict[str, str]:
    return {name.lower(): name for name, _ in columns} | {name: name for name, _ in columns}


class Target:
    """A table that is being written. The column None stands for columns that cannot be named."""

    def __init__(self, schema: TableSchema) -> None:
        self.schema = schema
        self.values: dict[str | None, list[Value]] = {}
        self.rows: set[Link] = set()
        self.borrows_names = False
        self._spellings = _spellings(schema.columns)

    def spell(self, column: str) -> str:
        return self._spellings.get(column) or self._spellings.get(column.lower()) or str(column)

    def has(self, column: str) -> bool:
        return column in self._spellings or column.lower() in self._spellings

    def set(self, column: str | None, value: Value) -> None:
        self.values.setdefault(self.spell(column) if column else None, []).append(value)

    def set_by_name(self, columns: Columns) -> None:
        for name, value in columns:
            self.set(name, value)
        for rest in columns.rests:
            self.set(None, rest.whole)

    def flows(self) -> tuple[frozenset[Flow], frozenset[Doubt]]:
        flows: list[Flow] = []
        doubtful: list[tuple[Link, str | None]] = []
        indirect: dict[tuple[str | None, str | None, str | None, str], set[str]] = {}
        present: set[str | None] = set()

        def note_others(links: Iterable[Link], column: str | None) -> None:
            for link in links:
                table, source, role, note = link
                if role == DOUBT:
                    doubtful.append((link, column))
                elif role == PRESENT:
                    present.add(table)
                elif table and role not in DIRECT:
                    indirect.setdefault((table, source, column, role), set()).add(note or "")

        for column, values in self.values.items():
            flows += _direct(column, values)
            for value in values:
                note_others(_with_whole_text(value), column)
        note_others(self.rows, None)
        for (table, source, column, role), notes in indirect.items():
            flows.append(Flow(table, source, column, "indirect", role, alternatives(set(map(finish, notes)))))
        # A table that gives rows but no column is a source all the same.
        others = {flow.source_table for flow in flows} | {self.schema.name}
        role = "join" if len(present) > 1 else "filter"
        flows += [Flow(table, None, None, "indirect", role) for table in present - others]
        return frozenset(flows), _doubts(doubtful)


def _with_whole_text(value: Value) -> Iterable[Link]:
    """A rank or a CASE of constants has no direct edge to show its logic, so its indirect ones do."""
    if not value.computed or any(link[2] in DIRECT for link in value.links):
        return value.links
    return [(*link[:3], value.text) if link[2] in ("conditional", "window") else link for link in value.links]


def _is_catalog(table: str | None) -> bool:
    """Nobody lists the columns of the warehouse's own catalog, and they hold none of the users' data."""
    return table is not None and not _CATALOG_SCHEMAS.isdisjoint(table.lower().split(".")[:-1])


def _direct(column: str | None, values: list[Value]) -> list[Flow]:
    """One flow from each source, with the strongest transform on any of its ways."""
    ways: dict[tuple[str | None, str | None], tuple[int, set[str]]] = {}
    entered = doubted = False
    for value in values:
        text = finish(value.text) if value.computed else None
        for link in value.links:
            table, source, role, note = link
            if role not in DIRECT:
                entered, doubted = entered or link == INPUT, doubted or role == DOUBT
                continue
            strength, texts = ways.get((table, source)) or (int(value.computed), set())
            if expression := text or (note and finish(note)):
                texts.add(expression)
            ways[table, source] = max(strength, DIRECT[role], value.computed), texts
    flows = [
        Flow(table, source, column, "direct", _BY_STRENGTH[strength], alternatives(texts) if texts else None)
        for (table, source), (strength, texts) in ways.items()
    ]
    if entered and not any(source for _, source in ways):
        flows.append(Flow(None, None, column, "input"))
    elif not ways and not doubted and column:
        flows.append(Flow(None, None, column, "constant"))
    return flows


def _doubts(links: Iterable[tuple[Link, str | None]]) -> frozenset[Doubt]:
    sources: dict[tuple[str, str, str | None], set[str | None]] = {}
    for (table, detail, _, reason), column in links:
        sources.setdefault((reason or "", detail or "", column), set()).add(table)
    return frozenset(
        Doubt(*key, None if None in tables else tuple(sorted(filter(None, tables))))
        for key, tables in sources.items()
    )
