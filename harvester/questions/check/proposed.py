"""The lake as it would be after a proposal."""

from collections.abc import Collection
from dataclasses import asdict
from functools import cached_property

from harvester.lake.reader import Reader
from harvester.lineage.data_types import listed_fields, missing
from harvester.lineage.fields import overlap, path
from harvester.lineage.model import TableSchema
from harvester.preview import analyze
from harvester.preview.in_lake import Preview
from harvester.questions.edges import CurrentEdges, Edge, EdgeKey
from harvester.questions.environments import development_tables
from harvester.questions.records import Place

_REMOVALS = ("table_dropped", "table_renamed", "column_dropped", "column_renamed")


class ProposedLake:
    """A preview in the records of questions, and what would be lost by it."""

    def __init__(self, reader: Reader, preview: Preview) -> None:
        self.preview = preview
        self.system = preview.system
        dialects = dict(reader.db.execute("SELECT system, dialect FROM store.systems").fetchall())
        self.dialect: str = dialects.get(self.system) or ""
        self.copies = development_tables(reader)
        self.edges_before, self.edges_after = (
            [self.edge(edge) for edge in edges if (self.system, edge.target_table) not in self.copies]
            for edges in (preview.edges_before, preview.edges_after)
        )
        self.own_edges = [self.edge(edge) for edge in preview.lineage.field_edges]
        self._removals = {
            (change.table, change.column and change.column.lower()): change
            for change in preview.changes
            if change.change in _REMOVALS and change.undone_at is None
        }

    def edge(self, edge: analyze.FieldEdge) -> Edge:
        return Edge(
            **asdict(edge),
            source_system=self.system,
            target_system=self.system,
            first_seen=None,
            last_seen=None,
            query_id=None,
            stale=False,
            writer=None,
        )

    @property
    def reshaped(self) -> list[Place]:
        """The tables whose columns may be others afterwards."""
        tables = {*self.preview.schemas, *(table for table, _ in self._removals)}
        tables.update(place.table_name for place in self.lost_fields)
        return [
            Place(self.system, table) for table in sorted(tables) if (self.system, table) not in self.copies
        ]

    def lost(self, table: str, column: str | None, field: str | None = None) -> Place | None:
        """What would vanish from under whoever uses a field: it, its column, its whole table, or nothing."""
        before, after = self.preview.schemas.get(table, (None, None))
        if (table, None) in self._removals or (before and not after and table not in self.preview.written):
            return Place(self.system, table)
        if column is None or _lacks(before, column):
            return None
        gone = _lacks(after, column) or (table, column.lower()) in self._removals
        if gone:
            return Place(self.system, table, column)
        lost = field and self._lost_field(table, column, field)
        return Place(self.system, table, column, lost) if lost else None

    def _lost_field(self, table: str, column: str, field: str) -> str | None:
        """By the column's types, or where they list no fields by what its writers name."""
        before, after = (_type_in(schema, column) for schema in self.preview.schemas.get(table, (None, None)))
        if missing(before, field, of_objects=True):
            return None
        if lost := missing(after, field, of_objects=True):
            return lost
        was, now = (
            fields.get((table, column), ())
            for fields in (self.preview.fields_before, self.preview.fields_after)
        )
        is_named = any(other and overlap(other, field) for other in was)
        return field if is_named and now and not any(overlap(other, field) for other in now) else None

    @cached_property
    def lost_fields(self) -> list[Place]:
        """Those that were known, of columns that stay."""
        known = {
            (*column, field) for column, fields in self.preview.fields_before.items() for field in fields
        }
        for table, (before, _) in self.preview.schemas.items():
            for column, data_type in before.columns if before else ():
                known.update((table, column, path(keys)) for keys in listed_fields(data_type))
        return sorted({lost for name in known if name[2] and (lost := self.lost(*name)) and lost.field})

    @cached_property
    def lost_places(self) -> set[Place]:
        """The tables, columns and fields that are known to vanish."""
        schemas = self.preview.schemas.items()
        known = [
            (table, column.name) for table, (before, _) in schemas if before for column in before.columns
        ]
        names = (*known, *self._removals, *((table, None) for table, _ in schemas))
        return {lost for table, column in names if (lost := self.lost(table, column))} | {*self.lost_fields}

    def had(self, table: Place, column: str) -> bool:
        before, _ = self.preview.schemas.get(table.table_name, (None, None))
        return before is not None and any(known.name.lower() == column.lower() for known in before.columns)

    def new_name(self, lost: Place) -> str | None:
        if lost.field:
            return None
        change = self._removals.get((lost.table_name, lost.column_name and lost.column_name.lower()))
        return change.after if change and change.change.endswith("_renamed") else None


class ProposedEdges(CurrentEdges):
    """For a walk down the lineage as it would be."""

    def __init__(self, reader: Reader, proposed: ProposedLake) -> None:
        super().__init__(reader)
        self._proposed = proposed.edges_after
        self._rewired = {edge.target.table for edge in (*proposed.edges_before, *proposed.edges_after)}
        self._rewired.update(proposed.copies)

    def out_of(self, places: Collection[Place]) -> list[EdgeKey]:
        kept = [edge for edge in super().out_of(places) if edge.target.table not in self._rewired]
        tables = {place.table for place in places}
        return kept + [edge.key for edge in self._proposed if edge.source.table in tables]

    def in_full(self) -> list[Edge]:
        return [
            *self._proposed,
            *(edge for edge in super().in_full() if edge.target.table not in self._rewired),
        ]


def _lacks(schema: TableSchema | None, column: str) -> bool:
    if schema is None or not schema.complete:
        return False
    return all(known.name.lower() != column.lower() for known in schema.columns)


def _type_in(schema: TableSchema | None, column: str) -> str | None:
    return (
        next((c.data_type for c in schema.columns if c.name.lower() == column.lower()), None)
        if schema
        else None
    )
