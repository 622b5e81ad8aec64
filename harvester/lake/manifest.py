"""A snapshot's manifest, and finding the one to read.

`snapshots/<n>.json` is the commit. An empty `receipts/<n>` follows it, so that a manifest that goes
missing, even the newest, is noticed.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from harvester.errors import HarvesterError
from harvester.lake.store import Store
from harvester.lake.tables import FORMAT, tables

# A data file's name starts with the snapshot that it was written for.
DATA_NAME = r"(\d+)-\w+\.parquet"


class DataFile(msgspec.Struct, frozen=True, omit_defaults=True):
    path: Annotated[str, msgspec.Meta(pattern=f"^data/{DATA_NAME}$")]
    table: str
    rows: int
    bytes: int
    digest: str
    system: str | None = None  # None if it may hold any
    earliest: datetime | None = None  # the range of effective_at, where the table has it
    latest: datetime | None = None
    keys: tuple[str, str] | None = None  # the range of the first sort column, where that is text
    columns: int | None = None  # the table's fingerprint when it was written; the first release gave none

    def may_hold(self, sorted_keys: Sequence[str]) -> bool:
        if self.keys is None:
            return bool(sorted_keys)
        return bisect_left(sorted_keys, self.keys[0]) < bisect_right(sorted_keys, self.keys[1])


class Manifest(msgspec.Struct, frozen=True):
    format_version: int
    engine_version: str
    snapshot_id: int
    committed_at: datetime
    counts: dict[str, int]
    sources: dict[str, Any]
    files: tuple[DataFile, ...]
    # Those of each table, in the release that wrote it. The first release did not record them.
    columns: dict[str, list[str]] = msgspec.field(default_factory=dict)


class _Format(msgspec.Struct):
    format_version: int


class NoLakeError(HarvesterError):
    """Nothing has been committed there."""


class DamageError(HarvesterError):
    """A file of the lake is missing, or is not what was written."""


def manifest_path(snapshot: int) -> str:
    return f"snapshots/{snapshot}.json"


def receipt_path(snapshot: int) -> str:
    return f"receipts/{snapshot}"


def snapshot_ids(store: Store) -> list[int]:
    """The snapshots whose manifests are there, oldest first."""
    return _numbers(store.names("snapshots"), r"([1-9]\d*)\.json")


def promised_ids(store: Store) -> list[int]:
    """The snapshots whose manifests are there or should be, oldest first."""
    return sorted({*_numbers(store.names("receipts"), r"([1-9]\d*)"), *snapshot_ids(store)})


def newest_manifest(store: Store) -> Manifest | None:
    """None where there is no lake yet."""
    ids = promised_ids(store)
    return read_manifest(store, ids[-1]) if ids else None


def require_manifest(store: Store, snapshot: int | None = None) -> Manifest:
    """That snapshot's manifest, or else the newest."""
    ids = promised_ids(store)
    if not ids:
        raise NoLakeError(
            f"There is no lake at {store.location}.",
            "Run `harvester harvest` or `harvester demo` to make one, or say where it is with --lake.",
        )
    if snapshot is not None and snapshot not in ids:
        raise HarvesterError(
            f"There is no snapshot {snapshot}: the oldest is {ids[0]} and the newest is {ids[-1]}.",
            "`harvester snapshots` lists them.",
        )
    return read_manifest(store, snapshot or ids[-1])


def read_manifest(store: Store, snapshot: int) -> Manifest:
    path = manifest_path(snapshot)
    content = store.read(path)
    if content is None:
        raise DamageError(
            f"The manifest {store.locate(path)} is missing.",
            f"Restore it from a backup, or give snapshot {snapshot} up: delete {receipt_path(snapshot)}.",
        )
    try:
        _check_format(snapshot, msgspec.json.decode(content, type=_Format).format_version)
        manifest = msgspec.json.decode(content, type=Manifest)
        if manifest.snapshot_id != snapshot:
            raise ValueError("it is another snapshot's")
    except (msgspec.DecodeError, ValueError) as error:
        raise DamageError(
            f"The manifest {store.locate(path)} is truncated or damaged.",
            f"Restore it from a backup, or give snapshot {snapshot} up: "
            f"delete {path} and {receipt_path(snapshot)}.",
        ) from error
    return manifest


def local_files(store: Store, files: Iterable[DataFile]) -> dict[str, Path]:
    """Where DuckDB can read each file, by its path in the lake."""
    sizes = {file.path: file.bytes for file in files}
    found = store.download(sizes)
    for path in sizes:
        if path not in found:
            raise damaged_file(store, path)
    return found


def require_files(store: Store, files: Iterable[DataFile]) -> None:
    if lacking := store.lacking({file.path: file.bytes for file in files}):
        raise damaged_file(store, lacking[0])


def require_known_columns(manifest: Manifest) -> None:
    """A release that rewrote files with a later one's column in them would drop that column."""
    if manifest.format_version < FORMAT:
        return  # the upgrade says what becomes of its columns
    for table, columns in manifest.columns.items():
        known = tables()[table].columns if table in tables() else {}
        if unknown := [column for column in columns if column not in known]:
            raise HarvesterError(
                f"A later release has added {table}.{unknown[0]} to the lake, so this one can only read it.",
                "Upgrade lineage-harvester.",
            )


def damaged_file(store: Store, path: str, fault: str = "is missing or truncated") -> DamageError:
    return DamageError(
        f"{store.locate(path)} {fault}.",
        "Restore it from a backup, or run `harvester doctor` for the way back to a whole snapshot.",
    )


def _check_format(snapshot: int, version: int) -> None:
    if version > FORMAT:
        raise HarvesterError(
            f"Snapshot {snapshot} uses a newer lake format, {version}; this release reads up to {FORMAT}.",
            "Upgrade lineage-harvester.",
        )


def _numbers(names: Iterable[str], pattern: str) -> list[int]:
    return sorted(int(match[1]) for match in map(re.compile(pattern).fullmatch, names) if match)
