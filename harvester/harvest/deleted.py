"""Tables that were deleted with no statement, before any catalog listed them."""

from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.names import SHARD
from harvester.records import Catalog
from harvester.sql_files import literal, load_queries


def drop_deleted(txn: Transaction, system: System, catalog: Catalog) -> bool:
    """List as dropped what the replayed log made, and the catalog lacks. False if there is none."""
    if not (catalog.whole_schemas and catalog.observed_at):
        return False
    sql, at = load_queries(__file__, "deleted.sql"), catalog.observed_at
    names = {name: txn.scan(name, system.name) for name in ("lives", "edges", "listings", "outcomes", "runs")}
    txn.db.execute(sql["suspects"].format(**names), {"schemas": list(catalog.whole_schemas), "shard": SHARD})
    if not txn.db.execute("FROM suspects LIMIT 1").fetchall():
        return False
    times = {"observed_at": at, "read_at": at + catalog.lag, "settled_at": at - catalog.lag}
    deleted = sql["deleted"].format(**names, **{name: literal(time) for name, time in times.items()})
    if is_any := bool(txn.db.execute(f"FROM ({deleted}) LIMIT 1").fetchall()):
        txn.append("listings", deleted, system.name)
    return is_any
