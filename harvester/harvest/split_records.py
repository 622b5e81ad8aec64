"""A warehouse may give its record of a query as many rows, which two exports can share between them."""

import json
from collections.abc import Iterable

import pyarrow as pa

from harvester.lake.transaction import Transaction
from harvester.sql_files import load_queries


def join_records(txn: Transaction) -> None:
    """Give each `merged` query one record, made of those of its `parts`."""
    sql = load_queries(__file__, "statements.sql")
    if split := txn.db.execute(sql["split_records"].format(records=txn.scan("records"))).fetchall():
        whole = [{"query_id": query_id, "record": _joined(records)} for query_id, records in split]
        txn.db.register("whole_records", pa.Table.from_pylist(whole))
        txn.db.execute(sql["take_whole_records"])


def _joined(records: list[str]) -> str:
    """The first, with the edges and reads that only the others have."""
    whole, *others = map(json.loads, records)
    for other in others:
        _extend(whole.setdefault("reads", []), other.get("reads", ()))
        writes = whole.setdefault("writes", [])
        for write in other.get("writes", ()):
            if same := next((known for known in writes if known["table"] == write["table"]), None):
                for key in write.keys() & {"edges", "beneath"}:
                    _extend(same.setdefault(key, []), write[key])
            else:
                writes.append(write)
    return records[0] if whole == json.loads(records[0]) else json.dumps(whole)


def _extend(rows: list[list[str]], more: Iterable[list[str]]) -> None:
    known = set(map(tuple, rows))
    rows += [row for row in more if tuple(row) not in known]
