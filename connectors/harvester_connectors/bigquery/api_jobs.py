"""Jobs as BigQuery's API gives them: jobs.get and `bq show -j`, and the pages of jobs.list and `bq ls -j`."""

import json
from collections.abc import Iterator
from typing import Any

from harvester.records import Batch, Statements
from harvester_connectors.bigquery.jobs import JobReader, as_jobs, cell_of, figures_of
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.files.rows import LINE, UNREADABLE, unreadable_id
from harvester_connectors.polling.rows import gathered

Json = dict[str, Any]

_PARTS = {
    "jobReference": ("job_reference",),
    **{name: (name,) for name in ("configuration", "statistics", "status", "jobs")},
}
_NAMES = _PARTS | {name: (name,) for name in ("user_email", "principal_subject", "state")}


def recognises(file: InputFile) -> bool:
    return file.container == "json" and (
        file.has("job_reference", "statistics")
        or file.has("job_reference", "configuration")
        or (file.has("jobs") and '"jobReference"' in file.head)
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    reader = JobReader()
    for items in gathered(file.rows(_NAMES, after_line=reading.place.get("line", 0))):
        rows = [row for item in items.to_pylist() for row in _rows(item, file)]
        yield Statements(reader.statements(as_jobs(rows, file)), "bigquery")
    reading.place["line"] = file.last_line


def _rows(item: Json, file: InputFile) -> Iterator[Json]:
    """An item is a job, or a page of them."""
    if item[UNREADABLE]:
        yield {UNREADABLE: item[UNREADABLE]}
        return
    try:
        parsed = item | {name: json.loads(item[name] or "null", strict=False) for name in _PARTS}
        jobs = [parsed] if parsed["jobReference"] else list(parsed["jobs"] or ())
    except (ValueError, TypeError, RecursionError):
        jobs = [item["jobReference"]]
    for job in jobs:
        try:
            row = _row(job)
            if (job.get("configuration") or {}).get("dryRun"):
                file.skipped["dry runs"] += 1
            elif row["state"] in ("PENDING", "RUNNING") and row["continuous"] != "true":
                file.skipped["still running"] += 1
            else:
                yield row
        except (KeyError, TypeError, AttributeError):
            yield {UNREADABLE: unreadable_id(file.path.name, item[LINE], json.dumps(job))}


def _row(job: Json) -> Json:
    """As a row of JOBS, with its configuration. A dry run has no id."""
    configuration, statistics, status = (
        job.get(key) or {} for key in ("configuration", "statistics", "status")
    )
    kinds = ("query", "load", "copy", "extract")
    kind = next((kind for kind in kinds if kind in configuration or kind in statistics), "query")
    work, figures = configuration.get(kind) or {}, statistics.get("query") or {}
    row = {
        "project_id": job["jobReference"].get("projectId"),
        "job_id": job["jobReference"].get("jobId"),
        "parent_job_id": statistics.get("parentJobId"),
        "user_email": job.get("user_email"),
        "principal_subject": job.get("principal_subject"),
        **{f"{name}_time": _text(statistics.get(f"{name}Time")) for name in ("creation", "start", "end")},
        "state": status.get("state") or job.get("state"),
        "error_result": _text(status.get("errorResult") or job.get("errorResult")),
        "job_type": kind,
        "statement_type": figures.get("statementType"),
        "query": work.get("query"),
        "query_dialect": {True: "LEGACY_SQL", False: "GOOGLE_SQL", None: None}[work.get("useLegacySql")],
        "continuous": _text(work.get("continuous")),
        "destination_table": cell_of(figures.get("ddlTargetTable") or work.get("destinationTable")),
        "referenced_tables": cell_of(*figures.get("referencedTables") or ()),
        "referenced_logical_views": cell_of(*figures.get("referencedLogicalViews") or ()),
        "dml_statistics": _text(figures.get("dmlStats")),
        **figures_of(statistics, figures),
        "labels": _text(configuration.get("labels")),
        "session_info": _text(statistics.get("sessionInfo")),
        "transaction_id": (statistics.get("transactionInfo") or {}).get("transactionId"),
        "configuration": json.dumps({kind: work | {"query": None, "schema": None}}),
    }
    if not all(isinstance(value, str | None) for value in row.values()):
        raise TypeError("a field that should be text is not")
    return row


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
