"""Telling dbt's artifacts from other files, and reading them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa

from harvester.errors import HarvesterError
from harvester.phrases import counted
from harvester.records import CATALOG, Batch, Catalog, Notice, TestResults
from harvester_connectors.dbt.manifest import Manifest, declarations_of, dialect_of
from harvester_connectors.dbt.models import scripts_of
from harvester_connectors.dbt.relocation import relocate
from harvester_connectors.dbt.results import skipped, test_results, time_of
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile, open_files

_SCHEMA = re.compile(r'"dbt_schema_version"\s*:\s*"[^"]*dbt\\?/(manifest|catalog|run-results)\\?/v\d+')
_NAMED = re.compile(r"(manifest|catalog|run_results)[^/]*\.json")
_FILES = ("manifest.json", "catalog.json", "run_results.json")
_VERSION = re.compile(r"/v(\d+)")
# Previews of dbt v2 wrote the manifest's version 12 as 20.
_VERSIONS = {"manifest": (*range(1, 13), 20), "catalog": (1,), "run-results": range(1, 7)}
_FIRST_NODE = re.compile(r'"(?:nodes|sources)"\s*:\s*\{\s*"(?:model|seed|snapshot|source|test)\.')
_MANIFEST_KEY = re.compile(r'"(?:resource_type|relation_name|depends_on|compiled_code)"')
_ADAPTER = re.compile(r'"adapter_type"\s*:\s*"([^"]*)"')
# What else dbt leaves in target/. The SQL in its subfolders repeats the manifest's.
_BYPRODUCTS = re.compile(
    r"(sources|semantic_manifest|graph_summary|perf_info|osi_document)\.json"
    r"|.*\.(gpickle|msgpack|html)|\..*"
)

_KINDS = ("materialized_view", "dynamic_table", "external", "view")


def recognises(file: InputFile) -> bool:
    return _kind(file) is not None


def files_in(folder: Path) -> list[Path] | None:
    """A project's own folder stands for its target/: its models are templates, not SQL."""
    if (folder / "dbt_project.yml").is_file() and (artifacts := files_in(folder / "target")):
        return [*artifacts, *sorted(folder.glob("lineage.y*ml"))]
    known = {name: _is_artifact(folder / name) for name in _FILES if (folder / name).is_file()}
    for name in ("manifest.json", "run_results.json"):
        if any(known.values()) and known.get(name) is False:  # a write that was cut off leaves it empty
            raise HarvesterError(
                f"{folder / name} is empty, or is no dbt artifact.", "Let dbt write it again."
            )
    if not _open_manifest(folder):
        return None
    return sorted(
        path for path in folder.iterdir() if path.is_file() and not _BYPRODUCTS.fullmatch(path.name)
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    read_kind = {"manifest": _manifest, "catalog": _catalog, "run-results": _results}[_kind(file) or ""]
    with _as_dbt_writes_it(file):
        batches = list(read_kind(file, _written_at(file)))
    yield from batches


def _written_at(file: InputFile) -> datetime:
    about, kind = file.document.get("metadata") or {}, _kind(file) or ""
    version = _VERSION.search(about.get("dbt_schema_version") or "")
    if version and int(version[1]) not in _VERSIONS[kind]:
        raise HarvesterError(
            f"{file.name} is a dbt {kind} file of version {version[1]}, which this release does not know.",
            "Upgrade the harvester.",
        )
    given = about.get("generated_at")
    return time_of(given) if given else datetime.fromtimestamp(file.path.stat().st_mtime, UTC)


def _catalog(file: InputFile, written_at: datetime) -> Iterator[Batch]:
    yield Catalog(_read_catalog(file.document), dialect=_dialect_beside(file.path), written_at=written_at)
    if errors := file.document.get("errors"):
        yield Notice(
            f"{file.name} may lack tables: dbt met {counted(len(errors), 'error')} in making it.",
            "See its `errors`, and run `dbt docs generate` again.",
        )


def _results(file: InputFile, written_at: datetime) -> Iterator[Batch]:
    beside = _open_manifest(file.path.parent)
    if beside is None:
        raise HarvesterError(
            f"{file.name} does not say which columns were tested, and no manifest.json is beside it.",
            "Keep the two in one folder.",
        )
    with _as_dbt_writes_it(beside):
        _written_at(beside)
        manifest = Manifest.of(beside.document)
    if rows := test_results(file.document, manifest, written_at):
        yield TestResults(rows, manifest.dialect)


def _manifest(file: InputFile, written_at: datetime) -> Iterator[Batch]:
    if not isinstance(file.document["nodes"], dict):  # read as empty, it would end the project's lineage
        raise TypeError
    manifest = Manifest.of(file.document)
    # dbt quotes no names for Snowflake. `check` does, and finds an unchanged model by its text.
    scripts = scripts_of(manifest, relocate(manifest, {}) if manifest.dialect == "snowflake" else None)
    uncompiled = {script.writer for script in scripts.scripts if script.problem == "not_compiled"}
    not_run = _skipped_beside(file) & uncompiled if uncompiled else frozenset()
    yield replace(scripts, written_at=written_at, not_run=not_run)
    yield declarations_of(manifest)
    if count := len(uncompiled - not_run):
        yield Notice(
            f"{file.name} has no compiled SQL for {count} of its {len(scripts.scripts)} models.",
            "Run `dbt compile` or `dbt docs generate` with no selection, and harvest it again.",
        )


def _skipped_beside(manifest: InputFile) -> frozenset[str]:
    """By the results of the command that wrote this manifest. Damaged ones are refused when they are read."""
    path = manifest.path.with_name("run_results.json")
    with suppress(HarvesterError):
        for file in open_files(path) if path.is_file() else ():
            with _as_dbt_writes_it(file):
                ours, theirs = (one.document["metadata"].get("invocation_id") for one in (manifest, file))
                if ours == theirs:
                    return skipped(file.document)
    return frozenset()


@contextmanager
def _as_dbt_writes_it(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise HarvesterError(
            f"{file.name} does not have the shape of a dbt artifact.",
            "Let dbt write it again.",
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


def _is_artifact(path: Path) -> bool:
    return any(map(recognises, open_files(path)))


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


def _size(stats: Mapping[str, Any]) -> int | None:
    for name, unit in (("bytes", 1), ("num_bytes", 1), ("size", 1 << 20)):  # the last is Redshift's
        if found := re.match(r"\d{1,15}", str((stats.get(name) or {}).get("value"))):
            return int(found[0]) * unit
    return None


def _catalog_rows(entry: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    about = entry["metadata"]
    given_kind = (about.get("type") or "").lower().replace(" ", "_")
    table = {
        "database": about.get("database"),
        "schema": about.get("schema"),
        "table": about["name"],
        "kind": next((kind for kind in _KINDS if kind in given_kind), "table"),
        "owner": about.get("owner"),
        "table_description": about.get("comment"),
        "size_bytes": _size(entry.get("stats") or {}),
    }
    listed = ({"name": name, **column} for name, column in (entry.get("columns") or {}).items())
    columns = sorted(listed, key=lambda column: column.get("index") or 0)
    names = {column["name"] for column in columns}
    for position, column in enumerate(columns, 1):
        parent, dot, _ = column["name"].partition(".")
        if not (dot and parent in names):  # BigQuery lists the fields of a struct too
            own = {
                "column": column["name"],
                "data_type": column.get("type"),
                "description": column.get("comment"),
            }
            yield table | own | {"position": position}
    if not columns:
        yield table
