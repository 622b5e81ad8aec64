"""One snapshot of a lake, as DuckDB views."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Self, cast

import duckdb

from harvester.errors import HarvesterError
from harvester.lake.checking import CheckedConnection, Checker, one_command
from harvester.lake.engine import Engine, explain_failure
from harvester.lake.health import first_damage, kept_manifest
from harvester.lake.manifest import (
    DataFile,
    Manifest,
    local_files,
    promised_ids,
    require_manifest,
    snapshot_ids,
)
from harvester.lake.store import Store, open_store
from harvester.lake.tables import Table, tables, upgrade
from harvester.lake.views import INTERNAL, definitions
from harvester.sql_files import in_utc, literal

if TYPE_CHECKING:
    from harvester.records import Label

_VIEW_HEAD = re.compile(r"^(CREATE VIEW [\w.]+) AS\b", re.MULTILINE)
# Faults of the query, which are not worth reading every file for.
_MISTAKES = (duckdb.ParserException, duckdb.CatalogException, duckdb.BinderException, duckdb.DataError)


class Reader:
    """`db` has the public views, their helpers as `internal.*`, and the stored tables as `store.*`.

    Query it with `execute` or `sql`, which check the digests of the files that the query reads.
    """

    def __init__(
        self,
        store: Store,
        manifest: Manifest,
        as_of: datetime | None = None,
        labels: "Iterable[Label] | None" = None,
        memory_limit: str | None = None,
    ) -> None:
        self.store = store
        self.manifest = manifest
        self.as_of = in_utc(as_of) if as_of else None
        self.paths = local_files(store, manifest.files)
        self._remade = upgrade(manifest.format_version, self._stored)
        self._engine = Engine(memory_limit, sum(file.rows for file in manifest.files))
        views = _VIEW_HEAD.sub(r"\1 WITH (DEFER_BINDING) AS", definitions())
        script = self._prelude(labels) + views.removeprefix(INTERNAL)
        self._engine.db.execute(f"SET parquet_metadata_cache = true; CREATE SCHEMA store; {INTERNAL}")
        self._checker = Checker(store)
        self.checked = CheckedConnection(self._engine.db, self._checker, self._local(manifest.files), script)
        self.db = cast("duckdb.DuckDBPyConnection", self.checked)
        self._entered = ExitStack()

    def __enter__(self) -> Self:
        self._entered.enter_context(one_command(self._checker))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._entered.close()
        self.close()
        if isinstance(error, duckdb.Error) and (explained := self.explain(error)):
            raise explained from error

    def close(self) -> None:
        self._engine.close()

    def scan(self, table: str, keys: Iterable[str]) -> str:
        """A subquery for just the files that may hold one of these values of the table's first sort column.

        It has their other rows too.
        """
        if table in self._remade:
            return f"(FROM store.{table})"
        wanted = sorted(keys)
        files = (file for file in self.manifest.files if file.table == table and file.may_hold(wanted))
        return f"({tables()[table].select(self._local(files))})"

    def explain(self, error: duckdb.Error) -> HarvesterError | None:
        """What to tell the user, if DuckDB failed for lack of room or on a damaged file."""
        if isinstance(error, _MISTAKES):
            return None
        return explain_failure(error) or first_damage(self.store, self.manifest.files)

    def _local(self, files: Iterable[DataFile]) -> dict[DataFile, Path]:
        return {file: self.paths[file.path] for file in files}

    def _stored(self, table: Table) -> str:
        return table.select(self._local(file for file in self.manifest.files if file.table == table.name))

    def _prelude(self, labels: "Iterable[Label] | None") -> str:
        selects = {name: self._stored(table) for name, table in tables().items()} | self._remade
        if labels is not None:
            selects["labels"] = f"FROM ({selects['labels']}) WHERE origin <> 'config' {_with_labels(labels)}"
        as_of = literal(self.as_of) if self.as_of else "TIMESTAMPTZ 'infinity'"
        views = (
            f"CREATE VIEW store.{name} WITH (DEFER_BINDING) AS {sql};\n" for name, sql in selects.items()
        )
        return f"CREATE MACRO as_of() AS {as_of};\n{''.join(views)}"


def open_reader(
    location: str | os.PathLike[str],
    snapshot: int | None = None,
    as_of: datetime | None = None,
    labels: "Iterable[Label] | None" = None,
    memory_limit: str | None = None,
) -> Reader:
    """`labels` are today's configuration. A snapshot that is asked for by number keeps its own."""
    store = open_store(location)
    manifest = require_manifest(store, snapshot)
    return Reader(store, manifest, as_of, labels if snapshot is None else None, memory_limit)


def _with_labels(labels: "Iterable[Label]") -> str:
    rows = json.dumps([asdict(label) for label in labels], ensure_ascii=False)
    shape = json.dumps([dict.fromkeys(("kind", "system", "pattern", "value"), "VARCHAR")])
    fields = f"unnest(from_json({literal(rows)}, '{shape}'), recursive := true)"
    return f"UNION ALL BY NAME SELECT 'config' AS origin, {fields}"


@dataclass(frozen=True, slots=True)
class Snapshot:
    snapshot_id: int
    committed_at: datetime
    engine_version: str
    counts: dict[str, int]


def list_snapshots(reader: Reader) -> list[Snapshot]:
    """Those up to the reader's that can still be opened. A lost manifest is an error, not a shorter list."""
    promised = set(promised_ids(reader.store))
    for snapshot in sorted(promised.difference(snapshot_ids(reader.store))):
        kept_manifest(reader.store, snapshot)
    rows = reader.db.execute("SELECT snapshot_id, committed_at, engine_version, counts FROM snapshots")
    return [Snapshot(*row) for row in rows.fetchall() if row[0] in promised]
