"""The lake's tables that a project may mean, and which of them each of its connections does mean."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from harvester.declared.known import Known
from harvester.declared.known import Node as Table
from harvester.lineage.model import Column, TableSchema
from harvester.names import join, last_part, split
from harvester.records import Connection, Project
from harvester.sql_files import load_queries

_STEM = re.compile(r"[^\W\d]+")  # a shard's name is found by that of its family
GENERIC = "generic"
# A tool often reaches one of these through another's driver.
_KIN = ({"postgres", "redshift"}, {"spark", "databricks", "hive"}, {"trino", "presto", "athena"})


class Warehouses:
    """Serves one commit, or one preview."""

    def __init__(self, db: DuckDBPyConnection, known: Known, projects: Iterable[Project]) -> None:
        self.known = known
        self._by_stem: dict[str, list[tuple[Table, set[str]]]] = defaultdict(list)
        for table in known.nodes:
            stems = _STEM.findall(last_part(table.table).lower()) or [""]
            self._by_stem[stems[0]].append((table, set(stems)))
        self._named = {id(project): self._tables_in(project) for project in projects}
        wanted = {table for tables in self._named.values() for table in tables}
        names = known.columns(wanted)
        rows = db.execute(load_queries(__file__, "tables.sql")["schemas"]).fetchall()
        self.schemas: dict[Table, TableSchema] = {}
        self.removed: dict[Table, list[str]] = {}
        for system, name, ordered, added, removed in rows:
            table = Table(system, name)
            columns = {c["name"]: c["data_type"] for c in ordered or ()}
            seen, is_listed = names.get(table) or ([], False)
            if ordered or not is_listed:
                columns |= {new: columns.get(new) for new in added or ()}
            if not (is_listed and ordered):
                columns |= {new: columns.get(new) for new in seen}
            self.removed[table] = removed or []
            listed = tuple(Column(*pair) for pair in columns.items() if pair[0] not in self.removed[table])
            self.schemas[table] = TableSchema(name, listed, is_listed and bool(ordered))

    def _tables_in(self, project: Project) -> list[Table]:
        """Those whose names' words are all in it: more than it uses, but found without parsing."""
        texts = (
            text
            for node in project.nodes
            for part in (node.table, node.sql, node.setup, *(f.sql for f in node.fields + node.conditions))
            for text in part
        )
        words = {"", *_STEM.findall(" ".join(texts).lower())}
        return sorted(t for word in words for t, stems in self._by_stem.get(word, ()) if stems <= words)

    def named_by(self, project: Project) -> list[Table]:
        return self._named[id(project)]

    def widen(self, table: Table, proposed: TableSchema) -> None:
        old = self.schemas[table]
        columns = {column.name: column for column in (*proposed.columns, *old.columns)}
        self.schemas[table] = proposed._replace(columns=tuple(columns.values()))

    def bearing_on(self, project: Project) -> object:
        """All that the lake has a say in, when the project is resolved."""
        named = self._named[id(project)]
        return sorted(self.known.dialects.items()), [(t, self.schemas[t], self.removed[t]) for t in named]

    def connect(self, project: Project, own: Connection) -> tuple[Connection, Sequence[str]]:
        """The connection with the system that its unknown tables are in, and the systems to look in."""
        dialects = self.known.dialects
        if own.system:
            fitting = [name for name in dialects if name.lower() == own.system.lower()] or [own.system]
        elif own.dialect_is_guess:
            fitting = list(dialects)
        else:
            fitting = [name for name in dialects if dialects[name] == own.dialect]
            fitting = fitting or [name for name in dialects if not dialects[name]]
            if not fitting:
                kin = next((family for family in _KIN if own.dialect in family), set())
                alike = [name for name in dialects if dialects[name] in kin]
                return replace(own, system=own.dialect or GENERIC), alike
        votes = Counter(table.system for table in self._named[id(project)] if table.system in fitting)
        likeliest = [name for name, _ in votes.most_common(1)] or fitting * (len(fitting) == 1)
        system = likeliest[0] if likeliest else own.dialect or GENERIC
        return replace(own, system=system, dialect=dialects.get(system) or own.dialect), fitting


@dataclass(slots=True)
class Met:
    """The tables that one project has asked for. The resolver knows each by one name, with no system."""

    tables: dict[str, Table] = field(default_factory=dict)
    ambiguous: dict[str, list[Table]] = field(default_factory=dict)

    def name(self, table: Table) -> str:
        if self.tables.setdefault(table.table, table) == table:
            return table.table
        return self.apart(table)

    def apart(self, table: Table) -> str:
        name = join([f"\x00{table.system}", *split(table.table)])
        self.tables[name] = table
        return name


@dataclass(frozen=True, slots=True)
class ConnectionSchemas:
    warehouses: Warehouses
    system: str
    systems: Sequence[str]
    met: Met
    database: str | None  # the connection's, which a name with no schema is not completed with

    def find(self, name: str) -> TableSchema | None:
        found = [t for t in self.warehouses.known.find(name, self.systems) if t in self.warehouses.schemas]
        if self.database and len(split(name)) == 1:
            found = [t for t in found if split(t.table.lower())[:-2] in ([], [self.database.lower()])]
        if len(found) == 1:
            return self.warehouses.schemas[found[0]]._replace(name=self.met.name(found[0]))
        if found:
            self.met.ambiguous[name] = found
        unknown = Table(self.system, name)
        if self.met.tables.setdefault(name, unknown) in self.warehouses.schemas:  # another system's
            return TableSchema(self.met.apart(unknown), (), complete=False)
        return None
