"""Merging small files, applying retention, and removing what nothing needs."""

import re
import time
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from harvester.lake.health import kept_manifest
from harvester.lake.manifest import (
    DATA_NAME,
    Manifest,
    manifest_path,
    promised_ids,
    receipt_path,
    require_manifest,
)
from harvester.lake.parquet import small_files
from harvester.lake.racing import until_committed
from harvester.lake.store import DRAFTS, Store
from harvester.lake.transaction import Transaction
from harvester.lake.views import renew_lake_sql
from harvester.sql_files import literal, load_queries

_DRAFT_SECONDS = 86_400
_EVER = datetime.min.replace(tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Compaction:
    snapshot_id: int | None  # None if no table needed it
    files_before: int
    files_after: int
    reads_removed: int
    snapshots_removed: int
    files_deleted: int


def compact(
    store: Store,
    reads_days: int | None = None,
    snapshots_days: int | None = None,
    memory_limit: str | None = None,
    now: datetime | None = None,
) -> Compaction:
    """Safe beside harvests, readers and other compactions. With no retention, no snapshot loses anything."""
    require_manifest(store)
    now = now or datetime.now(UTC)
    reads_before, snapshots_before = (
        None if days is None else now - timedelta(days) for days in (reads_days, snapshots_days)
    )
    base, newest, reads, oldest_kept = until_committed(
        store, memory_limit, lambda txn: _rewrite(txn, reads_before, snapshots_before)
    )
    renew_lake_sql(store)
    expired = [snapshot for snapshot in promised_ids(store) if snapshot < oldest_kept]
    # In this order, a crash never leaves a receipt without its manifest, or a manifest without its files.
    store.delete(map(receipt_path, expired))
    store.delete(map(manifest_path, expired))
    unneeded = _orphans(store) + _old_drafts(store)
    store.delete(unneeded)
    committed = None if newest is base else newest.snapshot_id
    return Compaction(committed, len(base.files), len(newest.files), reads, len(expired), len(unneeded))


def _rewrite(
    txn: Transaction, reads_before: datetime | None, snapshots_before: datetime | None
) -> tuple[Manifest, Manifest, int, int]:
    """Gives the manifests before and after, the count of reads removed, and the oldest snapshot kept."""
    base = txn.base
    assert base
    reads = _expire_reads(txn, reads_before) if reads_before else 0
    oldest_kept = _expire_snapshots(txn, snapshots_before or _EVER)
    for group in list(small_files(txn.files)):
        # Each commit adds a file to `commits`, so merging that alone would never come to rest.
        if group[0].table != "commits":
            txn.merge(group)
    newest = txn.commit({}, base.sources) if set(txn.files) != set(base.files) else base
    return base, newest, reads, oldest_kept


def _expire_reads(txn: Transaction, before: datetime) -> int:
    queries = load_queries(__file__, "retention.sql")
    runs, outcomes = txn.scan("runs", until=before), txn.scan("outcomes", until=before)
    txn.db.execute(queries["spare_runs"].format(runs=runs, outcomes=outcomes, shapes=txn.scan("shapes")))
    removed = txn.delete("runs", queries["is_spare"], until=before)
    if removed:
        txn.delete("outcomes", queries["is_spare"], until=before)
        txn.replace(
            "expiries", queries["expiries"].format(expiries=txn.scan("expiries"), cutoff=literal(before))
        )
    return removed


def _expire_snapshots(txn: Transaction, before: datetime) -> int:
    """Gives the oldest snapshot that stays."""
    query = load_queries(__file__, "retention.sql")["oldest_kept"]
    [(oldest,)] = txn.db.execute(query.format(commits=txn.scan("commits"), cutoff=literal(before))).fetchall()
    txn.delete("commits", f"snapshot_id < {oldest}")
    return int(oldest)


def _orphans(store: Store) -> list[str]:
    """Files that no kept snapshot names, and that none ever will.

    A file is written for one snapshot number, and can enter the lake only with that snapshot. So a running
    harvest's files, whose number is not yet taken, are safe however long it runs.
    """
    needed: set[str] = set()
    newest = 0
    for snapshot in promised_ids(store):
        if manifest := kept_manifest(store, snapshot):
            needed.update(file.path for file in manifest.files)
            newest = snapshot
    names = filter(None, map(re.compile(DATA_NAME).fullmatch, store.names("data")))
    return [path for name in names if int(name[1]) <= newest and (path := f"data/{name[0]}") not in needed]


def _old_drafts(store: Store) -> list[str]:
    names = filter(None, map(re.compile(r"(\d+)-[0-9a-f]{16}").fullmatch, store.names(DRAFTS)))
    return [f"{DRAFTS}/{name[0]}" for name in names if int(name[1]) < time.time() - _DRAFT_SECONDS]
