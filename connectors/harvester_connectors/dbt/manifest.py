"""The parts of manifest.json that bear on lineage. Schema versions up to 12 differ little in them."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import pyarrow as pa

from harvester.names import DBT_PROJECT, split
from harvester.records import DECLARED_EDGES, Declarations, Label, table_name

Node = Mapping[str, Any]

_SECTIONS = ("nodes", "sources", "exposures", "metrics", "semantic_models", "saved_queries", "functions")
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|`([^`]*)`|\[([^\]]*)\]|([^.\s]+)')
_COLUMN = re.compile(r'["`]([^"`]+)["`]|(\w+)(?:\.[\w.]+)?')  # and not an expression
_DIALECTS = {
    **{
        name: name for name in ("athena", "bigquery", "clickhouse", "databricks", "doris", "dremio", "duckdb")
    },
    **{name: name for name in ("exasol", "fabric", "hive", "materialize", "mysql", "oracle", "postgres")},
    **{name: name for name in ("redshift", "risingwave", "snowflake", "spark", "sqlite", "starrocks")},
    **{name: name for name in ("teradata", "trino")},
    **dict.fromkeys(("alloydb", "greenplum", "timescaledb"), "postgres"),
    **dict.fromkeys(("fabricspark", "glue"), "spark"),
    **dict.fromkeys(("sqlserver", "synapse"), "tsql"),
}

_UPPER_CASE = ("snowflake", "oracle", "exasol")  # dbt quotes no names there
_BACKTICKED = ("bigquery", "databricks", "spark", "hive", "mysql", "starrocks", "doris")
_EXPOSURES = "dbt"  # the system that they are in


def dialect_of(adapter: str | None) -> str | None:
    return _DIALECTS.get((adapter or "").lower())


@dataclass(frozen=True, slots=True)
class Manifest:
    name: str
    dialect: str | None
    nodes: Mapping[str, Node]  # of every section, by unique_id
    groups: Mapping[str, Node]  # by name

    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        about = document.get("metadata") or {}
        nodes = {key: node for section in _SECTIONS for key, node in (document.get(section) or {}).items()}
        groups = {group["name"]: group for group in (document.get("groups") or {}).values()}
        project = about.get("project_name") or about.get("project_id") or _main_package(nodes)
        return cls(f"{DBT_PROJECT}{project}", dialect_of(about.get("adapter_type")), nodes, groups)

    def of_type(self, *types: str) -> Iterator[tuple[str, Node]]:
        return ((key, node) for key, node in sorted(self.nodes.items()) if type_of(key) in types)

    def tables(self, *types: str) -> Iterator[tuple[str, Node]]:
        """The project's nodes of these types that are in the warehouse."""
        nodes = self.of_type(*types)
        return ((key, node) for key, node in nodes if _is_table(key, node) and not is_foreign(key, node))

    def relation(self, node: Node) -> str:
        """Its name as SQL. A function has none, nor in old manifests a seed or an uncompiled model."""
        if given := node.get("relation_name"):
            return str(given)
        last = node.get("identifier") or node.get("alias") or node["name"]
        parts = list(filter(None, (node.get("database"), node.get("schema"), last)))
        if node.get("resource_type") == "function" and self.dialect not in _UPPER_CASE:
            return sql_name(table_name(*parts), self.dialect)
        return ".".join(parts)

    def table(self, node: Node) -> str:
        """Its name as the warehouse's catalog spells it."""
        parts: list[str] = []
        for quoted, ticked, bracketed, bare in _NAME_PART.findall(self.relation(node)):
            parts += (
                ticked.split(".") if ticked else [quoted.replace('""', '"') or bracketed or self._fold(bare)]
            )
        name = table_name(*parts)
        return name.lower() if self.dialect in ("databricks", "spark") else name

    def reads(self, node: Node) -> list[str]:
        """The nodes with tables that it reads, also by way of ephemeral models and metrics."""
        seen: set[str] = set()
        waiting = [node]
        while waiting:
            new = {key for key in parent_keys(waiting.pop()) if key in self.nodes and key not in seen}
            seen |= new
            waiting += (self.nodes[key] for key in new if not _is_table(key, self.nodes[key]))
        return sorted(key for key in seen if _is_table(key, self.nodes[key]))

    def parents(self, node: Node) -> list[str]:
        return sorted({self.table(self.nodes[key]) for key in self.reads(node)})

    def tested(self, test: Node) -> list[tuple[str, str | None]]:
        """The nodes that a data test is about, each with its column if it names one."""
        read, arguments = self.reads(test), (test.get("test_metadata") or {}).get("kwargs") or {}
        column = test.get("column_name") or arguments.get("column_name")
        # A `relationships` test has two parents. Only a model is `attached`; a source is known by its name.
        named = str(arguments.get("model") or "")
        own = [key for key in read if key == test.get("attached_node")]
        own = own or [key for key in read if f"'{self.nodes[key].get('name')}'" in named] or read
        found = _COLUMN.fullmatch(column) if isinstance(column, str) and len(own) == 1 else None
        return [(key, found and (found[1] or self._fold(found[2]))) for key in own]

    def _fold(self, bare: str) -> str:
        if self.dialect in _UPPER_CASE:
            return bare.upper()
        return bare.lower() if self.dialect in ("postgres", "redshift") else bare


def sql_name(table: str, dialect: str | None) -> str:
    quote = "`" if dialect in _BACKTICKED else '"'
    return ".".join(quote + part.replace(quote, quote * 2) + quote for part in split(table))


def type_of(unique_id: str) -> str:
    """`model` for `model.shop.orders`."""
    return unique_id.partition(".")[0]


def config_of(node: Node) -> Mapping[str, Any]:
    return node.get("config") or {}


def code_of(node: Node) -> str:
    """Its compiled SQL, if any."""
    return node.get("compiled_code") or node.get("compiled_sql") or ""


def parent_keys(node: Node) -> list[str]:
    return (node.get("depends_on") or {}).get("nodes") or []


def _main_package(nodes: Mapping[str, Node]) -> str:
    """Stands in for a project's name, so that one nameless project does not replace another."""
    packages = Counter(key.split(".")[1] for key in sorted(nodes) if "." in key)
    return packages.most_common(1)[0][0] if packages else "project"


def is_foreign(key: str, node: Node) -> bool:
    """A cross-project `ref` leaves a stub of the other project's model, with no file and no code."""
    has_code = any(node.get(name) for name in ("raw_code", "compiled_code", "compiled_sql"))
    return type_of(key) == "model" and node.get("original_file_path") == "" and not has_code


def _is_table(key: str, node: Node) -> bool:
    stored = type_of(key) in ("model", "snapshot", "seed", "source")
    return stored and config_of(node).get("materialized") != "ephemeral"


def declarations_of(manifest: Manifest) -> Declarations:
    """What a manifest says beside its SQL: exposures, origins, owners and tags."""
    rows: list[dict[str, str]] = []
    # With its unique_id, by which `check` finds it again from another schema.
    labels = [Label("origin", manifest.table(node), key) for key, node in manifest.tables("source", "seed")]
    for key, node in manifest.tables("source", "seed", "model", "snapshot"):
        table = manifest.table(node)
        if path := node.get("original_file_path"):
            labels.append(Label("path", table, f"{key.split('.')[1]}:{path}".replace("\\", "/")))
        labels += _labels(manifest, node, table)
        for name, column in (node.get("columns") or {}).items():
            labels += (Label("tag", f"{table}.{_top_column(name)}", tag) for tag in _tags(column))
            labels += _description(column, f"{table}.{name.strip('`')}")
    for key, exposure in manifest.of_type("exposure"):
        target = {"writer": key, "target_system": _EXPOSURES, "target_table": key}
        rows += (target | {"source_table": parent} for parent in manifest.parents(exposure))
        labels += _labels(manifest, exposure, key)
    edges = pa.Table.from_pylist(rows, DECLARED_EDGES)
    return Declarations(edges, list(dict.fromkeys(labels)), manifest.name, manifest.dialect)


def _labels(manifest: Manifest, node: Node, name: str) -> Iterator[Label]:
    group = manifest.groups.get(node.get("group") or config_of(node).get("group") or "", {})
    owners = (node.get("owner"), _meta(node).get("owner"), group.get("owner"))
    if owner := next(filter(None, map(_owner, owners)), None):
        yield Label("owner", name, owner)
    yield from (Label("tag", name, tag) for tag in _tags(node))
    yield from _description(node, name)


def _description(node: Node, name: str) -> Iterator[Label]:
    if text := str(node.get("description") or "").strip():
        yield Label("description", name, text)


def _owner(given: Any) -> str | None:
    if isinstance(given, dict):
        return _owner(given.get("name")) or _owner(given.get("email"))
    if isinstance(given, list):
        return next(filter(None, map(_owner, given)), None)
    return given if isinstance(given, str) else None


def _tags(node: Node) -> Iterator[str]:
    """`meta: {pii: true}` is as common a way to mark a column as `tags: [pii]`."""
    for tags in (node.get("tags"), config_of(node).get("tags")):
        yield from [tags] if isinstance(tags, str) else map(str, tags or ())
    yield from (key for key, value in _meta(node).items() if value is True)


def _meta(node: Node) -> Mapping[str, Any]:
    return {
        **(node.get("source_meta") or {}),
        **(node.get("meta") or {}),
        **(config_of(node).get("meta") or {}),
    }


def _top_column(name: str) -> str:
    return name.strip('"`').partition(".")[0]
