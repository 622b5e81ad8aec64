"""The plan of each skeleton: from memory, else from the lake, else made now."""

from collections.abc import Iterable
from typing import NamedTuple

import msgspec
import pyarrow as pa
from duckdb import DuckDBPyConnection

from harvester.dialects.lexicon import Lexicon
from harvester.masking.literals import Use
from harvester.masking.plan import Plan, plan_of
from harvester.masking.shapes.batch import QUERIES, query
from harvester.masking.skeleton import needs_lexer

_MOST_BYTES = 32 << 20  # of plans in memory, as they would be stored


class Plans(NamedTuple):
    """What one skeleton needs."""

    masked: Plan
    kept: Plan | None  # with keep_literals
    slots: tuple[int, ...]  # those whose values either plan reads


_DECODER = msgspec.msgpack.Decoder(Plans)


class PlanCache:
    def __init__(self, db: DuckDBPyConnection, known_sql: str, keep_literals: bool) -> None:
        self._db = db
        is_query = known_sql.lstrip().upper().startswith(("SELECT ", "WITH ", "FROM "))
        self._known = f"({known_sql})" if is_query else known_sql
        self._keep_literals = keep_literals
        self._plans: dict[str, Plans] = {}
        self._bytes = 0
        self._new: dict[str, bytes] = {}

    def for_batch(self, lexicon: Lexicon, lexed: bool) -> dict[str, Plans]:
        """By skeleton id. A skeleton that RE2 may have misread has none."""
        if self._bytes > _MOST_BYTES:
            self._plans, self._bytes = {}, 0
        ids = query(self._db, QUERIES["skeleton_ids"])["skeleton_id"].to_pylist()
        for skeleton_id, body in self._missing(ids, QUERIES["stored_plans"].replace("{known}", self._known)):
            self._plans[skeleton_id] = _DECODER.decode(body)
            self._bytes += len(body)
        for skeleton_id, skeleton, written in self._missing(ids, QUERIES["skeletons"]):
            if lexed or not needs_lexer(skeleton, lexicon):
                self._make(skeleton_id, skeleton, lexicon, written)
        return {skeleton_id: self._plans[skeleton_id] for skeleton_id in ids if skeleton_id in self._plans}

    def drain(self) -> pa.Table:
        new, self._new = self._new, {}
        return pa.table(
            {
                "skeleton_id": pa.array(list(new), pa.string()),
                "body": pa.array(list(new.values()), pa.binary()),
            }
        )

    def _missing(self, ids: list[str], sql: str) -> Iterable[tuple]:  # type: ignore[type-arg]
        wanted = [skeleton_id for skeleton_id in ids if skeleton_id not in self._plans]
        if not wanted:
            return ()
        found = query(self._db, sql, shaping_wanted=pa.table({"skeleton_id": wanted}))
        return zip(*(column.to_pylist() for column in found.columns), strict=True)

    def _make(self, skeleton_id: str, skeleton: str, lexicon: Lexicon, written: bool) -> None:
        masked = plan_of(skeleton, lexicon, written)
        kept = plan_of(skeleton, lexicon, written, keep_literals=True) if self._keep_literals else None
        holes = masked.holes + kept.holes if kept else masked.holes
        slots = tuple(sorted({hole.slot for hole in holes if hole.use is not Use.GENERATED})) if holes else ()
        plans = self._plans[skeleton_id] = Plans(masked, kept, slots)
        body = msgspec.msgpack.encode(plans)
        self._bytes += len(body)
        if not masked.private:
            self._new[skeleton_id] = body
