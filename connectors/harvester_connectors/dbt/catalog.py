"""catalog.json: the columns that the warehouse really has, in its own spelling."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from harvester.records import CATALOG

_KINDS = ("materialized_view", "dynamic_table", "external", "view")


def read_catalog(document: Mapping[str, Any]) -> pa.Table:
    # A seed or model that is also declared as a source is listed twice.
    tables = {
        tuple(entry["metadata"].get(part) for part in ("database", "schema", "name")): entry
        for section in ("sources", "nodes")
        for entry in (document.get(section) or {}).values()
    }
    return pa.Table.from_pylist([row for entry in tables.values() for row in _rows(entry)], CATALOG)


def _rows(entry: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    about = entry["metadata"]
    given_kind = (about.get("type") or "").lower().replace(" ", "_")
    table = {
        "database": about.get("database"),
        "schema": about.get("schema"),
        "table": about["name"],
        "kind": next((kind for kind in _KINDS if kind in given_kind), "table"),
        "owner": about.get("owner"),
    }
    listed = ({"name": name, **column} for name, column in (entry.get("columns") or {}).items())
    columns = sorted(listed, key=lambda column: column.get("index") or 0)
    names = {column["name"] for column in columns}
    for position, column in enumerate(columns, 1):
        parent, dot, _ = column["name"].partition(".")
        if not (dot and parent in names):  # BigQuery lists the fields of a struct too
            yield table | {"column": column["name"], "position": position, "data_type": column.get("type")}
    if not columns:
        yield table
