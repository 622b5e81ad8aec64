"""Taking in what a tool such as dbt wrote down, which holds for its own time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

import pyarrow as pa

from harvester.harvest.systems import System
from harvester.lake.transaction import Transaction
from harvester.records import TEST_RESULTS, Catalog, Scripts


def time_of(
    txn: Transaction, inputs: Sequence[Scripts], catalogs: Sequence[Catalog], system: System, now: datetime
) -> datetime:
    """When some inputs take effect: when they were written, so that they undo nothing that ran later.

    They still follow the catalog that came with them, and the other inputs, whose tables they may read.
    """
    if not all(given.written_at for given in inputs):
        return now
    every: list[Scripts | Catalog] = [*inputs, *catalogs]
    written_at = max(given.written_at for given in every if given.written_at)
    documents = txn.scan("documents", system.name)
    [(own, last)] = txn.db.execute(
        f"SELECT max(effective_at) FILTER (name IN ?), max(effective_at) FROM {documents}",
        [[given.name for given in inputs]],
    ).fetchall()
    if own and written_at <= own:
        return now  # it replaces a version that is no older, so its time tells nothing
    return min(max(written_at, last + timedelta(microseconds=1)) if last else written_at, now)


def take_test_results(txn: Transaction, rows: pa.Table, system: str) -> None:
    txn.db.register("given_results", rows)
    columns = ", ".join(TEST_RESULTS.names)
    new = (
        f"SELECT {columns} FROM given_results EXCEPT SELECT {columns} FROM {txn.scan('test_results', system)}"
    )
    if txn.db.execute(f"FROM ({new}) LIMIT 1").fetchall():
        txn.append("test_results", new, system)
