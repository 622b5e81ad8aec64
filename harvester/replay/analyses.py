"""Analysed statements, each good for as long as the schemas that it looked up stay the same."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from harvester.lineage.model import Analysis, Context, Effect, Schemas, TableSchema
from harvester.lineage.resolve import resolve


class Task(NamedTuple):
    part: str
    sql: str
    context: Context
    schemas: Schemas


_DECODER = msgspec.msgpack.Decoder(Analysis)


def digest(value: object) -> bytes:
    return blake2b(msgspec.msgpack.encode(value), digest_size=8).digest()


@lru_cache(maxsize=32768)
def fingerprint(schema: TableSchema | None) -> bytes:
    return digest(schema) if schema else b""


class _Recorder:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas = schemas
        self.found: dict[str, TableSchema | None] = {}

    def find(self, name: str) -> TableSchema | None:
        if name not in self.found:
            self.found[name] = self._schemas.find(name)
        return self.found[name]


def analyse(task: Task) -> Analysis:
    recorder = _Recorder(task.schemas)
    effects = resolve(task.sql, task.context, recorder)
    lookups = tuple((name, fingerprint(schema)) for name, schema in recorder.found.items())
    return Analysis(task.part, task.context, lookups, effects)


def encode(analysis: Analysis) -> bytes:
    return msgspec.msgpack.encode(analysis)


@dataclass(slots=True)
class _Entry:
    analysis: Analysis
    matched: list[TableSchema | None] | None = None  # comparing these is cheaper than fingerprinting

    def fits(self, schemas: Schemas) -> bool:
        found = [schemas.find(name) for name, _ in self.analysis.lookups]
        if found != self.matched:
            pairs = zip(found, self.analysis.lookups, strict=True)
            if any(fingerprint(schema) != expected for schema, (_, expected) in pairs):
                return False
            self.matched = found
        return True


class Analyses:
    def __init__(self, run: Callable[[Task], Analysis] = analyse) -> None:
        self._run = run
        self._stored: dict[str, list[bytes]] = {}  # not yet decoded: most routines do not run in an hour
        self._entries: dict[str, dict[str, list[_Entry]]] = {}  # by shape and part
        self._new: list[tuple[str, bytes]] = []
        self._asked: set[str] | None = None
        # By shape and part: what another process has made of it meanwhile, if anything.
        self.ahead: Callable[[str, str], bytes | None] = lambda shape_id, part: None

    def __contains__(self, shape_id: str) -> bool:
        return shape_id in self._entries or shape_id in self._stored

    def load(self, stored: Iterable[tuple[str, bytes]]) -> None:
        for shape_id, body in stored:
            self._stored.setdefault(shape_id, []).append(body)

    @contextmanager
    def noting_lookups(self) -> Iterator[set[str]]:
        """The names that the effects given meanwhile depend on."""
        self._asked = set()
        try:
            yield self._asked
        finally:
            self._asked = None

    def effects(self, shape_id: str, task: Task) -> tuple[Effect, ...]:
        analysis = self._analysis(shape_id, task)
        if self._asked is not None:
            self._asked.update(name for name, _ in analysis.lookups)
        return analysis.effects

    def _analysis(self, shape_id: str, task: Task) -> Analysis:
        parts = self._entries.setdefault(shape_id, {})
        for analysis in map(_DECODER.decode, self._stored.pop(shape_id, ())):
            parts.setdefault(analysis.part, []).append(_Entry(analysis))
        for entry in reversed(parts.get(task.part, ())):
            if entry.analysis.context == task.context and entry.fits(task.schemas):
                return entry.analysis
        if body := self.ahead(shape_id, task.part):
            entry = _Entry(_DECODER.decode(body))
        if not (body and entry.analysis.context == task.context and entry.fits(task.schemas)):
            entry = _Entry(self._run(task))
            body = encode(entry.analysis)
        parts.setdefault(task.part, []).append(entry)
        self._new.append((shape_id, body))
        return entry.analysis

    def drain(self) -> list[tuple[str, bytes]]:
        """What was analysed since the last call. All is then forgotten, to bound memory."""
        new, self._new, self._stored, self._entries = self._new, [], {}, {}
        return new
