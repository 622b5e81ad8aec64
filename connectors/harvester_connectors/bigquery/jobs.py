"""Rows of INFORMATION_SCHEMA.JOBS, as queries. Pulls and files of every form come here.

Loads, copies and extracts have no text, so their configuration is written as the SQL that would do the same.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from posixpath import commonpath, dirname
from typing import Any, Protocol

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import STATEMENTS, table_name
from harvester.sql_files import load_sql
from harvester_connectors.bigquery.tables import DECORATOR, EXPIRES_SOON, FRAME, HIDDEN, RESULT, Table, quoted
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import UNREADABLE, query
from harvester_connectors.polling.rows import with_columns

OWN_LABEL = "lineage_harvester"
TEXTS = (
    *("query", "job_id", "project_id", "user_email", "parent_job_id", "job_type", "statement_type", "state"),
    *("error_result", "query_dialect", "destination_table", "referenced_tables", "referenced_logical_views"),
    *("dml_statistics", "labels", "session_info", "transaction_id", "principal_subject", "continuous"),
    *("total_bytes_processed", "total_bytes_billed", "reservation_id"),
    *(f"destination_table_{part}_id" for part in ("project", "dataset", "table")),
)
TIMES = ("creation_time", "start_time", "end_time")
NOT_IN_JOBS = ("configuration", "problem", UNREADABLE)

Job = dict[str, Any]  # a row of sql/statements.sql
Configuration = Mapping[str, Any]  # as the REST API gives it

_MOST_URIS = 5
_MOST_AWAITED = 10_000
_STRING = r"""\s*["']([^"']+)["']"""
_EXPIRY = rf"(?i)expiration_timestamp\s*=\s*(?:timestamp\s*\({_STRING}\s*\)|(?:timestamp)?{_STRING})"
_PATTERNS = {"own": OWN_LABEL, "hidden": HIDDEN, "frame": FRAME, "result": RESULT, "decorator": DECORATOR}


def as_jobs(rows: Sequence[Mapping[str, str | None]], file: InputFile) -> pa.Table:
    """Rows of JOBS that were put together from a file of another form."""
    jobs = pa.Table.from_pylist(rows, pa.schema(dict.fromkeys([*TEXTS, *TIMES, *NOT_IN_JOBS], pa.string())))
    for name in TIMES:
        jobs = jobs.set_column(jobs.column_names.index(name), name, file.times.parse(jobs[name]))
    return jobs


def figures_of(statistics: Mapping[str, Any], of_query: Mapping[str, Any]) -> dict[str, str | None]:
    """A job's cost as JOBS gives it, from the API or from either form of audit entry."""
    usage = statistics.get("reservationUsage") or [{}]
    found = {
        "total_bytes_processed": of_query.get("totalBytesProcessed", of_query.get("totalProcessedBytes")),
        "total_bytes_billed": of_query.get("totalBytesBilled", of_query.get("totalBilledBytes")),
        "reservation_id": statistics.get("reservation_id")
        or statistics.get("reservation")
        or usage[0].get("name"),
    }
    return {name: None if value is None else str(value) for name, value in found.items()}


def cell_of(*values: Any) -> str:
    """Tables as JOBS gives them. The decorator is left to the configuration."""
    tables = filter(None, map(Table.read, values))
    found = [{"project_id": t.project, "dataset_id": t.dataset, "table_id": t.table} for t in tables]
    return json.dumps(found, ensure_ascii=False)


class LiveJobs(Protocol):
    """What a pull can ask for, and a file cannot."""

    def configurations(self, jobs: Sequence[Job], among: int) -> Mapping[str, Configuration]:
        """By job id, for those that can be had. `among` is how many jobs ran in their time."""

    def makers(self, results: Sequence[str], since: datetime, until: datetime) -> Iterator[pa.Table]:
        """Rows of JOBS: the queries that made these cached results, which were read in that period."""


class JobReader:
    """Reads the batches of one log in turn. Jobs that are unfinished, or our own, are left out."""

    def __init__(self, live: LiveJobs | None = None) -> None:
        self._live = live
        self._last_makers: list[pa.Table] = []
        self._awaited: list[str] = []  # results whose query may yet come, in a file that has the newest first

    def statements(self, rows: pa.Table) -> pa.Table:
        """`rows` holds any of `TEXTS` as text, and any of `TIMES`."""
        jobs = self._jobs(rows)
        jobs = pa.concat_tables([jobs, pa.Table.from_pylist(list(self._results_read(jobs)), jobs.schema)])
        return jobs.select([name for name in STATEMENTS.names if name in jobs.column_names])

    def _jobs(self, rows: pa.Table) -> pa.Table:
        rows = with_columns(rows, [*TEXTS, *NOT_IN_JOBS], TIMES)
        rows = rows.append_column("place", pa.arange(0, len(rows)))
        sql = load_sql(__file__, "sql/statements.sql")
        jobs = query(sql, rows, expiry=_EXPIRY, expires_soon=EXPIRES_SOON, **_PATTERNS)
        jobs = jobs.filter(jobs["finished"])
        unusual = jobs["needs_configuration"]
        if pc.any(unusual).as_py():
            completed = self._complete(jobs.filter(unusual).to_pylist(), len(jobs))
            parts = [jobs.filter(pc.invert(unusual)), pa.Table.from_pylist(completed, jobs.schema)]
            jobs = pa.concat_tables(parts).sort_by("place")
        return jobs

    def _results_read(self, jobs: pa.Table) -> Iterator[Job]:
        """Every SELECT has a cached result. Only one that another job reads is worth a write of its own."""
        readers = jobs.filter(pc.match_substring_regex(jobs["text"], r"\b_[0-9a-f]+`?\.`?anon"))
        texts = (text.replace("`", "") for text in readers["text"].to_pylist())
        read = [result for text in texts for result in re.findall(rf"\b{RESULT}", text)]
        wanted = dict.fromkeys([*self._awaited, *read])
        at_hand, self._last_makers = self._last_makers, [jobs.filter(jobs["result"].is_valid())]
        for makers in (*at_hand, *self._last_makers):
            yield from _results(makers, wanted)
        if self._live and wanted:
            period = pc.min_max(readers["creation_time"]).as_py()
            for rows in self._live.makers(list(wanted), period["min"], period["max"]):
                yield from _results(self._jobs(rows), wanted)
        self._awaited = [] if self._live else list(wanted)[-_MOST_AWAITED:]

    def _complete(self, unusual: list[Job], among: int) -> list[Job]:
        wanted = [job for job in unusual if job["status"] != "failed"]
        fetched = self._live.configurations(wanted, among) if self._live else {}
        return [
            _configured(job, fetched.get(job["job_id"]) or json.loads(job["configuration"] or "{}"))
            for job in unusual
        ]


def _results(makers: pa.Table, wanted: dict[str, None]) -> Iterator[Job]:
    """A child for the first query that made each result, which is then wanted no more.

    The query itself may be in the lake already, as a read. Its child takes its place.
    """
    found = makers.filter(pc.is_in(makers["result"], pa.array(list(wanted), pa.string())))
    for maker in found.sort_by("started_at").to_pylist():
        if maker["result"] in wanted and (result := Table.read(maker["target"])):
            del wanted[maker["result"]]
            record = json.loads(maker["record"] or "{}")
            beneath = [[*read, None] for read in record.get("reads", ())]
            yield maker | {
                "bytes_scanned": None,
                "bytes_billed": None,
                "query_id": f"{maker['query_id']}/result",
                "parent_id": maker["parent_id"] or maker["query_id"],
                "destination": result.name,
                "disposition": "replace",
                "record": json.dumps(record | {"writes": [{"table": result.name, "beneath": beneath}]}),
            }


def _configured(job: Job, configuration: Configuration) -> Job:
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
    if sources and not any(source.is_temporary for source in sources):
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
    properties = {item.get("key"): item.get("value") for item in work.get("connectionProperties") or ()}
    found["database"] = database = properties.get("dataset_project_id") or job["database"]
    default = work.get("defaultDataset") or {}
    if dataset := default.get("datasetId"):
        # Its project is for bare table names alone, and not for `dataset.table`.
        project = default.get("projectId")
        found["schema"] = dataset if project == database else table_name(project, dataset)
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
    # A copy has no select list, so its columns pair by name.
    select = " UNION ALL BY NAME ".join(dict.fromkeys(f"SELECT * FROM {source.sql}" for source in sources))
    if not replaces and (target.is_partition or work.get("writeDisposition", "WRITE_EMPTY") != "WRITE_EMPTY"):
        return f"INSERT INTO {target.sql} BY NAME {select}"
    return (
        f"{create} {target.sql} COPY {sources[0].sql}"
        if len(sources) == 1
        else f"{create} {target.sql} AS {select}"
    )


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
