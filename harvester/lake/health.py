"""Finding what is damaged in a lake, and the way back."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harvester.lake.manifest import (
    DamageError,
    DataFile,
    Manifest,
    damaged_file,
    manifest_path,
    promised_ids,
    read_manifest,
    receipt_path,
)
from harvester.lake.store import Store
from harvester.lake.views import LAKE_SQL

_LISTED = 4


@dataclass(frozen=True, slots=True)
class Health:
    snapshots: int
    files: int
    damage: list[DamageError]


def examine(store: Store) -> Health:
    """Read every manifest, and check every file that one names against its digest."""
    ids = promised_ids(store)
    damage: list[DamageError] = []
    users: dict[DataFile, list[int]] = {}
    readable = []
    for snapshot in ids:
        try:
            manifest = kept_manifest(store, snapshot)
        except DamageError as error:
            damage.append(error)
            continue
        if manifest:
            readable.append(snapshot)
            for file in manifest.files:
                users.setdefault(file, []).append(snapshot)
    faults = dict(_faults(store, users))
    # A compaction may have removed old snapshots, and then their files, since they were read.
    kept = set(promised_ids(store))
    hurt = {file: [snapshot for snapshot in users[file] if snapshot in kept] for file in faults}
    whole = set(readable).difference(*hurt.values())
    damage += [
        DamageError(f"{store.locate(file.path)} {faults[file]}.", _way_back(snapshots, whole, ids[-1]))
        for file, snapshots in hurt.items()
        if snapshots
    ]
    if ids and store.read(LAKE_SQL) is None:
        damage.append(
            DamageError(f"{store.locate(LAKE_SQL)} is missing.", "`harvester compact` writes it again.")
        )
    return Health(len(ids), len(users), damage)


def first_damage(store: Store, files: Iterable[DataFile]) -> DamageError | None:
    return next((damaged_file(store, file.path, fault) for file, fault in _faults(store, files)), None)


def kept_manifest(store: Store, snapshot: int) -> Manifest | None:
    """None if a compaction has removed it since it was listed."""
    try:
        return read_manifest(store, snapshot)
    except DamageError:
        if snapshot in promised_ids(store):
            raise
        return None


def _faults(store: Store, files: Iterable[DataFile]) -> Iterator[tuple[DataFile, str]]:
    for file in files:
        digest = store.digest(file.path)
        if digest is None:
            yield file, "is missing"
        elif digest != file.digest:
            yield file, "is truncated or damaged"


def _way_back(hurt: list[int], whole: set[int], newest: int) -> str:
    restore = "Restore it from a backup"
    if not whole:
        return f"{restore}. Failing that, no snapshot is whole: move the lake aside and harvest again."
    if len(hurt) <= _LISTED:
        files = ", ".join(f"{manifest_path(snapshot)}, {receipt_path(snapshot)}" for snapshot in hurt)
    else:
        files = f"snapshots/N.json and receipts/N, for N from {hurt[0]} to {hurt[-1]}"
    if newest in whole:
        return f"{restore}, or give up the old snapshots that need it: delete {files}. The newest is whole."
    return (
        f"{restore}, or go back to snapshot {max(whole)}, which is whole: delete {files}, and harvest again."
    )
