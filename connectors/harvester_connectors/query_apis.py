"""The history APIs of Athena, Trino and Databricks, as saved: whole answers, their queries, or flat rows."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from harvester.records import Batch, Statements
from harvester.sql_files import load_sql
from harvester_connectors.databricks.history import read_history
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE, query, spelling_key


@dataclass(frozen=True, slots=True)
class _Api:
    dialect: str
    marks: tuple[str, ...]  # a file has all the keys of one of these
    pages: str  # the keys under which an answer holds its queries
    paths: Mapping[str, str]  # for each column, where it may be, best first. The id comes first.
    catalog: str | None = None  # where a query names none


_APIS = (
    _Api(
        "athena",
        ("QueryExecutionId Query", "QueryExecutions", "QueryExecution"),
        "QueryExecutions QueryExecution",
        {
            "query_id": "QueryExecutionId",
            "text": "Query",
            "started_at": "Status.SubmissionDateTime SubmissionDateTime start_time timestamp",
            "ended_at": "Status.CompletionDateTime CompletionDateTime end_time",
            "database": "QueryExecutionContext.Catalog Catalog",
            "schema": "QueryExecutionContext.Database Database",
            "status": "Status.State State Status",
            "error": "Status.StateChangeReason StateChangeReason",
            "bytes_scanned": "Statistics.DataScannedInBytes DataScannedInBytes",
            "preview": "",
        },
        catalog="awsdatacatalog",
    ),
    _Api(
        "trino",
        (
            "queryId queryStats",
            "queryId queryStats.createTime",
            "metadata context createTime",
            "metadata.queryId metadata.query",
            "eventPayload",
        ),
        "eventPayload",
        {
            "query_id": "queryId metadata.queryId",
            "text": "preparedQuery metadata.preparedQuery query metadata.query",
            "started_at": "queryStats.createTime createTime",
            "ended_at": "queryStats.endTime endTime",
            "user_name": "session.user sessionUser context.user",
            "application": "session.source context.source",
            "transaction_id": "session.transactionId metadata.transactionId",
            "database": "session.catalog context.catalog",
            "schema": "session.schema context.schema",
            "status": "state metadata.queryState",
            "error": "failureInfo.failureMessage failureInfo.message errorCode.name",
            "bytes_scanned": "statistics.physicalInputBytes",
            "preview": "queryTextPreview",
        },
    ),
    _Api(
        "databricks",
        ("query_start_time_ms", "res"),
        "res",
        {
            "statement_id": "query_id",
            "statement_text": "query_text",
            "start_time": "query_start_time_ms",
            "end_time": "execution_end_time_ms query_end_time_ms",
            "executed_by": "user_name",
            "execution_status": "status",
            "read_bytes": "metrics.read_bytes",
        }
        | {name: name for name in ("statement_type", "session_id", "error_message", "client_application")},
    ),
)


def recognises(file: InputFile) -> bool:
    return _api_of(file) is not None


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    api = _api_of(file)
    assert api is not None
    paths = {column: [path.split(".") for path in given.split()] for column, given in api.paths.items()}
    names = [name for given in paths.values() for path in given for name in (path[0], "".join(path))]
    for rows in file.rows(list(dict.fromkeys(map(spelling_key, [*names, *api.pages.split()])))):
        found = [item for row in rows.to_pylist() for item in _queries(row, api)]
        columns = {column: [_first(item, given) for item in found] for column, given in paths.items()}
        statements = _with_times(file, columns, [item.get(UNREADABLE) for item in found])
        if api.dialect == "databricks":
            finished = read_history(statements)
        else:
            finished = query(load_sql(__file__, "query_apis.sql"), statements, catalog=api.catalog)
        file.skipped["still running"] += len(statements) - len(finished)
        yield Statements(finished, api.dialect)


def _api_of(file: InputFile) -> _Api | None:
    if file.has("res") and "query_start_time_ms" not in file.head:  # anything may be called so
        return None
    return next((api for api in _APIS if any(file.has(*mark.split()) for mark in api.marks)), None)


def _queries(row: dict[str, Any], api: _Api) -> list[dict[str, Any]]:
    for key in map(spelling_key, api.pages.split()):
        if row[key]:
            page = _decoded(row[key])
            return [_keyed(item) for item in (page if isinstance(page, list) else [page])]
    return [row] if any(value for key, value in row.items() if key != LINE) else []


def _decoded(value: Any) -> Any:
    try:
        return json.loads(value, strict=False) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return None


def _keyed(value: Any) -> dict[str, Any]:
    return {spelling_key(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _first(item: dict[str, Any], paths: list[list[str]]) -> str | None:
    for head, *rest in paths:
        value = item.get(spelling_key(head + "".join(rest)))
        if value is None and rest:
            value = _keyed(_decoded(item.get(spelling_key(head)))).get(spelling_key(rest[0]))
        if isinstance(value, str | int | float) and value != "":
            return str(value).encode(errors="replace").decode()
    return None


def _with_times(file: InputFile, texts: dict[str, list[str | None]], faults: list[str | None]) -> pa.Table:
    """A query whose time cannot be read is an unreadable row."""
    key, *_ = texts
    columns = {name: pa.array(values, pa.string()) for name, values in texts.items()}
    for name in columns.keys() & {"started_at", "ended_at", "start_time", "end_time"}:
        columns[name] = file.times.parse(columns[name])
        lost = zip(faults, texts[name], columns[name].is_null().to_pylist(), strict=True)
        faults = [
            fault or (text and is_null and f"{file.path.name}:time") or None for fault, text, is_null in lost
        ]
    columns[key] = pa.array(
        [given or fault for given, fault in zip(texts[key], faults, strict=True)], pa.string()
    )
    return pa.table(columns | {UNREADABLE: pa.array(faults, pa.string())})
