"""BigQuery's Cloud Audit Logs, as Cloud Logging exports them or as a sink stores them in BigQuery.

An entry becomes a row of JOBS, with the configuration that JOBS lacks.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa

from harvester.records import STATEMENTS, Batch, Statements
from harvester_connectors.bigquery.jobs import TIMES, JobReader, as_jobs, cell_of, figures_of
from harvester_connectors.bigquery.tables import A_MOMENT, Table
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE, unreadable_id
from harvester_connectors.polling.rows import gathered

_NAMES = {
    "payload": ("proto_payload", "protopayload_auditlog"),
    "insert_id": ("insert_id",),
    "timestamp": ("timestamp",),
}

Json = dict[str, Any]

_JOB_NAME = re.compile(r"projects/([^/]+)/(?:locations/[^/]+/)?jobs/(.+)")
_WORK = {"query": "query", "load": "load", "tableCopy": "copy", "extract": "extract"}


def recognises(file: InputFile) -> bool:
    return any(map(file.has, _NAMES["payload"])) and (
        file.container == "parquet" or any(word in file.head.lower() for word in ("bigquery", "jobname"))
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    reader = JobReader()
    for entries in gathered(file.rows(_NAMES, after_line=reading.place.get("line", 0))):
        batch = _Entries(file)
        for entry in entries.to_pylist():
            batch.add(entry)
        statements = reader.statements(as_jobs(list(batch.jobs.values()), file))
        records = map(batch.record, statements["query_id"].to_pylist(), statements["record"].to_pylist())
        statements = statements.drop_columns("record").append_column("record", pa.array(records, pa.string()))
        yield Statements(statements, "bigquery")
        if others := list(batch.other_reads()):
            times = file.times.parse(pa.array([row.pop("at") for row in others], pa.string()))
            rows = pa.Table.from_pylist(others, STATEMENTS).drop_columns("started_at")
            yield Statements(rows.append_column("started_at", times), "bigquery")
    reading.place["line"] = file.last_line


class _Entries:
    """One job gives several entries, often in both formats."""

    def __init__(self, file: InputFile) -> None:
        self.jobs: dict[Any, Json] = {}
        self._file = file
        self._reads: dict[str, set[tuple[str, str | None]]] = defaultdict(set)
        self._readers: dict[str, Json] = {}

    def add(self, entry: Json) -> None:
        broken = entry[UNREADABLE]
        try:
            if entry["payload"] and not broken:
                self._add(entry, _payload(entry["payload"]))
        except (ValueError, TypeError, AttributeError, RecursionError):
            broken = unreadable_id(self._file.path.name, entry[LINE], entry["payload"])
        if broken:
            self.jobs[broken] = {UNREADABLE: broken}

    def _add(self, entry: Json, payload: Json) -> None:
        user = (payload.get("authenticationInfo") or {}).get("principalEmail")
        table = Table.read(payload.get("resourceName"))
        own_key = (table and table.project, f"audit-{entry['insert_id'] or entry['timestamp']}")
        if job := _finished_job(payload):
            key = (job["project_id"], job["job_id"])
            # The newer format says more: a child's parent, and whether the text was cut.
            if key not in self.jobs or payload.get("metadata"):
                self._keep(key, job | {"user_email": user, "end_time": job["end_time"] or entry["timestamp"]})
        elif change := _change_by_api(payload):
            times = dict.fromkeys(TIMES, entry["timestamp"])
            self._keep(
                own_key, times | change | {"project_id": own_key[0], "job_id": own_key[1], "user_email": user}
            )
        elif reads := _columns_read(payload):
            event = payload["metadata"]["tableDataRead"]
            # Fetching a job's results names that job too, but is a read of its own.
            _, job_id = _job_key(event.get("jobName") if event.get("reason", "JOB") == "JOB" else None)
            query_id = job_id or own_key[1]
            self._reads[query_id] |= reads
            self._readers[query_id] = {"query_id": query_id, "user_name": user, "at": entry["timestamp"]}
        else:
            self._file.skipped["no finished job, change by API or read of a table"] += 1

    def _keep(self, key: Any, job: Json) -> None:
        if not all(isinstance(value, str | None) for value in job.values()):
            raise TypeError("a field that should be text is not")
        self.jobs[key] = job

    def record(self, query_id: str, of_job: str | None = None) -> str | None:
        """Take the columns that a job read, and add them to what its own entry says."""
        if not (reads := self._reads.pop(query_id, None)):
            return of_job
        record, named = json.loads(of_job or "{}"), {table for table, _ in reads}
        reads |= {(table, None) for table, _ in record.get("reads", ()) if table not in named}
        record["reads"] = sorted(reads, key=lambda read: (read[0], read[1] or ""))
        return json.dumps(record, separators=(",", ":"))

    def other_reads(self) -> Iterator[Json]:
        """Reads through the API, and those of jobs that end in another batch."""
        for query_id in list(self._reads):
            yield self._readers[query_id] | {"record": self.record(query_id)}


def _payload(text: str) -> Json:
    """A sink into BigQuery renames both formats, and holds the newer as a string."""
    payload: Json = json.loads(text, strict=False)
    payload = payload.get("protopayload_auditlog") or payload
    if isinstance(metadata := payload.get("metadataJson"), str):
        payload["metadata"] = json.loads(metadata, strict=False)
    payload.setdefault("serviceData", payload.get("servicedata_v1_bigquery"))
    return payload


def _job_key(name: Any) -> tuple[str | None, str | None]:
    """A job's project and id."""
    if isinstance(name, dict):
        return name.get("projectId"), name.get("jobId")
    found = _JOB_NAME.fullmatch(name or "")
    return (found[1], found[2]) if found else (None, None)


def _finished_job(payload: Json) -> Json | None:
    """From BigQueryAuditMetadata, or from the older AuditData."""
    metadata, older = payload.get("metadata") or {}, payload.get("serviceData") or {}
    event = metadata.get("jobChange") or metadata.get("jobInsertion") or older.get("jobCompletedEvent") or {}
    job = event.get("job") or {}
    status = job.get("jobStatus") or {}
    configuration = job.get("jobConfig") or job.get("jobConfiguration") or {}
    state = status.get("jobState") or status.get("state") or event.get("after")
    if state != "DONE" or configuration.get("dryRun"):
        return None
    statistics = job.get("jobStats") or job.get("jobStatistics") or {}
    error = status.get("errorResult") or status.get("error") or {}
    failed = error.get("message") or str(error.get("code") or 0) != "0"
    project, job_id = _job_key(job.get("jobName"))
    read = statistics.get("queryStats") or statistics
    return _work(configuration) | {
        "project_id": project,
        "job_id": job_id,
        "parent_job_id": _job_key(statistics.get("parentJobName"))[1],
        **figures_of(statistics, read),
        "creation_time": statistics.get("createTime"),
        "start_time": statistics.get("startTime"),
        "end_time": statistics.get("endTime"),
        "error_result": json.dumps({"message": error.get("message") or "failed"}) if failed else None,
        "referenced_tables": cell_of(*read.get("referencedTables") or (), *read.get("referencedViews") or ()),
    }


def _change_by_api(payload: Json) -> Json | None:
    """A table dropped or made to expire soon, or a view defined, with no statement that says so."""
    metadata = payload.get("metadata") or {}
    table = Table.read(payload.get("resourceName"))
    if not table or table.is_hidden or table.is_partition:
        return None
    if (metadata.get("tableDeletion") or {}).get("reason") in ("TABLE_DELETE_REQUEST", "EXPIRED"):
        return {"query": f"DROP TABLE IF EXISTS {table.sql}", "statement_type": "DROP_TABLE"}
    made = (metadata.get("tableCreation") or {}).get("table") or {}
    if made.get("createTime") and made.get("expireTime") and not made.get("view"):
        created = datetime.fromisoformat(made["createTime"])
        text = table.made_to_expire(created, datetime.fromisoformat(made["expireTime"]))
        return {"query": text} | dict.fromkeys(TIMES, (created - A_MOMENT).isoformat()) if text else None
    event = metadata.get("tableCreation") or metadata.get("tableChange") or {}
    view = (event.get("table") or {}).get("view") or {}
    if event.get("reason") not in ("TABLE_INSERT_REQUEST", "TABLE_UPDATE_REQUEST") or not view.get("query"):
        return None
    return {
        "query": f"CREATE OR REPLACE VIEW {table.sql} AS\n{view['query']}",
        "statement_type": "CREATE_VIEW",
        "destination_table": cell_of(payload["resourceName"]),
        "problem": "text_cut_off" if view.get("queryTruncated") else None,
    }


def _columns_read(payload: Json) -> set[tuple[str, str | None]]:
    event = (payload.get("metadata") or {}).get("tableDataRead")
    table = Table.read(payload.get("resourceName"))
    if not event or not table or table.is_hidden:
        return set()
    columns: list[str | None] = [field.partition(".")[0] for field in event.get("fields") or ()]
    if not columns or event.get("fieldsTruncated"):
        columns.append(None)
    return {(table.name, column) for column in columns}


def _work(configuration: Json) -> Json:
    kinds = (
        (kind, configuration.get(f"{key}Config") or configuration.get(key)) for key, kind in _WORK.items()
    )
    kind, work = next((found for found in kinds if found[1]), (None, None))
    if not work:
        return {}
    if isinstance(default := work.get("defaultDataset"), str):
        project, _, dataset = default.removeprefix("projects/").partition("/datasets/")
        work = work | {"defaultDataset": {"projectId": project, "datasetId": dataset}}
    is_cut = work.get("queryTruncated") or work.get("sourceTablesTruncated")
    verb = work.get("statementType")
    return {
        "job_type": kind,
        "statement_type": None if verb == "QUERY_STATEMENT_TYPE_UNSPECIFIED" else verb,
        "query": work.get("query"),
        "destination_table": cell_of(work.get("destinationTable")),
        "labels": json.dumps(configuration.get("labels")),
        "problem": "text_cut_off" if is_cut else None,
        "configuration": json.dumps({kind: {key: value for key, value in work.items() if key != "query"}}),
    }
