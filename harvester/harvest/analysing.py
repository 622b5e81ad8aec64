"""Analysing new shapes under a time limit, and on all cores where there are many."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import msgspec

from harvester.harvest.workers import Failure, WorkerPool
from harvester.lineage.model import Analysis, Schemas, TableSchema
from harvester.replay.analyses import Analyses, Task, analyse, encode
from harvester.replay.binding import Binder
from harvester.replay.catalog import by_short_name
from harvester.replay.events import Shape
from harvester.scripts.verbs import CONTROL_VERBS, verb_of

_WORD = re.compile(r"[\w$*]+")


@dataclass(frozen=True, slots=True)
class _Excerpt:
    """The few schemas that a statement may need, small enough to send to a worker."""

    tables: dict[str, bytes]  # by name in lower case; packed, since pickling columns costs as much as parsing

    def find(self, name: str) -> TableSchema | None:
        packed = self.tables.get(name.lower())
        return None if packed is None else _unpacked(packed)


@lru_cache(maxsize=4096)
def _unpacked(packed: bytes) -> TableSchema:
    return msgspec.msgpack.decode(packed, type=TableSchema)


def _analyse_packed(task: Task) -> bytes:
    return encode(analyse(task))


def guarded(pool: WorkerPool) -> Callable[[Task], Analysis]:
    def run(task: Task) -> Analysis:
        result = pool.run_one(analyse, task, len(task.sql))
        return _given_up(task) if isinstance(result, Failure) else result

    return run


def _given_up(task: Task) -> Analysis:
    """A gap on the statement's target, which is found without parsing. It holds whatever the schemas."""
    found = analyse(task._replace(context=task.context._replace(problem="too_complex")))
    return found._replace(context=task.context, lookups=())


class Prefetch:
    """Analyses shapes ahead of the replay, against the schemas that they will probably meet.

    The replay checks each result against the real schemas, so a wrong guess costs time and nothing else.
    """

    def __init__(self, pool: WorkerPool, analyses: Analyses, binder: Binder) -> None:
        self._pool, self._analyses, self._catalog, self._routines = (
            pool,
            analyses,
            binder.catalog,
            binder.routines,
        )

    @cached_property
    def _names(self) -> dict[str, list[str]]:
        names = by_short_name(self._catalog.names())
        for name in self._routines.names():
            names.setdefault(name.removesuffix("()"), []).append(name)
        return names

    def analyse(self, shapes: Iterable[tuple[Shape, Schemas]]) -> None:
        new = [
            (shape.shape_id, Task(str(index), part.sql, self._catalog.settled(shape.context), schemas))
            for shape, schemas in {shape.shape_id: (shape, schemas) for shape, schemas in shapes}.values()
            if shape.shape_id not in self._analyses
            for index, part in enumerate(shape.parts)
            if verb_of(part.sql) not in CONTROL_VERBS
        ]
        weights = [len(task.sql) for _, task in new]
        if not self._pool.fans_out(weights):
            return
        tasks: Sequence[Task] = [task._replace(schemas=self._excerpt(task)) for _, task in new]
        for (shape_id, task), result in zip(
            new, self._pool.run(_analyse_packed, tasks, weights), strict=True
        ):
            self._analyses.add(shape_id, encode(_given_up(task)) if isinstance(result, Failure) else result)

    def _excerpt(self, task: Task) -> _Excerpt:
        words = self._names.keys() & _WORD.findall(task.sql.lower())
        found = ((name, task.schemas.find(name)) for word in words for name in self._names[word])
        return _Excerpt({name.lower(): msgspec.msgpack.encode(schema) for name, schema in found if schema})
