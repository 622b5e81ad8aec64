"""What plain queries read. They are most of a log, so each shape is resolved once, not each run."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from harvester.lineage.model import Call, Effect, Gap, Read, Schemas, TableSchema
from harvester.names import routines_named
from harvester.replay.acting import without_results
from harvester.replay.analyses import Analyses, Task, digest
from harvester.replay.binding import Binder
from harvester.replay.events import Shape
from harvester.replay.evidence import View, recorded_effects
from harvester.replay.fold import Reading
from harvester.replay.graph import Graph
from harvester.replay.routines import Routine, signatures
from harvester.replay.table_lineage import TableLineage, tables_looked_at

_V = TypeVar("_V")


class Span(NamedTuple):
    start: int
    end: int
    reading: Reading
    routines: list[str]  # the `lifetime_id` of each that it calls


class CatalogAt:
    """The schemas at one time of a finished replay, and how long all that was asked for stayed so."""

    def __init__(self, binder: Binder, at: int) -> None:
        self.binder, self.at = binder, at
        self.until: int | None = None

    def find(self, name: str) -> TableSchema | None:
        if name.endswith("()"):
            return signatures(self.routines(name))
        return self.noted(*self.binder.catalog.find_then(name, self.at))

    def name(self, name: str) -> str:
        return found.name if (found := self.find(name)) else self.binder.catalog.unlogged_name(name)

    def has_schema(self, schema: str) -> bool:
        return self.noted(*self.binder.catalog.has_schema_then(schema, self.at))

    def routines(self, name: str) -> list[Routine]:
        return self.noted(*self.binder.routines.named_then(name, self.at))

    def noted(self, value: _V, changed_at: int | None) -> _V:
        if changed_at is not None and (self.until is None or changed_at < self.until):
            self.until = changed_at
        return value


class _ViewsAt(Mapping[str, View]):
    def __init__(self, then: CatalogAt) -> None:
        self._then, self._now, self._earlier = then, then.binder.views, then.binder.earlier_views

    def __getitem__(self, name: str) -> View:
        earlier = self._earlier.then(name, self._then.at)
        view: View | None = self._then.noted(*earlier) if earlier else self._now.get(name)
        if view:
            return view
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return (name for name in {*self._now, *self._earlier} if name in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


def readings(
    shape: Shape,
    record: str | None,
    first: int,
    last: int,
    binder: Binder,
    graph: Graph,
    analyses: Analyses,
) -> Iterator[Span]:
    """What the shape read from when until when, for the runs from `first` to `last`."""
    at, own = first, shape.parts[0].sql if shape.parts else ""

    def analyse(sql: str, schemas: Schemas) -> tuple[Effect, ...]:
        context = binder.catalog.settled(shape.context, then.has_schema)
        return analyses.effects(
            shape.shape_id, Task("0" if sql == own else digest(sql).hex(), sql, context, schemas)
        )

    while at <= last:
        then, called = CatalogAt(binder, at), []
        try:
            if record:
                effects = recorded_effects(own, record, analyse, then, then.name, _ViewsAt(then))
            else:
                effects = analyse(own, then)
            read = next((effect for effect in effects if isinstance(effect, Read)), Read(frozenset()))
            for call in (effect for effect in effects if isinstance(effect, Call)):
                routine = next(r for r in then.routines(routines_named(call.name)) if r.key == call.key)
                body = routine.read or binder.declaring.trial(routine).read
                read = Read(without_results(read).columns | body.columns, read.gaps | body.gaps, read.joins)
                called += [routine.lifetime_id] * (routine.valid_from <= at)
            reading = Reading.of(read, tuple(_stand_ins(tables_looked_at(read.columns), then, graph)))
        except Exception:  # a fault of ours. A read changes nothing, so it costs no other query.
            reading = Reading(gaps=frozenset({Gap("not_understood")}))
        until = then.until or last + 1
        yield Span(at, until, reading, called)
        at = until


def _stand_ins(
    names: tuple[str, ...], then: CatalogAt, graph: Graph
) -> Iterator[tuple[str, str | TableLineage]]:
    for name in names:
        stored = then.name(name)
        if (lineage := then.noted(*graph.scratch_then(stored, then.at))) is not None:
            yield name, lineage
        elif stored != name:
            yield name, stored
