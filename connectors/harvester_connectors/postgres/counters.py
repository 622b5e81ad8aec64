"""The tables that the server says were changed between two pulls, against which the log is checked."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import pyarrow as pa

from harvester.records import TALLIES, Tallies, table_name

_MOST_WAITING = 10_000
_FLUSHED_WITHIN = timedelta(minutes=1)  # a busy session reports its counts late


class Counters:
    """`state` is for the cursor."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self._before: Mapping[str, list[Any]] = state.get("tables", {})
        self._tables: dict[str, list[Any]] = {}
        self._waiting: list[list[str]] = list(state.get("waiting", ()))

    @property
    def state(self) -> dict[str, Any]:
        return {"tables": self._tables, "waiting": self._waiting[-_MOST_WAITING:]}

    def compare(self, database: str, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            key, now = f"{database}/{row['id']}", row["now"].astimezone(UTC)
            before = self._before.get(key)
            if row["is_being_written"]:  # it is counted when it ends, and may have been logged long before
                self._tables |= {key: before} if before else {}
                continue
            self._tables[key] = [int(now.timestamp()), row["attempted"], row["committed"], row["analyses"]]
            if before and _has_changed(row, *before[1:]):
                name = table_name(database, row["schema"], row["table"])
                since = datetime.fromtimestamp(before[0], UTC) - _FLUSHED_WITHIN
                kind = "loaded" if row["is_replicated"] else "changed"
                self._waiting.append([name, since.isoformat(), now.isoformat(), kind])

    def tallies(self, log_ends: datetime) -> Iterator[Tallies]:
        """Those of the periods that the log has reached: a copy of it may be hours behind the server."""
        rows, waiting = [], []
        for change in self._waiting:
            name, start, end, kind = change
            period = {"started_at": datetime.fromisoformat(start), "ended_at": datetime.fromisoformat(end)}
            if period["ended_at"] > log_ends + timedelta(seconds=1):  # %t drops the fraction
                waiting.append(change)
            else:
                writer = "logical replication" if kind == "loaded" else None
                rows.append({"table": name, "kind": kind, "writer": writer, **period})
        self._waiting = waiting
        if rows:
            yield Tallies(pa.Table.from_pylist(rows, TALLIES), "postgres")


def _has_changed(row: Mapping[str, Any], attempted: int, committed: int, analyses: int) -> bool:
    """The first count includes what was rolled back. The second does not, but ANALYZE resets it."""
    is_kept = row["committed"] not in (0, committed) or row["analyses"] > analyses
    return bool(row["attempted"] > attempted and is_kept)
