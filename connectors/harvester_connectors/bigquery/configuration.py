"""What a job's configuration adds to its row in JOBS. Loads, copies and extracts become SQL."""

from collections.abc import Callable, Iterator, Mapping
from posixpath import commonpath, dirname
from typing import Any

from harvester_connectors.bigquery.tables import Table, quoted

Job = dict[str, Any]  # a row of jobs.sql
Configuration = Mapping[str, Any]  # as the REST API gives it
ResultMaker = Callable[[Table], Job | None]  # the query whose cached result a table is

_MOST_URIS = 5


def configured(job: Job, configuration: Configuration, maker_of: ResultMaker) -> Job:
    """`configuration` is empty where it could not be had."""
    kind = job["job_type"].lower()
    work = configuration.get(kind) or {}
    target = Table.read(work.get("destinationTable")) or Table.read(job["target"])
    # Truncating one partition leaves the others. Either place may have lost the decorator.
    whole = not any(table and table.is_partition for table in (target, Table.read(job["target"])))
    replaces = whole and str(work.get("writeDisposition")).startswith("WRITE_TRUNCATE")
    if kind == "query":
        return job | _query(job, work, replaces)
    if kind == "load" and target:
        return job | {"text": _load(target, work, replaces)}
    sources = list(filter(None, map(Table.read, work.get("sourceTables") or [work.get("sourceTable")])))
    if len(sources) == 1 and sources[0].is_hidden and (maker := maker_of(sources[0])):
        return job | _saved_result(maker, target, work, replaces)
    if sources and not any(source.is_hidden for source in sources):
        if kind == "copy" and target:
            return job | {"text": _copy(target, sources, work, replaces)}
        if kind == "extract" and _destinations(work):
            return job | {"text": _export(work, f"SELECT * FROM {sources[0].sql}")}
    if work.get("sourceModel"):
        return job
    return job | {"destination": target and target.name, "problem": "sources_unknown"}


def _query(job: Job, work: Configuration, replaces: bool) -> Job:
    found: Job = {}
    # DDL and DML say what they do in their text: a CREATE OR REPLACE reports WRITE_EMPTY.
    if replaces and job["destination"] and job["statement_type"] in (None, "SELECT"):
        found["disposition"] = "replace"
    default = work.get("defaultDataset") or {}
    if default.get("datasetId"):
        found |= {"database": default.get("projectId") or job["database"], "schema": default["datasetId"]}
    return found


def _load(target: Table, work: Configuration, replaces: bool) -> str:
    uris = ", ".join(_uris(work.get("sourceUris") or []))
    return f"LOAD DATA {'OVERWRITE' if replaces else 'INTO'} {target.sql} FROM FILES(uris=[{uris}])"


def _copy(target: Table, sources: list[Table], work: Configuration, replaces: bool) -> str:
    create = "CREATE OR REPLACE TABLE" if replaces else "CREATE TABLE"
    operation = work.get("operationType")
    if operation == "SNAPSHOT":
        return f"CREATE SNAPSHOT TABLE {target.sql} CLONE {sources[0].sql}"
    if operation in ("CLONE", "RESTORE"):
        return f"{create} {target.sql} CLONE {sources[0].sql}"
    select = " UNION ALL ".join(dict.fromkeys(f"SELECT * FROM {source.sql}" for source in sources))
    if not replaces and (target.is_partition or work.get("writeDisposition", "WRITE_EMPTY") != "WRITE_EMPTY"):
        return f"INSERT INTO {target.sql} {select}"
    return (
        f"{create} {target.sql} COPY {sources[0].sql}"
        if len(sources) == 1
        else f"{create} {target.sql} AS {select}"
    )


def _saved_result(maker: Job, target: Table | None, work: Configuration, replaces: bool) -> Job:
    """The console's "Save results" copies or extracts a query's cached result."""
    found = {key: maker[key] for key in ("text", "database", "schema", "hints", "problem")}
    if target:
        return found | {"destination": target.name, "disposition": "replace" if replaces else None}
    return found | {"text": _export(work, maker["text"])}


def _export(work: Configuration, select: str) -> str:
    return ";\n".join(
        f"EXPORT DATA OPTIONS(uri={uri}) AS\n{select}\n" for uri in _uris(_destinations(work))
    ).strip()


def _destinations(work: Configuration) -> list[str]:
    return list(filter(None, work.get("destinationUris") or [work.get("destinationUri")]))


def _uris(uris: list[str]) -> Iterator[str]:
    """A job may name 10,000 files. Many stand as what they have in common in each bucket."""
    if len(uris) > _MOST_URIS:
        buckets: dict[str, list[str]] = {}
        for uri in uris:
            *bucket, path = uri.split("/", 3)
            buckets.setdefault("/".join(bucket), []).append(dirname("/" + path))
        uris = [f"{bucket}{commonpath(folders).rstrip('/')}/*" for bucket, folders in buckets.items()]
    return (quoted(uri, "'") for uri in sorted(set(uris)))
