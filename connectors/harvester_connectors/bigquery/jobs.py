"""Rows of INFORMATION_SCHEMA.JOBS, as queries. Pulls, exports and audit logs all come here.

Loads, copies and extracts have no text, so their configuration is written as the SQL that would do the same.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from posixpath import commonpath, dirname
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import STATEMENTS
from harvester.sql_files import load_sql
from harvester_connectors.bigquery.tables import DECORATOR, HIDDEN, Table, quoted
from harvester_connectors.files.rows import UNREADABLE, query
from harvester_connectors.polling.rows import with_columns

OWN_LABEL = "lineage_harvester"
TEXTS = (
    *("query", "job_id", "project_id", "user_email", "parent_job_id", "job_type", "statement_type", "state"),
    *("error_result", "query_dialect", "destination_table", "referenced_tables", "referenced_logical_views"),
    *("dml_statistics", "labels", "session_info", "transaction_id"),
    *(f"destination_table_{part}_id" for part in ("project", "dataset", "table")),
)
TIMES = ("creation_time", "start_time", "end_time")
FROM_AUDIT_LOG = ("configuration", "problem")


_SCRIPTS_KEPT = 2_000

Job = dict[str, Any]  # a row of sql/statements.sql
Configuration = Mapping[str, Any]  # as the REST API gives it
FetchConfigurations = Callable[[Sequence[str]], Sequence[Configuration]]  # by job id; empty where unknown
ResultMaker = Callable[[Table], Job | None]  # the query whose cached result a table is

_MOST_URIS = 5

_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]*|\#[^\n]*|/\*.*?(?:\*/|\Z))|(?P<end>;)"""
    r"""|'''.*?(?:'''|\Z)|\"\"\".*?(?:\"\"\"|\Z)|(['"`])(?:\\.|(?!\3)[^\\\n])*+\3?|[^-\#/;'"`]+|.""",
    re.DOTALL,
)
_ASSIGNMENT = re.compile(
    r"(?:begin\s+)*(declare\s+(\w+(?:\s*,\s*\w+)*).*|set\s+\(?\s*(\w+(?:\s*,\s*\w+)*)\s*\)?\s*=.*)",
    re.IGNORECASE | re.DOTALL,
)
_DEFAULT = re.compile(
    r"""(?:begin\s+)*set\s+@@(dataset_project_id|dataset_id)\s*=\s*['"]([^'"]+)['"]""", re.I
)
_DEFAULT_COLUMNS = {"dataset_project_id": "database", "dataset_id": "schema"}


class JobReader:
    """Reads the batches of one log in turn. Jobs that are unfinished, or our own, are left out."""

    def __init__(self, fetch: FetchConfigurations | None = None) -> None:
        self._fetch = fetch
        self._scripts: dict[str, _ParentScript] = {}

    def statements(self, rows: pa.Table) -> pa.Table:
        """`rows` holds any of `TEXTS` as text, and any of `TIMES`."""
        rows = with_columns(rows, [*TEXTS, *FROM_AUDIT_LOG, UNREADABLE], TIMES)
        rows = rows.append_column("place", pa.arange(0, len(rows)))
        jobs = query(
            load_sql(__file__, "sql/statements.sql"), rows, own=OWN_LABEL, hidden=HIDDEN, decorator=DECORATOR
        )
        self._note_scripts(jobs.filter(jobs["sets_variables"]))
        jobs = jobs.filter(jobs["finished"])
        is_child = pc.is_in(jobs["parent_id"], pa.array(list(self._scripts), pa.string()))
        unusual = pc.or_(jobs["needs_configuration"], is_child)
        if pc.any(unusual).as_py():
            completed = self._complete(jobs.filter(unusual).to_pylist(), jobs)
            parts = [jobs.filter(pc.invert(unusual)), pa.Table.from_pylist(completed, jobs.schema)]
            jobs = pa.concat_tables(parts).sort_by("place")
        return jobs.select([name for name in STATEMENTS.names if name in jobs.column_names])

    def _note_scripts(self, scripts: pa.Table) -> None:
        for query_id in list(self._scripts)[:-_SCRIPTS_KEPT]:
            del self._scripts[query_id]
        for script in scripts.select(["query_id", "text"]).to_pylist():
            self._scripts[script["query_id"]] = _ParentScript(script["text"])

    def _complete(self, unusual: list[Job], jobs: pa.Table) -> list[Job]:
        wanted = [
            job["job_id"] for job in unusual if job["needs_configuration"] and job["status"] != "failed"
        ]
        fetched = dict(zip(wanted, self._fetch(wanted), strict=True)) if self._fetch else {}
        completed = []
        for job in unusual:
            if job["needs_configuration"]:
                configuration = fetched.get(job["job_id"]) or json.loads(job["configuration"] or "{}")
                job = _configured(job, configuration, partial(_maker_of, jobs))
            if job["text"] and (script := self._scripts.get(job["parent_id"])):
                job = script.in_context(job)
            completed.append(job)
        return completed


def _maker_of(jobs: pa.Table, result: Table) -> Job | None:
    wrote = pc.equal(pc.struct_field(jobs["target"], "tableId"), result.table)
    makers = jobs.filter(pc.and_(wrote, pc.equal(jobs["statement_type"], "SELECT")))
    return next(
        (job for job in makers.to_pylist() if job["text"] and Table.read(job["target"]) == result), None
    )


def _configured(job: Job, configuration: Configuration, maker_of: ResultMaker) -> Job:
    """A job with what its configuration adds, which is empty where it could not be had."""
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


class _ParentScript:
    """What a script's child job needs from its parent: DECLARE and SET run as no job of their own."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._assignments: list[tuple[int, set[str], str]] = []
        self._defaults: list[tuple[int, str, str]] = []
        for end, statement in _statements(text):
            if found := _ASSIGNMENT.fullmatch(statement):
                self._assignments.append((end, _words(found[2] or found[3]), found[1]))
            elif found := _DEFAULT.fullmatch(statement):
                self._defaults.append((end, _DEFAULT_COLUMNS[found[1].lower()], found[2]))

    def in_context(self, child: Job) -> Job:
        """The child with the script's defaults, after the statements that set the variables it names."""
        start = self._text.find(child["text"])
        is_found = start >= 0  # not so for dynamic SQL, or a statement of a procedure
        defaults = {key: value for end, key, value in self._defaults if end <= start or not is_found}
        needed, preamble = _words(child["text"]), []
        for end, variables, statement in reversed(self._assignments):
            if end <= start and variables & needed:
                preamble.append(statement)
                needed |= _words(statement)
        return child | defaults | {"text": ";\n".join([*reversed(preamble), child["text"]])}


def _statements(text: str) -> Iterator[tuple[int, str]]:
    """Each statement without its comments, and where it ends."""
    pieces: list[str] = []
    for token in _TOKEN.finditer(text):
        if token["end"]:
            yield token.end(), "".join(pieces).strip()
            pieces = []
        else:
            pieces.append(" " if token["comment"] else token[0])


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
