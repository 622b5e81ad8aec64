"""A warehouse may tell of a rollback apart from its queries, before they are in the lake or after."""

from datetime import datetime, timedelta

from harvester.lake.transaction import Transaction
from harvester.sql_files import literal, load_queries


def apply_rollbacks(txn: Transaction, system: str, has_incoming: bool) -> datetime | None:
    """To the incoming rows and the stored ones. Gives the time of the first stored one that changed."""
    db, sql = txn.db, load_queries(__file__, "rollbacks.sql")
    changed = _take(txn, system) if has_incoming else None
    if txn.has_rows("rollbacks", system):
        incoming = f"(FROM incoming WHERE system = {literal(system)})"
        undone = sql["undone"].format(runs=incoming, rollbacks=txn.scan("rollbacks", system))
        db.execute(sql["apply"].format(undone=undone))
    return changed


def _take(txn: Transaction, system: str) -> datetime | None:
    """Store the new rollbacks, and undo the stored queries that they name."""
    db, sql = txn.db, load_queries(__file__, "rollbacks.sql")
    db.execute(sql["find"].format(shapes=txn.scan("shapes")), {"system": system})
    db.execute(sql["take"].format(rollbacks=txn.scan("rollbacks", system)))
    [(is_timed, first)] = db.execute(
        "SELECT bool_and(started_at IS NOT NULL), min(started_at) FROM new_rollbacks"
    ).fetchall()
    if is_timed is None:
        return None
    txn.append("rollbacks", "FROM new_rollbacks", system)
    runs = txn.scan("runs", system, first - timedelta(days=1) if is_timed else None)
    undone = sql["undone"].format(runs=runs, rollbacks="new_rollbacks")
    changed: datetime | None = db.execute(f"SELECT min(effective_at) FROM ({undone})").fetchall()[0][0]
    if changed:
        txn.upsert("runs", undone, system, "position")
    return changed
