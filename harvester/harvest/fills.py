"""Programs that read tables and then fill another from values. The replay sees few reads one by one."""

from datetime import datetime, timedelta

from harvester.lake.transaction import Transaction
from harvester.sql_files import literal, load_queries


def store_fills(txn: Transaction, system: str, since: datetime | None) -> None:
    """After a replay from `since`, which is a midnight."""
    if not (txn.has_rows("readings") or txn.has_rows("fills")):
        return
    sql, eve = load_queries(__file__, "fills.sql"), since and since - timedelta(days=1)
    names = {name: txn.scan(name, system, eve) for name in ("runs", "outcomes", "read_spans")}
    names |= {name: txn.scan(name) for name in ("shapes", "readings")} | {"since": literal(since)}
    names |= {"stored": txn.scan("fills", system, since), "expiries": txn.scan("expiries", system)}
    [(count,)] = txn.db.execute(sql["loads"].format(**names)).fetchall()
    if count or txn.has_rows("fills"):
        txn.replace("fills", sql["fills"].format(**names), system, since)
