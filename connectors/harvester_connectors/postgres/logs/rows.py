"""The queries that a log has given, until they are handed over."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from harvester_connectors.files.decoding import CHUNK_BYTES
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import unreadable_id
from harvester_connectors.postgres.search_path import resolve_search_path

_MOST_ROWS = 50_000
_PLAIN = (
    "query_id",
    "text",
    "user_name",
    "session_id",
    "transaction_id",
    "parent_id",
    "database",
    "status",
    "error",
    "problem",
    "application",
)


@dataclass(slots=True)
class Row:
    query_id: str
    text: str | None = None
    start: str | None = None  # as logged
    user_name: str | None = None
    session_id: str | None = None
    database: str | None = None
    end: str | None = None
    milliseconds: float | None = None  # how long it ran, where only its end is logged
    status: str | None = None
    error: str | None = None
    problem: str | None = None
    transaction_id: str | None = None
    parent_id: str | None = None
    application: str | None = None


class Rows:
    """A row can be changed until it is taken. After that, a second row with its id amends it."""

    def __init__(self, file: InputFile, search_path: Sequence[str]) -> None:
        self._file = file
        self._schemas = cache(lambda user: resolve_search_path(search_path, user))
        self._waiting: dict[str, Row] = {}
        self._size = 0

    @property
    def is_full(self) -> bool:
        return self._size > CHUNK_BYTES or len(self._waiting) >= _MOST_ROWS

    def add(self, row: Row) -> Row:
        """The waiting row of that id, which is this one if there was none."""
        self._size += len(row.text or "")
        return self._waiting.setdefault(row.query_id, row)

    def discard(self, query_id: str) -> None:
        self._waiting.pop(query_id, None)

    def put_last(self, row: Row) -> None:
        self._waiting[row.query_id] = self._waiting.pop(row.query_id)

    def add_unreadable(self, line: int, text: str, time: str) -> None:
        query_id = unreadable_id(Path(self._file.name).name, line, text)
        self.add(Row(query_id, start=time or None, problem="unreadable_row"))

    def take(self) -> pa.Table:
        rows = list(self._waiting.values())
        self._waiting, self._size = {}, 0

        def column(name: str, kind: str = "string") -> pa.Array:
            return pa.array(list(map(attrgetter(name), rows)), kind)

        ended = self._file.times.parse(column("end"))
        ran = pc.round(pc.multiply(column("milliseconds", "double"), 1000)).cast(pa.int64())
        started = pc.coalesce(
            self._file.times.parse(column("start")), pc.subtract(ended, ran.cast("duration[us]"))
        )
        schemas = pa.array([self._schemas(row.user_name) for row in rows], pa.string())
        plain = {name: column(name) for name in _PLAIN}
        return pa.table({**plain, "started_at": started, "ended_at": ended, "schema": schemas})
