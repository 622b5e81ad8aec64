"""An entry of BigQuery's Cloud Audit Logs, as a row of JOBS with the configuration that JOBS lacks."""

import json
import re
from typing import Any

from harvester_connectors.bigquery.tables import Table

Json = dict[str, Any]

_JOB_NAME = re.compile(r"projects/([^/]+)/(?:locations/[^/]+/)?jobs/(.+)")
_WORK = {"query": "query", "load": "load", "tableCopy": "copy", "extract": "extract"}


def job_key(name: Any) -> tuple[str | None, str | None]:
    """A job's project and id."""
    if isinstance(name, dict):
        return name.get("projectId"), name.get("jobId")
    found = _JOB_NAME.fullmatch(name or "")
    return (found[1], found[2]) if found else (None, None)


def finished_job(payload: Json) -> Json | None:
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
    project, job_id = job_key(job.get("jobName"))
    read = statistics.get("queryStats") or statistics
    return _work(configuration) | {
        "project_id": project,
        "job_id": job_id,
        "parent_job_id": job_key(statistics.get("parentJobName"))[1],
        "creation_time": statistics.get("createTime"),
        "start_time": statistics.get("startTime"),
        "end_time": statistics.get("endTime"),
        "error_result": json.dumps({"message": error.get("message") or "failed"}) if failed else None,
        "referenced_tables": _cell(*read.get("referencedTables") or (), *read.get("referencedViews") or ()),
    }


def change_by_api(payload: Json) -> Json | None:
    """A table dropped, or a view defined, with no job."""
    metadata = payload.get("metadata") or {}
    table = Table.read(payload.get("resourceName"))
    if not table or table.is_hidden or table.is_partition:
        return None
    if (metadata.get("tableDeletion") or {}).get("reason") in ("TABLE_DELETE_REQUEST", "EXPIRED"):
        return {"query": f"DROP TABLE IF EXISTS {table.sql}", "statement_type": "DROP_TABLE"}
    event = metadata.get("tableCreation") or metadata.get("tableChange") or {}
    view = (event.get("table") or {}).get("view") or {}
    if event.get("reason") not in ("TABLE_INSERT_REQUEST", "TABLE_UPDATE_REQUEST") or not view.get("query"):
        return None
    return {
        "query": f"CREATE OR REPLACE VIEW {table.sql} AS\n{view['query']}",
        "statement_type": "CREATE_VIEW",
        "destination_table": _cell(payload["resourceName"]),
        "problem": "text_cut_off" if view.get("queryTruncated") else None,
    }


def columns_read(payload: Json) -> set[tuple[str, str | None]]:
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
        "destination_table": _cell(work.get("destinationTable")),
        "labels": json.dumps(configuration.get("labels")),
        "problem": "text_cut_off" if is_cut else None,
        "configuration": json.dumps({kind: {key: value for key, value in work.items() if key != "query"}}),
    }


def _cell(*values: Any) -> str:
    """Tables as JOBS gives them. The decorator is left to the configuration."""
    tables = filter(None, map(Table.read, values))
    found = [{"project_id": t.project, "dataset_id": t.dataset, "table_id": t.table} for t in tables]
    return json.dumps(found, ensure_ascii=False)
