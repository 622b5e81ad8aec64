"""The small tables and counts that go with a snapshot."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime

from harvester.harvest.facts import as_time, microseconds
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
        query = load_queries(__file__, "results.sql")["count"].format(**scans)
        for outcome, count in txn.db.execute(query, {"first": first_position, "day": DAY}).fetchall():
            counts[_COUNTED_AS[outcome]] += count
    return counts


def count_ended(txn: Transaction, changed: Iterable[ChangedSystem]) -> Counter[str]:
    """What this commit's catalogs list no more. An export that was cut short shows here."""
    counts: Counter[str] = Counter()
    for item in (item for item in changed if item.catalog_times):
        scans = {table: txn.scan(table, item.system.name) for table in ("edges", "changes")}
        query = load_queries(__file__, "results.sql")["ended_by_catalogs"].format(**scans)
        [found] = txn.db.execute(query, {"times": item.catalog_times}).fetchall()
        counts.update(dict(zip(("tables_ended", "columns_ended", "edges_ended"), found, strict=True)))
    return +counts


def totals(txn: Transaction) -> dict[str, int]:
    tables = ("edges", "doubts", "source_gaps", "runs", "outcomes", "read_spans", "readings")
    scans = {table: txn.scan(table) for table in tables}
    scans["doubts"] = f"({undeclared_gaps(scans['doubts'], scans['edges'])})"
    [(edges, gaps)] = txn.db.execute(
        load_queries(__file__, "results.sql")["totals"].format(**scans)
    ).fetchall()
    return {"edges": edges, "gaps": gaps}
