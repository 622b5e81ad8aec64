"""What plain queries read. They are most of a log, so each shape is resolved once, not each run."""

from collections.abc import Iterator

from harvester.lineage.model import Gap, Read, TableSchema
from harvester.replay.analyses import Analyses, Task
from harvester.replay.catalog import Catalog
from harvester.replay.events import Shape
from harvester.replay.evidence import with_record
from harvester.replay.fold import Reading
from harvester.replay.graph import Graph
from harvester.replay.table_lineage import TableLineage, columns_through, tables_looked_at


class CatalogAt:
    """The schemas at one time of a finished replay, and how long those that were asked for stayed so."""

    def __init__(self, catalog: Catalog, at: int) -> None:
        self._catalog = catalog
        self._at = at
        self.until: int | None = None

    def find(self, name: str) -> TableSchema | None:
        schema, changed_at = self._catalog.find_then(name, self._at)
        if changed_at is not None and (self.until is None or changed_at < self.until):
            self.until = changed_at
        return schema


def readings(
    shape: Shape,
    record: str | None,
    first: int,
    last: int,
    catalog: Catalog,
    graph: Graph,
    analyses: Analyses,
) -> Iterator[tuple[int, int, Reading]]:
    """What the shape read from when until when, for the runs from `first` to `last`."""
    at = first
    while at <= last:
        then = CatalogAt(catalog, at)
        try:
            sql = shape.parts[0].sql if shape.parts else ""
            effects = analyses.effects(shape.shape_id, Task("0", sql, catalog.settled(shape.context), then))
            if record:
                effects = with_record(effects, record, catalog.name)
            read = next((effect for effect in effects if isinstance(effect, Read)), Read(frozenset()))
            sources = tuple(_stand_ins(tables_looked_at(read.columns), at, catalog, graph))
            reading = Reading(columns_through(read.columns, sources) if sources else read.columns, read.gaps)
        except Exception:  # a fault of ours. A read changes nothing, so it costs no other query.
            reading = Reading(gaps=frozenset({Gap("not_understood")}))
        until = then.until or last + 1
        yield at, until, reading
        at = until


def _stand_ins(
    names: tuple[str, ...], at: int, catalog: Catalog, graph: Graph
) -> Iterator[tuple[str, str | TableLineage]]:
    for name in names:
        stored = catalog.name(name)
        lives = graph.scratch.get(stored, ())
        lineage = next((lineage for born, died, lineage in lives if born <= at < died), None)
        table = graph.state.tables.get(stored)
        if lineage is None and table and table.hidden:
            lineage = table.lineage(stored)
        if lineage is not None:
            yield name, lineage
        elif stored != name:
            yield name, stored
