"""The small tables and counts that go with a snapshot."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

import pyarrow as pa

from harvester.harvest.facts import as_time, microseconds
from harvester.harvest.intake import ChangedSystem
from harvester.lake.transaction import Transaction
from harvester.records import Label, Notice
from harvester.replay.events import DAY
from harvester.sql_files import literal, load_queries

_COUNTED_AS = {
    "lineage": "with_lineage",
    "read": "read_only",
    "none": "no_lineage",
    "failed": "failed",
    "rolled_back": "failed",
    "not_understood": "not_understood",
}


def store_labels(txn: Transaction, labels: Sequence[Label]) -> None:
    rows = {(label.kind, label.system, label.pattern, label.value) for label in labels}
    _store_set(txn, "labels", ("origin", "config"), ("kind", "system", "pattern", "value"), rows)


def store_source_gaps(
    txn: Transaction, source: str, system: str, notices: Sequence[Notice], now: datetime
) -> None:
    rows = {(system, notice.table, notice.reason, notice.message) for notice in notices if notice.reason}
    columns = ("system", "table_name", "reason", "detail")
    _store_set(txn, "source_gaps", ("source", source), columns, rows, f", {literal(now)} AS valid_from")


def _store_set(
    txn: Transaction,
    table: str,
    owner: tuple[str, str],
    columns: Sequence[str],
    rows: Iterable[tuple[str | None, ...]],
    extra: str = "",
) -> None:
    """Make these the rows of one owner. Those that are there already stay as they are."""
    wanted, owned, names = set(rows), f"{owner[0]} = {literal(owner[1])}", ", ".join(columns)
    stored = set(txn.db.execute(f"SELECT {names} FROM {txn.scan(table)} WHERE {owned}").fetchall())
    for name, some in (("outdated", stored - wanted), ("added", wanted - stored)):
        arrays = {column: pa.array([row[i] for row in some], pa.string()) for i, column in enumerate(columns)}
        txn.db.register(name, pa.table(arrays))
    if stored - wanted:
        same = " AND ".join(f"old.{column} IS NOT DISTINCT FROM outdated.{column}" for column in columns)
        txn.delete(table, f"{owned} AND EXISTS (FROM outdated WHERE {same})")
    if wanted - stored:
        txn.append(table, f"SELECT *, {literal(owner[1])} AS {owner[0]}{extra} FROM added")


def count_outcomes(txn: Transaction, news: Iterable[ChangedSystem], first_position: int) -> Counter[str]:
    """Of the runs that this commit adds."""
    counts: Counter[str] = Counter()
    for item in news:
        midnight = as_time(microseconds(item.earliest) // DAY * DAY)
        scans = {
            table: txn.scan(table, item.system.name, midnight) for table in ("runs", "outcomes", "read_spans")
        }
        query = load_queries(__file__, "results.sql")["count"].format(**scans)
        for outcome, count in txn.db.execute(query, {"first": first_position, "day": DAY}).fetchall():
            counts[_COUNTED_AS[outcome]] += count
    return counts


def totals(txn: Transaction) -> dict[str, int]:
    tables = ("edges", "doubts", "source_gaps", "runs", "outcomes", "read_spans", "readings")
    scans = {table: txn.scan(table) for table in tables}
    [(edges, gaps)] = txn.db.execute(
        load_queries(__file__, "results.sql")["totals"].format(**scans)
    ).fetchall()
    return {"edges": edges, "gaps": gaps}
