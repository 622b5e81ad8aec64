"""Staging changes to the lake's tables, and committing them as one snapshot."""

import json
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import duckdb
import msgspec
import pyarrow as pa

from harvester.errors import HarvesterError
from harvester.lake.checking import Checker
from harvester.lake.engine import Engine, explain_failure
from harvester.lake.health import first_damage
from harvester.lake.manifest import (
    DataFile,
    Manifest,
    local_files,
    manifest_path,
    newest_manifest,
    receipt_path,
    require_files,
    require_known_columns,
    snapshot_ids,
)
from harvester.lake.parquet import around_keys, crowded_tiers, open_days, write_files
from harvester.lake.store import Store
from harvester.lake.tables import FORMAT, Table, tables, upgrade
from harvester.lake.views import LAKE_SQL, renew_lake_sql
from harvester.sql_files import identifier, in_utc, literal
from harvester.version import VERSION


class CommitConflict(HarvesterError):
    """Another writer committed first. Start again from its snapshot."""


@dataclass(frozen=True, slots=True)
class Partition:
    """A part of a table, by system and time.

    In a table with no `system` column, a system's rows are those that were written in its name.
    """

    table: Table
    system: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def condition(self) -> str:
        terms = ["true"]
        if self.system is not None and "system" in self.table.columns:
            terms.append(f"old.system = {literal(self.system)}")
        if self.since:
            terms.append(f"old.effective_at >= {literal(self.since)}")
        if self.until:
            terms.append(f"old.effective_at < {literal(self.until)}")
        return " AND ".join(terms)

    def touches(self, file: DataFile) -> bool:
        """Whether some of the file's rows may be in it."""
        return (
            file.table == self.table.name
            and (self.system is None or file.system in (None, self.system))
            and not (self.since and file.latest and file.latest < in_utc(self.since))
            and not (self.until and file.earliest and file.earliest >= in_utc(self.until))
        )

    def covers(self, file: DataFile) -> bool:
        """Whether all of the file's rows are sure to be in it."""
        return (
            self.system in (None, file.system)
            and (not self.since or bool(file.earliest and file.earliest >= in_utc(self.since)))
            and (not self.until or bool(file.latest and file.latest < in_utc(self.until)))
        )


class Transaction:
    """Staged files wait in a temporary folder: the lake is not touched before `commit`.

    The queries given to it run on `db`, and fill columns by name. Those that they lack are null.
    """

    def __init__(self, store: Store, memory_limit: str | None = None) -> None:
        self.store = store
        self.base = newest_manifest(store)
        if self.base:
            require_known_columns(self.base)
        require_files(store, self._committed)
        self._checker = Checker(store)
        self._engine = Engine(memory_limit, sum(file.rows for file in self._committed))
        self.db, self.expect = self._engine.db, self._engine.expect
        self.files: list[DataFile] = list(self._committed)
        self._staged: dict[str, Path] = {}
        self._unchanged = set(self.files)  # the files of the base's rows, in today's format

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._upgrade()
            on_failure.pop_all()
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._engine.close()
        explained = explain_failure(error)
        if not explained and isinstance(error, duckdb.Error | OSError):
            explained = first_damage(self.store, self._committed)
        if explained:
            raise explained from error

    def scan(
        self,
        table: str,
        system: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> str:
        """A subquery for the rows as they are now, with `since <= effective_at < until`."""
        partition = Partition(tables()[table], system, since, until)
        rows = self._select(partition.table, filter(partition.touches, self.files))
        return f"({rows} WHERE {partition.condition})"

    def scan_newest(self, table: str, most_rows: int) -> str | None:
        """For a cache: a subquery for as many of its newest files as hold no more rows than that, if any."""
        files = [file for file in reversed(self.files) if file.table == table and file.rows <= most_rows]
        files = files[: bisect_right(list(accumulate(file.rows for file in files)), most_rows)]
        return f"({self._select(tables()[table], files)})" if files else None

    def has_rows(self, table: str, system: str | None = None) -> bool:
        return any(map(Partition(tables()[table], system).touches, self.files))

    def append(self, table: str, select_sql: str, system: str | None = None) -> None:
        """`system` fills that column if the query lacks it."""
        self._swap(tables()[table], [], self._typed(tables()[table], select_sql, system), system)

    def replace(
        self, table: str, select_sql: str, system: str | None = None, since: datetime | None = None
    ) -> None:
        """Replace a system's rows (or every system's) from `since` on (or all of them)."""
        partition = Partition(tables()[table], system, since)
        old = list(filter(partition.touches, self.files))
        mixed = self._select(partition.table, (file for file in old if not partition.covers(file)))
        rows = self._typed(partition.table, select_sql, system)
        self._swap(
            partition.table,
            old,
            f"{rows} UNION ALL {mixed} WHERE ({partition.condition}) IS NOT TRUE",
            system,
        )

    def replace_keys(self, table: str, rows: str, system: str, keys: Collection[str], condition: str) -> None:
        """Replace what meets a condition with new rows, where both have only these first sort keys.

        Files far from all the keys are not read, and the others keep their places in the order.
        """
        part = Partition(tables()[table], system)
        files = sorted(filter(part.touches, self.files), key=lambda file: file.keys or ())
        new, name = self._typed(part.table, rows, system), identifier(part.table.layout.order[0])
        for old, own in around_keys(files, sorted(keys)):
            between = f"{name} BETWEEN {literal(own[0])} AND {literal(own[-1])}" if own else "false"
            kept = f"{self._select(part.table, old)} WHERE ({part.condition} AND {condition}) IS NOT TRUE"
            self._swap(part.table, old, f"FROM ({new}) WHERE {between} UNION ALL {kept}", system)

    def upsert(self, table: str, select_sql: str, system: str | None, key: str | Sequence[str]) -> None:
        """Replace all rows that have one of the new rows' keys. Only files that hold one are rewritten."""
        partition = Partition(tables()[table], system)
        names = [key] if isinstance(key, str) else key
        same = " AND ".join(f"old.{name} IS NOT DISTINCT FROM new.{name}" for name in map(identifier, names))
        with self._held("_upserted", self._typed(partition.table, select_sql, system)) as new:
            hit = f"{partition.condition} AND EXISTS (FROM {new} AS new WHERE {same})"
            old = self._holding(partition.table, filter(partition.touches, self.files), hit)
            kept = f"{self._select(partition.table, old)} WHERE ({hit}) IS NOT TRUE"
            self._swap(partition.table, old, f"SELECT * FROM {new} UNION ALL {kept}", system)

    def delete(
        self, table: str, condition: str, system: str | None = None, until: datetime | None = None
    ) -> int:
        """Remove the rows that meet a condition, in which the table is `old`. Gives their number."""
        partition = Partition(tables()[table], system, None, until)
        hit = f"{partition.condition} AND ({condition})"
        old = self._holding(partition.table, filter(partition.touches, self.files), hit)
        before = sum(file.rows for file in self.files)
        for file in old:
            kept = f"{self._select(partition.table, [file])} WHERE ({hit}) IS NOT TRUE"
            self._swap(partition.table, [file], kept, file.system)
        return before - sum(file.rows for file in self.files)

    def replace_set(
        self,
        table: str,
        owner: Mapping[str, str],
        columns: Sequence[str],
        rows: Iterable[tuple[str | None, ...]],
        since: datetime | None = None,
    ) -> int:
        """Make these few rows of text all that an owner, such as {"origin": "config"}, has in a table.

        Those that are there already stay as they are, and the others are valid from `since`, if it is given.
        Gives the number added and removed.
        """
        owned = " AND ".join(f"{name} = {literal(value)}" for name, value in owner.items())
        query = f"SELECT {', '.join(columns)} FROM {self.scan(table)} WHERE {owned}"
        wanted, stored = set(rows), set(self.db.execute(query).fetchall())
        for name, some in (("_outdated", stored - wanted), ("_added", wanted - stored)):
            arrays = [pa.array([row[place] for row in some], pa.string()) for place in range(len(columns))]
            self.db.register(name, pa.table(arrays, names=list(columns)))
        if stored - wanted:
            same = " AND ".join(f"old.{name} IS NOT DISTINCT FROM _outdated.{name}" for name in columns)
            self.delete(table, f"{owned} AND EXISTS (FROM _outdated WHERE {same})")
        if wanted - stored:
            fixed: Mapping[str, str | datetime] = {**owner, "valid_from": since} if since else owner
            values = ", ".join(f"{literal(value)} AS {name}" for name, value in fixed.items())
            self.append(table, f"SELECT *, {values} FROM _added")
        return len(wanted ^ stored)

    def merge(self, files: Sequence[DataFile]) -> None:
        """Rewrite files of one table and system as few."""
        table = tables()[files[0].table]
        self._exchange(files, self._write(table, self._select(table, files), files[0].system))

    @property
    def changed(self) -> bool:
        """Whether any table's rows differ from the base's."""
        before, after = self._unchanged, set(self.files)
        for name in {file.table for file in before ^ after}:
            old = [file for file in before - after if file.table == name]
            new = [file for file in after - before if file.table == name]
            if sum(file.rows for file in old) != sum(file.rows for file in new):
                return True
            table = tables()[name]
            differing = f"{self._select(table, new)} EXCEPT ALL {self._select(table, old)} LIMIT 1"
            if self.db.execute(differing).fetchall():
                return True
        return False

    def commit(self, counts: Mapping[str, int], sources: Mapping[str, Any]) -> Manifest:
        """Publish a snapshot, and go on from it. Relations that `scan` gave before are then void."""
        now = datetime.now(UTC)
        self.append(
            "commits",
            f"SELECT {self._next_id} AS snapshot_id, {literal(now)} AS committed_at, "
            f"{literal(VERSION)} AS engine_version, {literal(json.dumps(dict(counts)))}::JSON AS counts",
        )
        for tier in list(crowded_tiers(self.files)):
            self.merge(tier)
        plain_sources = msgspec.json.decode(msgspec.json.encode(dict(sources)))
        columns = {name: list(table.columns) for name, table in tables().items()}
        manifest = Manifest(
            FORMAT, VERSION, self._next_id, now, dict(counts), plain_sources, tuple(self.files), columns
        )
        new_files = {file.path: self._staged[file.path] for file in self.files if file.path in self._staged}
        _publish(self.store, manifest, new_files)
        self.base, self._unchanged = manifest, set(self.files)
        while self._staged:
            self._staged.popitem()[1].unlink()
        return manifest

    @property
    def _committed(self) -> tuple[DataFile, ...]:
        return self.base.files if self.base else ()

    @property
    def _next_id(self) -> int:
        return self.base.snapshot_id + 1 if self.base else 1

    def _upgrade(self) -> None:
        """Stage in today's format the tables that the base has in an older one."""
        remade = upgrade(
            self.base.format_version if self.base else FORMAT,
            lambda table: self._select(table, filter(Partition(table).touches, self._committed)),
        )
        self.files = [file for file in self.files if file.table in tables() and file.table not in remade]
        for name, rows in remade.items():
            if "system" not in tables()[name].columns:
                self.append(name, rows)
                continue
            # Each system gets files of its own, as from a harvest.
            for (system,) in self.db.execute(f"SELECT DISTINCT system FROM ({rows}) ORDER BY 1").fetchall():
                self.append(name, f"FROM ({rows}) WHERE system IS NOT DISTINCT FROM {literal(system)}")
        self._unchanged = set(self.files)

    def _paths(self, files: Iterable[DataFile]) -> dict[DataFile, Path]:
        files = list(files)
        stored = local_files(self.store, (file for file in files if file.path not in self._staged))
        for file in files:
            if file.path in stored:
                self._checker.check(file, stored[file.path])
        return {file: stored.get(file.path) or self._staged[file.path] for file in files}

    def _select(self, table: Table, files: Iterable[DataFile]) -> str:
        return f"SELECT * FROM ({table.select(self._paths(files))}) AS old"

    def _holding(self, table: Table, files: Iterable[DataFile], condition: str) -> list[DataFile]:
        paths = self._paths(files)
        if not paths:
            return []
        query = f"SELECT DISTINCT filename FROM {table.source(paths)} AS old WHERE {condition}"
        found = {Path(name).name for (name,) in self.db.execute(query).fetchall()}
        return [file for file, path in paths.items() if path.name in found]

    def _typed(self, table: Table, select_sql: str, system: str | None) -> str:
        """The query's rows in the table's columns and types."""
        select_sql = f"(\n{select_sql.strip().rstrip(';')}\n)"
        given = {name.lower() for name in self.db.sql(f"FROM {select_sql}").columns}
        if unknown := given - table.columns.keys():
            raise ValueError(f"{table.name} has no column {', '.join(sorted(unknown))}")
        values = {"system": literal(system)} | {name: identifier(name) for name in given}
        casts = (
            f"{values.get(name, 'NULL')}::{kind} AS {identifier(name)}"
            for name, kind in table.columns.items()
        )
        return f"SELECT {', '.join(casts)} FROM {select_sql}"

    @contextmanager
    def _held(self, name: str, rows: str) -> Iterator[str]:
        self.db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS {rows}")
        yield name
        self.db.execute(f"DROP TABLE {name}")

    def _swap(self, table: Table, old: Sequence[DataFile], rows: str, system: str | None) -> None:
        write = self._write_by_day if table.layout.daily else self._write
        self._exchange(old, write(table, rows, system))

    def _write(self, table: Table, rows: str, system: str | None) -> list[DataFile]:
        files = write_files(self.db, table, rows, self._engine.folder, self._next_id)
        self.expect(sum(file.rows for file in files))
        self._staged.update({file.path: self._engine.folder / file.path for file in files})
        if "system" in table.columns:
            return files
        return [msgspec.structs.replace(file, system=system) for file in files]

    def _write_by_day(self, table: Table, rows: str, system: str | None) -> list[DataFile]:
        """A file for each of the last days, and the days before those together."""
        with self._held("_daily", rows) as held:
            found = self.db.execute(f"SELECT DISTINCT effective_at::DATE::TIMESTAMP FROM {held}").fetchall()
            dates = [date and in_utc(date) for (date,) in found]
            days = open_days(max(filter(None, dates))) if any(dates) else []
            part = " + ".join(["0", *(f"(effective_at >= {literal(day)} IS TRUE)::INT" for day in days)])
            parts = sorted({bisect_right(days, date) if date else 0 for date in dates})
            pieces = [f"FROM {held} WHERE {part} = {n}" if parts[1:] else f"FROM {held}" for n in parts]
            return [file for piece in pieces for file in self._write(table, piece, system)]

    def _exchange(self, old: Sequence[DataFile], new: Iterable[DataFile]) -> None:
        """Put new files in the place of old ones. A committed file with the same bytes serves instead."""
        gone = {file.path for file in old}
        self.files = [file for file in self.files if file.path not in gone]
        live = {file.path for file in self.files}
        spare = {_content(file): file for file in self._committed if file.path not in live}
        self.files += [spare.pop(_content(file), file) for file in new]


def _content(file: DataFile) -> tuple[str, str | None, str]:
    return file.table, file.system, file.digest


def _publish(store: Store, manifest: Manifest, new_files: Mapping[str, Path]) -> None:
    """The files first, then the manifest that names them."""
    snapshot = manifest.snapshot_id
    path, content = manifest_path(snapshot), msgspec.json.encode(manifest)
    may_have_landed = False
    try:
        if _prepare(store, snapshot, new_files):
            may_have_landed = True
            if store.create(path, content):
                _give_receipts(store, snapshot)
                return
            may_have_landed = False
        raise CommitConflict(
            f"Another harvest or compaction committed snapshot {snapshot} first.",
            "Run again. Nothing was lost.",
        )
    except BaseException as error:
        with suppress(HarvesterError):
            may_have_landed = may_have_landed and not store.never_got(path)
            if not may_have_landed:
                _withdraw(store, new_files)
        if may_have_landed and isinstance(error, HarvesterError):
            raise HarvesterError(
                f"{error.cause} It is not known whether snapshot {snapshot} was committed; its files stay.",
                f"{error.remedy} Either way, running again loses and doubles nothing.",
            ) from error
        raise


def _prepare(store: Store, snapshot: int, new_files: Mapping[str, Path]) -> bool:
    """Put in place all but the manifest. False if its number has been taken."""
    try:
        store.upload(new_files)
        renew_lake_sql(store)
    except HarvesterError:
        # A compaction that takes the number deletes these files, even as they are written.
        if not _overtaken(store, snapshot):
            raise
    return not _overtaken(store, snapshot)


def _overtaken(store: Store, snapshot: int) -> bool:
    # Later numbers count too: retention may have freed this one, if the writer slept for days.
    return any(taken >= snapshot for taken in snapshot_ids(store))


def _give_receipts(store: Store, snapshot: int) -> None:
    """The commit stands without one. So the last one may lack its own, if it was killed just here."""
    with suppress(HarvesterError):
        store.write(receipt_path(snapshot), b"")
        if snapshot > 1 and store.read(receipt_path(snapshot - 1)) is None:
            store.write(receipt_path(snapshot - 1), b"")


def _withdraw(store: Store, new_files: Iterable[str]) -> None:
    store.delete(new_files)
    if not snapshot_ids(store):
        store.delete([LAKE_SQL])
        store.abandon()
