"""What a manifest says beside its SQL: exposures, origins, owners and tags."""

from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from harvester.records import DECLARED_EDGES, Declarations, Label
from harvester_connectors.dbt.manifest import Manifest, Node, config_of

_EXPOSURES = "dbt"  # the system that they are in


def declarations_of(manifest: Manifest) -> Declarations:
    rows: list[dict[str, str]] = []
    # With its unique_id, by which `check` finds it again from another schema.
    labels = [Label("origin", manifest.table(node), key) for key, node in manifest.tables("source", "seed")]
    for _, node in manifest.tables("source", "seed", "model", "snapshot"):
        table = manifest.table(node)
        labels += _labels(manifest, node, table)
        for name, column in (node.get("columns") or {}).items():
            labels += (Label("tag", f"{table}.{_top_column(name)}", tag) for tag in _tags(column))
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
