"""A warehouse may tell of a rollback apart from its queries, and only when they are in the lake."""

from datetime import datetime, timedelta

from harvester.lake.transaction import Transaction
from harvester.sql_files import literal, load_queries


def apply_rollbacks(txn: Transaction, system: str) -> datetime | None:
    """To the incoming rows and the stored ones. Gives the time of the first stored one that changed."""
    db, sql = txn.db, load_queries(__file__, "rollbacks.sql")
    db.execute(sql["find"].format(shapes=txn.scan("shapes")), {"system": system})
    [(is_timed, first)] = db.execute(
        "SELECT bool_and(started_at IS NOT NULL), min(started_at) FROM rollbacks"
    ).fetchall()
    if is_timed is None:
        return None
    incoming = f"(FROM incoming WHERE system = {literal(system)})"
    db.execute(sql["apply"].format(undone=sql["undone"].format(runs=incoming)))
    runs = txn.scan("runs", system, first - timedelta(days=1) if is_timed else None)
    undone = sql["undone"].format(runs=runs)
    changed: datetime | None = db.execute(f"SELECT min(effective_at) FROM ({undone})").fetchall()[0][0]
    if changed:
        txn.upsert("runs", undone, system, "position")
    return changed
