"""Snowflake's catalog: tables, columns, owners, tags, and definitions."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import pyarrow as pa

from harvester.errors import SourceError
from harvester.names import quoted
from harvester.records import TIME, Batch, Catalog, Notice, Script, Scripts, table_name
from harvester_connectors.polling.rows import (
    Listing,
    as_shared,
    catalog_rows,
    from_milliseconds,
    tags_of,
    whole,
    with_columns,
)
from harvester_connectors.polling.source_filter import SourceFilter
from harvester_connectors.polling.windows import DeniedError
from harvester_connectors.snowflake.routines import ROUTINE_VIEWS, routine
from harvester_connectors.snowflake.session import Session, UnknownNameError, statement
from harvester_connectors.snowflake.tallies import stage_locations

VIEWS = ("TABLES", "COLUMNS", "VIEWS", "PIPES", "TAG_REFERENCES", "OBJECT_DEPENDENCIES")
EXTRA_VIEWS = (*ROUTINE_VIEWS, "STAGES", "GRANTS_TO_SHARES")
LAG = timedelta(minutes=90)
SHOW_LIMIT = 10_000

Row = dict[str, Any]
Name = tuple[str, ...]

_KINDS = {"VIEW": "view", "MATERIALIZED VIEW": "materialized_view", "EXTERNAL TABLE": "external"}
_KEYWORDS = {"view": "VIEW", "materialized_view": "MATERIALIZED VIEW", "dynamic_table": "DYNAMIC TABLE"}
_GAP = r"(?:\s|--[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/)"
_PART = r'(?:"(?:[^"]|"")*+"|[\w$]++)'
_HEAD = re.compile(
    rf"{_GAP}*+create{_GAP}++(?:\w+{_GAP}++){{0,6}}?(?:view|table)\b{_GAP}*+(?:if\s+not\s+exists\b{_GAP}*+)?"
    rf"(?:identifier\s*\([^)]*\)|{_PART}(?:\s*\.+\s*{_PART})*+)",
    re.IGNORECASE,
)


class Dependency(NamedTuple):
    name: Name
    domain: str
    source: Name
    source_domain: str


class CatalogReader:
    """Reads what it may. Each view that it cannot read is a gap, and the history is pulled all the same."""

    def __init__(self, session: Session, source_filter: SourceFilter) -> None:
        self.hybrid_tables: list[str] = []
        self._session = session
        self._source_filter = source_filter
        self._failures: dict[str, SourceError] = {}

    def read(self, now: datetime) -> Iterator[Batch]:
        tables = self._tables()
        columns = self._columns()
        if not self._failures:
            yield from self._describe(tables, columns, now)
        with self._session.optional("STAGES"):
            for page in self._session.pages("STAGES", statement("stages")):
                created = pa.array(map(from_milliseconds, page["created_at"].to_pylist()), TIME)
                yield stage_locations(page.append_column("created", created), self._source_filter)
        for error in self._failures.values():
            yield Notice(error.cause, error.remedy, reason="catalog_unreadable", failed=True)

    def _describe(self, tables: dict[str, Listing], columns: pa.Table, now: datetime) -> Iterator[Batch]:
        self._define_views(tables)
        self._define_dynamic_tables(tables)
        column_tags = self._tag(tables)
        self._mark_shared(tables)
        dependencies = list(self._dependencies())
        if not self._failures.keys() & {"VIEWS", "DYNAMIC TABLES"}:
            _outline_hidden_definitions(tables, dependencies)
        rows = catalog_rows(tables | self._pipes() | self._routines(), columns, column_tags)
        lacks_routines = any(view in self._session.unread for view in ROUTINE_VIEWS)
        yield Catalog(
            rows, observed_at=now - LAG, lag=LAG, complete=not self._failures, lacks_routines=lacks_routines
        )
        if "OBJECT_DEPENDENCIES" not in self._failures:
            yield Scripts("OBJECT_DEPENDENCIES", list(_streams_and_external_tables(dependencies)))

    def _pages(self, view: str) -> list[pa.Table]:
        try:
            return list(self._session.pages(view, statement(view.lower())))
        except SourceError as error:
            self._failures[view] = error
            return []

    def _rows(self, view: str) -> list[Row]:
        return [row for page in self._pages(view) for row in page.to_pylist()]

    def _tables(self) -> dict[str, Listing]:
        """By id. Should a name have two live ids, the newer stands."""
        newest = {(r["table_catalog"], r["table_schema"], r["table_name"]): r for r in self._rows("TABLES")}
        newest = {name: row for name, row in newest.items() if self._is_wanted(name)}
        self.hybrid_tables = [table_name(*name) for name, row in newest.items() if row["is_hybrid"] == "YES"]
        return {
            row["table_id"]: Listing(
                *name,
                kind="dynamic_table"
                if row["is_dynamic"] == "YES"
                else _KINDS.get(row["table_type"], "table"),
                owner=row["table_owner"],
                defined_at=from_milliseconds(row["created_at"]),
                row_count=whole(row["row_count"]),
                size_bytes=whole(row["bytes"]),
                table_description=row["comment"],
                last_altered=from_milliseconds(row["last_altered"]),
            )
            for name, row in newest.items()
        }

    def _is_wanted(self, name: Name) -> bool:
        """A row about a dropped object can have null for its name, or for those of its parents."""
        return all(name) and self._source_filter.allows(*name[:2])

    def _routines(self) -> dict[str, Listing]:
        found: dict[str, Listing] = {}
        for view in ROUTINE_VIEWS:
            with self._session.optional(view):
                rows = self._session.rows(view, statement(view.lower()))
                rows = [r for r in rows if self._is_wanted((r["database_name"], r["schema_name"], r["name"]))]
                found |= {quoted(*_name(listing)): listing for listing in (routine(view, r) for r in rows)}
        return found

    def _columns(self) -> pa.Table:
        names = ("table_id", "column_name", "ordinal_position", "data_type", "comment")
        pages = [with_columns(page, names) for page in self._pages("COLUMNS") or [pa.table({})]]
        rows = pa.concat_tables(pages).rename_columns(
            ["key", "column", "position", "data_type", "description"]
        )
        return rows.filter(rows["column"].is_valid())

    def _define_views(self, tables: dict[str, Listing]) -> None:
        for row in self._rows("VIEWS"):
            if (view := tables.get(row["table_id"])) and row["view_definition"]:
                definition = _definition(view, row["view_definition"])
                defined_at = from_milliseconds(row["last_ddl"])
                tables[row["table_id"]] = replace(view, definition=definition, defined_at=defined_at)

    def _define_dynamic_tables(self, tables: dict[str, Listing]) -> None:
        dynamic = {_name(table): key for key, table in tables.items() if table.kind == "dynamic_table"}
        for schema in sorted({name[:2] for name in dynamic}):
            try:
                shown = list(self._show_dynamic_tables(schema))
            except (DeniedError, UnknownNameError):
                continue  # as with a table that we may not MONITOR, each gets a gap of its own
            except SourceError as error:
                self._failures["DYNAMIC TABLES"] = error
                return
            for row in shown:
                if (key := dynamic.get((*schema, row["name"]))) and row["text"]:
                    tables[key] = replace(tables[key], definition=_definition(tables[key], row["text"]))

    def _show_dynamic_tables(self, schema: Name) -> Iterator[Row]:
        command, after = f"SHOW DYNAMIC TABLES IN SCHEMA {quoted(*schema)} LIMIT {SHOW_LIMIT}", ""
        while True:
            rows = self._session.show("list of dynamic tables", command + after)
            yield from rows
            if len(rows) < SHOW_LIMIT:
                return
            after = " FROM '{}'".format(rows[-1]["name"].replace("\\", "\\\\").replace("'", "''"))

    def _tag(self, tables: dict[str, Listing]) -> dict[tuple[str, str], list[str]]:
        """Tag the tables, and give the columns' tags. The view leaves out those that are inherited."""
        keys = {_name(table): key for key, table in tables.items()}
        tags: dict[Name, list[str]] = defaultdict(list)
        column_tags: dict[tuple[str, str], list[str]] = defaultdict(list)
        for row in self._rows("TAG_REFERENCES"):
            if not row["tag_name"]:
                continue
            name: Name = (row["object_database"], row["object_schema"], row["object_name"])
            found, domain = tags_of(row["tag_name"], row["tag_value"]), (row["domain"] or "").upper()
            if domain == "COLUMN" and name in keys:
                column_tags[keys[name], row["column_name"]] += found
            elif domain.endswith(("TABLE", "VIEW")):
                tags[name] += found
            elif domain in ("SCHEMA", "DATABASE"):
                tags[(name[0], name[2]) if domain == "SCHEMA" else name[2:]] += found
        for name, key in keys.items():
            if found := [tag for depth in (1, 2, 3) for tag in tags.get(name[:depth], ())]:
                tables[key] = replace(tables[key], table_tags=tuple(sorted(set(found))))
        return column_tags

    def _mark_shared(self, tables: dict[str, Listing]) -> None:
        """The view does not say what a database role holds, so a shared one stands for its whole database."""
        with self._session.optional("GRANTS_TO_SHARES"):
            shared = {
                (row["object_database"], row["object_schema"], row["object_name"])[
                    : 1 if "ROLE" in row["granted_on"] else 3
                ]
                for row in self._session.rows("GRANTS_TO_SHARES", statement("grants_to_shares"))
            }
            tables |= {key: as_shared(t) for key, t in tables.items() if {_name(t), _name(t)[:1]} & shared}

    def _pipes(self) -> dict[str, Listing]:
        pipes = (
            Listing(
                row["pipe_catalog"],
                row["pipe_schema"],
                row["pipe_name"],
                "pipe",
                definition=row["definition"] or _default_pipe(row),
            )
            for row in self._rows("PIPES")
        )
        return {quoted(*_name(pipe)): pipe for pipe in pipes if self._is_wanted(_name(pipe))}

    def _dependencies(self) -> Iterator[Dependency]:
        for row in sorted(self._rows("OBJECT_DEPENDENCIES"), key=str):
            found = Dependency(*_end(row, "referencing"), *_end(row, "referenced"))
            if all(found.source) and self._is_wanted(found.name):
                yield found


def _default_pipe(row: Row) -> str | None:
    """Snowflake makes one for each table that is streamed into. No other view lists a healthy stream."""
    table, suffix, rest = (row["pipe_name"] or "").rpartition("-STREAMING")
    if not suffix or rest:
        return None
    return f"COPY INTO {quoted(table)} FROM TABLE(DATA_SOURCE(TYPE => 'STREAMING'))"


def _outline_hidden_definitions(tables: dict[str, Listing], dependencies: list[Dependency]) -> None:
    """Where we may not see the SQL, what it depends on still gives table-level edges."""
    sources: dict[Name, set[str]] = defaultdict(set)
    for found in dependencies:
        if found.source_domain.endswith(("TABLE", "VIEW", "STREAM")):
            sources[found.name].add(table_name(*found.source))
    for key, table in tables.items():
        if table.kind in _KEYWORDS and not table.definition:
            hints = tuple(sorted(sources[_name(table)]))
            tables[key] = replace(
                table, definition=_definition(table, ""), problem="text_hidden", hints=hints
            )


def _streams_and_external_tables(dependencies: list[Dependency]) -> Iterator[Script]:
    for name, domain, source, source_domain in dependencies:
        if domain == "STREAM" and source_domain.endswith(("TABLE", "VIEW")):
            yield Script(table_name(*name), f"CREATE STREAM {quoted(*name)} ON TABLE {quoted(*source)}")
        elif domain == "EXTERNAL TABLE" and source_domain == "STAGE":
            yield Script(table_name(*name), f"COPY INTO {quoted(*name)} FROM @{quoted(*source)}")


def _name(table: Listing) -> Name:
    return table.database, table.schema, table.table


def _end(row: Row, side: str) -> tuple[Name, str]:
    name = (row[f"{side}_database"], row[f"{side}_schema"], row[f"{side}_object_name"])
    return name, (row[f"{side}_object_domain"] or "").upper()


def _definition(table: Listing, text: str) -> str:
    """The text is as it was typed: after a rename, or in a cloned schema, it names some other object."""
    head = _HEAD.match(text)
    rest = text[head.end() :] if head else f" AS\n{text}"
    return f"CREATE OR REPLACE {_KEYWORDS.get(table.kind, 'VIEW')} {quoted(*_name(table))} {rest.lstrip()}"
