"""Taking in what a warehouse says happened to its tables, and sparing the tables that need no log."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa

from harvester.declared.lifetimes import DECLARED
from harvester.lake import views
from harvester.lake.transaction import Transaction
from harvester.names import starred_location
from harvester.namespaces import plain_url
from harvester.records import TALLIES, Catalog, with_all_columns
from harvester.replay.history import UNLOGGED
from harvester.sql_files import literal, load_queries, load_sql

# A change that is newer than this is judged only once the log has gone past it.
_LOG_LAG = timedelta(hours=4)


def take_tallies(txn: Transaction, rows: pa.Table, system: str, now: datetime) -> datetime | None:
    """Store those that are new, and give the time from which they matter."""
    rows = with_all_columns(rows, TALLIES)
    sources = [starred_location(plain_url(url)) if url else None for url in rows["source"].to_pylist()]
    cleaned = rows.drop_columns("source").append_column("source", pa.array(sources, pa.string()))
    txn.db.register("given_rows", cleaned)
    return _store(txn, _query(txn, "given", system), {"settled": now - _LOG_LAG}, system)


def take_counts(txn: Transaction, catalog: Catalog, system: str, pulled: datetime | None) -> datetime | None:
    """The same for an exact catalog that was just stored. `pulled` is null if the pull of its log failed."""
    settled = pulled and pulled - _LOG_LAG
    values = {"dated": catalog.observed_at is not None, "lag": catalog.lag, "settled": settled}
    return _store(txn, _query(txn, "counted", system), values, system)


def _store(txn: Transaction, query: str, values: dict[str, object], system: str) -> datetime | None:
    txn.db.execute(f"CREATE OR REPLACE TEMP TABLE incoming_tallies AS {query}", values)
    txn.db.execute(_query(txn, "new", system))
    [(first,)] = txn.db.execute(_query(txn, "earliest")).fetchall()
    if first is None:
        return None
    txn.append("tallies", "FROM new_tallies", system)
    return datetime.fromtimestamp(first, UTC)


def spare(txn: Transaction) -> None:
    """Origins, loaders and declared lineage are no facts of a replay, so they apply after it."""
    db = txn.db
    if not any(file.table == "tallies" for file in txn.files):
        return
    db.execute(_query(txn, "holes"), {"reason": UNLOGGED})
    db.execute(
        f"CREATE SCHEMA store; CREATE SCHEMA internal; CREATE VIEW store.labels AS {txn.scan('labels')}"
    )
    db.execute(load_sql(views.__file__, "labels.sql"))
    db.execute(_query(txn, "spared"), {"declared": DECLARED})
    db.execute("DROP SCHEMA internal CASCADE; DROP SCHEMA store CASCADE")
    txn.delete("doubts", f"reason = {literal(UNLOGGED)} AND (old.system, old.table_name) IN (FROM spared)")


def _query(txn: Transaction, name: str, system: str | None = None) -> str:
    tables = ("tallies", "table_stats", "doubts", "edges", "activity")
    return load_queries(__file__, "tallies.sql")[name].format(**{t: txn.scan(t, system) for t in tables})
