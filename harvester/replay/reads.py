"""What plain queries read. They are most of a log, so each shape is resolved once, not each run."""

from collections.abc import Iterator

from harvester.lineage.model import Call, Effect, Gap, Read, Schemas, TableSchema
from harvester.names import routines_named
from harvester.replay.acting import without_results
from harvester.replay.analyses import Analyses, Task, digest
from harvester.replay.binding import Binder
from harvester.replay.catalog import Catalog
from harvester.replay.events import Shape
from harvester.replay.evidence import recorded_effects
from harvester.replay.fold import Reading
from harvester.replay.graph import Graph
from harvester.replay.routines import Routine, signatures
from harvester.replay.table_lineage import TableLineage, tables_looked_at


class CatalogAt:
    """The schemas at one time of a finished replay, and how long those that were asked for stayed so."""

    def __init__(self, binder: Binder, at: int) -> None:
        self._binder = binder
        self._at = at
        self.until: int | None = None

    def find(self, name: str) -> TableSchema | None:
        if name.endswith("()"):
            return signatures(self.routines(name))
        schema, changed_at = self._binder.catalog.find_then(name, self._at)
        self._note(changed_at)
        return schema

    def routines(self, name: str) -> list[Routine]:
        found, changed_at = self._binder.routines.named_then(name, self._at)
        self._note(changed_at)
        return found

    def _note(self, changed_at: int | None) -> None:
        if changed_at is not None and (self.until is None or changed_at < self.until):
            self.until = changed_at


def readings(
    shape: Shape,
    record: str | None,
    first: int,
    last: int,
    binder: Binder,
    graph: Graph,
    analyses: Analyses,
) -> Iterator[tuple[int, int, Reading]]:
    """What the shape read from when until when, for the runs from `first` to `last`."""
    at, catalog, own = first, binder.catalog, shape.parts[0].sql if shape.parts else ""

    def analyse(sql: str, schemas: Schemas) -> tuple[Effect, ...]:
        task = Task("0" if sql == own else digest(sql).hex(), sql, catalog.settled(shape.context), schemas)
        return analyses.effects(shape.shape_id, task)

    while at <= last:
        then = CatalogAt(binder, at)
        try:
            if record:
                effects = recorded_effects(own, record, analyse, then, catalog.name, binder.views)
            else:
                effects = analyse(own, then)
            read = next((effect for effect in effects if isinstance(effect, Read)), Read(frozenset()))
            for call in (effect for effect in effects if isinstance(effect, Call)):
                routine = next(r for r in then.routines(routines_named(call.name)) if r.key == call.key)
                body = routine.read or binder.declaring.trial(routine).read
                read = Read(without_results(read).columns | body.columns, read.gaps | body.gaps, read.joins)
                routine.last_read = max(routine.last_read or at, min(then.until or last, last))
            sources = tuple(_stand_ins(tables_looked_at(read.columns), at, catalog, graph))
            reading = Reading.of(read, sources)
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
