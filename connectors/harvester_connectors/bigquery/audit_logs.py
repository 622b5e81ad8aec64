"""BigQuery's Cloud Audit Logs, as Cloud Logging exports them or as a sink stores them in BigQuery."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from harvester.records import STATEMENTS, Batch, Statements
from harvester_connectors.bigquery.audit_entries import (
    Json,
    change_by_api,
    columns_read,
    finished_job,
    job_key,
)
from harvester_connectors.bigquery.jobs import FROM_AUDIT_LOG, TEXTS, TIMES, JobReader
from harvester_connectors.bigquery.tables import Table
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE, unreadable_id
from harvester_connectors.polling.pages import gathered

_NAMES = {
    "payload": ("proto_payload", "protopayload_auditlog"),
    "insert_id": ("insert_id",),
    "timestamp": ("timestamp",),
}
_JOB_COLUMNS = pa.schema(dict.fromkeys([*TEXTS, *TIMES, *FROM_AUDIT_LOG, UNREADABLE], pa.string()))


def recognises(file: InputFile) -> bool:
    return any(map(file.has, _NAMES["payload"])) and (
        file.container == "parquet" or any(word in file.head.lower() for word in ("bigquery", "jobname"))
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    reader = JobReader()
    for entries in gathered(file.rows(_NAMES, after_line=reading.place.get("line", 0))):
        batch = _Entries(file.path.name)
        for entry in entries.to_pylist():
            batch.add(entry)
        jobs = pa.Table.from_pylist(list(batch.jobs.values()), _JOB_COLUMNS)
        for name in TIMES:
            jobs = jobs.set_column(jobs.column_names.index(name), name, file.times.parse(jobs[name]))
        statements = reader.statements(jobs)
        records = [batch.record(query_id) for query_id in statements["query_id"].to_pylist()]
        yield Statements(statements.append_column("record", pa.array(records, pa.string())), "bigquery")
        if others := list(batch.other_reads()):
            times = file.times.parse(pa.array([row.pop("at") for row in others], pa.string()))
            rows = pa.Table.from_pylist(others, STATEMENTS).drop_columns("started_at")
            yield Statements(rows.append_column("started_at", times), "bigquery")
    reading.place["line"] = file.last_line


class _Entries:
    """One job gives several entries, often in both formats."""

    def __init__(self, file_name: str) -> None:
        self.jobs: dict[Any, Json] = {}
        self._file_name = file_name
        self._reads: dict[str, set[tuple[str, str | None]]] = defaultdict(set)
        self._readers: dict[str, Json] = {}

    def add(self, entry: Json) -> None:
        broken = entry[UNREADABLE]
        try:
            if entry["payload"] and not broken:
                self._add(entry, _payload(entry["payload"]))
        except (ValueError, TypeError, AttributeError, RecursionError):
            broken = unreadable_id(self._file_name, entry[LINE], entry["payload"])
        if broken:
            self.jobs[broken] = {UNREADABLE: broken}

    def _add(self, entry: Json, payload: Json) -> None:
        user = (payload.get("authenticationInfo") or {}).get("principalEmail")
        table = Table.read(payload.get("resourceName"))
        own_key = (table and table.project, f"audit-{entry['insert_id'] or entry['timestamp']}")
        if job := finished_job(payload):
            key = (job["project_id"], job["job_id"])
            # The newer format says more: a child's parent, and whether the text was cut.
            if key not in self.jobs or payload.get("metadata"):
                self._keep(key, job | {"user_email": user, "end_time": job["end_time"] or entry["timestamp"]})
        elif change := change_by_api(payload):
            times = dict.fromkeys(TIMES, entry["timestamp"])
            self._keep(
                own_key, change | times | {"project_id": own_key[0], "job_id": own_key[1], "user_email": user}
            )
        elif reads := columns_read(payload):
            event = payload["metadata"]["tableDataRead"]
            # Fetching a job's results names that job too, but is a read of its own.
            _, job_id = job_key(event.get("jobName") if event.get("reason", "JOB") == "JOB" else None)
            query_id = job_id or own_key[1]
            self._reads[query_id] |= reads
            self._readers[query_id] = {"query_id": query_id, "user_name": user, "at": entry["timestamp"]}

    def _keep(self, key: Any, job: Json) -> None:
        if not all(isinstance(value, str | None) for value in job.values()):
            raise TypeError("a field that should be text is not")
        self.jobs[key] = job

    def record(self, query_id: str) -> str | None:
        """Take the columns that a job read."""
        reads = sorted(self._reads.pop(query_id, ()), key=lambda read: (read[0], read[1] or ""))
        return json.dumps({"reads": reads}, separators=(",", ":")) if reads else None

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
