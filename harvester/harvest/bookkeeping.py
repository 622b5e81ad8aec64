"""The small tables and counts that go with a snapshot."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from harvester.declared.lifetimes import DECLARED
from harvester.harvest.facts import EPOCH, as_time, microseconds
from harvester.harvest.intake import ChangedSystem
from harvester.lake.transaction import Transaction
from harvester.lake.views import undeclared_gaps
from harvester.records import Notice
from harvester.replay.events import DAY
from harvester.sql_files import load_queries

_COUNTED_AS = {
    "lineage": "with_lineage",
    "read": "read_only",
    "none": "no_lineage",
    "failed": "failed",
    "rolled_back": "failed",
    "not_understood": "not_understood",
}


def store_source_gaps(
    txn: Transaction, source: str, system: str, notices: Sequence[Notice], now: datetime
) -> None:
    rows = {(system, notice.table, notice.reason, notice.message) for notice in notices if notice.reason}
    columns = ("system", "table_name", "reason", "detail")
    txn.replace_set("source_gaps", {"source": source}, columns, rows, now)


def count_outcomes(txn: Transaction, news: Iterable[ChangedSystem], first_position: int) -> Counter[str]:
    """Of the runs that this commit adds."""
    counts: Counter[str] = Counter()
    for item in news:
        midnight = as_time(microseconds(item.earliest) // DAY * DAY)
        scans = {
            table: txn.scan(table, item.system.name, midnight) for table in ("runs", "outcomes", "read_spans")
        }
        query = load_queries(__file__, "bookkeeping.sql")["outcomes"].format(**scans)
        for outcome, count in txn.db.execute(query, {"first": first_position, "day": DAY}).fetchall():
            counts[_COUNTED_AS[outcome]] += count
    return counts


def count_ended(txn: Transaction, changed: Iterable[ChangedSystem]) -> Counter[str]:
    """What this commit's catalogs list no more. An export that was cut short shows here."""
    counts: Counter[str] = Counter()
    for item in (item for item in changed if item.catalog_times):
        scans = {table: txn.scan(table, item.system.name) for table in ("edges", "changes")}
        query = load_queries(__file__, "bookkeeping.sql")["ended_by_catalogs"].format(**scans)
        [found] = txn.db.execute(query, {"times": item.catalog_times}).fetchall()
        counts.update(dict(zip(("tables_ended", "columns_ended", "edges_ended"), found, strict=True)))
    return +counts


def totals(txn: Transaction) -> dict[str, int]:
    doubts = undeclared_gaps(txn.scan("doubts"), txn.scan("edges", DECLARED))
    edges = _count(txn, "edges", edges=txn.scan("edges")) if txn.has_rows("edges") else 0
    gaps = _count(txn, "doubts", doubts=f"({doubts})") if txn.has_rows("doubts") else 0
    gaps += sum(file.rows for file in txn.files if file.table == "source_gaps")
    return {"edges": edges, "gaps": gaps + _gaps_in_reads(txn)}


def _gaps_in_reads(txn: Transaction) -> int:
    """The runs are by far the largest table, so only the period that has such a gap is opened."""
    if not (txn.has_rows("readings") and _count(txn, "unread", readings=txn.scan("readings"))):
        return 0
    query = load_queries(__file__, "bookkeeping.sql")["unread_alone"].format(outcomes=txn.scan("outcomes"))
    [(first, last)] = txn.db.execute(query).fetchall()
    period = (first, last + timedelta.resolution) if first else (EPOCH, EPOCH)
    runs = txn.scan("runs", None, *period)
    return _count(txn, "gaps_in_reads", runs=runs, read_spans=txn.scan("read_spans"))


def _count(txn: Transaction, name: str, **scans: str) -> int:
    query = load_queries(__file__, "bookkeeping.sql")[name].format(**scans)
    return int(txn.db.execute(query).fetchall()[0][0])
