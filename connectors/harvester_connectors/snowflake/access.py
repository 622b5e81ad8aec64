"""ACCESS_HISTORY's JSON, as a statement's `record`. Every key may be absent, and any value a marker."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harvester.names import is_location, split_typed
from harvester.namespaces import plain_url
from harvester.records import table_name
from harvester_connectors.snowflake.ddl import Change, name_parts, read_change
from harvester_connectors.snowflake.values import TRUNCATED, objects, text

Edge = tuple[str, str | None, str | None]

_NOT_DATA = {"function", "procedure", "sequence", "secret", "file format", "integration"}


@dataclass(frozen=True, slots=True)
class Account:
    """What the rows of one statement say."""

    record: str | None
    ddl: str | None  # equivalent SQL, for a change that a record cannot hold


def read_account(rows: list[dict[str, Any]]) -> Account:
    """A statement can have several rows: a swap has two."""
    changes = [change for row in rows for item in objects(row.get("ddl")) if (change := read_change(item))]
    direct, base, modified = ([item for row in rows for item in objects(row.get(key))] for key in _LISTS)
    writes = _writes(modified, direct, changes)
    # Defining a view names columns, but shows its maker no data.
    reads = set() if any(change.defines_view for change in changes) else _reads([*direct, *base])
    record = {"writes": writes, "reads": sorted(reads, key=_order)}
    record = {key: value for key, value in record.items() if value}
    statements = sorted({sql for change in changes for sql in change.statements})
    return Account(
        json.dumps(record, separators=(",", ":")) if record else None, ";\n".join(statements) or None
    )


_LISTS = ("direct", "base", "modified")


def _writes(
    modified: list[dict[str, Any]], accessed: list[dict[str, Any]], changes: list[Change]
) -> list[dict[str, Any]]:
    edges: dict[str, set[Edge]] = {}
    partial = set()
    for item in modified:
        if table := _name(item):
            found = list(_edges(table, item, accessed))
            edges.setdefault(table, set()).update(filter(None, found))
            if None in found:
                partial.add(table)
        elif item.get("objectName") == TRUNCATED:
            edges[""] = set()  # something was written, but its name was cut
            partial.add("")
    replaced = {change.table for change in changes if change.makes_table}
    for change in changes:
        # An empty new table is not written. For a view, the warehouse gives no sources.
        if change.defines_view or (change.makes_table and change.operation == "REPLACE"):
            edges.setdefault(change.table, set())
        if change.defines_view:
            partial.add(change.table)
    return [
        {"table": table, "edges": sorted(edges[table], key=_order)}
        | {flag: True for flag, tables in (("replaces", replaced), ("partial", partial)) if table in tables}
        for table in sorted(edges)
    ]


def _edges(table: str, target: dict[str, Any], accessed: list[dict[str, Any]]) -> Iterator[Edge | None]:
    """The edges into one object, and None for each that the warehouse left out."""
    sources = [_name(item) for item in accessed if _is_data(item)]
    if is_location(table):
        # Which of the columns read were unloaded, and which only filtered, is not said.
        yield from ((source, None, None) if source else None for source in sources if source != table)
        return
    loaded_from = [source for source in sources if source and is_location(source)]
    yield from ((source, None, None) for source in loaded_from)
    columns = objects(target.get("columns"))
    if not loaded_from and not any(column.get("directSources") is not None for column in columns):
        yield None
    for column in columns:
        name = _column(column)
        for source in filter(_is_data, objects(column.get("directSources"))):
            source_table, source_column = _name(source), _column(source)
            if source_table not in loaded_from:
                yield (source_table, source_column, name) if source_table and source_column and name else None
        if name is None or column.get("directSources") == TRUNCATED:
            yield None


def _reads(accessed: list[dict[str, Any]]) -> set[tuple[str, str | None]]:
    reads: set[tuple[str, str | None]] = set()
    for item in filter(_is_data, accessed):
        table = _name(item)
        if table and not is_location(table):
            reads.update(
                (table, column) for column in list(map(_column, objects(item.get("columns")))) or [None]
            )
    return reads


def _is_data(item: dict[str, Any]) -> bool:
    domain = (text(item.get("objectDomain")) or "").lower()
    return item.get("argumentSignature") is None and domain not in _NOT_DATA


def _name(item: dict[str, Any]) -> str | None:
    if location := text(item.get("location")):
        # A client's local path is left out. The scheme is kept, since a record's id is made of its text.
        return plain_url(location.partition("#")[0], keep_scheme=True) if "://" in location else None
    parts = name_parts(item.get("objectName"))
    # Snowflake reads a stream through a view of its own making.
    if not parts or parts[-1].startswith("$SYS_VIEW_"):
        return None
    if (text(item.get("objectDomain")) or "").lower() != "stage":
        return table_name(*parts)
    kind = (text(item.get("stageKind")) or "").lower()
    if kind == "table":
        parts[-1] = "%" + parts[-1]
    return "@~" if kind == "user" else "@" + table_name(*parts)


def _column(item: dict[str, Any]) -> str | None:
    name = text(item.get("columnName"))
    # A real column can be called TRUNCATED, but it has a real id.
    if name is None and item.get("columnName") == TRUNCATED and str(item.get("columnId"))[:1].isdigit():
        return TRUNCATED
    return split_typed(name)[0] if name and re.fullmatch(r'"(?:[^"]|"")+"', name) else name


def _order(names: tuple[str | None, ...]) -> list[str]:
    return [name or "" for name in names]
