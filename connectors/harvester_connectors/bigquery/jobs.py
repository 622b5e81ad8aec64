"""Rows of INFORMATION_SCHEMA.JOBS, as statements. Pulls, exports and audit logs all come here."""

import json
from collections.abc import Callable, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from harvester.records import STATEMENTS
from harvester.sql_files import load_sql
from harvester_connectors.bigquery.configuration import Configuration, Job, configured
from harvester_connectors.bigquery.scripts import Script
from harvester_connectors.bigquery.tables import DECORATOR, HIDDEN, Table
from harvester_connectors.files.engine import query
from harvester_connectors.files.rows import UNREADABLE
from harvester_connectors.polling.pages import with_columns

OWN_LABEL = "lineage_harvester"
TEXTS = (
    *("query", "job_id", "project_id", "user_email", "parent_job_id", "job_type", "statement_type", "state"),
    *("error_result", "query_dialect", "destination_table", "referenced_tables", "referenced_logical_views"),
    *("dml_statistics", "labels", "session_info", "transaction_id"),
    *(f"destination_table_{part}_id" for part in ("project", "dataset", "table")),
)
TIMES = ("creation_time", "start_time", "end_time")
FROM_AUDIT_LOG = ("configuration", "problem")

FetchConfigurations = Callable[[Sequence[str]], Sequence[Configuration]]  # by job id; empty where unknown

_SCRIPTS_KEPT = 2_000


class JobReader:
    """Reads the batches of one log in turn. Jobs that are unfinished, or our own, are left out."""

    def __init__(self, fetch: FetchConfigurations | None = None) -> None:
        self._fetch = fetch
        self._scripts: dict[str, Script] = {}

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
            self._scripts[script["query_id"]] = Script(script["text"])

    def _complete(self, unusual: list[Job], jobs: pa.Table) -> list[Job]:
        wanted = [
            job["job_id"] for job in unusual if job["needs_configuration"] and job["status"] != "failed"
        ]
        fetched = dict(zip(wanted, self._fetch(wanted), strict=True)) if self._fetch else {}
        completed = []
        for job in unusual:
            if job["needs_configuration"]:
                configuration = fetched.get(job["job_id"]) or json.loads(job["configuration"] or "{}")
                job = configured(job, configuration, partial(_maker_of, jobs))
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
