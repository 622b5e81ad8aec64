"""ACCESS_HISTORY's JSON, as a query's `record`.

Every key may be absent, a value has two encodings, and what was cut gives way to the marker TRUNCATED.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harvester.names import is_location, quoted, split_typed, starred_location
from harvester.namespaces import plain_url
from harvester.records import table_name

_Edge = tuple[str, str | None, str | None]

_LISTS = ("direct", "base", "modified")
_NOT_DATA = {"function", "procedure", "sequence", "secret", "file format", "integration"}


_TABLES = {"TABLE", "EXTERNAL TABLE", "ICEBERG TABLE", "HYBRID TABLE", "EVENT TABLE"}
_VIEWS = {"VIEW", "MATERIALIZED VIEW", "DYNAMIC TABLE"}
_CONTAINERS = {"SCHEMA", "DATABASE"}

_OUTSIDE_WRITE = re.compile(r'"operation": [^:]*?"(?:append|overwrite|delete|truncate)"', re.IGNORECASE)

TRUNCATED = "TRUNCATED"


@dataclass(frozen=True, slots=True)
class Access:
    """What the rows of one query say."""

    record: str | None
    ddl: str | None  # equivalent SQL, for a change that a record cannot hold
    access_problem: str | None = None  # a `problem` of STATEMENTS


@dataclass(frozen=True, slots=True)
class _DdlChange:
    """One object of OBJECT_MODIFIED_BY_DDL, with the SQL that would do the same."""

    table: str
    domain: str
    operation: str
    statements: tuple[str, ...]

    @property
    def makes_table(self) -> bool:
        return self.operation in ("CREATE", "REPLACE") and self.domain in _TABLES | _VIEWS

    @property
    def defines_view(self) -> bool:
        return self.makes_table and self.domain in _VIEWS


def read_access(rows: list[dict[str, Any]]) -> Access:
    """A query can have several rows: a swap has two."""
    changes = [change for row in rows for item in _objects(row.get("ddl")) if (change := _read_change(item))]
    direct, base, modified = ([item for row in rows for item in _objects(row.get(key))] for key in _LISTS)
    # What happens to a schema happens to its tables, and what replaces a table drops it.
    changes = [change for change in changes if change.domain in _CONTAINERS] or changes
    changes = [change for change in changes if change.makes_table] or changes
    statements = ";\n".join(sorted({sql for change in changes for sql in change.statements}))
    if changes and any(_is_outside_write(row.get("outside"), changes) for row in rows):
        unseen = [{"table": change.table, "partial": True} for change in changes]
        return Access(json.dumps({"writes": unseen}, separators=(",", ":")), None, "sources_unknown")
    # The sources of a table that was renamed are the same table under its old name.
    writes = [] if statements else _writes(modified, direct, changes)
    objects = {change.table for change in changes} - {write["table"] for write in writes}
    # Defining a view names columns, but shows its maker no data.
    reads = set() if any(change.defines_view for change in changes) else _reads([*direct, *base])
    record: dict[str, Any] = {"writes": writes, "reads": sorted(reads, key=_order)}
    # For a text whose names are bound.
    if statements and ";\n" not in statements:
        record["sql"] = statements
    elif len(objects) == 1:
        record["object"] = objects.pop()
    record = {key: value for key, value in record.items() if value}
    return Access(json.dumps(record, separators=(",", ":")) if record else None, statements or None)


def _is_outside_write(properties: Any, changes: list[_DdlChange]) -> bool:
    """An engine that commits to an Iceberg table runs no statement here, and its write is given as DDL."""
    if properties == {}:  # the export does not say what was done
        return not any(change.statements or change.makes_table for change in changes)
    return any(_OUTSIDE_WRITE.search(json.dumps(item)) for item in _objects(properties))


def _writes(
    modified: list[dict[str, Any]], accessed: list[dict[str, Any]], changes: list[_DdlChange]
) -> list[dict[str, Any]]:
    edges: dict[str, set[_Edge]] = {}
    beneath: dict[str, set[_Edge]] = {}
    partial = set()
    is_upload = any(_is_local(item) for item in accessed)  # a PUT: nothing is upstream of a client's file
    for item in () if is_upload else modified:
        if table := _name(item):
            found = list(_edges(table, item, accessed))
            edges.setdefault(table, set()).update(filter(None, found))
            beneath.setdefault(table, set()).update(set(_base_edges(item)) - edges[table])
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
        | ({"beneath": sorted(beneath[table], key=_order)} if beneath.get(table) else {})
        | {flag: True for flag, tables in (("replaces", replaced), ("partial", partial)) if table in tables}
        for table in sorted(edges)
    ]


def _edges(table: str, target: dict[str, Any], accessed: list[dict[str, Any]]) -> Iterator[_Edge | None]:
    """The edges into one object, and None for each that the warehouse left out."""
    sources = [_name(item) for item in accessed if _is_data(item)]
    if is_location(table):
        # Which of the columns read were unloaded, and which only filtered, is not said.
        yield from ((source, None, None) if source else None for source in sources if source != table)
        return
    loaded_from = [source for source in sources if source and is_location(source)]
    yield from ((source, None, None) for source in loaded_from)
    columns = _objects(target.get("columns"))
    if not loaded_from and not any(column.get("directSources") is not None for column in columns):
        yield None
    for column in columns:
        name = _column(column)
        for source in filter(_is_data, _objects(column.get("directSources"))):
            source_table, source_column = _name(source), _column(source)
            if source_table not in loaded_from:
                yield (source_table, source_column, name) if source_table and source_column and name else None
        if name is None or column.get("directSources") == TRUNCATED:
            yield None


def _base_edges(target: dict[str, Any]) -> Iterator[_Edge]:
    for column in _objects(target.get("columns")):
        for source in filter(_is_data, _objects(column.get("baseSources"))):
            table, source_column, name = _name(source), _column(source), _column(column)
            if table and source_column and name and not is_location(table):
                yield table, source_column, name


def _reads(accessed: list[dict[str, Any]]) -> set[tuple[str, str | None]]:
    reads: set[tuple[str, str | None]] = set()
    for item in filter(_is_data, accessed):
        table = _name(item)
        if table and not is_location(table):
            reads.update(
                (table, column) for column in list(map(_column, _objects(item.get("columns")))) or [None]
            )
    return reads


def _is_data(item: dict[str, Any]) -> bool:
    domain = (_text(item.get("objectDomain")) or "").lower()
    return item.get("argumentSignature") is None and domain not in _NOT_DATA


def _is_local(item: dict[str, Any]) -> bool:
    location = _text(item.get("location"))
    return location is not None and ("://" not in location or location.lower().startswith("file:"))


def _name(item: dict[str, Any]) -> str | None:
    if location := _text(item.get("location")):
        # A client's local path is left out. The scheme is kept, since a record's id is made of its text.
        url = plain_url(location.partition("#")[0], keep_scheme=True)
        return None if _is_local(item) else starred_location(url)
    parts = _name_parts(item.get("objectName"))
    # Snowflake reads a stream through a view of its own making.
    if not parts or parts[-1].startswith("$SYS_VIEW_"):
        return None
    if (_text(item.get("objectDomain")) or "").lower() != "stage":
        return table_name(*parts)
    kind = (_text(item.get("stageKind")) or "").lower()
    if kind == "table":
        parts[-1] = "%" + parts[-1]
    return "@~" if kind == "user" else "@" + table_name(*parts)


def _column(item: dict[str, Any]) -> str | None:
    name = _text(item.get("columnName"))
    # A real column can be called TRUNCATED, but it has a real id.
    if name is None and item.get("columnName") == TRUNCATED and str(item.get("columnId"))[:1].isdigit():
        return TRUNCATED
    return split_typed(name)[0] if name and re.fullmatch(r'"(?:[^"]|"")+"', name) else name


def _order(names: tuple[str | None, ...]) -> list[str]:
    return [name or "" for name in names]


def _read_change(item: dict[str, Any]) -> _DdlChange | None:
    """None for an object that holds no data, such as a tag or a policy."""
    domain = (_text(item.get("objectDomain")) or "").upper().replace("_", " ")
    operation = (_text(item.get("operationType")) or "").upper()
    parts = _name_parts(item.get("objectName"))
    if parts and domain == "STAGE" and operation in ("CREATE", "REPLACE"):
        return _DdlChange("@" + table_name(*parts), domain, operation, ())
    if not parts or domain not in _TABLES | _VIEWS | _CONTAINERS:
        return None
    keyword = domain if domain in _CONTAINERS else "VIEW" if domain.endswith("VIEW") else "TABLE"
    properties = next(iter(_objects(item.get("properties"))), {})
    return _DdlChange(
        table_name(*parts), domain, operation, tuple(_sql(keyword, parts, operation, properties))
    )


def _name_parts(value: Any) -> list[str]:
    return split_typed(_text(value) or "")


def _sql(keyword: str, parts: list[str], operation: str, properties: dict[str, Any]) -> Iterator[str]:
    name = quoted(*parts)
    if operation in ("DROP", "UNDROP"):
        yield f"{operation} {keyword} {name}"
    if operation != "ALTER":
        return
    if other := _name_parts(properties.get("swapTargetName")):
        # The two rows of a swap mirror each other. In a fixed order they are one statement.
        first, second = sorted([name, quoted(*_beside(parts, other))])
        yield f"ALTER {keyword} {first} SWAP WITH {second}"
    elif (new := _name_parts(properties.get("objectName"))) and new != parts:
        yield f"ALTER {keyword} {name} RENAME TO {quoted(*_beside(parts, new))}"
    elif dropped := sorted(_dropped_columns(properties.get("columns"))):
        yield f"ALTER {keyword} {name} DROP COLUMN {', '.join(map(quoted, dropped))}"


def _beside(parts: list[str], other: list[str]) -> list[str]:
    return parts[: -len(other)] + other


def _dropped_columns(columns: Any) -> Iterator[str]:
    """Columns are a map by name, or since bundle 2026_01 a list."""
    named = (
        columns.items()
        if isinstance(columns, dict)
        else [(c.get("objectName"), c) for c in _objects(columns)]
    )
    for key, column in named:
        if (
            (name := _text(key))
            and isinstance(column, dict)
            and _text(column.get("subOperationType")) == "DROP"
        ):
            yield name


def _text(value: Any) -> str | None:
    """A string, bare or wrapped as `{"value": …}`. None if it is empty or was cut."""
    if isinstance(value, dict):
        value = value.get("value")
    return value if isinstance(value, str) and value and value != TRUNCATED else None


def _objects(value: Any) -> list[dict[str, Any]]:
    """The objects of a list, or the one that stands alone. A list that was cut can be a string."""
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]
