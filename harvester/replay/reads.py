"""What plain queries read. They are most of a log, so each shape is resolved once, not each run."""

from collections.abc import Iterator

from harvester.lineage.model import Read, TableSchema
from harvester.replay.analyses import Analyses, Task
from harvester.replay.catalog import Registry
from harvester.replay.events import Shape
from harvester.replay.evidence import with_record
from harvester.replay.fold import Reading
from harvester.replay.graph import Graph
from harvester.replay.table_lineage import Content, columns_through, tables_looked_at


class Then:
    """The schemas at one time of a finished replay, and how long those that were asked for stayed so."""

    def __init__(self, registry: Registry, at: int) -> None:
        self._registry = registry
        self._at = at
        self.until: int | None = None

    def find(self, name: str) -> TableSchema | None:
        schema, changed_at = self._registry.find_then(name, self._at)
        if changed_at is not None and (self.until is None or changed_at < self.until):
            self.until = changed_at
        return schema


def readings(
    shape: Shape,
    record: str | None,
    first: int,
    last: int,
    registry: Registry,
    graph: Graph,
    analyses: Analyses,
) -> Iterator[tuple[int, int, Reading]]:
    """What the shape read from when until when, for the runs from `first` to `last`."""
    at = first
    while at <= last:
        then = Then(registry, at)
        sql = shape.parts[0].sql if shape.parts else ""
        effects = analyses.effects(shape.shape_id, Task("0", sql, registry.settled(shape.context), then))
        if record:
            effects = with_record(effects, record, registry.name)
        read = next((effect for effect in effects if isinstance(effect, Read)), Read(frozenset()))
        sources = tuple(_stand_ins(tables_looked_at(read.columns), at, registry, graph))
        until = then.until or last + 1
        yield (
            at,
            until,
            Reading(columns_through(read.columns, sources) if sources else read.columns, read.doubts),
        )
        at = until


def _stand_ins(
    names: tuple[str, ...], at: int, registry: Registry, graph: Graph
) -> Iterator[tuple[str, str | Content]]:
    for name in names:
        stored = registry.name(name)
        lives = graph.scratch.get(stored, ())
        content = next((content for born, died, content in lives if born <= at < died), None)
        table = graph.state.tables.get(stored)
        if content is None and table and table.hidden:
            content = table.content(stored)
        if content is not None:
            yield name, content
        elif stored != name:
            yield name, stored
