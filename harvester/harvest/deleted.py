"""Tables that were deleted with no statement, before any catalog listed them."""

from datetime import datetime

from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.names import SHARD
from harvester.records import Catalog
from harvester.sql_files import load_queries

_TABLES = ("lives", "edges", "activity", "listings", "outcomes", "runs")


def drop_deleted(txn: Transaction, system: System, catalog: Catalog) -> datetime | None:
    """List as dropped what the replayed log made, and the catalog lacks. Gives the time of the first drop."""
    if not (catalog.whole_schemas and catalog.observed_at):
        return None
    db, sql, at = txn.db, load_queries(__file__, "deleted.sql"), catalog.observed_at
    scans = {name: txn.scan(name, system.name) for name in _TABLES}
    db.execute(sql["suspects"].format(**scans), {"schemas": list(catalog.whole_schemas), "shard": SHARD})
    if not db.execute("FROM suspects LIMIT 1").fetchall():
        return None
    times = {"observed_at": at, "read_at": at + catalog.lag, "settled_at": at - catalog.lag}
    db.execute(sql["deleted"].format(**scans), times)
    first: datetime | None = db.execute("SELECT min(observed_at) FROM deleted").fetchall()[0][0]
    if first:
        txn.append("listings", "FROM deleted", system.name)
    return first
