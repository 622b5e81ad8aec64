"""Analysing new shapes under a time limit, and on all cores where there are many."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from string import punctuation

import msgspec

from harvester.harvest.workers import Failure, WorkerPool
from harvester.lineage.model import Analysis, Schemas, TableSchema
from harvester.replay.analyses import Analyses, Task, analyse, encode
from harvester.replay.binding import Binder
from harvester.replay.catalog import by_short_name
from harvester.replay.events import Shape
from harvester.scripts.verbs import CONTROL_VERBS, verb_of

_NOT_IN_WORDS = str.maketrans(dict.fromkeys(set(punctuation) - set("_$*"), " "))
_BRACKET = re.compile(r"[][()]")
_MOST_ATTEMPTS = 1_000_000  # that the parser might make, with three ways to read each bracket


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
        weight = len(task.sql)
        # Only the end of its process stops the parser. Its time does not depend on the schemas.
        trial = [task._replace(schemas=_Excerpt({}))] if _may_stall(task.sql) else []
        if trial and isinstance(pool.run(_analyse_packed, trial, [weight])[0], Failure):
            return _given_up(task)
        result = pool.run_one(analyse, task, weight)
        return _given_up(task) if isinstance(result, Failure) else result

    return run


def _may_stall(sql: str) -> bool:
    if sql.count("(") + sql.count("[") < 12:
        return False
    depths = accumulate(1 if bracket in "([" else -1 for bracket in _BRACKET.findall(sql))
    return sum(3 ** min(depth, 20) for depth in depths) > _MOST_ATTEMPTS


def _is_foreseeable(sql: str) -> bool:
    """A table with a generated name is in no catalog yet, so what uses one must wait for its CREATE."""
    verb = verb_of(sql)
    return verb not in CONTROL_VERBS and (verb == "CREATE" or "__Gen" not in sql)


def _given_up(task: Task) -> Analysis:
    """A gap on the statement's target, which is found without parsing. It holds whatever the schemas."""
    found = analyse(task._replace(context=task.context._replace(problem="too_complex")))
    return found._replace(context=task.context, lookups=())


class Prefetch:
    """Has workers analyse shapes beside the replay, against the schemas that they will probably meet.

    The replay checks each result against the real schemas, so a wrong guess costs time and nothing else.
    """

    def __init__(self, pool: WorkerPool, analyses: Analyses, binder: Binder) -> None:
        self._pool, self._analyses, self._catalog, self._routines = (
            pool,
            analyses,
            binder.catalog,
            binder.routines,
        )
        self._packed: dict[
            int, tuple[TableSchema, bytes]
        ] = {}  # by id, which holding the schema keeps its own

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
            if _is_foreseeable(part.sql)
        ]
        weights = [len(task.sql) for _, task in new]
        if not self._pool.fans_out(weights):
            return
        tasks = [Task(task.part, task.sql, task.context, self._excerpt(task)) for _, task in new]
        job = self._pool.start(_analyse_packed, tasks, weights)
        places = {(shape_id, task.part): place for place, (shape_id, task) in enumerate(new)}

        def ahead(shape_id: str, part: str) -> bytes | None:
            if (place := places.pop((shape_id, part), None)) is None:
                return None
            result = job.take(place)
            return encode(_given_up(new[place][1])) if isinstance(result, Failure) else result

        self._analyses.ahead = ahead

    def _excerpt(self, task: Task) -> _Excerpt:
        words = self._names.keys() & task.sql.lower().translate(_NOT_IN_WORDS).split()
        found = ((name, task.schemas.find(name)) for word in words for name in self._names[word])
        return _Excerpt({name.lower(): self._pack(schema) for name, schema in found if schema})

    def _pack(self, schema: TableSchema) -> bytes:
        """The same bytes each time, which a chunk of tasks then holds only once."""
        if id(schema) not in self._packed:
            self._packed[id(schema)] = schema, msgspec.msgpack.encode(schema)
        return self._packed[id(schema)][1]
