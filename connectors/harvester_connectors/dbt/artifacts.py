"""Telling dbt's artifacts from other files, and reading them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from harvester.errors import HarvesterError
from harvester.records import CATALOG, Batch, Catalog, Notice
from harvester_connectors.dbt.manifest import Manifest, declarations_of, dialect_of
from harvester_connectors.dbt.models import scripts_of
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile, open_files

_SCHEMA = re.compile(r'"dbt_schema_version"\s*:\s*"[^"]*dbt\\?/(manifest|catalog)\\?/v\d+')
_NAMED = re.compile(r"(manifest|catalog)[^/]*\.json")
_FIRST_NODE = re.compile(r'"(?:nodes|sources)"\s*:\s*\{\s*"(?:model|seed|snapshot|source|test)\.')
_MANIFEST_KEY = re.compile(r'"(?:resource_type|relation_name|depends_on|compiled_code)"')
_ADAPTER = re.compile(r'"adapter_type"\s*:\s*"([^"]*)"')
# What else dbt leaves in target/. The SQL in its subfolders repeats the manifest's.
_BYPRODUCTS = re.compile(
    r"(run_results|sources|semantic_manifest|graph_summary|perf_info|osi_document)\.json"
    r"|.*\.(gpickle|msgpack|html)|\..*"
)

_KINDS = ("materialized_view", "dynamic_table", "external", "view")


def recognises(file: InputFile) -> bool:
    return _kind(file) is not None


def files_in(folder: Path) -> list[Path] | None:
    """A project's own folder stands for its target/: its models are templates, not SQL."""
    if (folder / "dbt_project.yml").is_file() and _open_manifest(folder / "target"):
        return [*(files_in(folder / "target") or ()), *sorted(folder.glob("lineage.y*ml"))]
    if not _open_manifest(folder):
        return None
    return sorted(
        path for path in folder.iterdir() if path.is_file() and not _BYPRODUCTS.fullmatch(path.name)
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    if _kind(file) == "catalog":
        with _as_dbt_writes_it(file):
            rows = _read_catalog(file.document)
        yield Catalog(rows, dialect=_dialect_beside(file.path))
        return
    with _as_dbt_writes_it(file):
        manifest = Manifest.of(file.document)
        scripts, declarations = scripts_of(manifest), declarations_of(manifest)
    yield scripts
    yield declarations
    if uncompiled := sum(script.problem == "not_compiled" for script in scripts.scripts):
        yield Notice(
            f"{file.name} has no compiled SQL for {uncompiled} of its {len(scripts.scripts)} models.",
            "Run `dbt compile` or `dbt docs generate` with no selection, and harvest it again.",
        )


@contextmanager
def _as_dbt_writes_it(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise HarvesterError(
            f"{file.name} does not have the shape of a dbt artifact.",
            "Write it again with `dbt docs generate`.",
        ) from error


def _kind(file: InputFile) -> str | None:
    if file.container != "json":
        return None
    found = _SCHEMA.search(file.head)
    if not found and _NAMED.search(file.name):
        found = _SCHEMA.search(file.text())  # a tool that sorts keys puts `metadata` after `macros`
    if found:
        return found[1]
    # One that a script trimmed may have lost its version.
    if not _FIRST_NODE.search(file.head):
        return None
    return "manifest" if _MANIFEST_KEY.search(file.head) else "catalog"


def _open_manifest(folder: Path) -> InputFile | None:
    path = folder / "manifest.json"
    return (
        next((file for file in open_files(path) if _kind(file) == "manifest"), None)
        if path.is_file()
        else None
    )


def _dialect_beside(catalog: Path) -> str | None:
    """A catalog does not name its adapter."""
    manifest = _open_manifest(catalog.parent)
    found = manifest and (_ADAPTER.search(manifest.head) or _ADAPTER.search(manifest.text()))
    return dialect_of(found[1]) if found else None


def _read_catalog(document: Mapping[str, Any]) -> pa.Table:
    """catalog.json has the columns that the warehouse really has, in its own spelling."""
    # A seed or model that is also declared as a source is listed twice.
    tables = {
        tuple(entry["metadata"].get(part) for part in ("database", "schema", "name")): entry
        for section in ("sources", "nodes")
        for entry in (document.get(section) or {}).values()
    }
    return pa.Table.from_pylist([row for entry in tables.values() for row in _catalog_rows(entry)], CATALOG)


def _catalog_rows(entry: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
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
