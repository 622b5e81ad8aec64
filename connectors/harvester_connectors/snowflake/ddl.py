"""OBJECT_MODIFIED_BY_DDL, and the SQL that would do the same."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from harvester.names import split_typed
from harvester.records import table_name
from harvester_connectors.snowflake.values import objects, text

_TABLES = {"TABLE", "EXTERNAL TABLE", "ICEBERG TABLE", "HYBRID TABLE", "EVENT TABLE"}
_VIEWS = {"VIEW", "MATERIALIZED VIEW", "DYNAMIC TABLE"}
_CONTAINERS = {"SCHEMA", "DATABASE"}


@dataclass(frozen=True, slots=True)
class Change:
    table: str
    domain: str
    operation: str
    statements: tuple[str, ...]

    @property
    def makes_table(self) -> bool:
        return self.operation in ("CREATE", "REPLACE") and self.domain not in _CONTAINERS

    @property
    def defines_view(self) -> bool:
        return self.makes_table and self.domain in _VIEWS


def read_change(item: dict[str, Any]) -> Change | None:
    """None for an object that holds no data, such as a tag or a policy."""
    domain = (text(item.get("objectDomain")) or "").upper().replace("_", " ")
    operation = (text(item.get("operationType")) or "").upper()
    parts = name_parts(item.get("objectName"))
    if not parts or domain not in _TABLES | _VIEWS | _CONTAINERS:
        return None
    keyword = domain if domain in _CONTAINERS else "VIEW" if domain.endswith("VIEW") else "TABLE"
    properties = next(iter(objects(item.get("properties"))), {})
    return Change(table_name(*parts), domain, operation, tuple(_sql(keyword, parts, operation, properties)))


def name_parts(value: Any) -> list[str]:
    return split_typed(text(value) or "")


def quoted(*parts: str) -> str:
    return ".".join('"{}"'.format(part.replace('"', '""')) for part in parts)


def _sql(keyword: str, parts: list[str], operation: str, properties: dict[str, Any]) -> Iterator[str]:
    name = quoted(*parts)
    if operation in ("DROP", "UNDROP"):
        yield f"{operation} {keyword} {name}"
    if operation != "ALTER":
        return
    if other := name_parts(properties.get("swapTargetName")):
        # The two rows of a swap mirror each other. In a fixed order they are one statement.
        first, second = sorted([name, quoted(*_beside(parts, other))])
        yield f"ALTER {keyword} {first} SWAP WITH {second}"
    elif (new := name_parts(properties.get("objectName"))) and new != parts:
        yield f"ALTER {keyword} {name} RENAME TO {quoted(*_beside(parts, new))}"
    elif dropped := sorted(_dropped_columns(properties.get("columns"))):
        yield f"ALTER {keyword} {name} DROP COLUMN {', '.join(map(quoted, dropped))}"


def _beside(parts: list[str], other: list[str]) -> list[str]:
    return parts[: -len(other)] + other


def _dropped_columns(columns: Any) -> Iterator[str]:
    """Columns are a map by name, or since bundle 2026_01 a list."""
    named = (
        columns.items() if isinstance(columns, dict) else [(c.get("objectName"), c) for c in objects(columns)]
    )
    for key, column in named:
        if (
            (name := text(key))
            and isinstance(column, dict)
            and text(column.get("subOperationType")) == "DROP"
        ):
            yield name
