"""Exported rows of INFORMATION_SCHEMA.JOBS."""

from collections.abc import Iterator

from harvester.records import Batch, Statements
from harvester_connectors.bigquery.jobs import TEXTS, TIMES, JobReader
from harvester_connectors.files.formats import Reading
from harvester_connectors.files.input_file import InputFile
from harvester_connectors.polling.rows import gathered

_OWN_COLUMNS = (
    "user_email",
    "job_type",
    "statement_type",
    "destination_table",
    "referenced_tables",
    "project_id",
)
_NAMES = {name: (name,) for name in (*TEXTS, *TIMES)} | {
    "query": ("query", "query_text"),
    "state": ("state", "status", "execution_status"),
    "error_result": ("error_result", "error_result_message", "error_result_reason", "error_message"),
    "session_info": ("session_info", "session_info_session_id", "session_id"),
}


def recognises(file: InputFile) -> bool:
    says_what_ran = any(map(file.has, ("query", "query_text", "job_type")))
    marks = sum(map(file.has, ("job_id", "creation_time", *_OWN_COLUMNS)))
    is_timed_job = file.has("job_id") and any(map(file.has, TIMES))
    return (
        says_what_ran
        and marks >= 2
        and (is_timed_job or any(map(file.has, ("creation_time", "destination_table"))))
    )


def read(file: InputFile, reading: Reading) -> Iterator[Batch]:
    reader = JobReader()
    after_line = reading.place.get("line", 0)
    for rows in gathered(file.rows(_NAMES, TIMES, after_line=after_line, statuses=["state"])):
        yield Statements(reader.statements(rows), "bigquery")
    reading.place["line"] = file.last_line
