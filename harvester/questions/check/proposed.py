"""The lake as it would be after a proposal."""

from collections.abc import Collection
from dataclasses import asdict

from harvester.lake.reader import Reader
from harvester.lineage.model import TableSchema
from harvester.preview import analyze
from harvester.preview.in_lake import Preview
from harvester.questions.edges import CurrentEdges, Edge, EdgeKey
from harvester.questions.records import Place

_REMOVALS = ("table_dropped", "table_renamed", "column_dropped", "column_renamed")


class ProposedLake:
    """A preview in the records of questions, and what would be lost by it."""

    def __init__(self, reader: Reader, preview: Preview) -> None:
        self.preview = preview
        self.system = preview.system
        dialects = dict(reader.db.execute("SELECT system, dialect FROM store.systems").fetchall())
        self.dialect: str = dialects.get(self.system) or ""
        self.edges_before = [self._edge(edge) for edge in preview.edges_before]
        self.edges_after = [self._edge(edge) for edge in preview.edges_after]
        self.own_edges = [self._edge(edge) for edge in preview.lineage.edges]
        self._removals = {
            (change.table, change.column and change.column.lower()): change
            for change in preview.changes
            if change.change in _REMOVALS and change.undone_at is None
        }

    def _edge(self, edge: analyze.Edge) -> Edge:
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
        return [Place(self.system, table) for table in sorted(tables)]

    def lost(self, table: str, column: str | None) -> Place | None:
        """What would vanish from under whoever uses a column: it, its whole table, or nothing."""
        before, after = self.preview.schemas.get(table, (None, None))
        if (table, None) in self._removals or (before and not after and table not in self.preview.written):
            return Place(self.system, table)
        if column is None or _lacks(before, column):
            return None
        gone = _lacks(after, column) or (table, column.lower()) in self._removals
        return Place(self.system, table, column) if gone else None

    def new_name(self, lost: Place) -> str | None:
        change = self._removals.get((lost.table_name, lost.column_name and lost.column_name.lower()))
        return change.after if change and change.change.endswith("_renamed") else None


class ProposedEdges(CurrentEdges):
    """For a walk down the lineage as it would be."""

    def __init__(self, reader: Reader, proposed: ProposedLake) -> None:
        super().__init__(reader)
        self._proposed = proposed.edges_after
        self._rewired = {edge.target.table for edge in (*proposed.edges_before, *proposed.edges_after)}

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
