"""Redshift's catalog, a database at a time. It is read from pg_catalog, which needs no grant on a table."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import groupby
from operator import itemgetter
from time import monotonic
from typing import Any

import pyarrow as pa

from harvester.errors import SourceError
from harvester.records import LOCATIONS, Batch, Catalog, Locations, Notice, table_name
from harvester.sql_files import identifier
from harvester_connectors.polling.rows import Listing, as_shared, catalog_rows, whole
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.views import notice_of
from harvester_connectors.redshift.session import Session

DATABASES = "SVV_REDSHIFT_DATABASES"
ADDS = {
    "SVV_EXTERNAL_TABLES": "external tables and their locations",
    "SVV_EXTERNAL_COLUMNS": "the columns of external tables",
    "SVV_TABLE_INFO": "the sizes of tables",
    "SVV_DATASHARE_OBJECTS": "the tables that are shared, which `unused` must spare",
    "PG_PROC_INFO": "procedures and functions",
}
VIEWS = ("PG_CLASS", "PG_ATTRIBUTE", *ADDS)

_COLUMNS = pa.schema(dict.fromkeys(("key", "column", "position", "data_type", "description"), pa.string()))
_MODES = {"o": "OUT", "b": "INOUT"}
_PART = r'(?:"(?:[^"]|"")*+"|[^\s."(]++)'
_HEAD = re.compile(
    r"(?:\s|--[^\n]*+|/\*.*?\*/)*+create\s+(?:or\s+replace\s+)?(materialized\s+)?view\s+"
    rf"{_PART}(?:\s*\.\s*{_PART})*+",
    re.IGNORECASE | re.DOTALL,
)


class CatalogReader:
    """Reads what it may. Each view that it cannot read is a gap, and the history is pulled all the same."""

    def __init__(
        self, connect: Callable[[str], AbstractContextManager[Session]], source_filter: SourceFilter
    ) -> None:
        self._connect = connect
        self._source_filter = source_filter
        self._notices: list[Notice] = []
        self._unread: set[str] = set()
        self._locations: list[dict[str, str]] = []

    def databases(self, session: Session) -> list[str]:
        names = {session.database, *session.read(DATABASES)["name"].to_pylist()}
        return sorted(filter(self._source_filter.allows, names))

    def read(self, session: Session, now: datetime) -> Iterator[Batch]:
        started, listed = monotonic(), []
        try:
            databases = self.databases(session)
        except SourceError as error:
            databases = [session.database]
            self._notices.append(notice_of(error, None, "catalog_unreadable"))
        for database in databases:
            try:
                with self._connect(database) as other:
                    listed.append(self._database(other))
            except SourceError as error:
                self._notices.append(notice_of(error, None, "catalog_unreadable"))
        if listed:
            complete = not any(notice.failed for notice in self._notices)
            lag = timedelta(seconds=monotonic() - started)
            rows = pa.concat_tables(listed)
            yield Catalog(rows, None, now, complete, lag, lacks_routines="PG_PROC_INFO" in self._unread)
        if self._locations:
            yield Locations(pa.Table.from_pylist(self._locations, LOCATIONS))
        yield from self._notices

    def _database(self, session: Session) -> pa.Table:
        database = session.database
        sizes = {r["table_id"]: whole(r["megabytes"]) for r in self._optional(session, "SVV_TABLE_INFO")}
        tables = {
            row["table_id"]: replace(
                _listing(database, row),
                table_description=row["description"],
                size_bytes=(size := sizes.get(row["table_id"])) and size << 20,
            )
            for row in session.read("PG_CLASS").to_pylist()
        }
        columns = session.read("PG_ATTRIBUTE").rename_columns(_COLUMNS.names)
        for row in self._external(session, "SVV_EXTERNAL_TABLES"):
            tables[row["key"]] = Listing(database, row["schemaname"], row["tablename"], "external")
            if "://" in (row["location"] or "") and self._source_filter.allows(database, row["schemaname"]):
                self._locations.append({"table": row["key"], "location": row["location"]})
        external = [
            {
                "key": r["key"],
                "column": r["columnname"],
                "position": r["columnnum"],
                "data_type": r["external_type"],
            }
            for r in self._external(session, "SVV_EXTERNAL_COLUMNS")
        ]
        shared = {row["object_name"] for row in self._optional(session, "SVV_DATASHARE_OBJECTS")}
        tables |= {key: as_shared(t) for key, t in tables.items() if f"{t.schema}.{t.table}" in shared}
        for key, rows in groupby(self._optional(session, "PG_PROC_INFO"), itemgetter("prooid")):
            tables[f"routine {key}"] = _routine(database, list(rows))
        kept = {key: t for key, t in tables.items() if self._source_filter.allows(database, t.schema)}
        return catalog_rows(kept, pa.concat_tables([columns, pa.Table.from_pylist(external, _COLUMNS)]), {})

    def _external(self, session: Session, view: str) -> Iterator[dict[str, Any]]:
        """These views list the tables of other databases too."""
        for row in self._optional(session, view):
            if row["redshift_database_name"] == session.database:
                yield row | {"key": table_name(session.database, row["schemaname"], row["tablename"])}

    def _optional(self, session: Session, view: str) -> list[dict[str, Any]]:
        try:
            return list(session.read(view).to_pylist())
        except SourceError as error:
            self._unread.add(view)
            self._notices.append(notice_of(error, ADDS[view], "catalog_unreadable"))
            return []


def _listing(database: str, row: dict[str, Any]) -> Listing:
    """A late-binding or materialized view gives its whole CREATE, with the name that it had then."""
    schema, name, text = row["schema_name"], row["table_name"], row["view_text"]
    if text is None:
        return Listing(database, schema, name, "table", row["table_owner"])
    head = _HEAD.match(text)
    kind = "materialized_view" if head and head[1] else "view"
    rest = (text[head.end() :] if head else f"AS {text}").strip().rstrip(";")
    definition = f"CREATE {kind.replace('_', ' ').upper()} {identifier(schema)}.{identifier(name)} {rest}"
    return Listing(database, schema, name, kind, row["table_owner"], definition=definition)


def _routine(database: str, rows: list[dict[str, Any]]) -> Listing:
    """It has a row for each parameter, or just one."""
    first, parameters = rows[0], [row for row in rows if row["data_type"]]
    schema, name, body = first["schema_name"], first["proname"], first["body"]
    declared = (
        (
            _MODES.get(row["parameter_mode"]),
            row["parameter_name"] and identifier(row["parameter_name"]),
            row["data_type"],
        )
        for row in parameters
    )
    head = (
        f"{identifier(schema)}.{identifier(name)}({', '.join(' '.join(filter(None, d)) for d in declared)})"
    )
    head = f"PROCEDURE {head}" if first["prokind"] == "p" else f"FUNCTION {head} RETURNS {first['result']}"
    quote = "$body$"
    while quote in f"{body}$":
        quote = f"{quote[:-1]}_$"
    definition = (
        f"CREATE OR REPLACE {head} AS {quote}{body}{quote} LANGUAGE {first['lanname']}" if body else None
    )
    types = ", ".join(row["data_type"] for row in parameters if row["parameter_mode"] != "o")
    return Listing(database, schema, f"{name}({types})", "routine", definition=definition)
